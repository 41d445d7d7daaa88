"""Describe a fitted regression: its axes and paths, its blends, and its categories' means."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np
from scipy.stats import studentized_range

from spdoe.analysis.fitter import Fit, substituted
from spdoe.analysis.inference import LEVEL, Estimate
from spdoe.analysis.regression import Regression
from spdoe.analysis.replication import INDEPENDENT
from spdoe.analysis.surface import Canonical, canonical, ridge_point
from spdoe.design.space import Space
from spdoe.design.terms import Term, in_order, is_square, model_matrix


@dataclass(frozen=True)
class Slice:
    """A model over some of its numeric factors, with the others held."""

    model: Regression
    free: list[int]
    held: np.ndarray
    fit: Fit

    def point(self, coded: np.ndarray) -> np.ndarray:
        whole = self.held.copy()
        whole[self.free] = coded
        return whole


def slice_of(model: Regression, free: list[int], held: np.ndarray) -> Slice | None:
    """Fix the other factors at ``held``. Return None unless the result has degree 1 or 2."""
    shifts = model.coding.expand(held[None])[0]
    scales = np.zeros(len(shifts))
    at = [model.coding.spans[i].start for i in free]
    shifts[at], scales[at] = 0, 1
    fit = substituted(model.fit, shifts, scales)
    if not fit.coefficients[1:].any() or max(map(len, fit.terms)) > 2:
        return None
    return Slice(model, free, held, fit)


def axes_of(model: Regression, held: np.ndarray) -> tuple[Slice, Canonical] | None:
    """Return the canonical analysis in the numeric factors that have second-order terms.

    Return None for a mixture, or for a model without squares.
    """
    numeric = [factor.numeric for factor in model.coding.factors]
    bending = [t for t in model.terms if sum(numeric[i] for i in t) > 1]
    free = sorted({i for term in bending for i in term if numeric[i]})
    if model.coding.components or not any(map(is_square, bending)):
        return None
    if not (part := slice_of(model, free, held)):
        return None
    shape = canonical(part.fit, len(free), INDEPENDENT)
    # Along a fixed axis, the curvature is a weighted sum of the second-order coefficients.
    weights = model_matrix(shape.axes.T, part.fit.terms)
    weights *= [len(term) == 2 for term in [(), *part.fit.terms]]
    return part, replace(shape, curvatures=[model.estimate(row, part.fit) for row in weights])


def path(model: Regression, held: np.ndarray, radii: list[float], sign: float) -> np.ndarray | None:
    """Return the best settings at each distance from the centre, in coded units."""
    free = sorted({i for term in model.terms for i in term if model.coding.factors[i].numeric})
    if model.coding.components or not (part := slice_of(model, free, held)):
        return None
    steps = [ridge_point(part.fit, len(free), r, sign) if r else np.zeros(len(free)) for r in radii]
    return np.array([part.point(step) for step in steps])


def in_natural_units(model: Regression) -> Fit:
    """Rewrite the fit in the factors' own units, or their logarithms. Categories stay coded."""
    width = model.coding.spans[-1].stop
    shifts, scales = np.zeros(width), np.ones(width)
    for factor, span in zip(model.coding.factors, model.coding.spans, strict=False):
        if factor.numeric:
            low, high = factor.ends
            shifts[span.start], scales[span.start] = (low + high) / (low - high), 2 / (high - low)
    return substituted(model.fit, shifts - model.coding.origin, scales)


def _space(model: Regression) -> Space:
    assert model.coding.space is not None
    return model.coding.space


def scheffe(model: Regression) -> dict[Term, Estimate]:
    """Return Scheffé's coefficients for true proportions, keyed by their terms in columns."""
    coding, space = model.coding, _space(model)
    assert space.mixture is not None
    at = [coding.spans[i].start for i in space.components]
    middle, half = (part[space.components] for part in space.scales)
    shifts, scales = -coding.origin, np.ones(len(coding.origin))
    shifts[at] -= middle / half
    scales[at] = space.mixture.total / half
    return without_intercept(model, substituted(model.fit, shifts, scales), 1)


