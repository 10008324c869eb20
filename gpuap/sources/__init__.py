"""Where similarities come from: points under a distance, a matrix, or links."""

from gpuap.sources.base import Source, TopTwo, top_two
from gpuap.sources.curve import Curve, Shape
from gpuap.sources.links import Links
from gpuap.sources.matrix import Matrix
from gpuap.sources.points import Points
from gpuap.sources.sparse_points import SparsePoints

__all__ = [
    "Curve",
    "Links",
    "Matrix",
    "Points",
    "Shape",
    "Source",
    "SparsePoints",
    "TopTwo",
    "top_two",
]
