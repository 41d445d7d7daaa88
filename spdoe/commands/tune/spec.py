"""The keys of a tuning study file."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.inputs.schema import Block, MistakeAt, Text
from spdoe.studies.classifier_block import ClassifierBlock
from spdoe.studies.spec import EvaluationSpec


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


class ParameterBlock(Block):
    range: Any = None
    scale: Literal["linear", "log"] = "linear"
    integer: bool | None = None
    values: list[Any] | None = Field(default=None, min_length=2)

    @classmethod
    def long_form(cls, short: Any) -> Any:
        if not isinstance(short, list | tuple):
            raise InputError(
                "should be like {range: [0.1, 100], scale: log} or {values: [a, b]}. To hold it "
                "fixed, put it under the classifier's params."
            )
        return {"range" if len(short) == 2 and all(map(_is_number, short)) else "values": short}

    @field_validator("range")
    @classmethod
    def _two_numbers(cls, ends: Any) -> list[float]:
        listed = isinstance(ends, list | tuple)
        ends = [end.item() if hasattr(end, "item") else end for end in ends] if listed else ends
        if not (listed and len(ends) == 2 and all(map(_is_number, ends)) and ends[0] != ends[1]):
            raise InputError(
                f"should be two different numbers, as in [0.1, 100], not {ends!r:.60}. Write "
                "decimals with a point."
            )
        return sorted(ends)

    @model_validator(mode="after")
    def _range_or_values(self) -> Self:
        if (self.range is None) == (self.values is None):
            raise InputError("needs either range or values. Give one of the two.")
        for key in sorted(self.model_fields_set - {"values"}) if self.values else ():
            raise MistakeAt(key, "applies to a range, not to a list of values. Remove it.")
        if self.scale == "log" and self.range[0] <= 0:
            raise MistakeAt("range", "scale: log needs a range above 0. Raise its lower end.")
        if self.integer and any(end % 1 or abs(end) > 2**53 for end in self.range):
            raise MistakeAt("range", "integer: true needs whole numbers at both ends.")
        return self


class TuneSpec(EvaluationSpec):
    #: Settings of the simulator.
    fixed: dict[Any, Any] = Field(default_factory=dict)
    classifier: ClassifierBlock = ClassifierBlock.model_validate("svm")
    parameters: dict[Text, ParameterBlock] | None = Field(None, min_length=1, max_length=30)
    strategy: Literal["sequential", "racing", "one-shot"] = "sequential"
    evaluations: int | None = Field(None, ge=1)
    #: The number of points that are proposed at a time.
    batch: int | None = Field(None, ge=1)
    folds: int = Field(5, ge=2)

    @model_validator(mode="after")
    def _batch_applies(self) -> Self:
        if self.batch and self.strategy == "one-shot":
            raise MistakeAt("batch", "does not apply to one-shot, which has one plan. Remove it.")
        return self

    @property
    def folds_apply(self) -> bool:
        """Whether `folds` applies. A ``leave_out`` split or a splitter defines its own folds."""
        return self.data.split is None or getattr(self.data.split, "time", None) is not None
