"""The analysis of an experiment: the best settings, and the shape of each surface."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spdoe.analysis import shape
from spdoe.analysis.blends import component_effects
from spdoe.analysis.desirability import Goal, Region, merits, most_desirable, overall
from spdoe.analysis.hull import within_hull
from spdoe.analysis.inference import Estimate
from spdoe.analysis.means import Means, adjusted, margin_of, rows_at
from spdoe.analysis.optimism import optimism
from spdoe.analysis.surface import Canonical
from spdoe.commands.analyze.fitted import Fitted
from spdoe.design.coding import Coding
from spdoe.design.factors import Plan
from spdoe.design.terms import is_square
from spdoe.experiments.study import Experiment, informative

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
    def _goals(self) -> list[Goal]:
        return [fit.response.goal for fit in self.fits if fit.response.goal]

    def _best_of(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the most desirable of these points, and each goal's predicted response there."""
        predicted = [
            fit.predict(points)[:, 0] if fit.response.curved else fit.mean(points)
            for fit in self.aims
        ]
        values = np.clip(predicted, -1e150, 1e150)
        at = int(merits(self._goals, values).round(12).argmax())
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
        best = most_desirable(self._goals, self._means, region)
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
        return Optimum(best, overall(self._goals, values), on_edge, idle)

    @cached_property
    def _optimism(self) -> dict[str, float]:
        if not self.optimum or self.experiment.optimism == "ignore":
            return {}
        aims, region = self.aims, self._searched

        def merit(linear: list[np.ndarray]) -> np.ndarray:
            pairs = zip(aims, linear, strict=True)
            values = [fit.response.original(fit.whole.expected(x)) for fit, x in pairs]
            return merits(self._goals, np.clip(values, -1e150, 1e150))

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
