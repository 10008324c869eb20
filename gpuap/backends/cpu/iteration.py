"""The kernels of one iteration. The steps' numbers are those of docs/method.md."""

import numpy as np

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.admission import NO_OFFER, STALLED, Queues, Run, admit, ceiling, copy_entry
from gpuap.backends.cpu.jit import inline, kernel
from gpuap.backends.cpu.lanes import LINE, MAGIC
from gpuap.backends.cpu.pairs import is_plain
from gpuap.backends.cpu.search import ask_for_near, sweep, walk
from gpuap.backends.cpu.sweeps import Scratch, add_terms, near_list, term, up_to
from gpuap.backends.listed.structs import TILE, Columns, Field, History, Lists, Near, Rows, Step

AHEAD = 16  # rows, for prefetching
# A thread claims this many rows at a time, and after so many claims lets Ctrl-C be heard.
CLAIM, CLAIMS_A_CALL = 8 * TILE, 48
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
    cursor: Array,
    stop: int,
    work: Scratch,
    queues: Queues,
    sums: Array,
) -> None:
    """Takes rows from `cursor` on, which the threads share."""
    run = Run(field, near, lists, state, columns, history, step)
    for _ in range(CLAIMS_A_CALL):
        start = lanes.claim(cursor, 0, CLAIM)
        if start >= stop:
            return
        end = min(start + CLAIM, stop)
        for i in range(start, min(start + AHEAD, end)):
            _prefetch(run, i)
        for first in range(start, end, TILE):
            # Known not to be negative, an index needs no test for wrapping round.
            _update_tile(run, max(first, 0), end, work, queues, sums)


