"""A table as it was read: named columns whose cells keep their spelling."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuap.cli.files import numbers
from gpuap.cli.wording import listing

TEXT = pa.large_string()
UNNAMED = "row"  # a first column that has no name, while the others have


@dataclass
class Table:
    """Columns from text files and workbooks are trimmed text; others keep their types."""

    source: str
    columns: dict[str, pa.Array]
    has_header: bool = True
    lines: np.ndarray | None = None  # each row's line in a text file or sheet
    decimal: str | None = "."  # None: to be told from the cells
    likely_decimal: str | None = "."  # if no cell tells; None where 1.234 may well be 1234
    remarks: list[str] = field(default_factory=list)  # on how the file was read

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def find(self, wanted: str, flag: str) -> str:
        """The column with that name, in any letter case, or at that position from 1."""
        if wanted in self.columns:
            return wanted
        names = list(self.columns)
        found = [name for name in names if fold(name) == fold(wanted)]
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(f"{flag} {wanted} may mean {listing(found)}. Spell it exactly.")
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        close = difflib.get_close_matches(wanted, names, n=1)
        hint = f"Did you mean '{close[0]}'?" if close else f"Its columns are {listing(names)}."
        raise ValueError(f"{flag}: {self.source} has no column '{wanted}'. {hint}")

    def find_all(self, wanted: Iterable[str], flag: str) -> list[str]:
        """The columns for some comma-separated lists, in which FIRST:LAST is a range."""
        names, found = list(self.columns), []
        known = set(map(fold, names))
        for given in wanted:
            for item in [given] if fold(given) in known else given.split(","):
                ends = [item] if fold(item) in known else item.split(":", 1)
                places = sorted(names.index(self.find(end.strip(), flag)) for end in ends)
                found += names[places[0] : places[-1] + 1]
        return list(dict.fromkeys(found))

    def is_text(self, name: str) -> bool:
        return self.columns[name].type == TEXT

    def is_numeric(self, name: str) -> bool:
        """Whether the column is meant to hold numbers, though some of its cells may not."""
        cells = self.columns[name]
        if self.is_text(name):
            return numbers.parse_plain(cells) is not None or numbers.mostly_numeric(cells)
        kind = cells.type.value_type if is_vector(cells) else cells.type
        checks = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
        return any(check(kind) for check in checks)

    def text(self, name: str) -> pa.Array:
        """The cells as text, with "" for nothing."""
        return as_text(self.columns[name])

    def values(self, name: str) -> np.ndarray:
        """The cells as numbers, with NaN for the others. A column of vectors gives a matrix."""
        cells = self.columns[name]
        if self.is_text(name) or not self.is_numeric(name):
            return numbers.parse(self.text(name), self.mark_of(name))
        if not is_vector(cells):
            return _floats(cells)
        lengths = np.asarray(pc.list_value_length(cells).fill_null(0))
        flat, full = _floats(cells.flatten()), lengths == lengths.max()
        vectors = np.full((len(cells), lengths.max()), np.nan, flat.dtype)
        vectors[full] = flat[np.repeat(full, lengths)].reshape(full.sum(), -1)
        return vectors

    def mark_of(self, name: str) -> str:
        """The decimal mark. It is an error if the column's values hang on one that is unknown."""
        if self.mark is None:
            cells = self.text(name)
            if not numbers.has_marks(cells):
                return "."
            # No program writes both 1.200 and 856, unless the first is a thousand and more.
            is_mixed = all(numbers.matching(cells, form).any() for form in (r".*\.\d\d0", r"\d+"))
            unclear = ".*,.*" if self.likely_decimal and not is_mixed else ".*[.,].*"
            for row in np.flatnonzero(numbers.matching(cells, unclear))[:1000]:
                if all(test(cells[row].as_py()) for test in numbers.is_spelled.values()):
                    raise ValueError(
                        f"{self.locate(row, name)}: the mark in {cells[row]} may set off decimals "
                        "or thousands. Pass --decimal point or --decimal comma."
                    )
        return self.mark or "."

    @cached_property
    def mark(self) -> str | None:
        step = len(self) // 500 + 1
        texts = [cells for cells in self.columns.values() if cells.type == TEXT]
        return (
            self.decimal
            or numbers.decimal_mark(cells[::step] for cells in texts[:200])
            or numbers.decimal_mark(texts if step > 1 or len(texts) > 200 else [])
        )

    def locate(self, row: int, name: str) -> str:
        line = "" if self.lines is None else f" (line {self.lines[row]})"
        return f"{self.source}, row {row + 1}{line}, column '{name}'"

    def refuse(self, name: str, bad: np.ndarray, wanted: str, fix: str) -> None:
        """Raise an error that names the column's first bad cell, if it has any."""
        if bad.any():
            row, others = int(bad.argmax()), int(bad.sum()) - 1
            cell = as_text(self.columns[name][row : row + 1])[0].as_py()
            fault = f"'{cell[:40]}' is not {wanted}" if cell else "the cell is empty"
            more = f" ({others:,} more in this column)" if others else ""
            raise ValueError(f"{self.locate(row, name)}: {fault}{more}. {fix}")


def fold(name: str) -> str:
    """A column's name without its letter case, and with one spelling for gaps between words."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def name_columns(header: Sequence[str]) -> list[str]:
    """Distinct names: column1, column2, ... for blank ones, and x, x_2, ... for repeats."""
    names: dict[str, None] = {}
    for place, given in enumerate(header, 1):
        blank = UNNAMED if place == 1 and any(header) else f"column{place}"
        names[unused(given or blank, names)] = None
    return list(names)


def unused(name: str, taken: dict) -> str:
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name}_{count}"
    return candidate


def as_text(cells: pa.Array) -> pa.Array:
    try:
        return cells.cast(TEXT).fill_null("")
    except pa.ArrowNotImplementedError, pa.ArrowInvalid:  # lists, structs, raw bytes
        return pa.array(["" if cell is None else str(cell) for cell in cells.to_pylist()], TEXT)


def is_vector(cells: pa.Array) -> bool:
    return isinstance(cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _floats(cells: pa.Array) -> np.ndarray:
    kind = pa.float32() if cells.type in (pa.float16(), pa.float32()) else pa.float64()
    return cells.cast(kind, safe=False).to_numpy(zero_copy_only=False)
