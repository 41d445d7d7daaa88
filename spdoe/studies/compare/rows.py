"""A comparison's rows, and the ways to split them into those learnt and those tested."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from spdoe.inputs.dataset import Dataset, TableFacts
from spdoe.inputs.document import Document
from spdoe.simulate import chi_squared
from spdoe.simulate.bayes import exact_posteriors
from spdoe.simulate.settings import WITHOUT_BAYES
from spdoe.simulate.splits import Split, fold_numbers, holdout
from spdoe.simulate.streams import Streams
from spdoe.studies import sources
from spdoe.studies.compare.spec import CompareSpec


@dataclass(frozen=True)
class Rows:
    data: Dataset
    seed: int
    #: The share of a table that a holdout tests.
    share: float = 0.0
    stratified: bool = True
    #: On simulated data, the test rows' true posteriors if they are known.
    bayes: np.ndarray | None = None

    @property
    def pool(self) -> int:
        """So many rows, the first, are not a test file's."""
        return len(self.data.y) - self.data.test_rows

    @cached_property
    def units(self) -> np.ndarray:
        """For each row of the pool, its group or else its own number."""
        groups = self.data.groups
        return np.arange(self.pool) if groups is None else groups[: self.pool]

    @cached_property
    def identity(self) -> dict[str, Any]:
        return {"table": self.data.digest(), "seed": self.seed, "stratified": self.stratified}

    def split(self, train: np.ndarray, test: np.ndarray) -> Split:
        X, y = self.data.X, self.data.y
        return Split(X[train], y[train], X[test], y[test])


@dataclass(frozen=True)
class Scheme:
    """A way to split. Its replicates count from 1, and in k-fold run through a repeat's folds."""

    rows: Rows
    name: str
    repeats: int = 1
    folds: int = 1

    @property
    def count(self) -> int:
        return self.repeats * self.folds

    @property
    def identity(self) -> dict[str, Any]:
        share = {"share": self.rows.share} if self.name == "holdout" else {}
        return self.rows.identity | {"scheme": self.name, "folds": self.folds} | share

    def positions(self, replicate: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows to learn from and those to test."""
        rows, (repeat, fold) = self.rows, divmod(replicate - 1, self.folds)
        pool, rng = np.arange(rows.pool), Streams(rows.seed, repeat + 1)(self.name)
        strata = rows.data.y[pool] * rows.stratified
        groups = None if rows.data.groups is None else rows.units
        if self.name == "apparent":
            return pool, pool
        if self.name == "bootstrap":
            count = rows.units.max() + 1
            times = np.bincount(rng.integers(count, size=count), minlength=count)
            return np.repeat(pool, times[rows.units]), pool
        if self.name == "loo":
            held = rows.units == repeat
        elif self.name == "kfold":
            held = fold_numbers(strata, groups, self.folds, rng) == fold
        elif rows.data.test_rows:
            return pool, np.arange(rows.pool, len(rows.data.y))
        else:
            held = holdout(strata, groups, rows.share, rng)
        return pool[~held], pool[held]


def open_rows(spec: CompareSpec, document: Document, folder: Path, workers: int) -> Rows:
    source = sources.open_source(spec.data, document, folder, spec.seed, 1)
    settings = sources.fixed_settings(spec.fixed, source, document, workers)
    if isinstance(source, sources.Tabular):
        return Rows(source.data, spec.seed, source.share, spec.stratified)
    streams, given = Streams(spec.seed, 1), settings.model_dump(exclude_unset=True)
    if spec.data.simulate == "chi-squared":
        for key in sorted(given.keys() - {"train_size"}):
            raise document.error(["fixed", key], "chi-squared takes only train_size. Remove it.")
        sizes = given.get("train_size"), spec.data.test_size
        split = chi_squared.draw(*(int(size or chi_squared.ROWS) for size in sizes), streams)  # type: ignore[call-arg,arg-type]
        data = _simulated(split, ("x",), chi_squared.CLASSES, "the chi-squared example")
        return Rows(data, spec.seed, bayes=chi_squared.posteriors(split.X_test))
    split = source.split(settings, streams)
    noise = (f"noise feature {j + 1}" for j in range(settings.noise_features))
    data = _simulated(
        split, (*source.names, *noise), source.classes, sources.named(source, settings)
    )
    known = not any(given.get(name) for name in WITHOUT_BAYES)
    bayes = exact_posteriors(source.sample(settings, streams)) if known else None
    return Rows(data, spec.seed, bayes=bayes)


def _simulated(
    split: Split, names: tuple[str, ...], classes: tuple[str, ...], name: str
) -> Dataset:
    X, y = np.vstack([split.X_train, split.X_test]), np.r_[split.y_train, split.y_test]
    facts = TableFacts((), (), ())
    return Dataset(X, y, None, len(split.y_test), names, {}, classes, name, "class", facts)
