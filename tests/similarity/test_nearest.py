"""The two best of many exemplars, which a tree finds, against sorting each row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from gpuap import AffinityPropagation
from gpuap import similarity as sim
from gpuap.sources import Points

rng = np.random.default_rng(0)
DATA = {"scattered": rng.uniform(0, 12, (400, 2)), "tied": rng.integers(12, size=(400, 2)) * 1.0}
EXEMPLARS = rng.permutation(400)[:150]


@pytest.mark.parametrize("X", DATA.values(), ids=DATA)
@pytest.mark.parametrize(
    ("affinity", "least", "definition"),
    [
        ("euclidean", -np.inf, lambda X: -cdist(X, X, "sqeuclidean")),
        ("euclidean", -1, lambda X: -cdist(X, X, "sqeuclidean")),
        ("manhattan", -np.inf, lambda X: -cdist(X, X, "cityblock")),
        (sim.Linear(0.5), -np.inf, lambda X: np.maximum(0, 1 - 2 * cdist(X, X))),
    ],
)
def test_ties_go_to_the_first_and_no_point_takes_itself(X, affinity, least, definition):
    S = definition(X)
    S[(least > S) | np.eye(len(X), dtype=bool)] = -np.inf
    best = EXEMPLARS[np.argsort(-S[:, EXEMPLARS], kind="stable")[:, :2]]
    values = np.take_along_axis(S, best, axis=1)
    top = sim.resolve(affinity).source(X).above(least).nearest(np.arange(len(X)), EXEMPLARS)
    assert_array_equal(np.c_[top.first, top.runner_up], np.where(values > -np.inf, best, -1))
    assert_allclose(np.c_[top.best, top.second], values, atol=1e-12)


def test_a_point_whose_distances_overflow_has_no_exemplar():
    points = Points(np.vstack([DATA["scattered"], [1e200, 0]]))
    assert points.nearest(np.array([400]), EXEMPLARS).first == [-1]


@pytest.mark.parametrize("least", [None, -1])
def test_new_points_take_the_first_of_their_nearest_exemplars(least):
    grid, new = np.indices((10, 10)).reshape(2, -1).T * 2.0, rng.integers(-3, 22, size=(500, 2))
    model = AffinityPropagation(preference=-0.5, min_similarity=least).fit(grid)
    S = -cdist(new, grid, "sqeuclidean")
    linked = S.max(axis=1) >= (least or -np.inf)
    assert_array_equal(model.predict(new), np.where(linked, S.argmax(axis=1), -1))
