"""Decide requirements. One passes only if the whole 95% interval meets it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from spdoe.analysis.inference import Estimate
from spdoe.analysis.rates import Bounded, clipped, rate_from
from spdoe.evaluation.measures.measure import MeasureInfo

ANY = "any"
UNREACHED = "the fault changes nothing that the model reads"
#: The gravest first.
STATUSES = FAILED, UNMEASURED, UNDECIDED, PASSED = "failed", "unmeasured", "undecided", "passed"
#: If none of n rows shows an event, its share may still be about this much over n.
_UNSEEN_EVENTS = 3
#: A smooth measure can be more precise than a share of all the rows, so their number is no cap.
_MANY = 1e15
#: With fewer rows of a class, its measures are skewed and their intervals too narrow for a gate.
_ENOUGH_OF_A_CLASS = 50


@dataclass(frozen=True)
class CleanValue:
    """A measure on clean data, in the form in which a later study can be compared with it."""

    value: float
    se: float
    df: float
    #: What the estimate is made from. Values of one ``layout`` can be subtracted draw by draw,
    #: which is valid for unrelated rows too, and far more precise for the same rows.
    draws: tuple[float, ...]
    layout: str
    #: The Brier score, by which the very same predictions are known.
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
    #: What a reader must know beside the result.
    remark: str = ""


@dataclass(frozen=True)
class Reading:
    """One classifier's measure under one condition that a requirement covers."""

    classifier: str
    #: The fault, or nothing for clean data.
    condition: str = ""
    #: The value, and its change from clean data or from the baseline.
    value: Estimate | None = None
    change: Estimate | None = None
    #: Whether the predictions are the same on both sides of that change.
    untouched: bool = False
    #: Why there is no value.
    lacking: str = ""


@dataclass(frozen=True)
class TestRows:
    """The number of different rows that are tested, and of those in the rarest class."""

    every: float
    rarest: float

    def behind(self, measure: MeasureInfo) -> float:
        return max(self.every if measure.is_accuracy else self.rarest, 1)

    def bounded(self, measure: MeasureInfo, estimate: Estimate) -> Bounded:
        """A measure from 0 to 1 gets Wilson's interval, which does not shrink to nothing at 1."""
        if measure.bounds != (0, 1) or measure.ratio_of or np.isnan(estimate.se):
            return clipped(estimate, measure.limits)
        if estimate.se > 1e-12:
            return rate_from(estimate, _MANY, 0, 0)
        return rate_from(replace(estimate, se=0.0), self.behind(measure), 0, 0)


@dataclass(frozen=True)
class Outcome:
    requirement: Requirement
    measure: MeasureInfo
    status: str
    #: The reading that decides it, with its value or loss, and the number of readings in all.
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
    """To pass, every reading must pass, which needs no adjustment for their number.

    To fail, one must fail by an interval that is widened for their number.
    """
    readings = list(readings) or [Reading("", lacking="no such fault reaches the model")]
    # On this scale a smaller number is better.
    sign = -1 if requirement.kind == "at_least" else 1

    def judged(reading: Reading) -> Outcome:
        shown, wide = (_shown(requirement, measure, reading, rows, n) for n in (1, len(readings)))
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


def _shown(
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
        # Few rows can miss a change of the assignments altogether, and then show no spread.
        margin = float(np.maximum(margin, _UNSEEN_EVENTS / rows.behind(measure)))
    return Bounded(loss, loss - margin, loss + margin)
