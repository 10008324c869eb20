"""Stopping, restarting, and valid labels whatever happens."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning

from bench import cases
from gpuap import AffinityPropagation
from tests.estimator.samples import IRIS, PRE, B, blobs, expect, expect_best_for_b, rng, sim


def test_clean_blobs_do_not_oscillate(fit):
    model = fit(blobs(40), preference=-1000)
    expect(model, [40, 40, 40], net=-3246.598)
    assert model.converged_


@pytest.mark.parametrize("polish", [True, False])
@pytest.mark.parametrize("max_iter", [1, 2, 30])
def test_labels_are_valid_when_iterations_run_out(fit, max_iter, polish):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = fit(B, max_iter=max_iter, polish=polish)
    assert (model.converged_, model.n_iter_) == (False, max_iter)
    assert model.labels_.tolist() == sim(B, model.cluster_centers_).argmax(axis=1).tolist()


@pytest.mark.parametrize(("damping", "window"), [(0.98, 15), (0.99, 5), (0.995, 100), (0.9, 1)])
def test_high_damping_and_a_short_window(fit, damping, window):
    model = fit(B, damping=damping, convergence_iter=window)
    expect_best_for_b(model)
    assert model.damping_ == damping
    assert model.exemplar_counts_[-1] == 3  # the messages found them, and not polishing alone


@pytest.mark.parametrize("preference", [-1e6, -1e12, -1e30, -1e300])
def test_a_very_low_preference_gives_the_medoid(fit, preference):
    expect(fit(B, preference=preference), [15], [3])
    X = rng(1).standard_t(2, (60, 2))
    expect(fit(X, preference=preference * 1e3), [60], [sim(X).sum(axis=0).argmax()])


def test_a_very_low_preference_still_swaps_across_missing_links(fit):
    S = sim(np.vstack([rng(1).normal(size=(30, 2)), 100 + rng(2).normal(size=(30, 2))]))
    S[S < -1000] = -np.inf
    medoids = [S[:30, :30].sum(axis=0).argmax(), 30 + S[30:, 30:].sum(axis=0).argmax()]
    with pytest.warns(ConvergenceWarning):
        expect(fit(S, preference=-1e30, max_iter=1, **PRE), [30, 30], medoids)


HARD = {
    "unit vectors": (lambda: cases.embeddings(rng(0), 2000, 128, 20), {}),
    "line": (lambda: rng(0).random((3000, 1)), {}),
    "clump": (lambda: cases.clump(rng(0), 1000), {"quantile": 0}),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_inputs_converge_by_default(name):
    make, options = HARD[name]
    model = AffinityPropagation(backend="cpu", **options).fit(X := make())
    assert model.converged_
    assert model.optimality_gap(X, steps=60) < 0.05


@pytest.mark.parametrize(("n", "polish", "wasted"), [(400, False, 115), (600, True, 200)])
def test_a_run_that_freezes_or_oscillates_restarts_with_more_damping(fit, n, polish, wasted):
    X = cases.with_outlier(rng(0), n)
    model = fit(X, quantile=0, polish=polish)
    assert model.converged_
    assert model.damping_ == 0.97
    assert model.n_iter_ == wasted + len(model.exemplar_counts_)
    expect(model, [n], [sim(X).sum(axis=0).argmax()])


def test_a_given_damping_is_obeyed_and_gets_its_own_iterations(fit):
    with pytest.warns(ConvergenceWarning, match="damping='auto'"):
        model = fit(cases.with_outlier(rng(0), 100), quantile=0, damping=0.6)
    assert (model.damping_, model.n_iter_, model.converged_) == (0.6, 250, False)
    assert len(model.cluster_centers_indices_) == 1  # polishing rescues the result


@pytest.mark.parametrize("options", [{"max_iter": 200}, {"max_iter": 230}])
def test_max_iter_bounds_all_attempts(fit, options):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = fit(cases.with_outlier(rng(0), 400), quantile=0, **options)
    assert model.n_iter_ == options["max_iter"]


def test_max_iter_bounds_the_search_for_a_count(fit):
    model = fit(IRIS, n_clusters=20, max_iter=200)
    assert model.n_iter_ == 200
    assert len(model.cluster_centers_indices_) == 20


@pytest.mark.parametrize("polish", [True, False])
def test_a_run_that_freezes_with_most_points_as_exemplars_has_not_converged(fit, polish):
    with pytest.warns(ConvergenceWarning):
        model = fit(blobs(30), preference=-1e4, damping=0.5, convergence_iter=2, polish=polish)
    assert model.n_iter_ < 200
    assert model.exemplar_counts_[-1] > 60


def test_the_near_ties_of_a_cover_cause_no_restart():
    X = cases.embeddings(rng(0), 3000, 32, 30).astype(float)
    model = AffinityPropagation(min_similarity=-0.6, backend="cpu").fit(X)
    assert (model.converged_, model.damping_) == (True, 0.9)
    assert model.optimality_gap(X) < 0.02


def test_iris_does_not_restart(fit):
    assert (fit(IRIS).damping_, fit(IRIS, quantile=0).damping_) == (0.9, 0.9)


def ordinary_inputs(r):
    """Tiny, tied and binary inputs, on which symmetry can keep messages from settling."""
    few, many = r.integers(3, 14), r.integers(15, 70)
    angles = np.arange(many) * 2 * np.pi / many
    edges = np.triu(r.random((many, many)) < 0.08, 1)
    yield r.normal(size=(few, 2)), {}
    yield r.integers(0, 4, (few, 2)), {}
    yield np.arange(many)[:, None], {}
    yield np.indices(r.integers(2, 8, 2)).reshape(2, -1).T, {}
    yield np.indices([2] * (few // 3 + 1)).reshape(few // 3 + 1, -1).T, {}
    yield r.integers(0, 2, (many, few)), {}
    yield np.eye(few)[r.integers(few, size=many)], {}
    yield np.column_stack([np.cos(angles), np.sin(angles)]), {}
    yield r.integers(0, 10, (many, 2)), {"quantile": 0.9}
    yield r.integers(0, 5, (many, 2)), {"n_clusters": int(few)}
    yield r.random((many, 2)), {"min_similarity": -0.05}
    yield -r.integers(1, 4, (few, few)) * 1.0, PRE
    yield (edges | edges.T) * 1.0, PRE
    yield scipy.sparse.csr_array((edges | edges.T) * 1.0), PRE


@pytest.mark.parametrize("seed", range(4))
def test_ordinary_input_converges_without_a_warning(fit, seed):
    for X, options in ordinary_inputs(rng(seed)):
        assert fit(X, **options).converged_


def textbook(S, damping):
    """Yields each iteration's best a + s of each row, and the own r and a."""
    n, (R, A) = len(S), np.zeros((2, *S.shape))
    while True:
        choices = (A + S).argmax(axis=1)
        rivals = np.array([np.delete(A + S, k, axis=1).max(axis=1) for k in range(n)]).T
        R = damping * R + (1 - damping) * (S - rivals)
        terms = np.where(np.eye(n), R, np.maximum(R, 0))
        others = terms.sum(axis=0) - terms
        A = damping * A + (1 - damping) * np.where(np.eye(n), others, np.minimum(others, 0))
        yield choices, np.array([R.diagonal(), A.diagonal()])


