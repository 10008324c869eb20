"""A precomputed Dask array, which never comes to the client whole."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import dask
import dask.array
import numpy as np

from gpuap import inputs
from gpuap.arrays import Array, is_sparse, to_host
from gpuap.backends.memory import require_memory
from gpuap.backends.sharded.waiting import computed
from gpuap.sources import Matrix

# The rows and columns that are looked at for the signs of a distance matrix.
CORNER = 256


class Chunks:
    """The array, with what is known of it. Nothing is computed until it is asked for."""

    def __init__(self, S: Any, client: Any) -> None:
        if is_sparse(S._meta):
            raise ValueError(
                "A precomputed Dask array must have dense chunks. Pass a sparse matrix as it is, "
                "with X.compute(): each worker then gets only its own rows."
            )
        if np.isnan(S.shape).any():
            raise ValueError("X has chunks of unknown size. Call X.compute_chunk_sizes() first.")
        self.shape, self.client = S.shape, client
        self.dtype = inputs.check_similarities(np.zeros(np.minimum(S.shape, 1), S.dtype)).dtype
        self.array = S.map_blocks(_plain, self.dtype, meta=np.empty((0, 0), self.dtype))

    def __len__(self) -> int:
        if self.shape[0] != self.shape[1]:
            inputs.precomputed_source(self)  # which refuses it
        return self.shape[0]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"client": None}

    def compute(self, collection: Any) -> Any:
        if self.client is None or self.client.status != "running":  # a model outlives its cluster
            return collection.compute()
        return computed(self.client, collection)

    @cached_property
    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """As `Matrix.extremes`. This first pass over the values checks them too."""
        S, where = self.array, dask.array.where
        rows, columns = (dask.array.arange(len(self), chunks=(sizes,)) for sizes in S.chunks)
        diagonal = rows[:, None] == columns
        low = where(diagonal | (S == -np.inf), np.inf, S).min(axis=1)
        high = where(diagonal, -np.inf, S).max(axis=1)
        low, high, corner = self.compute(dask.delayed((low, high, S[:CORNER, :CORNER])))
        inputs.require_similarities(high)
        inputs.precomputed_source(corner)
        return low.astype(float), high.astype(float)


@dataclass(frozen=True, eq=False)
class Pieces(Matrix):
    """`data` is `Chunks`."""

    @classmethod
    def of(cls, S: Any, client: Any) -> Self:
        return cls(Chunks(S, client))

    @property
    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.data.extremes

    def block(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        return self._read(self.data.array[self._stored(rows)][:, self._stored(columns)])

    def pairs(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        return self._read(self.data.array.vindex[self._stored(rows), self._stored(columns)])

    def moved(self, move: Callable[[Any], Any]) -> Any:
        """The whole matrix, for a model that has since been given a backend of one process."""
        require_memory(self.data.array.nbytes, "Keep the model's backend a gpuap.Dask.")
        return Matrix(move(self.data.compute(self.data.array)), self.index, least=self.least)

    def _read(self, values: Any) -> np.ndarray:
        return self._cut(np.array(self.data.compute(values), float))


def _plain(block: Any, kind: np.dtype) -> np.ndarray:
    """The block on the host, with minus infinity for its stand-ins."""
    block = np.asarray(to_host(block), kind)
    if kind == np.float64 and (missing := block < inputs.ABYSS).any():
        return np.where(missing, -np.inf, block)
    return block
