"""An estimator that holds a gpuap.Dask is an ordinary one."""

import json
import os
import pickle

import numpy as np
import psutil
import pytest
from sklearn.base import clone

from gpuap import AffinityPropagation, Dask
from gpuap.cli import main
from tests.backends.engines import blobs
from tests.dask.clusters import assert_released, assert_same, both

X = blobs(200, 4)


@pytest.fixture(scope="module")
def models(client):
    return both(client, X, damping=0.7, convergence_iter=15)


def test_the_cluster_listens_on_loopback_alone(client, models):
    processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_clones_share_the_client(client, models):
    copy = clone(models[1])
    assert copy.backend.client is client
    assert "backend=Dask(<Client" in repr(copy)
    assert_same(models[0], copy.fit(X))
    assert copy.backend.usage["step"].calls == copy.n_iter_


def test_reports_and_the_bound(models):
    alone, sharded = models
    assert sharded.backend_ == "dask:cpu"
    assert sharded.points().equals(alone.points())
    assert sharded.trace().equals(alone.trace())
    assert sharded.optimality_gap(X, steps=10) == alone.optimality_gap(X, steps=10)


def test_a_pickle_predicts_without_a_cluster_and_takes_the_current_client(client, models):
    loaded = pickle.loads(pickle.dumps(models[1]))
    np.testing.assert_array_equal(loaded.predict(X), models[0].labels_)
    with pytest.raises(RuntimeError, match="has no client"):
        loaded.optimality_gap(X)
    with client.as_current():
        assert loaded.optimality_gap(X, steps=5) == models[0].optimality_gap(X, steps=5)


def test_wrong_arguments_are_named(client):
    with pytest.raises(TypeError, match="Client, not a str"):
        Dask("127.0.0.1:8786")
    with pytest.raises(TypeError, match="not a LocalCluster"):
        Dask(client.cluster)
    with pytest.raises(ValueError, match="'numpy'"):
        Dask(client, "numpy")


def test_the_command_line(client, tmp_path, capsys):
    np.save(tmp_path / "points.npy", X)
    command = ["cluster", str(tmp_path / "points.npy"), "--json"]
    assert main([*command, "--scheduler", client.scheduler.address]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["backend"].startswith("dask:")
    assert summary["net_similarity"] == pytest.approx(AffinityPropagation().fit(X).net_similarity_)
    assert_released(client)
