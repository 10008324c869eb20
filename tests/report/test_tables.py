import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

from gpuap import AffinityPropagation

R = json.loads((Path(__file__).parents[1] / "apcluster.json").read_text())
IRIS = load_iris()
SPECIES = IRIS.target_names[IRIS.target]
LINE = pd.DataFrame({"x": [0.0, 1, 3, 10, 11, 12, 50]}, index=pd.Index(list("abcdefg"), name="id"))
SUMS = ["sum_similarities", "sum_preferences", "net_similarity"]


def fit(X, sample_weight=None, seeds=None, **options):
    return AffinityPropagation(backend="numpy", **options).fit(X, None, sample_weight, seeds)


def test_clusters_by_hand():
    table = fit(LINE, preference=-10).clusters()
    expected = {"exemplar": list("beg"), "size": [3, 3, 1], "mean_similarity": [-2.5, -1, np.nan]}
    assert_frame_equal(table, pd.DataFrame(expected).rename_axis("cluster"))


def test_clusters_sort_by_name_and_by_number():
    model = fit(LINE, preference=-10)
    assert list(model.clusters(names=list("zyxwvut")).sort_values("exemplar").index) == [2, 1, 0]
    assert list(model.clusters(names=range(8, 15)).sort_values("exemplar").exemplar) == [9, 12, 14]


def test_points_by_hand():
    model = fit(LINE, preference=-10)
    expected = {
        "cluster": [0, 0, 0, 1, 1, 1, 2],
        "exemplar": list("bbbeeeg"),
        "similarity": [-1.0, 0, -4, -1, 0, -1, 0],
        "margin": [120.0, 100, 60, 80, 100, 120, 39**2],
        "noise": [False] * 6 + [True],
    }
    assert_frame_equal(model.points(), pd.DataFrame(expected, LINE.index))
    assert model.points(min_size=4).noise.all()
    assert list(model.points(names=range(1, 8)).exemplar[[1, 7]]) == [2, 7]


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(list("aabbccd")),
        pd.MultiIndex.from_arrays([list("aaabbbc"), range(7)]),
        pd.date_range("2020-01-01", periods=7),
    ],
)
def test_any_index_names_the_points(index):
    model = fit(LINE.set_axis(index), preference=-10)
    assert model.points().index.equals(index)
    assert list(model.points().exemplar) == list(index[[1, 1, 1, 4, 4, 4, 6]])
    assert list(model.clusters().exemplar) == list(index[[1, 4, 6]])


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 2**16), st.booleans())
def test_margins_equal_brute_force(seed, sparse):
    rng = np.random.default_rng(seed)
    S = -rng.random((20, 20))
    S[rng.random(S.shape) < 0.5] = -np.inf
    linked = np.isfinite(S)
    given = scipy.sparse.coo_array((S[linked], np.nonzero(linked)), S.shape) if sparse else S
    model = fit(given, affinity="precomputed", preference=-1)
    np.fill_diagonal(S, 0)

    for i, (_, own, similarity, margin, _) in model.points().iterrows():
        rivals = [S[i, k] for k in model.cluster_centers_indices_ if k != own]
        assert (similarity, margin) == (S[i, own], S[i, own] - max(rivals, default=-np.inf))


def test_a_seed_can_make_a_margin_negative():
    model = fit(LINE, seeds=[0, 0, 0, 0, 1, -1, -1], preference=-10)
    assert model.points().margin["d"] == -49 + 1


def test_weights_count_as_copies():
    weights = np.array([1, 3, 2, 1, 1, 1, 2])
    weighted = fit(LINE, weights, preference=-20)
    repeated = fit(LINE.iloc[np.repeat(range(7), weights)], preference=-20)
    classes = np.array(list("xyxyxyx"))

    assert_array_equal(weighted.clusters()["weight"], repeated.clusters()["size"])
    assert_allclose(weighted.clusters().mean_similarity, repeated.clusters().mean_similarity)
    assert_frame_equal(weighted.crosstab(classes), repeated.crosstab(np.repeat(classes, weights)))
    assert not weighted.points().noise.any()


def test_crosstab_of_iris():
    table = fit(IRIS.data, quantile=0, polish=False).crosstab(SPECIES)
    assert list(table.columns) == ["setosa", "versicolor", "virginica"]
    assert table.to_numpy().tolist() == [[50, 0, 0], [0, 45, 12], [0, 5, 38]]


def test_crosstab_keeps_unknown_and_mixed_classes():
    table = fit(LINE, preference=-10).crosstab(["x", None, "x", 7, 7, np.nan, "x"])
    assert table[["x", 7]].to_numpy().tolist() == [[2, 0], [0, 2], [1, 0]]
    assert table.loc[:, table.columns.isna()].to_numpy().tolist() == [[1], [1], [0]]


def test_crosstab_matches_a_series_by_name():
    model, kinds = fit(LINE, preference=-10), pd.Series(list("xxxyyyz"), LINE.index, name="kind")
    expected = np.diag([3, 3, 1])
    assert_array_equal(model.crosstab(kinds[::-1]), expected)
    assert_array_equal(model.crosstab(kinds.reset_index(drop=True)), expected)
    assert_array_equal(model.crosstab(kinds.astype("category")), expected)
    assert model.crosstab(kinds).columns.name == "kind"
    with pytest.raises(ValueError, match="each of the 7 points"):
        model.crosstab(kinds[:3])


def test_trace_equals_apcluster():
    model, expected = fit(IRIS.data, polish=False), R["traces"]["iris_default"]
    table = model.trace(sums=True)

    assert list(table.index) == list(range(1, 163))
    for name in SUMS:
        # R's last entry is the refined result.
        ours = [*table[name].iloc[:-1], getattr(model, f"{name}_")]
        assert_allclose(ours, np.array(expected[name], float), rtol=1e-9)
    assert_allclose(table.exemplars * -5.57, table.sum_preferences.fillna(0))
    assert list(model.trace()) == ["exemplars"]
    assert model.net_similarity_ == pytest.approx(-79.38)


def test_trace_sums_count_weights_and_merged_copies():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(30, 2)), 3, axis=0)
    weights = rng.integers(0, 3, 90)
    model = fit(X, weights, preference=-8)
    table, S = model.trace(sums=True), -cdist(X, X, "sqeuclidean")

    assert len(model._history_rows) <= 30
    assert table.net_similarity.nunique() > 1
    for bits, net in zip(model._history, table.net_similarity, strict=True):
        rows = model._history_rows[np.flatnonzero(np.unpackbits(bits))]
        expected = weights @ S[:, rows].max(axis=1) - 8 * len(rows) if len(rows) else np.nan
        assert_allclose(net, expected)


def test_a_fit_with_no_iterations_has_an_empty_trace():
    assert fit([[0], [1]]).trace(sums=True).shape == (0, 4)


def test_tables_of_device_data(cupy):
    on_host, on_device = fit(LINE.to_numpy()), fit(cupy.asarray(LINE.to_numpy()))
    classes = np.arange(7) % 2
    assert_frame_equal(on_device.points(), on_host.points())
    assert_frame_equal(on_device.clusters(), on_host.clusters())
    assert_frame_equal(on_device.trace(sums=True), on_host.trace(sums=True))
    assert_frame_equal(on_device.crosstab(cupy.asarray(classes)), on_host.crosstab(classes))
    assert on_device.summary().as_dict() == on_host.summary().as_dict()
