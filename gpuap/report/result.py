"""A fitted model's result on the host, with its points' names."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gpuap.arrays import to_host


class Result:
    """What summaries, tables and pictures read from a fitted model."""

    def __init__(self, model: Any, names: Any = None) -> None:
        check_is_fitted(model)
        self.labels: np.ndarray = to_host(model.labels_)
        self.exemplars: np.ndarray = to_host(model.cluster_centers_indices_)
        self.similarities: np.ndarray = to_host(model.similarities_)
        self.source, self.weights = model._problem.source, model._problem.weights
        self.names = point_names(len(self.labels), names, default_names(model))

    @property
    def is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels)

    @cached_property
    def cluster_weights(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights)

    @cached_property
    def mean_similarities(self) -> np.ndarray:
        """Of each cluster's other members to its exemplar; NaN where it has none."""
        weights = self.weights.copy()
        weights[self.exemplars] = np.maximum(weights[self.exemplars] - 1, 0)
        totals = np.bincount(self.labels, weights * self.similarities)
        with np.errstate(invalid="ignore"):
            return totals / np.bincount(self.labels, weights)

    def members(self) -> list[np.ndarray]:
        """The rising rows of each cluster."""
        return np.split(np.argsort(self.labels, kind="stable"), np.cumsum(self.sizes)[:-1])

    def margins(self) -> np.ndarray:
        """By how much each point prefers its exemplar to the best other one."""
        top = self.source.nearest(np.arange(len(self.labels)), self.exemplars)
        rival = np.where(top.first == self.exemplars[self.labels], top.second, top.best)
        return self.similarities - rival


def default_names(model: Any) -> Any:
    """A DataFrame's index, or the items themselves if they are strings, or None."""
    items = model._data
    if isinstance(items, list | tuple | np.ndarray) and isinstance(items[0], str):
        return items
    return model._names


def point_names(n: int, names: Any, default: Any = None) -> np.ndarray:
    """An array of one name a point: `names`, else `default`, else the numbers from 0."""
    names = default if names is None else to_host(names)
    if names is None:
        return np.arange(n)
    if isinstance(names, str) or len(names) != n:
        raise ValueError(f"names must hold a name for each of the {n} points, not {len(names)}.")
    return np.fromiter(names, object, n)
