"""`gpuap demo`: `gpuap cluster` on scikit-learn's copy of Fisher's iris."""

from argparse import Namespace

import pyarrow as pa
from sklearn.datasets import load_iris

from gpuap.cli import outputs, terminal
from gpuap.cli.commands.cluster import cluster
from gpuap.cli.files.table import TEXT, Table
from gpuap.cli.parser import parse
from gpuap.cli.problems.load import job_of_table


def run(options: Namespace) -> None:
    outputs.check(options)
    options = Namespace(**vars(parse(["cluster", "iris"])) | vars(options))
    iris = load_iris()
    columns = dict(zip(iris.feature_names, map(pa.array, iris.data.T), strict=True))
    columns["species"] = pa.array(iris.target_names[iris.target].tolist(), TEXT)
    terminal.say(["Fisher's iris: 150 flowers of three species"])
    cluster(job_of_table(Table("iris", columns), options, {}), options)
    terminal.say(
        ["", "Next, try your own file: gpuap cluster FILE -o labels.csv --plot clusters.png"]
    )
