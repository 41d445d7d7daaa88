"""The keys of a stress study's file."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.inputs.document import normalize_key
from spdoe.inputs.schema import MistakeAt, Text, Texts, checker, choose
from spdoe.robustness.spec import FactorBlock, FaultSpec
from spdoe.studies.classifier_block import Classifiers
from spdoe.studies.measure_block import mapping_in

#: The kinds of fault that are tried on single columns, with their default levels.
SCANNED = {name: float(kind.scanned) for name, kind in reversed(KINDS.items()) if kind.scanned}
SAMPLE = 100_000


class StressSpec(FaultSpec):
    classifiers: Classifiers
    #: By kind, the level at which each column gets that fault.
    faults: dict[str, float] = Field(default_factory=SCANNED.copy)
    columns: Texts = ()
    #: Further faults, which are scanned at their last level.
    factors: dict[Text, FactorBlock] = Field(default_factory=dict)
    pairs: bool = True
    breaking_points: bool = True
    #: The number of worst column faults that get a breaking point and a breakdown by segment.
    worst: int = Field(8, ge=1, le=20)
    sample: int = Field(SAMPLE, ge=100)

    @field_validator("faults", mode="before")
    @classmethod
    def _with_levels(cls, given: Any) -> dict[str, float]:
        """Take names, as in ``[blank, scale]``, and levels: ``{scale: 60}`` or ``scale=60``."""
        levels: dict[str, float] = {}
        for item in given if isinstance(given, list | tuple) else [given]:
            entries = item if isinstance(item, Mapping) else mapping_in(str(item))
            for word, level in entries.items():
                if normalize_key(word) == "all":
                    levels |= SCANNED
                    continue
                kind = KINDS[
                    choose("fault", "blank" if normalize_key(word) == "missing" else word, SCANNED)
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
