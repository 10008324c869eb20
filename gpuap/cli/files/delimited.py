"""Text tables with any separator."""

import csv
import io
import re
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpuap.cli.files import numbers
from gpuap.cli.files.layout import (
    HEAD_ROWS,
    Hints,
    Layout,
    Row,
    assemble,
    find_layout,
    is_comment,
    pad,
    usual_width,
)
from gpuap.cli.files.source import Source
from gpuap.cli.files.table import TEXT, Table, fold

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
WHOLE_LINES = "\x1f"  # a separator that no text has
QUOTED = '("[^"]*")'  # patterns match it first, to leave quoted cells alone
csv.field_size_limit(2**31 - 1)


def read_delimited(source: Source, hints: Hints) -> Table:
    text, encoding = source.decode(hints.encoding)
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    head = _head(text, HEAD_ROWS + (hints.skip_rows or 0))
    separator = hints.separator or _find_separator(head, hints)
    rows, ends = _split(_tighten(head, separator), separator)
    layout = find_layout(rows, hints, source.name)
    skipped = ends[layout.start - 1] if layout.start else 0
    body = _tighten(text[len(_head(text, skipped)) :], separator)
    del text
    columns, lines = _read_body(body, separator, layout, skipped, source.name)
    table = assemble(source.name, layout, columns, lines)
    if separator not in (",", WHOLE_LINES):
        table.remarks.append(f"separated by {SEPARATORS.get(separator, repr(separator))}")
    if encoding not in ("utf-8", "ascii"):
        table.remarks.append(f"in {encoding}")
    table.decimal = hints.decimal
    table.likely_decimal = None if separator == ";" else "."
    return table


def _head(text: str, lines: int) -> str:
    ends = [match.end() for match in islice(re.finditer("\n|\\Z", text), lines)]
    return text[: ends[-1]] if ends else ""


def _tighten(text: str, separator: str) -> str:
    """The text without padding that would hide a quote, or make empty cells between spaces."""
    if separator == " " and any(run in text for run in ("  ", " \n", "\n ", "\t")):
        return re.sub(rf"(?m){QUOTED}|^ +| +(?= |$)", r"\1", text.replace("\t", " "))
    if separator != " " and ' "' in text:
        return re.sub(rf'(?m){QUOTED}|(?:^|(?<={re.escape(separator)})) +(?=")', r"\1", text)
    return text.strip(" ")


def _split(text: str, separator: str) -> tuple[list[Row], list[int]]:
    """The rows, and the line on which each ends."""
    reader = csv.reader(io.StringIO(text), delimiter=separator)
    found = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    return [row for row, _ in found], [end for _, end in found]


def _find_separator(head: str, hints: Hints) -> str:
    """The separator that cuts most rows into equally many cells."""
    if declared := re.match('"?sep=(.)"?\n', head):  # Excel's own hint
        return declared[1]
    whole_names = {fold(line.strip('"')) for line in head.splitlines()[:10]}
    if not whole_names.isdisjoint(fold(name) for name in hints.names if not name.isdecimal()):
        return WHOLE_LINES
    shares = {}  # of the rows that have the usual number of cells
    for separator in SEPARATORS:
        rows, _ = _split(_tighten(head, separator), separator)
        rows = [row for row in rows[hints.skip_rows or 0 :] if any(row) and not is_comment(row)]
        if not rows or (width := usual_width(rows)) == 1:
            continue
        even = [row for row in rows if len(row) == width]
        share = len(even) / len(rows)
        is_prose = hints.has_phrases or not any(map(numbers.looks_numeric, even[-1]))
        if separator == " " and (is_prose or share < 0.8):
            continue  # the words of one text
        if separator == "," and _are_decimals(rows):
            continue
        if hints.has_phrases and share < 1 and all(map(str.isdecimal, hints.names)):
            continue  # a bare list of names, some with commas
        # Commas and spaces also occur within cells, so the others win unless they do far worse.
        shares[separator] = share - {",": 0.3, " ": 0.9}.get(separator, 0)
    return max(shares, key=shares.__getitem__, default=WHOLE_LINES)


def _are_decimals(rows: list[Row]) -> bool:
    """Whether the rows are one column of numbers with decimal commas, under a single name."""
    spelled = numbers.is_spelled[","]
    named = [row for row in rows if not spelled(",".join(row))]
    return 0 < len(named) < len(rows) and all(len(row) == 1 for row in named)


def _read_body(
    body: str, separator: str, layout: Layout, skipped: int, source: str
) -> tuple[list[pa.Array], np.ndarray]:
    """The columns under the header, trimmed, and each row's line."""
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    names = list(map(str, range(layout.width)))
    # A quote that never closes would swallow the rest of the file, and this last row with it.
    content = f"{body}\n{separator.join(names)}\n".encode()
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values='"' in body,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
    )
    total = len(cells) + len(uneven)
    if total in uneven or cells[-1][-1].as_py() != names[-1]:
        raise ValueError(f'{source}, line {skipped + total}: a quote (") opens and never closes.')
    order = np.delete(np.arange(1, total), np.fromiter(uneven, int) - 1)
    cells = cells[:-1]

    mended = {}
    for number, line in uneven.items():
        row = next(iter(_split(line, separator)[0]), [])
        if any(row) and not is_comment(row):
            if any(row[layout.width :]):
                raise ValueError(
                    f"{source}, line {skipped + number} has {len(row)} cells, but the table has "
                    f"{layout.width} columns. Put quotes around a cell that holds the separator, "
                    "or pass the right --separator."
                )
            mended[number] = pad(row[: layout.width], layout.width)
    if mended:
        extra = pa.table(list(zip(*mended.values(), strict=True)), schema=cells.schema)
        order = np.concatenate([order, list(mended)])
        cells = pa.concat_tables([cells, extra]).take(order.argsort())
    columns = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in cells.columns]
    return columns, skipped + np.sort(order)
