"""Tell a fault in one column from a real change of population.

The rows of the reference and of the batch are each counted in a table: by bins of the column, and
by bins of what the other columns predict for it. A real change selects rows. It multiplies each
line of the table by a factor, and so leaves the column's tie to the others as it was. A fault moves
rows between the bins of the column alone. Each explanation is judged by the deviance with which it
tells the batch's rows from the reference's.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri, xlogy

from spdoe.evaluation.faults.fits import Evidence, plain

#: The number of bins for each side's quantiles, and the most categories with a bin of their own.
_BINS, _MOST_CATEGORIES = 12, 30
#: A category needs this many rows of the reference for its own bin.
_FEWEST = 5
#: A value that is this common in the reference gets a bin of its own.
_COMMON = 0.1
#: No real change makes a bin more than this many times as common.
#: The second limit holds just beyond the reference's range. Far beyond it, nothing grows.
_MOST_GROWTH, _GROWTH_BEYOND = 15, 4
#: A value is far beyond the reference's range from this share of that range on.
_FAR = 0.5
#: Deviances that differ by less are not significantly different.
_NEARLY = 3.84
#: The deviance that each further share of a fault must save.
_PER_BIN = 3
_SHARES = np.r_[np.geomspace(0.002, 0.1, 16, endpoint=False), np.linspace(0.1, 1, 31)]


@dataclass(frozen=True, eq=False)
class Bins:
    """The bins of one column. The last is that of missing values."""

    evidence: Evidence

    @cached_property
    def _edges(self) -> np.ndarray:
        before, after = self.evidence.known
        if not len(both := np.unique(np.r_[before, after])):
            return np.zeros(0)
        cuts = [x[:: -(-len(x) // _BINS)] for x in (before, after) if len(x)]
        single = [*self.evidence.excess, *self._common]
        starts = np.searchsorted(both, np.concatenate([*cuts, single]))
        ends = np.searchsorted(both, [*single, *before[-1:]], "right")
        inner = np.unique(np.r_[starts, ends].clip(1, max(len(both) - 1, 1)))[: len(both) - 1]
        # Values that are far beyond the reference's range are told from those just beyond it.
        return np.unique(np.r_[(both[inner - 1] + both[inner]) / 2, self._far])

    @cached_property
    def _far(self) -> np.ndarray:
        """Where values begin to be far from the reference's range, by difference or by ratio."""
        if not len(before := self.evidence.known[0]):
            return before
        least, most = before[[0, -1]]
        low = least * (least / most) ** _FAR if least > 0 else -np.inf
        return np.array([max(least - _FAR * (most - least), low), most + _FAR * (most - least)])

    @cached_property
    def _common(self) -> np.ndarray:
        values, counts = np.unique(self.evidence.known[0], return_counts=True)
        return values[counts >= _COMMON * len(self.evidence.before)]

    @cached_property
    def _counts(self) -> dict[str, int]:
        """The number of the reference's rows with each of its categories, the commonest first."""
        codes = pd.Series(self.evidence.known[0].astype(int)).value_counts()
        return {self.evidence.categories[code]: count for code, count in codes.items()}

    @cached_property
    def _own(self) -> dict[str, int]:
        """The bin of each usual category. The next three are for rare, respelled and new ones."""
        usual = [text for text, count in self._counts.items() if count >= _FEWEST]
        return {text: i for i, text in enumerate(usual[:_MOST_CATEGORIES])}

    @property
    def count(self) -> int:
        return len(self._own) + 4 if self.evidence.traits.coded else len(self._edges) + 2

    def of(
        self, values: np.ndarray, categories: tuple[str, ...] = (), *, in_batch: bool = False
    ) -> np.ndarray:
        """Return the bin of each value. Codes stand for these ``categories``.

        A category that the reference has once counts there as new, as it would in another sample.
        """
        missing, evidence = np.isnan(values), self.evidence
        if not evidence.traits.coded:
            return np.where(missing, self.count - 1, np.searchsorted(self._edges, values))

        def bin_of(text: str) -> int:
            rare = len(self._own)
            if (count := self._counts.get(text, 0)) > (not in_batch):
                return self._own.get(text, rare)
            return rare + (1 if not count and plain(text) in evidence.spellings else 2)

        by_code = np.array([*map(bin_of, categories or evidence.categories), self.count - 1])
        return by_code[np.where(missing, -1, values).astype(int)]

    @cached_property
    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        return self.of(self.evidence.before), self.of(self.evidence.after, in_batch=True)

    @cached_property
    def growth(self) -> np.ndarray:
        """By bin, the most that a real change can multiply its frequency by."""
        growth, before = np.full(self.count, float(_MOST_GROWTH)), self.evidence.known[0]
        # Gaps, and categories that are respelled or new, are no part of a real change.
        first = self.count - (3 if self.evidence.traits.coded else 1)
        counts = np.bincount(self.sides[0], minlength=self.count)
        growth[first:] = np.where(counts[first:] < _FEWEST, 1, 2)
        if len(before) and not self.evidence.traits.coded:
            places = np.arange(self.count)
            ends = before[[0, -1]]
            for reach, most in ((ends, _GROWTH_BEYOND), (0.999 * self._far + 0.001 * ends, 1)):
                low, high = self.of(reach)
                growth[((places < low) | (places > high)) & (places < self.count - 1)] = most
        return growth

    @cached_property
    def tilts(self) -> np.ndarray:
        """The ways in which a real change can alter the bins' frequencies, as columns.

        Any usual category may become commoner. Numbers do so only smoothly, except for a common
        value at an end of the range, such as 0, and a cut that leaves out all rows beyond it.
        """
        if self.evidence.traits.coded:
            return np.eye(self.count)[:, : len(self._own) + 1]
        counts = np.bincount(self.sides[0], minlength=self.count)[:-1]
        scores = np.r_[ndtri((np.cumsum(counts) - counts / 2 + 0.5) / (counts.sum() + 1)), 0]
        ends = np.r_[self.evidence.known[0][:1], self.evidence.known[0][-1:]]
        smooth = np.vander(scores.clip(-2.5, 2.5) / 2, 5)[:, :-1]
        single = np.eye(self.count)[:, self.of(self._common[np.isin(self._common, ends)])]
        places, taken = np.arange(self.count), self.sides[1][self.sides[1] < self.count - 1]
        cut = (places < taken.min(initial=self.count)) | (places > taken.max(initial=0))
        return np.c_[smooth, single, cut & (places < self.count - 1)]


