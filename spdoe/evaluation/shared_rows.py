"""Compute something once for rows that several runs of a replicate share.

Shared rows are read-only arrays, so the same array always has the same content.
"""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
#: The number of results that each function keeps, and the most cells that they are kept for.
_KEPT, _MOST_CELLS = 2, 5_000_000


def once_for_shared_rows(function: Function) -> Function:
    """Cache a function of some rows and of hashable arguments. Do not modify its results."""
    # Each entry holds its rows, so that no other array can get their id.
    kept: dict[Hashable, tuple[np.ndarray, Any]] = {}

    @wraps(function)
    def cached(rows: np.ndarray, *others: Hashable) -> Any:
        if rows.flags.writeable or rows.size > _MOST_CELLS:
            return function(rows, *others)
        key = id(rows), others
        kept[key] = entry = kept.pop(key, None) or (rows, function(rows, *others))
        for old in list(kept)[:-_KEPT]:
            kept.pop(old, None)
        return entry[1]

    return cast(Function, cached)
