"""Fit an estimator reproducibly, and share the fit between several sets of test rows.

A table's groups stay together in any cross-validation that a classifier does inside its fit.
"""

import random
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.model_selection import StratifiedKFold

from spdoe.errors import SpdoeWarning
from spdoe.estimators.base import Classifier
from spdoe.estimators.outputs import Classified, OutputKind, classify
from spdoe.evaluation.models.inspection import (
    all_parts,
    is_a,
    last_step,
    params_of,
    parts_of,
)
from spdoe.evaluation.models.libraries import BOOSTERS, Relabelled, copied
from spdoe.inputs.document import is_plain
from spdoe.remedies.base import Wrapper
from spdoe.simulate.splits import fold_numbers

#: The estimators of these packages are not changed by predicting.
_STATELESS_PREDICTORS = ("spdoe", "sklearn", "imblearn", *BOOSTERS)
#: These classifiers predict the class with the largest probability, so one call gives both.
_ARGMAX_CLASSIFIERS = (
    "lightgbm.LGBMClassifier",
    "xgboost.XGBClassifier",
    "sklearn.LogisticRegression",
    "sklearn.DecisionTreeClassifier",
    "sklearn.RandomForestClassifier",
    "sklearn.ExtraTreesClassifier",
    "sklearn.HistGradientBoostingClassifier",
)
#: The states of numpy's and Python's global generators, which a user's estimator may draw from.
RandomStates = tuple[Any, Any]


@dataclass(frozen=True)
class Fit:
    estimator: Any
    #: The distinct training labels, sorted.
    trained: np.ndarray
    #: scikit-learn's configuration, and the states of the global generators after the fit.
    config: Mapping[str, Any]
    states: RandomStates
    warned: list[Warning | str] = field(default_factory=list)

    def classify(self, X: Any, labels: np.ndarray) -> Classified:
        with self.in_force():
            return classify(self.estimator, X, self.trained, labels, by_largest=self._by_largest)

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Restore the configuration and, for a user's own code, the generators of the fit."""
        states = nullcontext() if self._is_of_libraries else _random_states(self.states)
        with states, config_context(**self.config):
            yield

    @cached_property
    def _is_of_libraries(self) -> bool:
        return is_of_libraries(_unwrapped(self.estimator))

    @cached_property
    def _by_largest(self) -> bool:
        for layer in _layers(self.estimator):
            if isinstance(layer, Wrapper) and (
                layer.changes_decisions or layer.changes_probabilities
            ):
                return not layer.changes_decisions
        return _assigns_by_largest(layer)

    @cached_property
    def _parts(self) -> list[Any]:
        return list(parts_of(_unwrapped(self.estimator)).values())

    @cached_property
    def chosen(self) -> dict[str, Any]:
        """The parameters that a built-in classifier, or a search, chose by itself."""
        final = last_step(_unwrapped(self.estimator))
        chosen = final.chosen_parameters() if isinstance(final, Classifier) else {}
        for part in self._parts:
            chosen |= getattr(part, "__dict__", {}).get("best_params_") or {}
        numbers = {k: v.item() if isinstance(v, np.generic) else v for k, v in chosen.items()}
        return {k: v if is_plain(v) else f"{v!r:.60}" for k, v in numbers.items()}

    @cached_property
    def _is_stateless(self) -> bool:
        frozen = (all_parts(part) for part in self._parts if is_a(part, "FrozenEstimator"))
        packages = {type(p).__module__.partition(".")[0] for p in chain(self._parts, *frozen)}
        return packages <= set(_STATELESS_PREDICTORS)

    def for_one_use(self, seed: int | None = None) -> "Fit | None":
        """Return a fit whose use cannot alter this one, or None if copying fails."""
        if self._is_stateless:
            return self
        try:
            return replace(self, estimator=copied(self.estimator, seed))
        except Exception:
            return None


def output_of(estimator: Any) -> OutputKind:
    if any(isinstance(e, Wrapper) and e.changes_probabilities for e in _layers(estimator)):
        return "probabilities"
    if isinstance(final := last_step(_unwrapped(estimator)), Classifier):
        return "probabilities" if final.gives_probabilities else "scores"
    # A StackingClassifier may have no prediction methods until it is fitted.
    if hasattr(estimator, "predict_proba") or (
        not hasattr(estimator, "predict") and is_a(final, "StackingClassifier")
    ):
        return "probabilities"
    return "scores" if hasattr(estimator, "decision_function") else "labels"


def is_of_libraries(estimator: Any) -> bool:
    """Tell whether a model runs nothing but the code of libraries that treat each row by itself."""
    packages = {"sklearn", "imblearn", *BOOSTERS}
    return all(
        type(part).__module__.startswith("spdoe.estimators")
        or (
            type(part).__module__.partition(".")[0] in packages
            and not is_a(part, "FunctionTransformer")
        )
        for part in all_parts(estimator)
    )


def _assigns_by_largest(estimator: Any) -> bool:
    """Match exact classes only, since a subclass may have its own decision rule."""
    name = f"{type(estimator).__module__.partition('.')[0]}.{type(estimator).__name__}"
    if name in ("sklearn.Pipeline", "imblearn.Pipeline"):
        return _assigns_by_largest(estimator.steps[-1][1])
    return (
        name in _ARGMAX_CLASSIFIERS or getattr(type(estimator), "predict", 0) is Classifier.predict
    )


def _layers(estimator: Any) -> Iterator[Any]:
    """Yield an estimator and, as far as that is one of spdoe's wrappers, those inside it."""
    yield estimator
    if isinstance(estimator, Relabelled):
        yield from _layers(estimator.inner)
    elif isinstance(estimator, Wrapper) and hasattr(estimator, "estimator_"):
        yield from _layers(estimator.estimator_)
    elif is_a(estimator, "FrozenEstimator") and isinstance(estimator.estimator, Wrapper):
        yield from _layers(estimator.estimator)


