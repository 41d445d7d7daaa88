"""Where a study's rows come from: a simulated population, or a user's table."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any
from uuid import uuid4

import numpy as np
from pydantic import BeforeValidator, Field

from spdoe.errors import InputError
from spdoe.estimators.encoding import MOST_INDICATORS
from spdoe.evaluation.faults import FAULTS, TRAIN_SIZE, Fault, Faults, with_faults
from spdoe.evaluation.populations import Population
from spdoe.evaluation.settings import Setting, Values, size
from spdoe.evaluation.split import Split
from spdoe.evaluation.splitters import Listed, Splitter
from spdoe.evaluation.splitting import Splitting, by_test_file
from spdoe.inputs.dataset import Dataset, TableFacts
from spdoe.inputs.frames import Original, original_table
from spdoe.inputs.labels import as_given
from spdoe.inputs.memory import memory_limit
from spdoe.simulate.splits import row_count
from spdoe.simulate.streams import Streams

#: A population's training rows when a study asks for all, or for a share.
_ALL_SIMULATED = 1000
_SIMULATED_SIZE = Annotated[
    int, BeforeValidator(lambda value: row_count(size(value), _ALL_SIMULATED)), Field(ge=6)
]
#: Generous counts of the bytes that all the copies in one fit take.
_PER_ROW, _PER_CELL, _PER_CLASS = 800, 80, 64


class Simulated:
    """Fresh training and test rows in every replicate."""

    parts = groups = table = None

    def __init__(self, kind: type[Population], test_rows: int) -> None:
        self.kind, self.test_rows, self.name = kind, test_rows, kind.title
        self.classes, self.names, self.labels = (
            kind.classes,
            kind.predictors,
            as_given(kind.classes),
        )
        self.categories: dict[int, tuple[str, ...]] = {}
        #: It tells this source from others in a worker's memory of recent work.
        self.token = uuid4().hex
        train_size = replace(TRAIN_SIZE, default=kind.train_rows, kind=_SIMULATED_SIZE)
        self.known_faults = Faults()
        self.settings: dict[str, Setting] = self.known_faults.settings
        self.settings |= {setting.name: setting for setting in (train_size, *kind.settings)}
        of_faults = [setting for name in kind.own_faults for setting in FAULTS[name].settings]
        self._own_settings = [setting.name for setting in (*of_faults, *kind.settings)]

    def population(self, values: Values) -> Population:
        return self.kind(**{name: values[name] for name in self._own_settings})

    def faults(self, values: Values) -> tuple[Fault, ...]:
        """Return the faults that act in a run, less those that the population applies itself."""
        acting = self.known_faults.acting(values)
        return tuple(fault for fault in acting if fault.name not in self.kind.own_faults)

    def split(self, values: Values, faults: Iterable[Fault], streams: Streams) -> Split:
        rows = int(self.class_sizes(values).sum())
        clean = self.population(values).sample(rows, self.test_rows, streams)[0]
        return with_faults(clean, faults, values, streams)

    def posteriors(self, rule: str, values: Values, streams: Streams) -> tuple[Split, np.ndarray]:
        rows = int(self.class_sizes(values).sum())
        clean, rules = self.population(values).sample(rows, self.test_rows, streams)
        return clean, rules[rule]()

    def as_table(self, values: Values, seed: int) -> "Tabular":
        """Draw the rows once, for a study that takes them as a table with a test file."""
        streams, faults = Streams(seed, 1), self.faults(values)
        split = self.split(values, faults, streams)
        X, y = np.vstack([split.X_train, split.X_test]), np.r_[split.y_train, split.y_test]
        changes = (f", {k} {v}" for k, v in values.items() if v != self.settings[k].default)
        data = Dataset(
            X, y, None, len(split.y_test), split.names, {}, self.classes,
            self.name + "".join(changes), "class", TableFacts((), (), ()),
        )  # fmt: skip
        known = self.kind.rules() and all(fault.keeps_bayes_rule for fault in faults)
        bayes = self.posteriors("bayes", values, streams)[1] if known else None
        return Tabular(data, by_test_file(data, seed), bayes=bayes)

    def class_sizes(self, values: Values) -> np.ndarray:
        """Return the training rows that each class has to choose from, were they equally common."""
        rows, count = values["train_size"], len(self.classes)
        if values["imbalance"] != "natural":
            return np.full(count, rows)
        return rows // count + (np.arange(count) < rows % count)

    def identity(self) -> dict[str, Any]:
        rows = {} if self.test_rows == self.kind.test_rows else {"test_size": self.test_rows}
        return {"simulate": self.kind.name} | rows

    def describe(self) -> str:
        predictors = f"{len(self.names)} predictor{'s' if len(self.names) > 1 else ''}"
        return (
            f"{self.name} ({len(self.classes)} classes, {predictors}, {self.test_rows:,} test rows)"
        )


class Tabular:
    """The splits of a table."""

    def __init__(
        self,
        data: Dataset,
        splitting: Splitting,
        replicates: int = 1,
        bayes: np.ndarray | None = None,
    ) -> None:
        """``bayes`` holds the true posteriors of a simulated test file."""
        self.data, self.splitting, self.bayes = data, splitting, bayes
        self._replicates, self.token = replicates, uuid4().hex
        self.name, self.names, self.categories = data.name, data.names, data.categories
        self.classes, self.labels, self.parts = data.classes, data.labels, splitting.parts
        self.known_faults = Faults()
        self.settings = self.known_faults.settings
        #: How the user's table was read. Simulated rows were not.
        self.table = data.facts if data.facts.columns else None
        splitter: Any = splitting.splitter
        #: The rows that a classifier's own tuning must keep together.
        self.groups = data.groups if data.groups is not None else getattr(splitter, "units", None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "original"}

    @cached_property
    def original(self) -> Original:
        """The table as a DataFrame. A model that needs it takes it along to the workers."""
        return original_table(self.data)

    @property
    def clusters(self) -> np.ndarray | None:
        """For an interval from one test set: the rows that are not independent of each other."""
        return self.parts if self.splitting.facts.periods else self.data.groups

    def split_by(self, splitter: Splitter) -> "Tabular":
        """Return the same table under other splits."""
        other = Tabular(self.data, replace(self.splitting, splitter=splitter), bayes=self.bayes)
        other.groups = self.groups
        return other

    def only(self, train: np.ndarray, test: np.ndarray) -> "Tabular":
        return self.split_by(Listed(((train, test),)))

    def positions(self, replicate: int) -> tuple[np.ndarray, np.ndarray]:
        return self.splitting.splitter.positions(replicate)

    def faults(self, values: Values) -> tuple[Fault, ...]:
        return self.known_faults.acting(values)

    def split(self, values: Values, faults: Iterable[Fault], streams: Streams) -> Split:
        (train, test), X, y = self.positions(streams.replicate), self.data.X, self.data.y
        tested = X if np.array_equal(test, np.arange(len(X))) else X[test]
        clean = Split(X[train], y[train], tested, y[test], self.names, self.categories, train, test)
        return with_faults(clean, faults, values, streams)

    def posteriors(self, rule: str, values: Values, streams: Streams) -> tuple[Split, np.ndarray]:
        assert self.bayes is not None
        return self.split(values, (), streams), self.bayes

    @cached_property
    def _class_counts(self) -> np.ndarray:
        """The rows of each class, by split and by side. Only groups vary a random split's size."""
        count = self.splitting.facts.count or (1 if self.data.groups is None else self._replicates)
        splits = map(self.positions, range(1, min(count, 100) + 1))
        width = len(self.classes)
        return np.array([[np.bincount(self.data.y[s], minlength=width) for s in p] for p in splits])

    def class_sizes(self, values: Values | None = None) -> np.ndarray:
        """Return the training rows that each class has to choose from, in the smallest split."""
        return min(self._class_counts[:, 0], key=np.sum)

    @property
    def test_rows(self) -> int:
        return round(self._class_counts[:, 1].sum(axis=1).mean())

    @property
    def test_shares(self) -> np.ndarray:
        """Each class's share of the test rows."""
        tested = self._class_counts[:, 1].sum(axis=0)
        return tested / max(tested.sum(), 1)

    @property
    def overlap(self) -> float:
        """Test rows over training rows, or 0 if there is only one split."""
        one = self.splitting.facts.count == 1
        return 0.0 if one else self.test_rows / round(self._class_counts[:, 0].sum(axis=1).mean())

    def identity(self) -> dict[str, Any]:
        splitting = self.splitting
        return {"table": self.data.digest, "test_size": splitting.share} | splitting.identity

    def describe(self) -> str:
        data = self.data
        predictors = f"{len(data.names):,} predictor{'s' if len(data.names) > 1 else ''}"
        return (
            f"{data.name} ({len(data.y) - data.test_rows:,} rows, {len(data.classes):,} classes, "
            f"{predictors}; {self.splitting.facts.phrase})"
        )


Source = Simulated | Tabular


def encoded_width(source: Source | Dataset) -> int:
    extra = sum(min(len(values) - 1, MOST_INDICATORS) - 1 for values in source.categories.values())
    return len(source.names) + extra


def check_memory(source: Source, train: int, noise: int, workers: int) -> None:
    """Refuse fits to so many training rows, with so many noise columns, if they cannot be held."""
    width = encoded_width(source) + noise
    per_row = _PER_ROW + _PER_CELL * width + _PER_CLASS * len(source.classes)
    memory, need = memory_limit(), (train + source.test_rows) * per_row
    if need * workers > memory:
        raise InputError(
            f"{train:,} training and {source.test_rows:,} test rows of {width:,} columns need "
            f"about {-(-need // 10**9):,} GB in each of {workers} processes, past the limit of "
            f"this machine's memory, {memory // 10**9} GB. Use fewer rows, columns or jobs."
        )
