"""A report draws its figures with its own writers, which must agree with matplotlib's."""

import os
import shutil
import subprocess
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from fontTools.ttLib import TTFont
from matplotlib import font_manager
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from PIL import Image
from pypdf import PdfReader
from scipy.ndimage import gaussian_filter

import spdoe
from spdoe.plots.style import drawn, fonts_for, page_wide, panels, rendered
from spdoe.plots.vector import Label, recorded
from spdoe.report.overlay import alone
from spdoe.report.pdf import form_of
from spdoe.report.svg import svg_of

GREEK = "Δθ −0.5 effects"
#: Pixels per inch of the pictures that are compared, and their size.
DPI, SIZE = 192, (7 * 192, 3 * 192)


def every_kind_of_mark():
    figure, rng = page_wide(3), np.random.default_rng(0)
    lines, bars, area, image = figure.subplots(1, 4)
    x = np.linspace(0, 9, 200)
    lines.plot(x, np.where((x > 4) & (x < 5), np.nan, np.sin(x)), "--", lw=3)
    lines.plot([1, 3, np.nan, 99], [0.5, -0.5, 0, 0], "^", ms=12, mfc="none", mew=2)
    lines.scatter([2, 7], [-0.8, 0], 200, ["red", "white"], edgecolors="black", alpha=0.5)
    lines.set(xlim=(0, 8), xlabel=GREEK, ylabel="Turned", title="Bold")
    bars.bar([0, 1], [1, 2], color=["orange", "white"], ec="blue", hatch="//", label="Hatched")
    bars.text(0, 1.5, "Halo", size=14, path_effects=[withStroke(linewidth=4, foreground="cyan")])
    bars.legend()
    filled = area.contourf(x, x, np.add.outer(x, x**2))
    filled.set_clip_path(Circle((4, 4), 3, transform=area.transData))
    area.plot(*(9 * rng.random((2, 9))), "o", ms=9, alpha=0.6, color="red", rasterized=True)
    figure.colorbar(image.imshow([[0, 1], [2, 5], [3, 4]], aspect="auto"))
    return figure


def as_pdf(drawing):
    return alone(form_of(drawing))


def shown_by_poppler(drawing, folder):
    if not shutil.which("pdftoppm"):
        pytest.skip("this needs poppler's pdftoppm")
    words = ["pdftoppm", "-r", str(DPI), "-"]
    done = subprocess.run(words, input=as_pdf(drawing), capture_output=True, check=True)
    assert done.stderr == b""
    return Image.open(BytesIO(done.stdout))


def shown_by_chromium(drawing, folder):
    if not (browser := shutil.which("chromium")):
        pytest.skip("this needs Chromium")
    (folder / "figure.svg").write_bytes(svg_of(drawing))
    options = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    options += ["--disable-component-update", "--disable-sync", f"--user-data-dir={folder}/own"]
    options += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    options += ["--force-device-scale-factor=2", "--window-size=800,600", "--screenshot=seen.png"]
    words = [browser, *options, (folder / "figure.svg").as_uri()]
    subprocess.run(words, cwd=folder, capture_output=True, check=True, timeout=120)
    return Image.open(folder / "seen.png")


def blurred(image):
    pixels = np.asarray(image.convert("RGB").crop((0, 0, *SIZE)), float)
    return gaussian_filter(pixels, (6, 6, 0))


@pytest.mark.slow
@pytest.mark.parametrize("shown", [shown_by_poppler, shown_by_chromium])
def test_a_figure_looks_as_matplotlib_draws_it(shown, tmp_path):
    with drawn(every_kind_of_mark) as figure:
        drawing = recorded(figure)
        figure.set_layout_engine("none")
        figure.savefig(expected := BytesIO(), dpi=DPI)
    gaps = np.abs(blurred(shown(drawing, tmp_path)) - blurred(Image.open(expected)))
    assert gaps.max() < 40


def test_the_layout_keeps_every_label_on_the_page():
    def draw():
        figure, axes = panels(["One", "Two", "Three"], 3, 1)
        for ax in axes:
            ax.plot([0, 1e5], [-1e5, 0])
        axes[0].set_yticks([0], ["a long label beside the axis"])
        axes[1].set_xlabel("Below")
        return figure

    drawing = rendered(draw)
    for label in (mark for mark in drawing.marks if isinstance(mark, Label)):
        scale, *_, left, bottom = label.matrix
        assert 0 < left < left + scale * label.glyphs[-1][1] + 4 < drawing.width
        assert 0 < bottom < drawing.height - 5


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


def test_text_with_ligatures_can_be_searched_for():
    drawing = rendered(lambda: panels([f"{GREEK}, fitted"], 1, 1, even=True)[0])
    assert f"{GREEK}, fitted" in PdfReader(BytesIO(as_pdf(drawing))).pages[0].extract_text()


def test_a_font_with_cubic_outlines_is_embedded_as_true_type():
    paths = (path for path in sorted(font_manager.findSystemFonts()) if path.endswith(".otf"))
    if not (path := next((p for p in paths if font_manager.get_font(p).get_char_index(83)), None)):
        pytest.skip("this system has no OpenType font")
    font_manager.fontManager.addfont(path)

    def draw():
        figure = page_wide(1)
        figure.add_subplot().set_title("S", family=font_manager.get_font(path).family_name)
        return figure

    drawing = rendered(draw)
    assert any(step == "C" for glyph in drawing.glyphs.values() for step, _ in glyph.outline)
    require_outline_fonts(PdfReader(BytesIO(as_pdf(drawing))))


def test_any_label_gives_valid_svg_and_the_same_bytes_each_time():
    label = '"><script>&\x07'
    first, second = (rendered(lambda: panels([label], 1, 1)[0]) for _ in range(2))
    assert (svg_of(first), as_pdf(first)) == (svg_of(second), as_pdf(second))
    labels = [node.get("aria-label") for node in ElementTree.fromstring(svg_of(first)).iter()]
    assert label[:-1] in labels
