"""Users' names as text, and things to read in a terminal."""

import io
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.text import Text


class Readable:
    """Rich renders `__rich__` in colour; `print`, `str` and a notebook show it as plain text."""

    def __repr__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=100, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def printable(name: object, longest: int | None = None) -> str:
    """The name, with control characters spelled out so that they cannot drive a terminal."""
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(name))
    return text if longest is None or len(text) <= longest else text[: longest - 3] + "..."


def listed(names: Sequence[Any], most: int | None, longest: int | None = None) -> Text:
    """The first names with commas between, and how many are left out."""
    shown = [printable(name, longest) for name in names[:most]]
    more = f" and {len(names) - len(shown):,} more" if len(shown) < len(names) else ""
    return Text.assemble(", ".join(shown), (more, "dim"))
