"""The command `stress` and its keys."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import field_validator, model_validator

from spdoe.command import TABLE, TARGET, Argument, Command
from spdoe.errors import InputError
from spdoe.inputs.schema import MistakeAt, Text, Texts, checker, choose, key, normalize_key
from spdoe.robustness.spec import FAULT_FILES, FactorBlock, FaultSpec
from spdoe.studies.spec import Classifiers


class StressSpec(FaultSpec):
    needs_target = False

    classifiers: Classifiers = key(..., "The model, under its label.")
    faults: dict[str, float] = key(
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
    def _with_levels(cls, given: Any) -> dict[str, float]:
        """Take names, as in ``[blank, scale]``, and levels: ``{scale: 60}`` or ``scale=60``."""
        from spdoe.evaluation.faults.kinds import KINDS
        from spdoe.inputs.document import mapping_in

        scanned = {name: float(k.scanned) for name, k in reversed(KINDS.items()) if k.scanned}
        levels: dict[str, float] = {}
        for item in given if isinstance(given, list | tuple) else [given]:
            entries = item if isinstance(item, Mapping) else mapping_in(str(item))
            for word, level in entries.items():
                if normalize_key(word) == "all":
                    levels |= scanned
                    continue
                kind = KINDS[
                    choose("fault", "blank" if normalize_key(word) == "missing" else word, scanned)
                ]
                level = kind.scanned if level in (None, "") else level
                levels[kind.name] = checker(kind.name, kind.levels)(level)
                if levels[kind.name] == kind.neutral:
                    raise InputError(f"{kind.name} changes nothing at {level}. Give another level.")
        return levels

    @model_validator(mode="after")
    def _one_model_on_a_table(self) -> Self:
        if len(self.classifiers) > 1:
            message = "stress takes one model. Run it once for each, or use `spdoe screen`."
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
    "Find what breaks a model, at what level, and for which rows.",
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
    files=("scan.csv", "pairs.csv", "crossed.csv", "interactions.csv", "repeat.yaml", *FAULT_FILES),
    without=("simulate", "teacher", "bag", "tables", "leave_out"),
    counts="passes",
)
