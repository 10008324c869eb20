"""How time and memory grow with the points and the threads, and what small jobs cost.

python -m bench.scaling {points,threads,small,start,kernels} [--plot FILE]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench import cases
from bench.fits import PEERS, isolated, measured, ours, pace, peer, print_table

SAME = {"damping": 0.9, "convergence_iter": 100, "max_iter": 1000}
ROUNDS = 4  # rivals take turns and the quickest of each counts, since a machine's pace drifts
SHAPES = {
    "2-D": (lambda rng, n: cases.blobs(rng, n, 2, 100, 1.0), (10, 30, 100, 300, 1000)),
    "32-D": (lambda rng, n: cases.blobs(rng, n, 32, 100, 4.0), (10, 30, 100, 200)),
}
SCRIPT = """
import numpy as np
from {} import AffinityPropagation
X = np.random.default_rng(0).normal(size=({}, 8))
AffinityPropagation(damping=0.9, convergence_iter=100, max_iter=1000, random_state=0).fit(X)
"""


def sample(n: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(n, 8))


def points(plot: Path | None) -> None:
    """The peers' times are projected, for as many iterations as gpuap took."""
    rows, lines = [], {}
    for shape, (make, thousands) in SHAPES.items():
        paces = {
            name: isolated(pace, name, make(np.random.default_rng(0), 10_000), SAME)
            for name in PEERS
        }
        for n in 1000 * np.array(thousands):
            fit = isolated(ours, make(np.random.default_rng(0), n), {})
            times = {f"gpuap, {shape}": fit.seconds}
            times |= {f"{name}, projected": paces[name].projected(n, fit).seconds for name in PEERS}
            for label, seconds in list(times.items())[: 3 if shape == "2-D" else 1]:
                lines.setdefault(label, []).append((n, seconds))
            figures = f"{fit.megabytes:,.0f}", fit.iterations, fit.clusters, fit.converged
            peers = (f"~{seconds:,.0f}" for seconds in list(times.values())[1:])
            rows.append([shape, f"{n:,}", f"{fit.seconds:.1f}", *figures, *peers])
    print_table(
        ["Data", "Points", "Seconds", "MB", "Iterations", "Clusters", "Converged", *PEERS], rows
    )
    if plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6, 4), layout="constrained")
        ax = figure.subplots()
        for label, line in lines.items():
            ax.loglog(
                *zip(*line, strict=True), "o--" if "projected" in label else "o-", label=label
            )
        ax.set(xlabel="Points", ylabel="Seconds for a whole fit")
        ax.grid(alpha=0.3)
        ax.legend()
        figure.savefig(plot, dpi=110)


def threads() -> None:
    rows = []
    generated = {name: case for name, case in cases.MAIN.items() if not case.file}
    generated["100,000 points, 2-D"] = cases.Case(
        lambda rng: cases.blobs(rng, 100_000, 2, 100, 1.0)
    )
    for name, case in generated.items():
        X = case.load(None)
        rounds = [
            [ours(X, {**case.options, "n_jobs": jobs}).seconds for jobs in (1, 2)]
            for _ in range(ROUNDS)
        ]
        one, two = np.min(rounds, axis=0)
        rows.append([name, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}"])
    print_table(["Case", "One thread", "Two", "Ratio"], rows)


def process_seconds(module: str, n: int, **environment: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-c", SCRIPT.format(module, n)]
    subprocess.run(command, check=True, env=os.environ | environment, capture_output=True)
    return time.perf_counter() - start


def small() -> None:
    rows = []
    for n in (100, 300, 600, 999, 1000, 2000):
        X = sample(n)
        rounds = [
            [
                ours(X, SAME).seconds,
                peer("scikit-learn", X, SAME, 0).seconds,
                *(process_seconds(module, n) for module in ("gpuap", "sklearn.cluster")),
            ]
            for _ in range(ROUNDS)
        ]
        rows.append([f"{n:,}", *(f"{seconds:.3f}" for seconds in np.min(rounds, axis=0))])
    print_table(["Points", "Call", "scikit-learn's", "Process", "scikit-learn's"], rows)


def start() -> None:
    with tempfile.TemporaryDirectory() as cache:
        first, second = (process_seconds("gpuap", 4000, NUMBA_CACHE_DIR=cache) for _ in range(2))
    theirs = peer("scikit-learn", sample(4000), SAME, 0)
    print(f"The first run takes {first - second:.1f} s more than the second.")
    print(f"scikit-learn takes {theirs.seconds:.1f} s for 4,000 points: {theirs.iterations} steps.")


def kernels() -> None:
    """One thread's hot kernels against what its arithmetic, or its memory, allows."""
    import numba

    from gpuap.backends.cpu import CpuKernels, lanes
    from gpuap.backends.listed.backend import ListedBackend
    from gpuap.backends.listed.structs import TILE
    from gpuap.backends.listed.survey import NearPolicy
    from gpuap.sources import Points

    @numba.njit
    def arithmetic(x: np.ndarray, count: int) -> float:
        """A difference and a multiply-add for each of 2 * TILE values, in registers."""
        a, b, d, e = lanes.load(x, 0), lanes.load(x, TILE), lanes.load(x, 1), lanes.load(x, 2)
        for j in range(count):
            p, q = lanes.subtract(a, x[j % 8]), lanes.subtract(b, x[j % 8])
            d, e = lanes.fma(p, p, d), lanes.fma(q, q, e)
        return lanes.total(lanes.add(d, e))

    def seconds(work: object) -> float:
        return min(measured(work)[1] for _ in range(3))

    n, count, rng = 20_000, 10**7, np.random.default_rng(0)
    feature = seconds(lambda: arithmetic(rng.random(2 * TILE), count)) / (2 * TILE * count)
    rows = []
    for width in (2, 16):
        source, sweeps_only = Points(rng.random((n, width))), NearPolicy(0, 0, 0)
        backend = ListedBackend.local(CpuKernels(1), source, np.ones(n), sweeps_only)
        # Beside its features, a term takes a scaling, a clip and a sum.
        jobs = {
            "Sweep": (
                seconds(lambda b=backend, w=width: b.support(np.full(n, -1.0 * w))) / n**2,
                1.5,
            ),
            "Quantile": (
                seconds(lambda b=backend, w=width: b.tally(-w / 6, -w / 6)) / (n**2 / 2),
                2,
            ),
        }
        for name, (pair, extra) in jobs.items():
            limit = (width + extra) * feature
            rows.append(
                [
                    f"{name}, {width}-D",
                    f"{pair * 1e9:.2f}",
                    f"{limit * 1e9:.2f}",
                    f"{pair / limit:.1f}",
                ]
            )
    print_table(["Kernel", "ns a pair", "Limit", "Ratio"], rows)


def main() -> None:
    parts = {"threads": threads, "small": small, "start": start, "kernels": kernels}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["points", *parts])
    parser.add_argument("--plot", type=Path, help="where `points` draws time against size")
    arguments = parser.parse_args()
    if arguments.part == "points":
        points(arguments.plot)
    else:
        parts[arguments.part]()


if __name__ == "__main__":
    main()
