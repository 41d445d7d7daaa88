"""Turn a stress study's file into its scan, finding every mistake before any work starts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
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
from spdoe.inputs.document import Document, as_yaml, is_plain
from spdoe.inputs.names import set_off
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.faults import Defined, aimed, chosen_columns, define_fault, reaches, suitable
from spdoe.robustness.remedies import Planned, read_remedies, remedy_notices
from spdoe.robustness.requirements import Known, data_digest, read_requirements, sizes_that_matter
from spdoe.studies.classifier_block import as_fitted, make_model, settled
from spdoe.studies.data_block import open_source
from spdoe.studies.measure_block import MOST_SEGMENTS, measuring_of
from spdoe.studies.model_tables import read_by
from spdoe.studies.notices import model_notices, outputs_of, table_facts
from spdoe.studies.setup import Setup
from spdoe.studies.spec import given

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
        if not {m.name for m in planned.scoring.measures} <= {
            m.name for m in trial.scoring.measures
        }:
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
    spec, document, folder, out = setup.spec, setup.document, setup.folder, setup.out
    ((label, block),) = spec.classifiers.items()
    source, model = _source_and_model(setup)
    if source.splitting.facts.count > 1:
        message = "stress tests a single fit, and this makes several splits. Use `spdoe screen`."
        raise document.error(["data", "split"], message)
    with document.at("sample"):
        check_memory(source, int(source.class_sizes().sum()), 0, setup.workers.count)
    with document.at("classifiers", label):
        model = settled(model, block, source)

    read, unfaulted = _columns_read(model, source)
    output = outputs_of({label: model}).get(label, "probabilities")
    tested, segmented = source.positions(1)[1], _with_segments(spec, source, read)
    measuring = measuring_of(replace(setup, spec=segmented), source, _MEASURES[output])
    measures = measuring.judging.measures
    with document.at("measures"):
        _check_measures(measures, measuring.scoring, source)
    sizes = sizes_that_matter(spec, measures, document)
    planned = [
        entry for name in spec.factors for entry in of_factor(name, spec, source, document, folder)
    ]
    planned += of_columns(spec, source, read, document)
    if not planned:
        message = "none of these faults applies to a column that the model reads. Name others."
        raise document.error(["faults"], message)
    passes = Passes(Trial(spec.seed, source, model, measuring.scoring), [f for f, _ in planned])
    probes = [
        replace(
            p,
            key=passes.job({i: p.level}).cache_key,
            reaches=not p.named
            or reaches(model, source, [{}, passes.trial({i: p.level}).values], spec.seed),
        )
        for i, (_, p) in enumerate(planned)
    ]
    names = dict.fromkeys([*(p.fault for p in probes), *(p.name for p in probes)])
    scanned = {probe.column for probe in probes}
    untested = (*(source.names[j] for j in sorted(read)), *unfaulted) if spec.faults else ()
    untested = tuple(name for name in untested if name not in scanned)
    known, as_run = Known(measuring, source, [label], names, out, untested), _as_run(spec)
    segments = [(segment, mask[tested]) for segment, mask in measuring.scoring.segments]
    remedies = read_remedies(spec.remedies, {label: model}, source, measuring, document, folder)
    y = source.data.y[tested]
    groups = None if source.data.groups is None else source.data.groups[tested]
    study = StressStudy(
        title=spec.title or f"What breaks {label}?",
        seed=spec.seed,
        label=label,
        model=model.describe(),
        fitted=isinstance(model, FittedModel),
        output=output,
        source=source.name,
        target=source.data.target,
        data=source.describe(),
        classes=source.classes,
        class_rows=tuple(np.bincount(y, None, len(source.classes)).tolist()),
        class_groups=None if groups is None else int(groups_of_rarest(y, groups)),
        class_worth=None if groups is None else rows_of_rarest(y, groups, source.data.X[tested]),
        parts=len(np.unique(source.parts[tested])),
        requirements=read_requirements(spec.require, known, document, folder),
        table=table_facts(source, {label: model}),
        judging=replace(
            measuring.judging, segments=tuple(replace(s, rows=int(m.sum())) for s, m in segments)
        ),
        sizes=sizes or ({measures[0].name: spec.matters_if} if spec.matters_if else {}),
        notices=(
            *model_notices(setup, {label: model}, source),
            *remedy_notices(remedies, {label: model}),
        ),
        unread=tuple(name for j, name in enumerate(source.names) if j not in read),
        untested=untested,
        data_digest=data_digest(source),
        text=as_yaml(as_run),
        path=document.file_with(),
        folder=str(folder.resolve()) if is_plain(as_run) else None,
        clean=passes.job({}).cache_key,
        probes=tuple(probes),
        testable=tuple(_testable(measures, source, tested[mask]) for _, mask in segments),
        remedies=tuple(remedy.info for remedy in remedies),
    )
    return Prepared(study, spec, passes, remedies)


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


def _with_segments(spec: StressSpec, source: Tabular, read: set[int]) -> StressSpec:
    if "segments" in spec.data.model_fields_set:
        return spec
    counts = {
        source.names[j]: len(np.unique(source.data.text(source.names[j])))
        for j, values in source.categories.items()
        if len(values) <= _FEW_VALUES and j in read - source.data.opaque
    }
    ranked = sorted((name for name in counts if counts[name] > 1), key=counts.__getitem__)
    fitting = np.cumsum([counts[name] for name in ranked]) <= MOST_SEGMENTS
    chosen = tuple(name for name, fits in zip(ranked, fitting, strict=True) if fits)
    return spec.model_copy(update={"data": spec.data.model_copy(update={"segments": chosen})})


def _check_measures(measures: Sequence[MeasureInfo], scoring: Scoring, source: Tabular) -> None:
    for measure in (measure for measure in measures if measure.ratio_of):
        raise InputError(f"{measure.name} needs simulated data. Use {measure.ratio_of}.")
    if not is_defined(scoring, source.data.y[source.positions(1)[1]], source.labels):
        raise InputError(
            f"the test rows lack a class, and so do not determine {measures[0].name}. Add rows, or "
            "put another measure first."
        )


def _columns_read(model: Classifier, source: Tabular) -> tuple[set[int], list[str]]:
    """Return the positions of the predictors that the model reads, and its other columns.

    Those others get no fault. They are constant, or name the groups or the times of the rows.
    """
    if (table := model.inputs.table) is None or table.frame is None:
        return set(range(len(source.names))), []
    read = read_by(model, table.frame)
    others = (label for label in table.frame if label in read - set(table.labels.values()))
    return {j for j, label in table.labels.items() if label in read}, list(map(str, others))


def _testable(
    measures: Sequence[MeasureInfo], source: Tabular, rows: np.ndarray
) -> tuple[str, ...]:
    """Return the measures that have enough rows for a standard error, in and outside ``rows``."""
    sides = rows, np.setdiff1d(source.positions(1)[1], rows)
    if any(len(s) < FEWEST_ROWS or len(np.unique(source.parts[s])) < _FEWEST_PARTS for s in sides):
        return ()
    fewest = min(np.unique(source.data.y[side], return_counts=True)[1].min() for side in sides)
    return tuple(m.name for m in measures if m.is_accuracy or fewest >= FEWEST_OF_A_CLASS)


def _as_run(spec: StressSpec) -> dict[str, Any]:
    factors = {name: given(block) for name, block in spec.factors.items()}
    return spec.as_run(
        classifiers={label: block.as_written() for label, block in spec.classifiers.items()},
        faults=spec.faults,
        **({"factors": factors} if factors else {}),
    )


MOST_COLUMNS = 2000
#: For faults measured in standard deviations, a breaking point is sought up to this level, or up to
#: the scanned level if that is higher.
_MOST_DEVIATIONS = 3.0
#: A fault, and its probe, which has no cache key yet.
Scanned = tuple[Fault, Probe]


def of_columns(
    spec: StressSpec, source: Tabular, read: set[int], document: Document
) -> Iterator[Scanned]:
    """Yield each kind of fault for each chosen column that suits it and that the model reads.

    ``read`` holds the positions of the columns that the model reads.
    """
    words = (word for text in spec.columns for word in _column_patterns(text, source))
    with document.at("columns"):
        columns = [j for j in chosen_columns(tuple(words), None, source) if j in read]
        if spec.columns and not columns:
            raise InputError("the model reads none of these columns. Name others.")
        if spec.faults and len(columns) > MOST_COLUMNS:
            raise InputError(
                f"{len(columns):,} columns pass the limit of {MOST_COLUMNS:,}. Name some of them."
            )
    able = {name: set(suitable(KINDS[name], source)) for name in spec.faults}
    for j in columns:
        aim = Aim((j,), {j: source.categories[j]} if j in source.categories else {})
        for name in (name for name in spec.faults if j in able[name]):
            yield _of_column(aimed(KINDS[name], aim, source), source.names[j], spec.faults[name])


def _column_patterns(text: str, source: Tabular) -> list[str]:
    return [text] if text in source.names else [word.strip() for word in text.split(",")]


def _of_column(defined: Defined, column: str, level: float) -> Scanned:
    kind = defined.kind
    words = defined.fault.noun, kind.clause.replace("{}", set_off(column))
    about = f"{kind.name} {column}", kind.name, column, level, *words, kind.unit, _span(kind, level)
    return defined.fault, Probe(*about, named=False)


def _span(kind: Kind, level: float) -> Span:
    if kind.unit == "times":
        return Span(1.0, float(f"{level**2:.12g}"), log=True) if level > 0 else Span(1.0, level)
    farthest = float(np.sign(level)) * max(abs(level), _MOST_DEVIATIONS)
    return Span(0.0, farthest if kind.unit == "deviations" else 1.0)


def of_factor(
    name: str, spec: StressSpec, source: Tabular, document: Document, folder: Path
) -> Iterator[Scanned]:
    block, at = spec.factors[name], ("factors", name)
    if block.fault is None:
        message = "needs a fault, as in {fault: blank, columns: [a, b], levels: [0, 1]}. Add one."
        raise document.error(at, message)
    defined = define_fault(block, source, spec.data.positive, document, folder, *at)
    if defined.fault.stages != TEST:
        raise document.error(
            at,
            "this fault changes the training rows, and stress tests a single fit. Give it stage: "
            "test, or use `spdoe screen`.",
        )
    with document.at(*at, "levels"):
        levels = [defined.setting.check(level) for level in block.levels]
        start, level = (
            levels[0] if defined.kind.neutral is None else defined.kind.neutral,
            levels[-1],
        )
        if level == start or not is_plain(level):
            raise InputError("should go from the harmless level to the one to test, as in [0, 1].")
    span = None
    if {type(start), type(level)} <= {int, float}:
        log = min(start, level) > 0 and (block.scale == "log" or defined.kind.unit == "times")
        span = Span(start, level, log, type(start) is type(level) is int)
    columns = (
        truncate_list((source.names[j] for j in defined.aim.columns), 4) if block.columns else ""
    )
    words = f"“{name}”", f"“{name}” is at"
    last = Probe(name, name, columns, level, *words, defined.kind.unit, span, named=True)
    for middle in (x for x in levels if is_plain(x) and x not in (start, level)):
        yield defined.fault, replace(last, name=f"{name} at {middle}", level=middle)
    yield defined.fault, last
