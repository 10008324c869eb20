"""Sources of every kind, and the listed engines in every regime."""

import numpy as np
import scipy.sparse

from gpuap.backends.cuda import CudaKernels
from gpuap.backends.cuda.opening import on_card
from gpuap.backends.listed.backend import ListedBackend
from gpuap.backends.listed.survey import NearPolicy
from gpuap.sources import Curve, Links, Matrix, Points, Shape, SparsePoints

ENGINES = ["cpu", "cuda"]
POLICIES = {
    "narrow": NearPolicy(first=32, most=10**4, pool=10**7),
    "wide": NearPolicy(first=0, most=0, pool=0),
    "mixed": NearPolicy(first=32, most=64, pool=6000),
}


def blobs(n, width, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, width)) + 5 * rng.normal(size=(4, width))[rng.integers(4, size=n)]


def _gappy(n, rng):
    S = -rng.exponential(size=(n, n))
    S[rng.random((n, n)) < 0.8] = -np.inf
    S[3] = -np.inf
    return S


def _links(n, rng):
    S = _gappy(n, rng)
    i, k = np.nonzero(S > -np.inf)
    return Links.from_sparse(scipy.sparse.coo_array((S[i, k], (i, k)), (n, n)))


def _unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


SOURCES = {
    "blobs": lambda n, rng: Points(blobs(n, 2)),
    "skewed": lambda n, rng: Points(rng.lognormal(sigma=1.5, size=(n, 5))),
    "tied": lambda n, rng: Points(rng.integers(4, size=(n, 4)).astype(float)),
    "many features": lambda n, rng: Points(blobs(n, 70).astype(np.float32)),
    "manhattan": lambda n, rng: Points(blobs(n, 3), manhattan=True),
    "decay": lambda n, rng: Points(blobs(n, 3), Curve(Shape.DECAY, 0.1, 0.7)),
    "arc": lambda n, rng: Points(_unit(blobs(n, 3)), Curve(Shape.ARC, 2.0)),
    "cut": lambda n, rng: Points(blobs(n, 2), Curve(scale=0.5, offset=1), least=0.2),
    "asymmetric": lambda n, rng: Matrix(-rng.exponential(size=(n, n))),
    "gappy": lambda n, rng: Matrix(_gappy(n + 5, rng)).take(np.arange(2, n + 2)),
    "links": _links,
    "sparse": lambda n, rng: SparsePoints(scipy.sparse.csr_array(np.maximum(blobs(n, 30) - 3, 0))),
}


def source_of(kind, n):
    return SOURCES[kind](n, np.random.default_rng(n))


def open_engine(request, engine, source, weights, policy=None):
    if engine == "cpu":
        from gpuap.backends.cpu import CpuKernels

        return ListedBackend.local(CpuKernels(2), source, weights, policy)
    request.getfixturevalue("cupy")
    # With no patience, near lists grow even on inputs this small.
    return ListedBackend.local(CudaKernels(patience=0), on_card(source), weights, policy)
