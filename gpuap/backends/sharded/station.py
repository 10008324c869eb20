"""A worker's side of a job: the actor that keeps its objects, and runs the client's requests."""

import gc
import math
import threading
import time
import traceback
import weakref
from typing import Any, NamedTuple

from distributed import get_worker

from gpuap.backends.cuda.device import Obstacle, current_pool, gpu_obstacle
from gpuap.backends.sharded.allowance import Allowance
from gpuap.backends.sharded.parcels import Parcel
from gpuap.backends.sharded.part import Part


class Request(NamedTuple):
    handle: int | None  # of the object whose method is called; None for the station
    method: str
    arguments: tuple
    keep: int | None = None  # the handle under which the result stays on the worker
    dropped: tuple[int, ...] = ()


class Station:
    def __init__(self) -> None:
        worker = get_worker()
        self.address, self.nthreads = worker.address, worker.state.nthreads
        self.memory_limit = worker.memory_manager.memory_limit or math.inf
        self.backend, self.halted = "cpu", threading.Event()
        self.objects: dict[int, Any] = {}
        self.alive: weakref.WeakSet = weakref.WeakSet()

    def serve(self, common: Parcel, own: Parcel) -> Parcel:
        """The result of a request, or its error, and the seconds that it took."""
        start = time.perf_counter()
        try:
            result = self._answer(common.opened(), own.opened())
        except Exception as error:  # returned, so that only a lost connection raises on the client
            error.add_note(f"On the Dask worker {self.address}:\n{traceback.format_exc()}")
            result = error.with_traceback(None)
        if self.halted.is_set():
            self._clear()
        return Parcel((result, time.perf_counter() - start))

    async def halt(self) -> None:
        """End the job. As a coroutine, this does not wait its turn behind a running request."""
        self.halted.set()
        self._clear()

    def gpu_obstacle(self) -> Obstacle | None:
        return gpu_obstacle()

    def threads(self, n_jobs: int | None) -> int:
        """Negative numbers count from the worker's own threads, not from its machine's cores."""
        return n_jobs if n_jobs and n_jobs > 0 else max(1, self.nthreads + 1 + (n_jobs or -1))

    def part(self, backend: str, n_jobs: int | None, *problem: Any) -> Part:
        self.backend = backend
        allowance = Allowance(backend, self.threads(n_jobs), self.memory_limit, self.halted)
        return Part(allowance, *problem)

    def _answer(self, request: Request, own: tuple) -> Any:
        for handle in request.dropped:
            self.objects.pop(handle, None)
        target = self if request.handle is None else self.objects[request.handle]
        result = getattr(target, request.method)(*request.arguments, *own)
        if request.keep is None:
            return result
        self.objects[request.keep] = result
        self.alive.add(result)
        return None

    def _clear(self) -> None:
        self.objects.clear()
        if self.alive:  # compiling a kernel leaves its callers' frames in a cycle
            gc.collect()
        if self.backend == "cuda":
            current_pool().free_all_blocks()
