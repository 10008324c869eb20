"""What every source of similarities offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from gpuap.arrays import Array, array_module, spans, to_host


class TopTwo(NamedTuple):
    """Each row's two most similar columns. A missing one is -1, at similarity minus infinity."""

    first: np.ndarray
    best: np.ndarray
    runner_up: np.ndarray
    second: np.ndarray


@dataclass(frozen=True, eq=False)
class Source(ABC):
    """The similarities s(i,k) among n points, computed when asked for.

    Indices are NumPy arrays. Similarities are float64, on the device where `data` is, and minus
    infinity for a missing link. A pair under `least` is a missing link.
    """

    data: Any
    least: float = field(default=-np.inf, kw_only=True)

    @property
    def n(self) -> int:
        return self.data.shape[0]

    @property
    def xp(self) -> Any:
        return array_module(self.data)

    @abstractmethod
    def block(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        """A new array of s(i,k), for every i in `rows` and k in `columns`."""

    @abstractmethod
    def pairs(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        """s(rows[j], columns[j]) for every j."""

    @abstractmethod
    def take(self, index: np.ndarray) -> Self:
        """The similarities among the points `index`."""

    @abstractmethod
    def own(self) -> np.ndarray:
        """Each point's similarity to a copy of itself."""

    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """Finite limits, low and high, on the similarities of linked pairs of different points."""

    def twins(self) -> np.ndarray:
        """For each point, the first point that is known to equal it."""
        return np.arange(self.n)

    def above(self, least: float) -> Self:
        """This source without its pairs under `least`."""
        return replace(self, least=max(least, self.least))

    def moved(self, move: Callable[[Any], Any]) -> Self:
        """This source on the host or on the device, given `to_host` or `to_device`."""
        data = move(self.data)
        return self if data is self.data else replace(self, data=data)

    def nearest(self, rows: np.ndarray, exemplars: np.ndarray) -> TopTwo:
        """The two best of `exemplars` for each of `rows`, itself aside. Ties go to the first."""
        parts = []
        for span in spans(len(rows), len(exemplars)):
            S = self.block(rows[span], exemplars)
            S[self.xp.asarray(rows[span])[:, None] == self.xp.asarray(exemplars)] = -np.inf
            parts.append(top_two(S, exemplars))
        return TopTwo(*map(np.concatenate, zip(*parts, strict=True)))

    def _cut(self, S: Array) -> Array:
        """S, changed in place to minus infinity where it is under `least`."""
        if self.least > -np.inf:
            S[self.least > S] = -np.inf
        return S


def top_two(S: Array, names: np.ndarray) -> TopTwo:
    """The two largest entries of each row of S, whose entries are called `names`. Spoils S."""
    rows, names = array_module(S).arange(len(S)), np.broadcast_to(names, S.shape)
    found = []
    for _ in range(2):
        place = S.argmax(axis=1)
        value = to_host(S[rows, place])
        S[rows, place] = -np.inf
        found += [np.where(value > -np.inf, names[np.arange(len(S)), to_host(place)], -1), value]
    return TopTwo(*found)
