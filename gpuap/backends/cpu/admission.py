"""Giving messages to the pairs that may reach a row's top two."""

from typing import NamedTuple

import numpy as np

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.jit import helper, inline, reduction
from gpuap.backends.listed.structs import TILE, Columns, Field, History, Lists, Near, Rows, Step
from gpuap.backends.protocol import NEVER

NO_OFFER = NEVER / 2
STALLED = -2  # in place of a row's choice
QUEUE = 128


class Run(NamedTuple):
    """What an iteration reads and writes."""

    field: Field
    near: Near
    lists: Lists
    state: Rows
    columns: Columns
    history: History
    step: Step


class Queues(NamedTuple):
    """For each row of a tile, the pairs whose ceiling is over m2."""

    length: Array
    column: Array
    s: Array
    most: Array  # the ceiling on a(i,k) + s(i,k)
    listed: Array  # for each column, the mask of the tile's rows that have it listed

    @classmethod
    def empty(cls, n: int) -> "Queues":
        columns = np.empty((TILE, QUEUE), np.uint32)
        s, most = np.empty((2, TILE, QUEUE))
        return cls(np.zeros(TILE, np.int64), columns, s, most, np.zeros(n, np.uint32))


@inline
def ceiling(run: Run, i: int, k: int, s: float) -> float:
    """The most that a(i,k) + s(i,k) can be, for a pair that has never held its row's maximum."""
    given = max(0.0, run.step.c2 * s - run.state.M2[i])
    return s + min(run.columns.a[k], run.columns.b[k] - given)


@inline
def enqueue(queues: Queues, i: int, k: int, s: float, most: float) -> bool:
    """Returns whether the row's queue is now full."""
    row = np.uint64(i % TILE)
    place = np.uint64(queues.length[row])
    queues.column[row, place], queues.s[row, place], queues.most[row, place] = k, s, most
    queues.length[row] += 1
    return place == QUEUE - 1


@helper
def admit(
    queues: Queues, lists: Lists, state: Rows, history: History, a: Array, t: int, i: int, w: float
) -> None:
    """Empty row i's queue. The best go first, since they raise m2 past most of the others."""
    row = i % TILE
    column, s, most = queues.column[row], queues.s[row], queues.most[row]
    waiting, queues.length[row] = queues.length[row], 0
    while True:
        best = 0
        for j in range(waiting):
            best = j if most[j] > most[best] else best
        if waiting == 0 or most[best] <= state.m2[i]:
            return
        k, similarity, waiting = column[best], s[best], waiting - 1
        column[best], s[best], most[best] = column[waiting], s[waiting], most[waiting]
        if queues.listed[k] >> row & 1:  # both a walk and a sweep found it
            continue
        length = lists.length[i]
        if length == lists.room[i] and not _move(lists, i):
            lanes.claim(state.stalls, 1, 1)
            state.choice[i], state.m2[i] = STALLED, np.inf
            return
        queues.listed[k] |= 1 << row
        place, lists.length[i] = lists.start[i] + length, length + 1
        lists.column[place], lists.s[place], lists.excess[place] = k, similarity, 0.0
        lists.a[place] = a[k] - _lost(history, t, i - history.first_row, k, w * similarity)
        offer, m1 = w * similarity + lists.a[place], state.m1[i]
        if offer > m1:
            state.choice[i] = k
        state.m1[i], state.m2[i] = max(m1, offer), max(state.m2[i], min(m1, offer))


@inline
def _move(lists: Lists, i: int) -> bool:
    """Give a full list twice the room, if the pool has it."""
    start, length = lists.start[i], lists.length[i]
    moved = lanes.claim(lists.used, 0, 2 * length)
    if moved + 2 * length > len(lists.s):
        return False
    for j in range(length):
        copy_entry(lists, start + j, moved + j)
    lists.start[i], lists.room[i] = moved, 2 * length
    return True


@inline
def copy_entry(lists: Lists, source: int, target: int) -> None:
    lists.column[target], lists.s[target] = lists.column[source], lists.s[source]
    lists.excess[target], lists.a[target] = lists.excess[source], lists.a[source]


@reduction
def _lost(history: History, t: int, row: int, k: int, s: float) -> float:
    """The replay: how far a(i,k) is under a[k], by the support that i itself gave to k."""
    lost = 0.0
    for line in range(min(len(history.M), -(-t // 8))):
        M, col = history.M[line, row], history.col[line, k]
        c, decay = history.c[8 * line :], history.decay[8 * line :]
        for u in range(8):
            lost += decay[u] * max(0.0, c[u] * s - M[u] - col[u])
    return lost
