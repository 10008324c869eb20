"""Kernels that pass over all the columns of some rows."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.jit import helper, inline, kernel
from gpuap.backends.cpu.pairs import INLINED, pair, raw_pair, raw_tile, similarity
from gpuap.backends.cpu.sweeps import box_raw
from gpuap.backends.listed.structs import GROUP, TILE, Census, Field, Near, Screen, Shortlists

PIVOT_SAMPLE = 15


def _limits(field: Field, screen: Any, j: int, i: int, tile: int, start: int, spare: Array) -> Any:
    """Lanes under and over the raw values of row i, the j-th of a screen that starts at `start`."""
    raise NotImplementedError("This runs inside kernels only.")


@overload(_limits, jit_options=INLINED, strict=False)
def _limits_by_kind(field, screen, j, i, tile, start, spare):  # type: ignore[no-untyped-def]
    def exact(field, screen, j, i, tile, start, spare):  # type: ignore[no-untyped-def]
        raw = raw_tile(field, i, tile, spare)
        return raw, raw

    def screened(field, screen, j, i, tile, start, spare):  # type: ignore[no-untyped-def]
        values = lanes.load(screen.values, j * screen.values.shape[1] + tile * TILE - start)
        over = lanes.multiply(values, screen.factor)
        slack = lanes.add(lanes.load(screen.slack, tile * TILE), screen.slack[i])
        return lanes.subtract(over, slack), over

    return exact if isinstance(screen, types.NoneType) else screened


@kernel
def survey(
    field: Field,
    screen: Screen | None,
    rows: Array,
    groups: Array,
    shortlists: Shortlists,
    census: Census,
    spare: Array,
    limits: Array,
) -> None:
    """`limits` is room for a limit on each row's raw values in the group at hand."""
    start, tiles = groups[0] * GROUP * TILE, -(-field.n // TILE)
    first_box, room = len(field.weights) // TILE, shortlists.column.shape[1]
    # All the rows pass over as many tiles at a time as the fastest cache holds.
    span = GROUP if screen is not None else min(GROUP, max(4, 128 // max(1, field.points.shape[1])))
    for group in groups:
        for j, i in enumerate(rows):
            x, boxed = field.points[i], room > 0 and screen is None
            limits[j] = box_raw(field, first_box + group, x, x) if boxed else np.inf
        for first in range(group * GROUP, min((group + 1) * GROUP, tiles), span):
            last = min(first + span, (group + 1) * GROUP, tiles)
            for j, i in enumerate(rows):
                counting = len(census.edges) > 0 and not (census.later_only and last * TILE <= i)
                listing = room > 0 and limits[j] > shortlists.bar[j]
                if not (counting or listing):
                    continue
                sums = lanes.add(0.0, 0.0), lanes.add(0.0, 0.0), lanes.add(0.0, 0.0)
                for tile in range(first, last):
                    under, over = _limits(field, screen, j, i, tile, start, spare)
                    others = (1 << min(TILE, field.n - tile * TILE)) - 1
                    if i // TILE == tile:
                        others &= ~(1 << (i % TILE))
                    wanted = others & lanes.over(over, shortlists.bar[j]) if listing else 0
                    if wanted:
                        lanes.store(spare, 0, over)
                        _shortlist(shortlists, j, tile, wanted, spare)
                    if census.later_only and tile == i // TILE:
                        others &= -1 << (i % TILE)
                    if counting and not (census.later_only and tile < i // TILE):
                        sums = _classify(field, census, j, i, tile, others, under, over, sums)
                if counting:
                    census.counts[j, 1] += lanes.total(sums[0])
                    census.counts[j, 2] += lanes.total(sums[1])
                    census.counts[j, 5] += lanes.total(sums[2])


@inline
def _classify(
    field: Field,
    census: Census,
    j: int,
    i: int,
    tile: int,
    others: int,
    under: Any,
    over: Any,
    sums: Any,
) -> Any:
    """Add a tile's pairs to the lanes of the three large classes, and count the rest singly."""
    (below, at_low, above), edges = sums, census.edges
    weights = lanes.load(field.weights, tile * TILE)
    is_below = others & lanes.at_least(under, edges[0]) & lanes.over(edges[1], over)
    is_above = others & lanes.at_least(under, edges[4])
    below = lanes.select(is_below, lanes.add(below, weights), below)
    above = lanes.select(is_above, lanes.add(above, weights), above)
    unsure = others & ~(is_below | is_above)
    if unsure:
        is_low = others & lanes.at_least(under, edges[1]) & lanes.over(edges[2], over)
        at_low = lanes.select(is_low, lanes.add(at_low, weights), at_low)
        unsure &= lanes.at_least(over, edges[0]) & ~is_low
    while unsure:
        k, unsure = tile * TILE + lanes.lowest_lane(unsure), unsure & (unsure - 1)
        _count(census, j, raw_pair(field, i, k), field.weights[i], field.weights[k])
    return below, at_low, above


@inline
def _count(census: Census, j: int, raw: float, row_weight: float, weight: float) -> None:
    kind = 0
    for edge in range(5):
        kind += raw >= census.edges[edge]
    if kind == 3:
        place = census.kept[0]
        if place < len(census.kept_raw):
            census.kept_raw[place], census.kept_weight[place] = raw, row_weight * weight
        census.kept[0] += 1
    elif kind:
        census.counts[j, kind] += weight


@inline
def _shortlist(shortlists: Shortlists, j: int, tile: int, wanted: int, values: Array) -> None:
    column, raw, count = shortlists.column[j], shortlists.raw[j], np.int64(shortlists.length[j])
    while wanted:
        lane = lanes.lowest_lane(wanted)
        wanted &= wanted - 1
        column[count], raw[count] = tile * TILE + lane, values[lane]
        count += values[lane] > shortlists.bar[j]
        if count == len(raw):
            shortlists.bar[j], count = _halved(column, raw)
    shortlists.length[j] = count


@helper
def _halved(column: Array, raw: Array) -> tuple[float, int]:
    """Keep the entries over about their median. Returns that, and their count."""
    stride, pivot = len(raw) // PIVOT_SAMPLE, np.inf
    for a in range(PIVOT_SAMPLE):
        higher = 0
        for b in range(PIVOT_SAMPLE):
            higher += raw[b * stride] > raw[a * stride]
        if higher <= PIVOT_SAMPLE // 2 + 1:
            pivot = min(pivot, raw[a * stride])
    count = 0
    for j in range(len(raw)):
        value = raw[j]
        column[count], raw[count] = column[j], value
        count += value > pivot
    return pivot, count


@kernel
def settle(
    field: Field, rows: Array, shortlists: Shortlists, near: Near, exact: bool, starts: Array
) -> None:
    """Sort each list into narrow shells of similarity: near enough, and in linear time."""
    for j, i in enumerate(rows):
        count, low, high = shortlists.length[j], np.inf, -np.inf
        column, s = shortlists.column[j, :count], shortlists.raw[j, :count]
        tau, kept = similarity(field, shortlists.bar[j]), 0
        for e in range(count):
            if not exact:
                _prefetch_point(field, column[min(e + 2, count - 1)])
            value = similarity(field, s[e]) if exact else pair(field, i, column[e])
            if value > tau:
                column[kept], s[kept] = column[e], value
                kept, low, high = kept + 1, min(low, value), max(high, value)
        shells = 2 * kept
        density = (shells - 1) / max(high - low, 1e-290)
        for shell in range(shells + 1):
            starts[shell] = 0
        for e in range(kept):
            starts[np.uint64((high - s[e]) * density) + np.uint64(1)] += 1
        for shell in range(shells):
            starts[shell + 1] += starts[shell]
        start = lanes.claim(near.used, 0, kept)
        for e in range(kept):
            home = np.uint64((high - s[e]) * density)
            near.column[start + starts[home]], near.s[start + starts[home]] = column[e], s[e]
            starts[home] += 1
        near.start[i], near.length[i], near.tau[i] = start, kept, tau
        near.slop[i] = 1.01 / density if kept else 0.0


@inline
def _prefetch_point(field: Field, k: int) -> None:
    width = field.points.shape[1]
    for j in range(0, min(width, 512), 64 // field.points.itemsize):
        lanes.prefetch(field.points, k * width + j)
