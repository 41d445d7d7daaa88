"""Where a study's rows come from: a simulated population, or a user's table."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Annotated, Any, Self
from uuid import uuid4

import numpy as np
from pydantic import BeforeValidator, Field

from spdoe.errors import InputError
from spdoe.estimators.encoding import MOST_INDICATORS
from spdoe.evaluation.bags import split_of_bags
from spdoe.evaluation.cells import TypedTable
from spdoe.evaluation.faults import FAULTS, TRAIN_SIZE, Fault, Faults, keep_left_out, with_faults
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.populations import Population, Rules
from spdoe.evaluation.settings import Setting, Values, changed, defaults, size
from spdoe.evaluation.split import Split
from spdoe.evaluation.splitting import Listed, Splitter, Splitting, by_test_file
from spdoe.inputs.dataset import Dataset, TableFacts
from spdoe.inputs.labels import as_given, in_order
from spdoe.inputs.memory import memory_limit
from spdoe.inputs.table.cells import truncate_list
from spdoe.simulate.splits import row_count
from spdoe.simulate.streams import Streams

Typed = TypedTable | None
#: Number of simulated training rows that "all" stands for, and that a share refers to.
_ALL_SIMULATED = 1000
#: A rarer class is treated as having this share, which limits the number of rows drawn.
_MIN_CLASS_SHARE = 0.001
_SIMULATED_SIZE = Annotated[
    int, BeforeValidator(lambda value: row_count(size(value), _ALL_SIMULATED)), Field(ge=6)
]
#: Generous estimates of the bytes that one fit needs, counting all its copies of the data.
_PER_ROW, _PER_CELL, _PER_CLASS = 800, 80, 64


class Simulated:
    """Fresh training and test rows in every replicate.

    Its classes and predictors are those of its population under one run's settings; see `at`.
    """

    parts = groups = table = None
    in_time = False
    remarks: tuple[Notice, ...] = ()

    def __init__(self, population: Population, test_rows: int, start: Values | None = None) -> None:
        """``start`` holds the population settings that the first run changes."""
        self.test_rows, self.name, self._general = test_rows, population.title, population
        #: Identifies this source in a worker's caches.
        self.token = uuid4().hex
        train_size = replace(TRAIN_SIZE, default=population.train_rows, kind=_SIMULATED_SIZE)
        self.known_faults, self.own_faults = Faults(), population.own_faults
        self.settings: dict[str, Setting] = self.known_faults.settings
        self.settings |= {setting.name: setting for setting in (train_size, *population.settings)}
        of_faults = [setting for name in self.own_faults for setting in FAULTS[name].settings]
        self.own_settings = [setting.name for setting in (*of_faults, *population.settings)]
        self._variants: dict[str, Simulated] = {}
        self._adopt(defaults(self.settings) | dict(start or {}))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_variants": {}}

    def _key_of(self, values: Values) -> str:
        return repr([values[name] for name in self.own_settings])

    def _adopt(self, values: Values) -> None:
        population = self._general.under({k: values[k] for k in self.own_settings})
        self.population = population
        self.classes, self.labels = population.classes, as_given(population.classes)
        self.names, self.categories = population.predictors, population.categories
        self.rules, self.warnings = population.rules(), population.warnings
        self._key, self._shapes = self._key_of(values), {(self.classes, self.names)}
        self.shares = population.shares or (1 / len(population.classes),) * len(population.classes)

    def at(self, values: Values) -> "Simulated":
        """Return the source of one run."""
        if (key := self._key_of(values)) == self._key:
            return self
        if key not in self._variants:
            (variant := copy(self))._adopt(values)
            self._variants[key] = variant
        return self._variants[key]

    def spanning(self, runs: Iterable[Values]) -> "Simulated":
        """Return a source with the classes of all these runs and the largest set of predictors."""
        sources, combined = [self.at(run) for run in runs], copy(self)
        combined._key, combined._variants = "", self._variants | {self._key: self}
        combined._shapes = {(source.classes, source.names) for source in sources}
        if combined.classes_vary:
            combined.classes = in_order(label for source in sources for label in source.classes)
            combined.labels, combined.shares = as_given(combined.classes), ()
        widest = max(sources, key=lambda source: len(source.names))
        combined.names, combined.categories = widest.names, widest.categories
        combined.rules = min(source.rules for source in sources)
        combined.warnings = max((source.warnings for source in sources), key=len)
        return combined

    @property
    def classes_vary(self) -> bool:
        return len({classes for classes, _ in self._shapes}) > 1

    @property
    def example_labels(self) -> np.ndarray:
        """Example class positions, in roughly the proportions in which they are drawn."""
        counts = np.ceil(np.multiply(self.shares or 1 / len(self.classes), 1000)).astype(int)
        return np.repeat(np.arange(len(self.classes)), counts)

    def faults(self, values: Values) -> tuple[Fault, ...]:
        """Return the faults that act in a run, less those that the population applies itself."""
        acting = self.known_faults.acting(values)
        return tuple(fault for fault in acting if fault.name not in self.own_faults)

    def split(
        self, values: Values, faults: Iterable[Fault], streams: Streams, table: Typed = None
    ) -> Split:
        clean = self._sample(values, streams)[0].with_table(table or self.known_faults.table)
        clean = replace(clean, test_rows=np.arange(len(clean.y_test)))
        return with_faults(clean, faults, values, streams)

    def left_out(
        self, values: Values, faults: Iterable[Fault], streams: Streams, table: Typed = None
    ) -> Split | None:
        """Return a split with enough new training rows to bring ``train_size`` up to "all"."""
        if (rows := _ALL_SIMULATED - values["train_size"]) < 10 * len(self.classes):
            return None
        return self.split({**values, "train_size": rows}, faults, streams.apart("left out"), table)

    def posteriors(self, rule: str, values: Values, streams: Streams) -> tuple[Split, np.ndarray]:
        clean, rules = self._sample(values, streams)
        return clean, rules[rule]()

    def _sample(self, values: Values, streams: Streams) -> tuple[Split, Rules]:
        rows = int(self.class_sizes(values).sum())
        return self.at(values).population.sample(rows, self.test_rows, streams)

    def as_table(self, values: Values, seed: int) -> "Tabular":
        return drawn_once(self, values, seed)

    def class_sizes(self, values: Values) -> np.ndarray:
        """Return about how many training rows each class has to choose from."""
        rows, count = values["train_size"], len(shares := np.array(self.at(values).shares))
        # Draw enough rows that even the rarest class could fill the training set.
        if values["imbalance"] != "natural":
            return np.rint(rows * shares / max(shares.min(), _MIN_CLASS_SHARE)).astype(int)
        return rows // count + (np.arange(count) < rows % count)

    def identity(self) -> dict[str, Any]:
        rows = {} if self.test_rows == self._general.test_rows else {"test_size": self.test_rows}
        return {"simulate": self._general.identity()} | rows

    def describe(self) -> str:
        classes, predictors = (
            " to ".join(dict.fromkeys(str(end(map(len, side))) for end in (min, max)))
            for side in zip(*self._shapes, strict=True)
        )
        predictors += " predictor" if predictors == "1" else " predictors"
        return f"{self.name} ({classes} classes, {predictors}, {self.test_rows:,} test rows)"


def drawn_once(source: "Source", values: Values, seed: int) -> "Tabular":
    """Draw one replicate's rows, for a study that takes them as a table with a test file."""
    streams, faults = Streams(seed, 1), source.faults(values)
    split = source.split(values, faults, streams)
    X, y = np.vstack([split.X_train, split.X_test]), np.r_[split.y_train, split.y_test]
    changes = (f", {k} {v}" for k, v in changed(values, source.settings).items())
    data = Dataset(
        X, y, None, len(split.y_test), split.names, dict(split.categories), source.classes,
        source.name + "".join(changes), "class", TableFacts((), (), ()),
    )  # fmt: skip
    table = Tabular(data, by_test_file(data, seed))
    table.warnings, table.remarks = source.warnings, source.remarks
    table.draw = partial(source.split, values, faults, streams)
    if source.rules and (unknown := [f.title for f in faults if not f.keeps_bayes_rule]):
        lead = f"The Bayes rule is not known under {truncate_list(unknown)}."
        table.remarks += (Notice("no-bayes-rule", lead, "Nothing is compared with it here."),)
    elif source.rules:
        tested = source.posteriors("bayes", values, streams)[1]
        table.bayes = np.vstack([np.full((len(split.y_train), tested.shape[1]), np.nan), tested])
    return table


