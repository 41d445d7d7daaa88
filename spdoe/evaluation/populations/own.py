"""A population that the user wrote: a function that returns an object with ``draw(rows, rng)``."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from spdoe.errors import FitError, InputError
from spdoe.evaluation.models.fitting import seeded
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.populations import Population, Rules
from spdoe.evaluation.settings import Setting
from spdoe.evaluation.split import Split
from spdoe.inputs.document import is_plain
from spdoe.inputs.labels import MAX_CLASSES, in_order
from spdoe.inputs.table.cells import as_cell, as_text, truncate_list
from spdoe.membership.arrays import are_probabilities
from spdoe.simulate.streams import Streams
from spdoe.usercode.code import UserFunction

#: Placeholder for an argument that has no default, or one that a study file cannot express.
UNSET = "not set"
#: Number of rows in the trial draw. A prime exposes a function that rounds the count to a multiple
#: of the number of classes.
_TRIED_ROWS = 5003
#: A posterior is reported as miscalibrated if its calibration error is at least ``_GAP`` and is
#: significant at ``_LEVEL``.
_GAP, _LEVEL = 0.02, 1e-5


class OwnPopulation(Population):
    def __init__(self, function: UserFunction) -> None:
        self._function, self.name = function, function.describe()
        self.title = f"data simulated by {self.name}"
        self.settings = tuple(_settings(function.load(), self.name))

    def identity(self) -> str:
        return f"own {self._function.identity}"

    def rules(self) -> tuple[str, ...]:
        return self._rules

    def set_up(self) -> None:
        """Find the classes and predictors from a trial draw, and check that draw."""
        try:
            self._examine()
        except FitError as error:
            raise InputError(str(error)) from None

    def _examine(self) -> None:
        population, trial = self._make(), Streams(0, 0)
        self._rules = ("bayes",) if getattr(population, "posterior", None) is not None else ()
        X, table, labels = self._drawn(population, _TRIED_ROWS, trial("rows"))
        listed = (
            [_text(label) for label in population.classes] if _lists_classes(population) else []
        )
        #: The class labels, in the order of the posterior's columns.
        self._columns = listed or [_text(label) for label in np.unique(labels).tolist()]
        self.classes, self.predictors = in_order(self._columns), tuple(map(str, table.columns))
        if not 2 <= len(self.classes) <= MAX_CLASSES:
            raise self._error(
                f"must draw from 2 to {MAX_CLASSES:,} classes, but its y has "
                f"{len(self.classes):,} different values."
            )
        self.categories = {j: () for j, kind in enumerate(table.dtypes) if kind.kind not in "biuf"}
        numbers, self.categories = self._encoded(table, self.categories)
        y = self._positions(labels)
        self.shares = tuple((np.bincount(y, minlength=len(self.classes)) / len(y)).tolist())
        again, other = (self._drawn(self._make(), len(y), trial(s)) for s in ("rows", "others"))
        if not (table.equals(again[1]) and np.array_equal(labels, again[2])):
            raise self._error(
                "draws other rows each time, even from the same rng. Take every random number of "
                "draw from rng, and give any other generator a fixed seed."
            )
        if table.equals(other[1]) and np.array_equal(labels, other[2]) and np.ptp(numbers) != 0:
            raise self._error(
                "draws the same rows whatever its rng, so the test rows would repeat the training "
                "rows. Take every random number of draw from rng."
            )
        self.warnings = (
            tuple(self._doubts(self._posterior(population, X), y)) if self._rules else ()
        )

    def sample(self, train_rows: int, test_rows: int, streams: Streams) -> tuple[Split, Rules]:
        population = self._make()
        _, train, y_train = self._drawn(population, train_rows, streams("train"))
        X, test, y_test = self._drawn(population, test_rows, streams("test"))
        X_train, categories = self._encoded(train, self.categories)
        X_test, categories = self._encoded(test, categories)
        # Shuffle, since ``train_size`` keeps the first rows and the user's rows may be ordered.
        order = streams("order").permutation(train_rows)
        sides = X_train[order], self._positions(y_train)[order], X_test, self._positions(y_test)
        return Split(*sides, self.predictors, categories), {
            "bayes": partial(self._posterior, population, X)
        }

    def _make(self) -> Any:
        given = {name: value for name, value in self.values.items() if value != UNSET}
        function = self._function.load()
        if {"rows", "rng"} <= self.values.keys():
            raise self._error("must return an object with the method draw(rows, rng), not be it.")
        try:
            inspect.signature(function).bind(**given)
        except TypeError as error:
            raise self._error(f"is {error}. Set it under fixed, or make it a factor.") from None
        population = self._call("", partial(function, **given), 0)
        if not callable(getattr(population, "draw", None)):
            raise self._error(
                f"must return an object with the method draw(rows, rng), not {population!r:.60}."
            )
        return population

    def _call(self, method: str, work: Callable[[], Any], seed: int) -> Any:
        """Call the user's code with numpy's and Python's global generators seeded."""
        try:
            with seeded(seed):
                return work()
        except Exception as error:
            where = f", in {method}" if method else ""
            raise self._error(f"raised {self._function.cause(error)}{where}.") from None

    def _drawn(
        self, made: Any, rows: int, rng: np.random.Generator
    ) -> tuple[Any, pd.DataFrame, np.ndarray]:
        """Return X as it was drawn, X as a DataFrame, and the labels."""
        seed = int(rng.spawn(1)[0].integers(2**31))
        drawn = self._call("draw", partial(made.draw, rows, rng), seed)
        if not (isinstance(drawn, tuple | list) and len(drawn) == 2):
            raise self._error(f"must return (X, y) from draw, not {type(drawn).__name__}.")
        X, labels = drawn[0], np.asarray(drawn[1])
        if np.ndim(X) not in (1, 2) or len(X) != rows or labels.shape != (rows,) or not np.size(X):
            raise self._error(
                f"was asked to draw {rows:,} rows, but X has the shape {np.shape(X)} and y has "
                f"{labels.shape}. Return that many rows, and one label for each."
            )
        if pd.isna(labels).any():
            raise self._error("drew a missing label. Give every row a class.")
        table = pd.DataFrame(X).infer_objects()
        if not isinstance(X, pd.DataFrame):
            table.columns = [f"x{j + 1}" for j in range(table.shape[1])]
        return X, table, labels.astype(str) if labels.dtype == object else labels

    def _encoded(self, table: pd.DataFrame, known: Any) -> tuple[np.ndarray, Any]:
        """Return the table as numbers, and the ``known`` categories extended by any new values."""
        if tuple(map(str, table.columns)) != self.predictors or not table.columns.is_unique:
            raise self._error("must draw the same columns every time, each with its own name.")
        X, categories = np.empty(table.shape), dict(known)
        for j, (_, column) in enumerate(table.items()):
            if j in categories:
                texts = column.astype(object).map(_text, na_action="ignore")
                categories[j] = tuple(dict.fromkeys([*known[j], *in_order(texts.dropna())]))
                column = texts.map({text: code for code, text in enumerate(categories[j])})
            X[:, j] = column.to_numpy(float, na_value=np.nan)
        if np.isinf(X).any():
            raise self._error("drew an infinite value. Keep X finite; NaN stands for a gap.")
        return X, categories

    def _positions(self, labels: np.ndarray) -> np.ndarray:
        distinct, codes = np.unique(labels, return_inverse=True)
        texts = [_text(label) for label in distinct.tolist()]
        if new := [text for text in texts if text not in self.classes]:
            raise self._error(
                f"drew the label {truncate_list(new)} beside {truncate_list(self.classes)}. List "
                "every label in the object's attribute `classes`."
            )
        return np.array([self.classes.index(text) for text in texts])[codes]

    def _posterior(self, made: Any, X: Any) -> np.ndarray:
        given = self._call("posterior", partial(made.posterior, X), 0)
        columns = self._columns
        if isinstance(given, pd.DataFrame) and set(map(_text, given.columns)) == set(columns):
            columns = list(map(_text, given.columns))
        values = self._call("posterior", partial(np.asarray, given, dtype=float), 0)
        if len(columns) == 2 and values.size == len(X):
            values = np.column_stack([1 - values.ravel(), values.ravel()])
        if values.shape != (len(X), len(columns)):
            raise self._error(
                f"must return a posterior with a row for each of {len(X):,} rows and a column for "
                f"each of the classes {truncate_list(columns)}, not of the shape {values.shape}."
            )
        if not (np.isfinite(values).all() and are_probabilities(values).all()):
            raise self._error("must return a posterior whose rows are probabilities with sum 1.")
        return values[:, [columns.index(label) for label in self.classes]]

    def _doubts(self, posterior: np.ndarray, y: np.ndarray) -> Iterator[Notice]:
        gap, p = max(_miscalibration(posterior[:, k], y == k) for k in range(len(self.classes)))
        if gap >= _GAP and p * len(self.classes) < _LEVEL:
            given = truncate_list(f"{k} {v}" for k, v in self.values.items() if v != UNSET)
            yield Notice(
                "miscalibrated",
                f"The posterior of {self.name} is not calibrated on its own draws.",
                f"On {len(y):,} rows{f' with {given}' if given else ''}, a class's probability is "
                f"on average {gap:.2f} away from its observed share. It is then not the Bayes "
                "rule, and rCR, rAc and rAS mislead. Check the class shares that it assumes, and "
                f"that its columns are in the order {truncate_list(self._columns)}.",
            )

    def _error(self, message: str) -> FitError:
        return FitError(f"The population {self.name} {message}")


