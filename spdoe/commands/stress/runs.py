"""Estimates from a stress study's stored runs, each of which is known by its cache key.

Every run tests the same rows with the same fit. So the standard error of any weighted sum of runs
can be computed from the contribution of each part of the rows to that sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spdoe.analysis.breaking import Span
from spdoe.analysis.inference import LEVEL, ROUNDING, UNLIMITED, Estimate
from spdoe.analysis.rates import Bounded, from_parts
from spdoe.analysis.shares import GRID, ROUGH_KNOTS, LossCurve, Shares, knot_weights
from spdoe.commands.stress.fit import ROWS, SHARES, TRACE, at_share
from spdoe.commands.stress.study import Probe, StressStudy
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.scoring import INFLUENCE, unpacked
from spdoe.execution.store import Record, Store
from spdoe.inputs.names import set_off
from spdoe.robustness.limits import usual_size
from spdoe.robustness.runs import Breaking, CleanValue, Runs, Terms

#: The shares at which the report draws a loss curve.
_DRAWN = (0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)


class Mixed(NamedTuple):
    """A run whose fault is kept in only a share of the rows that it hit. The others are clean."""

    key: str
    share: float
    clean: str


@dataclass(frozen=True)
class Harm:
    """What one probe does to one measure. Shares are those of all the rows."""

    measure: MeasureInfo
    #: None if the fault was tested at only one share of the rows.
    tolerated: Bounded | None
    worst_share: float
    #: The loss at the worst share, and that loss as a multiple of the limit.
    loss: Estimate
    severity: float
    #: Where the worst share lies on the pass's own curve, which runs from 0 to 1.
    worst: float = 1.0

    @property
    def rank(self) -> tuple[float, float]:
        """The key that sorts the most harmful first."""
        if self.severity < 1:
            return np.inf, -self.severity
        return self.tolerated.value if self.tolerated else self.worst_share, -self.severity

    def is_clear(self, tests: int) -> bool:
        """Tell whether the loss is significant, as one of so many."""
        return self.loss.value > 0 and self.loss.p * tests < LEVEL


def _key(run: str | Mixed) -> str:
    return run if isinstance(run, str) else run.key


def _summed(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Add draws, in the shape of the first. A random model's or another study's may be longer."""
    total = np.zeros((*arrays[0].shape[:-1], max(draws.shape[-1] for draws in arrays)))
    for draws in arrays:
        total[..., : draws.shape[-1]] += draws
    return total


