"""A measure: what it is, how it is computed, and how much each row adds to it."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from spdoe.evaluation.predictions import Predictions

#: Maximum number of row sets that the jackknife leaves out. Each costs one call of the measure.
MOST_LEFT_OUT = 50


@dataclass(frozen=True, kw_only=True)
class MeasureInfo:
    """What a report needs to know of a measure. A stored study keeps it."""

    name: str
    #: Completes the sentence "NAME is ...".
    description: str
    greater_is_better: bool = True
    #: None stands for no bound.
    bounds: tuple[float | None, float | None] = (0, 1)
    #: What the measure uses: the assigned classes, the order of the probabilities, the
    #: probabilities themselves, or the memberships after scaling.
    reads: Literal["assignments", "ranks", "probabilities", "scaled"] = "assignments"
    #: Whether it is the share of correct rows, which says little of a rare class.
    is_accuracy: bool = False
    #: Whether the measure is 0 by convention when no row is assigned to the class.
    zero_unless_assigned: bool = False
    #: For a ratio to the Bayes rule's value, the measure that is divided.
    ratio_of: str | None = None
    #: If this is another name for a built-in measure, that measure's name.
    alias_of: str | None = None
    #: The measure's name in running text, if it differs from ``name``.
    title: str = ""

    @property
    def spoken(self) -> str:
        return f"relative {self.title}" if self.ratio_of and self.title else self.title or self.name

    @property
    def sign(self) -> int:
        """The factor, 1 or -1, that makes an improvement positive."""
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
    #: Computes the measure, or returns NaN if it is undefined on these rows.
    score: Callable[[Predictions], float]
    #: Gives each row's loss or, if the measure is not a mean, its influence value. Only the
    #: differences between rows matter. With None, a jackknife over parts of the rows is used.
    per_row: Callable[[Predictions], np.ndarray] | None = None
    #: For a proportion, gives the number of rows in its denominator. The measure then gets a Wilson
    #: interval.
    share_of: Callable[[Predictions], float] | None = None
    #: For a measure that sampling noise biases upwards, gives that bias on these rows. The
    #: interval's lower limit is reduced by it.
    excess: Callable[[Predictions], float] | None = None
    #: Whether the measure refers to the positive class, so that NAME_<class> gives it for any
    #: class.
    by_class: bool = False
    #: Whether such a measure is the same for both of two classes.
    symmetric: bool = False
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

    def scaled(self) -> Self:
        """Return the measure of the memberships after beta scaling."""
        return replace(
            self,
            name=f"scaled_{self.name}",
            description=f"{self.description}, after scaling",
            reads="scaled",
            alias_of=None,
            title="",
            score=partial(_after_scaling, self.score),
            per_row=None,
            excess=self.excess and partial(_after_scaling, self.excess),
        )

    def influence(self, predictions: Predictions, parts: np.ndarray, count: int) -> np.ndarray:
        """Return the influence of each of ``count`` parts of the rows. The values sum to 0.

        ``parts`` numbers each row's part from 0. If the parts are independent, the sum of squares
        of the result estimates the variance of the value.
        """
        if self.per_row is not None:
            values = self.per_row(predictions)
            return np.bincount(parts, values - values.mean(), count) / len(values)
        merged, full_value = parts % MOST_LEFT_OUT, self.score(predictions)
        sizes, added = np.bincount(merged, minlength=count), np.zeros(count)
        for part in np.flatnonzero((sizes > 0) & (sizes < len(parts))):
            without = self.score(predictions.take(merged != part))
            added[part] = np.nan_to_num(full_value - without) * (1 - sizes[part] / len(parts))
        return added - added.sum() * sizes / len(parts)


def _after_scaling(function: Callable[[Predictions], float], predictions: Predictions) -> float:
    scaled = predictions.scaled
    return function(replace(predictions, probabilities=scaled, output="probabilities", scores=None))


def _with_positive(
    function: Callable[[Predictions], object], positive: int, predictions: Predictions
) -> object:
    return function(replace(predictions, positive=positive))
