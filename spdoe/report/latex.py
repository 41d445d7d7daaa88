"""A report's table as LaTeX, for a document that loads booktabs and graphicx."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from spdoe.report.blocks import Cell, Table, batches

#: A longer table is cut into several, so that a page can end between them.
_MOST_ROWS = 36
#: A table with more characters across than this has its longer cells set on several lines.
_PAGE_CHARACTERS = 72
#: This shrinks a table that is wider than the line. Without graphicx it does nothing.
_FIT = (
    "\\providecommand{\\resizebox}[3]{#3}%\n"
    "\\noindent\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%"
)
_COMMANDS = {
    "\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless",
    ">": "textgreater", "|": "textbar", "†": "dag", "‡": "ddag", "…": "ldots", "°": "textdegree",
}  # fmt: skip
_MATH = {
    "−": "-", "×": r"\times", "±": r"\pm", "→": r"\rightarrow", "≤": r"\leq", "≥": r"\geq",
    "∞": r"\infty", "²": "{}^2", "³": "{}^3", "µ": r"\mu", "·": r"\cdot",
}  # fmt: skip
_ESCAPES = (
    {c: f"\\{c}" for c in "#$%&_{}"}
    | {c: f"\\{name}{{}}" for c, name in _COMMANDS.items()}
    | {c: f"${formula}$" for c, formula in _MATH.items()}
    # These would start an optional argument, join a ligature, or mean something to babel.
    | {c: f"{{{c}}}" for c in "[]*`"}
    | {
        '"': r"\texttt{\char34}",
        "–": "--",
        "—": "---",
        "“": "``",
        "”": "''",
        "\u2018": "`",
        "’": "'",
    }
    | {"\u00a0": "~"}
)
#: The letters beyond ASCII that pdfLaTeX can set without any package.
_ACCENTED = set("àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßœłćčďěňřšťůźżžşğıőűńś")


def escaped(text: str) -> str:
    """Return LaTeX that prints this text, and that can never be taken for a command."""
    text = unicodedata.normalize("NFC", re.sub(r"[^\S\u00a0]+", " ", text))
    # Two hyphens in a row would be set as a dash.
    pieces = ("{}-" if text[i - 1 : i + 1] == "--" else _character(c) for i, c in enumerate(text))
    return "".join(pieces).strip()


def _character(c: str) -> str:
    if c in _ESCAPES:
        return _ESCAPES[c]
    if (c.isascii() and c.isprintable()) or c.lower() in _ACCENTED:
        return c
    if unicodedata.category(c).startswith("C"):
        return ""
    # pdfLaTeX would fail on this character and prints its code point instead. XeLaTeX and LuaLaTeX
    # print the character itself.
    return rf"\ifdefined\Umathcode{{{c}}}\else{{[U+{ord(c):04X}]}}\fi{{}}"


def to_latex(table: Table) -> str:
    """Return a ``tabular`` environment, with the table's caption above it as a comment."""
    lines = ["% Written by spdoe. It needs \\usepackage{booktabs,graphicx}."]
    lines += [f"% Caption: {escaped(table.caption)}"] if table.caption else []
    parts = list(batches(table.rows, _MOST_ROWS)) or [[]]
    tabulars = ("\n".join(_tabular(table, rows)) for rows in parts)
    return "\n".join([*lines, "\n\n\\bigskip\n".join(tabulars), ""])


def _tabular(table: Table, rows: Sequence[Sequence[str | Cell]]) -> Iterator[str]:
    widths = _widths(table)
    sides = [
        "l" if j < table.text_columns or "remark" in head.style else "r"
        for j, head in enumerate(map(Cell.of, table.head))
    ]

    def line(row: Sequence[str | Cell]) -> str:
        return " & ".join(map(_cell, row, widths, sides)) + " \\\\"

    yield _FIT
    yield f"\\begin{{tabular}}{{{''.join(sides)}}}"
    yield "\\toprule"
    yield line(table.head)
    yield "\\midrule"
    for row in rows:
        if len(row) == 1 < len(table.head):
            title = _cell(row[0], sum(widths), "l")
            yield f"\\multicolumn{{{len(table.head)}}}{{l}}{{\\itshape {title}}} \\\\"
        else:
            yield line(row)
    yield "\\bottomrule"
    yield "\\end{tabular}}"


def _widths(table: Table) -> list[int]:
    """Return the number of characters after which each column's cells are broken into lines."""
    columns = _columns(table)
    natural = [max(map(_length, column)) for column in columns]
    if sum(natural) + 2 * len(natural) <= _PAGE_CHARACTERS:
        return natural
    widths = []
    for head, *body in columns:
        wanted = max([min(_length(head), 12), *map(_length, body)])
        words = (word for cell in (head, *body) for word in f"{cell.text} {cell.note}".split())
        widths.append(max([min(wanted, 20 if wanted < 60 else 36), *map(len, words)]))
    return widths


def _columns(table: Table) -> list[list[Cell]]:
    """Return each column's cells from its head down, without the rows that are subheadings."""
    rows = [table.head, *(row for row in table.rows if len(row) == len(table.head))]
    return [list(map(Cell.of, column)) for column in zip(*rows, strict=True)]


def _length(cell: Cell) -> int:
    return max(len(cell.text), len(cell.note))


def _cell(given: str | Cell, width: int, side: str) -> str:
    cell = Cell.of(given)
    text = escaped(cell.text)
    if text and "strong" in cell.style.split():
        text = f"\\textbf{{{text}}}"
    if cell.note:
        text = f"\\strut {text}\\\\{{\\footnotesize {escaped(cell.note)}}}"
    if _length(cell) > width:
        ragged = "\\raggedright" if side == "l" else "\\raggedleft"
        return f"\\parbox[t]{{{width / 2:g}em}}{{{ragged} {text}\\strut}}"
    if cell.note:
        return f"\\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{text}\\end{{tabular}}"
    return text
