"""Predictions, and a measure of them: what it is, its value, and how much each row adds to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce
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
    #: If some costs come from the table: each row's value in each of those columns, and for each
    #: cell of ``costs`` the position of the column that is added to it, or -1.
    row_costs: np.ndarray | None = None
    cost_columns: np.ndarray | None = None
    #: The classifier's own assignments, if a threshold has replaced them.
    overruled: np.ndarray | None = None
    #: If rows may be rejected: the cost for each rejected row, and NaN for each classified row.
    rejection_costs: np.ndarray | None = None
    #: How many rows each row stands for, which may be a fraction or 0. With None, each counts once.
    weights: np.ndarray | None = None
    #: The class that each row was assigned to on clean data. With None, these data are clean.
    before: np.ndarray | None = None
    #: As in `Classified`.
    jackknife: np.ndarray | None = None

    @property
    def total(self) -> float:
        """The number of rows that these stand for."""
        return len(self.truth) if self.weights is None else float(self.weights.sum())

    def weighted(self, values: np.ndarray) -> np.ndarray:
        """Multiply each row's value by its weight."""
        return values if self.weights is None else values * self.weights

    def mean(self, values: np.ndarray) -> float:
        total = self.total
        return float(self.weighted(values).sum() / total) if total else np.nan

    def cost_of(self, assigned: np.ndarray | int) -> np.ndarray:
        """Return what it costs to assign each row so. Without costs, an error costs 1."""
        if self.costs is None:
            return (self.truth != assigned).astype(float)
        fixed = self.costs[self.truth, assigned]
        if self.row_costs is None or self.cost_columns is None:
            return fixed
        column = self.cost_columns[self.truth, assigned]
        return fixed + np.where(column < 0, 0, self.row_costs[np.arange(len(column)), column])

    def expected_costs(self) -> np.ndarray:
        """Return each row's expected cost of being assigned to each class."""
        expected = self.probabilities @ self.costs
        for j, values in enumerate(() if self.row_costs is None else self.row_costs.T):
            expected = expected + values[:, None] * (self.probabilities @ (self.cost_columns == j))
        return expected

    def with_rejections(self, losses: np.ndarray) -> np.ndarray:
        """Replace the loss of each rejected row by the cost of rejecting it."""
        costs = self.rejection_costs
        return losses if costs is None else np.where(np.isnan(costs), losses, costs)

    @property
    def own(self) -> np.ndarray:
        """The classifier's own assignments, which AS uses whatever the study's threshold."""
        return self.assigned if self.overruled is None else self.overruled

    def take(self, rows: np.ndarray | slice) -> Self:
        present = (name for name in _PER_ROW if getattr(self, name) is not None)
        # For a matrix, numpy's take is several times as fast as indexing.
        at = np.arange(len(self.truth))[rows]
        return replace(self, **{name: getattr(self, name).take(at, axis=0) for name in present})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all the parts, which must share their classes and decision rule."""
        columns: dict[str, Any] = {}
        for name, default in _PER_ROW.items():
            given = [getattr(part, name) for part in parts]
            if any(values is not None for values in given):
                pairs = zip(parts, given, strict=True)
                filled = [default(p) if v is None and default else v for p, v in pairs]
                columns[name] = np.concatenate(filled)
        return replace(parts[0], **columns)

    def evidence(self, label: int) -> np.ndarray:
        """Return numbers that rank the rows by their probability of one class."""
        if self.output != "scores":
            return self.probabilities[:, label]
        # Softmax rounds large scores to 0 and 1, but their log odds still tell them apart.
        scores = _log_probabilities(self) if self.scores is None else self.scores
        return scores[:, label] - reduce(np.logaddexp, np.delete(scores.T, label, axis=0))

    def ranks(self, label: int) -> np.ndarray:
        """Return each row's dense rank by `evidence`, from 0 for the highest."""
        return np.unique(-self.evidence(label), return_inverse=True)[1]

    @cached_property
    def counts(self) -> np.ndarray:
        """Count, for each class, the correct rows, the true rows and the assigned rows.

        The result has these three rows and a column per class.
        """
        width, correct = len(self.labels), self.weighted(self.truth == self.assigned)
        hits = np.bincount(self.truth, correct, width)
        return np.array([hits, self.sizes, np.bincount(self.assigned, self.weights, width)], float)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of true rows of each class."""
        return np.bincount(self.truth, self.weights, len(self.labels))

    @cached_property
    def scaled(self) -> np.ndarray:
        """The memberships after a beta scaling that is fitted to these same rows."""
        assert self.weights is None, "Beta scaling takes no weights."
        scaler = BetaScaler(np.arange(len(self.labels)))
        return scaler.fit_transform(self.probabilities, self.truth)

    @cached_property
    def memberships(self) -> np.ndarray:
        """The probabilities, checked and made to sum to exactly 1."""
        return on_simplex(self.probabilities)

    @cached_property
    def scaled_by_row(self) -> np.ndarray:
        """Each row's contribution to each measure of Garczarek (2002), after scaling."""
        return by_row(self._scaled_on_simplex, self.truth, self.own)

    @cached_property
    def _scaled_on_simplex(self) -> np.ndarray:
        return on_simplex(self.scaled)

    @cached_property
    def scaling_influence(self) -> np.ndarray:
        """Each row's influence on the scaled measures through its effect on the fitted scaling.

        Scaling makes the mean membership of the rows assigned to a class equal to the share of
        those rows that are correct. A row shifts that mean in proportion to the difference between
        its outcome (1 if correct, otherwise 0) and its membership.
        """
        scaled, region = self._scaled_on_simplex.T.copy(), self.probabilities.argmax(axis=1)
        cells = region * len(region) + np.arange(len(region))
        membership = scaled.take(cells)
        # A small step on the logit scale leaves memberships of 0 and 1 where they are.
        total = 1 + 0.001 * membership
        moved, raised = np.divide(scaled, total, out=scaled), 1.001 * membership / total
        moved.ravel()[cells] = raised
        steps = np.bincount(region, raised - membership)
        changes = by_row(moved.T, self.truth, self.own)
        changes -= self.scaled_by_row
        slopes = np.array([np.bincount(region, change) for change in changes])
        influence = (slopes / np.where(steps > 1e-12, steps, np.inf)).take(region, axis=1)
        influence *= (region == self.truth) - membership
        return influence


