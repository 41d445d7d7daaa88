"""Find the faults of a batch, one after another, by fitting every kind to every column."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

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
    weights, moved = search.scores.weights(search.blamed)
    return Inference(search.faults, search.odd(), weights, moved)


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
        self._bins = {j: Bins(self._evidence(j)) for j in self._columns}
        self.scores = Scores({j: bins.evidence for j, bins in self._bins.items()})
        self.faults, self.blamed = list[Found](), Counter[int]()
        self._replays: dict[int, list[tuple[Kind, Guess, dict[int, np.ndarray]]]] = {}
        self._tables: dict[int, Crosstab] = {}
        self._threshold = _CLEAR_GAIN + 2 * np.log(len(self._read))

    def _evidence(self, j: int) -> Evidence:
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
        return [(k, self._bins[k].evidence) for k in others if k not in self.blamed]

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
                for guess in kind.fit(self._bins[j].evidence):
                    columns, faulty = self._replayed(kind, guess, j)
                    bins = {}
                    for i, k in enumerate(columns):
                        texts = faulty.categories.get(i, ())
                        bins[k] = self._bins[k].of(self._seen(k, faulty.X_test[:, i], texts), texts)
                    yield kind, guess, bins

    def add_the_clearest(self) -> bool:
        """Add the fault that explains most, and tell whether there was one."""
        ties = self.scores.ties(self.blamed)
        self._tables = {j: Crosstab(bins, ties[j]) for j, bins in self._bins.items()}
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
            self._bins[k] = Bins(self._evidence(k))
            self._replays.pop(k, None)
        self.faults.append(fault)
        self.blamed.update(columns)
        return True

    def _best_for(self, j: int) -> tuple[float, int, Found] | None:
        """Return a column's best guess with its gain in deviance, if that is clear."""
        if j not in self._replays:
            self._replays[j] = list(self._guesses(j))
        table, tried = self._tables[j], []
        done = {fault.kind.name for fault in self.faults if j in fault.aim.columns}
        for kind, guess, bins in self._replays[j]:
            if not (guess.other in self.blamed or (kind.name in done and not guess.evident)):
                faulty = table.counted(bins[j])
                tried.append((table.mixture(faulty), kind, guess, bins, faulty))
        tried.sort(key=lambda entry: entry[0].deviance + entry[2].handicap)
        start, best = table.population[0], None
        for plain_fit, kind, guess, bins, faulty in tried[:3]:
            mixture = table.with_a_real_change(faulty, plain_fit)
            gain = start - mixture.deviance
            is_clear = gain > self._threshold * (
                guess.evident or max(mixture.deviance / table.df, 1)
            )
            if not (is_clear and (guess.evident or gain > _EXPLAINED * (start - table.df))):
                continue
            if guess.other is not None:  # a swap must show in both its columns
                other = self._tables[guess.other]
                there = other.mixture(other.counted(bins[guess.other]))
                more = other.population[0] - there.deviance
                if more < 0 or abs(there.share - mixture.share) > 0.1 + 3 * (there.se + mixture.se):
                    continue
                gain += more
            gain -= guess.handicap
            if best is None or gain > best[0]:
                hit, rest = (x.sum(axis=1) for x in (faulty, table.before))
                hit, rest = mixture.share * hit, (1 - mixture.share) * rest
                chances = (hit / (hit + rest).clip(1e-9))[table.bins.sides[1]]
                aim = self._aim(list(bins), guess, list(bins))
                best = gain, j, Found(kind, aim, guess, mixture, chances)
        return best

    def odd(self) -> list[int]:
        """Return the columns in which much is left to explain."""
        n, m = len(self._reference.y_test), self._after.shape[1]
        tables = {j: self._tables[j] for j in self._read if self._traits[j].sort != "date"}
        left = {j: table.population[0] - table.df for j, table in tables.items()}
        least = {j: 6 * np.sqrt(2 * table.df) for j, table in tables.items()}
        odd = (j for j in left if left[j] > max(least[j], _ODD * n * m / (n + m)))
        return sorted(odd, key=lambda j: -left[j])


def _widened(traits: Traits, values: np.ndarray) -> Traits:
    """Let faults give a column any kind of number that the batch has."""
    if traits.coded or not len(known := values[np.isfinite(values)]) or not traits.distinct:
        return traits
    was = traits.possible
    low, high = min(was.low, known.min()), max(was.high, known.max())
    return replace(traits, possible=Possible(was.whole and not (known % 1).any(), low, high))
