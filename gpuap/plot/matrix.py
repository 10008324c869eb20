"""The heatmap of similarities."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from gpuap.hierarchy import Hierarchy
from gpuap.plot import style
from gpuap.plot.tree import as_hierarchy, branches
from gpuap.report.result import point_names
from gpuap.sources import Links

MOST_SHOWN = 800  # rows, and columns: more would not get a pixel each
GRAPH_CELLS = 300  # fewer, so that a lone link can be seen
MOST_NAMED = 50
# Where the matrix ends and the bars end, as shares of the axes, whose rest holds the dendrograms.
MATRIX, BAR = 0.83, 0.86


def heatmap(
    model: Any, ax: Axes | None = None, *, names: Any = None, cmap: Any = "viridis"
) -> Axes:
    """Draw the similarities in leaf order, with dendrograms and bars in the clusters' colours.

    `model` is a fitted model or a `Hierarchy`. Of many points, an even sample is drawn; of a large
    graph, the strongest link in each cell. Missing links are grey.
    """
    tree = as_hierarchy(model)
    n, order = len(tree.labels), tree.point_order
    names = point_names(n, names, tree.names)
    ax = style.axes(ax, 8, 7)

    S = np.ma.masked_invalid(_cells(tree, order))
    low = np.quantile(S.compressed(), 0.01)  # so that an outlier does not bleach the rest
    colours = plt.get_cmap(cmap).with_extremes(bad="0.92")
    image = ax.imshow(S, colours, vmin=low, extent=(0, n, n, 0), interpolation="nearest")
    _draw_margins(ax, tree, order)
    margin = n - n / MATRIX
    ax.set(xlim=(margin, n), ylim=(n, margin), frame_on=False)

    places, rows = (np.arange(n) + 0.5, order) if n <= MOST_NAMED else _exemplars_to_name(tree)
    ticks = [style.text(name) for name in names[rows]]
    ax.set_xticks(places, ticks, rotation=90, size="small")
    ax.set_yticks(places, ticks, size="small")
    ax.yaxis.tick_right()
    sampled = len(S) < n and not isinstance(tree._start.source, Links)
    shown = f"{len(S):,} of {n:,} points" if sampled else f"{n:,} points"
    ax.set_xlabel(shown if n <= MOST_NAMED else f"{shown}; clusters are named by exemplar")
    ax.figure.colorbar(image, ax=ax, label="Similarity", shrink=0.6, pad=0.02, anchor=(0, 0.3))
    return ax


def _cells(tree: Hierarchy, order: np.ndarray) -> np.ndarray:
    start, n = tree._start, len(order)
    if not isinstance(start.source, Links) or n <= GRAPH_CELLS:
        shown = style.evenly(order, MOST_SHOWN)
        return start.block(shown, shown)
    cell, links = np.argsort(order) * GRAPH_CELLS // n, start.source.data.tocoo()
    S = np.full((GRAPH_CELLS, GRAPH_CELLS), -np.inf)
    np.maximum.at(S, (cell[links.row], cell[links.col]), links.data)
    np.maximum.at(S, (cell, cell), start.own)
    return S


def _draw_margins(ax: Axes, tree: Hierarchy, order: np.ndarray) -> None:
    """Colour bars and dendrograms, above the matrix and to its left."""
    n = len(order)
    near, far, edge = n - n * np.array([MATRIX + 0.005, BAR, 0.995]) / MATRIX
    bar = style.colours(tree.n_leaves)[tree.labels[style.evenly(order, MOST_SHOWN)]]
    ax.imshow(bar[None], extent=(0, n, near, far), interpolation="nearest")
    ax.imshow(bar[:, None], extent=(far, near, n, 0), interpolation="nearest")

    lines, foot = branches(tree, tree.leaf_order, _middles(tree)[tree.leaf_order])
    if len(lines):
        lines[..., 1] = np.interp(lines[..., 1], [tree.heights.min(), foot], [edge, far])
        width = 1.0 if tree.n_leaves <= MOST_NAMED else 0.5
        both = [*lines, *lines[..., ::-1]]
        ax.add_collection(LineCollection(both, colors=style.INK, linewidths=width))


def _middles(tree: Hierarchy) -> np.ndarray:
    """The middle of each starting cluster's rows in the picture."""
    sizes = np.bincount(tree.labels)
    return np.cumsum(sizes[tree.leaf_order])[np.argsort(tree.leaf_order)] - sizes / 2


def _exemplars_to_name(tree: Hierarchy) -> tuple[np.ndarray, np.ndarray]:
    """The middles and the exemplars of the largest clusters whose names fit."""
    middles, room = _middles(tree), 1.3 * len(tree.labels) / MOST_NAMED
    named: list[int] = []
    for label in np.argsort(-np.bincount(tree.labels), kind="stable")[: 4 * MOST_NAMED]:
        if (abs(middles[named] - middles[label]) > room).all():
            named.append(label)
    return middles[named], tree.exemplars[named]
