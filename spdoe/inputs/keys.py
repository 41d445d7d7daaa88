"""The keys that name a table and say how to read it.

`--help` imports this module, so it imports numpy and pandas only when it checks a value.
"""

from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.inputs.schema import Block, MistakeAt, Text, Texts, choose

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ","}
BUNDLED = ("iris", "wine", "breast_cancer", "digits")


class Layout(Block):
    """The keys that override what the reader would detect."""

    sheet: Text | None = None
    separator: str | None = None
    decimal: Literal["point", "comma"] | None = None
    #: With 0 the table has no header, and its columns are named 1, 2, 3 and so on.
    header_row: int | None = Field(default=None, ge=0)
    encoding: Text | None = None
    #: Further cell values that mean "missing".
    na_values: Texts = ()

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


class TableBlock(Layout):
    """The keys that name a labelled table."""

    file: PathOrFrame = None
    frame: PathOrFrame = None
    dataset: str | None = None
    test_file: PathOrFrame = None
    target: Text | None = None
    group: GroupColumn = None
    predictors: Texts = ()
    drop: Texts = ()
    categorical: Texts = ()
    numeric: Texts = ()
    #: Columns whose values are expected to be mostly unknown to a fitted model.
    new_values: Texts = ()

    @model_validator(mode="before")
    @classmethod
    def _labels_apart(cls, keys: Any) -> Any:
        """Accept a ``target`` that is an array of labels, like scikit-learn's ``y``."""
        import numpy as np

        from spdoe.inputs.table.frame import as_frame, is_frame, with_labels

        if not isinstance(keys, Mapping) or not np.ndim(keys.get("target", "")):
            return keys
        key = "file" if "file" in keys else "frame"
        if not is_frame(table := as_frame(keys.get(key))):
            return keys
        try:
            table, name = with_labels(table, keys["target"])
        except InputError as error:
            raise MistakeAt("target", str(error)) from None
        return {**keys, key: table, "target": name}

    @field_validator("dataset")
    @classmethod
    def _bundled(cls, value: str) -> str:
        return choose("dataset", value, BUNDLED)

    @model_validator(mode="after")
    def _has_a_target(self) -> Self:
        if self.target is None and not (self.file is None and self.frame is None):
            raise MistakeAt("target", "this key is required. Name the column with the classes.")
        return self


class SeriesBlock(TableBlock):
    time: Text | None = None
    sequence: Text | None = None

    @model_validator(mode="after")
    def _one_table(self) -> Self:
        for key in sorted(self.model_fields_set & {"dataset", "test_file", "group"}):
            hint = "Name the column under sequence." if key == "group" else "Remove it."
            raise MistakeAt(key, f"does not apply to a series. {hint}")
        if (self.file is None) == (self.frame is None):
            raise InputError("needs a file. Name the table with the series.")
        return self


class MembershipBlock(Layout):
    target: Text
    kind: Literal["probability", "score"] = "probability"
    prefix: Text | None = None
    group: GroupColumn = None
    #: Numeric columns to draw the memberships against.
    influence: Texts = ()
    positive: Any = None
    segments: Texts = ()
