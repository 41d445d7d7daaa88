"""Read a file of class memberships from other software, with each row's true class."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from spdoe.errors import InputError
from spdoe.inputs.dataset import read_groups
from spdoe.inputs.independence import find_series
from spdoe.inputs.keys import MembershipBlock
from spdoe.inputs.labels import MAX_CLASSES, check_classes, in_order, labelled_rows
from spdoe.inputs.predictors import named_like_a_case, named_like_an_id, was_unnamed
from spdoe.inputs.table import Table, read_table
from spdoe.inputs.table.cells import loose, plain_spelling, truncate_list, unused_na_values
from spdoe.inputs.table.numbers import read_numbers
from spdoe.inputs.times import periods_of
from spdoe.membership.arrays import SUM_TOLERANCE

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
    #: All the file's columns, with the rows in the order of the arrays.
    table: Table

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
            X=self.X[order], ids=other.ids, table=self.table.take(order),
            scores=None if self.scores is None else self.scores[order],
            segments={name: cells[order] for name, cells in self.segments.items()},
            groups=None if self.groups is None else pd.factorize(self.groups[order])[0],
            notes=(*self.notes, f"The rows are matched by their IDs to those of {other.name}."),
        )  # fmt: skip


@dataclass(frozen=True)
class Match:
    #: The columns' prefix and suffix, with an ellipsis between.
    pattern: str
    #: The column of each label that has one. Labels that differ only in spelling share one.
    columns: dict[str, str]
    #: The other columns with the same prefix and suffix, keyed by the class that each would name.
    others: dict[str, str]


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
        tuple(notes), tuple(warnings), segments, scores, table,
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


#: The largest accepted distance of a row's sum from 1, however coarse the rounding and however many
#: classes there are.
MOST_MISSED = 0.05


def renormalise(values: np.ndarray, table: Table, notes: list[str]) -> None:
    """Refuse rows that are not probabilities. Rescale in place those that miss 1 by rounding."""
    totals, first_rows = values.sum(axis=1), values[:1000]
    decimals = next(
        (d for d in range(2, 7) if np.allclose(first_rows, first_rows.round(d), 0, 1e-9)), 7
    )
    allowed = np.clip(values.shape[1] * 0.5 / 10**decimals, SUM_TOLERANCE, MOST_MISSED) + 1e-9
    missed = np.abs(totals - 1)
    outside = (values.min(axis=1) < -1e-12) | (values.max(axis=1) > 1 + 1e-6)
    if (bad := outside | (missed > allowed)).any():
        at, more = int(bad.argmax()), int(bad.sum()) - 1
        remedy = "For raw scores, use --kind score."
        if np.allclose(totals, 100, atol=2):
            remedy = "If they are per cent, divide them by 100."
        elif not outside.any() and totals.max() <= 1 + allowed:
            remedy = f"Is a class's column missing? {remedy}"
        cause = "are not all between 0 and 1" if outside[at] else f"sum to {totals[at]:.6g}, not 1"
        raise InputError(
            f"{table.name}: row {table.rows[at]}: {truncate_list(f'{v:.4g}' for v in values[at])} "
            f"{cause}, so they are not "
            f"probabilities.{f' Nor are {more:,} more rows.' if more else ''} {remedy}"
        )
    values[missed > 1e-12] /= totals[missed > 1e-12, None]
    values.clip(0, 1, out=values)
    if rounded := int(np.sum(missed > 1e-9)):
        notes.append(
            f"{rounded:,} of the rows missed a sum of 1 by up to {missed.max():.2g}, and were "
            "renormalised."
        )


#: The text allowed before and after the class name when two classes have only one column.
_SINGLE_COLUMN_AFFIX = re.compile(
    r"[\W_]*(p|pr|prob|proba|probability|pred|predicted|score|logit)?[\W_]*(class)?[\W_]*", re.I
)


def _plain(name: str) -> str:
    return re.sub(r"(?<=\d)[.,]0+(?!\d)", "", loose(name))


def _underscored(name: str) -> str:
    """Replace punctuation by _, since R and other tools rewrite spaces and hyphens in names."""
    return re.sub(r"[\W_]", "_", _plain(name))


def match_columns(labels: Sequence[str], columns: Sequence[str], prefix: str | None) -> list[Match]:
    """Return each way to match all labels, or one of two, to columns. Raise if there is none."""
    tried: list[Match] = []
    single: dict[str, Match] = {}
    complete: list[Match] = []
    for spell in (str, _plain, _underscored):
        keys = {label: spell(label) for label in labels}
        count = len(set(keys.values()))
        if spell is _underscored and count < len(set(map(_plain, labels))):
            continue
        column_sets = _column_sets(set(keys.values()), columns, spell, not complete)
        for affixes, column_of in column_sets.items():
            if prefix is None or spell(prefix) == affixes[0]:
                tried.append(match := _match(keys, affixes, column_of, columns, spell))
                key, column = next(iter(column_of.items()))
                if len(column_of) == count:
                    complete.append(match)
                elif count == 2 and (prefix is not None or _stands_alone(key, *affixes)):
                    single.setdefault(column, match)
        if complete and spell is not str:
            break
    # A looser spelling finds the same column sets again. Keep the strictest match of each.
    distinct = {frozenset(match.columns.values()): match for match in complete[::-1]}
    taken = set[str]().union(*distinct)
    if matches := [*distinct.values(), *(m for column, m in single.items() if column not in taken)]:
        return matches
    best = max(tried, key=lambda match: len(match.columns), default=Match("", {}, {}))
    lacking = [
        repr(label) for label in labels if label not in best.columns or len(best.columns) < 2
    ]
    if "'NA'" in lacking:
        raise InputError("the class 'NA' has no column. If it means missing, give --na-values NA.")
    raise InputError(
        f"no column is named after the class {truncate_list(lacking)}. The columns are "
        f"{truncate_list(columns, 12)}. Name one after each class, alone or with a common prefix "
        "such as p_; they are never matched by position."
    )


def _stands_alone(key: str, before: str, after: str) -> bool:
    """Tell whether the class is a separate word with usual affixes: "proba" does not name "a"."""
    joined = (before[-1:] + key[0], key[-1] + after[:1])
    runs_on = any(len(pair) == 2 and pair.isalpha() for pair in joined)
    return not runs_on and bool(
        _SINGLE_COLUMN_AFFIX.fullmatch(before) and _SINGLE_COLUMN_AFFIX.fullmatch(after)
    )


def _column_sets(
    keys: set[str], columns: Sequence[str], spell: Callable[[str], str], strict: bool
) -> dict[tuple[str, str], dict[str, str]]:
    """Return, for each prefix and suffix, the column of each class."""
    sets: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for column in columns:
        name = spell(column)
        for key in keys:
            for at in _occurrences(name, key):
                if name[:at].endswith("-") and f"-{key}" in keys:
                    continue
                column_of = sets[name[:at], name[at + len(key) :]]
                if column_of.setdefault(key, column) != column and strict:
                    raise InputError(
                        f"'{column_of[key]}' and '{column}' name the same class. Keep one."
                    )
    return dict(sorted(sets.items()))


def _occurrences(name: str, key: str) -> Iterator[int]:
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
    matched = {label: found[key] for label, key in keys.items() if key in found}
    return Match(f"{before}…{after}", matched, others)
