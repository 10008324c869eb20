"""What every measure of similarity offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

from gpuap.arrays import Array, on_device, to_device, to_host
from gpuap.backends.memory import require_memory
from gpuap.sources import Source

# Gives a new float64 array of s(i,k), for every i in some rows and k in some columns.
type Blocks = Callable[[np.ndarray, np.ndarray], Array]


class Measure(ABC):
    """A similarity s(x, y): how well y suits x as its exemplar. Each is a frozen dataclass."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def takes_objects(self) -> bool:
        """Whether X may be any sequence of items, not only a table of numbers."""
        return False

    @property
    def takes_sparse(self) -> bool:
        return True

    @property
    def skips_missing(self) -> bool:
        """Whether features may be NaN."""
        return False

    @abstractmethod
    def source(self, X: Any) -> Source:
        """The similarities among the rows of X, which has been checked."""

    @abstractmethod
    def blocks(self, X: Any, Y: Any) -> Blocks:
        """The similarities of the rows of X to those of Y, computed only when asked for."""

    def __call__(self, X: Any, Y: Any = None) -> Array:
        """The matrix of s(x, y) for the rows x of X, and the rows y of Y, or of X."""
        from gpuap.inputs import check_features, count_rows  # which imports this module

        A = check_features(X, self)
        B = A if Y is None else check_features(Y, self)
        n, m = count_rows(A), count_rows(B)
        if not on_device(X):
            require_memory(8 * n * m, "Pass the measure as affinity=, or to neighbor_graph.")
        S = self.blocks(A, B)(np.arange(n), np.arange(m))
        return to_device(S) if on_device(X) else to_host(S)

    def __repr__(self) -> str:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        changed = (f"{field.name}={value!r}" for field, value in values if value != field.default)
        return f"{type(self).__name__}({', '.join(changed)})"

    def _require(self, name: str, valid: bool, expected: str) -> None:
        if not valid:
            raise ValueError(
                f"{type(self).__name__}'s {name} must be {expected}, not {getattr(self, name)!r}."
            )

    def _require_positive(self, name: str) -> None:
        value = getattr(self, name)
        valid = isinstance(value, int | float | np.number) and 1e-100 <= float(value) <= 1e100
        self._require(name, valid, "a positive number, from 1e-100 to 1e100")

    def _require_choice(self, name: str, choices: tuple[Any, ...]) -> None:
        self._require(name, getattr(self, name) in choices, f"one of {choices}")