class Readings(Runs):
    replicates = 1

    def __init__(self, study: StressStudy, store: Store) -> None:
        self.study, self.label, self.store = study, study.label, store
        self.seen = dict[str, Record]()
        self._measures = {measure.name: measure for measure in study.judging.measures}
        self._stored: dict[tuple[str, str], np.ndarray] = {}
        self._harms: dict[tuple[str, str], Harm] = {}

    @property
    def clean(self) -> str:
        return self.study.clean

    def record(self, key: str) -> Record | None:
        if key not in self.seen:
            for record in self.store.records(key, 1, details=False):
                self.seen[key] = record
        return self.seen.get(key)

    def errors(self, run: str | Mixed) -> dict[int, str]:
        record = self.record(_key(run))
        return {1: record.message if record.status == "failed" else ""} if record else {}

    def value(self, run: str | Mixed, measure: str) -> float:
        if isinstance(run, Mixed):
            return np.nan if (draws := self._of_run(run, measure)) is None else float(draws[0])
        record = self.record(run)
        return record.measures.get(measure, np.nan) if record else np.nan

    def rows(self, key: str) -> int:
        """Return the number of rows that a run has used."""
        used = self.value(key, ROWS)
        return int(self.study.rows.every if np.isnan(used) else used)

    def predict_alike(self, run: str | Mixed, other: str | Mixed) -> bool:
        def traces(run: str | Mixed) -> set[float]:
            keys = [run] if isinstance(run, str) else [run.key, *[run.clean] * (run.share < 1)]
            return {self.value(key, TRACE) for key in keys}

        return traces(run) == traces(other)

    def at_level(self, probe: Probe) -> Mixed:
        return Mixed(probe.key, probe.part, self.clean)

    def _of_key(self, key: str, measure: str) -> np.ndarray | None:
        """Return a stored value, followed by each part's contribution to it."""
        if (key, measure) not in self._stored:
            if np.isnan(value := self.value(key, measure)):
                return None
            added = unpacked(self.seen[key].measures[INFLUENCE][measure])
            self._stored[key, measure] = np.concatenate([[value], added])
        return self._stored[key, measure]

    def changes(self, key: str, clean: str, measure: str, shares: Shares) -> np.ndarray | None:
        """Return the draws of the change from clean data, with a row for each of the shares."""
        record, start = self.record(key), self._of_key(clean, measure)
        if not (knots := record and record.measures.get(SHARES, {}).get(measure)) or start is None:
            return None
        found = [self._of_key(key, at_share(measure, knot)) for knot in knots]
        if any(draws is None for draws in found):
            return None
        return knot_weights(tuple(knots), shares) @ _summed([np.array(found), -start[None]])

    def _of_run(self, run: str | Mixed, measure: str) -> np.ndarray | None:
        if isinstance(run, str) or run.share == 1:
            return self._of_key(_key(run), measure)
        if (change := self.changes(run.key, run.clean, measure, (run.share,))) is None:
            return None
        return _summed([change[0], self._stored[run.clean, measure]])

    def _draws(self, terms: Terms) -> np.ndarray | None:
        weighted, scale = [], 0.0
        for weight, run, measure in terms:
            if (draws := self._of_run(run, measure)) is None:
                return None
            weighted.append(weight * draws)
            scale = max(scale, abs(draws[0]))
        return np.where(abs(total := _summed(weighted)) < ROUNDING * scale, 0, total)

    def _groups(self, name: str) -> float:
        """Return the number of independent groups of rows that a measure rests on."""
        measure = self._measures.get(name.partition("\t")[0])
        by_class = measure and measure.needs_labels and not measure.is_accuracy
        return self.study.rows.groups if by_class else np.inf

    def from_draws(self, measure: str, draws: np.ndarray) -> Estimate:
        return from_parts(float(draws[0]), draws[1:], self._groups(measure))

    def estimate(self, terms: Terms, factor: int | None = None) -> Estimate | None:
        if (draws := self._draws(terms := list(terms))) is None:
            return None
        weights, _, (name, *_) = zip(*terms, strict=True)
        measure = self._measures.get(name.partition("\t")[0])
        return self.from_draws(name, draws).within(
            measure.limits if measure else UNLIMITED, weights
        )

    def clean_value(self, measure: str) -> CleanValue | None:
        if (draws := self._draws([(1, self.clean, measure)])) is None:
            return None
        found, trace = self.from_draws(measure, draws), self.value(self.clean, TRACE)
        return CleanValue(found.value, found.se, found.df, tuple(draws.tolist()), "parts", trace)

    @cached_property
    def sizes(self) -> dict[str, float]:
        """By measure, the size of a change that matters. The clean run must have been made."""
        sizes = {k: usual_size(m, self.value(self.clean, k)) for k, m in self._measures.items()}
        return sizes | self.study.usual_sizes | self.study.sizes

    @property
    def limit(self) -> float:
        return self.sizes[self.study.lead.name]

    def sum_curve(
        self, runs: Sequence[tuple[float, str, str]], measure: str, *, changes: bool = False
    ) -> LossCurve | None:
        """Return a weighted sum of curves, each given by its weight, its run and its clean run.

        With ``changes``, each curve is taken less its clean value.
        """
        arrays = []
        for weight, key, clean in runs:
            if (change := self.changes(key, clean, measure, GRID)) is None:
                return None
            start = [] if changes else [self._stored[clean, measure][None]]
            arrays.append(weight * _summed([change, *start]))
        return LossCurve.of(_summed(arrays), self._groups(measure))

    def harm(self, probe: Probe, measure: MeasureInfo) -> Harm | None:
        """Return a probe's harm at its worst share, or None if its run gave no value."""
        if (name := (probe.key, measure.name)) in self._harms:
            return self._harms[name]
        limit, run = self.sizes[measure.name], (-measure.sign, probe.key, self.clean)
        if (curve := self.sum_curve([run], measure.name, changes=True)) is not None:
            facts = self.seen[probe.key].measures
            rough = tuple(facts[SHARES][measure.name]) == ROUGH_KNOTS
            worst, loss = GRID[curve.worst], curve.estimate(curve.worst)
            found = np.array([*vars(curve.tolerated(limit, rough=rough)).values(), worst])
            # A rough curve's least knots stand for one row, which may be a larger share.
            least = rough / facts[ROWS] * np.array([1, 0, 1, 1])
            *ends, share = np.maximum(probe.reach * found, least).tolist()
            tolerated = Bounded(*ends)
        elif change := self.change(probe.key, measure.name):
            tolerated, share, worst, loss = None, probe.reach, 1.0, change.times(-measure.sign)
        else:
            return None
        self._harms[name] = Harm(measure, tolerated, share, loss, loss.value / limit, worst)
        return self._harms[name]

    def verdict(self, probe: Probe) -> Harm | None:
        """Return the harm in the deciding measure that reaches its limit first.

        The ends of the tolerated share are those that any of the deciding measures reaches first.
        """
        if not (harms := [h for m in self.study.deciders if (h := self.harm(probe, m))]):
            return None
        first = min(harms, key=lambda harm: harm.rank)
        if not (ends := [tuple(vars(h.tolerated).values()) for h in harms if h.tolerated]):
            return first
        tolerated = Bounded(*np.fmin.reduce(ends).tolist())
        return replace(first, tolerated=tolerated)

    def ranked(self) -> dict[int, Harm]:
        """Return each probe's verdict by the probe's position, the most harmful first."""
        found = ((i, self.verdict(probe)) for i, probe in enumerate(self.study.probes))
        return dict(sorted(((i, h) for i, h in found if h), key=lambda item: item[1].rank))

    def twins(self) -> dict[int, int]:
        """Map each scanned probe that predicts as an earlier one of its column to that one."""
        first, twins = dict[tuple[object, ...], int](), {}
        for i, probe in enumerate(self.study.probes):
            trace = self.value(probe.key, TRACE)
            if not (probe.named or np.isnan(trace) or self.predict_alike(probe.key, self.clean)):
                alike = probe.column, probe.reach, round(trace, 7)
                if first.setdefault(alike, i) != i:
                    twins[i] = first[alike]
        return twins

    def bisected(self, probe: Probe, points: Sequence[tuple[float, str]]) -> Breaking:
        """Return a probe's curve, from each level that was tried and the cache key of its run."""
        assert probe.span is not None
        harms = (self.harm(probe, measure) for measure in self.study.deciders)
        worst = max(filter(None, harms), key=lambda h: self._relative_loss(probe, h), default=None)
        measure = worst.measure if worst else self.study.lead
        curve = self.curve(measure, probe.span, self.sizes[measure.name], dict(points))
        start = self.value(points[0][1], measure.name)
        # The probe's own noun has its scanned level.
        title = probe.noun if probe.named else KINDS[probe.fault].noun.format(set_off(probe.column))
        return Breaking(self.label, probe.name, measure, start, curve, probe.unit, title)

    def _relative_loss(self, probe: Probe, harm: Harm) -> float:
        name = harm.measure.name
        change = self.value(probe.key, name) - self.value(self.clean, name)
        return -harm.measure.sign * change / self.sizes[name]

    def by_share(self, probe: Probe) -> Breaking | None:
        """Return a probe's loss over the share of the rows. Its point is the tolerated share."""
        if (harm := self.verdict(probe)) is None or harm.tolerated is None:
            return None
        measure, shares = harm.measure, {*_DRAWN, harm.worst}
        runs = {probe.reach * share: Mixed(probe.key, share, self.clean) for share in shares}
        span, limit = Span(0.0, probe.reach), self.sizes[measure.name]
        curve = self.curve(measure, span, limit, {0.0: self.clean, **runs})
        start, curve = self.value(self.clean, measure.name), replace(curve, located=harm.tolerated)
        return Breaking(self.label, probe.name, measure, start, curve, "share", probe.noun)
