"""Read a factor that names a kind of fault, its columns and rows, and tell whom it reaches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import FitError, InputError, unknown
from spdoe.evaluation.faults import TEST, TRAIN, Fault
from spdoe.evaluation.faults.kinds import KINDS, Aim, CleanColumn, Draws, Kind
from spdoe.evaluation.faults.own import OwnFault
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.settings import Setting, Values
from spdoe.evaluation.sources import Source, Tabular
from spdoe.evaluation.split import SIDES, Side, Split
from spdoe.execution.jobs import cache_key_of
from spdoe.inputs.document import Document, Location
from spdoe.inputs.labels import NAME_THE_TARGET, class_position, in_order, positive_class
from spdoe.inputs.names import set_off
from spdoe.inputs.schema import choose
from spdoe.inputs.table.cells import as_cell, as_number, as_text, joined_text, loose, truncate_list
from spdoe.inputs.table.numbers import read_numbers
from spdoe.inputs.times import read_times
from spdoe.robustness.spec import FaultKeys
from spdoe.simulate.streams import Streams
from spdoe.studies.model_tables import read_by, usual_table
from spdoe.studies.setup import Setup
from spdoe.studies.spec import choose_or, names_code
from spdoe.usercode.code import UserFunction

_STAGES = {"train": TRAIN, "test": TEST, "both": TRAIN | TEST}
_SUITS = {"numbers": "numeric columns", "text": "text columns", "any": "columns"}
_UNITS = {
    "share": "as a share of the rows",
    "deviations": "in standard deviations",
    "times": "as a multiplier",
    "other": "at the function's own level",
}
Condition = tuple[CleanColumn, float, float]


@dataclass(frozen=True)
class Defined:
    fault: Fault
    kind: Kind
    aim: Aim

    @property
    def setting(self) -> Setting:
        return self.fault.switches[0]


def define_fault(setup: Setup[Any], factor: str, source: Source) -> Defined:
    """Check a factor's fault against the data, and make its level a setting of the ``source``."""
    keys, document, at = setup.spec.factors[factor], setup.document, ("factors", factor)
    with document.at(*at, "fault"):
        kind, code = _find_kind(keys.fault, setup.folder)
    for key in (key for key in keys.given if key not in ("fault", "stage", *kind.keys)):
        message = f"does not apply to {kind.name}, which takes {', '.join(kind.keys)} and stage."
        raise document.error([*at, key], f"{message} Remove it.")
    with document.at(*at, "columns" if keys.columns else "fault"):
        columns = chosen_columns(keys.columns, kind, source) if kind.suits else ()
    aim = Aim(
        columns,
        {j: source.categories[j] for j in columns if j in source.categories},
        classes=_fault_classes(keys, kind, source, setup.spec.data.positive, document, at),
        where=read_where(keys.where, source, document, (*at, "where")),
    )
    if keys.depends_on is not None:
        with document.at(*at, "depends_on"):
            aim = replace(aim, depends_on=clean_numbers(keys.depends_on, source))
    if keys.value is not None:
        with document.at(*at, "value"):
            aim = replace(aim, value={j: _stuck_at(keys.value, j, source) for j in columns})
    if code is not None:
        data = source.data if isinstance(source, Tabular) else None
        source.known_faults.table = source.known_faults.table or usual_table(data).table
        named = columns if keys.columns else ()
        kind = replace(kind, change=OwnFault(kind.name, code, source.classes, source.labels, named))
    stage = keys.stage if "stage" in keys.given else kind.side
    return aimed(kind, aim, source, stage, code, tuple(keys.where))


