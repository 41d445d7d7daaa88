"""The faults that are scanned in each column of a table, and the option that chooses them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise, product
from typing import Any

import numpy as np

from spdoe.errors import InputError
from spdoe.evaluation.faults.aim import Aim
from spdoe.evaluation.faults.kinds import KINDS, SHIFT_OF_DATES, Kind
from spdoe.evaluation.faults.traits import Traits
from spdoe.evaluation.sources import Source, Tabular
from spdoe.inputs.document import mapping_in
from spdoe.inputs.names import set_off
from spdoe.inputs.schema import checker, choose, normalize_key
from spdoe.robustness.columns import can_swap, traits_of
from spdoe.robustness.fault_words import clause_at, noun_at
from spdoe.robustness.rows import history_of


@dataclass(frozen=True)
class Incident:
    """One kind of fault at one level, in one column or in a pair that changes places."""

    kind: Kind
    aim: Aim
    level: Any
    #: A unique name. It is the ``family`` at the kind's first level, and otherwise like "scale
    #: temp at 0.1".
    name: str
    #: The name that all the levels share, such as "scale temp".
    family: str
    column: str
    #: A noun phrase such as "tenfold values in temp", and a clause such as "temp is 10 times too
    #: large". Neither says in how many of the rows.
    noun: str
    condition: str


def read_faults(given: Any) -> dict[str, tuple[Any, ...]]:
    """Take names, as in ``[blank, scale]``, and levels: ``{scale: [0.1, 60]}`` or ``scale=60``.

    Return each kind's levels. An empty tuple stands for its default ones.
    """
    scanned = [name for name, kind in reversed(KINDS.items()) if kind.scanned]
    levels: dict[str, tuple[Any, ...]] = {}
    named_alone = set()
    for word, value in _entries(given):
        if normalize_key(word) == "all":
            levels = dict.fromkeys([*levels, *scanned], ()) | levels
            continue
        kind = KINDS[
            choose("fault", "blank" if normalize_key(word) == "missing" else word, scanned)
        ]
        values = value if isinstance(value, list | tuple) else [value]
        if not (checked := [_level(kind, level) for level in values if level not in (None, "")]):
            named_alone.add(kind.name)
        levels[kind.name] = (*levels.get(kind.name, ()), *checked)
    for name in (name for name in named_alone if levels[name]):  # as in scale,scale=60
        levels[name] = (*KINDS[name].scanned, *levels[name])
    return {name: tuple(dict.fromkeys(each)) for name, each in levels.items()}


def _entries(given: Any) -> Iterator[tuple[str, Any]]:
    """Yield each word with its level or levels. A word may occur several times."""
    for item in given if isinstance(given, list | tuple) else [given]:
        if isinstance(item, Mapping):
            yield from item.items()
            continue
        text = str(item)
        for part in [text] if text.lstrip().startswith("{") else text.split(","):
            yield from mapping_in(part).items()


def _level(kind: Kind, given: Any) -> Any:
    if (level := checker(kind.name, kind.levels)(given)) == kind.neutral:
        raise InputError(f"{kind.name} changes nothing at {given}. Give another level.")
    return level


def incidents(
    source: Source, columns: Sequence[int], faults: Mapping[str, tuple[Any, ...]]
) -> list[Incident]:
    """Return every fault to scan in the predictors at these positions, column by column."""
    traits, found = traits_of(source), list[Incident]()
    order = (
        {column.name: i for i, column in enumerate(source.table.columns)} if source.table else {}
    )
    in_table = sorted(columns, key=lambda j: order.get(source.names[j], j))
    following = dict(pairwise(in_table))
    for j, name in product(columns, faults):
        kind = SHIFT_OF_DATES if (name, traits[j].sort) == ("shift", "date") else KINDS[name]
        hit: tuple[int, ...] = (j,)
        if name == "swap-columns":
            if j not in following or not can_swap(traits[j], traits[following[j]]):
                continue
            hit = tuple(sorted((j, following[j])))
        if kind.suits and kind.suits.test(traits[j]):
            found += _of_kind(source, kind, hit, j, faults[name] or _usual_levels(kind, traits[j]))
    return _with_unique_names(found)


def _usual_levels(kind: Kind, traits: Traits) -> tuple[Any, ...]:
    """Return the default levels. In dates without a clock, another time zone is another day."""
    has_clock = traits.dates.has_clock if traits.dates else not traits.possible.whole
    return (24.0, -24.0) if kind.unit == "hours" and not has_clock else kind.scanned


def _of_kind(
    source: Source, kind: Kind, columns: tuple[int, ...], first: int, levels: tuple[Any, ...]
) -> Iterator[Incident]:
    """Yield a kind at each level at which it can happen in these columns, and changes something."""
    categories = {j: source.categories[j] for j in columns if j in source.categories}
    aim = Aim(columns, categories, traits={j: traits_of(source)[j] for j in columns})
    names = [source.names[j] for j in sorted(columns, key=lambda j: j != first)]
    family, subject = f"{kind.name} {' and '.join(names)}", " and ".join(map(set_off, names))
    for n, level in enumerate(levels):
        if _happens(source, kind, aim, level):
            at = level if isinstance(level, str) else f"{level:.12g}"
            words = (say(kind, aim, subject, level) for say in (noun_at, clause_at))
            name = f"{family} at {at}" if n else family
            yield Incident(kind, aim, level, name, family, names[0], *words)


def _happens(source: Source, kind: Kind, aim: Aim, level: Any) -> bool:
    """Tell whether a fault that suits a column can happen there at a level, and changes a value."""
    j, traits = next(iter(aim.traits.items()))
    match kind.name:
        case "fill":
            return traits.gaps and (traits.coded or not isinstance(level, str))
        case "sentinel":
            return _takes_code(traits, level, aim.categories.get(j, ()))
        case "respell":
            return traits.respelling(level) in traits.respellings
        case "shift" if kind.unit == "hours":
            text = next(iter(aim.categories.get(j, ())), "")
            if traits.coded:
                return traits.dates is not None and traits.dates.shifted(text, level) != text
            return not (traits.possible.whole and 0 < level < 24)
        case "shift" | "noise":
            return traits.distinct > 1
        case "swap-categories":
            return traits.distinct > 1 or traits.sort == "flag"
        case "stuck" | "shuffle":
            return traits.distinct + traits.gaps > 1
        case "stale" if isinstance(source, Tabular) and (history := history_of(source)):
            values = source.data.by_row.X[:, j]
            earlier = values[history.earlier(slice(None), level)]
            return not np.array_equal(values, earlier, equal_nan=True)
        case "stale":
            return False
        case "swap-columns" if isinstance(source, Tabular) and not traits.coded:
            X, other = source.data.by_row.X, aim.columns[1]
            return not np.array_equal(X[:, j], X[:, other], equal_nan=True)
    return traits.distinct > 0


def _takes_code(traits: Traits, level: Any, categories: tuple[str, ...]) -> bool:
    """Tell whether a code fits a column's type, and is not already its only value."""
    if traits.sort == "flag" and traits.coded:
        only = {0: ["false"], 1: ["true"]}.get(level)
        return only is not None and (traits.gaps or [c.casefold() for c in categories] != only)
    if isinstance(level, str) == traits.digits:
        return False
    return traits.gaps or not (traits.ends == (level, level) or categories == (str(level),))


def _with_unique_names(found: list[Incident]) -> list[Incident]:
    """Number a name that recurs, as it can with columns named "temp" and "temp at 0.1"."""
    taken: set[str] = set()
    for i, incident in enumerate(found):
        numbered = (f"{incident.name} ({n})" for n in count(2))
        if incident.name in taken:
            found[i] = replace(incident, name=next(name for name in numbered if name not in taken))
        taken.add(found[i].name)
    return found
