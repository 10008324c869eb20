"""What adding, dropping or swapping one exemplar would gain, and which moves go together."""

from typing import NamedTuple, Self

import numpy as np

from gpuap.backends.protocol import Swaps
from gpuap.solve.assignment import Assignment, first_best
from gpuap.solve.plain import PlainProblem

NONE = -1
SELECTION_ROUNDS = 6
FEW_ROWS = 0.3  # the share of the rows that are quicker to sum twice than all are once


class Moves(NamedTuple):
    """Each move drops the exemplar of cluster `out`, adds the point `into`, or both."""

    out: np.ndarray
    into: np.ndarray
    gain: np.ndarray

    def pick(self, which: np.ndarray | slice) -> Self:
        return type(self)(self.out[which], self.into[which], self.gain[which])

    def ranked(self, least: float) -> Self:
        """Those that gain more than `least`, best first. Among ties, later clusters drop first."""
        good = self.pick(self.gain > least)
        return good.pick(np.lexsort((-good.out, -good.gain)))

    def applied(self, assignment: Assignment) -> np.ndarray:
        """The exemplars after all the moves."""
        kept = np.delete(assignment.exemplars, self.out[self.out != NONE])
        return np.append(kept, self.into[self.into != NONE])


def drops(problem: PlainProblem, assignment: Assignment) -> Moves:
    """Without its exemplar, every point of a cluster goes to its second best."""
    gain = np.bincount(assignment.labels, assignment.second - assignment.best)
    gain[problem.forced[assignment.exemplars]] = -np.inf
    return Moves(np.arange(assignment.count), np.full(assignment.count, NONE), gain)


class AddGains:
    """For each point, the gain from making it an exemplar; -inf if it is one, or cannot be.

    The gains are sums over rows, so after a few moves only the rows that changed are summed.
    """

    def __init__(self, problem: PlainProblem) -> None:
        self.problem = problem
        self.floor, self.support = np.full(problem.n, np.inf), np.zeros(problem.n)
        self.largest = 0.0  # of the sums since they were last made afresh

    def __call__(self, assignment: Assignment) -> np.ndarray:
        floor = np.where(assignment.is_exemplar, np.inf, assignment.best)
        changed, support = floor != self.floor, self.problem.backend.support
        if 0 < (share := changed.mean()) <= FEW_ROWS:
            new, old = (support(np.where(changed, f, np.inf)) for f in (floor, self.floor))
            self.support += new - old
            self.largest = max(self.largest, self.support.max())
        # Taking a large sum out leaves its rounding error behind.
        if share > FEW_ROWS or self.largest > 16 * self.support.max():
            self.support = support(floor)
            self.largest = self.support.max()
        self.floor = floor
        gains = self.problem.diagonal - assignment.best + self.support
        return np.where(assignment.is_exemplar, -np.inf, gains)


def adds(assignment: Assignment, gains: np.ndarray) -> Moves:
    """The best addition from each cluster."""
    into = first_best(assignment.labels, gains, assignment.count)
    return Moves(np.full(assignment.count, NONE), into, gains[into])


def swaps(
    problem: PlainProblem, assignment: Assignment, gains: np.ndarray, wanted: np.ndarray
) -> Moves:
    """The best replacement for the exemplar of each `wanted` cluster, given the `AddGains`.

    A swap gains what its add and its drop do, and more wherever a point of the dropped cluster
    prefers the new exemplar to its second best.
    """
    labels, best, exemplars = assignment.labels, assignment.best, assignment.exemplars
    high = problem.limits[1]
    # No swap pays in which one point loses this much, so a poorer second best need not be known.
    ruin = max(0.0, gains.max()) + np.maximum(0, high - best)[exemplars][labels]
    floor = np.maximum(assignment.second, best - 2 * ruin)
    cap = np.maximum(0, np.where(assignment.is_exemplar, high, best) - floor)
    wanted = wanted & ~problem.forced[exemplars]
    groups = np.where(wanted[labels], labels, NONE)
    into, value = problem.backend.best_swaps(Swaps(groups, assignment.count, floor, cap, gains))
    return Moves(np.arange(assignment.count), into, value + np.bincount(labels, floor - best))


def compatible(moves: Moves, assignment: Assignment, apart: bool) -> Moves:
    """Of ranked moves, the better ones that share no cluster, nor a border if `apart`.

    Two clusters border where a point of one has the other as its second best.
    """
    home = np.where(moves.into == NONE, moves.out, assignment.labels[moves.into])
    places = np.stack([np.where(moves.out == NONE, home, moves.out), home])
    involved = np.zeros(assignment.count + 1, bool)  # the last entry serves a missing cluster
    involved[places] = apart
    border = involved[assignment.labels] & involved[assignment.next_labels]
    here, there = assignment.labels[border], assignment.next_labels[border]

    def spread(claims: np.ndarray) -> np.ndarray:
        """For each waiting move, the best rank among `claims` that touches it."""
        rank = np.full(assignment.count, len(home))
        for place in places:
            np.minimum.at(rank, place[claims], claims)
        around = rank.copy()
        np.minimum.at(around, here, rank[there])
        np.minimum.at(around, there, rank[here])
        return around[places[:, waiting]].min(axis=0)

    waiting, chosen = np.arange(len(home)), []
    for _ in range(SELECTION_ROUNDS):
        chosen.append(waiting[spread(waiting) == waiting])
        waiting = waiting[spread(chosen[-1]) == len(home)]
        if not len(waiting):
            break
    return moves.pick(np.sort(np.concatenate(chosen)))
