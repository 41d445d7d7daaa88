"""The keys of the ``design`` block."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.inputs.schema import Block, MistakeAt, Texts, choose


def _known_alpha(value: Any) -> Any:
    from spdoe.design.surfaces import ALPHA_SPELLINGS, ALPHAS

    if type(value) in (int, float):
        return value
    return choose("alpha", value, [*ALPHAS, *ALPHA_SPELLINGS])


def _design_types() -> Mapping[str, Any]:
    from spdoe.studies.design_types import DESIGN_TYPES

    return DESIGN_TYPES


def _name_or_terms(value: Any) -> str | list[str]:
    from spdoe.design.terms import MODELS

    if isinstance(value, list | tuple) and value:
        # In a list, YAML reads "A: B" as a mapping.
        pairs = (next(iter(v.items())) if isinstance(v, Mapping) and v else [v] for v in value)
        return [":".join(map(str, pair)) for pair in pairs]
    try:
        return choose("model", value, MODELS)
    except InputError as error:
        raise InputError(f"{error} Or list the terms, as in [A, B, 'A:B'].") from None


Alpha = Annotated[Any, BeforeValidator(_known_alpha)]
#: The name of a response model, or a list of names and terms.
ModelKey = Annotated[Any, BeforeValidator(_name_or_terms)]


class DesignBlock(Block):
    #: The keys that apply to every design type.
    common: ClassVar[tuple[str, ...]] = ("type", "center", "add_runs", "singles")

    type: str = "auto"
    max_runs: int | None = Field(None, ge=2)
    runs: int | None = Field(None, ge=2)
    generator: str | None = None
    resolution: int | None = Field(None, ge=3)
    generators: list[str] | None = None
    fold_over: Any = False
    alpha: Alpha = None
    center: list[Annotated[int, Field(ge=0)]] | None = Field(None, min_length=1, max_length=2)
    criterion: Literal["D", "I"] = "D"
    degree: int = Field(2, ge=1, le=100)
    add_runs: Texts = ()
    singles: bool | None = None

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"type": short} if isinstance(short, str) else short

    @field_validator("type", mode="before")
    @classmethod
    def _known_type(cls, value: Any) -> str:
        return choose("design type", value, _design_types())

    @field_validator("resolution", mode="before")
    @classmethod
    def _roman(cls, value: Any) -> Any:
        numerals = {"iii": 3, "iv": 4, "v": 5, "vi": 6, "vii": 7, "viii": 8}
        return numerals.get(str(value).casefold(), value)

    @field_validator("generators", "center", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        if isinstance(value, str):
            return value.replace(";", ",").split(",")
        return value if isinstance(value, list | tuple) else [value]

    @field_validator("fold_over")
    @classmethod
    def _switch_or_names(cls, value: Any) -> Any:
        if isinstance(value, list) and value:
            return [str(name) for name in value]
        words = {"true": True, "yes": True, "false": False, "no": False}
        if str(value).casefold() not in words:
            raise InputError("should be true, false or a list of the factors to mirror.")
        return words[str(value).casefold()]

    @model_validator(mode="after")
    def _keys_of_this_type(self) -> Self:
        keys = _design_types()[self.type].keys
        for key in sorted(self.model_dump(exclude={*self.common, *keys}, exclude_defaults=True)):
            takes = ", ".join(keys) or "no other key"
            raise MistakeAt(key, f"does not apply to {self.type}, which takes {takes}. Remove it.")
        if len(self.center or ()) > 1 and self.type != "central-composite":
            raise MistakeAt("center", "should be one number. Only a composite plan takes two.")
        return self
