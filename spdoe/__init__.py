"""What breaks my classifier, by how much, and how sure is that?

The names in ``__all__``, and those in ``spdoe.design.__all__`` and ``spdoe.estimators.__all__``,
are the public interface. They load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spdoe.errors import InputError, SpdoeError, SpdoeWarning

if TYPE_CHECKING:
    from spdoe import design, estimators
    from spdoe.commands.analyze.run import analyze
    from spdoe.commands.compare.run import compare, score
    from spdoe.commands.design.run import plan
    from spdoe.commands.dynamic.run import dynamic, simulate_series
    from spdoe.commands.screen.run import screen
    from spdoe.commands.stress.run import stress
    from spdoe.commands.tune.run import tune
    from spdoe.driver import load
    from spdoe.estimators.dynamic.splitter import LeaveOneCycleOut
    from spdoe.estimators.dynamic.wrapper import CRAKE, DynamicClassifier
    from spdoe.estimators.scaled import ScaledClassifier
    from spdoe.estimators.search.cv import CCDSearchCV
    from spdoe.membership.beta import BetaScaler
    from spdoe.membership.measures import measure
    from spdoe.plotting import plot_confusion, plot_influence, plot_reliability, plot_simplex

__version__ = "0.1.0"

__all__ = [
    "CRAKE",
    "BetaScaler",
    "CCDSearchCV",
    "DynamicClassifier",
    "InputError",
    "LeaveOneCycleOut",
    "ScaledClassifier",
    "SpdoeError",
    "SpdoeWarning",
    "analyze",
    "compare",
    "design",
    "dynamic",
    "estimators",
    "load",
    "measure",
    "plan",
    "plot_confusion",
    "plot_influence",
    "plot_reliability",
    "plot_simplex",
    "score",
    "screen",
    "simulate_series",
    "stress",
    "tune",
]

_DEFINED_IN = {
    "BetaScaler": "spdoe.membership.beta",
    "CCDSearchCV": "spdoe.estimators.search.cv",
    "CRAKE": "spdoe.estimators.dynamic.wrapper",
    "DynamicClassifier": "spdoe.estimators.dynamic.wrapper",
    "LeaveOneCycleOut": "spdoe.estimators.dynamic.splitter",
    "ScaledClassifier": "spdoe.estimators.scaled",
    "analyze": "spdoe.commands.analyze.run",
    "compare": "spdoe.commands.compare.run",
    "dynamic": "spdoe.commands.dynamic.run",
    "load": "spdoe.driver",
    "measure": "spdoe.membership.measures",
    "plan": "spdoe.commands.design.run",
    "plot_confusion": "spdoe.plotting",
    "plot_influence": "spdoe.plotting",
    "plot_reliability": "spdoe.plotting",
    "plot_simplex": "spdoe.plotting",
    "score": "spdoe.commands.compare.run",
    "screen": "spdoe.commands.screen.run",
    "simulate_series": "spdoe.commands.dynamic.run",
    "stress": "spdoe.commands.stress.run",
    "tune": "spdoe.commands.tune.run",
}


def __getattr__(name: str) -> Any:
    if name in _DEFINED_IN:
        return getattr(import_module(_DEFINED_IN[name]), name)
    if name in __all__:
        return import_module(f"spdoe.{name}")
    raise AttributeError(f"module 'spdoe' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
