"""How the blocks of any report fall onto the pages of its PDF."""

import re
from functools import partial
from io import BytesIO

import pytest
from pypdf import PdfReader

from spdoe.plots.style import WIDTH, panels, shape_of
from spdoe.report.blocks import Code, Paragraph, Report, Table, batches, paged
from spdoe.report.render import Rendering

#: The height in points of the top and of the bottom of the text on a page.
TOP, BOTTOM = 799, 48


def lines(count):
    return [Paragraph(f"Line {n}.") for n in range(count)]


def gallery(items):
    return panels(list(map(str, items)), 4, 2.05, even=True)[0]


def typeset(front, **sections):
    """Return each page's text, and the share of the page that lies above its last line."""
    pages = []
    for page in PdfReader(BytesIO(Rendering(Report.of("T", front, sections), ["pdf"]).pdf())).pages:
        heights = []

        def note(text, outer, inner, *_, heights=heights):
            if re.search(r"Line|Caption|Continued|Row|key", text):
                heights.append(outer[5] + outer[3] * inner[5])

        text = page.extract_text(visitor_text=note)
        pages.append((text, (TOP - min(heights)) / (TOP - BOTTOM)))
    return pages


def test_a_tall_figure_of_panels_is_divided_and_keeps_every_panel():
    pictures = list(paged(gallery, batches(range(16), 16, 4), "Title", "Caption."))
    assert [list(picture.draw.args[0]) for picture in pictures] == [[*range(8)], [*range(8, 16)]]
    assert max(WIDTH * shape_of(picture.draw) for picture in pictures) < 5
    assert [picture.caption for picture in pictures] == ["Caption.", "Continued."]


@pytest.mark.slow
@pytest.mark.usefixtures("pdf_pages")
@pytest.mark.parametrize(
    "tall",
    [
        partial(paged, gallery, [range(16)], "Title", "Caption."),
        lambda: [Table(["A", "B"], [[f"Row {n}", "long " * 60] for n in range(20)])],
        lambda: [Code("key: value\n" * 60)],
    ],
    ids=["figure", "table", "code"],
)
def test_a_tall_block_leaves_no_page_mostly_blank(tall):
    pages = typeset(lines(3), first=[*lines(12), *tall()], last=lines(3))
    assert len(pages) == 3
    assert pages[1][1] > 0.6


@pytest.mark.slow
@pytest.mark.usefixtures("pdf_pages")
def test_lines_that_spill_from_page_one_do_not_get_a_page_of_their_own():
    first, second = typeset(lines(44), only=lines(3))
    assert "Line 43." not in first[0]
    assert ("Line 43." in second[0], "Contents" in second[0]) == (True, True)


@pytest.mark.slow
@pytest.mark.usefixtures("pdf_pages")
def test_the_last_paragraph_is_never_alone_on_the_last_page():
    for length in (66, 68, 70):
        last = typeset(lines(3), only=[Code("key: value\n" * length), *lines(1)])[-1][0]
        assert last.count("key") >= 12


@pytest.mark.slow
@pytest.mark.usefixtures("pdf_pages")
@pytest.mark.parametrize("front", [30, 35, 37, 39])
def test_the_contents_are_never_divided_between_pages(front):
    pages = typeset(lines(front), **{f"Part{letter}": lines(5) for letter in "abcdefghijkl"})
    (contents,) = (text for text, _ in pages if "Contents" in text)
    assert len(set(re.findall(r"Part\w", contents))) == 12
