"""Reasons, found in the data, to doubt a fitted effect or the model as a whole."""

from dataclasses import dataclass

import numpy as np

from spdoe.analysis.effects import Effect, ResponseModel, fit_response
from spdoe.analysis.fitter import least_squares
from spdoe.analysis.inference import LEVEL, ROUNDING, across_replicates, holm
from spdoe.design.terms import Term, columns, is_square, model_terms

#: A weaker alias is listed in the tables but raises no warning.
_LEAST_WEIGHT = 0.25
#: An omitted term is worth a warning from this share of the largest fitted effect.
_NOTABLE = 0.2


@dataclass(frozen=True)
class Confusion:
    """A significant term whose estimate includes an interaction of two active factors."""

    term: Term
    rival: Term
    weight: float


def confusions(model: ResponseModel) -> list[Confusion]:
    """Find the significant effects that an interaction of active factors could explain."""
    active = {effect.term[0] for effect in model.significant if len(effect.term) == 1}
    return [
        Confusion(effect.term, rival, weight)
        for effect in model.significant
        for rival, weight in effect.aliases.items()
        if len(rival) == 2 and set(rival) <= active and abs(weight) >= _LEAST_WEIGHT
    ]


def likeliest(model: ResponseModel, terms: list[Term]) -> Term:
    """Of terms that the plan cannot tell apart, return the one whose factors do most alone."""

    def parents(term: Term) -> float:
        sizes = [abs(model.effects[i,].value) if (i,) in model.effects else 0 for i in term]
        return float(np.prod(sizes)) * (not is_square(term))

    return max(terms, key=parents)


def lack_of_fit(model: ResponseModel) -> float:
    """Return the model's largest miss of a run's mean, if significant and notable; else 0."""
    if model.observed.shape[1] < 2 or len(model.runs) == model.fit.rank:
        return 0.0
    misses = [across_replicates(row) for row in model.observed - model.fit.predict(model.coded)]
    p = holm(np.array([miss.p for miss in misses]))
    worst = max((abs(m.value) for m, q in zip(misses, p, strict=True) if q < LEVEL), default=0.0)
    largest = max((abs(effect.value) for effect in model.effects.values()), default=0.0)
    return worst if worst >= max(_NOTABLE * largest, ROUNDING) else 0.0


def omitted_term(model: ResponseModel) -> Effect | None:
    """Return the interaction or square that the model most plainly lacks, if there is one.

    Each is tried alone. The one that explains most must stay significant after a Bonferroni
    correction for all that were tried. Of complete aliases, that of the larger factors is named.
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
    wider = fit_response(coded, [*terms, term], model.observed)
    if wider is None or term not in wider.effects:
        return None
    effect = wider.effects[term]
    largest = max((abs(e.value) for e in model.effects.values()), default=0)
    return effect if effect.p * tried < LEVEL and abs(effect.value) >= _NOTABLE * largest else None


def clearly_larger(first: Effect, second: Effect) -> bool:
    """Tell whether one effect's size exceeds another's, by a paired test across replicates."""
    if len(first.per_replicate) < 2:
        return abs(first.value) - abs(second.value) > np.hypot(first.margin, second.margin)
    gaps = np.sign(first.value) * first.per_replicate - np.sign(second.value) * second.per_replicate
    return across_replicates(gaps).low > 0
