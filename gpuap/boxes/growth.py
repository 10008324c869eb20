"""The step that every box grows by: given its columns, choose its best rows.

A box's gain, the fall in the sum of squares, is total^2 / size. In noise, gain alone rewards a box
for taking in lucky rows, so a `price` may be set on the information that it takes to name them.
"""

from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from gpuap.arrays import Array, array_module
from gpuap.boxes.model import Model


def best_rows(sums: Array, counts: Array, price: float) -> tuple[Array, Array, Array]:
    """For many boxes at once, the rows with a positive total and the best gain net of its price.

    `sums` and `counts` are each row's residual and known cells in each box's columns. A row belongs
    if its mean exceeds half the box's, so the best set is a prefix of the rows sorted by mean.
    Returns the members (boxes, rows), and each box's total and size.
    """
    xp, (n_boxes, n_rows) = array_module(sums), sums.shape
    if counts.shape[1] == 1:
        means = sums
        ranked = xp.sort(means, axis=1)[:, ::-1]
        gains = xp.cumsum(ranked, axis=1)
        gains *= abs(gains)
        gains *= 1 / xp.arange(1.0, n_rows + 1)
        gains *= 1 / xp.maximum(counts, 1e-9)
    else:
        means = xp.where(counts > 1e-9, sums / xp.maximum(counts, 1e-9), 0.0)
        order = xp.argsort(-means, axis=1)
        ranked = xp.take_along_axis(means, order, axis=1)
        gains = xp.cumsum(xp.take_along_axis(sums, order, axis=1), axis=1)
        gains *= abs(gains)
        gains /= xp.maximum(xp.cumsum(xp.take_along_axis(counts, order, axis=1), axis=1), 1e-9)
    if price:
        gains -= price * xp.asarray(_log_binomials(n_rows)[1:])
    lowest = ranked[xp.arange(n_boxes), gains.argmax(axis=1)]
    members = (means >= xp.maximum(lowest, 1e-300)[:, None]).astype(float)
    return members, *_total_and_size(members, sums, counts)


def information(members: Array) -> Array:
    """For each set, the logarithm of the number of sets of its size."""
    by_size = array_module(members).asarray(_log_binomials(members.shape[1]))
    return by_size[members.sum(axis=1).astype(int)]


def regrow(model: Model, boxes: range, signs: Array, price: float) -> float:
    """In place, give each box in turn its best rows, then columns, against the others' residual.

    Returns what that gained, net of the price: 0 if no member changed.
    """
    by_rows = _regrow_rows(model, boxes, signs, price)
    return float((by_rows + _regrow_rows(model.T, boxes, signs, price))[0])


def _regrow_rows(model: Model, boxes: range, signs: Array, price: float) -> Array:
    xp = model.table.xp
    before = model.rows.copy()
    all_counts = model.table.counts(model.columns)
    gained = xp.zeros(1)
    for box in boxes:
        rows, counts = model.rows[box : box + 1], all_counts[box : box + 1]
        model.intensities[box] = 0.0
        sums = model.residual_sums(box)[None]
        old_total, old_size = _total_and_size(rows, sums, counts)
        if len(signs) == 1:
            old_total = signs * xp.maximum(signs * old_total, 0.0)

        counts = xp.broadcast_to(counts, (len(signs), counts.shape[1]))
        members, total, size = best_rows(signs[:, None] * sums, counts, price)
        # An empty box has no price, but is no box.
        worth = xp.where(total > 0, total**2 / size - price * information(members), -np.inf)
        best = worth.argmax(keepdims=True)
        rise = worth[best] - (old_total**2 / old_size - price * information(rows))

        better = rise > model.table.rounding  # so that ties cannot cycle
        gained += xp.where(better, rise, 0.0)
        rows[...] = xp.where(better, members[best], rows)
        mean = xp.where(better, (signs * total / size)[best], old_total / old_size)
        model.intensities[box : box + 1] = mean
    model.column_sums += model.flipped.sums(model.rows - before)
    return gained


def _total_and_size(members: Array, sums: Array, counts: Array) -> tuple[Array, Array]:
    """An empty box is given size 1, and so gain 0."""
    xp = array_module(sums)
    if counts.shape[1] == 1:
        size = members.sum(axis=1) * counts[:, 0]
    else:
        size = xp.einsum("bi,bi->b", members, counts)
    return xp.einsum("bi,bi->b", members, sums), xp.maximum(size, 1.0)


@lru_cache(maxsize=2)
def _log_binomials(n: int) -> np.ndarray:
    """On the host, since a cached device array would belong to one card."""
    chosen = np.arange(n + 1)
    return gammaln(n + 1) - gammaln(chosen + 1) - gammaln(n - chosen + 1)
