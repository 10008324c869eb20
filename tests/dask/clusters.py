"""Clusters on the loopback interface, and what the tests ask of their workers."""

import gc
import time
from contextlib import contextmanager

import numpy as np
import pytest

from gpuap import AffinityPropagation, Dask
from gpuap.backends.dense import DenseBackend
from gpuap.backends.protocol import Swaps
from gpuap.backends.sharded.waiting import workers_of
from gpuap.solve.quantile import quantile
from tests.backends.engines import source_of

distributed = pytest.importorskip("distributed")

N = 141  # fills no tile


@contextmanager
def local_client(workers):
    cluster = distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=None,
    )
    with cluster, distributed.Client(cluster, direct_to_workers=True, set_as_default=False) as c:
        yield c


@contextmanager
def paused(client, count):
    """Some workers take no work, as when they are short of memory."""

    def set_status(name, dask_worker):
        dask_worker.status = distributed.Status[name]

    def change(name):
        client.run(set_status, name, workers=workers)
        eventually(lambda: all(workers_of(client)[at]["status"] == name for at in workers))

    workers = list(client.nthreads())[:count]
    change("paused")
    try:
        yield
    finally:
        change("running")


def both(client, X, fit=(), **options):
    """A fit in this process, and one on the cluster."""
    models = (AffinityPropagation(backend=b, **options) for b in ("cpu", Dask(client, "cpu")))
    return [model.fit(X, **dict(fit)) for model in models]


def assert_same(alone, sharded):
    np.testing.assert_array_equal(sharded.cluster_centers_indices_, alone.cluster_centers_indices_)
    np.testing.assert_array_equal(sharded.labels_, alone.labels_)
    np.testing.assert_array_equal(sharded.exemplar_counts_, alone.exemplar_counts_)
    np.testing.assert_array_equal(sharded.preference_, alone.preference_)
    assert sharded.n_iter_ == alone.n_iter_
    assert sharded.net_similarity_ == alone.net_similarity_


def assert_answers_as_the_textbook(dask, kind):
    dask.run(lambda open_backend: _compare_answers(open_backend, kind), None)


def _compare_answers(open_backend, kind):
    rng = np.random.default_rng(0)
    source, weights = source_of(kind, N), rng.integers(1, 4, N).astype(float)
    dense, sharded = DenseBackend(source, weights), open_backend(source, weights)
    assert len(sharded.shard.shares) > 1

    def agree(ask):
        np.testing.assert_allclose(ask(sharded), ask(dense), rtol=1e-9, atol=1e-8)

    agree(lambda backend: quantile(backend, 0.3))
    diagonal = quantile(dense, 0.5) - 1e-3 * rng.random(N)

    def evidence(backend):
        run = backend.messages(diagonal, 0.8, 50.0, 20)
        return [[run.step(), *run.own()] for _ in range(20)]

    agree(evidence)
    exemplars = np.sort(rng.choice(N, 9, replace=False))
    agree(lambda backend: backend.nearest(exemplars))
    top = dense.nearest(exemplars)
    floor, groups = np.maximum(top.second, -40) - 1e-3, np.searchsorted(exemplars, top.first)
    agree(lambda backend: backend.support(floor))
    agree(lambda backend: backend.coverage(floor, exemplars))
    agree(lambda backend: backend.within(groups))
    groups[groups == 4] = -1
    swaps = Swaps(groups, 9, floor, rng.exponential(size=N), rng.normal(size=N))
    offered = dense.best_swaps(swaps)[1] > -np.inf
    agree(lambda backend: np.array(backend.best_swaps(swaps))[:, offered])
    assert (sharded.best_swaps(swaps)[1][~offered] == -np.inf).all()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def held(client):
    """The names of gpuap's objects that are alive on the workers, even as uncollected garbage."""

    def alive():
        kinds = {"Station", "Part", "WorkerShard", "ShardMessages", "Surveyor"}
        return [type(x).__name__ for x in gc.get_objects() if type(x).__name__ in kinds]

    return [name for names in client.run(alive).values() for name in names]


def assert_released(client):
    eventually(lambda: not any(client.has_what().values()) and not held(client))
