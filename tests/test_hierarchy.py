import json
import pickle
import tracemalloc
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.cluster.hierarchy as scipy_hierarchy
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

from gpuap import AffinityPropagation, Hierarchy, leveraged, similarity
from gpuap.hierarchy import totals

R = json.loads((Path(__file__).parent / "apcluster.json").read_text())
IRIS = load_iris().data
LINE = np.array(R["inputs"]["line6"], float)[:, None]
ASYMMETRIC = np.array([[float(s) for s in row] for row in R["inputs"]["asym12"]])


def textbook(S, clusters, weights=None, allowed=None, measured=True):
    """The definition, spelled out: merges, heights and joint exemplars."""
    w = np.ones(len(S)) if weights is None else weights
    v = w * measured
    nodes = dict(enumerate(map(list, clusters)))
    merges, heights, exemplars = [], [], []
    while len(nodes) > 1:
        offers = []
        for (a, A), (b, B) in combinations(nodes.items(), 2):
            candidates = [e for e in A + B if allowed is None or allowed[e]]
            sums = np.array([w[A + B] @ S[A + B, e] for e in candidates])
            e = candidates[np.flatnonzero(np.isclose(sums, sums.max(), 1e-13, 0))[0]]
            height = (v[A] @ S[e, A] / v[A].sum() + v[B] @ S[e, B] / v[B].sum()) / 2
            offers.append((height, a, b, e))
        height, a, b, e = max(offers, key=lambda offer: offer[0])
        nodes[len(clusters) + len(merges)] = nodes.pop(a) + nodes.pop(b)
        merges.append((a, b)), heights.append(height), exemplars.append(e)
    return merges, heights, exemplars


def assert_textbook(tree, S, **options):
    clusters = [np.flatnonzero(tree.labels == c) for c in range(tree.n_leaves)]
    merges, heights, exemplars = textbook(S, clusters, **options)
    assert tree.n_leaves > 2
    assert_array_equal(tree.merges, merges)
    assert_allclose(tree.heights, heights, rtol=1e-9)
    assert_array_equal(tree.exemplars[tree.n_leaves :], exemplars)


def fit(X, sample_weight=None, **options):
    return AffinityPropagation(backend="numpy", **options).fit(X, sample_weight=sample_weight)


def iris_as_in_r():
    """R's fit, with the three points that are equally close to two exemplars on R's side."""
    model, expected = fit(IRIS, polish=False), R["apcluster"]["iris_default"]
    assert set(np.flatnonzero(model.labels_ != expected["labels"])) <= set(expected["tied_points"])
    model.labels_ = np.array(expected["labels"])
    return model


BUILDERS = {
    "line6_r1": lambda: Hierarchy(LINE, affinity=similarity.NegativeDistance()),
    "line6_r2": lambda: Hierarchy(LINE),
    "iris_ap": lambda: Hierarchy(iris_as_in_r()),
    "asym12_floor": lambda: Hierarchy(np.maximum(ASYMMETRIC, -150), affinity="precomputed"),
}


@pytest.mark.parametrize("name", R["aggExCluster"])
def test_equals_apcluster(name):
    tree, expected = BUILDERS[name](), R["aggExCluster"][name]

    assert_array_equal(tree.merges, expected["merges"])
    assert_allclose(tree.heights, expected["heights"], rtol=1e-9)
    assert_array_equal(tree.leaf_order, expected["leaf_order"])
    assert_allclose(tree.linkage()[:, 2], expected["hclust_heights"], rtol=1e-9)
    for level in expected["levels"]:
        labels, exemplars = tree.cut(level["k"])
        found = list(zip(exemplars, np.bincount(labels), strict=True))
        assert found == sorted(zip(level["exemplars"], level["sizes"], strict=True))
    labels, exemplars = tree.cut(3)
    their_exemplars = np.array(expected["levels"][2]["exemplars"])
    assert_array_equal(exemplars[labels], their_exemplars[expected["labels_k3"]])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(3, 12), st.integers(0, 2**16))
def test_ties_and_asymmetry_follow_the_definition(n, seed):
    S = -np.random.default_rng(seed).integers(1, 5, (n, n)).astype(float)
    np.fill_diagonal(S, 0)
    assert_textbook(Hierarchy(S, affinity="precomputed"), S)


MATRICES = {
    "euclidean": lambda X: -cdist(X, X, "sqeuclidean"),
    "manhattan": lambda X: -cdist(X, X, "cityblock"),
    "cosine": lambda X: 1 - cdist(X, X, "cosine"),
    "correlation": np.corrcoef,
}


