"""Dask arrays as the input."""

import gc
import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuap import AffinityPropagation, Dask, Hierarchy
from gpuap.backends.sharded.pieces import Chunks
from tests.backends.engines import blobs
from tests.dask.clusters import assert_released, assert_same

da = pytest.importorskip("dask.array")

X = blobs(600, 3)
S = -cdist(X, X) * np.random.default_rng(0).uniform(1, 1.2, (600, 600))


def model(backend, **options):
    return AffinityPropagation(
        affinity="precomputed", backend=backend, damping=0.7, convergence_iter=15, **options
    )


def test_features(client):
    alone, sharded = (
        model(backend).set_params(affinity="euclidean") for backend in ("cpu", Dask(client))
    )
    features = da.from_array(X, chunks=(100, 2))
    assert_same(alone.fit(X), sharded.fit(features))
    np.testing.assert_array_equal(sharded.predict(features[:50]), alone.labels_[:50])


def test_a_matrix_stays_on_the_workers(client, monkeypatch):
    sizes, compute = [], Chunks.compute

    def measured(*arguments):
        values = compute(*arguments)
        sizes.append(len(pickle.dumps(values)))
        return values

    monkeypatch.setattr(Chunks, "compute", measured)
    pieces = client.persist(da.from_array(S, chunks=(130, 250)))
    alone, sharded = model("cpu").fit(S), model(Dask(client)).fit(pieces)
    assert_same(alone, sharded)
    assert 0 < sum(sizes) < S.nbytes / 4
    assert "fill" not in sharded.backend.usage  # no rows went through the client

    assert sharded.points().equals(alone.points())
    np.testing.assert_array_equal(sharded.predict(pieces[:50]), alone.predict(S[:50]))
    del pieces, sharded
    gc.collect()  # the user's own pieces last as long as anything on the client refers to them
    assert_released(client)


def test_missing_links_weights_and_a_later_session(client):
    gappy = np.where(S < -4, np.finfo(float).min, S)[:200, :200]
    np.fill_diagonal(gappy, np.nan)
    weights = np.arange(200) % 3
    alone = model("cpu", min_similarity=-3).fit(gappy, sample_weight=weights)
    sharded = model(Dask(client), min_similarity=-3)
    assert_same(alone, sharded.fit(da.from_array(gappy, chunks=70), sample_weight=weights))
    loaded = pickle.loads(pickle.dumps(sharded))
    assert loaded.points().equals(alone.points())
    np.testing.assert_array_equal(Hierarchy(loaded).linkage(), Hierarchy(alone).linkage())
    assert loaded.set_params(backend="cpu").trace().equals(alone.trace())


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (S[:, :500], "needs a square similarity matrix"),
        (S[0], "2D array"),
        (np.where(np.arange(600) == 599, np.nan, S), "NaN or plus infinity"),
    ],
    ids=["oblong", "flat", "NaN"],
)
def test_bad_matrices_are_refused(client, bad, message):
    with pytest.raises(ValueError, match=message):
        model(Dask(client)).fit(da.from_array(bad, chunks=300))


def test_distances_get_their_warning(client):
    distances = da.from_array(cdist(X[:40], X[:40]), chunks=25)
    with pytest.warns(UserWarning, match="like a distance matrix"):
        model(Dask(client)).fit(distances)
