"""Features of an extreme scale, brought by a power of two to where their distances are floats."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpuap.arrays import array_module, is_sparse, to_host

# Squared distances leave the range of floats when features span more than 2 ** this, or less.
WIDEST_EXPONENT = 400
WIDEST_RATIO = 500  # likewise, of the span to a usual distance
LARGEST_EXPONENT = 1000  # of a scaled value, such as a constant feature's


@dataclass(frozen=True)
class Scale:
    """Features are multiplied by 2 ** exponent, and so similarities by that to the `degree`."""

    exponent: int = 0
    degree: int = 1

    @classmethod
    def suiting(cls, X: Any, degree: int) -> Self:
        """The scale for X, which changes nothing unless X is extreme."""
        if X.dtype == np.float32:  # whose whole range is safe
            return cls(0, degree)
        if is_sparse(X):
            span = size = np.abs(X.data).max(initial=0)
        else:
            low, high = X.min(axis=0) / 2, X.max(axis=0) / 2
            span, size = (high - low).max(), max(high.max(), -low.min())
        if abs(_exponent(span)) <= WIDEST_EXPONENT:
            return cls(0, degree)
        _require_one_scale(X, span)
        return cls(min(-_exponent(span), LARGEST_EXPONENT - _exponent(size)), degree)

    def features(self, X: Any) -> Any:
        return _times_power(X, self.exponent)

    def inner(self, similarity: Any) -> Any:
        """A similarity of the user's, in the units of the scaled features."""
        return _times_power(similarity, self.exponent * self.degree)

    def outer(self, similarity: Any) -> Any:
        """A similarity of the scaled features in the user's units, where it may be infinite."""
        return _times_power(similarity, -self.exponent * self.degree)

    def outer_distance(self, distance: Any) -> Any:
        return _times_power(distance, -self.exponent)


def _exponent(size: float) -> int:
    return int(np.frexp(float(size))[1])


def _require_one_scale(X: Any, span: float) -> None:
    """Refuse features in which a few values are so far out that the usual distances would be 0."""
    steps = abs(X[1:] / 2 - X[:-1] / 2).max(axis=1)
    steps = steps.data if is_sparse(steps) else to_host(steps)
    if steps.any() and _exponent(span) - _exponent(np.median(steps[steps > 0])) > WIDEST_RATIO:
        raise ValueError(
            f"Some values of X are of size {float(span):.0e}, too far from the rest for distances "
            "to be floats. If they stand for missing values, remove or fill them."
        )


def _times_power(x: Any, exponent: int) -> Any:
    """x times 2 ** exponent, which itself may be out of the range of floats."""
    if not exponent:
        return x
    if is_sparse(x):
        return type(x)((np.ldexp(x.data, exponent), x.indices, x.indptr), x.shape)
    with np.errstate(over="ignore"):
        return array_module(x).ldexp(array_module(x).asarray(x, float), exponent)
