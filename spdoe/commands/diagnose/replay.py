"""Replay a batch's faults on the labelled reference, and divide the change among its causes."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any, cast

import numpy as np

from spdoe.analysis.inference import Estimate
from spdoe.analysis.rates import Bounded, from_parts
from spdoe.commands.diagnose.batch import Batch
from spdoe.commands.diagnose.diagnosis import POPULATION, UNEXPLAINED, Cause, Diagnosis, Oddity
from spdoe.commands.diagnose.infer import Found, Inference, infer
from spdoe.commands.diagnose.population import design_effect
from spdoe.evaluation.evaluate import Trial, predictions_for
from spdoe.evaluation.faults.kinds import DISTORTED
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.measures.measure import Measure, Predictions
from spdoe.evaluation.sources import Tabular
from spdoe.evaluation.split import Split
from spdoe.execution.jobs import in_words
from spdoe.inputs.names import set_off
from spdoe.robustness.columns import traits_of
from spdoe.robustness.fault_words import clause_at
from spdoe.simulate.streams import Streams

#: The most rows of the reference that are replayed. Fewer than ``_FEWEST_ROWS`` are repeated, so
#: that the choice of the faulty rows adds little noise.
_MOST_ROWS, _FEWEST_ROWS = 15_000, 8000
#: Up to this many causes, all their combinations are replayed.
_MOST_CROSSED = 4
#: The number of parts into which rows are divided for the sampling error of a batch.
_PARTS = 200
#: The scores match if their gap is within chance, at the level 0.1%, plus this much.
_SLACK, _CHANCE_GAP = 0.03, 1.95
#: Weights that leave fewer effective rows, or a smaller share of them, are thin.
_FEWEST_EFFECTIVE, _LEAST_EFFECTIVE = 50, 0.01
#: Stands for the population among the positions of the faults.
_WEIGHTS = -1
#: A weighted sum of runs, each of which is a set of causes.
Contrast = Iterable[tuple[float, frozenset[int]]]


def diagnose(
    trial: Trial, batch: Batch, limits: Mapping[str, float], read: Collection[int]
) -> Diagnosis:
    """Diagnose one batch. ``limits`` has the loss that matters in each deciding measure."""
    source, streams = trial.source, Streams(trial.seed, 1)
    whole = source.split({}, (), streams, cast(Classifier, trial.rule).inputs.table)
    rows = np.sort(streams("replayed rows").permutation(len(whole.y_test))[:_MOST_ROWS])
    parts = np.asarray(source.parts)[whole.test_rows]
    clusters = None if cast(Tabular, source).clusters is None else parts[rows]
    found = infer(whole.take("test", rows), clusters, batch, traits_of(source), read, trial.seed)
    try:
        seen, error = batch.classify(), ""
    except Exception as raised:
        seen, error = None, in_words(raised)
    replay, measures = _Replay(trial, whole, rows, found, len(batch.X)), trial.scoring.measures
    replay.allow_for_dependence(seen, clusters)

    def severity(changes: Mapping[str, float]) -> float:
        return max(-m.sign * changes[m.name] / limits[m.name] for m in measures if m.name in limits)

    faults = sorted(
        map(replay.cause, range(len(found.faults))),
        key=lambda c: -np.inf if c.error else -severity(_values(c)),
    )
    causes = [*faults, *([replay.cause(_WEIGHTS)] if found.weights is not None else [])]
    expected, observed = replay.expected(), _observed(trial, seen, batch.labelled) if seen else {}
    broken = {source.names[j] for fault in found.faults for j in fault.aim.columns}
    if not broken.isdisjoint(trial.scoring.decision.columns):  # the batch's own costs are wrong
        observed = {
            m.name: observed[m.name] for m in measures if m.name in observed and not m.needs_costs
        }
    if batch.labelled and observed:
        rest = {
            k: replace(e, value=observed[k].value - e.value)
            for k, e in expected.items()
            if k in observed
        }
        causes.append(Cause(UNEXPLAINED, (), _bounded(rest)))
    oddities = tuple(Oddity(source.names[j], replay.distorted(j, batch.X[:, j])) for j in found.odd)
    # A distortion is replayed, but that it keeps the rows' order is only a guess.
    distorted = (cause for cause in faults if cause.fault == DISTORTED.name and cause.changes)
    odd = {cause.columns[0]: Oddity(cause.columns[0], _values(cause)) for cause in distorted}
    oddities = (*odd.values(), *(oddity for oddity in oddities if oddity.column not in odd))
    scores, gap, allowed = replay.check(seen)
    fewest = min(max(_FEWEST_EFFECTIVE, _LEAST_EFFECTIVE * len(rows)), len(rows) / 2)
    is_thin = replay.effective_rows < fewest
    doubts = {
        "scores": gap is not None and gap > allowed,
        # One column does not really leave the reference behind while all the others stay.
        "rows": is_thin and len(found.moved) == 1,
        "column": any(severity(oddity.changes) >= 1 for oddity in oddities),
    }
    return Diagnosis(
        rows=len(batch.X),
        causes=tuple(causes),
        oddities=oddities,
        clean=_bounded({m.name: _estimate(replay.clean[m.name]) for m in measures}, measures),
        expected=_bounded(expected, measures),
        cost=_bounded(replay.change(replay.working)),
        observed=_bounded(observed, measures),
        flipped=replay.flipped(replay.working),
        error=error,
        gap=gap,
        allowed_gap=allowed,
        effective_rows=replay.effective_rows,
        is_thin=is_thin,
        unexplained=tuple(reason for reason, holds in doubts.items() if holds),
        scores=scores,
    )


def _values(cause: Cause) -> dict[str, float]:
    return {name: change.value for name, change in cause.changes.items()}


def _estimate(draws: np.ndarray, variance: float = 0.0) -> Estimate:
    """Make an estimate from its draws, with some further variance that is known."""
    found = from_parts(float(draws[0]), draws[1:])
    total = found.se**2 + variance
    df = found.df * (total / found.se**2) ** 2 if found.se > 1e-12 else np.inf
    return Estimate(found.value, float(np.sqrt(total)), df)


def _bounded(
    estimates: Mapping[str, Estimate], measures: Iterable[Measure] = ()
) -> dict[str, Bounded]:
    """Return the intervals of the estimates that are known. Those of ``measures`` are values."""
    limits = {measure.name: measure.limits for measure in measures}
    held = {k: e.fitted_within(limits[k]) if k in limits else e for k, e in estimates.items()}
    return {k: Bounded(e.value, e.low, e.high) for k, e in held.items() if np.isfinite(e.margin)}


def _observed(trial: Trial, seen: Predictions, labelled: bool) -> dict[str, Estimate]:
    parts = np.arange(len(seen.truth)) % _PARTS
    known = (m for m in trial.scoring.measures if (labelled if m.needs_labels else not m.directed))
    draws = {measure.name: measure.with_influence(seen, parts, _PARTS) for measure in known}
    return {name: _estimate(each) for name, each in draws.items() if not np.isnan(each[0])}


def _scores_of(predictions: Predictions) -> np.ndarray:
    if predictions.probabilities.shape[1] > 2:
        return predictions.probabilities.max(axis=1)
    return predictions.probabilities[:, 1 if predictions.positive is None else predictions.positive]


def _effective(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())


@dataclass(frozen=True)
class _Run:
    """Each measure's draws, by the parts of the reference and by parts of single replayed rows."""

    by_part: dict[str, np.ndarray]
    by_row: dict[str, np.ndarray]


