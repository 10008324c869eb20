"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns those axes."""

from gpuap.plot.box_heatmap import boxes
from gpuap.plot.curves import path, trace
from gpuap.plot.matrix import heatmap
from gpuap.plot.scatter import clusters
from gpuap.plot.tree import dendrogram

__all__ = ["boxes", "clusters", "dendrogram", "heatmap", "path", "trace"]
