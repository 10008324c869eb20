"""Tables as CSV, TSV, Parquet or xlsx."""

import csv
import gzip
import io
import math
import sys
from collections.abc import Collection
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuap.cli.files import numbers
from gpuap.cli.files.destination import TABLES, format_of, replacing
from gpuap.cli.files.table import TEXT, Table, as_text

XLSX_ROWS, XLSX_COLUMNS, XLSX_CHARACTERS = 1_048_575, 16_384, 32_767
PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
BLOCK_CELLS = 1_000_000  # turned into Python objects at a time

Columns = dict[str, pa.Array]


def check_fits(path: str, columns: Columns, added: int) -> None:
    """Refuse a table that, with `added` more columns, is too large for the path's format."""
    if not path.lower().endswith(".xlsx"):
        return
    texts = [cells for cells in columns.values() if cells.type == TEXT]
    if (
        max(map(len, columns.values())) > XLSX_ROWS
        or len(columns) + added > XLSX_COLUMNS
        or any((pc.max(pc.utf8_length(cells)).as_py() or 0) > XLSX_CHARACTERS for cells in texts)
    ):
        raise ValueError(
            f"{path}: a sheet holds at most {XLSX_ROWS:,} rows, {XLSX_COLUMNS:,} columns and "
            f"{XLSX_CHARACTERS:,} characters in a cell. Write .csv or .parquet."
        )


def input_columns(table: Table, verbatim: Collection[str], path: str) -> Columns:
    """An input's columns, with numbers in the form that the output's format has for them."""
    typed = path.lower().endswith((".parquet", ".xlsx"))
    columns = dict(table.columns)
    for name, cells in table.columns.items():
        if name in verbatim or not table.is_text(name) or not table.is_numeric(name):
            continue
        if table.mark == "," or (table.mark and numbers.parse_plain(cells) is None):
            cells = numbers.respell(cells, table.mark)[0]
        columns[name] = _as_numbers(cells) if typed else cells
    return columns


def _as_numbers(cells: pa.Array) -> pa.Array:
    """The cells as numbers, unless that would lose a word, or a digit of a code."""
    filled = pc.if_else(numbers.missing(cells), None, cells)
    if numbers.matching(cells, r"0\d+|\+\d+|-?\d{16,}").any():
        return cells
    if not numbers.matching(filled.drop_null(), PLAIN_NUMBER).all():
        return cells
    whole = numbers.matching(filled.drop_null(), r"-?\d+").all()
    return filled.cast(pa.int64() if whole else pa.float64())


def write_table(path: str, columns: Columns, guard: bool = True) -> int:
    """Write a file, or CSV to standard output for "-". Returns the cells that were guarded.

    With `guard`, text in CSV and TSV that a spreadsheet would run as a formula gets a leading '.
    """
    if path == "-":
        return _write_text(sys.stdout.buffer, columns, ",", guard)
    ending = format_of(path, TABLES)
    with replacing(path) as draft:
        if ending == ".parquet":
            import pyarrow.parquet

            pyarrow.parquet.write_table(pa.table(columns), draft)
        elif ending == ".xlsx":
            _write_workbook(draft, columns)
        else:
            with open(draft, "wb") as file:
                stream: Any = gzip.GzipFile("", "wb", 6, file, 0) if ".gz" in ending else file
                with stream:
                    return _write_text(stream, columns, "\t" if ".tsv" in ending else ",", guard)
    return 0


def _write_text(stream: IO[bytes], columns: Columns, separator: str, guard: bool) -> int:
    texts = [pa.array(list(columns), TEXT), *map(as_text, columns.values())]
    guarded = 0
    for place, cells in enumerate(texts if guard else []):
        if (formulas := _formulas(cells)).any():
            texts[place] = pc.if_else(formulas, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
            guarded += int(formulas.sum())
    header, *body = texts
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    try:
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        writer.writerow(header.to_pylist())
        writer.writerows(_rows(body))
    finally:
        text.detach()
    return guarded


def _formulas(cells: pa.Array) -> np.ndarray:
    if numbers.parse_plain(cells) is not None:
        return np.zeros(len(cells), bool)
    inert = r"[-+]?[\d.,\s]*(?:[eE][-+]?\d+)?%?|-+|(?i:-inf)"
    return numbers.matching(cells, r"(?s)[-+=@].+") & ~numbers.matching(cells, inert)


def _write_workbook(path: Path, columns: Columns) -> None:
    import xlsxwriter

    largest = {int: 1e15, float: math.inf}  # a sheet keeps 15 digits of a whole number

    def write_row(row: int, cells: Any) -> None:
        for place, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(row, place, cell)
            elif isinstance(cell, int | float) and abs(cell) < largest[type(cell)]:
                sheet.write_number(row, place, cell)
            elif isinstance(cell, str) and cell.startswith("<r>"):  # else taken for markup
                sheet.write_rich_string(row, place, cell[0], cell[1], cell[2:])
            elif cell is not None and cell == cell and cell != "":
                sheet.write_string(row, place, str(cell))

    with open(path, "wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        write_row(0, columns)
        for row, cells in enumerate(_rows(list(columns.values())), 1):
            write_row(row, cells)


def _rows(columns: list[pa.Array]) -> Any:
    step = BLOCK_CELLS // len(columns) + 1
    for start in range(0, len(columns[0]), step):
        yield from zip(*(cells[start : start + step].to_pylist() for cells in columns), strict=True)
