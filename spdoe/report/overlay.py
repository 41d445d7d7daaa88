"""Lay figures onto the pages of a PDF."""

from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from typing import Any

from pypdf import PdfReader, PdfWriter
from pypdf.generic import DictionaryObject, NameObject

#: The left, top, right and bottom of a place, in CSS pixels from the top left corner of its page.
Place = tuple[float, float, float, float]
_POINTS_PER_PIXEL = 0.75


def with_figures(
    document: bytes, places: Sequence[Mapping[str, Place]], files: Iterable[bytes]
) -> bytes:
    """Draw the pages of the files in the places ``figure-0``, ``figure-1`` and so on.

    ``places`` has one mapping for each page of the document.
    """
    drawn = (page for file in files for page in PdfReader(BytesIO(file)).pages)
    figures = {f"figure-{n}": figure for n, figure in enumerate(drawn)}
    writer = PdfWriter(BytesIO(document))
    for page, page_places in zip(writer.pages, places, strict=True):
        for name in (name for name in page_places if name in figures):
            _draw_on_page(figures[name], name, page_places[name], page, writer)
    writer.write(written := BytesIO())
    return written.getvalue()


def _draw_on_page(figure: Any, name: str, place: Place, page: Any, writer: PdfWriter) -> None:
    """Draw a figure on a page as a form XObject, since merging pages would parse them both."""
    form = figure["/Contents"].clone(writer)
    form[NameObject("/Subtype")], form[NameObject("/BBox")] = NameObject("/Form"), figure.mediabox
    form[NameObject("/Resources")] = figure["/Resources"].clone(writer)
    forms = page["/Resources"].setdefault(NameObject("/XObject"), DictionaryObject()).get_object()
    forms[NameObject(f"/{name}")] = form.indirect_reference

    left, _, right, bottom = (_POINTS_PER_PIXEL * edge for edge in place)
    scale, up = (right - left) / figure.mediabox.width, page.mediabox.height - bottom
    drawing = f"q {scale:.5f} 0 0 {scale:.5f} {left:.3f} {up:.3f} cm /{name} Do Q"
    content = b"q\n" + page["/Contents"].get_data() + f"\nQ\n{drawing}\n".encode()
    page["/Contents"].set_data(content)
