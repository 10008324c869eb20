"""`gpuap.Dask`. Dask itself is imported on use, so that a pickled model loads without it."""

import logging
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from gpuap.backends.protocol import Opener
from gpuap.sources import Source
lazy from gpuap.backends.sharded.crew import Crew, Usage
lazy from gpuap.backends.sharded.pieces import Pieces
lazy from gpuap.backends.sharded.rows import open_backend
lazy from gpuap.backends.sharded.waiting import WorkerLost

RESTARTS = 2


class Dask:
    """A backend that shares the rows among the workers of a `dask.distributed` cluster.

    Parameters
    ----------
    client : distributed.Client, default=None
        None takes the current client at each use, and so does a pickled copy. Iterations are
        quickest if the client was made with `direct_to_workers=True`.
    backend : "auto", "cpu" or "cuda", default="auto"
        What the workers run. "auto" takes the workers that have a GPU if there are any, and
        otherwise all of them, on the CPU.

    Attributes
    ----------
    usage : dict
        The calls, bytes and seconds of each kind of request in the last job. Iterations are "step".
    """

    def __init__(self, client: Any = None, backend: str = "auto") -> None:
        if client is not None and not hasattr(client, "submit"):
            raise TypeError(
                f"gpuap.Dask needs a distributed.Client, not a {type(client).__name__}. "
                "Pass Client(address) or Client(cluster)."
            )
        if backend not in ("auto", "cpu", "cuda"):
            raise ValueError(f"The workers' backend must be 'auto', 'cpu' or 'cuda': {backend!r}.")
        self.client, self.backend = client, backend
        self.usage: dict[str, Usage] = {}

    def run[T](self, job: Callable[[Opener], T], n_jobs: int | None) -> T:
        client = self._connected()
        for restart in range(RESTARTS + 1):
            try:
                with Crew(client, self.backend, n_jobs) as crew:
                    self.usage = crew.usage
                    return job(partial(open_backend, crew))
            except WorkerLost as error:
                loss = f"The Dask worker {error} died, or cannot be reached."
            if restart < RESTARTS:
                logging.getLogger("gpuap").warning("%s Starting again.", loss)
        raise RuntimeError(
            f"{loss} All {RESTARTS + 1} tries lost a worker. Its log tells why: most often it ran "
            "out of memory. Give the workers more, or run fewer of them on each machine."
        )

    def precomputed(self, S: Any) -> Source | None:
        arrays = sys.modules.get("dask.array")
        if arrays is None or not isinstance(S, arrays.Array):
            return None
        return Pieces.of(S, self._connected())

    def __repr__(self) -> str:
        arguments = [] if self.client is None else [repr(self.client)]
        if self.backend != "auto":
            arguments.append(f"backend={self.backend!r}")
        return f"Dask({', '.join(arguments)})"

    def __deepcopy__(self, memo: dict) -> Self:
        """A connection cannot be copied, so scikit-learn's clones share it."""
        return type(self)(self.client, self.backend)

    def __reduce__(self) -> tuple:
        return type(self), (None, self.backend)

    def _connected(self) -> Any:
        from distributed import get_client

        try:
            client = self.client or get_client()
        except ValueError:
            raise RuntimeError(
                "gpuap.Dask has no client, as after unpickling. Start a distributed.Client, or "
                "give the model another backend with set_params."
            ) from None
        if client.asynchronous:
            raise ValueError("gpuap.Dask needs a Client that was not made with asynchronous=True.")
        return client
