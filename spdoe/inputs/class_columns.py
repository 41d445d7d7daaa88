"""Find which of a table's columns holds the memberships of which class, by name alone."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from spdoe.errors import InputError
from spdoe.inputs.table.cells import loose, some

#: What may stand around a class's name in the only column for two classes.
_LONE = re.compile(r"[\W_]*(p|pr|prob[a-z]*|pred[a-z]*|score|logit)?[\W_]*(class)?[\W_]*", re.I)


@dataclass(frozen=True)
class Match:
    #: The column of each label that has one. Labels that differ only in spelling share one.
    columns: dict[str, str]
    #: The other columns that are named likewise, by the class that each would stand for.
    others: dict[str, str]


def _plain(name: str) -> str:
    return re.sub(r"(?<=\d)[.,]0+(?!\d)", "", loose(name))


def _squashed(name: str) -> str:
    """R and others turn spaces and hyphens in a name into dots or underscores."""
    return re.sub(r"[\W_]", "_", _plain(name))


def match_columns(labels: Sequence[str], columns: Sequence[str], prefix: str | None) -> Match:
    """Match every label or, of two classes, at least one. Raise if there is not just one way."""
    tried: list[Match] = []
    lone: list[Match] = []
    for spell in (str, _plain, _squashed):
        keys = {label: spell(label) for label in labels}
        if spell is _squashed and len(set(keys.values())) < len(set(map(_plain, labels))):
            continue
        sets = _column_sets(set(keys.values()), columns, spell)
        if prefix is not None:
            sets = {ends: found for ends, found in sets.items() if spell(prefix) == ends[0]}
        whole = [ends for ends, found in sets.items() if len(found) == len(set(keys.values()))]
        whole = [("", "")] if ("", "") in whole else whole
        if len(whole) > 1:
            raise InputError(
                "several sets of columns are named after the classes: "
                f"{some(f'{before}…{after}' for before, after in whole)}. Choose one with --prefix."
            )
        tried += [_match(keys, ends, sets[ends], columns, spell) for ends in whole or sets]
        if whole:
            return tried[-1]
        if len(set(keys.values())) == 2 and not lone:
            fitting = [e for e in sets if prefix is not None or all(map(_LONE.fullmatch, e))]
            lone = [_match(keys, ends, sets[ends], columns, spell) for ends in fitting]
    if len(lone) == 1:
        return lone[0]
    best = max(tried, key=lambda match: len(match.columns), default=Match({}, {}))
    lacking = [
        repr(label) for label in labels if label not in best.columns or len(best.columns) < 2
    ]
    raise InputError(
        f"no column is named after the class {some(lacking)}. The columns are {some(columns, 12)}. "
        "Name one after each class, alone or with a common prefix such as p_; they are never "
        "matched by position."
    )


def _column_sets(
    keys: set[str], columns: Sequence[str], spell: Callable[[str], str]
) -> dict[tuple[str, str], dict[str, str]]:
    """Return, for each prefix and suffix, the column of each class."""
    sets: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for column in columns:
        name = spell(column)
        for key in keys:
            for at in _places(name, key):
                found = sets[name[:at], name[at + len(key) :]]
                if found.setdefault(key, column) != column:
                    raise InputError(
                        f"'{found[key]}' and '{column}' name the same class. Keep one."
                    )
    return dict(sorted(sets.items()))


def _places(name: str, key: str) -> Iterator[int]:
    at = name.find(key)
    while at >= 0:
        yield at
        at = name.find(key, at + 1)


def _match(
    keys: dict[str, str],
    ends: tuple[str, str],
    found: dict[str, str],
    columns: Sequence[str],
    spell: Callable[[str], str],
) -> Match:
    before, after = ends
    others = {
        column[len(before) : len(column) - len(after)] or column: column
        for column in columns
        if column not in found.values()
        and spell(column).startswith(before)
        and spell(column).endswith(after)
    }
    return Match({label: found[key] for label, key in keys.items() if key in found}, others)
