"""The client's side of a job: an actor on each worker, and calls to the objects that they keep."""

import copy
import itertools
import time
import warnings
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from gpuap import __version__
from gpuap.backends.sharded.parcels import Parcel
from gpuap.backends.sharded.station import Request
from gpuap.backends.sharded.waiting import (
    POLL_SECONDS,
    WorkerLost,
    awaited,
    is_ready,
    ready_workers,
    workers_of,
)

NOTICE_SECONDS = 5


@dataclass
class Usage:
    """Totals over the calls of one method. Bytes are those of all the workers together."""

    calls: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    seconds: float = 0.0  # as the client saw them
    slowest_seconds: float = 0.0  # of each call's slowest worker
    mean_seconds: float = 0.0  # of its mean worker


class Remote:
    """An object on each of some workers. They drop it when the client does."""

    def __init__(self, crew: Crew, workers: Sequence[str], handle: int | None = None) -> None:
        self.crew, self.workers, self.handle = crew, workers, handle

    def call(self, method: str, *shared: Any, each: Sequence[tuple] | None = None) -> list:
        """Call the method on all at once, with the `shared` arguments and then each one's own."""
        return self.crew.exchange(self.workers, self.handle, method, None, shared, each)

    def make(self, method: str, *shared: Any, each: Sequence[tuple] | None = None) -> Remote:
        """Call the method, and leave its results on the workers."""
        made = Remote(self.crew, self.workers, handle := next(self.crew.handles))
        weakref.finalize(made, self.crew.dropped.append, handle)
        self.crew.exchange(self.workers, self.handle, method, handle, shared, each)
        return made


class Crew:
    """The workers of one try at a job. Leaving its block frees all that they hold for it."""

    def __init__(self, client: Any, backend: str, n_jobs: int | None) -> None:
        self.client, self.backend, self.n_jobs = client, backend, n_jobs
        self.usage: dict[str, Usage] = defaultdict(Usage)
        self.handles, self.dropped = itertools.count(), list[int]()
        self.futures: dict[str, Any] = {}
        self.actors: dict[str, Any] = {}
        self.speeds: dict[str, int] = {}

    def __enter__(self) -> Self:
        try:
            self._hire()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        if self.client.status != "running":
            return  # the scheduler frees what a closed client held
        try:
            living = [at for at in self.actors if self.futures[at].status == "finished"]
            for halting in [self.actors[at].halt() for at in living]:
                with suppress(OSError):
                    halting.result(POLL_SECONDS)
        finally:
            self.client.cancel(list(self.futures.values()))

    def exchange(
        self,
        workers: Sequence[str],
        handle: int | None,
        method: str,
        keep: int | None,
        shared: tuple,
        each: Sequence[tuple] | None,
    ) -> list:
        start, usage = time.perf_counter(), self.usage[method]
        common = Parcel(Request(handle, method, shared, keep, tuple(self.dropped)))
        calls = {}
        for address, arguments in zip(workers, each or [()] * len(workers), strict=True):
            own = Parcel(arguments)
            self._require_actor(address)
            calls[address] = self.actors[address].serve(common, own)
            usage.bytes_sent += common.nbytes + own.nbytes
        results, seconds = [], []
        for address, call in calls.items():
            reply = self._awaited(address, call)
            usage.bytes_received += reply.nbytes
            result, busy = reply.opened()
            if isinstance(result, Exception):
                raise result
            results.append(result)
            seconds.append(busy)
        usage.calls += 1
        usage.seconds += time.perf_counter() - start
        usage.slowest_seconds += max(seconds)
        usage.mean_seconds += sum(seconds) / len(seconds)
        return results

    def check(self) -> None:
        """Raise if a worker has left, or will never start its actor."""
        present = workers_of(self.client)
        for address, future in self.futures.items():
            if address not in present or not (future.done() or is_ready(present[address])):
                raise WorkerLost(address)
        for address in self.actors:
            self._require_actor(address)

    def _hire(self) -> None:
        start = _starter(__version__)
        for address in ready_workers(self.client):
            self.futures[address] = self.client.submit(
                start, address, workers=[address], actor=True, pure=False
            )
        for address, future in self.futures.items():
            actor = self._awaited(address, future)
            with self.client.as_current():  # an actor binds to the current client when it is made
                self.actors[address] = copy.copy(actor)
        stations = Remote(self, list(self.actors))
        if self.backend != "cpu" and (with_gpus := self._with_gpus(stations)):
            self.backend, self.speeds = "cuda", dict.fromkeys(with_gpus, 1)
        else:
            threads = stations.call("threads", self.n_jobs)
            self.backend, self.speeds = "cpu", dict(zip(self.actors, threads, strict=True))

    def _with_gpus(self, stations: Remote) -> list[str]:
        obstacles = dict(zip(stations.workers, stations.call("gpu_obstacle"), strict=True))
        usable = [address for address, obstacle in obstacles.items() if obstacle is None]
        for address, obstacle in obstacles.items():
            problem = obstacle and f"The Dask worker {address} cannot use a GPU. {obstacle.reason}"
            if self.backend == "cuda" and not usable:
                raise RuntimeError(problem)
            if obstacle and obstacle.has_card:
                warnings.warn(problem, stacklevel=1)
        return usable

    def _require_actor(self, address: str) -> None:
        if self.futures[address].status != "finished":
            workers_of(self.client)
            raise WorkerLost(address)

    def _awaited(self, address: str, future: Any) -> Any:
        try:
            return awaited(future, self.check)
        except OSError:
            # Let the scheduler notice too, or the next try would be given the same worker.
            for _ in range(round(NOTICE_SECONDS / POLL_SECONDS)):
                self.check()
                time.sleep(POLL_SECONDS)
            raise WorkerLost(address) from None


def _starter(version: str) -> Callable[[str], Any]:
    """A function that makes a worker's actor. It is nested, and so is sent whole, not by name."""

    def gpuap_station(address: str) -> Any:
        fix = f"Install gpuap {version} on every worker."
        try:
            import gpuap

            if gpuap.__version__ != version:
                raise RuntimeError(
                    f"The Dask worker {address} has gpuap {gpuap.__version__}. {fix}"
                )
            from gpuap.backends.sharded.station import Station
        except ImportError as error:
            raise RuntimeError(
                f"The Dask worker {address} cannot import gpuap: {error}. {fix}"
            ) from None
        return Station()

    return gpuap_station
