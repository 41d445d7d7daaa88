"""Check a regression and its sheet, and choose its terms.

The checks cover lack of fit, curvature, single runs, drift and the scale of a response. Terms are
those estimable, those to drop, and those that may be missing. A sheet may show signs that its runs
violate the assumptions of an ordinary analysis.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.linalg import orth
from scipy.optimize import brentq
from scipy.special import boxcox, gammaln, softmax, stdtr, stdtrit

from spdoe.analysis.inference import LEVEL, Estimate
from spdoe.analysis.regression import Regression, Source
from spdoe.design.coding import Coding
from spdoe.design.factors import Factor
from spdoe.design.space import MOST_TIED, Mixture
from spdoe.design.terms import Term, columns, is_square

POWERS = np.linspace(-3, 3, 61)
DRIFT = Factor("Drift over runs", (-1, 1))


class Drifting(Coding):
    """A coding in which each run also has its place in the run order, after any block."""

    @property
    def everything(self) -> tuple[Factor, ...]:
        usual, at = super().everything, len(self.factors) + bool(self.block)
        return (*usual[:at], DRIFT, *usual[at:])


@dataclass(frozen=True)
class Curvature:
    #: How far the centre runs lie above the plane of the others.
    gap: float
    test: Source


def pure_error(model: Regression) -> Source:
    """Return the pure error: the variation among runs of one block with equal nominal settings.

    If runs are only repeated across blocks, the block effects are removed from their variation,
    and so is any drift that the model has.
    Residuals are used instead of responses, to allow for settings that missed their nominal values.
    """
    coding, k = model.coding, len(model.coding.factors)
    at, shifts = k + bool(coding.block), []
    if coding.block and len(np.unique(model.meant[:, :at], axis=0)) == len(model.y):
        shifts.append(model.coded[:, [k]] == coding.block.codes)
    cells = model.meant[:, : k if shifts else at]
    shifts += [model.coded[:, [at]]] if isinstance(coding, Drifting) else []
    rest, df = within_cells(cells, np.column_stack([model.residuals, *shifts]))
    if df and shifts:
        basis = orth(rest[:, 1:], rcond=1e-9)
        rest, df = rest[:, :1] - basis @ (basis.T @ rest[:, :1]), df - basis.shape[1]
    exact = np.abs(rest).max() < 100 * model.rounding
    return Source(0.0 if exact else float(np.square(rest).sum()), df)


def within_cells(settings: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, int]:
    """Subtract the mean of the runs with equal settings, and count the degrees of freedom left."""
    _, cell, counts = np.unique(settings, axis=0, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(cell, column) / counts for column in values.T])
    return values - means[cell], len(cell) - len(counts)


def lack_of_fit(model: Regression) -> Source | None:
    pure, whole = pure_error(model), model.residual
    if not 0 < pure.df < whole.df:
        return None
    return Source(max(whole.ss - pure.ss, 0.0), whole.df - pure.df, pure.ms, pure.df)


def at_centre(coding: Coding, runs: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    """Mark the ``points`` at the centre. Return None unless the plan has true centre runs.

    ``runs`` is the plan. Both arrays hold nominal coded settings.
    """
    numeric = np.flatnonzero([factor.numeric for factor in coding.factors])
    centred = numeric[(runs[:, numeric] == 0).any(axis=0)]
    middle = runs[:, centred] == 0
    if coding.components or not middle.size or (middle.any(axis=1) != middle.all(axis=1)).any():
        return None
    return np.asarray((points[:, centred] == 0).all(axis=1))


def with_curvature(model: Regression) -> Regression | None:
    """Give the centre runs of a two-level plan a term of their own, if the model has no square."""
    if model.coding.curvature:
        return model
    centre = at_centre(model.coding, model.meant, model.meant)
    if centre is None or any(map(is_square, model.terms)):
        return None
    coding = replace(model.coding, curvature=True)
    if any(
        coding.fault(np.column_stack([x, centre]), model.terms) for x in (model.coded, model.meant)
    ):
        return None
    return replace(model, coding=coding, coded=np.column_stack([model.coded, centre]))


def curvature(model: Regression) -> Curvature | None:
    """Compare the centre runs of a two-level plan with the rest, if the model has no square."""
    if (curved := with_curvature(model)) is None:
        return None
    test = curved.tests[curved.every_term[-1]]
    if type(model) is Regression:
        error = pure if (pure := pure_error(model)).df else curved.residual
        test = Source(test.ss, 1, error.ms, error.df)
    return Curvature(float(curved.fit.coefficients[-1, 0]), test)


def with_drift(model: Regression, order: np.ndarray | None) -> Regression | None:
    """Add a straight line in run order, if the runs can estimate it and still test the terms."""
    if order is None or model.plan.error_df < 3 or not np.ptp(order):
        return None
    old, line = model.coding, 2 * (order - order.min()) / np.ptp(order) - 1
    coding = Drifting(old.factors, old.block, old.space, old.curvature)
    coded = np.insert(model.coded, len(old.factors) + bool(old.block), line, axis=1)
    return None if coding.fault(coded, model.terms) else replace(model, coding=coding, coded=coded)


def drift(model: Regression, order: np.ndarray | None) -> Estimate | None:
    """Estimate a linear drift over the run order, as the change from the first run to the last."""
    if model.errors == "none" or (wider := with_drift(model, order)) is None:
        return None
    term = (wider.coding.everything.index(DRIFT),)
    return wider.differences(2 * wider.plan.hypotheses[term])[0]


def unexplained(model: Regression, columns: np.ndarray) -> np.ndarray:
    """Return the part of each column that the model's columns do not account for."""
    rows = model.plan.matrix
    return columns - rows @ (model.fit.covariance @ (rows.T @ columns))


