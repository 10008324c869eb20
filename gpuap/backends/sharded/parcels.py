"""What crosses between the client and the workers, in few bytes and with few copies."""

import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuap.backends.listed.layout import padded
from gpuap.backends.listed.structs import TILE

ALIGNMENT = 16  # the kernels need it, and Dask does not promise it
# With a larger share of its tiles in use, a vector is quicker to send whole than to pick from.
THIN = 0.6


class Parcel:
    """A pickle whose arrays lie beside it, so that Dask sends them without copying.

    They must not change until they are sent.
    """

    def __init__(self, value: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        head = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        # Dask leaves a message's first array unaligned, so the pickle takes that place.
        self.head = np.frombuffer(head, np.uint8)
        self.buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]

    @property
    def nbytes(self) -> int:
        return len(self.head) + sum(map(len, self.buffers))

    def opened(self) -> Any:
        aligned = [part.copy() if part.ctypes.data % ALIGNMENT else part for part in self.buffers]
        return pickle.loads(self.head.data, buffers=aligned)


class Thinned(NamedTuple):
    """A vector over the columns, without its tiles of zeros if they are many."""

    places: np.ndarray | slice
    tiles: np.ndarray


def thinned(vector: np.ndarray) -> Thinned:
    if short := padded(len(vector)) - len(vector):
        vector = np.pad(vector, (0, short))
    tiles = vector.reshape(-1, TILE)
    present = np.flatnonzero(tiles.any(axis=1))
    places = present if len(present) < THIN * len(tiles) else slice(None)
    return Thinned(places, tiles[places])


def summed(vectors: Sequence[Thinned], n: int) -> np.ndarray:
    total = np.zeros((padded(n) // TILE, TILE), vectors[0].tiles.dtype)
    for places, tiles in vectors:
        total[places] += tiles
    return total.ravel()[:n]
