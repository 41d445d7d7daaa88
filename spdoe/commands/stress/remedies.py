"""The gains of a stress study's remedies under its worst faults."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from spdoe.analysis.inference import Estimate
from spdoe.commands.stress.readings import Readings
from spdoe.robustness.remedies import CLEAN, OVERALL, REJECTED, Gain, Remedied, adjusted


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
