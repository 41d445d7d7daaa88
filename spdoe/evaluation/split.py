"""Training and test rows on their way to a classifier."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np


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

    @property
    def numeric(self) -> np.ndarray:
        return np.array([j not in self.categories for j in range(len(self.names))])

    @property
    def reference_rows(self) -> np.ndarray:
        """The clean rows that give a fault its means and spreads."""
        return self.X_train if self.unchanged is None else self.unchanged

    @property
    def drawn(self) -> int:
        """The training rows before any was dropped. A fault draws its numbers for all of them."""
        return len(self.y_train if self.kept is None else self.kept)

    def left(self, draws: np.ndarray) -> np.ndarray:
        """Take the draws for the training rows that are left."""
        return draws if self.kept is None else draws[self.kept]

    def keep(self, kept: np.ndarray) -> Self:
        X, rows = self.X_train[kept], None if self.train_rows is None else self.train_rows[kept]
        return replace(
            self, X_train=X, y_train=self.y_train[kept], train_rows=rows, kept=kept, unchanged=X
        )
