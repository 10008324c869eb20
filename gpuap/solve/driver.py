"""The loop: pass messages, restart with more damping if need be, refine and polish."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpuap.progress import Progress
from gpuap.solve.assignment import Assignment, refine
from gpuap.solve.plain import PlainProblem
from gpuap.solve.polish import polish
from gpuap.solve.stopping import Watch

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

    def solve(self, problem: PlainProblem) -> Run:
        dampings = AUTO_DAMPINGS if isinstance(self.damping, str) else (self.damping,)
        if _is_trivial(problem):
            start = _exemplars(problem, problem.forced, problem.diagonal)
            return Run(polish(problem, refine(problem, start)), dampings[0], True, [])
        for damping in dampings:
            last = damping == dampings[-1]
            exemplars, converged, history = self._attempt(problem, damping, may_restart=not last)
            if converged or last or self.exhausted:
                run = Run(self._finish(problem, exemplars), damping, converged, history)
                if converged and _was_frozen(exemplars, run.assignment):
                    run = run._replace(converged=False)
                if run.converged or self.exhausted:
                    break
        return run

    def _attempt(
        self, problem: PlainProblem, damping: float, may_restart: bool
    ) -> tuple[np.ndarray, bool, list[np.ndarray]]:
        self.progress.phase(f"Passing messages at damping {damping:g}")
        diagonal, lead = self._diagonal(problem)
        watch = Watch(problem.n, damping, self.stop, self.convergence_iter)
        length = max(round(ATTEMPT_LENGTH / (1 - damping)), 2 * self.convergence_iter)
        if self.max_iter is not None:
            length = self.max_iter - self.iterations
        messages = problem.backend.messages(diagonal, damping, lead, length)
        history: list[np.ndarray] = []
        converged = False
        for _ in range(length):
            before = watch.count
            watch.update(messages)
            self.iterations += 1
            same = history and not watch.entries[-1] and watch.count == before
            history.append(history[-1] if same else np.packbits(watch.exemplars))
            self.progress.iteration(self.iterations, watch.count, watch.stable)
            converged = watch.settled() or (self.polish and watch.only_flickers())
            if converged or (may_restart and watch.oscillates()):
                break
        return _exemplars(problem, watch.exemplars, np.add(*messages.own())), converged, history

    def _finish(self, problem: PlainProblem, exemplars: np.ndarray) -> Assignment:
        self.progress.phase("Polishing" if self.polish else "Labelling")
        assignment = refine(problem, exemplars)
        return polish(problem, assignment) if self.polish else assignment

    def _diagonal(self, problem: PlainProblem) -> tuple[np.ndarray, float]:
        """s(k,k) for message passing, and a lead by which a sole candidate becomes an exemplar."""
        low, high = problem.limits
        free = problem.allowed & ~problem.forced
        spread = float((high - low).max()) or float(np.abs(high).max()) or 1.0
        cost = high - problem.diagonal
        # Past this limit a cost changes no optimum, but would swamp the digits of the sums.
        limit = max(0.0, cost[free].min()) + problem.n * spread
        cost = np.where(free, np.minimum(cost, limit), 0.0)
        # An offset makes a preference large, and one huge similarity a cost: take the smaller.
        sizes = np.abs([cost, problem.preference])
        size = np.where(cost == 0, spread, sizes.min(axis=0, where=sizes > 0, initial=np.inf))
        jitter = JITTER * size * np.random.default_rng(self.seed).random(problem.n)
        diagonal = np.where(free, high - cost - jitter, -np.inf)
        # A preference over all of its row's similarities keeps a point an exemplar throughout.
        diagonal[problem.forced] = high[problem.forced] + spread
        return diagonal, 2 * float((np.abs(cost) + jitter)[free].max())


def _is_trivial(problem: PlainProblem) -> bool:
    """Whether there is nothing to choose, or only ties that messages could not break."""
    low, high = problem.backend.source.bounds()
    even = low == high and (problem.preference == low).all()
    return problem.n <= 2 or even or bool((problem.forced == problem.allowed).all())


def _exemplars(problem: PlainProblem, chosen: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """The chosen points, or the likeliest one if there are none."""
    exemplars = np.flatnonzero((chosen | problem.forced) & problem.allowed)
    if len(exemplars):
        return exemplars
    return np.where(problem.allowed, evidence, -np.inf).argmax(keepdims=True)


def _was_frozen(exemplars: np.ndarray, polished: Assignment) -> bool:
    """Whether messages came to rest on far more exemplars than the problem wants."""
    return len(exemplars) > 2 * polished.count + 20
