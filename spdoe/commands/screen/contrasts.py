"""Comparisons outside the response models: a factor alone, and one classifier with another."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from spdoe.analysis.doubts import checked
from spdoe.analysis.effects import Alone, ResponseModel
from spdoe.analysis.inference import CHANGE, SQUARE, Estimate, holm
from spdoe.commands.screen.study import Study
from spdoe.design.terms import is_square, model_matrix
from spdoe.evaluation.evaluate import is_models_error

if TYPE_CHECKING:
    from spdoe.commands.screen.analysis import Screening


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
    plan = study.plan
    wanted = plan.singles()
    if not set(wanted) <= set(plan.runs):
        return []
    return [(np.arange(len(plan.runs)) == plan.runs.index(run)).astype(float) for run in wanted]


def clean_run(study: Study) -> int | None:
    """Return the position of the run with every factor low, if the plan has it."""
    clean = study.plan.alone()
    return study.plan.runs.index(clean) if clean in study.plan.runs else None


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
    response = result.study.responses[0]
    sign = result.study.lead.sign
    means = {
        label: result.contrast(response, {label: weights}) for label in result.study.classifiers
    }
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
