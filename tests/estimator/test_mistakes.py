"""Errors and warnings that name their cause."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import cosine_similarity

from gpuap import AffinityPropagation
from tests.estimator.samples import IRIS, PRE, B, expect, rng, sim


def test_a_preference_of_the_wrong_sign(fit):
    low = sim(B).min()
    with pytest.warns(UserWarning, match=f"preference 5 .* between {low:g} and"):
        expect(fit(sim(B), preference=5, **PRE), [1] * 15, net=75)
    with pytest.warns(UserWarning, match=r"preference 5 .* between -\d.* and 0"):
        expect(fit(B, preference=5), [1] * 15, net=75)
    fit(B, preference=0.99, affinity="cosine")


@pytest.mark.parametrize(
    ("X", "affinity", "least"), [(B, "euclidean", 4), (B, "cosine", 90), (sim(B), "precomputed", 4)]
)
def test_a_min_similarity_that_nothing_can_reach(X, affinity, least):
    with pytest.warns(UserWarning, match="min_similarity.*sign") as caught:
        labels = AffinityPropagation(affinity=affinity, min_similarity=least).fit_predict(X)
    assert len(set(labels)) == 15
    assert caught[0].filename == __file__


def test_finding_no_near_duplicates_is_no_mistake(fit):
    expect(fit(np.exp(sim(B)), min_similarity=0.999, **PRE), [1] * 15)
    expect(fit(B, affinity="cosine", min_similarity=1), [1] * 15)


@pytest.mark.parametrize(
    "D",
    [
        cdist(B, B),
        cdist(IRIS, IRIS),
        cdist(B, B).round().astype(int),
        1 - cosine_similarity(IRIS),
        1 - cosine_similarity(IRIS.astype("f4")),
    ],
)
def test_distances_passed_as_similarities(D):
    with pytest.warns(UserWarning, match="distance.*negate"):
        AffinityPropagation(**PRE).fit(D)
    AffinityPropagation(**PRE).fit(-D)
    AffinityPropagation(**PRE).fit(np.exp(-D))


@pytest.mark.parametrize("X", [sim(B), pd.DataFrame(sim(B)), scipy.sparse.csr_array(sim(B))])
@pytest.mark.parametrize("affinity", ["euclidean", "cosine"])
def test_similarities_passed_as_features(X, affinity):
    with pytest.warns(UserWarning, match="precomputed"):
        assert len(AffinityPropagation(affinity=affinity).fit(X).labels_) == 15


@pytest.mark.parametrize("X", [rng(0).random((9, 9)), np.eye(9), np.ones((9, 9)), [[0, 1], [1, 0]]])
def test_features_that_happen_to_be_square_get_no_warning(X):
    assert AffinityPropagation().fit(X).converged_


@pytest.mark.parametrize(
    "preference", [[-50, -60], [-5] * 20, [np.nan] + [-5] * 14, np.nan, "median", sim(B)]
)
def test_a_bad_preference(preference):
    with pytest.raises(ValueError, match="preference"):
        AffinityPropagation(preference=preference).fit(B)


def spoilt(X, value):
    X = X.copy()
    X[3, 1] = value
    return X


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        (spoilt(B, np.nan), {}, "NaN"),
        (spoilt(B, np.inf), {}, "infinity"),
        (scipy.sparse.csr_array(spoilt(B, np.nan)), {}, "NaN"),
        (spoilt(B, np.finfo(float).max), {}, "too far"),
        (scipy.sparse.csr_array(spoilt(B, -1e300)), {}, "too far"),
        (np.ma.masked_greater(B, 9), {}, "NaN"),
        (spoilt(sim(B), np.nan), PRE, "NaN"),
        (spoilt(sim(B), np.inf), PRE, "plus infinity"),
        (scipy.sparse.csr_array(spoilt(sim(B), np.nan)), PRE, "NaN"),
        (sim(B)[:, :4], PRE, r"square.*\(15, 4\)"),
        (pd.DataFrame(sim(B)).iloc[:, ::-1], PRE, "different orders"),
        (np.empty((0, 2)), {}, "0 sample"),
        (np.empty((0, 0)), PRE, "0 sample"),
        (np.empty((3, 0)), {}, "0 feature"),
        ([], {}, "2D"),
        ([1, 2, 3], {}, "2D"),
        (np.zeros((2, 2, 2)), {}, "dim 3"),
        ([["a", "b"]], {}, "string"),
        (B + 1j, {}, "Complex"),
    ],
)
def test_bad_input(X, options, cause):
    with pytest.raises(ValueError, match=cause):
        AffinityPropagation(**options).fit(X)


BAD = {
    "damping": [1, -0.1, "high", None, np.nan],
    "max_iter": [0, 2.5],
    "convergence_iter": [0, None],
    "quantile": [-0.1, None],
    "min_similarity": [np.nan, np.inf, "0.9"],
    "polish": ["yes"],
    "stop": ["never", 0, -1e-6, True],
    "backend": ["gpu", None],
    "n_jobs": [0, 1.5],
    "affinity": ["euclid", None],
    "random_state": [-1, "a"],
}


@pytest.mark.parametrize(("name", "value"), [(name, v) for name in BAD for v in BAD[name]])
def test_a_bad_parameter(name, value):
    with pytest.raises(ValueError, match=name):
        AffinityPropagation(**{name: value}).fit(B)


def test_a_job_that_cannot_fit_is_refused_with_its_bytes():
    with pytest.raises(MemoryError, match=r"needs 4,320,000,000,000 bytes.*backend='cpu'"):
        AffinityPropagation(backend="numpy").fit(np.arange(300_000.0)[:, None])
    with pytest.raises(MemoryError, match=r"needs [\d,]+ bytes.*damping"):
        AffinityPropagation(damping=1 - 1e-9, preference=-1).fit(np.arange(2000.0)[:, None])


def test_a_failed_fit_leaves_no_stale_result():
    model = AffinityPropagation().fit(B)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(spoilt(B, np.nan))
    with pytest.raises(NotFittedError):
        model.predict(B)
    assert not hasattr(model, "net_similarity_")
