"""The faults that are scanned in each column of a table, and the option that chooses them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from spdoe.errors import InputError
from spdoe.evaluation.faults.kinds import KINDS, Aim, Kind
from spdoe.evaluation.sources import Source
from spdoe.inputs.document import mapping_in
from spdoe.inputs.names import set_off
from spdoe.inputs.schema import checker, choose, normalize_key
from spdoe.robustness.fault_words import condition_at, noun_at
from spdoe.robustness.faults import suitable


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
    able = {name: set(suitable(KINDS[name], source)) for name in faults}
    found = []
    for j in columns:
        column = source.names[j]
        aim = Aim((j,), {j: source.categories[j]} if j in source.categories else {})
        for kind in (KINDS[name] for name in faults if j in able[name]):
            family = f"{kind.name} {column}"
            for n, level in enumerate(faults[kind.name] or kind.scanned):
                name = f"{family} at {level:.12g}" if n else family
                words = (say(kind, set_off(column), level) for say in (noun_at, condition_at))
                found.append(Incident(kind, aim, level, name, family, column, *words))
    return found
