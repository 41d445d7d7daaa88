"""Choose the classifiers, replicates and rows of a first screening so that it runs quickly.

The times come from formulas, not from timing trial fits, so that a table always gets the same study
file. The formulas were fitted on a two-core virtual machine, and `benchmarks.starter` checks them.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import ceil
from statistics import fmean

import numpy as np

from spdoe.estimators.encoding import Encoder
from spdoe.estimators.indicators import NumberScaler, indicator_columns
from spdoe.estimators.registry import BUILT_IN
from spdoe.evaluation.sources import Tabular, encoded_width
from spdoe.execution.jobs import on_one_thread
from spdoe.inputs.dataset import FEW_OF_A_CLASS, Dataset

#: The limit on the estimated time, in seconds. It leaves room for error below a target of 90.
_BUDGET = 65.0
#: The seconds needed for start-up and the report, and for reading one cell of the table.
_FIXED_SECONDS, _SECONDS_PER_CELL = 14.0, 8e-7
_RUNS, _CORES = 17, 2
#: Sets of classifiers in order of preference, each with the numbers of replicates to try. With
#: fewer than ten replicates the intervals' coverage would be too low.
_CHOICES = (
    (("logistic", "knn", "tree", "random-forest"), (20, 15, 10)),
    (("logistic", "knn", "tree"), (20, 10)),
    (("logistic", "nb", "gradient-boosting"), (10,)),
    (("logistic", "nb", "knn"), (10,)),
    (("logistic", "fisher", "nb"), (10,)),
    (("logistic", "nb"), (10,)),
)
#: The fewest rows in a sample, and the fewest rows to expect of each class. The second has a margin
#: for chance.
_FEWEST_ROWS, _FEWEST_OF_A_CLASS = 1000, 2 * FEW_OF_A_CLASS
_PROBED_ROWS = 2000


@dataclass(frozen=True)
class Size:
    classifiers: tuple[str, ...]
    replicates: int
    sample: int | None
    seconds: float


@dataclass(frozen=True)
class _Shape:
    train: float
    test: float
    columns: int
    classes: int
    #: The iterations that logistic regression needs, which depend on how correlated the columns
    #: are.
    steps: int

    @property
    def cells(self) -> float:
        return (self.train + self.test) * self.columns

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes


#: The seconds of one fit with its predictions.
_SECONDS: dict[str, Callable[[_Shape], float]] = {
    "logistic": lambda s: (
        0.006
        + 1.5e-8 * s.cells
        + s.steps * (2e-4 + s.train * (s.outputs * 3e-8 + s.columns * (1.2e-9 + s.outputs * 3e-10)))
    ),
    "fisher": lambda s: 0.005 + 1.3e-8 * s.cells * (1 + s.columns / 500 + s.classes / 30),
    "nb": lambda s: 0.003 + s.columns * (1.5e-8 * s.train + 2e-8 * s.test * s.classes),
    "knn": lambda s: 0.006 + s.train * (s.train + s.test) * (5e-9 + 5e-11 * s.columns),
    "tree": lambda s: (
        0.008 + 8e-6 * s.train * s.columns * (s.train / 1500) ** 0.3 * (1 + s.classes / 12)
    ),
    "random-forest": lambda s: 0.16 + 6e-5 * s.train * s.columns**0.5 * (1 + s.classes / 8),
    "gradient-boosting": lambda s: (
        100 * s.outputs * (1.2e-3 + 1.6e-4 * s.columns + s.train * (1e-7 + 4e-9 * s.columns))
    ),
}


def _overhead_seconds(s: _Shape) -> float:
    """Return the seconds of the faults, the encoding, the scaling and the measures."""
    return 0.008 + 0.003 * s.classes + s.test * (1.5e-6 + 7e-7 * s.classes) + 1.2e-8 * s.cells


def affordable(source: Tabular, share: float, noise: int) -> Size:
    """Return the first choice that fits the budget or, if none does, the smallest.

    Half of the runs keep this ``share`` of the training rows, and half add ``noise`` columns.
    """
    data, splits = source.data, max(source.splitting.facts.count, 1)
    train, width = source.class_sizes().sum(), encoded_width(source)
    whole = _Shape(train, source.test_rows, width, len(data.classes), _logistic_iterations(data))

    def size(classifiers: tuple[str, ...], replicates: int, sample: int | None = None) -> Size:
        part = min((sample or np.inf) / len(data.y), 1)
        shapes = [
            replace(whole, train=part * kept * train, test=part * whole.test, columns=width + added)
            for kept, added in product((1, share), (0, noise))
        ]
        run = sum(fmean(_SECONDS[c](s) + _overhead_seconds(s) for s in shapes) for c in classifiers)
        fits = run * _RUNS * ceil(replicates / splits) * splits / _CORES
        return Size(
            classifiers, replicates, sample, _FIXED_SECONDS + _SECONDS_PER_CELL * data.X.size + fits
        )

    sizes = [size(classifiers, count) for classifiers, counts in _CHOICES for count in counts]
    sizes += [
        size(sizes[-1].classifiers, sizes[-1].replicates, rows) for rows in _sample_sizes(data)
    ]
    return next((choice for choice in sizes if choice.seconds <= _BUDGET), sizes[-1])


def _sample_sizes(data: Dataset) -> Iterator[int]:
    """Yield the round sample sizes to try, the largest first."""
    counts = np.bincount(data.y)
    rarest = counts[counts > 0].min()
    fewest = max(_FEWEST_ROWS, _FEWEST_OF_A_CLASS * len(data.y) / rarest)
    rounds = (first * 10**power for power in range(5, 1, -1) for first in (70, 50, 30, 20, 15, 10))
    yield from (rows for rows in rounds if fewest <= rows < len(data.y) - data.test_rows)


def _logistic_iterations(data: Dataset) -> int:
    """Estimate logistic regression's iterations on all the rows, from a fit to a sample of them."""
    rows = np.random.default_rng(0).permutation(len(data.y))[:_PROBED_ROWS]
    if np.ptp(data.y[rows]) == 0 or len(data.y) < _FEWEST_ROWS:
        return 30
    encoder = Encoder(list(data.categories)).fit(data.X)
    with on_one_thread(), indicator_columns(encoder.indicators()):
        X = NumberScaler().fit_transform(encoder.transform(data.X[rows]))
        with warnings.catch_warnings(action="ignore"):
            fitted = BUILT_IN["logistic"].make(max_iter=300).fit(X, data.y[rows])
    return round(fitted.n_iter_.max() * (len(data.y) / len(rows)) ** 0.1)
