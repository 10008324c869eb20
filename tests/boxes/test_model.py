"""The model's arithmetic and its optima, against the definitions."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from bench.boxes import planted
from gpuap import BoxClustering
from gpuap.boxes.growth import best_rows
from gpuap.boxes.model import Model
from gpuap.boxes.selection import _last_gain
from gpuap.boxes.table import Table

BY_HAND = np.array([[3.0, 3, 0, 0], [3, 5, 2, 2], [0, 2, 2, 2], [0, 2, 2, 2]])
quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def tables(longest):
    cells = st.sampled_from([np.nan, -3.0, -1.0, 0.0, 0.0, 0.5, 1.0, 2.0, 7.0])
    shapes = array_shapes(min_dims=2, max_dims=2, max_side=longest)
    return arrays(float, shapes, elements=cells, fill=st.nothing()).filter(
        lambda X: not np.isnan(X).all()
    )


options = st.fixed_dictionaries(
    {
        "n_boxes": st.sampled_from(["auto", 1, 2, 4]),
        "sign": st.sampled_from(["both", "positive", "negative"]),
        "fit_intercept": st.booleans(),
    }
)


def gain(residual, rows, columns, sign="both"):
    """T^2 / size over the known cells, or 0 if the sign is not allowed."""
    cells = residual[np.ix_(rows, columns)]
    total = np.nansum(cells)
    total = {"both": total, "positive": max(total, 0), "negative": min(total, 0)}[sign]
    return total**2 / max(np.isfinite(cells).sum(), 1)


def best_neighbour(residual, rows, columns, sign):
    by_row = [gain(residual, rows ^ flip, columns, sign) for flip in np.eye(len(rows), dtype=bool)]
    flips = np.eye(len(columns), dtype=bool)
    return max(by_row + [gain(residual, rows, columns ^ flip, sign) for flip in flips])


def layers(model):
    return model.rows_[:, :, None] & model.columns_[:, None, :]


def test_a_box_worked_by_hand_has_intensity_three_and_a_half_and_gains_49_of_84():
    corner = np.array([[1.0, 1, 0, 0]])
    table = Table(BY_HAND)
    rows, total, size = best_rows(table.sums(corner), table.counts(corner), price=0)
    model = Model.flat(table, fit_intercept=False).with_box(rows, corner, total / size)

    np.testing.assert_array_equal(rows, corner)
    assert (model.intensities[1], _last_gain(model), table.squares) == (3.5, 49, 84)


def test_the_best_single_box_of_the_table_worked_by_hand_is_all_of_it():
    model = BoxClustering(1, fit_intercept=False).fit(BY_HAND)
    assert model.get_shape(0) == (4, 4)
    assert model.contributions_[0] == pytest.approx(56.25 / 84)


def test_two_boxes_explain_the_table_worked_by_hand():
    model = BoxClustering(2, fit_intercept=False).fit(BY_HAND)
    found = {level: model.get_names(i) for i, level in enumerate(model.intensities_.round(9))}
    assert found == {2: ([1, 2, 3], [1, 2, 3]), 3: ([0, 1], [0, 1])}
    np.testing.assert_allclose(model.reconstruct(), BY_HAND, atol=1e-12)


@quick
@given(tables(9), options, st.sampled_from(["mean", "max"]), st.booleans(), st.booleans())
def test_contributions_and_the_residual_add_up_to_one(X, options, intensity, refit, sparse):
    table = scipy.sparse.csr_array(X) if sparse else X
    model = BoxClustering(intensity=intensity, refit=refit, **options).fit(table)
    squares = np.nansum((X - np.nanmean(X) * model.fit_intercept) ** 2)
    left = np.nansum(model.residual(table) ** 2)

    assert model.contributions_.sum() * squares + left == pytest.approx(squares, abs=1e-8)
    assert model.unexplained_ * squares == pytest.approx(left, abs=1e-8)
    assert (model.contributions_ > 0).all()
    allowed = {"both": {1, -1}, "positive": {1}, "negative": {-1}}[model.sign]
    assert set(np.sign(model.intensities_)) <= allowed


@quick
@given(tables(9), options)
def test_a_contribution_is_the_fall_in_least_squares_when_its_box_joins(X, options):
    model, known = BoxClustering(**options).fit(X), np.isfinite(X)
    design = np.column_stack(
        [np.ones(known.sum()) * model.fit_intercept, layers(model)[:, known].T]
    )
    left = []
    for k in range(1, model.n_boxes_ + 2):
        weights = np.linalg.lstsq(design[:, :k], X[known])[0]
        left.append(((X[known] - design[:, :k] @ weights) ** 2).sum())

    np.testing.assert_allclose(model.contributions_ * left[0], -np.diff(left), atol=1e-8)
    np.testing.assert_allclose([model.intercept_, *model.intensities_], weights, atol=1e-8)


def assert_no_single_move_helps(model, X):
    boxes = layers(model) * model.intensities_[:, None, None]
    for i, (rows, columns) in enumerate(zip(*model.biclusters_, strict=True)):
        others = np.delete(boxes, i, axis=0) if model.refit else boxes[:i]
        residual = X - model.intercept_ - others.sum(axis=0)
        own = gain(residual, rows, columns, model.sign)
        assert best_neighbour(residual, rows, columns, model.sign) <= own + 1e-7


@quick
@given(tables(12), options, st.booleans())
def test_no_row_or_column_added_or_removed_improves_a_box(X, options, refit):
    assert_no_single_move_helps(BoxClustering(refit=refit, **options).fit(X), X)


@pytest.mark.parametrize("refit", [True, False])
def test_no_row_or_column_added_or_removed_improves_a_box_in_heavy_noise(refit):
    X, _ = planted(np.random.default_rng(0), noise=2)
    assert_no_single_move_helps(BoxClustering(5, refit=refit).fit(X), X)


@quick
@given(tables(4), st.sampled_from(["both", "positive", "negative"]), st.booleans())
def test_brute_force_finds_no_better_box_in_a_tiny_table(X, sign, refit):
    subsets = [map(np.array, product([False, True], repeat=n)) for n in X.shape]
    best = max(gain(X, rows, columns, sign) for rows, columns in product(*subsets))
    model = BoxClustering(1, sign=sign, fit_intercept=False, refit=refit).fit(X)
    assert model.contributions_.sum() * np.nansum(X**2) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
def test_the_max_variant_takes_the_largest_cell_and_the_lines_above_half_of_it(store):
    X, _ = planted(np.random.default_rng(1), noise=0.5, shape=(60, 40))
    model = BoxClustering(4, intensity="max").fit(store(X))
    residual = X - X.mean()
    assert model.n_boxes_ == 4
    for rows, columns, level in zip(*model.biclusters_, model.intensities_, strict=True):
        assert level == pytest.approx(residual.flat[abs(residual).argmax()])
        np.testing.assert_array_equal(rows, residual[:, columns].mean(axis=1) / level > 0.5)
        np.testing.assert_array_equal(columns, residual[rows].mean(axis=0) / level > 0.5)
        residual[np.ix_(rows, columns)] -= level