@dataclass(frozen=True)
class Influence:
    """Diagnostics for each run. They are NaN for a run with a leverage of 1."""

    #: The externally studentized residual.
    studentized: np.ndarray
    #: The residual's two-sided p value, Bonferroni-adjusted for the number of runs.
    p: np.ndarray
    cook: np.ndarray


def influence(model: Regression) -> Influence:
    room = np.where(model.leverage < 1 - 1e-9, 1 - model.leverage, np.nan)
    df = model.residual.df if np.isfinite(model.noise[1]) else np.inf
    scaled = model.residuals / (model.noise[0] * np.sqrt(room))
    cook = scaled**2 * model.leverage / room / model.fit.rank
    studentized = np.full(len(room), np.nan)
    if df == np.inf:
        studentized = scaled
    elif df > 1:
        studentized = scaled * np.sqrt((df - 1) / np.maximum(df - scaled**2, 1e-12))
    p = (2 * len(room) * stdtr(df - 1, -np.abs(studentized))).clip(max=1)
    return Influence(studentized, p, cook)


@dataclass(frozen=True)
class BoxCox:
    """The power of the response that the model fits best, between -3 and 3."""

    best: float
    low: float
    high: float
    #: The log of the residual sum of squares at `POWERS`, and its value at the interval's ends.
    profile: np.ndarray
    threshold: float

    @property
    def advice(self) -> float | None:
        """The simplest conventional power in the interval, if there is one."""
        plain = (1, 0, 0.5, -1, 2, -0.5, -2)
        return next((power for power in plain if self.low <= power <= self.high), None)


def box_cox(model: Regression, raw: np.ndarray) -> BoxCox | None:
    """Profile the powers of the untransformed response, if it is positive."""
    df = model.residual.df
    if raw.min() <= 0 or df < 2 or model.errors == "none":
        return None
    relative = raw / np.exp(np.log(raw).mean())

    def height(power: float) -> float:
        return float(np.log(np.square(unexplained(model, boxcox(relative, power))).sum() + 1e-300))

    def slope(power: float) -> float:
        above, here, below = (boxcox(relative, power + step) for step in (1e-4, 0, -1e-4))
        return float(unexplained(model, here) @ unexplained(model, above - below))

    profile = np.array([height(power) for power in POWERS])
    best = POWERS[profile.argmin()]
    around = np.clip([best - 0.1, best + 0.1], -3, 3)
    if slope(around[0]) < 0 < slope(around[1]):
        best = min([brentq(slope, *around), best], key=height)
    # This is Box, Hunter and Hunter's interval. The likelihood-ratio interval is too short when
    # there are few residual degrees of freedom.
    threshold = height(best) + np.log1p(stdtrit(df, 1 - LEVEL / 2) ** 2 / df)
    low, high = (
        end if height(end) <= threshold else brentq(lambda x: height(x) - threshold, best, end)
        for end in POWERS[[0, -1]]
    )
    return BoxCox(float(best), float(low), float(high), profile, float(threshold))


#: Two columns with at least this correlation are treated as aliases.
ALIASED = 0.9
#: The search's prior. The first value is the probability that a main effect is active, and also
#: that a second-order term is active if all its factors are. The second is the standard deviation
#: of an active coefficient, in units of the noise.
_PRIOR_ACTIVE, _PRIOR_SD = 0.25, 2.0
_BEAM, _LARGEST_MODEL = 40, 12
#: Larger experiments are not searched.
MOST_RUNS, MOST_FACTORS = 130, 50


