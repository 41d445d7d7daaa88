"""Read a comparison from the store: each classifier's measures, and the tests between them."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from spdoe.analysis.inference import CHANGE, LEVEL, Estimate, Influence, holm, influences
from spdoe.analysis.rates import (
    Bounded,
    RowEstimate,
    clipped,
    difference,
    groups_of_rarest,
    mcnemar,
    rate,
    rate_from,
    resting_on,
)
from spdoe.comparison.fit import ROW_VARIANCES, UNSCALED
from spdoe.comparison.study import Candidate, CompareStudy, Fits
from spdoe.evaluation.measures import MEASURES, RATIOS, SKILL
from spdoe.evaluation.scoring import as_estimate
from spdoe.execution.store import Environment, Record, Store
from spdoe.membership.crossfit import BETA, RAW
from spdoe.membership.measures import NAMES

#: The measures whose differences are always tested, each with the scaling used for the test.
TESTED = {"CR": RAW, "Ac": BETA, "AS": BETA, "Brier": RAW}
#: The number of folds of the training rows on which the nested estimate picks a winner.
INNER_FOLDS = 3


def among_the_five(
    study: CompareStudy, measure: str, scaling: str | None
) -> tuple[str, str] | None:
    """Return the name and scaling of one of the five standard measures, or None for any other.

    Every comparison reports those five, which are listed in `NAMES`. If ``scaling`` is None, the
    scaling returned is the one under which the measure is ranked and tested.
    """
    if measure in NAMES:
        return measure, scaling or TESTED.get(measure, RAW)
    if "\t" in measure:
        return None
    base = study.measure(measure).alias_of or measure
    if study.measure(measure).is_accuracy:
        return "CR", RAW
    name = base.removeprefix("raw_").removeprefix("scaled_")
    if study.measure(measure).bounds != (None, None) and name in NAMES:
        return name, RAW if base.startswith("raw_") else BETA
    return None


@dataclass(frozen=True)
class Judged:
    """A classifier that has been assessed in every repeat."""

    study: CompareStudy
    candidate: Candidate
    records: list[Record]
    #: The assessment that the figures show: that of all test rows pooled, if there is one, and
    #: otherwise that of the first repeat.
    shown: Record

    @property
    def label(self) -> str:
        return self.candidate.label

    @property
    def rows(self) -> dict[str, np.ndarray]:
        """The test rows that the figures show, in the arrays that `assessment.Tested` stores."""
        return self.shown.details or {}

    @property
    def right(self) -> np.ndarray:
        return self.rows["truth"] == self.rows["assigned"]

    def has(self, measure: str) -> bool:
        """Tell whether a measure is among the stored ones that do not depend on the scaling."""
        return measure in self.records[0].measures[UNSCALED]

    def row_estimates(self, measure: str) -> list[RowEstimate]:
        return [as_estimate(record.measures[UNSCALED][measure]) for record in self.records]

    def by_repeat(self, measure: str, scaling: str | None = None) -> np.ndarray:
        if not (standard := among_the_five(self.study, measure, scaling)):
            return np.array(
                [record.measures[UNSCALED][measure]["value"] for record in self.records]
            )
        return np.array(
            [r.measures[standard[1]]["values"][NAMES.index(standard[0])] for r in self.records]
        )

    def value(self, measure: str, scaling: str | None = None) -> float:
        """Return the measure's mean over the repeats in which it is defined."""
        values = self.by_repeat(measure, scaling)
        return np.nan if np.isnan(values).all() else float(np.nanmean(values))

    def draws(self, measure: str, scaling: str | None = None) -> np.ndarray:
        """Return the measure on each fold, each repeated holdout or each part of one holdout."""
        if self.study.resampling == "holdout" and not self.study.single:
            return self.by_repeat(measure, scaling)
        if not (standard := among_the_five(self.study, measure, scaling)):
            return np.concatenate([e.pseudo_values for e in self.row_estimates(measure)])
        return np.ravel(
            [r.measures[standard[1]]["draws"][NAMES.index(standard[0])] for r in self.records]
        )

    def bounded(self, measure: str, scaling: str | None = None) -> Bounded:
        if not (standard := among_the_five(self.study, measure, scaling)):
            return self._unscaled(measure)
        study, value, (name, scaling) = self.study, self.value(*standard), standard
        if name == "CR" and study.single:
            return rate(self.right, self.rows.get("groups"))
        spread = study.replication.estimate(self.draws(name, RAW if name == "CR" else scaling))
        if name == "CR" or scaling == RAW:
            spread = self._at_least_the_rows(spread, name)
        if name == "CR":
            return rate_from(
                replace(spread, value=value), study.rows, study.groups, study.test_rows
            )
        interval = replace(clipped(spread, MEASURES[name].limits), value=value)
        return self._widen_scaled_ac(interval) if name == "Ac" and scaling != RAW else interval

    def _at_least_the_rows(self, estimate: Estimate, measure: str) -> Estimate:
        """Raise a standard error over splits to that of the table's rows or groups.

        Stratified splits all have the same shares of the classes, and so hide that those vary too.
        """
        variances = [r.measures[ROW_VARIANCES].get(measure, np.nan) for r in self.records]
        least = np.sqrt(np.mean(variances) / self.study.rows)
        return replace(estimate, se=float(least)) if least > estimate.se else estimate

    def _widen_scaled_ac(self, interval: Bounded) -> Bounded:
        """Raise the upper limit of a scaled Ac, to allow for its being nonlinear in CR.

        Scaled Ac is roughly the square of how far CR lies above guessing. Near guessing its slope,
        and so its standard error, goes to 0. The true value can still be higher by the square of
        CR's margin of error.
        """
        if not self.has(SKILL.name):
            return interval
        correct, classes = self.bounded("CR"), len(self.candidate.classes)
        bend = ((correct.high - correct.value) * classes / (classes - 1)) ** 2
        return replace(interval, high=min(interval.high + bend, 1.0))

    def for_few_groups(self, estimate: Estimate) -> Estimate:
        """Allow for a class that lies in few groups, if all rows of the table have been tested."""
        if self.study.resampling != "kfold":
            return estimate
        return resting_on(estimate, groups_of_rarest(self.rows["truth"], self.rows.get("groups")))

    def _unscaled(self, measure: str) -> Bounded:
        study, estimates = self.study, self.row_estimates(measure)
        limits = study.measure(measure.partition("\t")[0] or measure).limits
        if study.single:
            return estimates[0].bounded(limits)
        draws = self.draws(measure)
        if not len(draws := draws[~np.isnan(draws)]):
            return Bounded(np.nan, np.nan, np.nan)
        spread = replace(study.replication.estimate(draws), value=self.value(measure))
        spread = self.for_few_groups(self._at_least_the_rows(spread, measure))
        if np.isnan(trials := [e.trials for e in estimates]).all():
            return clipped(spread, limits, float(np.mean([e.excess for e in estimates])))
        # A rate such as recall is computed on only some of the rows. Take those to be the same
        # fraction of the whole table as they are of a test set.
        tested = study.rows if study.resampling == "kfold" else study.test_rows
        share = float(np.nanmean(trials)) / tested
        rows = share * study.rows
        return rate_from(spread, rows, min(study.groups, rows), share * study.test_rows)

    @cached_property
    def influences(self) -> list[Influence]:
        sample, groups = self.rows["sample"], self.rows.get("groups")
        # The periods of a time split are too few to serve as the units of this test.
        periods = self.study.splits and self.study.splits.periods
        units = None if groups is None or periods else groups[sample]
        return influences(self.rows["scaled"][sample], self.rows["X"], units)


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    measure: str
    test: str
    #: The first classifier's value minus the second's.
    difference: Bounded
    p: float
    p_adjusted: float = np.nan

    @property
    def significant(self) -> bool:
        return self.p_adjusted < LEVEL


