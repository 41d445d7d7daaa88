"""The keys that the study files of all commands share.

`--help` imports every module of keys, so those import the rest of spdoe only to check a value.
"""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import field_validator, model_validator

from spdoe.errors import InputError
from spdoe.inputs.keys import ClassKeys, TableBlock
from spdoe.inputs.schema import Block, MistakeAt, Text, choose, key

MAX_FITS = 10_000_000
#: The words that switch off what spdoe would choose by itself. The key is then set, and is None.
_SWITCHED_OFF = {"group": "none", "split": "random"}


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
        from spdoe.evaluation.populations import PLASMODE, POPULATIONS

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
        if self.simulate == "plasmode":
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
        for name in (
            sorted(given - {"simulate", "test_size", "positive"}) if "simulate" in given else ()
        ):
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
        "The cost of each kind of error, such as false_negative=10,false_positive=1.",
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
    keep_predictions: float = key(250, "How many megabytes of predictions the folder keeps.", ge=0)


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
