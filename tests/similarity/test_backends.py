"""Every measure gives on the fast backends what it gives on the textbook."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.metrics.pairwise import laplacian_kernel

from gpuap import AffinityPropagation, leveraged
from gpuap import similarity as sim
from tests.similarity.oracles import MEASURES, groups

FEW, MANY = groups(rows=30), groups(rows=30, features=24) / 2
GAPPY = np.where(np.random.default_rng(0).random(FEW.shape) < 0.4, np.nan, FEW)
PLACES = np.random.default_rng(0).uniform([-1.5, -3.1], [1.5, 3.1], (90, 2))
QUICK = {"damping": 0.8, "convergence_iter": 20}
NAMES = "euclidean", "manhattan", "cosine", "correlation"
CASES = {
    **{repr(measure): (measure, MANY) for measure in MEASURES},
    **{f"{name}, few features": (name, FEW) for name in NAMES},
    **{f"{name}, sparse": (name, sp.csr_array(MANY)) for name in NAMES},
    "cosine, zero rows": ("cosine", np.vstack([MANY, np.zeros((2, 24))])),
    "exponential, sparse": (sim.Exponential(7), sp.csr_array(MANY)),
    "haversine": ("haversine", PLACES),
    "haversine, a town": (sim.Haversine(6371), 0.8 + PLACES * 1e-4),
    "missing features": (sim.NegativeDistance(2, skip_missing=True), GAPPY),
    "function": (laplacian_kernel, FEW),
}


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    if request.param == "cuda":
        request.getfixturevalue("cupy")
    return request.param


def assert_same(model, expected):
    assert model.preference_ == pytest.approx(expected.preference_, rel=1e-9, abs=1e-12)
    assert model.net_similarity_ == pytest.approx(expected.net_similarity_, rel=1e-9)
    assert model.n_iter_ == expected.n_iter_
    assert_array_equal(
        model.labels_[:, None] == model.labels_, expected.labels_[:, None] == expected.labels_
    )


@pytest.mark.parametrize("case", CASES)
def test_a_fit_equals_the_textbooks(case, backend):
    affinity, X = CASES[case]
    model, expected = (
        AffinityPropagation(affinity=affinity, backend=name, **QUICK).fit(X)
        for name in (backend, "numpy")
    )
    assert model.backend_ == backend
    assert_same(model, expected)


def test_a_leveraged_fit_equals_the_textbooks(backend):
    models = (leveraged(MANY, 0.2, 2, affinity="cosine", backend=b) for b in (backend, "numpy"))
    assert_same(*models)
