"""The listed engines answer every question of the protocol as the textbook does."""

import numpy as np
import pytest

from gpuap.backends.dense import DenseBackend
from gpuap.backends.protocol import Swaps
from gpuap.solve.quantile import quantile
from tests.backends.engines import ENGINES, POLICIES, SOURCES, open_engine, source_of

N = 141  # fills no tile


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture(params=[(kind, policy) for kind in SOURCES for policy in POLICIES], ids="-".join)
def both(request, engine):
    """The textbook and an engine, on one source. The mixed regime has weights too."""
    kind, policy = request.param
    source = source_of(kind, N)
    weights = np.random.default_rng(1).integers(1, 4, N) if policy == "mixed" else np.ones(N)
    weights = weights.astype(float)
    listed = open_engine(request, engine, source, weights, POLICIES[policy])
    return DenseBackend(source, weights), listed


def assert_same_iterates(dense, listed, diagonal, damping, iterations):
    want, got = (b.messages(diagonal, damping, 50.0, iterations) for b in (dense, listed))
    allowed = diagonal > -np.inf
    for _ in range(iterations):
        want.step()
        exemplars = got.step()
        expected, evidence = (np.add(*run.own())[allowed] for run in (want, got))
        np.testing.assert_allclose(evidence, expected, rtol=0, atol=1e-9 * abs(expected).max())
        np.testing.assert_array_equal(exemplars[allowed], evidence > 0)
    return want, got


def typical_diagonal(dense, q=0.5):
    linked = dense.plain[dense.plain > -np.inf]
    return np.quantile(linked, q) - 1e-3 * np.random.default_rng(2).random(dense.source.n)


def test_iterates_are_the_textbooks(both):
    assert_same_iterates(*both, typical_diagonal(both[0]), 0.9, 50)


@pytest.mark.parametrize("kind", ["blobs", "asymmetric", "links"])
@pytest.mark.parametrize(("damping", "iterations"), [(0, 8), (0.5, 25), (0.7, 120)])
def test_iterates_with_forbidden_points_and_a_short_history(
    request, engine, kind, damping, iterations
):
    source, weights = source_of(kind, 70), np.ones(70)
    dense = DenseBackend(source, weights)
    diagonal = typical_diagonal(dense, 0.1)
    diagonal[5::3] = -np.inf
    listed = open_engine(request, engine, source, weights, POLICIES["mixed"])
    want, got = assert_same_iterates(dense, listed, diagonal, damping, iterations)
    np.testing.assert_array_equal(got.choices(), want.choices())


def test_quantiles_are_those_of_the_repeated_points(both):
    dense, listed = both
    copies = np.repeat(np.arange(N), dense.weights.astype(int))
    S = np.where(
        copies[:, None] == copies, dense.source.own()[copies], dense.plain[copies][:, copies]
    )
    values = S[(S > -np.inf) & ~np.eye(len(S), dtype=bool)]
    for backend in (dense, listed):
        for q in (0.5, 0, 1, 0.137):
            assert quantile(backend, q) == pytest.approx(
                np.quantile(values, q), rel=1e-11, abs=1e-12
            )


def test_queries_match(both):
    dense, listed = both
    rng = np.random.default_rng(3)
    for count in (1, 9):
        exemplars = np.sort(rng.choice(N, count, replace=False))
        want, got = dense.nearest(exemplars), listed.nearest(exemplars)
        np.testing.assert_allclose(got, want, rtol=1e-11, atol=1e-12)

    floor = np.maximum(want.second, -40) - 1e-3
    raised = np.where(rng.random(N) < 0.1, np.inf, floor)
    np.testing.assert_allclose(listed.support(raised), dense.support(raised), 1e-10, 1e-9)
    covered = listed.coverage(raised, exemplars)
    np.testing.assert_array_equal(covered, dense.coverage(raised, exemplars))

    groups = np.searchsorted(exemplars, want.first)
    np.testing.assert_allclose(listed.within(groups), dense.within(groups), 1e-11, 1e-11)
    groups[groups == 4] = -1
    swaps = Swaps(groups, 9, floor, rng.exponential(size=N), rng.normal(size=N))
    (columns, values), (want_columns, want_values) = (
        listed.best_swaps(swaps),
        dense.best_swaps(swaps),
    )
    np.testing.assert_allclose(values, want_values, 1e-10, 1e-9)
    np.testing.assert_array_equal(columns[values > -np.inf], want_columns[values > -np.inf])
