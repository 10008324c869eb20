"""Whatever goes wrong, the fit ends, rightly or with a clear error, and the workers are freed."""

import os
import signal
import sys
import threading

import numpy as np
import pytest

import gpuap
from gpuap import AffinityPropagation, Dask
from gpuap.backends.sharded import cluster, waiting
from gpuap.progress import Progress
from gpuap.sources import Points
from tests.backends.engines import blobs
from tests.dask.clusters import (
    assert_released,
    assert_same,
    held,
    local_client,
)

X = blobs(400, 4)
BRIEF = {"damping": 0.7, "convergence_iter": 15}


@pytest.fixture
def at_iteration_5(monkeypatch):
    """Sets an action for the fifth iteration of every try."""
    return lambda action: monkeypatch.setattr(
        Progress, "iteration", lambda self, number, *_: number == 5 and action()
    )


@pytest.fixture
def doomed(client, at_iteration_5):
    """A list of workers, of which each try loses one. Their nannies then start new ones."""
    pids, doomed = client.run(os.getpid), []
    at_iteration_5(lambda: doomed and os.kill(pids[doomed.pop(0)], signal.SIGKILL))
    yield doomed
    client.wait_for_workers(len(pids), timeout=60)
    assert_released(client)


def test_a_lost_worker_changes_no_result(client, doomed, caplog):
    alone = AffinityPropagation(backend="cpu", **BRIEF).fit(X)
    doomed.append(victim := min(client.nthreads()))
    assert_same(alone, AffinityPropagation(backend=Dask(client, "cpu"), **BRIEF).fit(X))
    assert f"{victim} died, or cannot be reached. Starting again." in caplog.text


def test_restarts_are_bounded(client, doomed, monkeypatch):
    monkeypatch.setattr(cluster, "RESTARTS", 1)
    doomed += list(client.nthreads())[:2]
    model = AffinityPropagation(backend=Dask(client, "cpu"))
    with pytest.raises(RuntimeError, match=f"{doomed[1]} died.* All 2 tries lost a worker"):
        model.fit(X)
    assert not hasattr(model, "labels_")


def test_no_workers_and_a_closed_client(monkeypatch):
    monkeypatch.setattr(waiting, "PATIENCE_SECONDS", 0.5)
    with local_client(0) as client:
        model = AffinityPropagation(backend=Dask(client))
        with pytest.raises(RuntimeError, match="no running worker"):
            model.fit(X)
    with pytest.raises(RuntimeError, match="client is closed"):
        model.fit(X)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_workers_are_freed_after_an_error_on_the_client(client, at_iteration_5, error):
    def fail():
        assert "ShardMessages" in held(client)
        raise error

    at_iteration_5(fail)
    with pytest.raises(error):
        AffinityPropagation(backend=Dask(client, "cpu")).fit(X)
    assert_released(client)


def test_ctrl_c_stops_the_workers_in_the_middle_of_a_long_pass(client):
    def job(open_backend):
        open_backend(Points(X), np.ones(len(X))).tally(-2.0, -1.0)  # loads the kernels
        n = 500_000  # a pass over these takes minutes
        backend = open_backend(Points(blobs(n, 4)), np.ones(n))
        threading.Timer(0.5, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        backend.tally(-1.0, -1.0)

    with pytest.raises(KeyboardInterrupt):
        Dask(client, "cpu").run(job, None)
    assert_released(client)


def test_a_job_past_a_workers_memory_limit_is_refused(client):
    def limit(size, dask_worker):
        dask_worker.memory_manager.memory_limit = size

    address = min(client.nthreads())
    client.run(limit, 10**6, workers=[address])
    try:
        with pytest.raises(MemoryError, match=f"(?s)This job needs.*On the Dask worker {address}"):
            AffinityPropagation(backend=Dask(client, "cpu")).fit(X)
    finally:
        client.run(limit, None)
    assert_released(client)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda patch: patch.setattr(gpuap, "__version__", "0.0.1"), "has gpuap 0.0.1"),
        (lambda patch: patch.setitem(sys.modules, "gpuap", None), "cannot import gpuap"),
    ],
    ids=["another version", "not installed"],
)
def test_a_worker_without_this_gpuap_is_named(client, change, message):
    def patch(dask_worker):
        dask_worker.patch = pytest.MonkeyPatch()
        change(dask_worker.patch)

    address = max(client.nthreads())
    client.run(patch, workers=[address])
    try:
        with pytest.raises(RuntimeError, match=f"{address} {message}.*Install gpuap 0"):
            AffinityPropagation(backend=Dask(client, "cpu")).fit(X)
    finally:
        client.run(lambda dask_worker: dask_worker.patch.undo(), workers=[address])
    assert_released(client)
