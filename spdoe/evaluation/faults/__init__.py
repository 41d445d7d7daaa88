"""Faults for any data. A study file takes the settings of any fault that is added to `FAULTS`.

A fault is applied after the split, and uses statistics of the training rows only. Its random
numbers are drawn for all the training rows before any is dropped. A row is therefore affected in
the same way in every run of a replicate, and a milder fault is nested in a stronger one.
"""

from bisect import insort
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator

from spdoe.evaluation.cells import TypedTable
from spdoe.evaluation.settings import Setting, Values, between, size, word_or_number
from spdoe.evaluation.shared_rows import once_for_shared_rows
from spdoe.evaluation.split import SIDES, Side, Split
from spdoe.simulate.deflection import draw_deflection, sum_of_others
from spdoe.simulate.splits import class_quotas, ranks_within
from spdoe.simulate.streams import Streams


def drop_rows(split: Split, values: Values, streams: Streams) -> Split:
    return split.keep(_kept(split, values, streams))


def keep_left_out(split: Split, values: Values, streams: Streams) -> Split:
    """Keep the training rows that `drop_rows` drops only because of ``train_size``."""
    kept = _kept(split, values, streams)
    kept_at_full_size = _kept(split, {**values, "train_size": "all"}, streams)
    return replace(split.keep(kept_at_full_size & ~kept), reference=split.X_train[kept])


def _kept(split: Split, values: Values, streams: Streams) -> np.ndarray:
    y = split.y_train
    # Simulated rows are in random order already, so a smaller set is the start of a larger one.
    simulated = split.train_rows is None
    ranks = ranks_within(y, np.arange(len(y)) if simulated else streams("kept rows").random(len(y)))
    return ranks < class_quotas(np.bincount(y), values["train_size"], values["imbalance"])[y]


def mislabel(split: Split, values: Values, streams: Streams) -> Split:
    present = np.bincount(split.y_train) > 0
    classes, y = np.flatnonzero(present), (np.cumsum(present) - 1)[split.y_train]
    order, other = split.left(streams("label noise").random((split.drawn, 2))).T
    count = round(values["label_noise"] * len(y))
    changed = np.argpartition(order, max(count - 1, 0))[:count]
    y[changed] += 1 + (other[changed] * (len(classes) - 1)).astype(int)
    return replace(split, y_train=classes[y % len(classes)])


