"""Similarities of dense feature vectors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gpuap.arrays import Array, spans, to_host
from gpuap.sources.base import Source, TopTwo, top_two
from gpuap.sources.curve import Curve

# With more features than this, a matrix product is quicker than differences.
FEW_FEATURES = 16
# A product loses digits where the distance is under this share of the squared norms.
CANCELLATION = 1e-3
# A k-d tree beats comparing all pairs from about this many exemplars, doubled for each feature.
TREE_EXEMPLARS = 16


@dataclass(frozen=True, eq=False)
class Points(Source):
    """s(i,k) = curve(d), where d is the squared Euclidean, or the Manhattan, distance of two rows.

    `data` is finite, and float32 or float64. Either way, distances are taken in float64.
    """

    curve: Curve = Curve()  # noqa: RUF009
    manhattan: bool = False

    def block(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        A, B = self._rows(rows), self._rows(columns)
        if A.shape[1] > FEW_FEATURES and not self.manhattan:
            d = self._by_product(A, B)
        elif self.xp is np:
            d = cdist(A, B, "cityblock" if self.manhattan else "sqeuclidean")
        else:
            d = self.xp.empty((len(A), len(B)))
            for span in spans(len(A), B.size):
                d[span] = self._length(A[span, None] - B)
        return self._cut(self.curve(d))

    def pairs(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        d = self.xp.empty(len(rows))
        for span in spans(len(rows), self.data.shape[1], self._cells):
            d[span] = self._length(self._rows(rows[span]) - self._rows(columns[span]))
        return self._cut(self.curve(d))

    def take(self, index: np.ndarray) -> Self:
        return replace(self, data=self.data[self.xp.asarray(index)])

    def nearest(self, rows: np.ndarray, exemplars: np.ndarray) -> TopTwo:
        if self.xp is not np or len(exemplars) < TREE_EXEMPLARS << self.data.shape[1]:
            return super().nearest(rows, exemplars)
        # The top two, the row itself, and one more to show that no other exemplar ties.
        tree = KDTree(self._rows(exemplars))
        places = np.sort(tree.query(self._rows(rows), 4, p=1 if self.manhattan else 2)[1])
        found = exemplars.take(places, mode="clip")
        S = self.pairs(rows.repeat(4), found.ravel()).reshape(-1, 4)
        S[places == len(exemplars)] = -np.inf  # the tree's mark for a distance that overflowed
        weakest = S.min(axis=1)
        S[found == rows[:, None]] = -np.inf
        top = top_two(S, found)
        if len(tied := np.flatnonzero((weakest == top.second) & (weakest > -np.inf))):
            for values, settled in zip(top, super().nearest(rows[tied], exemplars), strict=True):
                values[tied] = settled
        return top

    def own(self) -> np.ndarray:
        return np.full(self.n, self.curve.at(0))

    def bounds(self) -> tuple[float, float]:
        high = self.curve.at(0)
        return min(high, max(self.curve.at(self._diameter), self.least)), high

    def twins(self) -> np.ndarray:
        n, width = self.data.shape
        twin = np.arange(n)
        # A few features tell most rows apart.
        hashes = replace(self, data=self.data[:, :: 1 + width // 8])._hashes(twin)
        _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
        alike = np.flatnonzero(sizes[group] > 1)
        _, first, group = np.unique(self._hashes(alike), return_index=True, return_inverse=True)
        twin[alike] = alike[first[group]]
        later = np.flatnonzero(twin != np.arange(n))
        for span in spans(len(later), width):
            rows = later[span]
            collided = rows[to_host((self._rows(rows) != self._rows(twin[rows])).any(axis=1))]
            twin[collided] = collided
        return twin

    def _hashes(self, rows: np.ndarray) -> np.ndarray:
        xp, width = self.xp, self.data.shape[1]
        mixers = xp.asarray(np.random.default_rng(0).integers(2**62, size=width) * 2 + 1)
        hashes = xp.empty(len(rows), np.int64)
        for span in spans(len(rows), width, self._cells):
            bits = (self._rows(rows[span]) + 0.0).view(np.int64)  # -0 becomes 0
            hashes[span] = ((bits ^ (bits >> 32)) * mixers).sum(axis=1)
        return to_host(hashes)

    @cached_property
    def _diameter(self) -> float:
        return float(self._length(self.data.max(axis=0).astype(float) - self.data.min(axis=0)))

    @property
    def _cells(self) -> int:
        """The values to take at once: a CPU's cache of them, or enough to repay a launch."""
        return 2**17 if self.xp is np else 2**24

    def _rows(self, index: np.ndarray) -> Array:
        X, index = self.data, self.xp.asarray(index)
        # `take` is far quicker on narrow rows, but would first copy data of another layout.
        rows = X.take(index, axis=0) if X.flags.c_contiguous else X[index]
        return rows.astype(float, copy=False)

    def _length(self, differences: Array) -> Array:
        if self.manhattan:
            return abs(differences).sum(axis=-1)
        if self.xp is not np:  # CuPy's einsum would make a matrix product of each row
            return (differences * differences).sum(axis=-1)
        return self.xp.einsum("...j,...j->...", differences, differences)

    def _by_product(self, A: Array, B: Array) -> Array:
        # Centred on one of the points, whole numbers stay whole and their ties stay exact.
        a, b = A - B[:1], B - B[:1]
        norms = self._length(a)[:, None] + self._length(b)
        d = a @ (-2 * b).T
        d += norms
        norms *= CANCELLATION
        i, k = self.xp.nonzero(d < norms)
        for span in spans(len(i), A.shape[1]):
            d[i[span], k[span]] = self._length(A[i[span]] - B[k[span]])
        return d
