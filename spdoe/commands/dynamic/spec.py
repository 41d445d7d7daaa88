"""The command `dynamic` and its keys."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from spdoe.command import STUDY, Command
from spdoe.errors import InputError
from spdoe.inputs.keys import SeriesBlock
from spdoe.inputs.schema import Block, MistakeAt, Text, choose, key, normalize_key, some_of
from spdoe.studies.spec import ListedClassifier, StudySpec, by_label

CRAKE = "crake"
CROSS, SPLIT = "leave-one-out", "learn-validate-test"
_PARAMETER_KEYS = ("means", "stay", "sd", "correlation", "memory")


class SimulateBlock(Block):
    #: The model to fit to the table and simulate from. If it is None, the keys below give the
    #: parameters.
    model: Literal["lda", "crake"] | None = None
    cycles: int = Field(6, ge=1)
    sequences: int = Field(1, ge=1)
    means: dict[Text, Annotated[list[float], Field(min_length=1, max_length=1000)]] | None = None
    stay: Any = 0.8
    sd: float = Field(1, gt=0, lt=1e50)
    correlation: float = Field(0, ge=0, lt=1)
    memory: float = Field(0, gt=-1, lt=1)

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"model": short}

    @field_validator("model", mode="before")
    @classmethod
    def _known_model(cls, value: Any) -> str:
        return choose("model", value, ("lda", CRAKE))

    @field_validator("stay")
    @classmethod
    def _probabilities(cls, value: Any) -> Any:
        probabilities = value.values() if isinstance(value, Mapping) else [value]
        if not all(type(p) in (int, float) and 0 <= p < 1 for p in probabilities):
            raise InputError("should be a probability below 1, or a mapping from states to such.")
        return value

    @model_validator(mode="after")
    def _fitted_or_given(self) -> Self:
        if (self.model is None) == (self.means is None):
            raise InputError("needs either model, to fit to the data, or means. Give one.")
        for name in (
            sorted(self.model_fields_set.intersection(_PARAMETER_KEYS)) if self.model else ()
        ):
            raise MistakeAt(name, "is fitted to the data when a model is named. Remove it.")
        return self


class Candidate(ListedClassifier):
    @field_validator("class_", "factory", mode="before")
    @classmethod
    def _built_in_or_code(cls, value: Any) -> Any:
        is_crake = isinstance(value, str) and normalize_key(value) == CRAKE
        return CRAKE if is_crake else super()._built_in_or_code(value)


class DynamicSpec(StudySpec):
    data: SeriesBlock | None = key(None, "The table with the series.", inner=SeriesBlock)
    simulate: SimulateBlock | None = key(None, "Run on a simulated series.")
    cycle: list[Text] | None = key(
        None,
        "The states in their order. Without it, any move is allowed.",
        min_length=2,
        max_length=1000,
    )
    classifiers: Annotated[
        dict[Text, Candidate], BeforeValidator(lambda value: by_label(value, (CRAKE,)))
    ] = key(
        f"lda,{CRAKE}",
        "The classifiers to fit.",
        flag="NAMES...",
        min_length=1,
        validate_default=True,
    )
    scalings: tuple[str, ...] = key(
        "all", "Any of none, beta and softmax.", min_length=1, validate_default=True
    )
    decoders: tuple[str, ...] = key(
        "all",
        "The decoders to try. static and sop are always run.",
        min_length=1,
        validate_default=True,
    )
    priors: Literal["equal", "training"] = key(
        "equal",
        "equal removes the classifier's priors from its probabilities; training keeps them.",
    )
    start: Literal["known", "unknown"] = key(
        "known", "Whether the state before each tested cycle is known or unknown."
    )
    best_predictors: int | None = key(
        None, "Use only this many predictors, chosen in the inner validation.", ge=1
    )
    validation: str = key(CROSS, f"How cycles are held out: {CROSS} or {SPLIT}.")
    folds: int | None = key(
        None,
        "The most folds. Neighbouring cycles share one if needed.",
        usual="20; for one series, 10",
        ge=3,
    )
    split: list[Annotated[float, Field(gt=0)]] = key(
        [7, 7, 6], f"The proportions of {SPLIT}.", min_length=3, max_length=3
    )

    @field_validator("scalings", "decoders", mode="before")
    @classmethod
    def _known_names(cls, value: Any, info: ValidationInfo) -> tuple[str, ...]:
        from spdoe.estimators.dynamic.training import SCALINGS
        from spdoe.sequence.decoders import DECODERS

        if info.field_name == "scalings":
            return some_of("scaling", SCALINGS)(value)
        return some_of("decoder", DECODERS)(value)

    @field_validator("validation", mode="before")
    @classmethod
    def _known_design(cls, value: Any) -> str:
        return (
            CROSS
            if normalize_key(value) == "leave-one-cycle-out"
            else choose("validation", value, (CROSS, SPLIT))
        )

    @field_validator("cycle", mode="before")
    @classmethod
    def _as_labels(cls, value: Any) -> Any:
        from spdoe.inputs.table.cells import as_cell, as_text

        if not isinstance(value, list | tuple):
            return value
        return [as_text(as_cell(state)) for state in value]

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = bool(self.simulate and self.simulate.means)
        if given and self.data:
            raise MistakeAt("data", "is not used when the simulator is given means. Remove it.")
        if not (given or self.data):
            raise MistakeAt("data", "this key is required, as in {file: a.csv, target: state}.")
        if self.simulate and not self.cycle:
            raise MistakeAt("simulate", "needs a cycle. Add the states in their order.")
        if self.cycle and len(set(self.cycle)) < len(self.cycle):
            raise MistakeAt(
                "cycle", "lists a state twice. List each once; the last leads to the first."
            )
        if "split" in self.model_fields_set and self.validation != SPLIT:
            raise MistakeAt("split", f"applies to validation: {SPLIT}. Set that, or remove it.")
        return self


COMMAND = Command(
    "dynamic",
    "Classify a time series of states, and test if the past helps.",
    DynamicSpec,
    [STUDY],
    files=("errors.csv", "cycles.csv", "predictions.csv", "transitions.csv"),
    without=("dataset", "test_file", "group", "new_values"),
)
