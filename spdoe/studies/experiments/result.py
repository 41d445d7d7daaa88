"""The analysis of an experiment: each response's model and checks, and the best settings."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spdoe.analysis import checks, selection, shape
from spdoe.analysis.desirability import Region, most_desirable, overall
from spdoe.analysis.regression import Regression
from spdoe.analysis.surface import Canonical
from spdoe.design.coding import Coding
from spdoe.design.factors import Plan
from spdoe.design.terms import Term, is_square
from spdoe.studies.experiments.study import Experiment, Response, informative, runs_with


class Fitted:
    """One response."""

    def __init__(self, experiment: Experiment, response: Response) -> None:
        sheet, self.response = experiment.sheet, response
        #: Positions in the sheet of the runs with a result.
        self.used, coding, coded = runs_with(
            sheet, response.name, experiment.factors, experiment.block
        )
        self.rows = [sheet.rows[i] for i in self.used]
        self.observed = sheet.values(response.name)[self.used]
        self.order = None if sheet.order is None else np.array(sheet.order)[self.used]
        self.whole = Regression(coding, coded, response.terms, response.transformed(self.observed))
        self.reduced = selection.reduced(self.whole)
        self.model = model = self.reduced if experiment.reduce else self.whole

        self.pure_error, self.lack_of_fit = checks.pure_error(model), checks.lack_of_fit(model)
        self.curvature, self.drift = checks.curvature(model), checks.drift(model, self.order)
        self.influence, self.box_cox = checks.influence(model), checks.box_cox(model, self.observed)
        self.omitted = selection.omitted(model)
        #: Those of the plan as it was meant, unless only missed settings determine the model.
        self.aliases: dict[Term, dict[Term, float]] = coding.aliases(
            coded if coding.fault(model.meant, model.terms) else model.meant, model.terms
        )
        self.search = selection.search(model) if _tangled(coding, model.meant) else None

    @property
    def name(self) -> str:
        return self.response.name

    def predict(self, coded: np.ndarray) -> np.ndarray:
        """Return `Regression.predict`'s columns in the response's own units."""
        return self.response.original(self.model.predict(coded))


def _tangled(coding: Coding, meant: np.ndarray) -> bool:
    """Tell whether the interactions overlap in part, so that not all can be fitted or told."""
    if len(coding.factors) > selection.MOST_FACTORS or len(meant) > selection.MOST_RUNS:
        return False
    return bool(coding.fault(meant, selection.supported(coding, meant, "interactions")))


@dataclass(frozen=True)
class Optimum:
    coded: np.ndarray
    desirability: float
    on_edge: bool
    #: The factors that are in no model with a goal.
    idle: list[int]


@dataclass(frozen=True)
class Axes:
    part: shape.Slice
    shape: Canonical

    @property
    def straight(self) -> list[int]:
        """The numeric factors that only tilt the surface, so that it is stationary nowhere."""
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
        self.runs = [experiment.sheet.runs[i] for i in informative(experiment.sheet)]
        self.coded = Plan("", self.factors, tuple(self.runs)).coded()
        self.meant = Coding(self.factors).nominal(self.coded)
        self.covered = Region.of(self.factors, self.meant)

    @property
    def aims(self) -> list[Fitted]:
        return [fit for fit in self.fits if fit.response.goal]

    def reachable(self, points: np.ndarray) -> np.ndarray:
        """Round coded settings as the factors' steps require."""
        return Plan.from_coded("", self.factors, points).coded()

    def outside(self, points: np.ndarray) -> np.ndarray:
        return self.covered.margin(points) < -0.02

    @cached_property
    def optimum(self) -> Optimum | None:
        aims, region = self.aims, self.covered
        used = {i for fit in aims for term in fit.model.terms for i in term}
        if not used:
            return None
        if self.experiment.region == "levels":
            region = replace(region, low=region.low.clip(-1, 1), high=region.high.clip(-1, 1))
        goals = [fit.response.goal for fit in aims if fit.response.goal]

        def predict(points: np.ndarray) -> np.ndarray:
            each = [fit.response.original(fit.model.mean(points)) for fit in aims]
            return np.clip(each, -1e150, 1e150)

        best = most_desirable(goals, predict, region)
        idle = [i for i in range(len(best)) if i not in used]
        best[idle] = self._middle[idle]
        best = self.reachable(np.where(region.numeric, best.round(7), best)[None])
        on_edge = bool(region.margin(np.where(np.isin(range(best.size), idle), 0, best))[0] < 1e-4)
        return Optimum(best[0], overall(goals, predict(best)[:, 0]), on_edge, idle)

    @property
    def _middle(self) -> np.ndarray:
        return np.array([0.0 if factor.numeric else -1.0 for factor in self.factors])

    @cached_property
    def held(self) -> np.ndarray:
        """The centre, with each category as at the optimum or else at its first level."""
        best = self.optimum.coded if self.optimum else self._middle
        return np.where(self.covered.numeric, 0.0, best)

    @cached_property
    def axes(self) -> dict[str, Axes]:
        found = {fit.name: shape.axes_of(fit.model, self.held) for fit in self.fits}
        return {name: Axes(*pair) for name, pair in found.items() if pair}

    @cached_property
    def paths(self) -> dict[str, Path]:
        found = {}
        for fit in self.fits:
            goal, curved = fit.response.goal, any(map(is_square, fit.model.terms))
            rising = not goal or goal.direction == "maximize"
            if goal and goal.target is not None:
                rising = bool(fit.predict(self.held[None])[0, 0] < goal.target)
            radii = [step * (0.5 if curved else 1.0) for step in range(5 if curved else 6)]
            points = shape.path(fit.model, self.held, radii, 1 if rising else -1)
            if points is not None:
                found[fit.name] = Path(rising, radii, self.reachable(points))
        return found
