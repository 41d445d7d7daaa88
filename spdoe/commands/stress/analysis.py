"""Read a stress study's runs from the store, and make its tables."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.group_screening import is_pair
from spdoe.analysis.inference import LEVEL, Estimate, holm
from spdoe.analysis.rates import Bounded
from spdoe.commands.stress import gates
from spdoe.commands.stress.runs import Harm, Mixed, Readings
from spdoe.commands.stress.study import FLIPPED, POSITIVE_RATE, Probe, StressStudy
from spdoe.design.terms import model_matrix
from spdoe.evaluation.evaluate import is_models_error
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.execution.store import Environment
from spdoe.robustness.remedies import CLEAN, OVERALL, Remedied, Tried, remedied
from spdoe.robustness.requirements import Outcome
from spdoe.robustness.runs import (
    Breaking,
    FaultEffect,
    Run,
    segment_rows,
    segments_frame,
    with_ends,
)

_ENDS = ("ci_low", "ci_high")
_SCAN = (
    "column", "fault", "level", "measure", "change", *_ENDS, "p_adjusted", "ci_low_adjusted",
    "ci_high_adjusted", "value", "factor", "status", "message", "rows", "tolerated",
    "tolerated_low", "tolerated_high", "worst_share", "worst_change", "flipped", "positive_rate",
    "same_as",
)  # fmt: skip
_PAIRS = (
    "first", "second", "measure", "change", "excess", *_ENDS, "p_adjusted", "first_alone",
    "second_alone", "first_fault", "second_fault", "message", "confirmed",
)  # fmt: skip
_DIFFERENCES = ("factor", "measure", "difference", *_ENDS, "p_adjusted", "message")
_CROSSED = ("faults", "measure", "value", "change", *_ENDS, "message")
_INTERACTIONS = ("first", "second", "measure", "interaction", *_ENDS, "p_adjusted")


@dataclass(frozen=True)
class Consequences:
    """What a fault does to the decisions, at the share of the rows where it does most harm."""

    flipped: float
    #: The share of the rows that are assigned to the positive class, on clean data and then.
    positive_rates: tuple[float, float]
    #: The change in the mean cost per row, if the study has costs.
    cost: Estimate | None


@dataclass(frozen=True)
class Stressed:
    study: StressStudy
    #: By measure: its value on clean data, and the size of a change that matters.
    clean: dict[str, Bounded]
    sizes: dict[str, float]
    #: By the probe's position: its verdict, the most harmful first; what follows from it, if it is
    #: one of the worst or reaches a limit; and the earlier probe that gives the same predictions.
    ranked: dict[int, Harm]
    consequences: dict[int, Consequences]
    twins: dict[int, int]
    #: The scan's results, indexed by the probe's position.
    scan: pd.DataFrame
    #: The model less the one that it is compared with. Clean data have the index -1.
    differences: pd.DataFrame
    #: Every pair that the search proposed, confirmed or not.
    pairs: pd.DataFrame
    crossed: pd.DataFrame
    interactions: pd.DataFrame
    breaking: dict[int, Breaking]
    segments: pd.DataFrame
    outcomes: list[Outcome]
    remedies: Remedied
    #: The commonest warning of the model, if it gave any.
    warning: str
    environments: list[Environment]

    @property
    def limit(self) -> float:
        return self.sizes[self.study.lead.name]

    @property
    def leading(self) -> pd.DataFrame:
        """The scan in the leading measure, the most harmful fault first."""
        return self.scan[self.scan.measure == self.study.lead.name]


def collect(readings: Readings) -> Stressed:
    study, ranked, twins = readings.study, readings.ranked(), readings.study.twins
    clean = {
        measure.name: study.rows.bounded(measure, value)
        for measure in study.judging.measures
        if (value := readings.level(study.clean, measure.name))
    }
    serious = (i for i, harm in ranked.items() if harm.severity >= 1 or i in study.worst)
    consequences = {i: _consequences(readings, study.probes[i], ranked[i]) for i in serious}
    parts = (
        _scan(readings, ranked, twins), _differences(readings), _pairs(readings),
        _crossed(readings), _interactions(readings), _breaking(readings), _segments(readings),
        [gates.outcome(readings, requirement) for requirement in study.requirements],
        remedied(study.remedies, _tried(readings), study.lead),
    )  # fmt: skip
    readings.record(study.nature_key)
    others = {key for rival in study.rivals.values() for key in rival.keys.values()}
    others -= {probe.key for probe in study.probes}
    records = [record for key, record in readings.seen.items() if key not in others]
    warned = Counter(sorted(r.message for r in records if r.status == "ok" and r.message))
    used = readings.store.environments({record.environment for record in records})
    warning = max(warned, key=warned.__getitem__, default="")
    return Stressed(
        study, clean, readings.sizes, ranked, consequences, twins, *parts, warning, used
    )


def _consequences(readings: Readings, probe: Probe, harm: Harm) -> Consequences:
    run = Mixed(probe.key, harm.worst, readings.clean)
    before, after = (readings.value(each, POSITIVE_RATE) for each in (readings.clean, run))
    costs = (m for m in readings.study.judging.measures if (m.alias_of or m.name) == "cost")
    cost = next((readings.change(run, measure.name) for measure in costs), None)
    return Consequences(readings.value(run, FLIPPED), (before, after), cost)


def _breaking(readings: Readings) -> dict[int, Breaking]:
    """Return the level at which each of the worst faults breaks the model, or else its share."""
    study, found = readings.study, dict[int, Breaking | None]()
    for i in study.worst if study.breaking_points else ():
        probe, points = study.probes[i], study.curves.get(i)
        if points or not probe.span:
            found[i] = readings.bisected(probe, points) if points else readings.by_share(probe)
    return {i: breaking for i, breaking in found.items() if breaking}


def _worst_first(rows: pd.DataFrame, column: str, sign: int) -> pd.DataFrame:
    return rows.sort_values(column, ascending=sign > 0, kind="stable")


def _scan(readings: Readings, ranked: Mapping[int, Harm], twins: Mapping[int, int]) -> pd.DataFrame:
    study, tables = readings.study, []
    order = [*ranked, *(i for i in range(len(study.probes)) if i not in ranked)]
    probes = [study.probes[i] for i in order]
    runs = list(map(readings.at_level, probes))
    decisions = [[readings.value(run, name) for name in (FLIPPED, POSITIVE_RATE)] for run in runs]
    for measure in study.judging.measures:
        changes = [readings.change(run, measure.name) for run in runs]
        adjusted = holm(np.array([change.p if change else np.nan for change in changes]))
        tests, rows = sum(change is not None for change in changes), []
        for n, (i, probe, change) in enumerate(zip(order, probes, changes, strict=True)):
            record, wide = readings.record(probe.key), change and change.among(tests)
            rows.append((
                probe.column, probe.fault, probe.level, measure.name, *with_ends(change),
                adjusted[n], *with_ends(wide)[1:], readings.value(runs[n], measure.name),
                probe.name, *((record.status, record.message) if record else ("unfinished", "")),
                readings.rows(probe.key) if record and record.status == "ok" else 0,
                *_tolerance(readings, probe, measure),
                *decisions[n], study.probes[twins[i]].name if i in twins else "",
            ))  # fmt: skip
        tables.append(pd.DataFrame(rows, order, _SCAN))
    return pd.concat(tables)


def _tolerance(readings: Readings, probe: Probe, measure: MeasureInfo) -> tuple[float, ...]:
    """Return the tolerated share with its ends, the worst share, and the change there."""
    if (failure := readings.failure(probe.key)) and is_models_error(failure):
        return 0.0, 0.0, 0.0, np.nan, np.nan
    if not measure.directed or (harm := readings.harm(probe, measure)) is None:
        return (np.nan,) * 5
    ends = vars(harm.tolerated).values() if harm.tolerated else (np.nan,) * 3
    return *ends, harm.worst_share, -measure.sign * harm.loss.value + 0.0


def _differences(readings: Readings) -> pd.DataFrame:
    """Return the table of the model less the other, on clean data and under each fault."""
    study, tables = readings.study, [pd.DataFrame(columns=_DIFFERENCES)]
    if (rival := study.rivals.get(study.against or "")) is None:
        return tables[0]
    cases: dict[int, tuple[str, Run, Run]] = {-1: ("clean", study.clean, rival.clean)}
    for i, probe in enumerate(study.probes):
        other = Mixed(rival.keys.get(probe.name, ""), probe.part, rival.clean)
        cases[i] = probe.name, readings.at_level(probe), other
    for measure in study.judging.measures:
        rows = []
        for name, run, other in cases.values():
            change, errors = readings.change(run, measure.name, other), []
            for label, failure in zip(
                (study.label, study.against), map(readings.failure, (run, other)), strict=True
            ):
                errors += [f"{label} fails: {failure}"] if failure else []
            p = change.p if change else np.nan
            rows.append((name, measure.name, *with_ends(change), p, " ".join(errors)))
        table = pd.DataFrame(rows, list(cases), _DIFFERENCES)
        table["p_adjusted"] = holm(table.p_adjusted.to_numpy(float))
        tables += [table[:1], _worst_first(table[1:], "difference", measure.sign)]
    return pd.concat(tables[1:])


def _pairs(readings: Readings) -> pd.DataFrame:
    """Return the table of proposed pairs, computed on the rows that the search did not use."""
    study, lead, rows = readings.study, readings.study.lead, []
    name = study.confirmed_by or lead.name
    for pair in study.candidates:
        probes = [study.probes[i] for i in pair.probes]
        weights = (1, pair.key), (1, study.clean), *((-1, key) for key in pair.alone)
        excess = readings.estimate((weight, key, name) for weight, key in weights)
        together, *alone = (
            with_ends(readings.change(key, name))[0] for key in (pair.key, *pair.alone)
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


def _tried(readings: Readings) -> Iterator[Tried]:
    study = readings.study
    for remedy in study.remedies:
        if pairs := study.remedied.get(remedy.name):
            singles = {study.probes[i].name: ([i], i) for i in pairs if i >= 0}
            conditions = {CLEAN: ([-1], None), OVERALL: (list(study.worst), None)}
            yield Tried(readings, remedy, pairs, {**conditions, **singles})
