"""For each cluster and each candidate exemplar, the weighted sum of the members' similarities.

Candidates are numbered by their place in `Start.candidates`. Merging clusters adds their totals,
so no similarity is needed twice.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import scipy.sparse

from gpuap.arrays import spans, to_host
from gpuap.backends.memory import require_memory
from gpuap.hierarchy.start import Start
from gpuap.similarity.measure import Blocks
from gpuap.sources import Links, Points, SparsePoints

# A table is quicker to read than centroids, but not worth more cells than this.
LARGEST_TABLE = 2**26
TILE_ROWS, TILE_COLUMNS = 256, 1024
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

    if start.has_centroids:
        totals: Totals = Centroids(start)
        if tables:
            totals = _tabulated(totals, start.count, len(start.candidates))
        return totals, totals
    members, measured = start.membership, start.measured_membership
    if isinstance(source, Links):
        return _from_links(start, members, source.data), _from_links(start, measured, source.data.T)
    totals = _from_blocks(start, start.block)
    return totals, totals if symmetric else _from_blocks(start, lambda i, k: start.block(k, i).T)


def _tabulated(totals: Totals, count: int, width: int) -> Table:
    data = np.empty((count, width))
    for span in spans(width, count, cells=TILE_ROWS * TILE_COLUMNS):
        data[:, span] = totals.block(np.arange(count), np.arange(span.start, span.stop))
    return Table(data)


def _from_links(start: Start, members: Any, S: Any) -> Table:
    lifted = S.copy()
    lifted.data -= start.gap
    lifted = lifted + scipy.sparse.diags_array(start.own - start.gap)
    data = (members @ lifted)[:, start.candidates].toarray(order="C")
    data += start.gap * members.sum(axis=1)[:, None]
    return Table(data)


def _from_blocks(start: Start, block: Blocks) -> Table:
    data, gap = np.zeros((start.count, len(start.candidates))), start.gap
    bands, counted = [], start.by_cluster[start.weights[start.by_cluster] > 0]
    for span in spans(len(counted), 1, cells=TILE_ROWS):
        rows = counted[span]
        clusters = slice(start.labels[rows[0]], start.labels[rows[-1]] + 1)
        bands.append((rows, clusters, start.membership[clusters][:, rows]))

    def fill(columns: slice) -> None:
        for rows, clusters, members in bands:
            S = block(rows, start.candidates[columns])
            S[S == -np.inf] = gap
            data[clusters, columns] += members @ S

    with ThreadPoolExecutor() as threads:
        # Only the caller's thread has its CUDA device.
        run = threads.map if start.source.xp is np else map
        list(run(fill, spans(len(start.candidates), 1, cells=TILE_COLUMNS)))
    return Table(data)
