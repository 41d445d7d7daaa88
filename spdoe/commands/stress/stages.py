"""The stages of a stress study, each planned from the results of the earlier ones.

The plans depend only on the stored runs. So a study that is run again makes the same plans, and
resumes where it was interrupted.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spdoe.analysis import group_screening
from spdoe.analysis.breaking import MOST_ROUNDS
from spdoe.analysis.group_screening import Columns
from spdoe.commands.stress import gates
from spdoe.commands.stress.alarms import find_limits
from spdoe.commands.stress.fit import NATURE, nature_job
from spdoe.commands.stress.prepare import Prepared
from spdoe.commands.stress.runs import Readings
from spdoe.commands.stress.scan import Passes
from spdoe.commands.stress.study import MOST_OF_A_COLUMN, Joint, Rival, StressStudy
from spdoe.design.fractions import smallest_plan
from spdoe.errors import InputError
from spdoe.execution.jobs import Job
from spdoe.execution.runner import Rounds
from spdoe.execution.store import open_store
from spdoe.steps import Session

#: The search for pairs uses one fault per column. It prefers these kinds, in this order, and skips
#: any under which the model raises an error.
_PAIR_FAULTS = ("blank", "stuck", "shuffle")
#: The loss assigned to a run in which the model raises an error, so that the search also finds
#: pairs that cause errors.
_FAILURE_LOSS = 1e12
_MOST_CROSSED, _PASSES_PER_CURVE = 5, 14
#: On a large table, the rows that the search for pairs takes, and those that the confirmation of a
#: pair, the crossed faults and the bisections take.
_SEARCHED_ROWS, FOLLOW_UP_ROWS = 2500, 6000


def usual_passes(prepared: Prepared) -> dict[str, int]:
    """Return about how many passes over the rows each stage takes."""
    spec, study = prepared.spec, prepared.study
    worst = min(spec.worst, len(study.probes))
    columns = len({probe.column for probe in study.probes if not probe.named})
    bisected = round(worst * np.mean([probe.span is not None for probe in study.probes]) + 0.49)
    return {
        "the scan": (2 + len(study.probes)) * (1 + len(prepared.others)),
        "pairs": columns + group_screening.usual_runs(columns) if spec.pairs else 0,
        "crossed faults": 2 ** min(worst, 4) - 1 if worst > 1 else 0,
        "breaking points": bisected * _PASSES_PER_CURVE if spec.breaking_points else 0,
        "segments": 1 + worst if study.judging.segments else 0,
        "remedies": 2 * (1 + worst) * len(study.remedies),
    }


class Stages:
    def __init__(self, prepared: Prepared, session: Session) -> None:
        self._prepared, self._session = prepared, session
        self._by_model = {prepared.study.label: prepared.passes} | prepared.others
        self.readings = Readings(prepared.study, session.store)
        self._rounds = Rounds(1, session.store, session.workers, session.progress)

    @property
    def study(self) -> StressStudy:
        return self.readings.study

    @property
    def _passes(self) -> Passes:
        return self._by_model[self.study.label]

    def run(self) -> Readings:
        ahead = list(usual_passes(self._prepared).values())
        stages = self._scan, self._pairs, self._crossed, self._curves, self._segments
        for number, stage in enumerate((*stages, self._remedies)):
            self._expected = len(self._rounds.made) + sum(ahead[number:])
            stage()
        self._expected = 0
        self._make([], limits=find_limits(self.readings, self._passes), finished=True)
        return self.readings

    def _make(self, jobs: Iterable[Job], **planned: Any) -> None:
        """Update the study with the ``planned`` fields, save it in the store, and run the jobs."""
        self.readings.study = replace(self.study, passes=len(self._rounds.made), **planned)
        if self._session.out is not None:
            self._session.store.describe("stress", self.study.kept_in(self._session.out).to_json())
        self._rounds.run(jobs, self._expected)

    def _together(self, probes: Iterable[int], **options: Any) -> Job:
        return self._passes.job({i: self.study.probes[i].level for i in probes}, **options)

    def _scan(self) -> None:
        """Test every probe until its verdict is clear, and the decisive ones on all rows."""
        study, readings = self.study, self.readings
        self._begin()
        limits = {measure.name: readings.sizes[measure.name] for measure in study.deciders}
        self._test(range(len(study.probes)), limits=limits)
        self._make([], twins=readings.twins())
        while True:
            worst = self._worst()
            doubtful = set(worst).union(*(gates.in_doubt(readings, r) for r in study.requirements))
            probes, every = self.study.probes, study.rows.every
            if not (partly := [i for i in doubtful if readings.rows(probes[i].key) < every]):
                break
            self._test(sorted(partly))
        self._make([], worst=worst)

    def _begin(self) -> None:
        """Find what each model's answers depend on, make its clean run, and fetch the baselines."""
        study, readings, rivals = self.study, self.readings, self._baselines()
        checks = {label: nature_job(passes.trial({})) for label, passes in self._by_model.items()}
        self._make(checks.values(), nature_key=checks[study.label].cache_key)
        for label, job in checks.items():
            if failure := readings.failure(job.cache_key):
                raise InputError(f"{label} fails on the clean rows already: {failure}")
            nature = readings.seen[job.cache_key].measures[NATURE]
            self._by_model[label] = replace(self._by_model[label], nature=nature)
        cleans = {label: passes.job({}) for label, passes in self._by_model.items()}
        rivals |= {k: Rival(job.cache_key) for k, job in cleans.items() if k != study.label}
        clean = cleans[study.label].cache_key
        self._make(cleans.values(), clean=clean, nature=self._passes.nature, rivals=rivals)
        for label, job in cleans.items():
            if np.isnan(readings.value(job.cache_key, study.lead.name)):
                cause = readings.failure(job.cache_key) or f"{study.lead.name} has no value."
                raise InputError(f"{label} fails on the clean rows already: {cause}")

    def _baselines(self) -> dict[str, Rival]:
        """Copy into the store the runs that each baseline made of this study's faults."""
        rivals, wanted = {}, {repr(probe.identity) for probe in self.study.probes}
        for name, folder in self._prepared.baselines.items():
            with open_store(folder, write=False) as store:
                kind, description = store.study()
                if kind != "stress":
                    raise InputError(f"{folder} has no scan to compare with. Name one of stress.")
                earlier = StressStudy.from_json(description)
                # A scan without deciding measures tested each fault at only one share.
                probes = earlier.probes if earlier.deciding else ()
                keys = {probe.name: probe.key for probe in probes if repr(probe.identity) in wanted}
                self._session.store.adopt(store, [earlier.clean, *keys.values()], ())
                rivals[name] = Rival(earlier.clean, keys)
        return rivals

    def _test(self, positions: Iterable[int], **options: Any) -> None:
        """Test some probes at every share of the rows, and the other model on the same rows."""
        jobs = {i: self._passes.curve(i, **options) for i in positions}
        probes = list(self.study.probes)
        for i, job in jobs.items():
            probes[i] = replace(probes[i], key=job.cache_key)
        self._make(jobs.values(), probes=tuple(probes))
        if (label := self.study.against) is not None:
            rival, passes = self.study.rivals[label], self._by_model[label]
            jobs = {i: passes.curve(i, most=self.readings.rows(probes[i].key)) for i in jobs}
            keys = rival.keys | {probes[i].name: job.cache_key for i, job in jobs.items()}
            self._make(jobs.values(), rivals=self.study.rivals | {label: Rival(rival.clean, keys)})

    def _worst(self) -> tuple[int, ...]:
        """Return the factors, and the scanned faults that are worst and do noticeable harm."""
        probes, twins, ranked = self.study.probes, self.study.twins, self.readings.ranked()
        worst, taken = list[int](), Counter[str]()

        def rank(i: int) -> tuple[float, float]:
            # Of many like faults, some look worst by chance on few rows. They must be clearly so.
            partly = self.readings.rows(probes[i].key) < self.study.rows.every
            share, tolerated = ranked[i].rank[0], ranked[i].tolerated
            sure = np.fmin(tolerated.high, 1) if partly and tolerated and share <= 1 else share
            return sure, ranked[i].rank[1]

        for i in sorted(ranked, key=rank):
            harm = ranked[i]
            if not (probes[i].named or i in twins):
                taken[column := probes[i].column] += 1
                matters = harm.severity >= 0.5 or harm.is_clear(len(probes))
                worst += [i] if matters and taken[column] <= MOST_OF_A_COLUMN else []
                if len(worst) == self._prepared.spec.worst:
                    break
        return tuple(
            i for i in ranked if i in worst or (probes[i].named and not probes[i].is_middle)
        )

    def _loss(self, key: str) -> float:
        if self.readings.failure(key):
            return _FAILURE_LOSS
        lead = self.study.lead
        clean, value = (self.readings.value(run, lead.name) for run in (self.study.clean, key))
        return lead.sign * (clean - value)

    def _pairs(self) -> None:
        probes, by_column = self.study.probes, dict[str, int]()
        order = {name: rank for rank, name in enumerate(_PAIR_FAULTS)}
        for i in sorted(range(len(probes)), key=lambda i: order.get(probes[i].fault, len(order))):
            if not (probes[i].named or self.readings.failure(probes[i].key)):
                by_column.setdefault(probes[i].column, i)
        if len(by_column) < 2 or not self._prepared.spec.pairs:
            return

        def losses(sets: list[Columns]) -> Mapping[Columns, float]:
            jobs = {s: self._together(s, half="search", most=_SEARCHED_ROWS) for s in sets}
            self._make(jobs.values(), pair_runs=self.study.pair_runs + len(jobs))
            return {columns: self._loss(job.cache_key) for columns, job in jobs.items()}

        alone = losses([(i,) for i in sorted(by_column.values())])
        by_probe = {i: loss for (i,), loss in alone.items()}
        jobs, candidates = [], []
        for pair in group_screening.search(by_probe, losses, self.readings.limit):
            sets = pair, pair[:1], pair[1:]
            jobs += (runs := [self._together(s, half="confirm", most=FOLLOW_UP_ROWS) for s in sets])
            both, *singles = (job.cache_key for job in runs)
            candidates.append(Joint(pair, both, tuple(singles)))
        self._make(jobs, paired=tuple(by_probe), candidates=tuple(candidates))

    def _crossed(self) -> None:
        """Run the worst faults in a factorial plan.

        Only each column's worst fault is used, since two in one column would overwrite each other.
        """
        chosen, taken = list[int](), set[object]()
        for i in self.study.worst:
            scanned = self._passes.scanned[i]
            places = set(scanned.columns or [scanned.probe.column or scanned.probe.name])
            if taken.isdisjoint(places) and len(chosen) < _MOST_CROSSED:
                chosen.append(i)
                taken |= places
        if len(chosen) < 2:
            return
        name, plan = smallest_plan(len(chosen))
        runs = [tuple(np.array(chosen)[row > 0].tolist()) for row in plan.to_numpy()]
        jobs = {run: self._together(run, most=FOLLOW_UP_ROWS) for run in (*runs, tuple(chosen))}
        crossed = tuple(Joint(run, job.cache_key) for run, job in jobs.items())
        self._make(jobs.values(), crossed=crossed, crossed_plan=name)

    def _curves(self) -> None:
        probes, job_at = self.study.probes, partial(self._passes.job, most=FOLLOW_UP_ROWS)
        wanted = {
            i: [span.start, *span.first_levels([probes[i].level])]
            for i in self.study.worst
            if (span := probes[i].span) and self._prepared.spec.breaking_points
        }
        for _ in range(MOST_ROUNDS):
            jobs = {(i, x): job_at({i: x}) for i, levels in wanted.items() for x in levels}
            curves = dict(self.study.curves)
            for (i, level), job in jobs.items():
                curves[i] = (*curves.get(i, ()), (level, job.cache_key))
            self._make(jobs.values(), curves=curves)
            found = {i: self.readings.bisected(probes[i], at) for i, at in curves.items()}
            wanted = {i: breaking.curve.next_levels() for i, breaking in found.items()}
            if not any(wanted.values()):
                break

    def _clean_and_worst(self) -> dict[int, dict[int, Any]]:
        return {-1: {}} | {i: {i: self.study.probes[i].level} for i in self.study.worst}

    def _segments(self) -> None:
        if self.study.worst and self.study.judging.segments:
            jobs = {i: self._passes.by_segment(at) for i, at in self._clean_and_worst().items()}
            self._make(jobs.values(), by_segment={i: job.cache_key for i, job in jobs.items()})

    def _remedies(self) -> None:
        passes, levels = self._passes, self._clean_and_worst()
        probes = self.study.probes
        fatal = [i for i, probe in enumerate(probes) if self.readings.failure(probe.key)]
        levels |= {i: {i: probes[i].level} for i in fatal[: self._prepared.spec.worst]}
        jobs, keys = [], {}
        for planned in self._prepared.against_worst(self.study).remedies:
            pairs = {i: passes.pair(run_levels, planned) for i, run_levels in levels.items()}
            jobs += [job for pair in pairs.values() for job in pair]
            keys[planned.info.name] = {i: (a.cache_key, b.cache_key) for i, (a, b) in pairs.items()}
        self._make(jobs, remedied=keys)
