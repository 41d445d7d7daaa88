"""The settings that best meet goals for several responses (Derringer and Suich 1980).

`optimism` gives how much a prediction gains, by chance alone, from having been chosen as the best.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.optimize import minimize

from spdoe.analysis.inference import LEVEL
from spdoe.analysis.regression import Regression
from spdoe.design.factors import Factor, Plan
from spdoe.design.space import Polytope, Space

Direction = Literal["maximize", "minimize", "target"]
_SAMPLE, _STARTS = 4096, 8
#: The penalty on squared distance from the centre, which breaks ties between settings.
_CENTRE_PENALTY = 1e-7


@dataclass(frozen=True)
class Goal:
    direction: Direction
    low: float
    high: float
    target: float | None = None
    #: The exponent of the desirability, and its weight in the geometric mean.
    weight: float = 1.0
    importance: float = 1.0
    #: False if the user gave no ideal value. Going past the ideal end then counts as better still.
    capped: bool = True

    def ramps(self, y: np.ndarray) -> list[np.ndarray]:
        """Return straight lines that are 0 at an unacceptable value and 1 at the ideal."""
        ideal = {"maximize": self.high, "minimize": self.low}.get(self.direction, self.target)
        assert ideal is not None
        return [(y - end) / (ideal - end) for end in (self.low, self.high) if end != ideal]

    def desirability(self, y: np.ndarray) -> np.ndarray:
        return np.min(self.ramps(y), axis=0).clip(0, 1) ** self.weight


def overall(goals: Sequence[Goal], values: np.ndarray) -> float:
    desirabilities = np.array([goal.desirability(y) for goal, y in zip(goals, values, strict=True)])
    weights = np.array([goal.importance for goal in goals])
    return float(np.prod(desirabilities ** (weights / weights.sum())))


def _exponents(goals: Sequence[Goal]) -> np.ndarray:
    weights = np.array([goal.weight * goal.importance for goal in goals])
    return weights / weights.sum()


def _heights(goals: Sequence[Goal], values: np.ndarray) -> np.ndarray:
    lowest = [np.min(goal.ramps(y), axis=0) for goal, y in zip(goals, values, strict=True)]
    return np.minimum(lowest, [[1 if goal.capped else np.inf] for goal in goals])


def merits(goals: Sequence[Goal], values: np.ndarray) -> np.ndarray:
    """Score each column of predictions, so that a higher score is better.

    Acceptable points are ordered as by their overall desirability. The others get their worst
    shortfall, which is 0 or negative.
    """
    heights = _heights(goals, values)
    mean = np.exp(_exponents(goals) @ np.log(heights.clip(1e-300)))
    return np.where(heights.min(axis=0) > 0, mean, heights.min(axis=0))


@dataclass(frozen=True)
class Region:
    """A box of coded settings, cut by any constraints and by a ball around the centre.

    The ball only limits the numeric factors that are not components of a mixture.
    """

    factors: Sequence[Factor]
    low: np.ndarray
    high: np.ndarray
    radius: float
    space: Space | None = None

    @classmethod
    def of(cls, factors: Sequence[Factor], coded: np.ndarray, space: Space | None) -> "Region":
        coded = coded[:, : len(factors)]
        box = cls(factors, coded.min(axis=0), coded.max(axis=0), 0, space)
        return replace(box, radius=float(np.linalg.norm(coded[:, box.in_ball], axis=1).max()))

    @property
    def numeric(self) -> np.ndarray:
        return np.array([factor.numeric for factor in self.factors])

    @cached_property
    def in_ball(self) -> np.ndarray:
        components = self.space.components if self.space else []
        return self.numeric & ~np.isin(range(len(self.factors)), components)

    @cached_property
    def tied(self) -> Polytope | None:
        """The region of the factors that depend on each other."""
        return self.space.within(self.low, self.high) if self.space else None

    def margin(self, points: np.ndarray) -> np.ndarray:
        """Return each point's distance from the edge; it is negative outside."""
        x = points[:, self.numeric]
        sides = np.minimum(x - self.low[self.numeric], self.high[self.numeric] - x)
        margin = sides.min(axis=1, initial=np.inf)
        if self.in_ball.any():
            margin = np.minimum(
                margin, self.radius - np.linalg.norm(points[:, self.in_ball], axis=1)
            )
        if self.space:
            rows, level = self.space.plane
            astray = np.abs(points @ rows.T - level).sum(axis=1) > 1e-7
            margin = np.where(astray, -1, np.minimum(margin, self.space.slack(points)))
        return margin

    def shrunk(self, points: np.ndarray) -> np.ndarray:
        """Pull the points that lie outside the ball onto it."""
        lengths = np.linalg.norm(points[:, self.in_ball], axis=1, keepdims=True)
        return np.where(
            self.in_ball, points * (self.radius / lengths.clip(self.radius + 1e-300)), points
        )

    def sample(self, count: int, rng: np.random.Generator | None = None) -> np.ndarray:
        rng = rng or np.random.default_rng(0)
        points = rng.uniform(self.low, self.high, (count, len(self.low)))
        if self.space and self.tied:
            points[:, self.space.tied] = self.tied.sample(count, rng)
        shrunk = self.shrunk(points).clip(self.low, self.high)
        allowed = self.space.slack(shrunk) >= 0 if self.space else np.full(count, True)
        points = shrunk[allowed] if allowed.any() else points
        for i in np.flatnonzero(~self.numeric).tolist():
            points[:, i] = rng.choice(self.factors[i].codes, len(points))
        return points


