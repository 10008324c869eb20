"""Comparing sparse rows through the features that they share, most of which few rows have."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuap.arrays import spans
from gpuap.similarity.features import row_of_each, with_values, without_empty_columns
from gpuap.similarity.measure import Blocks
from gpuap.sources.points import CANCELLATION, Points

COMMON = 0.15  # a feature that more than this share of the rows have is quicker kept dense
# How much of the least cosine a row's commonest features may stand for. More leaves fewer products
# to take, but more pairs to check.
HEAD_SHARE = 0.75


def manhattan(X: Any) -> Blocks:
    """Two rows are as far apart as their sizes add up to, less what each shared feature saves."""
    X = without_empty_columns(X)
    common = _users(X) > COMMON * X.shape[0]
    dense, rare = Points(X[:, common].toarray(), manhattan=True), X[:, ~common]
    sizes = abs(rare).sum(axis=1)

    def block(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        A, B, result = rare[rows], rare[columns], np.empty((len(rows), len(columns)))
        by_feature = B.T.tocsr()
        for span in spans(len(rows), len(columns) + _most_meetings(A, B), cells=2**18):
            apart = sizes[rows[span], None] + sizes[columns]
            d = apart - _saved(A[span], by_feature)
            i, k = np.nonzero(d < CANCELLATION * apart)
            d[i, k] = abs(A[span.start + i] - B[k]).sum(axis=1)
            result[span] = d - dense.block(rows[span], columns)
        return result

    return block


def _saved(A: Any, by_feature: Any) -> np.ndarray:
    """For each pair, the sum of |a| + |b| - |a - b| over the features that both have."""
    met, shape = by_feature[A.indices], (A.shape[0], by_feature.shape[1])
    counts = np.diff(met.indptr)
    a, b = A.data.repeat(counts), met.data
    cells = (row_of_each(A) * shape[1]).repeat(counts) + met.indices
    halves = np.minimum(abs(a), abs(b)) * ((a > 0) == (b > 0))
    return 2 * np.bincount(cells, halves, shape[0] * shape[1]).reshape(shape)


def aligned_pairs(X: Any, cosine: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs i < k of unit rows, in batches, that include all those of this positive cosine.

    A row's head is its commonest features, up to some length. Since all rows rank features alike,
    those that a pair shares outside both tails lie in one head, and add at most that length.
    """
    X = without_empty_columns(X)
    ranked = X[:, np.argsort(-_users(X), kind="stable")].sorted_indices()
    running = np.cumsum(np.append(0, ranked.data**2))
    squares = running[1:] - running[ranked.indptr[row_of_each(ranked)]]
    slack = 1e-6  # well over the rounding of these sums
    in_head = squares + slack <= (HEAD_SHARE * cosine) ** 2
    tails = with_values(ranked, np.where(in_head, 0, ranked.data))
    by_feature = tails.T.tocsr()
    for span in spans(X.shape[0], min(X.shape[0], _most_meetings(tails, tails))):
        dots = tails[span] @ by_feature
        found = np.flatnonzero(dots.data >= (1 - HEAD_SHARE - slack) * cosine)
        i, k = span.start + dots.indptr.searchsorted(found, "right") - 1, dots.indices[found]
        yield i[i < k], k[i < k]


def _users(X: Any) -> np.ndarray:
    """How many rows have each feature."""
    return np.bincount(X.indices, minlength=X.shape[1])


def _most_meetings(A: Any, B: Any) -> int:
    """The most values of B that share a feature with one row of A."""
    return int(np.bincount(row_of_each(A), _users(B)[A.indices], 1).max())
