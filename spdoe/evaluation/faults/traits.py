"""What a column holds, which decides the faults that suit it and the values that it can take.

Unlike a `Profile`, traits come from all the rows of a table. They describe the column's type, so no
model learns anything from them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, Self

import numpy as np

from spdoe.inputs.dates import DateSpelling
from spdoe.inputs.table.cells import as_number

#: A flag holds 0 and 1, or true and false.
Sort = Literal["number", "flag", "text", "date", "id"]
_UNSEEN = "unseen"


@dataclass(frozen=True)
class Possible:
    """The values that noise, a shift or an outlier may give a column of numbers."""

    whole: bool = False
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def among(cls, least: float, most: float, whole: bool) -> Self:
        """Keep the sign of a column with these ends, and keep a share between 0 and 1.

        A bound that the column never reaches is approached halfway, or to 1 in whole numbers.
        """
        low = (min(least, 1) if whole else least / 2) if least >= 0 else -np.inf
        high = (max(most, -1) if whole else most / 2) if most <= 0 else np.inf
        if least >= 0 and most <= 1 and not whole:
            high = (1 + most) / 2
        return cls(whole, float(low), float(high))

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


@dataclass(frozen=True)
class Traits:
    sort: Sort = "number"
    #: Whether the column has categories, and not numbers.
    coded: bool = False
    #: The number of different values, counted up to 2, and whether some are missing.
    distinct: int = 2
    gaps: bool = False
    #: For numbers: the least and the greatest, and those that a fault may give.
    ends: tuple[float, float] = (-np.inf, np.inf)
    possible: Possible = Possible()
    #: A category or an ID that the column lacks.
    unseen: str | float = _UNSEEN
    #: Whether all values are numbers, even if they are taken as categories.
    digits: bool = True
    #: The respellings that would change some value.
    respellings: tuple[str, ...] = ()
    dates: DateSpelling | None = None

    @classmethod
    def of_numbers(cls, values: np.ndarray, sort: Sort | None = None) -> Self:
        """Describe a column of numbers. Without a ``sort``, it is a flag or a number."""
        values = np.ascontiguousarray(values)
        known, gaps = values[np.isfinite(values)], bool(np.isnan(values).any())
        if not len(known):
            return cls(distinct=0, gaps=gaps)
        least, most, whole = float(known.min()), float(known.max()), (known == known.round()).all()
        return cls(
            sort or ("flag" if whole and least >= 0 and most <= 1 else "number"),
            distinct=1 + (least < most),
            gaps=gaps,
            ends=(least, most),
            possible=Possible.among(least, most, bool(whole)),
            unseen=max(most + 1, float(np.nextafter(most, np.inf))),
        )

    @classmethod
    def of_texts(cls, texts: Sequence[str], gaps: bool, sort: Sort | None = None) -> Self:
        """Describe a column by its categories. Without a ``sort``, it is a flag or text."""
        if sort is None:
            is_flag = 0 < len(texts) <= 2 and {t.casefold() for t in texts} <= {"true", "false"}
            sort = "flag" if is_flag else "text"
        digits = bool(texts) and all(as_number(text) < np.inf for text in texts)
        unseen = _UNSEEN
        if digits:  # codes stay numbers
            unseen = str(max(int(Decimal(text.replace(",", "."))) for text in texts) + 1)
        while unseen in texts:
            unseen += "!"
        joined, respellings = "".join(texts), []
        if sort in ("text", "id") and not digits and any(map(str.isalpha, joined)):
            respellings += ["upper"] if joined != joined.upper() else []
            respellings += ["lower"] if joined != joined.lower() else []
            respellings += ["space"]
        return cls(
            sort,
            coded=True,
            distinct=min(len(texts), 2),
            gaps=gaps,
            unseen=unseen,
            digits=digits,
            respellings=tuple(respellings),
            dates=DateSpelling.of(texts) if sort == "date" else None,
        )

    def respelling(self, level: str) -> str:
        """Return what a level of ``respell`` does here: "case" is upper case, unless it all is."""
        if level != "case":
            return level
        return "lower" if self.respellings[:1] == ("lower",) else "upper"