class Tabular:
    """The splits of a table."""

    #: For simulated rows, their true posteriors.
    bayes: np.ndarray | None = None
    #: For rows that were drawn once from another source, the function that drew them.
    draw: Callable[[TypedTable], Split] | None = None
    #: ``warnings`` are issued to the user; ``remarks`` appear only in the report.
    warnings: tuple[Notice, ...] = ()
    remarks: tuple[Notice, ...] = ()
    own_faults: tuple[str, ...] = ()
    classes_vary = False

    def __init__(self, data: Dataset, splitting: Splitting, replicates: int = 1) -> None:
        self.data, self.splitting = data, splitting
        self._replicates, self.token = replicates, uuid4().hex
        self.name, self.names, self.categories = data.name, data.names, data.categories
        self.classes, self.labels, self.parts = data.classes, data.labels, splitting.parts
        self.known_faults = Faults()
        self.settings = self.known_faults.settings
        #: How the user's table was read. None for simulated rows.
        self.table = data.facts if data.facts.columns else None
        splitter: Any = splitting.splitter
        #: Each row's group, which a classifier's inner cross-validation must keep together.
        self.groups = data.groups if data.groups is not None else getattr(splitter, "units", None)
        #: Whether those groups are periods, in order, so that it validates on the later ones.
        self.in_time = self.groups is None and splitting.periods is not None
        self.groups = splitting.periods if self.in_time else self.groups
        if data.bags is not None:
            self.groups = data.bags if self.groups is None else self.groups[data.bags]

    @property
    def rules(self) -> tuple[str, ...]:
        return () if self.bayes is None else ("bayes",)

    @property
    def example_labels(self) -> np.ndarray:
        return self.data.y

    @property
    def row_parts(self) -> np.ndarray:
        """Each row's part, also where ``parts`` has those of the bags."""
        parts = self.splitting.parts
        return parts if self.data.bags is None else parts[self.data.bags]

    def at(self, values: Values) -> Self:
        return self

    def as_table(self, values: Values, seed: int) -> "Tabular":
        return self

    @property
    def clusters(self) -> np.ndarray | None:
        """Each row's cluster of dependent rows, for an interval from a single test set."""
        return self.parts if self.splitting.facts.periods else self.data.groups

    def split_by(self, splitter: Splitter) -> "Tabular":
        """Return the same table under other splits."""
        other = Tabular(self.data, replace(self.splitting, splitter=splitter))
        other.groups, other.in_time, other.bayes = self.groups, self.in_time, self.bayes
        return other

    def only(self, train: np.ndarray, test: np.ndarray) -> "Tabular":
        return self.split_by(Listed(((train, test),)))

    def positions(self, replicate: int) -> tuple[np.ndarray, np.ndarray]:
        return self.splitting.splitter.positions(replicate)

    def faults(self, values: Values) -> tuple[Fault, ...]:
        return self.known_faults.acting(values)

    def split(
        self, values: Values, faults: Iterable[Fault], streams: Streams, table: Typed = None
    ) -> Split:
        """Return a replicate's rows under some faults, with their cells of ``table`` if given."""
        data, y, table = self.data, self._labels(streams), table or self.known_faults.table
        train, test, trained, tested = _sides(self, streams.replicate)
        sides = trained, y[train], tested, y[test]
        clean = Split(*sides, self.names, self.categories, train, test, table_X=data.X)
        if data.bags is not None:
            return split_of_bags(clean, data, faults, values, streams, table)
        return with_faults(clean.with_table(table), faults, values, streams)

    def _labels(self, streams: Streams) -> np.ndarray:
        return self.data.y

    def left_out(
        self, values: Values, faults: Iterable[Fault], streams: Streams, table: Typed = None
    ) -> Split | None:
        """Return a split whose training rows are those that ``train_size`` leaves out."""
        others = (fault for fault in faults if fault.name != TRAIN_SIZE.name)
        rest = replace(FAULTS[TRAIN_SIZE.name], apply=keep_left_out)
        if values.get("train_size", "all") == "all":
            return None
        split = self.split(values, (rest, *others), streams, table)
        return split if len(split.y_train) else None

    def posteriors(self, rule: str, values: Values, streams: Streams) -> tuple[Split, np.ndarray]:
        assert self.bayes is not None
        split = self.split(values, (), streams)
        return split, self.bayes[split.test_rows]

    @cached_property
    def _class_counts(self) -> np.ndarray:
        """Row counts by split, side and class. Random splits differ in size only with groups."""
        count = self.splitting.facts.count or (1 if self.data.groups is None else self._replicates)
        splits = map(self.positions, range(1, min(count, 100) + 1))
        width = len(self.classes)
        return np.array([[np.bincount(self.data.y[s], minlength=width) for s in p] for p in splits])

    def class_sizes(self, values: Values | None = None) -> np.ndarray:
        """Return the number of training rows of each class in the smallest split."""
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
        """The ratio of test rows to training rows, or 0 if there is only one split."""
        if self.splitting.facts.count == 1:
            return 0.0
        return self.test_rows / round(self._class_counts[:, 0].sum(axis=1).mean())

    def identity(self) -> dict[str, Any]:
        splitting = self.splitting
        return {"table": self.data.digest, "test_size": splitting.share} | splitting.identity

    def describe(self) -> str:
        data = self.data
        predictors = f"{len(data.names):,} predictor{'s' if len(data.names) > 1 else ''}"
        return (
            f"{self.name} ({len(data.y) - data.test_rows:,} {data.units}, {len(data.classes):,} "
            "classes, "
            f"{predictors}; {self.splitting.facts.phrase})"
        )


