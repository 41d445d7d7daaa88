"""The ways to split a user's table into training and test rows, and what the splits share."""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import islice
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd

from spdoe.errors import InputError
from spdoe.evaluation.models.fitting import seeded
from spdoe.inputs.dataset import Dataset, read_groups
from spdoe.inputs.labels import in_order
from spdoe.inputs.times import periods_of, read_times
from spdoe.simulate.splits import fold_numbers, holdout
from spdoe.simulate.streams import Streams
from spdoe.usercode.code import cause_of

#: The positions of the training rows, and of the test rows.
Positions = tuple[np.ndarray, np.ndarray]


class Splitter(Protocol):
    def positions(self, replicate: int) -> Positions:
        """Return one split. Replicates count from 1, and each always gives the same split."""


def _sides(tested: np.ndarray) -> Positions:
    return np.flatnonzero(~tested), np.flatnonzero(tested)


@dataclass(frozen=True)
class RandomHoldout:
    seed: int
    strata: np.ndarray
    groups: np.ndarray | None
    share: float
    #: The name of its random stream.
    stream: str = "split"

    def positions(self, replicate: int) -> Positions:
        rng = Streams(self.seed, replicate)(self.stream)
        return _sides(holdout(self.strata, self.groups, self.share, rng))


@dataclass(frozen=True)
class KFold:
    """Repeated k-fold: each replicate tests one fold, and the folds are redrawn after each pass."""

    seed: int
    strata: np.ndarray
    groups: np.ndarray | None
    folds: int
    stream: str = "kfold"

    def positions(self, replicate: int) -> Positions:
        repeat, fold = divmod(replicate - 1, self.folds)
        rng = Streams(self.seed, repeat + 1)(self.stream)
        return _sides(fold_numbers(self.strata, self.groups, self.folds, rng) == fold)


@dataclass(frozen=True)
class LeaveOut:
    """Each replicate tests the next unit. After the last unit the cycle starts again."""

    #: Each row's unit, counted from 0. A row with -1 is never tested.
    units: np.ndarray

    def positions(self, replicate: int) -> Positions:
        return _sides(self.units == (replicate - 1) % (self.units.max() + 1))


@dataclass(frozen=True)
class Bootstrap:
    """Units are drawn with replacement, and all rows are tested."""

    seed: int
    units: np.ndarray

    def positions(self, replicate: int) -> Positions:
        count, rows = self.units.max() + 1, np.arange(len(self.units))
        drawn = Streams(self.seed, replicate)("bootstrap").integers(count, size=count)
        return np.repeat(rows, np.bincount(drawn, minlength=count)[self.units]), rows


@dataclass(frozen=True)
class Listed:
    """Each replicate takes the next of these splits. After the last the cycle starts again."""

    splits: tuple[Positions, ...]

    def positions(self, replicate: int) -> Positions:
        return self.splits[(replicate - 1) % len(self.splits)]


TEST_SHARE, MOST_SPLITS = 0.25, 1000
#: The rows are divided into parts, and the variation between the parts shows how much a result
#: depends on the sample. These are the numbers of parts for a table that is split many times, for a
#: single test set, and for a table whose rows are all tested.
_TABLE_PARTS, _TEST_PARTS, _ALL_ROWS_PARTS = 50, 20, 200
#: If the test rows give fewer periods than this, they are divided at random instead.
_MIN_PERIODS = 5
_INNER_PERIODS = 12


@dataclass(frozen=True)
class SplitFacts:
    """What a stored study keeps of its `Splitting`."""

    kind: Literal["random", "test file", "all rows", "time", "leave out", "splitter"]
    #: Which rows are tested, in a phrase.
    phrase: str
    #: The number of different splits, or 0 if every replicate draws its own.
    count: int = 0
    #: Whether some row is tested in several different splits.
    overlapping: bool = False
    #: The column that the split goes by, and the value that each split leaves out.
    column: str = ""
    values: tuple[str, ...] = ()
    #: Whether the parts of the rows are consecutive periods of time.
    periods: bool = False


