"""The order of every page one: the conclusion, its chart and table, and then the caveats."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from spdoe.report.blocks import Block, Cell, Code, Heading, Paragraph, Picture, Report, Table
from spdoe.report.checks import Caveat
from spdoe.report.words import listed, sentence_case

if TYPE_CHECKING:  # a run without a report should not wait for matplotlib
    from spdoe.plots.chart import Row

FURTHER_NOTES = "Further notes"
#: Number of lines on a page below its title, and of characters in one line.
LINES, _CHARACTERS = 59, 122
_LINES_PER_INCH = 5.8
_COLOURS = {
    "worse": "orange is clearly worse",
    "better": "blue is clearly better",
    "unclear": "grey is not clear",
}


def page_one(
    conclusion: Iterable[str],
    setting: str,
    evidence: Iterable[Block],
    caveats: Sequence[Caveat],
    *,
    heading: str = "Before you decide",
) -> list[Block]:
    """Assemble page one. ``setting`` says what was done.

    The caveats must be sorted with the most serious first. If they do not all fit, only the leads
    of the last ones are shown.
    """
    sentences = " ".join(filter(None, conclusion))
    blocks: list[Block] = [
        Paragraph(sentences.replace(" = ", "\u00a0=\u00a0"), style="conclusion"),
        Paragraph(setting, style="lede"),
        *evidence,
    ]
    if not (decisive := [caveat for caveat in caveats if not caveat.minor]):
        return blocks
    for in_full in range(len(decisive), 0, -1):
        shown: list[Block] = [Heading(heading), *(c.as_block() for c in decisive[:in_full])]
        if leads := " ".join(caveat.lead for caveat in decisive[in_full:]):
            shown.append(Paragraph(f"{leads} See “{FURTHER_NOTES}”.", "Also:", "limit"))
        if lines_of([*blocks, *shown]) <= LINES:
            break
    return [*blocks, *shown]


def colour_key(rows: Iterable["Row"]) -> str:
    """Explain the colours that a chart's bars have, and why a grey bar may look significant."""
    drawn = [(row.tone, row.estimate) for row in rows if row.estimate]
    tones = {tone for tone, _ in drawn}
    text = listed(meaning for tone, meaning in _COLOURS.items() if tone in tones)
    if any(tone == "unclear" and e.low * e.high > 0 for tone, e in drawn):
        text += (
            ". “Clear” allows for the number of tests and the intervals do not, so a grey bar's "
            "interval can exclude 0"
        )
    return f"{sentence_case(text)}." if text else ""


def further_notes(caveats: Sequence[Caveat], front: Sequence[Block]) -> list[Block]:
    """Return the caveats that this page one does not have in full."""
    return [caveat.as_block() for caveat in caveats if caveat.as_block() not in front]


def needs_break(report: Report) -> bool:
    """Tell whether page one has so much room below the contents that it must be ended by force.

    A fuller page ends by itself. If it spilled over, a forced break would leave page two blank.
    """
    return lines_of(report.front) + len(report.sections) / 2 + 11 <= LINES


def is_short(blocks: Iterable[Block], share: float = 1 / 3) -> bool:
    """Tell whether blocks fill at most this share of a page.

    Only short blocks are kept together, since that can leave a gap as long as they are.
    """
    return lines_of(blocks) <= share * LINES


def lines_of(blocks: Iterable[Block]) -> float:
    """Return roughly how many lines of the PDF these blocks fill."""
    return sum(map(_lines, blocks))


def _wrapped_lines(text: str, characters: float) -> float:
    return -(-len(text) // characters)


def _lines(block: Block) -> float:
    match block:
        case Heading():
            return 2.2
        case Paragraph(style="conclusion"):
            return 0.5 + 1.2 * _wrapped_lines(block.lead + block.text, 0.8 * _CHARACTERS)
        case Paragraph():
            return 0.4 + _wrapped_lines(block.lead + block.text, _CHARACTERS)
        case Code():
            return 1.5 + 0.9 * sum(_wrapped_lines(line, 100) for line in block.text.splitlines())
        case Picture():
            caption = 0.9 * _wrapped_lines(block.title + block.caption, 1.15 * _CHARACTERS)
            return 1.4 + block.height * _LINES_PER_INCH + caption
        case Table():
            rows = sum(map(_row_lines, [block.head, *block.rows]))
            return 0.6 + rows + 0.9 * _wrapped_lines(block.caption, 1.15 * _CHARACTERS)


def _row_lines(row: Sequence[str | Cell]) -> float:
    cells = list(map(Cell.of, row))
    widest = max(_CHARACTERS - sum(sorted(len(cell.text) + 2 for cell in cells)[:-1]), 36)
    return 0.35 + max(
        _wrapped_lines(cell.text or " ", widest) + 0.8 * bool(cell.note) for cell in cells
    )