Source = Simulated | Tabular
#: A per-process cache of the latest split of a table. All runs of a replicate start from it.
_last_sides: dict[tuple[str, int], tuple[np.ndarray, ...]] = {}


def _sides(table: Tabular, replicate: int) -> tuple[np.ndarray, ...]:
    """Return the positions of the training and the test rows, and then their predictors."""
    if (sides := _last_sides.get(key := (table.token, replicate))) is None:
        X, (train, test) = table.data.X, table.positions(replicate)
        tested = X.view() if np.array_equal(test, np.arange(len(X))) else X[test]
        sides = train, test, X[train], tested
        for shared in sides[2:]:
            shared.flags.writeable = False
        _last_sides.clear()
        _last_sides[key] = sides
    return sides


def encoded_width(source: Source | Dataset) -> int:
    extra = sum(min(len(values) - 1, MOST_INDICATORS) - 1 for values in source.categories.values())
    return len(source.names) + extra


def check_memory(source: Source, train: int, noise: int, workers: int) -> None:
    """Refuse fits with ``train`` rows and ``noise`` added columns if memory cannot hold them."""
    width = encoded_width(source) + noise
    per_row = _PER_ROW + _PER_CELL * width + _PER_CLASS * len(source.classes)
    if isinstance(source, Tabular):  # a bag counts with all its rows
        per_row = per_row * len(source.data.by_row.y) // len(source.data.y)
    memory, need = memory_limit(), (train + source.test_rows) * per_row
    if need * workers > memory:
        raise InputError(
            f"{train:,} training and {source.test_rows:,} test rows of {width:,} columns need "
            f"about {-(-need // 10**9):,} GB in each of {workers} processes, past the limit of "
            f"this machine's memory, {memory // 10**9} GB. Use fewer rows, columns or jobs."
        )
