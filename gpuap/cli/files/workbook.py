"""A sheet of an Excel or OpenDocument workbook."""

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from gpuap.cli.files.layout import HEAD_ROWS, Hints, assemble, find_layout
from gpuap.cli.files.source import Source
from gpuap.cli.files.table import TEXT, Table, fold
from gpuap.cli.wording import listing


def read_workbook(source: Source, hints: Hints) -> Table:
    try:
        book = CalamineWorkbook.from_filelike(source.open())
        name = _choose_sheet(book, hints.sheet, source.name)
        cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
            skip_empty_area=False
        )
    except CalamineError as error:
        raise ValueError(f"{source.name} cannot be read as a workbook: {error}") from None
    rows = [[_spell(cell) for cell in row] for row in cells]
    # A table need not start in column A.
    used = [i for i, column in enumerate(zip(*rows, strict=True)) if any(column)]
    rows = [[row[i] for i in used] for row in rows]
    layout = find_layout(rows[: HEAD_ROWS + (hints.skip_rows or 0)], hints, source.name)
    body = rows[layout.start :]
    columns = [pa.array([row[i] for row in body], TEXT) for i in range(len(used))]
    table = assemble(source.name, layout, columns, np.arange(layout.start, len(rows)) + 1)
    if len(book.sheet_names) > 1:
        table.remarks.append(f"sheet '{name}'")
    # Cells that hold numbers are spelled with a point; only a sheet without them may have commas.
    if not any(isinstance(cell, float) and cell % 1 for row in cells for cell in row):
        table.decimal = hints.decimal
    return table


def _choose_sheet(book: CalamineWorkbook, wanted: str | None, source: str) -> str:
    names = book.sheet_names
    if wanted is None:
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        tables = [
            name
            for name in shown
            if book.get_sheet_by_name(name, load_merged_cells=False).height > 2
        ]
        if len(tables) > 1:
            raise ValueError(f"{source} has the sheets {listing(tables)}. Choose one with --sheet.")
        return (tables or shown or names)[0]
    by_place = {str(place): name for place, name in enumerate(names, 1)}
    if found := (by_place | {fold(name): name for name in names}).get(fold(wanted)):
        return found
    raise ValueError(f"--sheet: {source} has no sheet '{wanted}', only {listing(names)}.")


def _spell(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return str(cell).strip()
