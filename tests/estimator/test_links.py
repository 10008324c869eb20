"""Missing links, sparse input, min_similarity and matrices of mostly one value."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse

from bench import cases
from gpuap import AffinityPropagation
from gpuap.similarity import neighbor_graph
from tests.estimator.samples import PRE, B, col, expect, expect_best_for_b, partition, rng, sim

LINE = sim(col(0, 1, 2, 4, 5, 6, 40))


@pytest.mark.parametrize("missing", [-np.inf, np.finfo(float).min])
def test_no_links_beyond_a_radius(fit, missing):
    S = np.where(LINE < -4, missing, LINE)
    expect(fit(S, preference=-50, **PRE), [3, 3, 1], [1, 4, 6], -154)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok"])
@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csr_matrix])
def test_an_absent_entry_is_no_link(fit, form, kind):
    S = kind(np.where(LINE < -4, 0, LINE)).asformat(form)
    before = S.copy()
    expect(fit(S, preference=-50, **PRE), [3, 3, 1], [1, 4, 6], -154)
    assert (S != before).nnz == 0


def test_a_stored_zero_is_a_link_and_links_have_a_direction(fit):
    S = scipy.sparse.coo_array(([0.0, 0.0], ([0, 2], [1, 1])), (4, 4))
    expect(fit(S, preference=-1, **PRE), [3, 1], [1, 3], -2)
    expect(fit(S.T, preference=-1, **PRE), exemplars=[0, 2, 3], net=-3)


def test_no_links_at_all(fit):
    expect(fit(scipy.sparse.csr_array((5, 5)), **PRE), [1] * 5)
    expect(fit(np.full((5, 5), -np.inf), **PRE), [1] * 5)
    expect(fit(B, min_similarity=-1e-9), [1] * 15)


@pytest.mark.parametrize("options", [{}, {"polish": False}, {"max_iter": 1, "polish": False}])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_sparse_and_dense_agree_and_use_no_missing_link(fit, options):
    S = np.where(rng(0).random((150, 150)) < 0.03, -rng(1).random((150, 150)), 0)
    sparse = fit(scipy.sparse.csr_array(S), preference=-5, **PRE, **options)
    dense = fit(np.where(S, S, -np.inf), preference=-5, **PRE, **options)
    assert (sparse.labels_ == dense.labels_).all()
    exemplar_of = sparse.cluster_centers_indices_[sparse.labels_]
    assert ((exemplar_of == range(150)) | (S[range(150), exemplar_of] < 0)).all()


def peak_bytes(job):
    tracemalloc.start()
    try:
        return job(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_follows_the_links():
    n, model = 30_000, AffinityPropagation(preference=-3, **PRE)
    S = scipy.sparse.diags_array(list(-rng(0).random((4, n))), offsets=[-2, -1, 1, 2], shape=(n, n))
    AffinityPropagation(backend="cpu", **PRE).fit(S.tocsr()[:50, :50])  # loads the kernels
    assert peak_bytes(lambda: model.fit(S))[1] < 1500 * n


def test_sparse_features(fit):
    model = fit(X := scipy.sparse.csr_array(B))
    expect_best_for_b(model)
    assert (model.predict(X) == model.labels_).all()
    assert (model.predict(B) == model.labels_).all()


def test_sparse_features_are_not_made_dense(fit):
    topics = np.repeat(range(3), 20)
    words = 1000 * topics[:, None] + rng(0).integers(12, size=(60, 10))
    X = scipy.sparse.coo_array(
        (np.ones(600), (np.repeat(range(60), 10), words.ravel())), (60, 10**6)
    )
    fit(X, affinity="cosine", n_clusters=3)  # loads the kernels
    model, peak = peak_bytes(lambda: fit(X, affinity="cosine", n_clusters=3))
    expect(model, [20, 20, 20])
    assert peak < 60 * 8 * 10**6 / 5
    assert scipy.sparse.issparse(model.cluster_centers_)


@pytest.mark.parametrize(
    ("affinity", "least"), [("cosine", 0.9), ("euclidean", -0.5), ("manhattan", -2)]
)
def test_300_groups_of_near_duplicates_give_300_clusters(affinity, least):
    groups = np.repeat(range(300), rng(0).integers(1, 12, 300))
    X = rng(1).normal(size=(300, 24))[groups] + rng(2).normal(0, 0.02, (len(groups), 24))
    model = AffinityPropagation(affinity=affinity, min_similarity=least).fit(X)
    assert partition(model.labels_) == groups.tolist()


def test_min_similarity_holds_for_every_point_with_few_clusters(fit):
    X = rng(0).random((300, 2))
    model = fit(X, min_similarity=-0.04)
    assert sim(X, model.cluster_centers_)[range(300), model.labels_].min() >= -0.04
    assert len(model.cluster_centers_indices_) <= 16  # discs on a 4 x 4 grid cover the square
    assert model.predict([[0.5, 0.5], [9, 9]]).tolist()[1] == -1
    assert len(fit(X, min_similarity=-0.04, quantile=0.9).cluster_centers_indices_) > 50


def test_a_pair_at_min_similarity_is_a_link(fit):
    expect(fit(col(0, 2, 4, 9), min_similarity=-4), [3, 1], [1, 3])
    expect(fit(sim(col(0, 2, 4, 9)), min_similarity=-4, **PRE), [3, 1], [1, 3])


@pytest.mark.parametrize("floor", [0, -7.5, 100])
@pytest.mark.parametrize("polish", [True, False])
def test_points_never_join_over_a_floor(fit, floor, polish):
    S = cases.gene_matrix(rng(3), 200)
    S[:20] = S[:, :20] = 0
    S[S < 40] = 0
    assert np.mean(S == 0) > 0.5
    model = fit(S + floor, polish=polish, **PRE)
    exemplar_of = model.cluster_centers_indices_[model.labels_]
    assert ((exemplar_of == range(200)) | (S[range(200), exemplar_of] > 0)).all()
    assert len(model.cluster_centers_indices_) < 150


def test_a_count_may_join_points_over_a_floor(fit):
    groups = np.repeat(range(5), 3)
    S = (groups[:, None] == groups) * 1.0
    expect(fit(S, **PRE), [3] * 5)
    assert len(fit(S, n_clusters=2, **PRE).cluster_centers_indices_) == 2


@pytest.mark.parametrize("quantile", [0, 0.5])
def test_a_graph_of_long_rows_gives_the_textbooks_result(quantile):
    graph = neighbor_graph(rng(0).normal(size=(300, 4)), min_similarity=-6)
    assert graph.nnz > 100 * 300
    options = {"quantile": quantile, "polish": False, **PRE}
    ours, textbook = (
        AffinityPropagation(backend=b, **options).fit(graph) for b in ("cpu", "numpy")
    )
    assert ours.exemplar_counts_.tolist() == textbook.exemplar_counts_.tolist()
    assert ours.labels_.tolist() == textbook.labels_.tolist()