@dataclass(frozen=True)
class Comparison:
    study: CompareStudy
    #: The records of the finished fits and assessments, by cache key.
    records: dict[str, list[Record]]
    environments: list[Environment]
    #: The number of fits that are done, and the number planned.
    progress: tuple[int, int]

    def of(self, fits: Fits) -> list[Record]:
        """Return these fits' records if all are done and none failed, or else an empty list."""
        records = self.records[fits.cache_key][: fits.count]
        return (
            records if len(records) == fits.count and all(r.status == "ok" for r in records) else []
        )

    def _assessed(self, candidate: Candidate) -> list[Record]:
        return [
            record for cache_key in candidate.all_assessments for record in self.records[cache_key]
        ]

    @cached_property
    def failures(self) -> dict[str, str]:
        """The reason for each classifier that failed on some split."""
        return {
            candidate.label: record.message
            for candidate in self.study.candidates
            for record in self._assessed(candidate)[::-1]
            if record.status == "failed"
        }

    @cached_property
    def ranked(self) -> list[Judged]:
        """The assessed classifiers, best first by the leading measure, then by the Brier score."""
        judged = [
            Judged(
                self.study,
                candidate,
                records[: len(candidate.assessments)],
                records[-1 if candidate.pooled else 0],
            )
            for candidate in self.study.candidates
            if len(records := self._assessed(candidate)) == len(candidate.all_assessments)
            and candidate.label not in self.failures
        ]
        lead = self.study.lead

        def place(one: Judged) -> tuple[float, float]:
            value = np.nan_to_num(lead.sign * one.value(lead.name), nan=-np.inf)
            return -round(value, 12), one.value("Brier")

        return sorted(judged, key=place)

    @property
    def reference(self) -> Judged | None:
        return next((judged for judged in self.ranked if judged.candidate.reference), None)

    def ratios(self, judged: Judged, scaling: str | None = None) -> dict[str, float]:
        """Return a classifier's measures divided by the Bayes rule's, if that rule is known."""
        if (rule := self.reference) is None:
            return {}
        pairs = {
            name: [j.value(str(r.ratio_of), scaling) for j in (judged, rule)]
            for name, r in RATIOS.items()
        }
        return {name: value / best if best > 0 else np.nan for name, (value, best) in pairs.items()}

    @property
    def tested(self) -> list[str]:
        """The measures whose differences are tested, the leading one first."""
        return list(dict.fromkeys([*(m.name for m in self.study.judging.measures), *TESTED]))

    @cached_property
    def pairs(self) -> list[Pair]:
        """The tests of each pair of classifiers with the same test rows, better ranked first."""
        comparable = [(a, b) for a, b in combinations(self.ranked, 2) if same_rows(a, b)]
        pairs = []
        for measure in self.tested:
            family = [_test_pair(a, b, measure) for a, b in comparable]
            adjusted = holm(np.array([pair.p for pair in family])).tolist()
            pairs += [replace(pair, p_adjusted=p) for pair, p in zip(family, adjusted, strict=True)]
        return pairs


