"""The keys that the study files of all commands share.

`--help` imports every module of keys, so those import the rest of spdoe only to check a value.
"""

from collections.abc import Iterable, Mapping
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spdoe.constants import PLASMODE, PREDICTIONS_MB, Metric
from spdoe.errors import InputError
from spdoe.inputs.keys import TARGET_REQUIRED, ClassKeys, TableBlock
from spdoe.inputs.schema import Block, MistakeAt, Text, Texts, choose, key

MAX_FITS = 10_000_000
#: The words that switch off what spdoe would choose by itself. The key is then set, and is None.
_SWITCHED_OFF = {"group": "none", "split": "random"}


def names_code(value: Any) -> bool:
    """Tell whether a value is text like ``package.Class`` or ``file.py:name``."""
    return isinstance(value, str) and bool(set(value) & set(".:"))


def choose_or(kind: str, name: Any, choices: Iterable[str], otherwise: str) -> str:
    """Like `choose`, but its error also says what the user can give ``otherwise``."""
    try:
        return choose(kind, name, choices)
    except InputError as error:
        raise InputError(f"{error} Or {otherwise}.") from None


class SplitBlock(Block):
    time: Text | None = key(
        None,
        "A column of times. Earlier rows are trained on and later ones tested, and the "
        "intervals allow for rows that are close.",
        flag="COLUMN",
    )
    leave_out: Text | None = key(
        None, "Test on the rows with each value of this column in turn.", flag="COLUMN"
    )

    @model_validator(mode="after")
    def _one_column(self) -> Self:
        if (self.time is None) == (self.leave_out is None):
            raise InputError("needs either time or leave_out. Give one of the two.")
        return self


class DataBlock(ClassKeys, TableBlock):
    simulate: Any = key(None, "A population to draw rows from: a built-in one, or file.py:name.")
    teacher: Any = key(
        None, "For a plasmode, the classifier that draws the labels.", usual="a forest"
    )
    bag: Text | None = key(
        None,
        "A column whose rows of one value share a label, and are classified as one.",
        flag="COLUMN",
    )
    #: A study of several tables is split into one study per table before this block is read.
    tables: Any = key(None, "Several tables by name, on each of which the study is run.")
    test_size: float | None = key(
        None,
        "The share or the number of the rows that are tested.",
        flag="NUMBER",
        usual="0.25 of a table",
        gt=0,
    )
    split: Any = key(
        None,
        "How to split the rows: random takes them as independent, even if they look like a "
        "series. From Python, also a scikit-learn splitter.",
        flag="random",
        usual="detected",
        inner=SplitBlock,
    )

    @field_validator("simulate", mode="before")
    @classmethod
    def _known_population(cls, value: Any) -> Any:
        from spdoe.evaluation.populations import POPULATIONS

        if callable(value) or names_code(value):
            return value
        known = [*POPULATIONS, PLASMODE]
        return choose_or("population", value, known, "name your own: file.py:name")

    @field_validator("split")
    @classmethod
    def _block_or_splitter(cls, value: Any) -> Any:
        if isinstance(value, str) and value.casefold() == "random":
            return None
        if isinstance(value, Mapping):
            return SplitBlock.model_validate(value)
        if isinstance(value, str | type) or not hasattr(value, "split"):
            raise InputError(
                "should be random, {time: COLUMN}, {leave_out: COLUMN} or, from Python, a "
                "scikit-learn splitter such as KFold(5)."
            )
        return value

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = self.model_fields_set - ({"split"} if self.split is None else set())
        if "tables" in given:
            raise MistakeAt("tables", "applies only to the data of screen, tune and compare.")
        if self.simulate == PLASMODE:
            given = given - {"simulate"}
            if not given & {"file", "dataset", "frame"}:
                raise InputError("a plasmode keeps a table's predictors. Add file and target.")
            for name in sorted(given & {"split", "test_file", "bag"}):
                raise MistakeAt(name, "does not apply to a plasmode. Remove it.")
        elif "teacher" in given:
            raise MistakeAt(
                "teacher", "applies only to simulate: plasmode. Add that, or remove it."
            )
        if len(given & {"simulate", "file", "dataset", "frame"}) != 1:
            raise InputError("needs exactly one of file, dataset and simulate. Give one.")
        of_a_table = given - {"simulate", "test_size", "positive"}
        for name in sorted(of_a_table) if "simulate" in given else ():
            raise MistakeAt(name, "applies to a table, not to simulated data. Remove it.")
        for name in sorted(given & {"test_size", "split"}) if "test_file" in given else ():
            raise MistakeAt(name, "does not apply with a test_file. Remove it.")
        if {"split", "test_size"} <= given and not getattr(self.split, "time", None):
            raise MistakeAt("test_size", "does not apply to this split. Remove it.")
        return self


class StudySpec(Block):
    title: Text | None = key(None, "The report's title.", usual="the file's name", max_length=200)
    seed: int = key(0, "The seed of all random numbers.", flag="N", ge=0, lt=2**63)

    def as_run(self, **spelled: Any) -> dict[str, Any]:
        """Return the content of a study file that repeats this study.

        The keyword arguments replace the values of their keys.
        """
        plain: dict[str, Any] = {
            k: given(v) if isinstance(v, Block) else v for k, v in given(self).items()
        }
        plain |= {"seed": self.seed} | spelled
        if "require" in plain:
            plain["require"] = list(map(given, plain["require"]))
        return {name: plain[name] for name in type(self).model_fields if name in plain}


