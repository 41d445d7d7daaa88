"""The keys that the study files of `screen` and `stress` share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spdoe.command import Argument
from spdoe.errors import InputError
from spdoe.inputs.schema import Block, MistakeAt, Text, Texts, checker, key
from spdoe.studies.spec import EvaluationSpec

#: The output files that `screen` and `stress` share.
FAULT_FILES = ("segments.csv", "breaking.csv", "remedies.csv", "requirements.xml")
CLASSES = Argument(
    "classes",
    "The table's label for each of the model's classes, such as no,yes, if they were "
    "recoded for training.",
    required=False,
    flag="LABELS",
)
LIMITS = ("at_least", "at_most", "loses_at_most")


class FaultKeys(Block):
    #: The name of a kind, ``file.py:name`` or, from Python, a function.
    fault: Any = None
    columns: Texts = ()
    stage: Literal["train", "test", "both"] = "test"
    where: dict[Text, Any] = Field(default_factory=dict)
    depends_on: Text | None = None
    share: float = Field(1.0, gt=0, le=1)
    #: The fault as a clause for the report, in which {level} stands for the level.
    says: Text | None = None
    value: Any = None
    class_: Any = Field(None, alias="class")
    from_: Any = Field(None, alias="from")
    to: Any = None

    @property
    def given(self) -> list[str]:
        """The keys of the fault that are set, as a study file spells them."""
        fields = FaultKeys.model_fields.items()
        return [field.alias or name for name, field in fields if name in self.model_fields_set]


class RequireBlock(Block):
    measure: Text
    at_least: float | None = None
    at_most: float | None = None
    loses_at_most: float | None = Field(None, ge=0)
    under: Text | None = None
    baseline: Text | None = None
    #: In `stress`, the label of the other model.
    against: Text | None = None
    #: Whether the baseline may have been measured on other data.
    other_data: bool = False
    #: The one classifier that must meet the requirement. By default all must.
    classifier: Text | None = None

    @classmethod
    def long_form(cls, short: Any) -> Any:
        from spdoe.inputs.document import mapping_in

        return mapping_in(short) if isinstance(short, str) else short

    @field_validator("baseline", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, Path) else value

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if len(self.model_fields_set & set(LIMITS)) != 1:
            raise InputError("needs exactly one of at_least, at_most and loses_at_most. Give one.")
        for name in ("baseline", "against"):
            if getattr(self, name) is not None and self.loses_at_most is None:
                raise MistakeAt(name, "goes with loses_at_most. Give that instead.")
        if self.baseline is not None and self.against is not None:
            raise MistakeAt("against", "does not go with baseline. Write two requirements.")
        if self.other_data and self.baseline is None:
            raise MistakeAt("other_data", "goes with baseline. Name one, or remove this key.")
        if self.loses_at_most is not None and not (self.under or self.baseline or self.against):
            raise MistakeAt("loses_at_most", "needs under, baseline or against. Give one.")
        return self


Require = Annotated[
    list[RequireBlock],
    BeforeValidator(lambda value: [value] if isinstance(value, Mapping | str) else value),
]


class FactorBlock(FaultKeys):
    #: The name of the setting that the factor varies, or a list of classifiers' parameters.
    sets: str | list[str] | None = Field(None, min_length=1)
    type: Literal["numeric", "categorical"] = "numeric"
    levels: list[Any] = Field(min_length=2)
    scale: Literal["linear", "log"] = "linear"

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"levels": short}

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if self.fault is not None and self.sets is not None:
            raise MistakeAt("sets", "does not apply to a factor that names a fault. Remove it.")
        for name in self.given if self.fault is None else ():
            raise MistakeAt(name, "needs a fault, as in {fault: blank, columns: [a, b]}. Add one.")
        return self


class LimitSpec(EvaluationSpec):
    matters_if: Any = key(
        None,
        "The smallest loss that you would act on: one number, or one for each measure.",
        flag="NUMBER",
    )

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


class FaultSpec(LimitSpec):
    breaking_points: bool = key(False, "Find the level at which each fault costs matters_if.")
    #: `read_remedies` checks this key, once the models are known.
    remedies: Any = key(
        None,
        "Remedies to try against the faults, such as clip,align or file.py:name.",
        flag="NAMES...",
    )
    save_model: Text | None = key(
        None,
        "Train this classifier on all rows, with this remedy if one is named, and save it as "
        "model.pkl.",
        flag="LABEL[+REMEDY]",
    )
    require: Require = key(
        [],
        "Requirements that decide the exit status, such as measure=roc_auc,at_least=0.75.",
        flag="TEXT...",
        max_length=100,
    )
    paths_from: Text | None = key(
        None, "The folder that relative paths start from.", usual="the study file's"
    )
