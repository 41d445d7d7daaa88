"""Lay figures onto the pages of a PDF, or onto a page of their own."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

from pypdf import PdfWriter, generic

from spdoe.report.pdf import Stream

#: The left, top, right and bottom of a place, in CSS pixels from the top left corner of its page.
Place = tuple[float, float, float, float]
_POINTS_PER_PIXEL = 0.75


def with_figures(
    document: bytes, places: Sequence[Mapping[str, Place]], figures: Mapping[str, Stream]
) -> bytes:
    """Draw each figure in the rectangle of the same name. ``places`` has one mapping per page."""
    writer = PdfWriter(BytesIO(document))
    for page, page_places in zip(writer.pages, places, strict=True):
        for name in (name for name in page_places if name in figures):
            _draw_on_page(figures[name], name, page_places[name], page, writer)
    writer.write(written := BytesIO())
    return written.getvalue()


def alone(figure: Stream) -> bytes:
    """Return a PDF whose one page is this figure."""
    writer = PdfWriter()
    writer.pdf_header = "%PDF-1.7"
    writer.add_metadata({"/Creator": "spdoe"})
    page = writer.add_blank_page(*figure.entries["BBox"][2:])
    content = {"Resources": {"XObject": {"figure": figure}}, "Contents": Stream.of("/figure Do")}
    page.update(_object(content, writer))
    writer.write(written := BytesIO())
    return written.getvalue()


def _draw_on_page(figure: Stream, name: str, place: Place, page: Any, writer: PdfWriter) -> None:
    forms = page["/Resources"].setdefault(generic.NameObject("/XObject"), _object({}, writer))
    forms.get_object()[generic.NameObject(f"/{name}")] = _object(figure, writer)

    left, _, right, bottom = (_POINTS_PER_PIXEL * edge for edge in place)
    scale, up = (right - left) / figure.entries["BBox"][2], page.mediabox.height - bottom
    drawing = f"q {scale:.5f} 0 0 {scale:.5f} {left:.3f} {up:.3f} cm /{name} Do Q"
    content = b"q\n" + page["/Contents"].get_data() + f"\nQ\n{drawing}\n".encode()
    page["/Contents"].set_data(content)


def _object(value: Any, writer: PdfWriter) -> Any:
    """Turn plain data into pypdf's objects. Streams and fonts must be objects of their own."""
    match value:
        case Stream():
            stream = generic.StreamObject()
            stream.set_data(value.compressed)
            stream.update(_object({**value.entries, "Filter": "FlateDecode"}, writer))
            return _indirect(stream, writer)
        case dict():
            entries = {_object(k, writer): _object(v, writer) for k, v in value.items()}
            is_font = value.get("Type") in ("Font", "FontDescriptor")
            dictionary = generic.DictionaryObject(entries)
            return _indirect(dictionary, writer) if is_font else dictionary
        case list():
            return generic.ArrayObject(_object(item, writer) for item in value)
        case str():
            return generic.NameObject(f"/{value}")
        case bytes():
            return generic.TextStringObject(value.decode())
        case int():
            return generic.NumberObject(value)
    return generic.FloatObject(value)


def _indirect(item: Any, writer: PdfWriter) -> Any:
    """Add an object to the file, and return the reference to it."""
    item.indirect_reference = None  # cloning adds only an object that has this attribute
    return item.clone(writer).indirect_reference
