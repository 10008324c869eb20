"""Features of an extreme scale, brought by a power of two to where their distances are floats."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpuap.arrays import array_module, is_sparse

# Squared distances leave the range of floats when features span more than 2 ** this, or less.
WIDEST_EXPONENT = 400


@dataclass(frozen=True)
class Scale:
    """Features are multiplied by 2 ** exponent, and so similarities by that to the `degree`."""

    exponent: int = 0
    degree: int = 1

    @classmethod
    def suiting(cls, X: Any, degree: int) -> Self:
        """The scale for X, which changes nothing unless X is extreme."""
        if is_sparse(X):
            span = np.abs(X.data).max(initial=0)
        else:
            span = (X.max(axis=0) / 2 - X.min(axis=0) / 2).max()
        exponent = int(np.frexp(float(span))[1])
        return cls(-exponent if abs(exponent) > WIDEST_EXPONENT else 0, degree)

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


def _times_power(x: Any, exponent: int) -> Any:
    """x times 2 ** exponent, which itself may be out of the range of floats."""
    if not exponent:
        return x
    if is_sparse(x):
        return type(x)((np.ldexp(x.data, exponent), x.indices, x.indptr), x.shape)
    with np.errstate(over="ignore"):
        return array_module(x).ldexp(array_module(x).asarray(x, float), exponent)
