"""The commands: one for each declared command, `report` and `init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spdoe import __version__
from spdoe.cli.flags import taking, values_of, with_flags
from spdoe.cli.init import init
from spdoe.cli.terminal import guarded, progress_bar, say
from spdoe.command import JOBS, NAMES, WORKER_SETTINGS, WRITING, Argument, Command, Option, command
from spdoe.errors import SpdoeError
from spdoe.inputs.names import table_stem

if TYPE_CHECKING:
    from spdoe.execution.ownership import Wanted
    from spdoe.result import Result

#: Added to the message when a command is interrupted or runs out of memory.
_RESUME_HINT = "The finished fits are kept; the same command goes on from them."
QUIET = Option("quiet", "Print only warnings and errors.", "", bool)
#: The further options of the commands that fit classifiers.
CHECKING = (
    Option("strict", "Exit with status 1 if any fit failed.", "", bool),
    Option("dry_run", "Describe the data and estimate the work, but write nothing.", "", bool),
)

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
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """What breaks my classifier, by how much, and how sure is that?

    With a fitted model, start with `spdoe stress model.pkl data.csv --target COLUMN`. To study
    training too, start with `spdoe init data.csv --target COLUMN`, then `spdoe screen data.yaml`.
    Without a table, `spdoe init` writes an example on simulated data. For an experiment that is
    not about classifiers, start with `spdoe init process`.
    """


def _add(declared: Command) -> None:
    options = *declared.settings, *(CHECKING if declared.fits else ()), QUIET

    @app.command(declared.name, help=declared.description)
    @taking(*declared.arguments, *with_flags(declared.keys.values()), *options)
    def run(**given: Any) -> None:
        arguments = {argument.name: given[argument.name] for argument in declared.arguments}
        keys = values_of(declared.keys.values(), given)
        _run(declared, arguments, keys, values_of(options, given))


def _run(
    declared: Command, arguments: dict[str, Any], keys: dict[str, Any], settings: dict[str, Any]
) -> None:
    first = arguments[declared.named_after or declared.arguments[0].name]
    stem = table_stem(first[0] if isinstance(first, list) else first)
    folder, is_dry = Path(settings.get("out", Path("reports", stem))), "dry_run" in settings
    with guarded(_RESUME_HINT if declared.fits and not is_dry else ""):
        from spdoe.execution.ownership import claimed
        from spdoe.execution.runner import Workers

        workers = Workers.of(
            **{name: settings[name] for name in WORKER_SETTINGS if name in settings}
        )
        if is_dry:
            from spdoe.driver import Call

            return say("\n".join(Call(declared, arguments, keys, workers, folder).preview()))
        with claimed(folder, declared, _wanted(settings), arguments.get("study")):
            # The workers can be forked only before this process imports the command's modules.
            if declared.fits:
                workers.warm_up(f"spdoe.commands.{declared.name}.fit")
            elif _wanted(settings).report:
                workers.warm_up("spdoe.driver", "spdoe.report.render")
            from spdoe.driver import Call

            is_quiet = "quiet" in settings or not declared.fits
            with progress_bar(is_quiet, declared.counts) as progress:
                result = Call(declared, arguments, keys, workers, folder).run(progress)
            _deliver(result, folder, settings)


for _name in NAMES:
    _add(command(_name))

_REPORT_OPTIONS = (
    Option("out", "Write here instead of into that folder.", "FOLDER"),
    JOBS,
    *WRITING,
    QUIET,
)


@app.command()
@taking(Argument("folder", "The output folder of a study."), *_REPORT_OPTIONS)
def report(folder: str, **given: Any) -> None:
    """Write the tables and reports again from the stored fits."""
    settings = values_of(_REPORT_OPTIONS, given)
    with guarded():
        from spdoe.execution.ownership import claimed
        from spdoe.execution.runner import Workers

        wanted, out = _wanted(settings), Path(settings.get("out", folder))
        if wanted.export or wanted.report:
            Workers.of(settings.get("jobs")).warm_up("spdoe.driver", "spdoe.report.render")
        from spdoe.driver import load

        result = load(folder)
        with claimed(out, command(result._command), wanted):
            _deliver(result, out, settings)


app.command()(init)


def _wanted(settings: dict[str, Any]) -> "Wanted":
    from spdoe.execution.ownership import Wanted

    return Wanted(**{option.name: settings.get(option.name, option.default) for option in WRITING})


def _deliver(result: "Result", folder: Path, settings: dict[str, Any]) -> None:
    """Print the findings and write the output folder.

    The exit status is 1 if ``strict`` is set and a fit failed, or 3 if a requirement is not met.
    """
    wanted, is_quiet, limits = _wanted(settings), "quiet" in settings, result.summary["limits"]
    for limit in limits:
        if limit["kind"] in ("unfinished", "failed"):
            say(f"Warning: {limit['text']}", err=True)
    if not is_quiet:
        say(repr(result))
        if wanted.report:
            say("Writing the report…", err=True)
    written = result._write(folder, wanted)
    if not is_quiet:
        reports = [str(path) for path in written if path.stem == "report" and path.parent == folder]
        say(
            f"Wrote {' and '.join(reports)}, and the tables in the same folder."
            if reports
            else f"Wrote the tables to {folder}."
            + (" Its report is up to date." if wanted.report else "")
        )
        if wanted.export:
            say(f"Wrote the figures, the LaTeX tables and methods.txt for a paper to {folder}.")
        if step := result._next_step(folder, written):
            say(step)
    if "strict" in settings and any(limit["kind"] == "failed" for limit in limits):
        raise SpdoeError("some fits failed, and --strict is set. The output is written.")
    if unmet := [r for r in result.summary.get("requirements", ()) if r["status"] != "passed"]:
        for requirement in unmet if is_quiet else ():
            say(requirement["text"], err=True)
        raise typer.Exit(3)
