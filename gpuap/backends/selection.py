"""Choosing a backend."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from gpuap.arrays import to_host
from gpuap.backends.dense import DenseBackend
from gpuap.backends.listed.backend import ListedBackend
from gpuap.backends.protocol import Backend, Cluster, Opener
from gpuap.sources import Source

# Under this many points the textbook finishes sooner than Numba loads.
SMALL = 1000

T = TypeVar("T")


def run_on(choice: Any, n_jobs: int | None, job: Callable[[Opener], T]) -> T:
    """Do a job with backends of the user's choice."""
    if isinstance(choice, Cluster):
        return choice.run(job, n_jobs)
    if not (isinstance(choice, str) and re.fullmatch(r"auto|numpy|cpu|cuda(:\d+)?", choice)):
        raise ValueError(
            f"backend must be 'auto', 'numpy', 'cpu', 'cuda', 'cuda:N' or a gpuap.Dask, "
            f"not {choice!r}."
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

    return job(open_backend)
