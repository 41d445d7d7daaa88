"""Read a stress study's runs from the store, and make its tables."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.group_screening import is_pair
from spdoe.analysis.inference import LEVEL, Estimate, holm
from spdoe.analysis.rates import Bounded
from spdoe.commands.stress.fit import CONFIRM, TRACE
from spdoe.commands.stress.runs import Readings, as_estimate
from spdoe.commands.stress.study import StressStudy
from spdoe.design.terms import model_matrix
from spdoe.evaluation.scoring import in_segment
from spdoe.execution.store import Environment, Store
from spdoe.robustness.remedies import CLEAN, OVERALL, REJECTED, Gain, Remedied, adjusted
from spdoe.robustness.requirements import (
    ANY,
    UNREACHED,
    Outcome,
    Reading,
    Requirement,
    against_baseline,
    decide,
)
from spdoe.robustness.runs import Breaking, segment_row, segments_frame

_ENDS = ("ci_low", "ci_high")
_SCAN = (
    "column", "fault", "level", "measure", "change", *_ENDS, "p_adjusted", "ci_low_adjusted",
    "ci_high_adjusted", "value", "factor", "status", "message",
)  # fmt: skip
_PAIRS = (
    "first", "second", "measure", "change", "excess", *_ENDS, "p_adjusted", "first_alone",
    "second_alone", "first_fault", "second_fault", "message", "confirmed",
)  # fmt: skip
_CROSSED = ("faults", "measure", "value", "change", *_ENDS, "message")
_INTERACTIONS = ("first", "second", "measure", "interaction", *_ENDS, "p_adjusted")


@dataclass(frozen=True)
class Stressed:
    study: StressStudy
    #: By measure: its value on clean data, and the size of a change that matters.
    clean: dict[str, Bounded]
    sizes: dict[str, float]
    #: The scan's results, indexed by the probe's position.
    scan: pd.DataFrame
    #: Every pair that the search proposed, confirmed or not.
    pairs: pd.DataFrame
    crossed: pd.DataFrame
    interactions: pd.DataFrame
    breaking: dict[int, Breaking]
    segments: pd.DataFrame
    outcomes: list[Outcome]
    #: The commonest warning of the model, if it gave any.
    warning: str
    environments: list[Environment]
    remedies: Remedied

    @property
    def limit(self) -> float:
        return self.sizes[self.study.lead.name]

    @property
    def leading(self) -> pd.DataFrame:
        """The scan in the leading measure, the most harmful fault first."""
        return self.scan[self.scan.measure == self.study.lead.name]


def collect(study: StressStudy, store: Store) -> Stressed:
    readings, measures = Readings(study, store), {m.name: m for m in study.judging.measures}
    clean = {
        name: study.rows.bounded(measure, value)
        for name, measure in measures.items()
        if (value := readings.level(study.clean, name))
    }
    breaking = {}
    for i, points in study.curves.items():
        probe, start = study.probes[i], readings.value(points[0][1], study.lead.name)
        curve = readings.curve(i, points)
        breaking[i] = Breaking(
            study.label, probe.name, study.lead, start, curve, probe.unit, probe.noun
        )
    outcomes = [
        decide(
            requirement,
            measures[requirement.measure],
            _requirement_readings(requirement, readings),
            study.rows,
        )
        for requirement in study.requirements
    ]
    tables = _scan(readings), _pairs(readings), _crossed(readings), _interactions(readings)
    segments, remedies, records = _segments(readings), remedied(readings), readings.seen.values()
    warned = pd.Series([r.message for r in records if r.status == "ok" and r.message], dtype=object)
    return Stressed(
        study, clean, readings.sizes, *tables, breaking, segments, outcomes,
        next(iter(warned.mode()), ""), store.environments({r.environment for r in records}),
        remedies,
    )  # fmt: skip


def _with_ends(estimate: Estimate | None) -> tuple[float, float, float]:
    return (estimate.value, estimate.low, estimate.high) if estimate else (np.nan,) * 3


def _worst_first(rows: pd.DataFrame, column: str, sign: int) -> pd.DataFrame:
    return rows.sort_values(column, ascending=sign > 0, kind="stable")


def _scan(readings: Readings) -> pd.DataFrame:
    study, tables = readings.study, []
    for measure in study.judging.measures:
        changes, adjusted = readings.scanned(measure.name)
        tests, rows = sum(change is not None for change in changes), []
        for probe, change, p in zip(study.probes, changes, adjusted, strict=True):
            record, wide = readings.record(probe.key), change and change.among(tests)
            about = probe.column, probe.fault, probe.level, measure.name
            state = (record.status, record.message) if record else ("unfinished", "")
            value = readings.value(probe.key, measure.name)
            rows.append(
                (*about, *_with_ends(change), p, *_with_ends(wide)[1:], value, probe.name, *state)
            )
        tables.append(_worst_first(pd.DataFrame(rows, columns=_SCAN), "change", measure.sign))
    return pd.concat(tables)


def _pairs(readings: Readings) -> pd.DataFrame:
    """Return the table of proposed pairs, computed on the rows that the search did not use."""
    study, lead, rows = readings.study, readings.study.lead, []
    for pair in study.candidates:
        probes = [study.probes[i] for i in pair.probes]
        weights = (1, pair.key), (1, study.clean), *((-1, probe.key) for probe in probes)
        excess = readings.estimate((weight, key, CONFIRM) for weight, key in weights)
        together, *alone = (
            _with_ends(readings.change(key, CONFIRM))[0]
            for key in (pair.key, *(probe.key for probe in probes))
        )
        numbers = together, *_with_ends(excess), excess.p if excess else np.nan, *alone
        faults = *(probe.fault for probe in probes), readings.failure(pair.key)
        rows.append((*(probe.column for probe in probes), lead.name, *numbers, *faults, False))
    table = pd.DataFrame(rows, columns=_PAIRS)
    table["p_adjusted"] = holm(table.p_adjusted.to_numpy(float))
    table["confirmed"] = np.array([
        bool(row.message) or (
            row.p_adjusted < LEVEL
            and is_pair(-lead.sign * row.change, -lead.sign * row.excess, readings.limit)
        )
        for row in table.itertuples()
    ], bool)  # fmt: skip
    return _worst_first(table, "excess", lead.sign).reset_index(drop=True)


def _crossed(readings: Readings) -> pd.DataFrame:
    """Return the table of combined faults.

    The intervals are simultaneous, because the worst combination is picked from the same test rows.
    """
    study, lead, rows = readings.study, readings.study.lead, []
    for run in (run for run in study.crossed if run.probes):
        change = readings.change(run.key, lead.name)
        names = " + ".join(study.probes[i].name for i in run.probes)
        ends = _with_ends(change and change.among(len(study.crossed)))
        value = readings.value(run.key, lead.name)
        rows.append((names, lead.name, value, *ends, readings.failure(run.key)))
    table = pd.DataFrame(rows, [i for i, run in enumerate(study.crossed) if run.probes], _CROSSED)
    return _worst_first(table, "change", lead.sign)


def _interactions(readings: Readings) -> pd.DataFrame:
    """Return the table of two-fault interactions.

    An interaction is the joint change of two faults minus the sum of their separate changes,
    averaged over the other faults.
    """
    study, lead = readings.study, readings.study.lead
    probes = max((run.probes for run in study.crossed), key=len, default=())
    pairs = list(combinations(range(len(probes)), 2))
    coded = np.array([[1.0 if i in run.probes else -1.0 for i in probes] for run in study.crossed])
    rows: list[tuple[Any, ...]] = []
    if pairs:
        terms = [*((i,) for i in range(len(probes))), *pairs]
        weights = 4 * np.linalg.pinv(model_matrix(coded, terms))[-len(pairs) :]
        for pair, pair_weights in zip(pairs, weights, strict=True):
            runs = zip(pair_weights, study.crossed, strict=True)
            if joint := readings.estimate((weight, run.key, lead.name) for weight, run in runs):
                names = (study.probes[probes[i]].name for i in pair)
                rows.append((*names, lead.name, *_with_ends(joint), joint.p))
    table = pd.DataFrame(rows, columns=_INTERACTIONS)
    table["p_adjusted"] = holm(table.p_adjusted.to_numpy(float))
    return _worst_first(table, "interaction", lead.sign).reset_index(drop=True)


def _segments(readings: Readings) -> pd.DataFrame:
    study, rows = readings.study, []
    runs = dict(study.by_segment)
    clean = runs.pop(-1, "")
    for measure in (m.name for m in study.judging.measures if m.reads != "scaled"):
        for number, segment in enumerate(study.judging.segments):
            sides = [in_segment(measure, number, inside=inside) for inside in (True, False)]
            for i, key in runs.items():
                change, elsewhere = (readings.change(key, side, clean) for side in sides)
                gap = readings.estimate(
                    (run_sign * side_sign, run, side)
                    for run_sign, run in ((1, key), (-1, clean))
                    for side_sign, side in zip((1, -1), sides, strict=True)
                )
                if measure not in study.testable[number]:
                    change, gap = change and Estimate(change.value, np.nan, 0), None
                about = study.label, segment, study.probes[i].name, measure
                rows.append(
                    segment_row(*about, change, elsewhere, gap, readings.level(clean, sides[0]))
                )
    return segments_frame(rows)


def _requirement_readings(requirement: Requirement, readings: Readings) -> Iterator[Reading]:
    study, label, measure = readings.study, readings.study.label, requirement.measure

    def reading(key: str, condition: str = "") -> Reading:
        if failure := readings.failure(key):
            return Reading(label, condition, lacking=f"it fails with “{failure}”")
        if readings.record(key) is None:
            return Reading(label, condition, lacking="the study is unfinished")
        same = readings.value(key, TRACE) == readings.value(study.clean, TRACE)
        return Reading(
            label, condition, readings.level(key, measure), readings.change(key, measure), same
        )

    if requirement.baseline is not None:
        now = readings.clean_value(measure)
        yield against_baseline(label, requirement.earlier[label], now, as_estimate)
    elif requirement.under is None:
        yield reading(study.clean)
    for probe in study.probes:
        condition = f"{probe.noun} at {probe.level}" if probe.named else probe.noun
        if probe.reaches and requirement.under in (ANY, probe.name, probe.fault):
            yield reading(probe.key, condition)
        elif requirement.under in (probe.name, probe.fault) and not probe.is_middle:
            yield Reading(label, condition, lacking=UNREACHED)


def remedied(readings: Readings) -> Remedied:
    study = readings.study
    summary = Remedied(study.remedies, adjusted(_gains(readings)))
    failures = {}
    for name, runs in study.remedied.items():
        if reasons := [
            r for a, b in runs.values() if (r := readings.failure(b)) and not readings.failure(a)
        ]:
            failures[study.label, name] = len(reasons), reasons[0]
    judge = summary.judge(study.lead)
    if (best := summary.best(study.label, judge)) is None:
        return replace(summary, failures=failures)

    def is_rival(other: Gain) -> bool:
        pairs = (
            (study.remedied[other.remedy][i][1], study.remedied[best.remedy][i][1])
            for i in study.worst
        )
        lead = _mean_change(readings, pairs, judge.name)
        return other.benefit > 0 and not (lead and lead.times(judge.sign).low > 0)

    others = (g for g in summary.repairs(study.label, judge) if g.condition == OVERALL)
    rivals = [other.remedy for other in others if other is not best and is_rival(other)]
    return replace(summary, rivals={study.label: rivals}, failures=failures)


def _mean_change(
    readings: Readings, pairs: Iterable[tuple[str, str]], measure: str
) -> Estimate | None:
    """Return the mean change from the first run of each pair to the second."""
    both = [(sign, key) for pair in pairs for sign, key in zip((-2, 2), pair, strict=True)]
    return readings.estimate((s / len(both), key, measure) for s, key in both) if both else None


def _gains(readings: Readings) -> Iterator[Gain]:
    study = readings.study
    for remedy in (remedy for remedy in study.remedies if remedy.name in study.remedied):
        runs = study.remedied[remedy.name]
        conditions: dict[str, tuple[int, ...]] = {CLEAN: (-1,), OVERALL: study.worst}
        conditions |= {study.probes[i].name: (i,) for i in runs if i >= 0}
        for measure in remedy.responses:
            for name, probes in conditions.items():
                pairs, harm = [runs[i] for i in probes], None
                if name not in (CLEAN, OVERALL):
                    harm = readings.change(pairs[0][0], measure.name, runs[-1][0])
                value, rejected = (
                    float(np.mean([readings.value(key, wanted) for _, key in pairs] or np.nan))
                    for wanted in (measure.name, REJECTED)
                )
                rescues = not np.isnan(value) and any(readings.failure(key) for key, _ in pairs)
                change = _mean_change(readings, pairs, measure.name)
                yield Gain(
                    study.label, remedy.name, name, measure, change, harm, value, rejected, rescues
                )
