"""Where a study's rows come from: the simulator, or a user's table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from spdoe.errors import InputError
from spdoe.estimators.encoding import MOST_INDICATORS
from spdoe.inputs.dataset import Dataset, load_dataset
from spdoe.inputs.document import Document
from spdoe.inputs.memory import memory_limit
from spdoe.inputs.schema import check_field, choose
from spdoe.simulate.faults import stress
from spdoe.simulate.johnson import check_moments
from spdoe.simulate.population import CLASSES, MEANS, Sample, draw_sample
from spdoe.simulate.settings import Faults, Settings
from spdoe.simulate.splits import Split, class_quotas, holdout
from spdoe.simulate.streams import Streams
from spdoe.studies.spec import DataBlock

_TEST_ROWS, _TEST_SHARE = 3000, 0.25
#: A test file is cut into so many parts, whose spread shows how much depends on its rows.
_PARTS = 20
#: Generous counts of the bytes that all the copies in one fit take.
_PER_ROW, _PER_CELL, _PER_CLASS = 800, 80, 64


@dataclass(frozen=True)
class Simulated:
    test_rows: int

    settings: ClassVar = Settings
    classes: ClassVar = CLASSES
    names: ClassVar = tuple(f"V{j + 1}" for j in range(MEANS.shape[1]))
    categories: ClassVar[dict[int, tuple[str, ...]]] = {}
    overlap: ClassVar = 0.0
    parts: ClassVar = None
    majority: ClassVar = 1 / len(CLASSES)
    groups: ClassVar = 0
    name: ClassVar = "simulated data"

    def split(self, settings: Any, streams: Streams) -> Split:
        sample = self.sample(settings, streams)
        # The simulator has deflected and mixed already, with the true means.
        rest = settings.model_copy(update={"deflected_rows": 0, "dependence": "none"})
        return stress(sample, np.ones(len(self.names), bool), rest, streams, shuffle=False)

    def sample(self, settings: Any, streams: Streams) -> Sample:
        """Return the rows before the faults that any table can have."""
        pool = {"train_size": int(self.class_sizes(settings).sum())}
        return draw_sample(settings.model_copy(update=pool), self.test_rows, streams)

    def groups_of(self, streams: Streams) -> tuple[None, None]:
        return None, None

    def class_sizes(self, settings: Any) -> np.ndarray:
        """Return the training rows that each class has to choose from."""
        rows, count = settings.train_size, len(CLASSES)
        if settings.imbalance != "natural":
            return np.full(count, rows)
        return rows // count + (np.arange(count) < rows % count)

    def identity(self) -> dict[str, Any]:
        size = {} if self.test_rows == _TEST_ROWS else {"test_size": self.test_rows}
        return {"simulate": "garczarek"} | size

    def describe(self) -> str:
        return (
            f"simulated data ({len(CLASSES)} classes, {len(self.names)} predictors, "
            f"{self.test_rows:,} test rows)"
        )


class Tabular:
    """Repeated stratified splits of a table, or its one split into a file and a test file."""

    settings: ClassVar = Faults

    def __init__(self, data: Dataset, share: float, seed: int, replicates: int) -> None:
        self.data, self.share, self._digest = data, share, data.digest()
        self.name = data.name
        self.classes, self.names, self.categories = data.classes, data.names, data.categories
        # Only groups make the splits differ in size.
        looked_at = 1 if data.groups is None else min(replicates, 100)
        held = [self._held(Streams(seed, r + 1)) for r in range(looked_at)]
        self._sizes = min((np.bincount(data.y[~h]) for h in held), key=np.sum)
        self.test_rows = round(np.mean([h.sum() for h in held]))
        self.overlap = 0.0 if data.test_rows else self.test_rows / (len(data.y) - self.test_rows)
        self.majority = float(
            np.mean([np.bincount(data.y[h]).max() / h.sum() for h in held if h.any()] or 0)
        )
        self.groups = 0 if data.groups is None or data.test_rows else int(data.groups.max()) + 1
        self.parts = None
        if data.test_rows:
            units = np.arange(len(data.y)) if data.groups is None else data.groups
            units = np.unique(units[held[0]], return_inverse=True)[1]
            self.parts = Streams(seed, 0)("parts").permutation(units.max() + 1)[units] % _PARTS

    def split(self, settings: Any, streams: Streams) -> Split:
        X, y, held = self.data.X, self.data.y, self._held(streams)
        whole = Split(X[~held], y[~held], X[held], y[held])
        return stress(whole, self.data.numeric, settings, streams)

    def groups_of(self, streams: Streams) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
        """Return the groups of a split's training rows, if it keeps them all, and its test rows."""
        groups, held = self.data.groups, self._held(streams)
        return (None, None) if groups is None else (groups[~held], groups[held])

    def class_sizes(self, settings: Any) -> np.ndarray:
        return self._sizes

    def identity(self) -> dict[str, Any]:
        return {"table": self._digest, "test_size": self.share}

    def describe(self) -> str:
        data, about = self.data, "about " * (self.data.groups is not None)
        tested = f"{about}{self.test_rows:,} rows tested in each split"
        return (
            f"{data.name} ({len(data.y) - data.test_rows:,} rows, {len(data.classes):,} classes, "
            f"{len(data.names):,} predictor{'s' * (len(data.names) > 1)}; "
            f"{f'{data.test_rows:,} rows in a test file' if data.test_rows else tested})"
        )

    def _held(self, streams: Streams) -> np.ndarray:
        y = self.data.y
        if self.data.test_rows:
            return np.arange(len(y)) >= len(y) - self.data.test_rows
        return holdout(y, self.data.groups, self.share, streams("split"))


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


