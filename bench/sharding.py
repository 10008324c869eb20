"""Two one-thread Dask workers against one, and one against the plain backend on one thread.

The projection keeps the measured work a row, as when more points mean more clusters of the same
size. Bytes are fitted to the two clusters as a + b x workers, and all cross the client's link.
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
from distributed import Client, LocalCluster
from rich import box
from rich.console import Console
from rich.table import Table

from bench.cases import blobs
from gpuap import AffinityPropagation, Dask
from gpuap.backends.selection import run_on
from gpuap.backends.sharded.crew import Usage
from gpuap.sources import Points

SPEED_UP, OVERHEAD = 1.7, 1.15
PROJECTED_POINTS, PROJECTED_WORKERS = 10_000_000, (8, 64)
WARM_UP_POINTS = 3000
POINTS_A_BLOB = 1000


class Fit(NamedTuple):
    seconds: float
    model: AffinityPropagation

    @property
    def step(self) -> Usage:
        """The mean iteration."""
        totals = vars(self.model.backend.usage["step"])
        return Usage(**{name: total / totals["calls"] for name, total in totals.items()})

    @property
    def step_bytes(self) -> float:
        return self.step.bytes_sent + self.step.bytes_received


def timed(X: np.ndarray, backend: Dask | str) -> Fit:
    model = AffinityPropagation(backend=backend, n_jobs=1)
    model.fit(X[:WARM_UP_POINTS])  # loads the kernels
    start = time.perf_counter()
    model.fit(X)
    return Fit(time.perf_counter() - start, model)


def timed_on_workers(X: np.ndarray, workers: int) -> Fit:
    cluster = LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster, direct_to_workers=True) as client:
        return timed(X, Dask(client, "cpu"))


def column_costs(X: np.ndarray) -> tuple[float, int]:
    """The seconds an iteration and the bytes of history that every worker spends on the columns."""
    backend = run_on("cpu", 1, lambda opener: opener(Points(X), np.ones(len(X))))
    run, seconds = backend.shard.messages(-np.ones(len(X)), 0.9, 1.0, 1.0, 1000), []
    for _ in range(32):
        start = time.perf_counter()
        run.update_columns()
        seconds.append(time.perf_counter() - start)
        run.advance()
    return float(np.median(seconds)), run.history.col.nbytes


def measured_table(plain: Fit, one: Fit, two: Fit) -> Table:
    headings = "Backend", "Seconds", "Iterations", "ms an iteration", "ms in transit", "MB"
    table = Table(*headings, "Imbalance", "Ratio", "Target", title="Measured", box=box.SIMPLE)
    table.add_row("cpu, 1 thread", f"{plain.seconds:.1f}", str(plain.model.n_iter_))
    overhead, speed_up = one.seconds / plain.seconds, one.seconds / two.seconds
    for name, fit, ratio, target, met in (
        ("1 worker", one, f"{overhead:.2f} x the time", OVERHEAD, overhead <= OVERHEAD),
        ("2 workers", two, f"{speed_up:.2f} x as fast", SPEED_UP, speed_up >= SPEED_UP),
    ):
        step = fit.step
        table.add_row(
            name,
            f"{fit.seconds:.1f}",
            str(fit.model.n_iter_),
            f"{1e3 * step.seconds:.1f}",
            f"{1e3 * (step.seconds - step.slowest_seconds):.1f}",
            f"{fit.step_bytes / 1e6:.1f}",
            f"{step.slowest_seconds / step.mean_seconds - 1:.0%}",
            ratio,
            f"{target:g} {'met' if met else 'MISSED'}",
        )
    return table


def projected_table(X: np.ndarray, one: Fit, two: Fit, gigabits: float) -> Table:
    title = (
        f"Projected: an iteration at {PROJECTED_POINTS:,} points, {gigabits:g} Gb/s"
    )
    headings = "Workers", "Rows, s", "Columns, s", "GB sent", "Link, s", "Total, s", "Limited by"
    table = Table(*headings, "History, GB a worker", title=title, box=box.SIMPLE)
    scale, (columns, history) = PROJECTED_POINTS / len(X), column_costs(X)
    for workers in PROJECTED_WORKERS:
        size = scale * (one.step_bytes + (two.step_bytes - one.step_bytes) * (workers - 1))
        seconds = {
            "the rows' work": scale * (two.step.slowest_seconds - columns) * 2 / workers,
            "the columns' work": scale * columns,
            "the client's link": 8 * size / (gigabits * 1e9),
        }
        rows, shared, link = (f"{part:.2f}" for part in seconds.values())
        total, limit = f"{sum(seconds.values()):.2f}", max(seconds, key=seconds.__getitem__)
        memory = f"{scale * history * (1 + 1 / workers) / 1e9:.0f}"
        table.add_row(str(workers), rows, shared, f"{size / 1e9:.1f}", link, total, limit, memory)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=200_000)
    parser.add_argument("--features", type=int, default=10)
    parser.add_argument("--gigabits", type=float, default=10, help="of the projected client's link")
    options = parser.parse_args()
    n, count = options.points, max(2, options.points // POINTS_A_BLOB)
    X = blobs(np.random.default_rng(0), n, options.features, count, 1.0)
    plain, one, two = timed(X, "cpu"), timed_on_workers(X, 1), timed_on_workers(X, 2)
    for fit in one, two:
        same = np.array_equal(fit.model.labels_, plain.model.labels_)
        if not same or fit.model.n_iter_ != plain.model.n_iter_:
            raise SystemExit("The workers' result differs from the plain backend's.")
    console = Console(width=120)
    console.print(f"{n:,} points in {count} blobs, {options.features}-D. All labels agree.")
    console.print(measured_table(plain, one, two), projected_table(X, one, two, options.gigabits))


if __name__ == "__main__":
    main()