@dataclass(frozen=True)
class Mixture:
    """The best share of faulty rows for one guess, and how well it explains the batch."""

    share: float
    se: float
    deviance: float
    #: If the fault hits only some of the column's values, its share in each bin.
    by_bin: np.ndarray | None = None


@dataclass(frozen=True)
class Faulty:
    """The table of the reference with a fault in every row, averaged over the fault's draws."""

    table: np.ndarray
    #: The covariance of each cell with that of the clean table, and its own variance.
    covariance: np.ndarray
    variance: np.ndarray
    #: The number of rows that it takes to each bin, with a column for each bin that they come from.
    moves: np.ndarray


@dataclass(frozen=True, eq=False)
class Crosstab:
    bins: Bins
    #: The bin of each row of the reference, with any faults that have been found.
    rows: np.ndarray
    #: For each side, each row's bin of what the other columns predict.
    ties: tuple[np.ndarray, np.ndarray]

    @cached_property
    def _width(self) -> int:
        return int(max(side.max() for side in self.ties)) + 1

    def counted(self, bins: np.ndarray, side: int = 0, among: Any = None) -> np.ndarray:
        """Count one side's rows, with the weights ``among``."""
        cells = bins * self._width + self.ties[side]
        counts = np.bincount(cells, among, self.bins.count * self._width)
        return counts.reshape(-1, self._width).astype(float)

    def faulty(self, bins: np.ndarray) -> Faulty:
        """Count the reference's rows under a fault. ``bins`` has them once for each draw."""
        draws = bins.reshape(-1, len(self.rows))
        table = np.mean([self.counted(draw) for draw in draws], axis=0)
        alike = self.counted(draws[0], among=draws[0] == draws[-1])
        variance = alike + (table - alike) / len(draws)
        count, stayed = self.bins.count, self.counted(self.rows, among=draws[0] == self.rows)
        moves = np.bincount(draws[0] * count + self.rows, minlength=count**2).reshape(count, count)
        return Faulty(table, stayed, variance, moves)

    @cached_property
    def before(self) -> np.ndarray:
        return self.counted(self.rows)

    @cached_property
    def after(self) -> np.ndarray:
        return self.counted(self.bins.sides[1], 1)

    @cached_property
    def df(self) -> float:
        """About the deviance that chance leaves."""
        return max(float(np.count_nonzero(self.before + self.after) - self._width), 1.0)

    @cached_property
    def population(self) -> tuple[float, bool]:
        """The deviance of the best real change, and whether the other columns have stayed behind.

        If rows are selected by this column, the others move along. That they should be selected
        too, by just so much that they stay where they were, is no believable explanation.
        """
        by_itself, odds = self._fitted(self.before, self.bins.tilts, with_ties=False)
        steps = np.arange(self._width)
        expected, before, after = (
            table.sum(axis=0) @ steps / table.sum()
            for table in (self.before * odds, self.before, self.after)
        )
        noise = steps.std() * np.sqrt(1 / self.before.sum() + 1 / self.after.sum())
        if abs(after - before) < min(0.4 * abs(expected - before), 3 * noise):
            return min(by_itself, self.unchanged), True
        return self._fitted(self.before, self.bins.tilts)[0], False

    @property
    def far(self) -> float:
        """The share of the batch's rows that are far beyond the reference's range, on balance."""
        far = (self.bins.growth == 1) & (np.arange(self.bins.count) < self.bins.count - 1)
        now, then = (x[far].sum() / x.sum() for x in (self.after, self.before))
        return float(now - then)

    @cached_property
    def unchanged(self) -> float:
        """The deviance if only the other columns have changed."""
        return float(self._by_ties(self.before))

    def mixture(self, faulty: Faulty) -> Mixture:
        """Fit the share of a fault."""
        tables, smoothing = self._mixed(faulty, _SHARES)
        return _best(_SHARES, self._by_ties(tables) + smoothing)

    @property
    def allowance(self) -> float:
        """The deviance that a selection by the column itself must save."""
        return 2 * self.bins.tilts.shape[1] + 6

    def with_a_real_change(self, faulty: Faulty, plain_fit: Mixture, *, evident: bool) -> Mixture:
        """Fit the share again, if it takes a selection by the column itself as well.

        An ``evident`` fault keeps its share, since its rows can simply be counted.
        """
        if self.population[1] or plain_fit.deviance < self.df + self.allowance:
            return plain_fit
        factors = np.ones(1) if evident else np.geomspace(0.5, 2, 11)
        shares = np.unique((plain_fit.share * factors).clip(max=1))
        tables, smoothing = self._mixed(faulty, shares)
        deviances = []
        for share, table in zip(shares, tables, strict=True):
            # Rows are selected before the fault moves them, so they take their factors along.
            origins = (1 - share) * np.diag(self.before.sum(axis=1)) + share * faulty.moves
            tilts = origins @ self.bins.tilts / origins.sum(axis=1, keepdims=True).clip(1e-9)
            deviances.append(self._fitted(table, tilts)[0])
        found = _best(shares, smoothing + deviances)
        found = replace(found, se=max(found.se, plain_fit.se))
        return found if found.deviance + self.allowance < plain_fit.deviance else plain_fit

    def selective(self, faulty: Faulty) -> Mixture | None:
        """Fit a fault that puts its rows into one bin, and takes them from only some of the others.

        Those bins have lost just the rows that the one has gained, as when high values are capped.
        """
        if not (gained := faulty.table.sum(axis=1)).max() > 0.9 * gained.sum():
            return None
        (n, then), (m, now) = (
            (x.sum(), x.sum(axis=1) / x.sum()) for x in (self.before, self.after)
        )
        lost, target = then - now, gained.argmax()
        is_clear = lost > 2 * np.sqrt(then * (1 / n + 1 / m))
        by_bin = np.where(is_clear | (now == 0), lost / then.clip(1e-12), 0).clip(0, 1)
        if not (share := float(by_bin @ then)) or by_bin[target]:
            return None
        table = self.before * (1 - by_bin[:, None])
        table[target] += by_bin @ self.before
        deviance = float(self._by_ties(table)) + _PER_BIN * (
            3 + np.count_nonzero(by_bin * is_clear)
        )
        return Mixture(share, float(np.sqrt(share * (1 - share) / m)), deviance, by_bin)

    def is_relabelled(self, mixture: Mixture) -> bool:
        """Tell whether some bins were emptied into one, while others kept their share of the rows.

        If rows had been selected, all the remaining bins would have grown alike.
        """
        if mixture.by_bin is None or mixture.deviance > self.df + 4 * np.sqrt(2 * self.df) + 30:
            return False
        then, now = (x.sum(axis=1) / x.sum() for x in (self.before, self.after))
        kept = (mixture.by_bin == 0) & (np.arange(len(then)) != (now - then).argmax())
        emptied = then[mixture.by_bin > 0.9].sum()
        return bool(then[kept].sum() > _COMMON and emptied > 0.8 * mixture.share)

    def _mixed(self, faulty: Faulty, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the table at each share, and the deviance that it saves by being smoother.

        Spreading rows over several cells averages the reference's own noise away. Noise or a
        shuffle would then seem to explain any batch.
        """
        s = shares[:, None, None]
        tables = (1 - s) * self.before + s * faulty.table
        variances = (1 - s) * ((1 - s) * self.before + 2 * s * faulty.covariance)
        saved = (tables - variances - s**2 * faulty.variance) / (tables + self.after).clip(1)
        return tables, saved.sum(axis=(1, 2)) * self.after.sum() / self.before.sum()

    def support(self, faulty: Faulty, share: float) -> float:
        """Return the deviance that a fault saves at a given share."""
        (table,), (smoothing,) = self._mixed(faulty, np.array([share]))
        return self.unchanged - float(self._by_ties(table) + smoothing)

    def luck(self, faulty: Faulty, share: float) -> float:
        """Return about the standard deviation of what a fault saves just by moving rows."""
        moved = share**2 * (self.before - 2 * faulty.covariance + faulty.variance).clip(0)
        rows = (self.before + self.after + share * faulty.table).clip(1)
        return float(1.7 * np.sqrt((moved / rows).sum() * self.after.sum() / self.before.sum()))

    def chances(self, faulty: Faulty, mixture: Mixture) -> np.ndarray:
        """Return the chance that each row of the batch has a fault, going by its bin."""
        hit = mixture.share * faulty.table.sum(axis=1)
        rest = (1 - mixture.share) * self.before.sum(axis=1)
        return (hit / (hit + rest).clip(1e-9))[self.bins.sides[1]]

    def _by_ties(self, tables: np.ndarray) -> np.ndarray:
        """Return the deviance of each table if only the other columns have really changed."""
        now, then = self.after.sum(axis=0), self.before.sum(axis=0)
        return self._deviance(tables, now / (now + then).clip(1e-9))

    def _deviance(self, tables: np.ndarray, chance: np.ndarray) -> np.ndarray:
        """``chance`` is the modelled chance that a row of a cell is the batch's."""
        total, chance = tables + self.after, chance.clip(1e-9, 1 - 1e-9)
        cells = xlogy(self.after, self.after) + xlogy(tables, tables) - xlogy(total, total)
        cells -= self.after * np.log(chance) + tables * np.log1p(-chance)
        return 2 * cells.sum(axis=(-2, -1))

    def _fitted(
        self, table: np.ndarray, tilts: np.ndarray, *, with_ties: bool = True
    ) -> tuple[float, np.ndarray]:
        """Fit a real change by logistic regression. Return its deviance, and each cell's odds."""
        ties = np.eye(self._width) if with_ties else np.ones((self._width, 1))
        design = np.c_[np.repeat(tilts, self._width, 0), np.tile(ties, (len(table), 1))]
        total, start = (table + self.after).ravel(), np.log(self.after.sum() / table.sum())
        weights, ridge = np.zeros(design.shape[1]), 0.02 * np.eye(design.shape[1])
        for _ in range(12):
            chance = expit(start + design @ weights)
            slope = design.T @ (self.after.ravel() - total * chance) - ridge @ weights
            curvature = design.T * (total * chance * (1 - chance)) @ design + ridge
            step = np.linalg.solve(curvature, slope)
            weights += step / max(abs(design @ step).max() / 4, 1)
            if step @ slope < 0.01:
                break
        # A bin that a fault fills is no longer beyond the range.
        limits = np.where(
            table.sum(axis=1) > self.before.sum(axis=1), _MOST_GROWTH, self.bins.growth
        )
        logits = start + np.minimum(
            (design @ weights).reshape(table.shape), np.log(limits)[:, None]
        )
        return float(self._deviance(table, expit(logits))), np.exp(logits)


def _best(shares: np.ndarray, deviances: np.ndarray) -> Mixture:
    """Return the best share, with a standard error from the shares that fit nearly as well."""
    at = int(deviances.argmin())
    if 0 < at < len(shares) - 1:  # a parabola through the best three is the deviance near there
        around = slice(at - 1, at + 2)
        curvature, slope, _ = np.polyfit(shares[around] - shares[at], deviances[around], 2)
        if curvature > 0:
            share, se = shares[at] - slope / (2 * curvature), curvature**-0.5
            # A fault in all rows is far likelier than one in nearly all.
            if share < 0.6 or shares[-1] < 1 or deviances[-1] > deviances[at] + _NEARLY:
                return Mixture(float(share), float(min(se, 0.3)), float(deviances[at]))
            at = -1
    near = shares[deviances < deviances.min() + _NEARLY]
    return Mixture(float(shares[at]), float(np.ptp(near) / 2), float(deviances[at]))
