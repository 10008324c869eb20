"""Every feature's time on a small and a large input, beside a default fit of as many points.

A row's input is made before its clock starts. Commands run in this process, except the one that
says otherwise, so that Python's start does not hide their cost. Rows that store a matrix, or
that repeat the fit many times, take half of the large size, and are compared with a fit of that.
"""

import argparse
import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel

import gpuap
from bench.cases import blobs
from bench.fits import print_table
from gpuap import AffinityPropagation, BoxClustering, Hierarchy, cli, plot
from gpuap import similarity as measures

WIDTH, WORDS, WARM_UP_POINTS = 12, 30_000, 1100
SYLLABLES = [a + b + c for a in "bcdfghjklmnprstvwz" for b in "aeiou" for c in ("", *"lnrs")]
TRADES = ("Bank", "Foods", "Holdings", "International", "Motors", "Services", "Systems", "Trading")


@dataclass(frozen=True)
class Inputs:
    """Generated inputs of n points, and their files."""

    n: int
    folder: Path

    @property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.n)

    @cached_property
    def table(self) -> np.ndarray:
        """Overlapping blobs, with correlated features."""
        return blobs(self.rng, self.n, WIDTH, 40, 3.0) @ self.rng.normal(size=(WIDTH, WIDTH)) / 3

    @cached_property
    def incomplete(self) -> np.ndarray:
        return np.where(self.rng.random(self.table.shape) < 0.05, np.nan, self.table)

    @cached_property
    def places(self) -> np.ndarray:
        return np.radians(blobs(self.rng, self.n, 2, 60, 0.4) * [6, 15])

    @cached_property
    def matrix(self) -> np.ndarray:
        return measures.NegativeDistance()(self.table)

    @cached_property
    def graph(self) -> Any:
        return measures.neighbor_graph(self.table, 30)

    @cached_property
    def documents(self) -> Any:
        """TF-IDF of 60 words each, by Zipf's law: half in a common order, half in a topic's."""
        rng = self.rng
        ranks = (WORDS ** rng.random((self.n, 60))).astype(int)
        ranks[:, 30:] += rng.integers(WORDS, size=100)[rng.integers(100, size=(self.n, 1))]
        places = np.repeat(np.arange(self.n), 60), ranks.ravel() % WORDS
        counts = scipy.sparse.csr_array((np.ones(ranks.size), places), (self.n, WORDS))
        return TfidfTransformer().fit_transform(counts)

    @cached_property
    def names(self) -> list[str]:
        """Firms' names, most with a letter left out."""
        rng = self.rng
        firms = [
            f"{''.join(rng.choice(SYLLABLES, rng.integers(2, 5))).title()} {rng.choice(TRADES)}"
            for _ in range(self.n)
        ]
        typos = zip(rng.choice(firms, self.n), rng.integers(20, size=self.n), strict=True)
        return [name[:place] + name[place + 1 :] for name, place in typos]

    @cached_property
    def ratings(self) -> np.ndarray:
        """Five overlapping boxes in noise."""
        rng = self.rng
        rows, columns = rng.random((self.n, 5)) < 0.2, rng.random((5, 40)) < 0.3
        return (rows * rng.uniform(2, 4, 5)) @ columns + rng.normal(size=(self.n, 40))

    @cached_property
    def model(self) -> AffinityPropagation:
        return AffinityPropagation().fit(self.table)

    def file(self, name: str) -> Path:
        """The input that the name's stem stands for, in the format of its suffix."""
        path = self.folder / f"{self.n}-{name}"
        data = getattr(self, path.stem.partition("-")[2])
        if name == "graph.csv":
            links = data.tocoo()
            frame = pd.DataFrame({"from": links.row, "to": links.col, "value": links.data})
        elif name == "places.csv":
            frame = pd.DataFrame(np.degrees(data), columns=["lat", "lon"])
        else:
            frame = pd.DataFrame(data).add_prefix("x")
        save = {".csv": frame.to_csv, ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
        save[path.suffix](path, index=False)
        return path


Work = Callable[[], Any]


class Row(NamedTuple):
    prepare: Callable[[Inputs], Work]
    halved: bool = False


def call(function: Callable, data: str = "table", *arguments: Any, **options: Any) -> Row:
    return Row(lambda inputs: partial(function, getattr(inputs, data), *arguments, **options))


def half(row: Row) -> Row:
    return row._replace(halved=True)


def fit(data: str = "table", **options: Any) -> Row:
    return call(AffinityPropagation(**options).fit, data)


def fit_with(name: str, values: Callable[[Inputs], np.ndarray]) -> Row:
    return Row(lambda d: partial(AffinityPropagation().fit, d.table, **{name: values(d)}))


def after_fit(use: Callable[[Any, Any], Any], data: str = "table", **options: Any) -> Row:
    """`use` takes the fitted model and its data."""

    def prepare(inputs: Inputs) -> Work:
        X = getattr(inputs, data)
        return partial(use, AffinityPropagation(**options).fit(X) if options else inputs.model, X)

    return Row(prepare)


def picture(draw: Callable, data: str = "table", **options: Any) -> Row:
    def save(model: Any, X: Any) -> None:
        figure = draw(model).figure
        figure.savefig(io.BytesIO(), format="png")
        sys.modules["matplotlib.pyplot"].close(figure)

    return after_fit(save, data, **options)


def in_process(arguments: list[str]) -> None:
    with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
        if cli.main(arguments):
            raise RuntimeError(said.getvalue())


def new_process(arguments: list[str]) -> None:
    subprocess.run([sys.executable, "-m", "gpuap", *arguments], capture_output=True, check=True)


def command(line: str, run: Callable[[list[str]], None] = in_process) -> Row:
    name, file, *flags = line.split()
    return Row(lambda inputs: partial(run, [name, str(inputs.file(file)), *flags]))


def some_seeds(inputs: Inputs) -> np.ndarray:
    return np.where(np.arange(inputs.n) < inputs.n // 100, inputs.model.labels_, -1)


def distance(metric: str, data: str = "table", **fields: Any) -> Row:
    return half(fit(data, affinity=measures.NegativeDistance(metric=metric, **fields)))


COMMANDS = (
    "cluster table.csv -o out.csv",
    "cluster table.parquet -o out.parquet",
    "cluster table.xlsx -o out.xlsx",
    "cluster table.csv --json",
    "cluster places.csv --lat lat --lon lon --within 100 --plot out.png",
    "cluster graph.csv --precomputed --directed",
    "cluster names.csv --text x0 -o out.csv",
    "boxes ratings.csv -o out.csv --plot out.png",
)
PLAIN = "default fit"
ROWS = {
    PLAIN: fit(),
    **{name: fit(affinity=name) for name in ("manhattan", "cosine", "correlation")},
    "haversine": fit("places", affinity="haversine"),
    "Euclidean, not squared": fit(affinity=measures.NegativeDistance()),
    "Exponential": fit(affinity=measures.Exponential(width=20)),
    "Linear": fit(affinity=measures.Linear(width=40)),
    "Spearman": fit(affinity=measures.Correlation("spearman")),
    "Kendall": half(fit(affinity=measures.Correlation("kendall"))),
    "unsigned correlation": half(fit(affinity=measures.Correlation(signed=False))),
    "maximum": distance("maximum"),
    "Minkowski, p=3": distance("minkowski", p=3),
    "Canberra": distance("canberra"),
    "discrepancy": distance("discrepancy"),
    "missing values": distance("euclidean", "incomplete", skip_missing=True),
    "centred kernel": half(fit(affinity=measures.Centered(measures.Exponential(width=20)))),
    "callable": half(fit(affinity=partial(rbf_kernel, gamma=0.002))),
    "precomputed": half(fit("matrix", affinity="precomputed")),
    "affinity_propagation": half(call(gpuap.affinity_propagation, "matrix")),
    "precomputed graph": fit("graph", affinity="precomputed"),
    **{
        f"sparse, {name}": half(fit("documents", affinity=name))
        for name in ("euclidean", "cosine", "manhattan", "correlation")
    },
    "sparse, Jaccard": distance("binary", "documents"),
    "min_similarity": fit(min_similarity=-200),
    "weights": fit_with("sample_weight", lambda inputs: inputs.rng.lognormal(size=inputs.n)),
    "seeds": fit_with("seeds", some_seeds),
    **{f"n_clusters={k}": fit(n_clusters=k) for k in (5, 400)},
    "preference_range": call(gpuap.preference_range),
    "preference_path, 10 fits": half(call(gpuap.preference_path)),
    "optimality_gap": after_fit(AffinityPropagation.optimality_gap),
    "leveraged": half(call(gpuap.leveraged)),
    "neighbor_graph": call(measures.neighbor_graph, "table", 30),
    "neighbor_graph, threshold": call(measures.neighbor_graph, min_similarity=-100),
    "neighbor_graph, sparse": call(measures.neighbor_graph, "documents", 30, affinity="cosine"),
    "predict": after_fit(AffinityPropagation.predict),
    "predict, sparse": half(after_fit(AffinityPropagation.predict, "documents", affinity="cosine")),
    "points": after_fit(lambda model, X: model.points()),
    "summary": after_fit(lambda model, X: str(model.summary())),
    "trace with sums": after_fit(lambda model, X: model.trace(sums=True)),
    "hierarchy": after_fit(lambda model, X: Hierarchy(model)),
    "hierarchy, haversine": after_fit(lambda m, X: Hierarchy(m), "places", affinity="haversine"),
    "hierarchy of points": half(call(Hierarchy)),
    "plot.clusters": picture(plot.clusters),
    "plot.clusters, map": picture(plot.clusters, "places", affinity="haversine"),
    "plot.clusters, panels": picture(lambda model: plot.clusters(model, model._data[:, :6])),
    "plot.heatmap": picture(plot.heatmap),
    "plot.dendrogram": picture(plot.dendrogram),
    "boxes": call(BoxClustering().fit, "ratings"),
    **{f"gpuap {line}": command(line) for line in COMMANDS},
    "gpuap path table.csv": half(command("path table.csv")),
    "gpuap cluster table.csv, as a new process": command("cluster table.csv", new_process),
}


def cpu_seconds() -> float:
    return time.process_time() + os.times().children_user + os.times().children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", metavar="NAME", help="the rows that start so")
    parser.add_argument("--points", type=int, nargs=2, default=[500, 10_000], metavar="N")
    parser.add_argument("--cpu-seconds", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    names = [name for name in ROWS if name.startswith(tuple(options.only or [""]))]
    if not names:
        parser.error(f"--only matches none of: {'; '.join(ROWS)}")
    clock = cpu_seconds if options.cpu_seconds else time.perf_counter
    small, large = options.points
    warnings.simplefilter("ignore")

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        inputs = cache(partial(Inputs, folder=Path(folder)))

        @cache
        def seconds(name: str, n: int) -> float:
            work, start = ROWS[name].prepare(inputs(n)), clock()
            work()
            return clock() - start

        def cells(name: str, n: int) -> list[str]:
            return [f"{seconds(name, n):.2f}", f"{seconds(name, n) / seconds(PLAIN, n):.1f}"]

        def line(name: str) -> list[str]:
            seconds(name, WARM_UP_POINTS)  # imports, and compiles or loads kernels
            n = large // 2 if ROWS[name].halved else large
            return [name, *cells(name, small), f"{n:,}", *cells(name, n)]

        seconds(PLAIN, WARM_UP_POINTS)
        header = ["Feature", f"{small:,} points, s", "Ratio", "Points", "Seconds", "Ratio"]
        print_table(header, [line(name) for name in names])


if __name__ == "__main__":
    main()
