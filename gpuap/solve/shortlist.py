"""Swaps for a few large clusters, among shortlists of candidates.

With few clusters, most pairs count in the gain of a swap, so each round of polishing is a pass over
all the pairs. Where that is dear, a shortlist's columns are computed once and serve many rounds.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from gpuap.arrays import spans
from gpuap.backends.dense import Columns
from gpuap.backends.protocol import Backend
from gpuap.solve.assignment import Assignment
from gpuap.solve.plain import PlainProblem
from gpuap.solve.polish import polish
from gpuap.sources import Points, SparsePoints

LENGTH = 256
FEW_CLUSTERS = 128
# A pass is dear over this many points: of any kind, under a curved measure, or of many features.
MANY_POINTS, MANY_CURVED_POINTS, MANY_WIDE_POINTS = 100_000, 10_000, 2000
MANY_FEATURES = 32


def narrowed(
    problem: PlainProblem, assignment: Assignment, promising: np.ndarray
) -> tuple[PlainProblem, Assignment]:
    """Where passes are dear, the problem of a last shortlist, and a result with as many clusters.

    The `promising` points are tried first, and then the exemplars' closest members while they gain.
    """
    if not _passes_are_dear(problem, assignment.count):
        return problem, assignment
    for span in spans(len(promising), 1, LENGTH):
        assignment = polish(_among(problem, assignment, promising[span]), assignment, True)
    untried = problem.allowed.copy()
    while True:
        shortlist = _closest(problem, assignment, untried & ~assignment.is_exemplar)
        untried[shortlist] = False
        narrow = _among(problem, assignment, shortlist)
        if (better := polish(narrow, assignment, same_count=True)) is assignment:
            return narrow, assignment
        assignment = better
        del narrow  # so that the next has its memory


def _passes_are_dear(problem: PlainProblem, count: int) -> bool:
    source = problem.backend.source
    if not isinstance(source, Points | SparsePoints) or source.least > -np.inf:
        return False
    most = MANY_POINTS if source.curve.is_straight else MANY_CURVED_POINTS
    most = MANY_WIDE_POINTS if source.data.shape[1] > MANY_FEATURES else most
    return count <= FEW_CLUSTERS and problem.n > most


def _closest(problem: PlainProblem, assignment: Assignment, eligible: np.ndarray) -> np.ndarray:
    """From each cluster alike, the eligible members that are most like its exemplar."""
    rows = np.flatnonzero(eligible)
    similarities = assignment.best[rows] / problem.backend.weights[rows]
    rows = rows[np.lexsort((-similarities, assignment.labels[rows]))]
    labels = assignment.labels[rows]
    ranks = np.arange(len(rows)) - np.searchsorted(labels, labels)
    return rows[np.argsort(ranks, kind="stable")[:LENGTH]]


def _among(problem: PlainProblem, assignment: Assignment, shortlist: np.ndarray) -> PlainProblem:
    """The problem in which only the exemplars and the shortlist are candidates."""
    columns = np.union1d(assignment.exemplars, shortlist)
    preference = np.full(problem.n, -np.inf)
    preference[columns] = problem.preference[columns]
    backend = Columns(problem.backend.source, problem.backend.weights, columns)
    return replace(problem, backend=cast(Backend, backend), preference=preference)