def most_desirable(
    goals: Sequence[Goal], predict: Callable[[np.ndarray], np.ndarray], region: Region
) -> np.ndarray:
    """Return the best coded settings or, if none is acceptable, those that fall least short.

    ``predict`` takes a row per point and returns a row per goal.
    """
    problem = _Problem(goals, predict, region)
    points = region.sample(_SAMPLE)
    candidates = [problem.settled(start) for start in problem.leading(points)]
    stepped = np.array([bool(factor.step or factor.integer) for factor in region.factors])
    if stepped.any():  # the best point of a coarse grid need not be next to the continuous optimum
        grid = Plan.from_coded("", tuple(region.factors), points).coded()
        starts = problem.leading(grid[region.margin(grid) > -1e-6])
        candidates += [problem.climbed(start, region.numeric & ~stepped) for start in starts]
    return problem.best(candidates)


@dataclass(frozen=True)
class _Problem:
    goals: Sequence[Goal]
    predict: Callable[[np.ndarray], np.ndarray]
    region: Region

    def ramps(self, points: np.ndarray) -> list[list[np.ndarray]]:
        return [goal.ramps(y) for goal, y in zip(self.goals, self.predict(points), strict=True)]

    def heights(self, points: np.ndarray) -> np.ndarray:
        return _heights(self.goals, self.predict(points))

    def merit(self, points: np.ndarray) -> np.ndarray:
        distance = np.square(points[:, self.region.numeric]).sum(axis=1)
        return merits(self.goals, self.predict(points)) - _CENTRE_PENALTY * distance

    def leading(self, points: np.ndarray) -> list[np.ndarray]:
        """Return the best few points that are well separated, as starts for the optimiser."""
        merits, starts = self.merit(points), list[np.ndarray]()
        while len(starts) < _STARTS and np.isfinite(merits.max(initial=-np.inf)):
            starts.append(points[merits.argmax()])
            merits[np.linalg.norm(points - starts[-1], axis=1) < 0.6] = -np.inf
        return starts

    def best(self, points: Sequence[np.ndarray]) -> np.ndarray:
        inside = self.region.margin(np.array(points)) > -1e-6
        merits = self.merit(np.array(points)).round(12)
        return points[int(np.lexsort([-merits, ~inside])[0])]

    def settled(self, point: np.ndarray) -> np.ndarray:
        """Optimise from a point, try each category, then round the stepped factors in turn."""
        factors, free = self.region.factors, self.region.numeric
        point = self.climbed(point, free)
        for i in np.flatnonzero(~free).tolist():
            tried = [self.climbed(_replaced(point, i, code), free) for code in factors[i].codes]
            point = self.best(tried)
        for i, factor in enumerate(factors):
            if step := factor.step or factor.integer:
                free[i], steps = False, factor.natural(point[i]) / step
                values = {float(step * end) for end in (np.floor(steps), np.ceil(steps))}
                codes = [factor.code(v) for v in sorted(values) if v > 0 or not factor.log]
                codes = np.clip(codes, self.region.low[i], self.region.high[i]).tolist()
                point = self.best([self.climbed(_replaced(point, i, code), free) for code in codes])
        return point

    def climbed(self, point: np.ndarray, free: np.ndarray) -> np.ndarray:
        if not free.any():
            return point
        if self.heights(point[None]).min() <= 0:
            point = self.best([point, self._solved(point, free, shared=True)])
        if self.heights(point[None]).min() <= 0:
            return point
        return self.best([point, self._solved(point, free, shared=False)])

    def _solved(self, point: np.ndarray, free: np.ndarray, *, shared: bool) -> np.ndarray:
        """Optimise the ``free`` factors by SLSQP.

        The desirability has kinks, so each goal gets an auxiliary variable, its height, which is
        maximised while constrained to stay below the goal's ramps. With ``shared`` all goals have
        one height. That maximises the worst goal, and so leads out of a region where the
        desirability is 0.
        """
        region, n = self.region, int(free.sum())
        now = self.heights(point[None])[:, 0]
        limits: list[tuple[float | None, float | None]]
        if shared:
            start, limits = [now.min()], [(None, 1)]
        else:
            start, limits = list(now), [(1e-12, 1 if goal.capped else None) for goal in self.goals]

        def loss(z: np.ndarray) -> float:
            gain = z[n] if shared else _exponents(self.goals) @ np.log(z[n:].clip(1e-12))
            return float(_CENTRE_PENALTY * z[:n] @ z[:n] - gain)

        def slack(z: np.ndarray) -> np.ndarray:
            x = _replaced(point, free, z[:n])
            heights = np.broadcast_to(z[n:], len(self.goals))
            pairs = zip(self.ramps(x[None]), heights, strict=True)
            room = [region.radius**2 - np.square(x[region.in_ball]).sum()] if region.radius else []
            if region.space:
                room += list(region.space.sides[1] - region.space.sides[0] @ x)
            return np.array([*room, *(line[0] - h for lines, h in pairs for line in lines)])

        constraints = [{"type": "ineq", "fun": slack}]
        if region.space and region.space.mixture:
            rows, level = region.space.plane
            constraints += [
                {"type": "eq", "fun": lambda z: rows @ _replaced(point, free, z[:n]) - level}
            ]

        result = minimize(
            loss,
            np.r_[point[free], start],
            method="SLSQP",
            bounds=[*zip(region.low[free], region.high[free], strict=True), *limits],
            constraints=constraints,
            options={"ftol": 1e-14, "maxiter": 100},
        )
        return _replaced(point, free, result.x[:n]) if np.isfinite(result.x).all() else point


