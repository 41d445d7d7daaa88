"""``spdoe compare`` and ``spdoe score``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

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
from spdoe.inputs.names import table_stem

Words = list[str] | None
Influence = Annotated[
    Words,
    Option(metavar="COLUMN", help="Plot the class memberships against this predictor. Repeatable."),
]


def compare(
    data: Annotated[
        Path,
        Argument(
            help=f"{table.FORMATS}; a study file; or a bundled table: "
            "iris, wine, breast_cancer or digits."
        ),
    ],
    more: Annotated[Words, Argument(hidden=True, metavar="")] = None,
    target: table.Target = None,
    classifiers: Annotated[
        Words,
        Option(
            metavar="NAMES",
            help="The classifiers to compare, such as lda,knn. Each is a built-in name, "
            "package.Class,"
            " file.py:name or a fitted model.pkl.",
        ),
    ] = None,
    measures: measure.Measures = None,
    positive: measure.Positive = None,
    threshold: measure.Threshold = None,
    costs: measure.Costs = None,
    segments: measure.Segments = None,
    resampling: Annotated[
        str | None,
        Option(metavar="WORD", help="How to split the rows: kfold or holdout.  [default: kfold]"),
    ] = None,
    folds: Annotated[
        int | None, Option(help="The number of folds for kfold.  [default: 10]")
    ] = None,
    repeats: Annotated[
        int | None,
        Option(help="How often to repeat the resampling.  [default: 3 for kfold, 1 for holdout]"),
    ] = None,
    test_size: Annotated[
        float | None, Option(help="The share or number of test rows for holdout.  [default: 0.25]")
    ] = None,
    estimates: Annotated[
        Words,
        Option(
            metavar="WORDS",
            help="Further error estimates: kfold, loo (leave one out), bootstrap or all.",
        ),
    ] = None,
    curves: Annotated[
        Words,
        Option(
            metavar="WORDS",
            help="Error curves to draw: learning, features, components, regularization, "
            "rejection or "
            "all.",
        ),
    ] = None,
    dissimilarity: Annotated[
        bool, Option("--dissimilarity", help="Also run each classifier on distances to prototypes.")
    ] = False,
    nested: Annotated[
        bool, Option("--nested", help="Estimate how well picking the winner does on new rows.")
    ] = False,
    influence: Influence = None,
    group: table.Group = None,
    bag: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Treat rows with the same value in this column as one bag, which is "
            "split, classified"
            " and scored as a whole.",
        ),
    ] = None,
    drop: table.Drop = None,
    categorical: table.Categorical = None,
    numeric: table.Numeric = None,
    new_values: table.NewValues = None,
    na_values: table.NaValues = None,
    test_file: table.TestFile = None,
    time: table.Time = None,
    leave_out: table.LeaveOut = None,
    split: table.Split = None,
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
    """Rank classifiers on a table, and test which differences are real.

    Every finished fit is kept in the output folder, so running the command again resumes the work.
    """
    # In `--classifiers lda qda` the parser reads every name after the first as a positional
    # argument. The hidden argument `more` collects them.
    if more and (not classifiers or estimates or curves):
        raise BadParameter(f"'{more[0]}' is one word too many. Join a list with commas: lda,qda.")
    names = ",".join([*(classifiers or ()), *(more or ())]).split(",")
    keys = {
        "target": target, "classifiers": [name for name in names if name.strip()] or None,
        "resampling": resampling, "folds": folds, "repeats": repeats, "test_size": test_size,
        "estimates": estimates, "curves": curves, "dissimilarity": dissimilarity or None,
        "influence": influence, "group": group, "drop": drop, "categorical": categorical,
        "new_values": new_values,
        "numeric": numeric, "na_values": na_values, "test_file": test_file, "sheet": sheet,
        "separator": separator, "decimal": decimal, "header_row": header_row, "seed": seed,
        "encoding": encoding, "nested": nested or None, "bag": bag,
        "measures": measures, "positive": positive, "threshold": threshold, "costs": costs,
        "segments": segments, "split": table.split_of(time, leave_out, split),
    }  # fmt: skip
    folder = out or Path("reports", table_stem(data))
    if dry_run:
        with guarded():
            from spdoe.commands.compare.run import preview_compare

            return say("\n".join(preview_compare(data, keys, jobs, folder, time_limit)))
    with job("compare", folder, no_report, no_pdf, export, RESUME_HINT):
        workers = workers_for("compare", jobs, time_limit, retry_failed, scheduler)
        from spdoe.commands.compare.run import run_compare

        with progress_bar(quiet) as progress:
            result = run_compare(data, keys, workers, folder, progress)
        deliver(result, folder, no_report, no_pdf, export, quiet, strict)


def score(
    files: Annotated[
        list[Path],
        Argument(help="Tables with the true classes and a column named after each class."),
    ],
    target: Annotated[str, Option(metavar="COLUMN", help="The column of true classes.")],
    measures: measure.Measures = None,
    positive: measure.Positive = None,
    threshold: measure.Threshold = None,
    costs: measure.Costs = None,
    segments: measure.Segments = None,
    kind: Annotated[
        str | None,
        Option(
            metavar="WORD",
            help="What the columns hold: probability, or score for raw scores.  "
            "[default: probability]",
        ),
    ] = None,
    prefix: Annotated[
        str | None,
        Option(
            metavar="TEXT",
            help="The prefix of the membership columns to use, if the file has several sets.",
        ),
    ] = None,
    influence: Influence = None,
    group: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Treat rows with the same value in this column as dependent."
        ),
    ] = None,
    na_values: table.NaValues = None,
    sheet: table.Sheet = None,
    separator: table.Separator = None,
    decimal: table.Decimal = None,
    header_row: table.HeaderRow = None,
    encoding: table.Encoding = None,
    out: Out = None,
    seed: Annotated[
        int | None, Option(help="The random seed for splitting the rows into folds.  [default: 0]")
    ] = None,
    jobs: Jobs = None,
    no_pdf: NoPdf = False,
    no_report: NoReport = False,
    export: Export = False,
    quiet: Quiet = False,
) -> None:
    """Evaluate class probabilities or scores from other software."""
    keys = {
        "target": target, "kind": kind, "prefix": prefix, "influence": influence, "group": group,
        "na_values": na_values, "measures": measures, "positive": positive, "threshold": threshold,
        "costs": costs, "segments": segments,
        "sheet": sheet, "separator": separator, "decimal": decimal, "header_row": header_row,
        "encoding": encoding,
    }  # fmt: skip
    folder = out or Path("reports", table_stem(files[0]))
    with job("score", folder, no_report, no_pdf, export):
        from spdoe.commands.compare.run import run_score
        from spdoe.execution.runner import Workers

        deliver(
            run_score(files, keys, seed, Workers.of(jobs), folder),
            folder,
            no_report,
            no_pdf,
            export,
            quiet,
        )
