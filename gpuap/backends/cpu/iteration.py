"""The kernels of one iteration. The steps' numbers are those of docs/method.md."""

import numpy as np

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.admission import NO_OFFER, STALLED, Queues, Run, admit, ceiling, copy_entry
from gpuap.backends.cpu.jit import inline, kernel
from gpuap.backends.cpu.lanes import MAGIC
from gpuap.backends.cpu.pairs import is_plain
from gpuap.backends.cpu.search import ask_for_near, sweep, walk
from gpuap.backends.cpu.sweeps import Scratch, add_terms, near_list, term
from gpuap.backends.listed.structs import TILE, Columns, Field, History, Lists, Near, Rows, Step
from gpuap.backends.protocol import NEVER

AHEAD = 6  # rows, for prefetching
# A tile whose walks are long tries the other way to do step 2 every so many iterations.
LONG_WALK, RETRY_EVERY = 128, 16
# A list this long drops its idle pairs, every so many iterations. Admitting one again is dear.
LONG_LIST, TIDY_EVERY = 10, 4
# A row that must sweep in step 4 usually must for about this many iterations.
WIDE_SPELL = 8


@kernel
def update_rows(
    field: Field,
    near: Near,
    lists: Lists,
    state: Rows,
    columns: Columns,
    history: History,
    step: Step,
    start: int,
    stop: int,
    work: Scratch,
    queues: Queues,
    sums: Array,
) -> None:
    run, done = Run(field, near, lists, state, columns, history, step), 2 * step.t + 2
    searching = len(history.c) > 0  # else every link is listed already
    for first in range(start, stop, TILE):
        last, costs = min(first + TILE, stop), state.costs[first // TILE]
        retry = (step.t + 1) % RETRY_EVERY == 0 and costs[0] > LONG_WALK * TILE
        briefly = is_plain(field) and (costs[1] < costs[0]) != retry
        fresh, size, cost = state.stage[first] <= 2 * step.t, np.int64(0), 0.0
        for i in range(first, last):
            if state.stage[i] != done:
                _refresh(run, i, queues.listed, np.uint32(searching << (i - first)))
                if searching:
                    _prefetch(run, min(i + AHEAD, stop - 1))
                    size = walk(run, i, briefly, work, queues, size)
                    cost += state.read[i]
        if size:
            cost += sweep(run, first // TILE, work, queues, size)
        if fresh:
            costs[np.int64(briefly)] = cost
        for i in range(first, last):
            if queues.length[i - first]:
                admit(queues, lists, state, history, columns.a, step.t, i, field.weights[i])
        size = np.int64(0)
        for i in range(first, last):
            if state.stage[i] != done:
                size = _respond(run, i, work, size, queues.listed, sums)
        if size:
            swept = TILE * add_terms(field, work, size, sums)
            for i in work.rows[:size]:
                near.credit[i] -= WIDE_SPELL * swept


@inline
def _prefetch(run: Run, i: int) -> None:
    """The lists do not fit in cache, so ask early for what the row will read."""
    _, near, lists, state, _, history, step = run
    for j in range(lists.start[i], lists.start[i] + min(lists.length[i], 32) + 7, 8):
        lanes.prefetch(lists.column, j)
        lanes.prefetch(lists.s, j)
        lanes.prefetch(lists.excess, j)
        lanes.prefetch(lists.a, j)
    for j in range(near.start[i], near.start[i] + min(state.read[i] + 12, near.length[i], 256), 16):
        lanes.prefetch(near.s, j)
        lanes.prefetch(near.s, j + 8)
        lanes.prefetch(near.column, j)
    lanes.prefetch(history.M, 8 * (step.slot // 8 * history.M.shape[1] + i - history.first_row))


@inline
def _refresh(run: Run, i: int, listed: Array, bit: int) -> None:
    """Step 1: update the listed a, unless that is done, and take the top two offers.

    Marks the row's `bit` in `listed`, until `_respond` clears it.
    """
    field, _, lists, state, columns, _, step = run
    w, M, start = field.weights[i], state.M[i], np.uint64(lists.start[i])
    L = step.damping if 0 < state.stage[i] <= 2 * step.t else 1.0
    m1, m2, choice = max(columns.own_a[i] + state.diagonal[i], NO_OFFER), NO_OFFER, i
    for j in range(start, start + np.uint64(lists.length[i])):
        k, s = lists.column[j], w * lists.s[j]
        listed[k] |= bit
        r = step.c * s - M + lists.excess[j]
        a = lists.a[j] = L * lists.a[j] + (1 - L) * min(0.0, columns.col[k] - max(0.0, r))
        choice = np.int64(k) if s + a > m1 else choice
        m1, m2 = max(m1, s + a), max(m2, min(m1, s + a))
    state.m1[i], state.m2[i], state.choice[i], state.stage[i] = m1, m2, choice, 2 * step.t + 1


@inline
def _respond(run: Run, i: int, work: Scratch, size: int, listed: Array, sums: Array) -> int:
    """Steps 3 and 4. A row that must sweep joins the batch, whose new size is returned."""
    field, near, lists, state, _, history, step = run
    L, w, m1, m2, choice = step.damping, field.weights[i], state.m1[i], state.m2[i], state.choice[i]
    M, c = L * state.M[i] + (1 - L) * m1, L * step.c + (1 - L)
    slope, base = c * w * step.unit, MAGIC - M * step.unit
    wide = lanes.fma(slope, near.tau[i], base) > MAGIC
    if wide and near.credit[i] < (0 if is_plain(field) else field.n):
        ask_for_near(state, i)
    all_listed, stalled = not len(history.c), state.choice[i] == STALLED
    if stalled or (lists.length[i] > LONG_LIST and step.t % TIDY_EVERY == 0 and not all_listed):
        for k in lists.column[lists.start[i] : lists.start[i] + lists.length[i]]:
            listed[k] = 0
        if stalled:
            return size
        _tidy(run, i)
    margin = step.lead if m2 == NO_OFFER else m1 - m2
    own_r = state.diagonal[i] - m1 + (margin if choice == i else 0.0)
    state.own_r[i] = L * state.own_r[i] + (1 - L) * own_r
    state.M[i], state.M2[i], state.stage[i] = M, L * state.M2[i] + (1 - L) * M, 2 * step.t + 2

    start, forgotten = np.uint64(lists.start[i]), 2.0**-10 / step.unit
    for j in range(start, start + np.uint64(lists.length[i])):
        k, s = lists.column[j], lists.s[j]
        listed[k] = 0
        excess = L * lists.excess[j] + (1 - L) * (margin if k == choice else 0.0)
        lists.excess[j] = excess if excess > forgotten else 0.0
        # Step 4 counts every pair as if it had no excess, so that much is taken off here.
        counted = 0 if all_listed else term(slope, s, base)
        sums[k] += term(slope, s, base + excess * step.unit) - counted
    if all_listed:
        return size
    history.M[step.slot // 8, i - history.first_row, step.slot % 8] = M
    if wide:
        work.rows[size], work.slope[size], work.base[size], work.cap[size] = i, slope, base, np.inf
        return size + 1
    floor, (column, s) = M / (c * w) - near.slop[i], near_list(near, i)
    for j in range(len(s)):
        if s[j] < floor:
            state.read[i] = max(state.read[i], j)
            break
        sums[column[j]] += term(slope, s[j], base)
    return size


@inline
def _tidy(run: Run, i: int) -> None:
    """Drop the pairs that follow the identities, and that would not be admitted now."""
    lists, w = run.lists, run.field.weights[i]
    kept = start = lists.start[i]
    for j in range(start, start + lists.length[i]):
        s = w * lists.s[j]
        best = max(s + lists.a[j], ceiling(run, i, np.int64(lists.column[j]), s))
        copy_entry(lists, j, kept)
        kept += (lists.excess[j] > 0) | (best >= run.state.m2[i])
    lists.length[i] = kept - start


@kernel
def update_columns(
    state: Rows, columns: Columns, history: History, step: Step, sums: Array, start: int, stop: int
) -> None:
    L, slot, slots = step.damping, step.slot, len(history.c)
    for first in range(start, stop, TILE):
        top = NEVER
        for k in range(np.uint64(first), np.uint64(min(first + TILE, stop))):
            total = 0
            for lane in range(len(sums)):
                total, sums[lane, k] = total + sums[lane, k], 0
            support = max(total, 0) / step.unit
            col = columns.col[k] = state.own_r[k] + support
            columns.own_a[k] = L * columns.own_a[k] + (1 - L) * support
            columns.a[k] = L * columns.a[k] + (1 - L) * min(0.0, col)
            columns.b[k] = L * columns.b[k] + (1 - L) * col
            columns.exemplar[k] = state.own_r[k] + columns.own_a[k] > 0
            top = max(top, columns.a[k])
            if slots:
                history.col[slot // 8, k, slot % 8] = max(0.0, col)
        columns.tops[first // TILE] = top
    if slots and start == 0:
        for u in range(slots):
            history.decay[u] *= L
        history.c[slot], history.decay[slot] = L * step.c + (1 - L), 1 - L
