"""The commands and their options."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from spdoe import __version__
from spdoe.cli import measure_options as measure
from spdoe.cli.compare import compare, score
from spdoe.cli.delivery import (
    RESUME_HINT,
    DryRun,
    Export,
    Jobs,
    NoPdf,
    NoReport,
    Out,
    Quiet,
    RetryFailed,
    Scheduler,
    Seed,
    Strict,
    TimeLimit,
    deliver,
    job,
    workers_for,
)
from spdoe.cli.experiments import analyze, design
from spdoe.cli.init import init
from spdoe.cli.stress import stress
from spdoe.cli.terminal import guarded, progress_bar, say

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"spdoe {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """What breaks my classifier, by how much, and how sure is that?

    With a fitted model, start with `spdoe stress model.pkl data.csv --target COLUMN`. To study
    training too, start with `spdoe init data.csv --target COLUMN`, then `spdoe screen data.yaml`.
    Without a table, `spdoe init` writes an example on simulated data. For an experiment that is
    not about classifiers, start with `spdoe init process`.
    """


app.command()(stress)


@app.command()
def screen(
    study: Annotated[Path, Argument(help="The study file.")],
    out: Out = None,
    seed: Seed = None,
    replicates: Annotated[
        int | None, Option(help="Override the study's number of replicates.")
    ] = None,
    measures: measure.Measures = None,
    positive: measure.Positive = None,
    threshold: measure.Threshold = None,
    costs: measure.Costs = None,
    segments: measure.Segments = None,
    matters_if: measure.MattersIf = None,
    require: measure.Require = None,
    remedies: measure.Remedies = None,
    jobs: Jobs = None,
    time_limit: TimeLimit = None,
    retry_failed: RetryFailed = False,
    strict: Strict = False,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
    no_pdf: NoPdf = False,
    no_report: NoReport = False,
    export: Export = False,
    quiet: Quiet = False,
) -> None:
    """Find which data conditions hurt which classifier.

    Every finished fit is kept in the output folder, so running the command again resumes the work.
    """
    folder = out or Path("reports", study.stem)
    options: dict[str, object] = {"measures": measures, "threshold": threshold, "costs": costs}
    options |= {
        "positive": positive,
        "segments": segments,
        "matters_if": matters_if,
        "require": require,
        "remedies": remedies,
    }
    if dry_run:
        with guarded():
            from spdoe.commands.screen.run import preview_screen

            return say(
                "\n".join(
                    preview_screen(study, folder, seed, replicates, jobs, options, time_limit)
                )
            )
    with job("screen", folder, no_report, no_pdf, export, RESUME_HINT, study):
        workers = workers_for("screen", jobs, time_limit, retry_failed, scheduler)
        from spdoe.commands.screen.run import run_screen

        with progress_bar(quiet) as progress:
            result = run_screen(study, seed, replicates, workers, folder, progress, options)
        deliver(result, folder, no_report, no_pdf, export, quiet, strict)


@app.command()
def tune(
    study: Annotated[Path, Argument(help="The study file.")],
    out: Out = None,
    seed: Seed = None,
    evaluations: Annotated[
        int | None, Option(help="Override the study's number of evaluations.")
    ] = None,
    measures: measure.Measures = None,
    positive: measure.Positive = None,
    threshold: measure.Threshold = None,
    costs: measure.Costs = None,
    jobs: Jobs = None,
    time_limit: TimeLimit = None,
    retry_failed: RetryFailed = False,
    strict: Strict = False,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
    no_pdf: NoPdf = False,
    no_report: NoReport = False,
    export: Export = False,
    quiet: Quiet = False,
) -> None:
    """Tune a classifier's parameters by central-composite design.

    Every finished fit is kept in the output folder, so running the command again resumes the work.
    """
    folder = out or Path("reports", study.stem)
    options = {"measures": measures, "threshold": threshold, "costs": costs, "positive": positive}
    if dry_run:
        with guarded():
            from spdoe.commands.tune.run import preview_tune

            return say(
                "\n".join(preview_tune(study, folder, seed, evaluations, jobs, options, time_limit))
            )
    with job("tune", folder, no_report, no_pdf, export, RESUME_HINT):
        workers = workers_for("tune", jobs, time_limit, retry_failed, scheduler)
        from spdoe.commands.tune.run import run_tune

        with progress_bar(quiet) as progress:
            result = run_tune(study, seed, evaluations, workers, folder, progress, options)
        deliver(result, folder, no_report, no_pdf, export, quiet, strict)


app.command()(compare)
app.command()(score)
app.command()(design)
app.command()(analyze)


@app.command()
def dynamic(
    study: Annotated[Path, Argument(help="The study file.")],
    out: Out = None,
    seed: Seed = None,
    jobs: Jobs = None,
    time_limit: TimeLimit = None,
    retry_failed: RetryFailed = False,
    strict: Strict = False,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
    no_pdf: NoPdf = False,
    no_report: NoReport = False,
    export: Export = False,
    quiet: Quiet = False,
) -> None:
    """Classify a time series of states, and test if the past helps."""
    folder = out or Path("reports", study.stem)
    if dry_run:
        with guarded():
            from spdoe.commands.dynamic.run import preview_dynamic

            return say("\n".join(preview_dynamic(study, seed, jobs, folder)))
    with job("dynamic", folder, no_report, no_pdf, export, RESUME_HINT):
        workers = workers_for("dynamic", jobs, time_limit, retry_failed, scheduler)
        from spdoe.commands.dynamic.run import run_dynamic

        with progress_bar(quiet) as progress:
            result = run_dynamic(study, seed, workers, folder, progress)
        deliver(result, folder, no_report, no_pdf, export, quiet, strict)


@app.command()
def report(
    folder: Annotated[Path, Argument(help="The output folder of a study.")],
    out: Annotated[Path | None, Option(help="Write here instead of into that folder.")] = None,
    jobs: Jobs = None,
    no_pdf: NoPdf = False,
    no_report: NoReport = False,
    export: Export = False,
    quiet: Quiet = False,
) -> None:
    """Write the tables and reports again from the stored fits."""
    with guarded():
        from spdoe.driver import load, modules_for
        from spdoe.execution.runner import Workers

        if export or not no_report:
            Workers.of(jobs).warm_up(*modules_for(folder))
        result = load(folder)
    with job(result._command, out or folder, no_report, no_pdf, export):
        deliver(result, out or folder, no_report, no_pdf, export, quiet)


app.command()(init)
