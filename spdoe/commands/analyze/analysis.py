"""The analysis of an experiment: the best settings, each surface's shape, and the CSV tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis import shape
from spdoe.analysis.counts import Counts
from spdoe.analysis.desirability import Goal, Region, merits, most_desirable, optimism, overall
from spdoe.analysis.inference import Estimate, holm
from spdoe.analysis.regression import Regression, Source
from spdoe.analysis.shape import (
    Means,
    adjusted,
    component_effects,
    in_natural_units,
    margin_of,
    rows_at,
    without_intercept,
)
from spdoe.analysis.surface import Canonical, within_hull
from spdoe.commands.analyze.fit import Fitted
from spdoe.design.coding import Coding
from spdoe.design.factors import Factor, Plan
from spdoe.design.terms import Term, is_square, spell
from spdoe.experiments.study import Experiment, Trial, informative

#: A setting up to this far outside the runs, in coded units, does not count as extrapolation.
_EXTRAPOLATION_TOLERANCE = 0.02
#: Settings this near to the best, in coded units, count as the best settings.
_NEAR_THE_BEST = 0.1


@dataclass(frozen=True)
class Optimum:
    coded: np.ndarray
    desirability: float
    on_edge: bool
    #: The factors that do not affect the optimum, because no response with a goal has them in its
    #: model.
    idle: list[int]


@dataclass(frozen=True)
class Axes:
    part: shape.Slice
    shape: Canonical

    @property
    def straight(self) -> list[int]:
        """The numeric factors that enter only linearly, so that there is no stationary point."""
        model = self.part.model
        inside = {i for term in model.terms for i in term if model.coding.factors[i].numeric}
        return sorted(inside - set(self.part.free))

    @property
    def stationary(self) -> np.ndarray | None:
        return None if self.shape.stationary is None else self.part.point(self.shape.stationary)


@dataclass(frozen=True)
class Path:
    rising: bool
    radii: list[float]
    points: np.ndarray


class Analysis:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.factors = experiment, experiment.factors
        self.fits = [Fitted(experiment, response) for response in experiment.responses]
        #: Positions in the sheet of the runs with any result.
        self.with_results = informative(experiment.sheet)
        self.runs = [experiment.sheet.runs[i] for i in self.with_results]
        self.coded = Plan("", self.factors, tuple(self.runs)).coded()
        self.space, self.coding = experiment.space, Coding(self.factors, space=experiment.space)
        self.meant = self.coding.nominal(self.coded)
        self.covered = Region.of(self.factors, self.meant, self.space)

    @property
    def aims(self) -> list[Fitted]:
        return [fit for fit in self.fits if fit.response.goal]

    @property
    def reduced(self) -> bool:
        """Whether terms that are not significant were dropped from some model."""
        return any(fit.model is not fit.whole for fit in self.fits)

    def reachable(self, points: np.ndarray) -> np.ndarray:
        """Round coded settings as the factors' steps require."""
        return Plan.from_coded("", self.factors, points).coded()

    def outside(self, points: np.ndarray, fits: Sequence[Fitted] = ()) -> np.ndarray:
        """Mark the points at which a prediction would be an extrapolation.

        These are the points that break a constraint, lie outside the convex hull of a response's
        runs, or have a combination of categories that none of those runs has. The responses checked
        are those of ``fits``, by default all.
        """
        numeric, extrapolated = (
            self.covered.numeric,
            self.covered.margin(points) < -_EXTRAPOLATION_TOLERANCE,
        )
        for used in {tuple(fit.used.tolist()) for fit in fits or self.fits}:
            settings = self.meant[np.isin(self.with_results, used)]
            runs, kinds = np.unique(settings[:, numeric], axis=0), settings[:, ~numeric]
            for i in np.flatnonzero(~extrapolated).tolist():
                among = within_hull(runs, points[i, numeric], _EXTRAPOLATION_TOLERANCE)
                extrapolated[i] = not (
                    among and np.isclose(kinds, points[i, ~numeric]).all(axis=1).any()
                )
        return extrapolated

    def _means(self, points: np.ndarray) -> np.ndarray:
        return np.clip([fit.mean(points) for fit in self.aims], -1e150, 1e150)

    @property
    def goals(self) -> list[Goal]:
        return [fit.response.goal for fit in self.fits if fit.response.goal]

    def _best_of(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the most desirable of these points, and each goal's predicted response there."""
        predicted = [
            fit.predict(points)[:, 0] if fit.response.curved else fit.mean(points)
            for fit in self.aims
        ]
        values = np.clip(predicted, -1e150, 1e150)
        at = int(merits(self.goals, values).round(12).argmax())
        return points[at], values[:, at]

    @cached_property
    def _searched(self) -> Region:
        region = self.covered
        if self.space and self.space.box:
            low, high = np.where(self._tied, self.space.box, [region.low, region.high])
            region = replace(region, low=low, high=high)
        if self.experiment.region == "levels":
            narrow = replace(region, low=region.low.clip(-1, 1), high=region.high.clip(-1, 1))
            region = narrow if not narrow.tied or narrow.tied.inner_point is not None else region
        return region

    @cached_property
    def optimum(self) -> Optimum | None:
        region, tied = self._searched, self.coding.tied
        used = self.coding.involved([term for fit in self.aims for term in fit.model.terms])
        if not used:
            return None
        best = most_desirable(self.goals, self._means, region)
        idle = [i for i in range(len(best)) if i not in used and i not in tied]
        best[idle] = self._middle[idle]
        points = [np.where(region.numeric & ~self._tied, best.round(7), best)]
        if any(fit.response.curved for fit in self.aims):
            centre = np.where(region.numeric & (self.meant == 0).any(axis=0), 0, best)
            if region.margin(centre[None])[0] > -1e-6:
                points.append(centre)
        best, values = self._best_of(self.reachable(np.array(points)))
        on_edge = bool(
            region.margin(np.where(np.isin(range(best.size), idle), 0, best[None]))[0] < 1e-4
        )
        return Optimum(best, overall(self.goals, values), on_edge, idle)

    @cached_property
    def _optimism(self) -> dict[str, float]:
        if not self.optimum or self.experiment.optimism == "ignore":
            return {}
        aims, region = self.aims, self._searched

        def merit(linear: list[np.ndarray]) -> np.ndarray:
            pairs = zip(aims, linear, strict=True)
            values = [fit.response.original(fit.whole.expected(x)) for fit, x in pairs]
            return merits(self.goals, np.clip(values, -1e150, 1e150))

        runs = np.unique(self.meant[region.margin(self.meant) > -1e-6], axis=0)
        starts = np.vstack([self.optimum.coded, runs[:: len(runs) // 256 + 1]])
        rows = [fit.whole.rows(fit.placed(starts)) for fit in aims]
        gains = optimism([fit.whole for fit in aims], merit, region, starts, rows)
        return {fit.name: gain for fit, gain in zip(aims, gains.tolist(), strict=True)}

    def predict(self, fit: Fitted, point: np.ndarray) -> np.ndarray:
        """Predict at one point. At the best settings, allow for their having been chosen."""
        if (best := self.optimum) and fit.name in self._optimism:
            gaps = np.delete(
                np.abs(point - best.coded) > _NEAR_THE_BEST * self.covered.numeric + 1e-9, best.idle
            )
            if not gaps.any():
                return fit.predict_chosen(point, self._optimism[fit.name])
        return fit.predict(point[None])[0]

    def desirability(self, fit: Fitted) -> float | None:
        """Return how well the best settings meet a response's goal, if it has one."""
        best, goal = self.optimum, fit.response.goal
        if not (best and goal):
            return None
        return float(goal.desirability(fit.predict(best.coded[None])[0, 0]))

    @cached_property
    def best_run(self) -> np.ndarray | None:
        """Of the settings that were run and are allowed, those with the best prediction."""
        known = np.all([np.isin(self.with_results, fit.used) for fit in self.aims], axis=0)
        runs = np.unique(self.meant[known], axis=0)
        runs = runs[self.space.slack(runs) > -1e-6] if self.space else runs
        return self._best_of(self.reachable(runs))[0] if len(runs) and self.aims else None

    @cached_property
    def as_good(self) -> dict[int, list[int]]:
        """For each categorical factor, the other categories that may be as good as the best one.

        At the best settings, Tukey's test does not show them to be worse in any response with a
        goal.
        """
        alternatives: dict[int, list[int]] = {}
        for i, factor in enumerate(self.factors) if (best := self.optimum) else ():
            if best and not factor.numeric and i not in best.idle:
                chosen = factor.levels.index(factor.setting(best.coded[i]))
                worse = np.any(
                    [_worse_categories(fit, i, best.coded, chosen) for fit in self.aims], axis=0
                )
                alternatives[i] = [j for j in np.flatnonzero(~worse).tolist() if j != chosen]
        return {i: others for i, others in alternatives.items() if others}

    @property
    def _tied(self) -> np.ndarray:
        return np.isin(range(len(self.factors)), self.coding.tied)

    @property
    def _middle(self) -> np.ndarray:
        return np.array([0.0 if factor.numeric else -1.0 for factor in self.factors])

    @cached_property
    def held(self) -> np.ndarray:
        """The point at which factors are held while others vary.

        Numeric factors are at their centre, or at the centre of the feasible region if there is a
        mixture or the usual centre breaks a constraint. Categorical factors are at their optimal
        level, or at their first level if there is no optimum.
        """
        best, centre = (
            self.optimum.coded if self.optimum else self._middle,
            np.zeros(len(self.factors)),
        )
        if self.space and (self.space.mixture or self.space.slack(centre[None])[0] < 0):
            centre = self.space.centre
        return np.where(self.covered.numeric, centre, best)

    @cached_property
    def averaged(self) -> np.ndarray:
        """The point `held`, with NaN for each categorical factor, to average over its levels."""
        return np.where(self.covered.numeric, self.held, np.nan)

    @cached_property
    def means(self) -> dict[str, list[Means]]:
        """For each response, the adjusted means of each categorical factor in its model."""
        return {
            fit.name: [
                adjusted(fit.model, i, self.averaged)
                for i in sorted(self.coding.involved(fit.model.terms))
                if not self.factors[i].numeric
            ]
            for fit in self.fits
        }

    @cached_property
    def component_effects(self) -> dict[str, dict[int, Estimate]]:
        """For each response of a mixture, the effect of each component."""
        return {fit.name: component_effects(fit.model, self.averaged) for fit in self.fits}

    @cached_property
    def axes(self) -> dict[str, Axes]:
        by_response = {fit.name: shape.axes_of(fit.model, self.held) for fit in self.fits}
        return {name: Axes(*pair) for name, pair in by_response.items() if pair}

    @cached_property
    def paths(self) -> dict[str, Path]:
        paths = {}
        for fit in self.fits:
            goal, curved = fit.response.goal, any(map(is_square, fit.model.terms))
            rising = not goal or goal.direction == "maximize"
            if goal and goal.target is not None:
                rising = bool(fit.predict(self.held[None])[0, 0] < goal.target)
            radii = [step * (0.5 if curved else 1.0) for step in range(5 if curved else 6)]
            points = shape.path(fit.model, self.held, radii, 1 if rising else -1)
            if points is None:
                continue
            points = self.reachable(points)
            possible = np.full(len(points), True)
            if self.space:
                possible &= self.space.slack(points) > -1e-9
            # A quantity that was only run at positive values may have no negative ones.
            for i, factor in enumerate(self.factors):
                if factor.numeric and min(factor.levels) > 0:
                    possible &= [factor.setting(coded) >= 0 for coded in points[:, i]]
            if (allowed := int(np.cumprod(possible).sum())) > 1:
                paths[fit.name] = Path(rising, radii[:allowed], points[:allowed])
        return paths


def _worse_categories(fit: Fitted, factor: int, at: np.ndarray, own: int) -> np.ndarray:
    """Mark the categories that are clearly worse than ``own``, or cannot be tested against it."""
    assert fit.response.goal is not None
    rows = rows_at(fit.model, factor, at)
    if factor not in fit.model.coding.involved(fit.model.terms):
        return np.zeros(len(rows), dtype=bool)
    gaps, goal = fit.model.differences(rows - rows[own]), fit.response.goal
    losses = np.array([gap.value for gap in gaps]) * (1 if goal.direction == "minimize" else -1)
    if goal.target is not None:  # only the part of a gap that leads away from the target counts
        means = fit.response.original(fit.model.expected(rows @ fit.model.fit.coefficients[:, 0]))
        misses, steps = np.abs(means - goal.target), np.abs(means - means[own])
        losses = np.abs(losses) * (misses - misses[own]) / steps.clip(1e-300)
    return ~(losses <= [margin_of(gap, len(rows)) for gap in gaps])


PREDICTED = ("predicted", "ci_low", "ci_high", "pi_low", "pi_high")


def _coefficients(fit: Fitted) -> Iterator[dict[str, Any]]:
    model, name = fit.model, fit.model.coding.spell_column
    extra = model.coding.split(model.coding.block_terms)
    tested = {term: e.p for term, e in fit.coefficients.items() if term and term not in extra}
    p_adjusted = dict(zip(tested, holm(np.array([*tested.values()])), strict=True))
    inflation = {} if model.coding.components else _inflation(model)
    for term, e in fit.coefficients.items():
        mixed = fit.aliases.get(term, {})
        yield {
            "response": fit.name,
            "term": name(term),
            "coefficient": e.value,
            "se": e.se,
            "t": e.value / e.se if e.se else np.nan,
            "p": e.p,
            "ci_low": e.low,
            "ci_high": e.high,
            "p_adjusted": p_adjusted.get(term, np.nan),
            "df": e.df,
            "vif": inflation.get(term, np.nan),
            "errors": model.errors,
            "scale": fit.response.fitted_name,
            "aliases": "; ".join(f"{name(t)} ({w:+.3g})" for t, w in mixed.items()),
        }


def _inflation(model: Regression) -> dict[Term, float]:
    """Return each column's variance inflation factor, ignoring any whole-plot structure."""
    rows = model.plan.matrix
    factors = len(rows) * rows.var(axis=0) * np.diag(replace(model.plan, plots=None).covariance)
    return dict(zip(model.fit.terms, factors[1:].tolist(), strict=True))


def natural_terms(fit: Fitted) -> dict[str, float]:
    """Return the model's coefficients in natural units, by their terms."""
    coding, natural = fit.model.coding, in_natural_units(fit.model)
    labels = list(coding.column_labels)
    for factor, span in zip(coding.factors, coding.spans, strict=False):
        if factor.log:
            labels[span.start] = f"ln({labels[span.start]})"
    if coding.space and coding.space.mixture:
        folded = without_intercept(fit.model, natural, coding.space.mixture.total)
        return {spell(term, labels): estimate.value for term, estimate in folded.items()}
    names = ["Intercept", *(spell(term, labels) for term in natural.terms)]
    return dict(zip(names, natural.coefficients[:, 0].tolist(), strict=True))


def _natural(analysis: Analysis) -> pd.DataFrame:
    rows = [
        (fit.name, term, value, fit.response.fitted_name)
        for fit in analysis.fits
        for term, value in natural_terms(fit).items()
    ]
    return pd.DataFrame(rows, columns=["response", "term", "coefficient", "scale"])


def sources(fit: Fitted) -> Iterator[tuple[str, int, Source]]:
    """Yield the rows of the ANOVA table, each with its name and its level of indentation."""
    model = fit.model
    if model.every_term and model.overall:
        yield "Model", 0, model.overall
    *upper, last = model.error_lines.items()
    whole = [term for term in model.tests if model.plan.in_whole_plots(term)]
    yield from ((model.coding.spell(term), 1, model.tests[term]) for term in whole)
    yield from ((name, 0, line) for name, line in upper)
    yield from (
        (model.coding.spell(t), 1, test) for t, test in model.tests.items() if t not in whole
    )
    yield last[0], 0, last[1]
    if fit.lack_of_fit:
        yield "Lack of fit", 1, fit.lack_of_fit
    if fit.curvature and not model.coding.curvature:
        yield "Curvature", 2 if fit.lack_of_fit else 1, fit.curvature.test
    if fit.pure_error.df:
        yield "Pure error", 1, fit.pure_error
    yield "Total", 0, model.total


def _anova(analysis: Analysis) -> pd.DataFrame:
    """For a binomial or Poisson response, ``ss`` is a deviance."""
    rows = [
        (fit.name, name, line.df, line.ss, line.ms, line.f, line.p, line.error_df or np.nan,
         sequence.get(name, np.nan) if depth else np.nan)
        for fit, sequence in zip(analysis.fits, map(in_sequence, analysis.fits), strict=True)
        for name, depth, line in sources(fit)
    ]  # fmt: skip
    head = ["response", "source", "df", "ss", "ms", "F", "p", "error_df", "sequential_deviance"]
    table = pd.DataFrame(rows, columns=head)
    return table if any(fit.response.counted for fit in analysis.fits) else table[head[:-1]]


def in_sequence(fit: Fitted) -> dict[str, float]:
    """Return each term's sequential deviance by its name, for a model that has deviances."""
    deviances = fit.model.in_sequence if isinstance(fit.model, Counts) else {}
    return {fit.model.coding.spell(term): deviance for term, deviance in deviances.items()}


def _mean_table(analysis: Analysis) -> pd.DataFrame:
    """Return each category's adjusted mean in the response's units."""
    rows = [
        (fit.name, factor.name, level, *in_units(fit, e), e.se, e.df, fit.response.fitted_name)
        for fit, factor, means in _categorical(analysis)
        for level, e in zip(factor.levels, means.means, strict=True)
    ]
    head = ["response", "factor", "level", "mean", "ci_low", "ci_high", "se", "df", "scale"]
    return pd.DataFrame(rows, columns=head)


def _categorical(analysis: Analysis) -> Iterator[tuple[Fitted, Factor, Means]]:
    for fit in analysis.fits:
        yield from ((fit, analysis.factors[x.factor], x) for x in analysis.means[fit.name])


def in_units(fit: Fitted, estimate: Estimate) -> list[float]:
    """Return a mean on the fitted scale, and its interval, in the response's units."""
    ends = np.array([estimate.value, estimate.low, estimate.high])
    return list(fit.response.original(fit.model.unlinked(ends)).tolist())


def _contrasts(analysis: Analysis) -> pd.DataFrame:
    """Return Tukey's comparisons on the fitted scale."""
    rows = [
        (fit.name, factor.name, factor.levels[c.first], factor.levels[c.second], c.difference,
         c.difference - c.margin, c.difference + c.margin, c.p, fit.response.fitted_name)
        for fit, factor, means in _categorical(analysis)
        for c in means.comparisons
    ]  # fmt: skip
    head = ["response", "factor", "first", "second", "difference", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=[*head, "p_adjusted", "scale"])


def _residuals(fit: Fitted) -> pd.DataFrame:
    columns = {
        "response": fit.name,
        "row": fit.rows,
        "observed": fit.model.y,
        "fitted": fit.model.fitted,
        "residual": fit.model.residuals,
        "studentized": fit.influence.studentized,
        "leverage": fit.model.leverage,
        "cook": fit.influence.cook,
    }
    return pd.DataFrame(columns)


def predictions(
    analysis: Analysis, settings: Plan, fits: list[Fitted], *, flat: bool = False, **lead: Any
) -> pd.DataFrame:
    """Return a row per response and point; the factors' columns come last, named as they are."""
    coded = settings.coded()
    parts = [
        pd.DataFrame({**lead, "response": [fit.name] * len(coded)})
        .join(pd.DataFrame(fit.predict(coded, flat=flat), columns=PREDICTED))
        .assign(extrapolated=analysis.outside(coded, [fit]))
        for fit in fits
    ]
    table = pd.concat(parts, ignore_index=True)
    names = [f"{name} (factor)" if name in table else name for name in settings.names]
    return table.join(pd.DataFrame(list(settings.runs) * len(fits), columns=names))


def trial_points(analysis: Analysis) -> list[tuple[Trial, np.ndarray]]:
    """Return each confirmation run with its coded settings."""
    trials = analysis.experiment.trials
    return [(trial, Plan("", analysis.factors, (trial.settings,)).coded()[0]) for trial in trials]


def all_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    def runs_at(coded: np.ndarray) -> Plan:
        return Plan.from_coded("", analysis.factors, coded)

    best, trials = analysis.optimum, analysis.experiment.trials
    first = runs_at((best.coded if best else analysis.held)[None])
    points = replace(first, runs=(*first.runs, *(trial.settings for trial in trials)))
    names = ["optimum" if best else "centre", *(f"confirm {n + 1}" for n in range(len(trials)))]
    chosen = predictions(analysis, points, analysis.fits, point=names)
    chosen[list(PREDICTED)] = np.array(
        [analysis.predict(fit, point) for fit in analysis.fits for point in points.coded()]
    )
    steps = [
        predictions(analysis, runs_at(path.points), [fit], flat=True, radius=path.radii)
        for fit in analysis.fits
        if (path := analysis.paths.get(fit.name))
    ]
    empty = chosen.iloc[:0].set_axis(["radius", *chosen.columns[1:]], axis=1)
    return {
        "coefficients": pd.DataFrame(row for fit in analysis.fits for row in _coefficients(fit)),
        "natural": _natural(analysis),
        "anova": _anova(analysis),
        "residuals": pd.concat(map(_residuals, analysis.fits), ignore_index=True),
        "predictions": chosen,
        "path": pd.concat(steps, ignore_index=True) if steps else empty,
        "means": _mean_table(analysis),
        "contrasts": _contrasts(analysis),
    }
