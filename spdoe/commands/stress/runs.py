"""Estimates from a stress study's stored runs, each of which is known by its cache key.

Every run tests the same rows with the same fit. So the standard error of any weighted sum of runs
can be computed from the contribution of each part of the rows to that sum.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from spdoe.analysis.inference import ROUNDING, UNLIMITED, Estimate, holm
from spdoe.analysis.rates import from_parts, resting_on
from spdoe.commands.stress.fit import TRACE
from spdoe.commands.stress.study import Probe, StressStudy
from spdoe.evaluation.scoring import INFLUENCE, unpacked
from spdoe.execution.store import Record, Store
from spdoe.robustness.runs import Breaking, CleanValue, Runs, Terms

#: The defaults for the smallest change that matters: an absolute size for a bounded measure, and a
#: share of the clean value for an unbounded one.
USUAL_SIZE, USUAL_SHARE = 0.02, 0.05


class Readings(Runs):
    replicates = 1

    def __init__(self, study: StressStudy, store: Store) -> None:
        self.study, self.label, self.clean = study, study.label, study.clean
        self._store, self.seen = store, dict[str, Record]()

    def record(self, key: str) -> Record | None:
        if key not in self.seen:
            for record in self._store.records(key, 1, details=False):
                self.seen[key] = record
        return self.seen.get(key)

    def errors(self, run: str) -> dict[int, str]:
        record = self.record(run)
        return {1: record.message if record.status == "failed" else ""} if record else {}

    def value(self, run: str, measure: str) -> float:
        record = self.record(run)
        return record.measures.get(measure, np.nan) if record else np.nan

    def predicts_as_clean(self, run: str) -> bool:
        return self.value(run, TRACE) == self.value(self.clean, TRACE)

    def _draws(self, terms: Terms) -> np.ndarray | None:
        """Return a weighted sum of runs, followed by each part's contribution to it."""
        total, scale = np.zeros(1), 0.0
        for weight, key, measure in terms:
            if np.isnan(value := self.value(key, measure)):
                return None
            added = unpacked(self.seen[key].measures[INFLUENCE][measure])
            total = total + weight * np.r_[value, added.astype(float)]
            scale = max(scale, abs(value))
        return np.where(abs(total) < ROUNDING * scale, 0, total)

    def from_draws(self, measure: str, draws: np.ndarray) -> Estimate:
        return from_parts(float(draws[0]), draws[1:])

    def estimate(self, terms: Terms, factor: int | None = None) -> Estimate | None:
        if (draws := self._draws(terms := list(terms))) is None:
            return None
        weights, _, (name, *_) = zip(*terms, strict=True)
        known = {m.name: m for m in self.study.judging.measures}
        estimate, measure = self.from_draws(name, draws), known.get(name.partition("\t")[0])
        if measure and not measure.is_accuracy:
            estimate = resting_on(estimate, self.study.rows.groups)
        return estimate.within(measure.limits if measure else UNLIMITED, weights)

    def clean_value(self, measure: str) -> CleanValue | None:
        if (draws := self._draws([(1, self.clean, measure)])) is None:
            return None
        found, trace = self.from_draws(measure, draws), self.value(self.clean, TRACE)
        return CleanValue(found.value, found.se, found.df, tuple(draws.tolist()), "parts", trace)

    @cached_property
    def sizes(self) -> dict[str, float]:
        """By measure, the size of a change that matters."""

        def usual(name: str, bounded: bool) -> float:
            share = USUAL_SHARE * abs(np.nan_to_num(self.value(self.clean, name)))
            return USUAL_SIZE if bounded else float(f"{share:.1g}") or USUAL_SIZE

        measures = self.study.judging.measures
        return {m.name: usual(m.name, None not in m.bounds) for m in measures} | self.study.sizes

    @property
    def limit(self) -> float:
        return self.sizes[self.study.lead.name]

    def scanned(self, measure: str) -> tuple[list[Estimate | None], np.ndarray]:
        """Return each probe's change, and its p value adjusted for the number of probes."""
        changes = [self.change(probe.key, measure) for probe in self.study.probes]
        return changes, holm(np.array([change.p if change else np.nan for change in changes]))

    def breaking(self, probe: Probe, points: Sequence[tuple[float, str]]) -> Breaking:
        """Return a probe's curve, from each level that was tried and the cache key of its run."""
        assert probe.span is not None
        lead, start = self.study.lead, self.value(points[0][1], self.study.lead.name)
        curve = self.curve(lead, probe.span, self.limit, dict(points))
        return Breaking(self.label, probe.name, lead, start, curve, probe.unit, probe.noun)
