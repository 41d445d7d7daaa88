"""Draw a sample of a table's rows, and refuse a table that memory cannot hold."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import InputError
from spdoe.inputs.memory import memory_limit
from spdoe.inputs.table.cells import Table, as_cell, as_text, in_one_spelling, plain_spelling

MAX_BYTES, LIMIT = 2 * 10**9, "2 GB for a table"
#: Reading a table takes about this multiple of its size in memory.
_EXPANSION = 8
#: Above this many rows, a sample is drawn without an array that is as long as the table.
_MOST_SHUFFLED = 10**7
_FEWEST_GROUPS = 20


@dataclass(frozen=True)
class Sample:
    size: int
    seed: int
    #: The column whose values are counted in the whole table, if it has labels.
    target: str | None
    #: The column of groups, which are drawn whole.
    group: str | None = None

    def positions(self, rows: int, groups: np.ndarray | None = None) -> np.ndarray:
        """Return the positions of the drawn rows, in order. They do not depend on the format.

        ``groups`` has each row's `group_keys`.
        """
        rng = np.random.default_rng(self.seed)
        if groups is not None:
            distinct, sizes = np.unique(groups, return_counts=True)
            order = rng.permutation(len(distinct))
            if (count := np.searchsorted(np.cumsum(sizes[order]), self.size, "right")) < min(
                len(distinct), _FEWEST_GROUPS
            ):
                # The groups are so large that their rows must be drawn, to have enough of them.
                return self.positions(rows)
            return np.flatnonzero(np.isin(groups, distinct[order[:count]]))
        if rows > _MOST_SHUFFLED:
            return np.sort(rng.choice(rows, self.size, replace=False))
        return np.flatnonzero(rng.permutation(rows) < self.size)

    def counted_column(self, table: Table) -> str:
        """Return the target or, without one, any column by which to count the rows."""
        return table.find(self.target) if self.target else next(iter(table.columns))

    def counted(self, cells: Sequence[Any]) -> Counter[Any]:
        """Count the rows of each class in some cells of the `counted_column`."""
        return Counter(cells if self.target else {"": len(cells)})

    def of(self, table: Table) -> Table:
        """Draw from a table that is in memory."""
        if len(table.rows) <= self.size:
            return table
        labels = self.counted(table.columns[self.counted_column(table)].tolist())
        groups = group_keys(table.columns[table.find(self.group)].tolist()) if self.group else None
        return as_sample(table.take(self.positions(len(table.rows), groups)), labels)


def group_keys(cells: Sequence[Any]) -> np.ndarray:
    """Return a number for each cell that is the same for equal values."""
    codes, distinct = pd.factorize(np.array(cells, object), use_na_sentinel=False)
    texts = [plain_spelling(as_text(as_cell(cell))) for cell in distinct]
    return pd.util.hash_array(np.array(texts, object))[codes]


def as_sample(drawn: Table, labels: Mapping[Any, int]) -> Table:
    """Record that a table is a sample of one whose target has these counts."""
    texts = in_one_spelling(np.array([as_text(as_cell(label)) for label in labels], object))
    whole = Counter[str]()
    for text, count in zip(texts, labels.values(), strict=True):
        whole[text] += count
    note = (
        f"{len(drawn.rows):,} of the {whole.total():,} rows are drawn at random, as `sample` asks"
    )
    return replace(drawn, notes=(*drawn.notes, note), drawn_from=whole)


def require_room(path: Path, size: float, rows: float, sample: Sample | None) -> None:
    """Refuse a table of ``size`` bytes, unless the rows that are to be held fit in memory."""
    remedy = "Use fewer of its rows. `sample` draws them from a CSV or Parquet file of any size."
    if sample is not None:
        size, remedy = size * min(1, sample.size / max(rows, 1)), "Lower `sample` (--sample)."
    if size > MAX_BYTES:
        raise InputError(f"{path}: larger, unpacked, than the limit of {LIMIT}. {remedy}")
    if (memory := memory_limit()) < size * _EXPANSION:
        raise InputError(
            f"{path}: reading it needs about {size * _EXPANSION / 1e9:.1f} GB, past the limit of "
            f"this machine's memory, {memory / 1e9:.1f} GB. {remedy}"
        )
