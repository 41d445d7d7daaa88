"""Find the faults of a batch, one after another, by fitting every kind to every column."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from spdoe.commands.diagnose.batch import Batch
from spdoe.commands.diagnose.crosstab import Bins, Crosstab, Mixture
from spdoe.commands.diagnose.population import Scores, design_effect
from spdoe.evaluation.faults.aim import Aim, Draws
from spdoe.evaluation.faults.fits import Evidence, Guess
from spdoe.evaluation.faults.kinds import DISTORTED, KINDS, SHIFT_OF_DATES, Kind
from spdoe.evaluation.faults.traits import Possible, Traits
from spdoe.evaluation.split import Split
from spdoe.simulate.streams import Streams

#: The most rows of the batch that faults are fitted to.
_MOST_ROWS = 20_000
#: A guess is replayed on copies of the reference that have at least so many rows together.
_REPLAYED_ROWS = 10_000
#: A fault must lower the deviance by this much, and by more among many columns.
_CLEAR_GAIN = 22
#: To that come so many standard deviations of what moving the rows saves by luck.
_LUCKY = 2
#: Unless it is evident, it must also remove this share of what a real change leaves unexplained.
_EXPLAINED = 0.6
#: The most faults that are sought, in all and in one column.
MOST_FAULTS, _MOST_OF_A_COLUMN = 12, 2
#: A column is odd if so much deviance is left for each row, beyond what chance leaves.
_ODD = 0.06
#: So many rows far beyond its range are no real change, whatever else has moved.
_FAR_ROWS = 0.02
#: The number of a column's guesses that are judged in full.
_BEST_GUESSES = 3
_ONE_VALUE = ("stuck", "sentinel")


@dataclass(frozen=True, eq=False)
class Found:
    kind: Kind
    aim: Aim
    guess: Guess
    mixture: Mixture
    #: For each row of the batch that was looked at, the chance that it has the fault.
    chances: np.ndarray
    #: For each row of the reference, its chance of the fault, unless that is the same for all.
    propensities: np.ndarray | None = None

    @property
    def shares(self) -> np.ndarray | float:
        return self.mixture.share if self.propensities is None else self.propensities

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


class _Replayed(NamedTuple):
    """A guess, with the bins that it gives the reference's rows in each column that it changes."""

    kind: Kind
    guess: Guess
    bins: dict[int, np.ndarray]


class _Judged(NamedTuple):
    gain: float
    column: int
    fault: Found
    replayed: _Replayed


def _applied(kind: Kind, aim: Aim, level: object, split: Split, streams: Streams) -> Split:
    split = replace(split, unchanged_test=split.X_test)
    draws = Draws(aim, split, "test", streams, f"{kind.name} {aim.columns}")
    return kind.change(split, "test", level, draws)


def infer(
    reference: Split, clusters: np.ndarray | None, batch: Batch, traits: Sequence[Traits],
    read: Collection[int], seed: int,
) -> Inference:  # fmt: skip
    """Explain a batch from the test rows of ``reference``. Faults are sought in ``read``.

    ``clusters`` numbers the reference's rows that belong together.
    """
    search = _Search(reference, clusters, batch, traits, read, Streams(seed, 1))
    search.run()
    # A faulty column loosens the ties of the others too, so they are judged again without it.
    if len(suspects := {*search.blamed, *search.odd()}) > 1:
        search.run(suspects)
    odd = search.odd()
    broken = [*search.blamed, *odd]
    faults = [_in_its_segment(fault, search.scores, broken) for fault in search.faults]
    return Inference(faults, odd, *search.scores.weights(broken))


def _in_its_segment(fault: Found, scores: Scores, broken: Collection[int]) -> Found:
    """Aim a fault at rows like those that it hits in the batch, if these can be told."""
    chances, share = fault.chances, fault.mixture.share
    can_be_told = np.mean(chances * (1 - chances)) < 0.2 * share * (1 - share)
    if fault.propensities is not None or not can_be_told:
        return fault
    return replace(fault, propensities=scores.propensities(chances > 0.5, broken))


