"""The command `stress` and its keys."""

from typing import Any, Self

from pydantic import field_validator, model_validator

from spdoe.command import TABLE, TARGET, Argument, Command
from spdoe.inputs.schema import MistakeAt, Text, Texts, key
from spdoe.robustness.spec import FAULT_FILES, FactorBlock, FaultSpec
from spdoe.studies.spec import Classifiers


class StressSpec(FaultSpec):
    needs_target = False

    classifiers: Classifiers = key(..., "The model, under its label.")
    against: Any = key(
        None, "Another model, such as the one in production, to test in the same way.", flag="MODEL"
    )
    faults: dict[str, tuple[Any, ...]] = key(
        "all",
        "The faults to try in each column, such as blank,scale or, with a level, scale=60.",
        flag="NAMES...",
        validate_default=True,
    )
    columns: Texts = key(
        (), "Apply faults only to these columns; * matches any text.", flag="NAMES...", usual="all"
    )
    factors: dict[Text, FactorBlock] = key(
        {}, "Further faults, which are tried at their last level."
    )
    pairs: bool = key(True, "Search for pairs of faults that harm only together.")
    breaking_points: bool = key(
        True, "Find the level at which each of the worst faults costs matters_if."
    )
    worst: int = key(8, "The number of faults that get a breaking point and segments.", ge=1, le=20)
    sample: int = key(100_000, "Test at most this many rows, drawn at random.", flag="ROWS", ge=100)

    @field_validator("faults", mode="before")
    @classmethod
    def _with_levels(cls, given: Any) -> dict[str, tuple[Any, ...]]:
        from spdoe.robustness.incidents import read_faults

        return read_faults(given)

    @model_validator(mode="after")
    def _one_model_on_a_table(self) -> Self:
        if len(self.classifiers) > 1:
            message = "stress takes one model. Name a second under against, or use `spdoe screen`."
            raise MistakeAt("classifiers", message)
        if self.data.simulate:
            raise MistakeAt("data", "stress needs a table. For simulated data use `spdoe screen`.")
        if self.data.bag:
            raise MistakeAt("data", "stress classifies single rows. For bags use `spdoe screen`.")
        if not (self.faults or self.factors):
            raise MistakeAt("faults", "needs a fault, unless the study has factors. Add one.")
        return self


COMMAND = Command(
    "stress",
    "Find what breaks a model, in what share of the rows, and for which of them.",
    StressSpec,
    [
        Argument(
            "model",
            "A fitted model or its file or folder, a function as file.py:name, a classifier to "
            "train once, or a study file.",
        ),
        Argument("table", f"The rows that the model has not seen. {TABLE}", required=False),
        TARGET,
        Argument(
            "classes",
            "The table's label for each of the model's classes, such as no,yes, if they were "
            "recoded for training.",
            required=False,
            flag="LABELS",
        ),
    ],
    files=(
        "scan.csv",
        "pairs.csv",
        "crossed.csv",
        "interactions.csv",
        "differences.csv",
        "limits.csv",
        "expectations.json",
        "repeat.yaml",
        *FAULT_FILES,
    ),
    without=("simulate", "teacher", "bag", "tables", "leave_out"),
    counts="passes",
)
