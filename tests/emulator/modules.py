"""The stand-in's modules, and putting them in the place of CuPy's."""

import contextlib
import functools
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import numpy as np

from . import array, card, kernels, routines, runtime, sparse

FROM_NUMPY = """
bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 intp float16 float32 float64 floating
integer number dtype finfo iinfo issubdtype promote_types inf nan pi e newaxis
"""


def _pick(source, names):
    return {name: getattr(source, name) for name in names.split()}


CONTENTS = {
    "cupy": {
        "__version__": "14.0.0+emulated",
        **routines.functions,
        **_pick(np, FROM_NUMPY),
        **_pick(array, "ndarray array asarray asnumpy empty empty_like"),
        **_pick(array, "from_dlpack get_array_module"),
        **_pick(kernels, "RawModule RawKernel ElementwiseKernel"),
        **_pick(routines, "ufunc"),
        **_pick(runtime, "get_default_memory_pool is_available"),
    },
    "cupy.linalg": routines.linalg,
    "cupy.cuda": _pick(
        runtime,
        "Device Stream Event MemoryPool get_allocator get_current_stream get_elapsed_time "
        "is_available",
    ),
    "cupy.cuda.compiler": _pick(kernels, "CompileException"),
    "cupy.cuda.memory": _pick(card, "OutOfMemoryError"),
    "cupy.cuda.runtime": _pick(
        runtime,
        "CUDARuntimeError getDeviceCount getDevice setDevice getDeviceProperties memGetInfo "
        "deviceSynchronize runtimeGetVersion driverGetVersion",
    ),
    "cupyx": {},
    "cupyx.scipy": {},
    "cupyx.scipy.sparse": _pick(sparse, "spmatrix csr_matrix csc_matrix coo_matrix issparse"),
}


@functools.cache
def _modules():
    modules = {}
    for name, contents in CONTENTS.items():
        modules[name] = module = ModuleType(name)
        vars(module).update(contents, __path__=[], __spec__=ModuleSpec(name, None))
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(modules[parent], child, module)
    return modules


def _remove_cupy():
    names = [name for name in sys.modules if name.partition(".")[0] in ("cupy", "cupyx")]
    return {name: sys.modules.pop(name) for name in names}


@contextlib.contextmanager
def emulated(memory=2**31, seed=0):
    """Make `import cupy` give the stand-in, with fresh cards of `memory` bytes, and yield it."""
    card.machine.reset(memory, seed)
    outer = _remove_cupy()
    sys.modules.update(_modules())
    try:
        yield sys.modules["cupy"]
    finally:
        _remove_cupy()
        sys.modules.update(outer)


@functools.cache
def has_gpu():
    """Whether real CuPy finds a real card."""
    if sys.modules.get("cupy") is _modules()["cupy"]:
        raise RuntimeError("Call has_gpu() before entering emulated()")
    try:
        import cupy

        return cupy.cuda.runtime.getDeviceCount() > 0
    except ImportError, RuntimeError:
        return False
