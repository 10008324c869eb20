"""The kernels of one iteration. The steps' numbers are those of docs/method.md."""

import numpy as np

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.jit import helper, inline, kernel, reduction
from gpuap.backends.cpu.lanes import MAGIC
from gpuap.backends.cpu.pairs import pair
from gpuap.backends.cpu.sweeps import Scratch, add_terms, find_columns, term
from gpuap.backends.listed.structs import TILE, Columns, Field, History, Lists, Near, Rows, Step
from gpuap.backends.protocol import NEVER

NO_OFFER = NEVER / 2
STALLED = -2  # in place of a row's choice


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
    sums: Array,
) -> None:
    done, a = 2 * step.t + 2, columns.a
    for first in range(start, stop, TILE):
        last = min(first + TILE, stop)
        size, floor, tau, weight = 0, np.inf, -np.inf, 0.0
        for i in range(first, last):
            if state.stage[i] == done:
                continue
            w = field.weights[i]
            _refresh(lists, state, columns, step, i, w)
            begin, slop = near.start[i], w * near.slop[i]
            end = begin + near.length[i]
            if end == begin and near.tau[i] > -np.inf and step.t == 0:
                _seed(field, lists, state, columns, history, step, i)
            if len(history.c):  # else every link is listed already
                ahead = near.start[min(i + 2, stop - 1)]
                lanes.prefetch(near.s, ahead)
                lanes.prefetch(near.s, ahead + 8)
                lanes.prefetch(near.column, ahead)
                column, s, m2 = near.column[begin:end], near.s[begin:end], state.m2[i]
                for j in range(len(s)):
                    if w * s[j] + slop <= m2:
                        break
                    if w * s[j] + a[column[j]] > m2:
                        m2 = _offer(lists, state, columns, history, step, i, column[j], w, s[j])
            if w * near.tau[i] > state.m2[i]:
                work.rows[size], size = i, size + 1
                floor, tau, weight = (
                    min(floor, state.m2[i] / w),
                    max(tau, near.tau[i]),
                    max(weight, w),
                )

        if size:
            found = find_columns(field, work, size, floor, tau, a, columns.tops, weight)
            for i in work.rows[:size]:
                w, m2, tau, spent = field.weights[i], state.m2[i], near.tau[i], 0
                for j in range(found):
                    k = work.columns[j]
                    if w * min(tau, work.column_limits[j]) + a[k] > m2 and k != i:
                        s, spent = pair(field, i, k), spent + 1
                        if w * s + a[k] > m2:
                            m2 = _offer(lists, state, columns, history, step, i, k, w, s)
                        if 4 * spent > near.length[i] and near.may_grow[i]:
                            _ask_for_near(state, i)
                            break

        size = 0
        for i in range(first, last):
            if state.stage[i] != done and state.choice[i] != STALLED:
                size = _respond(field, near, lists, state, history, step, i, work, size, sums)
        if size:
            add_terms(field, work, size, sums)


@inline
def _refresh(lists: Lists, state: Rows, columns: Columns, step: Step, i: int, w: float) -> None:
    """Step 1: update the listed a, unless that is done, and take the top two offers."""
    start, L = lists.start[i], step.damping
    stop = start + lists.length[i]
    column, s, r, a = (
        lists.column[start:stop],
        lists.s[start:stop],
        lists.r[start:stop],
        lists.a[start:stop],
    )
    if state.stage[i] > 2 * step.t or step.t == 0:
        L = 1.0
    state.stage[i] = 2 * step.t + 1
    m1, m2, choice = max(columns.own_a[i] + state.diagonal[i], NO_OFFER), NO_OFFER, i
    for j in range(len(s)):
        a[j] = L * a[j] + (1 - L) * min(0.0, columns.col[column[j]] - max(0.0, r[j]))
        offer = w * s[j] + a[j]
        choice = np.int64(column[j]) if offer > m1 else choice
        m1, m2 = max(m1, offer), max(m2, min(m1, offer))
    state.m1[i], state.m2[i], state.choice[i] = m1, m2, choice


@inline
def _seed(
    field: Field, lists: Lists, state: Rows, columns: Columns, history: History, step: Step, i: int
) -> None:
    """Start a row that has no near list with the two best of its own tile."""
    first, taken = i - i % TILE, i
    for _ in range(2):
        best, choice = NO_OFFER, i
        for k in range(first, min(first + TILE, field.n)):
            s = pair(field, i, k) + columns.a[k]
            if s > best and k != i and k != taken:
                best, choice = s, k
        if choice != i:
            _offer(
                lists, state, columns, history, step, i, np.uint32(choice), field.weights[i], best
            )
        taken = choice


