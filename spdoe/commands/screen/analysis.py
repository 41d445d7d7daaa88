"""Read a screening's fits from the store, fit its response models, and compare runs directly."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.doubts import checked, overshoot
from spdoe.analysis.effects import (
    Alone,
    Effect,
    ResponseModel,
    detailed_verdict,
    fit_response,
    verdict,
)
from spdoe.analysis.inference import CHANGE, ROUNDING, SQUARE, UNLIMITED, Estimate, holm
from spdoe.analysis.replication import Persistence, Replication, Variation
from spdoe.commands.screen.fit import CLASSES
from spdoe.commands.screen.study import REFERENCE, Study
from spdoe.design.terms import is_square, model_matrix
from spdoe.evaluation.evaluate import is_models_error
from spdoe.evaluation.measures import RATIOS, SCALED_SCORES, SKILL, THESIS
from spdoe.evaluation.scoring import INFLUENCE, unpacked
from spdoe.execution.store import Environment, Record, Store
from spdoe.membership.measures import NAMES

LOCAL_CR = "local_CR_"
#: The columns of results.csv that are not factors, local rates or the study's own measures.
RESULT_COLUMNS = (
    "run", "replicate", "classifier", "status", "message", *THESIS, *RATIOS, "train_rows",
    *SCALED_SCORES,
)  # fmt: skip
NOT_REACHED = "not reached"
#: The measures, besides the responses, whose intervals the report's warnings need.
_WATCHED = ("CR", "scaled_Brier", "raw_Brier", SKILL.name)

#: Arrays indexed by run and replicate, keyed by classifier and measure.
Grids = dict[tuple[str, str], np.ndarray]


@dataclass(frozen=True)
class Screening:
    study: Study
    results: pd.DataFrame
    #: The recorded measures that are not columns of ``results``. `values` adds those that are.
    grids: Grids
    #: Each part of a table's rows' contribution to a measure, indexed by run, replicate and part.
    influence: Grids
    #: The classifiers that have fits stored without those contributions.
    without_influence: frozenset[str]
    #: For each classifier, the positions of its best and its worst run, each with a sample of
    #: scaled memberships from the first replicate.
    drawn: dict[str, list[tuple[int, dict[str, Any]]]]
    environments: list[Environment]
    #: By classifier and run, the error of each finished replicate, or "" if its fit succeeded.
    errors: dict[tuple[str, int | None], dict[int, str]] = field(default_factory=dict)
    _variations: dict[str, tuple[Variation, ...]] = field(default_factory=dict)

    @cached_property
    def models(self) -> dict[tuple[str, str], ResponseModel | None]:
        """The response models by classifier and response, or None where every fit failed."""
        study = self.study
        return {(c, r): self._fit(c, r) for c in study.classifiers for r in study.responses}

    def values(self, classifier: str, response: str) -> np.ndarray:
        """Return a row per run and a column per replicate, NaN where a fit failed or is missing."""
        if (key := (classifier, response)) not in self.grids:
            self.grids[key] = _grid(self.study, self.results, *key)
        return self.grids[key]

    def model(self, classifier: str, response: str) -> ResponseModel | None:
        """Return the model of any measure that was recorded, a response of the study or not."""
        if (classifier, response) in self.models:
            return self.models[classifier, response]
        return self._fit(classifier, response)

    def leading(self) -> dict[str, ResponseModel]:
        """Return each classifier's model of the first response, if it has any main effect."""
        models = {c: self.models[c, self.study.responses[0]] for c in self.study.classifiers}
        return {label: model for label, model in models.items() if model and model.mains}

    def contrast(
        self, response: str, weights: Mapping[str, np.ndarray], factor: int | None = None
    ) -> Estimate | None:
        """Estimate a weighted sum of runs. ``weights`` gives each classifier's weight for each run.

        Only replicates that have all the fits needed are used. If the sum is the effect of a single
        factor, pass its position as ``factor``.
        """
        return self.combined({(label, response): w for label, w in weights.items()}, factor)

    def combined(self, weights: Grids, factor: int | None = None) -> Estimate | None:
        """Like `contrast`, but with weights keyed by classifier and measure."""
        replication, draws = self.draws(weights, factor)
        if not len(draws):
            return None
        limits = self.limits(*next(iter(weights)))
        return replication.estimate(draws).within(limits, list(weights.values()))

    def limits(self, classifier: str, measure: str) -> tuple[float, float]:
        """Return the limits of a response, on all rows or in a segment, if it keeps to them."""
        name = measure.partition("\t")[0]
        if name not in self.study.responses or self.study.measure(name).ratio_of:
            return UNLIMITED
        (low, high), values = self.study.measure(name).limits, self.values(classifier, measure)
        beyond = (values < low - ROUNDING) | (values > high + ROUNDING)
        return UNLIMITED if beyond.any() else (low, high)

    def draws(self, weights: Grids, factor: int | None = None) -> tuple[Replication, np.ndarray]:
        """Return the replication and the draws from which `combined` makes its estimate.

        The draws are empty if no replicate has all the fits needed.
        """
        replication = self._replication(weights)
        if factor is not None and (variations := self.variations(next(iter(weights))[0])):
            replication = replication.of_factor(variations[factor])
        sums, added = np.zeros(self.study.replicates), np.zeros((self.study.replicates, 1))
        for key, weight in weights.items():
            used = np.flatnonzero(weight)
            sums += weight[used] @ self.values(*key)[used]
            if replication.parts:
                added = added + np.tensordot(weight[used], self.influence[key][used], 1)
        if not len(complete := np.flatnonzero(~np.isnan(sums))):
            return replication, np.empty(0)
        draws = replication.draws(sums[complete], added[complete])
        return replication.among(complete), np.where(abs(draws) < ROUNDING, 0, draws)

    def in_run(self, classifier: str, response: str, run: int) -> Estimate | None:
        weights = (np.arange(len(self.study.plan.runs)) == run).astype(float)
        return self.contrast(response, {classifier: weights})

    def variations(self, classifier: str) -> tuple[Variation, ...]:
        """Return how each factor's effect varies between splits.

        The result is empty for splits of a table whose fits were stored without their influence.
        """
        study, factors = self.study, range(len(self.study.settings))
        if not study.overlap:
            return tuple(Variation(Persistence.LEVEL, i in study.skewed) for i in factors)
        if not study.splits or classifier in self.without_influence:
            return ()
        if classifier not in self._variations:
            mixed = any(study.applies((i,), classifier) and i not in study.drawn for i in factors)
            of_fault = partial(Persistence.of_fault, beside_fixed=mixed)
            self._variations[classifier] = tuple(
                Variation(of_fault(x, i in study.drawn, i in study.test_only), i in study.skewed)
                for i, x in enumerate(self._shares_of_skill(classifier))
            )
        return self._variations[classifier]

    def _shares_of_skill(self, classifier: str) -> np.ndarray:
        """Return each factor's effect on the AUC, as a share of the best run's AUC above 0.5."""
        coded = self.study.core.coded()
        areas = pd.DataFrame(self.values(classifier, SKILL.name)[: len(coded)]).mean(axis=1)
        gaps = [areas[x == x.max()].mean() - areas[x == x.min()].mean() for x in coded.T]
        return np.nan_to_num(np.abs(gaps) / max(areas.max() - 0.5, 1e-9)).clip(max=1)

    def _replication(self, keys: Iterable[tuple[str, str]]) -> Replication:
        study, keys = self.study, list(keys)
        # A floor on the spread: the error in an effect from each run's rate being a whole number of
        # test rows.
        counted = keys[0][1] in study.responses and study.measure(keys[0][1]).is_accuracy
        counted = (counted or keys[0][1] == "CR") and study.test_rows > 0
        least = 1 / (study.test_rows * np.sqrt(3 * len(study.core.runs))) if counted else 0.0
        known = all(key in self.influence and key[0] not in self.without_influence for key in keys)
        count = study.splits.count if study.splits else 0
        fixed = len(study.drawn) < len(study.settings)
        current = study.splits and not self.without_influence.intersection(key[0] for key in keys)
        return Replication(
            study.overlap,
            study.parts if known else 0,
            least,
            study.groups - 1 if study.groups else np.inf,
            tuple(r % count for r in range(study.replicates)) if count > 1 else (),
            Persistence.FIXED if fixed and current else Persistence.LEVEL,
            size=float(np.abs(np.nan_to_num(self.values(*keys[0]), posinf=0)).max()),
        )

    def _fit(self, classifier: str, response: str) -> ResponseModel | None:
        study, key = self.study, (classifier, response)
        coded = study.coded_for(classifier, study.core)
        terms = [term for term in study.terms if study.applies(term, classifier)]
        values, replication = self.values(*key)[: len(coded)], self._replication([key])
        fits = values, study.errors, replication, self.influence.get(key)
        model = fit_response(coded, terms, *fits, self.variations(classifier), study.plan.origins)
        return model and with_single_runs(self, classifier, response, model)


