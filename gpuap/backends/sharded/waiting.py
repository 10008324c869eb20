"""Waiting on a cluster without hanging. Dask itself waits for ever for a worker that is gone."""

import time
from collections.abc import Callable
from typing import Any

POLL_SECONDS = 0.5
# For how long a cluster may have no worker that takes work, as while a nanny restarts one.
PATIENCE_SECONDS = 30.0


class WorkerLost(Exception):
    """Its argument is the worker's address."""


def workers_of(client: Any) -> dict[str, dict]:
    """The scheduler's facts on each worker, by address."""
    if client.status != "running":
        raise RuntimeError(
            "The Dask client is closed, or has lost its scheduler. Connect a new one, or give the "
            "model another backend with set_params."
        )
    return client.scheduler_info(n_workers=-1)["workers"]


def ready_workers(client: Any) -> list[str]:
    """The workers that take work, once there are any."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        if ready := [at for at, facts in workers_of(client).items() if is_ready(facts)]:
            return ready
        if time.monotonic() > deadline:
            raise RuntimeError(
                f"The Dask cluster has had no running worker for {PATIENCE_SECONDS:g} seconds. "
                "Start some, free the memory of paused ones, or call client.wait_for_workers first."
            )
        time.sleep(POLL_SECONDS)


def is_ready(facts: dict) -> bool:
    """False for a worker that is closing, or that has paused for lack of memory."""
    return facts["status"] == "running"


def awaited(future: Any, check: Callable[[], object]) -> Any:
    """The future's result. `check` is called while it is late, and raises to give up."""
    while True:
        was_done = future.done()
        try:
            return future.result(POLL_SECONDS)
        except TimeoutError:
            if was_done:  # and so is large, or raised that error itself
                return future.result()
            check()


def computed(client: Any, collection: Any, check: Callable[[], object] | None = None) -> Any:
    """The value of a Dask collection, whose tasks end with the wait."""
    future = client.compute(collection)
    try:
        return awaited(future, check or (lambda: ready_workers(client)))
    finally:
        future.release()
