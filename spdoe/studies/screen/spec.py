"""The keys of a screening study file."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.inputs.document import normalize_key
from spdoe.inputs.schema import Block, MistakeAt, Text, checker, choose
from spdoe.studies.classifier_block import Classifiers
from spdoe.studies.design_block import DesignBlock, ModelKey
from spdoe.studies.spec import EvaluationSpec


class FactorBlock(Block):
    sets: str | None = None
    levels: list[Any] = Field(min_length=2)
    scale: Literal["linear", "log"] = "linear"

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"levels": short}


class AnalysisBlock(Block):
    model: ModelKey = None
    errors: Literal["replicates", "pooled"] = "replicates"
    responses: list[Text] | None = Field(default=None, min_length=1)


class ScreenSpec(EvaluationSpec):
    replicates: int = Field(10, ge=1)
    design: DesignBlock = DesignBlock.model_validate({})
    factors: dict[Text, FactorBlock] = Field(min_length=1)
    fixed: dict[Any, Any] = Field(default_factory=dict)
    classifiers: Classifiers
    #: By default bayes for simulated data, and none for a table.
    reference: str | None = None
    #: One size for every measure, or a size for each that is named.
    matters_if: Any = None
    analysis: AnalysisBlock = AnalysisBlock()
    #: Two folders, relative to the study file: where its paths start, and whose fits it may take.
    paths_from: Text | None = None
    reuse: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _null_is_no_reference(cls, data: Any) -> Any:
        return data | {"reference": "none"} if data.get("reference", "") is None else data

    @field_validator("reference", mode="before")
    @classmethod
    def _known_reference(cls, value: Any) -> str:
        return choose("reference", value, ["bayes", "bayes-undeflected", "none"])

    @field_validator("matters_if")
    @classmethod
    def _sizes(cls, value: Any) -> Any:
        check = checker("", Annotated[float, Field(gt=0)])
        try:
            if isinstance(value, Mapping) and value:
                return {str(name): check(size) for name, size in value.items()}
            return check(value)
        except InputError as error:
            raise InputError(str(error).strip()) from None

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
