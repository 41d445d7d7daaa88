"""What every `--dry-run` prints."""

from collections.abc import Iterator, Sequence

from spdoe.inputs.dataset import TableFacts
from spdoe.report.words import count

MOST_LINES = 64


def data_lines(data: str, facts: TableFacts | None) -> Iterator[str]:
    yield f"Data: {data}."
    if facts:
        rows = [
            (c.name, c.role, f"{c.missing:,}" if c.content else "", c.content)
            for c in facts.shown(MOST_LINES)
        ]
        yield from aligned([("column", "read as", "missing", "values"), *rows], len(facts.columns))
        yield from facts.notes


def aligned(rows: Sequence[Sequence[str]], total: int) -> Iterator[str]:
    """Lay out a head and some of ``total`` rows."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(c.ljust(w) for c, w in zip(row, widths, strict=True)).rstrip()
    if total >= len(rows):
        yield f"  … and {total - len(rows) + 1:,} more"


def duration(seconds: float) -> str:
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return count(round(seconds / size), unit)
    return count(max(1, round(seconds)), "second")
