"""Read a run sheet in which the experimenter has filled in the results."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spdoe.design.factors import Factor
from spdoe.design.plans import MAX_RUNS
from spdoe.errors import InputError, SpdoeWarning, unknown
from spdoe.inputs.keys import Layout
from spdoe.inputs.table import Table, read_table
from spdoe.inputs.table.cells import as_number, as_text, loose, truncate_list, unused_na_values
from spdoe.inputs.table.numbers import read_durations, read_numbers

RUN_ORDER, STD_ORDER = "run_order", "std_order"
_REMEDY = "Correct or empty the cell, or list the value under na_values if it means missing."
_OUTCOMES = (
    ("pass", "fail"),
    ("passed", "failed"),
    ("yes", "no"),
    ("true", "false"),
    ("success", "failure"),
)


@dataclass(frozen=True)
class Sheet:
    name: str
    #: Each run's row in the file.
    rows: tuple[int | str, ...]
    runs: tuple[tuple[Any, ...], ...]
    #: None where a value is missing.
    responses: dict[str, tuple[float | None, ...]]
    blocks: tuple[str, ...] | None
    #: Each run's position in the run order, if the sheet gives it for every run.
    order: tuple[float, ...] | None
    #: The columns that are not used, as text.
    others: dict[str, tuple[str, ...]]
    notes: tuple[str, ...]

    def values(self, response: str) -> np.ndarray:
        return np.array(self.responses[response], dtype=float)

    def take(self, positions: np.ndarray) -> "Sheet":
        def pick(values: Any) -> Any:
            return values and tuple(values[i] for i in positions)

        responses, others = (
            {name: pick(values) for name, values in part.items()}
            for part in (self.responses, self.others)
        )
        rows, runs, blocks, order = map(pick, (self.rows, self.runs, self.blocks, self.order))
        return Sheet(self.name, rows, runs, responses, blocks, order, others, self.notes)


def read_sheet(
    source: Any,
    layout: Layout,
    factors: Sequence[Factor],
    responses: Sequence[str],
    block: str | None,
    *,
    block_needed: bool,
) -> Sheet:
    """Read the settings actually used, and the results. A row without results may lack settings."""
    table = read_table(source, layout, [*(factor.name for factor in factors), *responses])
    if len(table.rows) > MAX_RUNS:
        raise InputError(
            f"{table.name}: it has {len(table.rows):,} runs; the limit is {MAX_RUNS:,}."
        )
    if not block_needed and loose(block) not in map(loose, table.columns):
        block = None
    wanted = [*(factor.name for factor in factors), *responses, *filter(None, [block])]
    column_of = {name: _find(table, name) for name in wanted}
    if len(set(column_of.values())) < len(column_of):
        raise InputError(f"{table.name}: two of the plan's names mean one column. Rename one.")
    numeric = [column_of[f.name] for f in factors if f.numeric]
    numeric += [column_of[name] for name in responses]
    worded = {
        column_of[name]: pair for name in responses if (pair := _outcomes(table, column_of[name]))
    }
    timed = read_durations(table, [name for name in numeric if name not in worded])
    plain = [name for name in numeric if name not in timed and name not in worded]
    numbers = read_numbers(table, plain, plain, _REMEDY)[0] | timed
    notes = [f"the durations in '{name}' are read as seconds, 1:30 as 90" for name in timed]
    for name, (yes, no) in worded.items():
        meanings = {yes: 1.0, no: 0.0, "": np.nan}
        numbers[name] = np.array([meanings[loose(text)] for text in table.text_with_gaps(name)])
        notes.append(f"'{name}' is read as 1 for {yes} and 0 for {no}")
    in_units = {column_of[f.name]: f for f in factors if f.numeric}
    for name in numeric:
        numbers[name], note = _in_the_plans_units(table, name, numbers[name], in_units.get(name))
        notes += [note] if note else []
    for text in unused_na_values([table]):
        warnings.warn(text, SpdoeWarning, stacklevel=2)
        notes.append(f"{text[0].lower()}{text[1:]}".rpartition(". ")[0])
    results = np.reshape([numbers[column_of[name]] for name in responses], (-1, len(table.rows))).T
    measured = np.logical_or(~np.isnan(results).all(axis=1), not responses)

    columns = [_settings(table, column_of[f.name], f, numbers, measured) for f in factors]
    kept = np.flatnonzero([None not in run for run in zip(*columns, strict=True)])
    blocks = None
    if block:
        labels = table.text(column_of[block])
        _require(table, column_of[block], (labels == "") & measured, "the block is missing.")
        blocks = tuple(one_spelling(labels[kept]))
    unused = [name for name in table.columns if name not in column_of.values()]
    order = _order(table.take(kept), unused)
    return Sheet(
        Path(table.name).name,
        tuple(row if type(row) is int else str(row) for row in table.rows[kept].tolist()),
        tuple(tuple(column[i] for column in columns) for i in kept),
        {
            name: tuple(None if y != y else y for y in column.tolist())
            for name, column in zip(responses, results[kept].T, strict=True)
        },
        blocks,
        order,
        {name: tuple(table.text(name)[kept]) for name in unused},
        (*table.notes, *notes),
    )


def _find(table: Table, name: str) -> str:
    """Find a column. A name that looks like a formula may have been written with a leading '."""
    spelled = f"'{name}" if f"'{name}" in table.columns else name
    if loose(spelled) not in map(loose, table.columns):
        raise InputError(
            f"{table.name}: the plan names '{name}', but the sheet has no such column; it has "
            f"{truncate_list(map(repr, table.columns), 20)}. Spell them alike."
        )
    return table.find(spelled)