def same_rows(first: Judged, second: Judged) -> bool:
    def labels(judged: Judged) -> np.ndarray:
        return np.array(judged.candidate.classes, dtype=object)[judged.rows["truth"]]

    ours, theirs = (judged.rows.get("groups", np.empty(0)) for judged in (first, second))
    return np.array_equal(labels(first), labels(second)) and np.array_equal(ours, theirs)


def _test_pair(a: Judged, b: Judged, measure: str) -> Pair:
    study, names, groups = a.study, (a.label, b.label, measure), a.rows.get("groups")
    about = study.measure(measure)
    if about.is_accuracy and study.single:
        both = a.right, b.right, groups
        return Pair(*names, "McNemar", difference(*both), mcnemar(*both))
    if study.single and not among_the_five(study, measure, None):
        first, second = (judged.row_estimates(measure)[0] for judged in (a, b))
        gap, p = first.minus(second, counted=about.reads == "assignments" and groups is None)
        reach = np.ptp(about.limits)
        gap = Bounded(gap.value, *np.clip([gap.low, gap.high], -reach, reach).tolist())
        delong = groups is None and (about.alias_of or measure).startswith("roc_auc")
        return Pair(*names, "DeLong" if delong and about.reads == "ranks" else "paired t", gap, p)
    first_draws, second_draws = a.draws(measure), b.draws(measure)
    test = "paired t" if study.single else "corrected t"
    same = len(first_draws) == len(second_draws)
    gaps = (first_draws - second_draws).round(12) if same else np.empty(0)
    if not len(gaps := gaps[~np.isnan(gaps)]):
        return Pair(*names, test, Bounded(np.nan, np.nan, np.nan), np.nan)
    # Measures that count rows can tie on most splits. That does not make their difference certain,
    # so the spread gets a floor of half a row.
    least = 0.5 / study.test_rows if about.reads == "assignments" else 0
    estimate = replace(study.replication, least_spread=least).estimate(gaps)
    estimate = estimate if among_the_five(study, measure, None) else a.for_few_groups(estimate)
    return Pair(
        *names, test, clipped(estimate, estimate.within(about.limits, CHANGE).limits), estimate.p
    )


