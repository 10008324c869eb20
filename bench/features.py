"""What polishing, n_clusters, a huge graph and repeated rows cost, beside a plain fit."""

import resource
import sys
import time
import timeit
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from rich.table import Table
from scipy.spatial import KDTree

from bench import cases
from bench.parts import run_parts, table, verdict
from gpuap import AffinityPropagation
from gpuap.progress import Progress

CASES = {
    name: cases.MAIN[name]
    for name in ("letter", "30 blobs, 2-D", "3 blobs, 8-D", "unit vectors, 384-D")
} | {"20 blobs, 4-D": cases.AWKWARD["shuffled rows"]}
COUNTS = (3, 30, 1000)
GRAPH_POINTS, LINKS = 1_000_000, 20


class Stopwatch(Progress):
    """The seconds of each phase of a fit."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()
        self.name, self.start = "Measuring", time.perf_counter()

    def phase(self, name: str) -> None:
        now = time.perf_counter()
        self.seconds[self.name] += now - self.start
        self.name, self.start = name, now

    @property
    def polishing(self) -> str:
        """What polishing, with the textbook's last step and the labels, adds to the rest."""
        added = self.seconds["Polishing"] / (self.seconds.total() - self.seconds["Polishing"])
        return f"{added:.0%} ({verdict(added <= 0.25)})"


def timed(X: Any, **options: Any) -> tuple[AffinityPropagation, Stopwatch]:
    model, watch = AffinityPropagation(**options), Stopwatch()
    model._solve(model._pose(X, None, None), watch)
    watch.phase("Done")
    return model, watch


def warm_up(X: Any, **options: Any) -> None:
    """Compile and load the kernels for this kind of input."""
    AffinityPropagation(backend="cpu", **options).fit(X)


def counts(folder: Path | None) -> Table:
    title = "Polishing adds at most 25% to a fit, and n_clusters takes at most 3 default fits"
    result = table(title, "Data", "Clusters", "Fit, s", "Polishing", *(f"k={k}" for k in COUNTS))
    for name, case in CASES.items():
        if case.file and not folder:
            continue
        warm_up((X := case.load(folder))[:1500])
        model, watch = timed(X)
        seconds = watch.seconds.total()
        ratios = [timed(X, n_clusters=k)[1].seconds.total() / seconds for k in COUNTS]
        cells = [f"{ratio:.1f} ({verdict(ratio <= 3)})" for ratio in ratios]
        clusters = len(model.cluster_centers_indices_)
        result.add_row(name, str(clusters), f"{seconds:.1f}", watch.polishing, *cells)
    return result


def nearest_links(n: int) -> scipy.sparse.csr_array:
    """Minus the squared distances of uniform 2-D points to their nearest neighbours."""
    X = np.random.default_rng(0).random((n, 2))
    tree = KDTree(X[np.lexsort((X[:, 0], (100 * X[:, 1]).round()))])
    values, columns = np.empty((n, LINKS)), np.empty((n, LINKS), np.int32)
    for rows in np.array_split(np.arange(n), 20):
        distances, columns[rows] = tree.query(tree.data[rows], range(2, LINKS + 2), workers=-1)
        values[rows] = -(distances**2)
    starts = np.arange(0, n * LINKS + 1, LINKS, dtype=np.int32)
    return scipy.sparse.csr_array((values.ravel(), columns.ravel(), starts), (n, n))


def fit_graph() -> list[str]:
    warm_up(nearest_links(1500), **cases.PRECOMPUTED)
    model, watch = timed(nearest_links(GRAPH_POINTS), **cases.PRECOMPUTED)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / 1e9 * (1 if sys.platform == "darwin" else 1024)
    figures = f"{len(model.cluster_centers_indices_):,}", str(model.n_iter_)
    memory = f"{gigabytes:.2f} ({verdict(gigabytes <= 2)})"
    return [*figures, f"{watch.seconds.total():.1f}", watch.polishing, memory]


def graph(folder: Path | None) -> Table:
    title = f"A graph of {GRAPH_POINTS:,} points with {LINKS} links each fits in 2 GB"
    result = table(title, "Clusters", "Iterations", "Fit, s", "Polishing", "Whole process, GB")
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # so that the peak is its own
        result.add_row(*fresh.submit(fit_graph).result())
    return result


def repeats(folder: Path | None) -> Table:
    rng = np.random.default_rng(0)
    warm_up((X := cases.blobs(rng, 5000, 4, 20, 1.0))[:1500])
    repeated, distinct = (
        timed(Y)[1].seconds.total() for Y in (X[rng.integers(10, size=50_000)], X)
    )
    columns = "50,000 rows of 10 values, s", "5,000 distinct rows, s", "Ratio"
    result = table("Repeated rows cost no more than their distinct values", *columns)
    ratio = f"{repeated / distinct:.2f} ({verdict(repeated < distinct)})"
    result.add_row(f"{repeated:.3f}", f"{distinct:.3f}", ratio)
    return result


def small(folder: Path | None) -> Table:
    import sklearn.cluster

    title = "Small fits are at most 50 ms slower than scikit-learn's at the same settings"
    result = table(title, "Points", "gpuap, ms", "scikit-learn, ms", "Difference, ms")
    for n in (10, 100, 300, 600, 999):
        X = cases.blobs(np.random.default_rng(0), n, 4, 10, 1.0)
        ours = AffinityPropagation().fit(X)
        settings = {"damping": 0.9, "max_iter": 1000, "convergence_iter": 100, "random_state": 0}
        theirs = sklearn.cluster.AffinityPropagation(preference=ours.preference_, **settings)
        a, b = (1000 * min(timeit.repeat(partial(m.fit, X), number=1)) for m in (ours, theirs))
        result.add_row(str(n), f"{a:.0f}", f"{b:.0f}", f"{a - b:+.0f} ({verdict(a - b <= 50)})")
    return result


def main() -> None:
    run_parts(__doc__, counts, graph, repeats, small)


if __name__ == "__main__":
    main()
