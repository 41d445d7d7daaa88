"""``spdoe stress``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spdoe.cli import measure_options as measure
from spdoe.cli import table_options as table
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
from spdoe.cli.terminal import guarded, progress_bar, say

Words = list[str] | None


def stress(
    model: Annotated[
        str,
        Argument(
            help="A fitted model's file or folder, a function as file.py:name, a classifier to "
            "train once, or a study file."
        ),
    ],
    data: Annotated[
        Path | None,
        Argument(
            help=f"{table.FORMATS} of rows that the model has not seen; or a bundled table: "
            "iris, wine, breast_cancer or digits."
        ),
    ] = None,
    target: table.Target = None,
    faults: Annotated[
        Words,
        Option(
            metavar="NAMES",
            help="The faults to try, such as blank,scale or, with a level, scale=60.  "
            "[default: all]",
        ),
    ] = None,
    columns: Annotated[
        Words,
        Option(
            metavar="NAMES",
            help="Apply faults only to these columns; * matches any text.  [default: all]",
        ),
    ] = None,
    matters_if: measure.MattersIf = None,
    require: measure.Require = None,
    remedies: measure.Remedies = None,
    measures: measure.Measures = None,
    positive: measure.Positive = None,
    threshold: measure.Threshold = None,
    costs: measure.Costs = None,
    segments: measure.Segments = None,
    classes: Annotated[
        str | None,
        Option(
            metavar="LABELS",
            help="The table's label for each of the model's classes, such as no,yes, if they were "
            "recoded for training.",
        ),
    ] = None,
    sample: Annotated[
        int | None,
        Option(
            metavar="ROWS", help="Sample this many rows from a larger table.  [default: 100000]"
        ),
    ] = None,
    group: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Treat rows with the same value in this column as dependent."
        ),
    ] = None,
    time: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Treat rows that are close in this time column as dependent."
        ),
    ] = None,
    split: table.Split = None,
    drop: table.Drop = None,
    categorical: table.Categorical = None,
    numeric: table.Numeric = None,
    new_values: table.NewValues = None,
    na_values: table.NaValues = None,
    sheet: table.Sheet = None,
    separator: table.Separator = None,
    decimal: table.Decimal = None,
    header_row: table.HeaderRow = None,
    encoding: table.Encoding = None,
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
    """Find what breaks a model, at what level, and for which rows.

    Every finished pass over the rows is kept in the output folder, so running the command again
    resumes the work. The exit status is 3 if a requirement is not met.
    """
    keys = {
        "target": target, "faults": faults, "columns": columns, "matters_if": matters_if,
        "require": require, "remedies": remedies, "measures": measures, "positive": positive,
        "threshold": threshold,
        "costs": costs, "segments": segments, "classes": classes, "sample": sample, "group": group,
        "split": table.split_of(time, None, split), "drop": drop, "categorical": categorical,
        "numeric": numeric, "na_values": na_values, "sheet": sheet, "separator": separator,
        "decimal": decimal, "header_row": header_row, "encoding": encoding, "seed": seed,
        "new_values": new_values,
    }  # fmt: skip
    folder = out or Path("reports", Path(model).stem)
    if dry_run:
        with guarded():
            from spdoe.commands.stress.run import preview_stress

            return say("\n".join(preview_stress(model, data, keys, jobs, folder, time_limit)))
    with job("stress", folder, no_report, no_pdf, export, RESUME_HINT):
        workers = workers_for("stress", jobs, time_limit, retry_failed, scheduler)
        from spdoe.commands.stress.run import run_stress

        with progress_bar(quiet, passes=True) as progress:
            result = run_stress(model, data, keys, workers, folder, progress)
        deliver(result, folder, no_report, no_pdf, export, quiet, strict)
