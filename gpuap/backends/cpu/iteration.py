"""The kernels of one iteration. The steps' numbers are those of docs/method.md."""

from typing import NamedTuple

import numpy as np

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.admission import STALLED, Queues, admit, copy_entry, enqueue
from gpuap.backends.cpu.jit import inline, kernel
from gpuap.backends.cpu.lanes import MAGIC
from gpuap.backends.cpu.pairs import column_of_pairs, is_tiled
from gpuap.backends.cpu.sweeps import Scratch, add_terms, find_columns, near_list, term
from gpuap.backends.listed.structs import TILE, Columns, Field, History, Lists, Near, Rows, Step
from gpuap.backends.protocol import NEVER

NO_OFFER = NEVER / 2
SHORT_WALK = 16
AHEAD = 3
FADE = 0.95
# A list this long drops its idle pairs, every so many iterations. Admitting one again is dear.
LONG_LIST, TIDY_EVERY = 10, 4


class Run(NamedTuple):
    """What an iteration reads and writes."""

    field: Field
    near: Near
    lists: Lists
    state: Rows
    columns: Columns
    history: History
    step: Step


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
    for first in range(start, stop, TILE):
        last, size = min(first + TILE, stop), 0
        for i in range(first, last):
            if state.stage[i] != done:
                _refresh(run, i)
                if len(history.c):  # else every link is listed already
                    _prefetch(near, state, min(i + AHEAD, stop - 1))
                    size = _walk(run, i, work, queues, size)
        if size:
            _sweep(run, first // TILE, work, queues, size)
        size = 0
        for i in range(first, last):
            if queues.length[i - first]:
                admit(queues, lists, state, history, columns.a, step.t, i, field.weights[i])
            if state.stage[i] != done and state.choice[i] != STALLED:
                size = _respond(run, i, work, size, sums)
        if size:
            swept = TILE * add_terms(field, work, size, sums)
            for i in work.rows[:size]:
                near.credit[i] -= 8 * swept


@inline
def _prefetch(near: Near, state: Rows, i: int) -> None:
    """Near lists do not fit in cache, so ask early for as much as the row read last time."""
    start = near.start[i]
    for j in range(start, start + min(state.read[i] + 12, 256), 16):
        lanes.prefetch(near.s, j)
        lanes.prefetch(near.s, j + 8)
        lanes.prefetch(near.column, j)


@inline
def _refresh(run: Run, i: int) -> None:
    """Step 1: update the listed a, unless that is done, and take the top two offers."""
    field, _, lists, state, columns, _, step = run
    w, M, start = field.weights[i], state.M[i], np.uint64(lists.start[i])
    L = step.damping if 0 < state.stage[i] <= 2 * step.t else 1.0
    m1, m2, choice = max(columns.own_a[i] + state.diagonal[i], NO_OFFER), NO_OFFER, i
    for j in range(start, start + np.uint64(lists.length[i])):
        k, s = lists.column[j], w * lists.s[j]
        r = step.c * s - M + lists.excess[j]
        a = lists.a[j] = L * lists.a[j] + (1 - L) * min(0.0, columns.col[k] - max(0.0, r))
        choice = np.int64(k) if s + a > m1 else choice
        m1, m2 = max(m1, s + a), max(m2, min(m1, s + a))
    state.m1[i], state.m2[i], state.choice[i], state.stage[i] = m1, m2, choice, 2 * step.t + 1


@inline
def _ceiling(run: Run, i: int, k: int, s: float) -> float:
    """The most that a(i,k) + s(i,k) can be, for a pair that has never held its row's maximum."""
    given = max(0.0, run.step.c2 * s - run.state.M2[i])
    return s + min(run.columns.a[k], run.columns.b[k] - given)


@inline
def _consider(run: Run, queues: Queues, i: int, k: int, s: float) -> None:
    field, _, lists, state, columns, history, step = run
    ceiling = _ceiling(run, i, k, field.weights[i] * s)
    if ceiling > state.m2[i] and k != state.choice[i] and enqueue(queues, i, k, s, ceiling):
        admit(queues, lists, state, history, columns.a, step.t, i, field.weights[i])


@inline
def _walk(run: Run, i: int, work: Scratch, queues: Queues, size: int) -> int:
    """Step 2, in the near list. A row that must look further joins the batch."""
    field, near, _, state, columns, _, _ = run
    w, m2, slop, tau = field.weights[i], state.m2[i], near.slop[i], near.tau[i]
    floor, (column, s) = m2 / w - slop, near_list(near, i)
    # Few columns have an a near 0. Trying those can be quicker than a long walk.
    short = is_tiled(field) and SHORT_WALK < min(len(s), state.walk_cost[i] - state.sweep_cost[i])
    if short:
        s, tau = s[:SHORT_WALK], s[SHORT_WALK] + slop
    read = len(s)
    for j in range(len(s)):
        if s[j] <= floor:
            read = j
            break
        if w * s[j] + columns.a[column[j]] > m2:
            _consider(run, queues, i, np.int64(column[j]), s[j])
            if m2 == NO_OFFER and j >= 2:  # two pairs set a floor for the rest
                _, _, lists, _, _, history, step = run
                admit(queues, lists, state, history, columns.a, step.t, i, w)
            m2 = state.m2[i]
            floor = m2 / w - slop
    state.read[i] = read
    if not short:
        state.walk_cost[i] = read
    state.sweep_cost[i] *= FADE
    state.walk_cost[i] *= FADE
    if w * tau <= m2:
        return size
    if tau == near.tau[i] and near.credit[i] < 0:
        _ask_for_near(state, i)
        return size
    work.rows[size], work.cap[size] = i, tau
    return size + 1


@inline
def _sweep(run: Run, tile: int, work: Scratch, queues: Queues, size: int) -> None:
    """Step 2, beyond the near lists: try the columns of high a on all the batch's rows at once."""
    field, near, lists, state, columns, history, step = run
    first, rows = tile * TILE, work.rows[:size]
    floors, taus, weights = work.base, work.slope, lanes.load(field.weights, first)
    lanes.store(floors, 0, lanes.add(np.inf, 0.0))
    for j, i in enumerate(rows):
        floors[i - first], taus[i - first] = state.m2[i], work.cap[j]
    # The rows' own tile goes first while they have no pairs, to give them floors to prune by.
    for own in range(np.int64(step.t == 0), -1, -1):
        if own:
            found = min(TILE, field.n - first)
            for j in range(found):
                work.columns[j], work.column_limits[j] = first + j, np.inf
        else:
            floor, tau, weight, least_a = np.inf, -np.inf, 0.0, np.inf
            for i in rows:
                w, m2 = field.weights[i], state.m2[i]
                floor, tau, weight = min(floor, m2 / w), max(tau, taus[i - first]), max(weight, w)
                least_a, floors[i - first] = min(least_a, m2 - w * taus[i - first]), m2
            found = find_columns(
                field, work, size, floor, tau, columns.a, columns.tops, weight, least_a
            )
        limits, tried = lanes.load(taus, 0), lanes.add(0.0, 0.0)
        for j in range(found):
            k = np.int64(work.columns[j])
            m2 = lanes.load(floors, 0)
            reach = lanes.fma(weights, lanes.minimum(limits, work.column_limits[j]), columns.a[k])
            hopeful = lanes.over(reach, m2)
            if hopeful:
                tried = lanes.select(hopeful, lanes.add(tried, 1.0), tried)
                s = column_of_pairs(field, k, tile, hopeful, work.spare)
                weighted = lanes.multiply(weights, s)
                given = lanes.subtract(
                    lanes.multiply(step.c2, weighted), lanes.load(state.M2, first)
                )
                ceiling = lanes.minimum(
                    columns.a[k], lanes.subtract(columns.b[k], lanes.maximum(given, 0.0))
                )
                hopeful &= lanes.over(lanes.add(weighted, ceiling), m2)
                lanes.store(work.spare, 0, s)
                while hopeful:
                    lane = lanes.lowest_lane(hopeful)
                    _consider(run, queues, first + lane, k, work.spare[lane])
                    floors[lane], hopeful = state.m2[first + lane], hopeful & (hopeful - 1)
        lanes.store(work.spare, 0, tried)
        for i in rows:
            if own:
                admit(queues, lists, state, history, columns.a, step.t, i, field.weights[i])
            elif not is_tiled(field):
                near.credit[i] -= work.spare[i - first]
            else:
                # One column tried on the batch costs about as much as this many steps of a walk.
                state.sweep_cost[i] = found * (field.points.shape[1] + 8) / 48
                near.credit[i] -= 2 * max(0.0, state.sweep_cost[i] - near.length[i])


@inline
def _ask_for_near(state: Rows, i: int) -> None:
    state.wants_near[i], state.choice[i], state.m2[i] = True, STALLED, np.inf
    lanes.claim(state.stalls, 0, 1)


@inline
def _respond(run: Run, i: int, work: Scratch, size: int, sums: Array) -> int:
    """Steps 3 and 4. A row that must sweep joins the batch, whose new size is returned."""
    field, near, lists, state, _, history, step = run
    L, w, m1, m2, choice = step.damping, field.weights[i], state.m1[i], state.m2[i], state.choice[i]
    M, c = L * state.M[i] + (1 - L) * m1, L * step.c + (1 - L)
    slope, base = c * w * step.unit, MAGIC - M * step.unit
    wide = lanes.fma(slope, near.tau[i], base) > MAGIC
    if wide and near.credit[i] < (0 if is_tiled(field) else field.n):
        _ask_for_near(state, i)
        return size
    all_listed = not len(history.c)
    if lists.length[i] > LONG_LIST and step.t % TIDY_EVERY == 0 and not all_listed:
        _tidy(run, i)
    margin = step.lead if m2 == NO_OFFER else m1 - m2
    own_r = state.diagonal[i] - m1 + (margin if choice == i else 0.0)
    state.own_r[i] = L * state.own_r[i] + (1 - L) * own_r
    state.M[i], state.M2[i], state.stage[i] = M, L * state.M2[i] + (1 - L) * M, 2 * step.t + 2

    start, forgotten = np.uint64(lists.start[i]), 2.0**-10 / step.unit
    for j in range(start, start + np.uint64(lists.length[i])):
        k, s = lists.column[j], lists.s[j]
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
        best = max(s + lists.a[j], _ceiling(run, i, np.int64(lists.column[j]), s))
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
