"""Where factors may be set under mixtures and linear constraints, and that region's geometry."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog
from scipy.spatial import HalfspaceIntersection

from spdoe.design.factors import Factor, Plan
from spdoe.errors import InputError

_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Polytope:
    """The points x with ``sides @ x <= limits`` and ``plane @ x == level``.

    ``plane`` has one row or none.
    """

    sides: np.ndarray
    limits: np.ndarray
    plane: np.ndarray
    level: np.ndarray

    @cached_property
    def directions(self) -> np.ndarray:
        """A column for each direction in which a point can move."""
        return null_space(self.plane) if len(self.plane) else np.eye(self.sides.shape[1])

    @cached_property
    def inner_point(self) -> np.ndarray | None:
        """The centre of the largest ball inside, or None if the region is empty or flat."""
        reach = np.linalg.norm(self.sides @ self.directions, axis=1)
        result = linprog(
            np.r_[np.zeros(self.sides.shape[1]), -1],
            np.column_stack([self.sides, reach]),
            self.limits,
            np.column_stack([self.plane, np.zeros(len(self.plane))]),
            self.level,
            bounds=(None, None),
        )
        return result.x[:-1] if result.success and result.x[-1] > 1e-6 else None

    @cached_property
    def vertices(self) -> np.ndarray:
        start = self.inner_point
        assert start is not None
        sides, room = self.sides @ self.directions, self.limits - self.sides @ start
        moving = np.linalg.norm(sides, axis=1) > _TOLERANCE
        sides, room = sides[moving], room[moving]
        if sides.shape[1] == 1:
            ends = room / sides[:, 0]
            corners = np.array([[ends[ends < 0].max()], [ends[ends > 0].min()]])
        else:
            halves = np.column_stack([sides, -room])
            corners = HalfspaceIntersection(halves, np.zeros(sides.shape[1])).intersections
        return distinct(start + corners @ self.directions.T)

    @cached_property
    def centre(self) -> np.ndarray:
        """The mean of the vertices."""
        return self.vertices.mean(axis=0)

    @cached_property
    def landmarks(self) -> np.ndarray:
        """The vertices, the middles of edges and faces, the centre, and points halfway to it."""
        corners, size = self.vertices, self.directions.shape[1]
        on = (np.abs(corners @ self.sides.T - self.limits) < _TOLERANCE).astype(np.float32)
        first, second = np.nonzero(np.triu(on @ on.T >= size - 1, 1))
        faces = [corners[column > 0].mean(axis=0) for column in on.T if column.any()]
        edges, halfway = (corners[first] + corners[second]) / 2, (corners + self.centre) / 2
        return distinct(np.vstack([corners, edges, faces, halfway, self.centre]))

    def reach(self, points: np.ndarray, ways: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and greatest t for which each ``point + t * way`` is inside."""
        slopes, room = ways @ self.sides.T, (self.limits - points @ self.sides.T).clip(0)
        steps = room / np.where(np.abs(slopes) > 1e-12, slopes, 1)
        return (
            np.where(slopes < -1e-12, steps, -np.inf).max(axis=1),
            np.where(slopes > 1e-12, steps, np.inf).min(axis=1),
        )

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return nearly uniform points, each from a hit-and-run walk of its own."""
        spread = np.linalg.qr(self.vertices - self.centre, mode="r")
        points = np.tile(self.centre, (count, 1))
        for _ in range(20 + 10 * self.directions.shape[1]):
            ways = rng.standard_normal((count, len(spread))) @ spread
            ways = ways @ self.directions @ self.directions.T
            points += rng.uniform(*self.reach(points, ways))[:, None] * ways
        return points


def distinct(points: np.ndarray) -> np.ndarray:
    """Drop the points that repeat another, apart from rounding."""
    return points[np.unique(points.round(9) + 0.0, axis=0, return_index=True)[1]]


#: The limit on tied factors, since the region's vertices can double with each one.
MOST_TIED = 12
_MOST_CANDIDATES = 4000


@dataclass(frozen=True)
class Constraint:
    """``weights @ settings <= limit`` in natural units, with a weight for every factor."""

    weights: tuple[float, ...]
    limit: float
    text: str


@dataclass(frozen=True)
class Mixture:
    #: The sorted positions of the factors that sum to the total.
    components: tuple[int, ...]
    total: float
    #: False if the mixture was detected in the runs instead of being named in the plan file.
    declared: bool = True


@dataclass(frozen=True)
class Space:
    """The settings that can be run. Its methods take and return coded settings."""

    factors: tuple[Factor, ...]
    constraints: tuple[Constraint, ...] = ()
    mixture: Mixture | None = None
    #: The lowest and the highest coded setting of each factor, if these are not its levels.
    box: tuple[tuple[float, ...], tuple[float, ...]] | None = None

    @property
    def components(self) -> list[int]:
        return list(self.mixture.components) if self.mixture else []

    @cached_property
    def tied(self) -> list[int]:
        """The factors that cannot be set without regard to others."""
        named = {i for c in self.constraints for i, weight in enumerate(c.weights) if weight}
        return sorted(named | set(self.components))

    @cached_property
    def scales(self) -> tuple[np.ndarray, np.ndarray]:
        """The natural value at coded 0 of each tied factor, and its change per coded unit."""
        ends = np.zeros((len(self.factors), 2))
        ends[self.tied] = [self.factors[i].ends for i in self.tied]
        return ends.mean(axis=1), (ends[:, 1] - ends[:, 0]) / 2

    def _coded(self, weights: list[np.ndarray], limits: list[float]) -> tuple[np.ndarray, ...]:
        middle, half = self.scales
        natural = np.reshape(weights, (-1, len(self.factors)))
        lengths = np.linalg.norm(natural * half, axis=1)
        return natural * half / lengths[:, None], (limits - natural @ middle) / lengths

    @cached_property
    def sides(self) -> tuple[np.ndarray, ...]:
        """The constraints as rows of length 1, and their limits."""
        weights = [np.array(constraint.weights) for constraint in self.constraints]
        return self._coded(weights, [constraint.limit for constraint in self.constraints])

    @cached_property
    def plane(self) -> tuple[np.ndarray, ...]:
        """The mixture's sum as a row of length 1, and its level. Without a mixture it is empty."""
        inside = np.isin(range(len(self.factors)), self.components).astype(float)
        return self._coded([inside], [self.mixture.total]) if self.mixture else self._coded([], [])

    def slack(self, points: np.ndarray) -> np.ndarray:
        """Return each point's distance from the nearest constraint. It is negative beyond one."""
        rows, limits = self.sides
        settings = np.nan_to_num(points[:, : len(self.factors)])
        return (limits - settings @ rows.T).min(axis=1, initial=np.inf)

    def within(self, low: np.ndarray, high: np.ndarray) -> Polytope:
        """Return the region of the tied factors in a box, which has an entry for every factor."""
        tied, box = self.tied, np.eye(len(self.tied))
        return Polytope(
            np.vstack([box, -box, self.sides[0][:, tied]]),
            np.r_[high[tied], -low[tied], self.sides[1]],
            self.plane[0][:, tied],
            self.plane[1],
        )

    @cached_property
    def region(self) -> Polytope:
        """The region of the tied factors."""
        ones = np.ones(len(self.factors))
        return self.within(*(np.array(self.box) if self.box else (-ones, ones)))

    @cached_property
    def centre(self) -> np.ndarray:
        """The region's centre, with 0 for every factor that is not tied."""
        return self.widened(self.region.centre[None])[0]

    def widened(self, points: np.ndarray) -> np.ndarray:
        """Turn settings of the tied factors into settings of all, with the others at 0."""
        wide = np.zeros((len(points), len(self.factors)))
        wide[:, self.tied] = points
        return wide

    def proportions(self, points: np.ndarray) -> np.ndarray:
        """Return each component's share of the total."""
        assert self.mixture is not None
        middle, half = (part[self.components] for part in self.scales)
        return (middle + half * points[:, self.components]) / self.mixture.total

    def candidates(self, count: int) -> np.ndarray:
        """Return settings of the tied factors for an optimal plan to choose from.

        They are the region's landmarks and, where it is small, a grid of ``count`` levels.
        """
        factors, points = tuple(self.factors[i] for i in self.tied), self.region.landmarks
        if not self.mixture and count ** len(factors) <= _MOST_CANDIDATES:
            grid = list(product(np.linspace(-1, 1, count), repeat=len(factors)))
            points = np.vstack([points, grid])
        for j, factor in enumerate(factors):
            if len(factor.levels) > 2:
                marks = np.sort(factor.codes)
                ends = [
                    (np.searchsorted(marks, points[:, j]) - d).clip(0, len(marks) - 1)
                    for d in (0, 1)
                ]
                values = np.r_[marks[ends[0]], marks[ends[1]]]
            elif step := factor.step or factor.integer:
                steps = (factor.natural(points[:, j]) / step).round(9)
                natural = step * np.r_[np.floor(steps), np.ceil(steps)]
                values = np.clip([factor.code(float(x)) for x in natural], -1, 1)
            else:
                continue
            points = np.tile(points, (2, 1))
            points[:, j] = values
            points = distinct(points)
        points = Plan.from_coded("", factors, points).coded()
        points = distinct(points[self.slack(self.widened(points)) > -1e-9])
        if not len(points):
            raise InputError("no setting on the factors' steps meets the constraints. Widen them.")
        if len(points) > _MOST_CANDIDATES:
            points = np.random.default_rng(0).permutation(points)[:_MOST_CANDIDATES]
        return points
