"""The one way to launch a kernel.

CuPy hands a raw kernel whatever bytes it is given, so a wrong dtype or a strided view silently
gives garbage. Here each argument is checked against the kernel's own C signature:

    program = load("common.cuh", "sweep.cu", T=np.float32, TILE=64)
    program.launch("sweep", blocks(n, 256), 256, S, n, 0.9)

A pointer takes a device array, or None for null. A number takes a host scalar. A struct takes a
NamedTuple or a dict that has its fields, or what `pack` made of one. Types may be typedefs or
macros, but not depend on `#if`.
"""

import functools
import numbers
import re
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

OPTIONS = ("--std=c++17",)

# `long` is absent because its size differs between systems.
C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned int",
    "int64": "long long",
    "uint64": "unsigned long long",
    "float32": "float",
    "float64": "double",
}
_DTYPES = {c_type: np.dtype(name) for name, c_type in C_TYPES.items()}
_DTYPES["unsigned"] = np.dtype(np.uint32)
_QUALIFIERS = r"\b(const|volatile|struct|__restrict__|__grid_constant__)\b"

Extent = int | tuple[int, ...]


class Parameter(NamedTuple):
    """A kernel's parameter, or a field of one."""

    name: str
    dtype: np.dtype  # of the bytes passed
    points_to: np.dtype | None = None
    fields: tuple[Parameter, ...] = ()