def _replaced(point: np.ndarray, where: object, values: object) -> np.ndarray:
    changed = point.copy()
    changed[where] = values  # type: ignore[call-overload]
    return changed


_PAIRS, _POINTS, _ROUNDS = 64, 384, 6


def optimism(
    models: Sequence[Regression],
    merit: Callable[[list[np.ndarray]], np.ndarray],
    region: Region,
    starts: np.ndarray,
    start_rows: Sequence[np.ndarray],
) -> np.ndarray:
    """Return the mean error of each model's prediction at the best, in its standard errors.

    The experiment is simulated, and each simulated model chooses its own best settings. Only the
    significant terms count as true, since the noise in the others would settle that choice.

    ``merit`` scores the models' linear predictions. The search begins at the points ``starts``, at
    which the models have the rows ``start_rows``.
    """
    rng = np.random.default_rng(0)
    errors = [_errors(model, rng) for model in models]
    fits = [_truth(model)[:, None] + error for model, error in zip(models, errors, strict=True)]
    points, rows = starts, list(start_rows)
    for _ in range(_ROUNDS):
        new = _neighbours(points, region, rng)
        points = np.vstack([points, new])
        rows = [np.vstack([x, model.rows(new)]) for x, model in zip(rows, models, strict=True)]
        scores = merit([(x @ fit).ravel() for x, fit in zip(rows, fits, strict=True)])
        best = scores.reshape(len(points), -1).round(12).argmax(axis=0)
        points, rows = points[best], [x[best] for x in rows]
    gains = []
    for model, x, error in zip(models, rows, errors, strict=True):
        se = np.sqrt(np.einsum("ij,ij->i", x @ model.fit.covariance, x)) * model.noise[0]
        gains.append((np.einsum("ij,ji->i", x, error) / se).mean())
    return np.nan_to_num(gains).round(9)


def _errors(model: Regression, rng: np.random.Generator) -> np.ndarray:
    """Draw errors of the coefficients in opposite pairs, which cancel if the choice is clear."""
    values, axes = np.linalg.eigh(model.fit.covariance)
    root = axes * np.sqrt(values.clip(0)) @ axes.T * np.nan_to_num(model.noise[0])
    half = root @ rng.standard_normal((len(root), _PAIRS))
    return np.hstack([half, -half])


def _truth(model: Regression) -> np.ndarray:
    clear = model.fit.coefficients[:, 0].copy()
    for term, places in model.plan.places.items():
        clear[places] *= not model.tests[term].p >= LEVEL
    return clear


def _neighbours(points: np.ndarray, region: Region, rng: np.random.Generator) -> np.ndarray:
    """Move some settings of these points towards or past those of random ones, in the region."""
    old, far = points[rng.integers(len(points), size=_POINTS)], region.sample(_POINTS, rng)
    far = far[rng.integers(len(far), size=_POINTS)]
    moves = rng.random(old.shape) < rng.random((_POINTS, 1)) ** 2 + 1 / old.shape[1]
    if region.space:
        moves[:, region.space.tied] = moves[:, region.space.tied[:1]]
    reach = np.where(region.numeric, rng.uniform(-1, 3, (_POINTS, 1)) ** 3 / 3, 1)
    new = region.shrunk((old + moves * reach * (far - old)).clip(region.low, region.high))
    return new[region.margin(new) > -1e-6]
