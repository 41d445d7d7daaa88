"""The base classes of every command's result, and how a result is written to its folder."""

import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from spdoe.command import command
from spdoe.execution.ownership import Wanted
from spdoe.inputs.shell import printable
from spdoe.report.blocks import Paragraph, Report, Section
from spdoe.report.folder import write_folder
from spdoe.report.page_one import FURTHER_NOTES, further_notes
from spdoe.report.summary import document_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result:
    """The result of a study.

    Printing it gives the findings, and a notebook shows the first page of the report.

    Attributes
    ----------
    summary : dict
        The content of ``summary.json``.
    figures : mapping
        Each figure of the report as a matplotlib figure, by the name of its exported file.
    methods : str
        A paragraph that describes the study, for the methods section of a paper.
    """

    summary: dict[str, Any]
    _summary: Any
    _tables: Mapping[str, Any]
    #: The name of the command.
    _kind: ClassVar[str]

    def __repr__(self) -> str:
        return "\n".join(self._summary.lines())

    def __str__(self) -> str:
        return printable(repr(self), getattr(sys.stdout, "encoding", None))

    @cached_property
    def figures(self) -> "Mapping[str, Figure]":
        """Each figure of the report, by the name of its exported file. It is drawn on first use."""
        from spdoe.report.export import Figures

        return Figures(self._report())

    @property
    def methods(self) -> str:
        """A paragraph that describes the study, for the methods section of a paper."""
        return self._summary.methods()

    def _repr_html_(self) -> str:
        from spdoe.report.render import Rendering

        front = document_of(self._summary).front(self._summary)
        page = Rendering(Report(self._title(), front), ["svg"]).html()
        # An iframe keeps the report's styles out of the notebook's.
        return f'<iframe sandbox srcdoc="{escape(page)}" width="100%" height="1100"></iframe>'

    def _report(self) -> Report:
        """Build the command's report, and add the further notes and the methods paragraph.

        The command's last section, which says how to repeat the study, stays last.
        """
        report = document_of(self._summary).build(self._summary)
        *sections, last = report.sections
        notes = Section(FURTHER_NOTES, further_notes(self._summary.caveats, report.front))
        text = self.methods
        methods = Section("Methods, for a paper", list(map(Paragraph, text.split("\n\n"))))
        sections = [*([notes] if notes.blocks else []), *sections, methods, last]
        return Report(self._title(), report.front, sections, text)

    def _title(self) -> str:
        unfinished = any(limit["kind"] == "unfinished" for limit in self.summary["limits"])
        return self.summary["title"] + (" (unfinished)" if unfinished else "")

    def _write(self, folder: Path, wanted: Wanted) -> list[Path]:
        # An earlier study in the same folder may have written a table that this one does not have.
        possible = set(command(self._command).output_files)
        absent = dict.fromkeys(possible - {f"{n}.csv" for n in self._tables})
        others = absent | self._extra_files(folder)
        return write_folder(
            folder, self._command, self._tables, self.summary, others, self._report, wanted
        )

    @property
    def _command(self) -> str:
        return self._kind

    def _next_step(self, folder: Path, written: Sequence[Path]) -> str:
        """Return what the command line suggests doing next, if anything."""
        return ""

    def _extra_files(self, folder: Path) -> dict[str, str | None]:
        """Return the text of each further file by name, or None if this result does not have it."""
        return {}
