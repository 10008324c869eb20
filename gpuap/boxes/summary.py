"""A fitted model as a table to read."""

from dataclasses import dataclass
from typing import Any

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from gpuap.report.text import Readable, listed
lazy from gpuap.boxes.estimator import BoxClustering


@dataclass(repr=False)
class Summary(Readable):
    """The boxes of a fit. Print it, with or without rich, or take `as_dict`."""

    model: BoxClustering
    max_names: int | None

    def as_dict(self) -> dict[str, Any]:
        """Everything, with every name, as plain values that `json.dumps` takes."""
        model = self.model
        boxes = []
        for i in range(model.n_boxes_):
            rows, columns = ([_plain(name) for name in names] for names in model.get_names(i))
            boxes.append(
                {
                    "box": i,
                    "intensity": float(model.intensities_[i]),
                    "contribution": float(model.contributions_[i]),
                    "rows": rows,
                    "columns": columns,
                }
            )
        return {
            "n_rows": len(model.row_names_),
            "n_columns": len(model.column_names_),
            "n_boxes": model.n_boxes_,
            "intercept": model.intercept_,
            "unexplained": model.unexplained_,
            "boxes": boxes,
        }

    def __rich__(self) -> Group:
        model = self.model
        shape = f"{len(model.row_names_):,} x {len(model.column_names_):,}"
        count = {0: "No boxes", 1: "1 box"}.get(model.n_boxes_, f"{model.n_boxes_} boxes")
        scale = abs(model.intensities_).max(initial=0.0)
        intercept = model.intercept_ if abs(model.intercept_) > 1e-12 * scale else 0.0
        headline = Text.assemble(
            (count, "bold"),
            f" in a {shape} table: {1 - model.unexplained_:.1%} of the sum of squares explained.",
            f" Intercept {intercept:.4g}." if model.fit_intercept else "",
        )
        if not model.n_boxes_:
            hint = "Nothing stands out from noise. Ask for a number of boxes to see the best ones."
            return Group(headline, Text(hint)) if model.n_boxes == "auto" else Group(headline)

        table = Table(box=box.HORIZONTALS, show_lines=True, show_edge=False, pad_edge=False)
        for title in "Box", "Intensity", "Share":
            table.add_column(title, justify="right", no_wrap=True)
        for title in "Rows", "Columns":
            table.add_column(title, overflow="fold")
        for i, intensity in enumerate(model.intensities_):
            table.add_row(
                str(i),
                Text(f"{intensity:+.3g}", "red" if intensity > 0 else "blue"),
                f"{model.contributions_[i]:.1%}",
                *map(self._members, model.get_names(i)),
            )
        return Group(headline, "", table)

    def _members(self, names: list) -> Text:
        return Text.assemble((f"({len(names):,}) ", "bold"), listed(names, self.max_names))


def _plain(name: object) -> int | str:
    return name if isinstance(name, int) else str(name)
