"""A worker's shard."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpuap.arrays import to_host
from gpuap.backends.cuda import CudaKernels
from gpuap.backends.cuda.opening import near_policy, on_card
from gpuap.backends.listed.layout import field_of
from gpuap.backends.listed.shard import Shard
from gpuap.backends.listed.structs import Field, Members, Near, Table
from gpuap.backends.sharded.allowance import Allowance, Leashed
from gpuap.sources import Matrix, Source


@dataclass(frozen=True, eq=False)
class Band(Matrix):
    """A shard's rows of a matrix, whose columns `index` names. Only the kernels read it."""

    limits: tuple[float, float] = (0.0, 0.0)

    def bounds(self) -> tuple[float, float]:
        return self.limits


class WorkerShard(Shard):
    """`source` and `weights` are in the engine's order already, and `rank` holds the user's."""

    def __init__(
        self,
        allowance: Allowance,
        source: Source,
        weights: np.ndarray,
        rank: np.ndarray,
        rows: range,
    ) -> None:
        self.allowance, self.source, self.weights = allowance, source, weights
        if allowance.backend == "cuda":
            source = on_card(source)
            kernels: Any = Leashed(CudaKernels(), allowance)
            policy = near_policy(source, len(rows), kernels.budget)
        else:
            kernels, policy = self._cpu, None
        super().__init__(kernels, source, weights, np.arange(source.n), rows, policy)
        self.rank = kernels.place(rank)
        self.field = self.surveyor.field = self._banded(self.field, kernels.place)

    def swap_totals(
        self, groups: np.ndarray, floor: np.ndarray, cap: np.ndarray, units: np.ndarray
    ) -> Any:
        """The totals of `Backend.best_swaps`, as a sparse matrix of groups by columns.

        They are summed on the CPU, also where the rest runs on a GPU.
        """
        from gpuap.backends.sharded.totals import swap_totals

        self._covered(np.where(groups >= 0, floor, np.inf))
        near = self.surveyor.near
        if used := int(near.used[0]):  # most of the pool is empty, unless it is a graph's links
            near = near._replace(column=near.column[:used], s=near.s[:used])
        members = Members(*map(to_host, self._members(groups, len(units))))
        shared = self._cpu, self._host_field, Near(*map(to_host, near)), members
        return swap_totals(*shared, floor, cap, units)

    @cached_property
    def _cpu(self) -> Any:
        from gpuap.backends.cpu import CpuKernels

        return Leashed(CpuKernels(self.allowance.threads), self.allowance)

    @cached_property
    def _host_field(self) -> Field:
        from gpuap.backends.cpu.pairs import specialised

        field, place = self.field, self._cpu.place
        if self.kernels is not self._cpu:
            points = np.arange(field.n)
            field = self._banded(field_of(self.source, self.weights, points, place), place)
        return specialised(field)

    def _banded(self, field: Field, place: Any) -> Field:
        if not isinstance(field.store, Table):
            return field
        row_of = np.clip(np.arange(field.n) - self.rows.start, 0, len(self.rows) - 1)
        return field._replace(store=field.store._replace(row_of=place(row_of)))