def supported(coding: Coding, coded: np.ndarray, model: str) -> list[Term]:
    """Return a named model without the terms that this plan never meant to estimate.

    Those are the squares of factors run at two levels, and the interactions that are complete
    aliases of the blocks or of an earlier term.
    """
    meant = coding.nominal(coded)
    if coding.is_confined(coded):
        named = coding.named(model)
        return [t for t in named if not is_square(t) or bending_runs(coding, meant, t[0]) > 0]
    blocks = orth(coding.matrix(meant, coding.block_terms))
    wide, terms = coding.expand(meant), []
    seen = np.empty((len(coded), 0))
    for term in coding.named(model):
        if is_square(term):
            terms += [term] if bending_runs(coding, meant, term[0]) > 0 else []
        elif len(parts := coding.split([term])) > 1:
            terms.append(term)
        else:
            column = columns(wide, parts)[:, 0]
            rest = column - blocks @ (blocks.T @ column)
            length = np.linalg.norm(rest)
            new = length > 0.3 * np.linalg.norm(column)
            if len(term) == 1 or (new and (np.abs(rest @ seen) < ALIASED * length).all()):
                terms.append(term)
                seen = np.column_stack([seen, rest / (length or 1)])
    return terms


def bending_runs(coding: Coding, meant: np.ndarray, i: int) -> int:
    """Count the runs that inform on a factor's curvature: those well away from both ends."""
    column, factor = meant[:, i], coding.factors[i]
    if len(np.unique(column)) < 3:
        return 0
    return int(np.sum((np.abs(np.abs(column) - 1) > 0.4) | np.isin(column, factor.codes[1:-1])))


def by_likeliest_names(model: Regression) -> list[Term]:
    """Name each alias chain after the interaction whose factors have the largest main effects."""
    coding, names = model.coding, list(model.terms)
    if (
        coding.components
        or len(coding.split(names)) > len(names)
        or coding.fault(model.meant, names)
    ):
        return names
    sizes = {term[0]: abs(e.value) for term, e in model.effects.items() if len(term) == 1}
    for term, others in coding.aliases(model.meant, names).items():
        if len(set(term)) == 2:
            twins = [t for t, weight in others.items() if len(t) == 2 and abs(weight) > 1 - 1e-9]
            best = max(
                [term, *twins],
                key=lambda t: round(sizes[t[0]] * sizes[t[1]] / np.ptp(model.y) ** 2, 9),
            )
            names[names.index(term)] = best
    return list(model.terms) if coding.fault(model.meant, names) else names


def _contains(coding: Coding, term: Term, part: Term) -> bool:
    return (
        any(coding.usual(subterm) == part for subterm in combinations(term, len(part)))
        and term != part
    )


def reduced(model: Regression) -> Regression:
    """Reduce the model by backward elimination, keeping it hierarchical.

    Each step drops the least significant term that no other term contains. A saturated model is
    reduced in one step by Lenth's method. Untestable terms and a mixture's linear blending are
    kept.
    """
    contains, blending = partial(_contains, model.coding), tuple(model.coding.components[:1])
    if model.errors == "lenth":
        active = [term for term in model.terms if not model.tests[term].p >= LEVEL]
        return model.with_terms(
            [t for t in model.terms if t in active or any(contains(a, t) for a in active)]
        )
    while model.errors == "residuals":
        outer = [t for t in model.terms if not any(contains(other, t) for other in model.terms)]
        outer = [t for t in outer if t != blending and not np.isnan(model.tests[t].p)]
        weakest = max(outer, key=lambda term: round(model.tests[term].p, 12), default=None)
        if weakest is None or model.tests[weakest].p < LEVEL:
            break
        model = model.with_terms([term for term in model.terms if term != weakest])
    return model


