"""Cosine and correlation: the dot product of rows that are made unit vectors.

A row with no direction (all zero, or for a correlation constant) has similarity 0 to rows that have
one, and 1 to the others like itself.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
import scipy.sparse
from scipy.stats import kendalltau, rankdata

from gpuap.arrays import Array, array_module, is_sparse, spans, to_host
from gpuap.similarity.features import FeatureMeasure, is_narrow, products, row_of_each, with_values
from gpuap.similarity.measure import Blocks
from gpuap.sources import Curve, Points, Source, SparsePoints

COSINE = Curve(scale=0.5, offset=1.0)  # for unit vectors, x.y = 1 - |x - y|^2 / 2
SAMPLED_ROWS = 256
# With more features than this, sorting each pair of rows beats comparing all pairs of features.
KENDALL_PRODUCT_FEATURES = 1000


@dataclass(frozen=True, repr=False)
class Cosine(FeatureMeasure):
    """s = x.y / (|x| |y|). A row of zeros has similarity 0 to the other rows."""

    def among(self, X: Any) -> Source:
        if not is_sparse(X) and not _often_disjoint(X):
            return _unit_points(X, lambda rows: rows)
        X = _scaled_sparse(scipy.sparse.csr_array(to_host(X), dtype=float))
        lengths = np.sqrt(X.multiply(X).sum(axis=1))
        X = with_values(X, X.data / lengths[row_of_each(X)])
        if not lengths.all():
            aside = scipy.sparse.csr_array((lengths == 0)[:, None], dtype=float)
            X = scipy.sparse.hstack([X, aside], format="csr")
        return SparsePoints(X, COSINE, unit=True)


@dataclass(frozen=True, repr=False)
class Correlation(FeatureMeasure):
    """s = sign(c) * |c| ** power, where c is the correlation of two rows.

    Parameters
    ----------
    method : "pearson", "spearman" or "kendall", default="pearson"
        Kendall's is tau-b. A constant row has correlation 0 with the other rows.
    signed : bool, default=True
        False drops the sign, so that opposite rows are alike.
    power : float, default=1
    """

    method: str = "pearson"
    signed: bool = True
    power: float = 1

    def __post_init__(self) -> None:
        self._require_choice("method", ("pearson", "spearman", "kendall"))
        self._require_choice("signed", (False, True))
        self._require_positive("power")

    @property
    def takes_sparse(self) -> bool:
        return self.method != "kendall"

    def among(self, X: Any) -> Source | Blocks:
        if X.shape[1] < 2:
            raise ValueError(
                "A correlation compares two rows over their features, so it needs at least two, "
                "but X has 1 feature(s). Use affinity='euclidean'."
            )
        among = self._coefficients(X)
        if self.signed and self.power == 1:
            return among
        coefficients = among.block if isinstance(among, Source) else among

        def block(rows: np.ndarray, columns: np.ndarray) -> Array:
            c = to_host(coefficients(rows, columns))
            size = abs(c) ** self.power
            return np.copysign(size, c) if self.signed else size

        return block

    def _coefficients(self, X: Any) -> Source | Blocks:
        if self.method == "kendall":
            # Given float32 ranks, SciPy would count pairs in float32 and lose digits.
            return _kendall(rankdata(to_host(X), axis=1).astype(float))
        if is_sparse(X) and not is_narrow(X):
            return _sparse_pearson(_sparse_ranks(X) if self.method == "spearman" else X)
        if self.method == "pearson":
            return _unit_points(X, _centered)
        return _unit_points(to_host(X), lambda rows: _centered(rankdata(rows, axis=1)))


def _unit_points(X: Any, prepare: Callable[[Array], Array]) -> Points:
    """The prepared rows at length 1. Those that are zero get a direction of their own."""
    xp = array_module(X)
    U = xp.empty(X.shape)
    for span in spans(X.shape[0], X.shape[1], cells=2**17 if xp is np else 2**25):
        rows = _scaled(prepare((X[span].toarray() if is_sparse(X) else X[span]).astype(float)))
        U[span] = rows / xp.maximum(xp.linalg.norm(rows, axis=1, keepdims=True), 1.0)
    zero = ~U.any(axis=1)
    return Points(xp.column_stack([U, zero.astype(float)]) if zero.any() else U, COSINE)


def _scaled(rows: Array) -> Array:
    """Each row over its largest size: squares stay in range, and multiples become equal."""
    largest = abs(rows).max(axis=1, keepdims=True)
    return rows / (largest + (largest == 0))


def _scaled_sparse(X: Any) -> Any:
    return with_values(X, X.data / abs(X).max(axis=1).toarray().ravel()[row_of_each(X)])


def _centered(rows: Array) -> Array:
    # Scaling by a power of two is exact, and so is taking a value from its near neighbours.
    xp = array_module(rows)
    rows = xp.ldexp(rows, -xp.frexp(abs(rows).max(axis=1, keepdims=True))[1])
    rows = _scaled(rows - rows[:, :1])
    return rows - rows.mean(axis=1, keepdims=True)


def _often_disjoint(X: Array) -> bool:
    """Whether many pairs of rows share no feature, as in word counts.

    Their cosines tie at 0, near the default preference, and only sparse points keep that exact.
    """
    sample = np.random.default_rng(0).choice(len(X), min(len(X), SAMPLED_ROWS), replace=False)
    used = to_host(X[array_module(X).asarray(sample)] != 0).astype(np.float32)
    return bool(np.mean(used @ used.T == 0) > 0.3)


def _cosines(dots: np.ndarray, squares_a: np.ndarray, squares_b: np.ndarray) -> np.ndarray:
    """Dot products over the lengths of their rows, given the lengths' squares."""
    lengths = np.sqrt(np.outer(squares_a, squares_b))
    aimless = np.outer(squares_a == 0, squares_b == 0).astype(float)
    return np.divide(dots, lengths, out=aimless, where=lengths > 0)


