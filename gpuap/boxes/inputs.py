"""From a user's table to one that the search can work on."""

import math
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from gpuap.arrays import array_module, is_sparse, on_device
from gpuap.boxes.table import Table, from_cells, stored_cells
from gpuap.interchange import adopted


def as_matrix(X: Any) -> Any:
    """X as a float64 array or CSR matrix, where it lives. It may share X's memory."""
    X = adopted(X)
    if isinstance(X, pd.DataFrame):
        X = X.infer_objects()
        if text := [name for name, cells in X.items() if not _holds_numbers(cells)]:
            raise ValueError(
                f"Box clustering needs numbers, but the columns {text[:5]} hold something else. "
                "Drop them, or use X.set_index(...) if one holds the rows' names."
            )
        sparse = (isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in X.dtypes)
        if X.size and all(sparse):
            X = X.sparse.to_coo()
        else:
            X = X.mask(X.isna(), np.nan).to_numpy(dtype=float, na_value=np.nan)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    if on_device(X):
        if X.ndim != 2 or 0 in X.shape or X.dtype.kind == "c":
            raise ValueError(
                "Box clustering needs a table of real numbers with at least one row and one "
                f"column, but X has shape {X.shape} and type {X.dtype}."
            )
        return X.tocsr().astype(float) if is_sparse(X) else X.astype(float, copy=False)
    try:
        return check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
    except ValueError as error:
        raise ValueError(
            f"Box clustering needs a table of numbers, with NaN for missing cells. {error}"
        ) from None


def _holds_numbers(cells: pd.Series) -> bool:
    return cells.dtype.kind in "biuf" or all(
        isinstance(cell, Real | Decimal | np.bool_) for cell in cells.dropna().unique()
    )


def check_layout(X: Any, rows: pd.Index, columns: pd.Index) -> None:
    """Refuse a table that is not laid out as the one with these names, which was fitted."""
    shape, given = (len(rows), len(columns)), X.shape if hasattr(X, "shape") else np.shape(X)
    if given != shape:
        raise ValueError(
            f"The boxes were fitted to a table of shape {shape}, but X has shape {given}. "
            "Pass the table that was fitted."
        )
    for fitted, names in zip((rows, columns), getattr(X, "axes", ()), strict=False):
        newly_named = isinstance(fitted, pd.RangeIndex) and not names.isin(fitted).all()
        if not (newly_named or fitted.equals(names)):
            raise ValueError(
                "X's rows or columns differ in name or order from those that were fitted. "
                "Pass X.loc[model.row_names_, model.column_names_]."
            )


def standardize(matrix: Any, centre: bool) -> tuple[Table, float, float]:
    """The table, and the unit and origin with matrix = unit * table + origin.

    The unit is a power of two that keeps squares in range. A sparse table is not centred.
    """
    if is_sparse(matrix):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        if matrix.nnz == math.prod(matrix.shape):  # smaller when dense, and then it can be centred
            matrix = matrix.toarray()
    xp, sparse = array_module(matrix), is_sparse(matrix)
    cells = matrix.data if sparse else matrix
    missing = None
    if not math.isfinite(largest := _largest(cells)):
        if n_infinite := int(xp.isinf(cells).sum()):
            raise ValueError(
                f"X has {n_infinite} infinite cell(s). Replace them with numbers, "
                "or with NaN to leave them out."
            )
        missing = xp.isnan(cells)
        cells = xp.where(missing, 0.0, cells)
        largest = _largest(cells)

    gaps = None
    if missing is not None:
        rows, columns = (
            (at[missing] for at in stored_cells(matrix)) if sparse else missing.nonzero()
        )
        gaps = from_cells(xp.ones(len(rows)), rows, columns, matrix.shape)
    unit = math.ldexp(1.0, math.frexp(largest)[1] - 1)
    if sparse:
        matrix.data = cells / unit
    table = Table(matrix if sparse else cells / unit, gaps)
    if not table.n_known:
        raise ValueError("Every cell of X is missing (NaN), so there is nothing to cluster.")

    mean = 0.0
    if centre and not sparse:
        mean = float(table.values.sum()) / table.n_known
        table.values -= mean
        if gaps is not None:
            table.values[stored_cells(gaps)] = 0.0
    return table, unit, unit * mean


def _largest(cells: Any) -> float:
    """The largest magnitude; NaN if any cell is."""
    return max(float(cells.max()), -float(cells.min())) if cells.size else 0.0
