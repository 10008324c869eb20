"""What the client asks of a worker's shard. Vectors over rows cover the shard's own alone."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from gpuap.arrays import Array, to_host
from gpuap.backends.listed.messages import ShardMessages
from gpuap.backends.listed.survey import Counted
from gpuap.backends.memory import require_memory
from gpuap.backends.protocol import Swaps
from gpuap.backends.sharded.allowance import Allowance
from gpuap.backends.sharded.parcels import Thinned, thinned
from gpuap.backends.sharded.shard import Band, WorkerShard
from gpuap.sources import Source


class Part:
    def __init__(
        self, allowance: Allowance, weights: np.ndarray, rank: np.ndarray, rows: range
    ) -> None:
        self.allowance, self.weights, self.rank, self.rows = allowance, weights, rank, rows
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
        self.shard = WorkerShard(self.allowance, source, self.weights, self.rank, self.rows)

    def census(self, edges: np.ndarray) -> Counted:
        counted = self.shard.census(edges)
        return counted._replace(raw=to_host(counted.raw))

    def messages(self, *settings: Any) -> PartMessages:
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
        whole = self._whole(groups, -1), self._whole(floor, np.inf), self._whole(cap, 0.0)
        return self.shard.swap_totals(*whole, units)

    def _whole(self, values: np.ndarray, elsewhere: float) -> np.ndarray:
        whole = np.full(len(self.weights), elsewhere, values.dtype)
        whole[self.own] = values
        return whole


class PartMessages:
    def __init__(self, run: ShardMessages, own: slice) -> None:
        self.run, self.own = run, own

    def step(self, *last: np.ndarray) -> tuple[Thinned, np.ndarray]:
        """End the last iteration, if there was one, and take the rows through the next.

        Returns their sums of max(0, r) for each column, and their r(k,k).
        """
        run, state = self.run, self.run.state
        if last:
            self._end_iteration(*map(run.kernels.place, last))
        run.update_rows()
        while run.make_room(to_host(state.stalls)):
            run.update_rows()
        return thinned(to_host(reduce(add, run.sums))), to_host(state.own_r[self.own])

    def choices(self) -> np.ndarray:
        return self.run.choices()[self.own]

    def _end_iteration(self, before: Array, totals: Array, after: Array) -> None:
        """From the sums of this part's columns, and col[k] of those before and after them."""
        run, own_r = self.run, self.run.state.own_r
        # Another part's column matters here through col[k] alone, so that poses as its r(k,k).
        own_r[: self.own.start], own_r[self.own.stop :] = before, after
        run.sums.fill(0)
        run.sums[0, self.own] = totals
        run.update_columns()
        run.advance()
