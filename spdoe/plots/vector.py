"""Draw a figure once, into a list of marks from which a report writes both its SVG and its PDF.

Saving with matplotlib would draw the figure again for each format, and would cut a subset out of
each font for each figure. Together those take longer than all else in a report. Its PDFs also have
either Type 3 fonts, which journals refuse, or invalid ones if the font's file is OpenType.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase, GraphicsContextBase, RendererBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Transform

#: The resolution of images, and of artists with too many points to be drawn one by one.
DPI = 220
#: The side of a font's em square, in the units of glyphs and of their positions.
EM = 2048
_POINTS_PER_INCH = 72
_LIGATURES = ("ff", "fi", "fl", "ffi", "ffl")
_COMMANDS = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE3: "Q", Path.CURVE4: "C"}

#: The segments of a path. Each is one of SVG's commands M, L, Q, C and Z, with its coordinates.
Outline = tuple[tuple[str, tuple[float, ...]], ...]
#: Red, green, blue and opacity, each from 0 to 1.
Colour = tuple[float, float, float, float]
#: A mark shows only where it is inside all of these outlines.
Clip = tuple[Outline, ...]


class Stroke(NamedTuple):
    colour: Colour
    width: float
    cap: str = "butt"
    join: str = "miter"
    dashes: tuple[float, ...] = ()
    dash_offset: float = 0


class Shape(NamedTuple):
    clip: Clip
    outline: Outline
    fill: Colour | None
    stroke: Stroke | None
    #: For a marker, the points at which the outline is repeated.
    places: list[list[float]] | None = None


class Label(NamedTuple):
    """One line of text."""

    clip: Clip
    text: str
    colour: Colour
    #: The transformation from the units of glyphs to those of the figure.
    matrix: tuple[float, ...]
    #: The name and the position of each glyph.
    glyphs: tuple[tuple[str, int, int], ...]


class Raster(NamedTuple):
    clip: Clip
    #: Rows of RGBA pixels, from the top down.
    pixels: np.ndarray
    #: The left and bottom edges, the width and the height.
    box: tuple[float, float, float, float]


class Glyph(NamedTuple):
    font: str
    outline: Outline
    #: What it stands for. This is empty for a form that only its neighbours bring about.
    text: str


@dataclass
class Drawing:
    """A figure's marks from back to front, in points from its bottom left corner."""

    width: float
    height: float
    marks: list[Shape | Label | Raster] = field(default_factory=list)
    glyphs: dict[str, Glyph] = field(default_factory=dict)


def recorded(figure: Figure) -> Drawing:
    """Lay out a figure and draw it."""
    figure.set_dpi(_POINTS_PER_INCH)
    for ax in figure.axes:
        _spare_measuring(ax)
    drawing = Drawing(float(figure.bbox.width), float(figure.bbox.height))
    figure.draw(_Canvas(figure, drawing).get_renderer())
    return drawing


def _spare_measuring(ax: Axes) -> None:
    """Keep the layout from measuring what cannot stick out of a panel, which is half its work."""
    for artist in (*ax.lines, *ax.collections, *ax.patches):
        if artist.get_clip_on():
            artist.set_in_layout(False)
    for spine in ax.spines.values():
        spine.set_in_layout(False)
    for axis in (ax.xaxis, ax.yaxis):
        if not axis.get_label_text():  # placing a label measures all the ticks' labels again
            axis.set_label_coords(0.5, 0.5)
            axis.label.set_visible(False)


class _Canvas(FigureCanvasBase):
    def __init__(self, figure: Figure, drawing: Drawing) -> None:
        super().__init__(figure)
        width, height = figure.get_size_inches()
        self._renderer = MixedModeRenderer(figure, width, height, DPI, _Recorder(drawing))

    def get_renderer(self) -> Any:
        return self._renderer


