"""Decide requirements. One passes only if the whole 95% interval meets it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from spdoe.analysis.inference import CHANGE, Estimate
from spdoe.analysis.rates import Bounded, auc_trials, clipped, rate_from, wilson
from spdoe.evaluation.measures.measure import MeasureInfo

ANY = "any"
UNREACHED = "the fault changes nothing that the model reads"
#: In order from worst to best.
STATUSES = FAILED, UNMEASURED, UNDECIDED, PASSED = "failed", "unmeasured", "undecided", "passed"
#: The rule of three: if none of n rows shows an event, its rate may still be about 3 / n.
_UNSEEN_EVENTS = 3
#: A row count so large that it never limits an interval. A smooth measure can be more precise than
#: a proportion of all the rows, so the true count must not be used as the limit.
_UNLIMITED_ROWS = 1e15
#: With fewer rows of a class than this, its measures are skewed and their intervals too narrow for
#: a pass or fail decision, so the intervals are widened.
_ENOUGH_OF_A_CLASS = 50


@dataclass(frozen=True)
class CleanValue:
    """A measure on clean data, with what a later study needs to use it as a baseline."""

    value: float
    se: float
    df: float
    #: The draws from which the estimate is computed. Two values with the same ``layout`` can be
    #: subtracted draw by draw. That is valid for unrelated rows, and far more precise for the same
    #: rows.
    draws: tuple[float, ...]
    layout: str
    #: A fingerprint of the predictions, such as the Brier score. If it is equal in two studies,
    #: their predictions are taken to be identical.
    trace: float

    def since(self, earlier: "CleanValue", estimate: Callable[[np.ndarray], Estimate]) -> Estimate:
        if self.layout == earlier.layout and len(self.draws) == len(earlier.draws):
            return estimate(np.subtract(self.draws, earlier.draws))
        spread = float(np.hypot(self.se, earlier.se))
        return Estimate(self.value - earlier.value, spread, min(self.df, earlier.df))


@dataclass(frozen=True)
class Requirement:
    measure: str
    #: The key that gives the limit, such as at_least.
    kind: str
    limit: float
    classifiers: tuple[str, ...]
    under: str | None = None
    baseline: str | None = None
    #: By classifier, the baseline's value, or why it has none.
    earlier: dict[str, CleanValue | str] = field(default_factory=dict)
    #: Any caveat to show beside the result.
    remark: str = ""


@dataclass(frozen=True)
class Reading:
    """One classifier's measure under one condition that a requirement covers."""

    classifier: str
    #: The name of the fault, or "" for clean data.
    condition: str = ""
    #: The value, and its change from clean data or from the baseline.
    value: Estimate | None = None
    change: Estimate | None = None
    #: Whether the two sets of predictions that `change` compares are identical.
    untouched: bool = False
    #: Why there is no value.
    lacking: str = ""


@dataclass(frozen=True)
class TestRows:
    """The number of distinct test rows, in all and in the rarest class."""

    every: float
    rarest: float
    classes: int
    #: The fewest groups that hold a class.
    groups: float = np.inf
    #: If the rows are grouped, the fewest independent rows that a class is worth.
    worth: float | None = None

    def behind(self, measure: MeasureInfo) -> float:
        return max(self.every if measure.is_accuracy else self.rarest, 1)

    def widened(self, measure: MeasureInfo, interval: Bounded) -> Bounded:
        """Widen the interval of an AUC that rests on few rows."""
        trials = auc_trials(min(self.rarest, self.worth or np.inf), self.classes)
        if np.isnan(trials) or not (measure.alias_of or measure.name).startswith("roc_auc"):
            return interval
        least = wilson(interval.value, trials)
        return replace(
            interval, low=min(interval.low, least.low), high=max(interval.high, least.high)
        )

    def bounded(self, measure: MeasureInfo, estimate: Estimate) -> Bounded:
        """Return a measure's interval.

        A measure between 0 and 1 gets Wilson's interval, whose width does not shrink to 0 at the
        ends.
        """
        if measure.bounds != (0, 1) or measure.ratio_of or np.isnan(estimate.se):
            return clipped(estimate, measure.limits)
        if estimate.se > 1e-12:
            return self.widened(measure, rate_from(estimate, _UNLIMITED_ROWS, 0, 0))
        return rate_from(replace(estimate, se=0.0), min(self.behind(measure), self.groups), 0, 0)


@dataclass(frozen=True)
class Outcome:
    requirement: Requirement
    measure: MeasureInfo
    status: str
    #: The reading that decides the status, the interval of its value or loss, and the total number
    #: of readings.
    reading: Reading
    shown: Bounded
    readings: int


def against_baseline(
    label: str,
    earlier: CleanValue | str,
    now: CleanValue | None,
    estimate: Callable[[np.ndarray], Estimate],
) -> Reading:
    if isinstance(earlier, str) or now is None:
        return Reading(label, lacking=earlier if isinstance(earlier, str) else "")
    return Reading(label, change=now.since(earlier, estimate), untouched=now.trace == earlier.trace)


def decide(
    requirement: Requirement, measure: MeasureInfo, readings: Iterable[Reading], rows: TestRows
) -> Outcome:
    """Decide a requirement from all the readings that it covers.

    It passes if every reading passes, which needs no adjustment for multiple tests. It fails if
    some reading fails with an interval that is widened for the number of readings.
    """
    readings = list(readings) or [Reading("", lacking="no such fault reaches the model")]
    # After multiplying by this sign, smaller is better.
    sign = -1 if requirement.kind == "at_least" else 1

    def judged(reading: Reading) -> Outcome:
        shown, wide = (
            _interval(requirement, measure, reading, rows, n) for n in (1, len(readings))
        )
        limit, status = sign * requirement.limit, UNDECIDED
        if np.isnan(shown.value):
            status = UNMEASURED
        elif max(sign * shown.low, sign * shown.high) <= limit:
            status = PASSED
        elif min(sign * wide.low, sign * wide.high) > limit:
            status = FAILED
        return Outcome(requirement, measure, status, reading, shown, len(readings))

    return min(
        map(judged, readings), key=lambda o: (STATUSES.index(o.status), -sign * o.shown.value)
    )


def _interval(
    requirement: Requirement, measure: MeasureInfo, reading: Reading, rows: TestRows, tests: int
) -> Bounded:
    estimate = reading.change if requirement.kind == "loses_at_most" else reading.value
    if estimate is None:
        return Bounded(np.nan, np.nan, np.nan)
    few = 1 if measure.is_accuracy else max(_ENOUGH_OF_A_CLASS / rows.behind(measure), 1)
    estimate = replace(estimate, se=estimate.se * few**0.5).among(tests)
    if requirement.kind != "loses_at_most":
        return rows.bounded(measure, estimate)
    loss, margin = -measure.sign * estimate.value + 0.0, estimate.margin
    if not reading.untouched and (measure.reads == "assignments" or not margin > 0):
        # A small test set may by chance contain no row whose assignment changes, and then shows no
        # spread. The rule of three gives the margin a floor.
        margin = float(np.maximum(margin, _UNSEEN_EVENTS / rows.behind(measure)))
    limits = estimate.within(measure.limits, CHANGE).limits
    return Bounded(loss, *np.clip([loss - margin, loss + margin], *limits).tolist())
