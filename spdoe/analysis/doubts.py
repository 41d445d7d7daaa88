"""Reasons to doubt a fitted effect or the whole model, in a plan's runs or in runs outside it.

Harms saturate: once one fault has destroyed the signal, a second adds nothing. That makes
interactions of three or more factors large, and a fraction credits them to other terms, even to a
harmless fault. The same interactions make the fraction's model miss the runs that it was not fitted
to. The part of an effect that such a miss could explain is its ``bias``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spdoe.analysis.effects import Effect, ResponseModel, with_terms
from spdoe.analysis.fitter import least_squares
from spdoe.analysis.inference import LEVEL, ROUNDING, Estimate, holm
from spdoe.design.terms import Term, columns, is_square, model_terms

#: A weaker alias is listed in the tables but raises no warning.
_LEAST_WEIGHT = 0.25
#: An omitted term or a misfit raises a warning if it is at least this share of the largest effect.
_NOTABLE = 0.2


@dataclass(frozen=True)
class Confusion:
    """An active term whose estimate includes an interaction of two active factors."""

    term: Term
    rival: Term
    weight: float


def confusions(model: ResponseModel) -> list[Confusion]:
    """Find the active effects that an interaction of active factors could explain."""
    effects = sorted((e for e in model.effects.values() if e.active), key=lambda e: -abs(e.value))
    active = {effect.term[0] for effect in effects if len(effect.term) == 1}
    return [
        Confusion(effect.term, rival, weight)
        for effect in effects
        for rival, weight in effect.aliases.items()
        if len(rival) == 2 and set(rival) <= active and abs(weight) >= _LEAST_WEIGHT
    ]


def likeliest(model: ResponseModel, terms: list[Term]) -> Term:
    """Among aliased terms, return the one whose factors have the largest main effects."""

    def parents(term: Term) -> float:
        sizes = [abs(model.effects[i,].value) if (i,) in model.effects else 0 for i in term]
        return 0.0 if is_square(term) else float(np.prod(sizes))

    return max(terms, key=parents)


def lack_of_fit(model: ResponseModel, outside: Sequence[Estimate] = ()) -> float:
    """Return the largest significant residual of a run's mean, or 0 if none is notable.

    ``outside`` holds the prediction errors at runs that the model was not fitted to.
    """
    if model.observed.shape[1] < 2:
        return 0.0
    misses = list(outside)
    if len(model.runs) > model.fit.rank:
        fitted = least_squares(model.coded, model.fit.terms, model.draws).predict(model.coded)
        misses += [model.replication.estimate(row) for row in model.draws - fitted]
    p = holm(np.array([miss.p for miss in misses]))
    worst = max((abs(m.value) for m, q in zip(misses, p, strict=True) if q < LEVEL), default=0.0)
    largest = max((abs(effect.value) for effect in model.effects.values()), default=0.0)
    return worst if worst >= max(_NOTABLE * largest, ROUNDING) else 0.0


def omitted_term(model: ResponseModel) -> Effect | None:
    """Return the omitted term that the data support most, if there is one.

    Each candidate is added to the model alone. The one that explains most must be significant after
    a Bonferroni correction for all the candidates. Among complete aliases, `likeliest` chooses.
    """
    terms, coded = list(model.fit.terms), model.coded
    others = [term for term in model_terms("quadratic", coded.shape[1]) if term not in terms]
    if not others or len(model.effects) < len(terms):
        return None
    rest = columns(coded, others)
    rest -= least_squares(coded, terms, rest).predict(coded)
    lengths = np.linalg.norm(rest, axis=0)
    new = np.flatnonzero(lengths > 1e-6)
    if len(new) == 0:
        return None
    directions = rest[:, new] / lengths[new]
    explained = np.abs(model.observed.mean(axis=1) @ directions)
    tried = (1 / (np.abs(directions.T @ directions) > 1 - 1e-9).sum(axis=0)).sum()

    term = likeliest(model, [others[j] for j in new[explained >= explained.max() * (1 - 1e-9)]])
    wider = with_terms(model, [*terms, term])
    if term not in wider.effects:
        return None
    effect = wider.effects[term]
    largest = max((abs(e.value) for e in model.effects.values()), default=0)
    return effect if effect.p * tried < LEVEL and abs(effect.value) >= _NOTABLE * largest else None


def overshoot(model: ResponseModel) -> float | None:
    """Return the fitted value that lies farthest outside the runs' means, if it is far outside.

    A parabola through unevenly spaced levels can swing to values that the response cannot take.
    """
    means, points = model.observed.mean(axis=1), []
    for i, _ in filter(is_square, model.effects):
        for x in np.linspace(model.coded[:, i].min(), model.coded[:, i].max(), 9):
            points.append(np.where(np.arange(model.coded.shape[1]) == i, x, model.coded.mean(0)))
    if not points:
        return None
    fitted = model.predict(np.array(points))
    excess = np.maximum(fitted - means.max(), means.min() - fitted)
    return float(fitted[excess.argmax()]) if excess.max() > np.ptp(means) / 4 + ROUNDING else None


def clearly_larger(model: ResponseModel, first: Effect, second: Effect) -> bool:
    """Tell whether one effect's size exceeds another's, by a paired test across replicates."""
    if model.observed.shape[1] < 2:
        return abs(first.value) - abs(second.value) > np.hypot(first.margin, second.margin)
    gaps = np.sign(first.value) * first.draws - np.sign(second.value) * second.draws
    wider = max(first.replication, second.replication, key=lambda one: one.persistence)
    return wider.estimate(gaps).low > 0


def checked(model: ResponseModel, misses: Sequence[Estimate]) -> ResponseModel:
    """Give each effect the bias that the runs outside the plan cannot rule out.

    ``misses`` holds the model's errors at those runs. An estimate from one replicate cannot be
    tested, and is taken as it is.
    """
    alone = {effect.term[0]: effect.alone for effect in model.mains if effect.alone}
    real = [miss for miss in misses if not miss.p >= LEVEL]
    largest = max((abs(miss.value) + np.nan_to_num(miss.margin) for miss in real), default=0.0)
    shown = {i: e for i, e in alone.items() if not e.p_adjusted >= LEVEL}
    active = {e.term[0] for e in model.mains if e.active or (e.alone and not e.alone.p >= LEVEL)}

    def allowing(effect: Effect, most: float) -> Effect:
        if _has_every_corner(model.coded, sorted({*active, *effect.term})):
            return effect
        single = shown.get(effect.term[0]) if len(effect.term) == 1 else None
        backed = max(np.sign(effect.value) * single.value, 0) if single else 0
        return replace(effect, bias=float(np.clip(abs(effect.value) - backed, 0, most)))

    effects = _adjusted(model, {t: allowing(e, largest) for t, e in model.effects.items()})
    # A miss is noisier than an interaction, and so can hide one that is only an alias. Each factor
    # of an interaction must therefore have shown an effect of its own.
    inert = {i for i in alone if i not in shown and not effects[i,].significant}
    for term in (term for term in effects if len(set(term)) > 1 and inert & set(term)):
        if effects[term].significant:
            effects[term] = allowing(effects[term], np.inf)
    return replace(model, effects=_adjusted(model, effects))


def _has_every_corner(coded: np.ndarray, factors: list[int]) -> bool:
    """Tell whether the plan is a full factorial in these factors, so that none has an alias."""
    corners = coded[(np.abs(coded[:, factors]) == 1).all(axis=1)][:, factors]
    return len(np.unique(corners, axis=0)) == 2 ** len(factors)


def _adjusted(model: ResponseModel, effects: Mapping[Term, Effect]) -> dict[Term, Effect]:
    p = np.array([effect.p for effect in effects.values()])
    return {
        term: replace(effect, p_adjusted=float(q))
        for (term, effect), q in zip(
            effects.items(), p if model.method == "pooled" else holm(p), strict=True
        )
    }
