"""Read a dynamic study's fits from the store, and score each tested cycle, sequence or block."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spdoe.analysis.inference import LEVEL, Estimate, holm
from spdoe.analysis.replication import Replication
from spdoe.commands.dynamic.study import FREQUENCIES, DynamicStudy, Entry, key_of
from spdoe.execution.store import Environment, Store, gravest
from spdoe.sequence.decoders import Chain, Filter
from spdoe.sequence.states import rows_of, without

#: A predictor whose autocorrelation is weaker than this raises no caveat, even if significant.
_NOTABLE_CORRELATION = 0.2


@dataclass(frozen=True)
class Outcome:
    """One classifier's results on the units (cycles, sequences or blocks) of its finished folds.

    If any fold failed, it has no units and no results.
    """

    entry: Entry
    message: str
    failed: bool
    units: list[range] = field(default_factory=list)
    #: By `key_of(scaling, decoder)`, the predicted state of each row of the units. The key
    #: `key_of(scaling, "p")` holds the rows' probabilities instead.
    found: dict[str, np.ndarray] = field(default_factory=dict)
    #: Each unit's error rate, by `key_of(scaling, decoder)`.
    rates: dict[str, np.ndarray] = field(default_factory=dict)
    #: For each fold, the kappa and the predictors that were chosen, by the same keys.
    chosen: list[dict[str, Any]] = field(default_factory=list)


class Rule(NamedTuple):
    """A classifier with a scaling and a decoder."""

    outcome: Outcome
    scaling: str
    decoder: str

    @property
    def label(self) -> str:
        return self.outcome.entry.label

    @property
    def rates(self) -> np.ndarray:
        return self.outcome.rates[key_of(self.scaling, self.decoder)]

    @property
    def error(self) -> float:
        return float(self.rates.mean())


@dataclass(frozen=True)
class Gain:
    """The change in error rate from a classifier's best static rule to the sop decoder."""

    static: Rule
    sop: Rule
    change: Estimate
    p_adjusted: float

    @property
    def verdict(self) -> str:
        if self.change.value == self.change.se == 0:
            return "no difference"
        if not self.p_adjusted < LEVEL:
            return "unclear"
        return "helped" if self.change.value < 0 else "hurt"


class Correlation(NamedTuple):
    """A predictor's correlation with its last value, within states."""

    predictor: str
    r: float
    p_adjusted: float

    @property
    def notable(self) -> bool:
        return self.p_adjusted < LEVEL and abs(self.r) >= _NOTABLE_CORRELATION


def rates_after_choosing(rates: np.ndarray) -> np.ndarray:
    """Return each unit's error rate under the rule that is best on a resample of the other units.

    ``rates`` has a row for each rule. This is the bootstrap correction of Tsamardinos, Greasidou
    and Borboudakis (2018) for having chosen the lowest of several cross-validated errors.
    """
    if (units := rates.shape[1]) < 2:
        return rates.mean(axis=0)
    resamples = 1000 if units < 10_000 else 100
    drawn = np.random.default_rng(0).multinomial(units, np.full(units, 1 / units), resamples)
    return np.average(rates[(drawn @ rates.T).argmin(axis=1)], axis=0, weights=drawn == 0)


def unit_rates(predicted: np.ndarray, y: np.ndarray, units: list[range]) -> np.ndarray:
    sizes = np.array(list(map(len, units)))
    return (
        np.add.reduceat(predicted != y[rows_of(units)], np.cumsum(sizes) - sizes, dtype=int) / sizes
    )