def without_intercept(model: Regression, rewritten: Fit, total: float) -> dict[Term, Estimate]:
    """Rewrite a mixture fit in Scheffé's form, using that the components sum to ``total``.

    The intercept, and any other term that also occurs multiplied by a single component, is absorbed
    into its products with the components.
    """
    assert rewritten.origin is not None
    at = [model.coding.spans[i].start for i in model.coding.components]
    terms = [(), *rewritten.terms]
    blended = {tuple(c for c in t if c not in at) for t in terms if sum(c in at for c in t) == 1}
    weights: dict[Term, np.ndarray] = defaultdict(lambda: np.zeros(len(model.fit.coefficients)))
    for term, row in zip(terms, rewritten.origin, strict=True):
        if term in blended:
            for column in at:
                weights[tuple(sorted((*term, column)))] += row / total
        else:
            weights[term] += row
    order = in_order(weights)
    return dict(zip(order, model.estimates(np.array([weights[t] for t in order])), strict=True))


def trace(model: Regression, component: int, start: np.ndarray, steps: int) -> np.ndarray:
    """Return blends across the region, along Cox's direction through ``start``.

    One component changes, and the others keep their proportions to each other.
    """
    space = _space(model)
    pure = np.array(space.components) == component
    direction = np.zeros(len(start))
    direction[space.components] = (pure - space.proportions(start[None])[0]) / space.scales[1][
        space.components
    ]
    back, forth = space.region.reach(start[None, space.tied], direction[None, space.tied])
    return start + np.linspace(back[0], forth[0], steps)[:, None] * direction


def component_effects(model: Regression, start: np.ndarray) -> dict[int, Estimate]:
    """Return the change along each component's trace, from its least share to its greatest."""
    ends = [model.rows(trace(model, i, start, 2)) for i in model.coding.components]
    effects = model.estimates(np.array([last - first for first, last in ends]))
    return dict(zip(model.coding.components, effects, strict=True))


#: With more categories than this, the means are given without pairwise comparisons.
MOST_COMPARED = 30


@dataclass(frozen=True)
class Comparison:
    """One category less another, with an interval and a p value that allow for all the pairs."""

    first: int
    second: int
    difference: float
    margin: float
    p: float


@dataclass(frozen=True)
class Means:
    """The adjusted means of one factor and their comparisons, on the scale of the fitted model."""

    factor: int
    means: list[Estimate]
    comparisons: list[Comparison]


@cache
def _critical(count: int, df: float) -> float:
    return float(studentized_range.ppf(1 - LEVEL, count, df) / np.sqrt(2))


def margin_of(gap: Estimate, count: int) -> float:
    """Return the half-width of Tukey's interval for a difference between two of ``count`` means."""
    if count == 2 or not gap.se > 0:
        return gap.margin
    return _critical(count, round(gap.df, 6)) * gap.se


def _p(gap: Estimate, count: int) -> float:
    if count == 2 or not gap.se > 0:
        return gap.p
    p = studentized_range.sf(np.sqrt(2) * abs(gap.value) / gap.se, count, gap.df)
    # The integral is inexact far out in the tail, where Bonferroni's bound is tight.
    return float(np.clip(p, gap.p, min(gap.p * count * (count - 1) / 2, 1)))


def rows_at(model: Regression, factor: int, at: np.ndarray) -> np.ndarray:
    """Return the model's row for each category, with the other factors set as in ``at``."""
    codes = model.coding.factors[factor].codes
    points = np.tile(at, (len(codes), 1))
    points[:, factor] = codes
    return model.rows(points)


def adjusted(model: Regression, factor: int, at: np.ndarray) -> Means:
    """Compare the categories at the settings ``at``, where NaN averages over a factor's levels."""
    rows = rows_at(model, factor, at)
    pairs = list(combinations(range(len(rows)), 2)) if len(rows) <= MOST_COMPARED else []
    gaps = model.differences(np.array([rows[b] - rows[a] for a, b in pairs])) if pairs else []
    comparisons = [
        Comparison(b, a, gap.value, margin_of(gap, len(rows)), _p(gap, len(rows)))
        for (a, b), gap in zip(pairs, gaps, strict=True)
    ]
    return Means(factor, model.levels(rows), comparisons)
