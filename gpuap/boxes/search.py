"""The search for the next box: many starts advance at once, as matrix products."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from gpuap.arrays import Array, array_module, is_sparse
from gpuap.boxes.growth import best_rows, information, regrow
from gpuap.boxes.model import Model
from gpuap.boxes.residual import Residual

SURVIVING = 0.7  # the share of starts that go on to the next round
FINALISTS = 7
HEADWAY = 1.05  # the race goes on while a round raises the best gain by this factor
TINY = 2**14  # rows times sets of columns: up to 10 x 10
FREE_ROUNDS = 2  # at a price, a start would shrink to nothing before it had found a weak box


@dataclass
class Search:
    signs: Array  # the signs that an intensity may have, on the table's device
    n_starts: int
    rng: np.random.Generator

    def add_mean_box(self, model: Model, price: float) -> Model:
        """The model with the box that gains most, at the mean of its residual."""
        xp, residual = model.table.xp, Residual(model)
        columns, sign = self._starts(residual)
        lead = 0.0
        for done in count():
            toll = price if done >= FREE_ROUNDS else 0.0
            rows, _, _ = best_rows(sign * residual.sums(columns), model.table.counts(columns), toll)
            sums = sign * residual.T.sums(rows)
            columns, total, size = best_rows(sums, model.flipped.counts(rows), toll)
            gain = total**2 / size
            worth = gain - price * (information(rows) + information(columns))
            order = xp.argsort(xp.where(gain > model.table.rounding, -worth, np.inf))
            previous, lead = lead, float(gain.max())
            n_left = int(SURVIVING * len(gain))
            if n_left <= FINALISTS and lead <= HEADWAY * previous:
                break
            kept = order[: max(n_left, 1)]
            columns, sign = columns[kept], sign[kept]

        best = order[:1]
        grown = model.with_box(rows[best], columns[best], (sign[:, 0] * total / size)[best])
        while regrow(grown, range(grown.n_boxes, grown.n_boxes + 1), self.signs, price):
            pass
        return grown

    def add_max_box(self, model: Model) -> Model:
        """The model with a box grown around the largest residual cell, at that cell's value."""
        xp, (height, width), residual = model.table.xp, model.table.shape, Residual(model)
        if is_sparse(model.table.values):
            values, places = residual.sparse_cells(sampled_boxes=model.n_boxes + 1)
        else:
            values, places = xp.concatenate(list(residual.dense_blocks())), None
        heights = abs(values) if len(self.signs) == 2 else self.signs * values
        highest = float(heights.max())
        peak = max(highest, 0.0)
        tied = xp.flatnonzero(heights >= highest - 1e-12 * peak)
        seeds = tied if places is None else places[tied]
        # Among equal cells, those whose row and column are fitted worst promise most.
        promise = residual.row_squares()[seeds // width] * residual.T.row_squares()[seeds % width]
        chosen = xp.argsort(-promise)[: self.n_starts]
        seeds, sign = seeds[chosen], xp.sign(values[tied[chosen]])[:, None]
        seed_rows, seed_columns = _one_each(seeds // width, height), _one_each(seeds % width, width)

        def grow(side: Residual, others: Array, seed: Array) -> tuple[Array, Array]:
            gains = peak * (2 * sign * side.sums(others) - peak * side.table.counts(others))
            members = xp.where(gains > model.table.rounding, 1.0, seed)
            return members, (gains * members).sum(axis=1)

        columns, settled = seed_columns, False
        while not settled:
            rows, _ = grow(residual, columns, seed_rows)
            regrown, gain = grow(residual.T, rows, seed_columns)
            columns, settled = regrown, bool((regrown == columns).all())
        best = gain.argmax(keepdims=True)
        return model.with_box(rows[best], columns[best], peak * sign[:, 0][best])

    def _starts(self, residual: Residual) -> tuple[Array, Array]:
        """Weights on the columns, and a sign, for each start: the cells of a row with that sign.

        Half of the rows are those fitted worst. The others are drawn at random, and their weights
        are shaken so that a row drawn twice gives two starts. A tiny table starts from every set
        of columns instead, so its best box is sure to be found.
        """
        xp, (height, width) = residual.table.xp, residual.table.shape
        if height << width <= TINY:
            sets = (np.arange(1, 2**width)[:, None] >> np.arange(width)) % 2
            every = xp.asarray(np.tile(sets, (len(self.signs), 1)), dtype=float)
            return every, xp.repeat(self.signs, len(sets))[:, None]
        n_rows = -(-self.n_starts // len(self.signs))
        worst = xp.argsort(-residual.row_squares())[: -(-n_rows // 2)]
        drawn = xp.asarray(self.rng.integers(height, size=n_rows - len(worst)))
        lines = residual.T.sums(_one_each(xp.concatenate([worst, drawn]), height))
        lines[len(worst) :] *= xp.asarray(self.rng.exponential(size=(len(drawn), width)))
        sign = xp.repeat(self.signs, n_rows)[:, None]
        weights = xp.maximum(sign * xp.tile(lines, (len(self.signs), 1)), 0.0)
        return weights / xp.maximum(weights.max(axis=1, keepdims=True), 1e-300), sign


def _one_each(indices: Array, length: int) -> Array:
    """Sets of one member each."""
    return (indices[:, None] == array_module(indices).arange(length)).astype(float)