def with_preference(X, preference):
    return np.where(np.eye(len(X)), preference, sim(X))


@pytest.mark.parametrize("damping", [0.5, 0.9])
def test_stop_on_unchanged_assignments(fit, damping):
    X, seen = rng(3).normal(size=(30, 2)), []
    for choices, _ in textbook(with_preference(X, -4), damping):
        seen.append(choices.tolist())
        if seen[-25:] == seen[-1:] * 25:
            break
    options = {"damping": damping, "convergence_iter": 25, "polish": False}
    assert fit(X, preference=-4, stop="assignments", **options).n_iter_ == len(seen)


@pytest.mark.parametrize(("damping", "tolerance"), [(0.5, 1e-3), (0.9, 1e-2), (0.9, 1e-5)])
def test_stop_on_a_tolerance(fit, damping, tolerance):
    X, seen = rng(3).normal(size=(30, 2)), [0]
    for _, own in textbook(with_preference(X, -4), damping):
        seen.append(own)
        if np.abs(seen[-1] - seen[-2]).max() / (1 - damping) < tolerance:
            break
    assert fit(X, preference=-4, stop=tolerance, damping=damping).n_iter_ == len(seen) - 1


@pytest.mark.parametrize("stop", ["exemplars", "assignments", 1e-6])
def test_every_stop_rule_copes_with_forced_forbidden_and_unlinked_points(fit, stop):
    preference = np.append(np.full(15, -50.0), -50)
    preference[[0, 6]] = -np.inf, np.inf
    model = fit(np.vstack([B, [99, 99]]), preference=preference, min_similarity=-200, stop=stop)
    expect(model, [5, 5, 5, 1])
    assert model.converged_


def test_no_damping_at_all(fit):
    model = fit(B, damping=0, preference=-0.01)
    assert model.converged_
    assert model.n_iter_ >= 100
