"""What breaks my classifier, by how much, and how sure is that?

The names in ``__all__``, and those in ``spdoe.design.__all__`` and ``spdoe.estimators.__all__``,
are the public interface. They load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import Any

from spdoe.errors import InputError as InputError
from spdoe.errors import SpdoeError as SpdoeError
from spdoe.errors import SpdoeWarning as SpdoeWarning

__version__ = "0.1.0"

#: Each folder under ``spdoe/commands``, by the name of its function, in the order of the help.
_COMMANDS = {
    "stress": "stress",
    "diagnose": "diagnose",
    "screen": "screen",
    "tune": "tune",
    "compare": "compare",
    "score": "score",
    "plan": "design",
    "analyze": "analyze",
    "dynamic": "dynamic",
}
_DEFINED_IN = {
    "BetaScaler": "spdoe.membership.beta",
    "CCDSearchCV": "spdoe.estimators.search.cv",
    "CRAKE": "spdoe.estimators.dynamic.wrapper",
    "DynamicClassifier": "spdoe.estimators.dynamic.wrapper",
    "LeaveOneCycleOut": "spdoe.estimators.dynamic.splitter",
    "ScaledClassifier": "spdoe.estimators.scaled",
    "load": "spdoe.driver",
    "measure": "spdoe.membership.measures",
    "plot_confusion": "spdoe.plotting",
    "plot_influence": "spdoe.plotting",
    "plot_reliability": "spdoe.plotting",
    "plot_simplex": "spdoe.plotting",
    "simulate_series": "spdoe.commands.dynamic.run",
}
__all__ = ["InputError", "SpdoeError", "SpdoeWarning", "design", "estimators"]
__all__ += [*_COMMANDS, *_DEFINED_IN]


def __getattr__(name: str) -> Any:
    if name in _COMMANDS:
        from spdoe.command import command
        from spdoe.functions import function_of

        return globals().setdefault(name, function_of(command(_COMMANDS[name]), name))
    if name in _DEFINED_IN:
        return getattr(import_module(_DEFINED_IN[name]), name)
    if name in __all__:
        return import_module(f"spdoe.{name}")
    raise AttributeError(f"module 'spdoe' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
