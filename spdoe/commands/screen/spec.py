"""The command `screen` and its keys."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from spdoe.command import STUDY, Command
from spdoe.errors import InputError
from spdoe.inputs.keys import PathOrFrame
from spdoe.inputs.schema import Block, MistakeAt, Text, checker, choose, key, normalize_key
from spdoe.robustness.spec import FAULT_FILES, FactorBlock, FaultSpec
from spdoe.studies.spec import Classifiers, DesignBlock, ModelKey


class AnalysisBlock(Block):
    model: ModelKey = None
    errors: Literal["replicates", "pooled"] = "replicates"
    #: The pairs of factors over which the fitted response is drawn.
    contours: list[Annotated[list[Text], Field(min_length=2, max_length=2)]] = Field(
        default_factory=list, max_length=10
    )

    @field_validator("contours", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        single = isinstance(value, list | tuple) and not any(
            isinstance(v, list | tuple) for v in value
        )
        return [value] if single else value


class ScreenDesign(DesignBlock):
    common: ClassVar[tuple[str, ...]] = (*DesignBlock.common, "file", "coded")

    #: `file` is a table with a column per factor and a row per run. `coded` says whether it is in
    #: coded units.
    file: PathOrFrame = None
    coded: bool | None = None

    @classmethod
    def long_form(cls, short: Any) -> Any:
        named = isinstance(short, str) and "." not in short
        return {"type": short} if named or isinstance(short, list) else {"file": short}

    @model_validator(mode="after")
    def _file_or_type(self) -> Self:
        if self.file is None and self.coded is not None:
            raise MistakeAt("coded", "applies only to a plan that is read from a file. Remove it.")
        if self.file is not None and (self.type != "auto" or self.max_runs):
            name = "max_runs" if self.max_runs else "type"
            raise MistakeAt(name, "does not apply to a plan that is read from a file. Remove it.")
        return self


class PrecisionBlock(Block):
    """The Monte Carlo standard error to reach, and the most replicates to spend on that."""

    mcse: float = Field(gt=0)
    max: int = Field(1000, ge=2)


class ScreenSpec(FaultSpec):
    replicates: int | PrecisionBlock = key(
        10,
        "How often each run is repeated, on fresh data or a fresh split. With mcse=0.002,max=500, "
        "until the first measure's Monte Carlo standard error is that small.",
        flag="N",
    )
    design: ScreenDesign = key(
        {}, "The type of plan, and its keys.", usual="auto", validate_default=True
    )
    factors: dict[Text, FactorBlock] = key(
        ..., "The settings that vary, with their levels.", min_length=1
    )
    fixed: dict[Any, Any] = key({}, "Settings that differ from their default in every run.")
    classifiers: Classifiers = key(..., "The classifiers to fit.", flag="NAMES...")
    reference: str | None = key(
        None,
        "The rule that the classifiers are measured against: bayes, bayes-undeflected or none.",
        usual="bayes where it is known",
    )
    analysis: AnalysisBlock = key({}, "The response model, and its errors.", validate_default=True)
    reuse: Text | None = key(None, "Another output folder, whose finished fits are reused.")

    @model_validator(mode="before")
    @classmethod
    def _null_is_no_reference(cls, data: Any) -> Any:
        return data | {"reference": "none"} if data.get("reference", "") is None else data

    @field_validator("replicates", mode="plain")
    @classmethod
    def _number_or_precision(cls, value: Any) -> int | PrecisionBlock:
        from spdoe.inputs.document import mapping_in

        if isinstance(value, str) and set(value) & set("={"):
            value = mapping_in(value)
        if isinstance(value, Mapping):
            return PrecisionBlock.model_validate(value)
        try:
            return checker("", Annotated[int, Field(ge=1)])(value)
        except InputError as error:
            raise InputError(str(error).strip()) from None

    @field_validator("reference", mode="before")
    @classmethod
    def _known_reference(cls, value: Any) -> str:
        return choose("reference", value, ["bayes", "bayes-undeflected", "none"])

    @field_validator("classifiers")
    @classmethod
    def _not_the_reference(cls, classifiers: dict[str, Any]) -> dict[str, Any]:
        for label in classifiers:
            if normalize_key(label) in ("bayes", "") or len(label) > 60:
                raise MistakeAt(
                    label,
                    "a label needs 1 to 60 characters, and 'bayes' is the reference's. Rename it.",
                )
        return classifiers


COMMAND = Command(
    "screen",
    "Find which data conditions hurt which classifier.",
    ScreenSpec,
    [STUDY],
    files=(
        "effects.csv",
        "plan.csv",
        "results.csv",
        "next.yaml",
        "remedy_results.csv",
        "scenarios.csv",
        *FAULT_FILES,
    ),
    several=True,
)
