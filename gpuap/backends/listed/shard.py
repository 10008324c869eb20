"""A range of rows, against all the columns.

Arguments and results are NumPy arrays over all the points, in the engine's order. Sums over rows
cover the shard's own, so those of several shards add up.
"""

import numpy as np

from gpuap.arrays import Array, to_host
from gpuap.backends.listed.kernels import Kernels
from gpuap.backends.listed.layout import field_of, padded
from gpuap.backends.listed.messages import ShardMessages
from gpuap.backends.listed.structs import TILE, Marked, Members, Offers
from gpuap.backends.listed.survey import Counted, NearPolicy, Surveyor
from gpuap.backends.protocol import Swaps
from gpuap.sources import Source

# Polishing makes few passes, which do not repay longer lists than this.
POLISHING_ROOM = 2048


class Shard:
    def __init__(
        self,
        kernels: Kernels,
        source: Source,
        weights: np.ndarray,
        order: np.ndarray,
        rows: range,
        policy: NearPolicy | None = None,
    ) -> None:
        self.kernels, self.rows, self.name = kernels, rows, kernels.name
        self.field = field_of(source, weights, order, kernels.place)
        self.rank = kernels.place(order)
        policy = policy or NearPolicy.suiting(source, len(rows), kernels.memory()[1])
        self.surveyor = Surveyor(kernels, source, self.field, rows, policy)

    def census(self, edges: np.ndarray) -> Counted:
        return self.surveyor.census(edges)

    def messages(
        self, diagonal: np.ndarray, damping: float, lead: float, unit: float, length: int
    ) -> ShardMessages:
        return ShardMessages(self.surveyor, diagonal, damping, lead, unit, length)

    def nearest(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shared = self.field, self.surveyor.near, self._marked(places)
        columns, values = self.kernels.nearest(*shared, self.rank, self.rows)
        return to_host(columns), to_host(values)

    def coverage(self, floor: np.ndarray, places: np.ndarray) -> np.ndarray:
        shared = self.field, self.surveyor.near, self._marked(places)
        return to_host(self.kernels.coverage(*shared, self.kernels.place(floor), self.rows))

    def support(self, floor: np.ndarray, unit: float) -> np.ndarray:
        shared = self.field, self.surveyor.near, self._covered(floor)
        return to_host(self.kernels.support(*shared, unit, self.rows))[: self.field.n]

    def best_swaps(self, swaps: Swaps, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        xp, place = self.kernels.xp, self.kernels.place
        floor = self._covered(np.where(swaps.groups >= 0, swaps.floor, np.inf))
        best = xp.zeros(swaps.n_groups, np.int64), xp.full(swaps.n_groups, -np.inf)
        offers = Offers(place(swaps.bonus), *best)
        shared = self.field, self.surveyor.near, self._members(swaps.groups, swaps.n_groups)
        self.kernels.best_swaps(*shared, floor, place(swaps.cap), place(units), self.rank, offers)
        return to_host(offers.column), to_host(offers.value)

    def within(self, groups: np.ndarray) -> np.ndarray:
        members = self._members(groups, int(groups.max()) + 1)
        clusters = self.kernels.place(groups)
        return to_host(self.kernels.within(self.field, members, clusters, self.rows))

    def _covered(self, floor: np.ndarray) -> Array:
        """The floor for the kernels, after lengthening the near lists that do not reach it."""
        near, placed = self.surveyor.near, self.kernels.place(floor)
        short = to_host(
            (near.credit < np.inf) & (self.field.weights[: len(floor)] * near.tau > placed)
        )
        rows = np.flatnonzero(short & (self.surveyor.room < POLISHING_ROOM // 2))
        # If most lists are short, the clusters are too large for any, and quick sweeps do better.
        hopeless = self.surveyor.policy.price > 1 and len(rows) > len(self.rows) / 2
        if len(rows) and not hopeless:
            self.surveyor.grow(rows)
        return placed

    def _marked(self, places: np.ndarray) -> Marked:
        xp = self.kernels.xp
        index, bonus = xp.asarray(places), xp.full(padded(self.field.n), -np.inf)
        bonus[index] = 0.0
        return Marked(index, bonus, bonus.reshape(-1, TILE).max(axis=1))

    def _members(self, groups: np.ndarray, count: int) -> Members:
        # A stable sort of 16-bit keys is a radix sort.
        rows = np.argsort(groups.astype(np.int16 if count < 2**15 else np.int32), kind="stable")
        bounds = np.cumsum(np.bincount(groups + 1, minlength=count + 1))
        return Members(self.kernels.place(rows), self.kernels.place(bounds))
