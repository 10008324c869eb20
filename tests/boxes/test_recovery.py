"""Finding planted boxes, and only those."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import consensus_score

from bench.boxes import planted, planted_sparse
from gpuap import BoxClustering


@pytest.mark.parametrize(("noise", "least"), [(0, 1.0), (0.5, 0.99), (1, 0.98), (2, 0.88)])
def test_planted_boxes_are_found(noise, least):
    tables = [planted(np.random.default_rng(seed), noise) for seed in range(40)]
    scores = [consensus_score(BoxClustering(5).fit(X).biclusters_, truth) for X, truth in tables]
    assert np.mean(scores) >= least


def test_the_number_of_boxes_is_chosen_from_the_data():
    rng = np.random.default_rng(0)
    found = [BoxClustering().fit(planted(rng, 1, n)[0]).n_boxes_ for n in range(8)]
    assert found == list(range(8))


@pytest.mark.parametrize("options", [{}, {"refit": False}, {"intensity": "max"}], ids=str)
@pytest.mark.parametrize("shape", [(300, 200), (15, 15), (2000, 8)], ids=str)
def test_noise_holds_no_boxes(shape, options):
    rng = np.random.default_rng(0)
    tables = rng.normal(size=shape), rng.random(shape) < 0.05, rng.exponential(size=shape)
    assert [BoxClustering(**options).fit(X).n_boxes_ for X in tables] == [0, 0, 0]


@pytest.mark.parametrize("seed", range(6))
def test_boxes_of_ones_are_not_merged_and_their_chance_holes_are_not_boxes(seed):
    X, truth = planted_sparse(np.random.default_rng(seed), 12_000)
    assert consensus_score(BoxClustering().fit(X).biclusters_, truth) == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_number_of_boxes_is_given_even_in_noise(seed):
    X = np.random.default_rng(seed).random((120, 90)) < 0.4
    assert BoxClustering(6).fit(X).n_boxes_ == 6


def test_a_box_inside_another_is_found():
    X = np.random.default_rng(0).normal(size=(100, 80))
    X[:50, :40] += 4
    X[:20, :15] += 3
    model = BoxClustering().fit(X)
    assert [model.get_shape(i) for i in range(model.n_boxes_)] == [(50, 40), (20, 15)]


def test_missing_cells_are_left_out_and_reconstructed():
    X, truth = planted(rng := np.random.default_rng(0), noise=0)
    holed = np.where(rng.random(X.shape) < 0.3, np.nan, X)
    model = BoxClustering().fit(holed)

    assert consensus_score(model.biclusters_, truth) == 1
    np.testing.assert_allclose(model.reconstruct(), X)
    np.testing.assert_array_equal(np.isnan(model.residual(holed)), np.isnan(holed))


def test_an_outlier_gets_its_own_box_and_hides_no_other():
    X, truth = planted(np.random.default_rng(0), noise=0.5)
    X[3, 4] = 999_999
    model = BoxClustering().fit(X)
    assert model.get_names(0) == ([3], [4])
    assert consensus_score((model.rows_[1:], model.columns_[1:]), truth) == 1


def test_reaching_max_boxes_warns():
    X, _ = planted(np.random.default_rng(0), noise=0.5)
    with pytest.warns(ConvergenceWarning, match="max_boxes=2"):
        assert BoxClustering(max_boxes=2).fit(X).n_boxes_ == 2


def test_a_box_that_covers_most_of_a_small_table_is_found():
    # Against the grand mean, the cells around such a box look like two boxes of the other sign.
    X = np.random.default_rng(0).normal(7, 0.3, size=(15, 15))
    X[:12, :12] -= 3
    X[9:14, 4:] -= 2
    model = BoxClustering(2).fit(X)
    assert [model.get_shape(i) for i in range(2)] == [(12, 12), (5, 11)]
