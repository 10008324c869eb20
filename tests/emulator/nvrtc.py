"""Compiling for real cards with NVRTC, which needs no driver."""

import re
from typing import NamedTuple

from gpuap.backends.cuda.launch import OPTIONS

ARCHITECTURES = (75, 80, 86, 89, 90)
# What CuPy adds to a module's options.
CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")
REPORT = re.compile(
    r"Compiling entry function '(\w+)'.*?"
    r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads.*?"
    r"Used (\d+) registers",
    re.DOTALL,
)


class NvrtcError(Exception):
    """The source does not compile. The message is the compiler's log."""


class Usage(NamedTuple):
    registers: int
    spilled_bytes: int  # stores and loads
    stack_bytes: int  # spills, and local arrays that stay out of registers


def compile_kernels(source, architectures=ARCHITECTURES):
    """Compile `source` for each architecture, and give `usage[architecture][kernel name]`."""
    return {
        architecture: {
            name: Usage(int(registers), int(stores) + int(loads), int(stack))
            for name, stack, stores, loads, registers in REPORT.findall(_log(source, architecture))
        }
        for architecture in architectures
    }


def _log(source, architecture):
    from cupy_backends.cuda.libs import nvrtc

    options = [*OPTIONS, *CUPY_OPTIONS, f"-arch=sm_{architecture}", "--ptxas-options=-v"]
    if nvrtc.getVersion() >= (12, 9):
        options.append("--no-cache")  # a hit in the driver's cache would give no report
    program = nvrtc.createProgram(source, "kernels.cu", [], [])
    try:
        nvrtc.compileProgram(program, options)
        return nvrtc.getProgramLog(program)
    except nvrtc.NVRTCError:
        raise NvrtcError(nvrtc.getProgramLog(program)) from None
    finally:
        nvrtc.destroyProgram(program)
