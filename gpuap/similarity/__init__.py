"""Measures of similarity, for `affinity=`. Called on X, or on X and Y, each returns its matrix."""

from gpuap.similarity.angles import Correlation, Cosine
from gpuap.similarity.distance import Exponential, Haversine, Linear, NegativeDistance
from gpuap.similarity.function import Function, Pairwise
from gpuap.similarity.graph import neighbor_graph
from gpuap.similarity.kernel import Centered, LinearKernel
from gpuap.similarity.measure import Measure
from gpuap.similarity.names import resolve

__all__ = [
    "Centered",
    "Correlation",
    "Cosine",
    "Exponential",
    "Function",
    "Haversine",
    "Linear",
    "LinearKernel",
    "Measure",
    "NegativeDistance",
    "Pairwise",
    "neighbor_graph",
    "resolve",
]
