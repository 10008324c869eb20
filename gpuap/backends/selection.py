"""Choosing a backend."""

import gc
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuap.arrays import on_device, to_host
from gpuap.backends.cuda import gpu_obstacle, open_cuda
from gpuap.backends.cuda.device import current_pool, usable_card
from gpuap.backends.dense import DenseBackend
from gpuap.backends.listed.backend import ListedBackend
from gpuap.backends.protocol import Backend, Cluster, Opener
from gpuap.sources import Source

# Under this many points the textbook finishes sooner than Numba loads.
SMALL = 1000


def run_on[T](choice: Any, n_jobs: int | None, job: Callable[[Opener], T]) -> T:
    """Do a job with backends of the user's choice."""
    if isinstance(choice, Cluster):
        return choice.run(job, n_jobs)
    if not (isinstance(choice, str) and re.fullmatch(r"auto|numpy|cpu|cuda(:\d+)?", choice)):
        raise ValueError(
            f"backend must be 'auto', 'numpy', 'cpu', 'cuda', 'cuda:N' or a gpuap.Dask, "
            f"not {choice!r}."
        )
    if not choice.startswith("cuda"):
        return _run(choice, n_jobs, job)
    card = usable_card(choice)
    import cupy

    with cupy.cuda.Device(card):
        return _run("cuda", n_jobs, job)


def _run[T](name: str, n_jobs: int | None, job: Callable[[Opener], T]) -> T:
    def open_backend(source: Source, weights: np.ndarray) -> Backend:
        nonlocal name
        if name == "auto":  # settled once, since a later, smaller problem finds the kernels loaded
            name = _suiting(source)
        if name == "numpy":
            return DenseBackend(source, weights)
        if name == "cuda":
            return open_cuda(source, weights)
        from gpuap.backends.cpu import CpuKernels

        return ListedBackend.local(CpuKernels(n_jobs), source.moved(to_host), weights)

    try:
        return job(open_backend)
    except MemoryError as error:
        if name != "cuda":
            raise
        shortage = str(error)
    # Raised out here, so that no traceback keeps the job's arrays alive.
    gc.collect()
    current_pool().free_all_blocks()
    raise MemoryError(
        f"The job ran out of memory on the 'cuda' backend, and has released what it held. "
        f"{shortage} Free the GPU's memory, choose a larger card, or use backend='cpu'."
    )


def _suiting(source: Source) -> str:
    if source.n < SMALL and not on_device(source.data):
        return "numpy"
    obstacle = gpu_obstacle()
    if obstacle and obstacle.has_card:
        warnings.warn(
            f"There is a GPU, but the CPU is used instead. {obstacle.reason} "
            "Pass backend='cpu' to silence this.",
            stacklevel=2,
        )
    return "cpu" if obstacle else "cuda"
