"""Word a built-in kind of fault at one of its levels."""

from typing import Any

from spdoe.evaluation.faults.kinds import Kind

_FOLD = {10: "tenfold", 100: "hundredfold", 1000: "thousandfold"}


def spelled(level: Any) -> str:
    """Write a level as a sentence has it."""
    return f"“{level}”" if isinstance(level, str) else f"{level:,.12g}".replace("-", "−")


def _amount(kind: Kind, level: float) -> str:
    return f"{spelled(abs(level))} standard deviation{'s' * (abs(level) != 1)}"


def _divisor(level: float) -> float | None:
    """Return what a multiplier below 1 divides by, if that is a whole number."""
    return round(1 / level) if 0 < level < 1 and round(1 / level, 6).is_integer() else None


def noun_at(kind: Kind, columns: str, level: Any) -> str:
    """Return a noun phrase such as "tenfold values in temp". It leaves out a share of the rows."""
    match kind.name:
        case "scale" if level in _FOLD:
            return f"{_FOLD[level]} values in {columns}"
        case "scale" if divisor := _divisor(level):
            return f"values {spelled(divisor)} times too small in {columns}"
        case "scale":
            return f"values multiplied by {spelled(level)} in {columns}"
        case "shift":
            way = "an upward" if level > 0 else "a downward"
            return f"{way} shift of {_amount(kind, level)} in {columns}"
        case "noise":
            return f"noise of {_amount(kind, level)} in {columns}"
    return kind.noun.replace("{}", columns)


def condition_at(kind: Kind, columns: str, level: Any) -> str:
    """Return a clause such as "temp is 10 times too large". It leaves out a share of the rows."""
    match kind.name:
        case "scale" if level > 1:
            return f"{columns} is {spelled(level)} times too large"
        case "scale" if divisor := _divisor(level):
            return f"{columns} is {spelled(divisor)} times too small"
        case "scale":
            return f"{columns} is multiplied by {spelled(level)}"
        case "shift":
            return f"{columns} is {_amount(kind, level)} too {'high' if level > 0 else 'low'}"
        case "noise":
            return f"{columns} has noise of {_amount(kind, level)}"
    return kind.clause.replace("{}", columns)
