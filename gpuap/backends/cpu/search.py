"""Step 2: finding the unlisted pairs whose ceiling lets them reach a row's top two.

There are two ways. A *walk* goes down the row's near list. A *sweep* tries the few columns whose a
is high on a whole tile of rows at once.
"""

import numpy as np

from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.admission import NO_OFFER, STALLED, Queues, Run, admit, ceiling, enqueue
from gpuap.backends.cpu.jit import inline
from gpuap.backends.cpu.lanes import LINE
from gpuap.backends.cpu.pairs import column_of_pairs, is_plain
from gpuap.backends.cpu.sweeps import Scratch, find_columns, up_to
from gpuap.backends.listed.structs import TILE, Rows

BRIEF_WALK = 16


@inline
def ask_for_near(state: Rows, i: int) -> None:
    state.wants_near[i], state.choice[i], state.m2[i] = True, STALLED, np.inf
    lanes.claim(state.stalls, 0, 1)


@inline
def _consider(run: Run, queues: Queues, i: int, k: int, s: float) -> None:
    field, _, lists, state, columns, history, step = run
    most = ceiling(run, i, k, field.weights[i] * s)
    # Until a row has a second offer, nothing is pruned, so its first pairs do not wait.
    if most > state.m2[i] and (enqueue(queues, i, k, s, most) or state.m2[i] == NO_OFFER):
        admit(queues, lists, state, history, columns.a, step.t, i, field.weights[i])


@inline
def walk(run: Run, i: int, briefly: bool, work: Scratch, queues: Queues, size: int) -> int:
    """A row that must look further joins the batch, whose new size is returned."""
    field, near, lists, state, columns, _, _ = run
    w, m2, slop, tau = field.weights[i], state.m2[i], near.slop[i], near.tau[i]
    start = max(near.start[i], 0)
    end, read = start + near.length[i], 0
    if briefly and near.length[i] > BRIEF_WALK:
        end, tau = start + BRIEF_WALK, near.s[start + BRIEF_WALK] + slop
    stamp = queues.stamp[0] = queues.stamp[0] - 1
    if end > start:
        last = lists.start[i] + lists.length[i] - 1
        for j in range(lists.start[i], last + 1, LINE):
            lanes.scatter(queues.listed, lists.column, j, last, stamp)
    for j in range(start, end, LINE):
        present, read = up_to(end - j), read + LINE
        s = lanes.load_line(near.s, j, present)
        a = lanes.gather(columns.a, near.column, j, end - 1)
        hopeful = present & lanes.over(lanes.fma(w, s, a), m2)
        while hopeful:
            place, hopeful = np.uint64(j + lanes.lowest_lane(hopeful)), hopeful & (hopeful - 1)
            if queues.listed[near.column[place]] != stamp:
                _consider(run, queues, i, np.int64(near.column[place]), near.s[place])
                m2 = state.m2[i]
        if w * (lanes.lane(s, LINE - 1) + slop) <= m2:
            break
    state.read[i] = read
    if w * tau <= m2:
        return size
    if tau == near.tau[i] and near.credit[i] < 0:
        ask_for_near(state, i)
        return size
    work.rows[size], work.taus[i % TILE] = i, tau
    return size + 1


@inline
def sweep(run: Run, tile: int, work: Scratch, queues: Queues, size: int) -> float:
    """Search on for the batch's rows. Returns the cost, in steps of a walk."""
    field, near, lists, state, columns, history, step = run
    first, rows, found = tile * TILE, work.rows[:size], 0
    lanes.store(work.floors, 0, lanes.add(np.inf, 0.0))
    # In the first iteration the rows' own tile goes first, to give them floors to prune by.
    for own_tile in range(np.int64(step.t == 0), -1, -1):
        floor, tau, weight, least_a = np.inf, -np.inf, 0.0, np.inf
        for i in rows:
            if queues.length[i - first]:
                admit(queues, lists, state, history, columns.a, step.t, i, field.weights[i])
            w, m2, own_tau = field.weights[i], state.m2[i], work.taus[i - first]
            floor, tau, weight = min(floor, m2 / w), max(tau, own_tau), max(weight, w)
            least_a, work.floors[i - first] = min(least_a, m2 - w * own_tau), m2
        if own_tile:
            found = min(TILE, field.n - first)
            for j in range(found):
                work.columns[j], work.column_limits[j] = first + j, np.inf
        else:
            a, tops = columns.a, columns.tops
            found = find_columns(field, work, size, floor, tau, a, tops, weight, least_a)
        for k in work.columns[:found]:
            queues.listed[k] = 0
        for i in rows:
            for k in lists.column[lists.start[i] : lists.start[i] + lists.length[i]]:
                queues.listed[k] |= 1 << (i - first)
        _try_columns(run, tile, work, queues, found)

    cost = found * (field.points.shape[1] + 16.0)
    for i in rows:
        if work.taus[i - first] == near.tau[i]:  # a longer list would have spared it this
            near.credit[i] -= cost / size if is_plain(field) else work.spare[i - first]
    return cost


@inline
def _try_columns(run: Run, tile: int, work: Scratch, queues: Queues, found: int) -> None:
    """Leaves in `work.spare` how many pairs each row tried."""
    field, _, _, state, columns, _, step = run
    first, tried = tile * TILE, lanes.add(0.0, 0.0)
    for j in range(found):
        k, m2 = np.int64(work.columns[j]), lanes.load(work.floors, 0)
        weights, a = lanes.load(field.weights, first), columns.a[k]
        limits = lanes.minimum(lanes.load(work.taus, 0), work.column_limits[j])
        hopeful = lanes.over(lanes.fma(weights, limits, a), m2) & ~queues.listed[k]
        if not hopeful:
            continue
        if not is_plain(field):
            tried = lanes.select(hopeful, lanes.add(tried, 1.0), tried)
        s = column_of_pairs(field, k, tile, hopeful, work.spare)
        hopeful &= lanes.over(lanes.fma(weights, s, a), m2)
        if hopeful:
            given = lanes.fma(-step.c2, lanes.multiply(weights, s), lanes.load(state.M2, first))
            most = lanes.add(columns.b[k], lanes.minimum(given, 0.0))
            hopeful &= lanes.over(lanes.fma(weights, s, most), m2)
            lanes.store(work.spare, 0, s)
        while hopeful:
            lane, hopeful = lanes.lowest_lane(hopeful), hopeful & (hopeful - 1)
            _consider(run, queues, first + lane, k, work.spare[lane])
            work.floors[lane] = state.m2[first + lane]
    lanes.store(work.spare, 0, tried)
