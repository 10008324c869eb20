"""Whole fits on the `cuda` backend."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

from gpuap import AffinityPropagation, preference_range
from gpuap.backends.cuda import open_cuda, opening
from gpuap.backends.dense import DenseBackend
from gpuap.similarity import neighbor_graph
from gpuap.sources import Matrix
from tests.backends.engines import blobs, source_of
from tests.backends.test_protocol import typical_diagonal
from tests.emulator import counters
from tests.similarity.test_backends import QUICK, assert_same

pytestmark = pytest.mark.usefixtures("cupy")

X, NEW = np.split(blobs(90, 5), [70])
S = -np.random.default_rng(1).exponential(size=(70, 70))
WEIGHTS = np.random.default_rng(2).integers(4, size=70)
SEEDS = np.r_[0, 0, 1, 2, 2, np.full(65, -1)]
BARS = np.r_[np.inf, np.full(20, -np.inf), np.linspace(-90, -30, 49)]
CASES = {
    "weights": (X, {}, {"sample_weight": WEIGHTS}),
    "seeds": (X, {}, {"seeds": SEEDS}),
    "forced and forbidden": (X, {"preference": BARS}, {}),
    "polishing an early stop": (X, {"max_iter": 3}, {}),
    "no polishing": (X, {"polish": False, "stop": "assignments"}, {}),
    "a tolerance": (X, {"stop": 1e-3}, {}),
    "n_clusters": (X, {"n_clusters": 7}, {}),
    "min_similarity": (X, {"min_similarity": -6}, {}),
    "asymmetric": (S, {"affinity": "precomputed"}, {"sample_weight": WEIGHTS}),
    "graph": (neighbor_graph(X, 8), {"affinity": "precomputed"}, {}),
    "no links": (scipy.sparse.csr_array((5, 5)), {"affinity": "precomputed"}, {}),
    "one point": (X[:1], {}, {}),
    "equal points": (np.ones((40, 3)), {}, {}),
}


def test_iris_gives_the_published_figures():
    iris = load_iris().data
    model = AffinityPropagation(backend="cuda").fit(iris)
    assert (model.backend_, model.n_iter_) == ("cuda", 162)
    assert (model.preference_, model.net_similarity_) == pytest.approx((-5.57, -79.38))
    assert model.cluster_centers_indices_.tolist() == [7, 54, 69, 105, 112, 138]
    model = AffinityPropagation(backend="cuda", quantile=0).fit(iris)
    assert (model.n_iter_, len(model.cluster_centers_indices_)) == (126, 3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("case", CASES)
def test_a_fit_equals_the_textbooks(case):
    data, options, given = CASES[case]
    model, expected = (
        AffinityPropagation(backend=backend, **QUICK, **options).fit(data, **given)
        for backend in ("cuda", "numpy")
    )
    assert model.backend_ == "cuda"
    assert_same(model, expected)


@pytest.mark.parametrize("affinity", ["euclidean", "cosine", "precomputed"])
def test_cupy_input_gives_cupy_results_predictions_and_a_gap(cupy, affinity):
    data, new = (S, S[:9]) if affinity == "precomputed" else (X, NEW)
    expected = AffinityPropagation(affinity=affinity, **QUICK).fit(data)
    model = AffinityPropagation(affinity=affinity, **QUICK).fit(cupy.asarray(data))
    assert model.backend_ == "cuda"
    assert_array_equal(model.labels_.get(), expected.labels_)
    assert_array_equal(model.predict(cupy.asarray(new)).get(), expected.predict(new))
    assert_allclose(model.transform(cupy.asarray(new)).get(), expected.transform(new), 1e-10)
    # Later steps start from exact ties, which each backend may round its own way.
    first, later = (model.optimality_gap(cupy.asarray(data), steps) for steps in (1, 8))
    assert first == pytest.approx(expected.optimality_gap(data, steps=1), rel=1e-6, abs=1e-12)
    assert later <= first


def test_the_preference_range_equals_the_textbooks():
    want = preference_range(X[:30], exact=True, backend="numpy")
    assert preference_range(X[:30], exact=True, backend="cuda") == pytest.approx(want, rel=1e-10)


@pytest.mark.parametrize(("kind", "launches"), [("blobs", 5), ("asymmetric", 5), ("links", 3)])
def test_an_iteration_waits_once_and_copies_a_byte_a_point(emulator, kind, launches):
    n, source = 96, source_of(kind, 96)
    diagonal = typical_diagonal(DenseBackend(source, np.ones(n)))
    run = open_cuda(source, np.ones(n)).messages(diagonal, 0.9, 50.0, 40)
    run.step()
    for _ in range(39):
        counters.reset()
        run.step()
        assert (counters.launches, counters.waits, counters.bytes_to_device) == (launches, 1, 0)
        assert counters.operations <= 1
        assert counters.bytes_to_host <= n + 24


def test_features_on_the_device_never_reach_the_host(emulator):
    wide = emulator.asarray(blobs(40, 2500))
    counters.reset()
    model = AffinityPropagation(**QUICK).fit(wide)
    assert counters.bytes_to_host < wide.nbytes / 10
    assert counters.waits < model.n_iter_ + 60


@pytest.mark.parametrize(("stop", "reads"), [("exemplars", 1), ("assignments", 2), (1e-12, 3)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_whole_fit_reads_only_what_its_stop_rule_needs(emulator, stop, reads):
    waits = []
    for iterations in (10, 20):
        counters.reset()
        AffinityPropagation(backend="cuda", stop=stop, max_iter=iterations, polish=False).fit(X)
        waits.append(counters.waits)
    assert waits[1] - waits[0] == 10 * reads


def test_a_host_matrix_is_uploaded_in_pieces(emulator, monkeypatch):
    monkeypatch.setattr(opening, "UPLOAD_CELLS", 3 * len(S))
    uploaded = opening.on_card(Matrix(S.T)).data
    assert_array_equal(uploaded.get(), S.T)
    assert counters.bytes_to_device == S.nbytes
    assert counters.operations == 24
