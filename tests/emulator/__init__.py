"""A CUDA card and CuPy, emulated on the CPU, so that the real kernels and backend can be tested.

In a test, take the fixture `cupy` (the real module where a GPU works, else the stand-in) or
`emulator` (always the stand-in). Elsewhere:

    from tests.emulator import counters, emulated, machine

    with emulated(memory=2**20) as cupy:  # `import cupy` gives the stand-in in here
        machine.memory = 2**16            # shrink both cards, to provoke OutOfMemoryError
        counters.reset()
        ...
        counters.launches, counters.waits, counters.bytes_to_host  # see card.Counters

Tests marked `gpu` skip without a card. Take the fixture `real_cupy_installed` to call
`nvrtc.compile_kernels(program.source)`. Write each kernel as `extern "C" __global__`.
Code under test must import cupy inside its functions, and must not remember whether it found a GPU.

The stand-in is stricter than CuPy. It refuses host arrays as operands or indices, device scalars as
sizes or slice bounds, arrays of another card, and indices out of range. `empty` and shared memory
start as garbage. Blocks, threads and repeated writes to one index take a random order (`seed=`).
A kernel raises KernelError for a wrong argument size, a read or write just after a buffer, a write
just before one, a wild or misaligned address, an index outside a fixed-size array, a deadlock, or a
divergent barrier.
It does not show speed, fused multiply-add, flushed denormals, races between streams, or the scratch
memory of CuPy's own routines.

    cuda.h, scheduler.cpp, build.py    the device language, its fibers, and g++
    card.py, runtime.py                memory and counters; devices, streams and the pool
    array.py, routines.py, sparse.py   arrays; to offer another call, add it to a table in routines
    kernels.py, modules.py             RawModule and its kin; the modules' contents
    conformance.py                     checks the stand-in's names and keywords against real CuPy
    nvrtc.py                           real compilation without a driver: registers and spills
"""

from .card import KernelError, counters, machine
from .modules import emulated, has_gpu

__all__ = ["KernelError", "counters", "emulated", "has_gpu", "machine"]
