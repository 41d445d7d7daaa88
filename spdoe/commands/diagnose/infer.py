"""Find the faults of a batch, one after another, by fitting every kind to every column."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np
import pandas as pd

from spdoe.commands.diagnose.batch import Batch
from spdoe.commands.diagnose.crosstab import Bins, Crosstab, Mixture
from spdoe.commands.diagnose.population import Scores
from spdoe.evaluation.faults.aim import Aim, Draws
from spdoe.evaluation.faults.fits import Evidence, Guess
from spdoe.evaluation.faults.kinds import KINDS, SHIFT_OF_DATES, Kind
from spdoe.evaluation.faults.traits import Possible, Traits
from spdoe.evaluation.split import Split
from spdoe.robustness.columns import can_swap
from spdoe.simulate.streams import Streams

#: The most rows of the batch that faults are fitted to.
_MOST_ROWS = 20_000
#: A fault must lower the deviance by this much, and by more among many columns.
_CLEAR_GAIN = 22
#: Unless it is evident, it must also remove this share of what a real change leaves unexplained.
_EXPLAINED = 0.6
#: The most faults that are sought, in all and in one column.
MOST_FAULTS, _MOST_OF_A_COLUMN = 12, 2
#: A column is odd if so much deviance is left for each row, beyond what chance leaves.
_ODD = 0.06
#: It also needs this share of implausible values, unless the other columns have stayed behind.
_IMPLAUSIBLE = 0.05
#: The number of a column's guesses that are judged in full.
_BEST_GUESSES = 3


@dataclass(frozen=True, eq=False)
class Found:
    kind: Kind
    aim: Aim
    guess: Guess
    mixture: Mixture
    #: For each row of the batch that was looked at, the chance that it has the fault.
    chances: np.ndarray

    def applied(self, split: Split, streams: Streams, level: float | None = None) -> Split:
        """Return the rows with this fault in every one of them."""
        return _applied(self.kind, self.aim, level or self.guess.level, split, streams)


@dataclass(frozen=True, eq=False)
class Inference:
    faults: list[Found]
    #: The predictors that have changed in a way that nothing explains.
    odd: list[int]
    #: The weights of the reference's rows, if the population has changed, and what has moved.
    weights: np.ndarray | None
    moved: list[int]


def _applied(kind: Kind, aim: Aim, level: object, split: Split, streams: Streams) -> Split:
    split = replace(split, unchanged_test=split.X_test)
    draws = Draws(aim, split, "test", streams, f"{kind.name} {aim.columns}")
    return kind.change(split, "test", level, draws)


def infer(
    reference: Split, batch: Batch, traits: Sequence[Traits], read: Collection[int], seed: int
) -> Inference:
    """Explain a batch from the test rows of ``reference``. Faults are sought in ``read``."""
    search = _Search(reference, batch, traits, read, Streams(seed, 1))
    while len(search.faults) < MOST_FAULTS and search.add_the_clearest():
        continue
    odd = search.odd()
    return Inference(search.faults, odd, *search.scores.weights([*search.blamed, *odd]))


class _Search:
    def __init__(
        self, reference: Split, batch: Batch, traits: Sequence[Traits], read: Collection[int],
        streams: Streams,
    ) -> None:  # fmt: skip
        self._reference, self._streams, self._read = reference, streams, sorted(read)
        X = batch.X[streams("rows of the batch").permutation(len(batch.X))[:_MOST_ROWS]]
        self._traits = [_widened(each, X[:, j]) for j, each in enumerate(traits)]
        self._categories = dict(batch.categories)
        #: The reference's columns, with the faults found so far.
        self._columns = dict(enumerate(np.ascontiguousarray(reference.X_test.T)))
        self._after = np.ascontiguousarray(X.T)
        self._evidence = {j: self._evidence_of(j) for j in self._columns}
        self._bins = {j: Bins(evidence) for j, evidence in self._evidence.items()}
        self._rows = {j: bins.sides[0] for j, bins in self._bins.items()}
        self.scores = Scores(dict(self._evidence))
        self.faults, self.blamed = list[Found](), Counter[int]()
        self._replays: dict[int, list[tuple[Kind, Guess, dict[int, np.ndarray]]]] = {}
        self._tables: dict[frozenset[int], dict[int, Crosstab]] = {}
        self._threshold = _CLEAR_GAIN + 2 * np.log(len(self._read))

    def _evidence_of(self, j: int) -> Evidence:
        traits, categories = self._traits[j], self._categories.get(j, ())
        before, after = (self._seen(j, x, categories) for x in (self._columns[j], self._after[j]))
        if traits.sort in ("date", "id"):
            traits, categories = replace(traits, coded=False), ()
        return Evidence(traits, before, after, categories, partial(self._partners, j))

    def _seen(self, j: int, values: np.ndarray, categories: Sequence[str]) -> np.ndarray:
        """Return what is compared of a column. New dates and IDs are no sign of anything.

        So a date counts only by its hour of the day, and an ID only by whether it is there.
        """
        traits = self._traits[j]
        if traits.sort not in ("date", "id"):
            return values
        if not (traits.dates and traits.dates.has_clock):
            return 0 * values
        clocks = pd.Series(categories, dtype=str).str.extract(r"(\d\d?):\d\d")[0]
        hours = np.r_[clocks.astype(float).fillna(0).clip(0, 23), np.nan]
        return hours[np.nan_to_num(values, nan=-1).astype(int)]

    def _partners(self, j: int) -> list[tuple[int, Evidence]]:
        others = (k for k in self._bins if k != j and can_swap(self._traits[j], self._traits[k]))
        return [(k, self._evidence[k]) for k in others if k not in self.blamed]

    def _aim(self, columns: Sequence[int], guess: Guess, at: Sequence[int]) -> Aim:
        """Aim at some predictors, which have the positions ``at`` in the split."""
        known, places = self._reference.categories, dict(zip(at, columns, strict=True))
        return Aim(
            tuple(sorted(places)),
            {i: known[j] for i, j in places.items() if j in known},
            value=None if guess.value is None else {at[0]: guess.value},
            traits={i: self._traits[j] for i, j in places.items()},
        )

    def _replayed(self, kind: Kind, guess: Guess, j: int) -> tuple[list[int], Split]:
        """Return the columns that a guess changes, and a split of those alone with the fault."""
        columns = [j] if guess.other is None else [j, guess.other]
        X, none = np.array([self._columns[k] for k in columns]).T, np.zeros(0, int)
        known = {i: self._categories[k] for i, k in enumerate(columns) if k in self._categories}
        narrow = Split(X[:0], none, X, self._reference.y_test, ("",) * len(columns), known)
        aim = self._aim(columns, guess, range(len(columns)))
        return columns, _applied(kind, aim, guess.level, narrow, self._streams)

    def _guesses(self, j: int) -> Iterator[tuple[Kind, Guess, dict[int, np.ndarray]]]:
        """Yield each guess for a column, with the bins that it gives the reference's rows."""
        for kind in (*KINDS.values(), SHIFT_OF_DATES):
            if kind.fit and kind.suits and kind.suits.test(self._traits[j]):
                for guess in kind.fit(self._evidence[j]):
                    columns, faulty = self._replayed(kind, guess, j)
                    bins = {}
                    for i, k in enumerate(columns):
                        texts = faulty.categories.get(i, ())
                        bins[k] = self._bins[k].of(self._seen(k, faulty.X_test[:, i], texts), texts)
                    yield kind, guess, bins

    def _table(self, j: int, pair: Collection[int] = ()) -> Crosstab:
        """Return a column's table. No faulty column predicts it, nor does the ``pair`` of a swap."""
        if (without := frozenset([*self.blamed, *pair])) not in self._tables:
            ties = self.scores.ties(without)
            self._tables[without] = {
                k: Crosstab(self._bins[k], self._rows[k], ties[k]) for k in ties
            }
        return self._tables[without][j]

    def add_the_clearest(self) -> bool:
        """Add the fault that explains most, and tell whether there was one."""
        self._tables = {}
        open_columns = (j for j in self._read if self.blamed[j] < _MOST_OF_A_COLUMN)
        if not (found := [best for j in open_columns if (best := self._best_for(j))]):
            return False
        _, j, fault = max(found, key=lambda entry: entry[0])
        columns, faulty = self._replayed(fault.kind, fault.guess, j)
        hit = self._streams(f"hit {len(self.faults)}").random(len(faulty.y_test))
        for i, k in enumerate(columns):
            self._columns[k] = np.where(
                hit < fault.mixture.share, faulty.X_test[:, i], self._columns[k]
            )
            self._categories |= {k: faulty.categories[i]} if i in faulty.categories else {}
            self._evidence[k] = self._evidence_of(k)
            self._rows[k] = self._bins[k].of(self._evidence[k].before, self._evidence[k].categories)
            self._replays.pop(k, None)
        self.faults.append(fault)
        self.blamed.update(columns)
        return True

    def _best_for(self, j: int) -> tuple[float, int, Found] | None:
        """Return a column's best guess with its gain in deviance, if that is clear."""
        if j not in self._replays:
            self._replays[j] = list(self._guesses(j))
        tried, done = [], {fault.kind.name for fault in self.faults if j in fault.aim.columns}
        for kind, guess, bins in self._replays[j]:
            if not (guess.other in self.blamed or (kind.name in done and not guess.evident)):
                table = self._table(j, () if guess.other is None else bins)
                plain_fit = table.mixture(table.counted(bins[j]))
                tried.append(
                    (plain_fit.deviance + guess.handicap, table, plain_fit, kind, guess, bins)
                )
        found = []
        for _, table, plain_fit, kind, guess, bins in sorted(tried, key=itemgetter(0))[
            :_BEST_GUESSES
        ]:
            mixture = table.with_a_real_change(faulty := table.counted(bins[j]), plain_fit)
            if (gain := self._gain(table, mixture, guess)) and guess.other is not None:
                other = self._table(guess.other, bins)
                there = other.mixture(other.counted(bins[guess.other]))
                more = other.population[0] - there.deviance
                alike = abs(there.share - mixture.share) < 0.1 + 3 * (there.se + mixture.se)
                gain = gain + more if more > 0 and alike else 0  # a swap shows in both columns
            if gain:
                aim, chances = (
                    self._aim(list(bins), guess, list(bins)),
                    table.chances(faulty, mixture),
                )
                found.append((gain - guess.handicap, j, Found(kind, aim, guess, mixture, chances)))
        return max(found, key=itemgetter(0), default=None)

    def _gain(self, table: Crosstab, mixture: Mixture, guess: Guess) -> float:
        """Return how much better a fault explains a column than a real change, if clearly so."""
        start = table.population[0]
        gain, misfit = start - mixture.deviance, max(mixture.deviance / table.df, 1)
        needed = max(self._threshold * misfit, _EXPLAINED * (start - table.df))
        return gain if gain > (self._threshold if guess.evident else needed) else 0.0

    def odd(self) -> list[int]:
        """Return the columns with much left to explain, which no real change would have caused."""
        n, m, left = len(self._reference.y_test), self._after.shape[1], {}
        for j in (j for j in self._read if self._traits[j].sort != "date"):
            table = self._table(j)
            deviance, stayed_behind = table.population
            least = max(6 * np.sqrt(2 * table.df), _ODD * n * m / (n + m))
            if deviance - table.df > least and (stayed_behind or table.implausible > _IMPLAUSIBLE):
                left[j] = deviance
        return sorted(left, key=lambda j: -left[j])


def _widened(traits: Traits, values: np.ndarray) -> Traits:
    """Let faults give a column any kind of number that the batch has."""
    if traits.coded or not len(known := values[np.isfinite(values)]) or not traits.distinct:
        return traits
    was = traits.possible
    low, high = min(was.low, known.min()), max(was.high, known.max())
    return replace(traits, possible=Possible(was.whole and not (known % 1).any(), low, high))
