"""The Monte Carlo standard error of a mean over replicates, and how many replicates make it small.

It says how far the mean would move under another seed. On one table, that leaves out how far it
would move on other rows.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, inf

import numpy as np
from scipy.special import chdtri

from spdoe.analysis.inference import ROUNDING

#: A study that aims at an error begins with this many replicates.
FIRST_REPLICATES = 20
#: It stops when each error is within the aim with this confidence. Stopping at the first estimate
#: that is small enough would favour the replicates that happen to agree.
_CONFIDENCE = 0.9
#: Each round has at least and at most this multiple of the replicates of the last.
_LEAST_GROWTH, _MOST_GROWTH = 1.1, 2


@dataclass(frozen=True)
class Mean:
    value: float
    mcse: float
    #: The number of replicates that have a value, and the degrees of freedom of ``mcse``.
    count: int
    df: int

    @classmethod
    def of(cls, values: np.ndarray, cycle: int = 1) -> "Mean":
        """Average the replicates, leaving out those that are NaN.

        If they run through ``cycle`` fixed splits in turn, another seed would give the same splits.
        Only the variation between the replicates of one split is then Monte Carlo error.
        """
        known = np.flatnonzero(~np.isnan(values))
        if not len(known):
            return cls(np.nan, np.nan, 0, 0)
        values, split = values[known], np.unique(known % cycle, return_inverse=True)[1]
        df, mcse = len(values) - int(split.max()) - 1, np.nan
        with np.errstate(invalid="ignore", over="ignore"):
            if df and np.isfinite(values).all():
                deviations = values - (np.bincount(split, values) / np.bincount(split))[split]
                mcse = float(np.sqrt(deviations @ deviations / df / len(values)))
                mcse = 0.0 if mcse < ROUNDING * np.abs(values).max() else mcse
            return cls(float(values.mean()), mcse, len(values), df)

    def shortfall(self, aim: float) -> float:
        """Return the factor by which the replicates must grow to bring the error within ``aim``.

        It is 0 without a finite mean, which no number of replicates would mend.
        """
        if not np.isfinite(self.value):
            return 0
        if not self.df:
            return inf
        ratio = self.mcse / aim
        return ratio * ratio * self.df / float(chdtri(self.df, _CONFIDENCE))


def whole_cycles(replicates: float, cycle: int) -> int:
    """Round up, so that each fixed split is used equally often."""
    return ceil(replicates / cycle) * cycle


def first_replicates(most: int, cycle: int = 1) -> int:
    """Return the replicates of the first round, which leave enough degrees of freedom."""
    return min(whole_cycles(FIRST_REPLICATES - 1 + cycle, cycle), most)


def next_replicates(means: Iterable[Mean], made: int, aim: float, most: int, cycle: int = 1) -> int:
    """Return the replicates of the next round, which are ``made`` if there is to be none."""
    if (shortfall := max((mean.shortfall(aim) for mean in means), default=0)) <= 1:
        return made
    # The bound tightens as replicates are added, so only part of the way is gone at once.
    growth = min(max(shortfall**0.75, _LEAST_GROWTH), _MOST_GROWTH)
    return min(whole_cycles(made * growth, cycle), most)
