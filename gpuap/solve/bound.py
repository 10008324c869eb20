"""A proven upper bound on the net similarity.

For any vector v, no choice of exemplars beats

    sum of v[i]  +  sum over k of max(0, s(k,k) - v[k] + sum over i != k of max(0, s(i,k) - v[i])).

This is the Lagrangian relaxation of "each point has one exemplar". Subgradient steps lower it.
"""

import numpy as np

from gpuap.solve.assignment import Assignment
from gpuap.solve.plain import PlainProblem

PATIENCE = 10  # steps without a gain, after which the steps are halved
MOMENTUM = 0.7


def upper_bound(
    problem: PlainProblem, assignment: Assignment, steps: int, count: int | None = None
) -> float:
    """A bound on the best net similarity, among choices of `count` exemplars if that is given."""
    backend, forced = problem.backend, problem.forced
    reached = assignment.best.sum()
    # An exemplar's price is at least what it would get as a member.
    v = np.where(assignment.is_exemplar & ~forced, assignment.second, assignment.best)
    v = np.where(v > -np.inf, v, assignment.best)
    bound, scale, waited, direction = np.inf, 1.0, 0, np.zeros(problem.n)
    for _ in range(steps):
        floor = np.where(forced, np.inf, v)  # a forced point is nobody's member
        terms = problem.diagonal - v + backend.support(floor)
        ranking = np.where(forced, np.inf, terms)
        if count is None:
            opened = np.flatnonzero(ranking > 0)
        else:
            opened = np.sort(np.argpartition(-ranking, count - 1)[:count])
        value = v.sum() + terms[opened].sum()
        bound, waited = (value, 0) if value < bound else (bound, waited + 1)
        if waited == PATIENCE:
            scale, waited = scale / 2, 0
        slope = 1.0 - backend.coverage(floor, opened)
        slope[opened] -= 1
        if bound <= reached or not slope.any():
            break
        # Heavy rows have large similarities, and so take large steps.
        direction = MOMENTUM * direction + slope
        step = backend.weights * direction
        v = (
            v
            - scale
            * (value - reached)
            / max(step @ direction, slope @ (backend.weights * slope))
            * step
        )
    return float(max(bound, reached))
