"""Numbers as people spell them: 1,5 and 1 234.5 and 1.234,5."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ["", "-", "--", ".", "?", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "null", "none"]
MISSING += ["missing", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
TRUTH = {"false": "0", "true": "1"}

_GAPS = " \u00a0\u202f'\u2019"
_GROUPERS = {".": f"[,{_GAPS}]", ",": f"[.{_GAPS}]"}
_SPELLINGS = {
    mark: rf"[-+{chr(0x2212)}]?(?:(?:[1-9]\d{{0,2}}(?:{grouper}\d{{3}})+|\d+)(?:[{mark}]\d*)?"
    rf"|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    for mark, grouper in _GROUPERS.items()
}
_NUMBER = rf"{_SPELLINGS['.']}|{_SPELLINGS[',']}|(?i:[-+]?inf(?:inity)?)"
# Amounts such as $5, (5), 5% and 5 kg are not read, but show that their column is no text.
_AMOUNT = rf"[-(]?[$€£<>~]? ?(?:{_NUMBER})(?:[-)]| ?[%°€$£]| [a-zA-Zµ]{{1,3}})?"
looks_numeric = re.compile(_AMOUNT).fullmatch
is_spelled = {mark: re.compile(spelling).fullmatch for mark, spelling in _SPELLINGS.items()}


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def matching(cells: pa.Array, pattern: str) -> np.ndarray:
    """Which cells match the pattern in full."""
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def missing(cells: pa.Array) -> np.ndarray:
    return np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING, cells.type)))


def mostly_numeric(cells: pa.Array) -> bool:
    """Whether half or more of the filled cells are numbers or amounts, or true or false."""
    filled = cells.filter(~missing(cells))
    if not len(filled):
        return False
    return 2 * matching(filled, _AMOUNT).sum() >= len(filled) or _is_truth(filled)


def _is_truth(cells: pa.Array) -> bool:
    return bool(2 * matching(cells, "(?i:true|false)").sum() > len(cells))


def has_leading_zeros(cells: pa.Array) -> bool:
    """Whether some cells are like 007, and so are codes."""
    return bool(matching(cells, r"0\d+").any())


def has_marks(cells: pa.Array) -> bool:
    return any(pc.any(pc.match_substring(cells, mark)).as_py() for mark in ".,")


def decimal_mark(columns: Iterable[pa.Array]) -> str | None:
    """The mark that more cells prove, as 1,5 does and 1,500 does not; None if none does."""
    lead = 0
    for cells in columns:
        if has_marks(cells) and mostly_numeric(cells):
            lead += matching(cells, _SPELLINGS["."]).sum() - matching(cells, _SPELLINGS[","]).sum()
    return "." if lead > 0 else "," if lead < 0 else None


def respell(cells: pa.Array, mark: str) -> tuple[pa.Array, np.ndarray]:
    """The cells with their numbers spelled plainly, like -1234.5, and which cells are numbers."""
    is_number = matching(cells, _SPELLINGS[mark])
    plain = pc.replace_substring_regex(cells, _GROUPERS[mark], "")
    plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), "\u2212", "-")
    return pc.if_else(is_number, plain, cells), is_number


def parse(cells: pa.Array, mark: str) -> np.ndarray:
    """The cells' values, with NaN for those that are no number."""
    if mark == "." and (values := parse_plain(cells)) is not None:
        return values
    plain, is_number = respell(cells, mark)
    if not is_number.all():
        plain = pc.utf8_lower(plain)
        for word, digit in TRUTH.items():
            plain = pc.replace_substring_regex(plain, f"^{word}$", digit)
        is_number = is_number | matching(plain, "[01]|[-+]?inf(?:inity)?")
    return np.asarray(pc.cast(pc.if_else(is_number, plain, "nan"), pa.float64()))


def parse_plain(cells: pa.Array) -> np.ndarray | None:
    """The values, if every cell is a plainly spelled number."""
    try:
        # A failing cast still tries every cell, and slowly, so a few go first.
        pc.cast(cells[:20], pa.float64())
        return np.asarray(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None
