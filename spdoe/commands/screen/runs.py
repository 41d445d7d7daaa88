"""Runs in which only one factor leaves its low level, for breaking points and requirements.

If the plan lacks such runs, they are made separately for each classifier. These "further runs" do
not appear in the plan's output tables.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.breaking import MOST_ROUNDS, Curve, Span
from spdoe.analysis.inference import CHANGE, Estimate
from spdoe.analysis.replication import Replication, Variation
from spdoe.commands.screen.analysis import Screening, clean_run, collect, single_runs
from spdoe.commands.screen.study import REFERENCE, FurtherRun, RemedyKeys, Study
from spdoe.design.terms import model_matrix
from spdoe.evaluation.scoring import in_segment
from spdoe.execution.jobs import Job
from spdoe.execution.store import Store
from spdoe.robustness.remedies import CLEAN, OVERALL, REJECTED, Gain, Remedied, adjusted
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
from spdoe.robustness.runs import Breaking, segment_row, segments_frame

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


def _label(classifier: str, remedy: str) -> str:
    return f"{classifier}\t{remedy}"


def with_remedies(study: Study, store: Store) -> Screening:
    """Collect the fits, treating each classifier with each remedy as one more classifier."""
    more = {_label(entry.classifier, entry.remedy): entry.keys for entry in study.remedy_keys}
    measures = (m for remedy in study.remedies for m in remedy.responses)
    measures_by_name = {m.name: m for m in (*study.judging.measures, *measures)}
    wider = replace(
        study,
        cache_keys=study.cache_keys | more,
        responses=tuple(measures_by_name),
        judging=replace(study.judging, measures=tuple(measures_by_name.values())),
    )
    return collect(wider, store, drawings=False)


def fits_table(result: Screening) -> pd.DataFrame:
    """Return a row for each fit with a remedy."""
    study, fits = result.study, result.results[result.results.classifier.str.contains("\t")]
    classifier, _, remedy = (fits.classifier.str.rpartition("\t").get(i, ()) for i in range(3))
    shown = ["run", "replicate", *study.plan.whole().names, "classifier", "remedy", "status"]
    fits = fits.assign(classifier=classifier, remedy=remedy)
    return fits[[*shown, "message", *study.responses]].reset_index(drop=True)


def remedied(result: Screening) -> Remedied:
    """Estimate the remedies' gains. ``result`` must come from `with_remedies`."""
    study, fits = result.study, fits_table(result)
    gains = adjusted(gain for keys in study.remedy_keys for gain in _gains(result, keys))
    planned = len(study.remedy_keys) * len(study.plan.runs) * study.replicates
    summary = Remedied(study.remedies, gains, {}, _failures(result, fits), (len(fits), planned))
    rivals = {
        label: list(_rivals(result, summary, best))
        for label in study.classifiers
        if (best := summary.best(label, summary.judge(study.lead)))
    }
    return replace(summary, rivals=rivals)


def _overall(study: Study) -> np.ndarray:
    return (np.arange(len(study.plan.runs)) < len(study.core.runs)) / len(study.core.runs)


def _paired(
    result: Screening,
    response: str,
    labels: tuple[str, str],
    runs: np.ndarray,
    factor: int | None = None,
) -> Estimate | None:
    """Estimate the first label's response minus the second's, weighted over ``runs``.

    If ``factor`` is given, it is the only factor that is high in those runs. The difference has two
    components: the gap on clean data, and the difference between the two labels' effects of the
    factor. The first persists across splits like any gap between classifiers, and the second like
    the factor's effect (see `Persistence`). The two persistences are averaged, weighted by each
    component's share of the variance.
    """

    def draws(weights: np.ndarray) -> tuple[Replication, np.ndarray]:
        return result.draws({(labels[0], response): weights, (labels[1], response): -weights})

    (replication, gaps), (_, clean) = draws(runs), draws(single_runs(result.study)[0])
    if not len(gaps):
        return None
    variations = result.variations(labels[1].partition("\t")[0])
    if variations and len(clean) and (spread := replication.own(gaps).var()) > 0:
        variation = max(variations) if factor is None else variations[factor]
        share = min(replication.own(clean).var() / spread, 1)
        weight = share * replication.persistence + (1 - share) * variation.persistence
        replication = replication.of_factor(Variation(weight, variation.skewed and share < 1))
    return replication.estimate(gaps).within(result.limits(labels[0], response), CHANGE)


