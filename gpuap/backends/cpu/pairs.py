"""Reading a field: one pair, or one row against one tile. Only this varies with the source."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.jit import OPTIONS, helper, inline, reduction
from gpuap.backends.listed.structs import TILE, Field, Table, Tiles
from gpuap.sources import Curve, Shape

SLOPE, DECAY, RAMP, ARC = map(int, Shape)
INLINED = {**OPTIONS, "forceinline": True}


class Plain(NamedTuple):
    """Tiles whose similarity is a straight line in the squared distance: the fastest kind."""

    coordinates: Array


class Untiled(NamedTuple):
    """Too many features for tiles."""

    coordinates: Array


def specialised(field: Field) -> Field:
    """The field with a type for its store that settles, at compile time, how it is read."""
    field = field._replace(weights=lanes.aligned(field.weights))
    if isinstance(field.store, Table):  # Numba would compile apart for a writable matrix
        matrix = np.broadcast_to(field.store.matrix, field.store.matrix.shape)
        return field._replace(store=field.store._replace(matrix=matrix))
    if not isinstance(field.store, Tiles):
        return field
    plain = Curve(*field[-4:]).is_straight and not field.manhattan
    kind: Any = Untiled if not len(field.store.coordinates) else Plain if plain else Tiles
    return field._replace(store=kind(lanes.aligned(field.store.coordinates)))


def by_store(**versions: Callable) -> Callable:
    """Compile a function of a field as the version named after its store, if there is one."""

    def decorate(default: Callable) -> Callable:
        def choose(field: Any, *others: Any) -> Callable:
            store = field.types[Field._fields.index("store")].instance_class
            return versions.get(store.__name__, default)

        overload(default, jit_options=INLINED, strict=False)(choose)
        return default

    return decorate


@by_store(Plain=lambda field: True)
def is_plain(field: Field) -> bool:
    return False


@inline
def similarity(field: Field, raw: float) -> float:
    if raw < field.least:
        return -np.inf
    if is_plain(field) or (field.shape == SLOPE and field.power == 1):
        return lanes.fma(field.scale, raw, field.offset)
    return _curved(field.shape, field.scale, field.power, field.offset, -raw)


@inline
def pair(field: Field, i: int, k: int) -> float:
    return similarity(field, raw_pair(field, i, k))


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


def _plain_pair(field: Field, i: int, k: int) -> float:
    x, y, d = field.points[np.uint64(i)], field.points[np.uint64(k)], 0.0
    for j in range(len(x)):
        d = lanes.fma(x[j] - y[j], x[j] - y[j], d)
    return -d


def _sparse_pair(field: Any, i: int, k: int) -> float:
    indptr, indices, values, norms = field.store
    p, q, dot = indptr[i], indptr[k], 0.0
    while p < indptr[i + 1] and q < indptr[k + 1]:
        left, right = indices[p], indices[q]
        if left == right:
            dot += values[p] * values[q]
        p += left <= right
        q += right <= left
    return min(2 * dot - (norms[i] + norms[k]), 0.0)


def _graph_pair(field: Any, i: int, k: int) -> float:
    indptr, indices, values = field.store
    low, high = indptr[i], indptr[i + 1]
    while low < high:
        middle = (low + high) // 2
        if indices[middle] == k:
            return values[middle]
        low, high = (middle + 1, high) if indices[middle] < k else (low, middle)
    return -np.inf


def _table_pair(field: Any, i: int, k: int) -> float:
    matrix, row_of, column_of = field.store
    return np.float64(matrix[np.uint64(row_of[i]), np.uint64(column_of[np.uint64(k)])])


@by_store(Plain=_plain_pair, SparseRows=_sparse_pair, Graph=_graph_pair, Table=_table_pair)
def raw_pair(field: Field, i: int, k: int) -> float:
    return -_long_distance(field.points[np.uint64(i)], field.points[np.uint64(k)], field.manhattan)


def _dense_tile(field: Any, i: int, tile: int, spare: Array) -> Any:
    x, d = field.points[np.uint64(i)], lanes.add(0.0, 0.0)
    for j in range(len(x)):
        gap = lanes.subtract(lanes.load(field.store.coordinates, (tile * len(x) + j) * TILE), x[j])
        if not is_plain(field) and field.manhattan:
            d = lanes.add(d, lanes.maximum(gap, lanes.subtract(0.0, gap)))
        else:
            d = lanes.fma(gap, gap, d)
    return lanes.subtract(-0.0, d)


@by_store(Plain=_dense_tile, Tiles=_dense_tile)
def raw_tile(field: Field, i: int, tile: int, spare: Array) -> Any:
    """The lanes of row i's raw values. Those of the padding are under `field.least`."""
    present = min(TILE, field.n - tile * TILE)
    for lane in range(present):
        spare[lane] = raw_pair(field, i, tile * TILE + lane)
    return lanes.select((1 << present) - 1, lanes.load(spare, 0), -np.inf)


def _plain_row(field: Field, i: int, tile: int, spare: Array) -> Any:
    raw = raw_tile(field, i, tile, spare)
    linked = lanes.at_least(raw, field.least)
    s = lanes.select(linked, lanes.fma(field.scale, raw, field.offset), -np.inf)
    return lanes.select(1 << (i % TILE), -np.inf, s) if i // TILE == tile else s


@by_store(Plain=_plain_row)
def row_of_pairs(field: Field, i: int, tile: int, spare: Array) -> Any:
    """The lanes of s(i,k) for a tile's columns k, with -inf for i."""
    lanes.store(spare, 0, raw_tile(field, i, tile, spare))
    for lane in range(len(spare)):
        spare[lane] = similarity(field, spare[lane]) if tile * TILE + lane != i else -np.inf
    return lanes.load(spare, 0)


@by_store(Plain=lambda field, k, tile, wanted, spare: row_of_pairs(field, k, tile, spare))
def column_of_pairs(field: Field, k: int, tile: int, wanted: int, spare: Array) -> Any:
    """The lanes of s(i,k) for a tile's rows i, with -inf for k. Only those `wanted` are right."""
    while wanted:
        lane = lanes.lowest_lane(wanted)
        i, wanted = tile * TILE + lane, wanted & (wanted - 1)
        spare[lane] = pair(field, i, k) if i != k else -np.inf
    return lanes.load(spare, 0)