def _log_probabilities(predictions: Predictions) -> np.ndarray:
    return np.log(predictions.probabilities.clip(1e-320))


#: The fields of `Predictions` that have an entry for each row, and what None stands for in each.
_PER_ROW: dict[str, Callable[[Predictions], np.ndarray] | None] = {
    "probabilities": None,
    "truth": None,
    "assigned": None,
    "row_costs": None,
    "scores": _log_probabilities,
    "overruled": lambda predictions: predictions.assigned,
    "rejection_costs": lambda predictions: np.full(len(predictions.truth), np.nan),
    "jackknife": None,
    "weights": lambda predictions: np.ones(len(predictions.truth)),
    "before": lambda predictions: predictions.assigned,
}
#: Maximum number of row sets that the jackknife leaves out. Each costs one call of the measure.
MOST_LEFT_OUT = 50
#: Within this many standard errors of its target, a value may lie on either side of it.
_NEAR_TARGET = 2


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
    #: Whether it reads the true classes.
    needs_labels: bool = True
    #: Whether one direction is better. If not, a change is neither a gain nor a harm.
    directed: bool = True
    #: The value at which it is best, if that is neither end. It then has no direction, and its
    #: distance from this value, a measure of its own, is judged in its place.
    target: float | None = None
    #: For such a distance, the name of the measure that has the target.
    distance_of: str | None = None
    #: The default for the smallest change that matters, if the measure has one of its own.
    usual_size: float | None = None

    @property
    def spoken(self) -> str:
        return f"relative {self.title}" if self.ratio_of and self.title else self.title or self.name

    @property
    def sign(self) -> int:
        """The factor, 1 or -1, that makes an improvement positive. It is 0 without a direction."""
        return 0 if not self.directed else 1 if self.greater_is_better else -1

    @property
    def rests_on_classes(self) -> bool:
        """Whether few rows of one class make it uncertain, however many rows there are in all."""
        return self.needs_labels and not self.is_accuracy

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
    #: Gives the value together with each row's loss or, if the measure is not a mean, its influence
    #: value. Only the differences between rows matter. With None, a jackknife over parts of the
    #: rows is used.
    per_row: Callable[[Predictions], tuple[float, np.ndarray]] | None = None
    #: Whether it honours `Predictions.weights`. If not, it must not be given any.
    weighs: bool = True
    #: Its degree as a polynomial in s, when each row is taken clean with the weight 1 - s and
    #: faulty with the weight s. None if it is not a polynomial.
    degree: int | None = None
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
    #: Whether it reads `Predictions.before`, and so needs faults of the test rows.
    needs_before: bool = False
    #: For a user's own measure, a digest of its code.
    identity: str = ""
    #: For a distance from a target, the measure that has the target.
    signed: "Measure | None" = None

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
            weighs=False,
            degree=None,
            needs_labels=True,
            excess=self.excess and partial(_after_scaling, self.excess),
        )

    def distance(self) -> Self:
        """Return the distance of this measure from its target."""
        assert self.target is not None
        return replace(
            self,
            name=distance_name(self.name),
            title=f"distance of the {self.spoken} from {self.target:g}",
            description=f"how far the {self.spoken} lies from its best value, on either side",
            alias_of=self.alias_of and distance_name(self.alias_of),
            greater_is_better=False,
            directed=True,
            bounds=(0, None),
            target=None,
            distance_of=self.name,
            usual_size=0.1 * (abs(self.target) or 1),
            score=partial(_distance, self.score, self.target),
            signed=self,
            identity=self.identity and f"{self.identity} from {self.target!r}",
        )

    def influence(self, predictions: Predictions, parts: np.ndarray, count: int) -> np.ndarray:
        """Return the influence of each of ``count`` parts of the rows. The values sum to 0.

        ``parts`` numbers each row's part from 0. If the parts are independent, the sum of squares
        of the result estimates the variance of the value.
        """
        return self.with_influence(predictions, parts, count)[1:]

    def with_influence(self, predictions: Predictions, parts: np.ndarray, count: int) -> np.ndarray:
        """Return the value followed by the `influence` of each part, for the cost of one of them.

        If the value is undefined, it is NaN and the influence means nothing.
        """
        if not (total := predictions.total):
            return np.full(1 + count, np.nan)
        if (signed := self.signed) is not None:
            return _folded(signed.with_influence(predictions, parts, count), signed.target or 0)
        if self.per_row is None:
            value = self.score(predictions)
            return np.append(value, self._left_out(predictions, value, parts, count))
        value, values = self.per_row(predictions)
        centred = predictions.weighted(values - predictions.mean(values))
        return np.append(value, np.bincount(parts, centred, count) / total)

    def _left_out(
        self, predictions: Predictions, full_value: float, parts: np.ndarray, count: int
    ) -> np.ndarray:
        """Return the influence of the parts by a jackknife."""
        if np.isnan(full_value):
            return np.full(count, np.nan)
        merged = parts % MOST_LEFT_OUT
        sizes, added = np.bincount(merged, minlength=count), np.zeros(count)
        for part in np.flatnonzero((sizes > 0) & (sizes < len(parts))):
            without = self.score(predictions.take(merged != part))
            added[part] = np.nan_to_num(full_value - without) * (1 - sizes[part] / len(parts))
        return added - added.sum() * sizes / len(parts)


