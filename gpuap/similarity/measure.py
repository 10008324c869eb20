"""What every measure of similarity offers."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from gpuap.arrays import Array
from gpuap.sources import Source


class Measure(ABC):
    """A similarity s(x, y): how well y suits x as its exemplar."""

    takes_objects: ClassVar[bool] = False  # any sequence of items, not only a table of numbers
    takes_sparse: ClassVar[bool] = True

    @property
    def skips_missing(self) -> bool:
        """Whether features may be NaN."""
        return False

    @abstractmethod
    def source(self, X: Any) -> Source:
        """The similarities among the rows of X, which the estimator has checked."""

    @abstractmethod
    def __call__(self, X: Any, Y: Any = None) -> Array:
        """The matrix of s(x, y) for the rows x of X, and the rows y of Y, or of X."""
