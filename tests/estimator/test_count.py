"""Choosing the number of clusters: by n_clusters, quantile or preference."""

import numpy as np
import pytest
import scipy.sparse

from bench import cases
from gpuap import AffinityPropagation, preference_path, preference_range
from gpuap.backends.listed.backend import ListedBackend
from gpuap.solve import exact_count, shortlist
from tests.estimator.samples import (
    IRIS,
    PRE,
    B,
    col,
    expect,
    off_diagonal,
    optimum,
    partition,
    rng,
    sim,
)


def test_exactly_k(fit):
    expect(fit(B, n_clusters=1), [15], [3])
    expect(fit(B, n_clusters=2), [10, 5], [6, 14])
    expect(fit(B, n_clusters=3), [5, 5, 5], [0, 5, 14])
    expect(fit(B, n_clusters=15), [1] * 15)


@pytest.mark.parametrize("X", [B, np.zeros((7, 2)), np.repeat(col(0, 5, 11), 4, 0), np.eye(9, 10)])
def test_every_count_from_one_to_n_is_met_even_among_ties(fit, X):
    for k in range(1, len(X) + 1):
        assert len(fit(X, n_clusters=k).cluster_centers_indices_) == k


def test_more_clusters_than_distinct_rows_cost_nothing(fit):
    model = fit(rng(0).integers(5, size=(20_000, 1)), n_clusters=8)
    assert (len(model.cluster_centers_indices_), model.sum_similarities_) == (8, 0)


@pytest.mark.parametrize("k", [0, 16, -1, 2.5, "3", True])
def test_an_impossible_count_is_refused(fit, k):
    with pytest.raises(ValueError, match="n_clusters"):
        fit(B, n_clusters=k)


@pytest.mark.parametrize("start", [-1e30, -1e4, -1e-9, 0, 5, 1e30])
def test_a_scalar_preference_is_only_a_start(fit, start):
    model = fit(B, n_clusters=3, preference=start)
    expect(model, [5, 5, 5], [0, 5, 14])
    expect(fit(B, preference=model.preference_), exemplars=[0, 5, 14], net=model.net_similarity_)


def test_preferences_of_points_still_count_and_shift_together(fit):
    preference = np.full(15, -1e3)
    preference[[1, 6, 11, 12]] = -1
    model = fit(B, n_clusters=3, preference=preference)
    assert set(model.cluster_centers_indices_) < {1, 6, 11, 12}
    assert np.ptp(model.preference_ - preference) < 1e-9


def test_favoured_copies_of_one_row_can_all_be_exemplars(fit):
    model = fit(col(*[0] * 20, 1, 2), n_clusters=2, preference=[0] * 20 + [-100] * 2)
    assert model.cluster_centers_indices_.max() < 20


def test_an_unreachable_count_names_the_nearest(fit):
    with pytest.raises(ValueError, match=r"n_clusters=2 .* nearest count found is 3"):
        fit(B, n_clusters=2, min_similarity=-30)
    with pytest.raises(ValueError, match="nearest count found is 4"):
        fit(B, n_clusters=2, preference=[np.inf] * 4 + [-5] * 11)
    with pytest.raises(ValueError, match="nearest count found is 4"):
        fit(B, n_clusters=6, preference=[-5] * 4 + [-np.inf] * 11)
    with pytest.raises(ValueError, match="nearest count found is 3"):
        fit(B, n_clusters=2, seeds=[0, 1, 2] + [-1] * 12)


@pytest.mark.parametrize("k", [1, 3, 40, 600, 1499])
def test_counts_on_a_large_input_are_near_the_best(k):
    X = cases.blobs(rng(0), 1500, 2, 8, 1.0)
    model = AffinityPropagation(n_clusters=k, backend="cpu").fit(X)
    assert len(model.cluster_centers_indices_) == k
    slack = model.optimality_gap(X) * abs(model.net_similarity_)
    assert slack <= 0.03 * abs(model.sum_similarities_)


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("k", [3, 12])
def test_shortlists_come_close_to_swaps_among_all_points(kind, k, monkeypatch):
    X = kind(cases.embeddings(rng(0), 700, 40, 30).astype(float))
    weights, preference = rng(1).uniform(0.5, 2, 700), -rng(2).uniform(1, 2, 700)
    preference[:300], preference[300] = -np.inf, np.inf
    model = AffinityPropagation(n_clusters=k, preference=preference, backend="numpy")

    def merit():
        exemplars = model.fit(X, sample_weight=weights).cluster_centers_indices_
        assert (len(exemplars), exemplars[0]) == (k, 300)
        assert (model.labels_ == model.predict(X)).all()
        assert np.ptp(model.preference_[301:] - preference[301:]) < 1e-9
        return model.sum_similarities_ + preference[exemplars[1:]].sum()

    monkeypatch.setattr(exact_count, "SMALL", 200)
    full = merit()
    monkeypatch.setattr(shortlist, "MANY_WIDE_POINTS", 200)
    monkeypatch.setattr(shortlist, "LENGTH", 48)
    assert merit() == pytest.approx(full, rel=0.01)


