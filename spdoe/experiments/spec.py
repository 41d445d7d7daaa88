"""The keys of a plan file."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from spdoe.command import Argument
from spdoe.errors import InputError
from spdoe.inputs.keys import Layout, PathOrFrame
from spdoe.inputs.schema import Block, MistakeAt, Text, Texts, choose, key, normalize_key
from spdoe.studies.spec import Alpha, DesignBlock, ModelKey, StudySpec

PLAN = Argument(
    "study", "The plan file. From Python, also a dict with the same keys.", metavar="PLAN"
)
MOST_FACTORS, MOST_RESPONSES = 130, 50
#: As the value of `block` or `whole_plot`, this stops `analyze` from looking for them.
NONE = "none"
TRANSFORMS = {"none": 1.0, "log": 0.0, "sqrt": 0.5, "inverse": -1.0}
_GOALS = {
    **dict.fromkeys(("maximize", "maximise", "max"), "maximize"),
    **dict.fromkeys(("minimize", "minimise", "min"), "minimize"),
    "target": "target",
}
_FAMILIES = {"normal": "normal", "gaussian": "normal", "binomial": "binomial", "poisson": "poisson"}


def printable(text: str) -> str:
    if not 0 < len(text.strip()) <= 100 or not " ".join(text.split()).isprintable():
        raise InputError("a name or a level needs 1 to 100 printable characters. Rename it.")
    return " ".join(text.split())


Name = Annotated[Text, AfterValidator(printable)]


class FactorBlock(Block):
    levels: list[Any] = Field(min_length=2, max_length=1000)
    type: str = ""
    integer: bool = False
    scale: Literal["linear", "log"] = "linear"
    step: float | None = Field(None, gt=0)
    unit: Text = Field("", max_length=40)
    hard_to_change: bool = False

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"levels": short}

    @field_validator("type", mode="before")
    @classmethod
    def _known_type(cls, value: Any) -> str:
        return choose("type", value, ("numeric", "integer", "categorical"))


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
    family: str | None = None
    #: A column of the sheet, or one number for all runs.
    trials: Annotated[int, Field(ge=1, le=10**12)] | Name | None = None
    dispersion: Literal["auto", "fixed", "estimated"] = "auto"

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"goal": short}

    @field_validator("goal", mode="before")
    @classmethod
    def _known_goal(cls, value: Any) -> str:
        return _GOALS[choose("goal", value, _GOALS)]

    @field_validator("family", mode="before")
    @classmethod
    def _known_family(cls, value: Any) -> str:
        return _FAMILIES[choose("family", value, _FAMILIES)]

    @field_validator("trials", mode="before")
    @classmethod
    def _column_or_count(cls, value: Any) -> Any:
        if not isinstance(value, str) and not (type(value) is int and 1 <= value <= 10**12):
            raise InputError("should be a column of the sheet, or a whole number from 1 on.")
        return value

    @model_validator(mode="after")
    def _keys_of_this_family(self) -> Self:
        if self.trials is not None and self.family != "binomial":
            raise MistakeAt("trials", "applies to family: binomial only. Add that, or remove it.")
        if self.dispersion != "auto" and not self.counted:
            raise MistakeAt("dispersion", "applies to a binomial or Poisson family. Remove it.")
        if self.counted and self.transform != 1:
            raise MistakeAt(
                "transform", f"cannot be combined with family: {self.family}. Remove it."
            )
        for entry in ("low", "target", "high") if self.family == "binomial" else ():
            if not 0 <= (getattr(self, entry) or 0) <= 1:
                raise MistakeAt(
                    entry, "a binomial goal is a share of the trials. Give it from 0 to 1."
                )
        return self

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
    def counted(self) -> bool:
        return self.family in ("binomial", "poisson")

    @property
    def direction(self) -> Any:
        return "target" if self.target is not None else self.goal


class BenchDesign(DesignBlock):
    common: ClassVar[tuple[str, ...]] = (*DesignBlock.common, "blocks", "whole_plots")

    blocks: int | None = Field(None, ge=1)
    whole_plots: int | None = Field(None, ge=2)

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
    #: None fits a drift in run order if it is significant.
    drift: bool | None = None
    #: None averages the rows that share a run_order if they are clearly readings of one run.
    readings: Literal["mean", "separate"] | None = None
    optimism: Literal["subtract", "ignore"] = "subtract"


class PowerBlock(Block):
    effect: float = Field(gt=0)
    noise: float = Field(gt=0)
    level: float = Field(0.05, ge=1e-4, le=0.5)
    whole_plot_noise: float | None = Field(None, ge=0)


class MixtureBlock(Block):
    components: list[Text] = Field(min_length=2)
    total: float = Field(1, gt=0, lt=1e100)

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"components": short}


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
        for entry in sorted(self.model_fields_set & owners.keys()):
            if owners[entry] != self.add:
                raise MistakeAt(entry, f"applies to add: {owners[entry]} only. Remove it.")
        return self


class PlanSpec(StudySpec):
    factors: dict[Name, FactorBlock] = key(
        ...,
        f"Up to {MOST_FACTORS} factors, with their levels.",
        min_length=1,
        max_length=MOST_FACTORS,
    )
    responses: dict[Name, ResponseBlock] = key(
        "y",
        f"Up to {MOST_RESPONSES} responses: a list of names, or their details by name.",
        min_length=1,
        max_length=MOST_RESPONSES,
        validate_default=True,
    )
    design: BenchDesign = key("auto", "The type of design, and its keys.", validate_default=True)
    replicates: int = key(1, "The number of copies of the whole plan, with its centre runs.", ge=1)
    randomize: bool = key(True, "Shuffle the runs within each block.")
    block: Name | None = key(None, "The sheet's column of blocks, or none.", usual="detected")
    whole_plot: Name | None = key(
        None, "The sheet's column of whole plots, or none.", usual="detected"
    )
    mixture: MixtureBlock | None = key(None, "The factors that sum to a fixed total.")
    constraints: list[Annotated[str, Field(max_length=1000)]] = key(
        [], "Up to 20 linear inequalities that every run must meet.", max_length=20
    )
    analysis: AnalysisBlock = key({}, "The model to fit, and how.", validate_default=True)
    power: PowerBlock | None = key(
        None, "The smallest effect worth finding, and the noise of a run."
    )
    augment: AugmentBlock | None = key(None, "Runs to add to an existing sheet.")
    data: Layout = key(
        {}, "How the sheet of results is laid out.", inner=Layout, validate_default=True
    )
    confirm: list[dict[Text, Any]] = key(
        [], "Confirmation runs to compare with the predictions.", max_length=100
    )

    @field_validator("responses", mode="before")
    @classmethod
    def _names_or_details(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return value
        responses: dict[Any, Any] = {}
        for item in value if isinstance(value, list | tuple) else [value]:
            for name, details in (item if isinstance(item, Mapping) else {str(item): {}}).items():
                if responses.setdefault(name, details) is not details:
                    raise InputError(f"'{name}' is given twice. Keep one.")
        return responses

    @field_validator("confirm", "constraints", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, Mapping | str) else value

    @model_validator(mode="after")
    def _a_column_each(self) -> Self:
        from spdoe.inputs.sheet import RUN_ORDER, STD_ORDER

        seen = {RUN_ORDER, STD_ORDER}
        block = [self.block_column] if self.named_block or self.blocks > 1 or self.augment else []
        for entry, names in (
            ("block", block),
            ("factors", self.factors),
            ("responses", self.responses),
            ("responses", self.trials_columns),
            ("whole_plot", [self.plot_column] if self.is_split else []),
        ):
            for name in names:
                if name in seen:
                    raise MistakeAt(entry, f"the sheet has a column '{name}' already. Rename one.")
                seen.add(name)
        return self

    @model_validator(mode="after")
    def _supported_together(self) -> Self:
        counted = [name for name, r in self.responses.items() if r.counted]
        if counted and self.is_split:
            raise MistakeAt(
                "responses",
                f"'{counted[0]}' has family: {self.responses[counted[0]].family}, which is not "
                "supported in a split plot. If every run has many trials or events, analyse the "
                "share or the count with family: normal and transform: sqrt.",
            )
        if self.is_split and self.whole_plot == NONE:
            raise MistakeAt("whole_plot", "none contradicts hard_to_change: true. Remove one.")
        if not self.is_split and self.design.whole_plots:
            raise MistakeAt("design", "whole_plots needs a factor with hard_to_change: true.")
        if not self.is_split and self.power and self.power.whole_plot_noise is not None:
            raise MistakeAt("power", "whole_plot_noise needs a factor with hard_to_change: true.")
        return self

    @property
    def is_split(self) -> bool:
        hard = any(factor.hard_to_change for factor in self.factors.values())
        return hard or self.whole_plot not in (None, NONE)

    @property
    def plot_column(self) -> str:
        return self.whole_plot or "whole_plot"

    @property
    def trials_columns(self) -> list[str]:
        named = (block.trials for block in self.responses.values())
        return list(dict.fromkeys(name for name in named if isinstance(name, str)))

    @property
    def named_block(self) -> str | None:
        return None if self.block == NONE else self.block

    @property
    def block_column(self) -> str:
        return self.named_block or "block"

    @property
    def blocks(self) -> int:
        """The number of blocks, as stated or as other keys imply it."""
        design = self.design
        halves = len(design.center or ()) == 2 or normalize_key(design.alpha) == "orthogonal-blocks"
        if design.type == "central-composite" and (self.named_block or halves):
            return design.blocks or 2
        return design.blocks or (self.replicates if self.named_block else 1)
