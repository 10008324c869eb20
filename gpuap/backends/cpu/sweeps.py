"""Reaching a batch of rows' pairs that lie outside their near lists, tile by tile."""

from typing import Any, NamedTuple

import numpy as np

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.jit import helper, inline
from gpuap.backends.cpu.lanes import LINE, MAGIC, MAGIC_BITS
from gpuap.backends.cpu.pairs import is_plain, row_of_pairs, similarity
from gpuap.backends.listed.structs import GROUP, TILE, Field, Near
from gpuap.backends.protocol import NEVER

# Boxes and pairs round differently, so a box's distance is taken as a little less.
SHY = 1 - 2.0**-44
FEW_ROWS = 4  # a box round more is little smaller than their tile's
LEAST_LINK = -1e308  # as a floor, it keeps missing links out


class Scratch(NamedTuple):
    """A thread's working space."""

    rows: Array  # the batch: up to TILE rows
    slope: Array  # for each of them, a pair's term is slope * s + base, in fixed point, up to cap
    base: Array
    cap: Array
    floors: Array  # by lane of the batch's tile: m2, and a limit on the similarities not yet seen
    taus: Array
    spare: Array
    low: Array  # the corners of the batch's box
    high: Array
    coordinates: Array  # of the batch: (features, TILE)
    groups: Array  # those in reach
    tiles: Array  # those swept
    columns: Array  # the columns in reach, and a limit on their similarities
    column_limits: Array

    @classmethod
    def suiting(cls, field: Field) -> Scratch:
        tiles, width = len(field.low), field.low.shape[1]
        slope, base, cap, floors, taus, spare = lanes.aligned(np.zeros((6, TILE)))
        return cls(
            np.empty(TILE, np.int64),
            slope,
            base,
            cap,
            floors,
            taus,
            spare,
            low=np.empty(width),
            high=np.empty(width),
            coordinates=lanes.aligned(np.zeros((width, TILE))),
            groups=np.empty(tiles, np.int64),
            tiles=np.empty(tiles, np.int64),
            columns=np.empty(field.n + 1, np.uint32),
            column_limits=np.empty(field.n + 1),
        )


@inline
def near_list(near: Near, i: int) -> tuple[Array, Array]:
    start = near.start[i]
    return near.column[start : start + near.length[i]], near.s[start : start + near.length[i]]


@inline
def up_to(count: int) -> int:
    """The mask of a line's first `count` lanes."""
    return (1 << min(count, LINE)) - 1


@inline
def term(slope: float, s: float, base: float) -> Any:
    """max(0, slope * s + base - MAGIC), rounded to a whole number."""
    return np.float64(max(lanes.fma(slope, s, base), MAGIC)).view(np.int64) - MAGIC_BITS


@inline
def box_raw(field: Field, box: int, low: Array, high: Array) -> float:
    """A limit on the raw values between one of the field's boxes and the given one."""
    d, box_low, box_high = 0.0, field.low[np.uint64(box)], field.high[np.uint64(box)]
    for j in range(len(low)):
        gap = max(max(box_low[j] - high[j], low[j] - box_high[j]), 0.0)
        d += gap if not is_plain(field) and field.manhattan else gap * gap
    return field.top - SHY * d


@inline
def _enclose(field: Field, work: Scratch, size: int) -> None:
    """Fit the box round the batch."""
    low, high = work.low, work.high
    for j in range(len(low)):
        low[j], high[j] = np.inf, -np.inf
    for place in range(size):
        x = field.points[work.rows[place]]
        for j in range(len(low)):
            low[j], high[j] = min(low[j], x[j]), max(high[j], x[j])
            work.coordinates[j, place] = x[j]


@inline
def _limit(field: Field, work: Scratch, box: int) -> float:
    """The highest similarity between the batch and one of the field's boxes."""
    return similarity(field, box_raw(field, box, work.low, work.high))


