"""Similarity as a falling function of distance."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gpuap.arrays import Array, array_module


class Shape(IntEnum):
    """With t = (scale * d) ** power, the similarity is..."""

    SLOPE = 0  # offset - t
    DECAY = 1  # exp(-t)
    RAMP = 2  # max(0, 1 - t)
    ARC = 3  # -scale * the angle between two unit vectors whose squared distance is d


class Curve(NamedTuple):
    """Turns d, a squared Euclidean or a Manhattan distance, into a similarity."""

    shape: int = Shape.SLOPE
    scale: float = 1.0
    power: float = 1.0
    offset: float = 0.0

    @property
    def is_straight(self) -> bool:
        return self.shape == Shape.SLOPE and self.power == 1

    def __call__(self, d: Array) -> Array:
        xp = array_module(d)
        if self.shape == Shape.ARC:
            return 0.0 - 2 * self.scale * xp.arcsin(xp.minimum(xp.sqrt(d) / 2, 1.0))
        t = d if self.scale == 1 else self.scale * d
        t = t if self.power == 1 else t**self.power
        if self.shape == Shape.DECAY:
            return xp.exp(-t)
        return xp.maximum(1 - t, 0.0) if self.shape == Shape.RAMP else self.offset - t

    def at(self, d: float) -> float:
        return float(self(np.float64(d)))

    def reach(self, similarity: float, limit: float = 1e300) -> float:
        """The largest d up to `limit` that has at least this similarity, or 0 if none has."""
        near, far = 0, int(np.float64(limit).view(np.int64))  # these floats rise with their bits
        with np.errstate(over="ignore"):
            while near < far:
                middle = (near + far + 1) // 2
                reached = self.at(np.int64(middle).view(np.float64)) >= similarity
                near, far = (middle, far) if reached else (near, middle - 1)
        return float(np.int64(far).view(np.float64))
