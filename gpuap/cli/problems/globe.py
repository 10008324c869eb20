"""Points that are places on the globe."""

import re
from typing import Any

import numpy as np

from gpuap.cli.files.table import Table, fold
from gpuap.cli.problems.columns import Roles
from gpuap.cli.problems.values import Gaps

EARTH_KM = 6371.0088
PLACE_NAMES = {"lat": "(.* )?lat(itude)?", "lon": "(.* )?(lon|long|lng|longitude)"}


def place_columns(table: Table) -> dict[str, str]:
    """The columns whose names alone say that they are the latitude and the longitude."""
    found = {
        role: [name for name in table.columns if re.fullmatch(pattern, fold(name))]
        for role, pattern in PLACE_NAMES.items()
    }
    return {role: names[0] for role, names in found.items() if len(names) == 1}


def name_places(roles: Roles) -> None:
    roles.named = place_columns(roles.table) | roles.named
    if not roles.named.keys() >= PLACE_NAMES.keys() or roles.named["lat"] == roles.named["lon"]:
        raise ValueError("Name the two columns of latitude and longitude with --lat and --lon.")


def places(roles: Roles, gaps: Gaps) -> tuple[np.ndarray, Any]:
    """The positions in radians, and the measure that gives minus kilometres."""
    from gpuap.similarity import Haversine

    degrees = []
    for role, what, most in ("lat", "latitude", 90), ("lon", "longitude", 360):
        values = gaps.numbers(roles.named[role])
        outside = np.isfinite(values) & (abs(values) > most)
        fix = "Correct it, or check that --lat and --lon are not swapped."
        roles.table.refuse(roles.named[role], outside, f"a {what} in degrees", fix)
        degrees.append(values)
    return np.radians(np.column_stack(degrees), dtype=float), Haversine(radius=EARTH_KM)
