"""The keys of a plan file."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, field_validator, model_validator

from spdoe.design.factors import Factor
from spdoe.errors import InputError
from spdoe.inputs.dataset import PathOrFrame
from spdoe.inputs.document import normalize_key
from spdoe.inputs.schema import Block, MistakeAt, Text, Texts, choose
from spdoe.inputs.sheet import RUN_ORDER, STD_ORDER
from spdoe.inputs.table import Layout
from spdoe.inputs.table.cells import as_text, loose
from spdoe.inputs.table.spelling import as_number
from spdoe.studies.design_block import Alpha, DesignBlock, ModelKey
from spdoe.studies.spec import StudySpec

MOST_FACTORS, MOST_RESPONSES = 130, 50
TRANSFORMS = {"none": 1.0, "log": 0.0, "sqrt": 0.5, "inverse": -1.0}
_GOALS = {
    **dict.fromkeys(("maximize", "maximise", "max"), "maximize"),
    **dict.fromkeys(("minimize", "minimise", "min"), "minimize"),
    "target": "target",
}


def _printable(text: str) -> str:
    if not 0 < len(text.strip()) <= 100 or not " ".join(text.split()).isprintable():
        raise InputError("a name or a level needs 1 to 100 printable characters. Rename it.")
    return " ".join(text.split())


Name = Annotated[Text, AfterValidator(_printable)]


class FactorBlock(Block):
    levels: list[Any] = Field(min_length=2, max_length=1000)
    type: str = ""
    integer: bool = False
    scale: Literal["linear", "log"] = "linear"
    step: float | None = Field(None, gt=0)
    unit: Text = Field("", max_length=40)

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"levels": short}

    @field_validator("type", mode="before")
    @classmethod
    def _known_type(cls, value: Any) -> str:
        return choose("type", value, ("numeric", "integer", "categorical"))

    def factor(self, name: str) -> Factor:
        levels = [x.item() if isinstance(x, np.generic) else x for x in self.levels]
        if not all(isinstance(x, str | int | float) for x in levels):
            raise InputError("each level should be a number or a word. Put null in quotes.")
        numbers = [type(x) in (int, float) for x in levels]
        integer = self.integer or self.type == "integer"
        if self.type == "categorical" or not any(numbers):
            texts = [str(x).lower() if type(x) is bool else _printable(as_text(x)) for x in levels]
            if self.type != "categorical" and (
                self.type or integer or np.isfinite([as_number(x) for x in texts]).all()
            ):
                raise InputError(
                    "write numbers without quotes and with a decimal point, as in [0.5, 1.5], or "
                    "set type: categorical."
                )
            if integer or self.step:
                raise InputError("categories have no step and are not integers. Remove the key.")
            levels = list(texts)
        elif not all(numbers):
            raise InputError(
                "the levels mix numbers and text. Mend them, or set type: categorical."
            )
        elif not all(abs(x) < 1e100 for x in levels):
            raise InputError("the levels must be finite, and below 1e100. Correct them.")
        elif integer and any(x % 1 for x in levels):
            raise InputError("an integer factor needs whole numbers as its levels.")
        elif self.step and self.step > max(levels) - min(levels):
            raise InputError("the step is wider than the levels are apart. Make it smaller.")
        if len(set(map(loose, levels))) < len(levels) or len(set(levels)) < len(levels):
            raise InputError(
                f"the levels {levels!s:.200} repeat a value. Give different ones, with a point in "
                "decimals."
            )
        return Factor(name, tuple(levels), self.scale == "log", integer, self.step, self.unit)


class ResponseBlock(Block):
    goal: str | None = None
    low: float | None = None
    high: float | None = None
    target: float | None = None
    weight: float = Field(1, ge=0.01, le=100)
    importance: float = Field(1, ge=0.01, le=100)
    unit: Text = Field("", max_length=40)
    model: ModelKey = None
    transform: float = Field(1, ge=-3, le=3)

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"goal": short}

    @field_validator("goal", mode="before")
    @classmethod
    def _known_goal(cls, value: Any) -> str:
        return _GOALS[choose("goal", value, _GOALS)]

    @field_validator("transform", mode="before")
    @classmethod
    def _power(cls, value: Any) -> Any:
        return TRANSFORMS[choose("transform", value, TRANSFORMS)] if type(value) is str else value

    @model_validator(mode="after")
    def _limits_suit_the_goal(self) -> Self:
        if self.goal == "target" and self.target is None:
            raise MistakeAt("goal", "this goal needs a value, as in target: 500. Add it.")
        if self.goal not in (None, "target") and self.target is not None:
            raise MistakeAt("target", f"does not apply to {self.goal}. Use low and high.")
        if self.direction is None and (self.low, self.high) != (None, None):
            raise InputError("limits need a goal: maximize, minimize or target. Add one.")
        marks = [x for x in (self.low, self.target, self.high) if x is not None]
        if marks != sorted(set(marks)):
            raise InputError("low, target and high must rise in that order. Correct them.")
        return self

    @property
    def direction(self) -> Any:
        return "target" if self.target is not None else self.goal


class BenchDesign(DesignBlock):
    common: ClassVar[tuple[str, ...]] = (*DesignBlock.common, "blocks")

    blocks: int | None = Field(None, ge=1)

    @field_validator("singles")
    @classmethod
    def _only_for_screening(cls, value: bool) -> bool:
        if value:
            raise InputError("applies to screening classifiers. Use add_runs.")
        return value


class AnalysisBlock(Block):
    model: ModelKey = None
    reduce: bool = False
    region: Literal["runs", "levels"] = "runs"


class PowerBlock(Block):
    effect: float = Field(gt=0)
    noise: float = Field(gt=0)
    level: float = Field(0.05, ge=1e-4, le=0.5)


class AugmentBlock(Layout):
    file: PathOrFrame
    add: Literal["fold-over", "axial", "optimal"]
    factors: Texts = ()
    alpha: Alpha = "rotatable"
    runs: int | None = Field(None, ge=1)
    criterion: Literal["D", "I"] = "D"
    center: int | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _keys_of_this_addition(self) -> Self:
        owners = {
            "factors": "fold-over",
            "alpha": "axial",
            "runs": "optimal",
            "criterion": "optimal",
        }
        for key in sorted(self.model_fields_set & owners.keys()):
            if owners[key] != self.add:
                raise MistakeAt(key, f"applies to add: {owners[key]} only. Remove it.")
        return self


class PlanSpec(StudySpec):
    factors: dict[Name, FactorBlock] = Field(min_length=1, max_length=MOST_FACTORS)
    responses: dict[Name, ResponseBlock] = Field(
        {"y": ResponseBlock.model_validate({})}, min_length=1, max_length=MOST_RESPONSES
    )
    design: BenchDesign = BenchDesign.model_validate({})
    replicates: int = Field(1, ge=1)
    randomize: bool = True
    block: Name | None = None
    analysis: AnalysisBlock = AnalysisBlock()
    power: PowerBlock | None = None
    augment: AugmentBlock | None = None
    #: How the sheet of results is laid out.
    data: Layout = Layout()
    confirm: list[dict[Text, Any]] = Field([], max_length=100)

    @field_validator("responses", mode="before")
    @classmethod
    def _names_or_details(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return value
        found: dict[Any, Any] = {}
        for item in value if isinstance(value, list | tuple) else [value]:
            for name, details in (item if isinstance(item, Mapping) else {str(item): {}}).items():
                if found.setdefault(name, details) is not details:
                    raise InputError(f"'{name}' is given twice. Keep one.")
        return found

    @field_validator("confirm", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, Mapping) else value

    @model_validator(mode="after")
    def _a_column_each(self) -> Self:
        seen = {RUN_ORDER, STD_ORDER}
        block = [self.block_column] if self.block or self.blocks > 1 or self.augment else []
        for key, names in (
            ("block", block),
            ("factors", self.factors),
            ("responses", self.responses),
        ):
            for name in names:
                if name in seen:
                    raise MistakeAt(key, f"the sheet has a column '{name}' already. Rename one.")
                seen.add(name)
        return self

    @property
    def block_column(self) -> str:
        return self.block or "block"

    @property
    def blocks(self) -> int:
        """The number of blocks, as stated or as other keys imply it."""
        design = self.design
        halves = len(design.center or ()) == 2 or normalize_key(design.alpha) == "orthogonal-blocks"
        if design.type == "central-composite" and (self.block or halves):
            return design.blocks or 2
        return design.blocks or (self.replicates if self.block else 1)
