"""Clusters in colour, each member joined to its exemplar."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke

from gpuap.plot import style
from gpuap.plot.layout import Layout, lay_out
from gpuap.report.result import Result

MOST_DRAWN = 60_000  # members, over all panels
MOST_NAMED = 40
LETTER = np.array([0.012, 0.035])  # about the size of one, as shares of the axes


def clusters(
    model: Any, X: Any = None, ax: Axes | None = None, *, names: Any = None, max_features: int = 8
) -> Axes:
    """Draw the clusters in colour, with each member joined to its boxed exemplar.

    X gives the points' coordinates, and is by default the data of the fit. Three to `max_features`
    features make a scatter matrix, whose panels are `ax.child_axes`. More features, objects and
    matrices are projected onto a plane, and a graph becomes a star for each of its largest
    clusters. Of very many members, a sample is drawn.
    """
    result, layout = Result(model, names), lay_out(model, X, max_features)
    n, width = layout.points.shape
    if width == 1:
        points = np.column_stack([layout.points, result.labels])
        layout = Layout(points, [*layout.axis_names, "Cluster"])
    budget = MOST_DRAWN // max(1, width * (width - 1) // 2)
    placed = np.flatnonzero(~np.isnan(layout.points[:, 0]))
    members = np.random.default_rng(0).permutation(placed)[:budget]  # so that none is on top

    ax = style.axes(ax, 10 if layout.is_map else 8, 6.5 if width <= 2 else 7.5)
    if width > 2:
        _draw_matrix(ax, layout, result, members)
    else:
        _draw(ax, layout, result, members, scale=1)
        ax.set(**dict(zip(("xlabel", "ylabel"), layout.axis_names, strict=False)))
        if layout.to_scale:
            ax.set_aspect("equal", adjustable="box" if layout.is_map else "datalim")
        if not layout.axis_names:
            ax.set_axis_off()
        _name_exemplars(ax, layout.points, result)
    count = len(result.exemplars)
    sample = f" ({len(members):,} shown)" if len(members) < n else ""
    ax.set_title(f"{count:,} cluster{'s' * (count > 1)} of {n:,} point{'s' * (n > 1)}{sample}")
    return ax


def _draw(ax: Axes, layout: Layout, result: Result, members: np.ndarray, scale: float) -> None:
    """One panel, whose side is `scale` times the picture's."""
    xy = layout.points
    palette, labels = style.colours(len(result.exemplars)), result.labels[members]
    area = np.clip(6000 * scale / len(members), 0.8, 24 * scale)
    look: dict[str, Any] = {"rasterized": len(members) > 2000}
    spokes = np.stack([xy[members], xy[result.exemplars[labels]]], axis=1)
    if layout.is_map:  # the short way, which may be off the edge
        spokes[:, :, 0] = np.unwrap(spokes[:, :, 0], period=360)
    alpha = np.interp(np.log10(len(members) / scale), [2, 4.5], [0.6, 0.15])
    width = np.interp(area, [1, 24], [0.3, 0.8])
    lines = LineCollection([*spokes], colors=palette[labels], alpha=alpha, linewidths=width, **look)
    ax.add_collection(lines, autolim=False)
    x, y = xy.T
    ax.scatter(x[members], y[members], area, palette[labels], linewidths=0, zorder=2, **look)
    box = np.clip(3000 * scale / np.isfinite(x[result.exemplars]).sum(), 4, 70 * scale)
    edge: dict[str, Any] = {"edgecolors": "black", "linewidths": np.sqrt(box) / 7}
    ax.scatter(x[result.exemplars], y[result.exemplars], box, palette, marker="s", zorder=3, **edge)


def _draw_matrix(ax: Axes, layout: Layout, result: Result, members: np.ndarray) -> None:
    """A panel for each pair of features, in a triangle."""
    side = len(layout.axis_names) - 1
    ax.set_axis_off()
    for row, column in zip(*np.tril_indices(side), strict=True):
        panel = ax.inset_axes(tuple(np.array([column, side - 1 - row, 0.95, 0.95]) / side))
        pair = layout._replace(points=layout.points[:, [column, row + 1]])
        _draw(panel, pair, result, members, scale=1.5 / side)
        panel.tick_params(labelbottom=row == side - 1, labelleft=column == 0, labelsize="small")
        panel.locator_params(nbins=4 if side < 5 else 2)
        size = "medium" if side < 5 else "x-small"
        if row == side - 1:
            panel.set_xlabel(layout.axis_names[column], size=size)
        if column == 0:
            panel.set_ylabel(layout.axis_names[row + 1], size=size)


def _name_exemplars(ax: Axes, xy: np.ndarray, result: Result) -> None:
    """Name the exemplars of the largest clusters, where their names do not run into each other."""
    by_size = result.exemplars[np.argsort(-result.cluster_weights, kind="stable")]
    if len(by_size) > MOST_NAMED and not isinstance(result.names[0], str):
        return  # numbers would tell too little for the room they take
    by_size = by_size[np.isfinite(xy[by_size, 0])]
    extent = np.nanmax(xy, axis=0) - np.nanmin(xy, axis=0)
    if ax.get_aspect() == 1:
        extent[:] = extent.max()
    places, reaches = np.empty((2, 0, 2))
    halo = [withStroke(linewidth=2.5, foreground="white")]
    look: dict[str, Any] = {"ha": "center", "size": "small", "path_effects": halo, "zorder": 4}
    for row in by_size[: 10 * MOST_NAMED]:
        name = style.text(result.names[row])
        reach = LETTER * extent * [len(name) + 1, 1] / 2
        if len(places) < MOST_NAMED and not (abs(places - xy[row]) <= reaches + reach).all(1).any():
            ax.annotate(name, tuple(xy[row]), (0, 6), textcoords="offset points", **look)
            places, reaches = np.vstack([places, xy[row]]), np.vstack([reaches, reach])