class _Recorder(RendererBase):
    def __init__(self, drawing: Drawing) -> None:
        super().__init__()
        self._drawing = drawing
        self._page = (-1.0, -1.0, drawing.width + 1, drawing.height + 1)
        self._lines: dict[tuple[str, int], tuple[tuple[str, int, int], ...]] = {}

    def flipy(self) -> bool:
        return False

    def get_canvas_width_height(self) -> tuple[float, float]:
        return self._drawing.width, self._drawing.height

    def get_image_magnification(self) -> float:
        return DPI / _POINTS_PER_INCH

    def option_image_nocomposite(self) -> bool:
        return True

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        return text_to_path.get_text_width_height_descent(s, prop, ismath)

    def draw_path(
        self, gc: GraphicsContextBase, path: Path, transform: Transform, rgbFace: Any = None
    ) -> None:
        hatch, clip, stroke = gc.get_hatch_path(), _clip(gc), _stroke(gc)
        # A line may run far beyond the page. Cutting an area there would change what it covers.
        within = self._page if rgbFace is None and hatch is None else None
        if not (outline := _outline(path, transform, within)):
            return
        if hatch is None:
            self._add(Shape(clip, outline, _fill(gc, rgbFace), stroke))
            return
        pen = Stroke(_colour(gc.get_hatch_color()), gc.get_hatch_linewidth())
        lines = tuple(segment for tile in _tiles(outline) for segment in _outline(hatch, tile))
        self._add(Shape(clip, outline, _fill(gc, rgbFace), None))
        self._add(Shape((*clip, outline), lines, None, pen))
        self._add(Shape(clip, outline, None, stroke))

    def draw_markers(
        self,
        gc: GraphicsContextBase,
        marker_path: Path,
        marker_trans: Transform,
        path: Path,
        trans: Transform,
        rgbFace: Any = None,
    ) -> None:
        points = trans.transform(path.vertices)
        points = points[((points >= self._page[:2]) & (points <= self._page[2:])).all(axis=1)]
        if len(points) and (outline := _outline(marker_path, marker_trans)):
            self._add(Shape(_clip(gc), outline, _fill(gc, rgbFace), _stroke(gc), points.tolist()))

    def draw_image(
        self, gc: GraphicsContextBase, x: float, y: float, im: Any, transform: Any = None
    ) -> None:
        if im.size:
            height, width = (side / self.get_image_magnification() for side in im.shape[:2])
            self._drawing.marks.append(Raster(_clip(gc), im[::-1].copy(), (x, y, width, height)))

    def draw_text(
        self,
        gc: GraphicsContextBase,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if ismath:
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
            return
        if (key := (s, hash(prop))) not in self._lines:
            self._lines[key] = self._typeset(s, prop)
        if glyphs := self._lines[key]:
            turn = np.exp(1j * np.radians(angle)) * prop.get_size_in_points() / EM
            matrix = tuple(map(float, (turn.real, turn.imag, -turn.imag, turn.real, x, y)))
            self._drawing.marks.append(Label(_clip(gc), s, _colour(gc.get_rgb()), matrix, glyphs))

    def _add(self, shape: Shape) -> None:
        if shape.fill or shape.stroke:
            self._drawing.marks.append(shape)

    def _typeset(self, text: str, prop: FontProperties) -> tuple[tuple[str, int, int], ...]:
        """Return the glyphs of a line, and add those that are new to the drawing."""
        font, scale, known = _font(prop), EM / text_to_path.FONT_SCALE, self._drawing.glyphs
        placed, new, _ = text_to_path.get_glyphs_with_font(font, text, known, True)  # type: ignore[arg-type]
        pieces = [*text, *(each for each in _LIGATURES if each in text)] if new else []
        meanings = {_glyph_for(font, piece): piece for piece in pieces}
        for name, (vertices, codes) in new.items():
            outline = _outline(Path(vertices, codes), Affine2D().scale(scale)) if len(codes) else ()
            known[name] = Glyph(name.rpartition("-")[0], outline, meanings.get(name, ""))
        return tuple((name, round(x * scale), round(y * scale)) for name, x, y, _ in placed)


@lru_cache(4096)
def _glyph_for(font: Any, text: str) -> str | None:
    """Return the name of the glyph for this text on its own, unless it takes several."""
    placed = text_to_path.get_glyphs_with_font(font, text)[0]
    return placed[0][0] if len(placed) == 1 else None


def _font(prop: FontProperties) -> Any:
    """Return the font of the first family, which falls back on those of the others."""
    paths = []
    for family in prop.get_family():
        (single := prop.copy()).set_family(family)
        paths.append(font_manager.findfont(single))
    font = font_manager.get_font(paths)
    font.set_size(text_to_path.FONT_SCALE, text_to_path.DPI)
    return font


def _outline(
    path: Path, transform: Transform, within: tuple[float, float, float, float] | None = None
) -> Outline:
    simplify = bool(within and path.should_simplify)
    segments = path.iter_segments(transform, clip=within, simplify=simplify)
    return tuple(
        ("Z", ()) if code == Path.CLOSEPOLY else (_COMMANDS[code], tuple(points.tolist()))
        for points, code in segments
    )


def _tiles(outline: Outline) -> Iterator[Transform]:
    """Yield the place of each square inch that an outline reaches into."""
    points = np.reshape([x for _, coordinates in outline for x in coordinates], (-1, 2))
    first, last = (end(points, axis=0) // _POINTS_PER_INCH for end in (np.min, np.max))
    for step in np.ndindex(*(last - first + 1).astype(int)):
        yield Affine2D().translate(*(first + step)).scale(_POINTS_PER_INCH)


def _clip(gc: GraphicsContextBase) -> Clip:
    outlines: list[Outline] = []
    if (box := gc.get_clip_rectangle()) is not None:
        (x0, y0), (x1, y1) = box.get_points().tolist()
        corners = ("M", (x0, y0)), ("L", (x1, y0)), ("L", (x1, y1)), ("L", (x0, y1))
        outlines.append((*corners, ("Z", ())))
    path, transform = gc.get_clip_path()
    if path is not None and transform is not None:
        outlines.append(_outline(path, transform))  # type: ignore[arg-type]
    return tuple(outlines)


def _colour(channels: Any, opacity: float | None = None) -> Colour:
    red, green, blue, own, *_ = (*map(float, channels), 1.0)
    return red, green, blue, own if opacity is None else opacity


def _fill(gc: GraphicsContextBase, face: Any) -> Colour | None:
    if face is None:
        return None
    colour = _colour(face, gc.get_alpha() if gc.get_forced_alpha() else None)
    return colour if colour[3] else None


def _stroke(gc: GraphicsContextBase) -> Stroke | None:
    colour, (offset, dashes) = _colour(gc.get_rgb()), gc.get_dashes()
    if not (colour[3] and gc.get_linewidth()):
        return None
    pattern = () if dashes is None else tuple(map(float, dashes))  # type: ignore[arg-type]
    return Stroke(
        colour, gc.get_linewidth(), gc.get_capstyle(), gc.get_joinstyle(), pattern, offset or 0
    )