@pytest.mark.parametrize("affinity", MATRICES)
@pytest.mark.parametrize("width", [4, 20])
@pytest.mark.parametrize("largest_table", [0, 2**26])
def test_a_weighted_fit_follows_the_definition(affinity, width, largest_table, monkeypatch):
    monkeypatch.setattr(totals, "LARGEST_TABLE", largest_table)
    monkeypatch.setattr(totals, "TILE", 16)
    rng = np.random.default_rng(width)
    X, weights = rng.normal(size=(70, width)), rng.integers(0, 4, 70).astype(float)
    tree = Hierarchy(fit(X, weights, affinity=affinity))
    assert_textbook(tree, MATRICES[affinity](X), weights=weights, allowed=weights > 0)


def test_tiles_and_their_mirror_images_cover_all_pairs(monkeypatch):
    monkeypatch.setattr(totals, "TILE", 7)
    X = np.random.default_rng(4).normal(size=(60, 3))
    assert_textbook(Hierarchy(fit(X, affinity="manhattan")), MATRICES["manhattan"](X))


def test_sparse_features_give_the_dense_tree():
    X = scipy.sparse.random_array((25, 40), density=0.4, rng=0).tocsr()
    assert_textbook(Hierarchy(X), MATRICES["euclidean"](X.toarray()))


def test_far_apart_groups_keep_their_digits():
    X = np.random.default_rng(0).normal(size=(24, 2)) + np.repeat([0, 1e7], 12)[:, None]
    tree = Hierarchy(X)
    merges, heights, _ = textbook(MATRICES["euclidean"](X), np.arange(24)[:, None])
    assert_array_equal(tree.merges, merges)
    assert_allclose(tree.heights, heights, rtol=1e-7)


def test_a_forbidden_point_is_never_a_joint_exemplar():
    X = np.random.default_rng(1).normal(size=(60, 2))
    allowed = np.linalg.norm(X, axis=1) > 1
    tree = Hierarchy(fit(X, preference=np.where(allowed, -2, -np.inf)))
    assert_textbook(tree, MATRICES["euclidean"](X), allowed=allowed)


def test_a_leveraged_fit_uses_its_sampled_points():
    model = leveraged(IRIS, columns=R["inputs"]["sel30"]["rows"], backend="numpy")
    sampled = np.arange(150) % 5 == 0
    S = MATRICES["euclidean"](IRIS)
    assert_textbook(Hierarchy(model), S, allowed=sampled, measured=sampled)


def test_min_similarity_does_not_hide_the_weaker_pairs():
    X = np.random.default_rng(2).normal(size=(50, 2))
    assert_textbook(Hierarchy(fit(X, min_similarity=-1)), MATRICES["euclidean"](X))


@pytest.mark.parametrize("form", ["sparse", "minus infinity", "least float"])
def test_missing_links_count_as_twice_the_least_less_the_greatest(form):
    linked = np.isfinite(ASYMMETRIC) & ~np.eye(12, dtype=bool)
    filled = np.where(np.isfinite(ASYMMETRIC), ASYMMETRIC, 2 * -117.39 + 0.33)
    S = {
        "sparse": scipy.sparse.coo_array((ASYMMETRIC[linked], np.nonzero(linked))),
        "minus infinity": ASYMMETRIC,
        "least float": np.nan_to_num(ASYMMETRIC),
    }[form]
    assert_textbook(Hierarchy(S, affinity="precomputed"), filled)


def test_an_unweighted_graph_merges_its_components_last():
    clique = scipy.sparse.coo_array(np.ones((3, 3)))
    S = scipy.sparse.block_diag([clique, clique]).tocsr()[[0, 3, 1, 4, 2, 5]][:, [0, 3, 1, 4, 2, 5]]
    assert_array_equal(Hierarchy(S, affinity="precomputed").cut(2).labels, [0, 1, 0, 1, 0, 1])


@pytest.mark.parametrize("diagonal", [0, -3, np.nan, np.inf])
def test_a_preference_on_the_diagonal_changes_nothing(diagonal):
    S = MATRICES["euclidean"](LINE)
    np.fill_diagonal(S, diagonal)
    assert_allclose(Hierarchy(S, affinity="precomputed").heights, Hierarchy(LINE).heights)


def test_a_precomputed_kernel_keeps_its_diagonal():
    S = np.exp(MATRICES["euclidean"](np.random.default_rng(3).normal(size=(15, 2))))
    assert_textbook(Hierarchy(S, affinity="precomputed"), S)


