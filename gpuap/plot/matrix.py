"""The heatmap of similarities."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from gpuap.hierarchy import Hierarchy
from gpuap.hierarchy.start import Start
from gpuap.plot import style
from gpuap.plot.sketch import sketch
from gpuap.plot.tree import branches, level_with_sizes

MOST_SHOWN = 800  # rows, and columns: more would not get a pixel each
GRAPH_CELLS = 300  # fewer, so that a lone link can be seen
MOST_NAMED = 50
MOST_BRANCHES = 200
# Where the matrix ends and the bars end, as shares of the axes, whose rest holds the dendrograms.
MATRIX, BAR = 0.83, 0.86


def heatmap(
    model: Any, ax: Axes | None = None, *, names: Any = None, cmap: Any = "viridis"
) -> Axes:
    """Draw the similarities in leaf order, with dendrograms and bars in the clusters' colours.

    `model` is a fitted model or a `Hierarchy`. Of many points, an even sample is drawn; of a large
    graph, the strongest link in each cell. Missing links are grey. The tree of a large model is
    estimated from a sample, as in `dendrogram`.
    """
    tree, names, notes = sketch(model, names)
    n, order = len(tree.labels), tree.point_order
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
    ax.set_xticks(*((places, ticks) if n <= MOST_NAMED else ([], [])), rotation=90, size="small")
    ax.set_yticks(places, ticks, size="small")
    ax.yaxis.tick_right()
    sampled = len(S) < n and not tree._start.is_graph
    shown = f"{len(S):,} of {n:,} points" if sampled else f"{n:,} points"
    ax.set_xlabel(shown if n <= MOST_NAMED else f"{shown}; clusters are named by exemplar")
    ax.set_title(" ".join(notes), size="medium")
    ax.figure.colorbar(image, ax=ax, label="Similarity", shrink=0.6, pad=0.02, anchor=(0, 0.3))
    return ax


def _cells(tree: Hierarchy, order: np.ndarray) -> np.ndarray:
    start, n = tree._start, len(order)
    if not start.is_graph or n <= GRAPH_CELLS:
        shown = style.evenly(np.arange(n), MOST_SHOWN)
        columns, repeats = np.unique(_measured(start, order)[shown], return_inverse=True)
        return start.block(order[shown], columns)[:, repeats]
    cell, links = np.argsort(order) * GRAPH_CELLS // n, start.source.data.tocoo()
    S = np.full((GRAPH_CELLS, GRAPH_CELLS), -np.inf)
    np.maximum.at(S, (cell[links.row], cell[links.col]), links.data)
    np.maximum.at(S, (cell, cell), start.own)
    return S


def _measured(start: Start, order: np.ndarray) -> np.ndarray:
    """The order, with each point that a leveraged fit left out replaced by one of its cluster."""
    known, labels = np.flatnonzero(start.measured[order]), start.labels[order]
    after = np.minimum(np.searchsorted(known, np.arange(len(order))), len(known) - 1)
    return order[known[after - (labels[known[after]] != labels)]]


def _draw_margins(ax: Axes, tree: Hierarchy, order: np.ndarray) -> None:
    """Colour bars and dendrograms, above the matrix and to its left."""
    n = len(order)
    near, far, edge = n - n * np.array([MATRIX + 0.005, BAR, 0.995]) / MATRIX
    bar = style.colours(tree.n_leaves)[tree.labels[style.evenly(order, MOST_SHOWN)]]
    ax.imshow(bar[None], extent=(0, n, near, far), interpolation="nearest")
    ax.imshow(bar[:, None], extent=(far, near, n, 0), interpolation="nearest")

    nodes, sizes = level_with_sizes(tree, min(tree.n_leaves, MOST_BRANCHES))
    lines, foot = branches(tree, nodes, np.cumsum(sizes) - sizes / 2)
    if len(lines):
        lines[..., 1] = np.interp(lines[..., 1], [lines[..., 1].min(), foot], [edge, far])
        width = 1.0 if tree.n_leaves <= MOST_NAMED else 0.5
        both = [*lines, *lines[..., ::-1]]
        ax.add_collection(LineCollection(both, colors=style.INK, linewidths=width))


def _exemplars_to_name(tree: Hierarchy) -> tuple[np.ndarray, np.ndarray]:
    """The middles and the exemplars of the largest clusters whose names fit."""
    leaves, sizes = level_with_sizes(tree, tree.n_leaves)
    middles, room = np.cumsum(sizes) - sizes / 2, 1.3 * len(tree.labels) / MOST_NAMED
    named: list[int] = []
    for place in np.argsort(-sizes, kind="stable")[: 4 * MOST_NAMED]:
        if (abs(middles[named] - middles[place]) > room).all():
            named.append(place)
    return middles[named], tree.exemplars[leaves[named]]
