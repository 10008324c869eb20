"""Benchmarks that are made of parts, each of which gives a table."""

import argparse
from collections.abc import Callable
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table


def table(title: str, *columns: str) -> Table:
    return Table(*columns, title=title, box=box.SIMPLE)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def run_parts(description: str | None, *parts: Callable[[Path | None], Table]) -> None:
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=named, action="append", help="run this part alone")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the folder of the real files")
    options = parser.parse_args()
    for name in options.only or named:
        Console().print(named[name](options.data))
