"""The workers' parts, made to look like one `Shard` of all the rows."""

from typing import Any, cast

import numpy as np

from gpuap.backends.listed.backend import ListedBackend
from gpuap.backends.listed.shard import Shard
from gpuap.backends.listed.structs import TILED_FEATURES
from gpuap.backends.listed.survey import Counted
from gpuap.backends.protocol import Backend, Swaps
from gpuap.backends.sharded.crew import Crew, Remote
from gpuap.backends.sharded.dealing import deal
from gpuap.backends.sharded.loading import load_parts
from gpuap.backends.sharded.parcels import summed
from gpuap.sources import Points, Source

# With up to this many features, sweeping another part's rows beats sending their totals.
SWEPT_FEATURES = {"cpu": 3, "cuda": TILED_FEATURES}
# The client holds the totals of swaps for about this many rows at a time.
SWAP_ROWS = 2**18


def open_backend(crew: Crew, source: Source, weights: np.ndarray) -> Backend:
    parts, order, shares = load_parts(crew, source, weights)
    sweeps = isinstance(source, Points) and source.data.shape[1] <= SWEPT_FEATURES[crew.backend]
    rows = ShardedRows(parts, order, shares, sweeps)
    return ListedBackend(source, weights, order, cast(Shard, rows))


class ShardedRows:
    """`shares` are the parts' rows, rising, and `rank` is the user's order."""

    def __init__(self, parts: Remote, rank: np.ndarray, shares: list[range], sweeps: bool) -> None:
        self.parts, self.rank, self.shares, self.sweeps = parts, rank, shares, sweeps
        self.name, self.n = f"dask:{parts.crew.backend}", len(rank)

    def split(self, *vectors: np.ndarray) -> list[tuple]:
        """For each part, its rows of the vectors."""
        return [tuple(v[rows.start : rows.stop] for v in vectors) for rows in self.shares]

    def census(self, edges: np.ndarray) -> Counted:
        counts, raw, weights = zip(*self.parts.call("census", edges), strict=True)
        return Counted(np.sum(counts, axis=0), np.concatenate(raw), np.concatenate(weights))

    def messages(
        self, diagonal: np.ndarray, damping: float, lead: float, unit: float, length: int
    ) -> ShardedMessages:
        runs = self.parts.make("messages", diagonal, damping, lead, unit, length)
        return ShardedMessages(self, runs, damping, unit)

    def nearest(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns, values = zip(*self.parts.call("nearest", places), strict=True)
        return np.hstack(columns), np.hstack(values)

    def coverage(self, floor: np.ndarray, places: np.ndarray) -> np.ndarray:
        return np.concatenate(self.parts.call("coverage", places, each=self.split(floor)))

    def support(self, floor: np.ndarray, unit: float) -> np.ndarray:
        return summed(self.parts.call("support", unit, each=self.split(floor)), self.n)

    def within(self, groups: np.ndarray) -> np.ndarray:
        return summed(self.parts.call("within", groups), self.n)

    def best_swaps(self, swaps: Swaps, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns, values = np.zeros(swaps.n_groups, int), np.full(swaps.n_groups, -np.inf)
        sizes = np.bincount(swaps.groups + 1, minlength=swaps.n_groups + 1)[1:]
        if self.sweeps:
            hands = deal(sizes.astype(float) ** 2, [len(rows) for rows in self.shares])
            taken = [hands == hand for hand in range(len(self.shares))]
            found = self.parts.call("best_swaps", swaps, units, each=[(mask,) for mask in taken])
            for mask, best in zip(taken, found, strict=True):
                columns[mask], values[mask] = best
            return columns, values
        batches = np.append(np.cumsum(sizes) // SWAP_ROWS, -1)[swaps.groups]
        for batch in np.unique(batches[batches >= 0]):
            each = self.split(np.where(batches == batch, swaps.groups, -1), swaps.floor, swaps.cap)
            first, *others = self.parts.call("swap_totals", units, each=each)
            groups, *best = self._best_offers(sum(others, first), swaps.bonus, units)
            columns[groups], values[groups] = best
        return columns, values

    def _best_offers(self, totals: Any, bonus: np.ndarray, units: np.ndarray) -> list[np.ndarray]:
        """The groups that have totals, with the best column of each and its value."""
        groups = np.flatnonzero(np.diff(totals.indptr))
        starts, lengths = totals.indptr[groups], np.diff(totals.indptr)[groups]
        offers = bonus[totals.indices] + totals.data / np.repeat(units[groups], lengths)
        values = np.maximum.reduceat(offers, starts)
        tied = np.flatnonzero(offers == np.repeat(values, lengths))
        columns, owners = totals.indices[tied], np.searchsorted(starts, tied, side="right")
        ranked = np.lexsort((self.rank[columns], owners))
        return [groups, columns[ranked[np.unique(owners, return_index=True)[1]]], values]


class ShardedMessages:
    """One round trip an iteration: col[k] goes out, and the next sums and r(k,k) come back.

    The client follows a(k,k) itself, and so knows the exemplars before the workers do.
    """

    def __init__(self, rows: ShardedRows, runs: Remote, damping: float, unit: float) -> None:
        self.rows, self.runs, self.damping, self.unit = rows, runs, damping, unit
        self.own_r, self.own_a, self.col, self.scratch = np.zeros((4, rows.n))
        self.news: list[tuple] | None = None  # for each part, of the last iteration

    def step(self) -> np.ndarray:
        sums, own_r = zip(*self.runs.call("step", each=self.news), strict=True)
        totals, col, support = summed(sums, self.rows.n), self.col, self.scratch
        # In place, since the workers wait meanwhile, and fresh memory costs more than the sums.
        np.concatenate(own_r, out=self.own_r)
        np.maximum(totals, 0, out=support)
        support /= self.unit
        np.add(self.own_r, support, out=col)
        support *= 1 - self.damping
        self.own_a *= self.damping
        self.own_a += support
        self.news = [
            (col[: rows.start], totals[rows.start : rows.stop], col[rows.stop :])
            for rows in self.rows.shares
        ]
        return np.add(self.own_r, self.own_a, out=self.scratch) > 0

    def own(self) -> tuple[np.ndarray, np.ndarray]:
        return self.own_r, self.own_a

    def choices(self) -> np.ndarray:
        return np.concatenate(self.runs.call("choices"))
