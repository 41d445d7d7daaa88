"""The standard error of a mean over replicates that may share the rows of one table.

Symbols: R replicates, and P parts into which the table's rows are dealt once. ``own`` holds a
quantity's value in each replicate. ``influence[r, p]`` is what the test rows of part p add to it in
replicate r, so that each row of ``influence`` sums to 0.

The variance of the mean of ``own`` is s²/R, where s² is its variance over the replicates, plus the
covariance of two replicates, which no number of them averages out. For overlapping splits of one
table that covariance is estimated as V + w (V + s²/3):

- V comes from the rows as test rows. It is the sum, over the parts, of the mean product of a part's
  influence in two different replicates.
- The bracket comes from the same rows as training rows, which shape single predictions (V again)
  and the model as a whole (s²/3). The weight w is the quantity's `Persistence`.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from spdoe.analysis.inference import Estimate


class Persistence:
    """How much of what the training rows do to a quantity is the same in every split.

    These weights were chosen by simulation, and `benchmarks.table_coverage` checks them.
    """

    #: The effect of a change that is the same in every replicate, such as a parameter's.
    FIXED = 1.0
    #: A measure's own value, or the difference between two classifiers.
    LEVEL = 0.5
    #: The effect of a fault that is drawn anew in each replicate. Most of its spread is that draw.
    DRAWN = 0.06
    #: The same in a plan that has a fixed change too, which adds spread that does persist.
    DRAWN_BESIDE_FIXED = 0.1
    #: A fixed change of the test rows alone that leaves the ranking of the rows as it was.
    FIXED_IN_TEST = 0.35
    #: Such a change has the full weight once it takes this share of the skill.
    _FELT = 0.15

    @classmethod
    def of_fault(cls, share: float, drawn: bool, test_only: bool, *, beside_fixed: bool) -> float:
        """``share`` is how much of the classifier's AUC above 0.5 the factor takes away."""
        if drawn:
            # A fault that takes away all that was learnt has the persistence of what was learnt.
            return max(cls.DRAWN_BESIDE_FIXED if beside_fixed else cls.DRAWN, cls.LEVEL * share**2)
        # Both levels have the same fit, so what the training rows did to it cancels at first.
        felt = min(share / cls._FELT, 1) if test_only else 1
        return cls.FIXED - (cls.FIXED - cls.FIXED_IN_TEST) * (1 - felt)


class Variation(NamedTuple):
    """How one factor's effect varies between splits."""

    persistence: float
    skewed: bool = False


@dataclass(frozen=True)
class Replication:
    """What a study's replicates share, and so what their spread leaves out.

    Its methods take ``draws``, as the method of that name lays them out. Any weighted sum of
    draws is the draws of the same weighted sum of quantities.
    """

    #: For splits of one table, test rows over training rows.
    overlap: float = 0.0
    #: The parts of the rows whose influence is known. With ``overlap``, each replicate tests other
    #: rows of them; without, all replicates test the same.
    parts: int = 0
    #: Counts can tie in every replicate. A value other than 0 then gets this much spread.
    least_spread: float = 0.0
    #: Splits of a few groups repeat each other, and cannot tell more than the groups do.
    most_df: float = np.inf
    #: If the replicates go round a fixed list of splits, the split of each.
    splits: tuple[int, ...] = ()
    persistence: float = Persistence.LEVEL
    #: Whether it is the effect of a fault with one draw for all the test rows. A few draws then do
    #: most of the harm, and replicates that miss them show both too little harm and too little
    #: spread.
    skewed: bool = False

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
        """Return the standard error and its degrees of freedom, were there so many replicates."""
        made = len(self.own(draws))
        own, influence = self._by_split(draws[:made]), draws[made:].astype(float)
        if self.splits:  # further rounds would only repeat the same splits
            replicates = np.minimum(replicates, len(own))
        spread = max(own.std(ddof=1), self.least_spread * own.any()) ** 2
        df = replicates - 1
        if not self.parts:
            # At the persistence of a level, this is Nadeau and Bengio's (2003) correction.
            shared = self.overlap * self.persistence / Persistence.LEVEL
            return np.sqrt(spread * (1 / replicates + shared)), np.minimum(df, self.most_df)
        variance = spread / replicates
        if self.skewed and spread > 0:  # an effect that is lost in the rows' noise is not skewed
            variance = variance * (1 + min(own.mean() ** 2 / spread, 1) ** 2)
        if self.overlap:
            tested, doubt = _through_test_rows(self._by_split(influence.reshape(made, self.parts)))
            variance = variance + self.persistence * spread / 3
            lasting, doubt = (1 + self.persistence) * tested, (1 + self.persistence) ** 2 * doubt
        else:
            lasting = influence.var(ddof=1) * self.parts
            doubt = lasting**2 / (self.parts - 1)
        if lasting > 0:  # Satterthwaite's approximation
            least = np.minimum(df, self.parts - 1)
            df = np.maximum((variance + lasting) ** 2 / (variance**2 / df + doubt + 1e-300), least)
        return np.sqrt(variance + lasting), np.minimum(df, self.most_df)

    def _by_split(self, values: np.ndarray) -> np.ndarray:
        """Average, along the first axis, the replicates that are of the same split."""
        if len(set(self.splits)) == len(self.splits):
            return values
        splits = np.array(self.splits)
        return np.array([values[splits == split].mean(axis=0) for split in np.unique(splits)])


INDEPENDENT = Replication()


def _through_test_rows(influence: np.ndarray) -> tuple[float, float]:
    """Return V, and half of its own variance as the parts' differences show it."""
    count, parts = influence.shape
    products = np.square(influence.sum(axis=0)) - np.square(influence).sum(axis=0)
    each = products / (count * (count - 1)) * parts / (parts - 1)
    return max(float(each.sum()), 0), parts * float(each.var(ddof=1)) / 2
