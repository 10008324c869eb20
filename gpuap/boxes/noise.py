"""Whether a box is better than noise would give.

Noise is the residual's own cells, centred and shuffled, so it may be skewed, binary or mostly zero.
By Chernoff's bound, `size` of them reach a mean `level` with a probability of at most
exp(-size * rate(level)). A box is real if that stays small when multiplied by the number of boxes
of its shape, since the search could have picked any of them.
"""

import numpy as np
from scipy.special import logsumexp

from gpuap.arrays import Array, to_host
from gpuap.boxes.growth import information
from gpuap.boxes.model import Model
from gpuap.boxes.residual import Residual

SIGNIFICANCE = 0.05
BINS = 2**16


def beats_noise(model: Model, rows: Array, columns: Array) -> bool:
    """Whether this box stands out from what the model leaves of the table."""
    residual = Residual(model)
    level, size = residual.mean_in(rows, columns)
    if size * level**2 <= model.table.rounding:
        return False
    values, shares = _histogram(residual)
    slopes = np.geomspace(1e-6, 1e3, 120) / level
    rate = np.max(slopes * level - logsumexp(np.outer(slopes, values), b=shares, axis=1))
    log_boxes = float((information(rows) + information(columns))[0])
    return log_boxes - size * rate < np.log(SIGNIFICANCE)


def _histogram(residual: Residual) -> tuple[np.ndarray, np.ndarray]:
    """The centred residual of the known cells: values, and their shares."""
    table, xp = residual.table, residual.table.xp
    values, places = residual.cells()
    n_exact = len(values) if places is None else table.values.nnz

    # The top half of a float32 is a bin under 1% wide at any magnitude, so outliers blur nothing.
    bins = values.astype(np.float32).view(np.uint32) >> 16
    counts = to_host(xp.bincount(bins[:n_exact], minlength=BINS)).astype(float)
    counts[0] -= table.n_gaps
    if len(values) > n_exact:
        sampled = to_host(xp.bincount(bins[n_exact:], minlength=BINS))
        counts += sampled * ((table.n_known - counts.sum()) / sampled.sum())
    used = np.flatnonzero(counts)
    outer_edges = ((used.astype(np.uint32) + 1) << 16).view(np.float32).astype(float)
    mean = float(residual.model.residual_sums(0).sum()) / table.n_known
    return outer_edges - mean, counts[used] / table.n_known
