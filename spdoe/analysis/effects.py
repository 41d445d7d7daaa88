"""The effects of a plan's factors on one response, judged against the size that matters.

The standard errors allow for the runs of a replicate sharing their random numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from spdoe.analysis.fitter import Fit, least_squares
from spdoe.analysis.inference import LEVEL, ROUNDING, Estimate, holm, lenth
from spdoe.analysis.replication import INDEPENDENT, Replication, Variation
from spdoe.design.plans import aliases
from spdoe.design.terms import Term, model_matrix

Errors = Literal["replicates", "pooled"]
Method = Literal["replicates", "pooled", "lenth"]


@dataclass(frozen=True)
class Alone(Estimate):
    """The change from the clean run when one factor goes high."""

    p_adjusted: float

    @property
    def significant(self) -> bool:
        return self.p_adjusted < LEVEL


@dataclass(frozen=True)
class Effect(Estimate):
    """Twice a coded coefficient: for a main effect, the whole change from low to high."""

    term: Term
    p_adjusted: float
    #: The omitted terms that this estimate picks up, with their weights.
    aliases: dict[Term, float]
    #: The effect computed from each column of the model's draws.
    draws: np.ndarray
    #: The model's replication, with the persistence of this term.
    replication: Replication = INDEPENDENT
    #: For a main effect, the change when only this factor goes high, if the plan has that run.
    alone: Alone | None = None

    @property
    def significant(self) -> bool:
        return self.p_adjusted < LEVEL

    @property
    def unconfirmed(self) -> bool:
        """Whether the effect stands out from the noise, but may be wholly due to its aliases."""
        return not self.active and replace(self, bias=0).active

    @property
    def active(self) -> bool:
        """Whether the unadjusted interval excludes 0. That can raise a warning, not a finding."""
        return self.p < LEVEL


@dataclass(frozen=True)
class ResponseModel:
    """One response's model, fitted to runs and replicates without missing values."""

    method: Method
    #: Positions of the runs used, and their coded settings.
    runs: np.ndarray
    coded: np.ndarray
    #: A row per run; its columns are as `Replication.draws` gives them.
    draws: np.ndarray
    replication: Replication
    #: A fit for each replicate.
    fit: Fit
    #: The value with every factor low, where the runs determine it.
    baseline: Estimate | None
    #: Only the terms that the runs determine.
    effects: dict[Term, Effect]
    #: For each factor, how its effect varies between splits. If empty, ``replication`` applies to
    #: all.
    variations: tuple[Variation, ...] = ()
    #: As `Plan.origins` gives them. Empty if each column is a whole factor.
    origins: tuple[int, ...] = ()

    @property
    def observed(self) -> np.ndarray:
        return self.replication.own(self.draws)

    @property
    def r2(self) -> float:
        return self._explained(self.fit)

    @property
    def r2_significant(self) -> float:
        terms = [term for term, effect in self.effects.items() if effect.significant]
        return self._explained(least_squares(self.coded, terms, self.observed))

    def _explained(self, fit: Fit) -> float:
        y = self.observed
        if (total := np.square(y - y.mean()).sum()) <= (ROUNDING * np.abs(y).max()) ** 2:
            return np.nan
        return max(1 - _unexplained(fit, self.coded, y) / total, 0.0)

    @property
    def significant(self) -> list[Effect]:
        """The significant effects, largest first."""
        effects = [effect for effect in self.effects.values() if effect.significant]
        return sorted(effects, key=lambda effect: -abs(effect.value))

    @property
    def mains(self) -> list[Effect]:
        """The main effects, largest first. What may be due to an alias does not count."""
        effects = [effect for effect in self.effects.values() if len(effect.term) == 1]
        return sorted(effects, key=lambda effect: effect.bias - abs(effect.value))

    def predict(self, coded: np.ndarray) -> np.ndarray:
        return self.fit.predict(coded).mean(axis=1)

    def at(self, coded: np.ndarray) -> list[Estimate | None]:
        """Return the fitted mean at each point, or None where the runs do not determine it.

        The intervals come from the replicates, and do not allow for terms that the model lacks.
        """
        rows = model_matrix(coded, self.fit.terms)
        fitted = rows @ least_squares(self.coded, self.fit.terms, self.draws).coefficients
        estimable = self.fit.estimable(rows)
        return [
            self.replication.estimate(d) if k else None
            for d, k in zip(fitted, estimable, strict=True)
        ]


