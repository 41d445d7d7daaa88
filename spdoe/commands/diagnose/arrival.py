"""Read a batch in the terms of the reference, and note where its columns differ in form.

The model gets a frame's own columns, and a file's as the reference's were cast. Nothing that is
wrong with a batch is mended or refused here.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy.stats import ks_2samp

from spdoe.commands.diagnose.study import ABSENT, RENAMED, RETYPED, Mismatch
from spdoe.errors import InputError
from spdoe.evaluation.cells import TypedTable
from spdoe.evaluation.models.casting import KNOWN, TRIMMED
from spdoe.evaluation.models.inputs import AsTable, Form
from spdoe.evaluation.scoring import CostColumns, Scoring
from spdoe.inputs.dataset import Dataset
from spdoe.inputs.labels import class_position
from spdoe.inputs.names import set_off
from spdoe.inputs.readings import Readings, as_category, as_numbers, as_texts, is_text
from spdoe.inputs.table import Table
from spdoe.inputs.table.cells import loose, truncate_list

#: Labels are used if this share of the rows has one. Fewer rows may be unlike the rest.
_LABELLED_SHARE = 0.99
#: A new column stands for an absent one if its name or its values are at least this alike.
_ALIKE = 0.75
#: The number of a column's values from which its type and its spelling are told.
_EXAMINED = 2000
#: The ways of reading a reference's column that remove the spaces around its values.
_TIDIED = KNOWN, TRIMMED
_TYPES = {
    "string": "text", "boolean": "true and false", "date": "dates", "datetime": "dates",
    "datetime64": "dates", "timedelta64": "durations", "timedelta": "durations",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Arrival:
    """A batch as the model gets it, and as numbers."""

    #: Its columns have the reference's labels, and ``form`` gives a renamed one its new name.
    table: TypedTable
    form: Form
    X: np.ndarray
    categories: dict[int, tuple[str, ...]]
    #: Each row's position among the classes, or -1 if it has none.
    y: np.ndarray
    cost_columns: CostColumns | None
    mismatches: tuple[Mismatch, ...]
    notes: tuple[str, ...]

    sent_once = True

    @property
    def labelled(self) -> bool:
        return bool(np.mean(self.y >= 0) >= _LABELLED_SHARE)


@dataclass(frozen=True)
class Reference:
    """The reference, as far as reading a batch needs it."""

    data: Dataset
    inputs: AsTable
    scoring: Scoring
    #: The names of the columns that the model reads.
    read: Collection[str]

    @cached_property
    def labels(self) -> dict[str, Any]:
        """By name, the label of each column that the model's table has."""
        frame, labels = self._frame, Readings(self.data.tables).labels
        return {name: label for name, label in labels.items() if label in frame.columns}

    @property
    def _frame(self) -> pd.DataFrame:
        assert self.inputs.table.frame is not None
        return self.inputs.table.frame

    def column(self, name: str) -> pd.Series:
        return self._frame[self.labels[name]]

    def arrival(self, table: Table) -> Arrival:
        readings = Readings([table], arrow=bool(self.inputs.form.polars_types))
        found = _found(self.labels, table)
        further = [c for c in table.columns if c not in _found(self._header, table).values()]
        renamed = self._renamed([n for n in self.labels if n not in found], further, readings)
        columns = {n: self._cast(n, readings, own) for n, own in (found | renamed).items()}
        frame = pd.DataFrame({self.labels[name]: column for name, column in columns.items()})
        frame.index = table.frame.index if readings.typed else frame.index
        X, categories = self._matrix(columns, len(table.rows))
        y, label_notes = self._classes(table)
        further = [name for name in further if name not in renamed.values()]
        notes = [f"{'; '.join(table.notes).capitalize()}."] if table.notes else []
        notes += [f"'{own}' is taken for '{n}'." for n, own in found.items() if own != n][:3]
        notes += [f"Not used: {truncate_list(map(repr, further))}."] if further else []
        return Arrival(
            TypedTable(frame),
            self._form(frame, {self.labels[n]: readings.labels[c] for n, c in renamed.items()}),
            X,
            categories,
            y,
            self._costs(readings, found | renamed),
            tuple(self._mismatches(columns, renamed)),
            (*notes, *label_notes),
        )

    @property
    def _header(self) -> list[str]:
        return list(self.data.tables[0].columns)

    def _renamed(self, absent: list[str], further: list[str], readings: Readings) -> dict[str, str]:
        """Pair absent columns with further ones, the most alike first."""
        pairs = []
        for name, new in ((name, new) for name in absent if name in self.read for new in further):
            spelling = SequenceMatcher(None, loose(name), loose(new)).ratio()
            spelling = max(spelling, _ALIKE * (len(name) > 2 and loose(name) in loose(new)))
            values = _likeness(self.column(name), self._cast(name, readings, new))
            pairs += [(spelling + values, name, new)] if max(spelling, values) >= _ALIKE else []
        renamed: dict[str, str] = {}
        for _, name, new in sorted(pairs, reverse=True):
            if name not in renamed and new not in renamed.values():
                renamed[name] = new
        return renamed

    def _cast(self, name: str, readings: Readings, own: str) -> pd.Series:
        """Return the batch's column ``own`` as the model gets it for the reference's ``name``."""
        clean, column = self.column(name), readings.usual(own)
        if readings.typed:
            return column
        if clean.dtype != "category" and as_numbers(clean) is not None and clean.dtype.kind != "m":
            if (doubt := readings.ambiguity(own)) is not None and name in self.read:
                raise doubt
            return column if (numbers := readings.numbers(own)) is None else numbers
        is_category = clean.dtype == "category"
        known = list(clean.cat.categories if is_category else clean.dropna().unique())
        if not (is_text(column) and column.isin(known).all()):
            usual, column = column, readings.as_known(own, known)
            if is_text(usual) and is_text(column) and self.inputs.ways.get(name) not in _TIDIED:
                usual = (
                    usual.str.removeprefix(" ") if _spaces_follow_separators(readings) else usual
                )
                column = column.mask(usual.notna() & (usual != usual.str.strip()), usual)
        return as_category(column, known, clean.cat.ordered) if is_category else column

    def _form(self, frame: pd.DataFrame, new_names: Mapping[Any, Any]) -> Form:
        form = self.inputs.form
        names = {k: new_names.get(k, name) for k, name in form.names.items() if k in frame.columns}
        return replace(form, names=names, fixed=True)

    def _matrix(
        self, columns: Mapping[str, pd.Series], rows: int
    ) -> tuple[np.ndarray, dict[int, tuple[str, ...]]]:
        X, categories = np.full((rows, len(self.data.names)), np.nan), dict(self.data.categories)
        for j, name in enumerate(self.data.names):
            if name in columns and j not in categories:
                X[:, j] = _numbers(columns[name])
            elif name in columns:
                codes, texts = pd.factorize(as_texts(columns[name]))
                categories[j] += tuple(sorted(set(texts).difference(categories[j])))
                X[:, j] = np.r_[pd.Index(categories[j]).get_indexer(texts), np.nan][codes]
        return X, categories

    def _classes(self, table: Table) -> tuple[np.ndarray, list[str]]:
        """Return each row's class, and a note if some rows have a label that is none of them."""
        if not (target := _found([self.data.target], table).get(self.data.target)):
            return np.full(len(table.rows), -1), []
        codes, labels = pd.factorize(table.text_with_gaps(target))
        positions = np.full(len(labels), -1)
        for at, label in enumerate(labels):
            with suppress(InputError):
                positions[at] = class_position(label, self.data.classes)
        unknown = int(((positions < 0) & (labels != ""))[codes].sum())
        note = f"In {unknown:,} of the rows, '{target}' has none of the reference's classes."
        return positions[codes], [note] if unknown else []

    def _costs(self, readings: Readings, found: Mapping[str, str]) -> CostColumns | None:
        """Return the rows' own costs. One that is missing is the reference's mean."""
        if (clean := self.scoring.cost_columns) is None:
            return None
        names = self.scoring.decision.columns
        found, means = _found(names, readings.main) | dict(found), clean.values.mean(axis=0)
        values = np.full((len(readings.main.rows), len(names)), np.nan)
        for j, own in ((j, found[name]) for j, name in enumerate(names) if name in found):
            numbers = readings.numbers(own)
            values[:, j] = _numbers(readings.usual(own) if numbers is None else numbers)
        return CostColumns(np.where(np.isfinite(values), values, means))

    def _mismatches(
        self, columns: Mapping[str, pd.Series], renamed: Mapping[str, str]
    ) -> Iterator[Mismatch]:
        for name in (name for name in self.labels if name in self.read):
            if name in renamed:
                clause = f"the column {set_off(name)} is now named {set_off(renamed[name])}"
                yield Mismatch(RENAMED, name, clause)
            if name in columns:
                yield from _retyped(name, self.column(name), columns[name])
                yield from _novel(name, self.column(name), columns[name])
            else:
                yield Mismatch(ABSENT, name, f"the column {set_off(name)} is absent", blanks=True)


