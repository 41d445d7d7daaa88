"""Turn a factor that names a kind of fault into a `Fault`, and tell which models it reaches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import FitError, InputError
from spdoe.evaluation.faults import TEST, TRAIN, Fault
from spdoe.evaluation.faults.aim import Aim, Draws
from spdoe.evaluation.faults.changes import extremes
from spdoe.evaluation.faults.kinds import KINDS, SHIFT_OF_DATES, Kind
from spdoe.evaluation.faults.own import OwnFault
from spdoe.evaluation.faults.traits import Possible
from spdoe.evaluation.learner import Classifier, read_by
from spdoe.evaluation.settings import Setting, Values
from spdoe.evaluation.sources import Source, Tabular
from spdoe.evaluation.split import SIDES, Side, Split
from spdoe.execution.jobs import cache_key_of
from spdoe.inputs.document import Document, Location
from spdoe.inputs.labels import NAME_THE_TARGET, class_position, positive_class
from spdoe.inputs.names import set_off
from spdoe.inputs.schema import checker
from spdoe.inputs.table.cells import as_cell, as_number, as_text, truncate_list
from spdoe.report.words import listed
from spdoe.robustness.columns import can_swap, chosen_columns, holding, suitable, traits_of
from spdoe.robustness.fault_words import Words, percent
from spdoe.robustness.rows import clean_numbers, history_of, read_where
from spdoe.robustness.spec import FaultKeys
from spdoe.simulate.streams import Streams
from spdoe.studies.model_tables import usual_table
from spdoe.studies.setup import Setup
from spdoe.studies.spec import choose_or, names_code
from spdoe.usercode.code import UserFunction

_STAGES = {"train": TRAIN, "test": TEST, "both": TRAIN | TEST}
_UNITS = {
    "share": "as a share of the rows",
    "deviations": "in standard deviations",
    "times": "as a multiplier",
    "hours": "in hours",
    "rows": "by a number of rows",
    "other": "at the function's own level",
}
#: What the level is, for the built-in kinds whose level has no unit.
_LEVELS = {"sentinel": "by its code", "fill": "by their new value", "respell": "by the change"}


@dataclass(frozen=True)
class Defined:
    fault: Fault
    kind: Kind
    aim: Aim
    words: Words

    @property
    def setting(self) -> Setting:
        return self.fault.switches[0]

    def condition(self, level: Any) -> str:
        """Return a clause such as "temp is missing in 20% of the rows where site is north"."""
        return self.words.condition(self.kind, self.aim, level)


def define_fault(setup: Setup[Any], factor: str, source: Source) -> Defined:
    """Check a factor's fault against the data, and make its level a setting of the ``source``."""
    keys, document, at = setup.spec.factors[factor], setup.document, ("factors", factor)
    with document.at(*at, "fault"):
        kind, code = _find_kind(keys.fault, setup.folder)
    for key in (key for key in keys.given if key not in ("fault", "stage", "says", *kind.keys)):
        message = (
            f"does not apply to {kind.name}, which takes {', '.join(kind.keys)}, says and stage."
        )
        raise document.error([*at, key], f"{message} Remove it.")
    if keys.depends_on is not None and kind.unit != "share" and keys.share == 1:
        message = f"does not apply to {kind.name} in every row. Add a share, or remove it."
        raise document.error([*at, "depends_on"], message)
    with document.at(*at, "columns" if keys.columns else "fault"):
        kind, columns = _with_columns(kind, keys.columns, source)
    with document.at(*at, "levels"):
        _check_codes(kind, keys.levels, columns, source)
    aim = Aim(
        columns,
        {j: source.categories[j] for j in columns if j in source.categories},
        classes=_fault_classes(keys, kind, source, setup.spec.data.positive, document, at),
        where=read_where(keys.where, source, document, (*at, "where")),
        share=keys.share,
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
    with document.at(*at, "fault"):
        defined = aimed(kind, aim, source, stage, code, tuple(keys.where))
    words = replace(
        defined.words, where=keys.where, says=keys.says, factor=factor, levels=tuple(keys.levels)
    )
    return replace(defined, words=words)


def _with_columns(
    kind: Kind, patterns: tuple[str, ...], source: Source
) -> tuple[Kind, tuple[int, ...]]:
    """Return the kind as it is in the chosen columns, and their positions."""
    if kind.suits is None:
        return kind, ()
    traits = traits_of(source)
    if kind.name == "shift" and patterns:
        named = chosen_columns(patterns, None, source)
        if all(traits[j].sort == "date" for j in named):
            return SHIFT_OF_DATES, named
    columns = chosen_columns(patterns, kind, source)
    if kind.name == "swap-columns":
        if len(columns) != 2:
            raise InputError("swap-columns needs exactly two columns, as in columns: [a, b].")
        if not can_swap(*(traits[j] for j in columns)):
            held = " and ".join(f"'{source.names[j]}' holds {holding(traits[j])}" for j in columns)
            raise InputError(f"swap-columns needs two columns of the same type, but {held}.")
    return kind, columns


def _check_codes(kind: Kind, levels: list[Any], columns: tuple[int, ...], source: Source) -> None:
    """Refuse to put a word in a column of numbers."""
    if kind.name not in ("sentinel", "fill"):
        return
    for level, j in product(map(checker(kind.name, kind.levels), levels), columns):
        if level != kind.neutral:
            _stuck_at(level, j, source)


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
    aim = replace(aim, traits={j: traits_of(source)[j] for j in aim.columns})
    if kind.name == "stale":
        if (history := history_of(source)) is None:
            raise InputError(
                "stale needs the time of each row. Name its column, as in split: {time: date}."
            )
        aim = replace(aim, history=history)
    depends_on = [] if aim.depends_on is None else [(aim.depends_on, 0, 0)]
    about = [
        [(c.position if c.numbers is None else _digest(c.numbers), *ends) for c, *ends in part]
        for part in (aim.where, depends_on)
    ]
    stream = f"{kind.name} {cache_key_of([aim.columns, aim.classes, about])[:12]}"
    identity = code and code.identity
    name = f"{stream} {cache_key_of([stage, aim.value, identity, *_particulars(kind, aim)])[:12]}"
    names = [set_off(source.names[j]) for j in aim.columns]
    if kind.suits is None:
        what = subject = f"the class '{source.classes[aim.classes[0]]}'"
    elif len(names) > 3 and len(names) == len(suitable(kind, source)):
        what = subject = f"all {kind.suits.words}"
    else:
        what, subject = truncate_list(names, 4), listed(names, 4)
    noun = kind.noun.replace("{}", what)
    rows = {"train": " in training", "both": " in training and test"}.get(stage, "")
    rows += f", restricted by {truncate_list(where)}" if where else ""
    rows += f", in {percent(aim.share)} of the rows" if aim.share < 1 else ""
    setting = Setting(
        name,
        kind.neutral,
        kind.levels,
        f"{noun}{rows}, {_LEVELS.get(kind.name, _UNITS[kind.unit])}",
        graded=type(kind.neutral) in (int, float),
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
    return Defined(fault, kind, aim, Words(subject, stage))


def _particulars(kind: Kind, aim: Aim) -> list[Any]:
    """Return what else decides a fault's numbers. It is empty if nothing does."""
    found: dict[str, Any] = {"share": aim.share} if aim.share < 1 else {}
    found |= {"history": aim.history.digest} if aim.history else {}
    found |= {"unit": kind.unit} if kind.unit == "hours" else {}
    for j, traits in aim.traits.items():
        bounded = kind.unit == "deviations" and traits.possible != Possible()
        if kind.name == "outliers":
            bounded = extremes(traits.ends, traits.possible) != extremes(traits.ends, Possible())
        found |= {f"possible {j}": repr(traits.possible)} if bounded else {}
    return [found] if found else []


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
    options = {"unit": "other", "levels": Any, "neutral": None}
    return Kind(name, code, f"the fault {name}", **options), code  # type: ignore[arg-type]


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
