"""A table of rows by columns, for box clustering."""

from argparse import Namespace
from typing import Any

import numpy as np
import scipy.sparse

from gpuap.cli.files import numbers
from gpuap.cli.files.reading import as_table
from gpuap.cli.files.table import Table
from gpuap.cli.problems.columns import choose_features, name_roles
from gpuap.cli.problems.flags import wanted_columns
from gpuap.cli.problems.load import describe_input, read_input
from gpuap.cli.problems.values import standardize
from gpuap.cli.wording import count


def load_two_mode(options: Namespace) -> tuple[Any, list, list, list[str]]:
    """The values with NaN for missing cells, the rows' names, the columns' names, and notes."""
    found = read_input(options)
    notes = [describe_input(found, options.file)]
    if isinstance(found, scipy.sparse.coo_array):
        if options.features or options.ignore or options.id or options.standardize:
            raise ValueError("A sparse matrix is used whole, with no flags that pick columns.")
        X = found.tocsr().astype(float)
        X.data[X.data == options.missing] = np.nan
        rows, columns = (list(range(1, size + 1)) for size in X.shape)
        return X, rows, columns, notes
    table = found if isinstance(found, Table) else as_table(found, options.file)
    roles = name_roles(table, wanted_columns(options))
    choose_features(roles, options.features, options.ignore)
    if classes := roles.named.pop("classes", None):
        roles.left_out[classes] = "classes"
    X = np.column_stack([_cells(table, name) for name in roles.features])
    if X.shape[1] != len(roles.features):
        raise ValueError(f"{table.source} has a column of vectors. Boxes need one number a cell.")
    X[X == options.missing] = np.nan
    notes += roles.describe()
    if missing := int(np.isnan(X).sum()):
        notes.append(f"{count(missing, 'missing cell')} left out of every sum")
    return (
        standardize(X) if options.standardize else X,
        roles.names().tolist(),
        roles.features,
        notes,
    )


def _cells(table: Table, name: str) -> np.ndarray:
    values = table.values(name).astype(float)
    if values.ndim == 1 and not np.isfinite(values).all():
        stray = ~np.isfinite(values) & ~numbers.missing(table.text(name))
        fix = "Correct it, empty it to mark it as missing, or --ignore the column."
        table.refuse(name, stray, "a finite number", fix)
    return values
