"""Using a fitted model, under the named measures."""

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist

from tests.estimator.samples import PRE, B, expect, expect_best_for_b, rng, sim

NEW = np.array([[9, 1], [1, 9]])


@pytest.mark.parametrize("kind", [np.asarray, np.ndarray.tolist, scipy.sparse.csr_array])
def test_predict_from_precomputed_similarities(fit, kind):
    model, Q = fit(sim(B), **PRE), sim(NEW, B)
    expect_best_for_b(model)
    assert not hasattr(model, "cluster_centers_")
    assert model.predict(kind(Q)).tolist() == model.labels_[[5, 10]].tolist()
    assert model.transform(kind(Q)) == pytest.approx(-Q[:, [0, 5, 14]])
    assert model.score(kind(Q)) == pytest.approx(Q[0, 5] + Q[1, 14])
    with pytest.raises(ValueError, match="15 columns"):
        model.predict(kind(Q[:, :4]))


def test_a_new_point_with_no_link_is_not_assigned(fit):
    Q = scipy.sparse.coo_array(([0.0, -1.0], ([0, 1], [5, 6])), (2, 15))
    assert fit(sim(B), **PRE).predict(Q).tolist() == [1, -1]


def test_transform_and_score_are_as_in_k_means(fit):
    model = fit(B)
    distances = cdist(NEW, model.cluster_centers_)
    assert model.transform(NEW) == pytest.approx(distances)
    assert model.predict(NEW).tolist() == distances.argmin(axis=1).tolist()
    assert model.score(NEW) == pytest.approx(-(distances.min(axis=1) ** 2).sum())
    assert model.score(NEW, sample_weight=[3, 0]) == pytest.approx(-3 * distances[0].min() ** 2)
    assert model.score(B) == pytest.approx(model.sum_similarities_)
    assert len(model.get_feature_names_out()) == 3


def test_embeddings_of_mixed_length(fit):
    X = np.repeat(np.eye(3, 8), 4, 0) + rng(1).normal(0, 0.05, (12, 8))
    X *= np.tile([1, 3, 10, 30], 3)[:, None]
    model = fit(X, affinity="cosine")
    expect(model, [4, 4, 4], [2, 6, 11])
    assert model.transform(X) == pytest.approx(cdist(X, X[[2, 6, 11]], "cosine"), abs=1e-9)


def test_places_across_the_date_line(fit):
    degrees = [[0, 179.9], [0, -179.9], [0.1, 180], [0, 170], [0.1, 170.1], [0, 170.2]]
    expect(fit(np.radians(degrees), affinity="haversine"), [3, 3], [2, 4])
    with pytest.raises(ValueError, match="radians"):
        fit(degrees, affinity="haversine")
