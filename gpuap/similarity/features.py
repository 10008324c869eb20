"""What the measures of feature vectors share."""

from abc import abstractmethod
from typing import Any

import numpy as np
import scipy.sparse

from gpuap.arrays import Array, array_module, is_sparse, on_device, spans, to_device, to_host
from gpuap.similarity.measure import Blocks, Measure
from gpuap.similarity.stored import filled, stored
from gpuap.sources import Source


class FeatureMeasure(Measure):
    """A symmetric measure on the rows of a table of numbers."""

    @abstractmethod
    def among(self, X: Any) -> Source | Blocks:
        """The rows as points, which need no matrix; failing that, a formula for blocks."""

    def check_scale(self, X: Any) -> None:
        """Refuse rows whose similarities to each other floats could not hold."""

    def source(self, X: Any) -> Source:
        self.check_scale(X)
        among = self.among(X)
        return among if isinstance(among, Source) else stored(filled(among, X.shape[0], True))

    def joined(self, X: Any, Y: Any) -> Source | Blocks:
        """The similarities among the rows of X followed by those of Y."""
        return self.among(_stacked(X, Y))

    def blocks(self, X: Any, Y: Any) -> Blocks:
        if Y is X:
            self.check_scale(X)
        among = self.among(X) if Y is X else self.joined(X, Y)
        block = among.block if isinstance(among, Source) else among
        start = 0 if Y is X else X.shape[0]
        return lambda rows, columns: block(rows, start + columns)


def is_narrow(X: Any) -> bool:
    """Whether sparse rows are better made dense than compared once, into a matrix.

    Dense rows take less memory but, from a few hundred features, more time.
    """
    n, width = X.shape
    return width <= min(n, max(256, n // 16))


def tiled(formula: Blocks, width: int) -> Blocks:
    """A formula that needs `width` values a pair, applied to tiles that fit the cache."""

    def block(rows: np.ndarray, columns: np.ndarray) -> Array:
        S = np.empty((len(rows), len(columns)))
        for across in spans(len(columns), width, cells=2**15):
            for down in spans(len(rows), width * (across.stop - across.start), cells=2**17):
                S[down, across] = formula(rows[down], columns[across])
        return S

    return block


def row_of_each(X: Any) -> np.ndarray:
    """The row of each stored value of a CSR matrix."""
    return np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))


def with_values(X: Any, values: np.ndarray) -> Any:
    """A CSR matrix with the pattern of X, less the places where `values` is 0."""
    result = scipy.sparse.csr_array((values, X.indices, X.indptr), X.shape, copy=True)
    result.eliminate_zeros()
    return result


def without_empty_columns(X: Any) -> Any:
    used, indices = np.unique(X.indices, return_inverse=True)
    parts = X.data, indices.astype(X.indices.dtype), X.indptr
    return scipy.sparse.csr_array(parts, (X.shape[0], max(1, len(used))))


def products(A: Any, B: Any) -> np.ndarray:
    """The dense array of the dot products of the rows of A and B, which may both be sparse."""
    dots = A @ B.T
    return dots.toarray() if is_sparse(dots) else dots


def _stacked(X: Any, Y: Any) -> Any:
    if X.shape[1] != Y.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} features and Y has {Y.shape[1]}, but they must have the same."
        )
    if is_sparse(X) or is_sparse(Y):
        parts = [scipy.sparse.csr_array(to_host(Z), dtype=float) for Z in (X, Y)]
        return scipy.sparse.vstack(parts, format="csr")
    return array_module(X).concatenate([X, to_device(Y) if on_device(X) else to_host(Y)])
