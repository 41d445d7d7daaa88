"""Turn a report into one offline HTML file, and into a PDF."""

import gc
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache, partial
from importlib.resources import files
from io import StringIO
from itertools import zip_longest
from math import inf
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from spdoe.errors import SpdoeError
from spdoe.execution.jobs import Job, Output
from spdoe.execution.runner import Workers, trial
from spdoe.execution.worker import waiting
from spdoe.plots.files import Files, rendered
from spdoe.plots.style import shape_of
from spdoe.report.blocks import Cell, Picture, Report, Table
from spdoe.report.overlay import with_figures
from spdoe.report.page_one import is_short, needs_break

#: Fewest figures per worker that repay the time which a worker takes to import matplotlib.
_MIN_FIGURES_PER_WORKER = 2
#: Number of figures that one worker draws together, so that they share their fonts in the PDF.
_FIGURES_PER_TASK = 8
_EMS_IN_A_DENSE_TABLE = 68
_NARROW = frozenset("0123456789abcdefghijklnopqrstuvxyz .,:;()_-+−–<=")
_PLACEHOLDER_SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="1000" height="{:.3f}"/>'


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
    environment.filters["cell"] = Cell.of
    environment.filters["breakable"] = _breakable
    environment.globals.update(is_short=is_short, column_widths=_column_widths)
    return environment


def _breakable(text: str) -> Markup:
    """Let a table wrap long names: after _ or :, and anywhere in a very long word."""

    def pieces(word: str) -> list[str]:
        return re.findall(r"[^_:]{1,22}[_:]?|.", word, re.DOTALL) if len(word) > 12 else [word]

    return Markup(" ").join(Markup("<wbr>").join(pieces(word)) for word in text.split(" "))


def _column_widths(table: Table) -> list[float]:
    """Return each column's percentage of the page, or nothing unless all text surely fits.

    WeasyPrint then need not measure every cell, which is a third of its work on a table.
    """
    rows = (row for row in (table.head, *table.rows) if len(row) > 1)
    columns = zip_longest(*(map(Cell.of, row) for row in rows), fillvalue=Cell(""))
    ems = [1 + max(max(_ems(c.text), _ems(c.note)) for c in column) for column in columns]
    fits = table.style == "dense" and sum(ems) <= _EMS_IN_A_DENSE_TABLE
    return [100 * width / sum(ems) for width in ems] if fits else []


def _ems(text: str) -> float:
    """Return a generous width of this text in bold."""
    return sum(0.62 if character in _NARROW else 1.05 for character in text)


class Rendering:
    """A report with its figures in some formats: ``svg`` for the HTML, and ``pdf`` for the PDF.

    If workers are waiting, they draw the figures while one of them typesets the PDF.
    """

    def __init__(self, report: Report, formats: Sequence[str]) -> None:
        self._report = report
        pictures, step = report.pictures, _FIGURES_PER_TASK if "pdf" in formats else 1
        parts = (pictures[start : start + step] for start in range(0, len(pictures), step))
        tasks, typesetting = [partial(_draw, part, formats) for part in parts], []
        if "pdf" in formats:
            shapes = (1000 * shape_of(picture.draw) for picture in pictures)
            gaps = [_PLACEHOLDER_SVG.format(shape).encode() for shape in shapes]
            self._typeset = partial(_typeset, _page(report, gaps, for_pdf=True))
            typesetting = [self._typeset]
        outputs = _in_workers([*typesetting, *tasks], len(typesetting) + len(pictures))
        self._pages = outputs.pop(0) if typesetting else None
        # Figures that no worker has drawn are drawn in this process, where an error is visible.
        self._files: list[Files] = [o or task() for o, task in zip(outputs, tasks, strict=True)]

    def html(self) -> str:
        return _page(self._report, [svg for part in self._files for svg in part.svgs])

    def pdf(self) -> bytes:
        """Return the PDF.

        The text is typeset with gaps and each figure is laid over its gap, because WeasyPrint is
        slow to draw SVG.
        """
        pages = self._pages or self._typeset()
        return with_figures(pages["pdf"], pages["places"], [part.pdf for part in self._files])


def draw_pictures(pictures: Iterable[Picture]) -> list[dict[str, bytes]]:
    """Return each picture as an ``svg`` and a ``pdf`` file, with its text kept as text."""
    tasks = [partial(_draw, [picture], ["svg", "pdf"], editable=True) for picture in pictures]
    outputs = zip(_in_workers(tasks, len(tasks)), tasks, strict=True)
    return [
        {"svg": f.svgs[0], "pdf": f.pdf} for f in (output or task() for output, task in outputs)
    ]


def _in_workers(tasks: Sequence[Callable[[], Any]], figures: int) -> list[Any]:
    """Run the tasks in waiting workers and return their outputs. ``figures`` measures their work.

    The output is None for a task that failed, and for every task if no workers were used.
    """
    if (workers := min(waiting(), len(tasks), figures // _MIN_FIGURES_PER_WORKER)) <= 1:
        return [None] * len(tasks)
    jobs = [Job(str(n), partial(_as_job, task)) for n, task in enumerate(tasks)]
    records = trial(jobs, 1, Workers(workers), inf)
    outputs = (records[job.cache_key] for job in jobs)
    return [record.measures["output"] if record.status == "ok" else None for record in outputs]


def _as_job(task: Callable[[], Any], replicate: int) -> Output:
    return {"output": task()}, None


def _draw(pictures: Sequence[Picture], formats: Sequence[str], *, editable: bool = False) -> Files:
    with _without_garbage_collection():
        return rendered([picture.draw for picture in pictures], formats, editable=editable)


def _page(report: Report, images: Sequence[bytes], *, for_pdf: bool = False) -> str:
    numbers = {id(picture): n for n, picture in enumerate(report.pictures)}
    uris = ["data:image/svg+xml;base64," + b64encode(image).decode() for image in images]
    template = _environment().get_template("report.html")
    return template.render(
        report=report,
        number=lambda picture: numbers[id(picture)],
        uris=uris,
        for_pdf=for_pdf,
        needs_break=needs_break(report),
    )


def _typeset(page: str) -> dict[str, Any]:
    """Return the PDF with a gap for each figure, and the places of the gaps on each page."""
    with _without_garbage_collection():
        try:
            # Without Pango the import prints a banner and raises OSError.
            with redirect_stdout(StringIO()):
                from weasyprint import HTML
                from weasyprint.urls import URLFetcher
        except (OSError, ImportError):
            raise NoPango(
                "No PDF was written, because WeasyPrint cannot load the Pango library. The HTML "
                "report has the same content. For the PDF install libpango-1.0-0, "
                "libpangoft2-1.0-0 and libharfbuzz-subset0 (Debian, Ubuntu) or pango (Fedora, "
                "Homebrew, conda, MSYS2), then run `spdoe report` on the output folder."
            ) from None
        document = HTML(string=page, url_fetcher=URLFetcher(allowed_protocols={"data"})).render()
        places = [dict(page.anchors) for page in document.pages]
        return {"places": places, "pdf": document.write_pdf()}


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pause the garbage collector, which would keep scanning the many small objects of a figure."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
