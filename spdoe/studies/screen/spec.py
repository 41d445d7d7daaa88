"""The keys of a screening study file."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from spdoe.inputs.document import normalize_key
from spdoe.inputs.schema import Block, MistakeAt, Text, choose
from spdoe.studies.classifier_block import Classifiers
from spdoe.studies.design_block import DesignBlock, ModelKey
from spdoe.studies.fault_spec import FactorBlock, FaultSpec


class AnalysisBlock(Block):
    model: ModelKey = None
    errors: Literal["replicates", "pooled"] = "replicates"
    responses: list[Text] | None = Field(default=None, min_length=1)


class ScreenSpec(FaultSpec):
    replicates: int = Field(10, ge=1)
    design: DesignBlock = DesignBlock.model_validate({})
    factors: dict[Text, FactorBlock] = Field(min_length=1)
    fixed: dict[Any, Any] = Field(default_factory=dict)
    classifiers: Classifiers
    #: By default bayes for simulated data, and none for a table.
    reference: str | None = None
    analysis: AnalysisBlock = AnalysisBlock()
    #: A folder whose fits it may take, relative to the study file.
    reuse: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _null_is_no_reference(cls, data: Any) -> Any:
        return data | {"reference": "none"} if data.get("reference", "") is None else data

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
