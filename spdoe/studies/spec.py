"""The keys that the study files of all commands share."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.evaluation.populations import PLASMODE, POPULATIONS
from spdoe.execution.store import PREDICTIONS_MB
from spdoe.inputs.document import as_yaml
from spdoe.inputs.keys import TableBlock
from spdoe.inputs.schema import Block, MistakeAt, Text, Texts, check_field, choose

MAX_FITS = 10_000_000
#: The words that switch off what spdoe would choose by itself. The key is then set, and is None.
_SWITCHED_OFF = {"group": "none", "split": "random"}


class SplitBlock(Block):
    time: Text | None = None
    leave_out: Text | None = None

    @model_validator(mode="after")
    def _one_column(self) -> Self:
        if (self.time is None) == (self.leave_out is None):
            raise InputError("needs either time or leave_out. Give one of the two.")
        return self


class DataBlock(TableBlock):
    #: A population's name, ``file.py:name`` or, from Python, a function.
    simulate: Any = None
    #: For a plasmode, the classifier that draws the labels.
    teacher: Any = None
    bag: Text | None = None
    #: Always an error here: a study of several tables is split into one study per table before this
    #: block is read.
    tables: Any = None
    #: A number of rows or, for a table, a share of its rows.
    test_size: float | None = Field(None, gt=0)
    #: None for a random split, a `SplitBlock` or, from Python, a scikit-learn splitter.
    split: Any = None
    positive: Any = None
    segments: Texts = ()

    @field_validator("simulate", mode="before")
    @classmethod
    def _known_population(cls, value: Any) -> Any:
        if callable(value) or (isinstance(value, str) and set(value) & set(".:")):
            return value
        try:
            return choose("population", value, [*POPULATIONS, PLASMODE])
        except InputError as error:
            raise InputError(f"{error} Or name your own: file.py:name.") from None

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
            for key in sorted(given & {"split", "test_file", "bag"}):
                raise MistakeAt(key, "does not apply to a plasmode. Remove it.")
        elif "teacher" in given:
            raise MistakeAt(
                "teacher", "applies only to simulate: plasmode. Add that, or remove it."
            )
        if len(given & {"simulate", "file", "dataset", "frame"}) != 1:
            raise InputError("needs exactly one of file, dataset and simulate. Give one.")
        for key in (
            sorted(given - {"simulate", "test_size", "positive"}) if "simulate" in given else ()
        ):
            raise MistakeAt(key, "applies to a table, not to simulated data. Remove it.")
        for key in sorted(given & {"test_size", "split"}) if "test_file" in given else ():
            raise MistakeAt(key, "does not apply with a test_file. Remove it.")
        if {"split", "test_size"} <= given and not getattr(self.split, "time", None):
            raise MistakeAt("test_size", "does not apply to this split. Remove it.")
        return self


class StudySpec(Block):
    title: Text | None = Field(None, max_length=200)
    seed: int = Field(0, ge=0, lt=2**63)

    def overridden(self, **options: Any) -> Self:
        """Let options override some keys. None leaves a key as it is."""
        changes = {k: check_field(type(self), k, v) for k, v in options.items() if v is not None}
        return self.model_copy(update=changes)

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
        return {key: plain[key] for key in type(self).model_fields if key in plain}


class ScoringKeys(Block):
    """The keys on how to measure. `measure_block` checks them, once the classes are known."""

    measures: Any = None
    threshold: Any = None
    costs: Any = None


class EvaluationSpec(ScoringKeys, StudySpec):
    """The keys of the commands that fit classifiers to rows and measure them."""

    data: DataBlock
    #: The largest number of rows to use. A larger table is sampled.
    sample: int | None = Field(None, ge=100)
    #: The limit on stored predictions, in megabytes.
    keep_predictions: float = Field(PREDICTIONS_MB, ge=0)


#: The command-line options that override keys under ``data``, and not top-level keys.
DATA_OPTIONS = ("positive", "segments")


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """Turn keys into command-line arguments. A Python object is shown by the name of its type."""

    def spelled(value: Any) -> str:
        plain = isinstance(value, str | int | float | PathLike)
        return str(value) if plain else as_yaml([value], inline=True)[1:-1]

    return [
        word
        for key, value in options.items()
        for item in (value if isinstance(value, list | tuple) else [value])
        if item is not None
        for word in (f"--{key.replace('_', '-')}", spelled(item))
    ]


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
    return {key: keys[key] for key in first if key in keys} | keys