def collect(study: Study, store: Store, *, drawings: bool = True) -> Screening:
    grids: Grids = defaultdict(lambda: _blank(study))
    influence: Grids = defaultdict(lambda: np.zeros((*_blank(study).shape, study.parts), "f4"))
    errors: dict[tuple[str, int | None], dict[int, str]] = defaultdict(dict)
    fits, without = [], set()
    for label, cache_keys in study.cache_keys.items():
        for run, cache_key in enumerate(cache_keys):
            for record in store.records(cache_key, study.replicates, details=False):
                fits.append((run, label, record))
                stored, at, ok = record.measures, (run, record.replicate - 1), record.status == "ok"
                errors[label, run][record.replicate] = "" if ok else record.message
                # A name with a tab is a measure that only the warnings and the segments use.
                for name, value in stored.items():
                    if "\t" in name and isinstance(value, float):
                        grids[label, name][at] = value
                if study.parts and ok:
                    if INFLUENCE not in stored:
                        without.add(label)
                    for name, added in stored.get(INFLUENCE, {}).items():
                        if name in study.responses or name in _WATCHED or "\t" in name:
                            influence[label, name][at] = unpacked(added)
    table = _results(study, fits)
    labels = study.cache_keys if drawings else ()
    drawn = {label: _best_and_worst(study, table, label, store) for label in labels}
    used = store.environments({record.environment for _, _, record in fits})
    return Screening(
        study, table, dict(grids), dict(influence), frozenset(without), drawn, used, dict(errors)
    )


