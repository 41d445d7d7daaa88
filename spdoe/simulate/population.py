"""The population of Garczarek (2002, section 6.2): three classes and twelve predictors."""

from dataclasses import dataclass

import numpy as np

from spdoe.simulate.deflection import Deflection, draw_deflection
from spdoe.simulate.johnson import Johnson, johnson
from spdoe.simulate.settings import Settings
from spdoe.simulate.splits import Split
from spdoe.simulate.streams import Streams

_U = 1.64
#: A row per class. The last three predictors carry no information.
MEANS = np.array(
    [
        [0, _U, -_U, 0, _U, _U, 0, 1, -1, 0, 0, 0],
        [-_U, 0, _U, _U, 0, _U, -1, 0, 1, 0, 0, 0],
        [_U, -_U, 0, _U, _U, 0, 1, -1, 0, 0, 0, 0],
    ]
)
CLASSES = ("G1", "G2", "G3")


@dataclass(frozen=True)
class Sample(Split):
    """Training and test rows, and what the Bayes rule needs to know about them."""

    #: The test rows before the dependence map, which rounding would not let us undo.
    test_before_mixing: np.ndarray
    noise: Johnson
    correlation: float
    deflection: Deflection


def draw_sample(settings: Settings, test_size: int, streams: Streams) -> Sample:
    """Draw one replicate's data. A smaller training set is the start of a larger one."""
    noise = johnson(settings.skewness, settings.kurtosis)

    def rows(count: int, purpose: str) -> tuple[np.ndarray, np.ndarray]:
        y = np.arange(count) % len(MEANS)
        z = streams(purpose).standard_normal((count, MEANS.shape[1]))
        return MEANS[y] + noise.from_normal(_correlate(z, settings.correlation)), y

    X_train, y_train = rows(settings.train_size, "train")
    X_test, y_test = rows(test_size, "test")
    deflection = draw_deflection(MEANS, settings, streams)
    X_test = deflection.apply(X_test, y_test, streams)
    mix = sum_of_others if settings.dependence == "sum-of-others" else np.asarray
    return Sample(
        mix(X_train), y_train, mix(X_test), y_test, X_test, noise, settings.correlation, deflection
    )


def sum_of_others(X: np.ndarray) -> np.ndarray:
    return X.sum(axis=1, keepdims=True) - X


def _correlate(z: np.ndarray, rho: float) -> np.ndarray:
    """Give independent standard normal columns the same correlation in every pair."""
    common = z.mean(axis=1, keepdims=True)
    return np.sqrt(1 - rho) * z + (np.sqrt(1 + (z.shape[1] - 1) * rho) - np.sqrt(1 - rho)) * common
