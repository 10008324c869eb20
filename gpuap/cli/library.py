"""Calling the library with the command line's flags."""

import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gpuap
from gpuap.cli import terminal
from gpuap.cli.problems.job import Job

PARAMETERS = (
    *("n_clusters", "quantile", "preference", "damping", "max_iter", "convergence_iter", "stop"),
    *("polish", "random_state", "backend", "n_jobs"),
)


def given(options: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    """The flags that were given, so that the library's defaults hold for the rest."""
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


@contextmanager
def settings_for(job: Job, options: Namespace) -> Iterator[dict[str, Any]]:
    """The estimator's parameters. The block's errors are put in the user's terms."""
    settings = given(options, PARAMETERS) | {
        "affinity": job.affinity,
        "min_similarity": job.min_similarity,
        "verbose": not options.quiet,
    }
    if job.preference is not None:
        settings["preference"] = job.preference
    with in_users_terms(job):
        if options.scheduler is None:
            yield settings
        else:
            with _connect(options.scheduler) as client:
                yield settings | {"backend": gpuap.Dask(client)}


@contextmanager
def in_users_terms(job: Job | None = None) -> Iterator[None]:
    """Reword the library's errors, which name parameters and count rows from 0."""

    def name_row(found: re.Match) -> str:
        if job is None or int(found[0]) >= len(job.names):
            return found[0]
        return str(job.names[int(found[0])])

    try:
        yield
    except (ValueError, MemoryError, RuntimeError, ImportError) as error:
        message = terminal.in_flags(" ".join(str(error).split())) or "There is not enough memory."
        rows = r"\b[Rr]ows? \d+(?: and \d+)?"
        raise ValueError(re.sub(rows, lambda m: re.sub(r"\d+", name_row, m[0]), message)) from error


def _connect(address: str) -> Any:
    try:
        from dask.distributed import Client
    except ImportError:
        raise ValueError(
            "--scheduler needs Dask. Install gpuap with its extra: gpuap[dask]."
        ) from None
    try:
        return Client(address, direct_to_workers=True, timeout=10)
    except OSError, ValueError:
        raise ValueError(
            f"No Dask scheduler answers at {address}. Check that it is running, and that the "
            "address is like tcp://HOST:8786."
        ) from None
