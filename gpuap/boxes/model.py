"""A sum of boxes laid over a table."""

from dataclasses import dataclass, replace

import numpy as np

from gpuap.arrays import Array, on_device, to_host
from gpuap.boxes.table import Table, row_sums


@dataclass
class Model:
    """Box 0 covers the table and holds the intercept; the others follow it.

    Members are 0.0 or 1.0, ready for matrix products. `row_sums[b, i]` is the sum of the table's
    row i over the columns of box b: with these kept, a small change needs no pass over the table.
    """

    table: Table
    rows: Array  # (boxes + 1, rows)
    columns: Array  # (boxes + 1, columns)
    intensities: Array  # (boxes + 1,)
    row_sums: Array  # (boxes + 1, rows)
    column_sums: Array  # (boxes + 1, columns)
    flipped: Table  # table.T

    @classmethod
    def flat(cls, table: Table, fit_intercept: bool) -> Model:
        """No boxes, and the grand mean or zero."""
        xp = table.xp
        rows, columns = xp.ones((1, table.shape[0])), xp.ones((1, table.shape[1]))
        sums = table.sums(columns)
        mean = sums.sum(axis=1) / table.n_known
        return cls(table, rows, columns, mean * fit_intercept, sums, table.T.sums(rows), table.T)

    @property
    def n_boxes(self) -> int:
        return len(self.intensities) - 1

    @property
    def T(self) -> Model:
        """The same model of the transposed table. It shares its arrays with this one."""
        return Model(
            self.flipped,
            self.columns,
            self.rows,
            self.intensities,
            self.column_sums,
            self.row_sums,
            self.table,
        )

    def with_box(self, rows: Array, columns: Array, intensity: Array) -> Model:
        """A copy with one more box, given as arrays of one row each."""
        join = self.table.xp.concatenate
        return replace(
            self,
            rows=join([self.rows, rows]),
            columns=join([self.columns, columns]),
            intensities=join([self.intensities, intensity]),
            row_sums=join([self.row_sums, self.table.sums(columns)]),
            column_sums=join([self.column_sums, self.flipped.sums(rows)]),
        )

    def only(self, boxes: np.ndarray) -> Model:
        """A copy with the intercept and these boxes, which are numbered from 1."""
        kept = self.table.xp.asarray(np.append(0, boxes).astype(int))
        return replace(
            self,
            rows=self.rows[kept],
            columns=self.columns[kept],
            intensities=self.intensities[kept],
            row_sums=self.row_sums[kept],
            column_sums=self.column_sums[kept],
        )

    def without(self, *boxes: int) -> Model:
        return self.only(np.setdiff1d(np.arange(1, self.n_boxes + 1), boxes))

    def within(self, box: int) -> Model:
        """The same model of the part of the table that this box covers."""
        down, across = (self.table.xp.flatnonzero(members) for members in self.box(box))
        table = self.table.cut(down, across)
        rows, columns = self.rows[:, down], self.columns[:, across]
        sums = table.sums(columns), table.T.sums(rows)
        return Model(table, rows, columns, self.intensities, *sums, table.T)

    def box(self, box: int) -> tuple[Array, Array]:
        """Its rows and its columns, as arrays of one row each."""
        return self.rows[box : box + 1], self.columns[box : box + 1]

    def at(self, rows: Array, columns: Array) -> Array:
        """The model's values in the cells (rows[c], columns[c])."""
        return sum(
            (self.intensities[box] * self.rows[box])[rows] * self.columns[box][columns]
            for box in range(len(self.intensities))
        )

    def residual_sums(self, box: int) -> Array:
        """Each row's sum of the residual over the box's columns."""
        shared = self.columns @ self.columns[box]
        sums = self.row_sums[box] - (self.intensities * shared) @ self.rows
        if self.table.gaps is not None:
            sums += self.intensities @ self._shared_gaps(box)
        return sums

    def normal_equations(self) -> tuple[np.ndarray, np.ndarray]:
        """On the host: the known cells that each two boxes share, and the table's sum in each."""
        xp = self.table.xp
        overlaps = (self.rows @ self.rows.T) * (self.columns @ self.columns.T)
        if self.table.gaps is not None:
            for box in range(len(overlaps)):
                overlaps[box] -= self._shared_gaps(box) @ self.rows[box]
        totals = (self.column_sums * self.columns).sum(axis=1)
        both = to_host(xp.concatenate([overlaps, totals[None]]))
        return both[:-1], both[-1]

    def _shared_gaps(self, box: int) -> Array:
        """[b, i]: the missing cells of row i that lie in box b and in this box's columns."""
        if on_device(self.rows):
            return self.rows * row_sums(self.table.gaps, self.columns * self.columns[box])
        inside = np.flatnonzero(self.columns[box])
        return self.rows * row_sums(self.flipped.gaps[inside].T, self.columns[:, inside])