def omitted(model: Regression) -> list[Term]:
    """Return the omitted terms that are significant after allowing for multiple testing.

    For an unreplicated plan these are the contrasts beyond Lenth's simultaneous margin. Otherwise
    the result is the best single term of first or second order, if it survives Bonferroni's
    correction.
    """
    if lenths := model.lenths.values():
        return [t for x in lenths for t in x.beyond(x.simultaneous_margin) if t not in model.terms]
    coding, df = model.coding, model.residual.df - 1
    if (
        type(model) is not Regression
        or model.errors != "residuals"
        or df < 1
        or len(coding.factors) > MOST_FACTORS
    ):
        return []
    others = [t for t in _candidates(coding, model.meant) if t not in model.terms]
    meant = Regression(coding, model.meant, model.terms, model.y)
    new = np.linalg.norm(unexplained(meant, coding.matrix(model.meant, others)[:, 1:]), axis=0)
    least = 1e-3 if coding.components else 0.5
    others = [term for term, length in zip(others, new, strict=True) if length > least]
    if not others:
        return []
    rest = unexplained(model, coding.matrix(model.coded, others)[:, 1:])
    gains = (model.residuals @ rest) ** 2 / np.square(rest).sum(axis=0)
    best = int((gains >= gains.max() * (1 - 1e-9)).argmax())
    t = np.sqrt(gains[best] * df / max(model.residual.ss - gains[best], 1e-300))
    return [others[best]] if 2 * stdtr(df, -t) * len(others) < LEVEL else []


def _candidates(coding: Coding, meant: np.ndarray) -> list[Term]:
    """Return the terms of up to second order that take one column."""
    curved = [bending_runs(coding, meant, i) > 1 for i in range(len(coding.factors))]
    return [
        term
        for term in coding.named("quadratic")
        if len(coding.split([term])) == 1 and (curved[term[0]] or not is_square(term))
    ]


@dataclass(frozen=True)
class Search:
    """The most probable small models, with posterior probabilities among the models visited."""

    models: list[tuple[tuple[Term, ...], float]]
    #: The posterior probability that the model has a second-order term.
    second_order: float


