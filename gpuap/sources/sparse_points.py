"""Similarities of sparse feature vectors, which are never made dense."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gpuap.arrays import Array, spans, to_host
from gpuap.sources.base import Source
from gpuap.sources.curve import Curve


@dataclass(frozen=True, eq=False)
class SparsePoints(Source):
    """s(i,k) = curve(d), where d = |x|^2 + |y|^2 - 2 x.y for two rows x and y.

    `data` is a float64 CSR matrix with sorted indices and no stored zeros. With `unit`, every
    squared norm counts as exactly 1, so that rows with no feature in common tie exactly.
    """

    curve: Curve = Curve()  # noqa: RUF009
    unit: bool = False

    @cached_property
    def norms(self) -> Array:
        """Each row's squared norm."""
        return self.xp.ones(self.n) if self.unit else self._dots(self.data, self.data)

    def block(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        i, k = self.xp.asarray(rows), self.xp.asarray(columns)
        dots = (self.data[i] @ self.data[k].T).toarray()
        return self._similarity(self.norms[i][:, None] + self.norms[k] - 2 * dots)

    def pairs(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        d = self.xp.empty(len(rows))
        for span in spans(len(rows), self.data.nnz // self.n):
            i, k = self.xp.asarray(rows[span]), self.xp.asarray(columns[span])
            d[span] = self.norms[i] + self.norms[k] - 2 * self._dots(self.data[i], self.data[k])
        return self._similarity(d)

    def take(self, index: np.ndarray) -> Self:
        return replace(self, data=self.data[self.xp.asarray(index)])

    def own(self) -> np.ndarray:
        return np.full(self.n, self.curve.at(0))

    def bounds(self) -> tuple[float, float]:
        high = self.curve.at(0)
        return min(high, max(self.curve.at(4 * float(self.norms.max())), self.least)), high

    def twins(self) -> np.ndarray:
        X = to_host(self.data)
        first: dict[bytes, int] = {}
        rows = map(slice, X.indptr[:-1].tolist(), X.indptr[1:].tolist(), strict=True)
        keys = (X.indices[row].tobytes() + X.data[row].tobytes() for row in rows)
        return np.array([first.setdefault(key, i) for i, key in enumerate(keys)])

    def _dots(self, A: Any, B: Any) -> Array:
        return A.multiply(B) @ self.xp.ones(A.shape[1])

    def _similarity(self, d: Array) -> Array:
        return self._cut(self.curve(self.xp.maximum(d, 0.0)))