def test_few_clusters_of_many_features_take_no_pass_over_all_pairs_to_swap(monkeypatch):
    sizes, best_swaps = set(), ListedBackend.best_swaps

    def noted(backend, swaps):
        sizes.add(backend.source.n)
        return best_swaps(backend, swaps)

    monkeypatch.setattr(ListedBackend, "best_swaps", noted)
    X, seeds = cases.embeddings(rng(0), 2100, 128, 20), np.full(2100, -1)
    seeds[:4] = 0, 0, 1, 1
    labels = AffinityPropagation(n_clusters=3, backend="cpu").fit_predict(X, seeds=seeds)
    assert (labels.max(), partition(labels[:4])) == (2, [0, 0, 1, 1])
    assert max(sizes) < 1000


def test_quantiles(fit):
    model = fit(B, quantile=0.9)
    assert model.preference_ == pytest.approx(-1.428, abs=1e-3)
    assert len(model.cluster_centers_indices_) == 9
    expect(model, net=-16.034)
    expect(fit(B, quantile=0), [5, 5, 5], net=-701.458)
    assert fit(B, quantile=0, preference=-7).preference_ == -7
    with pytest.raises(ValueError, match="quantile"):
        fit(B, quantile=1.5)


@pytest.mark.parametrize("q", [0, 0.013, 0.5, 0.77, 1])
def test_the_default_preference_is_numpys_quantile_of_the_links(fit, q):
    X = rng(0).random((120, 2)).round(2)
    S = np.where(rng(1).random((120, 120)) < 0.3, -np.inf, sim(X))
    links = off_diagonal(S)[off_diagonal(S) > -np.inf]
    assert fit(X, quantile=q).preference_ == pytest.approx(np.quantile(off_diagonal(sim(X)), q))
    assert fit(S, quantile=q, **PRE).preference_ == pytest.approx(np.quantile(links, q))


def test_favoured_exemplars(fit):
    preference = np.full(15, -1e3)
    preference[[1, 6, 11]] = -1
    model = fit(B, preference=preference)
    expect(model, [5, 5, 5], [1, 6, 11], -31.790)
    assert model.preference_.tolist() == preference.tolist()


@pytest.mark.parametrize("diagonal", [0, -1000, 1e9, np.nan, np.inf, -np.inf])
def test_the_diagonal_is_ignored(fit, diagonal):
    S = sim(col(0, 2, 3, 9, 11, 12, 20))
    np.fill_diagonal(S, diagonal)
    for X in (S, scipy.sparse.csr_array(S)):
        model = fit(X, **PRE)
        expect(model, [3, 4], [1, 5], -241)
        assert model.preference_ == -81


@pytest.mark.parametrize("seed", range(3))
def test_the_exact_range_ends_where_the_best_count_changes(backend, seed):
    S = -rng(seed).random((8, 8)) * (1 - np.eye(8))
    low, high = preference_range(S, exact=True, backend=backend, **PRE)
    assert optimum(S, low, count=1) == pytest.approx(optimum(S, low, count=2))
    assert optimum(S, high, count=7) == pytest.approx(optimum(S, high, count=8))
    assert preference_range(S, backend=backend, **PRE)[0] <= low


def test_the_range_with_missing_links_spans_the_counts_that_they_allow(fit, backend):
    low, high = preference_range(B, min_similarity=-30, backend=backend)
    expect(fit(B, min_similarity=-30, preference=low), [5, 5, 5])
    expect(fit(B, min_similarity=-30, preference=high * 0.99), [1] * 15)


def test_the_exact_range_refuses_a_huge_input():
    with pytest.raises(ValueError, match="10,000"):
        preference_range(np.zeros((10_001, 1)), exact=True)


def test_the_path_holds_the_fits_at_its_preferences(fit, backend):
    path = preference_path(IRIS, steps=5, backend=backend)
    assert path.preference.is_monotonic_increasing
    assert path.clusters.is_monotonic_increasing
    assert path.clusters.iloc[0] <= 3
    assert path.clusters.iloc[-1] > 15
    for row in preference_path(IRIS, [-50.2, -5.57], backend=backend).itertuples():
        model = fit(IRIS, preference=row.preference)
        assert row.clusters == len(model.cluster_centers_indices_)
        assert (row.net_similarity, row.iterations) == (model.net_similarity_, model.n_iter_)


@pytest.mark.parametrize(
    "options", [{"steps": 0}, {"n_clusters": 3}, {"preference": -1}, {"preferences": [np.nan]}]
)
def test_the_path_names_a_bad_option(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        preference_path(B, **options)
