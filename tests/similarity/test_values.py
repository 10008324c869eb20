"""The measures' matrices, against R's apcluster and against their definitions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.metrics.pairwise import haversine_distances

from gpuap import AffinityPropagation
from gpuap import similarity as sim
from gpuap.similarity import angles
from gpuap.sources import Matrix, Points, SparsePoints
from tests.similarity import oracles
from tests.similarity.oracles import DEFINITIONS, MEASURES, R, groups, matrix

FIVE = np.array(R["inputs"]["five"])
R_CALLS = {
    "negDistMat": sim.NegativeDistance(),
    "negDistMat_r2": sim.NegativeDistance(2),
    "negDistMat_maximum": sim.NegativeDistance(metric="maximum"),
    "negDistMat_manhattan": sim.NegativeDistance(metric="manhattan"),
    "negDistMat_canberra": sim.NegativeDistance(metric="canberra"),
    "negDistMat_binary": sim.NegativeDistance(metric="binary"),
    "negDistMat_minkowski3": sim.NegativeDistance(metric="minkowski", p=3),
    "negDistMat_discrepancy": sim.NegativeDistance(metric="discrepancy"),
    "negDistMat_columns_1_3": lambda X: sim.NegativeDistance(2)(X, X[[1, 3]]),
    "expSimMat": sim.Exponential(),
    "expSimMat_r1_w3": sim.Exponential(width=3, power=1),
    "linSimMat_w5": sim.Linear(width=5),
    "corSimMat": sim.Correlation(),
    "corSimMat_r2": sim.Correlation(power=2),
    "corSimMat_unsigned": sim.Correlation(signed=False),
    "corSimMat_spearman": sim.Correlation("spearman"),
    "corSimMat_kendall": sim.Correlation("kendall"),
    "linKernel": sim.LinearKernel(),
    "linKernel_normalized": sim.Cosine(),
}
each_measure = pytest.mark.parametrize("measure", MEASURES, ids=repr)


def whole(source):
    return source.block(np.arange(source.n), np.arange(source.n))


@pytest.mark.parametrize("name", R["similarities"])
def test_matrices_equal_those_of_apcluster(name):
    entry = R["similarities"][name]
    expected = entry.get("by_definition", entry["matrix"])
    assert_allclose(R_CALLS[name](FIVE), expected, rtol=1e-9, atol=1e-15)


@each_measure
@settings(derandomize=True, max_examples=12, deadline=None)
@given(
    arrays(
        float,
        array_shapes(min_dims=2, min_side=2, max_side=6, max_dims=2),
        elements=st.integers(-3, 3),
    )
)
def test_every_form_equals_the_definition(measure, X):
    expected = matrix(DEFINITIONS[measure], X)
    for form in [X, X.astype(np.float32), *[sp.csr_array(X)] * measure.takes_sparse]:
        source = measure.source(form)
        assert_allclose(whole(source), expected, atol=1e-12)
        assert_allclose(source.own(), expected.diagonal(), atol=1e-12)
        assert_allclose(measure(form), expected, atol=1e-12)
        assert_allclose(measure(form[:1], X[1:]), expected[:1, 1:], atol=1e-12)


@each_measure
def test_many_rows_and_features_equal_the_definition(measure):
    X = groups(rows=30, features=40) / 3
    rows, columns = [0, 31, 70, 89], [1, 33, 64, 89]
    expected = matrix(DEFINITIONS[measure], X[rows], X[columns])
    for form in [X, *[sp.csr_array(X)] * measure.takes_sparse]:
        S = whole(measure.source(form))
        assert_allclose(S[np.ix_(rows, columns)], expected, atol=1e-7)


def test_kendall_on_long_rows(monkeypatch):
    monkeypatch.setattr(angles, "KENDALL_PRODUCT_FEATURES", 10)
    X = np.vstack([np.random.default_rng(0).integers(9, size=(4, 50)), np.ones((2, 50))])
    assert_allclose(sim.Correlation("kendall")(X), matrix(oracles.kendall, X), atol=1e-14)


@pytest.mark.parametrize("width", [30, 20_000])
@pytest.mark.parametrize("method", ["kendall", "spearman"])
def test_rank_correlations_of_float32_keep_every_digit(method, width):
    X = np.random.default_rng(0).normal(size=(3, width)).cumsum(axis=0).round(1).astype(np.float32)
    expected = matrix(getattr(oracles, method), X.astype(float))
    assert_allclose(sim.Correlation(method)(X), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "affinity",
    [
        *("euclidean", "manhattan", "cosine", "correlation", "haversine"),
        *(sim.NegativeDistance(0.5), sim.Exponential(), sim.Linear(skip_missing=True)),
        *(sim.Correlation("spearman"), sim.Centered(sim.LinearKernel())),
    ],
    ids=repr,
)
def test_common_measures_store_no_matrix(affinity):
    X = np.random.default_rng(0).random((50, 2))
    assert isinstance(sim.resolve(affinity).source(X), Points)
    assert not isinstance(sim.resolve(affinity).source(sp.csr_array(X)), Matrix)


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "cosine", "correlation"])
def test_very_wide_sparse_rows_are_never_made_dense(name):
    narrow, width = groups(rows=100), 2**24  # 40 GB if dense
    i, j = np.nonzero(narrow)
    X = sp.csr_array((narrow[i, j], (i, j * 1000)), (len(narrow), width))
    source = sim.resolve(name).source(X)
    assert isinstance(source, SparsePoints) == (name in ("euclidean", "cosine"))
    # Among so many zeros a row's mean is nearly 0, so its correlation is nearly its cosine.
    expected = sim.resolve(name.replace("correlation", "cosine"))(narrow)
    assert_allclose(whole(source), expected, atol=1e-6 if name == "correlation" else 1e-11)


def test_wide_sparse_manhattan_keeps_the_digits_of_close_rows():
    X = oracles.words(rows=450) * 1e6
    X[:, 0] += 1.7e12
    X[-2], X[-1] = X[0], X[0] + 1e-6 * (X[0] != 0)
    expected, manhattan = -cdist(X, X, "cityblock"), sim.resolve("manhattan")
    wide = sp.hstack([sp.csr_array(X), sp.eye_array(450, 1000)], format="csr")
    wide = sp.vstack([wide, wide[[0]]], format="csr")
    assert_allclose(manhattan(sp.csr_array(X[:9]), X[-9:]), expected[:9, -9:], rtol=1e-11)
    source = manhattan.source(wide)
    assert isinstance(source, Matrix)
    assert_allclose(source.data, -cdist(*[wide.toarray()] * 2, "cityblock"), rtol=1e-11)


def test_a_measure_that_needs_dense_rows_says_so():
    with pytest.raises(TypeError, match="toarray"):
        sim.NegativeDistance(metric="canberra")(sp.csr_array(FIVE))


def test_a_timestamp_among_sparse_features_costs_no_digits():
    X = np.column_stack([1.7e12 + np.arange(36), groups()])
    X[5, 0] = 0
    assert_allclose(
        sim.NegativeDistance(2)(sp.csr_array(X)),
        matrix(DEFINITIONS[sim.NegativeDistance(2)], X),
        rtol=1e-11,
        atol=1e-11,
    )


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("shape", [(2, 9), (6, 6)], ids=["wide", "narrow"])
@pytest.mark.parametrize("measure", [sim.Cosine(), sim.Correlation()], ids=repr)
def test_rows_of_any_length_keep_their_angles(measure, shape, form):
    X = groups(*shape)
    scales = np.resize([1e-310, 1e-200, 1, 1e160, 1e307], len(X))[:, None]
    assert_allclose(measure(form(X * scales)), matrix(DEFINITIONS[measure], X), atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_an_offset_changes_no_correlation(form):
    X = np.random.default_rng(0).integers(9, size=(4, 7)).astype(float)
    assert_allclose(sim.Correlation()(form(X + 1e15)), np.corrcoef(X), atol=1e-14)


def test_a_constant_row_that_floats_cannot_average_has_no_correlation():
    assert_allclose(sim.Correlation()([[0.1] * 3], [[1, 2, 4], [5, 1, 0]]), 0, atol=1e-15)


def test_dense_rows_with_no_shared_feature_have_a_cosine_of_exactly_zero():
    X = np.kron(np.eye(4), np.ones((5, 3))) * np.random.default_rng(0).random((20, 12))
    assert_array_equal(sim.Cosine()(X)[X @ X.T == 0], 0)


def test_a_high_minkowski_order_does_not_overflow():
    S = sim.NegativeDistance(metric="minkowski", p=500)([[0, 0], [1000, 10]])
    assert S[0, 1] == pytest.approx(-1000)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_distances_that_floats_cannot_hold_are_refused(scale, form):
    with pytest.raises(ValueError, match="Rescale X"):
        AffinityPropagation(affinity=sim.NegativeDistance()).fit(form(FIVE * scale))
    assert_allclose(
        sim.resolve("manhattan")(form(FIVE * scale)), sim.resolve("manhattan")(FIVE) * scale
    )


def test_haversine_equals_that_of_scikit_learn():
    X = np.random.default_rng(0).uniform([-np.pi / 2, -np.pi], [np.pi / 2, 2 * np.pi], (40, 2))
    assert_allclose(sim.Haversine(6371)(X), -6371 * haversine_distances(X), rtol=1e-12)


def test_haversine_resolves_a_millimetre_and_takes_the_poles_in_float32():
    metres, here = sim.Haversine(6371e3), np.radians([[48.85, 2.35]])
    assert metres(here, np.add(here, [1e-3 / 6371e3, 0]))[0, 0] == pytest.approx(-1e-3, rel=1e-5)
    poles = np.radians([[90, 0], [-90, 360]], dtype=np.float32)
    assert sim.Haversine()(poles)[0, 1] == pytest.approx(-np.pi)


@pytest.mark.parametrize("X", [[[48.85, 2.35]], [[0.0, 179.9]], [[3.0, 1.0]], [[0.1, 0.2, 0.3]]])
def test_haversine_refuses_degrees_swapped_columns_and_more_columns(X):
    with pytest.raises(ValueError, match="radians"):
        sim.Haversine()(X)


nan = np.nan
GAPPY = [[1, nan, 3, 0], [2, 5, 1, 0], [nan, 1, nan, 4], [0, 2, 7, nan], [nan, 3, nan, nan]]
# The first two rows of -negDistMat(GAPPY, method=, p=3) in apcluster 1.4.10, whose NA is no link.
GAPPY_DISTANCES = {
    "euclidean": [[0, 2.581988897, 8, 5.830951895, np.inf], [2.581988897, 0, 8, 8.082903769, 4]],
    "maximum": [[0, 2, 4, 4, np.inf], [2, 0, 4, 6, 2]],
    "manhattan": [[0, 4, 16, 10, np.inf], [4, 0, 16, 14.666666667, 8]],
    "canberra": [[0, 1.666666667, 4, 2.8, np.inf], [1.666666667, 0, 3.333333333, 2.904761905, 1]],
    "binary": [[0, 0, 1, 0.5, np.inf], [0, 0, 0.5, 0.333333333, 0]],
    "minkowski": [
        [0, 2.289428485, 6.349604208, 5.065797019, np.inf],
        [2.289428485, 0, 6.349604208, 6.942845261, 3.174802104],
    ],
    # By the definition, since R leaves out some sums.
    "discrepancy": [[0, 8 / 3, 16, 8, np.inf], [8 / 3, 0, 8, 8, 8]],
}


@pytest.mark.parametrize("metric", GAPPY_DISTANCES)
def test_missing_features_are_skipped_as_in_apcluster(metric):
    options = {"metric": metric, "p": 3 if metric == "minkowski" else 2}
    d = np.array(GAPPY_DISTANCES[metric])
    assert_allclose(sim.NegativeDistance(**options, skip_missing=True)(GAPPY)[:2], -d, rtol=1e-8)
    linear = sim.Linear(20, **options, skip_missing=True)(pd.DataFrame(GAPPY))[:2]
    assert_allclose(linear, 1 - d / 20, rtol=1e-8)
    with pytest.raises(ValueError, match="NaN"):
        sim.NegativeDistance(**options)(GAPPY)


@each_measure
def test_measures_pickle_clone_and_print_as_their_own_call(measure):
    assert pickle.loads(pickle.dumps(measure)) == measure
    assert clone(AffinityPropagation(affinity=measure)).affinity == measure
    assert eval(repr(measure), vars(sim)) == measure


def test_a_measure_prints_only_what_was_changed():
    assert repr(sim.Exponential(width=3)) == "Exponential(width=3)"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sim.NegativeDistance(power=0), "power must be a positive"),
        (lambda: sim.NegativeDistance("manhattan"), "power must be a positive"),
        (lambda: sim.NegativeDistance(metric="taxi"), "metric must be one of.*manhattan"),
        (lambda: sim.NegativeDistance(p=3), "minkowski"),
        (lambda: sim.Exponential(width=nan), "width must be a positive"),
        (lambda: sim.Haversine(-1), "radius"),
        (lambda: sim.Correlation("tau"), "kendall"),
        (lambda: sim.Correlation()([[1], [2]]), "at least two"),
        (lambda: sim.Cosine()([[1, 2]], [[1, 2, 3]]), "2 features and Y has 3"),
        (lambda: sim.Centered("rbf"), "affinity must be"),
        (lambda: sim.Pairwise("edit"), "callable"),
        (lambda: sim.resolve("l7"), "affinity must be.*'cosine'.*'precomputed'.*'l7'"),
        (lambda: sim.resolve(["cosine"]), "affinity must be"),
        (lambda: sim.resolve(sim.Cosine), r"Cosine\(\)"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_matrix_that_cannot_fit_is_refused_at_once():
    X = np.arange(2e6)[:, None]
    with pytest.raises(MemoryError, match="leveraged"):
        AffinityPropagation(affinity=sim.LinearKernel()).fit(X)
    with pytest.raises(MemoryError, match="neighbor_graph"):
        sim.NegativeDistance()(X)
