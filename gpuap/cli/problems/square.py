"""Similarities given as a square table."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpuap.cli.files import numbers
from gpuap.cli.files.table import TEXT, Table, fold


class Square(NamedTuple):
    id_column: str | None
    columns: list[str]  # of the values, in the order of the rows


def find_square(table: Table) -> Square | None:
    """The table's square of values, or None if it is no such table."""
    rows, names = len(table), list(table.columns)
    if len(names) > rows and table.has_header and (named := _named_square(table)):
        return named
    if len(names) == rows + 1:
        if rows == 2 and table.is_numeric(names[1]) <= table.is_numeric(names[0]):
            return None  # two edges
        _require_same_order(table.text(names[0]).to_pylist(), names[1:], table.source)
        return Square(names[0], names[1:])
    if len(names) != rows or (rows == 3 and _may_be_edges(table)):
        return None
    return Square(None, names)


def _named_square(table: Table) -> Square | None:
    """The square whose rows are named as its columns are, in any order."""
    for spell in str, fold:
        by_name = {spell(name): name for name in table.columns}
        for column in table.columns:
            if spell(table.text(column)[0].as_py()) in by_name:
                found = [
                    by_name.get(spell(name), column) for name in table.text(column).to_pylist()
                ]
                others = table.columns.keys() - {column, *found}
                if len({column, *found}) > len(found) and not any(map(table.is_numeric, others)):
                    return Square(column, found)
    return None


def _require_same_order(rows: list[str], columns: list[str], source: str) -> None:
    """Names may be spelled otherwise, as R does to columns, but must not be in another order."""
    places = {name: place for place, name in enumerate(columns)}
    for row, name in enumerate(rows):
        if places.get(name, row) != row and not name.isdecimal() and rows.count(name) == 1:
            raise ValueError(
                f"{source}: '{name}' names row {row + 1} but column {places[name] + 1}, and other "
                "names differ. Give the rows and the columns the same names."
            )


def _may_be_edges(table: Table) -> bool:
    """Whether three rows of three cells start with two points, and are no symmetric matrix."""
    if not all(map(table.is_numeric, table.columns)):
        return True
    S = np.column_stack([table.values(name) for name in table.columns])
    return bool((S != S.T).any() and (S[:, :2] % 1 == 0).all() and (S[:, :2] >= 0).all())


def read_square(
    table: Table, square: Square, absent: float, undirected: bool, skip: bool
) -> tuple[np.ndarray, pa.Array | None]:
    """The values, and the points' names if it has any. `absent` is the value for no link."""
    S = np.column_stack([table.values(name) for name in square.columns]).astype(float, copy=False)
    np.fill_diagonal(S, 0)
    for k in np.flatnonzero((np.isnan(S) | (-absent == S)).any(axis=0)):
        blank = numbers.missing(table.text(square.columns[k]))
        excused = blank & (skip | (undirected & ~np.isnan(S[k])))
        fix = (
            "Correct it, or pass --undirected to mirror a triangle, or --skip-incomplete to take "
            "empty cells for no link."
        )
        bad = (np.isnan(S[:, k]) & ~excused) | (S[:, k] == -absent)
        table.refuse(square.columns[k], bad, "a finite number", fix)
    S[np.isnan(S)] = absent
    if square.id_column is not None:
        return S, table.text(square.id_column)
    return S, pa.array(square.columns, TEXT) if table.has_header else None
