"""The emulator is only worth its strictness, so these tests show that it catches faults."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse

from gpuap.arrays import array_module, is_sparse, on_device, to_host
from tests.emulator import KernelError, counters, emulated, machine
from tests.emulator.conformance import differences
from tests.emulator.nvrtc import ARCHITECTURES, NvrtcError, compile_kernels

SOUND = """
#define KERNEL extern "C" __global__ void
template <class T> __device__ T warp_sum(T x) {
    for (int d = 16; d; d /= 2) x += __shfl_down_sync(~0u, x, d);
    return x;
}
KERNEL __launch_bounds__(128) total(const double* x, int n, unsigned long long* sum) {
    __shared__ long long partial[4];
    const int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
    const long long part = warp_sum(i < n ? __double2ll_rn(__dmul_rn(x[i], 1024)) : 0);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = part;
    __syncthreads();
    if (threadIdx.x < 4) atomicAdd(sum, (unsigned long long)partial[threadIdx.x]);
}
KERNEL reverse(float* x) {
    extern __shared__ float tile[];
    const int i = threadIdx.y * blockDim.x + threadIdx.x;
    tile[i] = x[i];
    __syncthreads();
    x[i] = tile[blockDim.x * blockDim.y - 1 - i];
}
KERNEL lanes(double* out) {
    const int lane = threadIdx.x;
    out += 8 * lane;
    out[0] = __shfl_sync(~0u, 0.5 * lane, 3, 8);
    out[1] = __shfl_up_sync(~0u, 1.0f * lane, 2);
    out[2] = __shfl_xor_sync(~0u, lane, 5);
    out[3] = __popc(__ballot_sync(~0u, lane % 3 == 0) & ((1u << lane) - 1));
    const unsigned half = lane < 16 ? 0xffffu : 0xffff0000u;
    out[4] = __any_sync(half, lane == 20);
    out[5] = __all_sync(half, lane != 20);
    out[6] = __syncthreads_count(lane < 7);
    if (lane >= 10) return;
    out[7] = __ffs(__ballot_sync(~0u, lane > 4));
}
KERNEL extremes(const long long* x, long long* out, int* lock) {
    atomicMax(out, x[threadIdx.x]);
    atomicMin(out + 1, x[threadIdx.x]);
    if (atomicCAS(lock, 0, 1) == 0) atomicAdd(lock + 1, 1);
}
"""
FAULTY = """
#define KERNEL extern "C" __global__ void
KERNEL poke(int* x, long long at) { x[at] = 1; }
KERNEL misaligned(int* x, long long at) { *(int4*)(x + at) = make_int4(1, 2, 3, 4); }
KERNEL overrun(int* x, long long at) { __shared__ int tile[4]; *x = tile[at]; }
KERNEL overrun_dynamic(int* x, long long at) { extern __shared__ int room[]; room[at] = 1; }
KERNEL deadlock(int* x, long long at) { if (threadIdx.x) __syncthreads(); else __syncwarp(); }
KERNEL divergent(int* x, long long at) {
    if (threadIdx.x) __syncthreads();
    else __syncthreads();
}
KERNEL __launch_bounds__(2 * 16, 1) bounded(int* x, long long at) {}
KERNEL peek(int* x, long long at) { *x = x[at]; }
KERNEL unset(int* x) { __shared__ int a, b[2]; x[blockIdx.x] = b[1]; a = b[1] = 0; }
KERNEL arrival(int* next, int* order) {
    order[atomicAdd(next, 1)] = blockIdx.x * blockDim.x + threadIdx.x;
}
"""


def test_a_block_reduction_ends_in_one_exact_sum(cupy):
    x, total = np.random.default_rng(0).normal(size=700), cupy.zeros(1, np.uint64)
    cupy.RawKernel(SOUND, "total")((3, 2), (128,), (cupy.asarray(x), np.int32(700), total))
    assert total.view(np.int64).item() == np.rint(1024 * x).sum()


def test_a_barrier_orders_dynamic_shared_memory(cupy):
    x = cupy.arange(90, dtype=np.float32)
    cupy.RawModule(code=SOUND).get_function("reverse")((1,), (30, 3), (x,), shared_mem=360)
    assert x.tolist() == list(range(89, -1, -1))


def test_shuffles_and_votes_follow_their_definitions(cupy):
    out, lane = cupy.zeros((32, 8)), np.arange(32)
    cupy.RawKernel(SOUND, "lanes")((1,), (32,), (out,))
    expected = [
        (lane // 8 * 8 + 3) / 2,
        np.where(lane < 2, lane, lane - 2),
        lane ^ 5,
        (lane + 2) // 3,
        lane >= 16,
        lane < 16,
        np.full(32, 7),
        6 * (lane < 10),
    ]
    np.testing.assert_array_equal(out.get().T, expected)


def test_atomics(cupy):
    x, out, lock = cupy.arange(-20, 30) << 40, cupy.zeros(2, np.int64), cupy.zeros(2, np.int32)
    cupy.RawKernel(SOUND, "extremes")((2,), (50,), (x, out, lock))
    assert (out.tolist(), lock.tolist()) == ([29 << 40, -20 << 40], [1, 1])


@pytest.mark.parametrize(
    ("name", "at", "message"),
    [
        ("poke", 8, "illegal address"),
        ("peek", 8, "illegal address"),
        ("poke", -1, "outside a buffer of 32 bytes"),
        ("poke", 2**55, "illegal address"),
        ("poke", np.int32(0), "argument 1 is i4, but the kernel takes i8"),
        ("poke", 0.0, "argument 1 is f8"),
        ("misaligned", 1, "misaligned address on line 4"),
        ("overrun", 4, "out of bounds on line 5"),
        ("overrun_dynamic", 0, "dynamic shared memory"),
        ("bounded", 0, "launch bounds"),
        ("deadlock", 0, "deadlock"),
        ("divergent", 0, "different barriers"),
    ],
)
def test_a_faulty_kernel_raises_and_the_next_launch_works(emulator, name, at, message):
    x = emulator.zeros(8, np.int32)
    with pytest.raises(KernelError, match=message):
        emulator.RawKernel(FAULTY, name)((2,), (64,), (x, at))
    emulator.RawKernel(FAULTY, "poke")((2,), (64,), (x, 7))
    assert x[7] == 1


def test_fresh_memory_is_garbage(emulator):
    x = emulator.zeros(3, np.int32)
    emulator.RawKernel(FAULTY, "unset")((3,), (1,), (x,))
    assert x.min() > 10**9
    assert emulator.empty(3, np.int32).min() > 10**9
    assert emulator.isnan(emulator.empty(3)).all()


def test_blocks_and_threads_run_in_random_order(emulator):
    order = emulator.empty(512, np.int32)
    emulator.RawKernel(FAULTY, "arrival")((8,), (64,), (emulator.zeros(1, np.int32), order))
    assert sorted(order.tolist()) == list(range(512))
    assert (emulator.diff(order[::64] // 64) < 0).any()
    assert (emulator.diff(order[:64]) < 0).any()


@pytest.mark.parametrize("source", ["#include <math.h>", "__device__ float x = INFINITY;"])
def test_what_nvrtc_lacks_is_lacking(emulator, source):
    with pytest.raises(emulator.cuda.compiler.CompileException):
        emulator.RawModule(code=source).compile()


def test_an_elementwise_kernel_broadcasts_and_indexes_raw_arrays(cupy):
    kernel = cupy.ElementwiseKernel(
        "T x, T y, raw int64 table", "T z", "z = x * y + table[_ind.size() - 1 - i]", "mix"
    )
    x = cupy.arange(6.0).reshape(2, 3)
    assert kernel(x, x[0], cupy.arange(6)).tolist() == [[5, 5, 7], [2, 5, 10]]
    assert kernel(x.T, 2, cupy.zeros(6, np.int64)).tolist() == [[0, 6], [2, 8], [4, 10]]
    with pytest.raises(TypeError, match="mismatched"):
        kernel(x, x.astype(np.float32), cupy.arange(6))


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: (1 - x.T @ x) / np.float64(2) ** x[0],
        lambda xp, x: xp.where(np.float64(0) < x, x, -xp.inf).max(axis=1, keepdims=True),
        lambda xp, x: xp.take_along_axis(x, xp.argsort(x, axis=1), 1).cumsum(1),
        lambda xp, x: xp.unique(x.argmax(1), return_inverse=True)[1],
        lambda xp, x: xp.bincount(xp.nonzero(x > 0)[1], minlength=6),
        lambda xp, x: xp.searchsorted(xp.sort(x[x > 0]), x[:, 0], side="right"),
        lambda xp, x: xp.einsum("ij,ij->i", x, x) + xp.linalg.norm(x, axis=1),
        lambda xp, x: xp.concatenate([xp.arange(2, 6), xp.full(2, x[0, 0])]).astype("f4"),
        lambda xp, x: xp.repeat(x[:, 0], xp.arange(5)).clip(max=0),
        lambda xp, x: xp.partition(x.ravel(), 7)[7] + np.sum(np.abs(x)),
        lambda xp, x: xp.add.at(x[0], xp.asarray([1, 1, 2]), x[1, :3]) or x,
        lambda xp, x: x.__setitem__(xp.asarray([3, 0]), x[1:3] * 2) or xp.maximum(x, 0, out=x),
    ],
)
def test_array_calls_agree_with_numpy(cupy, call):
    x = np.random.default_rng(0).normal(size=(5, 4))
    result, expected = call(cupy, cupy.asarray(x)), call(np, x)
    assert array_module(result) is cupy
    np.testing.assert_allclose(to_host(result), expected, strict=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: x + np.ones(3),
        lambda xp, x: np.ones(3) + x,
        lambda xp, x: x[np.arange(2)],
        lambda xp, x: x.__setitem__(slice(None), np.ones(3)),
        lambda xp, x: xp.concatenate([x, np.ones(3)]),
        lambda xp, x: xp.sum([1, 2]),
        lambda xp, x: np.asarray(x),
        lambda xp, x: np.ones(3)[x],
        lambda xp, x: xp.zeros(x[1]),
        lambda xp, x: x[: x[1]],
        lambda xp, x: x.max(initial=0),
    ],
)
def test_host_and_device_values_do_not_mix(emulator, call):
    with pytest.raises((TypeError, IndexError)):
        call(emulator, emulator.arange(3))


def test_sparse_products_agree_with_scipy(cupy):
    import cupyx.scipy.sparse

    host = scipy.sparse.random(6, 5, density=0.5, format="csr", random_state=0)
    dense, matrix = host.toarray(), cupyx.scipy.sparse.csr_matrix(host)
    assert is_sparse(matrix)
    assert on_device(matrix.indptr)
    for product in (
        (matrix @ matrix.T).toarray(),
        matrix.tocoo() @ cupy.asarray(dense.T),
        cupy.asarray(dense) @ matrix.tocsc().T,
    ):
        np.testing.assert_allclose(product.get(), dense @ dense.T)
    matrix.data *= 2
    np.testing.assert_array_equal(to_host(matrix[1:3]).toarray(), 2 * dense[1:3])
    np.testing.assert_allclose(matrix.sum(axis=1).get(), 2 * dense.sum(axis=1, keepdims=True))


def test_waits_and_copies_are_counted(emulator):
    x = emulator.asarray(np.ones(10))
    total = (x * x).sum()
    assert (counters.bytes_to_device, counters.operations, counters.waits) == (80, 2, 0)
    assert float(total) == len(x[x > 0])
    assert (counters.bytes_to_host, counters.waits) == (8, 2)


def test_memory_runs_out_and_comes_back(emulator):
    machine.memory = 4096
    view = emulator.zeros(3072, np.uint8)[5:]
    assert emulator.cuda.runtime.memGetInfo() == (1024, 4096)
    with pytest.raises(emulator.cuda.memory.OutOfMemoryError):
        view + 1
    del view
    assert emulator.get_default_memory_pool().used_bytes() == 0


def test_cards_keep_their_arrays_apart(emulator):
    x = emulator.ones(3)
    with emulator.cuda.Device(1):
        with pytest.raises(ValueError, match="on device 0"):
            x + 1
        assert (emulator.asarray(x) + 1).device.id == 1
    with pytest.raises(emulator.cuda.runtime.CUDARuntimeError):
        emulator.cuda.Device(2).use()


def test_dlpack_shares_memory_and_pickling_copies_it(cupy):
    x = cupy.zeros(3)
    copied = pickle.loads(pickle.dumps(x))
    cupy.from_dlpack(x)[1] = 5
    assert (x.tolist(), copied.tolist()) == ([0, 5, 0], [0, 0, 0])


def test_the_stand_in_leaves_no_trace():
    before = sys.modules.get("cupy"), sys.modules.get("cupyx")
    with emulated() as stand_in:
        assert sys.modules["cupy"] is stand_in
    assert (sys.modules.get("cupy"), sys.modules.get("cupyx")) == before


@pytest.mark.usefixtures("real_cupy_installed")
def test_the_stand_in_offers_only_what_cupy_has(pytestconfig):
    command = [sys.executable, "-m", "tests.emulator.conformance"]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert (run.stdout, run.returncode) == ("", 0), run.stderr


def test_the_comparison_notices_invented_names_and_parameters():
    class Real:
        def sort(a, axis=-1, kind=None): ...

    def sort(a, kind=None, *, axis=-1, stable=False): ...

    assert list(differences("sort", sort, Real)) == ["sort(kind)", "sort(stable)"]
    assert list(differences("shuffle", sort, Real)) == ["shuffle"]


@pytest.mark.usefixtures("real_cupy_installed")
def test_nvrtc_reports_registers_spills_and_errors():
    usage = compile_kernels(SOUND)
    for architecture in ARCHITECTURES:
        assert set(usage[architecture]) == {"total", "reverse", "lanes", "extremes"}
        assert all(k.registers and not k.spilled_bytes for k in usage[architecture].values())

    crowded = """extern "C" __global__ void __launch_bounds__(1024) crowded(volatile double* x) {
        double held[64];
        _Pragma("unroll") for (int i = 0; i < 64; i++) held[i] = x[i];
        _Pragma("unroll") for (int i = 0; i < 64; i++) x[i] = held[63 - i];
    }"""
    assert compile_kernels(crowded, [90])[90]["crowded"].spilled_bytes > 0
    with pytest.raises(NvrtcError, match="INFINITY"):
        compile_kernels("__device__ float x = INFINITY;", [75])
