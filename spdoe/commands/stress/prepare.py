"""Turn a stress study's file into its scan, finding every mistake before any work starts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, product
from typing import Any

import numpy as np

from spdoe.analysis.breaking import Span
from spdoe.analysis.rates import groups_of_rarest, rows_of_rarest
from spdoe.commands.stress import fit
from spdoe.commands.stress.spec import StressSpec
from spdoe.commands.stress.study import Probe, StressStudy
from spdoe.errors import InputError
from spdoe.evaluation.evaluate import Trial
from spdoe.evaluation.faults import TEST, Fault
from spdoe.evaluation.faults.kinds import KINDS, Aim, Kind
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.inspection import is_fitted
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.scoring import Scoring, is_defined
from spdoe.evaluation.sources import Tabular, check_memory
from spdoe.execution.jobs import Job
from spdoe.inputs.document import is_plain
from spdoe.inputs.names import set_off
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.faults import aimed, chosen_columns, define_fault, reaches, suitable
from spdoe.robustness.remedies import Planned, read_remedies
from spdoe.robustness.study import fault_study
from spdoe.studies.classifier_block import as_fitted, make_model, settled_models
from spdoe.studies.data_block import open_source
from spdoe.studies.measure_block import MOST_SEGMENTS, Measuring, measuring_of
from spdoe.studies.model_tables import read_by
from spdoe.studies.notices import output_kind
from spdoe.studies.setup import Setup
from spdoe.studies.spec import given

MOST_COLUMNS = 2000
#: The default measures for each kind of model output.
_MEASURES = {
    "probabilities": ("roc_auc", "balanced_accuracy", "raw_Brier"),
    "scores": ("roc_auc", "balanced_accuracy"),
    "labels": ("balanced_accuracy",),
}
#: If the study names no segments, text columns with at most this many values are used as segments.
_FEW_VALUES = 20
#: A segment is tested only if it, and the rest of the rows, each have this many rows, spread over
#: this many parts. Measures other than accuracy also need this many rows of each class present.
FEWEST_ROWS, _FEWEST_PARTS, FEWEST_OF_A_CLASS = 30, 5, 10
#: For faults measured in standard deviations, a breaking point is sought up to this level, or up to
#: the scanned level if that is higher.
_MOST_DEVIATIONS = 3.0
#: A fault, and its probe, which has no cache key yet.
Scanned = tuple[Fault, Probe]


@dataclass(frozen=True)
class Passes:
    """Makes the jobs that classify the test rows under a chosen set of the probes' faults."""

    clean: Trial
    faults: Sequence[Fault]

    def job(self, levels: Mapping[int, Any], *, by_segment: bool = False) -> Job:
        return fit.job(self.trial(levels, by_segment=by_segment))

    def pair(self, levels: Mapping[int, Any], planned: Planned) -> tuple[Job, Job]:
        """Return the jobs without and with a remedy.

        The first is the same job as in the scan, unless the remedy is judged by other measures.
        """
        trial = self.trial(levels)
        if {m.name for m in planned.scoring.measures} - {m.name for m in trial.scoring.measures}:
            trial = replace(trial, scoring=planned.scoring)
        return fit.job(trial), fit.job(replace(trial, remedy=planned.remedy))

    def trial(self, levels: Mapping[int, Any], *, by_segment: bool = False) -> Trial:
        """Return the trial of one pass. ``levels`` has each active probe's level, by position."""
        trial, known = self.clean, self.clean.source.known_faults
        settings = {self.faults[i].switches[0]: level for i, level in levels.items()}
        values = {s.name: level for s, level in settings.items() if level != s.default}
        scoring = trial.scoring if by_segment else replace(trial.scoring, segments=())
        return replace(trial, values=values, faults=known.acting(values), scoring=scoring)


@dataclass(frozen=True)
class Prepared:
    study: StressStudy
    spec: StressSpec
    passes: Passes
    remedies: list[Planned]

    def scan(self) -> list[Job]:
        """Return the job of the clean run, and then each probe's."""
        singles = ({i: probe.level} for i, probe in enumerate(self.study.probes))
        return [self.passes.job(levels) for levels in ({}, *singles)]


