"""Turn a report into one offline HTML file, and that into a PDF."""

import re
from base64 import b64encode
from contextlib import redirect_stdout
from functools import cache
from importlib.resources import files
from io import StringIO

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from spdoe.errors import SpdoeError
from spdoe.plots.style import to_svg
from spdoe.report.blocks import Cell, Picture, Report


class NoPango(SpdoeError):
    """The system library that WeasyPrint typesets with is missing."""


@cache
def _environment() -> Environment:
    folder = files("spdoe._templates")
    environment = Environment(
        loader=FunctionLoader(lambda name: folder.joinpath(name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_uri"] = _data_uri
    environment.filters["cell"] = lambda cell: cell if isinstance(cell, Cell) else Cell(cell)
    environment.filters["breakable"] = _breakable
    return environment


def _breakable(text: str) -> Markup:
    """Let a table wrap long names: after _ or :, and anywhere in a very long word."""

    def pieces(word: str) -> list[str]:
        return re.findall(r"[^_:]{1,22}[_:]?|.", word, re.DOTALL) if len(word) > 12 else [word]

    return Markup(" ").join(Markup("<wbr>").join(pieces(word)) for word in text.split(" "))


def _data_uri(picture: Picture) -> str:
    return "data:image/svg+xml;base64," + b64encode(to_svg(picture.draw)).decode()


def to_html(report: Report) -> str:
    return _environment().get_template("report.html").render(report=report)


def to_pdf(html: str) -> bytes:
    try:
        # Without Pango the import prints a banner and raises OSError.
        with redirect_stdout(StringIO()):
            from weasyprint import HTML
            from weasyprint.urls import URLFetcher
    except (OSError, ImportError):
        raise NoPango(
            "No PDF was written, because WeasyPrint cannot load the Pango library. The HTML report "
            "has the same content. For the PDF install libpango-1.0-0, libpangoft2-1.0-0 and "
            "libharfbuzz-subset0 (Debian, Ubuntu) or pango (Fedora, Homebrew, conda, MSYS2), then "
            "run `spdoe report` on the output folder."
        ) from None
    return HTML(string=html, url_fetcher=URLFetcher(allowed_protocols={"data"})).write_pdf()
