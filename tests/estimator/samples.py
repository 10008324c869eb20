"""Small inputs, and oracles that share no code with gpuap."""

from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

rng = np.random.default_rng
PRE = {"affinity": "precomputed"}
IRIS = load_iris().data


def col(*values):
    return np.array(values, float)[:, None]


def sim(X, Y=None):
    return -cdist(X, X if Y is None else Y, "sqeuclidean")


def blobs(size, seed=0):
    """Three blobs of `size` consecutive rows."""
    return np.repeat([[0, 0], [10, 0], [0, 10]], size, 0) + rng(seed).normal(size=(3 * size, 2))


B = blobs(5)


def off_diagonal(S):
    return S[~np.eye(len(S), dtype=bool)]


def partition(labels):
    """The labels, renumbered in order of appearance."""
    numbers = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]


def expect(model, sizes=None, exemplars=None, net=None):
    """`sizes` are those of the clusters, which are consecutive runs of rows."""
    if sizes is not None:
        assert partition(model.labels_) == np.repeat(range(len(sizes)), sizes).tolist()
    if exemplars is not None:
        assert model.cluster_centers_indices_.tolist() == exemplars
    if net is not None:
        assert model.net_similarity_ == pytest.approx(net, abs=1e-3)


def expect_best_for_b(model):
    expect(model, [5, 5, 5], [0, 5, 14], -285.626)
    assert model.preference_ == pytest.approx(-89.735, abs=1e-3)


def net_of(S, exemplars, preference, weights=1):
    """The net similarity by its definition, with S's diagonal as the similarity of copies."""
    n, exemplars = len(S), list(exemplars)
    p, w = np.broadcast_to(preference, n), np.broadcast_to(weights, n)
    if not exemplars or any(p[k] == np.inf and k not in exemplars for k in range(n)):
        return -np.inf
    total = 0.0
    for i in np.flatnonzero(w):
        if i in exemplars:
            total += (0 if p[i] == np.inf else p[i]) + (w[i] - 1) * S[i, i]
        else:
            total += w[i] * S[i, exemplars].max()
    return total


def neighbours(exemplars, candidates, same_count=False):
    """Every choice of exemplars that is one add, drop or swap away."""
    inside = set(exemplars)
    outside = set(candidates) - inside
    yield from (inside - {e} | {k} for e in inside for k in outside)
    if not same_count:
        yield from (inside | {k} for k in outside)
        yield from (inside - {e} for e in inside)


def optimum(S, preference, weights=1, count=None):
    candidates = np.flatnonzero(np.broadcast_to(weights, len(S)))
    counts = range(1, len(candidates) + 1) if count is None else [count]
    choices = (choice for k in counts for choice in combinations(candidates, k))
    return max((net_of(S, choice, preference, weights) for choice in choices), default=-np.inf)