def _lists_classes(made: Any) -> bool:
    """Tell whether an object's ``classes`` are labels, and not a number of classes."""
    return np.ndim(getattr(made, "classes", 0)) == 1


def _text(label: Any) -> str:
    return as_text(as_cell(label))


def _settings(function: Callable[..., Any], name: str) -> Iterator[Setting]:
    for argument in inspect.signature(function).parameters.values():
        if argument.kind in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY):
            default = argument.default if is_plain(argument.default) else UNSET
            # Declare float arguments as such. Otherwise, if their levels are whole numbers, a plan
            # would round the values between them.
            is_float = isinstance(default, float) or argument.annotation in (float, "float")
            description = f"an argument of {name}"
            yield Setting(
                argument.name, default, float if is_float else Any, description, graded=False
            )


def _miscalibration(probabilities: np.ndarray, outcomes: np.ndarray) -> tuple[float, float]:
    """Return the mean gap over ten bins, and the p value of Hosmer and Lemeshow's statistic."""
    bins = (probabilities * 10).astype(int).clip(0, 9)
    excess = np.bincount(bins, outcomes - probabilities)
    # The added 1 keeps a single surprise in a nearly certain bin from counting for much.
    statistic = (excess**2 / (1 + np.bincount(bins, probabilities * (1 - probabilities)))).sum()
    return float(abs(excess).sum() / len(bins)), float(chdtrc(len(np.unique(bins)), statistic))
