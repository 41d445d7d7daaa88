"""The keys that name a table and say how to read it.

`--help` imports this module, so it imports numpy and pandas only when it checks a value.
"""

from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.inputs.schema import Block, MistakeAt, Text, Texts, choose, key

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ","}
BUNDLED = ("iris", "wine", "breast_cancer", "digits")


class Layout(Block):
    """The keys that override what the reader would detect."""

    sheet: Text | None = key(None, "The sheet to read from an xlsx workbook.", flag="NAME")
    separator: str | None = key(
        None,
        "The column separator: comma, semicolon, tab, bar or space.",
        flag="WORD",
        usual="detected",
    )
    decimal: Literal["point", "comma"] | None = key(
        None, "The decimal mark: point or comma.", flag="WORD", usual="detected"
    )
    header_row: int | None = key(
        None,
        "The row with the column names. With 0 there is none, and the columns are numbered.",
        flag="N",
        usual="detected",
        ge=0,
    )
    encoding: Text | None = key(
        None,
        "The file's encoding, such as cp1250, if it is not UTF-8 or Windows-1252.",
        flag="NAME",
    )
    na_values: Texts = key((), "Further values that mean missing, such as -99.", flag="VALUE...")

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str) -> str:
        character = (SEPARATORS | {"space": " ", r"\t": "\t"}).get(value.casefold(), value)
        if len(character) != 1 or character in '"\r\n':
            raise InputError("should be comma, semicolon, tab, bar, space or a single character.")
        return character

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except (LookupError, ValueError):
            raise InputError("should name an encoding, such as cp1250 or shift_jis.") from None
        return value

    @field_validator("decimal", mode="before")
    @classmethod
    def _mark_or_word(cls, value: Any) -> Any:
        return {".": "point", ",": "comma"}.get(str(value), str(value).casefold())


def _path_or_frame(value: Any) -> Any:
    from spdoe.inputs.table.frame import as_frame, is_frame

    if not (is_frame(value := as_frame(value)) or isinstance(value, str | PathLike)):
        raise InputError("should be the path of a file or, from Python, a DataFrame or an array.")
    return value if is_frame(value) else str(value)


PathOrFrame = Annotated[Any, AfterValidator(_path_or_frame)]
#: With the word none, the key is set and has no column, so spdoe looks for no groups either.
GroupColumn = Annotated[
    Text | None, AfterValidator(lambda name: None if str(name).casefold() == "none" else name)
]


class GroupedTable(Layout):
    group: GroupColumn = key(
        None,
        "A column whose rows of one value belong together, such as a patient's, or none.",
        flag="COLUMN",
        usual="detected",
    )


TARGET_REQUIRED = "this key is required. Name the column with the classes."


class TableBlock(GroupedTable):
    """The keys that name a table and its labels."""

    file: PathOrFrame = key(None, "The table's file or, from Python, a DataFrame or an array.")
    frame: PathOrFrame = None
    dataset: str | None = key(None, f"A bundled table: {', '.join(BUNDLED)}.")
    test_file: PathOrFrame = key(
        None, "Test on this table instead of splitting the rows.", flag="FILE"
    )
    target: Text | None = key(None, "The column of class labels.", flag="COLUMN")
    predictors: Texts = key((), "The only columns to use.", usual="all")
    drop: Texts = key((), "Columns to leave out.", flag="COLUMN...")
    categorical: Texts = key((), "Columns to read as categories.", flag="COLUMN...")
    numeric: Texts = key((), "Columns to read as numbers.", flag="COLUMN...")
    new_values: Texts = key(
        (), "Columns in which a fitted model is expected not to know most values.", flag="COLUMN..."
    )

    @model_validator(mode="before")
    @classmethod
    def _labels_apart(cls, keys: Any) -> Any:
        """Accept a ``target`` that is an array of labels, like scikit-learn's ``y``."""
        import numpy as np

        from spdoe.inputs.table.frame import as_frame, is_frame, with_labels

        if not isinstance(keys, Mapping) or not np.ndim(keys.get("target", "")):
            return keys
        name = "file" if "file" in keys else "frame"
        if not is_frame(table := as_frame(keys.get(name))):
            return keys
        try:
            table, target = with_labels(table, keys["target"])
        except InputError as error:
            raise MistakeAt("target", str(error)) from None
        return {**keys, name: table, "target": target}

    @field_validator("dataset")
    @classmethod
    def _bundled(cls, value: str) -> str:
        return choose("dataset", value, BUNDLED)

    @property
    def label_column(self) -> str | None:
        """The column of class labels, or None if the table has none."""
        return self.target or ("class" if self.dataset else None)

    @property
    def lacks_a_target(self) -> bool:
        return self.target is None and not (self.file is None and self.frame is None)


class SeriesBlock(TableBlock):
    time: Text | None = key(None, "The column of times.", flag="COLUMN", usual="the rows' order")
    sequence: Text | None = key(None, "The column that tells several series apart.", flag="COLUMN")

    @model_validator(mode="after")
    def _one_table(self) -> Self:
        if self.lacks_a_target:
            raise MistakeAt("target", TARGET_REQUIRED)
        for name in sorted(self.model_fields_set & {"dataset", "test_file", "group"}):
            hint = "Name the column under sequence." if name == "group" else "Remove it."
            raise MistakeAt(name, f"does not apply to a series. {hint}")
        if (self.file is None) == (self.frame is None):
            raise InputError("needs a file. Name the table with the series.")
        return self


class ClassKeys(Block):
    """The keys that pick out a class and groups of rows for the measures."""

    positive: Any = key(
        None,
        "Which of two classes is the positive one.",
        flag="CLASS",
        usual="1, true, yes or the like, or else the clearly rarer",
    )
    segments: Texts = key(
        (), "Also report the results for each value of these columns.", flag="COLUMNS..."
    )


class MembershipBlock(ClassKeys, GroupedTable):
    target: Text
    kind: Literal["probability", "score"] = key(
        "probability", "What the columns hold: probability, or score for raw scores.", flag="WORD"
    )
    prefix: Text | None = key(
        None, "The prefix of the columns to use, if a file has several sets of them.", flag="TEXT"
    )
    influence: Texts = key((), "Predictors to plot the probabilities against.", flag="COLUMN...")
