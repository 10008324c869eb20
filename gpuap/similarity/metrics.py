"""Blocks of the distances that backends do not compute, and of all distances with NaN features.

A feature that either row lacks is skipped, and a sum is scaled by all features / used features.
Two rows with no feature in common are at distance NaN.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from gpuap.arrays import is_sparse, to_host
from gpuap.similarity.features import products, tiled, with_values
from gpuap.similarity.measure import Blocks
from gpuap.similarity.overlap import manhattan


def distances(X: Any, metric: str, p: float) -> Blocks:
    X = to_host(X)
    if metric == "binary":
        return _jaccard(X)
    if is_sparse(X):  # Manhattan: the others refuse sparse rows, or take them as points
        return manhattan(X)
    width, incomplete = X.shape[1], np.isnan(X).any()

    def formula(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        # Features come first, so that each reduction runs over whole blocks of pairs.
        a = X[rows].T.astype(float, order="C")[:, :, None]
        b = X[columns].T.astype(float, order="C")[:, None, :]
        gaps, used = a - b, np.array(width)
        if incomplete:
            missing = np.isnan(gaps)
            gaps[missing], used = 0, width - missing.sum(axis=0)
        if metric == "canberra":
            return np.where(used > 0, _canberra(gaps, abs(a) + abs(b)), np.nan)
        share = np.where(used > 0, used / width, np.nan)
        if metric == "discrepancy":
            return _discrepancy(gaps) / share
        return _minkowski(np.abs(gaps, out=gaps), p) / np.where(used > 0, share ** (1 / p), np.nan)

    return tiled(formula, width)


def _minkowski(gaps: np.ndarray, p: float) -> np.ndarray:
    if p in (1, 2, np.inf):
        return np.linalg.norm(gaps, p, axis=0)
    largest = gaps.max(axis=0)  # divided out, so that a high power cannot overflow
    gaps /= np.where(largest > 0, largest, 1)
    return largest * (gaps**p).sum(axis=0) ** (1 / p)


def _canberra(gaps: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    used = sizes > 0  # neither 0 / 0 nor missing
    terms = np.divide(abs(gaps), sizes, out=np.zeros_like(gaps), where=used)
    return terms.sum(axis=0) * len(gaps) / np.maximum(used.sum(axis=0), 1)


def _discrepancy(gaps: np.ndarray) -> np.ndarray:
    """The largest absolute sum of consecutive gaps, which is the range of their running sums."""
    for before, sums in pairwise(gaps):  # in place: cumsum is slow along the first axis
        sums += before
    return gaps.max(axis=0, initial=0) - gaps.min(axis=0, initial=0)


def _jaccard(X: Any) -> Blocks:
    # Counts are exact in float32, whose products are quicker.
    if is_sparse(X):
        on, gone = with_values(X, np.ones(X.nnz, np.float32)), None
    else:
        on, missing = (abs(X) > 0).astype(np.float32), np.isnan(X)
        gone = missing.astype(np.float32) if missing.any() else None
    counts = on.sum(axis=1, dtype=float)

    def block(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        both = products(on[rows], on[columns])
        either = counts[rows, None] + counts[columns] - both
        if gone is not None:
            either -= products(on[rows], gone[columns]) + products(gone[rows], on[columns])
            either[products(1 - gone[rows], 1 - gone[columns]) == 0] = np.nan
        return (either - both) / np.maximum(either, 1)

    return block
