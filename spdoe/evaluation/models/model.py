"""A classifier of a study, built-in or the user's own, ready to be made afresh for each fit."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from textwrap import shorten
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import is_regressor
from sklearn.pipeline import make_pipeline

from spdoe.errors import InputError
from spdoe.estimators.base import groups_of_training_rows
from spdoe.estimators.dissimilarity import Dissimilarity
from spdoe.estimators.indicators import NumberScaler, indicator_columns
from spdoe.estimators.outputs import copy_of
from spdoe.estimators.registry import BUILT_IN, BuiltIn
from spdoe.evaluation.models import libraries
from spdoe.evaluation.models.fitting import Fit, FitKey, keep_groups_together, shared_fit
from spdoe.evaluation.models.inputs import (
    AsTable,
    Encoded,
    InputForm,
    Inputs,
    select_by_clean_types,
    wants_the_table,
)
from spdoe.evaluation.models.inspection import (
    all_parts,
    arguments_of,
    first_step,
    from_library,
    is_a,
    is_fitted,
    last_step,
    params_of,
    parts_of,
)
from spdoe.evaluation.models.libraries import BOOSTERS, refuses_fractions
from spdoe.inputs.document import is_plain
from spdoe.inputs.schema import choose
from spdoe.usercode.code import Code, cause_of
from spdoe.usercode.objects import fingerprint

OUTPUTS = ("predict_proba", "decision_function", "predict")
#: Raise this when a user's model is fitted or called in another way, so that it is fitted again.
_VERSION = 2
#: scikit-learn's settings that can change a result, with their defaults.
_DEFAULT_CONFIG = {
    "transform_output": "default",
    "enable_metadata_routing": False,
    "assume_finite": False,
    "array_api_dispatch": False,
}


def config_identity(config: Mapping[str, Any]) -> dict[str, Any]:
    changed = {
        key: config[key] for key, default in _DEFAULT_CONFIG.items() if config[key] != default
    }
    return {"config": changed} if changed else {}


class Maker:
    """The source of a classifier. Its variants in a study share one maker and its digests."""

    def __init__(self, source: Any) -> None:
        #: The name of a built-in classifier, code that a study file names, or (from Python) an
        #: estimator or a function that returns one.
        self.source = source
        self._digests: list[tuple[Any, str]] = []

    @cached_property
    def identity(self) -> dict[str, Any]:
        source = self.source
        if isinstance(source, str):
            return {"class": source, "version": BUILT_IN[source].version}
        code = source.identity() if isinstance(source, Code) else fingerprint(source)
        return {"code": code, "version": _VERSION}

    def digest(self, parameter: Any) -> str:
        """Return the digest of a parameter's value that is a Python object."""
        if not any(known is parameter for known, _ in self._digests):
            self._digests.append((parameter, fingerprint(parameter)))
        return next(digest for known, digest in self._digests if known is parameter)

    @property
    def name(self) -> str:
        source = self.source
        if isinstance(source, str):
            return BUILT_IN[source].description
        if isinstance(source, Code):
            return source.describe()
        return getattr(source, "__name__", type(source).__name__)

    def given(self) -> Any:
        return self.source.load() if isinstance(self.source, Code) else self.source

    def function(self) -> Callable[..., Any]:
        if isinstance(self.source, str):
            return BUILT_IN[self.source].make
        source = self.given()
        if hasattr(source, "fit") and not isinstance(source, type):
            return lambda: libraries.fresh_copy(source)
        if not callable(source):
            raise InputError(f"{source!r:.60} is neither a class, a function nor an estimator.")
        return source


