"""Which flags make sense together."""

from argparse import Namespace

from gpuap.cli.problems.columns import ROLE_NAMES

FEATURES = ("features", "standardize")
PREFERENCES = ("preference_column", "preference_file")
CLASHES = {
    "precomputed": (*FEATURES, "ignore", "measure", "lat", "lon", "text"),
    "text": (*FEATURES, *PREFERENCES, "measure", "lat", "lon", "seeds", "classes", "ids"),
    "lat": (*FEATURES, "ids"),
    "lon": (*FEATURES, "ids"),
    "ids": ("features", "ignore"),
    "preference": ("quantile", *PREFERENCES),
    "quantile": PREFERENCES,
    "preference_column": ("preference_file",),
    "preferences": ("steps",),
    "scheduler": ("backend",),
}
NEEDS_PRECOMPUTED = ("distances", "undirected", "edges")


def check_flags(options: Namespace) -> None:
    given = {name for name, value in vars(options).items() if _is_given(value)}
    for name, others in CLASHES.items():
        if name in given and (clashing := given.intersection(others)):
            raise ValueError(f"{flag(name)} and {flag(min(clashing))} cannot be used together.")
    if is_on_globe(options) and (
        options.measure not in (None, "haversine") or given.intersection(CLASHES["lat"])
    ):
        raise ValueError(
            "Distances on the globe use --lat and --lon alone, with no other --measure, "
            "--features, --standardize or --ids."
        )
    if "precomputed" not in given and (stray := given.intersection(NEEDS_PRECOMPUTED)):
        raise ValueError(f"{flag(min(stray))} goes with --precomputed. Add that.")


def is_on_globe(options: Namespace) -> bool:
    return bool(options.lat or options.lon or options.measure == "haversine")


def wanted_columns(options: Namespace) -> dict[str, str]:
    """The column that a flag names for each role."""
    return {role: name for role in ROLE_NAMES if (name := getattr(options, role, None))}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _is_given(value: object) -> bool:
    return value is not None and value is not False and value != []
