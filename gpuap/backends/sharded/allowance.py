"""Holding a job to what its worker allows."""

from threading import Event
from typing import Any, NamedTuple

import dask
import numpy as np
import psutil

from gpuap.backends.memory import free_memory


class Allowance(NamedTuple):
    backend: str
    threads: int
    memory_limit: float  # Dask's, of the whole process
    halted: Event

    def free_memory(self) -> int:
        """The bytes that the worker may still take before its nanny kills it."""
        fatal = self.memory_limit * (dask.config.get("distributed.worker.memory.terminate") or 1)
        return int(min(free_memory(), max(0, fatal - psutil.Process().memory_info().rss)))


class Leashed:
    """Kernels that keep to an allowance: once it is halted, their next use fails."""

    def __init__(self, kernels: Any, allowance: Allowance) -> None:
        self._kernels, self._allowance = kernels, allowance

    def memory(self) -> tuple[int, int]:
        free, for_lists = self._kernels.memory()
        if self._kernels.xp is not np:
            return free, for_lists
        return self._allowance.free_memory(), int(min(for_lists, self._allowance.memory_limit / 4))

    def __getattr__(self, name: str) -> Any:
        if self._allowance.halted.is_set():
            raise RuntimeError("The job was stopped.")
        return getattr(self._kernels, name)
