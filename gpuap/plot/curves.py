"""How a fit went, and how the preference changes it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from gpuap.plot import style

SUMS = {
    "net_similarity": "Net similarity",
    "sum_similarities": "Sum of similarities",
    "sum_preferences": "Sum of preferences",
}
WIDE_RANGE = 30  # a ratio of largest to smallest that calls for a log scale


def trace(model: Any, ax: Axes | None = None, *, sums: bool = False) -> Axes:
    """Draw the number of exemplars in each iteration or, with `sums`, the three sums.

    Dots at the end show the result, after refining and polishing.
    """
    table = model.trace(sums=sums)
    ax = style.axes(ax, 7, 4)
    count = len(model.cluster_centers_indices_)
    results = {name: getattr(model, f"{name}_") for name in SUMS}
    for name, result in (results if sums else {"exemplars": count}).items():
        (line,) = ax.plot(table[name], drawstyle="steps-post", label=SUMS.get(name))
        ax.plot(len(table), result, "o", color=line.get_color(), clip_on=False)
    if sums:
        ax.legend(frameon=False)
        _zoom(ax, table[list(SUMS)].to_numpy(), list(results.values()))
    else:
        _count_scale(ax, table["exemplars"], count)
    outcome = "Converged" if model.converged_ else "Did not converge"
    ax.set(xlabel="Iteration", ylabel="Similarity" if sums else "Exemplars")
    ax.set_title(f"{outcome} at damping {model.damping_:g}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def path(table: Any, ax: Axes | None = None) -> Axes:
    """Draw the number of clusters at each preference, from the table of `preference_path`."""
    if not {"preference", "clusters", "converged"} <= set(getattr(table, "columns", ())):
        raise ValueError("plot.path draws the table that gpuap.preference_path returns.")
    table = table.sort_values("preference")
    ax = style.axes(ax, 7, 4)
    (line,) = ax.plot(table["preference"], table["clusters"], "o-")
    if len(failed := table[~table["converged"]]):
        hollow: dict[str, Any] = {"color": line.get_color(), "markerfacecolor": "white"}
        ax.plot(failed["preference"], failed["clusters"], "o", label="Did not converge", **hollow)
        ax.legend(frameon=False)
    if len(table) <= 25:
        for preference, count in zip(table["preference"], table["clusters"], strict=True):
            offset: dict[str, Any] = {"xytext": (-3, 5), "textcoords": "offset points"}
            ax.annotate(f"{count:,}", (preference, count), ha="right", size="small", **offset)
    sizes = table["preference"].abs()
    if (table["preference"] < 0).all() and sizes.max() > WIDE_RANGE * sizes.min():
        ax.set_xscale("symlog", linthresh=sizes.min() / 10)
    _count_scale(ax, table["clusters"], table["clusters"].min())
    ax.margins(0.08)
    ax.set(xlabel="Preference", ylabel="Clusters")
    return ax


def _count_scale(ax: Axes, counts: Any, least: int) -> None:
    """Whole numbers, on a log scale if `least` would be lost beside the highest."""
    if counts.max() > WIDE_RANGE * max(3, least):
        ax.set_yscale("symlog", linthresh=1, linscale=0.3)
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.yaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _zoom(ax: Axes, sums: np.ndarray, results: list[float]) -> None:
    """Leave out the first iterations' far lower sums, which would flatten the rest."""
    low, high = min(results), max(results)
    reach = max(high - low, abs(low))
    if (sums < low - 2 * reach).any():
        ax.set_ylim(low - reach, np.nanmax(sums, initial=high) + reach / 10)
