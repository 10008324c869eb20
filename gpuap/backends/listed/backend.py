"""The backend protocol over a shard: the change of order, and the choice of fixed points."""

import numpy as np

from gpuap.backends.listed.kernels import Kernels
from gpuap.backends.listed.layout import curve_of, order_of, raw_edge
from gpuap.backends.listed.messages import ShardMessages
from gpuap.backends.listed.shard import Shard
from gpuap.backends.listed.structs import SUM_LIMIT, TERM_LIMIT
from gpuap.backends.listed.survey import NearPolicy
from gpuap.backends.protocol import Swaps, Tally
from gpuap.sources import Curve, Source, TopTwo

# Similarities this close to an end of the quantile's bracket are equal to it, but for rounding.
SAME = 2.0**-46


def fixed_unit(largest: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The most units to 1, as a power of two, for terms up to `largest` that sum up to `total`."""
    needed = np.maximum(np.maximum(largest / TERM_LIMIT, total / SUM_LIMIT), 1e-290)
    return np.ldexp(1.0, -np.frexp(needed)[1])


class ListedMessages:
    def __init__(self, inner: ShardMessages, order: np.ndarray, place: np.ndarray) -> None:
        self.inner, self.order, self.place = inner, order, place

    def step(self) -> np.ndarray:
        return self.inner.step().take(self.place)

    def own(self) -> tuple[np.ndarray, np.ndarray]:
        r, a = self.inner.own()
        return r[self.place], a[self.place]

    def choices(self) -> np.ndarray:
        return self.order[self.inner.choices()[self.place]]


class ListedBackend:
    """`order` lists the points in the engine's order, and `place` is its inverse."""

    def __init__(
        self, source: Source, weights: np.ndarray, order: np.ndarray, shard: Shard
    ) -> None:
        self.source, self.weights, self.order, self.shard = source, weights, order, shard
        self.name = shard.name
        self.place = np.empty_like(order)
        self.place[order] = np.arange(source.n)
        self.highest = weights * source.bounds()[1]

    @classmethod
    def local(
        cls, kernels: Kernels, source: Source, weights: np.ndarray, policy: NearPolicy | None = None
    ) -> ListedBackend:
        order = order_of(source)
        shard = Shard(kernels, source, weights, order, range(source.n), policy)
        return cls(source, weights, order, shard)

    def tally(self, low: float, high: float) -> Tally:
        curve, edges = curve_of(self.source), [self.source.least]
        for end in (low, high):
            blur = SAME * (abs(end) + abs(curve.offset)) if np.isfinite(end) else 0
            edges += [end - blur, np.nextafter(end + blur, np.inf)]
        raw_edges = [raw_edge(self.source, edge) for edge in np.maximum.accumulate(edges)]
        counts, raw, weights = self.shard.census(np.array(raw_edges))
        values = raw if curve == Curve() else curve(-raw)
        return Tally(counts[1], counts[2], counts[4], counts[5], values, weights)

    def messages(
        self, diagonal: np.ndarray, damping: float, lead: float, length: int
    ) -> ListedMessages:
        # r(i,k) is at most s(i,k) less the row's second best offer, such as its own.
        largest, barred = self.highest - diagonal, diagonal == -np.inf
        if barred.any():
            rivals = self.nearest(np.flatnonzero(~barred))
            rival = np.where(rivals.second > -np.inf, rivals.second, rivals.best)
            largest[barred] = (self.highest - rival)[barred] + lead
        inner = self.shard.messages(
            diagonal[self.order], damping, lead, self._unit(largest), length
        )
        return ListedMessages(inner, self.order, self.place)

    def nearest(self, exemplars: np.ndarray) -> TopTwo:
        columns, values = self.shard.nearest(np.sort(self.place[exemplars]))
        first, runner_up = np.append(self.order, -1)[columns.take(self.place, axis=1)]
        best, second = values.take(self.place, axis=1) * self.weights
        return TopTwo(first, best, runner_up, second)

    def support(self, floor: np.ndarray) -> np.ndarray:
        unit = self._unit(self.highest - floor)
        return self.shard.support(floor[self.order], unit)[self.place] / unit

    def best_swaps(self, swaps: Swaps) -> tuple[np.ndarray, np.ndarray]:
        totals = np.bincount(swaps.groups + 1, swaps.cap, swaps.n_groups + 1)[1:]
        groups, floor, cap, bonus = (v[self.order] for v in (swaps.groups, *swaps[2:]))
        ordered = Swaps(groups, swaps.n_groups, floor, cap, bonus)
        columns, values = self.shard.best_swaps(ordered, fixed_unit(totals, totals))
        return self.order[columns], values

    def within(self, groups: np.ndarray) -> np.ndarray:
        return self.shard.within(groups[self.order])[self.place]

    def coverage(self, floor: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.shard.coverage(floor[self.order], np.sort(self.place[columns]))[self.place]

    @staticmethod
    def _unit(largest: np.ndarray) -> float:
        largest = np.maximum(largest, 0)
        return float(fixed_unit(largest.max(), largest.sum()))
