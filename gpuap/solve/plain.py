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
        copies = (self.backend.weights - 1) * self.backend.source.own()
        return np.where(self.forced, 0.0, self.preference) + copies

    @cached_property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, a low and a high limit on its links' weighted similarities."""
        low, high = self.backend.source.bounds()
        return self.backend.weights * low, self.backend.weights * high

    def shifted(self, amount: float) -> Self:
        return replace(self, preference=self.preference + amount)