class ScoringKeys(Block):
    """The keys on how to measure. `measure_block` checks them, once the classes are known."""

    measures: Any = key(
        None,
        "The measures to report, such as roc_auc,recall or your own mine.py:profit:higher. "
        "The first is the main one.",
        flag="NAMES...",
    )
    threshold: Any = key(
        None,
        "The probability from which the positive class is assigned, or least-cost to derive "
        "it from the costs.",
        flag="NUMBER",
    )
    costs: Any = key(
        None,
        "The cost of each kind of error, as a number or a column, such as "
        "false_negative=amount,false_positive=200.",
        flag="TEXT",
    )


class EvaluationSpec(ScoringKeys, StudySpec):
    """The keys of the commands that fit classifiers to rows and measure them."""

    data: DataBlock = key(
        ..., "The rows: a table, several tables or a population.", inner=DataBlock
    )
    sample: int | None = key(
        None, "Use at most this many rows of a table, drawn at random.", flag="ROWS", ge=100
    )
    keep_predictions: float = key(
        PREDICTIONS_MB, "How many megabytes of predictions the folder keeps.", ge=0
    )

    #: Whether the command refuses a table without labels.
    needs_target: ClassVar[bool] = True

    @field_validator("data")
    @classmethod
    def _has_a_target(cls, data: DataBlock) -> DataBlock:
        if cls.needs_target and data.lacks_a_target:
            raise MistakeAt("target", TARGET_REQUIRED)
        return data


def given(block: Block) -> dict[str, Any]:
    """Return the keys that were set, as a study file spells them."""
    fields = type(block).model_fields.items()
    keys = {f.alias or k: getattr(block, k) for k, f in fields if k in block.model_fields_set}
    keys |= {
        key: given(inner) or True
        for key, inner in keys.items()
        if key in ("dissimilarity", "split") and isinstance(inner, Block)
    }
    if not isinstance(block, DataBlock):
        return keys
    if block.test_size and block.test_size.is_integer():
        keys["test_size"] = int(block.test_size)
    keys |= {key: word for key, word in _SWITCHED_OFF.items() if keys.get(key, "") is None}
    first = ("simulate", "dataset", "file", "frame", "target")
    return {name: keys[name] for name in first if name in keys} | keys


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
        own = "name your own: package.Class or file.py:name"
        return choose_or("classifier", value, _built_in(), own)

    @model_validator(mode="after")
    def _one_maker(self) -> Self:
        if sum(maker is not None for maker in (self.class_, self.factory, self.fitted)) != 1:
            raise InputError(
                "needs either class or factory, or else fitted for a model that is not to be "
                "trained. Give one of the three."
            )
        if self.fitted is None and self.classes and (self.factory or self.params):
            raise MistakeAt("classes", "applies only to a fitted model. Remove it.")
        for name in sorted(self.model_fields_set - {"fitted", "classes", "pooling"}):
            if self.fitted is not None and not (name == "raw" and self.raw):
                raise MistakeAt(
                    name, "does not apply to a model that is already fitted. Remove it."
                )
        return self

    def as_written(self) -> Any:
        if isinstance(self.fitted, PathLike):
            return given(self) | {"fitted": str(self.fitted)}
        return self.class_ if self.model_fields_set == {"class_"} else given(self)


class DissimilarityBlock(Block):
    prototypes: int | None = Field(None, ge=1)
    metric: Metric = "euclidean"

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


def _is_fitted(value: Any) -> bool:
    from spdoe.evaluation.models.formats import names_a_model, only_predicts

    return names_a_model(value) or only_predicts(value)


def _built_in() -> list[str]:
    from spdoe.estimators.registry import BUILT_IN

    return list(BUILT_IN)


def _label(item: Any, extra: tuple[str, ...]) -> str:
    if _is_object(item) or _is_fitted(item):
        is_file = isinstance(item, str | PathLike)
        return Path(item).stem if is_file else getattr(item, "__name__", type(item).__name__)
    if names_code(item):
        return item.replace(":", ".").rpartition(".")[2].strip()
    return choose("classifier", item, [*_built_in(), *extra])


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


def _known_alpha(value: Any) -> Any:
    from spdoe.design.surfaces import ALPHA_SPELLINGS, ALPHAS

    if type(value) in (int, float):
        return value
    return choose("alpha", value, [*ALPHAS, *ALPHA_SPELLINGS])


def _name_or_terms(value: Any) -> str | list[str]:
    from spdoe.design.terms import MODELS

    if isinstance(value, list | tuple) and value:
        # In a list, YAML reads "A: B" as a mapping.
        pairs = (next(iter(v.items())) if isinstance(v, Mapping) and v else [v] for v in value)
        return [":".join(map(str, pair)) for pair in pairs]
    return choose_or("model", value, MODELS, "list the terms, as in [A, B, 'A:B']")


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
        from spdoe.studies.design_block import DESIGN_TYPES

        return choose("design type", value, DESIGN_TYPES)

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
        from spdoe.studies.design_block import DESIGN_TYPES

        keys = DESIGN_TYPES[self.type].keys
        for name in sorted(self.model_dump(exclude={*self.common, *keys}, exclude_defaults=True)):
            takes = ", ".join(keys) or "no other key"
            raise MistakeAt(name, f"does not apply to {self.type}, which takes {takes}. Remove it.")
        if len(self.center or ()) > 1 and self.type != "central-composite":
            raise MistakeAt("center", "should be one number. Only a composite plan takes two.")
        return self
