"""The kinds of fault that a study aims at columns, classes and rows of its choice.

A kind changes one side of a split at a time. A kind that is added to `KINDS` can be named in a
study file, and `stress` tries it if it has a ``scanned`` level.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator
from scipy.special import ndtri

from spdoe.errors import InputError
from spdoe.evaluation.settings import between
from spdoe.evaluation.split import Side, Split
from spdoe.inputs.table.cells import as_number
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

    def hit(self, share: float, among: np.ndarray | bool = True) -> np.ndarray:
        """Mark ``share`` of the eligible rows. A larger share marks the same rows and more."""
        marked = self.eligible & among
        if share >= 1:
            return marked
        if self.sampled is not None and self.split.whole:
            if self.aim.depends_on is None:
                return marked & (self.uniform("rows") < share)
            return marked & replace(self, split=self.split.whole).hit(share)[self.sampled]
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


#: The unit of a level: a share of the rows, standard deviations, a multiplier, or something else.
Unit = Literal["share", "deviations", "times", "other"]
NATURAL = "natural"
_UNSEEN = "unseen"
#: Distance of an outlier from its column's range, in multiples of the width of that range.
_RANGES_OUTSIDE = 3


def _share_or_natural(value: Any) -> Any:
    if str(value).casefold() == NATURAL:
        return NATURAL
    if type(value) not in (int, float) or not 0 < value < 1:
        raise InputError(f"should be natural or a share between 0 and 1, not {value!r:.40}.")
    return float(value)


@dataclass(frozen=True)
class Kind:
    name: str
    change: Callable[[Split, Side, Any, Draws], Split]
    #: The fault in words: as a noun phrase, and as a clause that a level can follow. {} stands for
    #: the columns or the class.
    noun: str
    clause: str = ""
    #: The type of column that the fault can change, or None if it changes labels or drops rows.
    suits: Literal["numbers", "text", "any"] | None = "any"
    unit: Unit = "share"
    #: The type of its levels, and the level at which it changes nothing.
    levels: Any = between(0, 1)  # noqa: RUF009
    neutral: Any = 0.0
    side: Side = "test"
    #: The keys that it takes in a study file, beside ``stage``.
    keys: tuple[str, ...] = ("columns", "where", "depends_on")
    #: The levels that `stress` tries.
    scanned: tuple[Any, ...] = ()
    #: A word or two for the head of a column.
    title: str = ""
    #: What the level is, for the report of `stress`.
    meaning: str = ""


def _blank(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit = draws.hit(level)
    for j in draws.aim.columns:
        split = split.with_cells(side, j, hit, np.nan)
    return split


def _stuck(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit, given = draws.hit(level), draws.aim.value
    for j in draws.aim.columns:
        profile = split.profile(j)
        if given is not None and j in split.categories:
            split = split.with_categories(j, [given[j]])
            value: float = split.categories[j].index(given[j])
        elif given is not None or not profile.count:
            value = np.nan if given is None else given[j]
        else:
            value = profile.commonest if j in split.categories else profile.median
        split = split.with_cells(side, j, hit, value)
    return split


def _shuffle(split: Split, side: Side, level: float, draws: Draws) -> Split:
    return split.with_others_cells(side, draws.aim.columns, draws.hit(level), draws.other_rows())


def _scale(split: Split, side: Side, level: float, draws: Draws) -> Split:
    for j in draws.aim.columns:
        split = split.with_cells(side, j, draws.eligible, split.X(side)[:, j] * level)
    return split


def _shift(split: Split, side: Side, level: float, draws: Draws) -> Split:
    for j in draws.aim.columns:
        shifted = split.X(side)[:, j] + level * split.profile(j).spread
        split = split.with_cells(side, j, draws.eligible, shifted)
    return split


def _noise(split: Split, side: Side, level: float, draws: Draws) -> Split:
    for n, j in enumerate(j for j in draws.aim.columns if split.profile(j).count):
        noisy = split.X(side)[:, j] + level * split.profile(j).spread * draws.normal(f"noise {n}")
        split = split.with_cells(side, j, draws.eligible, noisy)
    return split


def _outliers(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit = draws.hit(level)
    for n, j in enumerate(j for j in draws.aim.columns if split.profile(j).count):
        low, high = split.profile(j).ends
        beyond = _RANGES_OUTSIDE * (high - low or 1)
        ends = np.where(draws.uniform(f"end {n}") < 0.5, low - beyond, high + beyond)
        split = split.with_cells(side, j, hit & ~np.isnan(split.X(side)[:, j]), ends)
    return split


def _new_category(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit = draws.hit(level)
    for j, values in draws.aim.categories.items():
        name, highest = _UNSEEN, max(map(as_number, values))
        if highest < np.inf:  # codes stay numbers
            name = str(max(int(Decimal(value.replace(",", "."))) for value in values) + 1)
        while name in values:
            name += "!"
        split = split.with_categories(j, [name])
        split = split.with_cells(side, j, hit, split.categories[j].index(name))
    return split


def _swap_categories(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit = draws.hit(level)
    for j, values in draws.aim.categories.items():
        column, steps = split.X(side)[:, j], draws.uniform(f"other {j}") * (len(values) - 1)
        split = split.with_cells(side, j, hit, (column + 1 + np.floor(steps)) % len(values))
    return split


def _mislabel(split: Split, side: Side, level: float, draws: Draws) -> Split:
    y, (source, target) = split.y(side), draws.aim.classes
    return split.with_labels(side, np.where(draws.hit(level, y == source), target, y))


def _new_class(split: Split, side: Side, level: float, draws: Draws) -> Split:
    return _keep(split, side, ~draws.hit(level, split.y(side) == draws.aim.classes[0]))


def _prior(split: Split, side: Side, level: float, draws: Draws) -> Split:
    """Give a class the share ``level`` by dropping rows. Repeated rows would be dependent."""
    inside = split.y(side) == draws.aim.classes[0]
    if inside.all() or not inside.any():
        return split
    # The odds of the class have to change by this factor.
    ratio = level / (1 - level) * (~inside).sum() / inside.sum()
    surplus = inside if ratio < 1 else ~inside
    dropped = min(1 - min(ratio, 1 / ratio), 1 - 1 / surplus.sum())
    return _keep(split, side, ~draws.hit(dropped, surplus))


def _keep(split: Split, side: Side, kept: np.ndarray) -> Split:
    return split.keep(kept) if side == "train" else split.take(side, kept)


_NUMERIC_OPTIONS: dict[str, Any] = {"suits": "numbers", "keys": ("columns", "where")}
_CLASS_OPTIONS: dict[str, Any] = {"suits": None, "side": "train"}
#: The kinds are applied in this order, so a blanked cell stays blank and rows are dropped last.
_DEFINITIONS = (
    Kind(
        "shuffle", _shuffle, "mixed-up values in {}", "{} is mixed up between rows", scanned=(1.0,), title="mixed up",
        meaning="The share of the rows that get another row's value.",
    ),
    Kind(
        "swap-categories", _swap_categories, "wrong categories in {}", "{} has a wrong category",
        "text", scanned=(0.2,), title="wrong category",
        meaning="The share of the rows that get another of the categories.",
    ),
    Kind(
        "new-category", _new_category, "an unseen category in {}", "{} has an unseen category",
        "text", scanned=(1.0,), title="new category",
        meaning="The share of the rows that get a category that is new.",
    ),
    Kind(
        "outliers", _outliers, "extreme values in {}", "{} has extreme values", "numbers",
        scanned=(0.1,), title="outliers",
        meaning="The share of the rows that are moved three ranges outside the range.",
    ),
    Kind(
        "noise", _noise, "noise in {}", "{} has noise of", unit="deviations",
        levels=between(0, 1e6), scanned=(1.0,), title="noise", **_NUMERIC_OPTIONS,
        meaning="The size of the added normal noise, in the column's standard deviations.",
    ),
    Kind(
        "shift", _shift, "shifted values in {}", "{} is shifted by", unit="deviations",
        levels=between(-1e6, 1e6), scanned=(1.0, -1.0), title="shift", **_NUMERIC_OPTIONS,
        meaning="What is added to every value, in the column's standard deviations.",
    ),
    Kind(
        "scale", _scale, "rescaled values in {}", "{} is multiplied by", unit="times",
        levels=between(-1e12, 1e12), neutral=1.0, scanned=(10.0, 0.1), title="units",
        **_NUMERIC_OPTIONS,
        meaning="What every value is multiplied by, as after a change of units.",
    ),
    Kind(
        "stuck", _stuck, "a stuck value in {}", "{} is stuck at one value",
        keys=("columns", "where", "depends_on", "value"), scanned=(1.0,), title="stuck",
        meaning="The share of the rows that get the median, or the commonest category.",
    ),
    Kind(
        "blank", _blank, "missing values in {}", "{} is missing", scanned=(1.0,), title="missing",
        meaning="The share of the rows in which the value is missing.",
    ),
    Kind(
        "mislabel", _mislabel, "wrong labels on rows of {}",
        keys=("from", "to", "where", "depends_on"), **_CLASS_OPTIONS,
    ),
    Kind(
        "new-class", _new_class, "withheld rows of {}", keys=("class", "where", "depends_on"),
        **_CLASS_OPTIONS,
    ),
    Kind(
        "prior", _prior, "another share of {}", suits=None, neutral=NATURAL, keys=("class",),
        levels=Annotated[float | str, BeforeValidator(_share_or_natural)],
    ),
)  # fmt: skip
KINDS = {kind.name: kind for kind in _DEFINITIONS}
