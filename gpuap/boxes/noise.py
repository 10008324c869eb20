"""Whether a box is better than noise would give.

Noise is the residual's own cells, shuffled, so it may be skewed, binary or mostly zero.
By Chernoff's bound, `size` of them reach a mean `level` with a probability of at most
exp(-size * rate(level)). A box is real if that stays small when multiplied by the number of boxes
of its shape, since the search could have picked any of them.
"""

import math

import numpy as np
from scipy.special import logsumexp

from gpuap.arrays import Array, array_module, is_sparse, to_host
from gpuap.boxes.growth import information
from gpuap.boxes.model import Model
from gpuap.boxes.residual import Residual

SIGNIFICANCE = 0.05
HOST = 0.1  # a box must also beat the noise in each other box that holds this share of it
BINS = 2**16


def beats_noise(model: Model, rows: Array, columns: Array, fit_intercept: bool) -> bool:
    """Whether this box stands out from the residual of the table, and of the boxes it lies in."""
    residual = Residual(model)
    level, size = residual.mean_in(rows, columns)
    if size * level**2 <= model.table.rounding:
        return False
    log_boxes = float((information(rows) + information(columns))[0])
    needed = (log_boxes - np.log(SIGNIFICANCE)) / size

    values, shares = _distribution(residual)
    if not fit_intercept and 2 * size > model.table.n_known:
        # This box stands in for the intercept. No shuffle moves the mean, so test it against zero.
        values -= values @ shares
    if _rate(level, values, shares) <= needed:
        return False

    # In counts and in 0/1 tables, cells vary far more inside the boxes than around them.
    shared = to_host((model.rows @ rows[0]) * (model.columns @ columns[0]))
    hosts = (np.flatnonzero(shared[1:] > HOST * shared[0]) + 1).tolist()
    return all(_rate(level, *_distribution(Residual(model.within(box)))) > needed for box in hosts)


def _rate(level: float, values: np.ndarray, shares: np.ndarray) -> float:
    slopes = np.geomspace(1e-6, 1e3, 120) / level
    return np.max(slopes * level - logsumexp(np.outer(slopes, values), b=shares, axis=1))


def _distribution(residual: Residual) -> tuple[np.ndarray, np.ndarray]:
    """The residual of the known cells as a histogram: values, and their shares."""
    table = residual.table
    if is_sparse(table.values):
        values, n_stored = residual.sparse_cells()[0], table.values.nnz
        counts = _bin_counts(values[:n_stored])
        if len(values) > n_stored:
            weight = (math.prod(table.shape) - n_stored) / (len(values) - n_stored)
            counts = counts + weight * _bin_counts(values[n_stored:])
    else:
        counts = sum(map(_bin_counts, residual.dense_blocks()), start=np.zeros(BINS))
    counts[0] -= table.n_gaps
    used = np.flatnonzero(counts)
    outer_edges = ((used.astype(np.uint32) + 1) << 16).view(np.float32)
    return outer_edges.astype(float), counts[used] / table.n_known


def _bin_counts(values: Array) -> np.ndarray:
    """The top half of a float32 is a bin under 1% wide at any size, so outliers blur nothing."""
    bins = values.astype(np.float32).view(np.uint32) >> 16
    return to_host(array_module(values).bincount(bins, minlength=BINS))
