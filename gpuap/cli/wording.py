"""Small pieces of messages."""

from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Sequence[object], most: int = 20, or_: bool = False) -> str:
    """The names with commas between, cut short if they are many."""
    shown = [str(name)[:60] for name in names[:most]]
    if len(names) > most:
        return f"{', '.join(shown)} and {len(names) - most:,} more"
    return f"{', '.join(shown[:-1])} or {shown[-1]}" if or_ else ", ".join(shown)
