"""The keys of a screening study file."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spdoe.design.terms import MODELS
from spdoe.errors import InputError
from spdoe.inputs.dataset import TableBlock
from spdoe.inputs.document import fold
from spdoe.inputs.schema import Block, MistakeAt, Text, choose
from spdoe.studies.classifier_block import Classifiers
from spdoe.studies.design_block import DesignBlock

MEASURES = ("CR", "Ac", "AS", "Brier", "log_loss")
LOSSES = ("Brier", "log_loss")
RATIOS = ("rCR", "rAc", "rAS")


class DataBlock(TableBlock):
    simulate: Literal["garczarek"] | None = None
    #: A count of rows or, of a table, also a share.
    test_size: float | None = Field(None, gt=0)

    @field_validator("simulate", mode="before")
    @classmethod
    def _known_population(cls, value: Any) -> str:
        return choose("population", value, ["garczarek"])

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = self.model_fields_set
        if len(given & {"simulate", "file", "dataset", "frame"}) != 1:
            raise InputError("needs exactly one of file, dataset and simulate. Give one.")
        for key in sorted(given - {"simulate", "test_size"}) if self.simulate else ():
            raise MistakeAt(key, "applies to a table, not to simulated data. Remove it.")
        if {"test_file", "test_size"} <= given:
            raise MistakeAt("test_size", "does not apply with a test_file. Remove it.")
        return self


class FactorBlock(Block):
    sets: str | None = None
    levels: list[Any] = Field(min_length=2)
    scale: Literal["linear", "log"] = "linear"

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"levels": short}


def _response(name: Any) -> str:
    return choose("response", name, (*RATIOS, *MEASURES))


class AnalysisBlock(Block):
    model: Any = None
    errors: Literal["replicates", "pooled"] = "replicates"
    responses: list[Annotated[str, BeforeValidator(_response)]] | None = Field(
        default=None, min_length=1
    )

    @field_validator("model")
    @classmethod
    def _name_or_terms(cls, value: Any) -> str | list[str]:
        if isinstance(value, list | tuple) and value:
            # In a list, YAML reads "A: B" as a mapping.
            pairs = (next(iter(v.items())) if isinstance(v, Mapping) and v else [v] for v in value)
            return [":".join(map(str, pair)) for pair in pairs]
        try:
            return choose("model", value, MODELS)
        except InputError as error:
            raise InputError(f"{error} Or list the terms, as in [A, B, 'A:B'].") from None


class ScreenSpec(Block):
    title: Text | None = Field(None, max_length=200)
    seed: int = Field(0, ge=0, lt=2**63)
    replicates: int = Field(10, ge=1)
    data: DataBlock
    design: DesignBlock = DesignBlock.model_validate({})
    factors: dict[Text, FactorBlock] = Field(min_length=1)
    fixed: dict[Any, Any] = Field(default_factory=dict)
    classifiers: Classifiers
    #: By default bayes for simulated data, and none for a table.
    reference: str | None = None
    matters_if: float | None = Field(None, gt=0)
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

    @field_validator("classifiers")
    @classmethod
    def _not_the_reference(cls, classifiers: dict[str, Any]) -> dict[str, Any]:
        for label in classifiers:
            if fold(label) in ("bayes", "") or len(label) > 60:
                raise MistakeAt(
                    label,
                    "a label needs 1 to 60 characters, and 'bayes' is the reference's. Rename it.",
                )
        return classifiers
