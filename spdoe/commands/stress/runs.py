"""Estimates from a stress study's stored runs.

Every run tests the same rows with the same fit. So the standard error of any weighted sum of runs
can be computed from the contribution of each part of the rows to that sum.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from spdoe.analysis.breaking import Curve
from spdoe.analysis.inference import ROUNDING, UNLIMITED, Estimate, holm
from spdoe.analysis.rates import from_parts, resting_on
from spdoe.commands.stress.fit import TRACE
from spdoe.commands.stress.study import StressStudy
from spdoe.evaluation.scoring import INFLUENCE, unpacked
from spdoe.execution.store import Record, Store
from spdoe.robustness.requirements import CleanValue

#: Each term is a weight, a run's cache key and a measure.
Terms = Iterable[tuple[float, str, str]]
#: The defaults for the smallest change that matters: an absolute size for a bounded measure, and a
#: share of the clean value for an unbounded one.
USUAL_SIZE, USUAL_SHARE = 0.02, 0.05


def as_estimate(draws: np.ndarray) -> Estimate:
    """Make an estimate from ``draws``: a value, followed by each part's contribution to it."""
    return from_parts(float(draws[0]), draws[1:])


class Readings:
    def __init__(self, study: StressStudy, store: Store) -> None:
        self.study, self._store, self.seen = study, store, dict[str, Record]()

    def record(self, key: str) -> Record | None:
        if key not in self.seen:
            for record in self._store.records(key, 1, details=False):
                self.seen[key] = record
        return self.seen.get(key)

    def failure(self, key: str) -> str:
        record = self.record(key)
        return record.message if record and record.status == "failed" else ""

    def value(self, key: str, measure: str) -> float:
        record = self.record(key)
        return record.measures.get(measure, np.nan) if record else np.nan

    def draws(self, terms: Terms) -> np.ndarray | None:
        total, scale = np.zeros(1), 0.0
        for weight, key, measure in terms:
            if np.isnan(value := self.value(key, measure)):
                return None
            added = unpacked(self.seen[key].measures[INFLUENCE][measure])
            total, scale = (
                total + weight * np.r_[value, added.astype(float)],
                max(scale, abs(value)),
            )
        return np.where(abs(total) < ROUNDING * scale, 0, total)

    def estimate(self, terms: Terms) -> Estimate | None:
        if (draws := self.draws(terms := list(terms))) is None:
            return None
        weights, _, names = zip(*terms, strict=True)
        known = {m.name: m for m in self.study.judging.measures}
        estimate, measure = as_estimate(draws), known.get(names[0].partition("\t")[0])
        if measure and not measure.is_accuracy:
            estimate = resting_on(estimate, self.study.rows.groups)
        return estimate.within(measure.limits if measure else UNLIMITED, weights)

    def level(self, key: str, measure: str) -> Estimate | None:
        return self.estimate([(1, key, measure)])

    def change(self, key: str, measure: str, since: str = "") -> Estimate | None:
        """Return the change from another run, by default from the clean one."""
        return self.estimate([(1, key, measure), (-1, since or self.study.clean, measure)])

    def clean_value(self, measure: str) -> CleanValue | None:
        if (draws := self.draws([(1, self.study.clean, measure)])) is None:
            return None
        estimate, trace = as_estimate(draws), self.value(self.study.clean, TRACE)
        return CleanValue(
            estimate.value, estimate.se, estimate.df, tuple(draws.tolist()), "parts", trace
        )

    @cached_property
    def sizes(self) -> dict[str, float]:
        """By measure, the size of a change that matters."""

        def usual(name: str, bounded: bool) -> float:
            share = USUAL_SHARE * abs(np.nan_to_num(self.value(self.study.clean, name)))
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

    def curve(self, probe: int, points: Iterable[tuple[float, str]]) -> Curve:
        span, keys, lead = self.study.probes[probe].span, dict(points), self.study.lead
        assert span is not None

        def loss(first: float, second: float) -> Estimate | None:
            change = self.change(keys[second], lead.name, keys[first])
            return change and change.times(-lead.sign)

        return Curve.of(span, self.limit, keys, loss)
