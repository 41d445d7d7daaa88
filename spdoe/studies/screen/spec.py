"""The keys of a screening study file."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from spdoe.design.terms import MODELS
from spdoe.errors import InputError
from spdoe.inputs.document import fold
from spdoe.inputs.schema import Block, MistakeAt, Text, check_field, choose, match_keys
from spdoe.simulate.settings import Settings
from spdoe.studies.classifier_block import Classifiers
from spdoe.studies.design_block import DesignBlock

MEASURES = ("CR", "Ac", "AS", "Brier", "log_loss")
RATIOS = ("rCR", "rAc", "rAS")


class DataBlock(Block):
    simulate: Literal["garczarek"]
    test_size: int = Field(3000, ge=6)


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
    design: DesignBlock
    factors: dict[Text, FactorBlock] = Field(min_length=1)
    fixed: dict[str, Any] = Field(default_factory=dict)
    classifiers: Classifiers
    reference: Literal["bayes", "bayes-undeflected", "none"] = "bayes"
    analysis: AnalysisBlock = AnalysisBlock()

    @field_validator("fixed", mode="before")
    @classmethod
    def _valid_settings(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        settings = match_keys("setting", given, Settings.model_fields)
        for name, value in settings.items():
            try:
                settings[name] = check_field(Settings, name, value)
            except InputError as error:
                raise MistakeAt(name, str(error)) from None
        return settings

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
