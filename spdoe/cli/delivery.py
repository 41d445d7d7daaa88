"""What the commands share: their common options, and the printing and writing of a result."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from spdoe.cli.terminal import guarded, say
from spdoe.errors import SpdoeError
from spdoe.inputs.shell import command_line

if TYPE_CHECKING:
    from spdoe.execution.runner import Workers
    from spdoe.result import Result

#: Added to the message when a command is interrupted or runs out of memory.
RESUME_HINT = "The finished fits are kept; the same command goes on from them."

Out = Annotated[Path | None, Option(help="Output folder.  [default: reports/<file stem>]")]
Seed = Annotated[int | None, Option(help="Override the study's random seed.")]
Jobs = Annotated[int | None, Option(help="Number of processes.  [default: all cores]")]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="A fit that takes longer is recorded as failed.")
]
RetryFailed = Annotated[
    bool, Option("--retry-failed", help="Try again the fits that failed in an earlier run.")
]
Strict = Annotated[bool, Option("--strict", help="Exit with status 1 if any fit failed.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run the fits on the Dask scheduler at this address."),
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Describe the data and estimate the work, but write nothing.")
]
NoPdf = Annotated[bool, Option("--no-pdf", help="Write the HTML report but not the PDF.")]
NoReport = Annotated[bool, Option("--no-report", help="Write only the tables and summary.json.")]
Export = Annotated[
    bool,
    Option(
        "--export",
        help="Also write figures as SVG and PDF, tables as LaTeX, and a methods paragraph.",
    ),
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")]


@contextmanager
def job(
    command: str,
    folder: Path,
    no_report: bool,
    no_pdf: bool,
    export: bool,
    on_interrupt: str = "",
    study: Path | None = None,
) -> Iterator[None]:
    """Lock the output folder, and print each warning or error as one line."""
    with guarded(on_interrupt):
        from spdoe.execution.ownership import Wanted, claimed

        with claimed(folder, command, Wanted(not no_report, not no_pdf, export), study):
            yield


def workers_for(
    command: str,
    jobs: int | None,
    time_limit: float | None,
    retry_failed: bool,
    scheduler: str | None,
) -> "Workers":
    """Start the worker processes.

    Call this before importing the command's modules, while the workers can still be forked.
    """
    from spdoe.execution.runner import Workers

    workers = Workers.of(jobs, time_limit, retry_failed, scheduler)
    workers.warm_up(f"spdoe.commands.{command}.fit")
    return workers


def deliver(
    result: "Result",
    folder: Path,
    no_report: bool,
    no_pdf: bool,
    export: bool,
    quiet: bool,
    strict: bool = False,
) -> None:
    """Print the findings and write the output folder.

    The exit status is 1 if ``strict`` is set and a fit failed, or 3 if a requirement is not met.
    """
    from spdoe.execution.ownership import Wanted

    for limit in result.summary["limits"]:
        if limit["kind"] in ("unfinished", "failed"):
            say(f"Warning: {limit['text']}", err=True)
    if not quiet:
        say(repr(result))
        if not no_report:
            say("Writing the report…", err=True)
    written = result._write(folder, Wanted(not no_report, not no_pdf, export))
    if not quiet:
        reports = [str(path) for path in written if path.stem == "report" and path.parent == folder]
        say(
            f"Wrote {' and '.join(reports)}, and the tables in the same folder."
            if reports
            else f"Wrote the tables to {folder}."
            + ("" if no_report else " Its report is up to date.")
        )
        if export:
            say(f"Wrote the figures, the LaTeX tables and methods.txt for a paper to {folder}.")
        for path in (path for path in written if path.name == "next.yaml"):
            next_folder = f"{folder if folder.name not in ('', '..') else folder.resolve()}-next"
            command = command_line(["spdoe", "screen", str(path), "--out", next_folder])
            say(f"To follow up with {result.summary['follow_up']}: {command}")
    if strict and any(limit["kind"] == "failed" for limit in result.summary["limits"]):
        raise SpdoeError("some fits failed, and --strict is set. The output is written.")
    if unmet := [r for r in result.summary.get("requirements", ()) if r["status"] != "passed"]:
        for requirement in unmet if quiet else ():
            say(requirement["text"], err=True)
        raise Exit(3)
