"""The building blocks of a report. Every command builds these, and one template renders them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, ClassVar, Self, TypeVar

if TYPE_CHECKING:  # a study without a report need not import matplotlib
    from matplotlib.figure import Figure

#: In the HTML, a table with this many rows can be sorted by a click on a column's head.
_LONG_TABLE = 10
#: The height in inches above which a figure of several panels is divided.
_TALLEST = 6.0


@dataclass(frozen=True)
class Paragraph:
    kind: ClassVar = "paragraph"
    text: str
    #: Bold words at the start of the paragraph.
    lead: str = ""
    style: str = ""


@dataclass(frozen=True)
class Heading:
    kind: ClassVar = "heading"
    text: str


@dataclass(frozen=True)
class Code:
    kind: ClassVar = "code"
    text: str


@dataclass(frozen=True)
class Cell:
    text: str
    #: A smaller second line.
    note: str = ""
    #: CSS classes of report.css.
    style: str = ""
    background: str = ""

    @classmethod
    def of(cls, cell: "str | Cell") -> "Cell":
        return cell if isinstance(cell, Cell) else cls(cell)


@dataclass(frozen=True)
class Table:
    kind: ClassVar = "table"
    head: Sequence[str | Cell]
    #: A row with only one cell is a subheading for the rows below it.
    rows: Sequence[Sequence[str | Cell]]
    caption: str = ""
    #: Number of columns on the left that hold text. The others hold numbers.
    text_columns: int = 1
    style: str = ""
    #: Whether to group the rows by their first cell: repeats are faint, and a rule parts the
    #: groups.
    grouped: bool = False

    @property
    def sortable(self) -> bool:
        return len(self.rows) >= _LONG_TABLE


@dataclass(frozen=True)
class Picture:
    kind: ClassVar = "picture"
    draw: "Callable[[], Figure]"
    title: str
    caption: str
    #: Alternative text for a reader who cannot see the figure. The default is the caption.
    description: str = ""
    #: Approximate height in inches, used only to estimate what fits on page one.
    height: float = 3.0


Block = Paragraph | Heading | Code | Table | Picture


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    #: Page one, for someone who reads nothing else.
    front: Sequence[Block]
    sections: Sequence[Section] = ()
    #: A text that describes the study, for the methods section of a paper.
    methods: str = ""

    @property
    def blocks(self) -> list[Block]:
        return [*self.front, *(block for section in self.sections for block in section.blocks)]

    @property
    def pictures(self) -> list[Picture]:
        return [block for block in self.blocks if isinstance(block, Picture)]

    @classmethod
    def of(
        cls, title: str, front: Sequence[Block], sections: Mapping[str, Iterable[Block]]
    ) -> Self:
        """Build a report from sections by title, leaving out the empty ones."""
        every = (Section(name, list(blocks)) for name, blocks in sections.items())
        return cls(title, front, [section for section in every if section.blocks])


if TYPE_CHECKING:
    from matplotlib.figure import Figure

Item = TypeVar("Item")


def batches(items: Sequence[Item], most: int, step: int = 1) -> Iterator[Sequence[Item]]:
    """Split items into the fewest parts of about equal length, with at most ``most`` in each.

    The length of every part but the last is a multiple of ``step``.
    """
    parts = -(-len(items) // most)
    size = step * -(-len(items) // (max(parts, 1) * step))
    return (items[i * size : (i + 1) * size] for i in range(parts))


def paged(
    draw: "Callable[[Sequence[Item]], Figure]",
    parts: Iterator[Sequence[Item]],
    title: str,
    caption: str,
) -> Iterator[Picture]:
    """Yield a figure for each part. Only the first has the caption.

    A figure cannot go on over pages, so a tall one would leave the page before it mostly blank. A
    part is therefore divided further, into figures that take little more than half a page.
    """
    from spdoe.plots.style import WIDTH, shape_of

    def is_low(part: Sequence[Item]) -> bool:
        return WIDTH * shape_of(partial(draw, part)) <= _TALLEST

    def divided(part: Sequence[Item]) -> Iterator[Sequence[Item]]:
        most = next((n for n in range(len(part), 1, -1) if is_low(part[:n])), 1)
        # An even length keeps together what is drawn in pairs.
        return batches(part, most, 2 - most % 2)

    for n, part in enumerate(chain.from_iterable(map(divided, parts))):
        yield Picture(partial(draw, part), title, "Continued." if n else caption)
