"""Run `stress` in stages, each planned from the results of the earlier ones, and open its folder.

The plans depend only on the stored runs. So a study that is run again makes the same plans, and
resumes where it was interrupted.
"""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spdoe.analysis import group_screening
from spdoe.analysis.breaking import MOST_ROUNDS
from spdoe.analysis.group_screening import Columns
from spdoe.analysis.inference import LEVEL
from spdoe.commands.stress.analysis import collect
from spdoe.commands.stress.fit import SEARCH
from spdoe.commands.stress.prepare import Prepared, prepare
from spdoe.commands.stress.report.summary import preview
from spdoe.commands.stress.result import StressResult
from spdoe.commands.stress.runs import Readings
from spdoe.commands.stress.spec import StressSpec
from spdoe.commands.stress.study import MOST_OF_A_COLUMN, Joint, StressStudy
from spdoe.design.fractions import smallest_plan
from spdoe.errors import InputError
from spdoe.estimators.registry import BUILT_IN
from spdoe.evaluation.models.formats import LOADERS, names_a_model
from spdoe.execution.forecast import Portion, forecast
from spdoe.execution.jobs import Job
from spdoe.execution.runner import Rounds
from spdoe.execution.store import Store
from spdoe.inputs.document import Document
from spdoe.robustness.requirements import CleanValues
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup, is_study, study_of
from spdoe.studies.spec import by_label

#: The search for pairs uses one fault per column. It prefers these kinds, in this order, and skips
#: any under which the model raises an error.
_PAIR_FAULTS = ("blank", "stuck", "shuffle")
#: The loss assigned to a run in which the model raises an error, so that the search also finds
#: pairs that cause errors.
_FAILURE_LOSS = 1e12
_MOST_CROSSED, _PASSES_PER_CURVE = 5, 14


def read(model: Any, table: Any, target: Any, classes: Any) -> Document:
    """Build the study from a study file alone, or from a model and a table."""
    if is_study(model) != (table is None):
        raise InputError(
            "stress takes a model and a table, as in `spdoe stress prod.pkl holdout.csv --target "
            "late`, or else a study file alone."
        )
    suffix = Path(table).suffix.casefold() if isinstance(table, str | PathLike) else None
    if suffix in LOADERS.keys() - {".txt"}:
        raise InputError("The model comes first, and the table second. Swap the two.")
    if is_study(table):
        raise InputError("The second argument should be a table. Give a study file alone.")
    if table is None and classes is not None:
        raise InputError("With a study file, classes belongs under the model in that file.")
    document = study_of(model if table is None else table, target, needs_target=False)
    if table is None:
        return document
    block = _classifiers_block(model, classes)
    return replace(document, data=document.data | {"classifiers": block})


def _classifiers_block(model: Any, classes: Any) -> dict[str, Any]:
    """Return the ``classifiers`` block for a model, a file or a name."""
    if isinstance(model, str | PathLike):
        model, label = str(model), Path(model).stem
        exists = os.path.isfile(model) or (os.path.isdir(model) and model not in BUILT_IN)
        fitted = names_a_model(model) or (exists and not model.endswith(".py"))
    else:
        label = getattr(model, "__name__", type(model).__name__)
        fitted = not (callable(model) or hasattr(model, "fit"))
    if isinstance(classes, str):
        classes = classes.split(",")
    renamed = {} if classes is None else {"classes": list(classes)}
    if fitted:
        return {label: {"fitted": model} | renamed}
    return {label: {"class": model} | renamed for label in by_label([model])}


def run(prepared: Prepared, session: Session) -> StressResult:
    return StressResult(collect(Stages(prepared, session).run(), session.store))


def dry_run(prepared: Prepared, setup: Setup[StressSpec]) -> Iterable[str]:
    scan, passes = prepared.scan(), usual_passes(prepared)
    portion = Portion(prepared.study.label, scan, 1, [scan[:2]], sum(passes.values()) - len(scan))
    return preview(prepared.study, passes, forecast([portion], [setup.out], setup.workers.count))


