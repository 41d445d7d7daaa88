"""What faults need to know of a column's clean values. Each statistic is computed on first use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Profile:
    """The statistics of one predictor's numbers or codes. They leave out missing values."""

    values: np.ndarray

    @property
    def known(self) -> np.ndarray:
        """The finite values. They are not kept, since that would copy a whole table."""
        return self.values[np.isfinite(self.values)]

    @cached_property
    def count(self) -> int:
        return len(self.known)

    @cached_property
    def spread(self) -> float:
        return float(self.known.std(ddof=1)) if self.count > 1 else 0.0

    @cached_property
    def ends(self) -> tuple[float, float]:
        known = self.known
        return float(known.min()), float(known.max())

    @cached_property
    def whole(self) -> bool:
        return not (self.known % 1).any()

    @cached_property
    def median(self) -> float:
        """The median, which is rounded down if the values are whole numbers."""
        middle = np.median(self.known)
        return float(np.floor(middle) if self.whole else middle)

    @cached_property
    def commonest(self) -> int:
        """The commonest code of a text column."""
        return int(np.bincount(self.known.astype(int)).argmax())
