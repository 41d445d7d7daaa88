"""Which runs of a stress study each requirement covers, and at which share of the rows."""

from collections.abc import Iterator

import numpy as np

from spdoe.analysis.shares import GRID
from spdoe.commands.stress.runs import Mixed, Readings
from spdoe.commands.stress.study import Probe, StressStudy
from spdoe.evaluation.evaluate import is_models_error
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.requirements import (
    ANY,
    PASSED,
    UNDECIDED,
    Covered,
    Outcome,
    Reading,
    Requirement,
    decide,
    readings_of,
)


def outcome(readings: Readings, requirement: Requirement) -> Outcome:
    study, covered, lacking = readings.study, list[Covered](), list[Reading]()
    rival = study.rivals.get(requirement.rival or "")
    if rival and (requirement.under or requirement.against):
        covered.append(Covered("clean data", study.clean, True, since=rival.clean))
    for _, probe in _probes(study, requirement):
        if rival and not rival.keys.get(probe.name):
            lacking.append(
                Reading(
                    study.label, probe.noun, lacking=f"{requirement.rival} has no run of this fault"
                )
            )
        else:
            covered += _cases(readings, requirement, probe)
    found = [*readings_of(requirement, readings, covered), *lacking]
    if untested := _untested(study, requirement):
        reason = f"the model reads {truncate_list(untested)}, where no such fault was tried"
        found.append(Reading(study.label, lacking=reason))
    return decide(requirement, _measure(study, requirement), found, study.rows)


def in_doubt(readings: Readings, requirement: Requirement) -> set[int]:
    """Return the probes that must be tested on all rows before a requirement can be decided.

    Part of the rows can show that it fails. They cannot show that it passes, since the model might
    raise an error on any of the others.
    """
    study = readings.study
    partly = {i for i, p in _probes(study, requirement) if readings.rows(p.key) < study.rows.every}
    return (
        partly if partly and outcome(readings, requirement).status in (PASSED, UNDECIDED) else set()
    )


def _measure(study: StressStudy, requirement: Requirement) -> MeasureInfo:
    return next(m for m in study.judging.measures if m.name == requirement.measure)


def _probes(study: StressStudy, requirement: Requirement) -> Iterator[tuple[int, Probe]]:
    for i, probe in enumerate(study.probes):
        named = requirement.under in (ANY, probe.name, probe.family, probe.fault)
        if named and (probe.reaches or not probe.is_middle):
            yield i, probe


def _untested(study: StressStudy, requirement: Requirement) -> tuple[str, ...]:
    """Return the columns that a requirement speaks of, but in which no fault was tried."""
    if requirement.under == ANY:
        return study.untested
    return study.skipped.get(requirement.under or "", ())


def _cases(readings: Readings, requirement: Requirement, probe: Probe) -> Iterator[Covered]:
    """Yield a factor at its level, or a scanned fault at the shares where it does worst."""
    study, measure = readings.study, _measure(readings.study, requirement)
    rival = study.rivals.get(requirement.rival or "")
    other = rival.keys.get(probe.name, "") if rival else ""
    if (failure := readings.failure(other)) and is_models_error(failure):
        return  # no model is worse than one that gives no answer
    signs = {"at_least": -1, "at_most": 1, "loses_at_most": -measure.sign}
    runs = [(signs[requirement.kind], probe.key, study.clean)]
    runs += [(-runs[0][0], other, rival.clean)] if rival else []
    is_change = requirement.kind == "loses_at_most" and not rival
    curve = None if probe.named else readings.sum_curve(runs, measure.name, changes=is_change)
    positions = {len(GRID) - 1}
    if curve is not None:
        # Counting from the end prefers all rows where the shares tie, and leaves out the share 0.
        bounds = curve.loss, np.nan_to_num(curve.loss + curve.margin())
        positions = {len(GRID) - 1 - int(np.argmax(bound[:0:-1])) for bound in bounds}
    tested = min(map(readings.rows, filter(None, (probe.key, other)))) / study.rows.every
    for share in (GRID[position] for position in sorted(positions)):
        name = probe.name if probe.named else probe.noun
        name += "" if share == 1 else f" in {100 * share * probe.reach:.3g}% of the rows"
        since = rival and Mixed(other, share, rival.clean)
        yield Covered(
            name, Mixed(probe.key, share, study.clean), probe.reaches, None, since, tested
        )
