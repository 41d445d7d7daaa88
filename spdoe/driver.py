"""Open the output folder of any command."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spdoe.errors import InputError
from spdoe.execution.store import Store, open_store

if TYPE_CHECKING:
    from spdoe.result import Folder

#: For each kind of study, its module in this package and the function there that loads it.
_LOADERS = {
    "analyze": ("analyze", "load_analysis"),
    "design": ("design", "load_plan"),
    "compare": ("compare", "load_comparison"),
    "dynamic": ("dynamic", "load_dynamic"),
    "score": ("compare", "load_comparison"),
    "screen": ("screen", "load_screen"),
    "several tables": ("several", "load_several"),
    "stress": ("stress", "load_stress"),
    "tune": ("tune", "load_tune"),
}


def load(folder: "Folder") -> Any:
    """Analyse the fits stored in an output folder, fitting no classifier and writing nothing.

    Parameters
    ----------
    folder : path
        The output folder of an earlier study.

    Returns
    -------
    Result
        The same kind of result as from the command that last ran in the folder: for example, a
        `ScreenResult` after `screen`.
    """
    folder = Path(folder)
    with open_store(folder, write=False) as store:
        name, function = _loader(store, folder)
        loader: Callable[..., Any] = getattr(import_module(_module(name)), function)
        loader = partial(loader, load) if name == "several" else loader
        return loader(store.study()[1], store, folder)


def modules_for(folder: Path) -> list[str]:
    """Return the modules that loading a folder and drawing its figures need."""
    with open_store(folder, write=False) as store:
        name = _loader(store, folder)[0]
    return [_module(name), "spdoe.report.render"]


def _module(name: str) -> str:
    return "spdoe.several.run" if name == "several" else f"spdoe.commands.{name}.run"


def _loader(store: Store, folder: Path) -> tuple[str, str]:
    if (kind := store.study()[0]) not in _LOADERS:
        raise InputError(f"{folder}: this spdoe cannot read a '{kind}' study. Upgrade spdoe.")
    return _LOADERS[kind]
