"""The exemplar hierarchy: clusters merged two at a time, each around an exemplar."""

from gpuap.hierarchy.tree import Cut, Hierarchy

__all__ = ["Cut", "Hierarchy"]
