"""Whole fits under each measure."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

from gpuap import AffinityPropagation
from gpuap import similarity as sim
from tests.similarity.oracles import DEFINITIONS, MEASURES, R, groups, matrix

each_measure = pytest.mark.parametrize("measure", MEASURES, ids=repr)


@pytest.mark.parametrize(
    ("name", "affinity"),
    [
        ("iris_manhattan", "manhattan"),
        ("iris_expSimMat", sim.Exponential()),
        ("iris_corSimMat", "correlation"),
    ],
)
def test_iris_gives_what_apcluster_gives(name, affinity):
    entry = R["apcluster"][name]
    model = AffinityPropagation(affinity=affinity, polish=False).fit(load_iris().data)
    found = {
        "preference": model.preference_,
        "iterations": model.n_iter_,
        "n_clusters": len(model.cluster_centers_indices_),
        "net_similarity": model.net_similarity_,
    }
    for field in found.keys() - entry["tie_sensitive"]:
        assert found[field] == pytest.approx(entry[field], rel=1e-9), field
    assert model.net_similarity_ == pytest.approx(entry["net_similarity"], rel=5e-3)


@each_measure
def test_a_fit_equals_that_of_the_defined_matrix_and_predicts_by_it(measure):
    X, new = groups(rows=7), groups(rows=2) + 0.25
    model = AffinityPropagation(affinity=measure).fit(X)
    S = matrix(DEFINITIONS[measure], X)
    expected = AffinityPropagation(affinity="precomputed").fit(S)
    assert model.preference_ == pytest.approx(expected.preference_, abs=1e-9)
    assert model.net_similarity_ == pytest.approx(expected.net_similarity_)
    to_centers = matrix(DEFINITIONS[measure], new, model.cluster_centers_)
    chosen = to_centers[np.arange(len(new)), model.predict(new)]
    assert_allclose(chosen, to_centers.max(axis=1), atol=1e-12)


def test_embeddings_of_mixed_length_cluster_by_direction():
    directions = np.repeat(np.eye(3, 8), 4, 0) + np.random.default_rng(1).normal(0, 0.05, (12, 8))
    X = directions * np.tile([1, 3, 10, 30], 3)[:, None]
    model = AffinityPropagation(affinity="cosine").fit(X)
    assert_array_equal(model.labels_, np.repeat([0, 1, 2], 4))
    assert_array_equal(model.cluster_centers_indices_, [2, 6, 11])


def test_places_cluster_across_the_date_line():
    degrees = [[0, 179.9], [0, -179.9], [0.1, 180], [0, 170], [0.1, 170.1], [0, 170.2]]
    model = AffinityPropagation(affinity="haversine").fit(np.radians(degrees))
    assert_array_equal(model.labels_, [0, 0, 0, 1, 1, 1])
    assert_array_equal(model.cluster_centers_indices_, [2, 4])
    for method in model.predict, model.fit:
        with pytest.raises(ValueError, match="radians"):
            method(degrees)


def test_sparse_features_give_the_best_clusters_and_predict_them():
    B = np.repeat([[0, 0], [10, 0], [0, 10]], 5, 0) + np.random.default_rng(0).normal(size=(15, 2))
    model = AffinityPropagation().fit(sp.csr_array(B))
    assert_array_equal(model.cluster_centers_indices_, [0, 5, 14])
    assert model.net_similarity_ == pytest.approx(-285.626, abs=1e-3)
    for X in B, sp.csr_array(B), sp.coo_matrix(B):
        assert_array_equal(model.predict(X), np.repeat([0, 1, 2], 5))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_documents_with_no_word_in_common_stay_apart(form):
    topics = np.repeat(np.arange(7), [5, 5, 5, 5, 1, 1, 1])
    counts = np.random.default_rng(0).integers(3, 9, (23, 21)) * np.repeat(np.eye(7)[topics], 3, 1)
    counts[-1] = 0
    labels = AffinityPropagation(affinity="cosine").fit_predict(form(counts))
    assert_array_equal(labels, topics)


def test_rows_with_missing_features_join_their_group_and_an_empty_one_stands_alone():
    X = groups()
    X[np.arange(36), np.arange(36) % 6], X[-1] = np.nan, np.nan
    model = AffinityPropagation(affinity=sim.NegativeDistance(2, skip_missing=True)).fit(X)
    assert_array_equal(model.labels_, np.repeat([0, 1, 2, 3], [12, 12, 11, 1]))
    assert_array_equal(model.predict(X), [*model.labels_[:-1], -1])
    assert np.isfinite(model.net_similarity_)


@pytest.mark.parametrize("measure", [sim.Cosine(), sim.Correlation(power=3)], ids=repr)
def test_a_weight_counts_as_copies_at_the_measures_own_similarity(measure):
    X, weights = groups(rows=4), np.resize([1, 3, 2], 12)
    weighted = AffinityPropagation(affinity=measure).fit(X, sample_weight=weights)
    repeated = AffinityPropagation(affinity=measure).fit(X.repeat(weights, axis=0))
    assert weighted.net_similarity_ == pytest.approx(repeated.net_similarity_)


@pytest.mark.parametrize("measure", [*MEASURES, sim.Haversine()], ids=repr)
def test_device_arrays_give_the_same_and_stay_on_the_device(measure, cupy):
    X = groups(rows=4)[:, :2] / 9 if measure == sim.Haversine() else groups(rows=4)
    X[3] = 0
    assert_allclose(measure(cupy.asarray(X)).get(), measure(X), atol=1e-12)
    assert_allclose(measure(cupy.asarray(X), X[:2]).get(), measure(X)[:, :2], atol=1e-12)
    model = AffinityPropagation(affinity=measure, backend="numpy").fit(cupy.asarray(X))
    on_host = AffinityPropagation(affinity=measure).fit(X)
    assert model.net_similarity_ == pytest.approx(on_host.net_similarity_)
    assert model.score(cupy.asarray(X)) == pytest.approx(on_host.score(X))
