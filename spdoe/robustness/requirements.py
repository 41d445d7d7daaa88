"""Decide requirements. One passes only if the whole 95% interval meets it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spdoe.analysis.inference import CHANGE, Estimate
from spdoe.analysis.rates import Bounded, auc_trials, clipped, rate_from, wilson
from spdoe.command import NAMES, command
from spdoe.errors import InputError
from spdoe.evaluation.faults import TRAIN
from spdoe.evaluation.measures import MEASURES
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.scoring import Decision
from spdoe.evaluation.settings import Values, changed
from spdoe.evaluation.sources import Source
from spdoe.execution.jobs import cache_key_of
from spdoe.execution.store import Store, open_store
from spdoe.inputs.document import Document
from spdoe.inputs.schema import choose, normalize_key
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.spec import LIMITS, FaultSpec, RequireBlock
from spdoe.studies.measure_block import Measuring
from spdoe.studies.setup import subfolder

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


#: What defines a measure besides the predictions and the rows: name, positive class and costs.
Meaning = tuple[Any, ...]


class CleanValues(NamedTuple):
    """What a baseline measured. A command that can be one has ``clean_values`` in its run.py."""

    #: Its stored study, which has ``judging``, ``classes`` and ``data_digest``.
    study: Any
    measures: Sequence[MeasureInfo]
    #: For each classifier, a function from a measure's name to its value on clean data.
    values: dict[str, Callable[[str], CleanValue | None]]


@dataclass(frozen=True)
class Present:
    """The new study's decision rule, classes and data, to compare with the baseline's."""

    decision: Decision
    classes: tuple[str, ...]
    data_digest: str
    #: Whether the user allows a baseline that was measured on other data.
    allows_other_data: bool


def _meaning(measure: MeasureInfo, decision: Decision, classes: Sequence[str]) -> Meaning:
    """Return the key by which a measure is matched with one of the baseline's.

    The threshold is left out, since a new release of a model may well change it.
    """
    name = measure.alias_of or measure.name
    by_class = name in MEASURES and MEASURES[name].by_class and decision.positive is not None
    by_class = by_class and not MEASURES[name].symmetric
    return name, by_class and classes[decision.positive or 0], name == "cost" and decision.costs


def read_baseline(
    folder: Path, labels: Iterable[str], measure: MeasureInfo, now: Present
) -> tuple[dict[str, CleanValue | str], list[str]]:
    """Return each classifier's earlier value or why there is none, and how the studies differ.

    A classifier is matched with the baseline's classifier of the same label. If the baseline has
    only one classifier, that one is used whatever its label.
    """
    with open_store(folder, write=False) as store:
        study, measures, values = _stored(store, folder)
        earlier_decision, meaning = (
            study.judging.decision,
            _meaning(measure, now.decision, now.classes),
        )
        names = {_meaning(m, earlier_decision, study.classes): m.name for m in measures}

        other_data = study.data_digest != now.data_digest

        def earlier(label: str) -> CleanValue | str:
            if label not in values and len(values) > 1:
                return f"the baseline has {truncate_list(values)}, but no {label}"
            if (name := names.get(meaning)) is None:
                other = any(known[0] == meaning[0] for known in names)
                how = " with this positive class and these costs" if other else ""
                return f"the baseline did not record {measure.name}{how}"
            if other_data and not now.allows_other_data:
                return (
                    "the baseline had other data or another split. Run its model on these rows, or "
                    "set other_data: true"
                )
            value = values.get(label, next(iter(values.values())))(name)
            return value or f"the baseline has no {measure.name} on clean data"

        remarks = []
        if other_data and now.allows_other_data:
            remarks.append("The baseline had other data, as other_data allows.")
        if measure.reads == "assignments" and earlier_decision.threshold != now.decision.threshold:
            remarks.append("The baseline had another threshold.")
        return {label: earlier(label) for label in labels}, remarks


def _stored(store: Store, folder: Path) -> CleanValues:
    kind, description = store.study()
    if kind not in NAMES or not hasattr(run := command(kind).module("run"), "clean_values"):
        raise InputError(f"{folder} holds the output of `{kind}`. Name one of stress or screen.")
    return run.clean_values(description, store)


@dataclass(frozen=True)
class Known:
    """The measures, data, classifiers and faults that a study's requirements can refer to."""

    measuring: Measuring
    source: Source
    classifiers: Collection[str]
    faults: Collection[str]
    #: `out` is the study's own output folder. `untested` holds the columns in which a stress study
    #: tries no fault.
    out: Path | None
    untested: Collection[str] = ()
    #: The settings of the run that counts as clean data.
    clean: Values = field(default_factory=dict)


