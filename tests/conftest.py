"""What all tests share, chiefly the fixtures for CUDA code. See tests/emulator."""

import importlib.util
import os
import shutil
import signal

import pytest

from tests.emulator import emulated, has_gpu

# Looked up now, before any test puts the stand-in in its place.
HAS_REAL_CUPY = importlib.util.find_spec("cupy") is not None

# A shell's background job starts with Ctrl-C ignored, and several tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def require(present, what):
    """Skip the test without a tool, except in CI, where a skip would hide untested code."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("needs a real CUDA device")


@pytest.fixture
def emulator():
    """The stand-in for CuPy, even where there is a GPU."""
    require(shutil.which("g++"), "g++, to emulate CUDA")
    has_gpu()  # remembered, since the stand-in would hide the answer
    with emulated() as cupy:
        yield cupy


@pytest.fixture
def cupy(request):
    """Real CuPy where a GPU works, else the stand-in."""
    return importlib.import_module("cupy") if has_gpu() else request.getfixturevalue("emulator")


@pytest.fixture
def real_cupy_installed():
    """For tests that need real CuPy or NVRTC, but no GPU."""
    require(HAS_REAL_CUPY, "CuPy and NVRTC: install the dependency group `nvrtc`")
