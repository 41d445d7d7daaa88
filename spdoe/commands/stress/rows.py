"""The order in which a large table's rows are tested, so that a clear fault needs only a few.

Each beginning of the order holds the classes about equally, for as long as the rare ones last.
Weights then restore the classes' shares in the table.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from spdoe.evaluation.sources import Tabular
from spdoe.simulate.splits import ranks_within
from spdoe.simulate.streams import Streams

#: A table of up to this many rows is always used whole.
WHOLE = 5000
#: The rows of the first look, in all and at least for each class, and how much each next one grows.
_FIRST_LOOK, _OF_A_CLASS, _GROWTH = 1500, 100, 2
#: The first look includes up to this many rows that hold a column's extreme or missing value,
#: or one of its few categories.
_MOST_UNUSUAL, _FEW_CATEGORIES = 300, 30
#: The search for pairs uses one half of the parts, and the confirmation uses the other.
Half = Literal["search", "confirm"]


@dataclass(frozen=True, eq=False)
class Looks:
    """Positions count among the test rows."""

    #: The rows in the order of testing.
    order: np.ndarray
    #: Each row's class or, for an unusual row, a further number.
    strata: np.ndarray
    parts: np.ndarray
    #: The number of rows at each look. The last look has all.
    sizes: tuple[int, ...]

    sent_once = True

    @classmethod
    def of(cls, source: Tabular, seed: int) -> "Looks":
        tested, width = source.positions(1)[1], len(source.classes)
        strata, count, sizes = source.data.y[tested].copy(), len(tested), list[int]()
        if count > WHOLE:
            strata[_unusual(source, tested)] = width
            size = max(_FIRST_LOOK, _OF_A_CLASS * width)
            while size * 1.25 < count:
                sizes.append(size)
                size *= _GROWTH
        ranks = ranks_within(strata, Streams(seed, 0)("order of the rows").random(count))
        order = np.argsort(np.where(strata == width, -1, ranks), kind="stable")
        return cls(order, strata, source.parts[tested], (*sizes, count))

    def blocks(self, most: int | None = None, half: Half | None = None) -> list[np.ndarray]:
        """Return the rows that each look adds, up to the first look that has ``most`` rows."""
        if half is not None:
            return [np.sort(self.order[self.in_half(half)[self.order]][:most])]
        return self._blocks[: 1 + int(np.searchsorted(self.sizes, most or len(self.order)))]

    def in_half(self, half: Half | None) -> np.ndarray:
        """Mark the rows of one half, or all rows."""
        return (self.parts % 2 == (half == "confirm")) | (half is None)

    def weights(self, rows: np.ndarray) -> np.ndarray | None:
        """Return how many of the table's rows each of these stands for, unless they are all."""
        if len(rows) == len(self.order):
            return None
        strata = self.strata[rows]
        return self._sizes[strata] / np.bincount(strata)[strata]

    def unseen(self, rows: np.ndarray) -> tuple[float, float]:
        """Return the largest share of a class that these rows leave out, and its rows here.

        The second number is the fewest rows here of any class that has further rows.
        """
        seen = np.bincount(self.strata[rows], minlength=len(self._sizes))
        left = seen < self._sizes
        return float(1 - (seen[left] / self._sizes[left]).min()), float(seen[left].min())

    @cached_property
    def _blocks(self) -> list[np.ndarray]:
        return list(map(np.sort, np.split(self.order, self.sizes[:-1])))

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.bincount(self.strata)


def _unusual(source: Tabular, tested: np.ndarray) -> np.ndarray:
    """Return the rows on which a model is likeliest to raise an error under a fault."""
    rows: dict[np.intp, None] = {}
    for j in range(len(source.names)):
        if not (missing := np.isnan(column := source.data.X[tested, j])).all():
            rows |= dict.fromkeys([np.nanargmin(column), np.nanargmax(column), missing.argmax()])
        if 0 < len(source.categories.get(j, ())) <= _FEW_CATEGORIES:
            rows |= dict.fromkeys(np.unique(column, return_index=True)[1])
        if len(rows) >= _MOST_UNUSUAL:
            break
    return np.array(list(rows)[:_MOST_UNUSUAL], int)
