"""Read a tuning study's fits from the store."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spdoe.commands.tune.fit import variance_of
from spdoe.commands.tune.study import TuneStudy
from spdoe.execution.store import Environment, Record, Store, gravest

TUNED, UNTUNED, BAYES = "tuned", "untuned", "bayes"
#: The columns of evaluations.csv that are not parameters or folds.
OWN_COLUMNS = ("evaluation", "error", "status", "message", "phase", "best_so_far", "within_noise")
RACE_COLUMNS = ("stage", "train_rows", "folds_run")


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
