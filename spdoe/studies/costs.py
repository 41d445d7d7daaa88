"""Read ``costs``: a number, or a column of the table, for each kind of assignment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from spdoe.errors import InputError
from spdoe.evaluation.scoring import CostColumns, Decision
from spdoe.inputs.document import mapping_in
from spdoe.inputs.labels import Positive, class_position
from spdoe.inputs.schema import choose
from spdoe.inputs.table import Table
from spdoe.inputs.table.numbers import read_numbers

Matrix = tuple[tuple[float | str, ...], ...]
_LARGEST = 1e15
_ORDER = "a wrong assignment must not cost less than the right one"


@dataclass(frozen=True)
class Rows:
    """The tables whose columns may hold costs. Simulated data have none."""

    tables: Sequence[Table] = ()
    target: str = ""
    #: In a table of bags, each row's bag.
    bags: np.ndarray | None = None

    def error(self, position: int, column: str, message: str) -> InputError:
        """Return an error about a row, whose position runs on into the test file."""
        main = self.tables[0]
        table, start = (main, 0) if position < len(main.rows) else (self.tables[1], len(main.rows))
        return table.error(position - start, table.find(column), message)

    def numbers(self, column: str) -> np.ndarray:
        parts = []
        for table in self.tables:
            name = table.find(column)
            parts.append(read_numbers(table, [name], {name}, "Correct it.")[0][name])
        values = np.concatenate(parts)
        for at in np.flatnonzero(~(np.abs(values) < _LARGEST))[:1]:
            problem = "missing. Fill it in" if np.isnan(values[at]) else "too large. Correct it"
            raise self.error(at, column, f"the cost is {problem}, or delete the row.")
        if self.bags is not None:
            first = np.unique(self.bags, return_index=True)[1]
            for at in np.flatnonzero(values != values[first][self.bags])[:1]:
                message = "the cost differs within a bag. Give every row its bag's cost."
                raise self.error(at, column, message)
        return values


def finite_number(value: Any) -> float:
    """Return the value as a finite float, or else NaN. Command-line options arrive as text."""
    if type(value) is bool or not isinstance(value, Real | str):
        return np.nan
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return np.nan
    return number if abs(number) < _LARGEST else np.nan


def read_costs(
    given: Any, classes: tuple[str, ...], positive: Positive | None, rows: Rows
) -> tuple[Matrix, CostColumns | None]:
    """Return the matrix of costs, and the values of the columns that it names."""
    matrix: list[list[Any]] = (1 - np.eye(len(classes))).tolist()
    for (true, assigned), cost in _cells(given, classes, positive).items():
        matrix[true][assigned] = _cost(cost, rows)
    costs = tuple(map(tuple, matrix))
    columns = {name: rows.numbers(name) for name in Decision(costs=costs).columns}
    _check_order(costs, columns, classes, rows)
    if not columns:
        return costs, None
    values = np.column_stack(list(columns.values()))
    if rows.bags is not None:
        values = values[np.unique(rows.bags, return_index=True)[1]]
    return costs, CostColumns(values)


def _cells(
    given: Any, classes: tuple[str, ...], positive: Positive | None
) -> dict[tuple[int, int], Any]:
    """Return each cost that is given, by the positions of its true and its assigned class."""
    given = mapping_in(given) if isinstance(given, str) else given
    if not (isinstance(given, Mapping) and given):
        raise InputError(
            "should be like {false_negative: 10, false_positive: 1}, or like "
            "{true class: {assigned class: cost}}."
        )
    if all(isinstance(row, Mapping) for row in given.values()):
        return {
            (class_position(true, classes), class_position(assigned, classes)): cost
            for true, row in given.items()
            for assigned, cost in row.items()
        }
    if positive is None:
        raise InputError("with over two classes, write {true class: {assigned class: cost}}.")
    yes = positive.needed_for("the kind of an error")
    no = 1 - yes
    kinds = {"false_negative": (yes, no), "false_positive": (no, yes)}
    kinds |= {"true_positive": (yes, yes), "true_negative": (no, no)}
    return {kinds[choose("cost", kind, kinds)]: cost for kind, cost in given.items()}


def _cost(given: Any, rows: Rows) -> float | str:
    """Return a number, or the name of a column as the table spells it."""
    if not np.isnan(number := finite_number(given)):
        return number
    rule = "a cost should be a number with a decimal point or a column of a table"
    if not (isinstance(given, str) and rows.tables):
        raise InputError(f"{rule}, not {given!r:.40}.")
    try:
        column = rows.tables[0].find(given)
    except InputError as error:
        raise InputError(f"{rule}. {error}") from None
    if column == rows.target:
        raise InputError(f"'{column}' is the target, and cannot be a cost. Name another column.")
    return column


def _check_order(
    costs: Matrix, columns: Mapping[str, np.ndarray], classes: Sequence[str], rows: Rows
) -> None:
    """Refuse costs by which an error is cheaper in some row, or dearer in none."""
    general = f"{_ORDER}, and some must cost more. Write a gain as a negative cost."
    is_dearer = False
    for true, row in enumerate(costs):
        for cost in dict.fromkeys(row):
            pair = cost, row[true]
            wrong, right = (columns[c] if isinstance(c, str) else c for c in pair)
            excess = np.atleast_1d(np.subtract(wrong, right))
            is_dearer |= bool(excess.any())
            for at in np.flatnonzero(excess < 0)[:1]:
                if (column := next((c for c in pair if isinstance(c, str)), None)) is None:
                    raise InputError(general)
                sizes = [np.broadcast_to(side, excess.shape)[at] for side in (wrong, right)]
                message = (
                    f"if this row is of the class '{classes[true]}', an error costs {sizes[0]:g} "
                    f"and the right assignment {sizes[1]:g}, but {_ORDER}. Correct it."
                )
                raise rows.error(at, column, message)
    if not is_dearer:
        raise InputError(general)