class _Search:
    def __init__(
        self, reference: Split, clusters: np.ndarray | None, batch: Batch, traits: Sequence[Traits],
        read: Collection[int], streams: Streams,
    ) -> None:  # fmt: skip
        self._reference, self._streams, self._read = reference, streams, sorted(read)
        X = batch.X[streams("rows of the batch").permutation(len(batch.X))[:_MOST_ROWS]]
        self._traits = [_widened(each, X[:, j]) for j, each in enumerate(traits)]
        self._batch, self._after = batch, np.ascontiguousarray(X.T)
        self._threshold = _CLEAR_GAIN + 2 * np.log(len(self._read))
        self._effects = {
            j: design_effect(reference.X_test[:, j], batch.X[:, j], clusters) for j in read
        }
        self._begin(())
        self._first = {j: self._evidence_of(j) for j in self._columns}
        self._bins = {j: Bins(evidence) for j, evidence in self._first.items()}
        self.scores = Scores(self._first)
        #: The guesses for a column, by the column and its number of faults.
        self._replays: dict[tuple[int, int], list[_Replayed]] = {}

    def _begin(self, suspects: Collection[int]) -> None:
        self.faults, self.blamed, self._suspects = list[Found](), Counter[int](), suspects
        #: The reference's columns and their categories, with the faults found so far.
        self._columns = dict(enumerate(self._reference.X_test.T))
        self._categories = dict(self._batch.categories)

    def run(self, suspects: Collection[int] = ()) -> None:
        """Search from the start. The ``suspects`` do not serve to predict other columns."""
        self._begin(suspects)
        self._evidence = dict(self._first)
        self._rows = {j: bins.sides[0] for j, bins in self._bins.items()}
        self._replays = {key: guesses for key, guesses in self._replays.items() if not key[1]}
        self._tables: dict[frozenset[int], dict[int, Crosstab]] = {}
        while len(self.faults) < MOST_FAULTS and self._add_the_clearest():
            self._tables = {}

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
        def sort(k: int) -> tuple[bool, bool]:
            return self._traits[k].coded, self._traits[k].sort in ("date", "id")

        others = (k for k in self._bins if k != j and k not in self.blamed and sort(k) == sort(j))
        return [(k, self._evidence[k]) for k in others] if not sort(j)[1] else []

    def _aim(self, columns: Sequence[int], guess: Guess, at: Sequence[int]) -> Aim:
        """Aim at some predictors, which have the positions ``at`` in the split."""
        known, places = self._reference.categories, dict(zip(at, columns, strict=True))
        return Aim(
            tuple(sorted(places)),
            {i: known[j] for i, j in places.items() if j in known},
            value=None if guess.value is None else {at[0]: guess.value},
            traits={i: self._traits[j] for i, j in places.items()},
        )

    def _replayed(
        self, kind: Kind, guess: Guess, j: int, copies: int = 1
    ) -> tuple[list[int], Split]:
        """Return the columns that a guess changes, and a split of those alone with the fault."""
        columns = [j] if guess.other is None else [j, guess.other]
        X, none = np.tile([self._columns[k] for k in columns], copies).T, np.zeros(0, int)
        known = {i: self._categories[k] for i, k in enumerate(columns) if k in self._categories}
        narrow = Split(X[:0], none, X, np.zeros(len(X), int), ("",) * len(columns), known)
        aim = self._aim(columns, guess, range(len(columns)))
        return columns, _applied(kind, aim, guess.level, narrow, self._streams)

    def _guesses(self, j: int) -> Iterator[_Replayed]:
        # A single random draw of a fault would blur its table, and so understate its share.
        copies = max(-(-_REPLAYED_ROWS // len(self._reference.y_test)), 2)
        for kind in (*KINDS.values(), SHIFT_OF_DATES, DISTORTED):
            if kind.fit and kind.suits and kind.suits.test(self._traits[j]):
                for guess in kind.fit(self._evidence[j]):
                    columns, faulty = self._replayed(kind, guess, j, copies)
                    bins = {}
                    for i, k in enumerate(columns):
                        texts = faulty.categories.get(i, ())
                        bins[k] = self._bins[k].of(self._seen(k, faulty.X_test[:, i], texts), texts)
                    yield _Replayed(kind, guess, bins)

    def _table(self, j: int, pair: Collection[int] = ()) -> Crosstab:
        """Return a column's table. No faulty column predicts it, nor any in ``pair``."""
        if (without := frozenset([*self.blamed, *self._suspects, *pair])) not in self._tables:
            ties = self.scores.ties(without)
            self._tables[without] = {
                k: Crosstab(self._bins[k], self._rows[k], ties[k]) for k in ties
            }
        return self._tables[without][j]

    def _add_the_clearest(self) -> bool:
        """Add the fault that explains most, and tell whether there was one."""
        open_columns = (j for j in self._read if self.blamed[j] < _MOST_OF_A_COLUMN)
        if not (found := [best for j in open_columns if (best := self._best_for(j))]):
            return False
        first, *others = sorted(found, key=attrgetter("gain"), reverse=True)
        if others and others[0].gain > first.gain / 2 and not first.fault.guess.evident:
            # Two columns that have lost their tie both look faulty. Their other ties tell which is.
            pair = first, others[0]
            first = max(pair, key=lambda one: self._support(one, [each.column for each in pair]))
        _, j, fault, _ = first
        columns, faulty = self._replayed(fault.kind, fault.guess, j)
        hit = self._streams(f"hit {len(self.faults)}").random(len(faulty.y_test))
        for i, k in enumerate(columns):
            self._columns[k] = np.where(hit < fault.shares, faulty.X_test[:, i], self._columns[k])
            self._categories |= {k: faulty.categories[i]} if i in faulty.categories else {}
            self._evidence[k] = self._evidence_of(k)
            self._rows[k] = self._bins[k].of(self._evidence[k].before, self._evidence[k].categories)
        self.faults.append(fault)
        self.blamed.update(columns)
        return True

    def _support(self, judged: _Judged, without: Collection[int]) -> float:
        table, bins = self._table(judged.column, without), judged.replayed.bins[judged.column]
        return table.support(table.faulty(bins), judged.fault.mixture.share)

    def _best_for(self, j: int) -> _Judged | None:
        """Return a column's best guess, if it clearly explains more than a real change."""
        if (key := (j, self.blamed[j])) not in self._replays:
            self._replays[key] = list(self._guesses(j))
        # A second fault that is not evident would only patch the misfit of the first.
        only_evident = any(j in f.aim.columns and not f.guess.evident for f in self.faults)
        guesses = [
            each
            for each in self._replays[key]
            if each.guess.other not in self.blamed and (each.guess.evident or not only_evident)
        ]
        best = self._best_of(j, [each for each in guesses if each.kind is not DISTORTED])
        table = self._table(j)
        # A distortion fits any distribution, so it is the last resort.
        left = best.fault.mixture.deviance if best else table.population[0]
        if self._is_odd(j) and self._is_much(left, j):
            other = self._best_of(j, [each for each in guesses if each.kind is DISTORTED])
            if other and left - other.fault.mixture.deviance > _EXPLAINED * (left - table.df):
                return other
        return best

    def _best_of(self, j: int, guesses: Sequence[_Replayed]) -> _Judged | None:
        fitted = []
        for each in guesses:
            table = self._table(j, () if each.guess.other is None else each.bins)
            fitted.append((each, table, table.mixture(table.faulty(each.bins[j]))))
        fitted.sort(key=lambda entry: entry[2].deviance + entry[0].guess.handicap)
        # A fault that hits only some values fits badly as a whole, and so is judged in any case.
        single = [
            e for e in fitted[_BEST_GUESSES:] if e[0].guess.evident or e[0].kind.name in _ONE_VALUE
        ]
        judged = filter(None, (self._judged(j, *e) for e in (*fitted[:_BEST_GUESSES], *single)))
        return max(judged, key=attrgetter("gain"), default=None)

    def _judged(self, j: int, each: _Replayed, table: Crosstab, first: Mixture) -> _Judged | None:
        (kind, guess, bins), faulty = each, table.faulty(each.bins[j])
        mixture = table.with_a_real_change(faulty, first, evident=guess.evident)
        gain = self._gain(table, mixture, guess)
        # A real change in other columns would make some bins lose rows too.
        some = None if self._moved_besides(j) else table.selective(faulty)
        if some and some.deviance < min(first.deviance, mixture.deviance + table.allowance):
            mixture, gain = some, self._gain(table, some, guess)
            gain = table.unchanged - some.deviance if table.is_relabelled(some) else gain
        luck = _LUCKY * table.luck(faulty, mixture.share)
        if gain <= (self._threshold + luck) * (1 if guess.evident else self._effect(j, table)):
            return None
        if guess.other is not None:  # a swap must show in both its columns
            other = self._table(guess.other, bins)
            there = other.mixture(other.faulty(bins[guess.other]))
            alike = abs(there.share - mixture.share) < 0.1 + 3 * (there.se + mixture.se)
            if not (alike and there.deviance < other.population[0]):
                return None
            gain += other.population[0] - there.deviance
        # Of two tied columns, the one whose own distribution has changed is at fault.
        gain += max(table.unchanged - table.population[0], 0) if mixture is first else 0
        aim, chances = self._aim(list(bins), guess, list(bins)), table.chances(faulty, mixture)
        by_row = None if mixture.by_bin is None else mixture.by_bin[table.rows]
        found = Found(kind, aim, guess, mixture, chances, by_row)
        return _Judged(gain - guess.handicap, j, found, each)

    def _effect(self, j: int, table: Crosstab) -> float:
        """Return the column's design effect. No dependence takes values far beyond their range."""
        return 1.0 if table.far > _FAR_ROWS else self._effects[j]

    def _moved_besides(self, j: int) -> set[int]:
        return self.scores.moved.keys() - {j, *self.blamed, *self._suspects}

    def _is_much(self, deviance: float, j: int) -> bool:
        """Tell whether a deviance is well beyond chance, and large for the number of rows."""
        n, m, table = len(self._reference.y_test), self._after.shape[1], self._table(j)
        by_chance = 6 * np.sqrt(2 * table.df) * self._effect(j, table)
        return deviance - table.df > max(by_chance, _ODD * n * m / (n + m))

    def _gain(self, table: Crosstab, mixture: Mixture, guess: Guess) -> float:
        """Return how much better a fault explains a column than a real change, if clearly so."""
        start = table.population[0]
        gain, misfit = start - mixture.deviance, max(mixture.deviance / table.df, 1)
        needed = max(self._threshold * misfit, _EXPLAINED * (start - table.df))
        return gain if gain > (self._threshold if guess.evident else needed) else 0.0

    def _is_odd(self, j: int) -> bool:
        """Tell whether a column has much left to explain, which no real change would have caused.

        It must have values far beyond its range, or else be almost the only column that has moved.
        """
        table = self._table(j)
        if self._traits[j].sort == "date" or not self._is_much(table.population[0], j):
            return False
        return table.far > _FAR_ROWS or len(self._moved_besides(j)) <= 1

    def odd(self) -> list[int]:
        return sorted(filter(self._is_odd, self._read), key=lambda j: -self._table(j).population[0])


def _widened(traits: Traits, values: np.ndarray) -> Traits:
    """Let faults give a column any kind of number that the batch has."""
    if traits.coded or not len(known := values[np.isfinite(values)]) or not traits.distinct:
        return traits
    was = traits.possible
    low, high = min(was.low, known.min()), max(was.high, known.max())
    return replace(traits, possible=Possible(was.whole and not (known % 1).any(), low, high))
