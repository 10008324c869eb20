"""Box clustering on planted tables: accuracy, the choice of the number of boxes, and speed."""

import argparse
import secrets
import timeit
from typing import Any

import numpy as np
import scipy.sparse
from rich import box
from rich.console import Console
from rich.table import Table
from sklearn.cluster import SpectralBiclustering, SpectralCoclustering
from sklearn.metrics import consensus_score
from threadpoolctl import threadpool_limits

from gpuap import BoxClustering
from gpuap.boxes.joint import JointFitter
from gpuap.boxes.model import Model
from gpuap.boxes.table import Table as Matrix

N_TABLES = 50  # at noise 2, the mean of ten would vary by 0.03 from seed to seed
CONSENSUS_TARGETS = {0.5: 0.99, 1.0: 0.98, 2.0: 0.88}
IN_STEP = 1.25  # the most by which the time per cell may rise, for noise in the timings


def planted(
    rng: np.random.Generator, noise: float, n_boxes: int = 5, shape: tuple[int, int] = (300, 200)
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """A table of 5s plus boxes and Gaussian noise, and the boxes' rows and columns.

    A box lies on a tenth to a quarter of the rows and of the columns, and adds or takes 1 to 3.
    """
    rows, columns = (np.zeros((n_boxes, length), dtype=bool) for length in shape)
    for members in *rows, *columns:
        n = len(members)
        members[rng.choice(n, rng.integers(n // 10, n // 4 + 1), replace=False)] = True
    intensities = rng.uniform(1, 3, n_boxes) * rng.choice([-1, 1], n_boxes)
    return rng.normal(5, noise, shape) + (rows.T * intensities) @ columns, (rows, columns)


def planted_sparse(
    rng: np.random.Generator, n_rows: int, n_boxes: int = 5
) -> tuple[scipy.sparse.csr_array, tuple[np.ndarray, np.ndarray]]:
    """Users by a quarter as many items, and the boxes' rows and columns.

    A user picks ten items at random. In a box, a fiftieth of the users pick 80% of forty items.
    """
    shape = n_rows, n_rows // 4
    rows, columns = (np.zeros((n_boxes, length), dtype=bool) for length in shape)
    picks = [(np.repeat(np.arange(n_rows), 10), rng.integers(shape[1], size=10 * n_rows))]
    for box_rows, box_columns in zip(rows, columns, strict=True):
        users = rng.choice(n_rows, n_rows // 50, replace=False)
        items = rng.choice(shape[1], 40, replace=False)
        box_rows[users] = box_columns[items] = True
        user, item = np.nonzero(rng.random((len(users), len(items))) < 0.8)
        picks.append((users[user], items[item]))
    cells = np.hstack(picks)
    return scipy.sparse.csr_array((np.ones(cells.shape[1]), tuple(cells)), shape), (rows, columns)


def ceiling(X: np.ndarray, truth: tuple[np.ndarray, np.ndarray]) -> float:
    """The consensus of the least-squares optimum that is reached from the true boxes."""
    model = Model.flat(Matrix(X - X.mean()), fit_intercept=True)
    for rows, columns in zip(*truth, strict=True):
        model = model.with_box(1.0 * rows[None], 1.0 * columns[None], np.zeros(1))
    model = JointFitter((1, -1), fit_intercept=True).refit(model, price=0, tolerance=0).model
    return consensus_score((model.rows[1:] > 0, model.columns[1:] > 0), truth)


def accuracy(rng: np.random.Generator) -> Table:
    models = {
        "Default": BoxClustering(5),
        "Sequential": BoxClustering(5, refit=False),
        "Spectral\nco-": SpectralCoclustering(5, random_state=0),
        "Spectral\nbi-": SpectralBiclustering(5, random_state=0),
    }
    title = f"Mean consensus over {N_TABLES} tables; the ceiling is refitted from the true boxes"
    table = _table(title, "Noise", *models, "Ceiling", "Target")
    for noise, target in CONSENSUS_TARGETS.items():
        tables = [planted(rng, noise) for _ in range(N_TABLES)]
        scores = [
            np.mean([consensus_score(model.fit(X).biclusters_, truth) for X, truth in tables])
            for model in models.values()
        ]
        scores.append(np.mean([ceiling(X, truth) for X, truth in tables]))
        verdict = _verdict(f">= {target}", scores[0] >= target)
        table.add_row(f"{noise:g}", *(f"{score:.3f}" for score in scores), verdict)
    return table


def choice(rng: np.random.Generator) -> Table:
    table = _table("Left to choose, at noise 1", "Planted boxes", "Tables right", "Target")
    for n_boxes in 5, 0:
        found = [BoxClustering().fit(planted(rng, 1, n_boxes)[0]).n_boxes_ for _ in range(N_TABLES)]
        right = found.count(n_boxes)
        verdict = _verdict(">= 90%", right >= 0.9 * N_TABLES)
        table.add_row(str(n_boxes), f"{right} of {N_TABLES}", verdict)
    return table


def speed(rng: np.random.Generator) -> Table:
    X, truth = planted(rng, 1, 10, (20_000, 500))
    models = BoxClustering(10), SpectralBiclustering(10, random_state=0)
    ours, theirs = (_seconds(model, X) for model in models)
    consensus = [f"{consensus_score(model.biclusters_, truth):.3f}" for model in models]
    table = _table("Ten boxes in 20,000 x 500", "", "Seconds", "Consensus", "Ratio", "Target")
    verdict = _verdict("<= 1", ours <= theirs)
    table.add_row("BoxClustering", f"{ours:.2f}", consensus[0], f"{ours / theirs:.2f}", verdict)
    table.add_row("SpectralBiclustering", f"{theirs:.2f}", consensus[1])
    return table


def scaling(rng: np.random.Generator) -> Table:
    """Times are compared with the smallest table's, per cell or per stored entry."""
    table = _table("Five boxes", "Table", "Entries", "Seconds", "Time per entry", "Target")
    for kind in "Dense", "Sparse":
        rates = []
        for n_rows in 5_000, 20_000, 80_000:
            X, _ = (
                planted_sparse(rng, n_rows)
                if kind == "Sparse"
                else planted(rng, 1, 5, (n_rows, 250))
            )
            seconds = _seconds(BoxClustering(5), X)
            rates.append(seconds / X.size)
            ratio = rates[-1] / rates[0]
            verdict = _verdict(f"<= {IN_STEP}", ratio <= IN_STEP) if len(rates) > 1 else ""
            name = f"{kind} {n_rows:,} x {X.shape[1]:,}"
            table.add_row(name, f"{X.size:,}", f"{seconds:.2f}", f"{ratio:.2f}", verdict)
    return table


def _seconds(model: Any, X: Any) -> float:
    return min(timeit.repeat(lambda: model.fit(X), number=1, repeat=2))


def _table(title: str, *headers: str) -> Table:
    return Table(*headers, title=title, title_justify="left", box=box.SIMPLE_HEAD)


def _verdict(target: str, met: bool) -> str:
    return f"{target} [green]met[/]" if met else f"{target} [red]missed[/]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="default: fresh")
    seed, console = parser.parse_args().seed, Console()
    console.print(f"Seed {seed}\n")
    # The untimed parts fit many small tables, which threads only slow down.
    for part, threads in (accuracy, 1), (choice, 1), (speed, None), (scaling, None):
        with threadpool_limits(threads):
            console.print(part(np.random.default_rng(seed)))


if __name__ == "__main__":
    main()
