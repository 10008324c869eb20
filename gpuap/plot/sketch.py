"""The hierarchy to draw: exact where that is quick, and else estimated from a sample."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpuap.estimator import AffinityPropagation
from gpuap.hierarchy import Hierarchy
from gpuap.hierarchy.start import Start
from gpuap.plot import style
from gpuap.report.result import Result, point_names
from gpuap.sources import Links

MOST_CLUSTERS = 2000
SAMPLE = 10_000
MOST_TOTALS = 2**25  # clusters times candidates


class Sketch(NamedTuple):
    tree: Hierarchy
    names: np.ndarray
    notes: list[str]  # what the picture must say it left out


def sketch(subject: Any, names: Any) -> Sketch:
    if isinstance(subject, Hierarchy):
        return Sketch(subject, point_names(len(subject.labels), names, subject.names), [])
    if not isinstance(subject, AffinityPropagation):
        raise ValueError(
            f"Expected a fitted AffinityPropagation or a Hierarchy, not {type(subject).__name__}."
        )
    result, start, notes = Result(subject, names), Start.from_model(subject), []
    names = result.names
    if start.count > MOST_CLUSTERS:
        notes.append(f"The {MOST_CLUSTERS:,} largest of {start.count:,} clusters.")
        largest = np.argsort(-result.cluster_weights, kind="stable")[:MOST_CLUSTERS]
        rows = np.flatnonzero(np.isin(start.labels, largest))
        start, names = start.take(rows), names[rows]

    # These sums over members are cheap, so that only the candidates need thinning.
    summed = start.has_centroids or isinstance(start.source, Links)
    if len(start.candidates) > (MOST_TOTALS // start.count if summed else SAMPLE):
        notes.append("Tree estimated from a sample.")
        allowed = np.zeros(len(names), bool)
        allowed[style.evenly(start.candidates, SAMPLE)] = allowed[start.exemplars] = True
        start = replace(start, allowed=allowed)
        start = start if summed else replace(start, weights=_thinned_weights(start))
    tree = Hierarchy.__new__(Hierarchy)
    tree._grow(start, names)
    return Sketch(tree, names, notes)


def _thinned_weights(start: Start) -> np.ndarray:
    """Each cluster's weight, shared among some of its members, drawn evenly by weight."""
    order = start.by_cluster
    ends = np.cumsum(start.weights[order])
    draws = np.zeros(len(order))
    np.add.at(draws, order[np.searchsorted(ends, (np.arange(SAMPLE) + 0.5) / SAMPLE * ends[-1])], 1)
    draws[start.exemplars[np.bincount(start.labels, draws) == 0]] = 1
    shares = np.bincount(start.labels, start.weights) / np.bincount(start.labels, draws)
    return draws * shares[start.labels]
