"""Read a file of class memberships from other software, with each row's true class."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from spdoe.errors import InputError
from spdoe.inputs.class_columns import Match, match_columns
from spdoe.inputs.dataset import read_groups
from spdoe.inputs.independence import find_series
from spdoe.inputs.keys import MembershipBlock
from spdoe.inputs.labels import MAX_CLASSES, check_classes, in_order, labelled_rows
from spdoe.inputs.leaks import named_like_a_case, named_like_an_id, was_unnamed
from spdoe.inputs.probabilities import MOST_MISSED, renormalise
from spdoe.inputs.table import Table, read_table
from spdoe.inputs.table.cells import loose, truncate_list, unused_na_values
from spdoe.inputs.table.numbers import read_numbers
from spdoe.inputs.table.spelling import plain_spelling
from spdoe.inputs.times import periods_of

#: Columns that share the memberships' prefix, as in .pred_class, but stand for no class.
_NOT_CLASS_NAMES = ("class", "label", "max", "id")

_FEWEST_CASES, _PERIODS = 10, 20
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Memberships:
    name: str
    target: str
    classes: tuple[str, ...]
    values: np.ndarray
    truth: np.ndarray
    groups: np.ndarray | None
    #: Each row's line in the file, and a column for each predictor asked for.
    lines: np.ndarray
    X: np.ndarray
    ids: np.ndarray | None
    #: Whether the IDs come from a named column. An unnamed one may only number the file's rows.
    named_ids: bool
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    #: The text of the columns that are named as segments.
    segments: dict[str, np.ndarray]
    #: If the values are the softmax of the file's scores, those scores.
    scores: np.ndarray | None

    def ordered_like(self, other: "Memberships") -> "Memberships":
        """Put the rows in the other's order, if both have the same IDs in different orders."""
        if self.ids is None or other.ids is None or np.array_equal(self.ids, other.ids):
            return self
        order = pd.Index(self.ids).get_indexer(other.ids)
        named = self.named_ids and other.named_ids
        if len(self.ids) != len(other.ids) or order.min() < 0:
            if named and np.array_equal(self.truth, other.truth):
                raise InputError(
                    f"{self.name} and {other.name} have the same classes in the same order, but "
                    "different IDs. If they hold the same rows, remove the IDs; if not, score each "
                    "file alone."
                )
            return self
        if not (named or np.array_equal(self.truth[order], other.truth)):
            return self
        return replace(
            self,
            values=self.values[order], truth=self.truth[order], lines=self.lines[order],
            X=self.X[order], ids=other.ids,
            scores=None if self.scores is None else self.scores[order],
            segments={name: cells[order] for name, cells in self.segments.items()},
            groups=None if self.groups is None else pd.factorize(self.groups[order])[0],
            notes=(*self.notes, f"The rows are matched by their IDs to those of {other.name}."),
        )  # fmt: skip