def search(model: Regression) -> Search | None:
    """Search for sparse models in which each second-order term has an active factor.

    This is a beam search: models grow one term at a time, and the best of each size are kept.
    """
    coding, n = model.coding, len(model.y)
    if not (terms := _candidates(coding, model.meant)):
        return None
    always = [term for term in model.every_term if term not in terms and len(term) == 1]
    basis = orth(coding.matrix(model.coded, always))
    outside = np.eye(n) - basis @ basis.T
    X, y = _PRIOR_SD * outside @ coding.matrix(model.coded, terms)[:, 1:], outside @ model.y
    if not y @ y > 0:
        return None
    df, prior = n - basis.shape[1], _Prior(terms, len(coding.factors))
    seen: dict[tuple[int, ...], float] = {(): -df / 2 * np.log(y @ y) + prior.of(())}
    beam: list[tuple[int, ...]] = [()]
    for _ in range(min(2 * df // 3, _LARGEST_MODEL)):
        grown = {}
        for chosen in beam:
            covariance = np.eye(n) + X[:, list(chosen)] @ X[:, list(chosen)].T
            solved = np.linalg.solve(covariance, np.column_stack([X, y]))
            spread = 1 + np.einsum("ij,ij->j", X, solved[:, :-1])
            left = y @ solved[:, -1] - (y @ solved[:, :-1]) ** 2 / spread
            fit = -(np.linalg.slogdet(covariance)[1] + np.log(spread) + df * np.log(left)) / 2
            allowed = [j for j in np.argsort(-fit).tolist() if prior.allows(chosen, j)]
            for j in allowed[:_BEAM]:
                key = tuple(sorted((*chosen, j)))
                grown[key] = fit[j] + prior.of(key)
        seen |= grown
        beam = sorted(grown, key=lambda key: -round(grown[key], 9))[:_BEAM]
    keys = sorted(seen, key=lambda key: -round(seen[key], 9))
    shares = softmax([seen[key] for key in keys])
    models = [tuple(terms[j] for j in key) for key in keys]
    second = sum(s for s, m in zip(shares, models, strict=True) if any(len(t) > 1 for t in m))
    forced = tuple(term for term in always if term in model.terms)
    return Search(
        [((*forced, *m), float(s)) for m, s in zip(models[:5], shares, strict=False)], second
    )


class _Prior:
    """Terms are active independently, and more probably the more of their factors are active."""

    def __init__(self, terms: Sequence[Term], factors: int) -> None:
        self.main = np.array([len(term) == 1 for term in terms])
        self.ends = np.array([(term[0], term[-1]) for term in terms])
        # The middle value shrinks with many factors, so that an active factor is expected to
        # interact with at most about 0.5 inactive ones.
        self.chances = np.array([0.0, min(0.1, 0.5 / factors), _PRIOR_ACTIVE])
        self.factors = factors

    def _active(self, chosen: Sequence[int]) -> list[int]:
        return [self.ends[j, 0] for j in chosen if self.main[j]]

    def allows(self, chosen: Sequence[int], j: int) -> bool:
        active = self._active(chosen)
        return j not in chosen and (self.main[j] or any(i in active for i in self.ends[j]))

    def of(self, chosen: Sequence[int]) -> float:
        """Return the log probability of a model."""
        active = np.zeros(self.factors, dtype=int)
        active[self._active(chosen)] = 1
        chances = np.where(self.main, _PRIOR_ACTIVE, self.chances[active[self.ends].sum(axis=1)])
        inside = chances[list(chosen)]
        return float(np.log1p(-chances).sum() + np.log(inside / (1 - inside)).sum())


#: The share of randomised experiments in which some factor is wrongly called hard to change.
_FALSE_ALARMS = 0.02
#: The sum of a mixture may miss its total by this share, since its components are rounded.
ROUNDED = 0.025


def sticky_factors(settings: np.ndarray, blocks: np.ndarray) -> list[int]:
    """Find the factors that change too seldom for a random order within the blocks.

    ``settings`` has the runs in the order of running.
    """
    sticky, level = [], _FALSE_ALARMS / settings.shape[1]
    for i, column in enumerate(settings.T):
        parts = [np.unique(column[blocks == b], return_inverse=True)[1] for b in np.unique(blocks)]
        changes = sum(int(np.count_nonzero(np.diff(part))) for part in parts)
        expected = sum(len(part) - np.square(np.bincount(part)).sum() / len(part) for part in parts)
        if (
            changes < 0.7 * expected
            and min(_p_few_changes(parts, changes), _p_equal_stretches(parts)) < level
        ):
            sticky.append(i)
    return sticky


def _p_few_changes(parts: list[np.ndarray], changes: int) -> float:
    """Return the share of random orders with no more changes than these."""
    rng, orders = np.random.default_rng(0), np.clip(2_000_000 // sum(map(len, parts)), 200, 20_000)
    shuffled = (rng.permuted(np.tile(part, (orders, 1)), axis=1) for part in parts)
    return float(np.mean(sum(np.count_nonzero(np.diff(x), axis=1) for x in shuffled) <= changes))


def _p_equal_stretches(parts: list[np.ndarray]) -> float:
    """Return the chance that a random order changes settings only at multiples of a run length.

    That length is the greatest common divisor of the observed stretches' lengths.
    """
    starts = np.concatenate([np.r_[np.flatnonzero(np.diff(part)) + 1, len(part)] for part in parts])
    size = np.gcd.reduce(starts)

    def orders(counts: np.ndarray) -> float:
        return float(gammaln(counts.sum() + 1) - gammaln(counts + 1).sum())

    return float(np.exp(sum(orders(n / size) - orders(n) for n in map(np.bincount, parts))))


def constant_sum(factors: Sequence[Factor], runs: Sequence[Sequence[object]]) -> Mixture | None:
    """Find numeric factors that are never negative, and that have the same sum in every run."""
    numeric = [i for i, factor in enumerate(factors) if factor.numeric and not factor.log]
    values = np.array([[run[i] for i in numeric] for run in runs], dtype=float).reshape(
        len(runs), -1
    )
    varying = np.flatnonzero((values.min(axis=0) >= 0) & (np.ptp(values, axis=0) > 0))
    if len(varying) < 2 or len(np.unique(values, axis=0)) < len(varying):
        return None
    centred = values[:, varying] - values[:, varying].mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    weights = np.linalg.svd(centred / lengths, full_matrices=False)[2][-1]
    for chosen in (varying[np.abs(weights) > 0.02 * np.abs(weights).max()], varying):
        sums = values[:, chosen].sum(axis=1)
        total, least = float(np.median(sums)), np.ptp(values[:, chosen], axis=0).min()
        steady = np.abs(sums - total).max() <= min(ROUNDED * total, 0.05 * least)
        if 2 <= len(chosen) <= MOST_TIED and steady:
            total = float(f"{total:.3g}") if np.ptp(sums) > 1e-9 * total else float(f"{total:.10g}")
            return Mixture(tuple(numeric[i] for i in chosen), total, declared=False)
    return None


def kind_of_count(y: np.ndarray) -> Literal["binary", "proportion", "count"] | None:
    """Return the kind of count that the results resemble, if a normal error would fit poorly."""
    if y.min() < 0:
        return None
    if np.isin(y, (0, 1)).all():
        return "binary"
    if y.max() <= 1:
        return "proportion"
    return "count" if not (y % 1).any() and y.min() < 10 and np.median(y) <= 30 else None
