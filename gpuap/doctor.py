"""Checking this machine's backends."""

import platform
import re
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple

import numpy as np
from joblib import cpu_count
from rich.console import Console
from rich.table import Table
from rich.text import Text
from sklearn.datasets import make_blobs

from gpuap import __version__
from gpuap.backends.cuda.device import device_memory, gpu_obstacle
from gpuap.backends.memory import free_memory, total_memory
from gpuap.estimator import AffinityPropagation
from gpuap.report.text import printable

LIBRARIES = re.compile("numpy|scipy|scikit-learn|numba|pandas|matplotlib|dask|cupy.*|cuda-toolkit")
POINTS, FEATURES = 100, 20  # enough features to need the matrix library
COLOURS = {"ok": "green", "absent": "yellow", "failed": "bold red"}


class Finding(NamedTuple):
    backend: str
    verdict: str  # a key of COLOURS
    lines: list[str]


def run() -> int:
    """Print the report. Return 1 if a backend fails or a GPU cannot be used, else 0."""
    console, failed = Console(highlight=False), False
    console.print(Text(f"gpuap {__version__}", "bold"), _system())
    console.print(Text(_versions()), end="\n\n")
    for backend, verdict, lines in findings():
        row = Table.grid(padding=(0, 2))
        row.add_column(width=7, style="bold")
        row.add_column(width=6, style=COLOURS[verdict])
        row.add_column(overflow="fold")
        row.add_row(backend, verdict, Text("\n".join(map(printable, lines))))
        console.print(row)
        failed |= verdict == "failed"
    return int(failed)


def findings() -> Iterator[Finding]:
    """One for each backend and card, as soon as it is known."""
    reference = _fit("numpy")
    yield Finding("numpy", "ok", [f"The reference: {_outcome(reference)}."])
    memory = _memory(free_memory(), total_memory())
    yield _compared("cpu", f"{cpu_count()} cores, {memory}", reference)
    for card in _cards():
        backend = "cuda" if card is None else f"cuda:{card}"
        if obstacle := gpu_obstacle(card):
            yield Finding(backend, "failed" if obstacle.has_card else "absent", [obstacle.reason])
        else:
            yield _compared(backend, _describe(card), reference)


def _compared(backend: str, device: str, reference: AffinityPropagation) -> Finding:
    try:
        model = _fit(backend)
    except Exception as error:  # the report goes on to the other backends
        cause = f"{type(error).__name__}: {error}".splitlines()
        return Finding(backend, "failed", [device, "The fit stopped with an error.", *cause[:20]])
    if (
        model.n_iter_ == reference.n_iter_
        and np.array_equal(model.cluster_centers_indices_, reference.cluster_centers_indices_)
        and np.array_equal(model.labels_, reference.labels_)
        and np.isclose(model.net_similarity_, reference.net_similarity_, rtol=1e-9)
    ):
        return Finding(backend, "ok", [device, "The fit agrees with the reference."])
    difference = f"The fit differs from the reference: {_outcome(model)}. Use another backend."
    return Finding(backend, "failed", [device, difference])


def _fit(backend: str) -> AffinityPropagation:
    X, _ = make_blobs(POINTS, FEATURES, centers=5, random_state=0)
    return AffinityPropagation(convergence_iter=15, backend=backend).fit(X)


def _outcome(model: AffinityPropagation) -> str:
    return (
        f"{len(model.cluster_centers_indices_)} clusters of {POINTS} points in {model.n_iter_} "
        f"iterations, net similarity {model.net_similarity_:,.2f}"
    )


def _cards() -> list[int | None]:
    """The cards' numbers. With none to list, None asks `gpu_obstacle` for the reason."""
    try:
        import cupy

        return list(range(cupy.cuda.runtime.getDeviceCount())) or [None]
    except ImportError, RuntimeError:
        return [None]


def _describe(card: int | None) -> str:
    import cupy

    runtime = cupy.cuda.runtime
    with cupy.cuda.Device(card) as device:
        facts, memory = runtime.getDeviceProperties(device.id), _memory(*device_memory())
    major, minor = divmod(runtime.driverGetVersion() // 10, 100)
    return (
        f"{facts['name'].decode()}, {memory}, compute capability "
        f"{facts['major']}.{facts['minor']}, driver for CUDA {major}.{minor}"
    )


def _memory(free: int, total: int) -> str:
    return f"{free / 1e9:.1f} of {total / 1e9:.1f} GB free"


def _system() -> Text:
    return Text(f"on Python {platform.python_version()}, {platform.system()} {platform.machine()}")


def _versions() -> str:
    """From what is installed, so a library that does not load is listed too."""
    installed = {f"{package.name} {package.version}" for package in metadata.distributions()}
    return ", ".join(sorted(entry for entry in installed if LIBRARIES.fullmatch(entry.split()[0])))
