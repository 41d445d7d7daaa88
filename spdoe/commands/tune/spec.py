"""The command `tune` and its keys."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from spdoe.command import STUDY, Command
from spdoe.errors import InputError
from spdoe.inputs.schema import Block, MistakeAt, Text, key
from spdoe.studies.spec import ClassifierBlock, EvaluationSpec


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
        for name in sorted(self.model_fields_set - {"values"}) if self.values else ():
            raise MistakeAt(name, "applies to a range, not to a list of values. Remove it.")
        if self.scale == "log" and self.range[0] <= 0:
            raise MistakeAt("range", "scale: log needs a range above 0. Raise its lower end.")
        if self.integer and any(end % 1 or abs(end) > 2**53 for end in self.range):
            raise MistakeAt("range", "integer: true needs whole numbers at both ends.")
        return self


class TuneSpec(EvaluationSpec):
    fixed: dict[Any, Any] = key({}, "For simulated data, settings such as train_size.")
    classifier: ClassifierBlock = key("svm", "The classifier to tune.", validate_default=True)
    parameters: dict[Text, ParameterBlock] | None = key(
        None,
        "Up to 30 parameters to search, with their ranges.",
        usual="for svm, C and sigma2",
        min_length=1,
        max_length=30,
    )
    strategy: Literal["sequential", "racing", "one-shot"] = key(
        "sequential", "How to search: sequential, racing or one-shot.", flag="WORD"
    )
    evaluations: int | None = key(
        None,
        "The most points to try. In a race, the size of the first stage.",
        flag="N",
        usual="25",
        ge=1,
    )
    batch: int | None = key(
        None, "The number of points that are proposed at a time.", usual="1; in a race, 2", ge=1
    )
    folds: int = key(5, "The number of folds on which each point is tried.", ge=2)

    @model_validator(mode="after")
    def _batch_applies(self) -> Self:
        if self.batch and self.strategy == "one-shot":
            raise MistakeAt("batch", "does not apply to one-shot, which has one plan. Remove it.")
        return self

    @property
    def folds_apply(self) -> bool:
        """Whether `folds` applies. A ``leave_out`` split or a splitter defines its own folds."""
        return self.data.split is None or getattr(self.data.split, "time", None) is not None


COMMAND = Command(
    "tune",
    "Tune a classifier's parameters by central-composite design.",
    TuneSpec,
    [STUDY],
    files=("evaluations.csv",),
    without=("segments",),
    several=True,
)