def prepare(setup: Setup[StressSpec]) -> Prepared:
    spec, document = setup.spec, setup.document
    (label,) = spec.classifiers
    source, model = _source_and_model(setup)
    if source.splitting.facts.count > 1:
        message = "stress tests a single fit, and this makes several splits. Use `spdoe screen`."
        raise document.error(["data", "split"], message)
    with document.at("sample"):
        check_memory(source, int(source.class_sizes().sum()), 0, setup.workers.count)
    model = (models := settled_models(setup, {label: model}, source))[label]

    read, unfaulted = _columns_read(model, source)
    output = output_kind(model)
    measuring = _measuring(setup, source, read, _MEASURES[output])
    passes, probes = _scan(setup, source, model, read, measuring.scoring)
    names = dict.fromkeys([*(p.fault for p in probes), *(p.name for p in probes)])
    scanned = {probe.column for probe in probes}
    columns = (*(source.names[j] for j in sorted(read)), *unfaulted) if spec.faults else ()
    untested = tuple(name for name in columns if name not in scanned)
    remedies = read_remedies(setup, source, models, measuring)
    factors = {name: given(block) for name, block in spec.factors.items()}
    spelled = {"faults": spec.faults} | ({"factors": factors} if factors else {})
    title = f"What breaks {label}?"
    shared = fault_study(
        setup, source, models, measuring, remedies, title, spelled, names, {}, untested
    )
    if spec.matters_if and not shared.sizes:
        shared = replace(shared, sizes={measuring.judging.measures[0].name: spec.matters_if})
    study = StressStudy(
        **vars(shared),
        label=label,
        model=model.describe(),
        fitted=isinstance(model, FittedModel),
        output=output,
        source=source.name,
        target=source.data.target,
        unread=tuple(name for j, name in enumerate(source.names) if j not in read),
        untested=untested,
        clean=passes.job({}).cache_key,
        probes=probes,
    )
    return Prepared(_with_row_facts(study, source, measuring.scoring), spec, passes, remedies)


def _source_and_model(setup: Setup[StressSpec]) -> tuple[Tabular, Classifier]:
    """Open the table for the model. One that can already predict is taken as fitted."""
    document, folder = setup.document, setup.folder
    ((label, block),) = setup.spec.classifiers.items()

    def opened(model: Classifier) -> tuple[Tabular, Classifier]:
        source, models = open_source(setup, {label: model})
        assert isinstance(source, Tabular)
        return source, models[label]

    model = make_model(block, document, folder, "classifiers", label)
    if isinstance(model, FittedModel) or model.built_in or model.params or _is_a_class(model):
        return opened(model)
    with document.at("classifiers", label):
        given = model.as_given()
    # What a function builds is meant to be trained, even if it has weights to start from.
    if not (is_fitted(given) or model.is_an_object or not hasattr(given, "fit")):
        return opened(model)
    try:
        with document.at("classifiers", label):
            fitted = replace(as_fitted(given, block, folder), name=model.maker.name)
        return opened(fitted)
    except InputError:
        if is_fitted(given) or not hasattr(given, "fit"):
            raise
    return opened(model)


def _is_a_class(model: Model) -> bool:
    return isinstance(function := model.maker.function(), type) and hasattr(function, "fit")


def _columns_read(model: Classifier, source: Tabular) -> tuple[set[int], list[str]]:
    """Return the positions of the predictors that the model reads, and its other columns.

    Those others get no fault. They are constant, or name the groups or the times of the rows.
    """
    if (table := model.inputs.table) is None or table.frame is None:
        return set(range(len(source.names))), []
    read = read_by(model, table.frame)
    others = (label for label in table.frame if label in read - set(table.labels.values()))
    return {j for j, label in table.labels.items() if label in read}, list(map(str, others))


def _measuring(
    setup: Setup[StressSpec], source: Tabular, read: set[int], usual: Sequence[str]
) -> Measuring:
    """Read the measures and the segments, which by default are the text columns with few values."""
    if "segments" not in (data := setup.spec.data).model_fields_set:
        counts = {
            source.names[j]: len(np.unique(source.data.text(source.names[j])))
            for j, values in source.categories.items()
            if len(values) <= _FEW_VALUES and j in read - source.data.opaque
        }
        ranked = sorted((name for name in counts if counts[name] > 1), key=counts.__getitem__)
        fitting = sum(
            total <= MOST_SEGMENTS for total in accumulate(counts[name] for name in ranked)
        )
        data = data.model_copy(update={"segments": tuple(ranked[:fitting])})
    spec = setup.spec.model_copy(update={"data": data})
    measuring = measuring_of(replace(setup, spec=spec), source, usual)
    measures = measuring.judging.measures
    with setup.document.at("measures"):
        for measure in (measure for measure in measures if measure.ratio_of):
            raise InputError(f"{measure.name} needs simulated data. Use {measure.ratio_of}.")
        if not is_defined(measuring.scoring, source.data.y[source.positions(1)[1]], source.labels):
            raise InputError(
                f"the test rows lack a class, and so do not determine {measures[0].name}. Add "
                "rows, or put another measure first."
            )
    return measuring


def _with_row_facts(study: StressStudy, source: Tabular, scoring: Scoring) -> StressStudy:
    """Add how many rows, parts and groups are tested, in all and in each segment."""
    tested, judging = source.positions(1)[1], study.judging
    y, inside = source.data.y[tested], [(s, tested[mask[tested]]) for s, mask in scoring.segments]
    if source.data.groups is not None:
        groups = source.data.groups[tested]
        worth = rows_of_rarest(y, groups, source.data.X[tested])
        study = replace(study, class_groups=int(groups_of_rarest(y, groups)), class_worth=worth)
    return replace(
        study,
        class_rows=tuple(np.bincount(y, None, len(source.classes)).tolist()),
        parts=len(np.unique(source.parts[tested])),
        judging=replace(judging, segments=tuple(replace(s, rows=len(rows)) for s, rows in inside)),
        testable=tuple(_testable(judging.measures, source, rows) for _, rows in inside),
    )


