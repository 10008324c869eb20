"""Telling host arrays from device arrays, without importing CuPy."""

import sys
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse

Array: TypeAlias = Any  # a NumPy or a CuPy array; the two share no static type


def on_device(x: object) -> bool:
    """Whether x is a CuPy array, dense or sparse."""
    return type(x).__module__.partition(".")[0] in ("cupy", "cupyx")


def array_module(x: object) -> Any:
    """`cupy` for a CuPy array, else `numpy`."""
    return sys.modules["cupy"] if on_device(x) else np


def is_sparse(x: object) -> bool:
    """Whether x is a SciPy or a CuPy sparse matrix."""
    return scipy.sparse.issparse(x) or (on_device(x) and hasattr(x, "tocsr"))


def to_host(x: Any) -> Any:
    """x as a NumPy array or SciPy matrix if it is on the device, else x itself."""
    return x.get() if on_device(x) else x
