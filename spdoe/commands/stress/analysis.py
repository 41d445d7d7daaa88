"""Read a stress study's runs from the store, and make its tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.group_screening import is_pair
from spdoe.analysis.inference import LEVEL, holm
from spdoe.analysis.rates import Bounded
from spdoe.commands.stress.fit import CONFIRM
from spdoe.commands.stress.runs import Readings
from spdoe.commands.stress.study import StressStudy
from spdoe.design.terms import model_matrix
from spdoe.execution.store import Environment, Store
from spdoe.robustness.remedies import CLEAN, OVERALL, Remedied, Tried, remedied
from spdoe.robustness.requirements import ANY, Covered, Outcome, Requirement, decide, readings_of
from spdoe.robustness.runs import Breaking, FaultEffect, segment_rows, segments_frame, with_ends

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
    breaking = {i: readings.breaking(study.probes[i], at) for i, at in study.curves.items()}
    outcomes = [
        decide(r, measures[r.measure], readings_of(r, readings, _covered(study, r)), study.rows)
        for r in study.requirements
    ]
    tables = _scan(readings), _pairs(readings), _crossed(readings), _interactions(readings)
    segments, remedies = _segments(readings), remedied(study.remedies, _tried(readings), study.lead)
    records = readings.seen.values()
    warned = pd.Series([r.message for r in records if r.status == "ok" and r.message], dtype=object)
    used = store.environments({record.environment for record in records})
    found = *tables, breaking, segments, outcomes, next(iter(warned.mode()), "")
    return Stressed(study, clean, readings.sizes, *found, used, remedies)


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
                (*about, *with_ends(change), p, *with_ends(wide)[1:], value, probe.name, *state)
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
            with_ends(readings.change(key, CONFIRM))[0]
            for key in (pair.key, *(probe.key for probe in probes))
        )
        numbers = together, *with_ends(excess), excess.p if excess else np.nan, *alone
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
        ends = with_ends(change and change.among(len(study.crossed)))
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
                rows.append((*names, lead.name, *with_ends(joint), joint.p))
    table = pd.DataFrame(rows, columns=_INTERACTIONS)
    table["p_adjusted"] = holm(table.p_adjusted.to_numpy(float))
    return _worst_first(table, "interaction", lead.sign).reset_index(drop=True)


def _segments(readings: Readings) -> pd.DataFrame:
    study, runs = readings.study, dict(readings.study.by_segment)
    clean = runs.pop(-1, "")
    effects = [FaultEffect(study.probes[i].name, {key: 1, clean: -1}) for i, key in runs.items()]
    rows = segment_rows(readings, study.judging, lambda _: effects, clean, study.testable)
    return segments_frame(rows)


def _covered(study: StressStudy, requirement: Requirement) -> Iterator[Covered]:
    for probe in study.probes:
        named = requirement.under in (ANY, probe.name, probe.fault)
        if named and (probe.reaches or not probe.is_middle):
            name = f"{probe.noun} at {probe.level}" if probe.named else probe.noun
            yield Covered(name, probe.key, probe.reaches)


def _tried(readings: Readings) -> Iterator[Tried]:
    study = readings.study
    for remedy in study.remedies:
        if pairs := study.remedied.get(remedy.name):
            singles = {study.probes[i].name: ([i], i) for i in pairs if i >= 0}
            conditions = {CLEAN: ([-1], None), OVERALL: (list(study.worst), None)}
            yield Tried(readings, remedy, pairs, {**conditions, **singles})
