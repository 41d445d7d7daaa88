"""Tell what each predictor holds, and choose those that a fault is aimed at."""

from fnmatch import fnmatchcase
from weakref import WeakKeyDictionary

import numpy as np

from spdoe.errors import InputError, unknown
from spdoe.evaluation.faults.kinds import Kind
from spdoe.evaluation.faults.traits import Sort, Traits
from spdoe.evaluation.sources import Source, Tabular
from spdoe.inputs.table.cells import loose, truncate_list

_traits: WeakKeyDictionary[Source, tuple[Traits, ...]] = WeakKeyDictionary()


def traits_of(source: Source) -> tuple[Traits, ...]:
    """Return what each predictor holds. Simulated numbers may take any value."""
    if source not in _traits:
        _traits[source] = _of_table(source) if isinstance(source, Tabular) else _simulated(source)
    return _traits[source]


def _simulated(source: Source) -> tuple[Traits, ...]:
    return tuple(
        Traits.of_texts(source.categories[j], False) if j in source.categories else Traits()
        for j in range(len(source.names))
    )


def _of_table(source: Tabular) -> tuple[Traits, ...]:
    data, traits = source.data.by_row, []
    sorts: dict[str, Sort] = {c.name: "number" for c in data.facts.columns if c.is_numeric}
    sorts |= {c.name: "id" for c in data.facts.columns if c.is_id}
    sorts |= {c.name: "date" for c in data.facts.columns if c.is_date}
    for j, name in enumerate(data.names):
        values, sort = data.X[:, j], sorts.get(name)
        if j in data.categories:
            traits.append(Traits.of_texts(data.categories[j], bool(np.isnan(values).any()), sort))
        else:
            traits.append(Traits.of_numbers(values, sort))
    return tuple(traits)


def suitable(kind: Kind, source: Source) -> list[int]:
    """Return the positions of the predictors that a kind of fault can change."""
    suits = kind.suits
    return [j for j, traits in enumerate(traits_of(source)) if suits and suits.test(traits)]


def can_swap(first: Traits, second: Traits) -> bool:
    """Tell whether two columns have the same type, so that each can hold the other's values."""

    def type_of(traits: Traits) -> tuple[object, ...]:
        dates = traits.dates and (traits.dates.order, traits.dates.has_clock, traits.dates.has_zone)
        return traits.sort, traits.coded, traits.digits, bool(traits.respellings), dates

    return type_of(first) == type_of(second)


def holding(traits: Traits) -> str:
    """Say what a column holds."""
    if traits.sort == "flag":
        return "only true and false" if traits.coded else "only 0 and 1"
    if traits.sort == "text":
        return "codes" if traits.digits else "text"
    return {"number": "numbers", "date": "dates", "id": "IDs"}[traits.sort]


def chosen_columns(patterns: tuple[str, ...], kind: Kind | None, source: Source) -> tuple[int, ...]:
    """Return the positions of the columns that the patterns select, by default all suitable ones.

    A column named exactly must suit the kind of fault. A pattern with ``*`` selects only those of
    its matches that suit it.
    """
    able = range(len(source.names)) if kind is None else suitable(kind, source)
    wanted = kind.suits.words if kind and kind.suits else "columns"
    applies = "" if kind is None else f"{kind.name} applies to {wanted}"
    if not (able or patterns):
        raise InputError(f"{applies}, and the data have none. Remove this fault.")
    chosen: set[int] = set()
    for pattern in patterns:
        exact = [j for j, name in enumerate(source.names) if name == pattern]
        exact = exact or [j for j, name in enumerate(source.names) if loose(name) == loose(pattern)]
        if exact or "*" not in pattern:
            if len(exact) != 1:
                raise InputError(_no_predictor(pattern, source))
            if exact[0] not in able:
                raise InputError(
                    f"{applies}, and {_unsuited(pattern, traits_of(source)[exact[0]])}"
                )
            chosen |= set(exact)
            continue
        escaped = loose(pattern).replace("[", "[[]").replace("?", "[?]")
        if not (matched := {j for j in able if fnmatchcase(loose(source.names[j]), escaped)}):
            names = truncate_list((source.names[j] for j in able), 12) or "the data have none"
            raise InputError(f"'{pattern:.40}' matches none of the {wanted}: {names}.")
        chosen |= matched
    return tuple(sorted(chosen or able))


def _unsuited(name: str, traits: Traits) -> str:
    hint = ""
    if not traits.coded and traits.sort == "number":
        hint = " If they are codes, list it under categorical."
    elif not traits.coded:
        hint = " If it is a measurement, list it under numeric."
    return f"'{name}' holds {holding(traits)}. Remove it.{hint}"


def _no_predictor(name: str, source: Source) -> str:
    roles = {loose(c.name): c.role for c in source.table.columns} if source.table else {}
    if loose(name) in roles and loose(name) not in map(loose, source.names):
        return f"'{name}' is not a predictor ({roles[loose(name)]}), so no fault can change it."
    return unknown("column", name, source.names)
