"""Training and test rows on their way to a classifier."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from spdoe.evaluation.cells import Edited, TypedTable
from spdoe.evaluation.profiles import Profile
from spdoe.inputs import edits
from spdoe.inputs.readings import as_strings

Side = Literal["train", "test"]
SIDES: tuple[Side, Side] = ("train", "test")
_UNCHANGED = {"train": "unchanged", "test": "unchanged_test"}


def _by_row(side: Side) -> tuple[str, ...]:
    """Return the fields that have an entry for each row of one side."""
    return f"X_{side}", f"y_{side}", f"{side}_rows", f"{side}_bags", _UNCHANGED[side]


def frame_of(
    X: np.ndarray, names: Sequence[str], categories: Mapping[int, Sequence[str]]
) -> pd.DataFrame:
    """Return simulated rows as a DataFrame."""
    frame = pd.DataFrame(X, columns=names)
    for j, values in categories.items():
        frame[names[j]] = as_strings(frame[names[j]].map(dict(enumerate(values))))
    return frame


@dataclass(frozen=True)
class Split:
    """Training and test rows. In ``X``, NaN marks a missing cell. Classes and text are coded.

    A model that takes the user's table gets a `frame` and never ``X``. So a fault changes cells
    only through the methods of this class, each of which makes the same change to both.
    """

    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    names: tuple[str, ...]
    #: The values of each text column, by the column's position.
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    #: Each row's position in the table. Simulated test rows are numbered as they were drawn.
    train_rows: np.ndarray | None = None
    test_rows: np.ndarray | None = None
    #: If training rows were dropped, a mask of the replicate's original rows that remain.
    kept: np.ndarray | None = None
    #: The predictors of the remaining training and test rows, before any fault changed them.
    unchanged: np.ndarray | None = None
    unchanged_test: np.ndarray | None = None
    #: The rows from which faults take means and standard deviations, if not the training rows.
    reference: np.ndarray | None = None
    #: In a table of bags, each row's bag.
    train_bags: np.ndarray | None = None
    test_bags: np.ndarray | None = None
    #: If a model or a user's fault takes a DataFrame: the whole table, and each side's rows of it.
    table: TypedTable | None = None
    edited: Mapping[Side, Edited] = field(default_factory=dict)
    #: The clean predictors of all the table's rows, also of those on neither side.
    table_X: np.ndarray | None = None
    #: For a `sample`: the split that it was drawn from, and its test rows' positions in that.
    whole: "Split | None" = None
    sampled: np.ndarray | None = None
    #: Whether the test rows are a copy of the training rows, which a remedy will learn from.
    for_training: bool = False

    def frame(self, side: Side) -> pd.DataFrame:
        return self.edited[side].frame

    @property
    def numeric(self) -> np.ndarray:
        return np.array([j not in self.categories for j in range(len(self.names))])

    @property
    def reference_rows(self) -> np.ndarray:
        """The clean rows from which faults take means and standard deviations."""
        if self.reference is not None:
            return self.reference
        # A model that is already fitted has no training rows, so the clean test rows stand in.
        return rows if len(rows := self.clean("train")) else self.clean("test")

    def profile(self, j: int) -> Profile:
        """Return the statistics of a predictor's reference values. All samples share them."""
        owner = self.whole or self
        if j not in owner._profiles:
            owner._profiles[j] = Profile(owner.reference_rows[:, j])
        return owner._profiles[j]

    @cached_property
    def _profiles(self) -> dict[int, Profile]:
        return {}

    def sample(self, rows: np.ndarray) -> Self:
        """Return a clean split with only the test rows at these positions.

        Faults take their statistics, and other rows' values, from the whole split. A row gets the
        same random draws in every sample that has it.
        """
        whole, rows = self.whole or self, np.asarray(rows)
        taken = replace(self, unchanged_test=None).take("test", rows)
        if self.table:  # a copy joins the columns of each type, so that a shallow copy is quick
            taken = taken._with_frame("test", taken.frame("test").copy())
        taken.X_test.flags.writeable = False
        sampled = rows if self.sampled is None else self.sampled[rows]
        return replace(taken, whole=whole, sampled=sampled, reference=whole.reference_rows)

    @property
    def drawn(self) -> int:
        """The number of training rows before any were dropped. Faults draw for all of them."""
        return len(self.y_train if self.kept is None else self.kept)

    def left(self, draws: np.ndarray) -> np.ndarray:
        """Select the random draws that belong to the remaining training rows."""
        return draws if self.kept is None else draws[self.kept]

    def with_table(self, table: TypedTable | None) -> Self:
        """Add the table's own rows to a clean split."""
        if table is None:
            return self

        def rows_of(side: Side) -> pd.DataFrame:
            if table.frame is None:
                return frame_of(self.X(side), self.names, self.categories)
            return table.rows(np.asarray(self.rows(side)))

        return replace(self, table=table, edited={side: Edited(rows_of(side)) for side in SIDES})

    def keep(self, kept: np.ndarray) -> Self:
        """Keep the training rows that are marked."""
        among_drawn = np.ones(self.drawn, bool) if self.kept is None else self.kept.copy()
        among_drawn[among_drawn] = kept
        return replace(self.take("train", kept), kept=among_drawn)

    def take(self, side: Side, rows: np.ndarray) -> Self:
        """Take some rows of one side, by a mask or by their positions."""
        taken = {
            name: old[rows] for name in _by_row(side) if (old := getattr(self, name)) is not None
        }
        if side == "test" and self.sampled is not None:
            taken["sampled"] = self.sampled[rows]
        split = replace(self, **taken)
        return split._with_frame(side, self.frame(side).iloc[rows]) if self.table else split

    def with_rows(self, side: Side, *parts: "tuple[Split, Side]") -> Self:
        """Replace one side by the concatenated rows of ``parts``, which then count as clean."""
        joined: dict[str, Any] = {}
        for at, name in enumerate(_by_row(side)[:-1]):
            arrays = [getattr(split, _by_row(from_side)[at]) for split, from_side in parts]
            joined[name] = None if arrays[0] is None else np.concatenate(arrays)
        joined |= {
            _UNCHANGED[side]: joined[f"X_{side}"],
            **({"kept": None} if side == "train" else {"whole": None, "sampled": None}),
        }
        if not self.table:
            return replace(self, **joined)
        frame = edits.stacked_frames([split.frame(from_side) for split, from_side in parts])
        return replace(self, **joined)._with_frame(side, frame)

    def partly(self, faulty: Self, hit: np.ndarray) -> Self:
        """Return these test rows, with the marked ones as they are in ``faulty``."""
        both = faulty.with_rows("test", (self, "test"), (faulty, "test"))
        return both.take("test", np.arange(len(hit)) + len(hit) * hit)

    def bags(self, side: Side) -> np.ndarray | None:
        return self.train_bags if side == "train" else self.test_bags

    def X(self, side: Side) -> np.ndarray:
        return self.X_train if side == "train" else self.X_test

    def y(self, side: Side) -> np.ndarray:
        return self.y_train if side == "train" else self.y_test

    def rows(self, side: Side) -> np.ndarray | None:
        return self.train_rows if side == "train" else self.test_rows

    def clean(self, side: Side) -> np.ndarray:
        return self.X(side) if (rows := getattr(self, _UNCHANGED[side])) is None else rows

    def with_labels(self, side: Side, y: np.ndarray) -> Self:
        return self._with(side, "y", y)

    def with_codes_for(self, j: int, texts: Iterable[str]) -> tuple[Self, list[int]]:
        """Return a split in which a text column has these categories too, and their codes."""
        owner, names = self.whole or self, self.categories[j]
        if j not in owner._codes:
            owner._codes[j] = {text: code for code, text in enumerate(owner.categories[j])}
        known = owner._codes[j]
        added = {text: code for code, text in enumerate(names[len(known) :], len(known))}
        codes = [
            known[text] if text in known else added.setdefault(text, len(known) + len(added))
            for text in texts
        ]
        if not (new := tuple(added)[len(names) - len(known) :]):
            return self, codes
        return replace(self, categories={**self.categories, j: names + new}), codes

    @cached_property
    def _codes(self) -> dict[int, dict[str, int]]:
        return {}

    def writable(self, side: Side) -> Self:
        """Return a split whose ``X`` on this side may be changed in place.

        ``X`` is copied only once, however many faults call this.
        """
        X = self.X(side)
        shared = X is self.clean(side) or not X.flags.writeable
        return self._with(side, "X", X.copy()) if shared else self

    def with_cells(self, side: Side, j: int, hit: np.ndarray, values: Any) -> Self:
        """Set the marked cells of a predictor, to one number or code or to one for each row.

        NaN makes a cell missing.
        """
        split, missing = self.writable(side), np.isnan(values)
        before = split.X(side)[:, j].copy()
        np.copyto(split.X(side)[:, j], values, where=hit)
        if not self.table:
            return split
        blanked = missing & ~np.isnan(before) if np.ndim(values) else missing
        return split._in_frame(side, j, hit & blanked, hit & ~missing, before)

    def with_predictors(self, side: Side, X: np.ndarray) -> Self:
        """Set every cell of one side in which ``X`` differs."""
        split, before = self._with(side, "X", X), self.X(side)
        for j in range(X.shape[1]) if self.table else ():
            missing = np.isnan(X[:, j])
            split = split._in_frame(
                side, j, missing & ~np.isnan(before[:, j]), ~missing, before[:, j]
            )
        return split

    def with_others_cells(
        self, side: Side, columns: Iterable[int], hit: np.ndarray, donors: np.ndarray
    ) -> Self:
        """Give each marked row the cells of its donor, another row of the same side.

        The donors of a sample's test rows are positions in the whole split.
        """
        lender = self.whole if self.whole and side == "test" else self
        return self._with_lent(side, columns, hit, donors, lender.X(side), lender.edited.get(side))

    def with_table_cells(
        self, side: Side, columns: Iterable[int], hit: np.ndarray, donors: np.ndarray
    ) -> Self:
        """Give each marked row the clean cells of its donor, a row of the whole table."""
        assert self.table_X is not None
        rows = None if self.table is None or self.table.frame is None else Edited(self.table.frame)
        return self._with_lent(side, columns, hit, donors, self.table_X, rows)

    def _with_lent(
        self,
        side: Side,
        columns: Iterable[int],
        hit: np.ndarray,
        donors: np.ndarray,
        X: np.ndarray,
        rows: Edited | None,
    ) -> Self:
        """Copy cells from the donors' rows of ``X``, and of the frame that goes with it."""
        split = self.writable(side)
        for j in columns:
            old, new = split.X(side)[:, j], X[donors, j]
            moved = hit & (old != new) & ~(np.isnan(old) & np.isnan(new))
            old[moved] = new[moved]
            if rows and (label := self._label(side, j)) is not None and moved.any():
                lent = rows.column(label).take(donors[moved])
                split = split._edited(side, j, partial(edits.with_values, hit=moved, values=lent))
        return split

    def with_columns(self, names: Sequence[str], train: np.ndarray, test: np.ndarray) -> Self:
        """Add numeric predictors after the others."""
        split = replace(self, names=(*self.names, *names))
        for side, numbers in zip(SIDES, (train, test), strict=True):
            split = split._with(side, "X", np.hstack([self.X(side), numbers]))
            if self.table:
                frame = self.frame(side)
                named = all(isinstance(label, str) for label in frame.columns)
                labels = names if named else frame.shape[1] + np.arange(len(names))
                added = pd.DataFrame(numbers, frame.index, labels, float)
                split = split._with_frame(side, pd.concat([frame, added], axis=1))
        return split

    def with_column(self, side: Side, label: Any, column: pd.Series) -> Self:
        """Replace a column of the frame alone."""
        edited = self.edited[side].with_column(label, column)
        return replace(self, edited={**self.edited, side: edited})

    def _with_frame(self, side: Side, frame: pd.DataFrame) -> Self:
        return replace(self, edited={**self.edited, side: Edited(frame)})

    def _with(self, side: Side, name: str, array: np.ndarray) -> Self:
        change: dict[str, Any] = {f"{name}_{side}": array}
        return replace(self, **change)

    def _in_frame(
        self, side: Side, j: int, blanked: np.ndarray, filled: np.ndarray, before: np.ndarray
    ) -> Self:
        """Make the change in the frame that was just made to some cells of ``X``."""
        assert self.table is not None
        split, table, now = self, self.table, self.X(side)[:, j]
        if (hit := filled & (now != before)).any():

            def with_codes(column: pd.Series) -> pd.Series:
                values = table.values_of(j, now[hit].astype(int), self.categories[j])
                return edits.with_values(column, hit, values)

            with_numbers = partial(edits.with_numbers, hit=hit, numbers=now[hit])
            split = split._edited(side, j, with_codes if j in self.categories else with_numbers)
        if blanked.any():
            split = split._edited(side, j, partial(edits.with_missing, hit=blanked))
        return split

    def _label(self, side: Side, j: int) -> Any:
        """Return a predictor's column in the frame, or None if there is no such column."""
        return self.table.label(j, self.edited[side].before) if self.table else None

    def _edited(self, side: Side, j: int, edit: Callable[[pd.Series], pd.Series]) -> Self:
        if (label := self._label(side, j)) is None:
            return self
        return self.with_column(side, label, edit(self.edited[side].column(label)))
