"""The files that a command was asked to write."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from gpuap.cli import terminal
from gpuap.cli.files.destination import PICTURES, TABLES, check_outputs, format_of, replacing
from gpuap.cli.files.writing import Columns, write_table
from gpuap.cli.wording import count

INPUTS = ("file", "ids", "preference_file")
OUTPUTS = dict.fromkeys(("output", "cluster_table", "crosstab"), TABLES) | dict.fromkeys(
    ("plot", "heatmap", "dendrogram", "trace"), PICTURES
)


def check(options: Namespace) -> None:
    """Refuse, before any work is done, outputs that could not be written."""
    given = {name: path for name, path in vars(options).items() if path is not None}
    if options.output == "-":
        del given["output"]
        if options.json:
            raise ValueError("--json and -o - both use standard output. Send -o to a file.")
    outputs = [(given[name], formats) for name, formats in OUTPUTS.items() if name in given]
    check_outputs(outputs, [given[name] for name in INPUTS if name in given])


def save_table(path: str, columns: Columns, options: Namespace) -> None:
    guarded = write_table(path, columns, guard=not options.verbatim)
    notes = [f"Wrote {path}"] * (path != "-")
    if guarded:
        notes.append(
            f"Put ' before {count(guarded, 'cell')} that a spreadsheet would run as a formula. "
            "To keep them as they are, pass --verbatim, or write .xlsx or .parquet."
        )
    terminal.say(notes)


def save_picture(path: str | None, draw: Callable[[Any], Any]) -> None:
    """If there is a path, call `draw` with the module gpuap.plot, and save the axes it returns."""
    if path is None:
        return
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    from gpuap import plot

    with warnings.catch_warnings(), replacing(path) as draft:
        warnings.filterwarnings("ignore", "Glyph .* missing")  # once for each letter of a script
        figure = draw(plot).get_figure()
        figure.savefig(draft, format=format_of(path, PICTURES)[1:], dpi=150, bbox_inches="tight")
    pyplot.close(figure)
    terminal.say([f"Wrote {path}"])