def read_memberships(source: Any, block: MembershipBlock) -> Memberships:
    table, warnings = read_table(source, block, [block.target]), list[str]()
    target, notes = table.find(block.target), [f"{n[0].upper()}{n[1:]}." for n in table.notes]
    warnings += unused_na_values([table])
    table = labelled_rows(table, target, warnings)
    labels = table.text(target)
    # Only the errors matter here. The warnings concern training, so they are discarded.
    list(check_classes(table, target, [labels]))
    predictors = [table.find(name) for name in block.influence]
    segments = {name: table.text(name) for name in table.find_all(block.segments)}
    used = {target, *predictors, *segments, *map(table.find, filter(None, [block.group]))}
    sizes, free = Counter(labels), [name for name in table.columns if name not in used]
    try:
        match = _chosen(
            match_columns(in_order(sizes), free, block.prefix), table, labels, block.kind
        )
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None

    # Of several spellings of a class, the commonest is its name.
    names = {match.columns.get(label): label for label, _ in sizes.most_common()[::-1]}
    class_of = {label: names[match.columns.get(label)] for label in sizes}
    if twins := [repr(label) for label, name in class_of.items() if label != name]:
        notes.append(f"Read as other spellings of a class: {truncate_list(twins)}.")
    columns = _class_columns(table, match, names, block.kind, notes, warnings)
    classes = in_order(columns)
    values = np.column_stack([columns.pop(name) for name in classes])
    scores = values if block.kind == "score" else None
    if scores is not None:
        if values.min() >= 0 and values.max() <= 1 and np.ptp(values.sum(axis=1)) < 0.01:
            warnings.append("These scores look like probabilities. If so, leave out --kind score.")
        values = softmax(values, axis=1)
    else:
        renormalise(values, table, notes)
    position = {label: classes.index(name) for label, name in class_of.items()}
    groups = None if block.group is None else read_groups([table], block.group)
    if groups is not None and groups.max() == 0:
        raise InputError(f"{table.name}: all rows are in one group. Name another column, or none.")
    X = np.reshape(list(_numbers(table, predictors, predictors).values()), (-1, len(labels))).T
    truth = pd.Series(labels, dtype=object).map(position).to_numpy(int)
    if (values[np.arange(len(truth)), truth] == 1).all():
        warnings.append("Every row is certain of its true class. Are these the right columns?")
    others = [column for column in free if column not in names]
    if "group" not in block.model_fields_set:
        groups = _repeated_cases(table, others, notes)
        groups = _periods(table, others, truth, values, notes) if groups is None else groups
    ids = _identifiers(table, others)
    lines = table.rows if table.rows.dtype.kind in "iu" else np.arange(len(truth))
    return Memberships(
        Path(table.name).name, target, classes, values, truth, groups, lines, X, *ids,
        tuple(notes), tuple(warnings), segments, scores,
    )  # fmt: skip


def _numbers(
    table: Table, columns: Iterable[str], required: Iterable[str]
) -> dict[str, np.ndarray]:
    try:
        return read_numbers(table, columns, set(required))[0]
    except InputError as error:
        cause, remedy, _ = str(error).partition(" Correct")
        raise InputError(cause + (" Correct it." if remedy else "")) from None


def _class_columns(
    table: Table,
    match: Match,
    names: dict[Any, str],
    kind: str,
    notes: list[str],
    warnings: list[str],
) -> dict[str, np.ndarray]:
    """Return each class's column of values, including classes that no row belongs to."""
    matched = [column for column in names if column is not None]
    columns = {names[c]: _filled(table, c, x) for c, x in _numbers(table, matched, matched).items()}
    bare = all(loose(names[column]) == loose(column) for column in matched)
    others = {}
    for name, column in match.others.items():
        if loose(name) not in _NOT_CLASS_NAMES and name not in names.values():
            with suppress(InputError, KeyError):  # if the column is not numeric
                others[name] = read_numbers(table, [column])[0][column]
    others = {name: x for name, x in others.items() if not np.isnan(x).any()}
    if kind == "probability":
        others = {name: x for name, x in others.items() if x.min() >= 0 and x.max() <= 1}
        total = sum(columns.values())
        missed = [np.abs(s - 1).mean() for s in (total + sum(others.values()), total)]
        others = others if missed[0] < min(missed[1], MOST_MISSED) else {}
    elif bare and others:
        warnings.append(
            f"No row has the class {truncate_list(map(repr, others))}, so that column is left "
            "out. If it holds a class's scores, give all such columns a prefix."
        )
        others = {}
    if None in names:
        if others:
            raise InputError(
                f"{table.name}: no column is named after the class '{names[None]}', and no row has "
                f"the class {truncate_list(map(repr, others))}. Name the columns after the classes."
            )
        (given,) = columns.values()
        columns[names[None]] = 0 * given if kind == "score" else 1 - given
        rest = "a score of 0" if kind == "score" else "the rest"
        notes.append(f"Only '{names[matched[0]]}' has a column, so '{names[None]}' gets {rest}.")
    if len(columns) + len(others) > MAX_CLASSES:
        raise InputError(f"{table.name}: the classes pass the limit of {MAX_CLASSES:,}.")
    if others:
        warnings.append(
            f"There is a column but no row for the class {truncate_list(map(repr, others))}."
        )
    taken = [*matched, *(match.others[name] for name in others)]
    notes.append(
        f"The {'scores' if kind == 'score' else 'memberships'} are in the columns "
        f"{truncate_list(sorted(taken), 8)}."
    )
    return columns | others


