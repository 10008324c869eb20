"""The linear kernel, and the centring of any kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuap import inputs
from gpuap.arrays import Array, spans, to_host
from gpuap.similarity.distance import NegativeDistance
from gpuap.similarity.features import FeatureMeasure, products
from gpuap.similarity.measure import Blocks, Measure
from gpuap.similarity.names import resolve
from gpuap.similarity.stored import filled, stored
from gpuap.sources import Curve, Source

DIAGONAL_TILE = 64


@dataclass(frozen=True, repr=False)
class LinearKernel(FeatureMeasure):
    """s = x.y. For its normalised form, use `Cosine`."""

    def among(self, X: Any) -> Blocks:
        X = to_host(X).astype(float, copy=False)
        return lambda rows, columns: products(X[rows], X[columns])


class _CenteredLinear(NegativeDistance):
    """x.y - (x.x + y.y) / 2 is half of minus the squared distance, which loses no digits."""

    def curve(self, order: int) -> Curve:
        return Curve(scale=0.5 ** (order / 2), power=2 / order)


@dataclass(frozen=True, repr=False)
class Centered(Measure):
    """s = K(x, y) - (K(x, x) + K(y, y)) / 2, for a kernel K: a name, a measure or a function.

    That is half of minus the squared distance in the kernel's space.
    """

    kernel: Any

    def __post_init__(self) -> None:
        resolve(self.kernel)

    @property
    def takes_objects(self) -> bool:
        return resolve(self.kernel).takes_objects

    @property
    def takes_sparse(self) -> bool:
        return resolve(self.kernel).takes_sparse

    @property
    def skips_missing(self) -> bool:
        return resolve(self.kernel).skips_missing

    def source(self, X: Any) -> Source:
        if isinstance(self.kernel, LinearKernel):
            return _CenteredLinear(2).source(X)
        n = inputs.count_rows(X)
        K = filled(resolve(self.kernel).blocks(X, X), n, symmetric=False)
        half = _halved(K.diagonal())
        for span in spans(n, n):
            K[span] -= half[span, None] + half
        return stored(K)

    def blocks(self, X: Any, Y: Any) -> Blocks:
        if isinstance(self.kernel, LinearKernel):
            return _CenteredLinear(2).blocks(X, Y)
        kernel = resolve(self.kernel).blocks(X, Y)
        half_x = self._half_diagonal(X)
        half_y = half_x if Y is X else self._half_diagonal(Y)

        def block(rows: np.ndarray, columns: np.ndarray) -> Array:
            if Y is X and self.takes_objects:
                K = _around_diagonal(kernel, rows, columns, 2 * half_x)
            else:
                K = to_host(kernel(rows, columns))
            return K - (half_x[rows, None] + half_y[columns])

        return block

    def _half_diagonal(self, X: Any) -> np.ndarray:
        kernel, points = resolve(self.kernel).blocks(X, X), np.arange(inputs.count_rows(X))
        # A user's function may be costly, so it sees no pair that is not needed.
        tiles = spans(len(points), 1, 1 if self.takes_objects else DIAGONAL_TILE)
        own = [to_host(kernel(points[span], points[span])).diagonal() for span in tiles]
        return _halved(np.concatenate(own))


def _halved(diagonal: np.ndarray) -> np.ndarray:
    if not np.isfinite(diagonal).all():
        raise ValueError(
            "Centring needs a finite K(x, x) for every point, but that of row "
            f"{np.isfinite(diagonal).argmin()} is not. Remove the row, or change the kernel."
        )
    return diagonal / 2


def _around_diagonal(
    kernel: Blocks, rows: np.ndarray, columns: np.ndarray, diagonal: np.ndarray
) -> np.ndarray:
    """A block whose pairs (i,i) are taken from `diagonal`, and not evaluated again."""
    K, crossing = np.empty((len(rows), len(columns))), np.isin(rows, columns)
    if not crossing.all():
        K[~crossing] = kernel(rows[~crossing], columns)
    for i in np.flatnonzero(crossing):
        K[i], others = diagonal[rows[i]], columns != rows[i]
        if others.any():
            K[i, others] = kernel(rows[i : i + 1], columns[others])[0]
    return K
