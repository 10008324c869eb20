"""Where a table starts in a text file or sheet, and whether it has a header."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuap.cli.files import numbers
from gpuap.cli.files.table import TEXT, Table, fold, name_columns
from gpuap.cli.wording import count, listing

HEAD_ROWS = 100  # the rows that the layout is told from
TOTALS = "(?i:(?:grand )?totals?|sum|summe|gesamt|all):?"

Row = list[str]


@dataclass
class Hints:
    """What the command line says about a file. None leaves it to the file's contents."""

    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    names: list[str] = field(default_factory=list)  # of the columns that flags ask for
    has_phrases: bool = False  # so spaces do not separate cells


@dataclass
class Layout:
    header: Row | None
    start: int  # the first row of data
    width: int
    titles: list[str]  # the first cell of each row above the table that is not blank


def find_layout(rows: list[Row], hints: Hints, source: str) -> Layout:
    """The layout of a table, from its first rows with their cells trimmed."""
    filled = [i for i, row in enumerate(rows) if any(row) and i >= (hints.skip_rows or 0)]
    if not filled:
        raise ValueError(f"{source} has no rows.")
    body = [rows[i] for i in filled if not is_comment(rows[i])] or [rows[i] for i in filled]
    width = usual_width(body)
    numeric = _numeric_columns(body, width)
    top = filled[0] if hints.skip_rows is not None else _top(rows, filled, numeric, width, hints)
    first, below = rows[top], [rows[i] for i in filled if i > top and len(rows[i]) >= width]
    if len(first) == width - 1 and any(row[width - 1] for row in below):
        as_header = ["", *first]  # R's write.table leaves out the name over the row names
    else:
        as_header = first
    has_header = hints.header
    if has_header is None:
        has_header = _is_header(as_header, below, numeric, hints)
    if has_header is None:
        raise ValueError(
            f"{source}, line {top + 1} ({listing(first, 6)}) may be the columns' names or the "
            "first row of data. Pass --header or --no-header."
        )
    titles = [next(filter(None, rows[i])) for i in filled if i < top]
    if not has_header:
        return Layout(None, top, max(width, len(first)), titles)
    width = max(width, len(as_header))
    return Layout(pad(as_header, width), top + 1, width, titles)


def is_comment(row: Row) -> bool:
    return bool(row) and (row[0].startswith(("# ", "## ", "% ", "```")) or row[0] == "#")