def aimed(
    kind: Kind,
    aim: Aim,
    source: Source,
    stage: str = "test",
    code: UserFunction | None = None,
    where: tuple[str, ...] = (),
) -> Defined:
    """Build a fault of this kind for the columns and rows in ``aim``, and add it to the source.

    The name of its setting is a digest of the definition, so identical faults share their random
    draws and their stored fits.
    """
    depends_on = [] if aim.depends_on is None else [(aim.depends_on, 0, 0)]
    about = [
        [(c.position if c.numbers is None else _digest(c.numbers), *ends) for c, *ends in part]
        for part in (aim.where, depends_on)
    ]
    stream = f"{kind.name} {cache_key_of([aim.columns, aim.classes, about])[:12]}"
    identity = code and code.identity
    name = f"{stream} {cache_key_of([stage, aim.value, identity])[:12]}"
    if kind.suits is None:
        what = f"the class '{source.classes[aim.classes[0]]}'"
    elif len(aim.columns) > 3 and len(aim.columns) == len(suitable(kind, source)):
        what = f"all {_SUITS[kind.suits]}"
    else:
        what = truncate_list((set_off(source.names[j]) for j in aim.columns), 4)
    noun = kind.noun.replace("{}", what)
    rows = {"train": " in training", "both": " in training and test"}.get(stage, "")
    rows += f", restricted by {truncate_list(where)}" if where else ""
    setting = Setting(
        name,
        kind.neutral,
        kind.levels,
        f"{noun}{rows}, {_UNITS[kind.unit]}",
        graded=type(kind.neutral) is float,
        title=f"the level of {kind.name}",
    )
    sides = sorted(_STAGES[stage], reverse=True)
    fault = Fault(
        (setting,),
        _STAGES[stage],
        partial(_apply, kind, aim, sides, name, stream),
        keeps_bayes_rule=stage == "train",
        # Only mislabelling counts as redrawn in each replicate. The cost of damaging chosen columns
        # depends more on what the model learnt than on the random draw.
        drawn=kind.name == "mislabel",
        order=1 + (list(KINDS).index(kind.name) if code is None else len(KINDS)),
        noun=noun,
        whole_rows=kind.suits is None,
        own=code is not None,
    )
    source.known_faults.add(fault)
    return Defined(fault, kind, aim)


def _digest(numbers: np.ndarray) -> str:
    return sha256(np.nan_to_num(numbers, nan=np.inf).astype("<f8").tobytes()).hexdigest()


def _apply(
    kind: Kind,
    aim: Aim,
    sides: list[Side],
    setting: str,
    stream: str,
    split: Split,
    values: Values,
    streams: Streams,
) -> Split:
    for side in (side for side in sides if len(split.y(side))):
        split = kind.change(split, side, values[setting], Draws(aim, split, side, streams, stream))
    return split


def _find_kind(given: Any, folder: Path) -> tuple[Kind, UserFunction | None]:
    """Return the kind and, if it is the user's own, its code."""
    if isinstance(given, str) and not names_code(given):
        return KINDS[choose_or("fault", given, KINDS, "name your own: file.py:name")], None
    code = UserFunction.find(given, folder, "faults.py:stale")
    name = code.describe()
    # There is no neutral level: only the user's function knows which level changes nothing, so it
    # is called at every level.
    options = {"unit": "other", "levels": Any, "neutral": None, "keys": ("columns", "where")}
    return Kind(name, code, f"the fault {name}", **options), code  # type: ignore[arg-type]


def suitable(kind: Kind, source: Source) -> list[int]:
    """Return the positions of the predictors that a kind of fault can change."""

    def suits(j: int) -> bool:
        if isinstance(source, Tabular) and j in source.data.opaque:
            return kind.suits == "any"
        if j not in source.categories:
            return kind.suits != "text"
        only_two = {value.casefold() for value in source.categories[j]} == {"true", "false"}
        return kind.suits != "numbers" and not (only_two and kind.name == "new-category")

    return list(filter(suits, range(len(source.names))))


def chosen_columns(patterns: tuple[str, ...], kind: Kind | None, source: Source) -> tuple[int, ...]:
    """Return the positions of the columns that the patterns select, by default all suitable ones.

    A column named exactly must suit the kind of fault. A pattern with ``*`` selects only those of
    its matches that suit it.
    """
    able = range(len(source.names)) if kind is None else suitable(kind, source)
    wanted = "columns" if kind is None else _SUITS[kind.suits or "any"]
    applies = "" if kind is None else f"{kind.name} applies to {wanted}"
    if not able:
        raise InputError(f"{applies}, and the data have none. Remove this fault.")
    chosen: set[int] = set()
    for pattern in patterns:
        exact = [j for j, name in enumerate(source.names) if name == pattern]
        exact = exact or [j for j, name in enumerate(source.names) if loose(name) == loose(pattern)]
        if exact or "*" not in pattern:
            if len(exact) != 1:
                raise InputError(_no_predictor(pattern, source))
            if exact[0] not in able:
                content = "text" if exact[0] in source.categories else "numbers"
                content = "only true and false" if kind and kind.suits == content else content
                hint = " If they are codes, list it under categorical."
                message = f"{applies}, and '{pattern}' holds {content}. Remove it."
                raise InputError(message + (hint if content == "numbers" else ""))
            chosen |= set(exact)
            continue
        escaped = loose(pattern).replace("[", "[[]").replace("?", "[?]")
        if not (matched := {j for j in able if fnmatchcase(loose(source.names[j]), escaped)}):
            names = truncate_list((source.names[j] for j in able), 12)
            raise InputError(f"'{pattern:.40}' matches none of the {wanted}: {names}.")
        chosen |= matched
    return tuple(sorted(chosen or able))


