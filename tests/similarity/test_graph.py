"""Nearest-neighbour and threshold graphs, against sorting each row of the matrix."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import cosine_similarity

from gpuap import AffinityPropagation
from gpuap import similarity as sim
from gpuap.similarity import neighbor_graph
from gpuap.sources import SparsePoints
from tests.similarity.oracles import MEASURES, Counted, groups, words


def assert_strongest(graph, S, most, least):
    """Each row holds its own values, and they are its best: ties may go either way."""
    assert graph.shape == S.shape
    for i, row in enumerate(S):
        stored = slice(*graph.indptr[i : i + 2])
        columns, values = graph.indices[stored], graph.data[stored]
        wanted = [s for k, s in enumerate(row) if k != i and s > -np.inf]
        wanted = [s for s in wanted if least is None or s >= least]
        assert i not in columns
        assert_allclose(values, row[columns], atol=1e-12)
        assert_allclose(
            sorted(values, reverse=True), sorted(wanted, reverse=True)[:most], atol=1e-12
        )


@pytest.mark.parametrize("features", [6, 12], ids=["tree", "blocks"])
@pytest.mark.parametrize("measure", MEASURES, ids=repr)
def test_every_measure_gives_its_strongest_links(measure, features):
    X = groups(rows=5, features=features)
    S = measure(X)
    least = np.quantile(S, 0.75) - 1e-9
    for limits in (3, None), (None, least), (3, least):
        graph = neighbor_graph(X, limits[0], min_similarity=limits[1], affinity=measure)
        assert_strongest(graph, S, *limits)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(0, 2)),
    st.sampled_from([(1, None), (3, None), (99, None), (2, -1), (None, 0), (None, -2), (None, 1)]),
    st.sampled_from(["euclidean", "manhattan"]),
    st.sampled_from([np.asarray, sp.csr_array]),
)
def test_ties_copies_and_links_at_the_threshold_are_kept(X, limits, affinity, form):
    graph = neighbor_graph(form(X), limits[0], min_similarity=limits[1], affinity=affinity)
    assert_strongest(graph, sim.resolve(affinity)(X), *limits)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_matrix_is_thinned_with_its_missing_links_left_out(form):
    S = np.random.default_rng(0).normal(size=(9, 9))
    S[S < 0.3] = -np.inf
    assert_strongest(neighbor_graph(form(S), 3, affinity="precomputed"), S, 3, None)


@pytest.mark.parametrize("wrap", [sim.Function, sim.Centered])
def test_a_function_meets_each_pair_once(wrap):
    counted, numbers = Counted(), np.random.default_rng(0).random(40)
    graph = neighbor_graph(numbers, 4, affinity=wrap(counted))
    assert_strongest(graph, -(np.subtract.outer(numbers, numbers) ** 2), 4, None)
    assert set(counted.seen.values()) == {1}


def test_a_graph_of_many_places_needs_no_pass_over_all_pairs():
    X, km = np.random.default_rng(0).uniform(-1, 1, (100_000, 2)), sim.Haversine(6371)
    row = km(X[:1], X)[0]
    near = neighbor_graph(X, min_similarity=-60, affinity=km)
    assert set(near[[0]].indices) == set(np.flatnonzero(row >= -60)) - {0} != set()


def test_a_threshold_graph_clusters_as_min_similarity_does():
    options = {"preference": -20, "polish": False}
    graph = neighbor_graph(groups(), min_similarity=-4)
    expected = AffinityPropagation(min_similarity=-4, **options).fit_predict(groups())
    assert_array_equal(
        AffinityPropagation(affinity="precomputed", **options).fit_predict(graph), expected
    )


@pytest.mark.parametrize("limits", [{"n_neighbors": 10**6}, {"min_similarity": -1e13}])
def test_a_graph_that_cannot_fit_is_refused(limits):
    with pytest.raises(MemoryError, match="min_similarity"):
        neighbor_graph(np.arange(5e5)[:, None], **limits)


@pytest.mark.parametrize(
    "limits", [{}, {"n_neighbors": 0}, {"n_neighbors": 0.5}, {"min_similarity": np.nan}]
)
def test_bad_limits_are_named(limits):
    with pytest.raises(ValueError, match=next(iter(limits), "n_neighbors, min_similarity")):
        neighbor_graph(groups(), **limits)


@pytest.mark.parametrize("least", [0.02, 0.3, 0.7, 0.95, 1.5])
@pytest.mark.parametrize("crowded", [0, 1], ids=["blocks", "pairs"])
def test_a_cosine_threshold_misses_no_pair_of_sparse_rows(least, crowded, monkeypatch):
    monkeypatch.setattr("gpuap.similarity.graph.CROWDED", crowded)
    X = words(rows=300)
    X[:2] = 0
    S = cosine_similarity(X)
    S[:2, :2] = 1
    graph = neighbor_graph(sp.csr_array(X), min_similarity=least + 1e-7, affinity="cosine")
    assert_strongest(graph, S, None, least + 1e-7)


def test_rows_that_share_only_a_common_feature_are_not_compared(monkeypatch):
    n, compared = 50_000, []
    monkeypatch.setattr(SparsePoints, "block", None)
    pairs = SparsePoints.pairs
    monkeypatch.setattr(
        SparsePoints, "pairs", lambda self, i, k: compared.extend(i) or pairs(self, i, k)
    )
    twos = sp.kron(sp.eye_array(n // 2), [[3.0], [4.0]])
    graph = neighbor_graph(
        sp.hstack([np.ones((n, 1)), twos]), min_similarity=0.7, affinity="cosine"
    )
    assert_array_equal(graph.indices, np.arange(n) ^ 1)
    assert len(compared) == n // 2