class _Replay:
    """The runs of a factorial, whose factors are the faults and the population's weights."""

    def __init__(
        self, trial: Trial, whole: Split, rows: np.ndarray, found: Inference, batch_rows: int
    ) -> None:
        self._trial, self._found, self._streams = trial, found, Streams(trial.seed, 1)
        copies = -(-_FEWEST_ROWS // len(rows)) if found.faults else 1
        self._split = whole.take("test", np.tile(rows, copies))
        weights = np.ones(len(rows)) if found.weights is None else found.weights
        self.effective_rows = _effective(weights)
        # Truncated importance weights (Ionides, 2008) keep a few rows from deciding the result.
        for _ in range(3):
            weights = np.minimum(weights / weights.mean(), len(rows) ** 0.5 / 2)
        self._weights = np.tile(weights / weights.mean(), copies)
        self._replayed_rows = _effective(weights)
        self._batch_rows, everywhere = batch_rows, predictions_for(trial, whole, self._streams)
        parts = np.asarray(trial.source.parts)
        self.clean = trial.scoring.draws(everywhere, np.asarray(whole.test_rows), parts)
        self._predictions = {frozenset[int](): everywhere.take(np.tile(rows, copies))}
        self._clean_scores, self._copies = _scores_of(everywhere.take(rows)), copies
        self._effect, self._noise = 1.0, self._own_noise() if found.faults else 0.0
        self._runs: dict[frozenset[int], _Run] = {}
        self._errors = {i: error for i in range(len(found.faults)) if (error := self._error(i))}
        #: The faults under which the model gives an answer.
        self.working = frozenset(range(len(found.faults))) - set(self._errors)
        self._causes = self.working | ({_WEIGHTS} if found.weights is not None else set())
        self._doubts = {i: self._doubt(i) for i in self._causes}

    def _own_noise(self) -> float:
        """Return the share of a random model's decisions that change without any fault."""
        first = self._classified(self._split)
        if np.array_equal(first.assigned, np.asarray(first.before)):
            return 0.0
        self._predictions[frozenset()] = replace(first, before=None)
        return float(np.mean(self._classified(self._split).assigned != first.assigned))

    def allow_for_dependence(self, seen: Predictions | None, clusters: np.ndarray | None) -> None:
        """Widen the check of the scores if their rows are dependent."""
        if seen is not None:
            self._effect = design_effect(self._clean_scores, _scores_of(seen), clusters)

    def _error(self, i: int) -> str:
        try:
            self._predicted(frozenset([i]))
        except Exception as error:
            return in_words(error)
        return ""

    def _draws_for(self, i: int) -> np.ndarray:
        """Return the numbers that choose a fault's rows. Faults of the same rows share them."""
        faults = self._found.faults
        first = next(k for k in range(i + 1) if k == i or _in_the_same_rows(faults[k], faults[i]))
        count = len(self._weights)
        return (self._streams(f"faulty rows {first}").permutation(count) + 0.5) / count

    def _faulty(self, faults: Iterable[int], varied: Mapping[int, tuple[float, Any]]) -> Split:
        """Return the rows with some faults, each at its share and level unless it is ``varied``."""
        split = self._split
        for i in sorted(faults):
            fault = self._found.faults[i]
            share, level = varied.get(i, (fault.mixture.share, None))
            shares = np.tile(fault.shares, self._copies) if np.ndim(fault.shares) else fault.shares
            hit = self._draws_for(i) < shares * share / fault.mixture.share
            split = split.partly(fault.applied(split, self._streams, level), hit)
        return split

    def _classified(self, split: Split) -> Predictions:
        # Only the batch's own warnings are of interest.
        with warnings.catch_warnings(action="ignore"):
            made = predictions_for(self._trial, split, self._streams)
        return replace(made, before=self._predictions[frozenset()].assigned)

    def _predicted(self, causes: frozenset[int]) -> Predictions:
        if (faults := causes - {_WEIGHTS}) not in self._predictions:
            self._predictions[faults] = self._classified(self._faulty(faults, {}))
        return self._predictions[faults]

    def _measured(self, predictions: Predictions, weighted: bool) -> _Run:
        rows, by_part, by_row = np.arange(len(self._weights)), {}, {}
        parts = np.asarray(self._trial.source.parts)
        of_rows, count = parts[self._split.test_rows], parts.max() + 1
        single = self._streams("parts of rows").integers(_PARTS, size=len(rows))
        for measure in self._trial.scoring.measures:
            used, each = rows, predictions
            if weighted and measure.weighs:
                each = replace(predictions, weights=self._weights)
            elif weighted:  # each row is taken about as often as its weight says
                used = np.searchsorted(np.cumsum(self._weights), rows + 0.5).clip(max=rows[-1])
                each = predictions.take(used)
            by_part[measure.name] = measure.with_influence(each, of_rows[used], count)
            by_row[measure.name] = measure.with_influence(each, single[used], _PARTS)
        return _Run(by_part, by_row)

    def _run(self, causes: frozenset[int]) -> _Run:
        if causes not in self._runs:
            self._runs[causes] = self._measured(self._predicted(causes), _WEIGHTS in causes)
        return self._runs[causes]

    def _values(self, split: Split, weighted: bool = False) -> dict[str, float]:
        run = self._measured(self._classified(split), weighted)
        return {name: float(draws[0]) for name, draws in run.by_part.items()}

    def _doubt(self, i: int) -> dict[str, float]:
        """Return, by measure, the variance that the estimate of a fault's share and level adds.

        Weights assume that the columns mean for the class what they did. That holds only roughly,
        so half of their effect counts as a standard error.
        """
        start, clean = (self._run(frozenset(causes)).by_part for causes in ([i], []))
        if i == _WEIGHTS:
            return {name: (start[name][0] - clean[name][0]) ** 2 / 4 for name in start}
        fault = self._found.faults[i]
        share, se, variances = fault.mixture.share, fault.mixture.se, dict.fromkeys(start, 0.0)
        others = [(share + se if share + se < 1 else share - se, None)]
        for varied in others + ([(share, fault.guess.doubt)] if fault.guess.doubt else []):
            for name, value in self._values(self._faulty([i], {i: varied})).items():
                variances[name] += (value - start[name][0]) ** 2
        return variances

    def _sum(
        self, contrast: Contrast, doubtful: Iterable[int], *, level: bool = False
    ) -> dict[str, Estimate]:
        """Estimate a weighted sum of runs, as it would come out on a batch of this size.

        With ``level``, the reference's clean value is added to it.
        """
        runs, found = [(weight, self._run(causes)) for weight, causes in contrast], {}
        rows = _effective(self._weights) / self._batch_rows
        for name, clean in self.clean.items():
            by_part = sum(weight * run.by_part[name] for weight, run in runs) + clean * level
            by_row = sum(weight * run.by_row[name] for weight, run in runs)
            by_row = by_row + self._run(frozenset()).by_row[name] * level
            doubts = sum(self._doubts[i][name] for i in doubtful)
            found[name] = _estimate(by_part, float(np.square(by_row[1:]).sum() * rows) + doubts)
        return found

    def expected(self) -> dict[str, Estimate]:
        return self._sum([(1, self._causes), (-1, frozenset())], self._causes, level=True)

    def _orders(self) -> list[tuple[int, ...]]:
        """Return orders in which to switch the causes on. A cause's part is its mean step in them.

        All orders give Shapley's values. One order and its reverse give them too, unless three
        causes interact.
        """
        causes = tuple(sorted(self._causes))
        return (
            list(permutations(causes)) if len(causes) <= _MOST_CROSSED else [causes, causes[::-1]]
        )

    def change(self, causes: Collection[int]) -> dict[str, Estimate]:
        """Estimate the sum of some causes' parts."""
        orders, weights = self._orders(), {frozenset[int](): 0.0}
        for order in orders:
            for place in (order.index(cause) for cause in causes):
                for sign, run in (
                    (1, frozenset(order[: place + 1])),
                    (-1, frozenset(order[:place])),
                ):
                    weights[run] = weights.get(run, 0) + sign / len(orders)
        return self._sum(((weight, run) for run, weight in weights.items()), causes)

    def flipped(self, faults: frozenset[int]) -> float:
        before, after = (self._predicted(run).assigned for run in (frozenset(), faults))
        return max(float(np.average(before != after, weights=self._weights)) - self._noise, 0.0)

    def cause(self, i: int) -> Cause:
        names = self._trial.source.names
        if i == _WEIGHTS:
            moved = tuple(names[j] for j in self._found.moved[:3])
            return Cause(POPULATION, moved, _bounded(self.change([i])))
        fault = self._found.faults[i]
        columns, guess = tuple(names[j] for j in fault.aim.columns), fault.guess
        share = Estimate(fault.mixture.share, fault.mixture.se, np.inf, limits=(0, 1))
        level = guess.value if fault.kind.unit == "share" else guess.level
        level = None if isinstance(level, np.ndarray) else level
        subject = " and ".join(map(set_off, columns))
        clause = clause_at(fault.kind, fault.aim, subject, guess.level, rough=guess.is_rough)
        cause = Cause(fault.kind.name, columns, {}, level, _bounded({"": share})[""], clause)
        if i in self._errors:
            return replace(cause, error=self._errors[i])
        flipped = self.flipped(frozenset([i]))
        return replace(cause, changes=_bounded(self.change([i])), flipped=flipped)

    def distorted(self, j: int, wanted: np.ndarray) -> dict[str, float]:
        """Return each measure's change if a column's values were replaced by those of the batch.

        Numbers keep their order. Categories have none, and are given to the rows at random.
        """
        split = self._faulty(self.working, {})
        values, known = split.X_test[:, j], self._split.categories.get(j)
        wanted = np.sort(wanted[wanted < (np.inf if known is None else len(known))])
        hit, ties = ~np.isnan(values) & (len(wanted) > 0), self._streams("ties").random(len(values))
        order = np.lexsort((ties[hit], values[hit] * (known is None)))
        new = values.copy()
        new[np.flatnonzero(hit)[order]] = wanted[
            np.arange(len(order)) * len(wanted) // max(len(order), 1)
        ]
        start = self._run(self.working).by_part
        try:
            moved = self._values(
                replace(split, unchanged_test=split.X_test).with_cells("test", j, hit, new)
            )
        except Exception:
            return dict.fromkeys(start, 0.0)  # the batch itself shows whether the model fails
        return {name: value - float(start[name][0]) for name, value in moved.items()}

    def check(self, seen: Predictions | None) -> tuple[dict[str, Any], float | None, float]:
        """Return the scores' quantiles, their gap between batch and replay, and the allowed gap."""
        sides: dict[str, tuple[np.ndarray, np.ndarray | None]] = {}
        sides |= {"reference": (_scores_of(self._predicted(frozenset())), None)}
        sides |= {"replay": (_scores_of(self._predicted(self.working)), self._weights)}
        sides |= {"batch": (_scores_of(seen), None)} if seen else {}
        # Scores that differ only by rounding must not count as different.
        curves = {name: _distribution(x.round(6), w) for name, (x, w) in sides.items()}
        levels = np.linspace(0, 1, 21).clip(0.005, 0.995)
        scores = {k: tuple(x[np.searchsorted(c, levels)].tolist()) for k, (x, c) in curves.items()}
        allowed = _SLACK + _CHANCE_GAP * np.sqrt(
            self._effect * (1 / self._replayed_rows + 1 / self._batch_rows)
        )
        if seen is None:
            return scores, None, float(allowed)
        points = np.r_[curves["replay"][0], curves["batch"][0]]
        replayed, real = (
            np.r_[0, below][np.searchsorted(values, points, "right")]
            for values, below in (curves["replay"], curves["batch"])
        )
        return scores, float(abs(replayed - real).max()), float(allowed)


def _distribution(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values, and the share of the weight up to each."""
    distinct, places = np.unique(values, return_inverse=True)
    below = np.cumsum(np.bincount(places, weights))
    return distinct, below / below[-1]


def _in_the_same_rows(first: Found, second: Found) -> bool:
    """Tell whether two faults hit the same rows far more often than chance would have it."""
    a, b = first.chances, second.chances
    if set(first.aim.columns) & set(second.aim.columns) or min(a.std(), b.std()) < 0.05:
        return False
    most = np.sort(a) @ np.sort(b) / len(a) - a.mean() * b.mean()
    return bool(np.cov(a, b)[0, 1] > most / 2)
