"""A fitted model in terms of the user's rows."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from gpuap.cli.files.table import TEXT, name_columns, unused
from gpuap.cli.files.writing import Columns, input_columns
from gpuap.cli.problems.columns import RESULTS
from gpuap.cli.problems.job import Job
from gpuap.cli.wording import count, listing
from gpuap.report.text import printable

MOST_CLUSTERS, MOST_CLASSES = 20, 10  # in a printed cross-table


def carried_columns(job: Job, path: str, labels_only: bool) -> Columns:
    """The input's columns that go into the output."""
    table, named = job.roles.table, job.roles.named
    keys = [named[role] for role in ("id", "text") if role in named]
    if labels_only:
        columns = {name: table.columns[name] for name in keys} or {"row": job.roles.ids()}
    else:
        columns = input_columns(table, keys, path)
    # The result's own names stay the same for every input, and an input's columns are all kept.
    return {
        unused(f"{name}_input", columns) if name.lower() in RESULTS else name: cells
        for name, cells in columns.items()
    }


def result_columns(job: Job, model: Any) -> Columns:
    """Each row's cluster, exemplar and similarity, which are empty if it was left out."""
    exemplars, similarities = model.cluster_centers_indices_, model.similarities_ + 0.0
    if "text" in job.roles.named:
        similarities[exemplars] = 1.0
    points = pa.array(job.points, mask=job.points < 0)
    values = model.labels_, job.names[exemplars][model.labels_], similarities
    return {name: _array(cells).take(points) for name, cells in zip(RESULTS, values, strict=True)}


def as_columns(frame: pd.DataFrame) -> Columns:
    names = name_columns([str(frame.index.name), *map(str, frame.columns)])
    values = [frame.index, *(cells for _, cells in frame.items())]
    return {name: _array(cells.to_numpy()) for name, cells in zip(names, values, strict=True)}


def _array(values: np.ndarray) -> pa.Array:
    return pa.array(values, TEXT if values.dtype == object else None, from_pandas=True)


def coordinates(job: Job) -> Any:
    """The points under their columns' names, or None to let the picture lay them out."""
    features = job.roles.features
    return pd.DataFrame(job.X, columns=features) if len(features) == job.X.shape[1] else None


def crosstab(job: Job, model: Any) -> pd.DataFrame:
    """The clusters against the known classes, with those that are unknown under "(unknown)"."""
    table = model.crosstab(job.classes)
    table.columns = ["(unknown)" if pd.isna(name) else name for name in table.columns]
    return table


def agreement(job: Job, model: Any, table: pd.DataFrame) -> dict[str, float]:
    """How well the clusters match the classes, over the rows whose class is known."""
    from sklearn.metrics import adjusted_rand_score

    known, counts = ~pd.isna(job.classes), table.drop(columns="(unknown)", errors="ignore")
    classes = pd.factorize(np.asarray(job.classes)[known])[0]
    return {
        "purity": float(counts.max(axis=1).sum() / counts.to_numpy().sum()),
        "adjusted_rand_index": float(adjusted_rand_score(classes, model.labels_[known])),
    }


def render_crosstab(table: pd.DataFrame, title: str, scores: dict[str, float]) -> Group:
    """The largest clusters' rows. With many classes, each row lists only its commonest."""
    headline = Text.assemble(
        (f"Clusters against {printable(title)}", "bold"),
        f": {scores['purity']:.1%} are in their cluster's commonest class. ",
        f"Adjusted Rand index {scores['adjusted_rand_index']:.3f}.",
    )
    is_wide, is_long = table.shape[1] > MOST_CLASSES, len(table) > MOST_CLUSTERS
    shown = table.loc[table.sum(axis=1).nlargest(MOST_CLUSTERS).index] if is_long else table
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    grid.add_column("Cluster", justify="right")
    for name in ["Classes"] if is_wide else table.columns:
        grid.add_column(
            Text(printable(name)), justify="left" if is_wide else "right", overflow="fold"
        )
    for label, row in shown.iterrows():
        if is_wide:
            ranked = row[row > 0].sort_values(ascending=False, kind="stable")
            cells = [Text(printable(listing([f"{c} ({n:,g})" for c, n in ranked.items()], 6)))]
        else:
            cells = [Text(f"{n:,.10g}", "" if n else "dim") for n in row]
        grid.add_row(str(label), *cells)
    if not (is_wide or is_long):
        return Group(headline, "", grid)
    rest = f"--crosstab FILE writes the whole table, of {count(len(table), 'cluster')}."
    return Group(headline, "", grid, Text(rest, "dim"))
