"""Read a tuning study's fits from the store."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spdoe.execution.store import Environment, Record, Store, gravest
from spdoe.studies.tune.study import TuneStudy

TUNED, UNTUNED = "tuned", "untuned"
#: The columns of evaluations.csv that are not parameters or folds.
OWN_COLUMNS = ("evaluation", "error", "status", "message", "phase", "best_so_far", "within_noise")


@dataclass(frozen=True)
class Tuning:
    study: TuneStudy
    #: A row for each point that has been run on every fold. A fit that failed is NaN.
    points: np.ndarray
    folds: np.ndarray
    #: For each point, why it failed or else a warning that it gave.
    messages: list[str]
    #: The fits to all the search's rows that are done.
    final: dict[str, Record]
    environments: list[Environment]

    @cached_property
    def errors(self) -> np.ndarray:
        return self.folds.mean(axis=1).round(12)

    @cached_property
    def best(self) -> int | None:
        return best_of(self.errors)

    @property
    def finished(self) -> bool:
        return self.study.final is not None and len(self.final) == len(self.study.final)

    @cached_property
    def noise(self) -> float:
        """The best error's standard error: that across folds, or the binomial's if it is larger."""
        if self.best is None:
            return np.nan
        rows = self.study.search_rows
        # Laplace's rule keeps it above 0 where no row is wrong.
        rate = (self.errors[self.best] * rows + 1) / (rows + 2)
        across = self.folds[self.best].var(ddof=1) / self.study.folds
        return float(np.sqrt(max(rate * (1 - rate) / rows, across)))

    @cached_property
    def threshold(self) -> float:
        """Errors up to this are as good as the best, within noise."""
        return np.nan if self.best is None else float(self.errors[self.best] + self.noise)

    @property
    def near(self) -> np.ndarray:
        return self.errors <= self.threshold

    def params(self, i: int) -> dict[str, Any]:
        return self.study.space.params(self.points[i])

    def values(self, i: int) -> dict[str, Any]:
        """Return the same with lists and mappings as such, and not as text."""
        return {p.name: p.original(self.params(i)[p.name]) for p in self.study.parameters}

    def table(self) -> pd.DataFrame:
        count, study = len(self.points), self.study
        rows = [self.params(i) for i in range(count)]
        table = pd.DataFrame({"evaluation": range(1, count + 1)})
        for name in (parameter.name for parameter in study.parameters):
            values = ["None" if row[name] is None else row[name] for row in rows]
            table[name] = pd.Series(
                values, dtype=object if len(set(map(type, values))) > 1 else None
            )
        table = table.assign(
            error=self.errors,
            status=np.where(np.isnan(self.errors), "failed", "ok"),
            message=self.messages,
            phase=np.where(np.arange(count) < study.planned, "plan", "follow-up"),
            best_so_far=np.fmin.accumulate(self.errors),
            within_noise=self.near,
        )
        names = [f"error_fold_{fold + 1}" for fold in range(study.folds)]
        return table.join(pd.DataFrame(self.folds, columns=names))


def best_of(errors: np.ndarray) -> int | None:
    """Return the first point with the lowest error."""
    return None if np.isnan(errors).all() else int(np.nanargmin(errors))


def fold_errors(store: Store, cache_key: str, folds: int) -> np.ndarray:
    return np.array([r.measures.get("error", np.nan) for r in store.records(cache_key, folds)])


def collect(study: TuneStudy, store: Store) -> Tuning:
    each = [list(store.records(cache_key, study.folds)) for cache_key in study.cache_keys]
    done = [i for i, records in enumerate(each) if len(records) == study.folds]
    points = np.reshape([study.points[i] for i in done], (len(done), len(study.parameters)))
    errors = [fold_errors(store, study.cache_keys[i], study.folds) for i in done]
    messages = [gravest(each[i]).message for i in done]
    final = {
        name: record
        for name, cache_key in (study.final or {}).items()
        for record in store.records(cache_key, 1)
    }
    used = {record.environment for records in (*each, final.values()) for record in records}
    environments = store.environments(used)
    folds = np.reshape(errors, (len(done), study.folds))
    return Tuning(study, points, folds, messages, final, environments)
