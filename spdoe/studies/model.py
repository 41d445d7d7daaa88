"""A classifier of a study, built-in or the user's own, ready to be made afresh for each fit."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sklearn.base import clone, is_regressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from spdoe.errors import InputError
from spdoe.estimators.dissimilarity import Dissimilarity
from spdoe.estimators.registry import BUILT_IN
from spdoe.inputs.document import is_plain
from spdoe.inputs.schema import choose
from spdoe.usercode.code import Code, cause_of
from spdoe.usercode.objects import fingerprint


@dataclass(frozen=True)
class Model:
    #: A built-in's name, named code, or from Python an estimator or a function that makes one.
    maker: Any
    params: dict[str, Any]
    #: Whether it takes the table's columns as they are, with their text and gaps.
    raw: bool = False
    #: If it works on the dissimilarity representation, the parameters of that.
    dissimilarity: dict[str, Any] | None = None

    @property
    def load(self) -> Callable[[], Any] | None:
        """For a job: what loads the code that the study file names, if it names any."""
        return self.maker.load if isinstance(self.maker, Code) else None

    @property
    def built_in(self) -> bool:
        return isinstance(self.maker, str) and is_plain(self.params)

    def with_params(self, params: dict[str, Any]) -> "Model":
        return replace(self, params=self.params | params)

    def build(self, random_state: int) -> Any:
        """Return a new estimator, with every ``random_state`` in it that was left open set."""
        estimator = self._make(self.params)
        if isinstance(self.maker, str) and BUILT_IN[self.maker].standardized:
            estimator = make_pipeline(StandardScaler(), estimator)
        if self.dissimilarity is not None:
            estimator = make_pipeline(Dissimilarity(**self.dissimilarity), estimator)
        seeds = {
            name: random_state
            for name, value in _params_of(estimator).items()
            if name.rpartition("__")[2] == "random_state" and value is None
        }
        if seeds:
            estimator.set_params(**seeds)
        return estimator

    def parameter(self, name: str) -> str:
        """Return a parameter's proper spelling, refusing one that the classifier does not take."""
        named, open_ended = _arguments(self._function())
        if name in named:
            return name
        if open_ended and not isinstance(self.maker, str):
            return name
        known = self.parameter_names()
        return name if name in known else choose("parameter", name, known)

    def parameter_names(self) -> list[str]:
        named = _arguments(self._function())[0]
        with self._mistakes():
            given = {key: value for key, value in self.params.items() if key in named}
            return list(dict.fromkeys([*named, *_params_of(self._make(given))]))

    def check(self) -> Any:
        """Make the estimator, and refuse it unless it is a classifier with valid parameters."""
        with self._mistakes():
            estimator = self._make(self.params)
            outputs = ("predict", "predict_proba", "decision_function")
            regressor = hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
            if (
                regressor
                or isinstance(estimator, type)
                or not (hasattr(estimator, "fit") and any(hasattr(estimator, m) for m in outputs))
            ):
                raise InputError(
                    f"this gives {estimator!r:.60}, which is not a classifier. It must be an "
                    "object with fit, and with predict_proba, decision_function or predict."
                )
            for part in (estimator, *_params_of(estimator).values()):
                if hasattr(part, "_check_parameters"):
                    part._check_parameters()
                elif hasattr(part, "_parameter_constraints") and not isinstance(part, type):
                    part._validate_params()
        return estimator

    def counts(self, name: str, low: int) -> bool:
        """Tell whether a parameter whose range starts at ``low`` takes only whole numbers."""
        try:
            estimator = self.with_params({name: low + 0.5}).check()
        except InputError:
            return True
        owner, _, last = name.rpartition("__")
        part = _params_of(estimator).get(owner, estimator)
        if hasattr(part, "_check_parameters") or last in getattr(
            part, "_parameter_constraints", ()
        ):
            return False
        function = self._function() if name in _arguments(self._function())[0] else type(part)
        if last not in _arguments(function)[0]:
            return False
        # Code that does not check its parameters may still declare them.
        declared = inspect.signature(function).parameters[last]
        words = set(re.findall(r"\w+", str(declared.annotation)))
        return "float" not in words and (
            "int" in words or (type(declared.default) is int and low > 0)
        )

    def describe(self) -> str:
        if isinstance(self.maker, str):
            name = BUILT_IN[self.maker].description
        elif isinstance(self.maker, Code):
            name = f"{self.maker.path.name}:" if self.maker.path else ""
            name += self.maker.name
        else:
            name = getattr(self.maker, "__name__", type(self.maker).__name__)
        params = "".join(f", {key} {value!s:.30}" for key, value in self.params.items())
        if (given := self.dissimilarity) is not None:
            count = f" {given['prototypes']}" if "prototypes" in given else ""
            params += f", on {given.get('metric', 'euclidean')} distances to{count} prototypes"
        return name + params + ", on the raw table" * self.raw

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What its results depend on, as plain data."""
        params = {k: v if is_plain(v) else fingerprint(v) for k, v in self.params.items()}
        # JSON would turn the keys 1 and "1" into one, and cannot sort the two kinds together.
        params = {
            k: repr(v) if isinstance(v, dict | list | tuple) else v for k, v in params.items()
        }
        identity: dict[str, Any] = {"params": params} | ({"raw": True} if self.raw else {})
        if self.dissimilarity is not None:
            identity["dissimilarity"] = self.dissimilarity
        if isinstance(self.maker, str):
            return identity | {"class": self.maker, "version": BUILT_IN[self.maker].version}
        made_by = self.maker.identity() if isinstance(self.maker, Code) else fingerprint(self.maker)
        return identity | {"code": made_by}

    def _function(self) -> Callable[..., Any]:
        if isinstance(self.maker, str):
            return BUILT_IN[self.maker].make
        maker = self.maker.load() if isinstance(self.maker, Code) else self.maker
        if hasattr(maker, "fit") and not isinstance(maker, type):
            return lambda: clone(maker, safe=False)
        if not callable(maker):
            raise InputError(f"{maker!r:.60} is neither a class, a function nor an estimator.")
        return maker

    def _make(self, params: dict[str, Any]) -> Any:
        """Pass on what the function takes, and set the rest on the estimator that it returns."""
        function = self._function()
        named, open_ended = _arguments(function)
        passed = {k: v for k, v in params.items() if k in named or (open_ended and "__" not in k)}
        estimator = function(**passed)
        if rest := {key: value for key, value in params.items() if key not in passed}:
            # A factory may hand out the same object every time.
            estimator = clone(estimator, safe=False)
            estimator.set_params(**rest)
        return estimator

    @contextmanager
    def _mistakes(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            path = self.maker.path if isinstance(self.maker, Code) else None
            raise InputError(f"the classifier cannot be made: {cause_of(error, path)}.") from None


def selects_columns(estimator: Any) -> bool:
    """Tell whether a pipeline picks its own columns, which encoding them would upset."""
    parts = (estimator, *_params_of(estimator).values())
    return any(kind.__name__ == "ColumnTransformer" for p in parts for kind in type(p).__mro__)


def _params_of(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _arguments(function: Callable[..., Any]) -> tuple[list[str], bool]:
    """Return a function's named arguments, and whether it takes any others."""
    try:
        arguments = inspect.signature(function).parameters.values()
    except ValueError:
        return [], True
    named = [a.name for a in arguments if a.kind not in (a.VAR_KEYWORD, a.VAR_POSITIONAL)]
    return named, any(a.kind == a.VAR_KEYWORD for a in arguments)
