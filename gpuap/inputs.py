"""Checking what users pass in, and naming their likely mistakes."""

import sys
import warnings
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import check_array
lazy import pandas as pd

from gpuap.arrays import array_module, is_sparse, on_device, spans, to_host
from gpuap.interchange import adopted
from gpuap.sources import Links, Matrix, Source
lazy from gpuap.similarity.measure import Measure

FLOATS = (np.float64, np.float32)
# Lower similarities, such as the least float, are other tools' way to write minus infinity.
ABYSS = -1e280
LARGEST = 1e260  # the size of a similarity that leaves room for sums
ROUNDING = 1e-5  # of a matrix that was computed in float32


def check_features(X: Any, measure: Measure) -> Any:
    """X as a float array or CSR matrix, or as the measure's own objects."""
    X = adopted(X)
    if measure.takes_objects:
        if not count_rows(X):
            raise ValueError("X is empty: there is nothing to cluster.")
        return X.tocsr() if is_sparse(X) else X
    if is_sparse(X):
        X = check_array(to_host(X), "csr" if measure.takes_sparse else False, dtype=np.float64)
        X = scipy.sparse.csr_array(X, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        return X
    if not on_device(X):
        X = _unmasked(X, np.nan)
        finite = "allow-nan" if measure.skips_missing else True
        return check_array(X, dtype=list(FLOATS), ensure_all_finite=finite, input_name="X")
    xp = array_module(X)
    _require_table(X)
    if xp.isinf(X).any() or (not measure.skips_missing and xp.isnan(X).any()):
        raise ValueError("X contains NaN or infinity. Remove or fill those values.")
    return X if X.dtype in FLOATS else X.astype(float)


def count_rows(X: Any) -> int:
    return X.shape[0] if is_sparse(X) else len(X)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """The given rows of an array, a sparse matrix, a DataFrame or any sequence."""
    if hasattr(X, "shape"):
        return getattr(X, "iloc", X)[array_module(X).asarray(rows)]
    return [X[i] for i in rows]


def check_similarities(S: Any) -> Any:
    """S as a matrix of real numbers, copied only if it is not one."""
    S = adopted(S)
    if not (is_sparse(S) or on_device(S)):
        S = check_array(_unmasked(S, -np.inf), ensure_all_finite=False, input_name="X")
    _require_table(S)
    usable = S.dtype in FLOATS or (S.dtype.kind in "biu" and S.dtype.isnative)
    return S if usable else S.astype(np.float32 if S.dtype == np.float16 else float)


def require_one_order(S: Any) -> None:
    """Refuse a DataFrame whose columns name its rows' points in another order."""
    if not hasattr(S, "columns") or S.shape[0] != S.shape[1] or S.index.equals(S.columns):
        return
    if S.index.is_unique and S.index.isin(S.columns).all():
        raise ValueError(
            "The rows and the columns of X name the same points, but in different orders. "
            "Pass X[X.index]."
        )


def precomputed_source(S: Any) -> Source:
    """The source for a user's square matrix, whose diagonal is ignored."""
    if S.shape[0] != S.shape[1]:
        raise ValueError(
            f"affinity='precomputed' needs a square similarity matrix, but X has shape {S.shape}. "
            "If its rows are feature vectors, use affinity='euclidean'."
        )
    source = Links.from_sparse(S) if is_sparse(S) else Matrix(S)
    require_similarities(source.extremes[1] if isinstance(source, Matrix) else source.data.data)
    if source.bounds()[0] < ABYSS:
        source = source.above(_least_link(source))
    size = np.inf if source.least == np.inf else np.abs(source.bounds()).max()
    if size > LARGEST or 0 < size < 1 / LARGEST:
        raise ValueError(
            f"The size of the similarities must lie between {1 / LARGEST:g} and {LARGEST:g}. "
            "Rescale X, and use minus infinity for a missing link."
        )
    if isinstance(source, Matrix) and _looks_like_distances(source):
        warn(
            "X has a zero diagonal and is positive elsewhere, like a distance matrix. If it holds "
            "distances, negate them: a larger similarity must mean more alike."
        )
    return source


def require_similarities(values: np.ndarray) -> None:
    if not (values < np.inf).all():
        raise ValueError(
            "The similarities contain NaN or plus infinity. Use minus infinity for a missing link."
        )


def check_per_point(values: Any, n: int, name: str) -> np.ndarray:
    """`values` as n floats, from one number or one a point."""
    try:
        array = np.asarray(_unmasked(to_host(adopted(values)), np.nan), dtype=float)
    except TypeError, ValueError:
        raise ValueError(f"{name} must be a number, or one number for each point.") from None
    if array.shape not in ((), (n,)):
        raise ValueError(
            f"{name} must be one number, or one for each of the {n} points, "
            f"but has shape {array.shape}."
        )
    if np.isnan(array).any():
        raise ValueError(f"{name} contains NaN. Give every point a number.")
    return np.broadcast_to(array, n).copy()


def check_weights(sample_weight: Any, n: int) -> np.ndarray:
    weights = check_per_point(1 if sample_weight is None else sample_weight, n, "sample_weight")
    if (weights < 0).any() or np.isinf(weights).any():
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every point. Some weight must be positive.")
    return weights


def check_seeds(seeds: Any, n: int) -> np.ndarray:
    """Seed labels as numbers from 0, and -1 where they are -1, None or NaN."""
    if seeds is None:
        return np.full(n, -1)
    labels = np.asarray(_unmasked(to_host(adopted(seeds)), -1, object), dtype=object)
    if labels.shape != (n,):
        raise ValueError(
            f"seeds must hold a label for each of the {n} points, with -1 for unknown, "
            f"but has shape {labels.shape}."
        )
    series = pd.Series(labels)
    return pd.factorize(series.mask(series.isin([-1, "-1"])))[0]


def warn_of_matrix_as_features(X: Any) -> None:
    n, width = X.shape
    if n != width or n < 4:
        return
    if is_sparse(X):
        stored = X.nnz - np.count_nonzero(X.diagonal())
        suspect = stored and abs(X - X.T).max() <= ROUNDING * abs(X).max()
    else:
        xp = array_module(X)
        symmetric = all(xp.allclose(X[span], X[:, span].T, atol=0) for span in spans(n, n))
        suspect = symmetric and xp.count_nonzero(X) > xp.count_nonzero(X.diagonal())
        suspect = suspect and (X != X[0]).any()
    if suspect:
        warn(
            "X is square and symmetric, like a matrix of similarities, but its rows are being "
            "treated as feature vectors. If it holds similarities, pass affinity='precomputed'."
        )


def warn_of_high_preference(preference: np.ndarray, source: Source) -> None:
    low, high = source.bounds()
    finite = preference[np.isfinite(preference)]
    if source.n > 1 and len(finite) and finite.min() > max(high, 0):
        warn(
            f"The preference {finite.min():g} is above every similarity (they lie between {low:g} "
            f"and {high:g}), so each point is its own cluster. Is its sign wrong? "
            "Lower the preference, or use quantile or n_clusters."
        )


def warn_of_high_minimum(least: float, source: Source, precomputed: bool) -> None:
    """Warn of a `min_similarity` that equal points do not reach, if their similarity is known."""
    most = max(source.own().max(), source.bounds()[1])
    if least > most and not (precomputed and most > 0):
        warn(
            f"min_similarity is above the similarity of equal points, {most:g}, so each point is "
            "its own cluster. Is its sign wrong? Under 'euclidean', a radius r is -r**2."
        )


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the caller's own line, since Python shows a warning only once for each line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("gpuap.", "sklearn.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _unmasked(X: Any, missing: float, kind: type = float) -> Any:
    return X.astype(kind).filled(missing) if np.ma.is_masked(X) else X


def _require_table(X: Any) -> None:
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be a table with rows and columns, but has shape {X.shape}.")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {X.dtype}.")


def _least_link(source: Source) -> float:
    """The lowest similarity off the diagonal and above the abyss, or +inf if there is none."""
    if isinstance(source, Links):
        return source.data.data.min(where=source.data.data >= ABYSS, initial=np.inf)
    xp, lows = source.xp, []
    for span in spans(source.n, source.n):
        S = xp.where(source.data[span] < ABYSS, np.inf, source.data[span])
        xp.fill_diagonal(S[:, span], np.inf)
        lows.append(float(S.min()))
    return min(lows)


def _looks_like_distances(matrix: Matrix) -> bool:
    S, (low, high) = matrix.data, matrix.extremes
    tiny = ROUNDING * np.median(high)
    if (
        matrix.n < 3
        or high.min() <= 0
        or low.min() < -tiny
        or not (abs(S.diagonal()) <= tiny).all()
    ):
        return False
    # Points at distance 0 have equal rows, or nearly so if the distances were rounded.
    row = S[int(low.argmin())].astype(float)
    zeros = matrix.xp.flatnonzero(row == 0)
    return bool((abs(S[zeros[:16]] - row) <= 0.2 * row.max()).all())
