"""Points assigned to their nearest exemplars."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuap.solve.plain import PlainProblem


@dataclass(frozen=True, eq=False)
class Assignment:
    """For each point, its cluster and weighted similarity, and those of its next best exemplar.

    An exemplar's `best` is its diagonal. A missing cluster is -1, at similarity minus infinity.
    """

    exemplars: np.ndarray
    labels: np.ndarray
    best: np.ndarray
    next_labels: np.ndarray
    second: np.ndarray

    @property
    def count(self) -> int:
        return len(self.exemplars)

    @cached_property
    def is_exemplar(self) -> np.ndarray:
        mask = np.zeros(len(self.labels), bool)
        mask[self.exemplars] = True
        return mask


def assign(problem: PlainProblem, exemplars: np.ndarray) -> Assignment:
    chosen = np.zeros(problem.n, bool)  # np.unique hashes, which is slow for many exemplars
    chosen[exemplars] = True
    exemplars = np.flatnonzero(chosen)
    first, best, runner_up, second = problem.backend.nearest(exemplars)
    runner_up[exemplars], second[exemplars] = first[exemplars], best[exemplars]
    first[exemplars], best[exemplars] = exemplars, problem.diagonal[exemplars]
    label_of = np.full(problem.n + 1, -1)  # the last entry serves a missing exemplar
    label_of[exemplars] = np.arange(len(exemplars))
    return Assignment(exemplars, label_of[first], best, label_of[runner_up], second)


def assign_all(problem: PlainProblem, exemplars: np.ndarray) -> Assignment:
    """Assign every point. One with no link to an exemplar becomes one, or makes a link one."""
    assignment = assign(problem, exemplars)
    stranded = np.flatnonzero(assignment.labels < 0)
    if not len(stranded):
        return assignment
    barred = ~problem.allowed[stranded]
    if barred.any():
        candidates = problem.backend.nearest(np.flatnonzero(problem.allowed)).first
        stranded[barred] = candidates[stranded[barred]]
    return assign(problem, np.append(exemplars, stranded))


def refine(problem: PlainProblem, exemplars: np.ndarray) -> Assignment:
    """The textbook's last step: give each cluster to its medoid, and assign again."""
    assignment = assign_all(problem, exemplars)
    labels = assignment.labels
    totals = problem.backend.within(labels) + problem.diagonal
    totals[problem.forced] = np.inf
    return assign_all(problem, first_best(labels, totals, assignment.count))


def first_best(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """For each group, the first index whose value is the group's largest, to rounding."""
    top = np.full(count, -np.inf)
    np.maximum.at(top, groups, values)
    top *= 1 - 1e-13 * np.sign(top)
    tied = np.flatnonzero(values >= top[groups])
    first = np.full(count, len(values))
    np.minimum.at(first, groups[tied], tied)
    return first
