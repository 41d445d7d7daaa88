"""Read and decide requirements. One passes only if the whole 95% interval meets it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spdoe.analysis.inference import CHANGE, Estimate
from spdoe.analysis.rates import Bounded, auc_trials, clipped, rate_from, wilson
from spdoe.command import NAMES, command
from spdoe.errors import InputError
from spdoe.evaluation.measures import MEASURES, judged_as
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.scoring import Decision
from spdoe.evaluation.sources import Source
from spdoe.execution.store import Store, open_store
from spdoe.inputs.schema import choose, normalize_key
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.runs import CleanValue, Run, Runs
from spdoe.robustness.spec import LIMITS, FaultSpec, RequireBlock
from spdoe.studies.measure_block import Measuring, check_directed
from spdoe.studies.setup import Setup, subfolder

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
class Requirement:
    measure: str
    #: The key that gives the limit, such as at_least.
    kind: str
    limit: float
    classifiers: tuple[str, ...]
    under: str | None = None
    baseline: str | None = None
    against: str | None = None
    #: By classifier, the baseline's value, or why it has none.
    earlier: dict[str, CleanValue | str] = field(default_factory=dict)
    #: Any caveat to show beside the result.
    remark: str = ""

    @property
    def rival(self) -> str | None:
        """The other model or the baseline from which the loss is measured, if there is one."""
        return self.against or self.baseline


class CleanValues(NamedTuple):
    """What a baseline measured. A command that can be one has ``clean_values`` in its run.py."""

    #: Its stored study, which has ``judging``, ``classes`` and ``data_digest``.
    study: Any
    measures: Sequence[MeasureInfo]
    #: For each classifier, a function from a measure's name to its value on clean data.
    values: dict[str, Callable[[str], CleanValue | None]]


@dataclass(frozen=True)
class Known:
    """The data, measures, classifiers and faults that a study's requirements can refer to."""

    setup: Setup[FaultSpec]
    source: Source
    measuring: Measuring
    classifiers: Collection[str]
    faults: Collection[str]
    data_digest: str
    #: In a stress study, the label of the other model or else "". It is None in a screening.
    against: str | None

    def requirement(self, block: RequireBlock, *at: str | int) -> Requirement:
        document, measure = self.setup.document, self.measuring.required[block.measure]
        under, labels = block.under, tuple(self.classifiers)
        kind = next(name for name in LIMITS if name in block.model_fields_set)
        if kind == "loses_at_most":
            measure = judged_as(measure, self.measuring.judging.measures)
            with document.at(*at, kind):
                check_directed(measure, "have a loss", "Use at_least or at_most.")
        limit, (low, high) = getattr(block, kind), measure.limits
        if not (limit < high - low if kind == "loses_at_most" else low <= limit <= high):
            message = f"{measure.name} lies between {low:g} and {high:g}. For 75% write 0.75."
            raise document.error([*at, kind], message)
        if under is not None and under not in self.faults:
            with document.at(*at, "under"):
                under = ANY if normalize_key(under) == ANY else choose("fault", under, self.faults)
        if block.classifier is not None:
            with document.at(*at, "classifier"):
                labels = (choose("classifier", block.classifier, labels),)
        if self.against is None and (block.against or (block.baseline and under)):
            message = "only `spdoe stress` compares two models under faults. Remove this key."
            raise document.error([*at, "against" if block.against else "under"], message)
        with document.at(*at, "against"):
            if block.against and not self.against:
                raise InputError("needs another model. Name it with --against.")
            against = block.against and choose("model", block.against, [str(self.against)])
        with document.at(*at, "baseline"):
            earlier, remarks = self._baseline(block, labels, measure)
        if measure.reads == "scaled":
            remarks.append(
                f"{measure.name} is measured after scaling on the test rows, which hides wrong "
                "probabilities; Brier and log_loss do not."
            )
        remark = " ".join(remarks)
        return Requirement(
            measure.name, kind, limit, labels, under, block.baseline, against, earlier, remark
        )

    def _baseline(
        self, block: RequireBlock, labels: Iterable[str], measure: MeasureInfo
    ) -> tuple[dict[str, CleanValue | str], list[str]]:
        """Return each classifier's earlier value or why there is none, and how the studies differ.

        A classifier is matched with the baseline's classifier of the same label. If the baseline
        has only one classifier, that one is used whatever its label.
        """
        if block.baseline is None:
            return {}, []
        setup, decision = self.setup, self.measuring.judging.decision
        folder = baseline_folder(setup, block.baseline)
        if setup.out is not None and folder.resolve() == setup.out.resolve():
            raise InputError(
                "is this study's own output folder, so the run would replace its baseline. "
                "Name another folder with --out."
            )
        with open_store(folder, write=False) as store:
            study, measures, values = _stored(store, folder)
            meaning = _meaning(measure, decision, self.source.classes)
            names = {_meaning(m, study.judging.decision, study.classes): m.name for m in measures}
            other_data = study.data_digest != self.data_digest
            # On the same rows, a column of costs must also have the same values.
            if not other_data and study.judging.cost_digest != self.measuring.judging.cost_digest:
                names = {(*key[:2], None) if key[2] else key: name for key, name in names.items()}

            def earlier(label: str) -> CleanValue | str:
                if label not in values and len(values) > 1:
                    return f"the baseline has {truncate_list(values)}, but no {label}"
                if (name := names.get(meaning)) is None:
                    other = any(known[0] == meaning[0] for known in names)
                    how = " with this positive class and these costs" if other else ""
                    return f"the baseline did not record {measure.name}{how}"
                if other_data and not block.other_data:
                    return (
                        "the baseline had other data or another split. Run its model on these "
                        "rows, or set other_data: true"
                    )
                value = values.get(label, next(iter(values.values())))(name)
                return value or f"the baseline has no {measure.name} on clean data"

            found, remarks = {label: earlier(label) for label in labels}, []
        if other_data and block.other_data:
            remarks.append("The baseline had other data, as other_data allows.")
        if (
            measure.reads == "assignments"
            and study.judging.decision.threshold != decision.threshold
        ):
            remarks.append("The baseline had another threshold.")
        return found, remarks


