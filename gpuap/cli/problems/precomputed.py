"""Problems whose file holds the similarities themselves."""

from argparse import Namespace
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from gpuap.cli.files.reading import Matrix, as_table
from gpuap.cli.files.table import TEXT, Table
from gpuap.cli.problems import lists
from gpuap.cli.problems.columns import Roles
from gpuap.cli.problems.edges import best_links, is_one_way, read_edges
from gpuap.cli.problems.square import find_square, read_square
from gpuap.cli.wording import count, listing

ONE_WAY = (
    "{} has its pairs in one direction only. Pass --undirected if each goes both ways, or "
    "--directed if only a pair's second point can stand for its first."
)

Preferences = tuple[pa.Array | None, np.ndarray] | None


def similarities(
    found: Table | Matrix, options: Namespace, wanted: dict[str, str], preferences: Preferences
) -> tuple[Any, Roles, list[str]]:
    """The matrix of similarities, its table of points, and notes on both."""
    absent = np.inf if options.distances else -np.inf
    if isinstance(found, np.ndarray) and (options.edges or len(found) != found.shape[1] == 3):
        found = as_table(found, options.file)
    notes = []
    if not isinstance(found, Table):
        if found.shape[0] != found.shape[1]:
            raise ValueError(
                f"--precomputed needs a square matrix, but {options.file} has shape "
                f"{found.shape}. If its rows are features, leave out --precomputed."
            )
        S, roles = found, lists.points_of_matrix(found.shape[0], None, options, wanted)
    elif not options.edges and (square := find_square(found)):
        mirror = bool(options.undirected)
        S, ids = read_square(found, square, absent, mirror, options.skip_incomplete)
        roles = lists.points_of_matrix(len(S), ids, options, wanted)
        if ids is not None and options.ids:
            S = _in_listed_order(S, ids, roles)
        notes = _left_out(found, {square.id_column, *square.columns})
    else:
        S, roles, notes = _from_edges(found, options, wanted, preferences, absent)
    if scipy.sparse.issparse(S):
        # Not S.astype, which would add up repeated pairs.
        S.data = S.data.astype(float) * (-1 if options.distances else 1)
        return _links(S, options, notes), roles, notes
    if options.distances:
        S = np.negative(S, dtype=np.result_type(S.dtype, np.float32))
    kind = "distances" if options.distances else "similarities"
    return _dense(S, options), roles, [f"A square table of {kind}", *notes]


def _from_edges(
    table: Table,
    options: Namespace,
    wanted: dict[str, str],
    preferences: Preferences,
    absent: float,
) -> tuple[Any, Roles, list[str]]:
    edges = read_edges(table, options.edges, absent, options.skip_incomplete)
    source, ids = options.ids or options.preference_file or table.source, edges.ids
    if options.ids:
        roles = lists.read_ids(
            options.ids, wanted, options.encoding, lambda ids: lists.has_title(ids, edges.ids)
        )
    else:
        lists.require_table_for(wanted)
        if preferences is not None:  # it covers the points that no edge has, too
            ids = preferences[0] or _counted(edges.numbers, len(preferences[1]), source)
        roles = lists.listed_points(ids, len(ids), source)
    lists.require_distinct(roles)
    notes = ["Edges: from {} to {}, with the values in {}".format(*edges.columns)]
    notes += _left_out(table, edges.columns)
    if edges.skipped:
        notes.append(f"Skipped {count(edges.skipped, 'incomplete edge')}")
    return edges.matrix(roles.ids(), source), roles, notes


def _left_out(table: Table, used: Collection[str | None]) -> list[str]:
    others = [name for name in table.columns if name not in used]
    return [f"Left out: {listing(others)}"] if others else []


def _counted(numbers: np.ndarray | None, n: int, path: str) -> pa.Array:
    """The ids of n numbered points."""
    if numbers is None:
        raise ValueError(
            f"{path} does not say which named point each preference is for. Put each one's id "
            "before it, or list the points in the same order with --ids."
        )
    first = min(numbers[0], 1)
    if numbers[-1] >= first + n:
        raise ValueError(
            f"{path} has {count(n, 'preference')}, but there is a point {numbers[-1]}."
        )
    return pa.array(np.arange(first, first + n)).cast(TEXT)


def _in_listed_order(S: np.ndarray, ids: pa.Array, roles: Roles) -> np.ndarray:
    places = pc.index_in(roles.ids(), ids)
    if places.null_count == len(ids):  # other names for the same rows
        return S
    lists.require_distinct(roles)
    if places.null_count:
        stranger = roles.ids().filter(places.is_null())[0]
        raise ValueError(
            f"{roles.table.source} lists '{stranger}', which the matrix does not have."
        )
    return S[np.ix_(places, places)]


def _filled_triangle(S: np.ndarray) -> np.ndarray | None:
    """S or its transpose, whichever has values under the diagonal and only zeros above it."""
    has_values = [any(row[i + 1 :].any() for i, row in enumerate(half)) for half in (S, S.T)]
    return (S.T if has_values[0] else S) if sum(has_values) == 1 else None


def _dense(S: np.ndarray, options: Namespace) -> np.ndarray:
    triangle = _filled_triangle(S)
    if options.undirected:
        return np.maximum(S, S.T) if triangle is None else triangle + np.tril(triangle, -1).T
    if triangle is not None and options.undirected is None:
        raise ValueError(ONE_WAY.format(options.file))
    return S


def _links(edges: Any, options: Namespace, notes: list[str]) -> Any:
    links = best_links(edges, bool(options.undirected))
    if options.undirected is None and is_one_way(links):
        raise ValueError(ONE_WAY.format(options.file))
    n = links.shape[0]
    alone = np.sum(np.diff(links.indptr) + np.bincount(links.indices, minlength=n) == 0)
    size = count(links.nnz // 2, "two-way link") if options.undirected else count(links.nnz, "link")
    notes.append(f"{size} among {count(n, 'point')}")
    notes[-1] += f", {alone:,} of them with none" if alone else ""
    if loops := int((edges.row == edges.col).sum()):
        notes.append(f"Left out {count(loops, 'edge')} from a point to itself")
    return links
