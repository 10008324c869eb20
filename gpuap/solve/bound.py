"""A proven upper bound on the net similarity.

For any vector v, no choice of exemplars beats

    sum of v[i]  +  sum over k of max(0, s(k,k) - v[k] + sum over i != k of max(0, s(i,k) - v[i])).

This is the Lagrangian relaxation of "each point has one exemplar". The volume algorithm lowers it:
each step starts from the best v so far, and follows an average of the subgradients.
"""

import numpy as np

from gpuap.solve.assignment import Assignment
from gpuap.solve.plain import PlainProblem

FIRST_SCALE, LARGEST_SCALE, GROWTH, SHRINKAGE = 0.3, 2.0, 1.1, 0.66
PATIENCE = 5  # steps without a gain, after which the steps shrink
FRESHNESS = (0.03, 0.3)  # the least and the most that a new subgradient counts in the average


def upper_bound(
    problem: PlainProblem, assignment: Assignment, steps: int, count: int | None = None
) -> float:
    """A bound on the best net similarity, among choices of `count` exemplars if that is given."""
    reached, v = assignment.best.sum(), _first_prices(problem, assignment)
    bound, direction = _relaxed(problem, v, count)
    scale, waited = FIRST_SCALE, 0
    for _ in range(steps - 1):
        if bound <= reached or not direction.any():
            break
        step = problem.backend.weights * direction  # heavy rows have large similarities
        trial = v - scale * (bound - reached) / (step @ direction) * step
        value, slope = _relaxed(problem, trial, count)
        change = slope - direction
        if change.any():  # the shortest average is the best guess at the steepest descent
            direction += np.clip(-(direction @ change) / (change @ change), *FRESHNESS) * change
        if value < bound:
            bound, v, waited = value, trial, 0
            scale = min(LARGEST_SCALE, GROWTH * scale) if slope @ direction >= 0 else scale
        elif (waited := waited + 1) == PATIENCE:
            scale, waited = SHRINKAGE * scale, 0
    return float(max(bound, reached))


def _relaxed(problem: PlainProblem, v: np.ndarray, count: int | None) -> tuple[float, np.ndarray]:
    """The bound that v proves, and its subgradient."""
    floor = np.where(problem.forced, np.inf, v)  # a forced point is nobody's member
    terms = problem.diagonal - v + problem.backend.support(floor)
    ranking = np.where(problem.forced, np.inf, terms)
    if count is None:
        opened = np.flatnonzero(ranking > 0)
    else:
        opened = np.sort(np.argpartition(-ranking, count - 1)[:count])
    slope = 1.0 - problem.backend.coverage(floor, opened)
    slope[opened] -= 1
    return v.sum() + terms[opened].sum(), slope


def _first_prices(problem: PlainProblem, assignment: Assignment) -> np.ndarray:
    """Each cluster shares its exemplar's cost among its points, as each would lose without it."""
    labels, best = assignment.labels, assignment.best
    paying = assignment.is_exemplar & ~problem.forced
    worth = np.where(paying, np.maximum(best, problem.limits[1]), best)
    cost = np.bincount(labels, worth - best)[labels]
    loss = np.clip(worth - assignment.second, 0, cost)
    total = np.bincount(labels, loss)[labels]
    return worth - cost * np.divide(loss, total, out=1.0 * paying, where=total > 0)
