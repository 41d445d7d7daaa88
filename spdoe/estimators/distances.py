"""Squared distances between rows, kept so that a search computes each fold's only once."""

import hashlib

import numpy as np

#: In each process. Past it, those used longest ago make room.
MOST_BYTES = 300_000_000

_kept: dict[tuple[bytes, ...], np.ndarray] = {}


def squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return them in single precision, which is what libsvm holds a kernel in."""
    # Rows far from the origin would lose their differences to rounding.
    centre = B.mean(axis=0)
    A, B = A - centre, B - centre
    found = A @ (-2 * B.T)
    found += np.square(A).sum(axis=1)[:, None]
    found += np.square(B).sum(axis=1)
    return found.clip(0, np.finfo(np.float32).max, out=found).astype(np.float32)


def kept_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return the same, looking the rows up by their content. The caller must not change it."""
    key = tuple(_digest(rows) for rows in ((A,) if A is B else (A, B)))
    found = _kept.pop(key, None)
    _kept[key] = found = squared_distances(A, B) if found is None else found
    while sum(matrix.nbytes for matrix in list(_kept.values())) > MOST_BYTES:
        _kept.pop(next(iter(_kept)), None)
    return found


def forget_distances() -> None:
    _kept.clear()


def _digest(rows: np.ndarray) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(rows).data).digest() + str(rows.shape).encode()
