"""Reading a field: one pair, or one row against one tile. Only this varies with the source."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.jit import OPTIONS, helper, inline, reduction
from gpuap.backends.listed.structs import (
    TILE,
    TILED_FEATURES,
    Field,
    Graph,
    SparseRows,
    Table,
    Tiles,
)
from gpuap.sources import Shape

SLOPE, DECAY, RAMP, ARC = map(int, Shape)
INLINED = {**OPTIONS, "forceinline": True}


def raw_pair(field: Field, i: int, k: int) -> float:
    raise NotImplementedError("This runs inside kernels only.")


def raw_tile(field: Field, i: int, tile: int, spare: Array) -> Any:
    """The lanes of row i's raw values. Those of the padding are under `field.least`."""
    raise NotImplementedError("This runs inside kernels only.")


@inline
def similarity(field: Field, raw: float) -> float:
    if raw < field.least:
        return -np.inf
    if field.shape == SLOPE and field.power == 1:
        return lanes.fma(field.scale, raw, field.offset)
    return _curved(field.shape, field.scale, field.power, field.offset, -raw)


@inline
def pair(field: Field, i: int, k: int) -> float:
    return similarity(field, raw_pair(field, i, k))


@inline
def tile_of_pairs(field: Field, i: int, tile: int, spare: Array) -> Any:
    """The lanes of row i's similarities, with -inf for the point itself."""
    raw = raw_tile(field, i, tile, spare)
    if field.shape == SLOPE and field.power == 1:
        s = lanes.fma(field.scale, raw, field.offset)
        s = lanes.select(lanes.at_least(raw, field.least), s, -np.inf)
    else:
        lanes.store(spare, 0, raw)
        for lane in range(TILE):
            spare[lane] = similarity(field, spare[lane])
        s = lanes.load(spare, 0)
    return lanes.select(1 << (i % TILE), -np.inf, s) if i // TILE == tile else s


@inline
def is_tiled(field: Field) -> bool:
    """Whether a tile's similarities come from a few vector instructions."""
    straight = field.shape == SLOPE and field.power == 1
    return straight and 0 < field.points.shape[1] <= TILED_FEATURES


@inline
def column_of_pairs(field: Field, k: int, tile: int, wanted: int, spare: Array) -> Any:
    """The lanes of s(i,k) for a tile's rows i, with -inf for k. Only those `wanted` are right."""
    if is_tiled(field):  # and so symmetric
        return tile_of_pairs(field, k, tile, spare)
    while wanted:
        lane = lanes.lowest_lane(wanted)
        i, wanted = tile * TILE + lane, wanted & (wanted - 1)
        spare[lane] = pair(field, i, k) if i != k else -np.inf
    return lanes.load(spare, 0)


@helper
def _curved(shape: int, scale: float, power: float, offset: float, d: float) -> float:
    lanes.out_of_line()
    if shape == ARC:
        return -2 * scale * math.asin(min(math.sqrt(d) / 2, 1.0))
    t = scale * d
    if power != 1:
        t = math.sqrt(t) if power == 0.5 else t**power
    if shape == DECAY:
        return math.exp(-t)
    return max(1 - t, 0.0) if shape == RAMP else offset - t


@reduction
def _long_distance(x: Array, y: Array, manhattan: bool) -> float:
    d = 0.0
    if manhattan:
        for j in range(len(x)):
            d += abs(np.float64(x[j]) - y[j])
    else:
        for j in range(len(x)):
            difference = np.float64(x[j]) - y[j]
            d += difference * difference
    return d


def _dense_pair(field, i, k):  # type: ignore[no-untyped-def]
    x, y = field.points[np.uint64(i)], field.points[np.uint64(k)]
    if len(x) > 24 or field.manhattan:
        return -_long_distance(x, y, field.manhattan)
    d = 0.0
    for j in range(len(x)):
        d = lanes.fma(np.float64(x[j]) - y[j], np.float64(x[j]) - y[j], d)
    return -d


def _sparse_pair(field, i, k):  # type: ignore[no-untyped-def]
    indptr, indices, values, norms = field.store
    p, q, dot = indptr[i], indptr[k], 0.0
    while p < indptr[i + 1] and q < indptr[k + 1]:
        left, right = indices[p], indices[q]
        if left == right:
            dot += values[p] * values[q]
        p += left <= right
        q += right <= left
    return min(2 * dot - (norms[i] + norms[k]), 0.0)


def _graph_pair(field, i, k):  # type: ignore[no-untyped-def]
    indptr, indices, values = field.store
    low, high = indptr[i], indptr[i + 1]
    while low < high:
        middle = (low + high) // 2
        if indices[middle] == k:
            return values[middle]
        low, high = (middle + 1, high) if indices[middle] < k else (low, middle)
    return -np.inf


def _table_pair(field, i, k):  # type: ignore[no-untyped-def]
    matrix, row_of, column_of = field.store
    return np.float64(matrix[np.uint64(row_of[i]), np.uint64(column_of[np.uint64(k)])])


@overload(raw_pair, jit_options=INLINED)
def _raw_pair(field, i, k):  # type: ignore[no-untyped-def]
    kinds = {Tiles: _dense_pair, SparseRows: _sparse_pair, Graph: _graph_pair, Table: _table_pair}
    return kinds[_store_of(field)]


@inline
def _pair_by_pair(field: Field, i: int, tile: int, spare: Array) -> Any:
    present = min(TILE, field.n - tile * TILE)
    for lane in range(present):
        spare[lane] = raw_pair(field, i, tile * TILE + lane)
    return lanes.select((1 << present) - 1, lanes.load(spare, 0), -np.inf)


def _dense_tile(field, i, tile, spare):  # type: ignore[no-untyped-def]
    coordinates, x = field.store.coordinates, field.points[np.uint64(i)]
    if not len(coordinates):
        return _pair_by_pair(field, i, tile, spare)
    d, start = lanes.add(0.0, 0.0), tile * len(x) * TILE
    if field.manhattan:
        for j in range(len(x)):
            gap = lanes.subtract(lanes.load(coordinates, start + j * TILE), np.float64(x[j]))
            d = lanes.add(d, lanes.maximum(gap, lanes.subtract(0.0, gap)))
    else:
        for j in range(len(x)):
            gap = lanes.subtract(lanes.load(coordinates, start + j * TILE), np.float64(x[j]))
            d = lanes.fma(gap, gap, d)
    return lanes.subtract(-0.0, d)


@overload(raw_tile, jit_options=INLINED)
def _raw_tile(field, i, tile, spare):  # type: ignore[no-untyped-def]
    if _store_of(field) is Tiles:
        return _dense_tile
    return lambda field, i, tile, spare: _pair_by_pair(field, i, tile, spare)


def _store_of(field: types.NamedTuple) -> type:
    return field.types[Field._fields.index("store")].instance_class
