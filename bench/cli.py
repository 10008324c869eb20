"""The command line's own costs: starting up, and reading and writing a large CSV file."""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from bench.cases import blobs
from gpuap import AffinityPropagation
from gpuap.cli import results
from gpuap.cli.files.writing import write_table
from gpuap.cli.parser import parse
from gpuap.cli.problems.load import load_job

HELP_TARGET, FILES_TARGET = 0.25, 0.2


def python_seconds(*arguments: str) -> float:
    def run() -> None:
        subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)

    return min(timeit.repeat(run, number=1, repeat=3))


def files_and_fit(source: Path, target: Path) -> tuple[float, float]:
    """The seconds that `gpuap cluster SOURCE -o TARGET` spends on its files, and on a warm fit."""
    start = time.perf_counter()
    job = load_job(parse(["cluster", str(source)]))
    carried = results.carried_columns(job, str(target), labels_only=False)
    reading = time.perf_counter() - start

    AffinityPropagation().fit(job.X[:3000])
    start = time.perf_counter()
    model = AffinityPropagation().fit(job.X)
    fitted = time.perf_counter()
    write_table(str(target), carried | results.result_columns(job, model))
    return reading + time.perf_counter() - fitted, fitted - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--features", type=int, nargs="+", default=[2])
    options = parser.parse_args()
    table = Table("Cost", "Seconds", "Against", "Seconds", "Ratio", "Target", box=box.SIMPLE)

    def report(cost: str, ours: float, against: str, theirs: float, target: float) -> None:
        verdict = f"{target:g} {'met' if ours <= target * theirs else 'MISSED'}"
        table.add_row(
            cost, f"{ours:.2f}", against, f"{theirs:.2f}", f"{ours / theirs:.3f}", verdict
        )

    ours = python_seconds("-m", "gpuap", "cluster", "--help")
    theirs = python_seconds("-c", "import sklearn.cluster")
    report("gpuap cluster --help", ours, "import sklearn.cluster", theirs, HELP_TARGET)
    for width in options.features:
        X = blobs(np.random.default_rng(0), options.rows, width, count=100, spread=1)
        names = pd.Index([f"item {i}" for i in range(len(X))], name="name")
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "in.csv"), Path(folder, "out.csv")
            pd.DataFrame(X, names).add_prefix("x").to_csv(source)
            files, fit = files_and_fit(source, target)
        report(f"CSV in and out, {len(X):,} x {width}", files, "the fit", fit, FILES_TARGET)
    Console(width=100).print(table)


if __name__ == "__main__":
    main()
