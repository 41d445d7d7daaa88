"""Read a dynamic study's fits from the store, and score each tested cycle, sequence or block."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.inference import Estimate, holm
from spdoe.analysis.replication import Replication
from spdoe.commands.dynamic.study import BY_FREQUENCY, DynamicStudy, Entry, key_of
from spdoe.execution.store import Environment, Store, gravest
from spdoe.sequence.decoders import Chain, Filter
from spdoe.sequence.states import rows_of, without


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

    def error(self, key: str) -> float:
        return float(self.rates[key].mean()) if key in self.rates else np.nan


@dataclass(frozen=True)
class Gain:
    """The change in error rate from a classifier's best static rule to the sop decoder."""

    outcome: Outcome
    static: str
    scaling: str
    change: Estimate
    p_adjusted: float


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
            static = min(
                [*(key_of(s, "static") for s in scalings), BY_FREQUENCY], key=outcome.error
            )
            for scaling in scalings:
                change = outcome.rates[key_of(scaling, "sop")] - outcome.rates[static]
                tried.append((outcome, static, scaling, self.estimate(change)))
        adjusted = holm(np.array([change.p for *_, change in tried]))
        gains = [Gain(*fields, float(p)) for fields, p in zip(tried, adjusted, strict=True)]
        by_classifier = (gains[i : i + len(scalings)] for i in range(0, len(gains), len(scalings)))
        return [
            min(group, key=lambda gain: round(gain.change.value, 12)) for group in by_classifier
        ]

    def blind_rates(self, units: list[range]) -> tuple[np.ndarray, np.ndarray]:
        """Return these units' error rates under two rules that ignore the predictors.

        The first always predicts the best single state. The second is sop with only the transition
        probabilities.
        """
        scheme, states, clock, rows = self.study.scheme, self.study.states, [], len(self.study.y)
        wanted = set(units)
        for tested in map(scheme.tested, range(scheme.folds)):
            train = scheme.learning(rows) if scheme.validating else without(tested, rows)
            chain = Chain.of(states.take(train))
            for unit in filter(wanted.__contains__, tested):
                blind = Filter(chain, "sop", scheme.start_of(unit, states))
                clock.append(blind.run(np.zeros((len(unit), states.count))).argmax(axis=1))
        constant = (unit_rates(np.array(s), states.y, units) for s in range(states.count))
        return min(constant, key=np.mean), unit_rates(np.concatenate(clock), states.y, units)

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
            (
                outcome.entry.label,
                scaling,
                decoder,
                numbers[unit.start],
                rate,
                len(unit),
                study.rows[unit.start],
            )
            for outcome in self.scored
            for scaling, decoder in study.scheme.rules(crake=outcome.entry.crake)
            for unit, rate in zip(
                outcome.units, outcome.rates[key_of(scaling, decoder)], strict=True
            )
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
        return (
            pd.concat(parts, ignore_index=True)
            if parts
            else pd.DataFrame(columns=["classifier", "scaling", *table])
        )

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
