"""Checking the estimator's parameters."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def _is_number(value: Any, low: float = -np.inf, high: float = np.inf) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low <= float(value) <= high


def _is_one_of(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


RULES = {
    "damping": (
        "'auto', or a number from 0 up to but not including 1",
        lambda v: _is_one_of(v, "auto") or (_is_number(v, 0, 1) and v < 1),
    ),
    "max_iter": ("None, or a whole number of at least 1", lambda v: v is None or _is_count(v)),
    "convergence_iter": ("a whole number of at least 1", _is_count),
    "quantile": ("a number from 0 to 1", lambda v: _is_number(v, 0, 1)),
    "n_clusters": ("None, or a whole number of at least 1", lambda v: v is None or _is_count(v)),
    "min_similarity": ("None, or a number", lambda v: v is None or (_is_number(v) and v < np.inf)),
    "polish": ("True or False", lambda v: isinstance(v, bool | np.bool_)),
    "copy": ("True or False", lambda v: isinstance(v, bool | np.bool_)),
    "verbose": ("True or False", lambda v: isinstance(v, Integral | np.bool_)),
    "stop": (
        "'exemplars', 'assignments', or a positive tolerance",
        lambda v: _is_one_of(v, "exemplars", "assignments") or (_is_number(v) and v > 0),
    ),
    "n_jobs": (
        "None, a number of threads, or -1 for all cores",
        lambda v: v is None or (isinstance(v, Integral) and v != 0),
    ),
}


def check_parameters(parameters: dict[str, Any]) -> None:
    for name, (expected, accepts) in RULES.items():
        if not accepts(parameters[name]):
            raise ValueError(f"{name} must be {expected}, not {parameters[name]!r}.")


def check_count(value: Any, name: str) -> None:
    if not _is_count(value):
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")


def seed_of(random_state: Any) -> int:
    """The seed of the jitter that breaks ties. None is a fixed seed, so that results repeat."""
    if random_state is None:
        return 0
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    try:
        return int(check_random_state(random_state).randint(2**31 - 1))
    except ValueError:
        raise ValueError(
            "random_state must be None, a whole number from 0, or a RandomState, "
            f"not {random_state!r}."
        ) from None
