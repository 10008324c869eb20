"""Choosing a backend."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from gpuap.arrays import to_host
from gpuap.backends.dense import DenseBackend
from gpuap.backends.listed.backend import ListedBackend
from gpuap.backends.protocol import Backend
from gpuap.sources import Source

# Under this many points the textbook finishes sooner than Numba loads.
SMALL = 1000

# Binds a backend to a source and its weights.
Opener: TypeAlias = Callable[[Source, np.ndarray], Backend]


@contextmanager
def backends(choice: Any, n_jobs: int | None) -> Iterator[Opener]:
    """Open backends of the user's choice, and release what they hold afterwards."""
    if not (isinstance(choice, str) and re.fullmatch(r"auto|numpy|cpu|cuda(:\d+)?", choice)):
        raise ValueError(
            f"backend must be 'auto', 'numpy', 'cpu', 'cuda' or 'cuda:N', not {choice!r}."
        )
    chosen = choice

    def open_backend(source: Source, weights: np.ndarray) -> Backend:
        nonlocal chosen
        if chosen == "auto":  # settled once, since a later, smaller problem finds Numba loaded
            chosen = "numpy" if source.n < SMALL else "cpu"
        if chosen == "numpy":
            return DenseBackend(source, weights)
        from gpuap.backends.cpu import CpuKernels

        return ListedBackend.local(CpuKernels(n_jobs), source.moved(to_host), weights)

    yield open_backend
