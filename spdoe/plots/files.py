"""Save figures as SVG and PDF. The same figures give the same bytes every time."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from io import BytesIO

from matplotlib import font_manager, rc_context, rcParams
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.text import Text

from spdoe.plots.style import drawn, fonts_for, house_style

#: The resolution of images, and of artists with too many points to be drawn one by one.
DPI = 220
_POINTS_PER_INCH = 72
#: A label may have control characters, which XML forbids.
_CONTROLS = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


@dataclass(frozen=True)
class Files:
    """Some figures. A format that was not asked for is empty."""

    svgs: list[bytes]
    #: A page for each figure. They share a file because embedding a font is slower than drawing.
    pdf: bytes


def rendered(
    draws: Iterable[Callable[[], Figure]], formats: Collection[str], *, editable: bool = False
) -> Files:
    """Draw figures, and save them as ``svg``, as ``pdf`` or as both.

    An SVG's text becomes outlines, which look the same in every browser, unless it is ``editable``.
    """
    svgs, about = [], {"Creator": "spdoe", "CreationDate": None}
    with house_style(), PdfPages(pdf := BytesIO(), metadata=about) as pages:
        for draw in draws:
            with drawn(draw) as figure:
                _freeze_layout(figure)
                if "svg" in formats:
                    svgs.append(_svg(figure, editable=editable))
                if "pdf" in formats:
                    _outline_what_cannot_be_embedded(figure)
                    pages.savefig(figure, dpi=DPI)
    return Files(svgs, pdf.getvalue())


def _freeze_layout(figure: Figure) -> None:
    """Lay out a figure once. Saving would do so for each format, and would draw twice for that."""
    # Measuring what cannot stick out of a panel would be half the layout's work.
    for ax in figure.axes:
        for artist in (*ax.lines, *ax.collections, *ax.patches):
            if artist.get_clip_on():
                artist.set_in_layout(False)
        for spine in ax.spines.values():
            spine.set_in_layout(False)
        for axis in (ax.xaxis, ax.yaxis):
            if not axis.get_label_text():  # placing a label measures all the ticks' labels again
                axis.set_label_coords(0.5, 0.5)
                axis.label.set_visible(False)
    if engine := figure.get_layout_engine():
        FigureCanvasSVG(figure)
        figure.set_dpi(_POINTS_PER_INCH)
        engine.execute(figure)
        figure.set_layout_engine(None)


def _svg(figure: Figure, *, editable: bool) -> bytes:
    about = {"Creator": "spdoe", "Date": None}
    with rc_context({"svg.fonttype": "none" if editable else "path"}):
        figure.savefig(file := BytesIO(), format="svg", dpi=DPI, metadata=about)
    return _CONTROLS.sub(b"", file.getvalue())


def _outline_what_cannot_be_embedded(figure: Figure) -> None:
    """matplotlib declares every font to be TrueType, which is invalid for one such as Noto CJK."""
    if not all(map(_is_true_type, rcParams["font.family"])):
        for text in figure.findobj(Text):
            if fonts_for(text.get_text()) and not text.get_path_effects():
                text.set_path_effects([Normal()])


def _is_true_type(family: str) -> bool:
    path = font_manager.findfont(font_manager.FontProperties(family=[family]))
    profile = font_manager.get_font(path).get_sfnt_table("maxp")
    return bool(profile and profile["maxPoints"])
