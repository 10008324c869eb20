"""The time a pair under cosine, correlation and haversine, against the Euclidean time.

A pair's time is that of the whole fit, over n^2 x iterations. The ratio is to a Euclidean fit of
the same rows. The overhead is to a Euclidean fit of the unit vectors that the measure makes of
them, which leaves out what the change of geometry costs or saves.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from sklearn.datasets import make_blobs

from gpuap import AffinityPropagation
from gpuap.similarity import resolve

TARGETS = {"cosine": 1.2, "correlation": 1.2, "haversine": 4.0}
WARM_UP_POINTS = 2000


def datasets(n: int) -> Iterator[tuple[str, np.ndarray, tuple[str, ...]]]:
    """Each one's name and rows, and the measures that suit it."""
    for features in 8, 128:
        X, _ = make_blobs(n, features, centers=50, cluster_std=3, random_state=0)
        yield f"Blobs, {features}-D", X, ("cosine", "correlation")
    degrees, _ = make_blobs(n, centers=50, cluster_std=2, center_box=(-60, 60), random_state=0)
    yield "Places", np.radians(degrees * [1, 2.5]), ("haversine",)


def timed(
    jobs: dict[str, tuple[np.ndarray, str]], backend: str, repeats: int
) -> dict[str, tuple[float, int, float]]:
    """For each job, its quickest fit's seconds, iterations, and picoseconds a pair.

    The jobs take turns, since a machine's pace drifts.
    """
    runs: dict[str, list[tuple[float, int, float]]] = {name: [] for name in jobs}
    for name, (X, affinity) in list(jobs.items()) * repeats:
        model = AffinityPropagation(affinity=affinity, backend=backend)
        model.fit(X[:WARM_UP_POINTS])  # compiles the kernels
        start = time.perf_counter()
        model.fit(X)
        seconds = time.perf_counter() - start
        runs[name].append((seconds, model.n_iter_, 1e12 * seconds / (len(X) ** 2 * model.n_iter_)))
    return {name: min(fits) for name, fits in runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=10_000)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    headings = (
        "Data",
        "Measure",
        "Seconds",
        "Iterations",
        "ps a pair",
        "Ratio",
        "Target",
        "Overhead",
    )
    title = f"{options.points:,} points on {options.backend}"
    table = Table(*headings, title=title, box=box.SIMPLE)
    for name, X, measures in datasets(options.points):
        jobs = {affinity: (X, affinity) for affinity in ("euclidean", *measures)}
        jobs |= {f"unit {m}": (resolve(m).source(X).data, "euclidean") for m in measures}
        fits = timed(jobs, options.backend, options.repeats)
        for affinity in "euclidean", *measures:
            seconds, iterations, pair = fits[affinity]
            cells = [name, affinity, f"{seconds:.2f}", str(iterations), f"{pair:.1f}"]
            if target := TARGETS.get(affinity):
                ratio, overhead = (pair / fits[job][2] for job in ("euclidean", f"unit {affinity}"))
                verdict = "met" if ratio <= target else "MISSED"
                cells += [f"{ratio:.2f}", f"{target:g} {verdict}", f"{overhead:.2f}"]
            table.add_row(*cells)
    Console(width=100).print(table)


if __name__ == "__main__":
    main()