def collect(study: CompareStudy, store: Store) -> Comparison:
    wanted = [study.distances] if study.distances else []
    for candidate in study.candidates:
        wanted += [Fits(cache_key, 1) for cache_key in candidate.all_assessments]
        wanted += [*candidate.estimates.values(), *filter(None, [candidate.fits, candidate.nested])]
        wanted += [fits for curve in candidate.curves for _, fits in curve.points]
    bulky = {candidate.fits.cache_key for candidate in study.candidates if candidate.fits}
    records = {
        fits.cache_key: list(
            store.records(fits.cache_key, fits.count, details=fits.cache_key not in bulky)
        )
        for fits in wanted
    }
    used = {record.environment for key_records in records.values() for record in key_records}
    planned = {fits.cache_key: fits.count for fits in wanted}
    progress = sum(map(len, records.values())), sum(planned.values())
    return Comparison(study, records, store.environments(used), progress)


@dataclass(frozen=True)
class Nested:
    #: The leading measure on the outer test rows, for the classifier picked in each outer split.
    value: Bounded
    #: The same measure for the single classifier that does best on the outer test rows.
    hindsight: float
    #: How often each classifier was picked, the commonest first.
    picks: dict[str, int]


def nested(result: Comparison) -> Nested | None:
    """Return the nested estimate, or None if there are too few finished fits for one.

    A classifier that failed on any of the nested splits is never picked.
    """
    study = result.study
    records = {
        c.label: fits for c in study.candidates if c.nested and (fits := result.of(c.nested))
    }
    if len(records) < 2:
        return None
    values = np.array([[record.measures["value"] for record in fits] for fits in records.values()])
    values = np.ma.masked_invalid(values.reshape(len(records), -1, 1 + INNER_FOLDS))
    picks = (study.lead.sign * values[:, :, 1:].mean(axis=2)).argmax(axis=0)
    if not len(picked := values[picks, np.arange(len(picks)), 0].compressed()):
        return None
    if len(picks) == 1:
        value = as_estimate(list(records.values())[picks[0]][0].measures).bounded(study.lead.limits)
    else:
        least = 0.5 / study.test_rows if study.lead.reads == "assignments" else 0
        spread = replace(study.replication, least_spread=least).estimate(picked)
        value = clipped(spread, study.lead.limits)
        if study.lead.is_accuracy:
            value = rate_from(spread, study.rows, study.groups, study.test_rows)
    best = study.lead.sign * (study.lead.sign * values[:, :, 0].mean(axis=1)).max()
    return Nested(value, float(best), dict(Counter(list(records)[i] for i in picks).most_common()))
