"""A fitted model as a few figures and a table of its clusters."""

import math
from typing import Any

import numpy as np
from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from gpuap.arrays import to_host
from gpuap.report.result import Result
from gpuap.report.text import Readable, listed, printable

LONGEST_NAME = 40


class Summary(Readable):
    """The figures of a fit. Print it, with or without rich, or take `as_dict`."""

    def __init__(
        self, model: Any, names: Any, max_clusters: int | None, max_members: int | None
    ) -> None:
        for name, limit in ("max_clusters", max_clusters), ("max_members", max_members):
            if limit is not None and not (isinstance(limit, int | np.integer) and limit >= 1):
                raise ValueError(f"{name} must be None or a whole number from 1, not {limit!r}.")
        self._result = result = Result(model, names)
        self._max_clusters, self._max_members = max_clusters, max_members
        self._figures = {
            "samples": len(result.labels),
            "n_clusters": len(result.exemplars),
            "iterations": model.n_iter_,
            "converged": model.converged_,
            "damping": model.damping_,
            "backend": model.backend_,
            "preference": to_host(model.preference_),
            "sum_similarities": model.sum_similarities_,
            "sum_preferences": model.sum_preferences_,
            "net_similarity": model.net_similarity_,
        }

    def as_dict(self) -> dict[str, Any]:
        """Every figure, cluster and member, ready for JSON. NaN and infinity become None."""
        result = self._result
        clusters = [
            {
                "cluster": label,
                "exemplar": result.names[result.exemplars[label]],
                "size": len(rows),
                **({"weight": result.cluster_weights[label]} if result.is_weighted else {}),
                "mean_similarity": result.mean_similarities[label],
                "members": result.names[rows],
            }
            for label, rows in enumerate(result.members())
        ]
        return _for_json({**self._figures, "clusters": clusters})

    def __rich__(self) -> Group:
        return Group(self._headline(), "", self._sums(), "", *self._clusters())

    def _headline(self) -> Text:
        figures = self._figures
        iterations = _count(figures["iterations"], "iteration")
        return Text.assemble(
            (_count(figures["n_clusters"], "cluster"), "bold"),
            f" of {_count(figures['samples'], 'sample')}. ",
            f"Converged in {iterations}."
            if figures["converged"]
            else (f"Did not converge in {iterations}.", "yellow"),
        )

    def _sums(self) -> Table:
        figures, table = self._figures, Table.grid(padding=(0, 2))
        table.add_column()
        table.add_column(justify="right", style="cyan")
        low, high = np.min(figures["preference"]), np.max(figures["preference"])
        table.add_row("Preference", " to ".join(map(_number, np.unique([low, high]))))
        table.add_row("Sum of similarities", _number(figures["sum_similarities"]))
        table.add_row("Sum of preferences", _number(figures["sum_preferences"]))
        table.add_row("Net similarity", Text(_number(figures["net_similarity"]), "bold"))
        return table

    def _clusters(self) -> list[Table | Text]:
        result, members = self._result, self._result.members()
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        table.add_column("Cluster", justify="right", no_wrap=True)
        table.add_column("Exemplar", style="bold", overflow="fold")
        for title in "Size", *["Weight"] * result.is_weighted, "Mean similarity":
            table.add_column(title, justify="right", no_wrap=True)
        table.add_column("Members", overflow="fold")

        by_size = np.argsort(-result.cluster_weights, kind="stable")
        shown = by_size[: self._max_clusters]
        rest = result.sizes[by_size[len(shown) :]]
        for label in shown if len(rest) else np.sort(shown):
            mean = result.mean_similarities[label]
            table.add_row(
                str(label),
                Text(printable(result.names[result.exemplars[label]], LONGEST_NAME)),
                f"{result.sizes[label]:,}",
                *[_number(result.cluster_weights[label])] * result.is_weighted,
                "" if np.isnan(mean) else _number(mean, digits=4),
                self._members(members[label]),
            )
        if not len(rest):
            return [table]
        left_out = f"{_count(len(rest), 'more cluster')}, with {_count(rest.sum(), 'sample')}"
        return [table, Text(f"These are the largest. Not shown: {left_out}.", "dim")]

    def _members(self, rows: np.ndarray) -> Text:
        return listed(self._result.names[rows].tolist(), self._max_members, LONGEST_NAME)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _number(value: float, digits: int = 7) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:,.{digits}g}"


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.number | np.bool_):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
