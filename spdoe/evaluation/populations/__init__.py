"""The populations that ``simulate`` can name, in `screen`, `tune` and `compare` alike."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field
from scipy.special import softmax

from spdoe.errors import InputError
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.settings import Setting, Values, between, word_or_number
from spdoe.evaluation.split import Split
from spdoe.simulate.deflection import Deflection, draw_deflection, sum_of_others
from spdoe.simulate.johnson import MAX_KURTOSIS, check_moments, johnson
from spdoe.simulate.streams import Streams

#: For each Bayes rule's name, a function that returns the test rows' posteriors under that rule.
Rules = Mapping[str, Callable[[], np.ndarray]]
#: The settings of a population whose noise follows a Johnson distribution.
JOHNSON_NOISE = (
    Setting(
        "kurtosis",
        3.0,
        Annotated[float, Field(le=MAX_KURTOSIS)],
        "kurtosis of the noise (normal is 3)",
        graded=False,
    ),
    Setting("skewness", 0.0, between(-100, 100), "skewness of the noise", graded=False),
)


class Population:
    """A subclass implements `draw` and, if it knows its Bayes rule, ``posterior(X)``.

    Each run gets a copy from `under`, which holds the run's ``values`` of the `settings`.
    """

    #: The population's name in a study file, and its name in running text.
    name: str
    title: str = "simulated data"
    classes: tuple[str, ...]
    predictors: tuple[str, ...]
    #: The values of each text predictor, by the predictor's position.
    categories: Mapping[int, tuple[str, ...]] = {}
    #: Each class's share of the rows, unless the shares are equal.
    shares: tuple[float, ...] = ()
    settings: tuple[Setting, ...] = ()
    #: The faults that the population applies itself, and that its Bayes rules therefore allow for.
    #: ``values`` includes the settings of these faults.
    own_faults: tuple[str, ...] = ()
    #: Default numbers of training and test rows.
    train_rows: int = 1000
    test_rows: int = 3000
    warnings: tuple[Notice, ...] = ()
    values: Values

    def under(self, values: Values) -> Self:
        population = copy(self)
        population.values = values
        population.set_up()
        return population

    def set_up(self) -> None:
        """Derive what depends on ``values``, or refuse them by raising an `InputError`."""

    @property
    def stated(self) -> list[str]:
        """The settings whose values a report gives."""
        return [setting.name for setting in self.settings]

    def identity(self) -> str:
        """Return what the drawn rows depend on besides the settings and the random streams."""
        return self.name

    def rules(self) -> tuple[str, ...]:
        """Return the names of the Bayes rules that `sample` gives."""
        return ("bayes",) if hasattr(self, "posterior") else ()

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictors of ``rows`` rows, and each row's position in ``classes``."""
        raise NotImplementedError

    def sample(self, train_rows: int, test_rows: int, streams: Streams) -> tuple[Split, Rules]:
        """Return the rows of one replicate."""
        train, test = self.draw(train_rows, streams("train")), self.draw(test_rows, streams("test"))
        posterior: Any = getattr(self, "posterior", None)
        return Split(*train, *test, self.predictors), {"bayes": lambda: posterior(test[0])}


_U = 1.64
#: A row per class. The last three predictors carry no information.
MEANS = np.array(
    [
        [0, _U, -_U, 0, _U, _U, 0, 1, -1, 0, 0, 0],
        [-_U, 0, _U, _U, 0, _U, -1, 0, 1, 0, 0, 0],
        [_U, -_U, 0, _U, _U, 0, 1, -1, 0, 0, 0, 0],
    ]
)
#: Lower bound on each variable's log density in the undeflected rule. Deflection can move a value
#: outside the support of every class.
_LOG_DENSITY_FLOOR = -30.0
_UP_TO_NINE = Annotated[int, BeforeValidator(lambda v: 9 if v == "all" else v), Field(ge=0, le=9)]


