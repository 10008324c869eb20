"""A result as DataFrames."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gpuap.arrays import to_host
from gpuap.backends.protocol import Opener
from gpuap.backends.selection import run_on
from gpuap.report.result import Result

SUMS = ("sum_similarities", "sum_preferences", "net_similarity")


def clusters(model: Any, names: Any) -> pd.DataFrame:
    result = Result(model, names)
    columns = {
        "exemplar": result.names[result.exemplars].tolist(),
        "size": result.sizes,
        **({"weight": result.cluster_weights} if result.is_weighted else {}),
        "mean_similarity": result.mean_similarities,
    }
    return pd.DataFrame(columns).rename_axis("cluster")


def points(model: Any, names: Any, min_size: float) -> pd.DataFrame:
    result = Result(model, names)
    keeps_index = names is None and model._names is not None
    index = model._names if keeps_index else pd.Index(result.names.tolist())
    columns = {
        "cluster": result.labels,
        "exemplar": index.to_flat_index()[result.exemplars[result.labels]],
        "similarity": result.similarities,
        "margin": result.margins(),
        "noise": (result.cluster_weights < min_size)[result.labels],
    }
    return pd.DataFrame(columns, index=index)


def crosstab(model: Any, classes: Any) -> pd.DataFrame:
    result, classes = Result(model), to_host(classes)
    if np.shape(classes) != result.labels.shape:
        raise ValueError(
            f"classes must hold a class for each of the {len(result.labels)} points, "
            f"but has shape {np.shape(classes)}."
        )
    known = pd.Series(classes)
    fitted = model._names
    if isinstance(classes, pd.Series) and fitted is not None and _is_shuffled(known.index, fitted):
        known = known.loc[fitted]
    codes, found = pd.factorize(known, sort=True, use_na_sentinel=False)
    counts = np.zeros((len(result.exemplars), len(found)))
    np.add.at(counts, (result.labels, codes), result.weights)
    whole = (result.weights % 1 == 0).all()
    columns = pd.Index(found, name="class" if known.name is None else known.name)
    table = pd.DataFrame(counts.astype(int) if whole else counts, columns=columns)
    return table.rename_axis("cluster")


def trace(model: Any, sums: bool) -> pd.DataFrame:
    check_is_fitted(model)
    iterations = pd.RangeIndex(1, len(model.exemplar_counts_) + 1, name="iteration")
    table = pd.DataFrame({"exemplars": model.exemplar_counts_}, index=iterations)
    if sums:
        table[list(SUMS)] = _sums_by_iteration(model)
    return table


def _is_shuffled(index: pd.Index, fitted: pd.Index) -> bool:
    """Whether `index` names the fitted points, in another order."""
    return not index.equals(fitted) and fitted.is_unique and fitted.isin(index).all()


def _sums_by_iteration(model: Any) -> np.ndarray:
    """The sums that the model would hold, had it kept each iteration's exemplars as they were."""
    rows, scratch = model._history_rows, copy(model)
    known: dict[bytes, list[float]] = {}

    def measure(open_backend: Opener) -> None:
        reduction = replace(model._problem, preference=model._preferences).reduced(open_backend)
        for bits in model._history:
            if bits.any() and bits.tobytes() not in known:
                exemplars = rows[np.flatnonzero(np.unpackbits(bits))]
                scratch._keep(*reduction.expand(reduction.assignment(exemplars)))
                known[bits.tobytes()] = [getattr(scratch, f"{name}_") for name in SUMS]

    run_on(model.backend, model.n_jobs, measure)
    sums = [known.get(bits.tobytes(), [np.nan] * len(SUMS)) for bits in model._history]
    return np.reshape(sums, (-1, len(SUMS)))
