"""The numbers that a problem takes from a table, with every gap refused or counted."""

import numpy as np
import pyarrow.compute as pc

from gpuap.cli.files import numbers
from gpuap.cli.files.table import Table


class Gaps:
    """Reads columns, and keeps track of the rows that lack something.

    `skip` is whether such rows are left out, and None where they cannot be.
    """

    def __init__(self, table: Table, skip: bool | None) -> None:
        self.table, self.skip = table, skip
        self.found = np.zeros(len(table), bool)

    def numbers(self, name: str, infinite: bool = False, other_fix: str = "") -> np.ndarray:
        values = self.table.values(name)
        bad = np.isnan(values) if infinite else ~np.isfinite(values)
        wanted = "a number" if np.isnan(values).any() else "a finite number"
        self.note(name, bad.reshape(len(bad), -1).any(axis=1), wanted, other_fix)
        return values

    def features(self, names: list[str]) -> np.ndarray:
        fix = "leave the column out with --ignore, "
        return np.column_stack([self.numbers(name, other_fix=fix) for name in names])

    def note(self, name: str, bad: np.ndarray, wanted: str, other_fix: str = "") -> None:
        if not self.skip or bad.all():
            fix = f"Correct it, {other_fix}or pass --skip-incomplete to leave such rows unlabelled."
            if bad.all() or self.skip is None:
                fix = f"Correct the column, {other_fix}or choose another."
            self.table.refuse(name, bad, wanted, fix)
        self.found |= bad

    def kept(self) -> np.ndarray:
        if self.found.all():
            raise ValueError(f"No row of {self.table.source} is complete. --ignore some columns.")
        return np.flatnonzero(~self.found)


def labels(table: Table, name: str) -> np.ndarray:
    """A column of labels, with None for the unknown. Spellings that differ only in case are one."""
    cells = table.text(name)
    codes = pc.utf8_lower(pc.utf8_normalize(cells, "NFKC")).dictionary_encode()
    texts = cells.to_numpy(zero_copy_only=False)
    _, first, groups = np.unique(codes.indices, return_index=True, return_inverse=True)
    # Short labels such as a and A, or aa and Aa, differ on purpose.
    merged = np.where(np.asarray(pc.utf8_length(cells)) > 2, texts[first][groups], texts)
    merged[numbers.matching(cells, r"|NA|NaN|nan|N/A|n/a|#N/A|\?")] = None
    return merged


def standardize(X: np.ndarray) -> np.ndarray:
    """Each column with mean 0 and standard deviation 1, as R's scale gives. NaN is skipped."""
    deviation = np.nanstd(X, axis=0, ddof=min(1, len(X) - 1), dtype=float)
    varies = np.nanmax(X, axis=0) > np.nanmin(X, axis=0)
    return (X - np.nanmean(X, axis=0, dtype=float)) / np.where(varies, deviation, np.inf)
