"""Which of a table's columns are features, which names the rows, and which are left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuap.cli.files import numbers
from gpuap.cli.files.table import Table, fold, is_vector
from gpuap.cli.wording import count, listing

RESULTS = ("cluster", "exemplar", "similarity")
ROLE_NAMES = {
    "id": "Ids",
    "classes": "Known classes",
    "weight": "Weights",
    "seeds": "Seeds",
    "preference_column": "Preferences",
    "lat": "Latitude",
    "lon": "Longitude",
    "text": "Names to group",
}
# The last two are what pandas and R call a column of row numbers that they have read back.
is_id_name = re.compile(
    r"(.* )?id|id .*|index|row( ?(names?|number|id))?|#|unnamed: 0|\.{3}1"
).fullmatch
is_class_name = re.compile(r"(class |true )?labels?|class|target|species|category").fullmatch


@dataclass
class Roles:
    """What each column of a table is for."""

    table: Table
    named: dict[str, str] = field(default_factory=dict)  # by keys of ROLE_NAMES
    features: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason

    def ids(self) -> pa.Array:
        """Each row's name, or its number from 1."""
        if "id" in self.named:
            return self.table.text(self.named["id"])
        return pa.array(np.arange(1, len(self.table) + 1))

    def names(self) -> np.ndarray:
        """The ids, with "row 7" for one that is empty."""
        names = self.ids().to_numpy(zero_copy_only=False)
        for row in np.flatnonzero(names == "") if "id" in self.named else ():
            names[row] = f"row {row + 1}"
        return names

    def describe(self) -> Iterator[str]:
        if self.features:
            yield f"Features ({len(self.features):,}): {listing(self.features)}"
        yield from (f"{ROLE_NAMES[role]}: {name}" for role, name in self.named.items())
        reasons = [f"{name} ({reason})" for name, reason in self.left_out.items()]
        if reasons:
            yield f"Left out: {listing(reasons)}"


def name_roles(table: Table, wanted: dict[str, str]) -> Roles:
    """The roles that flags give."""
    flags = {role: "--" + role.replace("_", "-") for role in wanted}
    return Roles(table, {role: table.find(name, flags[role]) for role, name in wanted.items()})


def choose_features(roles: Roles, features: list[str], ignore: list[str], others: str = "") -> None:
    """Give every other column its role. If `others` says why, none becomes a feature."""
    table = roles.table
    ignored = table.find_all(ignore, "--ignore")
    chosen = [name for name in table.find_all(features, "--features") if name not in ignored]
    roles.left_out = {name: "ignored" for name in ignored if name not in roles.named.values()}
    if set(RESULTS) <= table.columns.keys():
        roles.left_out |= dict.fromkeys(RESULTS, "an earlier result")
    taken = {*roles.named.values(), *chosen}
    roles.left_out = {name: why for name, why in roles.left_out.items() if name not in taken}
    free = [name for name in table.columns if name not in taken and name not in roles.left_out]
    numeric = {name for name in free if table.is_numeric(name)}

    if not roles.named.keys() & {"classes", "text"}:
        for name in [name for name in free if _holds_classes(table, name, name in numeric)][:1]:
            roles.named["classes"] = name
            free.remove(name)
    # The last numeric column is a feature, whatever it looks like.
    spare = bool(chosen or others) or len(numeric.intersection(free)) > 1
    keys = {name: why for name in free if spare and (why := _key_kind(table, name, numeric))}
    if "id" not in roles.named and "text" not in roles.named:
        by_promise = sorted(free, key=lambda name: "name" not in fold(name))
        names = (name for name in by_promise if name not in numeric and _holds_names(table, name))
        firm_keys = (name for name, why in keys.items() if why != "codes")
        if found := next(chain(firm_keys, names, keys), None):
            roles.named["id"] = found
            free.remove(found)

    for name in free:
        if name in keys:
            roles.left_out[name] = keys[name]
        elif name not in numeric:
            roles.left_out[name] = "empty" if numbers.missing(table.text(name)).all() else "text"
        elif features or others:
            roles.left_out[name] = others or "not chosen"
        else:
            chosen.append(name)
    roles.features = chosen
    if not chosen and not others:
        raise ValueError(
            f"{table.source} has no numeric column to use among its "
            f"{count(len(table.columns), 'column')} ({listing(list(table.columns), 8)}). Name some "
            "with --features, check the --separator, or group names with --text."
        )


def _holds_classes(table: Table, name: str, is_numeric: bool) -> bool:
    if not is_class_name(fold(name)) or is_vector(table.columns[name]):
        return False
    if numbers.missing(table.text(name)).all() or (
        is_numeric and (table.values(name) % 1 > 0).any()
    ):
        return False
    return 2 * len(table.text(name).unique()) <= len(table)


def _holds_names(table: Table, name: str) -> bool:
    filled = table.text(name).filter(pc.not_equal(table.text(name), ""))
    return 2 * len(filled.unique()) > len(table) and len(filled) > 0.9 * len(table)


def _key_kind(table: Table, name: str, numeric: set[str]) -> str:
    """Why the column identifies rows and does not measure them, or "" if it may measure."""
    cells = table.columns[name]
    if not (table.is_text(name) or pa.types.is_integer(cells.type)):
        return ""
    if name not in numeric:
        return "ids" if is_id_name(fold(name)) and _holds_names(table, name) else ""
    if is_id_name(fold(name)) and numbers.matching(table.text(name), r"[^.,]*(?:\.0)?").all():
        return "ids" if _holds_names(table, name) else "codes"
    if not numbers.matching(table.text(name)[:20], r"\d+(?:\.0)?").all():
        return ""
    if numbers.has_leading_zeros(table.text(name)):
        return "codes"
    values = numbers.parse(table.text(name), ".")
    counts_rows = len(table) > 3 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    return "row numbers" if counts_rows else ""