def _outcomes(table: Table, column: str) -> tuple[str, str] | None:
    """Return the words for success and for failure, if a column has nothing else."""
    words = {loose(text) for text in table.text_with_gaps(column)} - {""}
    return next((pair for pair in _OUTCOMES if words and words <= set(pair)), None)


def _in_the_plans_units(
    table: Table, column: str, values: np.ndarray, factor: Factor | None
) -> tuple[np.ndarray, str]:
    """Return a column's numbers and a note. Refuse settings wholly outside the factor's range."""
    known = values[~np.isnan(values)]
    if factor is not None and len(known):
        low, high = min(factor.levels), max(factor.levels)

        def overlaps(scale: float) -> bool:
            return bool(known.min() * scale <= high and known.max() * scale >= low)

        has_percent = any(text.endswith("%") for text in table.text(column))
        if factor.unit.strip() == "%" and overlaps(100) and (has_percent or not overlaps(1)):
            return (values * 100).round(10), f"the shares in '{column}' are read as per cents"
        if not overlaps(1):
            raise InputError(
                f"{table.name}: every '{column}' lies outside its levels: the sheet has "
                f"{known.min():g} to {known.max():g}, and the plan {low:g} to {high:g}. Give both "
                "in one unit; a cell that shows 5% holds 0.05."
            )
    if any(text.endswith("%") for text in table.text(column)):
        return values, f"the per cents in '{column}' are read as shares, 5% as 0.05"
    return values, ""


def _require(table: Table, column: str, lacking: np.ndarray, problem: str) -> None:
    if lacking.any():
        remedy = "Fill it in, or delete the row if it is no run."
        raise table.error(int(lacking.argmax()), column, f"{problem} {remedy}")


def _settings(
    table: Table, column: str, factor: Factor, numbers: dict[str, np.ndarray], measured: np.ndarray
) -> list[Any]:
    if factor.numeric:
        values = numbers[column]
        _require(table, column, np.isnan(values) & measured, "the setting is missing.")
        if factor.log and (values <= 0).any():
            at = int((values <= 0).argmax())
            raise table.error(at, column, "a factor with scale: log must be above 0. Correct it.")
        return [None if x != x else int(x) if x.is_integer() else x for x in values.tolist()]
    texts = table.text(column)
    _require(table, column, (texts == "") & measured, "the setting is missing.")
    levels = {text: level_of(factor, text) for text in set(texts)}
    for at, text in enumerate(texts):
        if levels[text] is None and measured[at]:
            raise table.error(at, column, unknown("level", text, list(map(str, factor.levels))))
    return [levels[text] for text in texts]


def level_of(factor: Factor, text: str) -> str | None:
    """Return the category that a text means, whatever its letter case or decimal mark."""
    for same in (str, loose, _meaning):
        alike = [
            x for x in factor.levels if same(str(x)) in (same(text), same(text.removeprefix("'")))
        ]
        if len(alike) == 1:
            return alike[0]
    return None


def _meaning(text: str) -> str | float:
    return as_number(text) if np.isfinite(as_number(text)) else loose(text)


def one_spelling(labels: Iterable[str]) -> list[str]:
    first: dict[str | float, str] = {}
    return [first.setdefault(_meaning(label), label) for label in labels]


def _order(table: Table, unused: list[str]) -> tuple[float, ...] | None:
    names = [n for n in unused if loose(n).replace("_", "").replace(" ", "") == "runorder"]
    if not names:
        return None
    order = [as_number(text) for text in table.text(names[0])]
    return tuple(order) if np.isfinite(order).all() else None


def points_in(settings: Mapping[str, Any] | pd.DataFrame) -> list[Mapping[str, Any]]:
    """Return each point at which a user asks for a prediction."""
    points = settings.to_dict("records") if isinstance(settings, pd.DataFrame) else [settings]
    if not points:
        raise InputError("there are no settings to predict at. Give at least one row.")
    return points


def setting_of(factor: Factor, values: Mapping[str, Any]) -> Any:
    """Return a factor's setting among those that a user gave."""
    if factor.name not in values:
        raise InputError(f"there is no setting for '{factor.name}'. Give one for every factor.")
    value = values[factor.name]
    if not factor.numeric:
        if (level := level_of(factor, str(value) if value is None else as_text(value))) is None:
            raise InputError(
                unknown(f"level of {factor.name}", value, list(map(str, factor.levels)))
            )
        return level
    if checked_number(factor.name, value) <= 0 and factor.log:
        raise InputError(f"'{factor.name}' has a log scale, and must be above 0.")
    return checked_number(factor.name, value)


def checked_number(name: str, value: Any) -> float:
    if (
        type(value) is bool
        or not isinstance(value, int | float | np.number)
        or not -1e100 < float(value) < 1e100
    ):
        raise InputError(f"'{name}' should be a number with a decimal point, not {value!r:.60}.")
    return float(value)
