"""Read the memberships that other software gave some rows, beside their true classes."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import softmax

from spdoe.errors import InputError
from spdoe.inputs.class_columns import Match, match_columns
from spdoe.inputs.dataset import read_groups
from spdoe.inputs.labels import MAX_CLASSES, check_classes, in_order, labelled_rows
from spdoe.inputs.schema import Text, Texts
from spdoe.inputs.table import Layout, Table, read_table
from spdoe.inputs.table.cells import loose, some
from spdoe.inputs.table.numbers import read_numbers
from spdoe.membership.arrays import SUM_TOLERANCE

#: However few the decimals and many the classes, a sum may miss 1 by no more.
_MOST_MISSED = 0.05
#: Columns that share the memberships' prefix, as in .pred_class, but stand for no class.
_NO_CLASS = ("class", "label", "max", "id")


class MembershipBlock(Layout):
    target: Text
    kind: Literal["probability", "score"] = "probability"
    prefix: Text | None = None
    group: Text | None = None
    #: Numeric columns to draw the memberships against.
    influence: Texts = ()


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
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def read_memberships(source: Any, block: MembershipBlock) -> Memberships:
    table, warnings = read_table(source, block, [block.target]), list[str]()
    target, notes = table.find(block.target), [f"{n[0].upper()}{n[1:]}." for n in table.notes]
    table = labelled_rows(table, target, warnings)
    labels = table.text(target)
    list(check_classes(table, target, [labels]))  # for its errors; its doubts are about learning
    predictors = [table.find(name) for name in block.influence]
    used = {target, *predictors, *map(table.find, filter(None, [block.group]))}
    sizes, free = Counter(labels), [name for name in table.columns if name not in used]
    try:
        match = match_columns(in_order(sizes), free, block.prefix)
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None

    # Of several spellings of a class, the commonest is its name.
    names = {match.columns.get(label): label for label, _ in sizes.most_common()[::-1]}
    class_of = {label: names[match.columns.get(label)] for label in sizes}
    if twins := [repr(label) for label, name in class_of.items() if label != name]:
        notes.append(f"Read as other spellings of a class: {some(twins)}.")
    columns = _class_columns(table, match, names, block.kind, notes, warnings)
    classes = in_order(columns)
    values = np.column_stack([columns.pop(name) for name in classes])
    if block.kind == "score":
        values = softmax(values, axis=1)
    else:
        _renormalise(values, table, notes)
    position = {label: classes.index(name) for label, name in class_of.items()}
    groups = None if block.group is None else read_groups([table], block.group)
    if groups is not None and groups.max() == 0:
        raise InputError(f"{table.name}: all rows are in one group. Name another column, or none.")
    X = np.reshape(list(_numbers(table, predictors, predictors).values()), (-1, len(labels))).T
    truth = pd.Series(labels, dtype=object).map(position).to_numpy(int)
    lines = table.rows if table.rows.dtype.kind in "iu" else np.arange(len(truth))
    return Memberships(
        Path(table.name).name, target, classes, values, truth, groups, lines, X,
        tuple(notes), tuple(warnings),
    )  # fmt: skip


def _numbers(
    table: Table, columns: Iterable[str], required: Iterable[str]
) -> dict[str, np.ndarray]:
    try:
        return read_numbers(table, columns, set(required))[0]
    except InputError as error:
        cause, remedy, _ = str(error).partition(" Correct")
        raise InputError(cause + " Correct it." * bool(remedy)) from None


def _class_columns(
    table: Table,
    match: Match,
    names: dict[Any, str],
    kind: str,
    notes: list[str],
    warnings: list[str],
) -> dict[str, np.ndarray]:
    """Return each class's column, among them any class that no row truly has."""
    own = [column for column in names if column is not None]
    columns = {names[c]: _filled(table, c, x) for c, x in _numbers(table, own, own).items()}
    bare = all(loose(names[column]) == loose(column) for column in own)
    others = {}
    for name, column in match.others.items():
        if loose(name) not in _NO_CLASS and name not in names.values():
            with suppress(InputError, KeyError):  # if it is not one of numbers
                others[name] = read_numbers(table, [column])[0][column]
    others = {name: x for name, x in others.items() if not np.isnan(x).any()}
    if kind == "probability":
        others = {name: x for name, x in others.items() if x.min() >= 0 and x.max() <= 1}
        total = sum(columns.values())
        missed = [np.abs(s - 1).mean() for s in (total + sum(others.values()), total)]
        others = others if missed[0] < min(missed[1], _MOST_MISSED) else {}
    elif bare and others:
        warnings.append(
            f"No row has the class {some(map(repr, others))}, so that column is left out. If it "
            "holds a class's scores, give all such columns a prefix."
        )
        others = {}
    if None in names:
        if others:
            raise InputError(
                f"{table.name}: no column is named after the class '{names[None]}', and no row has "
                f"the class {some(map(repr, others))}. Name the columns after the classes."
            )
        (given,) = columns.values()
        columns[names[None]] = 0 * given if kind == "score" else 1 - given
        rest = "a score of 0" if kind == "score" else "the rest"
        notes.append(f"Only '{names[own[0]]}' has a column, so '{names[None]}' gets {rest}.")
    if len(columns) + len(others) > MAX_CLASSES:
        raise InputError(f"{table.name}: the classes pass the limit of {MAX_CLASSES:,}.")
    if others:
        warnings.append(f"There is a column but no row for the class {some(map(repr, others))}.")
    taken = [*own, *(match.others[name] for name in others)]
    notes.append(
        f"The {'scores' if kind == 'score' else 'memberships'} are {some(sorted(taken), 8)}."
    )
    return columns | others


def _filled(table: Table, column: str, values: np.ndarray) -> np.ndarray:
    if np.isnan(values).any():
        at = int(np.isnan(values).argmax())
        raise table.error(at, column, "the value is missing. Fill it in, or delete the row.")
    return values


def _renormalise(values: np.ndarray, table: Table, notes: list[str]) -> None:
    """Refuse rows that are no probabilities, and divide those that miss 1 by rounding."""
    totals, start = values.sum(axis=1), values[:1000]
    decimals = next((d for d in range(2, 7) if np.allclose(start, start.round(d), 0, 1e-9)), 7)
    allowed = np.clip(values.shape[1] * 0.5 / 10**decimals, SUM_TOLERANCE, _MOST_MISSED) + 1e-9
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
            f"{table.name}: row {table.rows[at]}: {some(f'{v:.4g}' for v in values[at])} {cause}, "
            f"so they are not probabilities.{f' Nor are {more:,} more rows.' * bool(more)} {remedy}"
        )
    values[missed > 1e-12] /= totals[missed > 1e-12, None]
    values.clip(0, 1, out=values)
    if rounded := int(np.sum(missed > 1e-9)):
        notes.append(
            f"{rounded:,} of the rows missed a sum of 1 by up to {missed.max():.2g}, and were "
            "renormalised."
        )
