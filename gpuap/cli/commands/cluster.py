"""`gpuap cluster`."""

from argparse import Namespace
from typing import Any

from rich.text import Text

from gpuap.cli import library, outputs, results, terminal
from gpuap.cli.files.writing import check_fits
from gpuap.cli.problems.columns import RESULTS
from gpuap.cli.problems.job import Job
from gpuap.cli.problems.load import load_job
from gpuap.estimator import AffinityPropagation


def run(options: Namespace) -> None:
    outputs.check(options)
    with terminal.working("Reading", options.quiet):
        job = load_job(options)
    cluster(job, options)


def cluster(job: Job, options: Namespace) -> None:
    if options.crosstab and job.classes is None:
        raise ValueError("--crosstab needs known classes. Name their column with --classes.")
    if options.output:
        rows = results.carried_columns(job, options.output, options.labels_only)
        check_fits(options.output, rows, added=len(RESULTS))
    terminal.say(job.notes)

    with library.settings_for(job, options) as settings:
        model = AffinityPropagation(**settings).fit(job.X, None, job.weights, job.seeds)
        if options.output:  # first, so that nothing after it can lose the fit
            outputs.save_table(options.output, rows | results.result_columns(job, model), options)
        gap = model.optimality_gap(job.X) if options.gap else None
    if options.cluster_table:
        columns = results.as_columns(model.clusters(names=job.names))
        outputs.save_table(options.cluster_table, columns, options)
    try:
        _draw(job, model, options)
    finally:  # last, since a closed pipe ends the command
        _report(job, model, gap, options)


def _report(job: Job, model: Any, gap: float | None, options: Namespace) -> None:
    summary = model.summary(names=job.names)
    parts, facts = [summary], summary.as_dict() if options.json else {}
    facts |= {"features": job.roles.features, "columns": job.roles.named}
    facts |= {"left_out": job.roles.left_out, "unlabelled": int((job.points < 0).sum())}
    if gap is not None:
        parts.append(Text(f"No other exemplars can beat this net similarity by over {gap:.3%}."))
        facts["optimality_gap"] = gap
    if job.classes is not None:
        table = results.crosstab(job, model)
        scores = results.agreement(job, model, table)
        parts.append(results.render_crosstab(table, job.roles.named["classes"], scores))
        facts["crosstab"] = {"classes": list(table), "counts": table.to_numpy().tolist(), **scores}
        if options.crosstab:
            outputs.save_table(options.crosstab, results.as_columns(table), options)
    terminal.show_result(options, parts, facts)


def _draw(job: Job, model: Any, options: Namespace) -> None:
    names, save = job.names, outputs.save_picture
    save(options.plot, lambda plot: plot.clusters(model, results.coordinates(job), names=names))
    save(options.heatmap, lambda plot: plot.heatmap(model, names=names))
    save(options.dendrogram, lambda plot: plot.dendrogram(model, names=names))
    save(options.trace, lambda plot: plot.trace(model))
