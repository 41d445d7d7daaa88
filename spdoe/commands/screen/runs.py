"""A screening's breaking points, requirements, remedies and segments, from its replicates.

The first two need runs in which only one factor leaves its low level. If the plan lacks such runs,
they are made separately for each classifier. These "further runs" do not appear in the plan's
output tables.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.breaking import Span
from spdoe.analysis.inference import CHANGE, Estimate
from spdoe.analysis.replication import Replication, Variation
from spdoe.commands.screen.analysis import Grids, Screening, collect
from spdoe.commands.screen.study import REFERENCE, RemedyKeys, Study
from spdoe.design.terms import model_matrix
from spdoe.execution.store import Store
from spdoe.robustness.remedies import CLEAN, OVERALL, Remedied, Tried, remedied
from spdoe.robustness.requirements import (
    ANY,
    Covered,
    Outcome,
    Reading,
    Requirement,
    TestRows,
    decide,
    readings_of,
)
from spdoe.robustness.runs import (
    Breaking,
    CleanValue,
    FaultEffect,
    Runs,
    Terms,
    segment_rows,
    segments_frame,
)

#: A classifier's label and a position in the plan, which is None if the plan lacks the run.
Position = tuple[str, int | None]
#: The level of each factor in a run.
Levels = tuple[Any, ...]


class Replicates(Runs):
    """Estimates of one classifier's runs, whose intervals come from the replicates."""

    def __init__(self, result: Screening, label: str) -> None:
        self.result, self.study, self.label = result, result.study, label
        self.clean, self.replicates = self.at(), result.study.replicates

    def at(self, factor: int | None = None, level: Any = None) -> Position:
        """Return the run with one factor at this level, and all others low."""
        return self.label, self.study.position(self.study.plan.alone(factor, level))

    def _weights(self, terms: Terms) -> Grids:
        weights: Grids = defaultdict(lambda: np.zeros(len(self.study.plan.runs)))
        for weight, (label, position), measure in terms:
            weights[label, measure][position] += weight
        return weights

    def estimate(self, terms: Terms, factor: int | None = None) -> Estimate | None:
        terms = list(terms)
        planned = all(position is not None for _, (_, position), _ in terms)
        return self.result.combined(self._weights(terms), factor) if planned else None

    def value(self, run: Position, measure: str) -> float:
        return float(self.result.values(run[0], measure)[run[1]].mean())

    def errors(self, run: Position) -> dict[int, str]:
        return self.result.errors.get(run, {})

    def predict_alike(self, run: Position, other: Position) -> bool:
        trace = self.change(run, "raw_Brier", other)
        return trace is not None and trace.value == 0

    def _clean_draws(self, measure: str) -> tuple[Replication, np.ndarray]:
        return self.result.draws(self._weights([(1, self.clean, measure)]))

    def from_draws(self, measure: str, draws: np.ndarray) -> Estimate:
        return self._clean_draws(measure)[0].estimate(draws)

    def clean_value(self, measure: str) -> CleanValue | None:
        if (found := self.level(self.clean, measure)) is None or np.isnan(found.se):
            return None
        replication, draws = self._clean_draws(measure)
        brier = self.level(self.clean, "raw_Brier")
        layout, trace = repr(replace(replication, least_spread=0)), brier.value if brier else -1
        return CleanValue(found.value, found.se, found.df, tuple(draws.tolist()), layout, trace)

    def gain(
        self, pairs: Sequence[tuple[Position, Position]], measure: str, factor: int | None = None
    ) -> Estimate | None:
        """Return the mean change from the first run of each pair to the second.

        The two differ only in their label. The change has two components: the gap on clean data,
        and the difference between the two labels' effects of the ``factor``. The first persists
        across splits like any gap between classifiers, and the second like the factor's effect (see
        `Persistence`). The two persistences are averaged, weighted by each component's share of
        the variance.
        """
        (before, _), (after, _) = pairs[0]

        def draws(positions: list[Any]) -> tuple[Replication, np.ndarray]:
            weights = np.isin(range(len(self.study.plan.runs)), positions) / len(positions)
            return self.result.draws({(after, measure): weights, (before, measure): -weights})

        replication, gaps = draws([position for (_, position), _ in pairs])
        if not len(gaps):
            return None
        variations, clean = self.result.variations(self.label), draws([self.clean[1]])[1]
        if variations and len(clean) and (spread := replication.own(gaps).var()) > 0:
            variation = max(variations) if factor is None else variations[factor]
            share = min(replication.own(clean).var() / spread, 1)
            weight = share * replication.persistence + (1 - share) * variation.persistence
            replication = replication.of_factor(Variation(weight, variation.skewed and share < 1))
        return replication.estimate(gaps).within(self.result.limits(after, measure), CHANGE)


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


def first_runs(study: Study, label: str) -> list[Levels]:
    """Return the runs that one classifier's breaking points and requirements start from."""
    plan = study.plan
    runs = [
        plan.alone(i, level)
        for i, span in _spans(study, label).items()
        for level in (span.start, *span.first_levels(plan.factors[i].levels))
    ]
    for requirement in (r for r in study.requirements if label in r.classifiers):
        runs += [plan.alone(), *(plan.alone(*at) for at in _covered(study, requirement, label))]
    return runs


def next_runs(study: Study, label: str, store: Store) -> list[Levels]:
    """Return the runs that would narrow one classifier's breaking points."""
    found = breaking_points(with_further_runs(study, label, store)) if study.breaking_points else ()
    return [
        study.plan.alone(study.plan.names.index(breaking.factor), level)
        for breaking in found
        for level in breaking.curve.next_levels()
    ]


def _spans(study: Study, label: str) -> dict[int, Span]:
    return {
        i: Span(factor.levels[0], factor.levels[-1], factor.log, factor.integer)
        for i, factor in enumerate(study.plan.factors)
        if study.breaking_points and factor.numeric and study.applies((i,), label)
    }


