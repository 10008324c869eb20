"""Solving the user's problem: reduce it, run the solver, and expand the result."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpuap.backends.protocol import Opener
from gpuap.problem import Labelling, Problem, Reduction
from gpuap.seeds import Seeding
from gpuap.solve.assignment import assign_all
from gpuap.solve.bound import upper_bound
from gpuap.solve.driver import Driver, Run
from gpuap.solve.exact_count import UnreachableCount, solve_for_count
from gpuap.solve.polish import polish
from gpuap.solve.shortlist import narrowed


class Solution(NamedTuple):
    labelling: Labelling
    preference: np.ndarray  # of each of the user's points, as `n_clusters` shifted it
    run: Run
    rows: np.ndarray  # the user's row for each point of the run
    backend: str


def solve(problem: Problem, driver: Driver, open_backend: Opener) -> Solution:
    reduction, count = problem.reduced(open_backend), problem.n_clusters
    plain, preference = reduction.plain.tamed(), reduction.preference
    if count is None:
        run = driver.solve(plain)
    else:
        run, top = solve_for_count(plain, count, driver, open_backend)
        preference = preference - reduction.plain.top + top
    labelling = reduction.expand(run.assignment)
    if driver.polish and (problem.seeds >= 0).any():
        driver.progress.phase("Polishing the seeded clusters")
        labelling = _with_better_leaders(reduction, labelling, open_backend)
    if count not in (None, len(labelling.exemplars)):  # a weightless row had no link to any
        raise UnreachableCount(count, len(labelling.exemplars))
    return Solution(labelling, preference, run, reduction.kept, plain.backend.name)


def best_possible(
    problem: Problem, exemplars: np.ndarray, steps: int, open_backend: Opener
) -> float:
    """A bound on the net similarity. It leaves out the seeds, which only narrow the choice."""
    assert problem.preference is not None
    preference = problem.preference.copy()
    unpaid = exemplars[(problem.weights[exemplars] == 0) & (problem.seeds[exemplars] >= 0)]
    preference[unpaid] = np.inf
    problem = replace(problem, preference=preference, seeds=np.full(len(preference), -1))
    reduction = problem.reduced(open_backend)
    start = reduction.assignment(exemplars)
    room = upper_bound(reduction.plain, start, steps, problem.n_clusters) - start.best.sum()
    reached = reduction.expand(start)
    return sum(reached.sums(problem.weights, preference)) + room


def _with_better_leaders(
    reduction: Reduction, labelling: Labelling, open_backend: Opener
) -> Labelling:
    """Move the seeded clusters' exemplars to their medoids, and polish, until none moves."""
    problem = replace(reduction.problem, preference=reduction.preference)
    seeding = Seeding(problem.source, problem.weights, reduction.preference)
    while True:
        exemplars, leaders = labelling.exemplars, reduction.leaders
        better = seeding.better_leaders(leaders, exemplars[labelling.labels])
        if (better == leaders).all():
            return labelling
        reduction = problem.led_by(better, open_backend)
        exemplars = np.append(np.setdiff1d(exemplars, leaders), better[better >= 0])
        plain = reduction.plain.tamed()
        start = assign_all(plain, reduction.places(exemplars))
        if same_count := problem.n_clusters is not None:
            plain, start = narrowed(plain, start, np.empty(0, int))
        labelling = reduction.expand(polish(plain, start, same_count))
