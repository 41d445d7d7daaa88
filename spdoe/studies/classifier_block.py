"""The ``classifiers`` block of a study file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.estimators.dissimilarity import Metric
from spdoe.estimators.registry import BUILT_IN
from spdoe.inputs.document import Document
from spdoe.inputs.schema import Block, MistakeAt, Text, choose
from spdoe.studies.model import Model, selects_columns
from spdoe.studies.spec import given
from spdoe.usercode.code import find_code


class ClassifierBlock(Block):
    class_: Any = Field(None, alias="class")
    factory: Any = None
    params: dict[str, Any] = Field(default_factory=dict)
    raw: bool | None = None

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"class": short} if isinstance(short, str) or _is_object(short) else short

    @field_validator("class_", "factory", mode="before")
    @classmethod
    def _built_in_or_code(cls, value: Any) -> Any:
        if _is_object(value) or _names_code(value):
            return value
        try:
            return choose("classifier", value, BUILT_IN)
        except InputError as error:
            raise InputError(f"{error} Or name your own: package.Class or file.py:name.") from None

    @model_validator(mode="after")
    def _one_maker(self) -> Self:
        if (self.class_ is None) == (self.factory is None):
            raise InputError("needs either class or factory. Give one of the two.")
        return self

    def as_written(self) -> Any:
        return self.class_ if self.model_fields_set == {"class_"} else given(self)


class DissimilarityBlock(Block):
    prototypes: int | None = Field(None, ge=1)
    metric: Metric = "euclidean"

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {} if short is True else {"prototypes": short}


#: Its keys, the number of prototypes, or true or false.
Representation = Annotated[
    DissimilarityBlock | None, BeforeValidator(lambda value: None if value is False else value)
]


class ListedClassifier(ClassifierBlock):
    dissimilarity: Representation = None


def represented(model: Model, block: DissimilarityBlock) -> Model:
    return replace(model, dissimilarity=block.model_dump(exclude_defaults=True))


def make_model(block: ClassifierBlock, document: Document, folder: Path, *where: str) -> Model:
    """Load what a block names, and check that it makes a classifier."""
    key, maker = ("factory", block.factory) if block.class_ is None else ("class", block.class_)
    with document.at(*where, key):
        if _names_code(maker):
            maker = find_code(maker, folder)
    model = Model(maker, block.params)
    with document.at(*where, *["params"] * bool(block.params)):
        model = Model(maker, {model.parameter(k): as_parameter(v) for k, v in block.params.items()})
        if block.raw and isinstance(maker, str):
            raise InputError("a built-in classifier cannot take the raw table. Remove raw.")
    if isinstance(block, ListedClassifier) and block.dissimilarity:
        model = represented(model, block.dissimilarity)
    return replace(model, raw=bool(block.raw))


def settled(model: Model, block: ClassifierBlock) -> Model:
    """Check a model that has all its parameters, and decide which form of the table it gets."""
    estimator = model.check()
    raw = selects_columns(estimator) if block.raw is None else block.raw
    if raw and model.dissimilarity is not None:
        raise InputError("a classifier that takes the raw table cannot have a dissimilarity.")
    return replace(model, raw=raw)


def as_parameter(value: Any) -> Any:
    """YAML spells it null, but a Python user writes None."""
    return None if isinstance(value, str) and value == "None" else value


def _is_object(value: Any) -> bool:
    return callable(value) or hasattr(value, "fit")


def _names_code(value: Any) -> bool:
    return isinstance(value, str) and bool(set(value) & set(".:"))


def _label(item: Any, extra: tuple[str, ...]) -> str:
    if _is_object(item):
        return getattr(item, "__name__", type(item).__name__)
    if _names_code(item):
        return item.replace(":", ".").rpartition(".")[2].strip()
    return choose("classifier", item, [*BUILT_IN, *extra])


def by_label(value: Any, extra: tuple[str, ...] = ()) -> Any:
    """A list labels each classifier by its name. ``extra`` names are built in too."""
    if isinstance(value, str):
        value = value.split(",")
    if not isinstance(value, list | tuple):
        return value
    labelled: dict[Any, Any] = {}
    for item in value:
        try:
            entries = item if isinstance(item, Mapping) else {_label(item, extra): item}
        except InputError as error:
            raise MistakeAt(item, str(error)) from None
        for label in entries.keys() & labelled.keys():
            raise MistakeAt(label, "is listed twice. Keep one, or give each its own label.")
        labelled |= entries
    return labelled


Classifiers = Annotated[
    dict[Text, ListedClassifier], BeforeValidator(by_label), Field(min_length=1)
]