@inline
def _find_groups(field: Field, work: Scratch, floor: float) -> int:
    """List and count the groups of the regions that may hold a similarity of at least `floor`."""
    tiles, found = len(field.weights) // TILE, 0
    groups = tiles // GROUP
    for first in range(0, groups, GROUP):
        if groups <= GROUP or _limit(field, work, tiles + groups + first // GROUP) >= floor:
            for group in range(first, min(first + GROUP, groups)):
                work.groups[found], found = group, found + 1
    return found


@helper
def find_columns(
    field: Field,
    work: Scratch,
    size: int,
    floor: float,
    tau: float,
    bonus: Array,
    tops: Array,
    weight: float,
    least_bonus: float,
) -> int:
    """List the columns k for which min(s, tau) + bonus[k] / weight may reach `floor`.

    The batch lies in one tile. Bonuses are at most 0, and those under `least_bonus` do not count.
    """
    if size > FEW_ROWS:
        tile = work.rows[0] // TILE
        for j in range(len(work.low)):
            work.low[j], work.high[j] = field.low[tile, j], field.high[tile, j]
    else:
        _enclose(field, work, size)
    found, floor = 0, max(floor, LEAST_LINK)
    least_bonus = max(least_bonus, NEVER / 2)
    for group in work.groups[: _find_groups(field, work, floor)]:
        tiles = lanes.at_least(lanes.load(tops, group * GROUP), least_bonus)
        group_limit = min(tau, _limit(field, work, len(tops) + group)) if tiles else -np.inf
        needed = max(least_bonus, weight * (floor - group_limit))
        tiles = lanes.at_least(lanes.load(tops, group * GROUP), needed)
        while tiles:
            tile, tiles = group * GROUP + lanes.lowest_lane(tiles), tiles & (tiles - 1)
            bonuses, limit = lanes.load(bonus, tile * TILE), group_limit
            hot = lanes.at_least(bonuses, needed)
            if hot & (hot - 1) or len(work.low) <= 4:  # else the box is as dear as its one column
                limit = min(tau, _limit(field, work, tile))
                hot &= lanes.at_least(bonuses, weight * (floor - limit))
            while hot:
                work.columns[found] = tile * TILE + lanes.lowest_lane(hot)
                work.column_limits[found], found, hot = limit, found + 1, hot & (hot - 1)
    return found


@helper
def add_terms(field: Field, work: Scratch, size: int, sums: Array) -> int:
    """Add the batch's terms with all other points to `sums`. Lists and counts the tiles swept."""
    _enclose(field, work, size)
    floor, found, tiles = np.inf, 0, len(sums) // TILE
    for j in range(size):
        floor = min(floor, (MAGIC - work.base[j]) / work.slope[j])
    for group in work.groups[: _find_groups(field, work, floor)]:
        if _limit(field, work, tiles + group) <= floor:
            continue
        for tile in range(group * GROUP, min((group + 1) * GROUP, -(-field.n // TILE))):
            limit = _limit(field, work, tile)
            if limit > floor and _add_tile(field, work, size, tile, limit, sums):
                work.tiles[found], found = tile, found + 1
    return found


@inline
def _add_tile(field: Field, work: Scratch, size: int, tile: int, limit: float, sums: Array) -> int:
    """Returns how many of the batch's rows reach the tile."""
    slopes, bases, limits = (
        lanes.load(work.slope, 0),
        lanes.load(work.base, 0),
        lanes.add(limit, 0.0),
    )
    if is_plain(field):  # each row's own distance to the tile's box
        d = lanes.add(0.0, 0.0)
        for j in range(len(work.low)):
            x = lanes.load(work.coordinates, j * TILE)
            gap = lanes.subtract(
                x, lanes.minimum(lanes.maximum(x, field.low[tile, j]), field.high[tile, j])
            )
            d = lanes.fma(gap, gap, d)
        limits = lanes.fma(-SHY * field.scale, d, field.offset)
    reaching = lanes.over(lanes.fma(slopes, limits, bases), MAGIC) & ((1 << size) - 1)
    bits, added = lanes.load(sums, tile * TILE), 0
    while reaching:
        row, reaching = np.uint64(lanes.lowest_lane(reaching)), reaching & (reaching - 1)
        s = row_of_pairs(field, work.rows[row], tile, work.spare)
        terms = lanes.maximum(lanes.fma(work.slope[row], s, work.base[row]), MAGIC)
        bits, added = lanes.add_bits(bits, lanes.minimum(terms, work.cap[row])), added + 1
    magic = np.int64(-added * MAGIC_BITS).view(np.float64)
    lanes.store(sums, tile * TILE, lanes.add_bits(bits, magic))
    return added
