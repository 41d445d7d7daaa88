"""``spdoe design`` and ``spdoe analyze``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spdoe.cli.delivery import Export, NoPdf, NoReport, Out, Quiet, Seed, deliver, job
from spdoe.cli.table_options import Decimal, Encoding, HeaderRow, NaValues, Separator, Sheet
from spdoe.cli.terminal import say
from spdoe.inputs.shell import command_line

PlanFile = Annotated[Path, Argument(metavar="PLAN", help="The plan file.")]
#: A hidden option that is accepted and ignored, so that a script can pass `--seed` and `--jobs`
#: to these commands as it does to the others.
IgnoredOption = Annotated[int | None, Option(hidden=True)]


def design(
    plan: PlanFile,
    out: Out = None,
    seed: Seed = None,
    jobs: IgnoredOption = None,
    no_pdf: NoPdf = False,
    no_report: NoReport = False,
    export: Export = False,
    quiet: Quiet = False,
) -> None:
    """Plan any experiment, and write its randomised run sheet.

    The report says which effects the experiment can detect. A sheet that holds results is never
    overwritten.
    """
    folder = out or Path("reports", plan.stem)
    with job("design", folder, no_report, no_pdf, export):
        from spdoe.commands.design.run import run_plan

        deliver(run_plan(plan, seed, folder), folder, no_report, no_pdf, export, quiet)
    if not quiet:
        command = command_line(["spdoe", "analyze", str(plan), str(folder / "runs.xlsx")])
        say(f"Enter the results in runs.xlsx or runs.csv, and then: {command}")


def analyze(
    plan: PlanFile,
    results: Annotated[Path, Argument(help="The sheet with the results: CSV, TSV or xlsx.")],
    out: Out = None,
    sheet: Sheet = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    na_values: NaValues = None,
    seed: IgnoredOption = None,
    jobs: IgnoredOption = None,
    no_pdf: NoPdf = False,
    no_report: NoReport = False,
    export: Export = False,
    quiet: Quiet = False,
) -> None:
    """Analyse an experiment's results, and find its best settings."""
    folder = out or Path("reports", plan.stem)
    layout = {
        "sheet": sheet, "separator": separator, "decimal": decimal, "header_row": header_row,
        "encoding": encoding,
        "na_values": na_values,
    }  # fmt: skip
    with job("analyze", folder, no_report, no_pdf, export):
        from spdoe.commands.analyze.run import run_analysis

        deliver(
            run_analysis(plan, results, layout, folder), folder, no_report, no_pdf, export, quiet
        )