def load(description: str, store: Store, folder: Path) -> StressResult:
    return StressResult(collect(StressStudy.from_json(description).found_in(folder), store))


def clean_values(description: str, store: Store) -> CleanValues:
    """Return what a later study needs to take this one as its baseline."""
    readings = Readings(study := StressStudy.from_json(description), store)
    return CleanValues(study, study.judging.measures, {study.label: readings.clean_value})


def usual_passes(prepared: Prepared) -> dict[str, int]:
    """Return about how many passes over the rows each stage takes."""
    spec, study = prepared.spec, prepared.study
    worst = min(spec.worst, len(study.probes))
    columns = len({probe.column for probe in study.probes if not probe.named})
    return {
        "the scan": 1 + len(study.probes),
        "pairs": group_screening.usual_runs(columns) if spec.pairs else 0,
        "crossed faults": 2 ** min(worst, 4) - 1 - min(worst, 4),
        "breaking points": worst * _PASSES_PER_CURVE if spec.breaking_points else 0,
        "segments": 1 + worst if study.judging.segments else 0,
        "remedies": (1 + worst) * len(study.remedies),
    }


class Stages:
    def __init__(self, prepared: Prepared, session: Session) -> None:
        self.study, self._prepared, self._job = prepared.study, prepared, prepared.passes.job
        self._session, self._readings = session, Readings(prepared.study, session.store)
        self._rounds = Rounds(1, session.store, session.workers, session.progress)

    def run(self) -> StressStudy:
        ahead = list(usual_passes(self._prepared).values())
        stages = self._scan, self._pairs, self._crossed, self._curves, self._segments
        for number, stage in enumerate((*stages, self._remedies)):
            self._expected = len(self._rounds.made) + sum(ahead[number:])
            if ahead[number]:
                stage()
        self._expected = 0
        self._make([], finished=True)
        return self.study

    def _make(self, jobs: Iterable[Job], **planned: Any) -> None:
        """Update the study with the ``planned`` fields, save it in the store, and run the jobs."""
        self.study = replace(self.study, passes=len(self._rounds.made), **planned)
        self._session.store.describe("stress", self.study.kept_in(self._session.out).to_json())
        self._rounds.run(jobs, self._expected)

    def _together(self, probes: Iterable[int]) -> Job:
        return self._job({i: self.study.probes[i].level for i in probes})

    def _scan(self) -> None:
        clean, *others = self._prepared.scan()
        study, readings = self.study, self._readings
        self._make([clean])
        if np.isnan(readings.value(study.clean, study.lead.name)):
            cause = readings.failure(study.clean) or f"{study.lead.name} has no value."
            raise InputError(f"{study.label} fails on the clean rows already: {cause}")
        self._make(others)
        changes, adjusted = readings.scanned(study.lead.name)
        harm = {
            i: -study.lead.sign * c.value
            for i, c in enumerate(changes)
            if c and not study.probes[i].is_middle
        }
        named = [i for i in harm if study.probes[i].named]
        worst, taken = list[int](), Counter[str]()
        for i in sorted(harm.keys() - named, key=lambda i: (-harm[i], i)):
            taken[column := study.probes[i].column] += 1
            clear = harm[i] > 0 and adjusted[i] < LEVEL
            if taken[column] <= MOST_OF_A_COLUMN and (clear or harm[i] >= readings.limit / 2):
                worst.append(i)
        chosen = sorted([*worst[: self._prepared.spec.worst], *named], key=lambda i: -harm[i])
        self._make([], worst=tuple(chosen))

    def _search_loss(self, key: str) -> float:
        if self._readings.failure(key):
            return _FAILURE_LOSS
        clean, value = (self._readings.value(run, SEARCH) for run in (self.study.clean, key))
        return self.study.lead.sign * (clean - value)

    def _pairs(self) -> None:
        probes, by_column = self.study.probes, dict[str, int]()
        order = {name: rank for rank, name in enumerate(_PAIR_FAULTS)}
        for i in sorted(range(len(probes)), key=lambda i: order.get(probes[i].fault, len(order))):
            if not probes[i].named and self._search_loss(probes[i].key) < _FAILURE_LOSS:
                by_column.setdefault(probes[i].column, i)
        if len(by_column) < 2:
            return

        def losses(sets: list[Columns]) -> Mapping[Columns, float]:
            jobs = {columns: self._together(columns) for columns in sets}
            self._make(jobs.values(), pair_runs=self.study.pair_runs + len(jobs))
            return {columns: self._search_loss(job.cache_key) for columns, job in jobs.items()}

        alone = {i: self._search_loss(probes[i].key) for i in sorted(by_column.values())}
        pairs = group_screening.search(alone, losses, self._readings.limit)
        candidates = tuple(Joint(pair, self._together(pair).cache_key) for pair in pairs)
        self._make([], paired=tuple(alone), candidates=candidates)

    def _crossed(self) -> None:
        """Run the worst faults in a factorial plan.

        Only each column's worst fault is used, since two in one column would overwrite each other.
        """
        probes = self.study.probes
        first = {probes[i].column or probes[i].name: i for i in reversed(self.study.worst)}
        chosen = [i for i in self.study.worst if i in first.values()][:_MOST_CROSSED]
        if len(chosen) < 2:
            return
        name, plan = smallest_plan(len(chosen))
        runs = [tuple(np.array(chosen)[row > 0].tolist()) for row in plan.to_numpy()]
        jobs = {run: self._together(run) for run in (*runs, tuple(chosen))}
        crossed = tuple(Joint(run, job.cache_key) for run, job in jobs.items())
        self._make(jobs.values(), crossed=crossed, crossed_plan=name)

    def _curves(self) -> None:
        probes = self.study.probes
        wanted = {
            i: [span.start, *span.first_levels([probes[i].level])]
            for i in self.study.worst
            if (span := probes[i].span)
        }
        for _ in range(MOST_ROUNDS):
            jobs = {(i, x): self._job({i: x}) for i, levels in wanted.items() for x in levels}
            curves = dict(self.study.curves)
            for (i, level), job in jobs.items():
                curves[i] = (*curves.get(i, ()), (level, job.cache_key))
            self._make(jobs.values(), curves=curves)
            found = {i: self._readings.breaking(probes[i], at) for i, at in curves.items()}
            wanted = {i: breaking.curve.next_levels() for i, breaking in found.items()}
            if not any(wanted.values()):
                break

    def _clean_and_worst(self) -> dict[int, dict[int, Any]]:
        return {-1: {}} | {i: {i: self.study.probes[i].level} for i in self.study.worst}

    def _segments(self) -> None:
        jobs = {i: self._job(at, by_segment=True) for i, at in self._clean_and_worst().items()}
        if self.study.worst:
            self._make(jobs.values(), by_segment={i: job.cache_key for i, job in jobs.items()})

    def _remedies(self) -> None:
        passes, levels = self._prepared.passes, self._clean_and_worst()
        faulty, probes = [passes.trial(at).values for at in levels.values()], self.study.probes
        fatal = [i for i, probe in enumerate(probes) if self._readings.failure(probe.key)]
        levels |= {i: {i: probes[i].level} for i in fatal[: self._prepared.spec.worst]}
        jobs, keys = [], {}
        for planned in (p.against(faulty, passes.clean.source) for p in self._prepared.remedies):
            pairs = {i: passes.pair(run_levels, planned) for i, run_levels in levels.items()}
            jobs += [job for pair in pairs.values() for job in pair]
            keys[planned.info.name] = {i: (a.cache_key, b.cache_key) for i, (a, b) in pairs.items()}
        self._make(jobs, remedied=keys)


STEPS = Steps(prepare, run, load, dry_run, read)