def fit_response(
    coded: np.ndarray,
    terms: Sequence[Term],
    values: np.ndarray,
    errors: Errors = "replicates",
    replication: Replication = INDEPENDENT,
    influence: np.ndarray | None = None,
    variations: tuple[Variation, ...] = (),
    origins: tuple[int, ...] = (),
) -> ResponseModel | None:
    """Fit a response given as a row per run and a column per replicate, NaN where it is missing.

    ``influence`` has a third axis, with what each part of a table's rows adds to the value. Return
    None if there is no value at all.
    """
    if np.isnan(values).all():
        return None
    runs, replicates = _without_gaps(coded, terms, ~np.isnan(values))
    used, replication = np.ix_(runs, replicates), replication.among(replicates)
    draws = replication.draws(values[used], None if influence is None else influence[used])
    return _fit(runs, coded[runs], terms, draws, errors, replication, variations, origins)


def with_terms(model: ResponseModel, terms: Sequence[Term]) -> ResponseModel:
    """Fit other terms to the same values."""
    return _fit(
        model.runs,
        model.coded,
        terms,
        model.draws,
        "replicates",
        model.replication,
        model.variations,
        model.origins,
    )


def _fit(
    runs: np.ndarray,
    coded: np.ndarray,
    terms: Sequence[Term],
    draws: np.ndarray,
    errors: Errors,
    replication: Replication,
    variations: tuple[Variation, ...],
    origins: tuple[int, ...],
) -> ResponseModel:
    y, fit = replication.own(draws), least_squares(coded, terms, draws)
    contrasts = 2 * np.eye(1 + len(terms))
    low = [-2 / (1 + origins.count(origin)) for origin in origins] or [-1.0] * coded.shape[1]
    contrasts[0] = model_matrix(np.array([low]), terms)
    contrast_draws = contrasts @ fit.coefficients
    noise = ROUNDING * np.abs(y).max()
    contrast_draws[np.abs(contrast_draws) < noise] = 0
    estimable, replicates = fit.estimable(contrasts), y.shape[1]
    fit = replace(fit, coefficients=replication.own(fit.coefficients))

    # An interaction takes the lowest persistence of its factors: if one of its faults is redrawn in
    # every replicate, so is the interaction.
    by_term = [replication] + [
        replication.of_factor(min(variations[i] for i in term)) if variations else replication
        for term in terms
    ]
    method: Method = "replicates" if replicates > 1 else "lenth"
    if errors == "pooled" and y.size > fit.rank:
        method = "pooled"
    if method == "replicates":
        estimates = [
            term_replication.estimate(row)
            for term_replication, row in zip(by_term, contrast_draws, strict=True)
        ]
    else:
        df: float = y.size - fit.rank
        if method == "pooled":
            sigma = np.sqrt(_unexplained(fit, coded, y) / df)
        else:
            sigma, df = lenth(coded, list(terms), y[:, 0])
        variances = np.einsum("ij,jk,ik->i", contrasts, fit.covariance, contrasts) / replicates
        estimates = [
            Estimate(float(row.mean()), float(sigma * np.sqrt(v)), df)
            for row, v in zip(replication.own(contrast_draws), variances, strict=True)
        ]

    tested = (np.flatnonzero(estimable[1:]) + 1).tolist()
    p = np.array([estimates[i].p for i in tested])
    adjusted = p if method == "pooled" else holm(p)
    aliased = aliases(coded, terms, origins)
    effects = {
        term: Effect(
            e.value, e.se, e.df, term, float(q), aliased[term], contrast_draws[i], by_term[i]
        )
        for i, q in zip(tested, adjusted, strict=True)
        for term, e in [(terms[i - 1], estimates[i])]
    }
    baseline = estimates[0] if estimable[0] else None
    return ResponseModel(
        method, runs, coded, draws, replication, fit, baseline, effects, variations, origins
    )


def _unexplained(fit: Fit, coded: np.ndarray, y: np.ndarray) -> float:
    """Return the residual sum of squares of one model for all replicates."""
    return float(np.square(y - fit.predict(coded).mean(axis=1, keepdims=True)).sum())