def _no_predictor(name: str, source: Source) -> str:
    roles = {loose(c.name): c.role for c in source.table.columns} if source.table else {}
    if loose(name) in roles and loose(name) not in map(loose, source.names):
        return f"'{name}' is not a predictor ({roles[loose(name)]}), so no fault can change it."
    return unknown("column", name, source.names)


def _stuck_at(value: Any, j: int, source: Source) -> str | float:
    text = as_text(as_cell(value))
    if isinstance(value, Mapping | list | tuple) or not text:
        raise InputError("should be one number or one category.")
    if j in source.categories:
        try:
            return source.categories[j][class_position(value, source.categories[j])]
        except InputError:
            return text
    if not np.isfinite(number := as_number(text)):
        raise InputError(
            f"'{source.names[j]}' holds numbers, and {value!r:.40} is none. Write decimals with a "
            "point, or name only text columns."
        )
    return number


def _fault_classes(
    keys: FaultKeys, kind: Kind, source: Source, positive: Any, document: Document, at: Location
) -> tuple[int, ...]:
    """Return the positions of the classes that the keys ``class``, ``from`` and ``to`` name.

    With two classes these keys are optional. ``class`` defaults to the positive class. If one of
    ``from`` and ``to`` is given, the other is the remaining class; if neither is, ``from`` is the
    positive class.
    """
    names = [key for key in ("class", "from", "to") if key in kind.keys]
    given = {"class": keys.class_, "from": keys.from_, "to": keys.to}
    if names and isinstance(source, Tabular) and not source.data.labelled:
        raise document.error(at, f"{kind.name} needs the true classes. {NAME_THE_TARGET}")
    positions = {}
    for key in (key for key in names if given[key] is not None):
        with document.at(*at, key):
            positions[key] = class_position(given[key], source.classes)
    for key in (key for key in names if key not in positions):
        if len(source.classes) > 2:
            classes = truncate_list(source.classes, 12)
            raise document.error(at, f"{kind.name} needs `{key}`. Choose from: {classes}.")
        if positions:
            positions[key] = 1 - next(iter(positions.values()))
        else:
            with document.at("data", "positive"):
                chosen = positive_class(source.classes, source.example_labels, positive)
            with document.at(*at):
                positions[key] = chosen.needed_for(f"{kind.name} without `{key}`")
    if len(set(positions.values())) < len(positions):
        raise document.error([*at, "to"], "is the same class as `from`. Name another.")
    return tuple(positions[key] for key in names)


def read_where(
    where: Mapping[str, Any], source: Source, document: Document, at: Location
) -> tuple[Condition, ...]:
    conditions = []
    for name, wanted in where.items():
        with document.at(*at, name):
            values = list(wanted) if isinstance(wanted, list | tuple) else [wanted]
            if not values or any(isinstance(v, Mapping | list | tuple) for v in values):
                raise InputError("should be a value, a list of values, or a range as [low, high].")
            conditions.append(_condition(name, values, source))
    if not (conditions and isinstance(source, Tabular)):
        return tuple(conditions)
    marks = [(low <= c.numbers) & (c.numbers <= high) for c, low, high in conditions]  # type: ignore[operator]
    if not (marked := np.all(np.array(marks), axis=0)).any():
        raise document.error(at, "no row of the table meets this. Check the values.")
    return ((CleanColumn(marked.astype(float)), 1.0, 1.0),)


def clean_numbers(name: str, source: Source) -> CleanColumn:
    """Return the fault-free values of a column that can be ordered: numbers or dates."""
    if not isinstance(source, Tabular):
        return CleanColumn(position=source.names.index(choose("column", name, source.names)))
    column = source.data.by_row.tables[0].find(name)
    numbers = _times(column, [], source) if _is_date(column, source) else _numbers(column, source)
    if numbers is None:
        raise InputError(f"'{column}' holds text, which has no higher values. Use where instead.")
    return CleanColumn(numbers)


