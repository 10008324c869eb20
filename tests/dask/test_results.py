"""Sharding changes no result."""

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist

import gpuap
from gpuap.backends.sharded import dealing, rows
from tests.backends.engines import blobs
from tests.dask.clusters import (
    assert_answers_as_the_textbook,
    assert_released,
    assert_same,
    both,
    distributed,
    paused,
)

BRIEF = {"convergence_iter": 15}


@pytest.mark.parametrize("kind", ["blobs", "skewed", "tied", "cut", "gappy", "links", "sparse"])
def test_workers_answer_as_the_textbook(client, kind, monkeypatch):
    monkeypatch.setattr(rows, "SWAP_ROWS", 50)
    assert_answers_as_the_textbook(gpuap.Dask(client, "cpu"), kind)


def test_three_workers_match_one_process(client, monkeypatch):
    monkeypatch.setattr(dealing, "LEAST_GROUPS", 1)  # deals whole groups, as in a large fit
    assert_same(*both(client, blobs(4000, 2), quantile=0.8, **BRIEF))


@pytest.mark.parametrize("workers", [1, 2])
def test_fewer_workers_match_one_process(client, workers):
    with paused(client, 3 - workers):
        alone, sharded = both(client, blobs(1000, 6), **BRIEF)
    assert_same(alone, sharded)
    step = sharded.backend.usage["step"]
    assert round(step.bytes_sent / step.calls / (8 * 1000)) == workers  # one vector to each


def test_a_client_that_reaches_the_workers_through_the_scheduler(client):
    address = client.scheduler.address
    with distributed.Client(address, direct_to_workers=False, set_as_default=False) as distant:
        assert_same(*both(distant, blobs(300, 6), damping=0.7, **BRIEF))


def test_sparse_features(client):
    X = scipy.sparse.csr_array(np.maximum(blobs(200, 12), 0))
    assert_same(*both(client, X, damping=0.7, **BRIEF))


def test_exactly_k_clusters_with_weights_and_seeds(client):
    seeds = np.full(200, -1)
    seeds[:4] = 0, 0, 1, 2
    fit = {"sample_weight": np.arange(200) % 3, "seeds": seeds}
    alone, sharded = both(client, blobs(200, 4), fit, n_clusters=7, damping=0.7, **BRIEF)
    assert_same(alone, sharded)
    assert len(sharded.cluster_centers_indices_) == 7


@pytest.mark.parametrize("stop", ["assignments", 1e-2])
def test_other_stop_rules_with_forced_and_forbidden_points(client, stop):
    preference = np.full(120, -20.0)
    preference[::7], preference[5] = -np.inf, np.inf
    options = {"preference": preference, "stop": stop, "damping": 0.7, "n_jobs": 2}
    assert_same(*both(client, blobs(120, 2), **options, **BRIEF))


def test_a_sparse_matrix_of_similarities(client):
    X = blobs(300, 3)
    S = scipy.sparse.csr_array(np.where(cdist(X, X) < 1.5, -cdist(X, X), 0))
    assert_same(*both(client, S, affinity="precomputed", **BRIEF))


@pytest.mark.parametrize("n", [1, 2, 40])
def test_fewer_tiles_than_workers(client, n):
    assert_same(*both(client, blobs(n, 2), **BRIEF))
    assert_released(client)