@dataclass(frozen=True)
class Model:
    maker: Maker
    params: dict[str, Any]
    inputs: InputForm = field(default_factory=Encoded)
    #: The parameters of the dissimilarity representation, if the classifier uses it.
    dissimilarity: dict[str, Any] | None = None
    #: scikit-learn's global configuration, which is applied in whichever process makes the fit.
    config: Mapping[str, Any] = field(default_factory=lambda: _DEFAULT_CONFIG)
    #: What else its results depend on, such as a frozen part or the table's groups.
    context: dict[str, Any] = field(default_factory=dict)
    #: In a table of bags, how the memberships of a bag's rows are combined.
    pooling: str = ""
    #: The key ``raw``, if the study sets it.
    wants_raw: bool | None = None

    @property
    def raw(self) -> bool:
        return isinstance(self.inputs, AsTable)

    @property
    def in_time(self) -> bool:
        """Whether the groups of its training rows are periods."""
        return self.context.get("groups") == "periods"

    @property
    def built_in(self) -> BuiltIn | None:
        return BUILT_IN[self.maker.source] if isinstance(self.maker.source, str) else None

    @property
    def load(self) -> Callable[[], Any] | None:
        """The function that loads the code named in the study file, or None if there is none."""
        return self.maker.source.load if isinstance(self.maker.source, Code) else None

    def takes_the_table(self, estimator: Any, has_categories: bool) -> bool:
        if self.wants_raw is not None or self.built_in:
            return bool(self.wants_raw)
        return wants_the_table(estimator, has_categories)

    def tried_on(self, y: np.ndarray, rows: Any, positions: np.ndarray) -> np.ndarray:
        """Fit to some rows of the raw table, and return the memberships of the same rows."""
        y, labels = y[positions], np.unique(y)
        raw = replace(self.under_this_config(), inputs=AsTable())
        return raw.fit(Inputs(rows, rows), y, None, 0, None).classify(rows, labels).probabilities

    def with_params(self, params: dict[str, Any]) -> "Model":
        return replace(self, params=self.params | params)

    def with_balanced_classes(self) -> "Model | None":
        """Return the model with its ``class_weight`` set, if it has such a parameter."""
        parts = parts_of(estimator := self._make(self.params))
        prefix, last = next(pair for pair in parts.items() if pair[1] is last_step(estimator))
        if "class_weight" in params_of(last) or from_library(last, *libraries.BOOSTERS):
            return self.with_params({f"{prefix}class_weight": "balanced"})
        return None

    def under_this_config(self) -> "Model":
        """Adopt scikit-learn's current configuration, unless the classifier is built in."""
        return self if self.built_in else replace(self, config=get_config())

    def fit(
        self,
        inputs: Inputs,
        y: np.ndarray,
        groups: np.ndarray | None,
        seed: int,
        key: FitKey | None,
    ) -> Fit:
        """Fit a new estimator, or reuse the fit that this process has cached under ``key``."""

        y, groups = inputs.for_each_row(y), None if groups is None else inputs.for_each_row(groups)

        def train() -> Any:
            with about_the_rows(inputs, groups, self.in_time):
                return fitted_to(self.build(seed, groups), copy_of(inputs.train), y)

        return shared_fit(key, train, y, self.config, seed)

    def build(self, seed: int, groups: np.ndarray | None = None) -> Any:
        """Return a new estimator that accepts any labels, uses one thread and is reproducible."""
        estimator = self._make(self.params)
        if self.built_in and self.built_in.standardized:
            estimator = make_pipeline(NumberScaler(), estimator)
        if self.dissimilarity is not None and not self.pooling:
            estimator = make_pipeline(Dissimilarity(**self.dissimilarity), estimator)
        libraries.make_repeatable(estimator, seed)
        if self.raw and from_library(reader := first_step(estimator), "xgboost"):
            reader.set_params(enable_categorical=True)
        if isinstance(self.inputs, AsTable) and self.inputs.table.frame is not None:
            first_row = self.inputs.table.rows(np.arange(len(self.inputs.table.frame))[:1])
            clean = replace(self.inputs.form, container="pandas")(first_row)
            select_by_clean_types(estimator, clean)
        if groups is not None:
            keep_groups_together(estimator, groups, seed, self.in_time)
        return libraries.with_any_labels(estimator)

    def parameter(self, name: str) -> str:
        """Return a parameter's proper spelling, refusing one that the classifier does not take."""
        named, open_ended = arguments_of(self.maker.function())
        if name in named or (open_ended and not self.built_in):
            return name
        known = self.parameter_names()
        if name in known:
            return name
        # A booster also takes parameters that it does not list until they are set.
        part = parts_of(self._bare()).get("".join(name.rpartition("__")[:2]))
        if from_library(part, *libraries.BOOSTERS):
            named, open_ended = arguments_of(type(part))
            if open_ended or name.rpartition("__")[2] in (*named, "class_weight"):
                return name
        return choose("parameter", name, known)

    def parameter_names(self) -> list[str]:
        named = arguments_of(self.maker.function())[0]
        return list(dict.fromkeys([*named, *params_of(self._bare())]))

    def deprecated_parameters(self) -> set[str]:
        """Return the parameters that scikit-learn has marked with the value "deprecated"."""
        params = params_of(self._bare()).items()
        return {name for name, value in params if isinstance(value, str) and value == "deprecated"}

    @property
    def is_an_object(self) -> bool:
        """Whether the user gave an estimator, and not a class or function that makes one."""
        return hasattr(given := self.maker.given(), "fit") and not isinstance(given, type)

    def as_given(self) -> Any:
        """Return the user's estimator itself, or what their function returns, and not a copy."""
        with self._as_input_errors():
            return self.maker.given() if self.is_an_object else self.maker.given()()

    def check(self) -> Any:
        """Make the estimator, and refuse it unless it is a classifier with valid parameters."""
        with self._as_input_errors():
            estimator = self._make(self.params)
            require_classifier(estimator, "fit")
            for part in (estimator, *params_of(estimator).values()):
                if hasattr(part, "_check_parameters"):
                    part._check_parameters()
                elif hasattr(part, "_parameter_constraints") and not isinstance(part, type):
                    part._validate_params()
        return estimator

    def describe(self) -> str:
        text = self.maker.name + "".join(f", {k} {v!s:.30}" for k, v in self.params.items())
        if (given := self.dissimilarity) is not None:
            count = f" {given['prototypes']}" if "prototypes" in given else ""
            text += f", on {given.get('metric', 'euclidean')} distances to{count} prototypes"
        elif self.pooling:
            text += f", pooled by the {self.pooling}"
        return f"{text}, on the raw table" if self.raw else text

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What the model's results depend on, as plain data."""
        params = {k: v if is_plain(v) else self.maker.digest(v) for k, v in self.params.items()}
        # Use repr for containers: JSON would merge the keys 1 and "1", and cannot sort mixed keys.
        params = {
            k: repr(v) if isinstance(v, dict | list | tuple) else v for k, v in params.items()
        }
        identity: dict[str, Any] = {"params": params}
        if isinstance(self.inputs, AsTable):
            identity["raw"] = self.inputs.key
        if self.dissimilarity is not None:
            identity["dissimilarity"] = self.dissimilarity
        if self.pooling:
            identity["pooling"] = self.pooling
        return identity | self.maker.identity | config_identity(self.config) | self.context

    def _bare(self) -> Any:
        """Make the estimator with only those parameters that its class or function names."""
        named = arguments_of(self.maker.function())[0]
        with self._as_input_errors():
            return self._make({key: value for key, value in self.params.items() if key in named})

    def _make(self, params: dict[str, Any]) -> Any:
        """Make the estimator. Parameters that its factory does not take are set afterwards."""
        function = self.maker.function()
        named, open_ended = arguments_of(function)
        passed = {k: v for k, v in params.items() if k in named or (open_ended and "__" not in k)}
        estimator = function(**passed)
        rest = {key: value for key, value in params.items() if key not in passed}
        made_here = self.built_in or hasattr(self.maker.given(), "fit")
        # A factory may hand out the same object every time, or one that the user has fitted.
        if rest or (not made_here and any(map(is_fitted, parts_of(estimator).values()))):
            estimator = libraries.fresh_copy(estimator)
        if rest:
            estimator.set_params(**libraries.in_own_words(estimator, rest))
        return estimator

    @contextmanager
    def _as_input_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            path = self.maker.source.path if isinstance(self.maker.source, Code) else None
            raise InputError(f"the classifier cannot be made: {cause_of(error, path)}.") from None