def _testable(
    measures: Sequence[MeasureInfo], source: Tabular, rows: np.ndarray
) -> tuple[str, ...]:
    """Return the measures that have enough rows for a standard error, in and outside ``rows``."""
    sides = rows, np.setdiff1d(source.positions(1)[1], rows)
    if any(len(s) < FEWEST_ROWS or len(np.unique(source.parts[s])) < _FEWEST_PARTS for s in sides):
        return ()
    fewest = min(np.unique(source.data.y[side], return_counts=True)[1].min() for side in sides)
    return tuple(m.name for m in measures if m.is_accuracy or fewest >= FEWEST_OF_A_CLASS)


def _scan(
    setup: Setup[StressSpec], source: Tabular, model: Classifier, read: set[int], scoring: Scoring
) -> tuple[Passes, tuple[Probe, ...]]:
    """Return the probes of the study's factors and of the ``read`` columns, and their passes."""
    found = [entry for name in setup.spec.factors for entry in _of_factor(setup, name, source)]
    found += _of_columns(setup, source, read)
    if not found:
        message = "none of these faults applies to a column that the model reads. Name others."
        raise setup.document.error(["faults"], message)
    seed, probes = setup.spec.seed, []
    passes = Passes(Trial(seed, source, model, scoring), [fault for fault, _ in found])
    for i, (_, probe) in enumerate(found):
        trial = passes.trial({i: probe.level})
        reached = not probe.named or reaches(model, source, [{}, trial.values], seed)
        probes.append(replace(probe, key=fit.job(trial).cache_key, reaches=reached))
    return passes, tuple(probes)


def _of_columns(setup: Setup[StressSpec], source: Tabular, read: set[int]) -> Iterator[Scanned]:
    """Yield each kind of fault for each chosen column that suits it and that the model reads."""
    spec = setup.spec
    words = ([t] if t in source.names else map(str.strip, t.split(",")) for t in spec.columns)
    with setup.document.at("columns"):
        columns = [j for j in chosen_columns(tuple(chain(*words)), None, source) if j in read]
        if spec.columns and not columns:
            raise InputError("the model reads none of these columns. Name others.")
        if spec.faults and len(columns) > MOST_COLUMNS:
            raise InputError(
                f"{len(columns):,} columns pass the limit of {MOST_COLUMNS:,}. Name some of them."
            )
    able = {name: set(suitable(KINDS[name], source)) for name in spec.faults}
    for j, (name, level) in product(columns, spec.faults.items()):
        if j in able[name]:
            aim = Aim((j,), {j: source.categories[j]} if j in source.categories else {})
            kind, column = KINDS[name], source.names[j]
            fault, clause = (
                aimed(kind, aim, source).fault,
                kind.clause.replace("{}", set_off(column)),
            )
            about = f"{name} {column}", name, column, level, fault.noun, clause
            yield fault, Probe(*about, kind.unit, _span(kind, level), named=False)


def _span(kind: Kind, level: float) -> Span:
    if kind.unit == "times":
        return Span(1.0, float(f"{level**2:.12g}"), log=True) if level > 0 else Span(1.0, level)
    farthest = float(np.sign(level)) * max(abs(level), _MOST_DEVIATIONS)
    return Span(0.0, farthest if kind.unit == "deviations" else 1.0)


def _of_factor(setup: Setup[StressSpec], name: str, source: Tabular) -> Iterator[Scanned]:
    block, document, at = setup.spec.factors[name], setup.document, ("factors", name)
    if block.fault is None:
        message = "needs a fault, as in {fault: blank, columns: [a, b], levels: [0, 1]}. Add one."
        raise document.error(at, message)
    defined = define_fault(setup, name, source)
    fault, kind = defined.fault, defined.kind
    if fault.stages != TEST:
        raise document.error(
            at,
            "this fault changes the training rows, and stress tests a single fit. Give it stage: "
            "test, or use `spdoe screen`.",
        )
    with document.at(*at, "levels"):
        levels = [defined.setting.check(level) for level in block.levels]
        start, level = levels[0] if kind.neutral is None else kind.neutral, levels[-1]
        if level == start or not is_plain(level):
            raise InputError("should go from the harmless level to the one to test, as in [0, 1].")
    span = None
    if {type(start), type(level)} <= {int, float}:
        log = min(start, level) > 0 and (block.scale == "log" or kind.unit == "times")
        span = Span(start, level, log, type(start) is type(level) is int)
    columns = truncate_list((source.names[j] for j in defined.aim.columns if block.columns), 4)
    last = Probe(name, name, columns, level, f"“{name}”", f"“{name}” is at", kind.unit, span, True)
    for middle in (x for x in levels if is_plain(x) and x not in (start, level)):
        yield fault, replace(last, name=f"{name} at {middle}", level=middle)
    yield fault, last
