"""What the summaries of all commands share.

A command's report is a folder. Its summary.py has a subclass of `BaseSummary`, which says what
findings.py and caveats.py conclude. Its document.py has the functions ``front`` and ``build``.
Only document.py imports drawing.py, so a study without a report never loads matplotlib.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from spdoe.report.checks import Caveat, notes
from spdoe.report.sections import table_lines


class BaseSummary(ABC):
    """A study's conclusions, computed once for the terminal, summary.json and the report."""

    if TYPE_CHECKING:  # at run time, a property here would be the default of a dataclass's field

        @property
        def caveats(self) -> Sequence[Caveat]:
            """The caveats, the most serious first. A subclass has them as a field or a property."""
            return ()

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def command(self) -> str:
        """The command line that repeats the study."""

    @abstractmethod
    def own_lines(self) -> Iterable[str]:
        """Return the findings, as lines for the terminal."""

    @abstractmethod
    def own_keys(self) -> dict[str, Any]:
        """Return the keys of summary.json that only this command has."""

    @abstractmethod
    def methods(self) -> str:
        """Describe the study for the methods section of a paper."""

    def lines(self) -> list[str]:
        return [*self.own_lines(), *notes(self.caveats)]

    def as_dict(self) -> dict[str, Any]:
        limits = [caveat.as_dict() for caveat in self.caveats]
        return {"title": self.title, "command": self.command, **self.own_keys(), "limits": limits}


class StudySummary(BaseSummary):
    """The summary of a study that reads a table and stores fits."""

    #: The analysis. It has ``environments``, and a ``study`` with a title, a seed and a table.
    result: Any

    @property
    def title(self) -> str:
        return self.result.study.title

    def lines(self) -> list[str]:
        return [*table_lines(self.result.study.table), *super().lines()]

    def as_dict(self) -> dict[str, Any]:
        study = self.result.study
        return super().as_dict() | {
            "seed": study.seed,
            "data": study.table and asdict(study.table),
            "environments": [asdict(environment) for environment in self.result.environments],
        }


def document_of(summary: object) -> ModuleType:
    """Import the document.py that lies beside a summary's module. That loads matplotlib."""
    return import_module(f"{type(summary).__module__.rpartition('.')[0]}.document")
