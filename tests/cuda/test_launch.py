from typing import Any, NamedTuple

import numpy as np
import pytest

from gpuap.backends.cuda import launch
from gpuap.backends.cuda.launch import Program, blocks, load
from tests.emulator import counters
from tests.emulator.nvrtc import compile_kernels

SOURCE = """
using Index = long long;
#define Count unsigned

struct Shift { bool on; double by; };
struct Rows {
    static constexpr int UNUSED = 3;
    short tag;
    const T* __restrict__ values, *weights;  // weights may be null; so (a, b) is no parameter
    __device__ T at(Index i) const {
        if (weights) { return values[i] * weights[i]; }
        return values[i];
    }
    Shift shift;
    int n, step;
};

/* __global__ void scale(int wrong) {} */
extern "C" __global__ void __launch_bounds__(64)
scale(const T *__restrict__ x, Count n, T factor, T* out) {
    Index i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = factor * x[i] + OFFSET;
}

extern "C" __global__ void gather(const Rows rows, Index first, T* out) {
    int i = threadIdx.x;
    T shift = rows.shift.on ? rows.shift.by : 0;
    if (i < rows.n) out[i] = rows.at(first + i * rows.step) + shift + rows.tag;
}
"""
PROGRAM = Program(SOURCE, T=np.float32, OFFSET=1)


class Shift(NamedTuple):
    on: bool
    by: float


class Rows(NamedTuple):
    values: Any
    weights: Any = None
    n: int = 3
    step: int = 2
    tag: int = 100
    shift: Shift = Shift(True, 0.5)


@pytest.mark.parametrize("dtype", [np.float32, np.dtype("float64")])
def test_defines_specialise_a_kernel_and_python_scalars_are_cast(cupy, dtype):
    x, out = cupy.arange(100, dtype=dtype), cupy.empty(100, dtype)
    Program(SOURCE, T=dtype, OFFSET=True).launch("scale", blocks(100, 64), 64, x, 100, 3, out)
    np.testing.assert_array_equal(out.get(), 3 * np.arange(100) + 1)


def test_a_named_tuple_is_passed_as_the_struct_with_its_field_names(cupy):
    x, out = cupy.arange(8, dtype="f4"), cupy.empty(3, "f4")
    PROGRAM.launch("gather", 1, 32, Rows(x), 1, out)
    assert out.tolist() == [101.5, 103.5, 105.5]
    PROGRAM.launch("gather", 1, 32, Rows(x, weights=x, shift=Shift(False, 9)), 1, out)
    assert out.tolist() == [101, 109, 125]


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda x: (x.get(), 4, 1.0), TypeError, "scale: x must be a CuPy array"),
        (lambda x: (x.astype("f8"), 4, 1.0), TypeError, "dtype float32, not float64"),
        (lambda x: (x[::2], 4, 1.0), ValueError, "C-contiguous"),
        (lambda x: (x[0], 1, 1.0), ValueError, "0-d"),
        (lambda x: (x, 4.0, 1.0), TypeError, "n must be a host scalar"),
        (lambda x: (x, 2**32, 1.0), OverflowError, "does not fit uint32"),
        (lambda x: (x, np.int64(-1), 1.0), OverflowError, "does not fit uint32"),
        (lambda x: (x, 4, x[0]), TypeError, "factor must be a host scalar"),
        (lambda x: (x, 4), TypeError, r"takes \(x, n, factor, out\)"),
    ],
)
def test_a_wrong_argument_is_refused(cupy, spoil, error, message):
    x = cupy.zeros(8, "f4")
    with pytest.raises(error, match=message):
        PROGRAM.launch("scale", 1, 64, *spoil(x), x)


def test_a_struct_is_checked_field_by_field(cupy):
    x = cupy.zeros(8, "f4")
    with pytest.raises(TypeError, match=r"rows\.weights must have dtype float32"):
        PROGRAM.launch("gather", 1, 32, Rows(x, weights=x.astype(int)), 0, x)
    with pytest.raises(TypeError, match="NamedTuple of"):
        PROGRAM.launch("gather", 1, 32, Shift(True, 1), 0, x)


def test_a_launch_goes_to_the_current_card_and_stream(emulator):
    on_first = emulator.zeros(8, "f4")
    with emulator.cuda.Device(1), emulator.cuda.Stream() as stream:
        x = emulator.zeros(8, "f4")
        PROGRAM.launch("scale", 1, 64, x, 8, 1, x)
        with pytest.raises(ValueError, match="x is on device 0, not on device 1"):
            PROGRAM.launch("scale", 1, 64, on_first, 8, 1, x)
    assert counters.streams == {(1, stream.ptr): 1}
    assert counters.waits == 0


def test_an_empty_grid_launches_nothing(emulator):
    x = emulator.zeros(0, "f4")
    PROGRAM.launch("scale", (3, blocks(0, 64)), 64, x, 0, 1, x)
    assert counters.launches == 0


@pytest.mark.parametrize(
    ("before", "parameter", "message"),
    [
        ("", "long n", "type long"),
        ("", "float** x", "not a number, pointer or struct"),
        ("struct S { int a[2]; };", "S s", "not a number, pointer or struct"),
        ("struct S { int a; };", "S* s", "must point to numbers"),
        ("struct S {\n#if A\nint a;\n#endif\n};", "S s", "preprocessor"),
        ("#if A\ntypedef int T;\n#else\ntypedef float T;\n#endif", "T x", "2 versions"),
    ],
)
def test_a_signature_that_cannot_be_checked_is_refused(before, parameter, message):
    program = Program(f'{before}\nextern "C" __global__ void kernel({parameter}) {{}}')
    with pytest.raises(TypeError, match=message):
        program.signature("kernel")


def test_files_are_joined_in_order_and_loaded_once(cupy, tmp_path, monkeypatch):
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels/twice.cuh").write_text("__device__ T twice(T x) { return 2 * x; } // end")
    (tmp_path / "kernels/apply.cu").write_text(
        'extern "C" __global__ void apply(T* x) { *x = twice(*x); }'
    )
    monkeypatch.setattr(launch.resources, "files", lambda package: tmp_path)
    program, x = load("twice.cuh", "apply.cu", T=np.int32), cupy.full(1, 21, np.int32)
    program.launch("apply", 1, 1, x)
    assert x.item() == 42
    assert load("twice.cuh", "apply.cu", T=np.int32) is program


@pytest.mark.usefixtures("real_cupy_installed")
def test_a_struct_is_laid_out_as_nvrtc_lays_it_out():
    size = PROGRAM.signature("gather")[0].dtype.itemsize
    usage = compile_kernels(f"{PROGRAM.source} static_assert(sizeof(Rows) == {size});", [75])
    assert set(usage[75]) == {"scale", "gather"}
