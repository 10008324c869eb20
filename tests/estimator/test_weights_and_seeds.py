"""Weights, forced and forbidden exemplars, and seeds."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

from gpuap import AffinityPropagation
from tests.estimator.samples import PRE, B, blobs, col, expect, partition, rng, sim


def test_counts_as_weights(fit):
    X, weights = col(0, 1, 3, 20, 21, 23), [1, 1, 10, 10, 1, 1]
    expect(fit(X, weights, preference=-50), [3, 3], [2, 3], -123)
    expect(fit(np.repeat(X, weights, 0), preference=-50), [12, 12], net=-123)
    expect(fit(X, preference=-50), exemplars=[1, 4])


@pytest.mark.parametrize("affinity", ["euclidean", "manhattan", "cosine", "correlation"])
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
def test_a_weight_counts_as_copies_and_zero_as_none(fit, affinity, kind):
    X, weights = rng(0).normal(size=(30, 5)), rng(1).integers(0, 7, 30)
    if affinity == "correlation":
        kind = np.asarray
    weighted = fit(kind(X), weights, affinity=affinity)
    repeated = fit(kind(np.repeat(X, weights, 0)), affinity=affinity)
    assert weighted.preference_ == pytest.approx(repeated.preference_)
    assert weighted.net_similarity_ == pytest.approx(repeated.net_similarity_)
    assert partition(weighted.labels_) == partition(repeated.predict(kind(X)))
    assert np.sort(weighted.transform(kind(X))) == pytest.approx(
        np.sort(repeated.transform(kind(X))), abs=1e-7
    )


def test_weights_on_a_precomputed_matrix(fit):
    X, weights = rng(0).normal(size=(30, 2)), rng(1).integers(1, 7, 30)
    model, plain = fit(sim(X), weights, **PRE), fit(X, weights)
    expect(model, None, plain.cluster_centers_indices_.tolist(), plain.net_similarity_)


@pytest.mark.parametrize("scale", [1e-6, 0.1, 1e9])
def test_weights_and_preference_scale_together(fit, scale):
    weights = rng(0).uniform(1, 3, 15)
    model = fit(B, weights * scale, preference=-5 * scale)
    assert (model.labels_ == fit(B, weights, preference=-5).labels_).all()


@pytest.mark.parametrize(
    "weights",
    [
        [-1] + [1] * 14,
        [np.nan] * 15,
        [np.inf] * 15,
        [0] * 15,
        [1, 2],
        np.ma.masked_less(range(15), 3),
    ],
)
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        AffinityPropagation().fit(B, sample_weight=weights)


def test_heavily_repeated_rows_are_solved_as_their_distinct_values():
    X = rng(0).normal(size=(10, 3))[rng(1).integers(10, size=50_000)]
    model = AffinityPropagation().fit(X)
    assert (model.backend_, len(model.cluster_centers_indices_)) == ("numpy", 10)


def test_forced_and_forbidden_exemplars(fit):
    preference = np.full(15, -89.0)
    preference[[1, 2]], preference[[5, 14]] = np.inf, -np.inf
    model = fit(B, preference=preference)
    assert {1, 2} < set(model.cluster_centers_indices_)
    assert not {5, 14} & set(model.cluster_centers_indices_)
    assert model.sum_preferences_ == 2 * -89
    expect(fit(B, preference=np.inf), [1] * 15, net=0)


def test_a_forbidden_point_makes_its_only_link_an_exemplar(fit):
    S = np.full((4, 4), -np.inf)
    S[0, 1] = S[1, 2] = S[3, 2] = -1
    for polish in (True, False):
        model = fit(S, preference=[-np.inf, -99, -9, -9], polish=polish, **PRE)
        expect(model, [2, 2], [1, 2], -110)


def test_a_point_with_no_candidate_is_an_error(fit):
    with pytest.raises(ValueError, match="every point"):
        fit(B, preference=-np.inf)
    with pytest.raises(ValueError, match="Row 2"):
        fit(col(0, 1, 9), preference=[-1, -1, -np.inf], min_similarity=-4)


@pytest.mark.parametrize(
    "options", [{}, {"polish": False}, {"n_clusters": 4}, {"n_clusters": 5}, {"quantile": 0}]
)
@pytest.mark.parametrize("seed", range(3))
def test_seeds_join_and_part_rows(fit, seed, options):
    X, seeds = blobs(20, seed), np.full(60, -1)
    seeds[rng(seed).choice(60, 9, replace=False)] = np.arange(9) % 4
    model = fit(X, seeds=seeds, **options)
    known = seeds >= 0
    assert partition(model.labels_[known]) == partition(seeds[known])
    assert (model.labels_ == model.predict(X))[~known].all()
    S = sim(X, model.cluster_centers_)
    assert model.sum_similarities_ == pytest.approx(S[range(60), model.labels_].sum())


def test_seeds_that_agree_with_the_best_result_leave_it_alone(fit):
    seeds = np.full(15, -1)
    seeds[[2, 8, 9]] = 7, 3, 3
    model = fit(B, seeds=seeds)
    expect(model, [5, 5, 5], [0, 5, 14], -285.626)
    assert model.optimality_gap(B) < 1e-6


def test_the_gap_of_a_seeded_fit_counts_what_the_seeds_cost(fit):
    model = fit(B, seeds=[0, 1] + [-1] * 13)
    assert model.optimality_gap(B) == pytest.approx(1 - 285.626 / -model.net_similarity_, abs=1e-4)


def test_seeds_of_any_type_and_on_equal_rows(fit):
    X = col(0, 0, 0, 1, 9, 9)
    expect(fit(X, seeds=["a", None, np.nan, "b", "b", "-1"]), [3, 3])
    expect(fit(X, seeds=pd.Series([5, 6, pd.NA, -1, -1, -1], dtype="Int64")), exemplars=[0, 1, 4])
    expect(fit(X, seeds=np.ma.masked_array([7] * 6, [0, 1, 1, 1, 1, 1])), [4, 2])
    expect(fit(X, seeds=[0, 0, 1, 1, 2, 2]), [2, 2, 2])


def test_seeds_that_cannot_hold_are_an_error(fit):
    with pytest.raises(ValueError, match="seeds"):
        fit(B, seeds=[0, 1])
    with pytest.raises(ValueError, match="lacks a link"):
        fit(col(0, 1, 9), seeds=[0, -1, 0], min_similarity=-4)
    with pytest.raises(ValueError, match="Rows 0 and 2"):
        fit(col(0, 1, 9), seeds=[0, -1, 0], preference=[np.inf, -1, np.inf])


def test_three_seeds_a_class_improve_the_clusters_of_digits():
    (X, digits), model = load_digits(return_X_y=True), AffinityPropagation(n_clusters=10)
    plain, gains = model.fit_predict(X), []
    for r in map(rng, range(5)):
        seeds = np.full(len(X), -1)
        for digit in range(10):
            seeds[r.choice(np.flatnonzero(digits == digit), 3, replace=False)] = digit
        before, after = (
            adjusted_rand_score(digits[seeds < 0], labels[seeds < 0])
            for labels in (plain, model.fit_predict(X, seeds=seeds))
        )
        gains.append(after - before)
    assert np.mean(gains) > 0