@dataclass(frozen=True)
class Splitting:
    splitter: Splitter
    facts: SplitFacts
    #: Each row's part, from 0. Rows that may depend on each other are in one part.
    parts: np.ndarray
    #: The share of the rows that a random holdout tests.
    share: float = TEST_SHARE
    #: What the splits depend on besides the table, the seed and ``share``.
    identity: dict[str, Any] = field(default_factory=dict)
    #: In a split by time, each row's period, by which a classifier splits its training rows.
    periods: np.ndarray | None = None


def at_random(data: Dataset, seed: int, share: float) -> Splitting:
    splitter = RandomHoldout(seed, data.y, data.groups, share)
    tested = len(splitter.positions(1)[1])
    about = "" if data.groups is None else "about "
    facts = SplitFacts(
        "random", f"{about}{tested:,} {data.units} tested in each split", overlapping=True
    )
    return Splitting(splitter, facts, _random_parts(data, seed, _TABLE_PARTS), share)


def by_test_file(data: Dataset, seed: int) -> Splitting:
    train, test = np.split(np.arange(len(data.y)), [len(data.y) - data.test_rows])
    facts = SplitFacts("test file", f"{len(test):,} rows in a test file", 1)
    parts, identity = _random_parts(data, seed, _TEST_PARTS, test), {}
    if data.untrained is not None:
        train = np.setdiff1d(train, data.untrained)
        identity = {"split": _digest([train])}
    return Splitting(Listed(((train, test),)), facts, parts, identity=identity)


def all_tested(data: Dataset, seed: int, time: str | None) -> Splitting:
    """Test every row, for already fitted models. A time column only divides rows into periods."""
    rows = np.arange(len(data.y))
    periods = None if time is None else _periods(times_of(data, time), rows)
    parts = _random_parts(data, seed, _ALL_ROWS_PARTS) if periods is None else periods
    facts = SplitFacts("all rows", "every row is tested", 1, periods=periods is not None)
    identity = {"split": "all rows", "parts": _digest([parts])}
    return Splitting(Listed(((rows[:0], rows),)), facts, parts, identity=identity)


def by_time(data: Dataset, seed: int, share: float, column: str) -> Splitting:
    table, times = data.tables[0], times_of(data, column)
    column = table.find(column)
    train, test = latest(times, share)
    if not len(train):
        raise InputError(f"'{column}' has only one time, so there is no future to test on.")
    periods = _periods(times, test)
    phrase = f"the {len(test):,} rows that are latest in {column} are tested"
    facts = SplitFacts("time", phrase, 1, column=column, periods=periods is not None)
    parts = _random_parts(data, seed, _TEST_PARTS, test) if periods is None else periods
    inner = np.full(len(times), _INNER_PERIODS)
    inner[train] = periods_of(times[train], _INNER_PERIODS)
    identity = {"split": _digest([test, parts, inner])}
    return _checked(data, Splitting(Listed(((train, test),)), facts, parts, share, identity, inner))


def latest(times: np.ndarray, share: float) -> Positions:
    """Use about the latest ``share`` of the rows for testing. Equal times stay on one side."""
    distinct, counts = np.unique(times, return_counts=True)
    later = 1 - np.cumsum(counts)[:-1] / len(times)
    start = distinct[1 + np.abs(later - share).argmin()] if len(later) else distinct[0]
    return np.flatnonzero(times < start), np.flatnonzero(times >= start)


def forward_folds(data: Dataset, column: str, rows: np.ndarray, folds: int) -> Listed:
    """Cut the rows into periods. Each fold tests one period and trains on all earlier ones."""
    periods = periods_of(times_of(data, column)[rows], folds + 1)
    if periods.max() < folds:
        raise InputError(
            f"{folds} folds in time need {folds + 1} periods, and the times of the search's rows "
            f"give {periods.max() + 1}. Set fewer folds."
        )
    return Listed(tuple((rows[periods < p], rows[periods == p]) for p in range(1, folds + 1)))


