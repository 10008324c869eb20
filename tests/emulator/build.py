"""Building CUDA source for the host with g++, cached on disk by a hash of all that goes in."""

import ctypes
import functools
import hashlib
import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
CACHE = HERE / "__pycache__" / "kernels"
COMPILE = ["-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden", "-fno-exceptions", "-c"]
KERNEL_FLAGS = [
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-fno-threadsafe-statics",
    "-fsanitize=bounds,alignment",  # scheduler.cpp has the handlers
    "-Werror=return-type",
]
KERNEL = re.compile(r'extern\s+"C"([^;{]*?__global__[^;{]*?)(\w+)\s*\([^()]*\)\s*{')


class CompileException(Exception):
    pass


def _gxx(*arguments, source=""):
    command = ["g++", *map(str, arguments)]
    run = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
    if run.returncode:
        raise CompileException(run.stderr)
    return run.stdout


def _cached(key, suffix, make):
    tools = [(HERE / name).read_text("utf-8") for name in ("cuda.h", "scheduler.cpp", "build.py")]
    digest = hashlib.sha256(repr((key, tools, platform.machine())).encode()).hexdigest()
    path = CACHE / f"{digest[:24]}{suffix}"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            make(Path(folder, path.name))
            os.replace(Path(folder, path.name), path)  # other processes may be building it too
    return path


def _static_shared(match):
    declarators = re.sub(r"\[.*?\]|<.*?>", "", match[1]).split(",")
    names = [re.search(r"(\w+)\s*$", declarator)[1] for declarator in declarators]
    return f"static {match[1]};" + "".join(f" EMULATOR_POISON({name})" for name in names)


def _translate(source, options):
    """CUDA source as C++: its shared memory declared, and an entry point for each kernel."""
    macros = [option for option in options if option.startswith("-D")]
    # Like NVRTC, -nostdinc finds no standard header.
    text = _gxx("-E", "-nostdinc", "-D__CUDA_ARCH__=900", *macros, "-xc++", "-", source=source)
    text = re.sub(
        r"extern\s+__shared__\s+(?:__align__\(.*?\))?([^;]+?)(\w+)\s*\[\s*\]\s*;",
        r"\1* const \2 = (\1*)emulator::dynamic_shared;",
        text,
    )
    text = re.sub(r"(?:static\s+)?__shared__\s+([^;]+);", _static_shared, text)
    for attributes, name in KERNEL.findall(text):
        bounds = re.search(r"__launch_bounds__\s*\((.*)\)", attributes, re.DOTALL)
        text += f"EMULATOR_ENTRY({name}, {bounds[1] if bounds else 1024})\n"
    return text


@functools.cache
def build(source, options=()):
    """The library built from `source`, with a function `launch_NAME` for each kernel."""

    def make_scheduler(path):
        _gxx(*COMPILE, "-fcf-protection=none", HERE / "scheduler.cpp", "-o", path)

    def make_library(path):
        kernels, text = path.with_suffix(".o"), _translate(source, options)
        flags = [*COMPILE, *KERNEL_FLAGS, "-include", HERE / "cuda.h"]
        _gxx(*flags, "-xc++", "-", "-o", kernels, source=text)
        _gxx("-shared", kernels, _cached("scheduler", ".o", make_scheduler), "-o", path)

    # PyDLL holds the GIL, so threads take turns with the scheduler's globals.
    return ctypes.PyDLL(str(_cached((source, options), ".so", make_library)))
