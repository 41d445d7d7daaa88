"""Runs in which only one factor leaves its low level, for breaking points and requirements.

If the plan lacks such runs, they are made separately for each classifier. These "further runs" do
not appear in the plan's output tables.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from spdoe.analysis.breaking import MOST_ROUNDS, Curve, Span
from spdoe.analysis.inference import Estimate
from spdoe.commands.screen.analysis import Screening, collect
from spdoe.commands.screen.study import REFERENCE, FurtherRun, Study
from spdoe.execution.jobs import Job
from spdoe.execution.store import Store
from spdoe.robustness.breaking import Breaking
from spdoe.robustness.requirements import (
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

Run = tuple[Any, ...]
#: Takes runs and classifier labels. Returns the jobs of those runs by label, including the
#: reference's if there is one.
JobMaker = Callable[[Iterable[Run], Iterable[str]], dict[str, list[Job]]]


def with_further_runs(study: Study, label: str, store: Store) -> Screening:
    """Collect one classifier's fits, with its further runs after those of the plan."""
    further = study.further.get(label, ())
    keys = {label: study.cache_keys[label] + tuple(run.key for run in further)}
    if study.reference:
        keys[REFERENCE] = study.cache_keys[REFERENCE] + tuple(run.reference for run in further)
    extended = replace(
        study,
        plan=replace(study.plan, runs=(*study.plan.runs, *(run.settings for run in further))),
        extra_runs=study.extra_runs + len(further),
        classifiers={label: study.classifiers[label]},
        cache_keys=keys,
    )
    return collect(extended, store, drawings=False)


def each_alone(study: Study, store: Store) -> dict[str, Screening]:
    wanted = study.breaking_points or study.requirements
    return {label: with_further_runs(study, label, store) for label in study.classifiers if wanted}


def make_further_runs(
    study: Study, store: Store, jobs_of: JobMaker, make: Callable[[Study, list[Job]], None]
) -> Study:
    """Plan the further runs in rounds, and call ``make`` to run each round's jobs.

    Return the study with all of those runs added.
    """
    wanted = {label: _first_runs(study, label) for label in study.classifiers}
    for _ in range(MOST_ROUNDS):
        further, jobs = dict(study.further), []
        for label, runs in wanted.items():
            made = {*study.plan.runs, *(run.settings for run in further.get(label, ()))}
            if new := [run for run in dict.fromkeys(runs) if run not in made]:
                jobs_by_label = jobs_of(new, [label])
                keys = zip(
                    new,
                    *([job.cache_key for job in row] for row in jobs_by_label.values()),
                    strict=True,
                )
                further[label] = (*further.get(label, ()), *(FurtherRun(*row) for row in keys))
                jobs += [job for row in jobs_by_label.values() for job in row]
        if jobs:
            make(study := replace(study, further=further), jobs)
        wanted = {
            label: [
                study.plan.alone(study.plan.names.index(breaking.factor), level)
                for breaking in breaking_points(result)
                for level in breaking.curve.next_levels()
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
            *(study.plan.alone(*at) for at in _covered_levels(study, requirement, label)),
        ]
    return runs


def _spans(study: Study, label: str) -> dict[int, Span]:
    return {
        i: Span(factor.levels[0], factor.levels[-1], factor.log, factor.integer)
        for i, factor in enumerate(study.plan.factors)
        if study.breaking_points and factor.numeric and study.applies((i,), label)
    }


def _covered_levels(study: Study, requirement: Requirement, label: str) -> list[tuple[int, Any]]:
    """Return each factor and level that a requirement covers."""
    return [
        (i, level)
        for i, factor in enumerate(study.plan.factors)
        if requirement.under in (ANY, factor.name, factor.parent or ANY)
        and study.applies((i,), label)
        for level in factor.levels[1:]
    ]


def _run_indicator(study: Study, run: Run) -> np.ndarray:
    """Return weights that are 1 for this run and 0 for others, or all 0 if it is not planned."""
    position = study.plan.runs.index(run) if run in study.plan.runs else -1
    return (np.arange(len(study.plan.runs)) == position).astype(float)


def _estimate(
    result: Screening, measure: str, run: Run, since: Run | None = None, factor: int | None = None
) -> Estimate | None:
    study, (label,) = result.study, result.study.classifiers
    if not {run, since or run} <= set(study.plan.runs):
        return None
    weights = _run_indicator(study, run) - (0 if since is None else _run_indicator(study, since))
    return result.contrast(measure, {label: weights}, factor)


def breaking_points(result: Screening) -> Iterator[Breaking]:
    """Yield one classifier's breaking points. ``result`` must come from `with_further_runs`."""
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
    replication, draws = result.draws({(label, measure): _run_indicator(study, study.plan.alone())})
    trace = _estimate(result, "raw_Brier", study.plan.alone())
    layout = repr(replace(replication, least_spread=0))
    return CleanValue(
        value.value, value.se, value.df, tuple(draws.tolist()), layout, trace.value if trace else -1
    )


def rows_tested(study: Study) -> TestRows:
    rarest = study.shares[study.rarest] if study.shares else 1 / len(study.classes)
    # How many test sets' worth of distinct rows there can be. Simulated replicates each have new
    # rows, whereas the splits of a table reuse its rows.
    sets = 1 + 1 / study.overlap if study.overlap else 1 if study.shares_rows else np.inf
    tested = study.test_rows * min(sets, study.replicates)
    return TestRows(tested, tested * rarest, len(study.classes), worth=study.class_worth)


def outcomes(study: Study, results: Mapping[str, Screening]) -> list[Outcome]:
    rows = rows_tested(study)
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
    if lacking := _why_missing(result, clean):
        yield Reading(label, lacking=lacking)
    elif requirement.baseline is not None:
        replication = result.draws({(label, measure): _run_indicator(study, clean)})[0]
        now = clean_value(result, measure)
        yield against_baseline(label, requirement.earlier[label], now, replication.estimate)
    elif requirement.under is None:
        yield Reading(label, value=_estimate(result, measure, clean))
    for i, level in _covered_levels(study, requirement, label):
        run, name = study.plan.alone(i, level), f"{study.plan.names[i]} at {level}"
        if lacking := _why_missing(result, run):
            yield Reading(label, name, lacking=lacking)
        elif i in study.unreached.get(label, ()):
            if requirement.under != ANY:
                yield Reading(label, name, lacking=UNREACHED)
        else:
            trace = _estimate(result, "raw_Brier", run, clean)
            values = _estimate(result, measure, run), _estimate(result, measure, run, clean, i)
            yield Reading(label, name, *values, trace is not None and trace.value == 0)


def _why_missing(result: Screening, run: Run) -> str:
    """Say why a fit of this run is missing, or return "" if none is.

    An estimate from only the fits that succeeded would be too optimistic.
    """
    study, fits = result.study, result.results
    number = study.plan.runs.index(run) + 1 if run in study.plan.runs else 0
    fits = fits[(fits.run == number) & (fits.classifier != REFERENCE)]
    if len(failed := fits[fits.status == "failed"]):
        return f"it fails with “{failed.message.iloc[0]}”"
    return "the study is unfinished" if len(fits) < study.replicates else ""
