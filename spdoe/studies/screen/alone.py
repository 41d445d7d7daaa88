"""Runs with one factor away from its low level, for breaking points and requirements.

Those that the plan lacks are made for one classifier at a time, and stay out of its tables.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from spdoe.analysis.breaking import MOST_ROUNDS, Curve, Span
from spdoe.analysis.inference import Estimate
from spdoe.execution.jobs import Job
from spdoe.execution.store import Store
from spdoe.studies.breaking import Breaking
from spdoe.studies.requirements import (
    ANY,
    UNREACHED,
    CleanValue,
    Outcome,
    Reading,
    Requirement,
    TestRows,
    against_baseline,
    decide,
)
from spdoe.studies.screen.result import Screening, collect
from spdoe.studies.screen.study import REFERENCE, FurtherRun, Study

Run = tuple[Any, ...]
#: It returns the jobs of some runs for one classifier, and for the reference.
JobMaker = Callable[[Iterable[Run], Iterable[str]], dict[str, list[Job]]]


def with_further_runs(study: Study, label: str, store: Store) -> Screening:
    """Collect one classifier's fits, with its further runs after those of the plan."""
    further = study.further.get(label, ())
    keys = {label: study.cache_keys[label] + tuple(run.key for run in further)}
    if study.reference:
        keys[REFERENCE] = study.cache_keys[REFERENCE] + tuple(run.reference for run in further)
    own = replace(
        study,
        plan=replace(study.plan, runs=(*study.plan.runs, *(run.settings for run in further))),
        extra_runs=study.extra_runs + len(further),
        classifiers={label: study.classifiers[label]},
        cache_keys=keys,
    )
    return collect(own, store, drawings=False)


def each_alone(study: Study, store: Store) -> dict[str, Screening]:
    wanted = study.breaking_points or study.requirements
    return {label: with_further_runs(study, label, store) for label in study.classifiers if wanted}


def make_further_runs(
    study: Study, store: Store, jobs_of: JobMaker, make: Callable[[Study, list[Job]], None]
) -> Study:
    """Plan them round by round, and ``make`` each round's jobs. Return the study with them all."""
    wanted = {label: _first_runs(study, label) for label in study.classifiers}
    for _ in range(MOST_ROUNDS):
        further, jobs = dict(study.further), []
        for label, runs in wanted.items():
            made = {*study.plan.runs, *(run.settings for run in further.get(label, ()))}
            if new := [run for run in dict.fromkeys(runs) if run not in made]:
                own = jobs_of(new, [label])
                keys = zip(
                    new, *([job.cache_key for job in row] for row in own.values()), strict=True
                )
                further[label] = (*further.get(label, ()), *(FurtherRun(*row) for row in keys))
                jobs += [job for row in own.values() for job in row]
        if jobs:
            make(study := replace(study, further=further), jobs)
        wanted = {
            label: [
                study.plan.alone(study.plan.names.index(each.factor), level)
                for each in breaking_points(result)
                for level in each.curve.next_levels()
            ]
            for label, result in (each_alone(study, store) if study.breaking_points else {}).items()
        }
        if not any(wanted.values()):
            break
    return study


def _first_runs(study: Study, label: str) -> list[Run]:
    runs = [
        study.plan.alone(i, level)
        for i, span in _spans(study, label).items()
        for level in (span.start, *span.first_levels(study.plan.factors[i].levels))
    ]
    for requirement in (r for r in study.requirements if label in r.classifiers):
        runs += [
            study.plan.alone(),
            *(study.plan.alone(*at) for at in _under(study, requirement, label)),
        ]
    return runs


def _spans(study: Study, label: str) -> dict[int, Span]:
    return {
        i: Span(factor.levels[0], factor.levels[-1], factor.log, factor.integer)
        for i, factor in enumerate(study.plan.factors)
        if study.breaking_points and factor.numeric and study.applies((i,), label)
    }


def _under(study: Study, requirement: Requirement, label: str) -> list[tuple[int, Any]]:
    """Return each factor and level that a requirement covers."""
    return [
        (i, level)
        for i, factor in enumerate(study.plan.factors)
        if requirement.under in (ANY, factor.name, factor.parent or ANY)
        and study.applies((i,), label)
        for level in factor.levels[1:]
    ]


