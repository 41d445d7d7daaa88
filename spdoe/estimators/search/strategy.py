"""Decide which points to run, given the errors so far.

A search starts from as much of a central-composite plan as its budget allows.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np
from scipy.spatial.distance import cdist

from spdoe.analysis.fitter import Fit, least_squares
from spdoe.analysis.kriging import krige
from spdoe.analysis.surface import minimum_on_box
from spdoe.design.fractions import fractional_factorial
from spdoe.design.plans import full_factorial, plackett_burman
from spdoe.design.terms import Term, model_matrix
from spdoe.errors import InputError
from spdoe.estimators.search.space import Levels, Space, unseen

#: The minimum on the box is sought on each of its 3^k faces.
_MOST_IN_ONE_SHOT = 10
#: With at most this many combinations, even a one-shot search runs them all.
_FEW_COMBINATIONS = 10
#: How candidates are drawn: the numbers drawn across the whole box and near the best points, the
#: standard deviations of the steps from those points, and the number of best points used.
_ANYWHERE, _NEARBY, _STEPS, _BEST = 400, 300, (0.3, 0.1, 0.03), 3
#: The minimum distance between points: an error rate changes in steps, so a closer point would
#: repeat a result. The minimum shrinks once there are more than `_CROWDED_POINTS` points.
_MIN_DISTANCE, _CROWDED_POINTS = 0.07, 30
#: With n points, the surface's standard errors are multiplied by _CAUTION + _EARLY * exp(-n /
#: _FADE).
_CAUTION, _EARLY, _FADE = 1.2, 1.0, 10


class Search:
    """Call `ask` for points and `tell` their errors, until `ask` has none. NaN is a failure.

    The points depend only on the arguments and the errors told. After its plan, a sequential search
    proposes ``batch`` points at a time.
    """

    def __init__(
        self, space: Space, strategy: str, budget: int, seed: int, batch: int | None = None
    ) -> None:
        self.space, self._strategy, self.batch = space, strategy, batch or 1
        self._rng = np.random.default_rng(seed)
        self.points, self.errors = np.empty((0, len(space.dimensions))), np.empty(0)
        #: The maximum number of points that the search will run.
        self.budget = int(min(budget, space.size))
        if space.size <= (budget if strategy == "sequential" else min(budget, _FEW_COMBINATIONS)):
            self.plan = space.everything()
        elif strategy == "sequential":
            self.plan = sequential_plan(space, budget, self._rng)
        elif len(space.curved) > _MOST_IN_ONE_SHOT:
            raise InputError(
                f"one-shot takes at most {_MOST_IN_ONE_SHOT} numeric parameters, not "
                f"{len(space.curved)}. Use the sequential strategy."
            )
        else:
            self.plan = one_shot_plan(space, max(budget - 1, 1), self._rng)
            self.budget = min(self.budget, len(self.plan) + 1)

    def ask(self) -> np.ndarray:
        """Return the plan first, then one batch per call, and finally an empty array."""
        if len(self.points) == 0:
            return self.plan
        if len(self.points) >= self.budget:
            return self.points[:0]
        if self._strategy == "one-shot":
            return self._fitted_minimum()
        count = min(self.batch, self.budget - len(self.points))
        return most_promising(self.space, self.points, self.errors, count, self._rng)

    def tell(self, points: np.ndarray, errors: Sequence[float] | np.ndarray) -> None:
        self.points = np.vstack([self.points, points])
        self.errors = np.append(self.errors, np.where(np.isfinite(errors), errors, np.nan))

    def quadratic(self) -> Fit:
        """Fit the plan's points that did not fail."""
        ran = np.flatnonzero(~np.isnan(self.errors[: len(self.plan)]))
        features = self.space.features(self.points[ran])[0]
        return least_squares(features, self.space.terms(), self.errors[ran])

    def _fitted_minimum(self) -> np.ndarray:
        space, ran = self.space, ~np.isnan(self.errors)
        if not ran.any():
            return self.points[:0]
        fit = self.quadratic()
        # The other parameters only shift the quadratic, so each has one best value.
        point = self.points[[np.nanargmin(self.errors)]]
        point[0, space.curved] = minimum_on_box(fit, len(space.curved))
        for i in set(range(point.shape[1])) - set(space.curved):
            tried = np.unique(self.points[ran, i])
            others = np.repeat(point, len(tried), axis=0)
            others[:, i] = tried
            point = others[[fit.predict(space.features(others)[0]).argmin()]]
        return unseen(space.snap(point), self.points)


def most_promising(
    space: Space,
    points: np.ndarray,
    errors: np.ndarray,
    count: int,
    rng: np.random.Generator,
    sizes: np.ndarray | None = None,
    spacing: float | None = None,
) -> np.ndarray:
    """Return ``count`` new points, each with the largest expected improvement.

    Each is chosen as if those before it had given the error that the surface predicts for them.
    If the points were run on different numbers of rows, ``sizes`` has those numbers in coded units,
    and the new points are for the last of them. ``spacing`` is the least distance from a new point
    to the others of its size.
    """
    first = len(points)
    for _ in range(count):
        alike = np.full(len(points), True) if sizes is None else sizes == sizes[-1]
        candidates = _candidates(space, points[alike], errors[alike], rng)
        known, owners = features_with_size(space, points, sizes)
        features = features_with_size(space, candidates, None if sizes is None else sizes[-1])[0]
        gaps = cdist(features, known[alike]).min(axis=1)
        if (surface := krige(known, errors, owners, noisy=sizes is not None)) is None:
            # Nothing but a plateau or failures so far: go as far from them as possible.
            chosen, expected = gaps.argmax(), errors[-1:]
        else:
            least = spacing or _MIN_DISTANCE * min(1, _CROWDED_POINTS / len(known))
            apart = np.flatnonzero(gaps >= min(least, gaps.max()))
            caution = _CAUTION + _EARLY * np.exp(-len(known) / _FADE)
            chosen = apart[surface.expected_improvement(features[apart], caution).argmax()]
            expected = surface.predict(features[[chosen]])
        points, errors = np.vstack([points, candidates[chosen]]), np.append(errors, expected)
        sizes = None if sizes is None else np.append(sizes, sizes[-1])
    return points[first:]