def blocks(count: int, per_block: int) -> int:
    """The number of blocks that cover `count` items."""
    return -(-count // per_block)


@functools.lru_cache(maxsize=None, typed=True)
def load(*files: str, **defines: Any) -> Program:
    """The program made of the named files of `kernels/`, in order, and specialised by `defines`."""
    # Joined here, since CuPy's cache would not notice a change to an #included file.
    return Program("\n".join(f'#line 1 "{name}"\n{_text(name)}' for name in files), **defines)


def elementwise(name: str, inputs: str, outputs: str) -> Any:
    """The ElementwiseKernel over float64 values of the given names, whose body is `name`.cu."""
    import cupy

    return _elementwise(cupy, name, inputs, outputs)


class Program:
    """CUDA source after its `defines`: a typedef for each dtype, a macro for any other value."""

    def __init__(self, source: str, **defines: Any) -> None:
        self.source = "".join(_define(name, value) for name, value in defines.items()) + source
        self._code = re.sub(r"//[^\n]*|/\*.*?\*/", " ", self.source, flags=re.DOTALL)
        self._kernels: dict[tuple[Any, str], tuple[Any, tuple[Parameter, ...]]] = {}
        self._structs: dict[str, Parameter] = {}

    def launch(
        self, name: str, grid: Extent, block: Extent, *arguments: Any, shared_bytes: int = 0
    ) -> None:
        """Start a kernel on the current device and stream. An empty grid does nothing."""
        import cupy

        if (cupy, name) not in self._kernels:
            signature = self.signature(name)
            self._kernels[cupy, name] = _module(cupy, self.source).get_function(name), signature
        kernel, parameters = self._kernels[cupy, name]
        if len(arguments) != len(parameters):
            names = ", ".join(parameter.name for parameter in parameters)
            raise TypeError(f"{name} takes ({names}), but got {len(arguments)} arguments.")
        values = tuple(
            _checked(cupy, value, parameter, f"{name}: {parameter.name}")
            for value, parameter in zip(arguments, parameters, strict=True)
        )
        grid, block = (size if isinstance(size, tuple) else (size,) for size in (grid, block))
        if 0 not in grid:
            kernel(grid, block, values, shared_mem=shared_bytes)

    def pack(self, struct: str, value: Any) -> np.ndarray:
        """A struct, checked once for many launches. It does not keep its arrays alive."""
        import cupy

        if struct not in self._structs:
            self._structs[struct] = self._parameter(f"{struct} value")
        return _struct(cupy, value, self._structs[struct], struct)

    def signature(self, name: str) -> tuple[Parameter, ...]:
        """The parameters of a kernel, read from the source."""
        found = self._find(rf"__global__\s[^;{{]*?\b{name}\s*\(([^()]*)\)\s*{{", f"kernel {name}")
        return tuple(self._parameter(text) for text in found.split(",") if text.strip())

    def _find(self, pattern: str, what: str) -> str:
        found = {match[match.lastindex or 0] for match in re.finditer(pattern, self._code)}
        if len(found) != 1:
            raise TypeError(f"The source must define {what} once, but has {len(found)} versions.")
        return found.pop()

    def _parameter(self, declaration: str) -> Parameter:
        *words, name = re.sub(_QUALIFIERS, " ", declaration).replace("*", " * ").split()
        c_type = " ".join(words)
        if not name.isidentifier() or not re.fullmatch(r"[\w ]+\*?", c_type):
            raise TypeError(f"`{declaration.strip()}` is not a number, pointer or struct.")
        if c_type.endswith("*"):
            target = self._parameter(f"{c_type[:-1]} {name}")
            if target.fields or target.points_to is not None:
                raise TypeError(f"`{declaration.strip()}` must point to numbers.")
            return Parameter(name, np.dtype(np.uintp), points_to=target.dtype)
        if c_type in _DTYPES:
            return Parameter(name, _DTYPES[c_type])
        if re.search(rf"\bstruct\s+{c_type}\s*{{", self._code):
            fields = self._fields(c_type)
            layout = np.dtype([(field.name, field.dtype) for field in fields], align=True)
            return Parameter(name, layout, fields=fields)
        alias = rf"typedef\s+([^;]+?)\s*\b{c_type}\s*;|using\s+{c_type}\s*=([^;]+);"
        meaning = self._find(rf"{alias}|#define\s+{c_type}[ \t]+(.+)", f"the type {c_type}")
        return self._parameter(f"{meaning} {name}")

    def _fields(self, struct: str) -> tuple[Parameter, ...]:
        _, *versions = re.split(rf"\bstruct\s+{struct}\s*{{", self._code)
        rest, braces = versions[0], 1
        while braces:  # drop the bodies of methods, innermost first
            rest, braces = re.subn(r"{[^{}]*}", ";", rest)
        body = rest.partition("}")[0]
        if len(versions) > 1 or "#" in body:
            raise TypeError(f"The fields of struct {struct} must not depend on the preprocessor.")
        fields = []
        for member in body.split(";"):
            member = re.sub(r"=[^,]*", "", member)
            if member.strip() and not re.search(r"\(|\b(static|typedef|using|operator)\b", member):
                first, *others = member.split(",")
                c_type = re.sub(r"(\*.*|\w+\s*)$", "", first, flags=re.DOTALL)
                fields += [first, *(f"{c_type} {other}" for other in others)]
        return tuple(map(self._parameter, fields))


@functools.cache
def _module(cupy: Any, source: str) -> Any:
    return cupy.RawModule(code=source, options=OPTIONS)


@functools.cache
def _elementwise(cupy: Any, name: str, inputs: str, outputs: str) -> Any:
    typed = (", ".join(f"float64 {word}" for word in words.split()) for words in (inputs, outputs))
    return cupy.ElementwiseKernel(*typed, _text(f"{name}.cu"), name)


def _text(name: str) -> str:
    return (resources.files("gpuap") / "kernels" / name).read_text("utf-8")


def _define(name: str, value: Any) -> str:
    if isinstance(value, type | np.dtype):
        return f"typedef {C_TYPES[np.dtype(value).name]} {name};\n"
    return f"#define {name} {int(value) if isinstance(value, bool | np.bool_) else value}\n"


def _checked(cupy: Any, value: Any, parameter: Parameter, where: str) -> Any:
    """`value` in the form in which CuPy passes exactly the bytes that `parameter` needs."""
    if parameter.points_to is not None:
        return _pointer(cupy, value, parameter.points_to, where)
    if parameter.fields:
        return _struct(cupy, value, parameter, where)
    return _scalar(value, parameter.dtype, where)


def _pointer(cupy: Any, array: Any, dtype: np.dtype, where: str) -> Any:
    if array is None:
        return None
    if not isinstance(array, cupy.ndarray):
        raise TypeError(f"{where} must be a CuPy array, not {type(array)}.")
    if array.dtype != dtype:
        raise TypeError(f"{where} must have dtype {dtype}, not {array.dtype}.")
    if array.ndim == 0:
        raise ValueError(f"{where} is 0-d. To pass its address, reshape it to one element.")
    if not array.flags.c_contiguous:
        raise ValueError(f"{where} must be C-contiguous, but has strides {array.strides}.")
    current = cupy.cuda.runtime.getDevice()
    if array.size and array.data.device_id != current:
        raise ValueError(f"{where} is on device {array.data.device_id}, not on device {current}.")
    return array


def _struct(cupy: Any, value: Any, struct: Parameter, where: str) -> np.ndarray:
    if isinstance(value, np.ndarray) and value.dtype == struct.dtype:
        return value
    given = value._asdict() if hasattr(value, "_fields") else value
    if not isinstance(given, dict) or any(field.name not in given for field in struct.fields):
        names = [field.name for field in struct.fields]
        raise TypeError(f"{where} must be a NamedTuple of {names}, or a dict, not {type(value)}.")
    items = []
    for field in struct.fields:
        item = _checked(cupy, given[field.name], field, f"{where}.{field.name}")
        if field.points_to is not None:
            item = 0 if item is None else item.data.ptr
        items.append(item[0] if field.fields else item)
    return np.array([tuple(items)], struct.dtype)


def _scalar(value: Any, dtype: np.dtype, where: str) -> np.generic:
    if isinstance(value, np.generic):
        value = value.item()  # NumPy checks the range of Python's integers, but wraps its own
    kind = {"b": bool, "f": numbers.Real}.get(dtype.kind, numbers.Integral)
    if not isinstance(value, kind):
        raise TypeError(f"{where} must be a host scalar that fits {dtype}, not {type(value)}.")
    try:
        return dtype.type(value)
    except OverflowError:
        raise OverflowError(f"{where} is {value}, which does not fit {dtype}.") from None
