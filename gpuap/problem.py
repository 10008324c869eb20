"""The user's problem, its reduction to a plain one, and the way back."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuap.arrays import to_host
from gpuap.backends.protocol import Opener
from gpuap.seeds import Seeding
from gpuap.solve.assignment import Assignment, assign_all, first_best
from gpuap.solve.plain import PlainProblem
from gpuap.solve.quantile import quantile, sample_pairs
from gpuap.solve.ranges import sparing_preference
from gpuap.sources import Links, Source

# Copies of a row tie with each other, which is slow, so they are merged. Merging changes the
# messages, so a few light repeats are left as the textbook has them.
HEAVY_REPEAT = 16
FLOOR_SAMPLE = 2**12


class Labelling(NamedTuple):
    """A result, in the user's points."""

    exemplars: np.ndarray
    labels: np.ndarray
    similarities: np.ndarray  # of each point to its exemplar

    def sums(self, weights: np.ndarray, preference: np.ndarray) -> tuple[float, float]:
        """Of the similarities to exemplars, and of the exemplars' finite preferences."""
        counted, copies = self.exemplars[weights[self.exemplars] > 0], weights.copy()
        copies[counted] -= 1  # one copy is the exemplar itself
        earned = preference[counted]
        return float(copies @ self.similarities), float(earned.sum(where=earned < np.inf))

    def matches(self, source: Source) -> bool:
        """Whether the source gives the members these similarities to their exemplars."""
        if source.n != len(self.labels):
            return False
        members = np.delete(np.arange(source.n), self.exemplars)
        found = to_host(source.pairs(members, self.exemplars[self.labels[members]]))
        found, slack = np.maximum(found, source.least), 1e-3 * np.ptp(self.similarities)
        return np.allclose(found, self.similarities[members], 1e-3, slack)


@dataclass(frozen=True, eq=False)
class Problem:
    """What the user asked for."""

    source: Source
    weights: np.ndarray
    seeds: np.ndarray  # from 0, and -1 for unknown
    preference: np.ndarray | None = None  # None for the default
    quantile: float | None = 0.5  # None for as few clusters as the links allow
    n_clusters: int | None = None

    def reduced(self, open_backend: Opener) -> Reduction:
        unseeded = np.full(self.source.n, -1)
        if (self.seeds < 0).all():
            return self.led_by(unseeded, open_backend)
        preference = self.preference
        if preference is None:  # the default counts the rows that seeds take out
            preference = self.led_by(unseeded, open_backend).preference
        seeding = Seeding(self.source, self.weights, preference)
        leaders = seeding.first_leaders(self.seeds, self._twins)
        if self.n_clusters == self.seeds.max() + 1:
            leaders = seeding.central_leaders(leaders)
        return replace(self, preference=preference).led_by(leaders, open_backend)

    def led_by(self, leaders: np.ndarray, open_backend: Opener) -> Reduction:
        """The reduction in which each row is pinned to its leader, unless that is -1."""
        n = self.source.n
        preference = np.zeros(n) if self.preference is None else self.preference.copy()
        preference[leaders[leaders >= 0]] = np.inf
        stand_in = self._stand_ins(preference, leaders)
        kept = np.flatnonzero(stand_in == np.arange(n))
        merged = stand_in >= 0
        weights = np.bincount(stand_in[merged], self.weights[merged], n)[kept]
        weights[weights == 0] = 1  # a forced point, whose own row does not matter
        source = self.source if len(kept) == n else self.source.take(kept)

        plain = PlainProblem(
            open_backend(source, weights), preference[kept], self.source.own()[kept]
        )
        if self.preference is None:
            preference[:] = self._default_preference(plain)
            plain = replace(plain, preference=preference[kept])
        if (linked := self._without_floor(plain)) is not None:
            plain = replace(plain, backend=open_backend(linked, weights))
        _require_candidates(plain, kept)
        given = preference if self.preference is None else self.preference
        return Reduction(self, plain, given, kept, stand_in, leaders)

    @cached_property
    def _twins(self) -> np.ndarray:
        return self.source.twins()

    def _stand_ins(self, preference: np.ndarray, leaders: np.ndarray) -> np.ndarray:
        """For each row, the row of the plain problem that carries its weight, or -1."""
        points, forced = np.arange(self.source.n), preference == np.inf
        present = forced | ((self.weights > 0) & (leaders < 0))
        stand_in = np.where(present, points, -1)
        rows = np.flatnonzero(present & ~forced & self._wants_one_exemplar(preference))
        _, group, sizes = np.unique(self._twins[rows], return_inverse=True, return_counts=True)
        heavy = (sizes >= HEAVY_REPEAT) | (2 * len(sizes) <= len(rows))
        favourite = rows[first_best(group, preference[rows], len(sizes))]
        stand_in[rows] = np.where(heavy[group], favourite[group], rows)
        # With more clusters than distinct rows, some copies must stay apart.
        allowed = present & (preference > -np.inf)
        lacking = (self.n_clusters or 0) - np.count_nonzero(allowed & (stand_in == points))
        apart = np.flatnonzero(allowed & (stand_in != points))[: max(0, lacking)]
        stand_in[apart] = apart
        return stand_in

    def _wants_one_exemplar(self, preference: np.ndarray) -> np.ndarray | bool:
        """Where a row gains nothing by being an exemplar beside a copy of it that is one."""
        if self.preference is None:
            return True
        if self.n_clusters is None:
            return preference <= self.source.own()
        return preference <= preference.min(where=np.isfinite(preference), initial=np.inf)

    def _default_preference(self, plain: PlainProblem) -> float:
        if self.quantile is None:
            return sparing_preference(plain.backend)
        value = quantile(plain.backend, self.quantile)
        return plain.backend.source.bounds()[0] if np.isnan(value) else value

    def _without_floor(self, plain: PlainProblem) -> Source | None:
        """The source without the links of one lowest value, if most pairs have that value.

        Such a link is no better than being an exemplar, but would tie with that.
        """
        source = plain.backend.source
        free = plain.allowed.all() and self.n_clusters is None
        if not free or isinstance(source, Links) or plain.n < 3:
            return None
        sample = sample_pairs(source, np.ones(plain.n), FLOOR_SAMPLE)
        if not len(sample) or not sample[0] <= plain.preference.min():
            return None
        floor = sample[0]
        common = np.mean(sample == floor) > 0.45 and floor < source.bounds()[1]
        return source.above(np.nextafter(floor, np.inf)) if common else None


