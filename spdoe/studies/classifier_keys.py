"""The keys that name a classifier."""

from collections.abc import Mapping
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.inputs.schema import Block, MistakeAt, Text, choose
from spdoe.studies.spec import given


class ClassifierBlock(Block):
    class_: Any = Field(None, alias="class")
    factory: Any = None
    params: dict[str, Any] = Field(default_factory=dict)
    raw: bool | None = None
    pooling: Literal["mean", "max"] = "mean"
    #: `fitted` is the file of a fitted model or, from Python, the model itself. `classes` gives the
    #: table's label for each of that model's classes.
    fitted: Any = None
    classes: list[Any] = Field(default_factory=list)

    @classmethod
    def long_form(cls, short: Any) -> Any:
        if _is_fitted(short):
            return {"fitted": short}
        return {"class": short} if isinstance(short, str) or _is_object(short) else short

    @field_validator("class_", "factory", mode="before")
    @classmethod
    def _built_in_or_code(cls, value: Any) -> Any:
        if _is_object(value) or names_code(value):
            return value
        try:
            return _built_in(value)
        except InputError as error:
            raise InputError(f"{error} Or name your own: package.Class or file.py:name.") from None

    @model_validator(mode="after")
    def _one_maker(self) -> Self:
        if sum(maker is not None for maker in (self.class_, self.factory, self.fitted)) != 1:
            raise InputError(
                "needs either class or factory, or else fitted for a model that is not to be "
                "trained. Give one of the three."
            )
        if self.fitted is None and self.classes and (self.factory or self.params):
            raise MistakeAt("classes", "applies only to a fitted model. Remove it.")
        for key in sorted(self.model_fields_set - {"fitted", "classes", "pooling"}):
            if self.fitted is not None and not (key == "raw" and self.raw):
                raise MistakeAt(key, "does not apply to a model that is already fitted. Remove it.")
        return self

    def as_written(self) -> Any:
        if isinstance(self.fitted, PathLike):
            return given(self) | {"fitted": str(self.fitted)}
        return self.class_ if self.model_fields_set == {"class_"} else given(self)


class DissimilarityBlock(Block):
    prototypes: int | None = Field(None, ge=1)
    metric: Literal["euclidean", "cityblock", "chebyshev", "cosine"] = "euclidean"

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {} if short is True else {"prototypes": short}


#: A study file may give the block's keys, just the number of prototypes, or true or false.
Representation = Annotated[
    DissimilarityBlock | None, BeforeValidator(lambda value: None if value is False else value)
]


class ListedClassifier(ClassifierBlock):
    dissimilarity: Representation = None


def _is_object(value: Any) -> bool:
    return callable(value) or hasattr(value, "fit")


def names_code(value: Any) -> bool:
    return isinstance(value, str) and bool(set(value) & set(".:"))


def _is_fitted(value: Any) -> bool:
    from spdoe.evaluation.models.formats import names_a_model, only_predicts

    return names_a_model(value) or only_predicts(value)


def _built_in(name: Any, extra: tuple[str, ...] = ()) -> str:
    from spdoe.estimators.registry import BUILT_IN

    return choose("classifier", name, [*BUILT_IN, *extra])


def _label(item: Any, extra: tuple[str, ...]) -> str:
    if _is_object(item) or _is_fitted(item):
        is_file = isinstance(item, str | PathLike)
        return Path(item).stem if is_file else getattr(item, "__name__", type(item).__name__)
    if names_code(item):
        return item.replace(":", ".").rpartition(".")[2].strip()
    return _built_in(item, extra)


def by_label(value: Any, extra: tuple[str, ...] = ()) -> Any:
    """Turn a list of classifiers into a mapping, using each one's name as its label.

    ``extra`` holds further names to accept as built-in classifiers.
    """
    if not isinstance(value, str | list | tuple):
        return value
    items = [value] if isinstance(value, str) else value
    words = (item.split(",") if isinstance(item, str) else [item] for item in items)
    labelled: dict[Any, Any] = {}
    for item in chain(*words):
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
