"""Training and test rows on their way to a classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

Side = Literal["train", "test"]
_UNCHANGED = {"train": "unchanged", "test": "unchanged_test"}


def _by_row(side: Side) -> tuple[str, ...]:
    """Return the fields that have an entry for each row of one side."""
    return f"X_{side}", f"y_{side}", f"{side}_rows", f"{side}_bags", _UNCHANGED[side]


@dataclass(frozen=True)
class Split:
    """NaN is a missing cell, and classes and text values are positions that count from 0."""

    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    names: tuple[str, ...]
    #: By position, the columns of text and their values.
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    #: Each row's position in the table. Simulated rows have none.
    train_rows: np.ndarray | None = None
    test_rows: np.ndarray | None = None
    #: Which of the replicate's training rows are left, if some were dropped.
    kept: np.ndarray | None = None
    #: The rows that are left, before any fault changed them.
    unchanged: np.ndarray | None = None
    unchanged_test: np.ndarray | None = None
    #: By side, the table's columns in which a user's fault has put what ``X`` cannot hold.
    edited: Mapping[Side, Mapping[Any, Any]] = field(default_factory=dict)
    #: The rows that give a fault its means and spreads, if those are not the training rows.
    reference: np.ndarray | None = None
    #: In a table of bags, each row's bag.
    train_bags: np.ndarray | None = None
    test_bags: np.ndarray | None = None

    @property
    def numeric(self) -> np.ndarray:
        return np.array([j not in self.categories for j in range(len(self.names))])

    @property
    def reference_rows(self) -> np.ndarray:
        """The clean rows that give a fault its means and spreads."""
        return self.clean("train") if self.reference is None else self.reference

    @property
    def drawn(self) -> int:
        """The training rows before any was dropped. A fault draws its numbers for all of them."""
        return len(self.y_train if self.kept is None else self.kept)

    def left(self, draws: np.ndarray) -> np.ndarray:
        """Take the draws for the training rows that are left."""
        return draws if self.kept is None else draws[self.kept]

    def keep(self, kept: np.ndarray) -> Self:
        """Keep the training rows that are marked."""
        of_all = np.ones(self.drawn, bool) if self.kept is None else self.kept.copy()
        of_all[of_all] = kept
        return replace(self.take("train", kept), kept=of_all)

    def take(self, side: Side, rows: np.ndarray) -> Self:
        """Take some rows of one side, by a mask or by their positions."""
        taken = {
            name: old[rows] for name in _by_row(side) if (old := getattr(self, name)) is not None
        }
        edited = {name: column[rows] for name, column in self.edited.get(side, {}).items()}
        return replace(self, **taken, edited={**self.edited, side: edited})

    def with_rows(self, side: Side, *parts: "tuple[Split, Side]") -> Self:
        """Fill one side with the rows of these sides of splits, which then count as clean."""
        joined: dict[str, Any] = {}
        for at, name in enumerate(_by_row(side)[:-1]):
            each = [getattr(split, _by_row(own)[at]) for split, own in parts]
            joined[name] = None if each[0] is None else np.concatenate(each)
        joined |= {
            _UNCHANGED[side]: joined[f"X_{side}"],
            **({"kept": None} if side == "train" else {}),
        }
        edits = [split.edited.get(own, {}) for split, own in parts]
        edited = {
            name: pd.concat([pd.Series(own[name]) for own in edits]).array
            for name in edits[0]
            if all(name in own for own in edits)
        }
        return replace(self, **joined, edited={**self.edited, side: edited})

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

    def writable(self, side: Side) -> Self:
        """Return a split whose ``X`` on this side may be changed in place.

        It is copied only once, however many faults ask.
        """
        X = self.X(side)
        return self.with_side(side, X=X.copy()) if X is self.clean(side) else self

    def with_side(self, side: Side, **arrays: np.ndarray) -> Self:
        """Replace ``X`` or ``y`` on one side."""
        changes: dict[str, Any] = {f"{name}_{side}": array for name, array in arrays.items()}
        return replace(self, **changes)

    def with_categories(self, column: int, values: Sequence[str]) -> Self:
        """Let a text column have these values too."""
        known = tuple(dict.fromkeys((*self.categories[column], *values)))
        return replace(self, categories={**self.categories, column: known})
