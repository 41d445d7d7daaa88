"""Tell numbers from text, and read them whatever their decimal mark."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import InputError
from spdoe.inputs.table.cells import Table, as_text, is_listed, listed_numbers

#: In a column of numbers these mean "missing", in any letter case. Elsewhere they are text.
MISSING = frozenset({"", "na", "n/a", "n.a.", "nan", "null", "none", "?", "#n/a", "#nv", "<na>"})

_GAPS: dict[str, Any] = dict.fromkeys(("", "NA", "NaN"), "nan")


def _number(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other} '’\xa0\u202f]\d{{3}})+"
    digits = rf"(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    before, after = "(?:[$€£¥] ?)?", r"(?:[ \xa0\u202f]?[%$€£¥])?"
    usual = rf"[-+−]?(?:[$€£¥] ?[-−]?)?{digits}{after}"
    # Accountants write a negative number in brackets, or with its sign last.
    negative = rf"{before}\({before}{digits}{after}\){after}|(?=.*[{mark}]){digits}-"
    return re.compile(f"{usual}|{negative}", re.ASCII)


_PATTERNS = {"point": _number(".", ","), "comma": _number(",", ".")}
_DECORATION = dict.fromkeys(" '’\xa0\u202f$€£¥") | {"−": "-", "(": "-", ")": None}
_TO_PLAIN = {
    "point": str.maketrans(_DECORATION | {",": None}),
    "comma": str.maketrans(_DECORATION | {".": None, ",": "."}),
}
_REMEDY = (
    "Correct or empty the cell, list the value under na_values if it means missing, or list the "
    "column under categorical."
)
_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)", re.ASCII)
#: A column of whole numbers is read as text codes if it also has at least this many distinct
#: non-numeric values, in at least this share of its filled rows.
_MIN_CODES, _MIN_SHARE_OF_CODES = 5, 0.1
_INFINITE = re.compile(r"[-+−]?(inf|infinity|∞)", re.IGNORECASE)


class AmbiguousMark(InputError):
    """Nothing in a table tells whether a mark separates decimals or thousands."""


@dataclass(frozen=True)
class _Survey:
    """A column's distinct cells, and which of them each decimal mark can read."""

    cells: list[str | float]
    positions: np.ndarray
    missing: np.ndarray
    readable: dict[str, np.ndarray]

    def rows(self, which: np.ndarray) -> int:
        return int(which[self.positions].sum())

    def first(self, which: np.ndarray) -> int:
        return int(which[self.positions].argmax())

    @property
    def numeric(self) -> bool:
        number = (self.readable["point"] | self.readable["comma"]) & ~self.missing
        others, filled = ~number & ~self.missing, self.rows(~self.missing)
        if 2 * self.rows(number) < filled:
            return False
        if others.sum() < _MIN_CODES or self.rows(others) < _MIN_SHARE_OF_CODES * filled:
            return True
        return not all(as_text(self.cells[i]).isdecimal() for i in np.flatnonzero(number))

    @property
    def votes(self) -> Counter[str]:
        """For each decimal mark, count the rows that only this mark can read."""
        point, comma = self.readable.values()
        return +Counter(point=self.rows(point & ~comma), comma=self.rows(comma & ~point))


