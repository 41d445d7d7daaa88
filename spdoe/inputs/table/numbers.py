"""Tell numbers from text, and read them whatever their decimal mark."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spdoe.inputs.table.cells import Table, as_text

#: In a column of numbers these mean "missing", in any letter case. Elsewhere they are text.
MISSING = frozenset({"", "na", "n/a", "n.a.", "nan", "null", "none", "?", "#n/a", "#nv", "<na>"})


def _number(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other} '’\xa0\u202f]\d{{3}})+"
    digits = rf"(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    return re.compile(rf"[-+−]?(?:[$€£¥] ?[-−]?)?{digits}(?:[ \xa0\u202f]?[%$€£¥])?", re.ASCII)


_PATTERNS = {"point": _number(".", ","), "comma": _number(",", ".")}
_DECORATION = dict.fromkeys(" '’\xa0\u202f$€£¥") | {"−": "-"}
_TO_PLAIN = {
    "point": str.maketrans(_DECORATION | {",": None}),
    "comma": str.maketrans(_DECORATION | {".": None, ",": "."}),
}
_REMEDY = (
    "Correct or empty the cell, list the value under na_values if it means missing, or list the "
    "column under categorical."
)
_INFINITE = re.compile(r"[-+−]?(inf|infinity|∞)", re.IGNORECASE)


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
        numbers = self.rows((self.readable["point"] | self.readable["comma"]) & ~self.missing)
        return 2 * numbers >= self.rows(~self.missing)

    @property
    def votes(self) -> Counter[str]:
        """Count the rows that only one of the marks can read."""
        point, comma = self.readable.values()
        return +Counter(point=self.rows(point & ~comma), comma=self.rows(comma & ~point))


def read_numbers(
    table: Table, columns: Iterable[str], required: Collection[str] = (), remedy: str = _REMEDY
) -> tuple[dict[str, np.ndarray], bool]:
    """Return those of the columns that hold numbers, and whether any has decimal commas.

    A column holds numbers if it is ``required`` to, or if at least half of its filled cells are
    numbers. Each of its other cells must then be a mark for a missing value, which becomes NaN.
    ``remedy`` ends the complaint about one that is not.
    """
    wanted, open_, numbers, marks, commas = list(columns), [], {}, set(), False
    # One survey at a time, since a survey takes ten times the memory of its numbers.
    for column in wanted:
        survey = _survey(table, column)
        if survey.numeric or column in required:
            own = [mark for mark, _ in survey.votes.most_common(1)]
            marks.update(own)
            if mark := table.layout.decimal or "".join(own):
                numbers[column] = _convert(table, column, survey, mark, remedy)
                commas |= mark == "comma"
            else:
                open_.append(column)
        del survey
    if not marks and table.layout.separator == ",":
        marks = {"point"}
    for column in open_:
        survey = _survey(table, column)
        mark = next(iter(marks)) if len(marks) == 1 else _either(table, column, survey)
        numbers[column] = _convert(table, column, survey, mark, remedy)
    return {column: numbers[column] for column in wanted if column in numbers}, commas


def _survey(table: Table, column: str) -> _Survey:
    positions, distinct = pd.factorize(table.columns[column], use_na_sentinel=False)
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
        missing |= [as_text(cell) in table.layout.na_values for cell in cells]
        readable = {mark: able | missing for mark, able in readable.items()}
    return _Survey(cells, positions, missing, readable)


def _either(table: Table, column: str, survey: _Survey) -> str:
    """Return a mark for a column that gives no clue, if the choice makes no difference."""
    marked = np.array([type(c) is str and ("," in c or "." in c) for c in survey.cells])
    doubtful = marked & survey.readable["point"] & ~survey.missing
    if doubtful.any():
        at = survey.first(doubtful)
        raise table.error(
            at,
            column,
            f"'{table.columns[column][at]}' is ambiguous: its mark may separate decimals or "
            "thousands. Set decimal to point or comma.",
        )
    return "point"


def _convert(table: Table, column: str, survey: _Survey, mark: str, remedy: str) -> np.ndarray:
    cells, plain = survey.cells, _TO_PLAIN[mark]
    values = np.full(len(cells), np.nan)
    good = survey.readable[mark] & ~survey.missing
    values[good] = [
        # As an exponent, per cent gives the very number that the decimal fraction would.
        float(cell.translate(plain).replace("%", "e-2" if "e" not in cell.lower() else ""))
        if type(cell := cells[i]) is str
        else cell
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
    return values[survey.positions]
