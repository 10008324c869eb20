"""Where to draw each point."""

from typing import Any, NamedTuple

import numpy as np

from gpuap.arrays import is_sparse, spans, to_host
from gpuap.hierarchy.start import Start
from gpuap.inputs import check_features
from gpuap.plot import style
from gpuap.report.result import Result
from gpuap.similarity import Haversine, resolve

LANDMARKS = 200
MOST_STARS = 400


class Layout(NamedTuple):
    points: np.ndarray  # NaN for those that are left out
    axis_names: list[str]  # empty if the coordinates mean nothing
    to_scale: bool = False  # whether both axes have the same unit
    is_map: bool = False  # longitude and latitude, in degrees


def lay_out(model: Any, X: Any, max_features: int) -> Layout:
    """The features of X or of the fit if they are few, else a projection; stars for a graph."""
    start, data = Start.from_model(model), model._data if X is None else X
    if _shape(data)[:1] != start.labels.shape:
        raise ValueError(
            f"X must have a row for each of the {len(start.labels)} fitted points, "
            f"but has shape {_shape(data)}. To give the axes, write ax=."
        )
    like_fitted = _shape(data) == _shape(model._data)
    is_matrix = like_fitted and model._is("precomputed")
    features = None if is_matrix else _few_features(data, max_features)
    if features is not None:
        columns = getattr(model, "feature_names_in_", None) if X is None else None
        columns = getattr(data, "columns", columns)
        numbered = [f"Feature {j}" for j in range(features.shape[1])]
        layout = Layout(features, numbered if columns is None else list(map(style.text, columns)))
        return _as_map(layout, model._data) if like_fitted and _is_spherical(model) else layout
    if not like_fitted:
        euclidean = resolve("euclidean")
        start = Start.from_points(euclidean.source(check_features(X, euclidean)))
    if start.is_graph:
        return Layout(_stars(Result(model)), [], to_scale=True)
    return Layout(_projected(start), ["Projection 1", "Projection 2"], to_scale=True)


def _is_spherical(model: Any) -> bool:
    return isinstance(resolve(model.affinity), Haversine)


def _as_map(layout: Layout, fitted: Any) -> Layout:
    """A map, if the layout has the fitted radians or their map; else the layout as it is."""
    radians = _few_features(fitted, 2)
    assert radians is not None
    degrees = np.degrees(radians[:, ::-1])
    if np.allclose(layout.points, degrees):
        return layout._replace(to_scale=True, is_map=True)
    if np.allclose(layout.points, radians):
        return Layout(degrees, ["Longitude", "Latitude"], to_scale=True, is_map=True)
    return layout


def _shape(X: Any) -> tuple[int, ...]:
    return X.shape if hasattr(X, "shape") else np.asarray(X, object).shape


def _few_features(X: Any, most: int) -> np.ndarray | None:
    """X as floats, if it is a narrow table of finite numbers."""
    shape = _shape(X)
    if len(shape) != 2 or shape[1] > most:
        return None
    try:
        features = np.asarray(to_host(X).toarray() if is_sparse(X) else to_host(X), float)
    except TypeError, ValueError:
        return None
    return features if np.isfinite(features).all() else None


def _projected(start: Start) -> np.ndarray:
    """Classical scaling by some landmarks. For squared distances, their principal components."""
    marks, points = style.evenly(start.candidates, LANDMARKS), np.arange(len(start.labels))
    S = start.filled(marks, marks)
    centre = S.mean(axis=0)
    centred = S - centre
    centred -= centred.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh((centred + centred.T) / 4)
    directions = np.zeros((len(marks), 2))
    for axis, j in enumerate(np.flatnonzero(values > 1e-9 * abs(values).max())[::-1][:2]):
        directions[:, axis] = vectors[:, j] / np.sqrt(values[j]) / 2
    parts = spans(len(points), len(marks))
    return np.vstack([(start.filled(points[part], marks) - centre) @ directions for part in parts])


def _stars(result: Result) -> np.ndarray:
    """Each cluster as a disc around its exemplar, closest members first; the largest in rows."""
    labels, sizes = result.labels, result.sizes
    closeness = result.similarities.copy()
    closeness[result.exemplars] = np.inf
    order = np.lexsort((-closeness, labels))
    rank = np.argsort(order) - (np.cumsum(sizes) - sizes)[labels]
    offsets = np.sqrt(rank + 2.0) * (rank > 0) * np.exp(2j * np.pi * style.GOLDEN * rank)

    widths = 2 * np.sqrt(sizes + 1) + 2
    largest = np.argsort(-sizes, kind="stable")[:MOST_STARS]
    room = 1.15 * np.linalg.norm(widths[largest])
    centres, x, y, height = np.full(len(sizes), complex(np.nan, np.nan)), np.inf, 0.0, 0.0
    for label in largest:
        if x + widths[label] > room:
            x, y, height = 0.0, y - height, widths[label]
        centres[label] = complex(x + widths[label] / 2, y - height / 2)
        x += widths[label]
    places = centres[labels] + offsets
    return np.column_stack([places.real, places.imag])
