"""Merging the highest pair of clusters until one is left.

The joint exemplar e of clusters A and B has the largest sum of s(i,e) over both. Their height is
the average of the mean of s(e,j) over A and that over B. Ties go to the older cluster.
"""

import numpy as np

from gpuap.arrays import spans
from gpuap.hierarchy.start import Start
from gpuap.hierarchy.totals import measure_totals

ROUNDING = 1e-13  # sums that differ by less than this share are tied


class Forest:
    """The clusters that are left, from oldest to newest, with their candidates in one run each."""

    def __init__(self, start: Start) -> None:
        self.towards, self.back = measure_totals(start)
        self.weights = start.measured_membership.sum(axis=1)  # by slot
        self.nodes = np.arange(start.count)
        self.slots = np.arange(start.count)  # where a node's totals are
        labels = start.labels[start.candidates]
        self.sizes = np.bincount(labels)
        self.candidates = np.arange(len(labels))
        self.home = self.towards.pairs(labels, self.candidates)  # from each one's own cluster

    def heights(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """This cluster's height with each older one, and whether that one has the exemplar."""
        older, slot = self.slots[:place], self.slots[place]
        theirs, their_totals = self._best_of_theirs(place)
        ours, our_totals = self._best_of_ours(place)
        older_leads = their_totals >= _tied(our_totals)
        exemplars = self.candidates[np.where(older_leads, theirs, ours)]
        means = self.back.pairs(older, exemplars) / self.weights[older]
        means += self.back.pairs(np.full(place, slot), exemplars) / self.weights[slot]
        return means / 2, older_leads

    def merge(self, a: int, b: int) -> int:
        """Replace the clusters at two places by one at the end, and return its exemplar."""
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
        self.nodes = _replaced(self.nodes, a, b, self.nodes[-1] + 1)
        self.slots = _replaced(self.slots, a, b, kept)
        self.sizes = _replaced(self.sizes, a, b, self.sizes[a] + self.sizes[b])
        totals = self.home[-self.sizes[-1] :]
        return self.candidates[-self.sizes[-1] :][np.argmax(totals >= _tied(totals.max()))]

    def _best_of_theirs(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """Each older cluster's first best candidate for the pair, and its total."""
        sizes = self.sizes[:place]
        end = sizes.sum()
        totals = self.towards.block(self.slots[place : place + 1], self.candidates[:end])[0]
        totals += self.home[:end]
        if end == place:  # single points
            return np.arange(end), totals
        starts = sizes.cumsum() - sizes
        best = np.maximum.reduceat(totals, starts)
        tied = np.flatnonzero(totals >= _tied(best).repeat(sizes))
        return tied[np.searchsorted(tied, starts)], best

    def _best_of_ours(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """This cluster's first best candidate for the pair with each older one, and its total."""
        start = self.sizes[:place].sum()
        run = slice(start, start + self.sizes[place])
        first, best = np.zeros(place, int), np.empty(place)
        for span in spans(place, self.sizes[place], cells=2**17):
            totals = self.towards.block(self.slots[span], self.candidates[run])
            # Short rows are slow to reduce, so each candidate gets a row.
            totals = np.add(totals.T, self.home[run, None], order="C")
            best[span] = totals.max(axis=0)
            if len(totals) > 1:
                first[span] = (totals >= _tied(best[span])).argmax(axis=0)
        return start + first, best


class Pairs:
    """The heights of all pairs of clusters, by slot, and a quick way to the highest.

    Each cluster has two upper limits, which are made exact only when they get in the way: on all
    of its heights, and on those of the pairs whose exemplar it has. The second kind finds the top
    height, since a tight cluster that everyone would join takes those limits with it as it merges.
    """

    def __init__(self, count: int) -> None:
        self.heights = np.full((count, count), -np.inf)
        self.leads = np.zeros((count, count), bool)  # where the row's cluster has the exemplar
        self.limits, self.lead_limits = np.full((2, count), -np.inf)

    def add(self, slots: np.ndarray, heights: np.ndarray, older_leads: np.ndarray) -> None:
        """Pair the last of `slots` with the others."""
        older, slot = slots[:-1], slots[-1]
        self.heights[slot][older] = self.heights[:, slot][older] = heights
        self.leads[slot][older], self.leads[:, slot][older] = ~older_leads, older_leads
        self.limits[older] = np.maximum(self.limits[older], heights)
        self.limits[slot] = heights.max()
        theirs = np.where(older_leads, heights, -np.inf)
        self.lead_limits[older] = np.maximum(self.lead_limits[older], theirs)
        self.lead_limits[slot] = self.limits[slot]

    def highest(self, slots: np.ndarray) -> tuple[int, int, float]:
        """The places in `slots` of the first of the highest pairs, and its height."""
        while True:
            slot = slots[self.lead_limits[slots].argmax()]
            led = slots[self.leads[slot][slots]]
            height = self.heights[slot][led].max(initial=-np.inf)
            if height == self.lead_limits[slot]:
                break
            self.lead_limits[slot] = height
        for place in np.flatnonzero(self.limits[slots] >= height):
            row = self.heights[slots[place]][slots]
            self.limits[slots[place]] = row.max()
            if row.max() == height:
                break
        return int(place), row.argmax(), height


def merge_all(start: Start) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each merge's two nodes, the older first; its height; and its exemplar's row."""
    forest, pairs, steps = Forest(start), Pairs(start.count), start.count - 1
    for place in range(1, start.count):
        pairs.add(forest.slots[: place + 1], *forest.heights(place))
    merges, heights, exemplars = np.empty((steps, 2), int), np.empty(steps), np.empty(steps, int)
    for step in range(steps):
        a, b, heights[step] = pairs.highest(forest.slots)
        merges[step] = forest.nodes[[a, b]]
        exemplars[step] = forest.merge(a, b)
        if last := len(forest.slots) - 1:
            pairs.add(forest.slots, *forest.heights(last))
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
