"""Read a tuning study's fits from the store, and model the loss over the search space."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from spdoe.analysis.fitter import Fit, least_squares
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.kriging import Kriging, krige
from spdoe.analysis.replication import Replication
from spdoe.analysis.surface import Canonical, LackOfFit, canonical, lack_of_fit_in_blocks
from spdoe.commands.tune.fit import variance_of
from spdoe.commands.tune.study import TuneStudy
from spdoe.design.terms import model_matrix
from spdoe.estimators.search.space import Levels, Space
from spdoe.execution.store import Environment, Record, Store, gravest

TUNED, UNTUNED, BAYES = "tuned", "untuned", "bayes"
#: The columns of evaluations.csv that are not parameters or folds.
OWN_COLUMNS = ("evaluation", "error", "status", "message", "phase", "best_so_far", "within_noise")
RACE_COLUMNS = ("stage", "train_rows", "folds_run")
#: The number of random points that stand for the search space, and of steps along a profile.
_SAMPLED, _STEPS = 1024, 81


@dataclass(frozen=True)
class Tuning:
    """The results of points run on the same rows and folds. In a race, those of one stage."""

    study: TuneStudy
    #: A row for each point that has been run on every fold.
    points: np.ndarray
    #: By name, each point's measures on each fold. A fit that failed is NaN.
    measured: dict[str, np.ndarray]
    #: For each point, why it failed, or else any warning that its fits gave.
    messages: list[str]
    #: The finished final fits, made on all the search's rows, under `TUNED`, `UNTUNED` and `BAYES`.
    final: dict[str, Record]
    environments: list[Environment]
    #: The number of evaluations in earlier stages of a race.
    first: int = 0
    #: For the last stage of a race, the earlier stages. The `study` of each has one fold, and its
    #: `search_rows` is the number of rows that the stage tests on.
    heats: "tuple[Tuning, ...]" = ()

    @property
    def stages(self) -> "tuple[Tuning, ...]":
        return *self.heats, self

    @cached_property
    def folds(self) -> np.ndarray:
        """Each point's loss on each fold."""
        return self.study.as_loss(self.measured[self.study.lead.name])

    @cached_property
    def losses(self) -> np.ndarray:
        return self.folds.mean(axis=1).round(12)

    @cached_property
    def best(self) -> int | None:
        return best_of(self.losses)

    @property
    def finished(self) -> bool:
        return self.study.final is not None and len(self.final) == len(self.study.final)

    @cached_property
    def noise(self) -> float:
        """The best loss's standard error: from the folds or from the rows, whichever is larger."""
        if self.best is None:
            return np.nan
        study, rows = self.study, self.study.search_rows
        if study.lead.is_accuracy:
            # Laplace's rule of succession keeps the variance above 0 when no row is misclassified.
            rate = (self.losses[self.best] * rows + 1) / (rows + 2)
            of_rows = rate * (1 - rate) / rows
        else:
            of_rows = np.nan_to_num(self.measured[variance_of(study.lead.name)][self.best]).mean()
            of_rows = max(of_rows / study.folds, 1e-18)
        across = self.folds[self.best].var(ddof=1) / study.folds if study.folds > 1 else 0
        return float(np.sqrt(max(of_rows, across)))

    @cached_property
    def threshold(self) -> float:
        """Losses up to this are as good as the best, within noise."""
        return np.nan if self.best is None else float(self.losses[self.best] + self.noise)

    @property
    def near(self) -> np.ndarray:
        return self.losses <= self.threshold

    @cached_property
    def surface(self) -> "Landscape | None":
        """The models of the loss, or None if no point has a loss.

        In a race only the first stage covers the whole search space, so only that stage is used.
        """
        first = self.stages[0]
        return None if first.best is None else Landscape(first, first.points[first.best])

    def params(self, i: int) -> dict[str, Any]:
        return self.study.space.params(self.points[i])

    def values(self, i: int) -> dict[str, Any]:
        """Like `params`, but with lists and mappings restored from their text."""
        return {p.name: p.original(self.params(i)[p.name]) for p in self.study.parameters}

    @property
    def in_plan(self) -> np.ndarray:
        return self.first + np.arange(len(self.points)) < self.study.planned

    def table(self) -> pd.DataFrame:
        """Return ``evaluations.csv``. In a race, only a point of the last stage can be the best."""
        if not self.heats:
            return self._stage_table()
        final, study = self._stage_table(), self.study
        shared = [name for name in final if not re.fullmatch(r".*_fold_\d+", name)]
        heats = [
            heat._stage_table()[shared].assign(best_so_far=np.nan, within_noise=False)
            for heat in self.heats
        ]
        sizes = [*((heat.train_rows, 1) for heat in study.heats), (study.fold_rows, study.folds)]
        counts = [len(stage.points) for stage in self.stages]
        marks = np.repeat([(n, *size) for n, size in enumerate(sizes, 1)], counts, axis=0)
        table = pd.concat(
            [part for part in (*heats, final) if len(part)] or [final], ignore_index=True
        )
        return table.reindex(columns=final.columns).join(pd.DataFrame(marks, columns=RACE_COLUMNS))

    def _stage_table(self) -> pd.DataFrame:
        count, study = len(self.points), self.study
        rows = [self.params(i) for i in range(count)]
        table = pd.DataFrame({"evaluation": self.first + np.arange(1, count + 1)})
        for name in (parameter.name for parameter in study.parameters):
            values = ["None" if row[name] is None else row[name] for row in rows]
            table[name] = pd.Series(
                values, dtype=object if len(set(map(type, values))) > 1 else None
            )
        table = table.assign(
            error=self.mean("error"),
            status=np.where(np.isnan(self.losses), "failed", "ok"),
            message=self.messages,
            phase=np.where(self.in_plan, "plan", "follow-up"),
            best_so_far=study.as_value(np.fmin.accumulate(self.losses)),
            within_noise=self.near,
        )
        named = {measure.name: self.mean(measure.name) for measure in study.judging.measures}
        by_fold = {
            name: {f"{name}_fold_{k + 1}": values for k, values in enumerate(self.measured[name].T)}
            for name in ("error", study.lead.name)
        }
        return table.join(pd.DataFrame(by_fold["error"] | named | by_fold[study.lead.name]))

    def mean(self, measure: str) -> np.ndarray:
        return self.measured[measure].mean(axis=1).round(12)