@inline
def _offer(
    lists: Lists,
    state: Rows,
    columns: Columns,
    history: History,
    step: Step,
    i: int,
    k: int,
    w: float,
    s: float,
) -> float:
    """Step 2: admit a pair whose ceiling lets it reach the top two. Returns the row's m2."""
    m2 = state.m2[i]
    if k == state.choice[i] or w * s + columns.b[k] - max(0.0, step.c2 * w * s - state.M2[i]) <= m2:
        return m2
    start = lists.start[i]
    for listed in lists.column[start : start + lists.length[i]]:
        if listed == k:
            return m2
    return _admit(lists, state, history, step, i, k, w, s, columns.a[k])


@helper
def _admit(
    lists: Lists,
    state: Rows,
    history: History,
    step: Step,
    i: int,
    k: int,
    w: float,
    s: float,
    a: float,
) -> float:
    start, count = lists.start[i], lists.length[i]
    if count == lists.room[i]:
        moved = lanes.claim(lists.used, 0, 2 * count)
        if moved + 2 * count > len(lists.s):
            lanes.claim(state.stalls, 1, 1)
            state.choice[i], state.m2[i] = STALLED, np.inf
            return np.inf
        for j in range(count):
            lists.column[moved + j], lists.s[moved + j] = (
                lists.column[start + j],
                lists.s[start + j],
            )
            lists.r[moved + j], lists.a[moved + j] = lists.r[start + j], lists.a[start + j]
        lists.start[i], lists.room[i], start = moved, 2 * count, moved
    a -= _lost(history, step.t, i - history.first_row, k, w * s)
    place, offer = start + count, w * s + a
    lists.column[place], lists.s[place], lists.a[place] = k, s, a
    lists.r[place], lists.length[i] = step.c * w * s - state.M[i], count + 1
    if offer > state.m1[i]:
        state.choice[i] = k
    state.m1[i], state.m2[i] = max(state.m1[i], offer), max(state.m2[i], min(state.m1[i], offer))
    return state.m2[i]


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


@inline
def _ask_for_near(state: Rows, i: int) -> None:
    state.wants_near[i], state.choice[i] = True, STALLED
    lanes.claim(state.stalls, 0, 1)


@inline
def _respond(
    field: Field,
    near: Near,
    lists: Lists,
    state: Rows,
    history: History,
    step: Step,
    i: int,
    work: Scratch,
    size: int,
    sums: Array,
) -> int:
    """Steps 3 and 4. A row that must sweep joins the batch, whose new size is returned."""
    L, w, m1, m2, choice = step.damping, field.weights[i], state.m1[i], state.m2[i], state.choice[i]
    M, c = L * state.M[i] + (1 - L) * m1, L * step.c + (1 - L)
    slope, base = c * w * step.unit, MAGIC - M * step.unit
    wide = lanes.fma(slope, near.tau[i], base) > MAGIC
    if wide and near.may_grow[i]:
        _ask_for_near(state, i)
        return size
    if m2 == NO_OFFER:
        m2 = m1 - step.lead
    state.own_r[i] = L * state.own_r[i] + (1 - L) * (
        state.diagonal[i] - (m2 if choice == i else m1)
    )
    state.M[i], state.M2[i], state.stage[i] = M, L * state.M2[i] + (1 - L) * M, 2 * step.t + 2

    start, all_listed = lists.start[i], not len(history.c)
    stop = start + lists.length[i]
    column, s, r = lists.column[start:stop], lists.s[start:stop], lists.r[start:stop]
    for j in range(len(s)):
        r[j] = L * r[j] + (1 - L) * (w * s[j] - (m2 if column[j] == choice else m1))
        # Step 4 counts every pair as if it were unlisted, so that much is taken off here.
        counted = 0 if all_listed else term(slope, s[j], base)
        sums[column[j]] += term(step.unit, r[j], MAGIC) - counted
    if all_listed:
        return size
    slot = step.t % len(history.c)
    history.M[slot // 8, i - history.first_row, slot % 8] = M
    if wide:
        work.rows[size], work.slope[size], work.base[size], work.cap[size] = i, slope, base, np.inf
        return size + 1
    start, floor = near.start[i], M / (c * w) - near.slop[i]
    column, s = near.column[start : start + near.length[i]], near.s[start : start + near.length[i]]
    for j in range(len(s)):
        if s[j] < floor:
            break
        sums[column[j]] += term(slope, s[j], base)
    return size


@kernel
def update_columns(
    state: Rows, columns: Columns, history: History, step: Step, sums: Array, start: int, stop: int
) -> None:
    L, slots = step.damping, len(history.c)
    slot = step.t % max(1, slots)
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
