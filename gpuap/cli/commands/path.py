"""`gpuap path`."""

from argparse import Namespace
from typing import Any

import pyarrow as pa
from rich import box
from rich.table import Table

import gpuap
from gpuap.cli import library, outputs, terminal
from gpuap.cli.problems.load import load_job

FORMATS = {"preference": "{:.6g}", "sum_similarities": "{:,.6g}", "net_similarity": "{:,.6g}"}


def run(options: Namespace) -> None:
    outputs.check(options)
    with terminal.working("Reading", options.quiet):
        job = load_job(options)
    terminal.say(job.notes)
    with library.settings_for(job, options) as settings:
        path = gpuap.preference_path(
            job.X,
            options.preferences,
            sample_weight=job.weights,
            seeds=job.seeds,
            **library.given(options, ("steps",)),
            **settings,
        )
    if options.output:
        outputs.save_table(options.output, {name: pa.array(path[name]) for name in path}, options)
    outputs.save_picture(options.plot, lambda plot: plot.path(path))
    rows = path.to_dict("records")
    terminal.show_result(options, [_render(rows)], {"path": rows})


def _render(rows: list[dict[str, Any]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in rows[0]:
        table.add_column(name.replace("_", " ").capitalize(), justify="right")
    for row in rows:
        row = row | {"converged": "yes" if row["converged"] else "no"}
        table.add_row(*(FORMATS.get(name, "{}").format(value) for name, value in row.items()))
    return table
