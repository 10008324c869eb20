"""The preferences between which the number of clusters changes."""

import numpy as np

from gpuap.arrays import to_host
from gpuap.backends.protocol import Backend


def sparing_preference(backend: Backend) -> float:
    """A preference so low that an exemplar is worth having only where a point needs its link."""
    low, high = backend.source.bounds()
    earnings = backend.support(backend.weights * low) + backend.weights * (high - low)
    return low - (2 * float(earnings.max()) or abs(low) or 1.0)


def useful_range(backend: Backend, exact: bool) -> tuple[float, float]:
    """Under the first, one cluster beats two. Over the second, every point is an exemplar."""
    n = backend.source.n
    closest = backend.nearest(np.arange(n)).best
    totals = backend.within(np.zeros(n, int))
    if closest.max() == -np.inf:
        raise ValueError("No two points are linked, so every preference gives the same clusters.")
    if totals.max() == -np.inf:  # missing links rule out a single cluster
        return sparing_preference(backend), float(closest.max())
    best_two = _best_two(backend) if exact else np.sort(closest)[2:].sum()
    return float(totals.max() - best_two), float(closest.max())


def _best_two(backend: Backend) -> float:
    """The largest sum of similarities that two exemplars reach."""
    source, points = backend.source, np.arange(backend.source.n)
    low, high = source.bounds()
    best = -np.inf
    for j in points:
        s = to_host(source.block(points, points[j : j + 1]))[:, 0]
        s = np.maximum(s, low - 2 * source.n * (high - low + abs(high)))  # for a missing link
        s[j] = np.inf
        totals = np.delete(s, j).sum() - s + backend.support(s)
        best = max(best, totals.max())
    return best