def features_with_size(
    space: Space, points: np.ndarray, sizes: np.ndarray | float | None
) -> tuple[np.ndarray, list[int]]:
    """Return the points' features and their owners, with the number of rows as one more factor."""
    features, owners = space.features(points)
    if sizes is None:
        return features, owners
    return np.column_stack([features, np.broadcast_to(sizes, len(points))]), [*owners, -1]


def _candidates(
    space: Space, points: np.ndarray, errors: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    k = len(space.dimensions)
    if space.size <= _ANYWHERE + _NEARBY + len(points):
        return unseen(space.everything(), points)
    anywhere, count = (ceil(n * max(k / 2, 1)) for n in (_ANYWHERE, _NEARBY))
    centres = points[rng.choice(np.argsort(errors, kind="stable")[:_BEST], count)]
    nearby = centres.copy()
    moves = rng.choice(_STEPS, (count, 1)) * rng.standard_normal((count, len(space.curved)))
    nearby[:, space.curved] += moves
    # Now and then one parameter is drawn afresh, which also lets a category change.
    nearby = np.where(rng.random((count, k)) < 0.4 / k, space.sample(count, rng, 1.2), nearby)
    drawn = np.vstack([space.sample(anywhere, rng, reach=1.1), space.snap(nearby)])
    new = unseen(drawn, points)
    return new if len(new) else unseen(space.everything(), points)


#: The distance of a sequential search's plan from the centre, in coded units.
_REACH = 0.6
#: The share of a sequential search's budget that its plan should not exceed.
_SHARE = 0.45


def one_shot_plan(space: Space, runs: int, rng: np.random.Generator) -> np.ndarray:
    """Return the inscribed rotatable plan, or its most informative ``runs`` points.

    Where rounding or categories leave the quadratic undetermined, other points are added.
    """
    cube = _cube(len(space.curved), 5)
    plan = _placed(space, _composite(cube / len(cube) ** 0.25), rng)
    return _completed(space, plan, space.terms(), runs, rng)


def sequential_plan(space: Space, budget: int, rng: np.random.Generator) -> np.ndarray:
    """Return the centre and a fractional cube, with the star too if the budget is ample."""
    k = len(space.curved)
    cube = _cube(k, 4)
    if 1 + len(cube) > _SHARE * budget:
        cube = _cube(k, 3)
    whole = _REACH * _composite(cube)
    plan = whole if len(whole) <= _SHARE * budget else whole[: 1 + len(cube)]
    linear: list[Term] = [term for term in space.terms() if len(term) == 1]
    return _completed(space, _placed(space, plan, rng), linear, max(1, 2 * budget // 3), rng)


def _cube(factors: int, resolution: int) -> np.ndarray:
    if factors < 3:
        return full_factorial(factors).to_numpy() if factors else np.zeros((1, 0))
    if resolution == 3:
        return plackett_burman(factors).to_numpy()
    return fractional_factorial(factors, resolution=resolution).to_numpy()


def _composite(cube: np.ndarray) -> np.ndarray:
    axes = np.kron(np.eye(cube.shape[1]), [[-1], [1]])
    return np.vstack([np.zeros((1, cube.shape[1])), cube, axes])


def _placed(space: Space, plan: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give the curved parameters the plan's columns, and spread the others' values evenly."""
    points = np.zeros((len(plan), len(space.dimensions)))
    points[:, space.curved] = plan
    for i, dimension in enumerate(space.dimensions):
        if isinstance(dimension, Levels) and i not in space.curved:
            points[:, i] = rng.permutation(
                np.resize(rng.permutation(dimension.positions), len(plan))
            )
    return unseen(space.snap(points), points[:0])


def _completed(
    space: Space, plan: np.ndarray, terms: list[Term], runs: int, rng: np.random.Generator
) -> np.ndarray:
    """Choose points greedily by their prediction variance, taking the plan's own points first."""
    pool = np.vstack([plan, unseen(space.sample(200 + 10 * len(terms), rng, reach=1.3), plan)])
    rows = model_matrix(space.features(pool)[0], terms)
    # With too few runs for all the terms, slopes come before squares and those before products.
    prior = [1e6, *(1e6 if len(t) == 1 else 1e5 if t[0] == t[1] else 1e4 for t in terms)]
    covariance, rank = np.diag(prior), np.linalg.matrix_rank(rows)
    chosen: list[int] = []
    while len(chosen) < min(runs, len(pool)):
        log_variance = np.log(np.einsum("ij,ij->i", rows @ covariance, rows)).round(6)
        log_variance[chosen] = -np.inf
        if len(chosen) < len(plan):
            log_variance[len(plan) :] = -np.inf
        elif np.linalg.matrix_rank(rows[chosen]) == rank:
            break
        chosen.append(int(log_variance.argmax()) if chosen else 0)
        pull = covariance @ rows[chosen[-1]]
        covariance = covariance - np.outer(pull, pull) / (1 + pull @ rows[chosen[-1]])
    return pool[sorted(chosen)]
