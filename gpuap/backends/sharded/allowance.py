"""Holding a job to what its worker allows."""

import threading
from typing import Any

import dask
import numpy as np
import psutil

from gpuap.backends.memory import free_memory


class Allowance:
    """What a job may still take of a worker: memory under Dask's limit, and time until a halt."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit or np.inf
        self.fatal = self.limit * (dask.config.get("distributed.worker.memory.terminate") or 1)
        self.halted = threading.Event()

    def free_memory(self) -> int:
        return int(min(free_memory(), max(0, self.fatal - psutil.Process().memory_info().rss)))


class Leashed:
    """Kernels that keep to an allowance."""

    def __init__(self, kernels: Any, allowance: Allowance) -> None:
        self._kernels, self._allowance = kernels, allowance

    def memory(self) -> tuple[int, int]:
        free, for_lists = self._kernels.memory()
        if self._kernels.xp is not np:
            return free, for_lists
        return self._allowance.free_memory(), int(min(for_lists, self._allowance.limit / 4))

    def __getattr__(self, name: str) -> Any:
        if self._allowance.halted.is_set():
            raise RuntimeError("The job was stopped.")
        return getattr(self._kernels, name)
