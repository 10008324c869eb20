"""One way in for every kind of file."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from gpuap.cli.files.delimited import read_delimited
from gpuap.cli.files.layout import Hints, drop_totals
from gpuap.cli.files.source import Source, load
from gpuap.cli.files.table import TEXT, Table, as_text, name_columns

MAX_POINTS = 100_000_000  # in a sparse matrix, whose file is small whatever shape it declares

Matrix = Any  # a NumPy array, or a SciPy COO array that still has its repeated entries


def read(path: str, hints: Hints) -> Table | Matrix:
    """A table, or a matrix if the file holds bare numbers."""
    source = load(path)
    if source.kind == "text":
        table = read_delimited(source, hints)
    elif source.kind == "workbook":
        from gpuap.cli.files.workbook import read_workbook

        table = read_workbook(source, hints)
    else:
        try:
            return _read_parquet(source) if source.kind == "parquet" else _read_matrix(source)
        except (ValueError, OSError, KeyError, EOFError, OverflowError) as error:
            raise ValueError(f"{source.name} cannot be read as .{source.kind}: {error}") from None
    drop_totals(table)
    return table


def read_table(path: str, hints: Hints) -> Table:
    found = read(path, hints)
    if scipy.sparse.issparse(found):
        raise ValueError(f"{path} is a sparse matrix, where a list or table is needed.")
    return found if isinstance(found, Table) else as_table(found, path)


def as_table(matrix: np.ndarray, source: str) -> Table:
    matrix = matrix.astype(matrix.dtype.newbyteorder("="), copy=False)
    names = name_columns([""] * matrix.shape[1])
    return Table(source, dict(zip(names, map(pa.array, matrix.T), strict=True)), has_header=False)


def _read_matrix(source: Source) -> Matrix:
    if source.kind == "npy":
        matrix = np.load(source.open(), mmap_mode="r" if source.content is None else None)
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    elif source.kind == "npz":
        matrix = scipy.sparse.load_npz(source.open())
    else:
        from scipy.io import mmread

        matrix = mmread(source.open(), spmatrix=False)
    if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"it has shape {matrix.shape} and type {matrix.dtype}, where rows and columns of real "
            "numbers are needed."
        )
    if not scipy.sparse.issparse(matrix):
        return matrix
    if max(matrix.shape) > MAX_POINTS:
        raise ValueError(f"its shape, {matrix.shape}, is past the limit of {MAX_POINTS:,} a side.")
    return scipy.sparse.coo_array(matrix)


def _read_parquet(source: Source) -> Table:
    import pyarrow.parquet

    stored = pyarrow.parquet.ParquetFile(source.open()).read()
    if not stored.num_rows:
        raise ValueError("it has no rows.")
    # pandas stores its index last. It goes first, as in the CSV files that pandas writes.
    index = json.loads((stored.schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
    places = sorted(range(stored.num_columns), key=lambda i: stored.column_names[i] not in index)
    header = [stored.column_names[i].replace("__index_level_0__", "").strip() for i in places]
    columns = [_settle(stored[i].combine_chunks()) for i in places]
    return Table(source.name, dict(zip(name_columns(header), columns, strict=True)), decimal=None)


def _settle(cells: pa.Array) -> pa.Array:
    """Text of any Arrow type as the trimmed text that other files give."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if cells.type in (pa.string(), pa.string_view(), TEXT):
        return pc.utf8_trim_whitespace(as_text(cells))
    return cells
