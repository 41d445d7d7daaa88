"""Word a fault at one of its levels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from spdoe.evaluation.faults.aim import Aim
from spdoe.evaluation.faults.kinds import Kind
from spdoe.inputs.names import set_off

UNIT_NAMES = {"deviations": "standard deviation", "hours": "hour", "rows": "row"}
_FOLD = {10: "tenfold", 100: "hundredfold", 1000: "thousandfold"}
_STAGES = {"train": " in training", "both": " in training and test"}
#: The pairs of levels that only switch a fault off and on.
_OFF, _ON = ("0", "0.0", "false", "none", "off", "no"), ("1", "1.0", "true", "on", "yes")


@dataclass(frozen=True)
class Words:
    """What is needed to say that a fault occurs, beside its kind and its aim."""

    #: The columns or the class.
    subject: str
    stage: str = "test"
    #: For a study's factor: its name, and its keys as the study gives them.
    factor: str = ""
    where: Mapping[str, Any] = field(default_factory=dict)
    says: str | None = None
    levels: tuple[Any, ...] = ()

    @property
    def is_a_switch(self) -> bool:
        words = [str(level).casefold() for level in self.levels]
        return len(words) == 2 and words[0] in _OFF and words[1] in _ON

    def condition(self, kind: Kind, aim: Aim, level: Any) -> str:
        """Return a clause that has the fault's level and the rows that it hits."""
        share = aim.share * (level if kind.unit == "share" and kind.name != "prior" else 1)
        at_level = f" at the level {spelled(level)}"
        if self.says is not None:
            clause = self.says.strip().replace("{level}", _plainly(level))
            if "{level}" in self.says:
                share = aim.share
            elif len(self.levels) > 2 and kind.unit != "share":
                clause += f" ({at_level.strip()})"
        elif kind.neutral is None:
            clause = f"the fault “{self.factor}” occurs{'' if self.is_a_switch else at_level}"
        elif level == kind.neutral:
            return _clause("{} is unchanged", aim, self.subject)
        else:
            clause = clause_at(kind, aim, self.subject, level)
        rows = "its rows" if kind.suits is None and self.says is None else "the rows"
        if share < 1:
            clause += f" in {percent(share)} of {rows}"
        if self.where:
            clause += " where " + " and ".join(_selected(*entry) for entry in self.where.items())
        return clause + _STAGES.get(self.stage, "")


def _selected(column: str, wanted: Any) -> str:
    """Word one entry of ``where``."""
    values = list(wanted) if isinstance(wanted, list | tuple) else [wanted]
    texts = ["missing" if value is None else _plainly(value) for value in values]
    if len(texts) == 2 and all(text.lstrip("−")[:1].isdigit() for text in texts):
        return f"{set_off(column)} is from {texts[0]} to {texts[1]}"
    return f"{set_off(column)} is {' or '.join(texts)}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _plainly(level: Any) -> str:
    is_number = isinstance(level, int | float) and not isinstance(level, bool)
    return f"{level:.12g}".replace("-", "−") if is_number else str(level)


def spelled(level: Any) -> str:
    """Write a level as a sentence has it."""
    return f"“{level}”" if isinstance(level, str) else _plainly(level)


def _amount(kind: Kind, level: float) -> str:
    return f"{abs(level):.4g} {UNIT_NAMES[kind.unit]}{'s' * (abs(level) != 1)}"


def _divisor(level: float) -> float | None:
    """Return what a multiplier below 1 divides by, if that is a whole number."""
    return round(1 / level) if 0 < level < 1 and round(1 / level, 6).is_integer() else None


def _respelling(aim: Aim, level: str) -> str:
    """Return "upper", "lower" or "space", or "another letter" if the columns differ in that."""
    ways = {traits.respelling(level) for traits in aim.traits.values()}
    return ways.pop() if len(ways) == 1 else "another letter"


