"""What the results of all commands can do."""

from abc import ABC, abstractmethod
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from spdoe.report.blocks import Block

Folder = str | PathLike[str]


class Result(ABC):
    """It prints its findings, and shows page one of its report in a notebook."""

    #: The content of ``summary.json``.
    summary: dict[str, Any]
    _summary: Any

    def __repr__(self) -> str:
        return "\n".join(self._summary.lines())

    def _repr_html_(self) -> str:
        from spdoe.report.blocks import Report
        from spdoe.report.render import to_html

        page = to_html(Report(self.summary["title"], self._front()))
        # A frame keeps the report's styles out of the notebook's.
        return f'<iframe sandbox srcdoc="{escape(page)}" width="100%" height="800"></iframe>'

    def _written(self, folder: Path | None, report: bool, pdf: bool) -> Self:
        if folder is not None:
            self._write(folder, report, pdf)
        return self

    @abstractmethod
    def _front(self) -> "list[Block]": ...

    @abstractmethod
    def _write(self, folder: Path, report: bool, pdf: bool) -> list[Path]: ...
