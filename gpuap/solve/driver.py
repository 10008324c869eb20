"""The loop: pass messages, restart with more damping if need be, refine and polish."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpuap.progress import Progress
from gpuap.solve.assignment import Assignment, assign, assign_all, refine
from gpuap.solve.chance import generator
from gpuap.solve.moves import drops
from gpuap.solve.plain import PlainProblem
from gpuap.solve.polish import polish
from gpuap.solve.stopping import FEW, Watch

AUTO_DAMPINGS = (0.9, 0.97, 0.99)
ATTEMPT_LENGTH = 100  # in units of 1 / (1 - damping) iterations
JITTER = 1e-6


class Run(NamedTuple):
    """One attempt's outcome."""

    assignment: Assignment
    damping: float
    converged: bool
    history: list[np.ndarray]  # each iteration's exemplars, as packed bits


@dataclass
class Driver:
    """Runs message passing for one fit, within one budget of iterations."""

    damping: float | str = "auto"
    max_iter: int | None = None
    convergence_iter: int = 100
    stop: str | float = "exemplars"
    polish: bool = True
    seed: int = 0
    progress: Progress = field(default_factory=Progress)
    iterations: int = 0  # spent so far

    @property
    def exhausted(self) -> bool:
        return self.max_iter is not None and self.iterations >= self.max_iter

    @property
    def _dampings(self) -> tuple[float, ...]:
        return AUTO_DAMPINGS if isinstance(self.damping, str) else (self.damping,)

    def solve(self, problem: PlainProblem) -> Run:
        run = self.pass_messages(problem)
        if not self.polish:
            return run
        return run._replace(assignment=polish(problem, run.assignment))

    def pass_messages(self, problem: PlainProblem) -> Run:
        """The textbook's result, from the first attempt that converges, or from the last."""
        if (evident := _evident(problem)) is not None:
            return Run(evident, self._dampings[0], True, [])
        for damping in self._dampings:
            watch, exemplars, converged = self._attempt(problem, damping)
            converged = converged and not _froze(problem, exemplars)
            if converged or self.exhausted:
                break
        self.progress.phase("Polishing" if self.polish else "Labelling")
        return Run(refine(problem, exemplars), damping, converged, watch.history)

    def _attempt(self, problem: PlainProblem, damping: float) -> tuple[Watch, np.ndarray, bool]:
        """A run from zero messages, its last exemplars, and whether they had settled."""
        self.progress.phase(f"Passing messages at damping {damping:g}")
        diagonal, lead = self._diagonal(problem)
        watch = Watch(problem.n, damping, self.stop, self.convergence_iter)
        length = max(round(ATTEMPT_LENGTH / (1 - damping)), 2 * self.convergence_iter)
        if self.max_iter is not None:
            length = self.max_iter - self.iterations
        messages = problem.backend.messages(diagonal, damping, lead, length)
        # Early on, exemplars can stay the same merely because the messages move slowly.
        wary, misled = self.polish or damping != self._dampings[0], False
        settled = False
        while not settled and watch.iteration < length:
            watch.update(messages)
            self.iterations += 1
            self.progress.iteration(self.iterations, watch.count, watch.stable)
            if damping != self._dampings[-1] and watch.oscillates():
                break
            settled = watch.settled() or (self.polish and watch.only_flickers())
            if settled and wary and watch.opening:
                misled = misled or _is_premature(problem, np.flatnonzero(watch.exemplars))
                settled = not misled
        return watch, _exemplars(problem, watch.exemplars, np.add(*messages.own())), settled

    def _diagonal(self, problem: PlainProblem) -> tuple[np.ndarray, float]:
        """s(k,k) for message passing, and a lead by which a sole candidate becomes an exemplar."""
        low, high = problem.limits
        free = problem.free
        spread = float((high - low).max()) or float(np.abs(high).max()) or 1.0
        cost = high - problem.diagonal
        # Past this limit a cost changes no optimum, but would swamp the digits of the sums.
        limit = max(0.0, cost[free].min()) + problem.n * spread
        cost = np.where(free, np.minimum(cost, limit), 0.0)
        # An offset makes a preference large, and one huge similarity a cost: take the smaller.
        sizes = np.abs([cost, problem.preference])
        size = np.where(cost == 0, spread, sizes.min(axis=0, where=sizes > 0, initial=np.inf))
        size = np.maximum(size, JITTER * np.abs(cost))
        # From one size up, so that among tied results one with few exemplars wins.
        jitter = JITTER * size * generator(self.seed).uniform(1, 2, problem.n)
        diagonal = np.where(free, high - cost - jitter, -np.inf)
        # A preference over all of its row's similarities keeps a point an exemplar throughout.
        diagonal[problem.forced] = high[problem.forced] + spread
        return diagonal, 2 * float((np.abs(cost) + jitter)[free].max())


def _evident(problem: PlainProblem) -> Assignment | None:
    """The result where there is nothing to choose, or only a tie of all points."""
    start = _exemplars(problem, problem.forced, problem.diagonal)
    if problem.n <= 2 or not problem.free.any():
        return polish(problem, refine(problem, start))
    low, high = problem.backend.source.bounds()
    alike = low == high and np.ptp(problem.backend.weights) == 0
    if alike and (problem.preference == problem.top).all():
        assignment = assign(problem, start)
        if assignment.labels.min() == 0:
            return polish(problem, assignment)
    return None


def _exemplars(problem: PlainProblem, chosen: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """The chosen points, or the likeliest one if there are none."""
    exemplars = np.flatnonzero((chosen | problem.forced) & problem.allowed)
    if len(exemplars):
        return exemplars
    return np.where(problem.allowed, evidence, -np.inf).argmax(axis=0, keepdims=True)


def _is_premature(problem: PlainProblem, exemplars: np.ndarray) -> bool:
    """Whether polishing would change the number of exemplars by more than a fifth."""
    start = np.union1d(exemplars, np.flatnonzero(problem.forced))
    counts = len(start), polish(problem, refine(problem, start)).count
    return min(counts) < 0.8 * max(counts)


def _froze(problem: PlainProblem, exemplars: np.ndarray) -> bool:
    """Whether messages came to rest on exemplars of which most would better be dropped."""
    assignment = assign_all(problem, exemplars)
    ties = JITTER * np.abs(assignment.best[assignment.exemplars])
    wasteful = int(np.count_nonzero(drops(problem, assignment).gain > ties))
    return wasteful > max(assignment.count, len(exemplars)) / 2 + FEW
