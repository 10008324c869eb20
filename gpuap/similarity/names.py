"""The measure that `affinity=` stands for."""

from typing import Any

from gpuap.similarity.angles import Correlation, Cosine
from gpuap.similarity.distance import Haversine, NegativeDistance
from gpuap.similarity.function import Function
from gpuap.similarity.measure import Measure

NAMED: dict[str, Measure] = {
    "euclidean": NegativeDistance(power=2),
    "manhattan": NegativeDistance(metric="manhattan"),
    "cosine": Cosine(),
    "correlation": Correlation(),
    "haversine": Haversine(),
}


def resolve(affinity: Any) -> Measure:
    """The measure for a name, a measure or a function."""
    if isinstance(affinity, Measure):
        return affinity
    if isinstance(affinity, str) and affinity in NAMED:
        return NAMED[affinity]
    if isinstance(affinity, type) and issubclass(affinity, Measure):
        raise ValueError(f"affinity must be a measure, not its class: write {affinity.__name__}().")
    if callable(affinity):
        return Function(affinity)
    raise ValueError(
        f"affinity must be {', '.join(map(repr, NAMED))}, 'precomputed', a measure from "
        f"gpuap.similarity, or a function, not {affinity!r}."
    )
