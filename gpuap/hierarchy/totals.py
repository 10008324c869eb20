"""For each cluster and each candidate exemplar, the weighted sum of the members' similarities.

Candidates are numbered by their place in `Start.candidates`. Merging clusters adds their totals,
so no similarity is needed twice.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse

from gpuap.arrays import spans, to_host
from gpuap.backends.memory import require_memory
from gpuap.hierarchy.start import Start
from gpuap.similarity.measure import Blocks
from gpuap.sources import Links, Points, SparsePoints

# A table is quicker to read than centroids, but not worth more cells than this.
LARGEST_TABLE = 2**26
TILE = 320  # points a side, so that a tile and its temporaries stay in the cache
ADVICE = "Start the hierarchy from fewer clusters: fit with a lower preference, or n_clusters."


class Totals(Protocol):
    def block(self, clusters: np.ndarray, candidates: np.ndarray) -> np.ndarray: ...

    def pairs(self, clusters: np.ndarray, candidates: np.ndarray) -> np.ndarray: ...

    def merge(self, kept: int, absorbed: int) -> None: ...


@dataclass
class Table:
    data: np.ndarray

    def block(self, clusters: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        if len(clusters) == 1:
            return self.data[clusters[0]].take(candidates)[None]
        return self.pairs(clusters[:, None], candidates)

    def pairs(self, clusters: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        return self.data.take(clusters * self.data.shape[1] + candidates)

    def merge(self, kept: int, absorbed: int) -> None:
        self.data[kept] += self.data[absorbed]


class Centroids:
    """Totals of a similarity that is linear in the squared distance, without the members.

    The sum of |x - e|^2 over a cluster is its weight times |centroid - e|^2, plus its scatter.
    """

    def __init__(self, start: Start) -> None:
        source = start.source
        assert isinstance(source, Points)
        X, members = to_host(source.data).astype(float), start.membership
        self.weights = members.sum(axis=1)
        offsets = X - X[start.exemplars[start.labels]]  # small, so that no digits cancel
        shifts = members @ offsets / self.weights[:, None]
        offsets -= shifts[start.labels]
        self.scatter = members @ np.einsum("ij,ij->i", offsets, offsets)
        # The centroids, then the candidates.
        self.source = replace(
            source, data=np.vstack([X[start.exemplars] + shifts, X[start.candidates]])
        )

    def block(self, clusters: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        S = self.source.block(clusters, len(self.weights) + candidates)
        return self._totals(clusters[:, None], S)

    def pairs(self, clusters: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        return self._totals(clusters, self.source.pairs(clusters, len(self.weights) + candidates))

    def merge(self, kept: int, absorbed: int) -> None:
        centroids, weights = self.source.data, self.weights
        step = centroids[absorbed] - centroids[kept]
        share = weights[absorbed] / (weights[kept] + weights[absorbed])
        self.scatter[kept] += self.scatter[absorbed] + weights[kept] * share * (step @ step)
        centroids[kept] += share * step
        weights[kept] += weights[absorbed]

    def _totals(self, clusters: np.ndarray, S: np.ndarray) -> np.ndarray:
        S *= self.weights[clusters]
        S -= self.source.curve.scale * self.scatter[clusters]
        return S


def measure_totals(start: Start) -> tuple[Totals, Totals]:
    """The totals of s(member, candidate) and of s(candidate, member); one object if equal."""
    source, cells = start.source, start.count * len(start.candidates)
    symmetric = isinstance(source, Points | SparsePoints)
    tables = 0 if start.has_centroids and cells > LARGEST_TABLE else 1 if symmetric else 2
    require_memory(8 * tables * cells + 9 * start.count**2, ADVICE)  # with room for the heights
    reach = max(abs(start.gap), float(abs(start.own).max()), abs(source.bounds()[1]))
    if not reach * float(start.weights.sum()) < 1e307:
        raise ValueError(f"Sums of similarities as large as {reach:.0e} overflow. Rescale them.")

    if start.has_centroids:
        totals: Totals = Centroids(start)
        if tables:
            totals = _tabulated(totals, start.count, len(start.candidates))
        return totals, totals
    members, measured = start.membership, start.measured_membership
    if isinstance(source, Links):
        return _from_links(start, members, source.data), _from_links(start, measured, source.data.T)
    if symmetric:
        totals = _from_tiles(start, source.block, (TILE, TILE), symmetric)
        return totals, totals
    # A tile's columns are scattered over a stored row, so take many of them while it is cached.
    few, many = TILE // 4, 16 * TILE
    towards = _from_tiles(start, start.filled, (few, many))
    return towards, _from_tiles(start, lambda i, k: start.filled(k, i).T, (many, few))


def _tabulated(totals: Totals, count: int, width: int) -> Table:
    data = np.empty((count, width))
    for span in spans(width, count, cells=2 * TILE**2):
        data[:, span] = totals.block(np.arange(count), np.arange(span.start, span.stop))
    return Table(data)


def _from_links(start: Start, members: Any, S: Any) -> Table:
    lifted = S.copy()
    lifted.data -= start.gap
    lifted = lifted + scipy.sparse.diags_array(start.own - start.gap)
    data = (members @ lifted)[:, start.candidates].toarray(order="C")
    data += start.gap * members.sum(axis=1)[:, None]
    return Table(data)


class Band(NamedTuple):
    """Some consecutive points, in the order of their clusters."""

    rows: np.ndarray
    clusters: slice
    members: Any  # the weights of these rows in those clusters


def _from_tiles(
    start: Start, block: Blocks, tile: tuple[int, int], symmetric: bool = False
) -> Table:
    counted = start.by_cluster[start.weights[start.by_cluster] > 0]
    mirrored = symmetric and np.array_equal(counted, start.candidates)
    bands = []
    for span in spans(len(counted), 1, tile[0]):
        rows = counted[span]
        clusters = slice(start.labels[rows[0]], start.labels[rows[-1]] + 1)
        bands.append(Band(rows, clusters, start.membership[clusters][:, rows]))
    columns = list(spans(len(start.candidates), 1, tile[1]))

    def strip(k: int) -> list[tuple[slice, slice, np.ndarray]]:
        sums = []
        for i, band in enumerate(bands[: k + 1] if mirrored else bands):
            S = to_host(block(band.rows, start.candidates[columns[k]]))
            sums.append((band.clusters, columns[k], band.members @ S))
            if mirrored and i < k:
                sums.append((bands[k].clusters, columns[i], bands[k].members @ S.T))
        return sums

    data = np.zeros((start.count, len(start.candidates)))
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        run = threads.map if start.source.xp is np else map  # other threads lack the CUDA device
        for clusters, candidates, sums in chain.from_iterable(run(strip, range(len(columns)))):
            data[clusters, candidates] += sums
    return Table(data)