def distance_name(measure: str) -> str:
    return f"{measure}_distance"


def _distance(score: Callable[[Predictions], float], target: float, rows: Predictions) -> float:
    return abs(score(rows) - target)


def _folded(draws: np.ndarray, target: float) -> np.ndarray:
    """Turn a value and its influences into those of its distance from a target.

    The influences change their sign at the target. If they did so at once, two values on the same
    side would seem to differ in distance as surely as they do in value, even if that side is due to
    chance. So near the target they change gradually, by a detour at right angles to them. It is
    long enough to give a small change there a standard error as large as itself.
    """
    gap, influence = draws[0] - target, draws[1:]
    reach = max(_NEAR_TARGET * float(np.linalg.norm(influence)), np.finfo(float).eps)
    side = np.clip(gap / reach, -1, 1)
    across, paired = influence.copy(), len(influence) // 2 * 2
    across[:paired:2], across[1:paired:2] = -influence[1:paired:2], influence[:paired:2]
    return np.append(abs(gap), side * influence + _NEAR_TARGET * (1 - abs(side)) * across)


def _after_scaling(function: Callable[[Predictions], float], predictions: Predictions) -> float:
    scaled = predictions.scaled
    return function(replace(predictions, probabilities=scaled, output="probabilities", scores=None))


def _with_positive(
    function: Callable[[Predictions], object], positive: int, predictions: Predictions
) -> object:
    return function(replace(predictions, positive=positive))


def own_measure(name: str, function: UserFunction, better: str | float) -> Measure:
    """``better`` is "higher", "lower", or the value at which the measure is best."""
    target = None if isinstance(better, str) else better
    return Measure(
        name=name,
        description=f"the value of {function.describe()}",
        greater_is_better=better != "lower",
        directed=target is None,
        target=target,
        bounds=(None, None),
        reads="probabilities",
        score=partial(_call, name, function),
        weighs=False,
        identity=function.identity,
    )


def _call(name: str, function: UserFunction, predictions: Predictions) -> float:
    assert predictions.weights is None, "A user's measure takes no weights."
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
