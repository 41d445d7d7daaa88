"""A remedy that the user wrote."""

import inspect
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spdoe.errors import FitError, InputError
from spdoe.estimators.outputs import Classified, copy_of
from spdoe.evaluation.learner import Learner
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.fitting import Fit, shared_fit
from spdoe.evaluation.models.inspection import is_fitted
from spdoe.evaluation.models.libraries import Relabelled, copied, make_repeatable, with_any_labels
from spdoe.evaluation.models.model import about_the_rows, fitted_to
from spdoe.evaluation.remedies import Remedy
from spdoe.evaluation.remedies.inner import frozen
from spdoe.usercode.code import UserFunction

#: The user's function is passed whichever of these arguments it declares.
ARGUMENTS = ("model", "X", "y", "X_test", "rng")


def own_remedy(function: UserFunction) -> Remedy:
    arguments = inspect.signature(function.load()).parameters.values()
    wanted = [a.name for a in arguments if a.name in ARGUMENTS]
    required = (
        a
        for a in arguments
        if a.default is a.empty and a.kind not in (a.VAR_KEYWORD, a.VAR_POSITIONAL)
    )
    if unsupported := [a.name for a in required if a.name not in ARGUMENTS]:
        raise InputError(
            f"{function.describe()} has the argument {unsupported[0]}. A remedy takes any of "
            f"{', '.join(ARGUMENTS)}, by those names."
        )
    sees_test_rows = "X_test" in wanted
    return Remedy(
        function.name,
        f"does what {function.describe()} does",
        partial(_classify if sees_test_rows else _classifier, function, wanted),
        refits=bool({"X", "y"} & set(wanted)),
        version=function.identity,
        unshippable="it learns from X_test, the rows to be classified" if sees_test_rows else "",
    )


def _classify(function: UserFunction, wanted: list[str], learner: Learner) -> Classified:
    return learner.outputs(_fit(function, wanted, learner), learner.split, learner.inputs)


def _classifier(function: UserFunction, wanted: list[str], learner: Learner) -> Any:
    return frozen(learner, _fit(function, wanted, learner))


def _fit(function: UserFunction, wanted: list[str], learner: Learner) -> Fit:
    rule, inputs, labels = learner.rule, learner.inputs, learner.source.labels
    y, groups = labels[inputs.for_each_row(learner.split.y_train)], learner.groups(learner.split)
    groups = None if groups is None else inputs.for_each_row(groups)

    def fresh() -> Any:
        if isinstance(rule, FittedModel):
            return copied(rule.estimator)
        built = rule.build(learner.seed, groups)
        return built.inner if isinstance(built, Relabelled) else built

    @about_the_rows(inputs, groups, learner.source.in_time)
    def train() -> Any:
        given = {"model": fresh(), "X": copy_of(inputs.train), "y": y.copy()}
        given |= {"X_test": copy_of(inputs.test), "rng": learner.streams("own remedy")}
        try:
            returned = function.load()(**{name: given[name] for name in wanted})
        except Exception as error:
            raise _error(function, f"raised {function.cause(error)}.") from None
        if isinstance(returned, tuple) and len(returned) == 2 and not isinstance(rule, FittedModel):
            return _fitted(fresh(), returned[0], np.asarray(returned[1]), learner.seed)
        if not any(hasattr(returned, method) for method in ("predict", "predict_proba", "fit")):
            raise _error(function, f"must return a model or (X, y), not {type(returned).__name__}.")
        if isinstance(rule, FittedModel):
            return replace(rule, estimator=returned).as_fit(learner.seed).estimator
        if is_fitted(returned) or not hasattr(returned, "fit"):
            return returned
        return _fitted(returned, given["X"], given["y"], learner.seed)

    return shared_fit(None, train, y if len(y) else labels, rule.config, learner.seed)


def _fitted(estimator: Any, X: Any, y: np.ndarray, seed: int) -> Any:
    make_repeatable(estimator, seed)
    return fitted_to(with_any_labels(estimator), X, y)


def _error(function: UserFunction, message: str) -> FitError:
    return FitError(f"The remedy {function.describe()} {message}")
