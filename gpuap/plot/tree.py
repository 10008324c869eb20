"""The dendrogram."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from gpuap.hierarchy import Hierarchy
from gpuap.plot import style
from gpuap.plot.sketch import sketch

MOST_NAMED = 150


def dendrogram(
    hierarchy: Any, ax: Axes | None = None, *, names: Any = None, max_leaves: int | None = 50
) -> Axes:
    """Draw a `Hierarchy`, or that of a fitted model, against an axis of similarity.

    Each leaf shows its exemplar, and its size in brackets. Of a larger tree, the top is drawn, from
    the level with `max_leaves` clusters. None draws all of it. The tree of a large model is
    estimated from a sample, as the title then says; that of a `Hierarchy` never is.
    """
    if max_leaves is not None and not (isinstance(max_leaves, int | np.integer) and max_leaves > 0):
        raise ValueError(f"max_leaves must be None or a whole number from 1, not {max_leaves!r}.")
    tree, names, notes = sketch(hierarchy, names)
    count = min(tree.n_leaves, max_leaves or tree.n_leaves)
    leaves, sizes = level_with_sizes(tree, count)
    ax = style.axes(ax, np.clip(2 + count / 6, 6, 24), 5)

    lines, foot = branches(tree, leaves, np.arange(count))
    ax.add_collection(LineCollection(list(lines), colors=style.INK, linewidths=1))
    if count <= MOST_NAMED:
        form = "{} ({:,})" if sizes.max() > 1 else "{}"
        labels = map(style.text, names[tree.exemplars[leaves]])
        ticks = list(map(form.format, labels, sizes, strict=True))
        ax.set_xticks(range(count), ticks, rotation=90, size="small")
    else:
        ax.set_xticks([])
    if count == tree.n_leaves <= MOST_NAMED:
        colours = style.colours(count)[leaves]
        ax.scatter(range(count), [foot] * count, c=colours, marker="s", zorder=3)
    ax.autoscale_view()
    ax.yaxis.set_inverted(True)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    ax.tick_params(axis="x", length=0)
    ax.set(xlim=(-0.7, count - 0.3), ylabel="Similarity", xlabel="Exemplar")
    if count < tree.n_leaves:
        notes.append(f"The top {count:,} of {tree.n_leaves:,} branches.")
    ax.set_title(" ".join(notes), size="medium")
    return ax


def level_with_sizes(tree: Hierarchy, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes of one level from left to right, and how many points each has."""
    nodes, labels = tree.level(count), tree.cut(count).labels
    return nodes, np.bincount(labels)[labels[tree.exemplars[nodes]]]


def branches(tree: Hierarchy, leaves: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, float]:
    """The four corners of each merge above one level's nodes, and the similarity at their foot."""
    first = tree.n_leaves - len(leaves)
    merges, heights = tree.merges[first:], tree.heights[first:]
    high, low = (heights.max(), heights.min()) if len(heights) else (0.0, 0.0)
    foot = high + 0.1 * (high - low or abs(high) or 1.0)
    x, y = np.zeros(len(tree.exemplars)), np.full(len(tree.exemplars), foot)
    x[leaves], y[tree.n_leaves + first :] = places, heights
    for node, (a, b) in enumerate(merges, tree.n_leaves + first):
        x[node] = (x[a] + x[b]) / 2
    levels = np.column_stack([y[merges[:, 0]], heights, heights, y[merges[:, 1]]])
    return np.stack([x[merges[:, [0, 0, 1, 1]]], levels], axis=-1), foot