@contextmanager
def about_the_rows(inputs: Inputs, groups: np.ndarray | None, in_time: bool) -> Iterator[None]:
    """Make the groups and indicator columns known to built-in classifiers, even wrapped ones."""
    with groups_of_training_rows(groups, in_time), indicator_columns(inputs.indicators):
        yield


def fitted_to(estimator: Any, X: Any, y: np.ndarray) -> Any:
    if not isinstance(estimator, libraries.Relabelled):
        libraries.respell_labels(estimator, np.unique(y), np.unique(y).tolist())
    estimator.fit(X, y)
    if "catboost" in sys.modules:
        libraries.limit_catboost(all_parts(estimator))
    return estimator


def require_classifier(estimator: Any, *methods: str) -> None:
    """Refuse an object unless it is a classifier and also has these ``methods``."""
    regressor = hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
    # A StackingClassifier may have no prediction methods until it is fitted.
    stack = is_a(last_step(estimator), "StackingClassifier")
    has_methods = all(hasattr(estimator, m) for m in methods) and (
        stack or any(hasattr(estimator, m) for m in OUTPUTS)
    )
    if regressor or isinstance(estimator, type) or not has_methods:
        needs = "".join(f"with {method}, and " for method in methods)
        raise InputError(
            f"this gives {shorten(repr(estimator), 70, placeholder=' …')}, which is not a "
            f"classifier. It must be an object {needs}with predict_proba, decision_function or "
            "predict."
        )


def takes_whole_numbers(model: Model, name: str, low: int) -> bool:
    """Set the parameter to a fraction just above ``low``, and ask the part that receives it."""
    probe = low + 0.4375
    try:
        estimator = model.with_params({name: probe}).check()
    except InputError:
        return True
    parts = parts_of(estimator)
    places = [k for k, v in params_of(estimator).items() if isinstance(v, float) and v == probe]
    prefix, mark, last = (places[0] if places else name).rpartition("__")
    part = parts.get(prefix + mark, estimator)
    if places and from_library(part, *BOOSTERS):
        return refuses_fractions(part, last, low)
    if hasattr(part, "_check_parameters") or last in getattr(part, "_parameter_constraints", ()):
        return False
    # Code that does not check its parameters may still declare them, perhaps in a base class.
    owners: list[tuple[Any, str]] = [(model.maker.function(), name)]
    owners += [(kind, last) for kind in type(part).__mro__[:-1]]
    for function, argument in owners:
        if argument in arguments_of(function)[0]:
            declared = inspect.signature(function).parameters[argument]
            words = set(re.findall(r"\w+", str(declared.annotation)))
            is_integer = "int" in words or (type(declared.default) is int and low > 0)
            return is_integer and "float" not in words
    # The parameter is passed through **kwargs, so the whole-number ends of its range are the only
    # clue.
    return low > 0
