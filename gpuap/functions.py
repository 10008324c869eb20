"""Affinity propagation as plain functions."""

from dataclasses import replace
from typing import Any

import numpy as np
lazy import pandas as pd

from gpuap import inputs
from gpuap.arrays import to_host
from gpuap.backends.selection import run_on
from gpuap.estimator import AffinityPropagation
from gpuap.interchange import card_of
from gpuap.parameters import check_count
from gpuap.problem import Problem
from gpuap.progress import showing
from gpuap.solve.quantile import sample_pairs
from gpuap.solve.ranges import useful_range

EXACT_RANGE_POINTS = 10_000
PATH_SAMPLE = 2**18


def affinity_propagation(S: Any, *, return_n_iter: bool = False, **options: Any) -> tuple:
    """Cluster by a square matrix of similarities, as scikit-learn's function of this name does.

    The options are those of `AffinityPropagation`, except `affinity`. Returns the exemplars' rows
    and the labels, and then the number of iterations if `return_n_iter`.
    """
    model = AffinityPropagation(affinity="precomputed", **options).fit(S)
    result = model.cluster_centers_indices_, model.labels_
    return (*result, model.n_iter_) if return_n_iter else result


def preference_range(X: Any, *, exact: bool = False, **options: Any) -> tuple[float, float]:
    """The preferences under which one cluster beats two, and over which no point joins another.

    The lower end is a quick bound. `exact` finds it in cubic time, for up to 10,000 points. Where
    missing links rule out one cluster, it is a preference that gives as few as they allow. The
    options are those of `AffinityPropagation`, such as `affinity` and `backend`.
    """
    model = AffinityPropagation(**options)
    with card_of(X, model.backend):
        problem = model._pose(X, None, None)
        if exact and problem.source.n > EXACT_RANGE_POINTS:
            raise ValueError(
                f"exact=True takes cubic time, and is limited to {EXACT_RANGE_POINTS:,} points, "
                f"but X has {problem.source.n:,}. Leave it out to get a bound."
            )
        ends = run_on(
            model.backend,
            model.n_jobs,
            lambda opener: useful_range(opener(problem.source, problem.weights), exact),
        )
    low, high = model._scale.outer(np.array(ends)).tolist()
    return low, high


def preference_path(
    X: Any,
    preferences: Any = None,
    *,
    steps: int = 10,
    sample_weight: Any = None,
    seeds: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """A table of the number of clusters, and their fit, at each of some preferences.

    By default there are `steps` of them, from the least similarity to about that of close
    neighbours. The options are those of `AffinityPropagation`.
    """
    if options.get("preference") is not None or options.get("n_clusters") is not None:
        raise ValueError("preference_path sets the preference: leave out it and n_clusters.")
    check_count(steps, "steps")
    model, table = AffinityPropagation(**options), []
    with card_of(X, model.backend), showing(model.verbose) as progress:
        problem = model._pose(X, sample_weight, seeds)
        if preferences is None:
            values = _spread_of_preferences(problem, steps)
        else:
            values = np.ravel(to_host(preferences))
            values = model._scale.inner(inputs.check_per_point(values, len(values), "preferences"))
        for value in values:
            progress.phase(f"Preference {model._scale.outer(value):g}")
            preference = np.full(problem.source.n, value)
            model._solve(replace(problem, preference=preference), progress)
            fit = model.sum_similarities_, model.net_similarity_, model.n_iter_, model.converged_
            table.append((model.preference_, len(model.cluster_centers_indices_), *fit))
    columns = "preference clusters sum_similarities net_similarity iterations converged"
    return pd.DataFrame(table, columns=columns.split())


def _spread_of_preferences(problem: Problem, steps: int) -> np.ndarray:
    """Rising preferences whose costs, counted from the highest similarity, fall geometrically."""
    high = problem.source.bounds()[1]
    costs = high - sample_pairs(problem.source, problem.weights, PATH_SAMPLE)
    costs = costs[costs > 0]
    if not len(costs):
        return np.array([high - 1])
    smallest = np.quantile(costs, min(0.5, 10 / problem.source.n))
    return np.unique(high - np.geomspace(2 * costs.max(), smallest, steps))
