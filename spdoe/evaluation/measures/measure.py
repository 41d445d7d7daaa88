"""A measure: what it is, how it is computed, and how much each row adds to it."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from spdoe.evaluation.predictions import Predictions

#: The jackknife leaves out at most so many sets of rows, since each costs one call of the measure.
MOST_LEFT_OUT = 50


@dataclass(frozen=True, kw_only=True)
class MeasureInfo:
    """What a report needs to know of a measure. A stored study keeps it."""

    name: str
    #: It completes the sentence "NAME is ...".
    description: str
    greater_is_better: bool = True
    #: None stands for no bound.
    bounds: tuple[float | None, float | None] = (0, 1)
    #: What it looks at: the assigned classes, the order of the probabilities, the probabilities
    #: themselves, or the memberships after scaling.
    reads: Literal["assignments", "ranks", "probabilities", "scaled"] = "assignments"
    #: Whether it is the share of correct rows, which says little of a rare class.
    is_accuracy: bool = False
    #: Whether it is 0 by convention on rows of which none is assigned to the class.
    zero_unless_assigned: bool = False
    #: For a ratio to the Bayes rule's value, the measure that is divided.
    ratio_of: str | None = None
    #: The built-in measure that it is, if a study calls that by another name.
    alias_of: str | None = None
    #: What a sentence calls it, if not by its name.
    title: str = ""

    @property
    def spoken(self) -> str:
        return self.title or self.name

    @property
    def sign(self) -> int:
        """Multiply a change by this, and it is positive where it is for the better."""
        return 1 if self.greater_is_better else -1

    @property
    def limits(self) -> tuple[float, float]:
        low, high = self.bounds
        return -np.inf if low is None else low, np.inf if high is None else high

    @property
    def info(self) -> "MeasureInfo":
        return MeasureInfo(**{f.name: getattr(self, f.name) for f in fields(MeasureInfo)})


@dataclass(frozen=True, kw_only=True)
class Measure(MeasureInfo):
    #: It returns NaN where the rows do not determine the measure.
    score: Callable[[Predictions], float]
    #: Each row's loss or, if the measure is no mean, its influence value. Only the differences
    #: between rows count. Without it, a jackknife over parts of the rows takes its place.
    per_row: Callable[[Predictions], np.ndarray] | None = None
    #: If it is a share of some of the rows, their number. Its interval is then Wilson's.
    share_of: Callable[[Predictions], float] | None = None
    #: If chance alone raises it, by how much on these rows. Its interval reaches lower by that.
    excess: Callable[[Predictions], float] | None = None
    #: Whether it is about the positive class, so that NAME_<class> gives it for any one class.
    by_class: bool = False
    needs_costs: bool = False
    #: For a user's own measure, a digest of its code.
    identity: str = ""

    def renamed(self, name: str) -> Self:
        return replace(self, name=name, alias_of=self.alias_of or self.name, title="")

    def of_class(self, position: int, label: str) -> Self:
        """Return the measure with this class as the positive one."""
        functions = {
            name: getattr(self, name) for name in ("score", "per_row", "share_of", "excess")
        }
        bound: dict[str, Any] = {
            name: f and partial(_with_positive, f, position) for name, f in functions.items()
        }
        return replace(
            self,
            name=f"{self.name}_{label}",
            title=f"{self.spoken} for '{label}'",
            by_class=False,
            **bound,
        )

    def influence(self, predictions: Predictions, parts: np.ndarray, count: int) -> np.ndarray:
        """Return what each of so many parts of the rows adds to the value. The sum is 0.

        ``parts`` numbers each row's part from 0. If the parts are independent, the sum of squares
        of the result estimates the variance of the value.
        """
        if self.per_row is not None:
            values = self.per_row(predictions)
            return np.bincount(parts, values - values.mean(), count) / len(values)
        merged, whole = parts % MOST_LEFT_OUT, self.score(predictions)
        sizes, added = np.bincount(merged, minlength=count), np.zeros(count)
        for part in np.flatnonzero((sizes > 0) & (sizes < len(parts))):
            without = self.score(predictions.take(merged != part))
            added[part] = np.nan_to_num(whole - without) * (1 - sizes[part] / len(parts))
        return added - added.sum() * sizes / len(parts)


def _with_positive(
    function: Callable[[Predictions], object], positive: int, predictions: Predictions
) -> object:
    return function(replace(predictions, positive=positive))
