"""Build a report's table from declared columns, and print a table in the terminal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import pandas as pd

from spdoe.analysis.rates import Bounded
from spdoe.report import words
from spdoe.report.blocks import Cell, Table

#: Where a row has a value: the name of a column or attribute, or a function of the row.
Source = str | Callable[[Any], Any]
#: Copies of the figures' `WORSE` and `BETTER`, since importing those would load matplotlib.
_WORST, _BEST = np.array([232, 131, 58]), np.array([109, 179, 224])


def heat(gain: float) -> str:
    """Return a cell's background for a change from -1, the worst, to 1, the best."""
    colour = 255 + min(abs(gain), 1) ** 0.5 * ((_WORST if gain < 0 else _BEST) - 255)
    return "#" + bytes(np.nan_to_num(colour, nan=255).round().astype(int).tolist()).hex()


def _reader(source: Source) -> Callable[[Any], Any]:
    if callable(source):
        return source
    return lambda row: getattr(row, source) if hasattr(row, source) else attrgetter(source)(row)


@dataclass(frozen=True)
class Column:
    """A column's head, and how to make its cell from a row. A missing value is shown as a dash."""

    head: str | Cell
    cell: Callable[[Any], Cell]
    is_text: bool = False

    @classmethod
    def of(cls, head: str | Cell, source: Source, spell: Callable[[Any], str | Cell] = str) -> Self:
        """A column of numbers, each formatted by ``spell``."""
        read = _reader(source)

        def cell(row: Any) -> Cell:
            value = read(row)
            missing = value is None or (pd.api.types.is_scalar(value) and pd.isna(value))
            return Cell.of(words.BLANK if missing else spell(value))

        return cls(head, cell)

    @classmethod
    def text(cls, head: str | Cell, source: Source) -> Self:
        """A column of text. The columns of text at the start of a table are aligned left."""
        return replace(cls.of(head, source), is_text=True)

    @classmethod
    def name(cls, head: str | Cell, source: Source) -> Self:
        """A column of text that names the rows."""
        return cls.text(head, source).styled("name")

    @classmethod
    def number(cls, head: str | Cell, source: Source, digits: int = 3) -> Self:
        return cls.of(head, source, lambda value: words.number(value, digits))

    @classmethod
    def change(cls, head: str | Cell, source: Source, digits: int = 3) -> Self:
        """A column of numbers with their signs."""
        return cls.of(head, source, lambda value: words.number(value, digits, signed=True))

    @classmethod
    def count(cls, head: str | Cell, source: Source) -> Self:
        return cls.of(head, source, lambda value: f"{int(value):,}")

    @classmethod
    def share(cls, head: str | Cell, source: Source, digits: int = 0) -> Self:
        return cls.of(head, source, lambda value: f"{value:.{digits}%}")

    @classmethod
    def p(cls, source: Source = "p_adjusted", head: str | Cell = "p") -> Self:
        return cls.of(head, source, words.p_value)

    @classmethod
    def interval(
        cls,
        low: Source = "ci_low",
        high: Source = "ci_high",
        head: str | Cell = "95% interval",
        *,
        signed: bool = False,
        digits: int | None = None,
    ) -> Self:
        read_low, read_high = _reader(low), _reader(high)
        return cls.of(
            head,
            lambda row: Bounded(0, read_low(row), read_high(row)),
            lambda ends: words.bounds(ends, signed=signed, digits=digits),
        )

    def styled(self, style: str, where: Source | None = None) -> Self:
        """Add a CSS class of report.css to all cells, or to those of the rows ``where`` is true."""
        applies = _reader(where or (lambda _: True))
        return self._changed(
            lambda cell, row: (
                replace(cell, style=f"{cell.style} {style}".strip()) if applies(row) else cell
            )
        )

    def bold(self, where: Source = "significant") -> Self:
        return self.styled("strong", where)

    def shaded(self, colour: Source) -> Self:
        """Give each cell a background, which is a CSS colour or empty."""
        return self._changed(lambda cell, row: replace(cell, background=_reader(colour)(row)))

    def noted(self, note: Source) -> Self:
        """Give each cell a smaller second line."""
        return self._changed(lambda cell, row: replace(cell, note=_reader(note)(row)))

    def _changed(self, change: Callable[[Cell, Any], Cell]) -> Self:
        return replace(self, cell=lambda row: change(self.cell(row), row))


def table(
    rows: pd.DataFrame | Iterable[Any],
    *columns: Column | None,
    caption: str = "",
    style: str = "dense",
    grouped: bool = False,
    most: int | None = None,
    rest_in: str = "",
) -> list[Table]:
    """Return a list with the table of these rows, which is empty if there are no rows.

    The rows are those of a DataFrame, or any objects. A column that is None is left out. Only the
    first ``most`` rows are shown, and the caption then says that the file ``rest_in`` has the rest.
    """
    if isinstance(rows, pd.DataFrame):
        records = rows.rename(columns=str).to_dict("records")
        rows = (SimpleNamespace(**{str(k): v for k, v in record.items()}) for record in records)
    rows, shown = list(rows), [column for column in columns if column]
    if most is not None and len(rows) > most:
        more = f"{len(rows) - most:,} more"
        caption += f" {rest_in} has {more}." if rest_in else f" There are {more}."
    cells = [[column.cell(row) for column in shown] for row in rows[:most]]
    texts = next((n for n, column in enumerate(shown) if not column.is_text), len(shown))
    head = [column.head for column in shown]
    return [Table(head, cells, caption.strip(), texts, style, grouped)] if cells else []


def terminal(tables: Iterable[Table]) -> Iterator[str]:
    """Lay out tables for the terminal, without their captions and the notes of their cells."""
    for each in tables:
        head = [f"{cell.text} {cell.note}".strip() for cell in map(Cell.of, each.head)]
        rows = [[Cell.of(cell).text for cell in row] for row in each.rows]
        full = [row + [""] * (len(head) - len(row)) for row in rows]
        yield from aligned([head, *full], len(rows), each.text_columns)


def aligned(
    rows: Sequence[Sequence[str]], total: int, text_columns: int | None = None
) -> Iterator[str]:
    """Lay out a header and rows in columns, and say how many of ``total`` rows are left out.

    The columns after the first ``text_columns`` are aligned right.
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    left = len(widths) if text_columns is None else text_columns
    for row in rows:
        cells = (c.ljust(widths[n]) if n < left else c.rjust(widths[n]) for n, c in enumerate(row))
        yield "  " + "  ".join(cells).rstrip()
    if total >= len(rows):
        yield f"  … and {total - len(rows) + 1:,} more"