def _unwrapped(estimator: Any) -> Any:
    return list(_layers(estimator))[-1]


#: A key for the training rows, and a name for one thing that is learnt from them.
FitKey = tuple[Hashable, Hashable]
#: A per-process cache of what has been learnt from the most recent training rows.
_learnt: dict[Hashable, dict[Hashable, Any]] = {}


def learnt_from(rows: Hashable) -> dict[Hashable, Any]:
    """Return the cache for these training rows, and discard the cache for any others."""
    if rows not in _learnt:
        _learnt.clear()
    return _learnt.setdefault(rows, {})


def shared_fit(
    key: FitKey | None,
    train: Callable[[], Any],
    y: np.ndarray,
    config: Mapping[str, Any],
    seed: int,
) -> Fit:
    """Call ``train``, unless this process has just made the fit that has this key."""
    cache, name = (learnt_from(key[0]), key[1]) if key else ({}, "")
    if (fit := cache.get(name)) is None:
        with seeded(seed), config_context(**config), warnings.catch_warnings(record=True) as caught:
            estimator = train()
            fit = Fit(estimator, np.unique(y), config, _states(), [w.message for w in caught])
    # Repeat the warnings of a cached fit, so that a record does not depend on which run came first.
    for message in fit.warned:
        warnings.warn(message, stacklevel=1)
    if (copy := key and fit.for_one_use()) is not None:
        cache[name] = fit
    return copy or fit


def seeded_states(seed: int) -> RandomStates:
    return np.random.RandomState(seed).get_state(), random.Random(seed).getstate()


def seeded(seed: int) -> Any:
    """Seed the global generators within a ``with`` block, and then restore them."""
    return _random_states(seeded_states(seed))


def _states() -> RandomStates:
    return np.random.get_state(), random.getstate()  # noqa: NPY002


@contextmanager
def _random_states(states: RandomStates) -> Iterator[None]:
    def adopt(wanted: RandomStates) -> None:
        np.random.set_state(wanted[0])  # noqa: NPY002
        random.setstate(wanted[1])

    before = _states()
    adopt(states)
    try:
        yield
    finally:
        adopt(before)


_DEFAULT_FOLDS = 5


def validates_itself(estimator: Any) -> bool:
    """Tell whether groups can change how an estimator is fitted."""
    return any(
        _takes_folds(part) or (isinstance(part, Classifier) and part.open_parameters())
        for part in parts_of(estimator).values()
    )


def keep_groups_together(estimator: Any, groups: np.ndarray, seed: int, in_time: bool) -> None:
    """With ``in_time`` the groups are periods, in order."""
    for part in parts_of(estimator).values():
        if _takes_folds(part):
            # Only a search can do without predictions for its earliest rows.
            order = "" if not in_time else "forward" if is_a(part, "BaseSearchCV") else "blocks"
            part.set_params(cv=_GroupFolds(part.cv, groups, seed, order))


def _takes_folds(part: Any) -> bool:
    if "cv" not in params_of(part):
        return False
    allowed = getattr(part, "_parameter_constraints", {}).get("cv", ["cv_object"])
    folds = part.cv is None or isinstance(part.cv, int) or hasattr(part.cv, "split")
    return folds and any(isinstance(kind, str) and kind == "cv_object" for kind in allowed)


@dataclass(frozen=True, eq=False)
class _GroupFolds:
    """Folds of whole groups, in place of a number of folds or of a splitter that splits groups."""

    cv: Any
    groups: np.ndarray
    seed: int
    #: For periods: whether each fold learns only from the past, or from all other periods.
    order: str = ""

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if hasattr(self.cv, "split"):
            return self.cv.get_n_splits(X, y, self.groups)
        return min(self.cv or _DEFAULT_FOLDS, len(np.unique(self.groups)))

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        has_splitter, count = hasattr(self.cv, "split"), self.get_n_splits(X, y)
        if len(y) != len(self.groups):
            warnings.warn(
                "The classifier's inner cross-validation gets only some of the training rows, so "
                "it cannot keep the groups together.",
                SpdoeWarning,
                stacklevel=2,
            )
            return iter((self.cv if has_splitter else StratifiedKFold(count)).split(X, y))
        if has_splitter:
            # A splitter that ignores groups would warn about them.
            with warnings.catch_warnings(action="ignore"):
                splits = list(self.cv.split(X, y, self.groups))
            # A cut in time falls within a period, on either side of the test rows.
            shared = (np.intersect1d(self.groups[a], self.groups[b]) for a, b in splits)
            if max(map(len, shared)) <= (2 if self.order else 0):
                return iter(splits)
        return self._folds(np.unique(y, return_inverse=True)[1], count)

    def _folds(self, y: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        units = np.unique(self.groups, return_inverse=True)[1]
        periods = units * (count + 1) // (units.max() + 1)
        if (
            self.order == "forward"
            and periods.max() == count
            and len(set(y[periods == 0])) > y.max()
        ):
            for period in range(1, count + 1):
                yield np.flatnonzero(periods < period), np.flatnonzero(periods == period)
            return
        # A splitter may ask for more splits than there are groups. The folds then repeat.
        folds, rng = max(min(count, units.max() + 1), 2), np.random.default_rng(self.seed)
        numbers = units * folds // (units.max() + 1)
        numbers = numbers if self.order else fold_numbers(y, self.groups, folds, rng)
        for fold in np.arange(count) % folds:
            yield np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold)
