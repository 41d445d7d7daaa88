"""The data checks that a study's tolerated shares imply, as a table and as Great Expectations."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pandas as pd

SUITE_FILE = "expectations.json"
_COLUMNS = (
    "column", "check", "clean", "alarm_low", "alarm_high", "fault_low", "fault_high", "value",
    "range_low", "range_high", "batch_rows",
)  # fmt: skip
#: The expectations that hold for the values that a statistic does not count, and for those that it
#: does. Each comes with the name of its argument for the statistic's values.
_EXPECTATIONS = {
    "missing": (("not_be_null", ""), ("be_null", "")),
    "equal to": (("not_be_in_set", "value_set"), ("be_in_set", "value_set")),
    "unknown category": (("be_in_set", "value_set"),),
    "outside a range": (("be_between", "min_value max_value"),),
    "below": (("be_between", "min_value"), ("be_between", "max_value")),
    "above": (("be_between", "max_value"), ("be_between", "min_value")),
}
Kind = Literal[
    "missing", "equal to", "unknown category", "outside a range", "below", "above", "median"
]


@dataclass(frozen=True)
class Statistic:
    """A column's median, its share of missing values, or a share of the values that it has."""

    column: str
    #: The column's label in the user's frame, which may have spaces around it.
    label: str
    kind: Kind
    #: The value that is compared with, the known categories, or the ends of the range.
    values: tuple[Any, ...] = ()

    @property
    def value(self) -> Any:
        return self.values[0] if self.kind in ("equal to", "below", "above") else None

    @property
    def name(self) -> str:
        return self.kind if self.value is None else f"{self.kind} {self.value}"


@dataclass(frozen=True)
class Alarm:
    """What a statistic is on clean data, and once one fault has reached its tolerated share."""

    statistic: Statistic
    clean: float
    at: float
    is_high: bool
    #: The name of the fault.
    fault: str


@dataclass(frozen=True)
class Limit:
    """The tightest alarms of one statistic."""

    statistic: Statistic
    clean: float
    low: Alarm | None = None
    high: Alarm | None = None


@dataclass(frozen=True)
class Limits:
    #: The fewest rows of a batch for which sampling error is allowed for.
    batch_rows: int
    #: By the probe's position, the most harmful first. A fault that no check sees has no alarm.
    alarms: Mapping[int, Alarm] = field(default_factory=dict)

    def tightest(self) -> dict[Statistic, Limit]:
        """Return a limit for each statistic, starting with that for the most harmful fault."""
        found: dict[Statistic, Limit] = {}
        for alarm in self.alarms.values():
            limit = found.get(alarm.statistic, Limit(alarm.statistic, alarm.clean))
            if alarm.is_high and (limit.high is None or alarm.at < limit.high.at):
                limit = replace(limit, high=alarm)
            elif not alarm.is_high and (limit.low is None or alarm.at > limit.low.at):
                limit = replace(limit, low=alarm)
            found[alarm.statistic] = limit
        return found

    def table(self) -> pd.DataFrame:
        rows, values = [], []
        for statistic, limit in self.tightest().items():
            alarms = limit.low, limit.high
            ends = statistic.values if statistic.kind == "outside a range" else (None, None)
            values.append(statistic.value)
            rows.append((
                statistic.column, statistic.name, limit.clean, *(a and a.at for a in alarms),
                *(a.fault if a else "" for a in alarms), None, *ends, self.batch_rows,
            ))  # fmt: skip
        numbers = dict.fromkeys(("alarm_low", "alarm_high", "range_low", "range_high"), float)
        table = pd.DataFrame(rows, columns=_COLUMNS).astype(numbers)
        return table.assign(value=pd.Series(values, dtype=object))

    def suite(self, name: str) -> str:
        """Return the JSON of a suite for Great Expectations 1.x."""
        expectations = [each for limit in self.tightest().values() for each in _expected(limit)]
        suite = {
            "name": name,
            "expectations": expectations,
            "meta": {"batch_rows": self.batch_rows},
        }
        return json.dumps(suite, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _expected(limit: Limit) -> Iterator[dict[str, Any]]:
    """Yield an expectation for each alarm of a limit."""
    statistic = limit.statistic
    for alarm in filter(None, (limit.low, limit.high)):
        kwargs: dict[str, Any]
        if statistic.kind == "median":
            kind = "expect_column_median_to_be_between"
            kwargs = {"max_value" if alarm.is_high else "min_value": alarm.at}
        else:
            verb, names = _EXPECTATIONS[statistic.kind][not alarm.is_high]
            kind = f"expect_column_values_to_{verb}"
            kwargs = _arguments(names.split(), statistic.values, is_strict=not alarm.is_high)
            kwargs["mostly"] = 1 - alarm.at if alarm.is_high else alarm.at
        meta = {"check": statistic.name, "clean": limit.clean, "fault": alarm.fault}
        yield {"type": kind, "kwargs": {"column": statistic.label} | kwargs, "meta": meta}


def _arguments(names: list[str], values: Iterable[Any], *, is_strict: bool) -> dict[str, Any]:
    if names == ["value_set"]:
        return {"value_set": list(values)}
    strict = {f"strict_{name.removesuffix('_value')}": True for name in names if is_strict}
    return dict(zip(names, values, strict=True)) | strict
