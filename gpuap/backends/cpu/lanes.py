"""A tile's worth of float64 values as one value, which LLVM keeps in vector registers.

Left to itself, LLVM vectorises short loops over arrays unreliably. In arithmetic, a number stands
for lanes that all hold it. A mask is an integer with one bit a lane.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from gpuap.backends.listed.structs import TILE

# Adding this to a smaller, positive float leaves that, rounded to a whole number, in the low bits.
MAGIC = 2.0**52
MAGIC_BITS = int(np.float64(MAGIC).view(np.int64))

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FLOATS, _WHOLES = ir.VectorType(ir.DoubleType(), TILE), ir.VectorType(_I64, TILE)


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line. NumPy's do not, which halves the speed of loads."""
    buffer = np.empty(array.nbytes + 64, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, buffer, -buffer.ctypes.data % 64)
    copy[...] = array
    return copy


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


LANES = LanesType()
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _splat(builder: Any, value: Any) -> Any:
    kind = ir.VectorType(value.type, TILE)
    one = builder.insert_element(ir.Constant(kind, None), value, _I32(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(_I32, TILE), None))


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, values, **options)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    """Of element `index` of a C-contiguous array, counted flat."""
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _tile_address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    vector = ir.VectorType(context.get_data_type(kind.dtype), TILE)
    return builder.bitcast(_address(context, builder, kind, array, index), vector.as_pointer())


def _binary(emit: Callable, result: Any = LANES) -> Any:
    def operation(typing: Any, x: Any, y: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, *(_lanes(builder, value) for value in values))

        return result(x, y), codegen

    return intrinsic(operation)


def _lanes(builder: Any, value: Any) -> Any:
    return value if value.type == _FLOATS else _splat(builder, value)


def _mask(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(TILE)), _I64)


def _add_bits(builder: Any, x: Any, y: Any) -> Any:
    total = builder.add(builder.bitcast(x, _WHOLES), builder.bitcast(y, _WHOLES))
    return builder.bitcast(total, _FLOATS)


add = _binary(lambda b, x, y: b.fadd(x, y))
subtract = _binary(lambda b, x, y: b.fsub(x, y))
multiply = _binary(lambda b, x, y: b.fmul(x, y))
maximum = _binary(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
minimum = _binary(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
at_least = _binary(lambda b, x, y: _mask(b, b.fcmp_ordered(">=", x, y)), types.int64)
over = _binary(lambda b, x, y: _mask(b, b.fcmp_ordered(">", x, y)), types.int64)
add_bits = _binary(_add_bits)  # as integers, which wrap


@intrinsic
def fma(typing: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z, rounded alike for lanes and for numbers."""
    wide = LANES in (x, y, z)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not wide:
            return _call(builder, "fmuladd.f64", values[0].type, *values)
        return _call(builder, f"fmuladd.v{TILE}f64", _FLOATS, *(_lanes(builder, v) for v in values))

    return (LANES if wide else types.float64)(x, y, z), codegen


@intrinsic
def select(typing: Any, mask: Any, x: Any, y: Any) -> Any:
    """x in the lanes of the mask, and y in the others."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.trunc(values[0], ir.IntType(TILE))
        flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), TILE))
        return builder.select(flags, _lanes(builder, values[1]), _lanes(builder, values[2]))

    return LANES(types.int64, x, y), codegen


@intrinsic
def total(typing: Any, x: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, zero = f"vector.reduce.fadd.v{TILE}f64", ir.DoubleType()(0)
        return _call(builder, name, zero.type, zero, values[0], fastmath=("reassoc",))

    return types.float64(x), codegen


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The values from flat `index` on. Those of an int64 array keep their bits."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(_tile_address(context, builder, array, *values), align=4)
        convert = builder.fpext if array.dtype == types.float32 else builder.bitcast
        return convert(value, _FLOATS)

    return LANES(array, types.int64), codegen


@intrinsic
def store(typing: Any, array: Any, index: Any, x: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[2], _WHOLES if array.dtype == types.int64 else _FLOATS)
        builder.store(bits, _tile_address(context, builder, array, *values[:2]), align=8)

    return types.void(array, types.int64, x), codegen


@intrinsic
def lowest_lane(typing: Any, mask: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), codegen


@intrinsic
def claim(typing: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add to an int64 counter that other threads share, and return what it held."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, counters, *values[:2])
        return builder.atomic_rmw("add", address, values[2], "monotonic")

    return types.int64(counters, types.int64, types.int64), codegen


@intrinsic
def out_of_line(typing: Any) -> Any:
    """Keep the calling function from being inlined."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.function.attributes.add("noinline")

    return types.void(), codegen


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to read a cache line. Any index is safe."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, array, *values), cgutils.voidptr_t)
        _call(builder, "prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.void(array, types.int64), codegen
