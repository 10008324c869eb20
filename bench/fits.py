"""Timing whole fits, ours and the peers', each in a process of its own."""

import multiprocessing
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from gpuap import AffinityPropagation

PEERS = {"scikit-learn": "sklearn.cluster", "naffprop": "naffprop"}
# A projection times a peer on this many points, whose matrices are far larger than any cache.
SAMPLE, FEW, MORE = 5000, 2, 22


class Fit(NamedTuple):
    seconds: float
    megabytes: float  # at the peak, beyond the input and the libraries
    iterations: int
    clusters: int
    net: float
    preference: float
    converged: bool


def isolated(function: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measured(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, the seconds, and the rise in megabytes at the peak, which needs Linux."""

    def megabytes(name: str) -> float:
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(name)) * 1024 / 1e6

    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, start = megabytes("VmRSS"), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        result = work()
    return result, time.perf_counter() - start, megabytes("VmHWM") - before


def head(X: np.ndarray, n: int, options: dict[str, Any]) -> np.ndarray:
    """The problem of the first n points."""
    return X[:n, :n].copy() if options.get("affinity") == "precomputed" else X[:n]


def ours(X: np.ndarray, options: dict[str, Any], repeats: int = 1) -> Fit:
    """A warm fit: the median time of `repeats`, and the first one's memory."""
    measured(lambda: AffinityPropagation(**options).fit(head(X, 1200, options)))
    runs = [measured(lambda: AffinityPropagation(**options).fit(X)) for _ in range(repeats)]
    model, _, megabytes = runs[0]
    result = len(model.cluster_centers_indices_), model.net_similarity_, model.preference_
    seconds = float(np.median([run[1] for run in runs]))
    return Fit(seconds, megabytes, model.n_iter_, *result, model.converged_)


def peer(name: str, X: np.ndarray, options: dict[str, Any], preference: float) -> Fit:
    """A peer's whole fit. Its net similarity is taken at `preference`."""
    estimator = import_module(PEERS[name]).AffinityPropagation(random_state=0, **options)
    model, seconds, megabytes = measured(lambda: estimator.fit(X))
    exemplars, net = np.asarray(model.cluster_centers_indices_), np.nan
    if len(exemplars):
        precomputed = options.get("affinity") == "precomputed"
        S = X[:, exemplars] if precomputed else -euclidean_distances(X, X[exemplars], squared=True)
        s = S[np.arange(len(X)), model.labels_].astype(float)
        s[exemplars] = preference
        net = s.sum()
    converged = model.n_iter_ < estimator.max_iter
    return Fit(seconds, megabytes, model.n_iter_, len(exemplars), net, preference, converged)


class Pace(NamedTuple):
    """A peer's costs for each pair."""

    set_up: float
    iteration: float
    megabytes: float

    def projected(self, n: int, textbook: Fit) -> Fit:
        seconds = n**2 * (self.set_up + textbook.iterations * self.iteration)
        return textbook._replace(seconds=seconds, megabytes=n**2 * self.megabytes)


def pace(name: str, X: np.ndarray, options: dict[str, Any]) -> Pace:
    """From short fits on a sample: the quicker of two at each of two lengths."""
    X = head(X, SAMPLE, options)
    fits = [peer(name, X, {**options, "max_iter": t}, 0) for t in (FEW, MORE) * 2]
    few, more = (min(fit.seconds for fit in fits[start::2]) for start in (0, 1))
    iteration = (more - few) / (MORE - FEW)
    costs = max(0.0, few - FEW * iteration), iteration, fits[0].megabytes
    return Pace(*(cost / len(X) ** 2 for cost in costs))


def print_table(header: list[str], rows: list[list[Any]]) -> None:
    """As Markdown, for the docs."""
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)
