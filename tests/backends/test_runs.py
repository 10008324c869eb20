"""Whole runs of the listed engines: storage that grows, histories that wrap, and repeatability."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from gpuap.backends.cpu import CpuKernels
from gpuap.backends.dense import DenseBackend
from gpuap.backends.listed import messages
from gpuap.backends.listed.backend import ListedBackend
from gpuap.backends.listed.layout import order_of
from gpuap.backends.listed.survey import NearPolicy
from gpuap.problem import Problem
from gpuap.solve.driver import Driver
from gpuap.solve.quantile import quantile
from gpuap.sources import Points
from tests.backends.engines import POLICIES, blobs, source_of
from tests.backends.test_protocol import assert_same_iterates, typical_diagonal


def cpu(source, policy=None, threads=2, weights=None):
    weights = np.ones(source.n) if weights is None else weights
    return ListedBackend.local(CpuKernels(threads), source, weights, policy)


@pytest.mark.parametrize("policy", [None, *POLICIES], ids=str)
@pytest.mark.parametrize("kind", ["blobs", "skewed", "asymmetric"])
def test_runs_stop_at_the_textbooks_iteration_with_its_exemplars(kind, policy):
    source, outcomes = source_of(kind, 177), []
    problem = Problem(source, np.ones(177), np.full(177, -1))
    for open_backend in (DenseBackend, lambda source, _: cpu(source, POLICIES.get(policy))):
        driver = Driver(damping=0.9, polish=False)
        run = driver.solve(problem.reduced(open_backend).plain)
        outcomes.append((driver.iterations, run.assignment.exemplars.tolist(), run.converged))
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][2]


@pytest.mark.parametrize("width", [2, 6, 20])
def test_iterates_across_groups_of_tiles_at_a_low_preference(width):
    """Large clusters make lists grow, rows stall, and tiles switch between walks and sweeps."""
    source = Points(blobs(1100, width))
    dense = DenseBackend(source, np.ones(source.n))
    assert_same_iterates(dense, cpu(source), typical_diagonal(dense, 0), 0.9, 50)


def test_full_pools_are_repacked_without_changing_the_iterates(monkeypatch):
    monkeypatch.setattr(messages, "FIRST_ROOM", 2)
    source = source_of("blobs", 300)
    dense = DenseBackend(source, np.ones(300))
    _, run = assert_same_iterates(dense, cpu(source), typical_diagonal(dense), 0.9, 50)
    assert len(run.inner.lists.s) > 2 * 2 * 300


@pytest.mark.parametrize("width", [2, 6, 20])
def test_messages_are_the_same_bits_on_any_number_of_threads(width):
    source, outcomes = Points(blobs(3000, width)), []
    for threads in (1, 2, 5):
        backend = cpu(source, threads=threads)
        run = backend.messages(np.full(3000, quantile(backend, 0.5)), 0.9, 1.0, 60)
        for _ in range(60):
            run.step()
        outcomes.append(np.array(run.own()).tobytes())
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_a_float32_screen_stays_exact_for_tight_groups_far_apart():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5, 20))[rng.integers(5, size=400)] * 1e6 + rng.normal(size=(400, 20))
    source = Points(X)
    dense, listed = DenseBackend(source, np.ones(400)), cpu(source)
    S = -((X[:, None] - X) ** 2).sum(axis=2)[~np.eye(400, dtype=bool)]
    assert quantile(listed, 0.9) == pytest.approx(np.quantile(S, 0.9), rel=1e-12)
    assert_same_iterates(dense, listed, typical_diagonal(dense, 0.9), 0.9, 50)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    n=st.integers(3, 130),
    width=st.integers(1, 8),
    damping=st.sampled_from([0.6, 0.9, 0.99]),
    q=st.floats(0, 0.95),
    first=st.sampled_from([0, 32, 64]),
    pool=st.integers(0, 4000),
    seed=st.integers(0, 2**16),
)
def test_no_size_weights_or_policy_change_the_iterates(n, width, damping, q, first, pool, seed):
    rng = np.random.default_rng(seed)
    source, weights = Points(rng.standard_t(2, (n, width))), rng.uniform(0.2, 5, n)
    dense = DenseBackend(source, weights)
    listed = cpu(source, NearPolicy(first, 128, first * n + pool), weights=weights)
    assert_same_iterates(dense, listed, typical_diagonal(dense, q), damping, 30)


def test_no_region_in_reach_is_passed_over():
    n, rng = 70_000, np.random.default_rng(0)
    X, exemplars, reach = rng.random((n, 2)), np.arange(0, n, 700), 0.004
    backend, tree = cpu(Points(X)), KDTree(X)
    _, closest = KDTree(X[exemplars]).query(X)
    members = np.setdiff1d(np.arange(n), exemplars)
    assert (backend.nearest(exemplars).first == exemplars[closest])[members].all()
    pairs = tree.query_pairs(reach, output_type="ndarray")
    terms = reach**2 - ((X[pairs[:, 0]] - X[pairs[:, 1]]) ** 2).sum(axis=1)
    expected = np.bincount(pairs.ravel(), terms.repeat(2), n)
    np.testing.assert_allclose(backend.support(np.full(n, -(reach**2))), expected, atol=1e-15)


def test_the_order_makes_tiles_compact():
    X = np.random.default_rng(0).random((5000, 2))
    order = order_of(Points(X))
    np.testing.assert_array_equal(np.sort(order), np.arange(5000))
    areas = np.ptp(X[order[:4992]].reshape(-1, 32, 2), axis=1).prod(axis=1)
    assert areas.sum() < 1  # boxes that do not overlap fit in the square
