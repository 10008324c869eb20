"""Showing how a fit is going, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

SECONDS_BETWEEN_LINES = 5


class Progress:
    """Shows nothing."""

    def phase(self, name: str) -> None:
        """A new part of the work begins."""

    def iteration(self, number: int, exemplars: int, stable: int) -> None:
        """An iteration ended, with exemplars that have been the same for `stable` iterations."""


class Shown(Progress):
    """A live line on a terminal, and an occasional plain line in a log."""

    def __init__(self, status: Any) -> None:
        self.status, self.name, self.printed = status, "", time.monotonic()

    def phase(self, name: str) -> None:
        self.name = name
        self._show(name, due=True)

    def iteration(self, number: int, exemplars: int, stable: int) -> None:
        text = f"{self.name}: iteration {number:,}, {exemplars:,} exemplars, stable for {stable:,}"
        self._show(text, due=number == 1 or time.monotonic() > self.printed + SECONDS_BETWEEN_LINES)

    def _show(self, text: str, due: bool) -> None:
        console = self.status.console
        if console.is_terminal or console.is_jupyter:
            self.status.update(text)
        elif due:
            console.print(text, soft_wrap=True, highlight=False)
            self.printed = time.monotonic()


@contextmanager
def showing(verbose: bool) -> Iterator[Progress]:
    if not verbose:
        yield Progress()
        return
    from rich.console import Console

    with Console(stderr=True).status("Starting") as status:
        yield Shown(status)
