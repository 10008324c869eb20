"""Exactly k clusters: search for a preference that comes close, then add or drop, and swap."""

from typing import NamedTuple

import numpy as np

from gpuap.backends.protocol import Opener
from gpuap.solve.assignment import Assignment, assign, assign_all
from gpuap.solve.driver import Driver, Run
from gpuap.solve.moves import AddGains, adds, compatible, drops
from gpuap.solve.plain import PlainProblem
from gpuap.solve.polish import polish
from gpuap.solve.shortlist import narrowed
from gpuap.sources import Links

# A small problem affords more runs, and a local search from each. The best result wins.
SMALL, RUNS_IF_SMALL, RUNS_IF_LARGE = 1000, 5, 2
# The count of clusters goes roughly as an exemplar's cost to this power.
USUAL_SLOPE = -0.7


class UnreachableCount(ValueError):
    def __init__(self, wanted: int, nearest: int) -> None:
        super().__init__(
            f"n_clusters={wanted} cannot be met: missing links, seeds, weights of 0, or forced or "
            f"forbidden exemplars stand in the way. The nearest count found is {nearest}."
        )


class Trial(NamedTuple):
    run: Run
    top: float  # the highest finite preference, once all were shifted
    level: PlainProblem  # with those preferences, and perhaps a shortlist of candidates


def solve_for_count(
    problem: PlainProblem, count: int, driver: Driver, open_backend: Opener
) -> tuple[Run, float]:
    """A run with `count` clusters, and the level of the preferences that suits it."""
    possible = int(np.clip(count, problem.forced.sum(), problem.allowed.sum()))
    if possible != count:
        raise UnreachableCount(count, possible)
    run, top, level = _search(problem, count, driver, open_backend)
    if run.assignment.count != count:
        raise UnreachableCount(count, run.assignment.count)
    # Move the level into the range where neither an add nor a drop would pay.
    assignment = assign(level, run.assignment.exemplars)
    least, most = drops(level, assignment).gain.max(), -AddGains(level)(assignment).max()
    ends = [end for end in (least, most) if np.isfinite(end)]
    return run, top if least <= 0 <= most else top + float(np.mean(ends))


def _search(problem: PlainProblem, count: int, driver: Driver, open_backend: Opener) -> Trial:
    small = problem.n <= SMALL
    trials = _runs(problem, count, driver, open_backend, RUNS_IF_SMALL if small else RUNS_IF_LARGE)
    trials.sort(key=lambda trial: abs(np.log(trial.run.assignment.count / count)))
    driver.progress.phase(f"Settling on {count:,} clusters")
    # Any run is only a start for the swaps, so one that converged speaks for all.
    converged, finished = any(trial.run.converged for trial in trials), []
    for trial in trials if small else trials[:1]:
        assignment = _resized(trials[0].level, trial.run.assignment.exemplars, count)
        run = trial.run._replace(assignment=assignment, converged=converged)
        finished.append(trial._replace(run=run))

    def merit(trial: Trial) -> tuple[int, float]:
        return -abs(trial.run.assignment.count - count), trial.run.assignment.best.sum()

    return max(finished, key=merit)


def _runs(
    problem: PlainProblem, count: int, driver: Driver, open_backend: Opener, most: int
) -> list[Trial]:
    """Runs whose preferences close in on `count`, by interpolating log count against log cost."""
    source = problem.backend.source
    low, high = source.bounds()
    finite = problem.preference[problem.free]
    typical = float(np.median(finite)) if len(finite) else low
    cost = high - typical if typical < high else (high - low) / 2 or 1.0
    complete = not isinstance(source, Links) and source.least == -np.inf
    trials, logs = [], []
    while True:
        level = problem.topped_at(problem.top - typical + high - cost)
        run = driver.pass_messages(level)
        if problem.n <= SMALL or not run.converged:
            run = run._replace(assignment=polish(level, run.assignment))
        trials.append(Trial(run, level.top, level))
        found = run.assignment.count
        if found == count or len(trials) == most or driver.exhausted or not len(finite):
            return trials
        if problem.n > SMALL and abs(found - count) < count / 10:
            return trials
        if problem.n > SMALL and complete and problem.n > found > 2 * count:
            return [_among_exemplars(level, run, count, driver, open_backend)]
        logs.append((np.log(cost), np.log(found / count)))
        cost = float(np.exp(_next_guess(logs)))


def _next_guess(logs: list[tuple[float, float]]) -> float:
    """The log cost at which log(found / wanted) should be 0, given some pairs of the two."""
    many, few = [p for p in logs if p[1] > 0], [p for p in logs if p[1] < 0]
    if many and few:
        (x0, y0), (x1, y1) = max(many), min(few)
        return x0 + (x1 - x0) * float(np.clip(y0 / (y0 - y1), 0.1, 0.9))
    x, y = logs[-1]
    slope = (y - logs[-2][1]) / (x - logs[-2][0]) if len(logs) > 1 else USUAL_SLOPE
    return x - y / float(np.clip(slope, -4, -0.3))


def _among_exemplars(
    problem: PlainProblem, run: Run, count: int, driver: Driver, open_backend: Opener
) -> Trial:
    """Search among a run's exemplars, each as heavy as its cluster: few clusters are slow work."""
    backend, exemplars = problem.backend, run.assignment.exemplars
    weights = np.bincount(run.assignment.labels, backend.weights)
    coarse = PlainProblem(
        open_backend(backend.source.take(exemplars), weights),
        problem.preference[exemplars],
        problem.own[exemplars],
    )
    found = _search(coarse, count, driver, open_backend)
    top = problem.top - coarse.top + found.top
    level = problem.topped_at(top)
    assignment = assign_all(level, exemplars[found.run.assignment.exemplars])
    level, assignment = narrowed(level, assignment, exemplars)
    return Trial(run._replace(assignment=assignment), top, level)


def _resized(problem: PlainProblem, exemplars: np.ndarray, count: int) -> Assignment:
    """The exemplars brought to `count`, or as near as the links allow, and then swapped."""
    assignment, add_gains, stuck = assign(problem, exemplars), AddGains(problem), False
    while gap := abs(assignment.count - count):
        if assignment.count < count:
            moves = adds(assignment, add_gains(assignment)).ranked(-np.inf)
        else:
            moves = drops(problem, assignment).ranked(-np.inf)
        if len(moves.gain):
            # A part of the way at a time, since each move changes what the others are worth.
            moves = compatible(
                moves.pick(slice(-(-gap // 2))), assignment, apart=assignment.count > count
            )
            assignment, stuck = assign(problem, moves.applied(assignment)), False
        elif stuck:
            return assignment
        else:
            assignment, stuck = polish(problem, assignment, same_count=True), True
    return polish(problem, assignment, same_count=True)