def _found(names: Collection[str], table: Table) -> dict[str, str]:
    """Return the table's column for each name that it has, whatever its letter case."""
    spare = {_plain(column): column for column in table.columns if column not in names}
    found = {name: name if name in table.columns else spare.get(_plain(name)) for name in names}
    return {name: column for name, column in found.items() if column is not None}


def _spaces_follow_separators(readings: Readings) -> bool:
    """Tell whether all of a file's text begins with a space, except in its first column."""
    columns = map(readings.usual, list(readings.main.columns)[1:])
    return all(c.dropna()[:_EXAMINED].str.startswith(" ").all() for c in columns if is_text(c))


def _plain(name: str) -> str:
    return loose(name).replace(" ", "_")


def _numbers(column: pd.Series) -> np.ndarray:
    """Return a column's numbers, with NaN for each cell that spells none."""
    if (numbers := as_numbers(column)) is not None:
        return numbers
    return pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)


def _some(column: pd.Series) -> pd.Series:
    """Return values from all over a column, without gaps and as plain objects."""
    present = column.dropna()
    return present.iloc[:: max(len(present) // _EXAMINED, 1)].astype(object)


def _likeness(clean: pd.Series, column: pd.Series) -> float:
    """Return 1 less a distance between two columns' distributions."""
    both = _some(clean), _some(column)
    numbers = [as_numbers(values) for values in both]
    if not all(map(len, both)) or (numbers[0] is None) != (numbers[1] is None):
        return 0.0
    if numbers[0] is not None:
        return 1 - float(ks_2samp(*numbers, method="asymp").statistic)
    first, second = (pd.Series(as_texts(values)).value_counts(normalize=True) for values in both)
    return 1 - float(first.sub(second, fill_value=0).abs().sum()) / 2


def _type_of(column: pd.Series) -> str:
    values = _some(column)
    return "numbers" if as_numbers(values) is not None else _TYPES.get(infer_dtype(values), "text")


def _retyped(name: str, clean: pd.Series, column: pd.Series) -> Iterator[Mismatch]:
    """Yield any change in a column's type, or in the way its dates are written."""
    if column.isna().all() or (column.dtype == clean.dtype and column.dtype.kind != "O"):
        return
    before, now, shown = _type_of(clean), _type_of(column), set_off(name)
    if before == "numbers" and as_numbers(column.dropna().astype(object)) is None:
        if share := float(np.mean(np.isnan(_numbers(column)) & column.notna().to_numpy())):
            what = "text" if now == "numbers" else now
            yield Mismatch(RETYPED, name, f"{shown} holds {what} instead of numbers", share, True)
            return
        if now != "true and false":
            yield Mismatch(RETYPED, name, f"{shown} has its numbers written as text")
            return
    if before != now:
        yield Mismatch(RETYPED, name, f"{shown} holds {now} instead of {before}")
    elif now == "text" and (usual := _date_shapes(clean)).notna().mean() > 0.9:
        shapes = _date_shapes(column).dropna()
        if len(new := shapes[~shapes.isin(usual)]):
            clause = f"{shown} has dates like {new.mode()[0]} instead of {usual.mode()[0]}"
            yield Mismatch(RETYPED, name, clause, len(new) / len(_some(column)))


def _novel(name: str, clean: pd.Series, column: pd.Series) -> Iterator[Mismatch]:
    """Yield gaps and categories that the reference lacks. A single one can make a model fail."""
    if not clean.hasnans and (share := float(column.isna().mean())):
        yield Mismatch("blank", name, f"{set_off(name)} is missing", share, minor=True)
    if clean.dtype.kind == "O" and len(known := clean.dropna().unique()) < len(clean) / 10:
        share = float((column.notna() & ~column.isin(known)).mean())
        clause = f"{set_off(name)} has an unseen category"
        yield from [Mismatch("new-category", name, clause, share, minor=True)] * bool(share)


def _date_shapes(column: pd.Series) -> pd.Series:
    """Return how some of a column's dates are written, as in "nn/nn/yyyy". Other text is None."""

    def shape(value: Any) -> str | None:
        text = re.sub(r"[^\W\d]{3,}", "Mon", str(value).strip())
        text = re.sub(r"\d+", lambda digits: "yyyy" if len(digits[0]) == 4 else "nn", text)
        date = re.match(r"((yyyy|nn|Mon)[-/., ]+){2}(yyyy|nn)", text)
        return date[0] if date else None

    return _some(column).map(shape)
