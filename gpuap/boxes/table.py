"""A table as the search sees it: sums over sets of its columns, whatever its storage."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from gpuap.arrays import Array, array_module, is_sparse, on_device

ROUNDING = 1e-13  # of the sum of squares: a smaller gain may be rounding error


@dataclass
class Table:
    """A dense or CSR matrix with 0 in its missing cells, and a CSR matrix with 1 in them."""

    values: Any
    gaps: Any = None

    @property
    def xp(self) -> Any:
        return array_module(self.values)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def n_gaps(self) -> int:
        return 0 if self.gaps is None else self.gaps.nnz

    @property
    def n_known(self) -> int:
        return self.shape[0] * self.shape[1] - self.n_gaps

    @cached_property
    def T(self) -> Table:
        return Table(transposed(self.values), transposed(self.gaps))

    @cached_property
    def row_squares(self) -> Array:
        if is_sparse(self.values):
            return self.values.multiply(self.values) @ self.xp.ones(self.shape[1])
        return self.xp.einsum("ij,ij->i", self.values, self.values)

    @cached_property
    def squares(self) -> float:
        return float(self.row_squares.sum())

    @property
    def rounding(self) -> float:
        return ROUNDING * self.squares

    def cut(self, rows: Array, columns: Array) -> Table:
        return Table(cut(self.values, rows, columns), cut(self.gaps, rows, columns))

    def sums(self, sets: Array) -> Array:
        """Each row's sum over each set of columns: (sets, columns) -> (sets, rows)."""
        return row_sums(self.values, sets)

    def counts(self, sets: Array) -> Array:
        """Each row's known cells in each set; one column serves all rows if none is missing."""
        widths = sets.sum(axis=1, keepdims=True)
        return widths if self.gaps is None else widths - row_sums(self.gaps, sets)


def row_sums(matrix: Any, sets: Array) -> Array:
    """sets @ matrix.T. On the host, columns and sets that are all zero are not read."""
    if is_sparse(matrix):
        return array_module(sets).ascontiguousarray((matrix @ sets.T).T)
    if on_device(matrix):
        return sets @ matrix.T
    used = np.flatnonzero(sets.any(axis=0))
    if len(used) * (32 if matrix.flags.c_contiguous else 8) < matrix.shape[1]:
        return sets[:, used] @ matrix.T[used]
    live = sets.any(axis=1)
    if live.all():
        return sets @ matrix.T
    sums = np.zeros((len(sets), len(matrix)))
    sums[live] = sets[live] @ matrix.T
    return sums


def cut(matrix: Any, rows: Array, columns: Array) -> Any:
    """A copy of these rows and columns, given as indices on the host or the device."""
    if matrix is None:
        return None
    rows, columns = map(array_module(matrix).asarray, (rows, columns))
    if not is_sparse(matrix):
        return matrix[rows[:, None], columns]
    part = matrix[rows][:, columns]
    part.sort_indices()
    return part


def transposed(matrix: Any) -> Any:
    """The transpose, as CSR if sparse: products with CSC do not repeat exactly on a GPU."""
    if matrix is None:
        return None
    return matrix.T.tocsr() if is_sparse(matrix) else matrix.T


def from_cells(values: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    """A CSR matrix, on the device if its values are."""
    sparse = import_module("cupyx.scipy.sparse" if on_device(values) else "scipy.sparse")
    return sparse.coo_matrix((values, (rows, columns)), shape=shape).tocsr()


def stored_cells(matrix: Any) -> tuple[Array, Array]:
    """The row and the column of each of a CSR matrix's stored values, in their order."""
    cells = matrix.tocoo()
    return cells.row, cells.col
