"""The commands and their options."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from spdoe import __version__
from spdoe.cli.terminal import guarded, progress_bar, say
from spdoe.errors import InputError, unknown

if TYPE_CHECKING:
    from spdoe.api import ScreenResult

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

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

    Start with `spdoe init`, then `spdoe screen pb7.yaml`.
    """


@app.command()
def screen(
    study: Annotated[Path, Argument(help="The study file.")],
    out: Out = None,
    seed: Seed = None,
    replicates: Annotated[int | None, Option(help="Override the study's replicates.")] = None,
    jobs: Jobs = None,
    no_pdf: NoPdf = False,
    no_report: NoReport = False,
    quiet: Quiet = False,
) -> None:
    """Find which data conditions hurt which classifier.

    Every finished fit is kept in the output folder, and a second run goes on from the first.
    """
    folder = out or Path("reports", study.stem)
    with guarded("The finished fits are kept; the same command goes on from them."):
        from spdoe.api import run_screen

        with progress_bar(quiet) as progress:
            result = run_screen(study, folder, seed, replicates, jobs, progress)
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
        from spdoe.api import load

        _deliver(load(folder), out or folder, no_report, no_pdf, quiet)


def _deliver(
    result: "ScreenResult", folder: Path, no_report: bool, no_pdf: bool, quiet: bool
) -> None:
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


@app.command()
def init(
    example: Annotated[str, Argument(help="The example to write.")] = "pb7",
    out: Annotated[
        Path | None,
        Option(help="The file to write, or a folder for it.  [default: <example>.yaml]"),
    ] = None,
    list_: Annotated[bool, Option("--list", help="List the examples and write nothing.")] = False,
) -> None:
    """Write a commented example study file to start from."""
    from spdoe.studies.examples import examples

    shipped = examples()
    if list_:
        for name, text in shipped.items():
            say(f"{name:22}{text.splitlines()[0].lstrip('# ')}")
        return
    with guarded():
        name = Path(example).name.casefold().removesuffix(".yaml")
        if name not in shipped:
            raise InputError(unknown("example", example, shipped))
        path = _write_study(out, name, shipped[name])
        say(f"Wrote {path}. Run it with:\n\n    {shlex.join(['spdoe', 'screen', str(path)])}\n")
        say(f"Other examples, for `spdoe init NAME`: {', '.join(n for n in shipped if n != name)}.")


def _write_study(out: Path | None, stem: str, text: str) -> Path:
    path = out if out and out.suffix and not out.is_dir() else Path(out or "", f"{stem}.yaml")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        cause = "exists already and was left as it is" if path.exists() else error.strerror
        raise InputError(f"{path}: {cause}. Name another file with --out.") from None
    return path
