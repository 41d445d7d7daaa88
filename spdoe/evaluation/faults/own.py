"""A fault that the user wrote, as ``name(X, y, level, rng)``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import FitError, InputError
from spdoe.evaluation.cells import with_values
from spdoe.evaluation.faults.aim import Draws
from spdoe.evaluation.split import Side, Split
from spdoe.inputs.labels import class_position
from spdoe.inputs.readings import as_numbers, as_texts
from spdoe.inputs.table.cells import truncate_list
from spdoe.usercode.code import UserFunction

#: A failure's message starts with this text if the fault failed rather than the classifier.
FAULT_FAILED = "The fault "


@dataclass(frozen=True, eq=False)
class OwnFault:
    name: str
    function: UserFunction
    classes: tuple[str, ...]
    labels: np.ndarray
    #: If the study names columns, their positions. The changes to all others are ignored.
    only: tuple[int, ...] = ()

    def __call__(self, split: Split, side: Side, level: Any, draws: Draws) -> Split:
        assert split.table is not None
        table, before = split.table, split.frame(side).copy(deep=False)
        for label in table.wrapped:
            before[label] = np.asarray(before[label])
        if not before.index.is_unique:
            before = before.reset_index(drop=True)
        truth = pd.Series(self.labels[split.y(side)], before.index)
        after, labels = self._call(before.copy(), truth, level, draws.rng("own"))
        restricted = bool(draws.aim.where) or draws.aim.share < 1
        rows = self._positions(before, after, labels, restricted)
        if len(rows) == len(before) and len(np.unique(rows)) == len(rows):
            order = np.argsort(rows)  # the function may have sorted the rows
            after, labels = after.iloc[order], None if labels is None else labels[order]
            eligible = draws.hit()
        else:
            split, before = split.take(side, rows), before.iloc[rows]
            eligible = np.ones(len(rows), bool)
        if labels is not None:
            split = split.with_labels(side, np.where(eligible, labels, split.y(side)))
        after = after.set_axis(before.index)
        positions = {table.label(j, before): j for j in range(len(split.names))}
        only = self.only and {table.label(j, before) for j in self.only}
        for name in (name for name in before.columns if not only or name in only):
            if not after[name].equals(before[name]):
                column = _merged(after[name], before[name], eligible)
                split = _with_column(split, side, name, positions.get(name), column, before[name])
        return split

    def _call(
        self, X: pd.DataFrame, y: pd.Series, level: Any, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, np.ndarray | None]:
        columns = list(X.columns)
        try:
            result = self.function.load()(X, y, level, rng)
        except Exception as error:
            raise self._error(f"raised {self.function.cause(error)}.") from None
        X, y = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        if not isinstance(X, pd.DataFrame):
            raise self._error(f"must return the DataFrame X, or (X, y), not {type(X).__name__}.")
        if differing := set(columns) ^ set(X.columns) or set(X.columns[X.columns.duplicated()]):
            raise self._error(
                f"must return the columns that it gets, but adds or drops "
                f"{truncate_list(sorted(map(repr, differing)))}. To lose a column, set it to NaN."
            )
        if y is None:
            return X, None
        if np.shape(y) != (len(X),):
            raise self._error(f"must return one label for each of its {len(X):,} rows.")
        if isinstance(y, pd.Series) and y.index.is_unique and X.index.isin(y.index).all():
            y = y.loc[X.index]
        codes, distinct = pd.factorize(np.asarray(y), use_na_sentinel=False)
        try:
            class_positions = [class_position(label, self.classes) for label in distinct.tolist()]
        except InputError as error:
            raise self._error(f"returned a label that the table lacks: {error}") from None
        return X, np.array(class_positions, int)[codes]

    def _positions(
        self, before: pd.DataFrame, after: pd.DataFrame, labels: object, restricted: bool
    ) -> np.ndarray:
        """Return each returned row's position among the original rows, matched by index."""
        if labels is None and _reordered(before, after):
            raise self._error("puts the rows in another order, and so must keep their index.")
        rows = before.index.get_indexer(after.index)
        if len(after) == len(before) and (rows < 0).any():
            return np.arange(len(after))
        resampled = len(after) != len(before) or len(np.unique(rows)) < len(rows)
        if resampled and (labels is None or restricted or len(after) < 2 or (rows < 0).any()):
            raise self._error(
                "drops or repeats rows. It must then return (X, y) with their index kept, "
                "leave at least two rows, and have no `where` or `share`."
            )
        return rows

    def _error(self, message: str) -> FitError:
        return FitError(f"{FAULT_FAILED}{self.name} {message}")


def _reordered(before: pd.DataFrame, after: pd.DataFrame) -> bool:
    """Tell whether rows that are numbered afresh have moved in all columns, and so whole."""
    if not after.index.equals(pd.RangeIndex(len(before))) or before.shape[1] < 2:
        return False
    moved = []
    for name in before.columns:
        old, new = (as_texts(table[name]).astype(str) for table in (before, after))
        if (old == new).all() and (old != old[0]).any():
            return False
        moved.append((old != new).any() and (np.sort(old) == np.sort(new)).all())
    return any(moved)


def _merged(after: pd.Series, before: pd.Series, eligible: np.ndarray) -> pd.Series:
    if eligible.all():
        return after
    return with_values(before, eligible, after[eligible])


def _with_column(
    split: Split, side: Side, name: Any, j: int | None, column: pd.Series, before: pd.Series
) -> Split:
    """Put a changed column into the split's frame and, if it is a predictor, into ``X``."""
    split = split.writable(side)
    if j is not None and j in split.categories:
        # An existing value keeps its code, however the DataFrame spells it.
        code_of, texts = (
            dict(zip(as_texts(before), split.X(side)[:, j], strict=True)),
            as_texts(column),
        )
        code_of[None] = np.nan
        new = [text for text in pd.unique(texts) if text not in code_of]
        split, codes = split.with_codes_for(j, new)
        code_of |= zip(new, codes, strict=True)
        split.X(side)[:, j] = [code_of[text] for text in texts]
    elif j is not None:
        if (numbers := as_numbers(column)) is None:
            numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        split.X(side)[:, j] = numbers
    return split.with_column(side, name, column)
