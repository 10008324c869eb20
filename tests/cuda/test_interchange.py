"""Other libraries' arrays, played by mocks that keep to what PyTorch and JAX document."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuap import AffinityPropagation
from gpuap.interchange import adopted, card_of
from tests.backends.engines import blobs
from tests.emulator import counters

X = blobs(40, 4).round()  # exact in every type
QUICK = {"convergence_iter": 10, "damping": 0.7}


class Type(SimpleNamespace):
    def __str__(self):
        return self.name


class Foreign:
    """Holds a CuPy or a NumPy array, and claims to be of type `name`."""

    def __init__(self, values, name="float32", requires_grad=False):
        self.values, self.shape, self.requires_grad = values, values.shape, requires_grad
        self.dtype = Type(name=name, itemsize=2 if name.endswith("16") else 4)

    def __len__(self):
        return len(self.values)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()

    def __dlpack__(self, **options):
        return self._readable().__dlpack__(**options)

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self._readable(), dtype)

    def _readable(self):
        if self.requires_grad or "bfloat" in self.dtype.name:
            raise BufferError("This array cannot be exported")
        return self.values


class Tensor(Foreign):
    def detach(self):
        return Tensor(self.values, self.dtype.name)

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
    assert emulator.shares_memory(result, data.values) == (data.dtype.itemsize == 4)


def test_a_host_tensor_needs_no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    data = Tensor(X, "torch.bfloat16", requires_grad=True)
    assert_array_equal(np.asarray(adopted(data)), X)


def test_without_cupy_the_message_names_the_extra(emulator, monkeypatch):
    data = JaxArray(emulator.asarray(X))
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ImportError, match=r"JaxArray on a GPU.*gpuap\[cuda13]"):
        AffinityPropagation().fit(data)


def test_an_arrays_card_can_be_made_the_current_one(emulator):
    with emulator.cuda.Device(1):
        array = emulator.asarray(X)
    for data, card in [(array, 1), (Tensor(array), 1), (X, 0), (X.tolist(), 0)]:
        with card_of(data):
            assert emulator.cuda.runtime.getDevice() == card
