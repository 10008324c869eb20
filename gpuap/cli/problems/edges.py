"""Similarities given as a list of edges."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from gpuap.cli.files import numbers
from gpuap.cli.files.table import TEXT, UNNAMED, Table
from gpuap.cli.problems.values import Gaps
from gpuap.cli.wording import count


@dataclass
class Edges:
    table: Table
    columns: list[str]  # from, to and value
    ids: pa.Array  # the points that it names, by number or else by name
    ends: np.ndarray  # (2, edges): places in `ids`
    values: np.ndarray
    skipped: int

    @property
    def numbers(self) -> np.ndarray | None:
        """The points' numbers, if they are numbered."""
        is_numbered = numbers.matching(self.ids, r"0|[1-9]\d{0,17}").all()
        return np.asarray(self.ids.cast(pa.int64())) if is_numbered else None

    def matrix(self, ids: pa.Array, source: str) -> scipy.sparse.coo_array:
        """The edges among the points in `ids`, which numbered edges may count from 0 or 1."""
        places = np.asarray(pc.index_in(self.ids, ids).fill_null(-1))
        if (places < 0).all() and (numbered := self.numbers) is not None:
            places = numbered - min(numbered[0], 1)
        if len(unknown := np.flatnonzero((places < 0) | (places >= len(ids)))):
            raise ValueError(
                f"{source} lacks {count(len(unknown), 'point')} of {self.table.source}, such as "
                f"'{self.ids[int(unknown[0])]}'. Add them, or name a table's --id column."
            )
        return scipy.sparse.coo_array((self.values, tuple(places[self.ends])), (len(ids),) * 2)


def read_edges(table: Table, wanted: str | None, absent: float, skip: bool) -> Edges:
    columns = _choose_columns(table, wanted)
    gaps = Gaps(table, skip)
    values = gaps.numbers(columns[2], infinite=True).astype(float)
    table.refuse(columns[2], values == -absent, "a finite number", "Correct it.")
    ends = [table.text(name) for name in columns[:2]]
    for name, cells in zip(columns, ends, strict=False):
        gaps.note(name, np.asarray(pc.equal(cells, "")), "a point")
    coded = pa.concat_arrays(ends).dictionary_encode()
    codes = np.asarray(coded.indices).reshape(2, -1)
    ids, merged = _plain_ids(coded.dictionary)
    kept = gaps.kept()
    return Edges(table, columns, ids, merged[codes[:, kept]], values[kept], len(table) - len(kept))


def _choose_columns(table: Table, wanted: str | None) -> list[str]:
    if wanted:
        columns = [table.find(name.strip(), "--edges") for name in wanted.split(",")]
        if len(columns) != 3 or len(set(columns)) != 3:
            raise ValueError(
                "--edges takes three different columns: from, to and value, as 1,2,12."
            )
        return columns
    columns = list(table.columns)
    if len(columns) > 3 and columns[0] == UNNAMED:
        del columns[0]
    values = [name for name in columns if table.is_numeric(name)]
    if len(values) == 1 and (len(columns) == 3 or columns.index(values[0]) == 2):
        return [name for name in columns if name not in values][:2] + values
    if len(columns) != 3:
        raise ValueError(
            f"{table.source} has {count(len(table), 'row')} and {count(len(columns), 'column')}, "
            "so it is neither square nor an edge list of from, to and value. Pick an edge list's "
            "columns with --edges, or leave out --precomputed if its rows are features."
        )
    if len(values) == 3 and (table.values(columns[0]) % 1 > 0).any():
        raise ValueError(
            f"{table.source} is not square, and its column '{columns[0]}' has fractions where an "
            "edge list has points. Name the columns with --edges, or leave out --precomputed."
        )
    return columns


def _plain_ids(ids: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The points in their order, and the place there of each of `ids`."""
    named = np.flatnonzero(pc.not_equal(ids, ""))
    places, ids = np.zeros(len(ids), np.int64), ids.take(named)
    # Numbers that went through an array of floats read 1.0 or 1.000e+00.
    is_float = numbers.matching(ids, r"(?:0|[1-9]\d{0,14})(?:\.0+)?|\d\.\d+e\+0\d").all()
    if is_float and not ((values := np.asarray(ids.cast(pa.float64()))) % 1).any():
        distinct, places[named] = np.unique(values.astype(np.int64), return_inverse=True)
        return pa.array(distinct).cast(TEXT), places
    order = pc.sort_indices(ids)
    places[named[order]] = np.arange(len(named))
    return ids.take(order), places


def best_links(edges: scipy.sparse.coo_array, undirected: bool) -> scipy.sparse.csr_array:
    """The links between different points, with the best similarity of any that is repeated."""
    n = edges.shape[0]
    real = (edges.row != edges.col) & (edges.data != -np.inf)
    i, k, s = edges.row[real], edges.col[real], edges.data[real]
    if undirected:
        i, k, s = np.concatenate([i, k]), np.concatenate([k, i]), np.concatenate([s, s])
    pairs = i.astype(np.int64) * n + k
    order = pairs.argsort(kind="stable")
    starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
    best, first = np.maximum.reduceat(s[order], starts), order[starts]
    return scipy.sparse.csr_array((best, (i[first], k[first])), (n, n))


def is_one_way(links: scipy.sparse.csr_array) -> bool:
    """Whether hardly any link has its reverse, as in a list of undirected edges."""
    linked = scipy.sparse.csr_array(
        (np.ones(links.nnz, bool), links.indices, links.indptr), links.shape
    )
    return linked.multiply(linked.T).count_nonzero() < 0.05 * links.nnz
