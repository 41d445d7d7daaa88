"""Open the output folder of any command."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from spdoe.api.analyze import load_analysis
from spdoe.api.compare import load_comparison
from spdoe.api.design import load_plan
from spdoe.api.dynamic import load_dynamic
from spdoe.api.result import Folder, Result
from spdoe.api.screen import load_screen
from spdoe.api.several import load_several
from spdoe.api.stress import load_stress
from spdoe.api.tune import load_tune
from spdoe.errors import InputError
from spdoe.execution.store import Store, open_store
from spdoe.studies.several.study import SEVERAL

_LOADERS: dict[str, Callable[[str, Store, Path], Result]] = {
    "analyze": load_analysis,
    "design": load_plan,
    "compare": load_comparison,
    "dynamic": load_dynamic,
    "score": load_comparison,
    "screen": load_screen,
    SEVERAL: lambda *stored: load_several(load, *stored),
    "stress": load_stress,
    "tune": load_tune,
}


def load(folder: Folder) -> Any:
    """Analyse the fits stored in an output folder, fitting no classifier and writing nothing.

    The result is of the kind that the command last run there returns.
    """
    folder = Path(folder)
    with open_store(folder, write=False) as store:
        kind, description = store.study()
        if kind not in _LOADERS:
            raise InputError(f"{folder}: this spdoe cannot read a '{kind}' study. Upgrade spdoe.")
        return _LOADERS[kind](description, store, folder)
