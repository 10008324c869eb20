"""Similarities stored for linked pairs alone."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse

from gpuap.arrays import Array, spans, to_host
from gpuap.sources.base import Source, TopTwo


@dataclass(frozen=True, eq=False)
class Links(Source):
    """A directed graph. `data` is a float64 CSR array: sorted, finite, with no diagonal.

    It stays on the host, where entries that are stored as 0 survive indexing.
    """

    @classmethod
    def from_sparse(cls, S: Any) -> Self:
        """The links of any SciPy or CuPy sparse matrix, which is left as it is."""
        S = scipy.sparse.csr_array(to_host(S), dtype=float)
        if not S.has_canonical_format:
            S = S.copy()
            S.sum_duplicates()
        return cls(_kept(S, (S.indices != _rows_of(S)) & (S.data != -np.inf)))

    def block(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        part = self.data[rows][:, columns].tocoo()
        S = np.full(part.shape, -np.inf)
        S[part.row, part.col] = part.data
        return S

    def pairs(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        S = self.data
        if not (S.nnz and len(rows)):
            return np.full(len(rows), -np.inf)
        linked = scipy.sparse.csr_array((np.ones(S.nnz, bool), S.indices, S.indptr), S.shape)
        return np.where(linked[rows, columns], S[rows, columns], -np.inf)

    def take(self, index: np.ndarray) -> Self:
        data = self.data[index][:, index]
        data.sort_indices()
        return replace(self, data=data)

    def own(self) -> np.ndarray:
        own = np.zeros(self.n)
        np.maximum.at(own, _rows_of(self.data), self.data.data)
        return own

    def bounds(self) -> tuple[float, float]:
        s = self.data.data
        return (float(s.min()), float(s.max())) if len(s) else (0.0, 0.0)

    def above(self, least: float) -> Self:
        return replace(self, data=_kept(self.data, self.data.data >= least))

    def falling(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns and the values of `data`, with each row's strongest links first."""
        S, order = self.data, np.empty(self.data.nnz, np.intp)
        for span in spans(self.n, max(2, S.nnz // self.n), cells=2**15):
            starts = S.indptr[span.start : span.stop + 1]
            rows = np.arange(len(starts) - 1, dtype=np.int16).repeat(np.diff(starts))
            by_value = np.argsort(-S.data[starts[0] : starts[-1]])
            by_row = np.argsort(rows[by_value], kind="stable")  # a radix sort, on 16 bits
            order[starts[0] : starts[-1]] = starts[0] + by_value[by_row]
        return S.indices[order], S.data[order]

    def moved(self, move: Any) -> Self:
        return self

    def nearest(self, rows: np.ndarray, exemplars: np.ndarray) -> TopTwo:
        names, values = np.full((2, len(rows)), -1), np.full((2, len(rows)), -np.inf)
        for span in spans(len(rows), self.data.nnz // self.n):
            links = self.data[rows[span]][:, exemplars].tocoo()
            order = np.lexsort((links.col, -links.data, links.row))
            i = links.row[order]
            rank = np.arange(len(i)) - np.searchsorted(i, i)
            top = rank < 2
            names[rank[top], span.start + i[top]] = exemplars[links.col[order[top]]]
            values[rank[top], span.start + i[top]] = links.data[order[top]]
        return TopTwo(names[0], values[0], names[1], values[1])


def _rows_of(S: Any) -> np.ndarray:
    return np.repeat(np.arange(S.shape[0], dtype=S.indices.dtype), np.diff(S.indptr))


def _kept(S: Any, keep: np.ndarray) -> Any:
    if keep.all():
        return S
    indptr = S.indptr - np.searchsorted(np.flatnonzero(~keep), S.indptr).astype(S.indptr.dtype)
    return scipy.sparse.csr_array((S.data[keep], S.indices[keep], indptr), S.shape)