def baseline_folder(setup: Setup[Any], baseline: str) -> Path:
    return subfolder(setup.folder / Path(baseline).expanduser(), setup.document.table)


def _meaning(measure: MeasureInfo, decision: Decision, classes: Sequence[str]) -> tuple[Any, ...]:
    """Return the name, positive class and costs by which a measure is matched with a baseline's.

    The threshold is left out, since a new release of a model may well change it.
    """
    name = measure.alias_of or measure.name
    by_class = name in MEASURES and MEASURES[name].by_class and decision.positive is not None
    by_class = by_class and not MEASURES[name].symmetric
    return name, by_class and classes[decision.positive or 0], name == "cost" and decision.costs


def _stored(store: Store, folder: Path) -> CleanValues:
    kind, description = store.study()
    if kind not in NAMES or not hasattr(run := command(kind).module("run"), "clean_values"):
        raise InputError(f"{folder} holds the output of `{kind}`. Name one of stress or screen.")
    return run.clean_values(description, store)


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
    #: The share of the test rows that the reading rests on.
    tested: float = 1.0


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
        return max(self.rarest if measure.rests_on_classes else self.every, 1)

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


class Covered(NamedTuple):
    """A run with one fault at one level, which a requirement covers."""

    name: str
    run: Run
    #: Whether the fault changes anything that the model reads.
    reaches: bool
    factor: int | None = None
    #: The run from which the loss is measured, if it is not the clean one.
    since: Run = None
    tested: float = 1.0


def readings_of(
    requirement: Requirement, runs: Runs, covered: Iterable[Covered]
) -> Iterator[Reading]:
    """Yield what one classifier's runs say of a requirement."""
    label, measure = runs.label, requirement.measure
    if lacking := _why_missing(runs, runs.clean):
        yield Reading(label, lacking=lacking)
    elif isinstance(earlier := requirement.earlier.get(label), str):
        yield Reading(label, lacking=earlier)
    elif requirement.under is None and earlier is not None:
        if (now := runs.clean_value(measure)) is None:
            yield Reading(label)
        else:
            change = now.since(earlier, partial(runs.from_draws, measure))
            yield Reading(label, change=change, untouched=now.trace == earlier.trace)
    elif requirement.under is None and requirement.against is None:
        yield Reading(label, value=runs.level(runs.clean, measure))
    for case in covered:
        if case.reaches or requirement.under != ANY or _why_missing(runs, case.run):
            yield _reading_of(case, runs, measure)


def _reading_of(case: Covered, runs: Runs, measure: str) -> Reading:
    if lacking := _why_missing(runs, case.run) or ("" if case.reaches else UNREACHED):
        return Reading(runs.label, case.name, lacking=lacking)
    values = runs.level(case.run, measure), runs.change(case.run, measure, case.since, case.factor)
    untouched = runs.predict_alike(case.run, case.since or runs.clean) and case.tested == 1
    return Reading(runs.label, case.name, *values, untouched, tested=case.tested)


def _why_missing(runs: Runs, run: Run) -> str:
    """Say why a fit of this run is missing, or return "" if none is.

    An estimate from only the fits that succeeded would be too optimistic.
    """
    if failure := runs.failure(run):
        return f"it fails with “{failure}”"
    return "the study is unfinished" if len(runs.errors(run)) < runs.replicates else ""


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
    few = max(_ENOUGH_OF_A_CLASS / rows.behind(measure), 1) if measure.rests_on_classes else 1
    estimate = replace(estimate, se=estimate.se * few**0.5).among(tests)
    if requirement.kind != "loses_at_most":
        return rows.bounded(measure, estimate)
    loss, margin = -measure.sign * estimate.value + 0.0, estimate.margin
    if not reading.untouched and (measure.reads == "assignments" or not margin > 0):
        # A small test set may by chance contain no row whose assignment changes, and then shows no
        # spread. The rule of three gives the margin a floor.
        behind = min(rows.behind(measure), reading.tested * rows.every / rows.classes)
        behind = rows.behind(measure) if reading.tested == 1 else behind
        margin = float(np.maximum(margin, _UNSEEN_EVENTS / behind))
    limits = estimate.within(measure.limits, CHANGE).limits
    return Bounded(loss, *np.clip([loss - margin, loss + margin], *limits).tolist())
