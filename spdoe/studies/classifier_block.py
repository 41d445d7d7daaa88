"""The ``classifiers`` block of a study file."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.estimators.registry import BUILT_IN
from spdoe.inputs.schema import Block, MistakeAt, Text, choose, match_keys


class ClassifierBlock(Block):
    class_: str = Field(alias="class")
    params: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"class": short} if isinstance(short, str) else short

    @field_validator("class_", mode="before")
    @classmethod
    def _built_in(cls, value: Any) -> str:
        return choose("classifier", value, BUILT_IN)

    @model_validator(mode="after")
    def _valid_params(self) -> Self:
        make = BUILT_IN[self.class_].make
        try:
            params = match_keys("parameter", self.params, make().get_params())
            make(**params)._check_parameters()
        except InputError as error:
            raise MistakeAt("params", str(error)) from None
        return self.model_copy(update={"params": params})

    def build(self, random_state: int) -> Any:
        estimator = BUILT_IN[self.class_].make(**self.params)
        if estimator.get_params().get("random_state", 0) is None:
            estimator.set_params(random_state=random_state)
        return estimator

    def describe(self) -> str:
        params = "".join(f", {name} {value}" for name, value in self.params.items())
        return BUILT_IN[self.class_].description + params

    def identity(self) -> dict[str, Any]:
        """Return what its results depend on."""
        return {
            "class": self.class_,
            "params": self.params,
            "version": BUILT_IN[self.class_].version,
        }


def _by_label(value: Any) -> Any:
    """A list of built-in names labels each classifier by its name."""
    if isinstance(value, str):
        value = value.split(",")
    if not isinstance(value, list | tuple):
        return value
    labelled: dict[Any, Any] = {}
    for item in value:
        try:
            entries = (
                item if isinstance(item, Mapping) else {choose("classifier", item, BUILT_IN): item}
            )
        except InputError as error:
            raise MistakeAt(item, str(error)) from None
        for label in entries.keys() & labelled.keys():
            raise MistakeAt(label, "is listed twice. Keep one, or give each its own label.")
        labelled |= entries
    return labelled


Classifiers = Annotated[
    dict[Text, ClassifierBlock], BeforeValidator(_by_label), Field(min_length=1)
]
