"""The time a pair under cosine, correlation and haversine, against the Euclidean time.

A pair's time is that of the whole fit, over n^2 x iterations. Each measure and its Euclidean
baseline fit the same rows.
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

TARGETS = {"cosine": 1.2, "correlation": 1.2, "haversine": 4.0}
WARM_UP_POINTS = 2000


def datasets(n: int) -> Iterator[tuple[str, np.ndarray, tuple[str, ...]]]:
    """Each one's name and rows, and the measures that suit it."""
    for features in 8, 128:
        X, _ = make_blobs(n, features, centers=50, cluster_std=3, random_state=0)
        yield f"Blobs, {features}-D", X, ("cosine", "correlation")
    degrees, _ = make_blobs(n, centers=50, cluster_std=2, center_box=(-60, 60), random_state=0)
    yield "Places", np.radians(degrees * [1, 2.5]), ("haversine",)


def timed(X: np.ndarray, affinity: str, backend: str, repeats: int) -> tuple[float, int]:
    """The seconds of the quickest fit, and its iterations."""
    model, seconds = AffinityPropagation(affinity=affinity, backend=backend), []
    model.fit(X[:WARM_UP_POINTS])  # compiles the kernels
    for _ in range(repeats):
        start = time.perf_counter()
        model.fit(X)
        seconds.append(time.perf_counter() - start)
    return min(seconds), model.n_iter_


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=10_000)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    headings = "Data", "Measure", "Seconds", "Iterations", "ps a pair", "Ratio", "Target"
    title = f"{options.points:,} points on {options.backend}"
    table = Table(*headings, title=title, box=box.SIMPLE)
    for name, X, measures in datasets(options.points):
        pair = {}
        for affinity in "euclidean", *measures:
            seconds, iterations = timed(X, affinity, options.backend, options.repeats)
            pair[affinity] = 1e12 * seconds / (len(X) ** 2 * iterations)
            cells = [name, affinity, f"{seconds:.2f}", str(iterations), f"{pair[affinity]:.1f}"]
            if target := TARGETS.get(affinity):
                ratio = pair[affinity] / pair["euclidean"]
                cells += [f"{ratio:.2f}", f"{target:g} {'met' if ratio <= target else 'MISSED'}"]
            table.add_row(*cells)
    Console().print(table)


if __name__ == "__main__":
    main()
