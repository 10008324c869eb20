"""Tiny random problems, against every choice of exemplars."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuap import AffinityPropagation
from tests.estimator.samples import IRIS, PRE, B, neighbours, net_of, optimum, rng, sim

CLOSE = 1e-9


def random_problem(r):
    """The input, its options, and the oracle's matrix, preferences and weights."""
    n, whole = r.integers(2, 9), r.random() < 0.4
    weights = r.choice([0, 0.5, 1, 1, 2, 7], n) if r.random() < 0.5 else np.ones(n)
    weights[0] = max(weights[0], 1)
    if r.random() < 0.3:
        X = r.integers(3, size=(n, 2)) * 1.0 if whole else r.normal(size=(n, 2))
        S, options = sim(X), {}
    else:
        S, options = r.integers(-4, 3, (n, n)) * 1.0 if whole else r.normal(-1, 2, (n, n)), PRE
        missing = (r.random((n, n)) < r.choice([0, 0.3, 0.7])) & (weights[:, None] > 0)
        S[missing | np.eye(n, dtype=bool)] = -np.inf
        links = np.nonzero(S > -np.inf)
        X = scipy.sparse.coo_array((S[links], links), (n, n)) if r.random() < 0.5 else S.copy()
        np.fill_diagonal(S, S.max(axis=1, initial=0))
    preference = -r.choice([0.5, 3, 50]) * (r.random(n) if r.random() < 0.5 else np.ones(n))
    if r.random() < 0.4:
        preference = np.choose(r.choice(3, n, p=[0.6, 0.15, 0.25]), [preference, np.inf, -np.inf])
        preference[weights == 0] = -1
    return X, options, S, preference, weights


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("backend", ["numpy", "cpu"])
@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32))
def test_no_move_improves_and_the_bound_is_never_under_the_optimum(backend, counted, seed):
    r = rng(seed)
    X, options, S, preference, weights = random_problem(r)
    count = int(r.integers(1, len(S) + 1)) if counted else None
    model = AffinityPropagation(preference=preference, n_clusters=count, backend=backend, **options)
    if optimum(S, preference, weights, count) == -np.inf:
        with pytest.raises(ValueError, match=r"n_clusters|preference"):
            model.fit(X, sample_weight=weights)
        return
    model.fit(X, sample_weight=weights)
    exemplars, preference = model.cluster_centers_indices_, model.preference_
    assert count in (None, len(exemplars))
    net = net_of(S, exemplars, preference, weights)
    assert model.net_similarity_ == pytest.approx(net, abs=CLOSE)
    for other in neighbours(exemplars, np.flatnonzero(weights), counted):
        assert net_of(S, other, preference, weights) <= net + CLOSE
    best = optimum(S, preference, weights, count)
    assert model.optimality_gap(X, 40) * max(abs(best), abs(net)) >= best - net - CLOSE


@pytest.mark.parametrize("count", [None, 4, 25])
@pytest.mark.parametrize("seed", range(2))
def test_no_move_improves_a_larger_problem(fit, seed, count):
    S = sim(rng(seed).random((70, 2))) - 0.05 * rng(seed).random((70, 70))
    np.fill_diagonal(S, 0)
    model = fit(S, n_clusters=count, quantile=0.8, **PRE)
    exemplars = model.cluster_centers_indices_
    others = neighbours(exemplars, range(70), same_count=bool(count))
    assert (
        max(net_of(S, other, model.preference_) for other in others)
        <= model.net_similarity_ + CLOSE
    )


@pytest.mark.parametrize(("quantile", "best"), [(0.5, -77.40), (0, -234.51)])
def test_the_bound_on_iris_is_within_a_thousandth_of_the_optimum(fit, quantile, best):
    model = fit(IRIS, quantile=quantile)
    bound = model.net_similarity_ * (1 - model.optimality_gap(IRIS))
    assert best - 1e-6 <= bound <= best * 0.999


def test_the_gap_needs_the_data_of_the_fit():
    model = AffinityPropagation().fit(B)
    for X in (B[:10], B[::-1], 2 * B):
        with pytest.raises(ValueError, match="15 points of the fit"):
            model.optimality_gap(X)
    with pytest.raises(ValueError, match="steps"):
        model.optimality_gap(B, steps=0)