def _covered(study: Study, requirement: Requirement, label: str) -> list[tuple[int, Any]]:
    """Return each factor and level that a requirement covers."""
    return [
        (i, level)
        for i, factor in enumerate(study.plan.factors)
        if requirement.under in (ANY, factor.name, factor.parent or ANY)
        and study.applies((i,), label)
        for level in factor.levels[1:]
    ]


def breaking_points(result: Screening) -> Iterator[Breaking]:
    """Yield one classifier's breaking points. ``result`` must come from `with_further_runs`."""
    study, (label,), lead = result.study, result.study.classifiers, result.study.lead
    runs, plan = Replicates(result, label), study.plan
    if (start := runs.level(runs.clean, lead.name)) is None:
        return
    for i, span in _spans(study, label).items():
        by_level = {run[i]: runs.at(i, run[i]) for run in plan.runs if run == plan.alone(i, run[i])}
        curve, name = runs.curve(lead, span, study.matters_if or 0, by_level, i), plan.names[i]
        yield Breaking(
            label, name, lead, start.value, curve, study.units.get(i, "other"), study.say((i,))
        )


def rows_tested(study: Study) -> TestRows:
    rarest = study.shares[study.rarest] if study.shares else 1 / len(study.classes)
    # How many test sets' worth of distinct rows there can be. Simulated replicates each have new
    # rows, whereas the splits of a table reuse its rows.
    sets = 1 + 1 / study.overlap if study.overlap else 1 if study.shares_rows else np.inf
    tested = study.test_rows * min(sets, study.replicates)
    return TestRows(tested, tested * rarest, len(study.classes), worth=study.class_worth)


def outcomes(study: Study, results: Mapping[str, Screening]) -> list[Outcome]:
    """Decide the requirements. ``results`` must come from `each_alone`."""

    def readings(requirement: Requirement) -> Iterator[Reading]:
        for label in requirement.classifiers:
            runs, unreached = Replicates(results[label], label), study.unreached.get(label, ())
            covered = (
                Covered(f"{study.say((i,))} at {x}", runs.at(i, x), i not in unreached, i)
                for i, x in _covered(study, requirement, label)
            )
            yield from readings_of(requirement, runs, covered)

    rows = rows_tested(study)
    return [decide(r, study.measure(r.measure), readings(r), rows) for r in study.requirements]


def with_remedies(study: Study, store: Store) -> Screening:
    """Collect the fits, as if each classifier with each remedy were one more classifier."""
    more = {entry.label: entry.keys for entry in study.remedy_keys}
    added = (m for remedy in study.remedies for m in remedy.responses)
    measures = {m.name: m for m in (*study.judging.measures, *added)}
    judging, keys = replace(study.judging, measures=(*measures.values(),)), study.cache_keys | more
    wider = replace(study, cache_keys=keys, responses=tuple(measures), judging=judging)
    return collect(wider, store, drawings=False)


def remedy_results(study: Study, result: Screening) -> tuple[Remedied, pd.DataFrame]:
    """Return the remedies' gains, and a row for each fit with a remedy.

    ``result`` must come from `with_remedies`.
    """
    if not study.remedies:
        return Remedied(), pd.DataFrame()
    more, measures = [entry.label for entry in study.remedy_keys], result.study.responses
    found = remedied(study.remedies, (_tried(result, k) for k in study.remedy_keys), study.lead)

    fits = result.results[result.results.classifier.isin(more)].reset_index(drop=True)
    classifier, _, remedy = (fits.classifier.str.rpartition("\t").get(i, ()) for i in range(3))
    shown = ["run", "replicate", *study.plan.whole().names, "classifier", "remedy", "status"]
    fits = fits.assign(classifier=classifier, remedy=remedy)[[*shown, "message", *measures]]
    planned = len(more) * len(study.plan.runs) * study.replicates
    return replace(found, progress=(len(fits), planned)), fits


def _tried(result: Screening, keys: RemedyKeys) -> Tried:
    study, plain = result.study, keys.classifier
    clean, *singles = map(study.plan.runs.index, study.plan.singles())
    conditions: dict[str, tuple[Sequence[int], int | None]] = {
        study.plan.names[i]: ([run], i)
        for i, run in enumerate(singles)
        if study.applies((i,), plain)
    }
    conditions |= {CLEAN: ([clean], None), OVERALL: (range(len(study.core.runs)), None)}
    pairs = {run: ((plain, run), (keys.label, run)) for run in range(len(study.plan.runs))}
    remedy = next(r for r in study.remedies if r.name == keys.remedy)
    return Tried(Replicates(result, plain), remedy, pairs, conditions)


def segments_table(result: Screening) -> pd.DataFrame:
    """Return each factor's main effect in each segment."""
    study, rows = result.study, list[tuple[Any, ...]]()
    for label in study.classifiers if study.judging.segments else ():
        runs = Replicates(result, label)
        rows += segment_rows(runs, study.judging, partial(_mains, result, label), runs.clean)
    return segments_frame(rows)


def _mains(result: Screening, label: str, measure: str) -> list[FaultEffect]:
    if (model := result.models[label, measure]) is None:
        return []
    weights = 2 * np.linalg.pinv(model_matrix(model.coded, model.fit.terms))[1:]
    runs = [(label, run) for run in np.arange(len(result.study.plan.runs))[model.runs]]
    return [
        FaultEffect(
            result.study.spell(effect.term),
            dict(zip(runs, weights[model.fit.terms.index(effect.term)], strict=True)),
            effect.term[0],
            bool(effect.unconfirmed),
        )
        for effect in sorted(model.mains, key=lambda effect: effect.term)
    ]
