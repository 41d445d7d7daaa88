"""Predictions, and a measure of them: what it is, its value, and how much each row adds to it."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from spdoe.errors import FitError
from spdoe.estimators.outputs import OutputKind
from spdoe.membership.arrays import on_simplex
from spdoe.membership.beta import BetaScaler
from spdoe.membership.measures import by_row
from spdoe.usercode.code import UserFunction


@dataclass(frozen=True)
class Predictions:
    #: A row per test row and a column per class, as the classifier gave them.
    probabilities: np.ndarray
    #: Each row's true and assigned class, as positions in ``labels``.
    truth: np.ndarray
    assigned: np.ndarray
    #: The classes, as the user's own code knows them.
    labels: np.ndarray
    output: OutputKind = "probabilities"
    #: If the probabilities are the softmax of known scores, those scores.
    scores: np.ndarray | None = None
    #: The positive class of recall and similar measures. With None they are averaged over the
    #: classes.
    positive: int | None = None
    #: The cost of each assignment: a row per true class and a column per assigned class.
    costs: np.ndarray | None = None
    #: The classifier's own assignments, if a threshold has replaced them.
    overruled: np.ndarray | None = None
    #: If rows may be rejected: the cost for each rejected row, and NaN for each classified row.
    rejection_costs: np.ndarray | None = None

    def with_rejections(self, losses: np.ndarray) -> np.ndarray:
        """Replace the loss of each rejected row by the cost of rejecting it."""
        costs = self.rejection_costs
        return losses if costs is None else np.where(np.isnan(costs), losses, costs)

    @property
    def own(self) -> np.ndarray:
        """The classifier's own assignments, which AS uses whatever the study's threshold."""
        return self.assigned if self.overruled is None else self.overruled

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            probabilities=self.probabilities[rows],
            scores=None if self.scores is None else self.scores[rows],
            truth=self.truth[rows],
            assigned=self.assigned[rows],
            overruled=self.own[rows],
            rejection_costs=None if self.rejection_costs is None else self.rejection_costs[rows],
        )

    def evidence(self, label: int) -> np.ndarray:
        """Return numbers that rank the rows by their probability of one class."""
        if self.output != "scores":
            return self.probabilities[:, label]
        # Softmax rounds large scores to 0 and 1, but their log odds still tell them apart.
        scores = np.log(self.probabilities.clip(1e-320)) if self.scores is None else self.scores
        return scores[:, label] - np.logaddexp.reduce(np.delete(scores, label, axis=1), axis=1)

    def ranks(self, label: int) -> np.ndarray:
        """Return each row's dense rank by `evidence`, from 0 for the highest."""
        return np.unique(-self.evidence(label), return_inverse=True)[1]

    @cached_property
    def counts(self) -> np.ndarray:
        """Count, for each class, the correct rows, the true rows and the assigned rows.

        The result has these three rows and a column per class.
        """
        hits = self.truth[self.truth == self.assigned]
        class_vectors = (hits, self.truth, self.assigned)
        return np.array(
            [np.bincount(rows, minlength=len(self.labels)) for rows in class_vectors], float
        )

    @cached_property
    def scaled(self) -> np.ndarray:
        """The memberships after a beta scaling that is fitted to these same rows."""
        scaler = BetaScaler(np.arange(len(self.labels)))
        return scaler.fit_transform(self.probabilities, self.truth)

    @cached_property
    def raw_by_row(self) -> np.ndarray:
        """Each row's contribution to each measure of Garczarek (2002), before scaling."""
        return by_row(on_simplex(self.probabilities), self.truth, self.own)

    @cached_property
    def scaled_by_row(self) -> np.ndarray:
        return by_row(on_simplex(self.scaled), self.truth, self.own)

    @cached_property
    def scaling_influence(self) -> np.ndarray:
        """Each row's influence on the scaled measures through its effect on the fitted scaling.

        Scaling makes the mean membership of the rows assigned to a class equal to the share of
        those rows that are correct. A row shifts that mean in proportion to the difference between
        its outcome (1 if correct, otherwise 0) and its membership.
        """
        scaled, rows = on_simplex(self.scaled), np.arange(len(self.truth))
        region = self.probabilities.argmax(axis=1)
        membership = scaled[rows, region]
        # A small step on the logit scale leaves memberships of 0 and 1 where they are.
        moved = scaled.copy()
        moved[rows, region] *= 1.001
        moved /= moved.sum(axis=1, keepdims=True)
        steps = np.bincount(region, moved[rows, region] - membership)
        changes = by_row(moved, self.truth, self.own) - self.scaled_by_row
        slopes = np.array([np.bincount(region, change) for change in changes])
        return (slopes / np.where(steps > 1e-12, steps, np.inf))[:, region] * (
            (region == self.truth) - membership
        )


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


def own_measure(name: str, function: UserFunction, *, greater_is_better: bool) -> Measure:
    return Measure(
        name=name,
        description=f"the value of {function.describe()}",
        greater_is_better=greater_is_better,
        bounds=(None, None),
        reads="probabilities",
        score=partial(_call, name, function),
        identity=function.identity,
    )


def _call(name: str, function: UserFunction, predictions: Predictions) -> float:
    labels = predictions.labels
    truth = pd.Series(labels[predictions.truth])
    probabilities = pd.DataFrame(predictions.probabilities, columns=labels, copy=True)
    try:
        result = function.load()(truth, probabilities)
    except Exception as error:
        raise FitError(f"The measure {name} raised {function.cause(error)}.") from None
    if np.ndim(result) or np.asarray(result).dtype.kind not in "biuf":
        raise FitError(f"The measure {name} must return one number, not {result!r:.60}.")
    return float(result) if np.isfinite(result) else np.nan
