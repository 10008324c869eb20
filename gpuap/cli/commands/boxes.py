"""`gpuap boxes`."""

from argparse import Namespace
from typing import Any

import pandas as pd
import pyarrow as pa

from gpuap.boxes import BoxClustering
from gpuap.cli import library, outputs, terminal
from gpuap.cli.files.table import TEXT
from gpuap.cli.files.writing import Columns
from gpuap.cli.problems.two_mode import load_two_mode

PARAMETERS = (
    *("n_boxes", "intensity", "sign", "fit_intercept", "refit", "max_boxes", "n_starts"),
    "random_state",
)


def run(options: Namespace) -> None:
    outputs.check(options)
    X, rows, columns, notes = load_two_mode(options)
    terminal.say(notes)
    with library.in_users_terms(), terminal.working("Looking for boxes", options.quiet):
        model = BoxClustering(**library.given(options, PARAMETERS)).fit(X)
    model.row_names_, model.column_names_ = pd.Index(rows), pd.Index(columns)
    summary = model.summary()
    facts = summary.as_dict()
    if options.output:
        outputs.save_table(options.output, _members(facts["boxes"]), options)
    outputs.save_picture(options.plot, lambda plot: plot.boxes(model, X))
    terminal.show_result(options, [summary], facts)


def _members(boxes: list[dict[str, Any]]) -> Columns:
    """A line for each row and each column of each box."""
    lines = [
        (box["box"], box["intensity"], box["contribution"], side, str(name))
        for box in boxes
        for side in ("row", "column")
        for name in box[f"{side}s"]
    ]
    types = {"box": pa.int64(), "intensity": pa.float64(), "contribution": pa.float64()}
    types |= {"side": TEXT, "name": TEXT}
    return {
        name: pa.array([line[place] for line in lines], kind)
        for place, (name, kind) in enumerate(types.items())
    }
