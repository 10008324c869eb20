"""Two one-thread Dask workers against one, and one against the plain backend on one thread.

The projection keeps the measured work a row, as when more points mean more clusters of the same
size. Bytes are fitted to the two clusters as a + b x workers. All pass through the client, at the
rate measured on two workers or at that of its link, whichever is lower.
"""

import argparse
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from distributed import Client, LocalCluster
from rich.console import Console
from rich.table import Table

from bench.cases import blobs
from bench.parts import table, verdict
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
    cpu_seconds: np.ndarray  # of this process, which holds the scheduler too, and of the workers
    model: AffinityPropagation

    @property
    def step(self) -> Usage:
        """The mean iteration."""
        totals = vars(self.model.backend.usage["step"])
        return Usage(**{name: total / totals["calls"] for name, total in totals.items()})

    @property
    def step_bytes(self) -> float:
        return self.step.bytes_sent + self.step.bytes_received

    @property
    def transit(self) -> float:
        return self.step.seconds - self.step.slowest_seconds


def timed(X: np.ndarray, backend: Dask | str, workers_clock: Callable[[], float] = float) -> Fit:
    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), time.process_time(), workers_clock()])

    model = AffinityPropagation(backend=backend, n_jobs=1)
    model.fit(X[:WARM_UP_POINTS])  # loads the kernels
    start = clocks()
    model.fit(X)
    spent = clocks() - start
    return Fit(spent[0], spent[1:], model)


def timed_on_workers(X: np.ndarray, workers: int) -> Fit:
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster, direct_to_workers=True) as client:
        return timed(X, Dask(client, "cpu"), lambda: sum(client.run(time.process_time).values()))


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


def fits_table(plain: Fit, one: Fit, two: Fit) -> Table:
    headings = "Seconds", "CPU s, client and scheduler", "CPU s, workers", "Ratio", "Target"
    fits = table("Measured: a whole fit", "Backend", *headings)
    slower, faster = one.seconds / plain.seconds, one.seconds / two.seconds
    for name, fit, *outcome in (
        ("cpu, 1 thread", plain),
        ("1 worker", one, f"{slower:.2f} x the time", f"{OVERHEAD} {verdict(slower <= OVERHEAD)}"),
        ("2 workers", two, f"{faster:.2f} x as fast", f"{SPEED_UP} {verdict(faster >= SPEED_UP)}"),
    ):
        fits.add_row(name, *(f"{spent:.1f}" for spent in (fit.seconds, *fit.cpu_seconds)), *outcome)
    return fits


def steps_table(one: Fit, two: Fit) -> Table:
    headings = "Workers", "ms", "ms in transit", "MB", "Slowest worker over the mean"
    steps = table("Measured: an iteration", *headings)
    for workers, fit in enumerate((one, two), 1):
        figures = 1e3 * fit.step.seconds, 1e3 * fit.transit, fit.step_bytes / 1e6
        imbalance = fit.step.slowest_seconds / fit.step.mean_seconds - 1
        steps.add_row(str(workers), *(f"{figure:.1f}" for figure in figures), f"{imbalance:.0%}")
    return steps


def projected_table(X: np.ndarray, one: Fit, two: Fit, gigabits: float) -> Table:
    title = f"Projected, not measured: an iteration at {PROJECTED_POINTS:,} points"
    headings = "Rows, s", "Columns, s", "Transit, s", "Total, s", "GB sent", "History, GB a worker"
    projected = table(title, "Workers", *headings, "Limited by")
    scale, (columns, history) = PROJECTED_POINTS / len(X), column_costs(X)
    rate = min(two.step_bytes / two.transit, gigabits * 1e9 / 8)
    for workers in PROJECTED_WORKERS:
        size = scale * (one.step_bytes + (two.step_bytes - one.step_bytes) * (workers - 1))
        seconds = {
            "the rows' work": scale * (two.step.slowest_seconds - columns) * 2 / workers,
            "the columns' work": scale * columns,
            f"the client's traffic, at {8 * rate / 1e9:.1f} Gb/s": size / rate,
        }
        memory = scale * history * (1 + 1 / workers)
        figures = *seconds.values(), sum(seconds.values()), size / 1e9, memory / 1e9
        limit = max(seconds, key=seconds.__getitem__)
        projected.add_row(str(workers), *(f"{figure:.1f}" for figure in figures), limit)
    return projected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=200_000)
    parser.add_argument("--features", type=int, default=10)
    parser.add_argument("--gigabits", type=float, default=10, help="of the projected client's link")
    parser.add_argument("--rounds", type=int, default=3, help="each backend's quickest counts")
    options = parser.parse_args()
    n, count = options.points, max(2, options.points // POINTS_A_BLOB)
    X = blobs(np.random.default_rng(0), n, options.features, count, 1.0)
    rounds = [
        (timed(X, "cpu"), timed_on_workers(X, 1), timed_on_workers(X, 2))
        for _ in range(options.rounds)
    ]
    plain, one, two = (min(fits, key=lambda fit: fit.seconds) for fits in zip(*rounds, strict=True))
    for fit in one, two:
        same = np.array_equal(fit.model.labels_, plain.model.labels_)
        if not same or fit.model.n_iter_ != plain.model.n_iter_:
            raise SystemExit("The workers' result differs from the plain backend's.")
    console = Console(width=140)
    console.print(
        f"{n:,} points in {count} blobs, {options.features}-D. "
        f"All three fits give the same labels, in {plain.model.n_iter_} iterations.",
        fits_table(plain, one, two),
        steps_table(one, two),
        projected_table(X, one, two, options.gigabits),
    )


if __name__ == "__main__":
    main()