def usual_width(rows: list[Row]) -> int:
    """The commonest length of the later rows, which are past any title."""
    widths = [len(row) for row in rows[len(rows) // 3 :]]
    return max(set(widths), key=lambda width: (widths.count(width), width))


def pad(row: Row, width: int) -> Row:
    return row + [""] * (width - len(row))


def _numeric_columns(rows: list[Row], width: int) -> list[int]:
    later = [pad(row, width) for row in rows[(len(rows) + 2) // 3 :][-20:] or rows]
    numeric = []
    for place in range(width):
        cells = [row[place] for row in later if not numbers.is_missing(row[place])]
        if cells and 2 * sum(map(_is_value, cells)) >= len(cells):
            numeric.append(place)
    return numeric


def _is_value(cell: str) -> bool:
    return bool(numbers.looks_numeric(cell)) or cell.lower() in numbers.TRUTH


def _is_name(cell: str) -> bool:
    return not _is_value(cell) and not numbers.is_missing(cell)


def _has_names(row: Row, hints: Hints) -> bool:
    names = {fold(name) for name in hints.names if not name.isdecimal()}
    return not names.isdisjoint(map(fold, row))


def _top(rows: list[Row], filled: list[int], numeric: list[int], width: int, hints: Hints) -> int:
    """The table's first row. Titles above it are narrow, or have fewer names than its header."""

    def is_wide(row: Row) -> bool:
        cells = sum(map(bool, row))
        if is_comment(row) and len(row) != width:
            return False
        return 2 * cells >= width and (width == 1 or any(row[1:]))

    def is_data(row: Row) -> bool:
        return len(row) >= width and 2 * sum(_is_value(row[i]) for i in numeric) > len(numeric)

    if not numeric and hints.header is False:
        return filled[0]
    if not numeric:
        wide = [i for i in filled if is_wide(rows[i])] or filled
        return next((i for i in wide if _has_names(rows[i], hints)), wide[0])
    data = next((i for i in filled if is_data(rows[i])), filled[-1] + 1)
    above = [i for i in filled if i < data and is_wide(rows[i])]
    if not above:
        return min(data, filled[-1])
    names = {i: sum(map(_is_name, rows[i][:width])) for i in above}
    best = [i for i in above if names[i] == max(names.values())]
    if hints.header is False or not any(_is_name(pad(rows[best[0]], width)[i]) for i in numeric):
        return above[0]  # rows of data with gaps
    # Of equals, a blank row ends a title, while the row right under a header is data.
    return max(i for i in best if i == best[0] or not any(rows[i - 1]))


def _is_header(first: Row, below: list[Row], numeric: list[int], hints: Hints) -> bool | None:
    """Whether the first row names the columns, or None if it cannot be told."""
    if _has_names(first, hints):
        return True
    if not numeric:
        return None if hints.names and all(map(str.isdecimal, hints.names)) else True
    cells = [pad(first, numeric[-1] + 1)[i] for i in numeric]
    if not any(map(_is_value, cells)):
        return any(map(_is_name, cells))
    row_names = [row[0] for row in below]
    shared = min(len(row_names), len(first) - 1)
    if shared > 1 and not _is_value(first[0]) and first[1 : shared + 1] == row_names[:shared]:
        return True  # a square table of numbered points
    labels = [i for i in numeric if i < len(first) and _is_value(first[i])]
    verdict = _are_labels([first[i] for i in labels], [[row[i] for i in labels] for row in below])
    if verdict is None and not first[0]:
        return True
    return None if verdict is False and any(map(_is_name, cells)) else verdict


def _are_labels(cells: Row, below: list[Row]) -> bool | None:
    """Whether a row of numbers names the columns, as 0 1 2, years, doses and wavelengths do."""
    if len(below) < 2:
        return False
    values = np.array([[_rough_value(cell) for cell in row] for row in [cells, *below]])
    row, others = values[0], values[1:]
    if len(row) > 1 and np.isnan(row).all() and np.isfinite(others).mean() > 0.5:
        return None  # such as 1 h, 2 h
    if not ((steps := np.diff(row)) > 0).all():
        return False
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    apart = (row < 2 * low - high) | (row > 2 * high - low)
    is_whole, over_fractions = all(map(str.isdecimal, cells)), (others % 1 > 0).mean() > 0.5
    if is_whole and row[0] >= 1900 and row[-1] <= 2100:
        if len(row) > 1:
            return True if apart.all() else None
        return None if apart.all() else False
    if len(row) < 3:
        return None if cells == ["0", "1"] and over_fractions else False
    if is_whole and over_fractions:
        return True if row[-1] == len(row) - 1 else None
    rises_alone = len(row) > 4 and (np.diff(others) > 0).all(axis=1).mean() < 0.2
    is_even = is_whole and np.ptp(steps) == 0
    return None if rises_alone or is_even or (len(below) > 4 and apart.mean() > 0.7) else False


def _rough_value(cell: str) -> float:
    try:
        value = float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return np.nan
    return value if abs(value) < 1e300 else np.nan


def assemble(source: str, layout: Layout, columns: list[pa.Array], lines: np.ndarray) -> Table:
    """The table, without its blank rows, its blank unnamed columns and any row of totals."""
    header = pad(layout.header or [], len(columns))
    filled = [np.asarray(pc.not_equal(cells, "")) for cells in columns]
    if not (used := np.any(filled, axis=0)).any():
        raise ValueError(f"{source} has no rows of data under its header.")
    kept = [i for i in range(len(columns)) if header[i] or filled[i].any()]
    names = name_columns([header[i] for i in kept])
    cells = [columns[i] if used.all() else columns[i].filter(used) for i in kept]
    table = Table(source, dict(zip(names, cells, strict=True)), bool(layout.header), lines[used])
    if layout.titles:
        above = count(len(layout.titles), "line")
        table.remarks.append(f"skipped {above} above the table, from '{layout.titles[0][:30]}'")
    if not layout.header:
        table.remarks.append("no header")
    return table


def drop_totals(table: Table) -> None:
    """Take off a last row that is labelled as a total, and does hold a column's sum."""
    last = pa.array([cells[-1].as_py() for cells in table.columns.values()], TEXT)
    if len(table) < 3 or not numbers.matching(last, TOTALS).any():
        return
    for cells in table.columns.values():
        values = numbers.parse(cells, table.mark or ".")
        if values[-1] and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3, atol=0):
            table.columns = {name: cells[:-1] for name, cells in table.columns.items()}
            table.remarks.append("skipped the last row, of totals")
            return
