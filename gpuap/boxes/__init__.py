"""Additive box clustering: a table as a sum of overlapping boxes."""

from gpuap.boxes.estimator import BoxClustering

__all__ = ["BoxClustering"]
