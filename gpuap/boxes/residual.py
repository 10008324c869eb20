"""What a model leaves of its table. It is never stored, so a sparse table stays sparse."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from gpuap.arrays import Array, on_device
from gpuap.boxes.model import Model
from gpuap.boxes.table import from_cells, row_sums, stored_cells

SAMPLE = 2**16  # cells drawn from a box of a sparse table
BLOCK = 2**17  # cells of a dense table that stay in the processor's cache


class Residual:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.table = model.table

    @cached_property
    def T(self) -> Residual:
        return Residual(self.model.T)

    def sums(self, sets: Array) -> Array:
        """Each row's sum over each set of columns: (sets, columns) -> (sets, rows)."""
        model = self.model
        sums = self.table.sums(sets)
        sums -= (sets @ model.columns.T * model.intensities) @ model.rows
        if self.table.gaps is not None:
            sums += row_sums(self._model_in_gaps, sets)
        return sums

    def mean_in(self, rows: Array, columns: Array) -> tuple[float, float]:
        """The mean and the number of the known cells in a box, given as arrays of one row each."""
        size = float((rows * self.table.counts(columns)).sum())
        return float((rows * self.sums(columns)).sum()) / size, size

    def row_squares(self) -> Array:
        model = self.model
        return self.table.row_squares - sum(
            intensity * model.rows[box] * (model.row_sums[box] + model.residual_sums(box))
            for box, intensity in enumerate(model.intensities)
        )

    def dense_blocks(self) -> Iterator[Array]:
        """Of a dense table, all cells in order, with 0 for the missing, a few rows at a time."""
        model, table, (height, width) = self.model, self.table, self.table.shape
        step = height if on_device(table.values) else -(-BLOCK // width)
        columns = model.columns * -model.intensities[:, None]
        for start in range(0, height, step):
            rows = slice(start, start + step)
            block = model.rows[:, rows].T @ columns
            block += table.values[rows]
            if table.gaps is not None:
                block[stored_cells(table.gaps[rows])] = 0.0
            yield block.ravel()

    def sparse_cells(self, sampled_boxes: int = 1) -> tuple[Array, Array]:
        """Of a sparse table, the values of some cells, with 0 for the missing, and their positions.

        First come the stored cells, and then a sample of the others from each of the first
        `sampled_boxes` boxes: all of them if they are few. Box 0 is the whole table.
        """
        model, table, xp = self.model, self.table, self.table.xp
        stored = self._places(*stored_cells(table.values))
        sample = xp.concatenate([self._sample(box) for box in range(sampled_boxes)])
        unstored = xp.searchsorted(stored, sample) == xp.searchsorted(stored, sample, side="right")
        places = xp.concatenate([stored, sample[unstored]])
        values = -model.at(places // table.shape[1], places % table.shape[1])
        values[: len(stored)] += table.values.data
        if table.gaps is not None:
            values[xp.searchsorted(stored, self._places(*stored_cells(table.gaps)))] = 0.0
        return values, places

    def _sample(self, box: int) -> Array:
        xp = self.table.xp
        rows, columns = (
            xp.flatnonzero(self.model.rows[box]),
            xp.flatnonzero(self.model.columns[box]),
        )
        size = len(rows) * len(columns)
        drawn = xp.asarray(np.random.default_rng(0).choice(size, min(size, SAMPLE), replace=False))
        return self._places(rows[drawn // len(columns)], columns[drawn % len(columns)])

    def _places(self, rows: Array, columns: Array) -> Array:
        return rows.astype(np.int64) * self.table.shape[1] + columns

    @cached_property
    def _model_in_gaps(self) -> Any:
        cells = stored_cells(self.table.gaps)
        return from_cells(self.model.at(*cells), *cells, self.table.shape)