def _without_gaps(
    coded: np.ndarray, terms: Sequence[Term], present: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Choose runs and replicates with no missing value, so all replicates cover the same runs.

    The criteria, in order of priority, are: at least two replicates; more estimable terms; at least
    half of the replicates; more runs.
    """
    counts = present.sum(axis=1)
    if present.all():
        return np.arange(present.shape[0]), np.arange(present.shape[1])
    choices = [counts >= least for least in np.unique(counts[counts > 0])]
    choices.append(present[:, present.sum(axis=0).argmax()])
    begun = present.any(axis=0).sum()

    def merit(runs: np.ndarray) -> tuple[int, ...]:
        complete = int(present[runs].all(axis=0).sum())
        fit = least_squares(coded[runs], terms, np.zeros(runs.sum()))
        known = fit.estimable(np.eye(1 + len(terms))[1:]).sum() if complete else -1
        return known > 0 and complete > 1, known, 2 * complete >= begun, runs.sum()

    best = max(choices, key=merit)
    return np.flatnonzero(best), np.flatnonzero(present[best].all(axis=0))


HURTS, HELPS, NEGLIGIBLE, INCONCLUSIVE = "hurts", "helps", "negligible", "inconclusive"
#: The finer verdicts on a significant effect that may be smaller than the size that matters.
HURTS_SIZE_UNCERTAIN, HELPS_SIZE_UNCERTAIN = "hurts, size uncertain", "helps, size uncertain"
#: The finer verdict on an effect that runs outside the plan do not bear out.
UNCONFIRMED = "unconfirmed"
MOST_REPLICATES = 1000
_ASSURANCE = 0.8
#: If the replicates share rows, more of them are only advised if they shrink the standard error to
#: this fraction. A verdict reached with a smaller gain would be due to chance.
_LEAST_GAIN = 0.9


def verdict(effect: Effect, size: float, *, loss: bool) -> str:
    """Classify an effect as hurting, helping, negligible or inconclusive.

    It hurts or helps if it is significant and its whole interval lies beyond ±``size``. It is
    negligible if the whole interval lies within ±``size``. If the measure is a ``loss``, a rise
    hurts. A verdict that the factor's effect alone contradicts becomes inconclusive.
    """
    return INCONCLUSIVE if _only_alone(effect, size, loss) else _by_interval(effect, size, loss)


def _only_alone(effect: Effect, size: float, loss: bool) -> str:
    """Return "hurts" or "helps" if the factor does so alone, but its mean effect says otherwise."""
    alone = _by_interval(effect.alone, size, loss) if effect.alone else INCONCLUSIVE
    agrees = _by_interval(effect, size, loss) in (alone, INCONCLUSIVE)
    return alone if alone in (HURTS, HELPS) and not agrees else ""


def _by_interval(effect: Effect | Alone, size: float, loss: bool) -> str:
    if effect.significant and abs(effect.value) - effect.margin > size:
        return HURTS if (effect.value > 0) == loss else HELPS
    return NEGLIGIBLE if abs(effect.value) + effect.margin < size else INCONCLUSIVE


def detailed_verdict(effect: Effect, size: float, *, loss: bool) -> str:
    """Return `verdict`, but say what is known of an inconclusive effect."""
    if alone := _only_alone(effect, size, loss):
        return f"{alone} alone"
    if (plain := verdict(effect, size, loss=loss)) == INCONCLUSIVE and effect.significant:
        return HURTS_SIZE_UNCERTAIN if (effect.value > 0) == loss else HELPS_SIZE_UNCERTAIN
    return UNCONFIRMED if plain == INCONCLUSIVE and effect.unconfirmed else plain


def needs_replicates(effect: Effect, size: float) -> bool:
    """Tell whether noise is what leaves an effect inconclusive, so that replicates could help."""
    verdicts = {_by_interval(e, size, False) for e in (effect, replace(effect, bias=0))}
    return verdicts == {INCONCLUSIVE} and not effect.unconfirmed


def replicates_to_settle(model: ResponseModel, effect: Effect, size: float) -> int | None:
    """Return the total number of replicates that would give a verdict with probability 0.8.

    The effect and its variance are assumed to be as estimated. Return None if `MOST_REPLICATES`
    would not suffice, as when the effect is close to ``size`` or the replicates reuse a small
    table.
    """
    made = model.observed.shape[1]
    if (
        model.method != "replicates"
        or made >= MOST_REPLICATES
        or not needs_replicates(effect, size)
    ):
        return None
    counts = np.arange(made + 1, MOST_REPLICATES + 1)
    counts = counts[(counts < 30) | (counts % np.where(counts < 200, 5, 50) == 0)]
    se, df = effect.replication.errors(effect.draws, counts)
    # The new replicates can move the estimate towards ``size``.
    spread = model.replication.own(effect.draws).std(ddof=1)
    drift = ndtri(_ASSURANCE) * spread * np.sqrt(counts - made) / counts
    rivals = 1 + sum(e.p >= effect.p and e is not effect for e in model.effects.values())
    margin, holm_margin = (
        stdtrit(df, 1 - LEVEL / 2 / tests) * se + effect.bias for tests in (1, rivals)
    )
    beyond = abs(effect.value) - drift > np.maximum(size + margin, holm_margin)
    settled = beyond | (abs(effect.value) + drift + margin < size)
    if model.replication.overlap or model.replication.parts:
        settled &= se <= _LEAST_GAIN * effect.se
    return int(counts[settled][0]) if settled.any() else None