def _filled(table: Table, column: str, values: np.ndarray) -> np.ndarray:
    if np.isnan(values).any():
        at = int(np.isnan(values).argmax())
        raise table.error(at, column, "the value is missing. Fill it in, or delete the row.")
    return values


def _chosen(matches: list[Match], table: Table, labels: np.ndarray, kind: str) -> Match:
    """Of several sets of columns, take the only one that can be memberships."""
    sample = table.take(np.arange(len(labels)) < _SAMPLE_ROWS) if len(matches) > 1 else table

    def possible(match: Match) -> bool:
        label_of = {column: label for label, column in match.columns.items()}
        try:
            numbers = read_numbers(sample, label_of, label_of)[0]
        except InputError:
            return False
        if all(np.array_equal(numbers[c], labels[:_SAMPLE_ROWS] == label_of[c]) for c in label_of):
            return False  # these are only indicators of the true classes
        return kind == "score" or not any(
            ((x < 0) | (x > 1 + 1e-6)).any() for x in numbers.values()
        )

    candidates = matches if len(matches) == 1 else list(filter(possible, matches)) or matches
    if len(candidates) > 1:
        raise InputError(
            "several sets of columns are named after the classes: "
            f"{truncate_list(sorted(match.pattern for match in candidates))}. Choose one with "
            "--prefix; bare names have the prefix ''."
        )
    return candidates[0]


def _repeated_cases(table: Table, columns: list[str], notes: list[str]) -> np.ndarray | None:
    """Return the groups of a column whose name says that it holds IDs, if its values repeat."""
    for name in columns:
        if named_like_a_case(name):
            groups, distinct = pd.factorize(table.text(name))
            if _FEWEST_CASES < len(distinct) < len(groups) and "" not in distinct:
                notes.append(
                    f"'{name}' names {len(distinct):,} cases, whose rows count as one in the "
                    "intervals. --group none takes the rows as independent."
                )
                return groups
    return None


def _periods(
    table: Table, columns: list[str], truth: np.ndarray, values: np.ndarray, notes: list[str]
) -> np.ndarray | None:
    """Return each row's period, if the rows are a series."""
    # Reading every column of text as times would be slow, and a date has a year.
    dated = {
        name: None if re.search(r"\d{4}|\d/\d", table.text(name)[0]) else False for name in columns
    }
    if not (found := find_series(table, dated, truth, values)):
        return None
    notes.append(
        f"Rows that are close in '{found[0]}' are alike, so the intervals allow for that. "
        "--group none takes the rows as independent."
    )
    return periods_of(found[1], _PERIODS)


def _identifiers(table: Table, columns: list[str]) -> tuple[np.ndarray | None, bool]:
    """Return a digest of each row's ID, if there is one, and whether its column has a name."""
    # An unnamed column often only numbers the file's rows, so it is tried last.
    named = [c for c in columns if named_like_an_id(c) and not was_unnamed(c)]
    for column in [*named, *(c for c in columns if c in table.unnamed or was_unnamed(c))]:
        keys = _hashed(table.text(column))
        if len(pd.unique(keys)) == len(keys):
            return keys, column in named
    index = None if table.frame is None else table.frame.index
    if index is None or isinstance(index, pd.RangeIndex) or not index.is_unique:
        return None, False
    return _hashed(map(str, index.tolist())), False


def _hashed(texts: Iterable[str]) -> np.ndarray:
    return pd.util.hash_array(np.array(list(map(plain_spelling, texts)), object))
