"""The command `diagnose` and its keys."""

from spdoe.command import TABLE, TARGET, Argument, Command
from spdoe.inputs.schema import Text, key
from spdoe.robustness.spec import CLASSES, LimitSpec
from spdoe.studies.spec import Classifiers

XML_FILE = "batches.xml"


class DiagnoseSpec(LimitSpec):
    classifiers: Classifiers
    by: Text | None = key(
        None,
        "A column by which the rows are divided into batches. Dates are divided into periods.",
        flag="COLUMN",
    )
    sample: int = key(
        100_000,
        "Use at most this many rows of the reference, drawn at random. If it is given, it applies "
        "to each batch's table too.",
        flag="ROWS",
        ge=100,
    )


COMMAND = Command(
    "diagnose",
    "Find which column of a batch is broken, and what that costs. The batch needs no labels.",
    DiagnoseSpec,
    [
        Argument("model", "A fitted model or its file or folder, or a function as file.py:name."),
        Argument("reference", f"Sound rows with labels, which the model has not seen. {TABLE}"),
        Argument(
            "batch",
            "The table to judge, or several in the order of time. From Python, also a dict of "
            "tables by name.",
            many=True,
        ),
        TARGET,
        CLASSES,
    ],
    files=("causes.csv", "batches.csv", XML_FILE),
    without=(
        *("data", "file", "dataset", "simulate", "teacher", "bag", "tables", "segments"),
        *("test_file", "test_size", "leave_out", "keep_predictions"),
    ),
    counts="diagnoses",
    named_after="batch",
)
