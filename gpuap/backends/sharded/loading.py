"""Giving each worker its part of a source: all of the features, but only its rows of a matrix."""

from dataclasses import dataclass
from typing import Any

import dask.array
import numpy as np
import scipy.sparse
from distributed import Actor

from gpuap.arrays import spans, to_host
from gpuap.backends.listed.layout import order_of
from gpuap.backends.sharded.crew import Crew, Remote
from gpuap.backends.sharded.dealing import deal_rows
from gpuap.backends.sharded.parcels import Parcel
from gpuap.backends.sharded.pieces import Pieces
from gpuap.backends.sharded.station import Request, Station
from gpuap.backends.sharded.waiting import WorkerLost, computed
from gpuap.sources import Links, Matrix, Source

# What a row costs, in links, before it has any.
ROW_COST = 8


def load_parts(
    crew: Crew, source: Source, weights: np.ndarray
) -> tuple[Remote, np.ndarray, list[range]]:
    """The parts, the engine's order, and each part's range of it."""
    order, workers = order_of(source), list(crew.speeds)
    costs = np.diff(source.data.indptr) if isinstance(source, Links) else np.zeros(source.n)
    turns, dealt = deal_rows(ROW_COST + costs[order].astype(float), list(crew.speeds.values()))
    order, shares = order[turns], list(dealt.values())
    parts = Remote(crew, [workers[hand] for hand in dealt]).make(
        "part", crew.backend, crew.n_jobs, weights[order], order, each=[(rows,) for rows in shares]
    )
    if isinstance(source, Matrix):
        _load_matrix(parts, source, order, shares)
    elif isinstance(source, Links):
        S = source.data[order][:, order].sorted_indices()
        parts.call("load", each=[(Links(_only(S, rows), least=source.least),) for rows in shares])
    else:
        parts.call("load", source.take(order).moved(to_host))
    return parts, order, shares


def _only(S: Any, rows: range) -> Any:
    """A CSR matrix with its other rows emptied."""
    first, last = S.indptr[rows.start], S.indptr[rows.stop]
    indptr = np.clip(S.indptr, first, last) - first
    return scipy.sparse.csr_array((S.data[first:last], S.indices[first:last], indptr), S.shape)


def _load_matrix(parts: Remote, source: Matrix, order: np.ndarray, shares: list[range]) -> None:
    S, limits, crew = source.data, source.bounds(), parts.crew
    stored = order if source.index is None else source.index[order]
    bands = [stored[rows.start : rows.stop] for rows in shares]
    parts.call("reserve", S.shape[1], S.dtype)
    if isinstance(source, Pieces):
        inboxes: Any = [Inbox(at, crew.futures[at].key, parts.handle) for at in parts.workers]
        rows = [S.array[band] for band in bands]
        stores = dask.array.store(rows, inboxes, lock=False, compute=False)
        computed(crew.client, dask.delayed(list)(stores), crew.check)
    else:
        for span in spans(max(map(len, bands)), S.shape[1]):
            blocks = [(to_host(S[source.xp.asarray(band[span])]),) for band in bands]
            parts.call("fill", span, each=blocks)
    parts.call("load_band", stored, source.least, limits)


@dataclass(frozen=True)
class Inbox:
    """Takes blocks to a part, straight from whichever workers hold them."""

    address: str
    key: str
    handle: int | None

    def __setitem__(self, place: tuple[slice, slice], block: np.ndarray) -> None:
        request = Parcel(Request(self.handle, "fill", (place, block)))
        try:
            reply = Actor(Station, self.address, self.key).serve(request, Parcel(())).result()
        except OSError:
            raise WorkerLost(self.address) from None
        if error := reply.opened()[0]:
            raise error
