"""Similarities stored in a dense matrix."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gpuap.arrays import Array, spans, to_host
from gpuap.sources.base import Source


@dataclass(frozen=True, eq=False)
class Matrix(Source):
    """s(i,k) = data[index[i], index[k]]. `data` has any real type, and is never copied or changed.

    `diagonal` holds a measure's own s(i,i), by row of `data`. A user's matrix has none: whatever
    is stored there is ignored.
    """

    index: np.ndarray | None = None
    diagonal: np.ndarray | None = None

    @property
    def n(self) -> int:
        return len(self.data if self.index is None else self.index)

    def block(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        return self.pairs(rows[:, None], columns)

    def pairs(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        i, k = (self.xp.asarray(self._stored(index)) for index in (rows, columns))
        return self._cut(self.data[i, k].astype(float, copy=False))

    def take(self, index: np.ndarray) -> Self:
        return replace(self, index=self._stored(index))

    def own(self) -> np.ndarray:
        own = np.maximum(self.extremes[1], 0) if self.diagonal is None else self.diagonal
        return own[self._stored(np.arange(self.n))]

    def bounds(self) -> tuple[float, float]:
        low, high = float(self.extremes[0].min()), float(self.extremes[1].max())
        return (min(high, max(low, self.least)), high) if low <= high else (0.0, 0.0)

    @cached_property
    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """The least linked and the greatest value of each row of `data`, off the diagonal.

        The greatest is NaN where the row holds one.
        """
        xp, n = self.xp, len(self.data)
        low, high = xp.empty(n), xp.empty(n)
        for span in spans(n, n, cells=2**16 if xp is np else 2**25):
            S = self.data[span].astype(np.result_type(self.data.dtype, np.float32))
            xp.fill_diagonal(S[:, span], -np.inf)
            high[span] = S.max(axis=1)
            xp.fill_diagonal(S[:, span], np.inf)
            low[span] = S.min(axis=1)
            if (low[span] == -np.inf).any():
                low[span] = xp.where(S == -np.inf, np.inf, S).min(axis=1)
        return to_host(low), to_host(high)

    def _stored(self, index: np.ndarray) -> np.ndarray:
        return index if self.index is None else self.index[index]
