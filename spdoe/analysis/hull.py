"""Whether a setting lies among the runs that were made."""

import numpy as np
from scipy.optimize import nnls

#: In coded units.
_TOLERANCE = 1e-6


def within_hull(runs: np.ndarray, point: np.ndarray) -> bool:
    """Tell whether the point is a weighted mean of the runs."""
    distinct = np.unique(runs, axis=0)
    return bool(
        nnls(np.vstack([distinct.T, np.ones(len(distinct))]), np.r_[point, 1])[1] < _TOLERANCE
    )
