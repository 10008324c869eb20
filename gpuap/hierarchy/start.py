"""The clusters at the foot of a hierarchy, and the similarities that merge them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse

from gpuap.arrays import spans, to_host
from gpuap.inputs import ABYSS
from gpuap.report.result import Result
from gpuap.sources import Links, Matrix, Points, Source


@dataclass(frozen=True, eq=False)
class Start:
    source: Source
    labels: np.ndarray
    exemplars: np.ndarray
    weights: np.ndarray
    allowed: np.ndarray  # where a point may be an exemplar
    measured: np.ndarray  # where all similarities to a point are known; a leveraged fit knows few

    @classmethod
    def from_model(cls, model: Any) -> Self:
        result = Result(model)
        labels, exemplars, weights = result.labels, result.exemplars, result.weights.copy()
        measured = np.zeros(len(labels), bool)
        measured[getattr(model, "columns_", ...)] = measured[exemplars] = True
        weights[exemplars[np.bincount(labels, weights * measured) == 0]] = 1  # to have a mean
        allowed = (model._preferences > -np.inf) & (weights > 0) & measured
        allowed[exemplars] = True
        return cls(_uncut(result.source), labels, exemplars, weights, allowed, measured)

    @classmethod
    def from_points(cls, source: Source) -> Self:
        points, every = np.arange(source.n), np.ones(source.n, bool)
        return cls(_uncut(source), points, points, np.ones(source.n), every, every)

    def take(self, rows: np.ndarray) -> Self:
        """The rising `rows`, which include their exemplars."""
        clusters, labels = np.unique(self.labels[rows], return_inverse=True)
        exemplars = np.searchsorted(rows, self.exemplars[clusters])
        by_point = (values[rows] for values in (self.weights, self.allowed, self.measured))
        return type(self)(self.source.take(rows), labels, exemplars, *by_point)

    @property
    def count(self) -> int:
        return len(self.exemplars)

    @property
    def is_graph(self) -> bool:
        return isinstance(self.source, Links) and bool(self.measured.all())

    @property
    def has_centroids(self) -> bool:
        """Whether the similarity is linear in the squared distance."""
        source = self.source
        return isinstance(source, Points) and source.curve.is_straight and not source.manhattan

    @cached_property
    def by_cluster(self) -> np.ndarray:
        return np.argsort(self.labels, kind="stable")

    @cached_property
    def candidates(self) -> np.ndarray:
        """The allowed points, cluster by cluster."""
        return self.by_cluster[self.allowed[self.by_cluster]]

    @cached_property
    def membership(self) -> Any:
        """A sparse matrix with each point's weight in its cluster's row."""
        return scipy.sparse.csr_array((self.weights, (self.labels, np.arange(len(self.labels)))))

    @cached_property
    def measured_membership(self) -> Any:
        return self.membership @ scipy.sparse.diags_array(self.measured.astype(float))

    @cached_property
    def own(self) -> np.ndarray:
        """s(i,i). A matrix's diagonal counts if it is as high as all else in its rows."""
        source, own = self.source, self.source.own()
        if isinstance(source, Matrix) and source.diagonal is None:
            stored = to_host(source.pairs(*[np.arange(source.n)] * 2))
            if np.isfinite(stored).all() and (stored >= own).all():
                return stored
        return own

    @cached_property
    def gap(self) -> float:
        """What a missing link counts as: as far under the weakest as that is under the best."""
        low, high = self.source.bounds()
        if low <= ABYSS:  # a stand-in for minus infinity, and no link's value
            points = np.arange(self.source.n)
            blocks = (self.block(points[rows], points) for rows in spans(len(points), len(points)))
            low = min(S.min(where=S > ABYSS, initial=high) for S in blocks)
        return low - (high - low or abs(low) or 1.0)

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Similarities on the host, with the true diagonal, and minus infinity for no link."""
        S = to_host(self.source.block(rows, columns))
        shared, i, k = np.intersect1d(rows, columns, assume_unique=True, return_indices=True)
        S[i, k] = self.own[shared]
        return S

    def filled(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The block, with `gap` for no link."""
        S = self.block(rows, columns)
        S[S == -np.inf] = self.gap
        return S


def _uncut(source: Source) -> Source:
    """The source with the pairs that `min_similarity` forbade, since all clusters merge at last."""
    if source.least <= ABYSS:
        return source
    return replace(source, least=ABYSS if isinstance(source, Matrix) else -np.inf)
