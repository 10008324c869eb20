"""A tile's or a cache line's worth of float64 values as one value, in vector registers.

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

LINE = 8

_BIT, _I32, _I64, _FLOAT = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.DoubleType()


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line. NumPy's do not, which halves the speed of loads."""
    buffer = np.empty(array.nbytes + 64, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, buffer, -buffer.ctypes.data % 64)
    copy[...] = array
    return copy


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes({width})")
        self.width = width


register_model(Lanes)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(_FLOAT, kind.width))
)


def _widest(*kinds: Any) -> Lanes:
    """Numbers alone stand for a tile."""
    return next((kind for kind in kinds if isinstance(kind, Lanes)), Lanes(TILE))


def _spread(builder: Any, kind: Lanes, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    vector, zeros = (ir.Constant(ir.VectorType(t, kind.width), None) for t in (value.type, _I32))
    one = builder.insert_element(vector, value, _I32(0))
    return builder.shuffle_vector(one, one, zeros)


def _flags(builder: Any, mask: Any, width: int) -> Any:
    return builder.bitcast(builder.trunc(mask, ir.IntType(width)), ir.VectorType(_BIT, width))


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, values, **options)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    """Of element `index` of a C-contiguous array, counted flat."""
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _vector_address(context: Any, builder: Any, kind: Any, values: Any, width: int) -> Any:
    vector = ir.VectorType(context.get_data_type(kind.dtype), width)
    return builder.bitcast(_address(context, builder, kind, *values[:2]), vector.as_pointer())


def _binary(emit: Callable, result: Any = None) -> Any:
    def operation(typing: Any, x: Any, y: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, *(_spread(builder, _widest(x, y), value) for value in values))

        return (result or _widest(x, y))(x, y), codegen

    return intrinsic(operation)


def _mask(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), _I64)


def _add_bits(builder: Any, x: Any, y: Any) -> Any:
    wholes = ir.VectorType(_I64, x.type.count)
    total = builder.add(builder.bitcast(x, wholes), builder.bitcast(y, wholes))
    return builder.bitcast(total, x.type)


def _reduction(name: str, flag: str, *start: Any) -> Any:
    def operation(typing: Any, x: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            full_name = f"vector.reduce.{name}.v{x.width}f64"
            return _call(builder, full_name, _FLOAT, *start, *values, fastmath=(flag,))

        return types.float64(x), codegen

    return intrinsic(operation)


add = _binary(lambda b, x, y: b.fadd(x, y))
subtract = _binary(lambda b, x, y: b.fsub(x, y))
multiply = _binary(lambda b, x, y: b.fmul(x, y))
maximum = _binary(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
minimum = _binary(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
at_least = _binary(lambda b, x, y: _mask(b, b.fcmp_ordered(">=", x, y)), types.int64)
over = _binary(lambda b, x, y: _mask(b, b.fcmp_ordered(">", x, y)), types.int64)
equal = _binary(lambda b, x, y: _mask(b, b.fcmp_ordered("==", x, y)), types.int64)
add_bits = _binary(_add_bits)  # as integers, which wrap
total = _reduction("fadd", "reassoc", _FLOAT(0))
largest = _reduction("fmax", "nnan")


@intrinsic
def fma(typing: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z, rounded alike for lanes and for numbers."""
    kind = _widest(x, y, z)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if kind not in (x, y, z):
            return _call(builder, "fmuladd.f64", _FLOAT, *values)
        values = [_spread(builder, kind, value) for value in values]
        return _call(builder, f"fmuladd.v{kind.width}f64", values[0].type, *values)

    return (kind if kind in (x, y, z) else types.float64)(x, y, z), codegen


@intrinsic
def select(typing: Any, mask: Any, x: Any, y: Any) -> Any:
    """x in the lanes of the mask, and y in the others."""
    kind = _widest(x, y)

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = (_spread(builder, kind, value) for value in values[1:])
        return builder.select(_flags(builder, values[0], kind.width), *choices)

    return kind(types.int64, x, y), codegen


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """A tile of values from flat `index` on. Those of an int64 array keep their bits."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(_vector_address(context, builder, array, values, TILE), align=4)
        convert = builder.fpext if array.dtype == types.float32 else builder.bitcast
        return convert(value, ir.VectorType(_FLOAT, TILE))

    return Lanes(TILE)(array, types.int64), codegen


@intrinsic
def store(typing: Any, array: Any, index: Any, x: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _vector_address(context, builder, array, values, x.width)
        builder.store(builder.bitcast(values[2], address.type.pointee), address, align=8)

    return types.void(array, types.int64, x), codegen


@intrinsic
def line_of(typing: Any, x: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(builder, Lanes(LINE), values[0])

    return Lanes(LINE)(types.float64), codegen


@intrinsic
def load_line(typing: Any, array: Any, index: Any, mask: Any) -> Any:
    """A line of float64 or uint32 values from flat `index` on. Lanes outside the mask are 0."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _vector_address(context, builder, array, values, LINE)
        vector, whole = address.type.pointee, array.dtype == types.uint32
        name = f"masked.load.v{LINE}{'i32' if whole else 'f64'}.p0"
        flags = _flags(builder, values[2], LINE)
        line = _call(builder, name, vector, address, _I32(4), flags, ir.Constant(vector, None))
        return builder.sitofp(line, ir.VectorType(_FLOAT, LINE)) if whole else line

    return Lanes(LINE)(array, types.int64, types.int64), codegen


@intrinsic
def store_line(typing: Any, array: Any, index: Any, mask: Any, x: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _vector_address(context, builder, array, values, LINE)
        name, flags = f"masked.store.v{LINE}f64.p0", _flags(builder, values[2], LINE)
        _call(builder, name, ir.VoidType(), values[3], address, _I32(8), flags)

    return types.void(array, types.int64, types.int64, x), codegen


def _scattered(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The addresses of array[places[j]] for a line of j from `index` on, but none past `last`."""
    (array, places), (index, last), addresses = signature.args[:2], values[2:4], []
    for lane in range(LINE):
        j = _call(builder, "smin.i64", _I64, builder.add(index, _I64(lane)), last)
        k = builder.zext(builder.load(_address(context, builder, places, values[1], j)), _I64)
        addresses.append(_address(context, builder, array, values[0], k))
    return addresses


@intrinsic
def gather(typing: Any, array: Any, places: Any, index: Any, last: Any) -> Any:
    """By single loads, which beat the processors' own gather instructions."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        line = ir.Constant(ir.VectorType(_FLOAT, LINE), None)
        for lane, address in enumerate(_scattered(context, builder, signature, values)):
            line = builder.insert_element(line, builder.load(address), _I32(lane))
        return line

    return Lanes(LINE)(array, places, types.int64, types.int64), codegen


@intrinsic
def scatter(typing: Any, array: Any, places: Any, index: Any, last: Any, value: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for address in _scattered(context, builder, signature, values):
            builder.store(values[4], address)

    return types.void(array, places, types.int64, types.int64, array.dtype), codegen


@intrinsic
def lane(typing: Any, x: Any, index: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float64(x, types.int64), codegen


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