def read_requirements(
    blocks: list[RequireBlock], known: Known, document: Document, folder: Path
) -> tuple[Requirement, ...]:
    return tuple(
        _requirement(block, known, document, folder, "require", number)
        for number, block in enumerate(blocks)
    )


def _requirement(
    block: RequireBlock, known: Known, document: Document, folder: Path, *at: str | int
) -> Requirement:
    measure, under, labels = (
        known.measuring.required[block.measure],
        block.under,
        tuple(known.classifiers),
    )
    kind = next(name for name in LIMITS if name in block.model_fields_set)
    limit, (low, high) = getattr(block, kind), measure.limits
    if not (limit < high - low if kind == "loses_at_most" else low <= limit <= high):
        message = f"{measure.name} lies between {low:g} and {high:g}. For 75% write 0.75."
        raise document.error([*at, kind], message)
    if under is not None and under not in known.faults:
        with document.at(*at, "under"):
            under = ANY if normalize_key(under) == ANY else choose("fault", under, known.faults)
    if block.classifier is not None:
        with document.at(*at, "classifier"):
            labels = (choose("classifier", block.classifier, labels),)
    earlier: dict[str, CleanValue | str] = {}
    remarks: list[str] = []
    if block.baseline is not None:
        path, source = folder / Path(block.baseline).expanduser(), known.source
        path = subfolder(path, document.table)
        with document.at(*at, "baseline"):
            if known.out is not None and path.resolve() == known.out.resolve():
                raise InputError(
                    "is this study's own output folder, so the run would replace its baseline. "
                    "Name another folder with --out."
                )
            decision, digest = known.measuring.judging.decision, data_digest(source, known.clean)
            now = Present(decision, source.classes, digest, block.other_data)
            earlier, remarks = read_baseline(path, labels, measure, now)
    if under == ANY and known.untested:
        remarks.append(f"No fault was tried in {truncate_list(known.untested)}.")
    if measure.reads == "scaled":
        remarks.append(hidden_by_scaling(measure))
    return Requirement(
        measure.name, kind, limit, labels, under, block.baseline, earlier, " ".join(remarks)
    )


def data_digest(source: Source, clean: Values | None = None) -> str:
    """Digest the rows that are tested under the ``clean`` settings.

    How a model is trained is part of the model, so the faults of training rows do not count. Nor
    does a fault of the user's own, whose first level is taken to change nothing.
    """
    settings = {
        name: value
        for name, value in changed(clean or {}, source.settings).items()
        if not ((fault := source.known_faults.of(name)) and (fault.own or fault.stages == TRAIN))
    }
    return cache_key_of(source.identity() | ({"settings": settings} if settings else {}))


def hidden_by_scaling(measure: MeasureInfo) -> str:
    return (
        f"{measure.name} is measured after scaling on the test rows, which hides wrong "
        "probabilities; Brier and log_loss do not."
    )


def sizes_that_matter(
    spec: FaultSpec, responses: tuple[MeasureInfo, ...], document: Document
) -> dict[str, float]:
    """Check ``matters_if``. Return its sizes by response, or nothing if it is a single number."""
    by_name, per_measure = {m.name: m for m in responses}, isinstance(spec.matters_if, dict)
    written = spec.matters_if if per_measure else {responses[0].name: spec.matters_if or 0}
    with document.at("matters_if"):
        sizes = {choose("measure", name, by_name): size for name, size in written.items()}
        for name, size in sizes.items():
            if size >= 1 and by_name[name].bounds[1] is not None:
                raise InputError(
                    f"is a change in {name}, not in per cent. For one point write 0.01."
                )
    return sizes if per_measure else {}
