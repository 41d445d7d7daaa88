"""Read a comparison from the store: each classifier's measures, and the tests between them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from spdoe.analysis.inference import LEVEL, Estimate, holm
from spdoe.analysis.influence import Influence, influences
from spdoe.analysis.rates import Bounded, difference, mcnemar, rate, rate_from
from spdoe.execution.store import Environment, Record, Store
from spdoe.membership.crossfit import BETA, RAW
from spdoe.membership.measures import NAMES
from spdoe.studies.compare.study import Candidate, CompareStudy, Fits

#: The measures whose differences are tested, each under one scaling.
TESTED = {"CR": RAW, "Ac": BETA, "AS": BETA, "Brier": RAW}
_RANGES = {"Ac": (-1, 1), "AS": (-1, 1), "Brier": (0, 2), "log_loss": (0, np.inf)}


@dataclass(frozen=True)
class Judged:
    """A classifier that has been assessed in every repeat."""

    study: CompareStudy
    candidate: Candidate
    records: list[Record]

    @property
    def label(self) -> str:
        return self.candidate.label

    @property
    def rows(self) -> dict[str, np.ndarray]:
        """The first repeat's test rows, as `assessment.Tested` keeps them."""
        return self.records[0].details or {}

    @property
    def right(self) -> np.ndarray:
        return self.rows["truth"] == self.rows["assigned"]

    def by_repeat(self, measure: str, scaling: str) -> np.ndarray:
        return np.array([r.measures[scaling]["values"][NAMES.index(measure)] for r in self.records])

    def value(self, measure: str, scaling: str = RAW) -> float:
        return float(self.by_repeat(measure, scaling).mean())

    def draws(self, measure: str, scaling: str) -> np.ndarray:
        """Return its value on each fold, on each of repeated holdouts, or on each part of one."""
        if self.study.resampling == "holdout" and not self.study.single:
            return self.by_repeat(measure, scaling)
        return np.ravel([r.measures[scaling]["draws"][NAMES.index(measure)] for r in self.records])

    def bounded(self, measure: str, scaling: str = RAW) -> Bounded:
        study, value = self.study, self.value(measure, scaling)
        if measure == "CR" and study.single:
            return rate(self.right, self.rows.get("groups"))
        found = study.replication.estimate(self.draws(measure, RAW if measure == "CR" else scaling))
        if measure == "CR":
            return rate_from(replace(found, value=value), study.rows, study.groups, study.test_rows)
        if found.se < 1e-12:  # no spread was seen, which is not to say that there is none
            return Bounded(value, np.nan, np.nan)
        return Bounded(value, *np.clip([found.low, found.high], *_RANGES[measure]).tolist())

    @cached_property
    def influences(self) -> list[Influence]:
        sample, groups = self.rows["sample"], self.rows.get("groups")
        units = None if groups is None else groups[sample]
        return influences(self.rows["scaled"][sample], self.rows["X"], units)


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    measure: str
    test: str
    #: The first less the second.
    difference: Bounded
    p: float
    p_adjusted: float = np.nan

    @property
    def significant(self) -> bool:
        return self.p_adjusted < LEVEL


@dataclass(frozen=True)
class Comparison:
    study: CompareStudy
    #: By cache key, those of the study's fits and assessments that are done.
    records: dict[str, list[Record]]
    environments: list[Environment]
    #: The fits that are done, and those planned.
    progress: tuple[int, int]

    def of(self, fits: Fits) -> list[Record]:
        """Return the fits if all are done and none failed, and otherwise none."""
        found = self.records[fits.cache_key][: fits.count]
        return found if len(found) == fits.count and all(r.status == "ok" for r in found) else []

    def _assessed(self, candidate: Candidate) -> list[Record]:
        return [record for cache_key in candidate.assessments for record in self.records[cache_key]]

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
        """By falling CR, and then by rising Brier score."""
        judged = [
            Judged(self.study, candidate, records)
            for candidate in self.study.candidates
            if len(records := self._assessed(candidate)) == len(candidate.assessments)
            and candidate.label not in self.failures
        ]
        return sorted(judged, key=lambda j: (-round(j.value("CR"), 12), j.value("Brier")))

    @cached_property
    def pairs(self) -> list[Pair]:
        """Each pair that was tested on the same rows, the higher in rank first."""
        alike = [(a, b) for a, b in combinations(self.ranked, 2) if same_rows(a, b)]
        found = []
        for measure in TESTED:
            family = [_tested(a, b, measure) for a, b in alike]
            adjusted = holm(np.array([pair.p for pair in family])).tolist()
            found += [replace(pair, p_adjusted=p) for pair, p in zip(family, adjusted, strict=True)]
        return found


def same_rows(first: Judged, second: Judged) -> bool:
    def labels(judged: Judged) -> np.ndarray:
        return np.array(judged.candidate.classes, dtype=object)[judged.rows["truth"]]

    ours, theirs = (judged.rows.get("groups", np.empty(0)) for judged in (first, second))
    return np.array_equal(labels(first), labels(second)) and np.array_equal(ours, theirs)


def _tested(a: Judged, b: Judged, measure: str) -> Pair:
    study, names = a.study, (a.label, b.label, measure)
    if measure == "CR" and study.single:
        both = a.right, b.right, a.rows.get("groups")
        return Pair(*names, "McNemar", difference(*both), mcnemar(*both))
    gaps = (a.draws(measure, TESTED[measure]) - b.draws(measure, TESTED[measure])).round(12)
    # Counts of rows can tie on most splits, which does not make their difference sure.
    least = 0.5 / study.test_rows if measure == "CR" else 0
    found: Estimate = replace(study.replication, least_spread=least).estimate(gaps)
    ends = (found.low, found.high) if found.se else (np.nan, np.nan)
    test = "paired t" if study.single else "corrected t"
    return Pair(*names, test, Bounded(found.value, *ends), found.p)


def collect(study: CompareStudy, store: Store) -> Comparison:
    wanted = [study.distances] if study.distances else []
    for candidate in study.candidates:
        wanted += [Fits(cache_key, 1) for cache_key in candidate.assessments]
        wanted += [*candidate.estimates.values(), *filter(None, [candidate.fits])]
        wanted += [fits for curve in candidate.curves for _, fits in curve.points]
    bulky = {candidate.fits.cache_key for candidate in study.candidates if candidate.fits}
    records = {
        fits.cache_key: list(
            store.records(fits.cache_key, fits.count, details=fits.cache_key not in bulky)
        )
        for fits in wanted
    }
    used = {record.environment for found in records.values() for record in found}
    planned = {fits.cache_key: fits.count for fits in wanted}
    progress = sum(map(len, records.values())), sum(planned.values())
    return Comparison(study, records, store.environments(used), progress)
