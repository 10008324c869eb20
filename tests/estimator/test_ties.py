"""Ties, repeated rows, and results that repeat."""

import numpy as np
import pytest
import scipy.sparse

from bench import cases
from gpuap import AffinityPropagation
from tests.estimator.samples import PRE, col, expect, partition, rng, sim


@pytest.mark.parametrize("copies", [2, 4, 15, 16, 5000])
def test_repeated_rows(fit, copies):
    expect(fit(np.repeat(col(0, 5, 11), copies, 0), preference=-25), [copies] * 3, net=-75)


def test_repeated_rows_at_the_default_preference(fit):
    expect(fit(np.repeat(col(0, 5, 11), 4, 0)), [4, 4, 4], net=-75)


@pytest.mark.parametrize("seed", range(3))
def test_most_rows_equal_so_that_the_median_is_zero(fit, seed):
    X = col(*[2] * 10, 7, 7)
    expect(fit(X, random_state=seed), [10, 2], net=0)
    expect(fit(sim(X), random_state=seed, **PRE), [10, 2], net=0)


@pytest.mark.parametrize("affinity", ["euclidean", "manhattan", "cosine", "precomputed"])
@pytest.mark.parametrize("quantile", [0.5, 0.95])
def test_equal_rows_share_a_label(fit, affinity, quantile):
    X = rng(0).integers(1, 9, (90, 2))
    model = fit(sim(X) if affinity == "precomputed" else X, affinity=affinity, quantile=quantile)
    assert len(set(zip(map(tuple, X), model.labels_, strict=True))) == len(set(map(tuple, X)))


@pytest.mark.parametrize("n", [1, 2, 3, 6, 50])
@pytest.mark.parametrize("polish", [True, False])
def test_all_rows_equal(fit, n, polish):
    expect(fit(np.full((n, 2), 3.0), polish=polish), [n], net=0)
    expect(fit(np.zeros((n, n)), polish=polish, **PRE), [n], net=0)


def test_all_pairs_equally_similar(fit):
    S = np.full((20, 20), -2.0)
    expect(fit(S, preference=-3, **PRE), [20], [0], -41)
    expect(fit(S, preference=-1, **PRE), [1] * 20, net=-20)


def test_two_points(fit):
    model = fit(col(0, 3), preference=-20)
    expect(model, [2], net=-29)
    assert model.cluster_centers_.shape == (1, 1)
    expect(fit(col(0, 3), preference=-5), [1, 1], net=-10)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("seed", [None, 8, 9])
def test_match_or_no_match(fit, dtype, seed):
    groups = np.array([0, 0, 0, 1, 1, 2, 3, 4])
    S = (groups[:, None] == groups).astype(dtype)
    expect(fit(S, preference=0.5, random_state=seed, **PRE), [3, 2, 1, 1, 1], net=5.5)


def test_an_unweighted_graph_gathers_round_its_hubs(fit):
    hubs = np.repeat([9, 19, 29], 10)
    edges = scipy.sparse.coo_array((np.ones(30), (np.arange(30), hubs)), (30, 30))
    expect(fit(edges + edges.T, **PRE), [10, 10, 10], [9, 19, 29])


def test_a_grid_of_equal_optima_repeats_and_spares_the_global_random_state(fit):
    X, state = np.indices((3, 4)).reshape(2, -1).T, np.random.get_state()  # noqa: NPY002
    models = [fit(X) for _ in range(3)]
    expect(models[0], net=-22)
    assert all((model.labels_ == models[0].labels_).all() for model in models)
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002


def test_random_state_picks_among_ties(fit):
    X = np.arange(20)[:, None] * 1.0
    found = {tuple(partition(fit(X, random_state=seed).labels_)) for seed in range(5)}
    assert len(found) > 1
    first, second = (fit(X, random_state=np.random.RandomState(3)) for _ in range(2))
    assert (first.labels_ == second.labels_).all()


@pytest.mark.parametrize("options", [{}, {"n_clusters": 7}, {"min_similarity": -4}])
def test_threads_do_not_change_the_result(options):
    X = cases.blobs(rng(0), 2000, 4, 10, 1.0).round(1)
    one, *others = (
        AffinityPropagation(backend="cpu", n_jobs=jobs, **options).fit(X) for jobs in (1, 2, 5)
    )
    for other in others:
        assert (other.n_iter_, other.net_similarity_) == (one.n_iter_, one.net_similarity_)
        assert (other.labels_ == one.labels_).all()


@pytest.mark.parametrize("width", [2, 8, 40])
@pytest.mark.parametrize("options", [{}, {"polish": False}, {"n_clusters": 5}])
def test_backends_agree_where_nothing_ties(width, options):
    X, weights = cases.blobs(rng(width), 250, width, 6, 2.0), rng(1).uniform(1, 2, 250)
    dense, listed = (
        AffinityPropagation(backend=backend, **options).fit(X, sample_weight=weights)
        for backend in ("numpy", "cpu")
    )
    assert dense.n_iter_ == listed.n_iter_
    assert dense.cluster_centers_indices_.tolist() == listed.cluster_centers_indices_.tolist()
    assert dense.net_similarity_ == pytest.approx(listed.net_similarity_, rel=1e-9)
