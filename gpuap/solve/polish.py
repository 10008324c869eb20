"""Local search: add, drop and swap exemplars until no such move raises the net similarity."""

import numpy as np

from gpuap.solve.assignment import Assignment, assign
from gpuap.solve.moves import AddGains, Moves, adds, compatible, drops, swaps
from gpuap.solve.plain import PlainProblem

ROUNDING = 1e-13
EPSILON = np.finfo(float).eps


def polish(problem: PlainProblem, assignment: Assignment, same_count: bool = False) -> Assignment:
    """A local optimum that is at least as good. With `same_count`, only swaps are made."""
    unsettled = np.ones(problem.n, bool)  # points whose clusters may have a new swap
    add_gains = AddGains(problem)
    while True:
        noise = _noise(problem, assignment)
        dropping = drops(problem, assignment)
        # A drop that costs nothing is made too, so that equal points end in one cluster.
        free = dropping.ranked(np.nextafter(0, -1))
        if len(free.gain) and not same_count:
            better = assign(problem, compatible(free, assignment, apart=True).applied(assignment))
        else:
            gains = add_gains(assignment)
            wanted = np.bincount(assignment.labels, unsettled) > 0
            moves = swaps(problem, assignment, gains, wanted)
            others = adds(assignment, gains)
            if same_count:
                others = _paired(dropping, others)
            moves = Moves(*map(np.append, moves, others, strict=True)).ranked(noise)
            found = _improved(problem, assignment, moves, noise)
            if found is None and wanted.all():
                return assignment
            better = found or assignment
            unsettled[:] = found is None
        unsettled |= (better.best != assignment.best) | (better.second != assignment.second)
        assignment = better


def _noise(problem: PlainProblem, assignment: Assignment) -> float:
    """The least gain that rounding cannot explain. An offset in the similarities adds little."""
    members = np.flatnonzero(~assignment.is_exemplar)
    best = assignment.best[members]
    size, shortfall = np.abs(best).sum(), np.abs(problem.limits[1][members] - best).sum()
    return ROUNDING * min(size, shortfall) + EPSILON * size


def _paired(dropping: Moves, adding: Moves) -> Moves:
    """Swaps made of the cheapest drops and the best adds. They gain at least the sum."""
    dropping, adding = dropping.ranked(-np.inf), adding.ranked(-np.inf)
    both = slice(min(len(dropping.gain), len(adding.gain)))
    return Moves(dropping.out[both], adding.into[both], dropping.gain[both] + adding.gain[both])


def _improved(
    problem: PlainProblem, assignment: Assignment, moves: Moves, noise: float
) -> Assignment | None:
    """The result of making many of the ranked moves at once, or fewer where they interfere."""
    if not len(moves.gain):
        return None
    batches = [compatible(moves, assignment, apart) for apart in (False, True)]
    batches += [batches[1].pick(slice(1 + len(batches[1].gain) // 8)), moves.pick(slice(1))]
    for batch, safer in zip(batches, [*batches[1:], None], strict=True):
        if safer and len(safer.gain) == len(batch.gain):
            continue
        result = assign(problem, batch.applied(assignment))
        if (result.best - assignment.best).sum() > (safer.gain.sum() / 2 if safer else noise / 2):
            return result
    return None