def _sparse_pearson(X: Any) -> Blocks:
    """From the rows' dot products and means. Rows with no zero are centred, to keep digits."""
    (n, width), data = X.shape, X.data.copy()
    full = (np.diff(X.indptr) == width)[row_of_each(X)]
    data[full] = _centered(data[full].reshape(-1, width)).ravel()
    values = _scaled_sparse(with_values(X, data))
    means, row = values.sum(axis=1) / width, row_of_each(values)
    zeros = width - np.diff(values.indptr)
    squares = np.bincount(row, (values.data - means[row]) ** 2, n) + zeros * means**2

    def block(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        dots = products(values[rows], values[columns])
        dots -= width * np.outer(means[rows], means[columns])
        return _cosines(dots, squares[rows], squares[columns])

    return block


def _sparse_ranks(X: Any) -> Any:
    """Each row's ranks, less the rank of its zeros, so that they stay zeros."""
    ranks = np.empty(X.nnz)
    for start, stop in pairwise(X.indptr):
        values, zeros = X.data[start:stop], X.shape[1] - (stop - start)
        rank_of_zero = np.count_nonzero(values < 0) + (zeros + 1) / 2
        ranks[start:stop] = rankdata(values) + zeros * (values > 0) - rank_of_zero
    return with_values(X, ranks)


def _kendall(ranks: np.ndarray) -> Blocks:
    """Tau-b is the cosine of the rows' signs of x[j] - x[l], over all pairs of features."""
    width = ranks.shape[1]
    # Each of t equal values lies over min - 1 others, so these sum to the untied pairs.
    untied = (rankdata(ranks, "min", axis=1) - 1.0).sum(axis=1)

    def block(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        A, B, dots = ranks[rows], ranks[columns], np.zeros((len(rows), len(columns)))
        if width <= KENDALL_PRODUCT_FEATURES:
            A, B = A.astype(np.float32), B.astype(np.float32)  # exact for so few features
            for j in range(1, width):
                dots += products(*(np.sign(R[:, :j] - R[:, j, None]) for R in (A, B)))
        else:
            for i, k in product(np.flatnonzero(untied[rows]), np.flatnonzero(untied[columns])):
                lengths = np.sqrt(untied[rows[i]] * untied[columns[k]])
                dots[i, k] = round(kendalltau(A[i], B[k]).statistic * lengths)
        return _cosines(dots, untied[rows], untied[columns])

    return block
