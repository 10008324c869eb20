"""What the solver asks of a backend.

A backend is bound to one source and its weights. Below, s(i,k) is the source's similarity times
the weight of row i. Arguments and results are NumPy arrays in the source's order of points, but
for the values in a `Tally`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from gpuap.arrays import Array
from gpuap.sources import Source, TopTwo

# Stands for minus infinity in messages, where 0 * infinity would give NaN.
NEVER = -1e300


class Tally(NamedTuple):
    """The unweighted similarities of linked pairs i != k, sorted around two values, low <= high.

    Pair (i,k) counts weights[i] * weights[k] times. A value equal to both is `at_low`.
    """

    below: float
    at_low: float
    at_high: float
    above: float
    between: Array  # on the host or on the device
    counts: np.ndarray  # of each value in `between`


class Swaps(NamedTuple):
    """What to maximise for each group of rows. See `Backend.best_swaps`."""

    groups: np.ndarray  # of each row, from 0, or -1 for none
    n_groups: int
    floor: np.ndarray
    cap: np.ndarray
    bonus: np.ndarray


class Messages(Protocol):
    """One run of the textbook iteration, from zero messages."""

    def step(self) -> np.ndarray:
        """Do an iteration, and return where r(k,k) + a(k,k) > 0."""

    def own(self) -> tuple[np.ndarray, np.ndarray]:
        """r(k,k) and a(k,k)."""

    def choices(self) -> np.ndarray:
        """For each i, the k that had the largest a(i,k) + s(i,k) in the last iteration."""


class Backend(Protocol):
    name: str
    source: Source
    weights: np.ndarray

    def tally(self, low: float, high: float) -> Tally: ...

    def messages(self, diagonal: np.ndarray, damping: float, lead: float, length: int) -> Messages:
        """Start a run of at most `length` iterations, with s(k,k) = diagonal[k].

        Where that is -inf, k is nobody's candidate.
        A row with a single candidate prefers it by `lead` to the missing second one.
        """

    def nearest(self, exemplars: np.ndarray) -> TopTwo:
        """Each point's two best of the rising `exemplars`, itself aside. Ties go to the first."""

    def support(self, floor: np.ndarray) -> np.ndarray:
        """For each k, the sum over i != k of max(0, s(i,k) - floor[i]). A floor may be +inf."""

    def best_swaps(self, swaps: Swaps) -> tuple[np.ndarray, np.ndarray]:
        """For each group, the first k with the largest bonus[k] + total, and that value.

        The total is the sum over the group's rows i of clip(s(i,k) - floor[i], 0, cap[i]), where
        s(i,i) is infinite. Only a k with a positive total counts; with none, the value is -inf.
        """

    def within(self, groups: np.ndarray) -> np.ndarray:
        """For each k, the sum of s(i,k) over the other rows i of k's group."""

    def coverage(self, floor: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For each i, how many of `columns`, itself aside, have s(i,k) > floor[i]."""


# Binds a backend to a source and its weights.
type Opener = Callable[[Source, np.ndarray], Backend]


@runtime_checkable
class Cluster(Protocol):
    """Workers that share a job among them."""

    def run[T](self, job: Callable[[Opener], T], n_jobs: int | None) -> T:
        """Do the job, from the start again if a worker is lost, and release what it held."""

    def precomputed(self, S: Any) -> Source | None:
        """The source for a matrix that lies in pieces on the workers, or None for any other."""
