"""Known labels: the rows of each are pinned to one exemplar, their leader."""

from dataclasses import dataclass

import numpy as np

from gpuap.arrays import spans, to_host
from gpuap.solve.assignment import first_best
from gpuap.sources import Source


@dataclass(frozen=True, eq=False)
class Seeding:
    """Chooses leaders. They are given as each row's leader, or -1 for a row that is not pinned."""

    source: Source
    weights: np.ndarray
    preference: np.ndarray

    def first_leaders(self, seeds: np.ndarray, twins: np.ndarray) -> np.ndarray:
        """The medoid of each seed's rows. A row's copies follow it, unless their seeds differ."""
        lowest, highest = np.full((2, len(seeds)), [[len(seeds)], [-1]])
        np.minimum.at(lowest, twins[seeds >= 0], seeds[seeds >= 0])
        np.maximum.at(highest, twins, seeds)
        follows = (lowest == highest)[twins] & (self.preference < np.inf)
        leaders = np.full(len(seeds), -1)
        for rows in _groups(np.where(follows, highest[twins], seeds)):
            if len(forced := rows[self.preference[rows] == np.inf]) > 1:
                raise ValueError(
                    f"Rows {forced[0]} and {forced[1]} share a seed, but a preference of +inf "
                    "forces both to be exemplars. Change the seed or the preference of one."
                )
            if (totals := self._totals(rows)).max() == -np.inf:
                raise ValueError(
                    f"No row that shares the seed of row {rows[0]} can be the exemplar of them "
                    "all: each lacks a link, or is forbidden. Change the seeds, or allow weaker "
                    "links."
                )
            leaders[rows] = rows[_first_largest(totals)]
        return leaders

    def central_leaders(self, leaders: np.ndarray) -> np.ndarray:
        """The medoids once each row has joined its nearest seed, for when all clusters have seeds.

        A few seeds' own medoid can lie far from the middle of their class.
        """
        exemplar_of, unknown = leaders.copy(), np.flatnonzero(leaders < 0)
        if len(unknown):
            nearest = self.source.nearest(unknown, np.flatnonzero(leaders >= 0)).first
            exemplar_of[unknown] = np.where(nearest >= 0, leaders[nearest], -1)
        return self.better_leaders(leaders, exemplar_of)

    def better_leaders(self, leaders: np.ndarray, exemplar_of: np.ndarray) -> np.ndarray:
        """The medoid of each leader's whole cluster, where that is a better exemplar."""
        successor = np.arange(len(leaders))
        for rows in _groups(np.where(np.isin(exemplar_of, leaders), exemplar_of, -1)):
            leader, totals = exemplar_of[rows[0]], self._totals(rows)
            present = totals[rows == leader]
            # The leader comes first, and so keeps its place in a tie.
            successor[leader] = np.append(leader, rows)[_first_largest(np.append(present, totals))]
        return np.where(leaders >= 0, successor[leaders], -1)

    def _totals(self, rows: np.ndarray) -> np.ndarray:
        """The net similarity of the rows as one cluster, with each of them as its exemplar."""
        preference, weights = self.preference[rows], self.weights[rows]
        forced, totals = preference == np.inf, np.zeros(len(rows))
        own = self.source.own()[rows]
        for span in spans(len(rows), len(rows)):
            S = to_host(self.source.block(rows[span], rows))
            np.fill_diagonal(S[:, span], own[span])
            missing = S == -np.inf
            totals += weights[span] @ np.where(missing, 0, S)
            totals[missing.any(axis=0)] = -np.inf
        if forced.any():
            totals[~forced] = -np.inf
        elif preference.max() > -np.inf:
            totals += preference - preference.max() - own
        else:
            totals[:] = -np.inf
        if (totals[weights > 0] > -np.inf).any():
            totals[weights == 0] = -np.inf
        return totals


def _groups(labels: np.ndarray) -> list[np.ndarray]:
    """The rising rows of each label but -1."""
    order = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []


def _first_largest(values: np.ndarray) -> int:
    return first_best(np.zeros(len(values), int), values, 1)[0]