@dataclass(frozen=True, eq=False)
class Reduction:
    """A problem without its seeded, weightless and heavily repeated rows."""

    problem: Problem
    plain: PlainProblem
    preference: np.ndarray  # of each of the user's points
    kept: np.ndarray  # the user's row for each plain point
    stand_in: np.ndarray
    leaders: np.ndarray

    def assignment(self, exemplars: np.ndarray) -> Assignment:
        """The plain points assigned to the stand-ins of the user's `exemplars`."""
        return assign_all(self.plain, self.places(exemplars))

    def places(self, rows: np.ndarray) -> np.ndarray:
        """The plain points that stand in for some of the user's rows."""
        stand_ins = self.stand_in[rows]
        return np.searchsorted(self.kept, stand_ins[stand_ins >= 0])

    def expand(self, assignment: Assignment) -> Labelling:
        """The result for the user's points, from that for the plain ones."""
        exemplars, labels = assignment.exemplars, assignment.labels
        source, points = self.problem.source, np.arange(len(self.stand_in))
        leader = self.leaders.copy()
        leader[self.kept] = self.kept[exemplars[labels]]
        leader = np.where(self.stand_in >= 0, leader[self.stand_in], leader)
        if len(weightless := np.flatnonzero(leader < 0)):
            found = source.nearest(weightless, self.kept[exemplars]).first
            leader[weightless] = np.where(found >= 0, found, weightless)
        # A kernel may find a pair just at the least similarity that NumPy rounds to just under.
        linked = np.maximum(to_host(source.pairs(points, leader)), source.least)
        similarities = np.where(leader == points, source.own(), linked)
        return Labelling(*np.unique(leader, return_inverse=True), similarities)


def _require_candidates(plain: PlainProblem, rows: np.ndarray) -> None:
    if plain.allowed.all():
        return
    if not plain.allowed.any():
        raise ValueError("preference is -inf for every point, so none can be an exemplar.")
    first = plain.backend.nearest(np.flatnonzero(plain.allowed)).first
    if len(stranded := rows[(first < 0) & ~plain.allowed]):
        raise ValueError(
            f"Row {stranded[0]} has a preference of -inf and no link to a point that may be an "
            "exemplar. Give it a finite preference, or a link."
        )
