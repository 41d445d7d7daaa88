"""The SVG and PDF files of figures, and their fonts."""

from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from fontTools.ttLib import TTFont
from matplotlib import font_manager
from pypdf import PdfReader

import spdoe
from spdoe.plots import style
from spdoe.plots.files import rendered
from spdoe.plots.style import fonts_for, panels
from spdoe.report.blocks import Picture, Report
from spdoe.report.render import Rendering

GREEK = "Δθ −0.5 effects"


def titled(title):
    return lambda: panels([title], 1, 1, even=True)[0]


def test_the_layout_keeps_every_label_on_the_page():
    figure, axes = panels(["One", "Two", "Three"], 3, 1)
    for ax in axes:
        ax.plot([0, 1e5], [-1e5, 0])
    axes[0].set_yticks([0], ["a long label beside the axis"])
    axes[1].set_xlabel("Below")
    rendered([lambda: figure], ["svg"])
    inked = figure.get_tightbbox()
    assert figure.bbox_inches.count_contains(inked.corners()) == 4


def fonts_in(resources):
    """Yield the fonts of a page, with those of the figures on it."""
    yield from (font.get_object() for font in resources.get("/Font", {}).values())
    for form in resources.get("/XObject", {}).values():
        yield from fonts_in(form.get_object().get("/Resources", {}))


def require_outline_fonts(pdf):
    """Check that every font is embedded as the kind of font that it is declared to be."""
    fonts = [font for page in pdf.pages for font in fonts_in(page["/Resources"])]
    assert {font["/Subtype"] for font in fonts} == {"/Type0"}
    for font in (font["/DescendantFonts"][0].get_object() for font in fonts):
        if font["/Subtype"] == "/CIDFontType2":
            file = font["/FontDescriptor"]["/FontFile2"].get_data()
            assert "glyf" in TTFont(BytesIO(file))


@pytest.mark.slow
@pytest.mark.usefixtures("pdf_pages")
@pytest.mark.parametrize("label", [GREEK, "温度"])
def test_no_pdf_has_type_3_fonts_and_its_labels_can_be_read(label, tmp_path):
    if label != GREEK and not fonts_for(label):
        pytest.skip("this system has no Chinese font")
    rng = np.random.default_rng(0)
    memberships, truth = rng.dirichlet([1, 1], 80), rng.choice(["a", "b"], 80)
    spdoe.score({label: memberships}, truth, out=tmp_path, export=True, jobs=1)
    files = {path.stem: PdfReader(path) for path in tmp_path.rglob("*.pdf")}
    for pdf in files.values():
        require_outline_fonts(pdf)
    for name in ("report", "confusion-matrices"):
        (text,) = (t for page in files[name].pages if "True class" in (t := page.extract_text()))
        assert label.replace(" effects", "") in text


@pytest.mark.slow
@pytest.mark.usefixtures("pdf_pages")
def test_each_figure_lies_above_its_own_caption():
    pictures = [Picture(titled(f"Drawn{n}."), f"Caption{n}", "") for n in range(11)]
    pdf = PdfReader(BytesIO(Rendering(Report.of("T", pictures, {}), ["pdf"]).pdf()))
    texts = [page.extract_text() for page in pdf.pages]
    for n in range(11):
        assert [f"Drawn{n}." in text for text in texts] == [f"Caption{n}." in t for t in texts]


def test_text_in_a_font_with_cubic_outlines_is_drawn_and_not_embedded(monkeypatch):
    paths = [path for path in sorted(font_manager.findSystemFonts()) if path.endswith(".otf")]
    monkeypatch.setattr(style, "_system_fonts", lambda: paths)
    cubic = (font_manager.get_font(path) for path in paths if "CFF " in TTFont(path, lazy=True))
    letters = (chr(code) for font in cubic for code in font.get_charmap())
    if not (letter := next((x for x in letters if x.isalpha() and fonts_for(x)), None)):
        pytest.skip("this system has no OpenType font with letters of its own")
    blank, lettered = (
        PdfReader(BytesIO(rendered([titled(title)], ["pdf"]).pdf)) for title in ("", letter)
    )
    require_outline_fonts(lettered)
    assert len(lettered.pages[0]["/Contents"].get_data()) > len(
        blank.pages[0]["/Contents"].get_data()
    )


def test_any_label_gives_valid_svg_and_the_same_bytes_each_time():
    first, second = (rendered([titled('--"><script>&\x07')], ["svg", "pdf"]) for _ in range(2))
    assert first == second
    assert not any("script" in node.tag for node in ElementTree.fromstring(first.svgs[0]).iter())
