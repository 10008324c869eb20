"""The hierarchy as its users see it."""

from collections import deque
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from gpuap.estimator import AffinityPropagation
from gpuap.hierarchy.merging import merge_all
from gpuap.hierarchy.start import Start
from gpuap.report.result import default_names, point_names

LOWEST_BRANCH = 0.05


class Cut(NamedTuple):
    """One level of a hierarchy. As in a fit, clusters are numbered by their exemplars' rows."""

    labels: np.ndarray
    exemplars: np.ndarray


class Hierarchy:
    """Clusters merged two at a time until one is left, each with an exemplar.

    The joint exemplar of two clusters is the member with the largest sum of similarities from
    all of their members. The height of the pair is that exemplar's mean similarity to the members
    of one, averaged with that to the other's. The highest pair merges first.

    Parameters
    ----------
    start : fitted AffinityPropagation, or data as for its `fit`
        A model's clusters, with its weights and forbidden exemplars, or else single points. Of a
        leveraged fit, exemplars and heights come from the sampled points.
    affinity : str, measure or callable, default="euclidean"
        For data, as in `AffinityPropagation`. A missing link counts as 2 * least - greatest of
        the others.

    Attributes
    ----------
    labels : array of shape (n_samples,)
        Each point's starting cluster. The m starting clusters are nodes 0 to m - 1.
    merges : array of shape (m - 1, 2)
        The two nodes that merge t joins into node m + t.
    heights : array of shape (m - 1,)
        The similarity of each merge. They mostly fall, but may rise.
    exemplars : array of shape (2 * m - 1,)
        The row of each node's exemplar.
    names : array of shape (n_samples,)
        The points' names.

    Examples
    --------
    >>> from gpuap import Hierarchy
    >>> Hierarchy([[0], [1], [2], [10], [11], [12]]).cut(2)
    Cut(labels=array([0, 0, 0, 1, 1, 1]), exemplars=array([1, 4]))
    """

    def __init__(self, start: Any, *, affinity: Any = None) -> None:
        if not isinstance(start, AffinityPropagation):
            model = AffinityPropagation(affinity="euclidean" if affinity is None else affinity)
            leaves = Start.from_points(model._pose(start, None, None).source)
        elif affinity is None:
            model, leaves = start, Start.from_model(start)
        else:
            raise ValueError("A fitted model brings its own similarities: leave out affinity.")
        self._grow(leaves, point_names(len(leaves.labels), default_names(model)))

    def _grow(self, start: Start, names: np.ndarray) -> None:
        self._start, self.labels, self.names = start, start.labels, names
        self.merges, self.heights, joint = merge_all(start)
        self.exemplars = np.concatenate([start.exemplars, joint])

    def __repr__(self) -> str:
        return f"<Hierarchy of {len(self.labels):,} points, from {self.n_leaves:,} clusters>"

    @property
    def n_leaves(self) -> int:
        """The number of starting clusters."""
        return len(self.merges) + 1

    def cut(self, n_clusters: int | None = None, *, height: float | None = None) -> Cut:
        """The level with `n_clusters`, or the one before the first merge under `height`."""
        steps = self._steps(n_clusters, height)
        top = np.arange(self.n_leaves + steps)
        for step in reversed(range(steps)):
            top[self.merges[step]] = top[self.n_leaves + step]
        exemplars, labels = np.unique(self.exemplars[top[self.labels]], return_inverse=True)
        return Cut(labels, exemplars)

    def level(self, n_clusters: int) -> np.ndarray:
        """The nodes of the level with `n_clusters`, from left to right in the dendrogram."""
        made = self.n_leaves + self._steps(n_clusters, None)
        nodes, waiting = [], [2 * self.n_leaves - 2]
        while waiting:
            node = waiting.pop()
            if node < made:
                nodes.append(node)
            else:
                waiting.extend(self._branches[node - self.n_leaves, ::-1])
        return np.array(nodes)

    @cached_property
    def leaf_order(self) -> np.ndarray:
        """The starting clusters, from left to right in the dendrogram."""
        return self.level(self.n_leaves)

    @property
    def point_order(self) -> np.ndarray:
        """The points' rows, cluster by cluster in leaf order."""
        return np.argsort(np.argsort(self.leaf_order)[self.labels], kind="stable")

    def linkage(self, *, points: bool = False) -> np.ndarray:
        """A SciPy linkage matrix, with heights turned into distances from 0.05 to 1.

        Its leaves are the starting clusters or, with `points`, the points, which join within
        those clusters at 0.025.
        """
        leaves = self.labels if points else np.arange(self.n_leaves)
        rows: list[tuple[int, int, float, int]] = []
        sizes = [1] * len(leaves)

        def join(left: int, right: int, distance: float) -> int:
            sizes.append(sizes[left] + sizes[right])
            rows.append((left, right, distance, sizes[-1]))
            return len(sizes) - 1

        groups: list[deque[int]] = [deque() for _ in range(self.n_leaves)]
        for leaf, label in enumerate(leaves):
            groups[label].append(leaf)
        for group in groups:
            while len(group) > 1:  # in a balanced tree, since SciPy draws by recursion
                group.append(join(group.popleft(), group.popleft(), LOWEST_BRANCH / 2))
        nodes = [group[0] for group in groups]
        for (left, right), distance in zip(self._branches, self._distances(), strict=True):
            nodes.append(join(nodes[left], nodes[right], distance))
        return np.array(rows, float).reshape(-1, 4)

    @cached_property
    def _branches(self) -> np.ndarray:
        """The merges, left to right: a leaf before a subtree, else the higher subtree first."""
        rank = np.concatenate([np.full(self.n_leaves, np.inf), self.heights])[self.merges]
        return np.where(rank[:, :1] >= rank[:, 1:], self.merges, self.merges[:, ::-1])

    def _distances(self) -> np.ndarray:
        drops = self.heights.max(initial=-np.inf) - self.heights
        shares = drops / drops.max() if drops.any() else np.ones(len(drops))
        return LOWEST_BRANCH + (1 - LOWEST_BRANCH) * shares

    def _steps(self, n_clusters: int | None, height: float | None) -> int:
        if (n_clusters is None) == (height is None):
            raise ValueError("Cut by n_clusters or by height: give one of the two.")
        if n_clusters is None:
            if not isinstance(height, Real) or np.isnan(height):
                raise ValueError(f"height must be a similarity, not {height!r}.")
            return int(np.logical_and.accumulate(self.heights >= height).sum())
        if not (isinstance(n_clusters, Integral) and 1 <= n_clusters <= self.n_leaves):
            raise ValueError(
                f"n_clusters must be a whole number from 1 to the {self.n_leaves} starting "
                f"clusters, not {n_clusters!r}. To cut at a similarity, give it as height."
            )
        return self.n_leaves - n_clusters
