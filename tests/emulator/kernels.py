"""The stand-ins for RawModule, RawKernel and ElementwiseKernel."""

import ctypes
import math
import re

import numpy as np

from gpuap.backends.cuda.launch import C_TYPES

from .array import empty, ndarray, unwrap, wrap
from .build import CompileException, build
from .card import KernelError, counters, machine
from .runtime import get_current_stream

__all__ = ["CompileException", "ElementwiseKernel", "RawKernel", "RawModule"]

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_SHARED_BYTES = 48 * 1024


def _pack(argument):
    """An argument's kind (pointer, float, integer or struct) and bytes, as CuPy passes them."""
    if argument is None:
        return "p", bytes(8)
    if isinstance(argument, ndarray):
        unwrap(argument)
        return "p", np.uintp(argument.data.ptr).tobytes()
    if isinstance(argument, np.ndarray) and not (argument.size == 1 and argument.dtype.names):
        raise TypeError("A host array was passed to a kernel")
    value = np.asarray(argument)
    kinds = {"b": "i", "i": "i", "u": "i", "f": "f", "V": "s"}
    if value.size != 1 or value.dtype.kind not in kinds:
        raise TypeError(f"Unsupported type {type(argument)} in a kernel's arguments")
    return kinds[value.dtype.kind], value.tobytes()


def _extent(what, sizes, limits):
    if not isinstance(sizes, tuple):
        raise TypeError(f"The {what} must be a tuple")
    sizes = (*sizes, 1, 1)[: max(3, len(sizes))]
    if not all(1 <= size <= limit for size, limit in zip(sizes, limits, strict=True)):
        raise KernelError(f"Invalid {what} {sizes}")
    return sizes


class RawKernel:
    def __init__(self, code, name, options=()):
        self.code, self.name, self.options = code, name, options

    def compile(self):
        build(self.code, self.options)

    def __call__(self, grid, block, args, *, shared_mem=0):
        grid, block = _extent("grid", grid, MAX_GRID), _extent("block", block, MAX_BLOCK)
        if math.prod(block) > MAX_BLOCK[0] or shared_mem > MAX_SHARED_BYTES:
            raise KernelError(f"Too large a block: {block}, with {shared_mem} shared bytes")
        packed = [_pack(argument) for argument in args]
        counters.launches += 1
        counters.kernels[self.name] += 1
        counters.streams[machine.current.card, get_current_stream().ptr] += 1

        entry = getattr(build(self.code, self.options), f"launch_{self.name}")
        entry.restype = ctypes.c_char_p
        fault = entry(
            (ctypes.c_uint * 8)(*grid, *block, shared_mem, machine.random.integers(2**32)),
            "".join(kind for kind, _ in packed).encode(),
            (ctypes.c_uint * len(packed))(*(len(value) for _, value in packed)),
            (ctypes.c_char_p * len(packed))(*(value for _, value in packed)),
        )
        machine.check_guards(self.name)
        if fault:
            raise KernelError(f"{self.name}: {fault.decode()}")


class RawModule:
    def __init__(self, code=None, *, options=()):
        self.code, self.options = code, options

    def compile(self):
        build(self.code, self.options)

    def get_function(self, name):
        if not hasattr(build(self.code, self.options), f"launch_{name}"):
            raise KernelError(f'No extern "C" kernel is named {name}')
        return RawKernel(self.code, name, self.options)


def _parameters(text):
    """The (is raw, type, name) of each of an ElementwiseKernel's parameters."""
    return re.findall(r"(raw\s+)?(\w+)\s+(\w+)\s*(?:,|$)", text)


class ElementwiseKernel:
    def __init__(self, in_params, out_params, operation, name="kernel", *, preamble=""):
        self._inputs, self._outputs = _parameters(in_params), _parameters(out_params)
        self.operation, self.name, self.preamble = operation, name, preamble

    def __call__(self, *args, size=None):
        parameters, inputs = self._inputs + self._outputs, len(self._inputs)
        if len(args) not in (inputs, len(parameters)):
            raise TypeError(f"Wrong number of arguments for {self.name}")
        given = list(zip(parameters, map(unwrap, args), strict=False))
        types = {kind: np.dtype(kind) for _, kind, _ in parameters if len(kind) > 1}
        shapes = []
        for (raw, kind, name), value in given:
            if isinstance(value, np.ndarray):
                if types.setdefault(kind, value.dtype) != value.dtype:
                    raise TypeError(f"Type is mismatched: {name} is {value.dtype}, not {kind}")
                shapes += [] if raw else [value.shape]
        for (_, kind, _), value in given:
            types.setdefault(kind, np.asarray(value).dtype)
        if bool(shapes) == (size is not None):
            raise ValueError("Give `size` if and only if all arrays are raw")
        shape = np.broadcast_shapes(*shapes) if shapes else (size,)

        outputs = args[inputs:] or [empty(shape, types[kind]) for _, kind, _ in self._outputs]
        buffers = []
        for (raw, kind, _), argument in zip(parameters, [*args[:inputs], *outputs], strict=True):
            value = np.asarray(unwrap(argument), types[kind])
            buffers.append(wrap(np.array(value if raw else np.broadcast_to(value, shape))))
        if count := math.prod(shape):
            kernel = RawKernel(self._source(types), self.name)
            kernel((-(-count // 128),), (128,), (count, *buffers))
        for output, buffer in zip(outputs, buffers[inputs:], strict=True):
            if output.shape != buffer.shape:
                raise ValueError("Out shape is mismatched")
            unwrap(output)[...] = unwrap(buffer)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _source(self, types):
        typedefs = [f"typedef {C_TYPES[t.name]} {k};" for k, t in types.items() if len(k) == 1]
        declared, bound = [], []
        for const, parameters in (("const", self._inputs), ("", self._outputs)):
            for raw, kind, name in parameters:
                c_type = f"{const} {C_TYPES[types[kind].name]}"
                declared.append(f"{c_type}* {name}" if raw else f"{c_type}* _{name}")
                bound.append("" if raw else f"{c_type}& {name} = _{name}[i];")
        return f"""{" ".join(typedefs)}
            {self.preamble}
            extern "C" __global__ void {self.name}(long long _size, {", ".join(declared)}) {{
                struct {{ long long n; long long size() const {{ return n; }} }} _ind{{_size}};
                const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
                if (i >= _size) return;
                {" ".join(bound)}
                {self.operation};
            }}"""