def _weights(study: Study, run: Run) -> np.ndarray:
    """Pick one run. They are all 0 if it has not been planned."""
    position = study.plan.runs.index(run) if run in study.plan.runs else -1
    return (np.arange(len(study.plan.runs)) == position).astype(float)


def _estimate(
    result: Screening, measure: str, run: Run, since: Run | None = None, factor: int | None = None
) -> Estimate | None:
    study, (label,) = result.study, result.study.classifiers
    if not {run, since or run} <= set(study.plan.runs):
        return None
    weights = _weights(study, run) - (0 if since is None else _weights(study, since))
    return result.contrast(measure, {label: weights}, factor)


def breaking_points(result: Screening) -> Iterator[Breaking]:
    """``result`` is one classifier's, as `with_further_runs` returns it."""
    study, (label,), lead = result.study, result.study.classifiers, result.study.lead
    start = _estimate(result, lead.name, study.plan.alone())
    for i, span in _spans(study, label).items() if start else ():

        def loss(first: float, second: float, i: int = i) -> Estimate | None:
            runs = study.plan.alone(i, second), study.plan.alone(i, first)
            change = _estimate(result, lead.name, *runs, i)
            return change and change.times(-lead.sign)

        tried = [run[i] for run in study.plan.runs if run == study.plan.alone(i, run[i])]
        curve = Curve.of(span, study.matters_if or 0, tried, loss)
        assert start is not None
        name = study.plan.names[i]
        yield Breaking(label, name, lead, start.value, curve, study.units.get(i, "other"), name)


def clean_value(result: Screening, measure: str) -> CleanValue | None:
    study, (label,) = result.study, result.study.classifiers
    if (value := _estimate(result, measure, study.plan.alone())) is None or np.isnan(value.se):
        return None
    replication, draws = result.draws({(label, measure): _weights(study, study.plan.alone())})
    trace = _estimate(result, "raw_Brier", study.plan.alone())
    layout = repr(replace(replication, least_spread=0))
    return CleanValue(
        value.value, value.se, value.df, tuple(draws.tolist()), layout, trace.value if trace else -1
    )


def outcomes(study: Study, results: Mapping[str, Screening]) -> list[Outcome]:
    rarest = study.shares[study.rarest] if study.shares else 1 / len(study.classes)
    # Simulated replicates have rows of their own, and splits of a table share its rows.
    sets = 1 + 1 / study.overlap if study.overlap else 1 if study.shares_rows else np.inf
    tested = study.test_rows * min(sets, study.replicates)
    rows = TestRows(tested, tested * rarest)
    return [
        decide(
            requirement,
            study.measure(requirement.measure),
            (r for c in requirement.classifiers for r in _readings(results[c], requirement)),
            rows,
        )
        for requirement in study.requirements
    ]


def _readings(result: Screening, requirement: Requirement) -> Iterator[Reading]:
    study, (label,), measure = result.study, result.study.classifiers, requirement.measure
    clean = study.plan.alone()
    if lacking := _lacking(result, clean):
        yield Reading(label, lacking=lacking)
    elif requirement.baseline is not None:
        replication = result.draws({(label, measure): _weights(study, clean)})[0]
        now = clean_value(result, measure)
        yield against_baseline(label, requirement.earlier[label], now, replication.estimate)
    elif requirement.under is None:
        yield Reading(label, value=_estimate(result, measure, clean))
    for i, level in _under(study, requirement, label):
        run, name = study.plan.alone(i, level), f"{study.plan.names[i]} at {level}"
        if lacking := _lacking(result, run):
            yield Reading(label, name, lacking=lacking)
        elif i in study.unreached.get(label, ()):
            if requirement.under != ANY:
                yield Reading(label, name, lacking=UNREACHED)
        else:
            trace = _estimate(result, "raw_Brier", run, clean)
            values = _estimate(result, measure, run), _estimate(result, measure, run, clean, i)
            yield Reading(label, name, *values, trace is not None and trace.value == 0)


def _lacking(result: Screening, run: Run) -> str:
    """Say why some fit of a run is missing. The others alone would flatter the classifier."""
    study, fits = result.study, result.results
    number = study.plan.runs.index(run) + 1 if run in study.plan.runs else 0
    fits = fits[(fits.run == number) & (fits.classifier != REFERENCE)]
    if len(failed := fits[fits.status == "failed"]):
        return f"it fails with “{failed.message.iloc[0]}”"
    return "the study is unfinished" if len(fits) < study.replicates else ""
