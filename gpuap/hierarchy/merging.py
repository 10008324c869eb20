"""Merging the highest pair of clusters until one is left.

The joint exemplar e of clusters A and B has the largest sum of s(i,e) over both. Their height is
the average of the mean of s(e,j) over A and that over B. Ties go to the older cluster.
"""

import heapq
from typing import NamedTuple

import numpy as np

from gpuap.arrays import spans
from gpuap.hierarchy.start import Start
from gpuap.hierarchy.totals import measure_totals

ROUNDING = 1e-13  # sums that differ by less than this share are tied


class Offers(NamedTuple):
    """What one node would give if it merged with each older one."""

    partners: np.ndarray
    heights: np.ndarray
    exemplars: np.ndarray


class Forest:
    """The clusters that are left, from oldest to newest, with their candidates in one run each."""

    def __init__(self, start: Start) -> None:
        self.towards, self.back = measure_totals(start)
        self.weights = start.membership.sum(axis=1)  # by slot
        self.nodes = np.arange(start.count, dtype=np.int32)
        self.slots = np.arange(start.count)  # where a node's totals are
        labels = start.labels[start.candidates]
        self.sizes = np.bincount(labels)
        self.candidates = np.arange(len(labels))
        self.home = self.towards.pairs(labels, self.candidates)  # from each one's own cluster

    def offers(self, place: int) -> Offers:
        """The offers of the cluster at this place in the list."""
        older, slot = self.slots[:place], self.slots[place]
        theirs, their_totals = self._best_of_theirs(place)
        ours, our_totals = self._best_of_ours(place)
        exemplars = self.candidates[np.where(their_totals >= _tied(our_totals), theirs, ours)]
        means = self.back.pairs(older, exemplars) / self.weights[older]
        means += self.back.pairs(np.full(place, slot), exemplars) / self.weights[slot]
        return Offers(self.nodes[:place].copy(), means / 2, exemplars.astype(np.int32))

    def merge(self, first: int, second: int, node: int) -> None:
        """Replace two nodes by a new one, at the end of the list."""
        a, b = np.searchsorted(self.nodes, [first, second])
        kept, absorbed = self.slots[[a, b]]
        ends = np.cumsum(self.sizes)
        run_a, run_b = (slice(ends[i] - self.sizes[i], ends[i]) for i in (a, b))
        for run, other in (run_a, absorbed), (run_b, kept):
            self.home[run] += self.towards.block(np.array([other]), self.candidates[run])[0]
        self.towards.merge(kept, absorbed)
        if self.back is not self.towards:
            self.back.merge(kept, absorbed)
        self.weights[kept] += self.weights[absorbed]

        self.home = _moved_last(self.home, run_a, run_b)
        self.candidates = _moved_last(self.candidates, run_a, run_b)
        self.nodes = _replaced(self.nodes, a, b, node)
        self.slots = _replaced(self.slots, a, b, kept)
        self.sizes = _replaced(self.sizes, a, b, self.sizes[a] + self.sizes[b])

    def _best_of_theirs(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """Each older cluster's first best candidate for the pair, and its total."""
        sizes = self.sizes[:place]
        starts, end = np.cumsum(sizes) - sizes, sizes.sum()
        totals = self.towards.block(self.slots[place : place + 1], self.candidates[:end])[0]
        totals += self.home[:end]
        best = np.maximum.reduceat(totals, starts)
        tied = np.flatnonzero(totals >= np.repeat(_tied(best), sizes))
        return tied[np.searchsorted(tied, starts)], best

    def _best_of_ours(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """This cluster's first best candidate for the pair with each older one, and its total."""
        start = self.sizes[:place].sum()
        run = slice(start, start + self.sizes[place])
        first, best = np.empty(place, int), np.empty(place)
        for span in spans(place, self.sizes[place], cells=2**17):
            totals = self.towards.block(self.slots[span], self.candidates[run])
            totals += self.home[run]
            best[span] = totals.max(axis=1)
            first[span] = (totals >= _tied(best[span])[:, None]).argmax(axis=1)
        return start + first, best


def merge_all(start: Start) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each merge's two nodes, the older first; its height; and its exemplar's row."""
    forest, count = Forest(start), start.count
    alive = np.ones(2 * count - 1, bool)
    offers: dict[int, Offers] = {}
    queue: list[tuple[float, int, int, int]] = []

    def enqueue(node: int) -> None:
        partners, heights, exemplars = offers[node]
        best = np.where(alive[partners], heights, -np.inf).argmax()
        if alive[partners[best]]:
            heapq.heappush(queue, (-heights[best], partners[best], node, exemplars[best]))

    for node in range(1, count):
        offers[node] = forest.offers(node)
        enqueue(node)
    merges, heights = np.empty((count - 1, 2), int), np.empty(count - 1)
    exemplars = np.empty(count - 1, int)
    for step, node in enumerate(range(count, 2 * count - 1)):
        depth, first, second, exemplars[step] = heapq.heappop(queue)
        while not (alive[first] and alive[second]):
            if alive[second]:
                enqueue(second)  # its partner is gone, so it makes its next best offer
            depth, first, second, exemplars[step] = heapq.heappop(queue)
        merges[step], heights[step] = (first, second), -depth
        for merged in first, second:
            alive[merged] = False
            offers.pop(merged, None)
        forest.merge(first, second, node)
        if len(forest.nodes) > 1:
            offers[node] = forest.offers(len(forest.nodes) - 1)
            enqueue(node)
    return merges, heights, start.candidates[exemplars]


def _tied(totals: np.ndarray) -> np.ndarray:
    """The least values that tie with these."""
    return totals - ROUNDING * np.abs(totals)


def _moved_last(values: np.ndarray, a: slice, b: slice) -> np.ndarray:
    rest = values[: a.start], values[a.stop : b.start], values[b.stop :]
    return np.concatenate([*rest, values[a], values[b]])


def _replaced(values: np.ndarray, a: int, b: int, last: int) -> np.ndarray:
    """The values without those at a and b, and with one more at the end."""
    values = _moved_last(values, slice(a, a + 1), slice(b, b + 1))[:-1]
    values[-1] = last
    return values
