"""What only a real card shows: true concurrency on large inputs, and the real PyTorch and JAX."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from gpuap import AffinityPropagation
from gpuap.backends.cuda import open_cuda
from gpuap.backends.dense import DenseBackend
from gpuap.similarity import neighbor_graph
from gpuap.solve.quantile import quantile
from tests.backends.engines import SOURCES, blobs, source_of
from tests.backends.test_protocol import assert_same_iterates, typical_diagonal

pytestmark = pytest.mark.gpu

N = 12_000
LARGE = {
    "2 features": lambda rng: (rng.random((N, 2)), {}),
    "32 features": lambda rng: (blobs(N, 32), {}),
    "200 float32 features": lambda rng: (blobs(N, 200).astype(np.float32), {"affinity": "cosine"}),
    "haversine": lambda rng: (rng.random((N, 2)), {"affinity": "haversine"}),
    "n_clusters": lambda rng: (blobs(N, 5), {"n_clusters": 40}),
    "sparse features": lambda rng: (scipy.sparse.random_array((N, 300), density=0.05, rng=rng), {}),
    "graph": lambda rng: (neighbor_graph(blobs(N, 5), 20), {"affinity": "precomputed"}),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_several_groups_of_columns_follow_the_textbook(kind):
    source, weights = source_of(kind, 2100), np.ones(2100)
    dense, listed = DenseBackend(source, weights), open_cuda(source, weights)
    assert quantile(listed, 0.5) == pytest.approx(quantile(dense, 0.5), rel=1e-12)
    assert_same_iterates(dense, listed, typical_diagonal(dense), 0.9, 30)


@pytest.mark.parametrize("case", LARGE)
def test_a_large_fit_repeats_exactly_and_agrees_with_the_cpus(case):
    X, options = LARGE[case](np.random.default_rng(0))
    first, second, cpu = (
        AffinityPropagation(backend=backend, **options).fit(X)
        for backend in ("cuda", "cuda", "cpu")
    )
    for result in ("labels_", "exemplar_counts_", "preference_", "net_similarity_"):
        assert_array_equal(getattr(first, result), getattr(second, result))
    assert_allclose(first.net_similarity_, cpu.net_similarity_, 1e-3)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_real_tensor_is_fitted_on_the_device(library, dtype, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # else JAX takes most of the card
    module, X = pytest.importorskip(library), blobs(40, 4).round()  # exact in every type
    if library == "torch":
        data = module.tensor(X, dtype=getattr(module, dtype), device="cuda", requires_grad=True)
    else:
        data = module.numpy.asarray(X, dtype)
    model, expected = (AffinityPropagation().fit(given) for given in (data, X))
    assert (model.backend_, type(model.labels_)) == ("cuda", np.ndarray)
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(model.predict(data), expected.predict(X))
