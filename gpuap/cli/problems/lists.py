"""The files that go with a matrix or an edge list: its points' ids, and their preferences."""

import re
from argparse import Namespace
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuap.cli.files.delimited import WHOLE_LINES
from gpuap.cli.files.layout import Hints
from gpuap.cli.files.reading import read_table
from gpuap.cli.files.table import TEXT, Table, fold
from gpuap.cli.problems.columns import Roles, name_roles
from gpuap.cli.problems.flags import flag
from gpuap.cli.wording import count

is_list_title = re.compile(r"(.* )?(id|name|node|point|label|gene|protein)s?").fullmatch


def listed_points(ids: pa.Array | None, n: int, source: str) -> Roles:
    """The table of points that have nothing but names, or else numbers from 1."""
    if ids is None:
        return Roles(Table(source, {"row": pa.array(np.arange(1, n + 1))}))
    return Roles(Table(source, {"id": ids}), {"id": "id"})


def points_of_matrix(
    n: int, ids: pa.Array | None, options: Namespace, wanted: dict[str, str]
) -> Roles:
    """The table of a matrix's n rows: the one that --ids names, if any."""
    if not options.ids:
        require_table_for(wanted)
        return listed_points(ids, n, options.file)
    roles = read_ids(
        options.ids,
        wanted,
        options.encoding,
        lambda ids: len(ids) == n + 1 and bool(is_list_title(fold(ids[0].as_py()))),
    )
    if len(roles.table) != n:
        raise ValueError(
            f"{options.ids} lists {count(len(roles.table), 'point')}, but {options.file} has "
            f"{count(n, 'row')}. Give one id a line, or name a table's --id column."
        )
    return roles


def require_table_for(wanted: dict[str, str]) -> None:
    """Refuse flags that name columns, when there is no table of the points to have them."""
    if wanted:
        raise ValueError(
            f"{flag(min(wanted))} names a column in a table of points. Give one with --ids FILE."
        )


def read_ids(
    path: str, wanted: dict[str, str], encoding: str | None, is_title: Callable[[pa.Array], bool]
) -> Roles:
    """One id a line, or a table of points if flags name columns. `is_title` judges a list's top."""
    if wanted:
        table = read_table(
            path, Hints(encoding=encoding, names=[*wanted.values()], has_phrases=True)
        )
        return name_roles(table, {"id": next(iter(table.columns))} | wanted)
    hints = Hints(encoding=encoding, separator=WHOLE_LINES, header=False, skip_rows=0)
    table = read_table(path, hints)
    ids = table.text(next(iter(table.columns)))
    return listed_points(ids[1:] if is_title(ids) else ids, len(ids), path)


def has_title(ids: pa.Array, known: pa.Array) -> bool:
    """Whether a list of the points of an edge list starts with a header."""
    top = ids[0].as_py()
    return bool(is_list_title(fold(top))) and pc.index(known, top).as_py() < 0


def require_distinct(roles: Roles) -> None:
    counts = roles.ids().value_counts()
    if len(counts) < len(roles.table):
        repeated = counts.field("values")[int(np.argmax(counts.field("counts")))]
        raise ValueError(f"{roles.table.source} lists '{repeated}' more than once. Keep one.")


def read_preferences(path: str) -> tuple[pa.Array | None, np.ndarray]:
    """The ids, if the file has any, and the preferences."""
    table = read_table(path, Hints())
    *ids, column = table.columns
    if len(ids) > 1:
        raise ValueError(f"{path} must hold one preference a line, or an id and a preference.")
    values = table.values(column)
    table.refuse(column, np.isnan(values), "a number", "Give every point a preference.")
    return table.text(ids[0]) if ids else None, values


def match_preferences(
    ids: pa.Array | None, values: np.ndarray, roles: Roles, path: str
) -> np.ndarray:
    """The preferences in the order of the points."""
    points = roles.ids().cast(TEXT)
    if ids is None:
        if len(values) != len(points):
            raise ValueError(
                f"{path} has {count(len(values), 'preference')} for {count(len(points), 'point')}. "
                "Give one for each point."
            )
        return values
    require_distinct(listed_points(ids, len(ids), path))
    places = pc.index_in(points, ids)
    if places.null_count:
        raise ValueError(f"{path} has no preference for '{points.filter(places.is_null())[0]}'.")
    return values[np.asarray(places)]
