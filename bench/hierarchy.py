"""The exemplar hierarchy, beside the fit that it starts from and beside R's aggExCluster."""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from bench.cases import blobs, embeddings
from gpuap import AffinityPropagation, Hierarchy

POINTS, CLUSTERS, SINGLES = 20_000, 500, 2000
TIMES_R = 50
# Preferences that give about 500 clusters, so that the fit is one plain run and not a search.
FITS: dict[str, tuple[Callable[[Any], np.ndarray], dict[str, Any]]] = {
    "uniform, 2-D": (lambda rng: rng.random((POINTS, 2)), {"preference": -0.0143}),
    "blobs, 10-D": (lambda rng: blobs(rng, POINTS, 10, CLUSTERS, 1.0), {"preference": -300}),
    "cosine, 384-D": (
        lambda rng: embeddings(rng, POINTS, 384, CLUSTERS),
        {"affinity": "cosine", "preference": -2},
    ),
    "haversine": (
        lambda rng: rng.random((POINTS, 2)),
        {"affinity": "haversine", "preference": -0.36},
    ),
}
R_SCRIPT = """
suppressMessages(library(apcluster))
s <- negDistMat(as.matrix(read.table(commandArgs(TRUE)[1])), r=2)
seconds <- system.time(tree <- aggExCluster(s))[["elapsed"]]
cat(format(c(seconds, tree@height), digits=17))
"""


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def verdict(ratio: float, target: float) -> str:
    return f"{ratio:,.1f} (target {target}: {'met' if ratio >= target else 'MISSED'})"


def from_fits() -> Table:
    columns = "Data", "Clusters", "Fit, s", "Hierarchy, s", "Fit / hierarchy"
    table = Table(*columns, title=f"From a fit of {POINTS:,} points", box=box.SIMPLE)
    for name, (make, options) in FITS.items():
        X, model = make(np.random.default_rng(0)), AffinityPropagation(backend="cpu", **options)
        Hierarchy(model.fit(X[:1500]))  # compiles and loads
        fit = timed(model.fit, X)[1]
        tree, seconds = timed(Hierarchy, model)
        row = f"{fit:.2f}", f"{seconds:.2f}", verdict(fit / seconds, 1)
        table.add_row(name, str(tree.n_leaves), *row)
    return table


def in_r(X: np.ndarray) -> float:
    """R's seconds, not counting its matrix. Its heights must equal ours."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(points := Path(folder, "points.txt"), X)
        (script := Path(folder, "hierarchy.R")).write_text(R_SCRIPT)
        seconds, *heights = map(float, subprocess.check_output(["Rscript", script, points]).split())
    np.testing.assert_allclose(Hierarchy(X).heights, heights, rtol=1e-9)
    return seconds


def from_single_points(full: bool) -> Table:
    X = np.random.default_rng(0).normal(size=(SINGLES, 2))
    seconds = timed(Hierarchy, X)[1]
    title = f"From {SINGLES:,} single points"
    table = Table("gpuap, s", "R, s", "R / gpuap", title=title, box=box.SIMPLE)
    if not shutil.which("Rscript"):
        table.add_row(f"{seconds:.2f}", "needs Rscript, with apcluster", "")
        return table
    if full:
        theirs, mark = in_r(X), ""
    else:
        quarter, half = in_r(X[: SINGLES // 4]), in_r(X[: SINGLES // 2])
        theirs, mark = half * min(half / quarter, 8), " (projected)"  # at most cubic
    table.add_row(f"{seconds:.2f}", f"{theirs:.1f}{mark}", verdict(theirs / seconds, TIMES_R))
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--full",
        action="store_true",
        help="time R on all the single points, which takes minutes, rather than project it",
    )
    full, console = parser.parse_args().full, Console()
    console.print(from_fits())
    console.print(from_single_points(full))


if __name__ == "__main__":
    main()
