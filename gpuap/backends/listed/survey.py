"""Passes over all the columns of some rows: for their near lists, and for the quantile."""

from typing import NamedTuple

import numpy as np

from gpuap.arrays import Array, to_host
from gpuap.backends.listed.kernels import Kernels
from gpuap.backends.listed.layout import curve_of, padded
from gpuap.backends.listed.screens import screener_of
from gpuap.backends.listed.structs import (
    GROUP,
    TILE,
    TILED_FEATURES,
    Census,
    Field,
    Graph,
    Near,
    Shortlists,
)
from gpuap.sources import Links, Points, Source, SparsePoints

ENTRY_BYTES = 12
FIRST_ROOM, GROWTH = 256, 4
LONG_ROW = 64  # a graph with more links a row repays a sorted copy
ENTRY_PRICE = 16  # of selecting and sorting an entry, in surveyed pairs
SHARES = 8  # batches at least, for the threads; their count must not change the lists
SHORTLIST_ENTRIES = 2**10  # a batch has fewer rows once their shortlists are longer than this


class NearPolicy(NamedTuple):
    """How long near lists are. This moves work between lists and sweeps, and changes no result."""

    first: int  # the room of a first shortlist, which ends about two thirds full
    most: int
    pool: int  # entries in all
    price: float = 0.0  # of surveying a pair, in swept pairs

    @classmethod
    def suiting(cls, source: Source, rows: int, budget: int) -> NearPolicy:
        n, width = source.n, source.data.shape[1]
        tiled = isinstance(source, Points)
        if tiled and width <= 3 and curve_of(source).is_straight:
            return cls(0, 0, 0)  # boxes prune so well that sweeps are quicker
        pool = min(budget // ENTRY_BYTES, max(40_000_000 * rows // n, 400 * rows), 2 * rows * n)
        if tiled and width <= TILED_FEATURES and curve_of(source).is_straight:
            return cls(FIRST_ROOM, n // 4, pool, 2.0)
        return cls(FIRST_ROOM, n, pool, 0.25)


class Counted(NamedTuple):
    """The weight of the pairs in each class of a `Census`, and the kept ones."""

    counts: np.ndarray
    raw: Array  # where the kernels are, since there may be millions
    weights: np.ndarray


class Surveyor:
    """Owns the near lists of a range of rows."""

    def __init__(
        self, kernels: Kernels, source: Source, field: Field, rows: range, policy: NearPolicy
    ) -> None:
        policy = policy._replace(first=min(policy.first, policy.pool // max(1, len(rows))))
        self.kernels, self.field, self.rows, self.policy = kernels, field, rows, policy
        self.symmetric = isinstance(source, Points | SparsePoints)
        self.weighted = bool((field.weights[: field.n] != 1).any())
        self.screener = screener_of(source, field)
        self.room = np.zeros(field.n, np.int64)  # of each row's last shortlist
        self.unlisted = policy.first >= TILE and not isinstance(field.store, Graph)
        self._near = self._empty_lists(source)

    @property
    def near(self) -> Near:
        if self.unlisted:
            self._first_pass(np.empty(0))
        return self._near

    def census(self, edges: np.ndarray) -> Counted:
        counts, raws, weights = zip(*self._first_pass(edges), strict=True)
        raw, both = self.kernels.xp.concatenate(raws), 2.0 if self.symmetric else 1.0
        kept = both * np.concatenate(weights) if self.weighted else np.broadcast_to(both, len(raw))
        return Counted(both * np.sum(counts, axis=0), raw, kept)

    def grow(self, rows: np.ndarray) -> None:
        """Lengthen the rows' lists, as far as the pool allows. The rest stay as they are."""
        near, xp = self.near, self.kernels.xp
        near.credit[xp.asarray(rows)] = np.inf
        lengths = self.room[rows]
        for length in np.unique(lengths):
            waiting, room = rows[lengths == length], min(GROWTH * int(length), self.policy.most)
            while len(waiting) and (fit := (self.policy.pool - int(near.used[0])) // room):
                self._pass(waiting[:fit], room, np.empty(0))
                waiting = waiting[fit:]

    def _first_pass(self, edges: np.ndarray) -> list[Counted]:
        room, self.unlisted = self.policy.first * self.unlisted, False
        return self._pass(np.arange(self.rows.start, self.rows.stop), room, edges)

    def _pass(self, rows: np.ndarray, room: int, edges: np.ndarray) -> list[Counted]:
        most = self.kernels.survey_shape[0]
        size = max(TILE, most * SHORTLIST_ENTRIES // max(room, SHORTLIST_ENTRIES))
        if self.kernels.xp is np and self.screener:  # a product repacks its columns for each batch
            size = max(size, min(2 * self.field.points.shape[1], 3 * size, len(rows) // SHARES))
        elif self.kernels.xp is np:
            size = min(size, max(SHARES, len(rows) // SHARES))
        batches = [rows[start : start + size] for start in range(0, len(rows), size)]
        parts = self.kernels.each(lambda batch: self._batch(batch, room, edges), batches)
        if room:
            self.room[rows] = room
            price = (
                self.field.n * self.policy.price + GROWTH * ENTRY_PRICE * room * self.policy.price
            )
            self._near.credit[self.kernels.xp.asarray(rows)] = (
                price if room < self.policy.most else np.inf
            )
        return parts

    def _batch(self, batch: np.ndarray, room: int, edges: np.ndarray) -> Counted:
        xp, size = self.kernels.xp, len(batch)
        rows, capacity = xp.asarray(batch), size * (64 + self.field.n // 32) * bool(len(edges))
        while True:
            shortlists = Shortlists(
                xp.full(size, np.nextafter(self.field.least, -np.inf)),
                xp.zeros(size, np.int32),
                xp.empty((size, room), np.uint32),
                xp.empty((size, room)),
            )
            kept = xp.empty(capacity), xp.empty(capacity), xp.zeros(1, np.int64)
            census = Census(xp.asarray(edges), self.symmetric, xp.zeros((size, 6)), *kept)
            self._survey(rows, int(batch[size // 2]), shortlists, census)
            if (found := int(census.kept[0]) if len(edges) else 0) <= capacity:
                break
            capacity = found
        if room:
            self.kernels.settle(self.field, rows, shortlists, self._near)
        counts = (self.field.weights[rows][:, None] * census.counts).sum(axis=0)
        weights = census.kept_weight[: found * self.weighted].copy()
        return Counted(to_host(counts), census.kept_raw[:found].copy(), to_host(weights))

    def _survey(self, rows: Array, middle: int, shortlists: Shortlists, census: Census) -> None:
        """Visit the columns outward through the k-d tree, so that the bars rise early."""
        xp, groups = self.kernels.xp, padded(self.field.n) // (TILE * GROUP)
        outward = np.argsort(np.arange(groups) ^ (middle // (TILE * GROUP)))
        if self.screener is None:
            self.kernels.survey(self.field, None, rows, xp.asarray(outward), shortlists, census)
            return
        screen, width = self.screener(rows), self.kernels.survey_shape[1]
        for first in outward[outward % width == 0].tolist():
            last = min(first + width, groups)
            block = screen(slice(first * TILE * GROUP, last * TILE * GROUP))
            self.kernels.survey(self.field, block, rows, xp.arange(first, last), shortlists, census)

    def _empty_lists(self, source: Source) -> Near:
        xp, n, store = self.kernels.xp, self.field.n, self.field.store
        credit, used = xp.full(n, np.inf), xp.zeros(1, np.int64)
        if isinstance(store, Graph):
            start, count = store.indptr[:-1], xp.diff(store.indptr).astype(np.int32)
            tau, slop = xp.full(n, -np.inf), xp.full(n, np.inf)
            column, s = store.indices, store.values
            if isinstance(source, Links) and len(s) > LONG_ROW * len(self.rows):
                columns, values = source.falling()
                column, s = xp.asarray(columns.astype(np.uint32)), xp.asarray(values)
                slop = xp.zeros(n)
            return Near(start, count, tau, slop, credit, column, s, used)
        pool = xp.empty(self.policy.pool, np.uint32), xp.empty(self.policy.pool)
        start, count = xp.zeros(n, np.int64), xp.zeros(n, np.int32)
        return Near(start, count, xp.full(n, source.bounds()[1]), xp.zeros(n), credit, *pool, used)