class Garczarek(Population):
    """The population of Garczarek (2002, section 6.2): three classes and twelve predictors.

    The classes are equally likely. Deflection uses the true class means, and the Bayes rules undo
    it.
    """

    name = "garczarek"
    classes = ("G1", "G2", "G3")
    predictors = tuple(f"V{j + 1}" for j in range(MEANS.shape[1]))
    own_faults = ("deflected_rows", "dependence")
    settings = (
        *JOHNSON_NOISE,
        Setting(
            "correlation",
            0.0,
            between(-0.09, 0.999),
            "within-class correlation of all predictors",
            graded=False,
        ),
        Setting(
            "deflected_variables", 9, _UP_TO_NINE, "relevant variables deflected, of nine", False
        ),
    )

    def set_up(self) -> None:
        self._moments = self.values["skewness"], self.values["kurtosis"]
        check_moments(*self._moments)

    @property
    def stated(self) -> list[str]:
        return [setting.name for setting in JOHNSON_NOISE]

    def rules(self) -> tuple[str, ...]:
        return "bayes", "bayes-undeflected"

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows so that a smaller sample is a prefix of a larger one."""
        y = np.arange(rows) % len(MEANS)
        z = _correlate(rng.standard_normal((rows, MEANS.shape[1])), self.values["correlation"])
        return MEANS[y] + johnson(*self._moments).from_normal(z), y

    def sample(self, train_rows: int, test_rows: int, streams: Streams) -> tuple[Split, Rules]:
        X_train, y_train = self.draw(train_rows, streams("train"))
        X_test, y_test = self.draw(test_rows, streams("test"))
        deflection = draw_deflection(MEANS, self.values, streams)
        X_test = deflection.apply(X_test, y_test, streams)
        mix = sum_of_others if self.values["dependence"] == "sum-of-others" else np.asarray
        # The rules get the rows before the dependence transformation, because rounding errors would
        # prevent inverting it exactly.
        rules = {
            "bayes": partial(self.exact_posteriors, X_test, deflection),
            "bayes-undeflected": partial(self.undeflected_posteriors, X_test),
        }
        return Split(mix(X_train), y_train, mix(X_test), y_test, self.predictors), rules

    def exact_posteriors(self, X: np.ndarray, deflection: Deflection) -> np.ndarray:
        """Return the posteriors for test rows that are a mixture of plain and deflected rows."""
        with np.errstate(divide="ignore"):
            plain, deflected = np.log([1 - deflection.share, deflection.share])
        deflected -= np.log1p(-deflection.amounts).sum()
        log_densities = [
            np.logaddexp(
                plain + self._log_density(X - mean),
                deflected + self._log_density(deflection.undo(X, label) - mean),
            )
            for label, mean in enumerate(MEANS)
        ]
        return softmax(np.column_stack(log_densities), axis=1)

    def undeflected_posteriors(self, X: np.ndarray) -> np.ndarray:
        """Return the posteriors under the training population, ignoring the deflection."""
        return softmax(
            np.column_stack([self._log_density(X - m, _LOG_DENSITY_FLOOR) for m in MEANS]), axis=1
        )

    def _log_density(self, noise: np.ndarray, floor: float = -np.inf) -> np.ndarray:
        z, margins = johnson(*self._moments).to_normal(noise)
        total = margins.clip(floor).sum(axis=1)
        rho, width = self.values["correlation"], noise.shape[1]
        if rho == 0:
            return total
        # The Gaussian copula. A floored variable counts with the normal score of that floor.
        z = z.clip(-np.sqrt(-2 * floor), np.sqrt(-2 * floor))
        squares, common = np.square(z).sum(axis=1), z.sum(axis=1) ** 2 / width
        along = 1 + (width - 1) * rho
        distance = (squares - common) / (1 - rho) + common / along
        log_determinant = (width - 1) * np.log1p(-rho) + np.log(along)
        return total + (squares - distance - log_determinant) / 2


def _correlate(z: np.ndarray, rho: float) -> np.ndarray:
    """Give independent standard normal columns the same correlation in every pair."""
    common = z.mean(axis=1, keepdims=True)
    return np.sqrt(1 - rho) * z + (np.sqrt(1 + (z.shape[1] - 1) * rho) - np.sqrt(1 - rho)) * common


_DEGREES = np.array([2, 9, 29])


class ChiSquared(Population):
    """The example of Garczarek (2002, section 5.5): one predictor, chi-squared in each class."""

    name = "chi-squared"
    title = "the chi-squared example"
    classes = tuple(f"χ²({degrees})" for degrees in _DEGREES)
    predictors = ("x",)
    train_rows = test_rows = 27

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        y = np.arange(rows) % len(_DEGREES)
        return rng.chisquare(_DEGREES[y])[:, None], y

    def posterior(self, X: np.ndarray) -> np.ndarray:
        from scipy.stats import chi2

        return softmax(chi2.logpdf(X, _DEGREES), axis=1)


class Gaussian(Population):
    """Equally likely classes that are mixtures of spherical clusters, with their exact Bayes rule.

    The cluster centres are evenly spaced on a circle, and the classes alternate around it. Every
    cluster then has two neighbours of other classes at the same distance. More classes or clusters
    therefore make the boundary more complex, but barely change the Bayes error.
    """

    name = "gaussian"
    title = "simulated Gaussian clusters"
    settings = (
        Setting("classes", 3, between(2, 100, int), "number of classes", graded=False),
        Setting("predictors", 10, between(1, 10_000, int), "number of predictors", graded=False),
        Setting(
            "relevant",
            "all",
            word_or_number("all", 1, int),
            "predictors in which the classes differ",
            graded=False,
        ),
        Setting(
            "separation",
            3.0,
            between(0, 1000),
            "distance between neighbouring centres, in standard deviations",
            graded=False,
        ),
        Setting(
            "covariance_ratio",
            1.0,
            between(0.001, 1000),
            "variance of the last class over that of the first",
            graded=False,
        ),
        Setting("clusters", 1, between(1, 20, int), "clusters in each class", graded=False),
        *JOHNSON_NOISE,
    )

    def set_up(self) -> None:
        values = self.values
        count, width = values["classes"], values["predictors"]
        relevant = width if values["relevant"] == "all" else values["relevant"]
        if relevant > width:
            raise InputError(
                f"relevant is {relevant}, but there are only {width} predictors. Lower it, or "
                "write all."
            )
        check_moments(values["skewness"], values["kurtosis"])
        self.classes = tuple(str(k + 1) for k in range(count))
        self.predictors = tuple(f"x{j + 1}" for j in range(width))
        self._noise = johnson(values["skewness"], values["kurtosis"])
        self._centres = values["separation"] * _centres(count * values["clusters"], relevant)
        # The spreads have a geometric mean of 1, so that the separation keeps its meaning.
        self._spreads = values["covariance_ratio"] ** np.linspace(-0.25, 0.25, count)

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows. Runs with equally many rows get the same noise in their common predictors."""
        cluster, relevant = np.arange(rows) % len(self._centres), self._centres.shape[1]
        y = cluster % len(self.classes)
        X = self._noise.from_normal(rng.standard_normal((len(self.predictors), rows)).T)
        X[:, :relevant] = self._centres[cluster] + self._spreads[y, None] * X[:, :relevant]
        return np.ascontiguousarray(X), y

    def posterior(self, X: np.ndarray) -> np.ndarray:
        count, relevant = len(self.classes), self._centres.shape[1]
        logs = np.full((len(X), count), -np.inf)
        for cluster, centre in enumerate(self._centres):
            label, spread = cluster % count, self._spreads[cluster % count]
            margins = self._noise.to_normal((X[:, :relevant] - centre) / spread)[1]
            density = margins.sum(axis=1) - relevant * np.log(spread)
            logs[:, label] = np.logaddexp(logs[:, label], density)
        return softmax(logs, axis=1)


def _centres(count: int, width: int) -> np.ndarray:
    """Return points whose neighbours are 1 apart, in directions that involve every predictor.

    Two points, or any number in one dimension, lie on a line.
    """
    steps = np.arange(count)
    if count == 2 or width == 1:
        return np.outer(steps - steps.mean(), np.full(width, width**-0.5))
    around, across = 2 * np.pi * steps / count, np.pi * (np.arange(width) + 0.25) / width
    radius = 0.5 / np.sin(np.pi / count)
    return radius * np.sqrt(2 / width) * np.cos(around[:, None] - across)


POPULATIONS: dict[str, type[Population]] = {
    kind.name: kind for kind in (Garczarek, ChiSquared, Gaussian)
}