def best_of(losses: np.ndarray) -> int | None:
    """Return the first point with the lowest loss."""
    return None if np.isnan(losses).all() else int(np.nanargmin(losses))


def mean_loss(study: TuneStudy, records: Iterable[Record]) -> float:
    """Return a point's mean loss over these fits, which is the value that the search receives."""
    values = np.array([record.measures.get(study.lead.name, np.nan) for record in records])
    return float(np.round(study.as_loss(values).mean(), 12))


def collect(study: TuneStudy, store: Store) -> Tuning:
    final = {
        name: record
        for name, cache_key in (study.final or {}).items()
        for record in store.records(cache_key, 1)
    }
    used, heats, first = {record.environment for record in final.values()}, [], 0

    def stage(own: TuneStudy, first: int, last: int) -> Tuning:
        by_point = {
            i: list(store.records(cache_key, own.folds))
            for i, cache_key in list(enumerate(study.cache_keys))[first:last]
        }
        used.update(record.environment for records in by_point.values() for record in records)
        done = {i: records for i, records in by_point.items() if len(records) == own.folds}
        points = np.reshape([study.points[i] for i in done], (len(done), len(study.parameters)))
        names = ["error", *(m.name for m in study.judging.measures), variance_of(study.lead.name)]
        records = [record for records in done.values() for record in records]
        measured = {
            name: np.reshape([r.measures.get(name, np.nan) for r in records], (-1, own.folds))
            for name in names
        }
        messages = [gravest(records).message for records in done.values()]
        return Tuning(own, points, measured, messages, final, [], first)

    for heat in study.heats:
        heat_study = replace(study, folds=1, search_rows=heat.test_rows)
        heats.append(stage(heat_study, first, first + heat.points))
        first += heat.points
    last = stage(study, first, len(study.points))
    return replace(last, environments=store.environments(used), heats=tuple(heats))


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
        """The share of the search space in which the surface is within noise of the best point.

        The places that are nearest to a point that failed do not count as such.
        """
        (sample, heights), features = self._sample, self.space.features
        nearest = cdist(features(sample)[0], features(self.result.points)[0]).argmin(axis=1)
        return float(np.mean((heights <= self.threshold) & ~np.isnan(self.result.losses)[nearest]))

    @cached_property
    def profiles(self) -> list[Profile]:
        """A profile for each parameter, the most influential first."""
        profiles = [self._profile(i) for i in range(len(self.best))]
        return sorted(profiles, key=lambda profile: -profile.share)

    def _profile(self, i: int) -> Profile:
        dimension, (sample, heights) = self.space.dimensions[i], self._sample
        steps = np.linspace(-1, 1, _STEPS)
        if isinstance(dimension, Levels) and (dimension.size <= _STEPS or not dimension.ordered):
            steps = dimension.positions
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
