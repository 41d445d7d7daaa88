"""The commands and their options."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from spdoe import __version__
from spdoe.cli.init import init
from spdoe.cli.terminal import guarded, progress_bar, say

if TYPE_CHECKING:
    from spdoe.api.result import Result

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_KEPT = "The finished fits are kept; the same command goes on from them."

Out = Annotated[Path | None, Option(help="Output folder.  [default: reports/<file stem>]")]
Seed = Annotated[int | None, Option(help="Override the study's seed.")]
Jobs = Annotated[int | None, Option(help="Number of processes.  [default: all cores]")]
NoPdf = Annotated[bool, Option("--no-pdf", help="Write the HTML report but not the PDF.")]
NoReport = Annotated[bool, Option("--no-report", help="Write only the tables and summary.json.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")]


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

    Start with `spdoe init data.csv --target COLUMN`, then `spdoe screen data.yaml`. Without a
    table, `spdoe init` writes an example on simulated data.
    """


@app.command()
def screen(
    study: Annotated[Path, Argument(help="The study file.")],
    out: Out = None,
    seed: Seed = None,
    replicates: Annotated[int | None, Option(help="Override the study's replicates.")] = None,
    jobs: Jobs = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the columns, plan, fits and time; write nothing.")
    ] = False,
    no_pdf: NoPdf = False,
    no_report: NoReport = False,
    quiet: Quiet = False,
) -> None:
    """Find which data conditions hurt which classifier.

    Every finished fit is kept in the output folder, and a second run goes on from the first.
    """
    folder = out or Path("reports", study.stem)
    if dry_run:
        with guarded():
            from spdoe.api.screening import preview_screen

            return say("\n".join(preview_screen(study, folder, seed, replicates, jobs)))
    with guarded(_KEPT):
        from spdoe.api.screening import run_screen

        with progress_bar(quiet) as progress:
            result = run_screen(study, folder, seed, replicates, jobs, progress)
        _deliver(result, folder, no_report, no_pdf, quiet)


@app.command()
def tune(
    study: Annotated[Path, Argument(help="The study file.")],
    out: Out = None,
    seed: Seed = None,
    evaluations: Annotated[int | None, Option(help="Override the study's evaluations.")] = None,
    jobs: Jobs = None,
    no_pdf: NoPdf = False,
    no_report: NoReport = False,
    quiet: Quiet = False,
) -> None:
    """Tune a classifier's parameters by central-composite design.

    Every finished fit is kept in the output folder, and a second run goes on from the first.
    """
    folder = out or Path("reports", study.stem)
    with guarded(_KEPT):
        from spdoe.api.tuning import run_tune

        with progress_bar(quiet) as progress:
            result = run_tune(study, folder, seed, evaluations, jobs, progress)
        _deliver(result, folder, no_report, no_pdf, quiet)


@app.command()
def report(
    folder: Annotated[Path, Argument(help="The output folder of a study.")],
    out: Annotated[Path | None, Option(help="Write here instead of into that folder.")] = None,
    no_pdf: NoPdf = False,
    no_report: NoReport = False,
    quiet: Quiet = False,
) -> None:
    """Analyse and render again from the stored fits."""
    with guarded():
        from spdoe.api.stored import load

        _deliver(load(folder), out or folder, no_report, no_pdf, quiet)


def _deliver(result: "Result", folder: Path, no_report: bool, no_pdf: bool, quiet: bool) -> None:
    for limit in result.summary["limits"]:
        if limit["kind"] == "failed":
            say(f"Warning: {limit['text']}", err=True)
    if not quiet:
        say(repr(result))
        if not no_report:
            say("Writing the report…", err=True)
    written = result._write(folder, not no_report, not no_pdf)
    if not quiet:
        reports = [str(path) for path in written if path.stem == "report"]
        say(
            f"Wrote {' and '.join(reports)}, with the tables beside."
            if reports
            else f"Wrote the tables to {folder}."
        )
        for path in (path for path in written if path.suffix == ".yaml"):
            beside = f"{folder if folder.name not in ('', '..') else folder.resolve()}-next"
            command = shlex.join(["spdoe", "screen", str(path), "--out", beside])
            say(f"To follow up with {result.summary['follow_up']}: {command}")


app.command()(init)
