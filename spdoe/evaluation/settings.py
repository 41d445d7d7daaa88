"""A setting: a condition of the data that a study can fix or vary."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from spdoe.errors import InputError
from spdoe.inputs.schema import checker

#: The value of every setting in one run.
Values = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Setting:
    name: str
    default: Any
    #: The type of its values, as pydantic reads it.
    kind: Any
    description: str
    #: Whether a larger value always means a more severe fault.
    graded: bool = True
    #: What a message calls it, if not by its name.
    title: str = ""

    def check(self, value: Any) -> Any:
        """Return the value converted to the setting's type, or raise an `InputError`."""
        return checker(self.title or self.name, self.kind)(value)


def between(low: float, high: float | None = None, kind: type = float) -> Any:
    return Annotated[kind, Field(ge=low, le=high)]


def size(value: Any) -> int | float | str:
    """Read a count of rows, a share of them, or "all"."""
    if str(value).casefold() == "all":
        return "all"
    if isinstance(value, Real) and not isinstance(value, bool):
        if 0 < (number := float(value)) <= 1:
            return number if number < 1 else "all"
        if number > 1 and number.is_integer():
            return int(number)
    raise InputError(
        f"should be a count of rows, a share between 0 and 1, or all, not {value!r:.40}. Write "
        "decimals with a point, and thousands without a separator."
    )


def word_or_number(word: str, least: float, kind: type) -> Any:
    def check(value: Any) -> Any:
        if value is None or str(value).casefold() in (word, "none"):
            return word
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else -1
        if not least <= number < 1e9 or kind(number) != number:
            whole = "whole " if kind is int else ""
            raise InputError(
                f"should be {word} or a {whole}number from {least}, not {value!r:.40}."
            )
        return kind(number)

    return Annotated[kind | str, BeforeValidator(check)]


def defaults(settings: Mapping[str, Setting]) -> dict[str, Any]:
    return {name: setting.default for name, setting in settings.items()}


def changed(values: Values, settings: Mapping[str, Setting]) -> dict[str, Any]:
    """Return the values that differ from their defaults.

    A cache key holds only these values, so adding a setting to the package does not change it.
    """
    return {name: value for name, value in values.items() if value != settings[name].default}