def _gains(result: Screening, keys: RemedyKeys) -> Iterator[Gain]:
    study, plain = result.study, keys.classifier
    (clean, *alone), labels = single_runs(study), (_label(plain, keys.remedy), plain)
    conditions: dict[str, tuple[np.ndarray, int | None]] = {
        study.plan.names[i]: (runs, i) for i, runs in enumerate(alone) if study.applies((i,), plain)
    }
    conditions |= {CLEAN: (clean, None), OVERALL: (_overall(study), None)}

    def mean(measure: str, runs: np.ndarray) -> float:
        return float(result.values(labels[0], measure)[runs > 0].mean())

    for measure in next(r for r in study.remedies if r.name == keys.remedy).responses:
        for name, (runs, factor) in conditions.items():
            change = _paired(result, measure.name, labels, runs, factor)
            harm = (
                None
                if factor is None
                else result.contrast(measure.name, {plain: runs - clean}, factor)
            )
            value = mean(measure.name, runs)
            rescues = not np.isnan(value) and _fails(result, plain, runs)
            yield Gain(
                plain,
                keys.remedy,
                name,
                measure,
                change,
                harm,
                value,
                mean(REJECTED, runs),
                rescues,
            )


def _fails(result: Screening, label: str, runs: np.ndarray) -> bool:
    failed = result.results[result.results.status == "failed"]
    return bool(runs[failed.run[failed.classifier == label] - 1].any())


def _rivals(result: Screening, found: Remedied, best: Gain) -> Iterator[str]:
    runs = best.measure.sign * _overall(result.study)
    for other in found.repairs(best.classifier, best.measure):
        if other.condition == OVERALL and other.remedy != best.remedy and other.benefit > 0:
            first, second = (_label(best.classifier, gain.remedy) for gain in (best, other))
            lead = _paired(result, best.measure.name, (first, second), runs)
            if not (lead and lead.low > 0):
                yield other.remedy


def _failures(result: Screening, fits: pd.DataFrame) -> dict[tuple[str, str], tuple[int, str]]:
    keys, plain = ["run", "replicate", "classifier"], result.results
    failed = fits[fits.status == "failed"].merge(plain.loc[plain.status == "ok", keys], on=keys)
    groups = failed.groupby(["classifier", "remedy"], sort=False).message
    return {key: (len(messages), messages.mode()[0]) for key, messages in groups}


def segments_table(result: Screening) -> pd.DataFrame:
    study = result.study
    measures = [m.name for m in study.judging.measures if m.reads != "scaled"]
    return segments_frame(
        [row for label in study.classifiers for m in measures for row in _effects(result, label, m)]
    )


def _effects(result: Screening, label: str, measure: str) -> Iterator[tuple[Any, ...]]:
    study, model = result.study, result.models[label, measure]
    if model is None:
        return
    # A main effect is a weighted sum of the runs, and has the same weights in any segment.
    weights = np.zeros((1 + len(model.fit.terms), len(study.plan.runs)))
    weights[:, model.runs] = 2 * np.linalg.pinv(model_matrix(model.coded, model.fit.terms))
    clean = clean_run(study)
    for number, segment in enumerate(study.judging.segments):
        inside, outside = ((label, in_segment(measure, number, inside=x)) for x in (True, False))
        start = None if clean is None else result.in_run(*inside, clean)
        for term in sorted(effect.term for effect in model.mains):
            term_weights = weights[1 + model.fit.terms.index(term)]
            change, elsewhere = (
                result.combined({key: term_weights}, *term) for key in (inside, outside)
            )
            gap = result.combined({inside: term_weights, outside: -term_weights}, *term)
            estimates = [change, elsewhere, gap]
            if model.effects[term].unconfirmed:  # the same aliases act in every segment
                estimates = [e and replace(e, bias=abs(e.value)) for e in estimates]
            yield segment_row(label, segment, study.spell(term), measure, *estimates, start)
