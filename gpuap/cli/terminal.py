"""What the command prints. Results go to standard output, and all else to standard error."""

import io
import json
import math
import re
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from rich.console import Console, RenderableType
from rich.text import Text

from gpuap.report.text import printable

# The library's messages name its parameters.
FLAGS = {
    "affinity='precomputed'": "--precomputed",
    "affinity='euclidean'": "no --precomputed",
    "damping='auto'": "--damping auto",
    "leave polish=True": "leave out --no-polish",
    "negate them": "pass --distances",
    "n_clusters": "--clusters",
    "min_similarity": "--within",
    "sample_weight": "--weight",
    "max_iter": "--max-iter",
    "convergence_iter": "--convergence-iter",
    "n_jobs": "--jobs",
    "max_boxes": "--max-boxes",
    "n_boxes": "--boxes",
    "backend=": "--backend=",
    "use quantile": "use --quantile",
}
_PARAMETER = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, FLAGS))})(?!_)")


def in_flags(message: str) -> str:
    """A message from the library, in the terms of the command line."""
    return re.sub(r"\bX\b", "the input", _PARAMETER.sub(lambda name: FLAGS[name[0]], message))


def tolerate_any_text() -> None:
    """Escape what the terminal's encoding lacks, where printing it would fail."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(lines: Iterable[str]) -> None:
    for line in lines:
        Console(stderr=True).print(Text(printable(line), "dim"), soft_wrap=True)


def working(task: str, quiet: bool) -> AbstractContextManager:
    """Show a spinner, if there is a terminal to show it on."""
    return nullcontext() if quiet else Console(stderr=True).status(task)


def complain(message: str, kind: str = "error", colour: str = "red") -> None:
    line = Text.assemble((f"gpuap: {kind}: ", f"bold {colour}"), printable(message))
    Console(stderr=True).print(line, soft_wrap=True)


def show_error(error: BaseException) -> None:
    if isinstance(error, OSError) and error.filename:
        complain(f"Cannot read {error.filename}: {error.strerror}.")
    else:
        complain(str(error) or "There is not enough memory.")


def show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    complain(in_flags(" ".join(str(message).split())), "warning", "yellow")


def show_result(options: Namespace, parts: Iterable[RenderableType], facts: Any) -> None:
    """Print the parts, or the facts as JSON. They give way to a table on standard output."""
    if options.json:
        print(json.dumps(_strict(facts), indent=2))
        return
    console = Console(stderr=options.output == "-", highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, 100)
    for part in parts:
        console.print()
        console.print(part)


def _strict(value: Any) -> Any:
    """The value with null for NaN and infinity, which JSON lacks."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_strict, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
