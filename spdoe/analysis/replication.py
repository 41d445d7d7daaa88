"""Means over replicates that may share the rows of one table, and over a sample of tables.

Symbols: R replicates, and P parts into which the table's rows are split once. ``own`` holds a
quantity's value in each replicate. ``influence[r, p]`` is what the test rows of part p add to it in
replicate r, so that each row of ``influence`` sums to 0.

The variance of the mean of ``own`` is s²/R, where s² is its variance over the replicates, plus the
covariance of two replicates, which more replicates do not reduce. For overlapping splits of one
table that covariance is estimated as V + w (V + s²/3):

- V comes from the rows as test rows. It is the sum, over the parts, of the mean product of a part's
  influence in two different replicates.
- The term in brackets comes from the same rows as training rows, which affect single predictions
  (V again) and the model as a whole (s²/3). The weight w is the quantity's `Persistence`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import chdtrc

from spdoe.analysis.inference import LEVEL, Estimate

#: A fault with one draw for all test rows needs this many draws to show how much its harm varies.
ENOUGH_DRAWS = 10
#: With at most `FEW_DRAWS`, its spread is at least this share of the measure per missing draw.
FEW_DRAWS, _UNSEEN_SPREAD = 5, 0.0125


class Persistence:
    """The extent to which the training rows' effect on a quantity is the same in every split.

    These weights were chosen by simulation, and `benchmarks.table_coverage` checks them.
    """

    #: The effect of a change that is the same in every replicate, such as a parameter's.
    FIXED = 1.0
    #: A measure's own value, or the difference between two classifiers.
    LEVEL = 0.5
    #: The effect of a fault that is redrawn in each replicate. That draw causes most of its
    #: variance.
    DRAWN = 0.06
    #: As `DRAWN`, in a plan that also has a fixed change, which adds variance that does persist.
    DRAWN_BESIDE_FIXED = 0.1
    #: A fixed change of the test rows alone that leaves the ranking of the rows as it was.
    FIXED_IN_TEST = 0.35
    #: A change of the test rows gets the weight `FIXED` once it removes this share of the AUC above
    #: 0.5.
    _FULL_WEIGHT_SHARE = 0.15

    @classmethod
    def of_fault(cls, share: float, drawn: bool, test_only: bool, *, beside_fixed: bool) -> float:
        """Return a fault's persistence, given the ``share`` of the AUC above 0.5 it removes."""
        if drawn:
            # If a fault removes all the skill, its effect equals the skill and persists like a
            # level.
            return max(cls.DRAWN_BESIDE_FIXED if beside_fixed else cls.DRAWN, cls.LEVEL * share**2)
        # A fault in the test rows leaves the fit unchanged, so the training rows' effect largely
        # cancels while the fault is mild.
        severity = min(share / cls._FULL_WEIGHT_SHARE, 1) if test_only else 1
        return cls.FIXED - (cls.FIXED - cls.FIXED_IN_TEST) * (1 - severity)


class Variation(NamedTuple):
    """How one factor's effect varies between splits."""

    persistence: float
    skewed: bool = False