def _results(study: Study, fits: list[tuple[int, str, Record]]) -> pd.DataFrame:
    """Make results.csv from the run, the classifier and the record of each fit."""
    own = [name for name in study.responses if name not in RESULT_COLUMNS]
    about, local = ["classifier", "status", "message"], [LOCAL_CR + c for c in study.classes]
    measures, rows = [*THESIS, *SCALED_SCORES, *own, "train_rows"], []
    for run, label, record in sorted(fits, key=lambda fit: (fit[0], fit[2].replicate)):
        stored = record.measures
        rates = zip(stored.get(CLASSES, study.classes), stored.get("local_CR", ()), strict=False)
        numbers = [stored.get(name, np.nan) for name in measures]
        numbers += (dict.fromkeys(study.classes, np.nan) | dict(rates)).values()
        rows.append((run + 1, record.replicate, label, record.status, record.message, *numbers))
    kinds = dict.fromkeys(measures, float) | {"run": int, "replicate": int, "train_rows": "Int64"}
    table = pd.DataFrame(rows, columns=["run", "replicate", *about, *measures, *local])
    table, ratios = table.astype(kinds), RATIOS if study.reference else {}
    for name, ratio in ratios.items():
        best = _grid(study, table, REFERENCE, str(ratio.ratio_of))
        best = best[table.run - 1, table.replicate - 1]
        # Dividing by a value that is not positive would reverse better and worse.
        table[name] = table[ratio.ratio_of] / np.where(best > 0, best, np.nan)
    table = table.merge(study.plan.table(), on="run", how="left")
    shown = ["run", "replicate", *study.plan.whole().names, *about, *NAMES, *ratios]
    shown += [*THESIS[len(NAMES) :], *local, "train_rows", *own]
    if study.splits and (values := study.splits.values) and "left_out" not in shown:
        table["left_out"] = np.array(values, object)[(table.replicate - 1) % len(values)]
        shown.append("left_out")
    return table[[*shown, *SCALED_SCORES]]


