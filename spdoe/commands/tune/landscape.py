"""Models of the loss over the whole search space: a kriging surface, and a quadratic."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spdoe.analysis.fitter import Fit, least_squares
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.kriging import Kriging, krige
from spdoe.analysis.replication import Replication
from spdoe.analysis.surface import Canonical, LackOfFit, canonical, lack_of_fit_in_blocks
from spdoe.commands.tune.analysis import Tuning
from spdoe.design.terms import model_matrix
from spdoe.estimators.search.space import Levels, Space

_SAMPLED, _STEPS = 1024, 81


@dataclass(frozen=True)
class Profile:
    """The surface along one parameter, with the others held at the best point."""

    position: int
    coded: np.ndarray
    losses: np.ndarray
    #: The share of the surface's variance that involves this parameter: Sobol's total index.
    share: float
    #: The coded ends of the interval around the best point where the loss is within noise of the
    #: best.
    good: tuple[float, float]


@dataclass(frozen=True)
class Quadratic:
    fit: Fit
    #: The positions of the points to which the quadratic is fitted.
    used: np.ndarray
    r2: float
    lack_of_fit: LackOfFit | None
    canonical: Canonical

    @property
    def misfits(self) -> bool:
        return self.lack_of_fit is not None and self.lack_of_fit.p < LEVEL


@dataclass(frozen=True)
class Landscape:
    result: Tuning
    best: np.ndarray

    @property
    def space(self) -> Space:
        return self.result.study.space

    @cached_property
    def _kriging(self) -> Kriging | None:
        # Failed points are left out. The search treated them as bad, but their loss is unknown.
        ran = ~np.isnan(self.result.losses)
        features, owners = self.space.features(self.result.points[ran])
        return krige(features, self.result.losses[ran], owners, noisy=True)

    @cached_property
    def left_out_r2(self) -> float:
        return self._kriging.left_out_r2() if self._kriging else np.nan

    @property
    def lowest_possible(self) -> float:
        return min(map(self.result.study.as_loss, self.result.study.lead.limits))

    def predict(self, points: np.ndarray) -> np.ndarray:
        if self._kriging is None:
            return np.full(len(points), np.nanmin(self.result.losses))
        return self._kriging.predict(self.space.features(points)[0]).clip(
            self.lowest_possible, np.nanmax(self.result.losses)
        )

    @cached_property
    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        points = self.space.sample(_SAMPLED, np.random.default_rng(0))
        return points, self.predict(points)

    @cached_property
    def floor(self) -> float:
        """The smoothed loss at the best point, less optimistic than the lowest loss observed."""
        return max(float(self.predict(self.best[None])[0]), float(np.nanmin(self.result.losses)))

    @property
    def threshold(self) -> float:
        """Points where the surface is at most this high are within noise of the best point."""
        return self.floor + self.result.noise

    @cached_property
    def good_share(self) -> float:
        """The share of the search space in which the surface is within noise of the best point."""
        return float(np.mean(self._sample[1] <= self.threshold))

    @cached_property
    def profiles(self) -> list[Profile]:
        """A profile for each parameter, the most influential first."""
        profiles = [self._profile(i) for i in range(len(self.best))]
        return sorted(profiles, key=lambda profile: -profile.share)

    def _profile(self, i: int) -> Profile:
        dimension, (sample, heights) = self.space.dimensions[i], self._sample
        few = isinstance(dimension, Levels) and (dimension.size <= _STEPS or not dimension.ordered)
        steps = (
            dimension.positions
            if isinstance(dimension, Levels) and few
            else np.linspace(-1, 1, _STEPS)
        )
        coded = np.unique(np.append(dimension.snap(steps), self.best[i]))
        line = np.tile(self.best, (len(coded), 1))
        line[:, i] = coded
        losses, at = self.predict(line), int(np.searchsorted(coded, self.best[i]))
        stretches = np.cumsum(losses > self.threshold)
        good = coded[(stretches == stretches[at]) & (losses <= self.threshold)]
        # Jansen's estimate of Sobol's total index.
        redrawn = sample.copy()
        redrawn[:, i] = np.roll(sample[:, i], 1)
        moved = np.square(heights - self.predict(redrawn)).mean() / 2
        share = min(moved / heights.var(), 1) if np.ptp(heights) > 1e-12 else 0
        return Profile(i, coded, losses, float(share), (good[0], good[-1]))

    @cached_property
    def quadratic(self) -> Quadratic | None:
        """The quadratic fitted to the losses.

        It is None in a race, if no parameter has a squared term, or if the points cannot estimate
        every term.
        """
        result, study, terms = self.result, self.result.study, self.space.terms()
        features, losses = self.space.features(result.points)[0], result.losses
        used = np.flatnonzero(~np.isnan(losses))
        used = used[used < study.planned] if study.strategy == "one-shot" else used
        if study.heats or not self.space.curved or len(used) <= len(terms):
            return None
        if np.linalg.matrix_rank(model_matrix(features[used], terms), rtol=1e-4) <= len(terms):
            return None
        fit = least_squares(features[used], terms, result.folds[used])
        misses = losses[used] - fit.predict(features[used]).mean(axis=1)
        r2 = 1 - np.square(misses).mean() / losses[used].var() if np.ptp(losses[used]) else np.nan
        # Folds share their training rows, like the splits of a table.
        shape = canonical(fit, len(self.space.curved), Replication(1 / (study.folds - 1)))
        lack = lack_of_fit_in_blocks(fit, features[used], result.folds[used])
        return Quadratic(fit, used, float(r2), lack, shape)

    @property
    def stationary(self) -> dict[str, Any] | None:
        """The quadratic's stationary point in natural units, if that is in the search space."""
        coded = self.quadratic.canonical.stationary if self.quadratic else None
        if coded is None or np.abs(coded).max() > 1:
            return None
        curved = (self.space.dimensions[i] for i in self.space.curved)
        return {d.name: d.value(x) for d, x in zip(curved, coded, strict=True)}


def landscape(result: Tuning) -> Landscape | None:
    """Return the landscape of a search, or None if no point has a loss.

    In a race only the first stage covers the whole search space, so only that stage is used.
    """
    first = result.stages[0]
    return None if first.best is None else Landscape(first, first.points[first.best])
