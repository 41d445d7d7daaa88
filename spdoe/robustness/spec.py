"""The keys that the study files of `screen` and `stress` share."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.inputs.document import Document
from spdoe.inputs.schema import MistakeAt, Text, checker, choose
from spdoe.robustness.fault_block import FaultKeys
from spdoe.robustness.require_block import Require
from spdoe.studies.spec import EvaluationSpec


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
        for key in self.given if self.fault is None else ():
            raise MistakeAt(key, "needs a fault, as in {fault: blank, columns: [a, b]}. Add one.")
        return self


class FaultSpec(EvaluationSpec):
    #: The smallest change that matters: one number, or a mapping from measures to numbers.
    matters_if: Any = None
    breaking_points: bool = False
    #: `remedy_block` checks this key, once the models are known.
    remedies: Any = None
    require: Require
    #: The folder that the study's relative paths start from, itself relative to the study file.
    paths_from: Text | None = None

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


def sizes_that_matter(
    spec: FaultSpec, responses: tuple[MeasureInfo, ...], document: Document
) -> dict[str, float]:
    """Check ``matters_if``. Return its sizes by response, or nothing if it is a single number."""
    by_name, per_measure = {m.name: m for m in responses}, isinstance(spec.matters_if, dict)
    written = spec.matters_if if per_measure else {responses[0].name: spec.matters_if or 0}
    with document.at("matters_if"):
        sizes = {choose("measure", name, by_name): size for name, size in written.items()}
        for name, size in sizes.items():
            if size >= 1 and by_name[name].bounds[1] is not None:
                raise InputError(
                    f"is a change in {name}, not in per cent. For one point write 0.01."
                )
    return sizes if per_measure else {}