def by_leaving_out(data: Dataset, seed: int, column: str) -> Splitting:
    table = data.tables[0]
    column = table.find(column)
    read_groups([table], column)  # called only to refuse empty cells
    sizes = Counter(table.text(column))
    values = in_order(value for value, size in sizes.items() if size > 1)
    if not 2 <= len(values) <= MOST_SPLITS:
        raise InputError(
            f"leave_out needs a column with 2 to {MOST_SPLITS:,} values, and '{column}' has "
            f"{len(values):,} with more than one row. For many small groups, name the column "
            "under group instead."
        )
    units = pd.Index(values).get_indexer(table.text(column))
    phrase = f"each of the {len(values):,} values of {column} is left out in turn"
    if single := len(sizes) - len(values):
        phrase += (
            f", and {single:,} more with a single row {'are' if single > 1 else 'is'} only learnt"
        )
    facts = SplitFacts("leave out", phrase, len(values), column=column, values=values)
    parts, identity = _random_parts(data, seed, _TABLE_PARTS), {"split": _digest([units])}
    return _checked(data, Splitting(LeaveOut(units), facts, parts, identity=identity))


def by_splitter(data: Dataset, seed: int, splitter: Any) -> Splitting:
    """Compute and keep the splits of any object with scikit-learn's ``split`` method."""
    name, rows = type(splitter).__name__, np.arange(len(data.y))
    groups = () if data.groups is None else (data.groups,)
    try:
        # A splitter without a seed draws from the global generators, and one with a generator of
        # its own would advance it.
        with seeded(Streams(seed, 0).integer("splitter")):
            generated = deepcopy(splitter).split(data.X, data.labels[data.y], *groups)
            splits = tuple((rows[a], rows[b]) for a, b in islice(generated, MOST_SPLITS + 1))
    except Exception as error:
        hint = " Name the column of groups under group." if "'groups'" in str(error) else ""
        raise InputError(f"{name} cannot split the table: {cause_of(error, None)}.{hint}") from None
    if not 0 < len(splits) <= MOST_SPLITS:
        raise InputError(f"{name} must make from 1 to {MOST_SPLITS:,} splits. Choose another.")
    if any(np.isin(test, train).any() for train, test in splits):
        raise InputError(f"{name} tests rows that it also trains on. Choose another splitter.")
    overlapping = np.bincount(np.concatenate([test for _, test in splits])).max(initial=0) > 1
    phrase = f"the {len(splits)} splits of {name}" if len(splits) > 1 else f"the split of {name}"
    facts = SplitFacts("splitter", phrase, len(splits), bool(overlapping) and len(splits) > 1)
    parts = _random_parts(data, seed, _TABLE_PARTS, splits[0][1] if len(splits) == 1 else None)
    identity = {"split": _digest([side for split in splits for side in split])}
    return _checked(data, Splitting(Listed(splits), facts, parts, identity=identity))


def _checked(data: Dataset, splitting: Splitting) -> Splitting:
    facts = splitting.facts
    for number in range(facts.count):
        train, test = splitting.splitter.positions(number + 1)
        which = f"the split that leaves out '{facts.values[number]}'" if facts.values else "a split"
        if len(test) < 2 or len(np.unique(data.y[train])) < 2:
            raise InputError(
                f"{which} has fewer than two rows to test, or fewer than two classes to learn. "
                "Choose a coarser split."
            )
        if data.groups is not None and np.isin(data.groups[test], data.groups[train]).any():
            raise InputError(
                f"{which} has rows of one group on both sides. Choose a split that keeps the "
                "groups whole, or remove group."
            )
    return splitting


def times_of(data: Dataset, column: str) -> np.ndarray:
    table = data.tables[0]
    return read_times(table, table.find(column), np.zeros(len(table.rows), dtype=int))


def _periods(times: np.ndarray, test: np.ndarray) -> np.ndarray | None:
    parts = np.zeros(len(times), dtype=int)
    parts[test] = periods_of(times[test], _TEST_PARTS)
    return parts if parts.max() + 1 >= _MIN_PERIODS else None


def _random_parts(
    data: Dataset, seed: int, count: int, rows: np.ndarray | None = None
) -> np.ndarray:
    """Assign ``rows`` (by default all) at random to at most ``count`` parts, group by group."""
    all_rows = np.arange(len(data.y))
    rows = all_rows if rows is None else rows
    groups = all_rows if data.groups is None else data.groups
    units = np.unique(groups[rows], return_inverse=True)[1]
    parts = np.zeros(len(all_rows), dtype=int)
    parts[rows] = Streams(seed, 0)("parts").permutation(units.max() + 1)[units] % count
    return parts


def _digest(arrays: list[np.ndarray]) -> str:
    return sha256(b"|".join(array.astype("<i8").tobytes() for array in arrays)).hexdigest()