def _moments(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and standard deviation, or 0 where there are too few values."""
    gaps = ~np.isfinite(X)
    counts, values = len(X) - gaps.sum(axis=0), X.astype(float)
    values[gaps] = 0
    values -= (mean := values.sum(axis=0) / counts.clip(1))
    values[gaps] = 0
    return mean, np.sqrt(np.square(values, out=values).sum(axis=0) / (counts - 1).clip(1))


def _clean_moments(split: Split) -> tuple[np.ndarray, np.ndarray]:
    return _moments_of_columns(split.reference_rows, tuple(split.numeric.tolist()))


@once_for_shared_rows
def _moments_of_columns(X: np.ndarray, wanted: tuple[bool, ...]) -> tuple[np.ndarray, np.ndarray]:
    return _moments(X[:, np.array(wanted)])


def _with_numbers(split: Split, side: Side, numbers: np.ndarray) -> Split:
    """Replace the numeric predictors. An infinite value stays as it is."""
    before, changed = split.X(side), split.X(side).copy()
    changed[:, split.numeric] = numbers
    np.copyto(changed, before, where=np.isinf(before))
    return split.with_predictors(side, changed)


def deflect(split: Split, values: Values, streams: Streams) -> Split:
    reference, test = split.reference_rows[:, split.numeric], split.X_test[:, split.numeric]
    reference = np.where(np.isfinite(reference), reference, _clean_moments(split)[0])
    test = np.where(np.isinf(test), np.nan, test)
    y = split.y_train if len(split.y_train) else split.y_test
    classes = np.unique(y)
    means = np.array([reference[y == c].mean(axis=0) for c in classes])
    position = np.searchsorted(classes, split.y_test).clip(max=len(classes) - 1)
    moved = draw_deflection(means, values, streams).apply(test, position, streams)
    # A class that is absent from training has no mean, so its test rows are not moved.
    moved = np.where((classes[position] == split.y_test)[:, None], moved, test)
    return _with_numbers(split, "test", moved)


def mix(split: Split, values: Values, streams: Streams) -> Split:
    mean, spread = _clean_moments(split)

    def summed(X: np.ndarray) -> np.ndarray:
        z = (X[:, split.numeric] - mean) / np.where(spread > 0, spread, np.inf)
        return np.where(np.isfinite(z), sum_of_others(np.nan_to_num(z, posinf=0, neginf=0)), np.nan)

    # Convert back to each column's units, or a classifier could benefit from the standardising.
    centre, width = _moments(summed(split.reference_rows))
    stretch = spread / np.where(width > 1e-9, width, np.inf)
    for side in SIDES:
        split = _with_numbers(split, side, mean + (summed(split.X(side)) - centre) * stretch)
    return split


def _add_to_test(split: Split, deviations: np.ndarray) -> Split:
    numbers = split.X_test[:, split.numeric] + deviations * _clean_moments(split)[1]
    return _with_numbers(split, "test", numbers)


def offset(split: Split, values: Values, streams: Streams) -> Split:
    signs = streams("offset signs").choice([-1, 1], split.numeric.sum())
    return _add_to_test(split, values["test_offset"] * signs)


def add_noise(split: Split, values: Values, streams: Streams) -> Split:
    noise = streams("test noise").standard_normal((len(split.y_test), split.numeric.sum()))
    return _add_to_test(split, values["test_noise"] * noise)


def blank(split: Split, values: Values, streams: Streams) -> Split:
    kept = None if split.kept is None else split.kept.tobytes()
    train = _blanked(split.X_train, values["missing"], streams, "missing in training", kept)
    test = _blanked(split.X_test, values["missing"], streams, "missing in test", None)
    return split.with_predictors("train", train).with_predictors("test", test)


@once_for_shared_rows
def _blanked(
    X: np.ndarray, share: float, streams: Streams, stream: str, kept: bytes | None
) -> np.ndarray:
    """Blank a share of the cells. ``kept`` marks these rows among those that get random numbers."""
    draws = streams(stream).random((len(X if kept is None else kept), X.shape[1]))
    draws = draws if kept is None else draws[np.frombuffer(kept, bool)]
    blanked = np.where(draws < share, np.nan, X)
    blanked.flags.writeable = X.flags.writeable
    return blanked


def add_noise_columns(split: Split, values: Values, streams: Streams) -> Split:
    count = values["noise_features"]
    train = split.left(streams("noise in training").standard_normal((count, split.drawn)).T)
    test = streams("noise in test").standard_normal((count, len(split.y_test))).T
    return split.with_columns([f"noise feature {j + 1}" for j in range(count)], train, test)


Stages = frozenset[Side]
TRAIN: Stages = frozenset({"train"})
TEST: Stages = frozenset({"test"})


@dataclass(frozen=True, eq=False)
class Fault:
    #: The fault is active when one of these settings differs from its default.
    switches: tuple[Setting, ...]
    #: The sides that the fault changes. Runs that differ only in their test rows share one fit.
    stages: Stages
    apply: Callable[[Split, Values, Streams], Split]
    #: Further settings that control how the fault acts.
    options: tuple[Setting, ...] = ()
    #: Whether the test rows' true posteriors stay as they were, so that the Bayes rule does too.
    keeps_bayes_rule: bool = False
    #: Number of numeric predictors that the fault needs.
    numeric_columns: int = 0
    #: Whether the fault is redrawn in each replicate, so that more replicates estimate its effect
    #: more precisely.
    drawn: bool = False
    #: Whether one draw, such as the direction of a drift, holds for all the test rows.
    one_draw: bool = False
    #: A study's own faults act after those of `FAULTS`, in the order of this number.
    order: int = 0
    #: For a fault that a study defines, a noun phrase such as "missing values in temp".
    noun: str = ""
    #: Whether the fault only drops rows or changes labels. In a table of bags, such a fault acts on
    #: whole bags.
    whole_rows: bool = False
    #: Whether the fault runs code of the user's.
    own: bool = False

    @property
    def name(self) -> str:
        return self.switches[0].name

    @property
    def title(self) -> str:
        """The fault's name in messages."""
        return self.noun or self.name

    @property
    def settings(self) -> tuple[Setting, ...]:
        return self.switches + self.options

    def acts(self, values: Values) -> bool:
        return any(values.get(s.name, s.default) != s.default for s in self.switches)


TRAIN_SIZE = Setting(
    "train_size",
    "all",
    Annotated[int | float | str, BeforeValidator(size)],
    "training rows, all classes together",
)
_IMBALANCE = Setting(
    "imbalance",
    "natural",
    word_or_number("natural", 1, float),
    "largest training class over the smallest",
)
_DEFLECTION_OPTIONS = (
    Setting(
        "deflected_variables",
        "all",
        word_or_number("all", 0, int),
        "numeric predictors deflected",
        graded=False,
    ),
    Setting(
        "deflection",
        "away",
        Literal["toward", "away"],
        "toward the row's own class mean, or away to the nearest other",
        graded=False,
    ),
    Setting(
        "deflection_amount",
        0.25,
        between(0, 0.999),
        "share of the way that a deflected value moves",
    ),
)
_DEPENDENCE = Setting(
    "dependence",
    "none",
    Literal["none", "sum-of-others"],
    "whether each predictor is replaced by the sum of the others",
)


def _amount(name: str, most: float, description: str) -> tuple[Setting]:
    return (Setting(name, 0.0, between(0, most), description),)


#: Faults are applied in this order. Deflection needs the true labels, so it precedes label noise.
_DEFINITIONS = [
    Fault(
        (TRAIN_SIZE, _IMBALANCE),
        TRAIN,
        drop_rows,
        keeps_bayes_rule=True,
        drawn=True,
        whole_rows=True,
    ),
    Fault(
        _amount("deflected_rows", 1, "share of test rows deflected"),
        TEST,
        deflect,
        _DEFLECTION_OPTIONS,
        numeric_columns=1,
        drawn=True,
    ),
    Fault((_DEPENDENCE,), TRAIN | TEST, mix, keeps_bayes_rule=True, numeric_columns=2),
    Fault(
        _amount("test_offset", 1e6, "drift of the test rows, in standard deviations"),
        TEST,
        offset,
        numeric_columns=1,
        drawn=True,
        one_draw=True,
    ),
    Fault(
        _amount("test_noise", 1e6, "noise on the test rows, in standard deviations"),
        TEST,
        add_noise,
        numeric_columns=1,
        drawn=True,
    ),
    Fault(
        _amount("missing", 0.99, "share of predictor cells blanked, in training and test"),
        TRAIN | TEST,
        blank,
        drawn=True,
    ),
    Fault(
        (
            Setting(
                "noise_features", 0, between(0, kind=int), "added columns of standard normal noise"
            ),
        ),
        TRAIN | TEST,
        add_noise_columns,
        keeps_bayes_rule=True,
        drawn=True,
    ),
    Fault(
        _amount("label_noise", 1, "share of training labels changed to another class"),
        TRAIN,
        mislabel,
        keeps_bayes_rule=True,
        drawn=True,
        whole_rows=True,
    ),
]
FAULTS = {fault.name: fault for fault in _DEFINITIONS}


class Faults:
    """The faults that a source of rows can have: those of `FAULTS`, and a study's own."""

    sent_once = True

    def __init__(self) -> None:
        self._faults: list[Fault] = []
        self._by_setting: dict[str, Fault] = {}
        self.settings: dict[str, Setting] = {}
        #: The table that a fault of the user's gets, unless the model has one of its own.
        self.table: TypedTable | None = None
        for fault in FAULTS.values():
            self.add(fault)

    def add(self, fault: Fault) -> None:
        if fault.name not in self._by_setting:
            # The order must not depend on the order in the study file, which the cache key ignores.
            insort(self._faults, fault, key=lambda f: (f.order, f.name if f.order else ""))
            self._by_setting |= {setting.name: fault for setting in fault.settings}
            self.settings |= {setting.name: setting for setting in fault.settings}

    def __iter__(self) -> Iterator[Fault]:
        return iter(self._faults)

    def of(self, setting: str) -> Fault | None:
        """Return the fault that a setting belongs to, or None for a setting of a population."""
        return self._by_setting.get(setting)

    def acting(self, values: Values) -> tuple[Fault, ...]:
        return tuple(fault for fault in self if fault.acts(values))


def with_faults(split: Split, faults: Iterable[Fault], values: Values, streams: Streams) -> Split:
    # A model that is already fitted has no training rows, so the clean test rows stand in.
    reference = split.X_train if len(split.y_train) else split.X_test
    split = replace(split, unchanged=reference, unchanged_test=split.X_test)
    for fault in faults:
        split = fault.apply(split, values, streams)
    return split
