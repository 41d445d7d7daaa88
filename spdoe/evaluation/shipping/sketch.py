"""Recognise a model's training rows in a table, without keeping those rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from spdoe.inputs.readings import as_numbers, as_texts

_MOST_KEPT = 2000
#: By how many standard errors, and by what share, the known rows must exceed their chance share.
_ERRORS, _SHARE = 4, 0.02


@dataclass(frozen=True, repr=False)
class Sketch:
    """The smallest 32-bit hashes of the training rows, which stand for a random sample of them."""

    hashes: np.ndarray
    #: The largest hash that would have been kept.
    largest: int
    #: The share of new rows that would equal some training row (Good, 1953).
    chance: float

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        hashes, counts = np.unique(_hashes(rows), return_counts=True)
        largest = int(hashes[_MOST_KEPT - 1]) if len(hashes) > _MOST_KEPT else 2**32 - 1
        return cls(hashes[:_MOST_KEPT], largest, float(1 - (counts == 1).sum() / len(rows)))

    def share_among(self, rows: pd.DataFrame) -> float:
        """Estimate the share of these rows that were trained on, or 0 if it may be chance."""
        hashes = _hashes(rows)
        if not len(sample := hashes[hashes <= self.largest]):
            return 0.0
        excess = np.isin(sample, self.hashes).mean() - self.chance
        error = np.sqrt(2 * self.chance * (1 - self.chance) / len(np.unique(sample)))
        return float(excess / (1 - self.chance)) if excess > _ERRORS * error + _SHARE else 0.0


def _hashes(rows: pd.DataFrame) -> np.ndarray:
    """Hash in single precision, since a number's last digits may change in a text file."""

    def plain(column: pd.Series) -> np.ndarray:
        numbers = as_numbers(column)
        return as_texts(column) if numbers is None else numbers.clip(-1e38, 1e38).astype(np.float32)

    columns = pd.DataFrame({j: plain(column) for j, (_, column) in enumerate(rows.items())})
    return pd.util.hash_pandas_object(columns, index=False).to_numpy().astype(np.uint32)