def _best_and_worst(
    study: Study, results: pd.DataFrame, label: str, store: Store
) -> list[tuple[int, dict[str, Any]]]:
    values = study.ranks_runs.sign * _grid(study, results, label, study.ranks_runs.name)
    runs = np.flatnonzero(~np.isnan(values[:, 0]))
    means = np.nanmean(values[runs], axis=1)
    chosen = runs[[means.argmax(), means.argmin()]].tolist() if len(runs) else []
    return [
        (run, next(store.records(study.cache_keys[label][run], 1)).details or {}) for run in chosen
    ]


def _blank(study: Study) -> np.ndarray:
    return np.full((len(study.plan.runs), study.replicates), np.nan)


def _grid(study: Study, results: pd.DataFrame, classifier: str, response: str) -> np.ndarray:
    values = _blank(study)
    if response in results:
        own = results["classifier"].to_numpy() == classifier
        run, replicate = (results[name].to_numpy()[own] - 1 for name in ("run", "replicate"))
        values[run, replicate] = results[response].to_numpy()[own]
    return values


@dataclass(frozen=True)
class Contest:
    """Which classifier does best under one condition."""

    #: `factor` is the factor at its high level, or None for the clean run. If `alone` is true the
    #: other factors are low, and otherwise the result is averaged over them.
    factor: int | None
    alone: bool
    leader: str
    value: float
    runner_up: str | None
    lead: Estimate | None
    #: The classifiers that the leader does not beat significantly, and those whose fits failed.
    tied: list[str]
    failed: list[str]

    @property
    def winner(self) -> str | None:
        return None if self.tied or self.runner_up is None else self.leader


def single_runs(study: Study) -> list[np.ndarray]:
    """Return indicator weights for the clean run and for the run of each factor alone.

    The list is empty unless the plan has all of these runs.
    """
    positions = [study.position(run) for run in study.plan.singles()]
    runs = np.arange(len(study.plan.runs))
    return [] if None in positions else [(runs == at).astype(float) for at in positions]


def clean_run(study: Study) -> int | None:
    """Return the position of the run with every factor low, if the plan has it."""
    return study.position(study.plan.alone())


def alone(result: Screening, classifier: str, response: str) -> dict[int, Alone]:
    """Return each factor's effect alone, where it can be estimated."""
    clean, *singles = single_runs(result.study) or [np.empty(0)]
    effects = {
        i: estimate
        for i, single in enumerate(singles)
        if result.study.applies((i,), classifier)
        and (estimate := result.contrast(response, {classifier: single - clean}, i))
    }
    adjusted = holm(np.array([estimate.p for estimate in effects.values()]))
    return {
        i: Alone(e.value, e.se, e.df, float(p), limits=e.limits)
        for (i, e), p in zip(effects.items(), adjusted, strict=True)
    }


def misses_outside(
    result: Screening, classifier: str, response: str, model: ResponseModel
) -> list[Estimate]:
    """Return the model's prediction minus the observed value, for each run it was not fitted to."""
    study, misses = result.study, []
    coded = study.coded_for(classifier, study.plan)
    rows = model_matrix(coded, model.fit.terms)
    for run in range(len(study.core.runs), len(coded)):
        weights = np.zeros(len(coded))
        weights[run], weights[model.runs] = -1, rows[run] @ np.linalg.pinv(rows[model.runs])
        miss = result.contrast(response, {classifier: weights})
        if miss and model.fit.estimable(rows[[run]]).all():
            misses.append(miss)
    return misses


