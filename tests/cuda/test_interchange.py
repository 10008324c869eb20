"""Other libraries' arrays, played by mocks that keep to what PyTorch and JAX document."""

import sys

import numpy as np
import pyarrow
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from gpuap import AffinityPropagation, BoxClustering
from gpuap.arrays import to_device
from gpuap.interchange import adopted, card_of
from gpuap.similarity import neighbor_graph
from tests.backends.engines import blobs
from tests.emulator import counters

X = blobs(40, 4).round()  # exact in every type
QUICK = {"convergence_iter": 10, "damping": 0.7}


class Foreign:
    """Holds a CuPy or a NumPy array, and claims to be of type `name`."""

    def __init__(self, values, name="float32", requires_grad=False):
        self.values, self.shape, self.requires_grad = values, values.shape, requires_grad
        self.dtype = name

    def __len__(self):
        return len(self.values)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()

    def __dlpack__(self, **options):
        return self._readable().__dlpack__(**options)

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self._readable(), dtype)

    def _readable(self):
        if self.requires_grad or "bfloat" in self.dtype:
            raise BufferError("This array cannot be exported")
        return self.values


class Tensor(Foreign):
    def detach(self):
        return Tensor(self.values, self.dtype)

    def float(self):
        return Tensor(self.values.astype(np.float32), "torch.float32", self.requires_grad)


class JaxArray(Foreign):
    def astype(self, dtype):
        return JaxArray(self.values.astype(dtype), np.dtype(dtype).name)


KINDS = {
    "tensor": lambda values: Tensor(values, "torch.float32"),
    "half": lambda values: Tensor(values.astype(np.float16), "torch.float16"),
    "bfloat16 with a gradient": lambda values: Tensor(values, "torch.bfloat16", True),
    "jax": JaxArray,
    "jax bfloat16": lambda values: JaxArray(values, "bfloat16"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_device_array_is_fitted_on_the_device_and_gives_numpy_results(cupy, kind):
    data = KINDS[kind](cupy.asarray(X, np.float32))
    model, expected = (AffinityPropagation(**QUICK).fit(given) for given in (data, X))
    assert model.backend_ == "cuda"
    for got, want in [
        (model.labels_, expected.labels_),
        (model.cluster_centers_, expected.cluster_centers_),
        (model.predict(data), expected.predict(X)),
    ]:
        assert type(got) is np.ndarray
        assert_array_equal(got, want)


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_passes_through_the_host(emulator, kind):
    data = KINDS[kind](emulator.asarray(X, np.float32))
    counters.reset()
    result = adopted(data)
    assert (counters.bytes_to_host, counters.bytes_to_device, result.dtype) == (0, 0, np.float32)
    assert emulator.shares_memory(result, data.values) == data.dtype.endswith("32")


def test_a_host_tensor_needs_no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    data = Tensor(X, "torch.bfloat16", requires_grad=True)
    assert_array_equal(np.asarray(adopted(data)), X)


def test_without_cupy_the_message_names_the_extra(emulator, monkeypatch):
    data = JaxArray(emulator.asarray(X))
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ImportError, match=r"JaxArray on a GPU.*gpuap\[cuda13]"):
        AffinityPropagation().fit(data)


def test_arrow_arrays_are_not_taken_for_tensors():
    weights, seeds = np.arange(40.0), ["a", "b", *[None] * 38]
    model = AffinityPropagation(**QUICK).fit(X, None, *map(pyarrow.array, (weights, seeds)))
    expected = AffinityPropagation(**QUICK).fit(X, None, weights, seeds)
    assert_array_equal(model.labels_, expected.labels_)


def test_boxes_take_a_tensor(cupy):
    table = np.zeros((12, 14))
    table[2:7, 3:9] = 5
    model = BoxClustering(1, refit=False).fit(Tensor(cupy.asarray(table), "torch.bfloat16", True))
    assert [part.tolist() for part in model.get_indices(0)] == [[*range(2, 7)], [*range(3, 9)]]


@pytest.mark.parametrize("affinity", ["euclidean", "precomputed"])
def test_a_sparse_cupy_matrix_gives_cupy_results(cupy, affinity):
    points = blobs(40, 4)
    data = scipy.sparse.csr_array(points) if affinity == "euclidean" else neighbor_graph(points, 9)
    model = AffinityPropagation(affinity=affinity, backend="cuda", **QUICK).fit(to_device(data))
    expected = AffinityPropagation(affinity=affinity, **QUICK).fit(data)
    assert_array_equal(model.labels_.get(), expected.labels_)
    assert_array_equal(model.predict(to_device(data)).get(), expected.predict(data))


def test_the_current_card_is_the_named_one_or_else_the_arrays(emulator):
    with emulator.cuda.Device(1):
        array, sparse = emulator.asarray(X), to_device(scipy.sparse.csr_array(X))
    for data, backend, card in [
        *[(data, "auto", 1) for data in (array, sparse, Tensor(array))],
        (array, "cuda:0", 0),
        (emulator.asarray(X), "cuda:1", 1),
        (X, "auto", 0),
    ]:
        with card_of(data, backend):
            assert emulator.cuda.runtime.getDevice() == card
    with pytest.raises(RuntimeError, match="no card 2"):
        card_of(array, "cuda:2")


@pytest.mark.parametrize("wrap", [Tensor, lambda array: array], ids=["tensor", "cupy"])
@pytest.mark.parametrize(("backend", "card"), [("auto", 1), ("cuda:0", 0)])
def test_a_strided_array_of_another_card_is_fitted(emulator, wrap, backend, card):
    with emulator.cuda.Device(1):
        data = wrap(emulator.asarray(X)[:, ::2])
    model = AffinityPropagation(backend=backend, **QUICK).fit(data)
    assert {used for used, _ in counters.streams} == {card}
    expected = AffinityPropagation(**QUICK).fit(X[:, ::2])
    assert model.net_similarity_ == expected.net_similarity_
    assert model.score(data) == expected.score(X[:, ::2])
