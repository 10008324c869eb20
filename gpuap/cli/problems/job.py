"""A problem as the command line poses it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuap.cli.problems.columns import Roles


@dataclass
class Job:
    """The points to fit, and how they stand for the rows of the user's table."""

    roles: Roles
    X: Any
    affinity: Any
    min_similarity: float | None = None
    names: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of the points
    points: np.ndarray = field(default_factory=lambda: np.zeros(0))  # each row's, or -1 for none
    weights: np.ndarray | None = None
    seeds: np.ndarray | None = None
    preference: np.ndarray | None = None
    classes: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