def _all_are(aim: Aim, sort: str) -> bool:
    return {traits.sort for traits in aim.traits.values()} == {sort}


def _as_code(aim: Aim, level: Any) -> str:
    """Write a code, which among true and false is one of those."""
    truths = all(traits.coded and traits.sort == "flag" for traits in aim.traits.values())
    return {0: "false", 1: "true"}.get(level, spelled(level)) if truths else spelled(level)


def noun_at(kind: Kind, aim: Aim, columns: str, level: Any) -> str:
    """Return a noun phrase such as "tenfold values in temp". It leaves out a share of the rows."""
    match kind.name:
        case "scale" if level in _FOLD:
            what = f"{_FOLD[level]} values"
        case "scale" if divisor := _divisor(level):
            what = f"values {spelled(divisor)} times too small"
        case "scale":
            what = f"values multiplied by {spelled(level)}"
        case "shift" if kind.unit == "hours":
            what = f"times {_amount(kind, level)} too {'late' if level > 0 else 'early'}"
        case "shift":
            what = f"{'an upward' if level > 0 else 'a downward'} shift of {_amount(kind, level)}"
        case "noise":
            what = f"noise of {_amount(kind, level)}"
        case "stale":
            what = f"values from {_amount(kind, level)} earlier"
        case "sentinel":
            code = _as_code(aim, level)
            what = f"the {'code' if code == spelled(level) else 'value'} {code}"
        case "fill":
            what = f"gaps filled with {_as_code(aim, level)}"
        case "respell":
            way = _respelling(aim, level)
            what = "a trailing space" if way == "space" else f"{way} case"
        case "swap-categories" if _all_are(aim, "flag"):
            what = "inverted values"
        case "new-category" if _all_are(aim, "id"):
            what = "an unseen value"
        case "swap-columns":
            return f"a swap of {columns}"
        case _:
            return kind.noun.replace("{}", columns)
    return f"{what} in {columns}"


def clause_at(kind: Kind, aim: Aim, columns: str, level: Any, *, rough: bool = False) -> str:
    """Return a clause such as "temp is 10 times too large". It leaves out a share of the rows."""
    about = "about " * rough
    match kind.name:
        case "scale" if level > 1:
            rest = f"is {about}{level:.4g} times too large"
        case "scale" if divisor := _divisor(level):
            rest = f"is {about}{spelled(divisor)} times too small"
        case "scale":
            rest = f"is multiplied by {about}{spelled(float(f'{level:.4g}'))}"
        case "shift":
            up, down = ("late", "early") if kind.unit == "hours" else ("high", "low")
            rest = f"is {about}{_amount(kind, level)} too {up if level > 0 else down}"
        case "noise":
            rest = f"has noise of {about}{_amount(kind, level)}"
        case "stale":
            rest = f"is stale by {_amount(kind, level)}"
        case "sentinel":
            rest = f"is {_as_code(aim, level)}"
        case "fill":
            rest = f"is {_as_code(aim, level)} instead of missing"
        case "respell":
            way = _respelling(aim, level)
            rest = "has a trailing space" if way == "space" else f"is in {way} case"
        case "swap-categories" if _all_are(aim, "flag"):
            rest = "is inverted"
        case "new-category" if _all_are(aim, "id"):
            rest = "has an unseen value"
        case "stuck" if aim.value:
            rest = f"is stuck at {spelled(next(iter(aim.value.values())))}"
        case "prior":
            rest = f"has {percent(level)} of the rows"
        case _:
            return _clause(kind.clause, aim, columns)
    return _clause(f"{{}} {rest}", aim, columns)


def _clause(template: str, aim: Aim, subject: str) -> str:
    """Put the subject into a clause, whose verb then agrees with the number of columns."""
    if len(aim.columns) > 1:
        template = template.replace("{} is ", "{} are ").replace("{} has ", "{} have ")
    return template.replace("{}", subject, 1)
