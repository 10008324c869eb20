"""The kernels behind labels, polishing and the bound."""

import numpy as np

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.jit import inline, kernel
from gpuap.backends.cpu.lanes import MAGIC
from gpuap.backends.cpu.pairs import column_of_pairs, is_plain, pair
from gpuap.backends.cpu.sweeps import LEAST_LINK, Scratch, add_terms, find_columns, near_list, term
from gpuap.backends.listed.structs import TILE, Field, Marked, Members, Near, Offers


@inline
def _rank_in(names: Array, values: Array, rank: Array, i: int, k: int, s: float) -> None:
    """Put column k among row i's two best, if it belongs there and is not yet."""
    if s < values[1, i] or s == -np.inf or k == i or k == names[0, i] or k == names[1, i]:
        return
    if s > values[0, i] or (s == values[0, i] and rank[k] < rank[names[0, i]]):
        names[1, i], values[1, i], names[0, i], values[0, i] = names[0, i], values[0, i], k, s
    elif s > values[1, i] or rank[k] < rank[names[1, i]]:
        names[1, i], values[1, i] = k, s


@kernel
def nearest(
    field: Field,
    near: Near,
    marked: Marked,
    rank: Array,
    after: Array,
    names: Array,
    values: Array,
    start: int,
    stop: int,
    work: Scratch,
) -> None:
    """`after[tile]` counts the marked columns before the middle of each tile."""
    # Few marked columns are quicker to try on whole tiles than to find in the near lists.
    walking = not is_plain(field) or len(marked.places) ** 2 * (len(work.low) + 4) > 128 * field.n
    for first in range(start, stop, TILE):
        size, tau = np.int64(0), -np.inf
        lanes.store(work.floors, 0, lanes.add(np.inf, 0.0))
        for i in range(first, min(first + TILE, stop)):
            column, s = near_list(near, i)
            for j in range(len(s) * walking):
                if s[j] + near.slop[i] < values[1, i]:
                    break
                if marked.bonus[column[j]] == 0:
                    _rank_in(names, values, rank, i, np.int64(column[j]), s[j])
            unseen, floor = near.tau[i] if walking else np.inf, max(values[1, i], LEAST_LINK)
            if unseen >= floor:
                work.rows[size], work.floors[i - first] = i, floor
                size, tau = size + 1, max(tau, unseen)
        if not size:
            continue
        # Neighbours in the order are near in space, and so give a floor to prune by.
        middle = after[first // TILE]
        for k in marked.places[max(0, middle - 3) : middle + 3]:
            _rank_column(field, names, values, rank, first, k, np.inf, work)
        floor = -lanes.largest(lanes.subtract(0.0, lanes.load(work.floors, 0)))
        found = find_columns(field, work, size, floor, tau, marked.bonus, marked.tops, 1.0, -1.0)
        for j in range(found):
            k, limit = np.int64(work.columns[j]), work.column_limits[j]
            _rank_column(field, names, values, rank, first, k, limit, work)


@inline
def _rank_column(
    field: Field,
    names: Array,
    values: Array,
    rank: Array,
    first: int,
    k: int,
    limit: float,
    work: Scratch,
) -> None:
    """Rank column k for the tile's rows whose `work.floors` it reaches, and raise those."""
    floors = lanes.load(work.floors, 0)
    hopeful = lanes.at_least(min(limit, -LEAST_LINK), floors)
    if hopeful:
        s = column_of_pairs(field, k, first // TILE, hopeful, work.spare)
        hopeful &= lanes.at_least(s, floors)
        lanes.store(work.spare, 0, s)
    while hopeful:
        lane, hopeful = lanes.lowest_lane(hopeful), hopeful & (hopeful - 1)
        _rank_in(names, values, rank, first + lane, k, work.spare[lane])
        work.floors[lane] = max(values[1, first + lane], LEAST_LINK)


@kernel
def coverage(
    field: Field,
    near: Near,
    marked: Marked,
    floors: Array,
    counts: Array,
    start: int,
    stop: int,
    work: Scratch,
) -> None:
    for first in range(start, stop, TILE):
        size, floor = np.int64(0), np.inf
        for i in range(first, min(first + TILE, stop)):
            w = field.weights[i]
            if w * near.tau[i] > floors[i]:
                work.rows[size], size, floor = i, size + 1, min(floor, floors[i] / w)
                continue
            column, s = near_list(near, i)
            for j in range(len(s)):
                if w * (s[j] + near.slop[i]) < floors[i]:
                    break
                counts[i] += w * s[j] > floors[i] and marked.bonus[column[j]] == 0
        if size:
            found = find_columns(
                field, work, size, floor, np.inf, marked.bonus, marked.tops, 1.0, -1.0
            )
            for i in work.rows[:size]:
                for k in work.columns[:found]:
                    counts[i] += k != i and field.weights[i] * pair(field, i, k) > floors[i]


@kernel
def cluster_sums(
    field: Field,
    near: Near,
    members: Members,
    floors: Array,
    caps: Array,
    units: Array,
    rank: Array,
    offers: Offers,
    start: int,
    stop: int,
    work: Scratch,
    sums: Array,
    touched: Array,
) -> None:
    """Add each cluster's terms to `sums`. If there are `offers`, take its best and clear them.

    `touched` is a zeroed flag for each tile. Columns reached by near lists go in `work.columns`.
    """
    choosing = len(offers.value) > 0
    for cluster in range(start, stop):
        rows = members.rows[members.bounds[cluster] : members.bounds[cluster + 1]]
        unit, size, reached, swept = units[cluster], np.int64(0), 0, False
        for place, i in enumerate(rows):
            slope, base = field.weights[i] * unit, MAGIC - floors[i] * unit
            cap = term(unit, caps[i], MAGIC) if choosing else 2**52
            if choosing and cap:
                work.columns[reached], reached = i, reached + (sums[i] == 0)
                sums[i] += cap
            if lanes.fma(slope, near.tau[i], base) > MAGIC:
                work.rows[size], work.slope[size], work.base[size] = i, slope, base
                work.cap[size], size = MAGIC + cap, size + 1
            elif floors[i] < np.inf:  # else the row is left out
                column, s = near_list(near, i)
                floor = floors[i] / field.weights[i] - near.slop[i]
                for j in range(len(s)):
                    if s[j] < floor:
                        break
                    k, amount = column[j], min(term(slope, s[j], base), cap)
                    work.columns[reached] = k
                    reached += choosing & (sums[k] == 0) & (amount > 0)
                    sums[k] += amount
            if size == TILE or (size and place == len(rows) - 1):
                for tile in work.tiles[: add_terms(field, work, size, sums)]:
                    touched[tile] = swept = True
                size = np.int64(0)
        if not choosing:
            continue
        for k in work.columns[:reached]:
            _bid(offers, rank, sums, cluster, np.int64(k), unit)
        for tile in range(len(touched) if swept else 0):
            if touched[tile]:
                touched[tile] = False
                for k in range(tile * TILE, (tile + 1) * TILE):
                    _bid(offers, rank, sums, cluster, k, unit)


@inline
def _bid(offers: Offers, rank: Array, sums: Array, cluster: int, k: int, unit: float) -> None:
    if sums[k] > 0:
        value, best = offers.bonus[k] + sums[k] / unit, offers.value[cluster]
        if value > best or (value == best and rank[k] < rank[offers.column[cluster]]):
            offers.column[cluster], offers.value[cluster] = k, value
        sums[k] = 0


@kernel
def within(
    field: Field,
    members: Members,
    clusters: Array,
    low: int,
    high: int,
    totals: Array,
    start: int,
    stop: int,
) -> None:
    for k in members.rows[start:stop]:
        total = 0.0
        for i in members.rows[members.bounds[clusters[k]] : members.bounds[clusters[k] + 1]]:
            if i != k and low <= i < high:
                total += field.weights[i] * pair(field, i, k)
                if total == -np.inf:
                    break
        totals[k] = total
