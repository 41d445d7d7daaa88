"""Faults for any data. Each comes after the split, and uses training statistics only.

Random numbers are drawn for all the training rows before any is dropped, so that a row meets the
same faults in every run of a replicate, and a milder fault is part of a stronger one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spdoe.simulate.deflection import draw_deflection
from spdoe.simulate.population import sum_of_others
from spdoe.simulate.settings import Faults
from spdoe.simulate.splits import Split, class_quotas, ranks_within
from spdoe.simulate.streams import Streams


@dataclass(frozen=True)
class _Stress:
    faults: Faults
    streams: Streams
    #: Which columns hold numbers, and which of the replicate's training rows the run keeps.
    numeric: np.ndarray
    kept: np.ndarray
    clean_train: np.ndarray

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return _moments(self.clean_train[:, self.numeric])

    def with_numbers(self, X: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        changed = X.copy()
        changed[:, self.numeric] = numbers
        return changed


def stress(
    split: Split, numeric: np.ndarray, faults: Faults, streams: Streams, *, shuffle: bool = True
) -> Split:
    """Return the split with the faults applied. Without ``shuffle``, the first rows are kept."""
    y = split.y_train
    ranks = ranks_within(y, streams("kept rows").random(len(y)) if shuffle else np.arange(len(y)))
    kept = ranks < class_quotas(np.bincount(y), faults)[y]
    split = replace(split, X_train=split.X_train[kept], y_train=y[kept])
    context = _Stress(faults, streams, numeric, kept, split.X_train)
    for setting, apply in _FAULTS.items():
        if getattr(faults, setting) != Faults.model_fields[setting].default:
            split = apply(split, context)
    return split


def _moments(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and standard deviation, both 0 where the cells do not give one."""
    counts = (~np.isnan(X)).sum(axis=0)
    mean = np.nansum(X, axis=0) / counts.clip(1)
    return mean, np.sqrt(np.nansum(np.square(X - mean), axis=0) / (counts - 1).clip(1))


def _deflect(split: Split, s: _Stress) -> Split:
    train, test = split.X_train[:, s.numeric], split.X_test[:, s.numeric]
    train = np.where(np.isnan(train), s.moments[0], train)
    classes = np.unique(split.y_train)
    means = np.array([train[split.y_train == c].mean(axis=0) for c in classes])
    position = np.searchsorted(classes, split.y_test).clip(max=len(classes) - 1)
    moved = draw_deflection(means, s.faults, s.streams).apply(test, position, s.streams)
    # A class that training lacks has no mean, and stays where it is.
    moved = np.where((classes[position] == split.y_test)[:, None], moved, test)
    return replace(split, X_test=s.with_numbers(split.X_test, moved))


def _mix(split: Split, s: _Stress) -> Split:
    mean, spread = s.moments
    train, test = (
        (X[:, s.numeric] - mean) / np.where(spread > 0, spread, np.inf)
        for X in (split.X_train, split.X_test)
    )
    train, test = (np.where(np.isnan(z), z, sum_of_others(np.nan_to_num(z))) for z in (train, test))
    # Back in each column's own units, or a classifier could gain from the standardising.
    centre, width = _moments(train)
    stretch = spread / np.where(width > 1e-9, width, np.inf)
    return replace(
        split,
        X_train=s.with_numbers(split.X_train, mean + (train - centre) * stretch),
        X_test=s.with_numbers(split.X_test, mean + (test - centre) * stretch),
    )


def _add_to_test(split: Split, s: _Stress, deviations: np.ndarray) -> Split:
    numbers = split.X_test[:, s.numeric] + deviations * s.moments[1]
    return replace(split, X_test=s.with_numbers(split.X_test, numbers))


def _offset(split: Split, s: _Stress) -> Split:
    signs = s.streams("offset signs").choice([-1, 1], s.numeric.sum())
    return _add_to_test(split, s, s.faults.test_offset * signs)


def _blur(split: Split, s: _Stress) -> Split:
    noise = s.streams("test noise").standard_normal((len(split.y_test), s.numeric.sum()))
    return _add_to_test(split, s, s.faults.test_noise * noise)


def _blank(split: Split, s: _Stress) -> Split:
    train = s.streams("missing in training").random((len(s.kept), len(s.numeric)))[s.kept]
    test = s.streams("missing in test").random(split.X_test.shape)
    return replace(
        split,
        X_train=np.where(train < s.faults.missing, np.nan, split.X_train),
        X_test=np.where(test < s.faults.missing, np.nan, split.X_test),
    )


def _add_noise_columns(split: Split, s: _Stress) -> Split:
    count = s.faults.noise_features
    train = s.streams("noise in training").standard_normal((count, len(s.kept))).T[s.kept]
    test = s.streams("noise in test").standard_normal((count, len(split.y_test))).T
    return replace(
        split, X_train=np.hstack([split.X_train, train]), X_test=np.hstack([split.X_test, test])
    )


def _mislabel(split: Split, s: _Stress) -> Split:
    classes, y = np.unique(split.y_train, return_inverse=True)
    order, other = s.streams("label noise").random((len(s.kept), 2))[s.kept].T
    changed = np.argsort(order)[: round(s.faults.label_noise * len(y))]
    y[changed] += 1 + (other[changed] * (len(classes) - 1)).astype(int)
    return replace(split, y_train=classes[y % len(classes)])


#: Each fault, by the setting that switches it on. Deflection needs the true labels, so it is first.
_FAULTS: dict[str, Callable[[Split, _Stress], Split]] = {
    "deflected_rows": _deflect,
    "dependence": _mix,
    "test_offset": _offset,
    "test_noise": _blur,
    "missing": _blank,
    "noise_features": _add_noise_columns,
    "label_noise": _mislabel,
}
