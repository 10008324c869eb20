"""A table's heatmap, ordered to show its boxes."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PatchCollection
from matplotlib.colors import CenteredNorm
from matplotlib.patches import Patch, Rectangle
from sklearn.utils.validation import check_is_fitted

from gpuap.arrays import is_sparse, to_host
from gpuap.boxes import BoxClustering
from gpuap.boxes.inputs import as_matrix, check_layout
from gpuap.boxes.table import cut
from gpuap.plot.style import axes, evenly, text

MOST_SHOWN = 1000  # rows, and columns: more would not get a pixel each
MOST_NAMED = 40
SLIVER = 0.015  # a piece of a box that spans less of an axis is not outlined
# These stand out on red, white and blue.
COLOURS = ["#000000", "#009e73", "#e69f00", "#9b30d9", "#00b7d4", "#ff5fb0", "#8c564b", "#9aad00"]


def boxes(model: BoxClustering, X: Any, ax: Axes | None = None) -> Axes:
    """Draw the table X that `model` was fitted to, with each box's rows and columns together.

    White is the intercept, and grey a missing cell. The first eight boxes are outlined; where boxes
    overlap, the later ones come in pieces. Of a large table, an even sample is drawn.
    """
    check_is_fitted(model)
    check_layout(X, model.row_names_, model.column_names_)
    rows, columns = _order(model.rows_), _order(model.columns_)
    cells = to_host(cut(as_matrix(X), rows, columns))
    cells = cells.toarray() if is_sparse(cells) else cells

    ax = axes(ax, 9, 6)
    # A few outliers must not bleach the rest, nor a sparse table's zeros hide its boxes.
    reach = np.nanquantile(abs(cells - model.intercept_), 0.99)
    reach = max(reach, abs(model.intensities_[:1]).sum()) or 1.0
    colours = colormaps["RdBu_r"].with_extremes(bad="0.6")
    image = ax.imshow(cells, colours, CenteredNorm(model.intercept_, reach), aspect="auto")
    ax.figure.colorbar(image, ax=ax)

    legend = []
    for i, colour in enumerate(COLOURS[: model.n_boxes_]):
        pieces = product(_runs(model.rows_[i, rows]), _runs(model.columns_[i, columns]))
        outlines = [Rectangle((x, y), width, height) for (y, height), (x, width) in pieces]
        style: dict[str, Any] = {"edgecolor": colour, "facecolor": "none", "linewidth": 1.8}
        ax.add_collection(PatchCollection(outlines, clip_on=False, zorder=3, **style))
        label = f"Box {i}: {model.intensities_[i]:+.3g}, {model.contributions_[i]:.0%}"
        legend.append(Patch(label=label, **style))
    if legend:
        above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1, 1, 0)}
        ax.legend(handles=legend, mode="expand", ncols=3, fontsize="small", frameon=False, **above)
    _label(ax.yaxis, model.row_names_, rows, "rows", rotation=0)
    _label(ax.xaxis, model.column_names_, columns, "columns", rotation=90)
    return ax


def _order(members: np.ndarray) -> np.ndarray:
    """The rows to draw, sorted by the Gray code of their boxes, which halves the boxes' pieces."""
    n = members.shape[1]
    order = np.lexsort([np.arange(n), *~np.logical_xor.accumulate(members)[::-1]])
    if n <= MOST_SHOWN:
        return order
    # Rows in no box get a third of the room at most, or a sparse table's boxes would vanish.
    boxed = members.sum(axis=0)[order] > 0
    n_boxed = min(int(boxed.sum()), MOST_SHOWN * 2 // 3)
    kept = np.zeros(n, dtype=bool)
    for part, room in (boxed, n_boxed), (~boxed, n_boxed // 2 + 1 if n_boxed else MOST_SHOWN):
        kept[evenly(np.flatnonzero(part), room)] = True
    return order[kept]


def _runs(members: np.ndarray) -> list[tuple[float, int]]:
    """The near edge and the length of each run of members, but for slivers."""
    starts, ends = np.flatnonzero(np.diff(members, prepend=False, append=False)).reshape(-1, 2).T
    least = min(SLIVER * len(members), (ends - starts).max(initial=0))
    return [(a - 0.5, b - a) for a, b in zip(starts, ends, strict=True) if b - a >= least]


def _label(axis: Axis, names: pd.Index, shown: np.ndarray, what: str, rotation: int) -> None:
    if len(shown) <= MOST_NAMED:
        labels = [text(name) for name in names[shown]]
        axis.set_ticks(range(len(shown)), labels, rotation=rotation)
    else:
        axis.set_ticks([])
    if len(shown) > MOST_NAMED or len(shown) < len(names):
        sample = f"{len(shown):,} of " if len(shown) < len(names) else ""
        axis.set_label_text(f"{sample}{len(names):,} {what}")
