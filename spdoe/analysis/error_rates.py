"""Bootstrap estimates of the error rate, and the error after rejecting doubtful rows."""

from dataclasses import dataclass

import numpy as np

#: The share of distinct rows in a large bootstrap sample.
_DRAWN = 0.632
#: Overfitting, as the share of the way from the apparent error to guessing.
_MILD, _GRAVE = 0.25, 0.5


@dataclass(frozen=True)
class Bootstrap:
    apparent: float
    #: The mean of each bootstrap fit's error on all rows less that on its own sample.
    optimism: float
    #: The share wrong among all the rows that a fit had not drawn.
    out_of_bag: float
    #: The error if the assignments were independent of the true classes.
    no_information: float

    @property
    def corrected(self) -> float:
        return self.apparent + self.optimism

    @property
    def weighted(self) -> float:
        """Efron's (1983) .632 estimate."""
        return (1 - _DRAWN) * self.apparent + _DRAWN * self.out_of_bag

    def optimistic(self, estimate: float, tested: float) -> bool:
        """Tell whether an estimate leans on an apparent error that means little.

        In a mild case it must also be lower than the error on ``tested`` rows.
        """
        gap, room = self.out_of_bag - self.apparent, max(self.no_information - self.apparent, 0)
        mild = gap > min(_MILD * room, self.apparent) and estimate < tested
        return mild or gap > _GRAVE * room


def after_rejection(wrong: np.ndarray, doubt: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the error among the rows kept when these shares, of the most doubtful, are rejected.

    Of rows that tie, a random part is rejected.
    """
    level = np.unique(doubt, return_inverse=True)[1]
    kept, errors = (np.r_[0, np.cumsum(np.bincount(level, w))] for w in (None, wrong))
    wanted = (1 - shares) * len(wrong)
    return np.interp(wanted, kept, errors) / wanted
