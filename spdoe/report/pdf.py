"""Write a drawing as the content of a PDF page, with all that this content refers to."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from io import BytesIO
from itertools import groupby
from operator import attrgetter
from typing import Any

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen

from spdoe.plots.vector import EM, Colour, Drawing, Glyph, Label, Outline, Raster, Shape, Stroke

_CAPS, _JOINS = ("butt", "round", "projecting"), ("miter", "round", "bevel")
#: The width that a glyph without an outline is said to have.
_SPACE = EM // 3


@dataclass(frozen=True)
class Stream:
    """A PDF stream. In its entries, a string is a name and bytes are a string."""

    compressed: bytes
    entries: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, content: str | bytes, **entries: Any) -> "Stream":
        data = content.encode() if isinstance(content, str) else content
        return cls(zlib.compress(data, 3), entries)


def form_of(drawing: Drawing) -> Stream:
    """Return the drawing as a form XObject, which needs nothing from the page that shows it."""
    writer = _Writer(drawing)
    content, box = "\n".join(writer.marks()), [0, 0, drawing.width, drawing.height]
    resources = {
        "Font": {font.key: font.embedded() for font in writer.fonts.values()},
        "XObject": writer.objects,
        "ExtGState": {name: {"ca": a, "CA": b} for (a, b), name in writer.opacities.items()},
    }
    return Stream.of(content, Type="XObject", Subtype="Form", BBox=box, Resources=resources)


class _Font:
    """The glyphs that a drawing uses of one font.

    They are embedded as a TrueType font that is built from their outlines. That is much faster than
    cutting them out of the font's file, and works whichever kind of outlines the file has.
    """

    def __init__(self, key: str, name: str, glyphs: Mapping[str, Glyph]) -> None:
        self.key, self._name, self._glyphs = key, name, glyphs
        #: Code 0 is kept for the missing glyph.
        self.codes = {name: code for code, name in enumerate(glyphs, 1)}
        #: The widths matter only for selecting text, since each glyph is put in its own place.
        self.widths = {name: _width(glyph.outline) for name, glyph in glyphs.items()}

    def embedded(self) -> dict[str, Any]:
        # A subset's name begins with six capitals that tell it from other subsets.
        digest = sha256(repr(list(self._glyphs)).encode()).digest()
        name = "".join(chr(ord("A") + byte % 26) for byte in digest[:6]) + f"+{self._name}"
        file = self._file()
        descriptor = {
            "Type": "FontDescriptor", "FontName": name,
            "FontFile2": Stream.of(file, Length1=len(file)),
            "Flags": 4, "FontBBox": [-1000, -500, 2000, 1250], "ItalicAngle": 0, "StemV": 80,
            "Ascent": 930, "Descent": -240, "CapHeight": 730,
        }  # fmt: skip
        font = {
            "Type": "Font", "Subtype": "CIDFontType2", "BaseFont": name, "CIDToGIDMap": "Identity",
            "CIDSystemInfo": {"Registry": b"Adobe", "Ordering": b"Identity", "Supplement": 0},
            "FontDescriptor": descriptor, "W": [1, list(self.widths.values())],
        }  # fmt: skip
        return {
            "Type": "Font", "Subtype": "Type0", "BaseFont": name, "Encoding": "Identity-H",
            "DescendantFonts": [font], "ToUnicode": Stream.of(self._meanings()),
        }  # fmt: skip

    def _file(self) -> bytes:
        outlines = [(), *(glyph.outline for glyph in self._glyphs.values())]
        names = [".notdef", *(f"g{code}" for code in self.codes.values())]
        glyphs = dict(zip(names, map(_true_type, outlines), strict=True))
        builder = FontBuilder(EM)
        builder.font.recalcTimestamp = False
        builder.updateHead(created=2**31, modified=2**31)
        builder.setupGlyphOrder(names)
        builder.setupCharacterMap({})
        builder.setupGlyf(glyphs)
        widths = (round(width * EM / 1000) for width in (0, *self.widths.values()))
        bearings = (glyph.xMin for glyph in glyphs.values())
        builder.setupHorizontalMetrics(
            dict(zip(names, zip(widths, bearings, strict=True), strict=True))
        )
        builder.setupHorizontalHeader(ascent=EM, descent=-EM // 4)
        builder.setupNameTable({"familyName": self._name, "psName": self._name}, mac=False)
        builder.setupPost(keepGlyphNames=False)
        builder.save(file := BytesIO())
        return file.getvalue()

    def _meanings(self) -> str:
        """Return the table from which a reader learns the text, for searching and copying."""
        pairs = [
            f"<{self.codes[name]:04x}> <{_utf16(glyph.text)}>"
            for name, glyph in self._glyphs.items()
            if glyph.text
        ]
        blocks = (pairs[start : start + 100] for start in range(0, len(pairs), 100))
        return "\n".join([
            "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
            "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def",
            "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
            "1 begincodespacerange <0000> <ffff> endcodespacerange",
            *(line for b in blocks for line in (f"{len(b)} beginbfchar", *b, "endbfchar")),
            "endcmap CMapName currentdict /CMap defineresource pop end end",
        ])  # fmt: skip


class _Writer:
    def __init__(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self._markers: dict[tuple[Outline, str, float], str] = {}
        self.objects: dict[str, Stream] = {}
        self.opacities: dict[tuple[float, float], str] = {}
        self.fonts = {
            font: _Font(f"F{n}", font, {k: g for k, g in drawing.glyphs.items() if g.font == font})
            for n, font in enumerate(sorted({glyph.font for glyph in drawing.glyphs.values()}))
        }

    def marks(self) -> Iterator[str]:
        for clip, marks in groupby(self._drawing.marks, attrgetter("clip")):
            yield from ("q", *(f"{_path(outline)} W n" for outline in clip))
            for mark in marks:
                match mark:
                    case Shape():
                        yield self._shape(mark)
                    case Label():
                        yield self._label(mark)
                    case Raster():
                        yield self._raster(mark)
            yield "Q"

    def _style(self, fill: Colour | None, stroke: Stroke | None) -> str:
        opacities = fill[3] if fill else 1.0, stroke.colour[3] if stroke else 1.0
        name = self.opacities.setdefault(opacities, f"A{len(self.opacities)}")
        return f"/{name} gs {_paint(fill, stroke)}"

    def _add(self, stream: Stream) -> str:
        self.objects[name := f"X{len(self.objects)}"] = stream
        return name

    def _shape(self, shape: Shape) -> str:
        style = self._style(shape.fill, shape.stroke)
        paint = "B" if shape.fill and shape.stroke else "f" if shape.fill else "S"
        if shape.places is None:
            return f"{style} {_path(shape.outline)} {paint}"
        line_width = shape.stroke.width if shape.stroke else 0
        if (key := (shape.outline, paint, line_width)) not in self._markers:
            reach = max(abs(x) for _, points in shape.outline for x in points) + 5 * line_width
            box, content = [-reach, -reach, reach, reach], f"{_path(shape.outline)} {paint}"
            form = Stream.of(content, Type="XObject", Subtype="Form", BBox=box, Resources={})
            self._markers[key] = self._add(form)
        name = self._markers[key]
        copies = (f"q 1 0 0 1 {x:.2f} {y:.2f} cm /{name} Do Q" for x, y in shape.places)
        return "\n".join([style, *copies])

    def _label(self, label: Label) -> str:
        glyphs, runs = self._drawing.glyphs, []
        a, b, c, d, left, bottom = label.matrix
        for (name, y), group in groupby(label.glyphs, lambda each: (glyphs[each[0]].font, each[2])):
            font, placed, shown = self.fonts[name], list(group), []
            start = placed[0][1]
            reached = start * 1000 / EM
            for glyph, x, _ in placed:
                back = round(reached - x * 1000 / EM)
                shown.append(f"{back or ''}<{font.codes[glyph]:04x}>")
                reached += font.widths[glyph] - back
            origin = left + a * start + c * y, bottom + b * start + d * y
            matrix = _numbers([a * EM, b * EM, c * EM, d * EM, *origin])
            runs.append(f"/{font.key} 1 Tf {matrix} Tm [{''.join(shown)}] TJ")
        text = f"{self._style(label.colour, None)} BT {' '.join(runs)} ET"
        if all(glyphs[glyph].text for glyph, _, _ in label.glyphs):
            return text
        return f"/Span << /ActualText <feff{_utf16(label.text)}> >> BDC {text} EMC"

    def _raster(self, raster: Raster) -> str:
        rows, columns, _ = raster.pixels.shape
        image = {"Type": "XObject", "Subtype": "Image", "BitsPerComponent": 8}
        image |= {"Width": columns, "Height": rows}
        mask = Stream.of(raster.pixels[..., 3].tobytes(), ColorSpace="DeviceGray", **image)
        colours = raster.pixels[..., :3].tobytes()
        name = self._add(Stream.of(colours, ColorSpace="DeviceRGB", SMask=mask, **image))
        left, bottom, width, height = raster.box
        matrix = _numbers([width, 0, 0, height, left, bottom])
        return f"q {self._style(None, None)} {matrix} cm /{name} Do Q"


def _numbers(values: Iterable[float]) -> str:
    return " ".join([f"{value:.3f}" for value in values])


def _utf16(text: str) -> str:
    return text.encode("utf-16-be", "replace").hex()


def _path(outline: Outline) -> str:
    segments, here = [], (0.0, 0.0)
    for name, points in outline:
        if name == "Q":  # PDF has only cubic curves
            ends = zip((*here, *points[2:]), points[:2] * 2, strict=True)
            controls = ((end + 2 * control) / 3 for end, control in ends)
            segments.append(f"{_numbers([*controls, *points[2:]])} c")
        else:
            segments.append("h" if name == "Z" else f"{_numbers(points)} {name.lower()}")
        here = (points[-2], points[-1]) if points else here
    return " ".join(segments)


@lru_cache(256)
def _paint(fill: Colour | None, stroke: Stroke | None) -> str:
    paint = f"{_numbers(fill[:3])} rg" if fill else ""
    if stroke:
        paint += f" {_numbers(stroke.colour[:3])} RG {stroke.width:.3f} w"
        paint += f" {_CAPS.index(stroke.cap)} J {_JOINS.index(stroke.join)} j"
        paint += f" [{_numbers(stroke.dashes)}] {stroke.dash_offset:.3f} d"
    return paint


def _width(outline: Outline) -> int:
    """Return a glyph's width in thousandths of an em, if it had equal room on both sides."""
    xs = [x for _, points in outline for x in points[::2]]
    return round(1000 / EM * (max(max(xs) + max(min(xs), 0), 0) if xs else _SPACE))


@lru_cache(1024)
def _true_type(outline: Outline) -> Any:
    pen = Cu2QuPen(glyph := TTGlyphPen(None), 1)
    steps = {"M": pen.moveTo, "L": pen.lineTo, "Q": pen.qCurveTo, "C": pen.curveTo}
    for name, points in outline:
        steps.get(name, pen.closePath)(*zip(points[::2], points[1::2], strict=True))
    return glyph.glyph()
