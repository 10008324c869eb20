"""Exact, fast affinity propagation, and additive box clustering."""

# Lazy, so that `gpuap --help` imports no numeric library.
lazy from gpuap import plot, similarity
lazy from gpuap.backends.sharded import Dask
lazy from gpuap.boxes import BoxClustering
lazy from gpuap.estimator import AffinityPropagation
lazy from gpuap.functions import affinity_propagation, preference_path, preference_range
lazy from gpuap.hierarchy import Hierarchy
lazy from gpuap.sampled import leveraged

__version__ = "0.1.0"
__all__ = [
    "AffinityPropagation",
    "BoxClustering",
    "Dask",
    "Hierarchy",
    "affinity_propagation",
    "leveraged",
    "plot",
    "preference_path",
    "preference_range",
    "similarity",
]