@pytest.mark.parametrize(
    ("height", "count"), [(0, 12), (-1.01, 11), (-5, 8), (-20, 5), (-25, 3), (-np.inf, 1)]
)
def test_a_cut_by_height_stops_at_the_first_lower_merge(height, count):
    tree = BUILDERS["asym12_floor"]()  # -24.03 is followed by -17.4
    height = np.nextafter(tree.heights[0], -np.inf) if height == -1.01 else height
    assert_array_equal(tree.cut(height=height).labels, tree.cut(count).labels)


def test_the_lowest_cut_is_the_fit():
    model = fit(IRIS)
    labels, exemplars = Hierarchy(model).cut(len(model.cluster_centers_))
    assert_array_equal(labels, model.labels_)
    assert_array_equal(exemplars, model.cluster_centers_indices_)


def test_scipy_reads_the_linkage():
    model = fit(IRIS)
    tree = Hierarchy(model)
    Z, full = tree.linkage(), tree.linkage(points=True)

    assert scipy_hierarchy.is_valid_linkage(Z, throw=True)
    assert scipy_hierarchy.is_valid_linkage(full, throw=True)
    assert_array_equal(scipy_hierarchy.leaves_list(Z), tree.leaf_order)
    drawn = scipy_hierarchy.leaves_list(full)
    assert_array_equal(model.labels_[drawn], model.labels_[tree.point_order])
    assert_array_equal(pd.unique(model.labels_[drawn]), tree.leaf_order)
    assert full[-1, 3] == 150
    for k in range(1, tree.n_leaves + 1):
        theirs = scipy_hierarchy.fcluster(full, k, "maxclust")
        assert adjusted_rand_score(theirs, tree.cut(k).labels) == 1


@pytest.mark.parametrize("X", [[[1.0]], [[1.0], [2.0]], [[1.0]] * 4])
def test_tiny_and_equal_points(X):
    tree = Hierarchy(X)
    assert_array_equal(tree.cut(1).labels, [0] * len(X))
    assert sorted(tree.leaf_order) == list(range(len(X)))
    assert tree.linkage().shape == (len(X) - 1, 4)
    assert np.isfinite(tree.linkage()).all()


def test_strings_name_themselves_and_the_tree_can_be_pickled():
    words = ["a", "bb", "cccccc", "ddddddd"]
    tree = Hierarchy(words, affinity=similarity.Pairwise(lambda a, b: -abs(len(a) - len(b))))
    tree = pickle.loads(pickle.dumps(tree))
    assert tree.names[tree.cut(2).exemplars].tolist() == ["a", "cccccc"]


@pytest.mark.parametrize("affinity", ["euclidean", "manhattan", "precomputed"])
def test_device_data_gives_the_same_tree(cupy, affinity):
    X = np.random.default_rng(0).normal(size=(20, 3))
    S = MATRICES["manhattan" if affinity == "manhattan" else "euclidean"](X)
    data = cupy.asarray(S if affinity == "precomputed" else X)
    assert_textbook(Hierarchy(data, affinity=affinity), S)


def test_many_points_need_no_table_of_totals(monkeypatch):
    monkeypatch.setattr(totals, "LARGEST_TABLE", 0)
    X = np.random.default_rng(0).normal(size=(1500, 2))
    tracemalloc.start()
    Hierarchy(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 1500**2  # the heights of pairs alone


def test_similarities_whose_sums_overflow_are_refused():
    with pytest.raises(ValueError, match="Rescale"):
        Hierarchy(1e308 * np.random.default_rng(0).random((5, 5)), affinity="precomputed")


def test_too_many_single_points_are_refused_at_once():
    with pytest.raises(MemoryError, match="fewer clusters"):
        Hierarchy(np.arange(2e6)[:, None])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "one of the two"),
        ({"n_clusters": 2, "height": -1}, "one of the two"),
        ({"n_clusters": 7}, "1 to the 6"),
        ({"n_clusters": -1.5}, "give it as height"),
        ({"height": np.nan}, "must be a similarity"),
    ],
)
def test_a_bad_cut_names_its_fix(options, message):
    with pytest.raises(ValueError, match=message):
        Hierarchy(LINE).cut(**options)


def test_a_model_must_be_fitted_and_brings_its_affinity():
    with pytest.raises(NotFittedError):
        Hierarchy(AffinityPropagation())
    with pytest.raises(ValueError, match="leave out affinity"):
        Hierarchy(fit(LINE), affinity="cosine")