@dataclass(frozen=True)
class Replication:
    """What a study's replicates share, and hence what the variance between them leaves out.

    The methods take arrays in the layout that `draws` returns. That layout is linear: the draws of
    a weighted sum of quantities are the same weighted sum of their draws.
    """

    #: For splits of one table, the ratio of test rows to training rows.
    overlap: float = 0.0
    #: The number of parts whose influence is known. With ``overlap``, the replicates test different
    #: rows of each part; without it, they all test the same rows.
    parts: int = 0
    #: The least standard deviation assumed for a nonzero value, since counts can tie in every
    #: replicate.
    least_spread: float = 0.0
    #: A cap on the degrees of freedom, since splits of a few groups repeat each other.
    most_df: float = np.inf
    #: If the replicates cycle through a fixed list of splits, the split that each one uses.
    splits: tuple[int, ...] = ()
    persistence: float = Persistence.LEVEL
    #: Whether the quantity is the effect of a fault with one random draw for all the test rows. A
    #: few draws then do most of the harm, and replicates that miss them underestimate both the harm
    #: and its variance.
    skewed: bool = False
    #: The measure's largest absolute value. It is left out of the text that identifies a layout.
    size: float = field(default=0.0, repr=False)

    def of_factor(self, variation: Variation) -> Self:
        return replace(self, **variation._asdict())

    def among(self, replicates: np.ndarray) -> Self:
        """Return the replication of the replicates at these positions."""
        return replace(self, splits=self.splits and tuple(self.splits[r] for r in replicates))

    def draws(self, own: np.ndarray, influence: np.ndarray | None) -> np.ndarray:
        """Lay out ``own`` and ``influence`` along one last axis. Earlier axes are kept."""
        if influence is None or not self.parts:
            return own
        shared = influence.reshape(*own.shape[:-1], -1) if self.overlap else influence.mean(-2)
        return np.concatenate([own, shared], axis=-1)

    def own(self, draws: np.ndarray) -> np.ndarray:
        """Return the replicates' values alone."""
        size = draws.shape[-1]
        return draws[..., : size // (1 + self.parts) if self.overlap else size - self.parts]

    def estimate(self, draws: np.ndarray) -> Estimate:
        """Return the mean over replicates. A single one has no standard error."""
        own = self._by_split(self.own(draws))
        se, df = self.errors(draws, len(self.own(draws))) if len(own) > 1 else (np.nan, 0)
        return Estimate(float(own.mean()), float(se), float(df))

    def errors(self, draws: np.ndarray, replicates: Any) -> tuple[Any, Any]:
        """Return the standard error and its degrees of freedom for a number of ``replicates``."""
        made = len(self.own(draws))
        own, influence = self._by_split(draws[:made]), draws[made:].astype(float)
        # A few draws often agree by chance, even in doing no harm at all.
        missing = (replicates <= FEW_DRAWS) * (ENOUGH_DRAWS - replicates)
        unseen = self.skewed * _UNSEEN_SPREAD * self.size * missing
        if self.splits:  # further rounds would only repeat the same splits
            replicates = np.minimum(replicates, len(own))
        seen = max(own.std(ddof=1), self.least_spread * own.any()) ** 2
        spread = np.maximum(seen, unseen**2)
        df = replicates - 1
        if not self.parts:
            # At the persistence of a level, this is Nadeau and Bengio's (2003) correction.
            shared = self.overlap * self.persistence / Persistence.LEVEL
            return np.sqrt(spread * (1 / replicates + shared)), np.minimum(df, self.most_df)
        variance = spread / replicates
        if self.overlap:
            if self.skewed and seen > 0:  # an effect that is lost in the rows' noise is not skewed
                variance = variance * (1 + np.minimum(own.mean() ** 2 / spread, 1) ** 2)
            tested, uncertainty = _test_row_covariance(
                self._by_split(influence.reshape(made, self.parts))
            )
            variance = variance + self.persistence * spread / 3
            covariance, uncertainty = (
                (1 + self.persistence) * tested,
                (1 + self.persistence) ** 2 * uncertainty,
            )
        else:
            covariance = influence.var(ddof=1) * self.parts
            uncertainty = covariance**2 / (self.parts - 1)
        if covariance > 0:  # Satterthwaite's approximation
            least = np.minimum(df, self.parts - 1)
            df = np.maximum(
                (variance + covariance) ** 2 / (variance**2 / df + uncertainty + 1e-300), least
            )
        return np.sqrt(variance + covariance), np.minimum(df, self.most_df)

    def _by_split(self, values: np.ndarray) -> np.ndarray:
        """Average, along the first axis, the replicates that are of the same split."""
        if len(set(self.splits)) == len(self.splits):
            return values
        splits = np.array(self.splits)
        return np.array([values[splits == split].mean(axis=0) for split in np.unique(splits)])


INDEPENDENT = Replication()


def _test_row_covariance(influence: np.ndarray) -> tuple[float, float]:
    """Return V, and half of its sampling variance as estimated from the parts."""
    count, parts = influence.shape
    products = np.square(influence.sum(axis=0)) - np.square(influence).sum(axis=0)
    by_part = products / (count * (count - 1)) * parts / (parts - 1)
    return max(float(by_part.sum()), 0), parts * float(by_part.var(ddof=1)) / 2


_SHUFFLES = 19_999


@dataclass(frozen=True)
class Across(Estimate):
    """The mean over tables. Every table counts the same, however many rows it has."""

    tables: int
    #: The standard deviation of the tables' true values, with sampling error removed.
    between: float

    @property
    def for_a_new_table(self) -> Estimate:
        """The prediction interval for the true value in a new table (Higgins et al., 2009)."""
        return replace(self, se=float(np.hypot(self.se, self.between)))


def across(values: Sequence[float], errors: Sequence[float]) -> Across | None:
    """Return the mean of the tables' values, or None for fewer than two tables.

    A few tables can agree by chance, so the variance between them is taken to be at least their
    mean squared standard error.
    """
    if (count := len(values)) < 2:
        return None
    spread, within = np.var(values, ddof=1), np.square(np.nan_to_num(errors)).mean()
    se, between = np.sqrt([max(spread, within) / count, max(spread - within, 0)]).tolist()
    return Across(float(np.mean(values)), se, count - 1, count, between)


@dataclass(frozen=True)
class Friedman:
    """Friedman's test that all classifiers rank alike, with Nemenyi's critical difference."""

    #: 1 is the best.
    mean_ranks: np.ndarray
    statistic: float
    #: The p values of the permutation test and of the χ² approximation.
    p: float
    p_chi_squared: float
    critical_difference: float

    def differ(self, first: int, second: int) -> bool:
        gap = abs(self.mean_ranks[first] - self.mean_ranks[second])
        return bool(self.p < LEVEL and gap > self.critical_difference)

    def cliques(self) -> list[tuple[int, int]]:
        """Return the first and last position of each maximal group of ranks that do not differ."""
        order, runs = np.argsort(self.mean_ranks, kind="stable"), list[tuple[int, int]]()
        for start, first in enumerate(order):
            end = max(at for at in range(start, len(order)) if not self.differ(first, order[at]))
            if end > start and (not runs or end > runs[-1][1]):
                runs.append((start, end))
        return runs


def ranks_of(scores: np.ndarray) -> np.ndarray:
    """Rank the classifiers (columns) within each table (row). The highest score has rank 1."""
    from scipy.stats import rankdata

    return rankdata(-scores.round(12), axis=1)


def friedman(scores: np.ndarray) -> Friedman:
    """Run Friedman's test, corrected for ties (Demšar, 2006).

    With four tables, the χ² approximation would call two equal classifiers different in an eighth
    of all studies, so the p value comes from permuting the ranks within each table.
    """
    from scipy.stats import studentized_range

    (tables, count), ranks = scores.shape, ranks_of(scores)
    centred = ranks - (count + 1) / 2
    total = np.square(centred).sum()
    statistic = (count - 1) * np.square(centred.sum(axis=0)).sum() / total if total else 0.0
    q = studentized_range.ppf(1 - LEVEL, count, np.inf) / np.sqrt(2)
    critical = q * np.sqrt(count * (count + 1) / (6 * tables))
    rng = np.random.default_rng(0)
    sums = sum(rng.permuted(np.tile(row, (_SHUFFLES, 1)), axis=1) for row in centred)
    as_extreme = np.square(sums).sum(axis=1) >= np.square(centred.sum(axis=0)).sum()
    p = (1 + as_extreme.sum()) / (1 + _SHUFFLES), chdtrc(count - 1, statistic)
    return Friedman(ranks.mean(axis=0), float(statistic), float(p[0]), float(p[1]), float(critical))


def picked_without_each(scores: np.ndarray) -> np.ndarray:
    """Return, for each table, the classifier with the best mean rank on all the other tables."""
    ranks = ranks_of(scores)
    return (ranks.sum(axis=0) - ranks).argmin(axis=1)
