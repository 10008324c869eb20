"""Giving messages to the pairs that may reach a row's top two."""

from typing import NamedTuple

import numpy as np

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.jit import helper, inline
from gpuap.backends.cpu.lanes import LINE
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
    # For each column, who has it listed: in a walk the row's stamp, in a sweep a mask of rows.
    listed: Array
    stamp: Array  # (1,): the last one used. They are negative, and so unlike any mask.

    @classmethod
    def empty(cls, n: int) -> Queues:
        columns = np.empty((TILE, QUEUE), np.uint32)
        s, most = np.empty((2, TILE, QUEUE))
        length, listed, stamp = (np.zeros(size, np.int64) for size in (TILE, n, 1))
        return cls(length, columns, s, most, listed, stamp)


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
        length = lists.length[i]
        if length == lists.room[i] and not _move(lists, i):
            lanes.claim(state.stalls, 1, 1)
            state.choice[i], state.m2[i] = STALLED, np.inf
            return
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


@inline
def _lost(history: History, t: int, row: int, k: int, s: float) -> float:
    """The replay: how far a(i,k) is under a[k], by the support that i itself gave to k."""
    lost, whole = lanes.line_of(0.0), (1 << LINE) - 1
    for line in range(min(len(history.M), -(-t // LINE))):
        M = lanes.load_line(history.M, (line * history.M.shape[1] + row) * LINE, whole)
        col = lanes.load_line(history.col, (line * history.col.shape[1] + k) * LINE, whole)
        c = lanes.load_line(history.c, line * LINE, whole)
        given = lanes.maximum(lanes.subtract(lanes.multiply(c, s), lanes.add(M, col)), 0.0)
        lost = lanes.fma(lanes.load_line(history.decay, line * LINE, whole), given, lost)
    return lanes.total(lost)
