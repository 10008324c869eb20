"""The problem as the solver sees it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gpuap.backends.protocol import Backend


@dataclass(frozen=True, eq=False)
class PlainProblem:
    """Points of positive weight, each with a preference: +inf to force it, -inf to forbid it."""

    backend: Backend
    preference: np.ndarray
    own: np.ndarray  # each point's similarity to a copy of itself

    @property
    def n(self) -> int:
        return len(self.preference)

    @cached_property
    def forced(self) -> np.ndarray:
        return self.preference == np.inf

    @cached_property
    def allowed(self) -> np.ndarray:
        return self.preference > -np.inf

    @cached_property
    def diagonal(self) -> np.ndarray:
        """What a point earns as an exemplar: its preference, and its other copies' similarity."""
        copies = (self.backend.weights - 1) * self.own
        return np.where(self.forced, 0.0, self.preference) + copies

    @cached_property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, a low and a high limit on its links' weighted similarities."""
        low, high = self.backend.source.bounds()
        return self.backend.weights * low, self.backend.weights * high

    @cached_property
    def free(self) -> np.ndarray:
        return self.allowed & ~self.forced

    @cached_property
    def top(self) -> float:
        """The highest finite preference, or 0 if there is none."""
        return float(self.preference[self.free].max()) if self.free.any() else 0.0

    def topped_at(self, top: float) -> Self:
        """The problem with all preferences shifted by one amount."""
        return replace(self, preference=self.preference - self.top + top)

    def tamed(self) -> Self:
        """A problem with the same optima, whose preferences do not swamp the sums' digits.

        Once an exemplar costs more than all else could earn, lower preferences change nothing.
        """
        low, high = self.backend.source.bounds()
        spread = max(high, self.own.max()) - min(low, self.own.min())
        uneven = self.top - self.preference.min(where=self.free, initial=self.top)
        stake = (self.n + self.backend.weights.sum()) * (spread + uneven) or abs(low) or 1.0
        return self.topped_at(low - 2 * stake) if self.top < low - 2 * stake else self
