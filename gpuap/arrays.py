"""Host and device arrays alike, without importing CuPy until it is needed."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

type Array = Any  # a NumPy or a CuPy array; the two share no static type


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


def to_device(x: Any) -> Any:
    """x as a CuPy array, or CSR matrix, on the current device."""
    import cupy
    import cupyx.scipy.sparse

    return cupyx.scipy.sparse.csr_matrix(x) if is_sparse(x) else cupy.asarray(x)


def spans(count: int, width: int, cells: int = 2**21) -> Iterator[slice]:
    """Slices that cover `count` rows of `width` values, about `cells` values at a time."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