def read_numbers(
    table: Table,
    columns: Iterable[str],
    required: Collection[str] = (),
    remedy: str = _REMEDY,
    problems: dict[str, InputError] | None = None,
) -> tuple[dict[str, np.ndarray], bool]:
    """Return those of the columns that hold numbers, and whether any has decimal commas.

    A column holds numbers if it is ``required`` to, or if at least half of its filled cells are
    numbers. Each of its other cells must then be a marker for a missing value, which becomes NaN.
    ``remedy`` ends the error message about any other cell. If ``problems`` is given, each column's
    error is put there and not raised.
    """

    @contextmanager
    def reading(column: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if problems is None:
                raise
            problems[column] = error

    wanted, undecided, numbers, marks, commas = list(columns), [], {}, set(), False
    # One survey at a time, since a survey takes ten times the memory of its numbers.
    for column in wanted:
        if plain := _plain_numbers(table, column):
            numbers[column] = plain[0]
            marks.update(plain[1])
            continue
        with reading(column):
            survey = _survey(table, column)
            if survey.numeric or column in required:
                likeliest_mark = [mark for mark, _ in survey.votes.most_common(1)]
                marks.update(likeliest_mark)
                if mark := table.layout.decimal or "".join(likeliest_mark):
                    commas |= mark == "comma"
                    numbers[column] = _convert(table, column, survey, mark, remedy)
                else:
                    undecided.append(column)
            del survey
    for column in undecided:
        with reading(column):
            survey = _survey(table, column)
            mark = min(marks) if len(marks) == 1 else _undetermined_mark(table, column, survey)
            numbers[column] = _convert(table, column, survey, mark, remedy)
    return {column: numbers[column] for column in wanted if column in numbers}, commas


def _plain_numbers(table: Table, column: str) -> tuple[np.ndarray, list[str]] | None:
    """Read a column quickly if it holds only missing values and numbers in Python's notation.

    Also return the column's decimal mark, if its cells determine it. Return None if the column
    needs the slower `_survey`.
    """
    if table.layout.na_values or table.layout.decimal == "comma":
        return None
    if (whole := table.columns[column]).dtype.kind in "iuf":
        values = whole.astype(float)
        return None if np.isinf(values).any() else (values, [])
    try:
        if "N" in (joined := "".join(cells := whole.tolist())) or not all(cells):
            joined = "".join(cells := [_GAPS.get(cell, cell) for cell in cells])
        if (text := joined.encode("ascii")).translate(None, b"0123456789.eE+-na"):
            return None
        values = np.fromiter(map(float, cells), float, len(cells))
    except (TypeError, ValueError):
        return None
    if any(cells[i] != "nan" for i in np.flatnonzero(~np.isfinite(values)).tolist()):
        return None
    shown = any("." in cell and not _PATTERNS["comma"].fullmatch(cell) for cell in cells[:1000])
    if shown or table.layout.decimal or b"." not in text:
        return values, ["point"] if shown else []
    return None


def _survey(table: Table, column: str) -> _Survey:
    table.require_saved(column, whole := table.columns[column])
    positions, distinct = pd.factorize(whole, use_na_sentinel=False)
    cells = distinct.tolist()
    if distinct.dtype.kind in "iuf":
        typed = np.ones(len(cells), dtype=bool)
        readable, missing = dict.fromkeys(_PATTERNS, typed), np.isnan(distinct)
    else:
        readable = {
            mark: np.array([type(cell) is not str or bool(form.fullmatch(cell)) for cell in cells])
            for mark, form in _PATTERNS.items()
        }
        missing = np.zeros(len(cells), dtype=bool)
        for i in np.flatnonzero(~(readable["point"] | readable["comma"])):
            missing[i] = cells[i].casefold() in MISSING
    if table.layout.na_values:
        missing |= is_listed(list(map(as_text, cells)), table.layout.na_values)
        readable = {mark: able | missing for mark, able in readable.items()}
    return _Survey(cells, positions, missing, readable)


def _undetermined_mark(table: Table, column: str, survey: _Survey) -> str:
    """Return a decimal mark for a column that shows none. Raise if the choice matters."""
    # In a comma-separated file a point is a decimal point, but a quoted comma is ambiguous.
    marks = "," if table.layout.separator == "," else ",."
    marked = np.array([type(c) is str and any(m in c for m in marks) for c in survey.cells])
    doubtful = marked & survey.readable["point"] & ~survey.missing
    if doubtful.any():
        at = survey.first(doubtful)
        error = table.error(
            at,
            column,
            f"'{table.columns[column][at]}' is ambiguous: its mark may separate decimals or "
            "thousands. Set decimal to point or comma.",
        )
        raise AmbiguousMark(error)
    return "point"


def _convert(table: Table, column: str, survey: _Survey, mark: str, remedy: str) -> np.ndarray:
    cells, plain = survey.cells, _TO_PLAIN[mark]
    values = np.full(len(cells), np.nan)
    good = survey.readable[mark] & ~survey.missing
    values[good] = [
        _as_float(cell, plain) if type(cell := cells[i]) is str else cell
        for i in np.flatnonzero(good).tolist()
    ]
    bad = ~np.isfinite(values) & ~survey.missing
    if bad.any():
        at = survey.first(bad)
        which = survey.positions[at]
        text = as_text(cells[which])
        if good[which] or _INFINITE.fullmatch(text):
            problem = f"'{text}' is infinite. Correct it, or empty the cell if it is missing."
        elif any(able[which] for able in survey.readable.values()):
            problem = f"'{text}' does not have the column's decimal {mark}. Correct it."
        else:
            problem = f"'{text:.60}' is not a number. {remedy}"
        others = survey.rows(bad) - 1
        raise table.error(
            at, column, problem + (f" The column has {others:,} more." if others > 0 else "")
        )
    listed = np.isin(values, listed_numbers(table.layout.na_values))  # such as -9,999.00
    values[listed], good = np.nan, good & ~listed
    has_percent = good & np.array([type(cell) is str and "%" in cell for cell in cells])
    if has_percent.any() and (bare := good & ~has_percent & (values != 0)).any():
        example = as_text(cells[survey.positions[survey.first(bare)]])
        raise table.error(
            survey.first(has_percent),
            column,
            f"this has a % sign and other cells, such as '{example}', have none. Write them all "
            "alike.",
        )
    return values[survey.positions]


def _as_float(text: str, plain: dict[int, Any]) -> float:
    # Writing % as an exponent gives exactly the same float as the decimal fraction would.
    text = text.translate(plain).replace("%", "e-2" if "e" not in text.lower() else "")
    return -float(text[:-1]) if text[-1] == "-" else float(text)


def read_durations(table: Table, columns: Iterable[str]) -> dict[str, np.ndarray]:
    """Return those of the columns that hold durations, such as 1:02:03 or 59:30, in seconds."""
    return {c: seconds for c in columns if (seconds := _as_seconds(table, c)) is not None}


def _as_seconds(table: Table, column: str) -> np.ndarray | None:
    positions, distinct = pd.factorize(table.text_with_gaps(column))
    seconds = np.full(len(distinct), np.nan)
    for i, text in enumerate(distinct):
        if parts := _DURATION.fullmatch(text):
            numbers = [float((part or "0").replace(",", ".")) for part in parts.groups()]
            seconds[i] = np.dot(numbers, (86_400, 3600, 60, 1))
        elif text.casefold() not in MISSING:
            return None
    return None if np.isnan(seconds).all() else seconds[positions]