@dataclass(frozen=True)
class Dynamics:
    study: DynamicStudy
    outcomes: list[Outcome]
    fits_done: int
    environments: list[Environment]

    @property
    def fits(self) -> int:
        return len(self.study.entries) * self.study.scheme.folds

    @property
    def finished(self) -> bool:
        return self.fits_done >= self.fits

    @property
    def scored(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.units]

    def estimate(self, rates: np.ndarray) -> Estimate:
        """Estimate the mean of the units' error rates.

        In cross-validation the folds share training rows. The correction of Nadeau and Bengio
        (2003) allows for that, and roughly doubles the variance.
        """
        shared = 0 if self.study.scheme.validating else 1 / max(len(rates) - 1, 1)
        rows = np.mean([stop - start for start, stop in self.study.scheme.units])
        return Replication(shared, least_spread=0.5 / rows).estimate(rates)

    @cached_property
    def gains(self) -> list[Gain]:
        """Each classifier's gain, at the scaling where sop has the lowest error.

        CRAKE has no static rule, and so no gain.
        """
        tried, scalings = [], self.study.scheme.scalings
        for outcome in (o for o in self.scored if not o.entry.crake):
            statics = (Rule(outcome, scaling, "static") for scaling in (*scalings, FREQUENCIES))
            static = min(statics, key=lambda rule: rule.error)
            for sop in (Rule(outcome, scaling, "sop") for scaling in scalings):
                tried.append((static, sop, self.estimate(sop.rates - static.rates)))
        adjusted = holm(np.array([change.p for *_, change in tried]))
        gains = [Gain(*fields, float(p)) for fields, p in zip(tried, adjusted, strict=True)]
        by_classifier = (gains[i : i + len(scalings)] for i in range(0, len(gains), len(scalings)))
        return [
            min(group, key=lambda gain: round(gain.change.value, 12)) for group in by_classifier
        ]

    @cached_property
    def rules(self) -> list[Rule]:
        """Every rule that has results."""
        pairs = self.study.scheme.rules
        return [Rule(o, *pair) for o in self.scored for pair in pairs(crake=o.entry.crake)]

    @cached_property
    def ranked(self) -> list[Rule]:
        return sorted(self.rules, key=lambda rule: round(rule.error, 12))

    @cached_property
    def expected(self) -> np.ndarray:
        """The error rates to expect of the best rule on new data, for each of its units."""
        units = self.ranked[0].outcome.units
        rivals = [rule.rates for rule in self.ranked if rule.outcome.units == units]
        return rates_after_choosing(np.array(rivals))

    @cached_property
    def correlations(self) -> list[Correlation]:
        """The autocorrelation of each numeric predictor, the strongest first."""
        dependence = self.study.dependence
        adjusted = holm(np.array([p for _, p in dependence.values()])).tolist()
        each = map(Correlation, dependence, (r for r, _ in dependence.values()), adjusted)
        return sorted(each, key=lambda correlation: -abs(correlation.r))

    @cached_property
    def blind_rates(self) -> tuple[np.ndarray, np.ndarray]:
        """The error rates of two rules that ignore the predictors, on the best rule's units.

        The first always predicts the best single state. The second is sop with only the transition
        probabilities.
        """
        scheme, states, clock, rows = self.study.scheme, self.study.states, [], len(self.study.y)
        units = self.ranked[0].outcome.units if self.ranked else [range(*u) for u in scheme.units]
        wanted = set(units)
        for tested in map(scheme.tested, range(scheme.folds)):
            train = scheme.learning(rows) if scheme.validating else without(tested, rows)
            chain = Chain.of(states.take(train))
            for unit in filter(wanted.__contains__, tested):
                blind = Filter(chain, "sop", scheme.start_of(unit, states))
                clock.append(blind.run(np.zeros((len(unit), states.count))).argmax(axis=1))
        constant = (unit_rates(np.array(s), states.y, units) for s in range(states.count))
        return min(constant, key=np.mean), unit_rates(np.concatenate(clock), states.y, units)

    @property
    def blind_error(self) -> float:
        return min(float(rates.mean()) for rates in self.blind_rates)

    def _combinations(self, outcome: Outcome) -> list[tuple[str, str]]:
        return self.study.scheme.combinations(crake=outcome.entry.crake)

    def errors(self) -> pd.DataFrame:
        rows = []
        for outcome in self.outcomes:
            for scaling, decoder in self._combinations(outcome):
                rates = outcome.rates.get(key_of(scaling, decoder))
                e = Estimate(np.nan, np.nan, 0) if rates is None else self.estimate(rates)
                values = e.value, e.se, *np.clip([e.low, e.high], 0, 1), len(outcome.units)
                status = "failed" if outcome.failed else "ok", outcome.message
                rows.append((outcome.entry.label, scaling, decoder, *values, *status))
        names = "classifier scaling decoder error se ci_low ci_high units status message"
        return pd.DataFrame(rows, columns=names.split())

    def cycles(self) -> pd.DataFrame:
        study = self.study
        numbers = {start: n for n, (start, _) in enumerate(study.scheme.units, 1)}
        rows = [
            (rule.label, rule.scaling, rule.decoder, numbers[unit.start], rate, len(unit), first)
            for rule in self.rules
            for unit, rate in zip(rule.outcome.units, rule.rates, strict=True)
            for first in [study.rows[unit.start]]
        ]
        names = "classifier scaling decoder cycle error rows first_row"
        return pd.DataFrame(rows, columns=names.split())

    def predictions(self) -> pd.DataFrame:
        study, parts = self.study, []
        about = {"row": study.rows, "sequence": study.sequences, "time": study.times}
        table = pd.DataFrame({name: values for name, values in about.items() if values is not None})
        table["state"] = pd.Categorical.from_codes(study.y, study.classes)
        for outcome in self.scored:
            for scaling in dict.fromkeys(s for s, _ in self._combinations(outcome)):
                part = table.iloc[rows_of(outcome.units)].reset_index(drop=True)
                part.insert(0, "classifier", outcome.entry.label)
                part.insert(1, "scaling", scaling)
                for decoder in study.scheme.decoders:
                    codes = outcome.found.get(key_of(scaling, decoder), np.full(len(part), -1))
                    part[decoder] = pd.Categorical.from_codes(codes, study.classes)
                names = [f"p_{state}" for state in study.classes]
                parts.append(
                    part.join(pd.DataFrame(outcome.found[key_of(scaling, "p")], columns=names))
                )
        empty = pd.DataFrame(columns=["classifier", "scaling", *table])
        return pd.concat(parts or [empty], ignore_index=True)

    def transitions(self) -> pd.DataFrame:
        study = self.study
        moves, chances = study.states.moves, study.states.transitions
        rows = [
            (study.classes[a], study.classes[b], chances[a, b], moves[a, b])
            for a in study.order
            for b in study.order
            if chances[a, b]
        ]
        return pd.DataFrame(rows, columns=["from", "to", "probability", "count"])


def collect(study: DynamicStudy, store: Store) -> Dynamics:
    outcomes, used, done = [], set(), 0
    for entry in study.entries:
        records = list(store.records(entry.cache_key, study.scheme.folds))
        used |= {record.environment for record in records}
        done += len(records)
        worst = gravest(records) if records else None
        if worst is None or worst.status != "ok":
            outcomes.append(Outcome(entry, worst.message if worst else "", worst is not None))
            continue
        units = [unit for record in records for unit in study.scheme.tested(record.replicate - 1)]
        by_fold = [record.details or {} for record in records]
        predicted = {
            key: np.concatenate([details[key] for details in by_fold]) for key in by_fold[0]
        }
        rates = {
            k: unit_rates(v, study.states.y, units) for k, v in predicted.items() if v.ndim == 1
        }
        chosen = [record.measures for record in records]
        outcomes.append(Outcome(entry, worst.message, False, units, predicted, rates, chosen))
    return Dynamics(study, outcomes, done, store.environments(used))