def open_source(
    block: DataBlock, document: Document, folder: Path, seed: int, replicates: int
) -> Source:
    size = block.test_size
    if block.simulate:
        if size is not None and not (size >= 6 and size.is_integer()):
            message = f"should be a whole number of rows from 6, not {size:g}."
            raise document.error(["data", "test_size"], message)
        return Simulated(int(size or _TEST_ROWS))
    with document.at("data"):
        data = load_dataset(block, folder)
    with document.at("data", *["test_size"] * bool(size)):
        return tabular(data, size, seed, replicates)


def fixed_settings(
    fixed: dict[Any, Any], source: Source, document: Document, workers: int
) -> Faults:
    """Check the ``fixed`` block of a study that has no factors, and that its rows fit in memory."""
    if fixed and isinstance(source, Tabular):
        raise document.error(
            ["fixed"], "sets up the simulator, and a table is taken as it is. Remove it."
        )
    values = {}
    for key, value in fixed.items():
        with document.at("fixed", str(key)):
            name = choose("setting", key, Settings.model_fields)
            values[name] = check_field(Settings, name, value)
    settings = source.settings(**values)
    with document.at("fixed" if fixed else "data"):
        if isinstance(settings, Settings):  # first, since the count may be past any integer type
            check_memory(source, settings.train_size, settings.noise_features, workers)
        sizes = source.class_sizes(settings)
        check_memory(source, int(sizes.sum()), settings.noise_features, workers)
        if isinstance(settings, Settings):
            check_moments(settings.skewness, settings.kurtosis)
            class_quotas(sizes, settings)
    return settings


def named(source: Source, settings: Faults) -> str:
    changed = settings.model_dump(exclude_defaults=True)
    return source.name + "".join(f", {name} {value}" for name, value in changed.items())


def tabular(data: Dataset, size: float | None, seed: int, replicates: int) -> Tabular:
    rows = len(data.y)
    if size is not None and size >= 1 and not (size.is_integer() and 1 < size < rows):
        raise InputError(
            f"should be a share between 0 and 1, or a count below the {rows:,} rows, not {size:g}."
        )
    share = _TEST_SHARE if size is None else size if size < 1 else size / rows
    source = Tabular(data, share, seed, replicates)
    if source.test_rows < 2 or (source.parts is not None and source.parts.max() == 0):
        unit = "rows" if data.groups is None else "groups"
        raise InputError(
            f"{data.name}: there are too few {unit} to test on. Each class needs at least two "
            f"{unit}, and a test file needs two."
        )
    return source
