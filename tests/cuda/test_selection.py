"""Which backend runs, on which card, and what happens when a GPU cannot be used."""

import shutil
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuap import AffinityPropagation
from gpuap.backends import selection
from gpuap.backends.cuda import gpu_obstacle
from gpuap.backends.cuda.device import current_pool
from gpuap.sources import Points
from tests.backends.engines import blobs
from tests.emulator import counters, machine
from tests.emulator.runtime import CUDARuntimeError

X = blobs(40, 4)
QUICK = {"convergence_iter": 10, "damping": 0.7}

pytestmark = pytest.mark.filterwarnings("error")


def chosen(n, choice="auto"):
    source = Points(np.arange(n, dtype=float)[:, None])
    return selection.run_on(choice, 1, lambda open_backend: open_backend(source, np.ones(n)).name)


def failing(error):
    def function(*arguments):
        raise error

    return function


def has_driver(monkeypatch, present):
    monkeypatch.setattr(shutil, "which", lambda name: name if present else None)


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    has_driver(monkeypatch, False)


def test_auto_takes_numpy_for_small_inputs_and_then_the_gpu(cupy):
    assert [chosen(selection.SMALL - 1), chosen(selection.SMALL)] == ["numpy", "cuda"]


def test_auto_quietly_takes_the_cpu_where_there_is_no_gpu(no_cupy):
    assert chosen(selection.SMALL) == "cpu"


def test_a_hidden_gpu_gives_no_warning(emulator, monkeypatch):
    has_driver(monkeypatch, True)
    monkeypatch.setattr(emulator.cuda.runtime, "getDeviceCount", failing(CUDARuntimeError(100)))
    assert chosen(selection.SMALL) == "cpu"


def test_a_gpu_without_cupy_gives_a_warning(no_cupy, monkeypatch):
    has_driver(monkeypatch, True)
    with pytest.warns(UserWarning, match=r"CPU is used instead. CuPy is not installed.*\[cuda13]"):
        assert chosen(selection.SMALL) == "cpu"


@pytest.mark.parametrize(
    ("owner", "name", "error", "reason"),
    [
        ("cupy.cuda.runtime", "getDeviceCount", CUDARuntimeError(35), "error 35.*Update the"),
        ("cupy", "ones", ImportError("libnvrtc.so.13 is missing"), "libnvrtc.so.13.*Install"),
        ("cupy", "ones", MemoryError(), "no free memory"),
    ],
)
def test_an_unusable_gpu_gives_a_warning_or_an_error_with_the_reason(
    emulator, monkeypatch, owner, name, error, reason
):
    monkeypatch.setattr(sys.modules[owner], name, failing(error))
    with pytest.warns(UserWarning, match=reason):
        assert chosen(selection.SMALL) == "cpu"
    with pytest.raises(RuntimeError, match=reason):
        chosen(10, "cuda")


def test_asking_for_cuda_without_it_says_what_to_install(no_cupy):
    with pytest.raises(RuntimeError, match=r"pip install 'gpuap\[cuda13]'"):
        AffinityPropagation(backend="cuda").fit(X)


def test_a_card_that_is_not_there_is_refused(emulator):
    assert gpu_obstacle(1) is None
    with pytest.raises(RuntimeError, match="no card 2: CUDA finds 2"):
        AffinityPropagation(backend="cuda:2").fit(X)


def test_a_fit_keeps_to_the_chosen_card_and_the_callers_stream(emulator):
    with emulator.cuda.Device(1):
        stream = emulator.cuda.Stream().use()
    model = AffinityPropagation(backend="cuda:1", **QUICK).fit(X)
    assert set(counters.streams) == {(1, stream.ptr)}
    assert emulator.cuda.runtime.getDevice() == 0
    assert machine.used == [0, 0]  # the model holds nothing there
    assert_array_equal(model.labels_, AffinityPropagation(**QUICK).fit(X).labels_)


def test_memory_is_counted_in_the_callers_pool(real_cupy_installed):
    import cupy

    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        assert current_pool() is pool
    with cupy.cuda.using_allocator(None):
        assert current_pool() is cupy.get_default_memory_pool()


def test_a_small_pool_shortens_the_lists_and_changes_no_result(emulator):
    data, peaks = blobs(200, 4), []
    expected = AffinityPropagation(**QUICK).fit(data)
    for limit in (0, 1_300_000):
        emulator.get_default_memory_pool().set_limit(limit)
        counters.reset()
        model = AffinityPropagation(backend="cuda", **QUICK).fit(data)
        assert model.n_iter_ == expected.n_iter_
        assert_array_equal(model.labels_, expected.labels_)
        peaks.append(counters.peak_bytes)
    assert peaks[1] <= 1_300_000 < peaks[0]


@pytest.mark.parametrize(("memory", "cause"), [(2**14, "allocating"), (2**20, "job needs")])
def test_a_job_that_cannot_fit_says_so_and_releases_its_memory(emulator, memory, cause):
    machine.memory = memory
    with pytest.raises(MemoryError, match=f"{cause} [0-9,]+ bytes.*backend='cpu'") as caught:
        AffinityPropagation(backend="cuda", damping=0.99).fit(X)
    assert caught.value.__context__ is None
    assert machine.used == [0, 0]
