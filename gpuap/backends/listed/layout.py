"""Ordering the points so that tiles are compact, and laying a source out for the kernels."""

from typing import Any

import numpy as np

from gpuap.arrays import Array, array_module, to_host
from gpuap.backends.listed.structs import (
    GROUP,
    TILE,
    TILED_FEATURES,
    Field,
    Graph,
    SparseRows,
    Table,
    Tiles,
)
from gpuap.sources import Curve, Links, Matrix, Points, Source, SparsePoints

ORDERING_FEATURES = 16
FAR = 1e150  # the coordinates of the padding, which is similar to nothing


def padded(n: int) -> int:
    return -(-n // (TILE * GROUP)) * TILE * GROUP


def order_of(source: Source) -> np.ndarray:
    """The points as the leaves of a k-d tree whose subtrees are the tiles and the groups."""
    if not isinstance(source, Points):
        return np.arange(source.n)
    xp, n = source.xp, source.n
    spread = source.data[:: 1 + n // 1024].astype(float).std(axis=0)
    X = xp.ascontiguousarray(source.data[:, xp.argsort(-spread)[:ORDERING_FEATURES]].T, float)
    order, size = xp.arange(n), TILE * 2 ** int(np.ceil(np.log2(max(1, n / TILE))))
    while size > TILE:
        whole = n - n % size
        parts = [(0, whole, size), (whole, n, n - whole)]
        for start, stop, length in parts:
            if stop - start > size // 2:
                places = start + _halves(X[:, start:stop].reshape(len(X), -1, length), size // 2)
                X[:, start:stop], order[start:stop] = X.take(places, axis=1), order[places]
        size //= 2
    return to_host(order)


def _halves(cells: Array, half: int) -> Array:
    """The order that puts first, in each cell, the `half` lowest along its widest feature."""
    xp, (_, count, length) = array_module(cells), cells.shape
    widest = cells[:, :, :: 1 + length // 64].var(axis=2).argmax(axis=0)
    places = xp.argpartition(cells[widest, xp.arange(count)], half, axis=1)
    return (places + length * xp.arange(count)[:, None]).ravel()


def field_of(source: Source, weights: np.ndarray, order: np.ndarray, place: Any) -> Field:
    """The source with its points in `order`. `place` moves an array to the kernels."""
    store: Tiles | SparseRows | Graph | Table
    points, curve, top = place(np.empty((source.n, 0))), curve_of(source), 0.0
    if isinstance(source, Points):
        points = place(source.take(order).data)
        if points.shape[1] <= TILED_FEATURES:
            points = points.astype(float, copy=False)
        points = array_module(points).ascontiguousarray(points)
        store = Tiles(_tiles(points))
    elif isinstance(source, SparsePoints):
        store = SparseRows(*_csr(source.data, place), place(source.norms))
    elif isinstance(source, Links):
        store, top = Graph(*_csr(source.data, place)), source.bounds()[1]
    elif isinstance(source, Matrix):
        index = place(order if source.index is None else source.index)
        store, top = Table(place(source.data), index, index), source.bounds()[1]
    else:
        raise TypeError(f"The kernels cannot read {type(source).__name__}.")
    low, high = _boxes(points)
    return Field(
        source.n,
        store,
        place(np.pad(weights[order], (0, padded(source.n) - source.n))),
        points,
        low,
        high,
        top,
        raw_edge(source, source.least),
        isinstance(source, Points) and source.manhattan,
        int(curve.shape),
        *map(float, curve[1:]),
    )


def curve_of(source: Source) -> Curve:
    return source.curve if isinstance(source, Points | SparsePoints) else Curve()


def raw_edge(source: Source, similarity: float) -> float:
    """The least raw value whose similarity is at least the given one. Never -inf."""
    if not isinstance(source, Points | SparsePoints):
        return max(similarity, -(FAR**2))
    if source.curve.at(0) < similarity:
        return np.inf
    return -source.curve.reach(similarity, FAR**2 / 2)


def _csr(S: Any, place: Any) -> tuple[Array, Array, Array]:
    indices = S.indices.astype(np.int32, copy=False).view(np.uint32)
    return place(S.indptr.astype(np.int64)), place(indices), place(S.data)


def _tiles(points: Array) -> Array:
    xp, (n, width) = array_module(points), points.shape
    if width > TILED_FEATURES:
        return xp.empty((0, 0, TILE))
    rows = xp.full((padded(n), width), FAR)
    rows[:n] = points
    return xp.ascontiguousarray(rows.reshape(-1, TILE, width).transpose(0, 2, 1))


def _boxes(points: Array) -> list[Array]:
    """The low and the high corners. A box round padding alone is empty, and so infinitely far."""
    xp, (n, width) = array_module(points), points.shape
    tiles, whole, corners = padded(n) // TILE, n // TILE, []
    for extreme, empty in ((xp.min, FAR), (xp.max, -FAR)):
        levels = [xp.full((tiles, width), empty)]
        if width:
            levels[0][:whole] = extreme(points[: whole * TILE].reshape(whole, TILE, width), axis=1)
            if n % TILE:
                levels[0][whole] = extreme(points[whole * TILE :], axis=0)
        for _ in ("groups", "regions"):
            count = -(-len(levels[-1]) // GROUP)
            inner = xp.full((count * GROUP, width), empty)
            inner[: len(levels[-1])] = levels[-1]
            levels.append(
                extreme(inner.reshape(count, GROUP, width), axis=1) if width else inner[:count]
            )
        corners.append(xp.concatenate(levels))
    return corners
