"""Reading the files that the flags name, and posing their problem."""

from argparse import Namespace
from typing import Any

import numpy as np
import pyarrow.compute as pc
import scipy.sparse

from gpuap.cli.files.layout import Hints
from gpuap.cli.files.reading import Matrix, as_table, read
from gpuap.cli.files.table import Table
from gpuap.cli.problems import globe, lists, precomputed, spellings
from gpuap.cli.problems.columns import Roles, choose_features, name_roles
from gpuap.cli.problems.flags import check_flags, is_on_globe, wanted_columns
from gpuap.cli.problems.job import Job
from gpuap.cli.problems.values import Gaps, labels, standardize
from gpuap.cli.wording import count


def load_job(options: Namespace) -> Job:
    check_flags(options)
    found, wanted = read_input(options), wanted_columns(options)
    notes = [describe_input(found, options.file)]
    listed = lists.read_preferences(options.preference_file) if options.preference_file else None
    if options.precomputed:
        S, roles, remarks = precomputed.similarities(found, options, wanted, listed)
        least = _least(options.within, "distance") if options.distances else options.within
        notes += [*remarks, *(roles.describe() if wanted else [])]
        job = _complete(Job(roles, S, "precomputed", least), Gaps(roles.table, skip=None))
    elif isinstance(found, Table) or not (options.ids or scipy.sparse.issparse(found)):
        job = job_of_table(found, options, wanted)
    else:
        job = _job_of_matrix(found, options, wanted)
    if listed:
        preference = lists.match_preferences(*listed, job.roles, options.preference_file)
        job.preference = preference[job.points >= 0]
    job.notes = notes + job.notes
    return job


def read_input(options: Namespace) -> Table | Matrix:
    """The contents of FILE."""
    lists_of_names = [*options.features, *options.ignore, getattr(options, "edges", None) or ""]
    names = [name for given in lists_of_names for name in given.replace(":", ",").split(",")]
    if not getattr(options, "ids", None):
        names += wanted_columns(options).values()
    settings = "sheet", "separator", "decimal", "encoding", "header", "skip_rows"
    hints = Hints(**{name: getattr(options, name) for name in settings})
    hints.names, hints.has_phrases = list(filter(None, names)), "text" in wanted_columns(options)
    return read(options.file, hints)


def describe_input(found: Table | Matrix, path: str) -> str:
    if not isinstance(found, Table):
        return f"Read {path}: {count(found.shape[0], 'row')}, {count(found.shape[1], 'column')}"
    remarks = found.remarks + ["decimal commas"] * (found.mark == ",")
    size = f"{count(len(found), 'row')}, {count(len(found.columns), 'column')}"
    return f"Read {found.source}: {size}" + (f" ({'; '.join(remarks)})" if remarks else "")


def job_of_table(found: Table | np.ndarray, options: Namespace, wanted: dict[str, str]) -> Job:
    if options.ids:
        raise ValueError("--ids goes with a matrix or an edge list. Name a table's ids with --id.")
    table = found if isinstance(found, Table) else as_table(found, options.file)
    roles, gaps = name_roles(table, wanted), Gaps(table, options.skip_incomplete)
    if options.text:
        return _job_of_spellings(roles, gaps, options)
    if is_on_globe(options):
        globe.name_places(roles)
        choose_features(roles, [], options.ignore, others="not a position")
        job = Job(roles, *globe.places(roles, gaps), _least(options.within, "distance"))
    else:
        choose_features(roles, options.features, options.ignore)
        job = _job_of_features(roles, gaps.features(roles.features), options)
    job.notes += roles.describe()
    if len(set(globe.place_columns(table).values()).intersection(roles.features)) == 2:
        job.notes.append("For distances on the globe, in km, pass --lat and --lon.")
    return _complete(job, gaps, options.standardize)


def _job_of_matrix(X: Matrix, options: Namespace, wanted: dict[str, str]) -> Job:
    """Features from one file, which are sparse or have their ids in another."""
    roles = lists.points_of_matrix(X.shape[0], None, options, wanted)
    gaps = Gaps(roles.table, options.skip_incomplete)
    if scipy.sparse.issparse(X):
        if options.features or options.ignore or options.standardize or is_on_globe(options):
            raise ValueError("A sparse matrix is used whole, with no flags that pick columns.")
        X = X.tocsr()
    elif not np.isfinite(X).all():
        cells = Gaps(as_table(X, options.file), options.skip_incomplete)
        for name in cells.table.columns:
            cells.numbers(name)
        gaps.found |= cells.found
    job = _job_of_features(roles, X, options)
    job.notes += [f"Features: all {X.shape[1]:,} columns", *(roles.describe() if wanted else [])]
    return _complete(job, gaps, options.standardize)


def _job_of_features(roles: Roles, X: Any, options: Namespace) -> Job:
    measure = options.measure or "euclidean"
    return Job(roles, X, measure, _least(options.within, measure))


def _job_of_spellings(roles: Roles, gaps: Gaps, options: Namespace) -> Job:
    choose_features(roles, [], options.ignore, others="not the names")
    cells = roles.table.text(roles.named["text"])
    gaps.note(roles.named["text"], np.asarray(pc.equal(cells, "")), "a name")
    within = spellings.WITHIN if options.within is None else options.within
    if not 0 < within <= 1:
        raise ValueError(
            f"--within is the least likeness here, above 0 and up to 1, not {within:g}."
        )
    rows = Job(roles, cells.to_numpy(zero_copy_only=False), None, notes=[*roles.describe()])
    rows = _complete(rows, gaps)
    counts = np.ones(len(rows.X)) if rows.weights is None else rows.weights
    links, names, name_of = spellings.link_spellings(rows.X, counts, within)
    notes = [*rows.notes, f"{count(len(names), 'name')}, apart from case and punctuation"]
    points = np.where(rows.points >= 0, name_of[rows.points], -1)
    return Job(roles, links, "precomputed", within, names, points, notes=notes)


def _complete(job: Job, gaps: Gaps, scale: bool = False) -> Job:
    """Add what the other columns say of each point, and take out the incomplete rows."""
    table, named = job.roles.table, job.roles.named
    columns = {"names": job.roles.names()}
    if "weight" in named:
        columns["weights"] = weights = gaps.numbers(named["weight"])
        table.refuse(named["weight"], weights < 0, "a weight", "Weights cannot be negative.")
    if "preference_column" in named:
        columns["preference"] = gaps.numbers(named["preference_column"], infinite=True)
    columns |= {role: labels(table, named[role]) for role in ("seeds", "classes") if role in named}
    kept = gaps.kept()
    if "classes" in named and not any(columns["classes"][kept]):
        raise ValueError(f"--classes: the column '{named['classes']}' has no labels.")
    for name, values in columns.items():
        setattr(job, name, values[kept])
    job.points = np.full(len(table), -1)
    job.points[kept] = np.arange(len(kept))
    if skipped := len(table) - len(kept):
        job.X = job.X[kept]
        job.notes.append(f"Left {count(skipped, 'incomplete row')} unlabelled")
    if scale:
        job.X = standardize(job.X)
    return job


def _least(within: float | None, measure: str) -> float | None:
    """What --within means under a measure: a similarity itself, or else a distance."""
    if within is None:
        return None
    if measure in ("cosine", "correlation"):
        if not -1 <= within <= 1:
            raise ValueError(f"--within is the least {measure} here, from -1 to 1, not {within:g}.")
        return within
    if within < 0:
        raise ValueError(f"--within is a distance here, and cannot be negative ({within:g}).")
    return -within * within if measure == "euclidean" else -within
