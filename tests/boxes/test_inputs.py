"""The kinds of table that users bring, and scikit-learn's contract."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from bench.boxes import planted, planted_sparse
from gpuap import BoxClustering

STORES = {
    "lists": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "masked": lambda X: np.ma.array(np.nan_to_num(X, nan=99), mask=np.isnan(X)),
    "frame": pd.DataFrame,
    "nullable frame": lambda X: pd.DataFrame(X).convert_dtypes(),
    "object frame": lambda X: pd.DataFrame(np.where(np.isnan(X), None, X)),
    "sparse frame": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0.0)),
    "csr": scipy.sparse.csr_array,
    "csc": scipy.sparse.csc_matrix,
    "coo": scipy.sparse.coo_array,
}


@pytest.fixture
def X():
    """Three boxes, with zeros and missing cells."""
    table = planted(rng := np.random.default_rng(0), 0.5, 3, (80, 50))[0].round() - 5
    table[rng.random(table.shape) < 0.05] = np.nan
    return table


def assert_same_boxes(model, other, unit=1.0):
    assert model.n_boxes_ > 0
    np.testing.assert_array_equal(model.rows_, other.rows_)
    np.testing.assert_array_equal(model.columns_, other.columns_)
    np.testing.assert_allclose(model.intensities_ / unit, other.intensities_, rtol=1e-6)
    np.testing.assert_allclose(model.contributions_, other.contributions_, rtol=1e-6)


@parametrize_with_checks([BoxClustering(), BoxClustering(2, intensity="max")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("store", STORES)
def test_storage_does_not_change_the_boxes(X, store):
    table, expected = STORES[store](X), BoxClustering().fit(X)
    model = BoxClustering().fit(table)
    assert_same_boxes(model, expected)
    np.testing.assert_allclose(model.residual(table), X - expected.reconstruct(), atol=1e-9)


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("unit", "origin"), [(1e200, 0), (1e-200, 0), (1, 1e9)])
def test_unit_and_origin_do_not_change_the_boxes(X, store, unit, origin):
    model = BoxClustering().fit(store(X * unit + origin))
    assert_same_boxes(model, BoxClustering().fit(X), unit)


def test_a_transposed_table_gives_transposed_boxes(X):
    np.testing.assert_allclose(
        BoxClustering().fit(X.T).reconstruct().T, BoxClustering().fit(X).reconstruct()
    )


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("shape", [(15, 15), (120, 90)], ids=str)
def test_shuffling_and_empty_lines_do_not_change_the_boxes_even_in_noise(shape, binary):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(1.0 * (rng.random(shape) < 0.4) if binary else rng.normal(size=shape))
    shuffled = X.reindex(index=rng.permutation(shape[0] + 1), columns=rng.permutation(shape[1] + 2))
    model, other = BoxClustering(4).fit(X), BoxClustering(4).fit(shuffled)
    for i in range(4):
        assert model.get_names(i) == tuple(map(sorted, other.get_names(i)))


def test_results_repeat_even_in_noise():
    X = np.random.default_rng(0).normal(size=(80, 50))
    assert_same_boxes(BoxClustering(4).fit(X), BoxClustering(4).fit(X))


@pytest.mark.parametrize("options", [{}, {"refit": False}, {"intensity": "max"}], ids=str)
@pytest.mark.parametrize("sparse", [False, True])
def test_a_device_table_gives_the_hosts_boxes(cupy, X, sparse, options):
    from cupyx.scipy.sparse import csr_matrix

    X *= np.random.default_rng(0).uniform(0.9, 1.1, X.shape)  # rounding would decide ties
    host = scipy.sparse.csr_matrix(X) if sparse else X
    device = csr_matrix(host) if sparse else cupy.asarray(host)
    model, expected = BoxClustering(**options).fit(device), BoxClustering(**options).fit(host)

    assert_same_boxes(model, expected)
    np.testing.assert_allclose(model.residual(device).get(), expected.residual(host), atol=1e-9)
    box = model.get_submatrix(0, device)
    box = box.toarray() if sparse else box
    np.testing.assert_array_equal(box.get(), X[np.ix_(*model.get_indices(0))])


def test_a_sparse_table_is_not_made_dense():
    X, _ = planted_sparse(np.random.default_rng(0), 20_000)
    tracemalloc.start()
    BoxClustering().fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.shape[0] * X.shape[1]  # under a byte a cell


def test_the_table_is_left_as_it_was(X):
    before, sparse = X.copy(), scipy.sparse.csr_array(X)
    BoxClustering().fit(X).fit(sparse)
    np.testing.assert_array_equal(X, before)
    np.testing.assert_array_equal(sparse.toarray(), before)


def test_a_frame_keeps_its_names():
    frame = pd.DataFrame(0.0, index=list("abcde"), columns=list("wxyz"))
    frame.loc[["b", "e"], ["w", "y"]] = 4
    model = BoxClustering(1).fit(frame)

    assert model.get_names(0) == (["b", "e"], ["w", "y"])
    assert list(model.feature_names_in_) == list("wxyz")
    pd.testing.assert_frame_equal(model.get_submatrix(0, frame), frame.loc[["b", "e"], ["w", "y"]])
    pd.testing.assert_frame_equal(model.residual(frame), frame * 0)


def test_yes_no_answers_with_blanks_are_numbers():
    frame = pd.DataFrame({"a": [True, True, None, False], "b": [True, True, False, False]})
    assert BoxClustering(1, sign="positive").fit(frame).get_names(0) == ([0, 1], ["a", "b"])


def test_a_table_other_than_the_fitted_one_is_refused(X):
    model = BoxClustering(1).fit(frame := pd.DataFrame(X))
    with pytest.raises(ValueError, match="name or order"):
        model.residual(frame[::-1])
    with pytest.raises(ValueError, match=r"shape \(79, 50\)"):
        model.get_submatrix(0, X[1:])


@pytest.mark.parametrize("n_boxes", ["auto", 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("value", [0.0, 0.1, -7e12])
def test_a_constant_table_gives_no_boxes(value, fit_intercept, n_boxes):
    X = np.full((30, 7), value)
    X[0, 0] = np.nan
    model = BoxClustering(n_boxes, fit_intercept=fit_intercept).fit(scipy.sparse.csr_array(X))
    # With no intercept, one box has to stand in for it.
    assert model.n_boxes_ == (value != 0 and not fit_intercept)
    np.testing.assert_allclose(model.reconstruct(), value)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[1, np.inf], [np.nan, -np.inf]], "2 infinite"),
        (scipy.sparse.csr_array([[0, np.inf]]), "1 infinite"),
        (np.empty((0, 3)), "0 sample"),
        (pd.DataFrame(index=[1, 2]), "0 feature"),
        (np.full((2, 2), np.nan), "Every cell of X is missing"),
        ([["a", "b"], ["c", "d"]], "table of numbers"),
        (pd.DataFrame({"name": ["a", "b"], "x": [1, 2]}), r"\['name'\].*set_index"),
        (pd.DataFrame({"day": pd.to_datetime(["2020-01-01"])}), r"\['day'\]"),
        (pd.DataFrame({"z": [1j, 2]}), r"\['z'\]"),
        ([1, 2, 3], "2D array"),
    ],
)
def test_bad_tables_get_an_error_that_names_the_cause(table, message):
    with pytest.raises(ValueError, match=message):
        BoxClustering().fit(table)
