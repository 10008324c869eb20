"""Similarities given as a square table."""

import numpy as np
import pyarrow as pa

from gpuap.cli.files import numbers
from gpuap.cli.files.table import Table, fold


def is_square(table: Table) -> bool:
    """Whether the table is a square of values, with or without a first column of names."""
    rows, names = len(table), list(table.columns)
    if len(names) == rows + 1:
        first = table.text(names[0])
        if table.has_header and set(map(fold, first.to_pylist())) == set(map(fold, names[1:])):
            return True
        return rows > 2 or (rows == 2 and table.is_numeric(names[1]) > table.is_numeric(names[0]))
    if len(names) == rows == 3:  # three edges, unless the first two columns are no points
        if not all(map(table.is_numeric, names)):
            return False
        S = np.column_stack([table.values(name) for name in names])
        return bool((S == S.T).all() or not ((S[:, :2] % 1 == 0) & (S[:, :2] >= 0)).all())
    return len(names) == rows


def read_square(
    table: Table, absent: float, undirected: bool, skip: bool
) -> tuple[np.ndarray, pa.Array | None]:
    """The values, and the points' names if it has any. `absent` is the value for no link."""
    columns = list(table.columns)
    if len(columns) > len(table):
        ids = table.text(columns.pop(0))
        columns = _in_order_of(ids.to_pylist(), columns, table)
    else:
        ids = pa.array(columns, pa.large_string()) if table.has_header else None
    S = np.column_stack([table.values(name) for name in columns]).astype(float, copy=False)
    np.fill_diagonal(S, 0)
    for k in np.flatnonzero((np.isnan(S) | (-absent == S)).any(axis=0)):
        blank = numbers.missing(table.text(columns[k]))
        excused = blank & (skip | (undirected & ~np.isnan(S[k])))
        fix = (
            "Correct it, or pass --undirected to mirror a triangle, or --skip-incomplete to take "
            "empty cells for no link."
        )
        bad = (np.isnan(S[:, k]) & ~excused) | (S[:, k] == -absent)
        table.refuse(columns[k], bad, "a finite number", fix)
    S[np.isnan(S)] = absent
    return S, ids


def _in_order_of(ids: list[str], columns: list[str], table: Table) -> list[str]:
    """The columns in the order of the rows with their names."""
    for spell in str, fold:
        by_name = {spell(name): name for name in columns}
        if len(by_name) == len(ids) and by_name.keys() == set(map(spell, ids)):
            return [by_name[spell(name)] for name in ids]
    # Names may be spelled otherwise, as R does to columns, but must not be in another order.
    places = {name: place for place, name in enumerate(columns)}
    for row, name in enumerate(ids):
        if ids.count(name) == 1 and places.get(name, row) != row and not name.isdecimal():
            raise ValueError(
                f"{table.source}: '{name}' names row {row + 1} but column {places[name] + 1}, and "
                "the other names differ too. Give the rows and the columns the same names."
            )
    return columns
