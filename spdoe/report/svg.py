"""Write a drawing as SVG. Text becomes outlines, so that it looks the same in every browser."""

from base64 import b64encode
from collections.abc import Hashable, Iterator
from functools import lru_cache
from html import escape
from io import BytesIO
from itertools import groupby
from operator import attrgetter

from PIL import Image

from spdoe.plots.vector import Colour, Drawing, Label, Outline, Raster, Shape, Stroke

_CAPS = {"butt": "butt", "round": "round", "projecting": "square"}


def svg_of(drawing: Drawing) -> bytes:
    writer, size = _Writer(drawing), (f"{drawing.width:g}", f"{drawing.height:g}")
    body = "".join(writer.marks())
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" '
        'width="{0}pt" height="{1}pt" viewBox="0 0 {0} {1}">'.format(*size)
        + f"<defs>{''.join(writer.definitions)}</defs>"
        + f'<g transform="matrix(1 0 0 -1 0 {size[1]})">{body}</g></svg>'
    ).encode()


class _Writer:
    def __init__(self, drawing: Drawing) -> None:
        self.definitions: list[str] = []
        self._drawing = drawing
        self._names: dict[Hashable, str] = {}

    def marks(self) -> Iterator[str]:
        for clip, marks in groupby(self._drawing.marks, attrgetter("clip")):
            for outline in clip:
                name = self._defined('<clipPath id="{}"><path d="{}"/></clipPath>', outline)
                yield f'<g clip-path="url(#{name})">'
            for mark in marks:
                match mark:
                    case Shape():
                        yield self._shape(mark)
                    case Label():
                        yield self._label(mark)
                    case Raster():
                        yield _raster(mark)
            yield "</g>" * len(clip)

    def _defined(self, element: str, outline: Outline) -> str:
        """Return the name of an element, which is defined on first use."""
        if not (name := self._names.get((element, outline))):
            name = self._names[element, outline] = f"d{len(self._names)}"
            self.definitions.append(element.format(name, _path(outline)))
        return name

    def _shape(self, shape: Shape) -> str:
        style = _style(shape.fill, shape.stroke)
        if shape.places is None:
            return f'<path d="{_path(shape.outline)}" {style}/>'
        name = self._defined('<path id="{}" d="{}"/>', shape.outline)
        copies = (f'<use href="#{name}" x="{x:.2f}" y="{y:.2f}"/>' for x, y in shape.places)
        return f"<g {style}>{''.join(copies)}</g>"

    def _label(self, label: Label) -> str:
        glyphs = []
        for glyph, x, y in label.glyphs:
            if glyph not in self._names:
                outline = self._drawing.glyphs[glyph].outline
                self._names[glyph] = self._defined('<path id="{}" d="{}"/>', outline)
            glyphs.append(f'<use href="#{self._names[glyph]}" x="{x}" y="{y}"/>')
        text = escape("".join(filter(str.isprintable, label.text)))
        matrix = " ".join(f"{x:.5g}" for x in label.matrix)
        style = _style(label.colour, None)
        return f'<g aria-label="{text}" transform="matrix({matrix})" {style}>{"".join(glyphs)}</g>'


def _path(outline: Outline) -> str:
    return "".join(name + " ".join([f"{x:.5g}" for x in points]) for name, points in outline)


@lru_cache(256)
def _style(fill: Colour | None, stroke: Stroke | None) -> str:
    style = _paint("fill", fill) if fill else 'fill="none"'
    if stroke:
        style += f' {_paint("stroke", stroke.colour)} stroke-width="{stroke.width:g}"'
        style += f' stroke-linecap="{_CAPS[stroke.cap]}" stroke-linejoin="{stroke.join}"'
    if stroke and stroke.dashes:
        dashes = " ".join(f"{length:g}" for length in stroke.dashes)
        style += f' stroke-dasharray="{dashes}" stroke-dashoffset="{stroke.dash_offset:g}"'
    return style


def _paint(part: str, colour: Colour) -> str:
    code = bytes(round(255 * channel) for channel in colour[:3]).hex()
    return f'{part}="#{code}"' + (f' {part}-opacity="{colour[3]:g}"' if colour[3] < 1 else "")


def _raster(raster: Raster) -> str:
    Image.fromarray(raster.pixels).save(file := BytesIO(), "png")
    left, bottom, width, height = raster.box
    return (
        f'<image transform="matrix(1 0 0 -1 {left:g} {bottom + height:g})" width="{width:g}" '
        f'height="{height:g}" href="data:image/png;base64,{b64encode(file.getvalue()).decode()}"/>'
    )
