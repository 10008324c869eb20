"""Agreement with R's apcluster and with scikit-learn."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import sklearn.cluster

from bench import cases
from gpuap import affinity_propagation, preference_range, similarity
from gpuap.similarity import resolve
from tests.estimator.samples import IRIS, PRE, col, expect, partition, rng, sim
from tests.test_tutorial import EXAMPLE

R = json.loads((Path(__file__).parents[1] / "apcluster.json").read_text())
ASYMMETRIC = np.array(R["inputs"]["asym12"], float)
LINKS = np.nonzero(ASYMMETRIC > -np.inf)
RUNS = {
    "iris_default": (IRIS, {}),
    "iris_q0": (IRIS, {"quantile": 0}),
    "iris_q0.1": (IRIS, {"quantile": 0.1}),
    "iris_q0.9": (IRIS, {"quantile": 0.9}),
    "iris_manhattan": (IRIS, {"affinity": "manhattan"}),
    "iris_expSimMat": (IRIS, {"affinity": similarity.Exponential()}),
    "iris_corSimMat": (IRIS, {"affinity": "correlation"}),
    "iris_sklearn_settings": (IRIS, {"damping": 0.5, "convergence_iter": 15, "max_iter": 200}),
    "asym12_dense": (ASYMMETRIC, PRE),
    "asym12_sparse": (scipy.sparse.coo_array((ASYMMETRIC[LINKS], LINKS)), PRE),
    "asym12_preference_vector": (ASYMMETRIC, PRE | {"preference": R["inputs"]["p12"]}),
}


@pytest.mark.parametrize("precomputed", [False, True])
@pytest.mark.parametrize("name", R["apcluster"])
def test_apcluster(fit, name, precomputed):
    (X, options), theirs = RUNS[name], R["apcluster"][name]
    if precomputed and X is IRIS:
        X, options = resolve(options.get("affinity", "euclidean"))(X), options | PRE
    model, loose = fit(X, polish=False, **options), theirs.get("tie_sensitive", [])
    assert model.converged_
    assert model.preference_ == pytest.approx(theirs["preference"], rel=1e-9)
    if "iterations" not in loose:  # R's sparse code counts one too many
        assert model.n_iter_ == theirs["iterations"] - scipy.sparse.issparse(X)
    if "n_clusters" not in loose:
        assert len(model.cluster_centers_indices_) == theirs["n_clusters"]
    rel = 0.01 if "net_similarity" in loose else 1e-9
    assert model.net_similarity_ == pytest.approx(theirs["net_similarity"], rel=rel)
    if "exemplars" not in loose:
        expect(model, exemplars=theirs["exemplars"])
        differing = np.flatnonzero(model.labels_ != theirs["labels"])
        assert set(differing) <= set(theirs.get("tied_points", []))
        assert model.sum_similarities_ == pytest.approx(theirs["sum_similarities"], rel=1e-9)
        assert model.sum_preferences_ == pytest.approx(theirs["sum_preferences"], rel=1e-9)


@pytest.mark.parametrize(("X", "options"), [(IRIS, {}), (sim(IRIS), PRE)])
def test_the_published_results_on_iris_are_the_defaults(fit, X, options):
    model = fit(X, **options)
    expect(model, None, [7, 54, 69, 105, 112, 138], -79.38)
    assert (model.n_iter_, model.preference_) == (162, pytest.approx(-5.57))
    model = fit(X, quantile=0, **options)
    expect(model, None, [7, 55, 112], -235.04)
    assert model.n_iter_ == 126


@pytest.mark.parametrize("name", R["preferenceRange"])
def test_preference_range(backend, name):
    theirs, options = R["preferenceRange"][name], {"exact": "exact" in name, "backend": backend}
    X = IRIS if theirs["input"] == "iris" else col(*R["inputs"]["line6"])
    ends = pytest.approx((theirs["lower"], theirs["upper"]), rel=1e-9)
    assert preference_range(X, **options) == ends
    assert preference_range(sim(X), **options, **PRE) == ends


@pytest.mark.parametrize(("X", "options"), [(IRIS, {}), (sim(IRIS), PRE | {"polish": False})])
@pytest.mark.parametrize("name", R["apclusterK"])
def test_apcluster_k(fit, name, X, options):
    theirs = R["apclusterK"][name]
    model = fit(X, n_clusters=theirs["n_clusters"], **options)
    assert len(model.cluster_centers_indices_) == theirs["n_clusters"]
    assert model.sum_similarities_ >= theirs["sum_similarities"] - 1e-9


@pytest.mark.parametrize(("damping", "window"), [(0.9, 100), (0.7, 15), (0.95, 30)])
@pytest.mark.parametrize("seed", range(3))
def test_scikit_learn_at_equal_settings(fit, seed, damping, window):
    X = cases.blobs(rng(seed), 150, 3, 5, 1.5)
    options = {"damping": damping, "convergence_iter": window, "max_iter": 999, "preference": -80}
    ours = fit(X, polish=False, **options)
    theirs = sklearn.cluster.AffinityPropagation(random_state=0, **options).fit(X)
    assert ours.n_iter_ == theirs.n_iter_
    assert partition(ours.labels_) == partition(theirs.labels_)
    assert ours.affinity_matrix_ == pytest.approx(theirs.affinity_matrix_)
    assert fit(X, **options).net_similarity_ >= ours.net_similarity_


def test_the_function_takes_the_place_of_scikit_learns():
    S = sim(cases.blobs(rng(0), 100, 2, 4, 1.0))
    options = {"preference": -50, "damping": 0.8, "convergence_iter": 15, "max_iter": 200}
    options |= {"copy": True, "verbose": False, "random_state": 0, "return_n_iter": True}
    theirs = sklearn.cluster.affinity_propagation(S, **options)
    np.testing.assert_equal(affinity_propagation(S, polish=False, **options), theirs)
    assert len(affinity_propagation(S)) == 2


def test_the_guides_call_reproduces_scikit_learns_defaults():
    page, names = (Path(__file__).parents[2] / "docs" / "guide.md").read_text("utf-8"), {}
    for code, _ in EXAMPLE.findall(page)[:2]:
        exec(code, names)
    theirs = sklearn.cluster.AffinityPropagation(random_state=0).fit(names["X"])
    assert names["model"].n_iter_ == theirs.n_iter_
    assert partition(names["model"].labels_) == partition(theirs.labels_)
