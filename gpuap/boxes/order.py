"""An order for rows and columns that follows from their cells.

The search draws its starts by position. In this order, sorting or shuffling a table, or adding
empty lines to it, does not change which local optimum is found.
"""

import numpy as np

from gpuap.arrays import Array, to_host
from gpuap.boxes.model import Model
from gpuap.boxes.residual import Residual
from gpuap.boxes.table import Table

ROUNDS = 2


def canonical_order(table: Table) -> list[np.ndarray]:
    """The indices of the rows, and of the columns, that have a known cell."""
    centred = Residual(Model.flat(table, fit_intercept=True))
    spreads = [_scaled(side.row_squares()) for side in (centred, centred.T)]
    row_keys, column_keys = spreads
    # Many rows of a 0/1 table have the same spread. The keys of their columns tell them apart.
    for _ in range(ROUNDS):
        row_keys = spreads[0] + _scaled(centred.sums(column_keys[None])[0]) / np.pi
        column_keys = spreads[1] + _scaled(centred.T.sums(row_keys[None])[0]) / np.pi
    return [_known_by(row_keys, table), _known_by(column_keys, table.T)]


def _scaled(keys: Array) -> Array:
    return keys / (float(abs(keys).max()) or 1.0)


def _known_by(keys: Array, table: Table) -> np.ndarray:
    order = np.argsort(to_host(keys), kind="stable")
    known = to_host(table.counts(table.xp.ones((1, table.shape[1]))))[0] > 0
    return order[np.broadcast_to(known, len(order))[order]]