def with_single_runs(
    result: Screening, classifier: str, response: str, model: ResponseModel
) -> ResponseModel:
    """Complete a model with what the clean run and the runs of single factors measure directly."""
    singles, limits = alone(result, classifier, response), result.limits(classifier, response)
    effects = {
        term: replace(effect, alone=singles.get(term[0]) if len(term) == 1 else None).within(
            limits, SQUARE if is_square(term) else CHANGE
        )
        for term, effect in model.effects.items()
    }
    baseline, clean = model.baseline, clean_run(result.study)
    if clean is not None and model.method == "replicates":
        baseline = result.in_run(classifier, response, clean)
    model = replace(model, effects=effects, baseline=baseline and baseline.fitted_within(limits))
    misses = misses_outside(result, classifier, response, model)
    return checked(model, misses) if misses else model


def contests(result: Screening) -> list[Contest]:
    """Compare the classifiers in the clean run and at each factor's high level.

    Each factor is taken alone, and also averaged over the other factors.
    """
    study = result.study
    if len(study.classifiers) < 2:
        return []
    conditions = [(i - 1 if i else None, True, w) for i, w in enumerate(single_runs(study))]
    if len(study.plan.factors) > 1 or not conditions:
        for i, column in enumerate(study.core.coded().T):
            high = np.r_[column == column.max(), np.zeros(study.extra_runs)]
            conditions.append((i, False, high / high.sum()))
    return [contest for condition in conditions if (contest := _contest(result, *condition))]


def _contest(
    result: Screening, factor: int | None, single: bool, weights: np.ndarray
) -> Contest | None:
    study, response, sign = result.study, result.study.responses[0], result.study.lead.sign
    means = {label: result.contrast(response, {label: weights}) for label in study.classifiers}
    scores = {label: sign * mean.value for label, mean in means.items() if mean}
    if not scores:
        return None
    leader, *others = sorted(scores, key=lambda label: -scores[label])
    leads = {
        other: result.contrast(response, {leader: sign * weights, other: -sign * weights})
        for other in others
    }
    # The leader must beat every other classifier. The tests are two-sided, which allows for the
    # leader having been picked from the same data.
    tied = [other for other, lead in leads.items() if not (lead and lead.low > 0)]
    second = others[0] if others else None
    return Contest(
        factor, single, leader, sign * scores[leader], second, leads[second] if second else None,
        tied, [label for label in means if label not in scores],
    )  # fmt: skip


def failing_factors(result: Screening, label: str) -> list[int]:
    """Return the faults, of those the study defines, that alone make a classifier raise an error.

    A fault counts if all fits at one of its levels fail, and at least one of those failures cannot
    be explained by another such fault.
    """
    if not result.study.nouns:
        return []
    fits, factors = result.results[result.results.classifier == label], result.study.plan.factors
    fits = fits[(fits.status == "ok") | fits.message.map(is_models_error).astype(bool)]
    if (raised := fits.status == "failed").all():
        return []
    levels = {i: fits[factors[i].parent or factors[i].name] for i in result.study.nouns}
    levels = {i: x == factors[i].levels[-1] if factors[i].parent else x for i, x in levels.items()}
    fatal = {i: raised.groupby(level).transform("all") for i, level in levels.items()}
    return [i for i, is_fatal in fatal.items() if (is_fatal & (sum(fatal.values()) == 1)).any()]


def judged(study: Study, effect: Effect, response: str) -> str:
    """Return an effect's verdict, or nothing if the study does not say what size matters."""
    size, loss = study.size_that_matters(response), study.measure(response).sign < 0
    return verdict(effect, size, loss=loss) if size else ""


def judged_in_detail(study: Study, classifier: str, effect: Effect, response: str) -> str:
    if set(effect.term) & set(study.unreached.get(classifier, ())):
        return NOT_REACHED
    size, loss = study.size_that_matters(response), study.measure(response).sign < 0
    return detailed_verdict(effect, size, loss=loss) if size else ""


def drawable(result: Screening, response: str) -> dict[str, ResponseModel]:
    """Return the models that have all their terms, and that can be trusted between the levels."""
    study = result.study
    return {
        label: model
        for label in study.classifiers
        if (model := result.models[label, response])
        and len(model.effects) == sum(study.applies(term, label) for term in study.terms)
        and overshoot(model) is None
    }
