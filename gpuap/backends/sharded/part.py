"""One worker's rows. Vectors over rows, in and out, cover its own alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpuap.arrays import to_host
from gpuap.backends.cuda import CudaKernels
from gpuap.backends.cuda.opening import near_policy, on_card
from gpuap.backends.listed.layout import field_of
from gpuap.backends.listed.messages import ShardMessages
from gpuap.backends.listed.shard import Shard
from gpuap.backends.listed.structs import Field, Members, Near, Table
from gpuap.backends.listed.survey import Counted
from gpuap.backends.memory import require_memory
from gpuap.backends.protocol import Swaps
from gpuap.backends.sharded.allowance import Allowance, Leashed
from gpuap.sources import Matrix, Source

# Where a vector is not 0, as packed bits, and its values there.
Thinned = tuple[np.ndarray, np.ndarray]


def thinned(vector: np.ndarray) -> Thinned:
    present = vector != 0
    return np.packbits(present), vector[np.flatnonzero(present)]


def summed(vectors: Sequence[Thinned], n: int) -> np.ndarray:
    total = np.zeros(n, vectors[0][1].dtype)
    for bits, values in vectors:
        total[np.flatnonzero(np.unpackbits(bits).view(bool))] += values
    return total


@dataclass(frozen=True, eq=False)
class Band(Matrix):
    """A part's rows of a matrix, whose columns `index` names. Only the kernels read it."""

    limits: tuple[float, float] = (0.0, 0.0)

    def bounds(self) -> tuple[float, float]:
        return self.limits


class Part:
    """`source` and `weights` are in the engine's order, and `rank` holds the user's."""

    def __init__(
        self,
        backend: str,
        threads: int,
        allowance: Allowance,
        weights: np.ndarray,
        rank: np.ndarray,
        rows: range,
    ) -> None:
        self.backend, self.threads, self.allowance = backend, threads, allowance
        self.weights, self.rank, self.rows = weights, rank, rows
        self.own = slice(rows.start, rows.stop)

    def reserve(self, width: int, dtype: np.dtype) -> None:
        """Make room for this part's rows of a matrix, which then arrive through `fill`."""
        needed, advice = len(self.rows) * width * dtype.itemsize, "Add workers, or use float32."
        require_memory(needed, advice, self.allowance.free_memory())
        self.band = np.empty((len(self.rows), width), dtype)

    def fill(self, place: Any, block: np.ndarray) -> None:
        self.band[place] = block

    def load_band(self, columns: np.ndarray, least: float, limits: tuple[float, float]) -> None:
        self.load(Band(self.band, columns, limits=limits, least=least))

    def load(self, source: Source) -> None:
        self.source, points = source, np.arange(source.n)
        if self.backend == "cuda":
            source = on_card(source)
            kernels: Any = Leashed(CudaKernels(), self.allowance)
            policy = near_policy(source, len(self.rows), kernels.budget)
        else:
            kernels, policy = self._cpu, None
        self.shard = shard = Shard(kernels, source, self.weights, points, self.rows, policy)
        shard.rank = kernels.place(self.rank)
        shard.field = shard.surveyor.field = self._banded(shard.field, kernels.place)

    def census(self, edges: np.ndarray) -> Counted:
        return self.shard.census(edges)

    def messages(self, *settings: Any) -> "PartMessages":
        return PartMessages(self.shard.messages(*settings), self.own)

    def nearest(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns, values = self.shard.nearest(places)
        return columns[:, self.own], values[:, self.own]

    def coverage(self, places: np.ndarray, floor: np.ndarray) -> np.ndarray:
        return self.shard.coverage(self._whole(floor, np.inf), places)[self.own]

    def support(self, unit: float, floor: np.ndarray) -> Thinned:
        return thinned(self.shard.support(self._whole(floor, np.inf), unit))

    def within(self, groups: np.ndarray) -> Thinned:
        return thinned(self.shard.within(groups))

    def best_swaps(
        self, swaps: Swaps, units: np.ndarray, taken: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For the `taken` groups, whole: their rows in other parts are swept."""
        groups = np.where(np.append(taken, False)[swaps.groups], swaps.groups, -1)
        columns, values = self.shard.best_swaps(swaps._replace(groups=groups), units)
        return columns[taken], values[taken]

    def swap_totals(
        self, units: np.ndarray, groups: np.ndarray, floor: np.ndarray, cap: np.ndarray
    ) -> Any:
        """This part's share of the totals of `Backend.best_swaps`: sparse, groups by columns.

        It is summed on the CPU, also where the rest runs on a GPU.
        """
        from gpuap.backends.sharded.totals import swap_totals

        floor = self._whole(np.where(groups >= 0, floor, np.inf), np.inf)
        self.shard._covered(floor)
        near = self.shard.surveyor.near
        if used := int(near.used[0]):  # most of the pool is empty, unless it is a graph's links
            near = near._replace(column=near.column[:used], s=near.s[:used])
        members = Members(*map(to_host, self.shard._members(self._whole(groups, -1), len(units))))
        shared = self._cpu, self._host_field, Near(*map(to_host, near)), members
        return swap_totals(*shared, floor, self._whole(cap, 0.0), units)

    @cached_property
    def _cpu(self) -> Any:
        from gpuap.backends.cpu import CpuKernels

        return Leashed(CpuKernels(self.threads), self.allowance)

    @cached_property
    def _host_field(self) -> Field:
        if self.backend == "cpu":
            return self.shard.field
        place, points = self._cpu.place, np.arange(self.source.n)
        return self._banded(field_of(self.source, self.weights, points, place), place)

    def _banded(self, field: Field, place: Any) -> Field:
        if not isinstance(field.store, Table):
            return field
        row_of = self._whole(np.arange(len(self.rows)), 0)
        return field._replace(store=field.store._replace(row_of=place(row_of)))

    def _whole(self, values: np.ndarray, elsewhere: float) -> np.ndarray:
        whole = np.full(len(self.weights), elsewhere, values.dtype)
        whole[self.own] = values
        return whole


class PartMessages:
    def __init__(self, run: ShardMessages, own: slice) -> None:
        self.run, self.own = run, own

    def step(self, col: np.ndarray | None, totals: np.ndarray) -> tuple[Thinned, np.ndarray]:
        """End the last iteration, if there was one, and take the rows through the next.

        Returns their sums of max(0, r) for each column, and their r(k,k).
        """
        run, state = self.run, self.run.state
        if col is not None:
            # Another part's column matters here through col[k] alone, so that poses as its r(k,k).
            place, own_r = run.kernels.place, state.own_r[self.own].copy()
            state.own_r[:] = place(col)
            state.own_r[self.own], run.sums[0, self.own] = own_r, place(totals)
            run.update_columns()
            run.advance()
        run.update_rows()
        while run.make_room(to_host(state.stalls)):
            run.update_rows()
        sums = to_host(run.sums.sum(axis=0))
        run.sums.fill(0)
        return thinned(sums), to_host(state.own_r[self.own])

    def choices(self) -> np.ndarray:
        return self.run.choices()[self.own]
