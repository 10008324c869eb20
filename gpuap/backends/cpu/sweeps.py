"""Reaching a batch of rows' pairs that lie outside their near lists, tile by tile."""

from typing import NamedTuple

import numpy as np

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.jit import helper, inline
from gpuap.backends.cpu.lanes import MAGIC, MAGIC_BITS
from gpuap.backends.cpu.pairs import similarity, tile_of_pairs
from gpuap.backends.listed.structs import GROUP, TILE, Field

# Boxes and pairs round differently, so a box's distance is taken as a little less.
SHY = 1 - 2.0**-44


class Scratch(NamedTuple):
    """A thread's working space."""

    rows: Array  # the batch: up to TILE rows
    slope: Array  # for each of them, a pair's term is slope * s + base, in fixed point, up to cap
    base: Array
    cap: Array
    spare: Array
    low: Array  # the corners of the batch's box
    high: Array
    tiles: Array  # the tiles in reach, and a limit on their similarities
    tile_limits: Array
    columns: Array  # likewise for columns
    column_limits: Array

    @classmethod
    def suiting(cls, field: Field) -> "Scratch":
        tiles, width = len(field.low), field.low.shape[1]
        return cls(
            np.empty(TILE, np.int64),
            *np.empty((4, TILE)),
            *np.empty((2, width)),
            np.empty(tiles, np.int64),
            np.empty(tiles),
            np.empty(field.n + 1, np.uint32),
            np.empty(field.n),
        )


@inline
def term(slope: float, s: float, base: float) -> int:
    """max(0, slope * s + base - MAGIC), rounded to a whole number."""
    return np.float64(max(lanes.fma(slope, s, base), MAGIC)).view(np.int64) - MAGIC_BITS


@inline
def box_raw(field: Field, box: int, low: Array, high: Array) -> float:
    """A limit on the raw values between one of the field's boxes and the given one."""
    d, box_low, box_high = 0.0, field.low[np.uint64(box)], field.high[np.uint64(box)]
    for j in range(len(low)):
        gap = max(max(box_low[j] - high[j], low[j] - box_high[j]), 0.0)
        d += gap if field.manhattan else gap * gap
    return field.top - SHY * d


@helper
def find_tiles(
    field: Field, work: Scratch, size: int, floor: float, tau: float, tops: Array, weight: float
) -> int:
    """List the tiles in which min(s, tau) + top / weight may reach `floor`. Returns how many.

    With no `tops`, every top is 0.
    """
    low, high = work.low, work.high
    for j in range(len(low)):
        low[j], high[j] = np.inf, -np.inf
    for i in work.rows[:size]:
        x = field.points[i]
        for j in range(len(low)):
            low[j], high[j] = min(low[j], x[j]), max(high[j], x[j])
    tiles, found = -(-field.n // TILE), 0
    groups = -(-tiles // GROUP)
    floor = max(floor, -1e308)  # a missing link reaches no floor
    for group in range(groups):
        if similarity(field, box_raw(field, groups * GROUP + group, low, high)) < floor:
            continue
        for tile in range(group * GROUP, min(tiles, (group + 1) * GROUP)):
            top = tops[tile] / weight if len(tops) else 0.0
            if tau + top >= floor:
                limit = min(tau, similarity(field, box_raw(field, tile, low, high)))
                if limit + top >= floor:
                    work.tiles[found], work.tile_limits[found] = tile, limit
                    found += 1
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
) -> int:
    """List the columns k for which min(s, tau) + bonus[k] / weight may reach `floor`."""
    found, floor = 0, max(floor, -1e308)
    for j in range(find_tiles(field, work, size, floor, tau, tops, weight)):
        first, limit = work.tiles[j] * TILE, work.tile_limits[j]
        reach = lanes.fma(lanes.load(bonus, first), 1 / weight, limit)
        hot = lanes.at_least(reach, floor) & ((1 << min(TILE, field.n - first)) - 1)
        while hot:
            work.columns[found], work.column_limits[found] = first + lanes.lowest_lane(hot), limit
            found += 1
            hot &= hot - 1
    return found


@helper
def add_terms(field: Field, work: Scratch, size: int, sums: Array) -> int:
    """Add the batch's terms with all other points to `sums`. Returns how many tiles it listed."""
    floor = np.inf
    for j in range(size):
        floor = min(floor, (MAGIC - work.base[j]) / work.slope[j])
    found = find_tiles(field, work, size, floor, np.inf, work.spare[:0], 1.0)
    for t in range(found):
        tile, limit = work.tiles[t], work.tile_limits[t]
        bits, added = lanes.load(sums, tile * TILE), 0
        for j in range(size):
            if lanes.fma(work.slope[j], limit, work.base[j]) > MAGIC:
                s = tile_of_pairs(field, work.rows[j], tile, work.spare)
                terms = lanes.maximum(lanes.fma(work.slope[j], s, work.base[j]), MAGIC)
                bits = lanes.add_bits(bits, lanes.minimum(terms, work.cap[j]))
                added += 1
        excess = np.int64(-added * MAGIC_BITS).view(np.float64)
        lanes.store(sums, tile * TILE, lanes.add_bits(bits, excess))
    return found
