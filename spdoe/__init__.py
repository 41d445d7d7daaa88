"""What breaks my classifier, by how much, and how sure is that?

The names in ``__all__``, and those in ``spdoe.design.__all__`` and ``spdoe.estimators.__all__``,
are the public interface. They load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spdoe.errors import InputError, SpdoeError, SpdoeWarning

if TYPE_CHECKING:
    from spdoe import design, estimators
    from spdoe.api import load, screen
    from spdoe.membership.beta import BetaScaler
    from spdoe.membership.measures import measure

__version__ = "0.1.0"

__all__ = [
    "BetaScaler",
    "InputError",
    "SpdoeError",
    "SpdoeWarning",
    "design",
    "estimators",
    "load",
    "measure",
    "screen",
]

_HOMES = {
    "BetaScaler": "spdoe.membership.beta",
    "load": "spdoe.api",
    "measure": "spdoe.membership.measures",
    "screen": "spdoe.api",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in __all__:
        return import_module(f"spdoe.{name}")
    raise AttributeError(f"module 'spdoe' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
