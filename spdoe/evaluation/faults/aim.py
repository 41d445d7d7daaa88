"""The columns and rows that a fault is aimed at, and the random numbers that choose among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from spdoe.evaluation.faults.traits import Traits
from spdoe.evaluation.split import Side, Split
from spdoe.simulate.streams import Streams, uniform_by_row

#: With ``depends_on``, the correlation between a row's normal score in that column and its latent
#: propensity to be affected.
_DEPENDENCE = 0.8


@dataclass(frozen=True, eq=False)
class CleanColumn:
    """A column before any fault: its values in a table, or a simulated predictor's position."""

    numbers: np.ndarray | None = None
    position: int = 0

    def of(self, split: Split, side: Side) -> np.ndarray:
        if self.numbers is None:
            return split.clean(side)[:, self.position]
        return self.numbers[split.rows(side)]


class History:
    """The order in time of a table's rows, within each group. Equal times keep their order."""

    def __init__(self, times: np.ndarray, groups: np.ndarray) -> None:
        self._order = np.lexsort((times, groups))
        #: Each row's place in that order, and the place at which its group starts.
        self._place = np.argsort(self._order)
        self._start = np.searchsorted(groups[self._order], groups)
        both = np.r_[self._order, self._start].astype("<i8")
        self.digest = sha256(both.tobytes()).hexdigest()

    def earlier(self, rows: Any, steps: int) -> np.ndarray:
        """Return the row some steps before each of these, or else the first of its group."""
        return self._order[np.maximum(self._place[rows] - steps, self._start[rows])]


@dataclass(frozen=True, eq=False)
class Aim:
    #: The targeted predictors' positions, and the original categories of those that hold text.
    columns: tuple[int, ...] = ()
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    #: A row is eligible if its value in each of these columns lies within the two bounds.
    where: tuple[tuple[CleanColumn, float, float], ...] = ()
    depends_on: CleanColumn | None = None
    #: For a stuck fault, the number or text that each column is set to.
    value: Mapping[int, Any] | None = None
    #: The positions of the classes that the fault names.
    classes: tuple[int, ...] = ()
    #: The share of the eligible rows that the fault hits. It multiplies a level that is a share.
    share: float = 1.0
    #: What each targeted predictor holds, and for stale values the order of the rows. `aimed`
    #: fills these in.
    traits: Mapping[int, Traits] = field(default_factory=dict)
    history: History | None = None


@dataclass(frozen=True)
class Draws:
    """One fault's random numbers for one side of a split. They do not depend on its level."""

    aim: Aim
    split: Split
    side: Side
    streams: Streams
    #: Distinguishes this fault's random streams from those of other faults.
    name: str

    def rng(self, purpose: str) -> np.random.Generator:
        return self.streams(f"{self.name} {self.side} {purpose}")

    def uniform(self, purpose: str) -> np.ndarray:
        if (rows := self.sampled) is not None:
            return uniform_by_row(self.rng(purpose), rows)
        return self._for_each_row(self.rng(purpose).random)

    def normal(self, purpose: str) -> np.ndarray:
        if self.sampled is not None:
            return ndtri(self.uniform(purpose))
        return self._for_each_row(self.rng(purpose).standard_normal)

    @property
    def sampled(self) -> np.ndarray | None:
        """If the rows are a sample, their positions in the whole split."""
        return self.split.sampled if self.side == "test" else None

    def other_rows(self) -> np.ndarray:
        """Return another row of the whole side for each row, drawn at random."""
        draws = self.uniform("donors")
        if (rows := self.sampled) is not None and self.split.whole:
            count = len(self.split.whole.y_test)
            return (rows + 1 + (draws * (count - 1)).astype(int)) % count
        order, donors = np.argsort(draws), np.empty(len(draws), int)
        donors[order] = np.roll(order, 1)
        return donors

    def _for_each_row(self, draw: Any) -> np.ndarray:
        split = self.split
        return split.left(draw(split.drawn)) if self.side == "train" else draw(len(split.y_test))

    @cached_property
    def eligible(self) -> np.ndarray:
        marked = np.ones(len(self.split.y(self.side)), bool)
        for column, low, high in self.aim.where:
            values = column.of(self.split, self.side)
            marked &= (low <= values) & (values <= high)
        return marked

    def hit(self, level: float = 1.0, among: np.ndarray | bool = True) -> np.ndarray:
        """Mark a share of the eligible rows. A larger ``level`` marks the same rows and more."""
        marked, share = self.eligible & among, level * self.aim.share
        if share >= 1:
            return marked
        if self.sampled is not None and self.split.whole:
            if self.aim.depends_on is None:
                return marked & (self.uniform("rows") < share)
            return marked & replace(self, split=self.split.whole).hit(level)[self.sampled]
        rows = np.flatnonzero(marked)
        propensity = self.normal("rows")[rows]
        if self.aim.depends_on is not None and len(rows):
            ranks = pd.Series(self.aim.depends_on.of(self.split, self.side)[rows]).rank()
            scores = np.nan_to_num(ndtri(ranks.to_numpy() / (ranks.count() + 1)))
            propensity = (
                _DEPENDENCE * scores / (scores.std() or 1)
                + np.sqrt(1 - _DEPENDENCE**2) * propensity
            )
        marked[rows[np.argsort(-propensity)[round(share * len(rows)) :]]] = False
        return marked