@inline
def _update_tile(
    run: Run, first: int, stop: int, work: Scratch, queues: Queues, sums: Array
) -> None:
    field, near, lists, state, columns, history, step = run
    done, searching = 2 * step.t + 2, len(history.c) > 0  # else every link is listed already
    last, costs = min(first + TILE, stop), state.costs[first // TILE]
    retry = (step.t + 1) % RETRY_EVERY == 0 and costs[0] > LONG_WALK * TILE
    briefly = is_plain(field) and (costs[1] < costs[0]) != retry
    fresh, size, cost = state.stage[first] <= 2 * step.t, np.int64(0), 0.0
    for i in range(first, last):
        if state.stage[i] != done:
            if i + AHEAD < stop:
                _prefetch(run, i + AHEAD)
            _refresh(run, i)
            if searching:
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
            size = _respond(run, i, work, size, sums)
    if size:
        swept = TILE * add_terms(field, work, size, sums)
        for i in work.rows[:size]:
            near.credit[i] -= WIDE_SPELL * swept


@inline
def _prefetch(run: Run, i: int) -> None:
    """The lists do not fit in cache, so ask early for what the row will read."""
    _, near, lists, state, _, history, step = run
    for j in range(lists.start[i], lists.start[i] + (lists.length[i] | 2 * LINE - 1), LINE):
        lanes.prefetch(lists.column, j)
        lanes.prefetch(lists.s, j)
        lanes.prefetch(lists.excess, j)
        lanes.prefetch(lists.a, j)
    if not len(history.c):
        return
    for j in range(near.start[i], near.start[i] + min(state.read[i] + 12, near.length[i], 512), 16):
        lanes.prefetch(near.s, j)
        lanes.prefetch(near.s, j + 8)
        lanes.prefetch(near.column, j)
    lanes.prefetch(history.M, 8 * (step.slot // 8 * history.M.shape[1] + i - history.first_row))


@inline
def _refresh(run: Run, i: int) -> None:
    """Step 1: update the listed a, unless that is done, and take the top two offers."""
    field, _, lists, state, columns, _, step = run
    w, start, end = field.weights[i], lists.start[i], lists.start[i] + lists.length[i]
    L = step.damping if 0 < state.stage[i] <= 2 * step.t else 1.0
    best = second = holders = lanes.line_of(NO_OFFER)
    for j in range(start, end, LINE):
        present = up_to(end - j)
        s = lanes.multiply(w, lanes.load_line(lists.s, j, present))
        r = lanes.add(lanes.fma(step.c, s, -state.M[i]), lanes.load_line(lists.excess, j, present))
        col = lanes.gather(columns.col, lists.column, j, end - 1)
        target = lanes.minimum(lanes.subtract(col, lanes.maximum(r, 0.0)), 0.0)
        a = lanes.fma(1 - L, target, lanes.multiply(L, lanes.load_line(lists.a, j, present)))
        lanes.store_line(lists.a, j, present, a)
        offers = lanes.select(present, lanes.add(s, a), NO_OFFER)
        k = lanes.load_line(lists.column, j, present)
        holders = lanes.select(lanes.over(offers, best), k, holders)
        second = lanes.maximum(second, lanes.minimum(best, offers))
        best = lanes.maximum(best, offers)
    own, top = max(columns.own_a[i] + state.diagonal[i], NO_OFFER), lanes.largest(best)
    lane = lanes.lowest_lane(lanes.equal(best, top) | 1 << LINE - 1)
    state.m1[i], state.stage[i] = max(own, top), 2 * step.t + 1
    state.m2[i] = max(min(own, top), lanes.largest(lanes.select(1 << lane, second, best)))
    state.choice[i] = np.int64(lanes.lane(holders, lane)) if top > own else i


@inline
def _respond(run: Run, i: int, work: Scratch, size: int, sums: Array) -> int:
    """Steps 3 and 4. A row that must sweep joins the batch, whose new size is returned."""
    field, near, lists, state, _, history, step = run
    L, w, m1, m2, choice = step.damping, field.weights[i], state.m1[i], state.m2[i], state.choice[i]
    M, c = L * state.M[i] + (1 - L) * m1, L * step.c + (1 - L)
    slope, base = c * w * step.unit, MAGIC - M * step.unit
    wide = lanes.fma(slope, near.tau[i], base) > MAGIC
    if wide and near.credit[i] < (0 if is_plain(field) else field.n):
        ask_for_near(state, i)
    if state.choice[i] == STALLED:
        return size
    all_listed = not len(history.c)
    if step.t % TIDY_EVERY == 0 and not all_listed and lists.length[i] > LONG_LIST:
        _tidy(run, i)
    margin = step.lead if m2 == NO_OFFER else m1 - m2
    own_r = state.diagonal[i] - m1 + (margin if choice == i else 0.0)
    state.own_r[i] = L * state.own_r[i] + (1 - L) * own_r
    state.M[i], state.M2[i], state.stage[i] = M, L * state.M2[i] + (1 - L) * M, 2 * step.t + 2

    end, forgotten = lists.start[i] + lists.length[i], 2.0**-10 / step.unit
    for j in range(lists.start[i], end, LINE):
        present = up_to(end - j)
        k, s = lanes.load_line(lists.column, j, present), lanes.load_line(lists.s, j, present)
        excess = lanes.multiply(L, lanes.load_line(lists.excess, j, present))
        chosen = lanes.equal(k, np.float64(choice))
        excess = lanes.select(chosen, lanes.add(excess, (1 - L) * margin), excess)
        kept = lanes.select(lanes.over(excess, forgotten), excess, 0.0)
        lanes.store_line(lists.excess, j, present, kept)
        # Step 4 counts every pair as if it had no excess, so that much is taken off here.
        counted = lanes.maximum(lanes.fma(slope, s, -np.inf if all_listed else base), MAGIC)
        owed = lanes.subtract(lanes.fma(slope, s, lanes.fma(excess, step.unit, base)), counted)
        owing = present & lanes.over(owed, 0.0)
        while owing:
            lane, owing = lanes.lowest_lane(owing), owing & (owing - 1)
            sums[lists.column[np.uint64(j + lane)]] += np.int64(lanes.lane(owed, lane))
    if all_listed:
        return size
    history.M[step.slot // LINE, i - history.first_row, step.slot % LINE] = M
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
    kept = start = max(lists.start[i], 0)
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
    L, slot, slots, quantum = step.damping, step.slot, len(history.c), 1 / step.unit
    span = range(np.uint64(start), np.uint64(stop))
    for lane in range(1, len(sums)):
        for k in span:
            sums[0, k], sums[lane, k] = sums[0, k] + sums[lane, k], 0
    # Loops over few arrays each, which the compiler can vectorise.
    for k in span:
        support, sums[0, k] = max(sums[0, k], 0) * quantum, 0
        columns.col[k] = state.own_r[k] + support
        columns.own_a[k] = L * columns.own_a[k] + (1 - L) * support
    for k in span:
        columns.a[k] = L * columns.a[k] + (1 - L) * min(0.0, columns.col[k])
        columns.b[k] = L * columns.b[k] + (1 - L) * columns.col[k]
    for k in span:
        columns.exemplar[k] = state.own_r[k] + columns.own_a[k] > 0
    for first in range(start, stop, TILE):
        columns.tops[first // TILE] = lanes.largest(lanes.load(columns.a, first))
    if not slots:
        return
    for k in span:
        if columns.col[k] > 0 or step.t >= slots:  # the ring starts as zeros
            history.col[slot // LINE, k, slot % LINE] = max(0.0, columns.col[k])
    if start == 0:
        for u in range(slots):
            history.decay[u] *= L
        history.c[slot], history.decay[slot] = L * step.c + (1 - L), 1 - L