def _condition(name: str, values: list[Any], source: Source) -> Condition:
    """Read one entry of ``where``.

    Two numbers or two dates are an inclusive range. Any other list names the values to match.
    """
    if isinstance(source, Tabular):
        column = source.data.by_row.tables[0].find(name)
        if _is_date(column, source):
            times = _times(column, values, source)
            return _among(CleanColumn(times[: -len(values)]), times[-len(values) :].tolist())
        if column == source.data.by_row.target or _numbers(column, source) is None:
            cells = joined_text(source.data.by_row.tables, column, gaps=True)
            marked = np.isin(cells, [_category(value, in_order(cells)) for value in values])
            return CleanColumn(marked.astype(float)), 1, 1
    numbers = [as_number(as_text(as_cell(value))) for value in values]
    if not np.isfinite(numbers).all():
        raise InputError("this column holds numbers. Give one, or a range as [low, high].")
    return _among(clean_numbers(name, source), numbers)


def _among(column: CleanColumn, wanted: list[float]) -> Condition:
    if len(wanted) > 2 and column.numbers is not None:
        return CleanColumn(np.isin(column.numbers, wanted).astype(float)), 1, 1
    if len(wanted) > 2 or wanted[0] > wanted[-1]:
        raise InputError("a range is written as [low, high].")
    return column, wanted[0], wanted[-1]


def _category(value: Any, known: tuple[str, ...]) -> str:
    try:
        return known[class_position(value, known)]
    except InputError:
        raise InputError(unknown("value", as_text(as_cell(value)), known[:100])) from None


def _numbers(column: str, source: Tabular) -> np.ndarray | None:
    data = source.data.by_row
    if column in data.names:
        j = data.names.index(column)
        return None if j in data.categories else data.X[:, j]
    by_table = [read_numbers(t, [t.find(column)])[0].get(t.find(column)) for t in data.tables]
    return None if any(numbers is None for numbers in by_table) else np.concatenate(by_table)  # type: ignore[arg-type]


def _is_date(column: str, source: Tabular) -> bool:
    read = next(c for c in source.data.by_row.facts.columns if c.name == column)
    return read.is_date or read.role == "time of the split"


def _times(column: str, values: list[Any], source: Tabular) -> np.ndarray:
    """Convert a column's dates, followed by the dates in ``values``, to numbers on one scale."""
    given = (as_text(as_cell(value)) for value in values)
    texts = np.array([*source.data.by_row.text(column), *given], object)
    rows = np.arange(1, len(texts) + 1)
    table = replace(source.data.by_row.tables[0], columns={column: texts}, rows=rows, frame=None)
    try:
        return read_times(table, column, np.zeros(len(texts), int))
    except InputError:
        if not values:
            raise
        _times(column, [], source)
        raise InputError(f"write these dates as the table does, as in {texts[0]}.") from None


def reaches(
    model: Classifier, source: Source, runs: Sequence[Values], seed: int, unless_idle: bool = False
) -> bool:
    """Tell whether the later runs differ from the first in anything that a model reads.

    With ``unless_idle``, a fault that changes nothing at all counts as reaching the model.
    """
    table = model.inputs.table
    try:
        low, *higher = (source.split(v, source.faults(v), Streams(seed, 1), table) for v in runs)
    except FitError:
        return True  # the fits themselves will say why the user's fault fails
    pairs = [(high, side) for high in higher for side in SIDES]
    if any(not np.array_equal(low.y(side), high.y(side)) for high, side in pairs):
        return True
    if table is None:
        return any(not np.array_equal(low.X(s), high.X(s), equal_nan=True) for high, s in pairs)
    changed = {
        label
        for high, side in pairs
        for label in {*low.frame(side), *high.frame(side)}
        if not _same(low.frame(side).get(label), high.frame(side).get(label))
    }
    widest = max((split.frame("test") for split in (low, *higher)), key=lambda f: f.shape[1])
    return bool(changed & read_by(model, widest)) or (unless_idle and not changed)


def _same(first: pd.Series | None, second: pd.Series | None) -> bool:
    return first is not None and first.equals(second)
