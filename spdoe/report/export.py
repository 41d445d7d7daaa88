"""A report's figures and tables by name, and as files for a paper."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, TypeVar

from spdoe.execution.ownership import METHODS, METHODS_TEX
from spdoe.plots.style import finished
from spdoe.report.blocks import Heading, Picture, Report, Table
from spdoe.report.latex import escaped, to_latex
from spdoe.report.render import draw_pictures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Item = TypeVar("Item")


class Figures(Mapping[str, "Figure"]):
    """A report's figures by name. Each is drawn when it is first asked for."""

    def __init__(self, report: Report) -> None:
        self._pictures, self._drawn = _pictures(report), dict[str, "Figure"]()

    def __getitem__(self, name: str) -> "Figure":
        if name not in self._pictures:
            raise KeyError(f"There is no figure {name!r}. The figures are {', '.join(self)}.")
        if name not in self._drawn:
            self._drawn[name] = finished(self._pictures[name].draw)
        return self._drawn[name]

    def __contains__(self, name: object) -> bool:
        return name in self._pictures

    def __iter__(self) -> Iterator[str]:
        return iter(self._pictures)

    def __len__(self) -> int:
        return len(self._pictures)

    def __repr__(self) -> str:
        return f"Figures({', '.join(map(repr, self))})"


def exported(report: Report) -> dict[str, bytes]:
    """Return the content of each file, by its path within the output folder."""
    pictures, files = _pictures(report), {METHODS: f"{report.methods}\n".encode()}
    files[METHODS_TEX] = ("\n\n".join(map(escaped, report.methods.split("\n\n"))) + "\n").encode()
    for name, each in zip(pictures, draw_pictures(pictures.values()), strict=True):
        files |= {f"figures/{name}.{kind}": file for kind, file in each.items()}
    tables = _named(_titled_tables(report), "table")
    return files | {
        f"tables/{name}.tex": to_latex(table).encode() for name, table in tables.items()
    }


def _pictures(report: Report) -> dict[str, Picture]:
    return _named(((picture.title, picture) for picture in report.pictures), "figure")


def _titled_tables(report: Report) -> Iterator[tuple[str, Table]]:
    """Yield each table with the title of the heading or section that it stands under."""
    for title, blocks in [
        ("Findings", report.front),
        *((s.title, s.blocks) for s in report.sections),
    ]:
        heading = title
        for block in blocks:
            if isinstance(block, Heading):
                heading = block.text.partition(":")[0]
            elif isinstance(block, Table):
                yield heading, block


def _named(items: Iterable[tuple[str, Item]], fallback: str) -> dict[str, Item]:
    """Turn each title into a distinct name that is safe in a path and in LaTeX."""
    named: dict[str, Item] = {}
    for title, item in items:
        plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
        stem = "-".join(re.findall(r"[a-z0-9]+", plain.lower()))[:60].strip("-") or fallback
        names = (f"{stem}-{n}" if n > 1 else stem for n in range(1, len(named) + 2))
        named[next(name for name in names if name not in named)] = item
    return named
