"""Turn a report into one offline HTML file, and that into a PDF."""

import re
from base64 import b64encode
from contextlib import redirect_stdout
from functools import cache, partial
from importlib.resources import files
from io import StringIO

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from spdoe.errors import SpdoeError
from spdoe.execution.jobs import Job, Output
from spdoe.execution.runner import Workers, run
from spdoe.execution.store import open_store
from spdoe.execution.worker import waiting
from spdoe.plots.style import to_svg
from spdoe.report.blocks import Cell, Picture, Report

#: A worker must first import matplotlib, which so many figures repay.
_FEWEST_EACH = 4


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
    environment.filters["cell"] = lambda cell: cell if isinstance(cell, Cell) else Cell(cell)
    environment.filters["breakable"] = _breakable
    return environment


def _breakable(text: str) -> Markup:
    """Let a table wrap long names: after _ or :, and anywhere in a very long word."""

    def pieces(word: str) -> list[str]:
        return re.findall(r"[^_:]{1,22}[_:]?|.", word, re.DOTALL) if len(word) > 12 else [word]

    return Markup(" ").join(Markup("<wbr>").join(pieces(word)) for word in text.split(" "))


def _data_uri(picture: Picture, replicate: int = 1) -> Output:
    return {"uri": "data:image/svg+xml;base64," + b64encode(to_svg(picture.draw)).decode()}, None


def _drawn(pictures: list[Picture]) -> list[str]:
    """Draw them in the workers that the study's fits have left waiting, if there are any."""
    jobs = [Job(str(n), partial(_data_uri, picture)) for n, picture in enumerate(pictures)]
    workers = min(waiting(), len(jobs) // _FEWEST_EACH)
    with open_store(None, write=True) as store:
        if workers > 1:
            run(jobs, 1, store, Workers(workers), None)
        made = [next(store.records(job.cache_key, 1), None) for job in jobs]
    # What failed there is drawn here, where its error can be seen.
    return [
        (record.measures if record and record.status == "ok" else job.work(1)[0])["uri"]
        for job, record in zip(jobs, made, strict=True)
    ]


def to_html(report: Report) -> str:
    blocks = [*report.front, *(block for section in report.sections for block in section.blocks)]
    pictures = [block for block in blocks if isinstance(block, Picture)]
    uris = dict(zip(map(id, pictures), _drawn(pictures), strict=True))
    template = _environment().get_template("report.html")
    return template.render(report=report, source=lambda picture: uris[id(picture)])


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
