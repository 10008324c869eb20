"""Similarities that fall with a distance."""

from abc import abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse

from gpuap.arrays import Array, array_module, is_sparse, spans
from gpuap.similarity.features import FeatureMeasure, is_narrow, without_empty_columns
from gpuap.similarity.measure import Blocks
from gpuap.similarity.metrics import distances
from gpuap.sources import Curve, Points, Shape, Source, SparsePoints

ORDERS = {"euclidean": 2, "manhattan": 1, "maximum": np.inf}  # as Minkowski distances
METRICS = (*ORDERS, "minkowski", "canberra", "binary", "discrepancy")
# Distances, and their powers, must lie between 2 ** -this and 2 ** this.
WIDEST_EXPONENT = 900
ROUNDED_UP = 1 + 1e-6  # an angle in float32 may be a little over its limit


@dataclass(frozen=True, repr=False, kw_only=True)
class DistanceMeasure(FeatureMeasure):
    """A falling curve over one of the distances. See `NegativeDistance` for the fields."""

    metric: str = "euclidean"
    p: float = 2
    skip_missing: bool = False

    def __post_init__(self) -> None:
        self._require_choice("metric", METRICS)
        self._require("p", isinstance(self.p, Real) and self.p > 0, "a positive number")
        self._require("p", self.p == 2 or self.metric == "minkowski", "left out but for minkowski")
        self._require_choice("skip_missing", (False, True))
        for name in {"power", "width"} & vars(self).keys():
            self._require_positive(name)

    @abstractmethod
    def curve(self, order: int) -> Curve:
        """The similarity, as a function of the distance to the power `order`."""

    @property
    def order(self) -> float | None:
        """The p of the metric, if it is a Minkowski distance."""
        return self.p if self.metric == "minkowski" else ORDERS.get(self.metric)

    @property
    def takes_sparse(self) -> bool:
        return self.order in (1, 2) or self.metric == "binary"

    @property
    def skips_missing(self) -> bool:
        return self.skip_missing

    def among(self, X: Any) -> Source | Blocks:
        if is_sparse(X) and self.order == 2:
            return SparsePoints(_without_offsets(X), self.curve(2))
        if is_sparse(X) and self.order == 1:
            X = without_empty_columns(X)
            X = X.toarray() if is_narrow(X) else X
        plain = not (is_sparse(X) or (self.skip_missing and array_module(X).isnan(X).any()))
        if plain and self.order in (1, 2):
            return Points(X, self.curve(int(self.order)), manhattan=self.order == 1)
        distance, curve = distances(X, self.metric, self.order or 1), self.curve(1)

        def block(rows: np.ndarray, columns: np.ndarray) -> Array:
            d = distance(rows, columns)
            return np.where(np.isnan(d), -np.inf, curve(d))

        return block

    def check_scale(self, X: Any) -> None:
        if self.metric in ("canberra", "binary"):
            return
        span, curve = _half_span(X), self.curve(1)
        power = max(2 if self.order == 2 else 1, curve.power if curve.shape == Shape.SLOPE else 1)
        if span > 0 and abs(np.log2(span) + 1) * power > WIDEST_EXPONENT:
            raise ValueError(
                f"The features span about {2 * span:.0e}, so their distances to the power "
                f"{power:g} are out of the range of floats. Rescale X."
            )


@dataclass(frozen=True, repr=False)
class NegativeDistance(DistanceMeasure):
    """s = -d ** power.

    Parameters
    ----------
    power : float, default=1
    metric : str, default="euclidean"
        The distance d: "euclidean", "manhattan", "maximum", "minkowski", "canberra", "binary"
        (Jaccard's, on which features are not 0) or "discrepancy" (the largest absolute sum of
        x - y over consecutive features).
    p : float, default=2
        The order of the Minkowski distance.
    skip_missing : bool, default=False
        Skip the features that are NaN in either row, and scale sums up to all features. Rows with
        no feature in common are not linked.
    """

    power: float = 1

    def curve(self, order: int) -> Curve:
        return Curve(power=self.power / order)


@dataclass(frozen=True, repr=False)
class Exponential(DistanceMeasure):
    """s = exp(-(d / width) ** power): Gaussian by default, and Laplacian at power 1.

    `metric`, `p` and `skip_missing` choose the distance d, as in `NegativeDistance`.
    """

    width: float = 1
    power: float = 2

    def curve(self, order: int) -> Curve:
        return Curve(Shape.DECAY, float(self.width) ** -order, self.power / order)


@dataclass(frozen=True, repr=False)
class Linear(DistanceMeasure):
    """s = max(0, 1 - d / width).

    `metric`, `p` and `skip_missing` choose the distance d, as in `NegativeDistance`.
    """

    width: float = 1

    def curve(self, order: int) -> Curve:
        return Curve(Shape.RAMP, float(self.width) ** -order, 1 / order)


@dataclass(frozen=True, repr=False)
class Haversine(FeatureMeasure):
    """s = minus the great-circle distance, for rows of latitude and longitude in radians.

    The distance is in the units of `radius`: 6371 gives kilometres on Earth.
    """

    radius: float = 1.0

    def __post_init__(self) -> None:
        self._require_positive("radius")

    def among(self, X: Any) -> Source:
        if X.shape[1] != 2:
            raise ValueError(
                "The haversine distance needs two columns, latitude and longitude in radians, "
                f"but X has {X.shape[1]} feature(s)."
            )
        X = (X.toarray() if is_sparse(X) else X).astype(float)
        xp, latitude, longitude = array_module(X), X[:, 0], X[:, 1]
        north, east = float(abs(latitude).max()), float(abs(longitude).max())
        if north > np.pi / 2 * ROUNDED_UP or east > 2 * np.pi * ROUNDED_UP:
            raise ValueError(
                "The haversine distance needs latitude (within pi/2) and then longitude (within "
                f"2 pi) in radians, but the columns of X reach {north:g} and {east:g}. "
                "Convert degrees with np.radians(X), and put latitude first."
            )
        ring = xp.cos(latitude)
        on_sphere = [ring * xp.cos(longitude), ring * xp.sin(longitude), xp.sin(latitude)]
        return Points(xp.stack(on_sphere, axis=1), Curve(Shape.ARC, float(self.radius)))


def _without_offsets(X: Any) -> Any:
    """Sparse X, with each column that most rows store moved by one of its middle values.

    Sparse distances come from dot products, where an offset would cost digits.
    """
    n = X.shape[0]
    columns, counts = np.unique(X.indices, return_counts=True)
    if not len(full := columns[2 * counts > n]):
        return X
    part = X[:, full].tocsc()
    middles = np.concatenate(
        [np.quantile(part[:, s].toarray(), 0.5, 0, method="lower") for s in spans(len(full), n)]
    )
    shifts = np.tile(middles, n), np.tile(full, n), len(full) * np.arange(n + 1)
    return X - scipy.sparse.csr_array(shifts, X.shape)


def _half_span(X: Any) -> float:
    """Half the widest range of a feature, which unlike the whole cannot overflow."""
    if is_sparse(X):
        return float(abs(X.data).max(initial=0)) / 2
    xp = array_module(X)
    if xp.isnan(high := X.max(axis=0)).any():
        X, high = xp.where(xp.isnan(X), np.inf, X), xp.where(xp.isnan(X), -np.inf, X).max(axis=0)
    return max(0.0, float((high.astype(float) / 2 - X.min(axis=0).astype(float) / 2).max()))
