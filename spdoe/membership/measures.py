"""Measures of memberships: correctness rate, accuracy, ability to separate, Brier and log loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spdoe.membership.arrays import as_labels, find_classes, on_simplex, positions

#: Log loss raises a smaller membership to this value, so one row costs at most 34.5.
LOG_LOSS_CLIP = 1e-15
NAMES = ("CR", "Ac", "AS", "Brier", "log_loss")


@dataclass(frozen=True)
class Measures:
    """What `measure` returns.

    Attributes
    ----------
    cr : float
        Correctness rate: the share of rows assigned to their true class.
    local_cr : dict
        For each class, the same among the rows assigned to it; NaN where there are none.
    ac : float
        Accuracy: 1 with every row in its true class's corner of the simplex, 0 at the centroid.
    as_ : float
        Ability to separate: the same for the corner of the assigned class.
    brier : float
        Mean squared distance to the true corner, summed over classes: from 0 to 2.
    log_loss : float
        Mean negative natural log of the membership in the true class, clipped at 1e-15.
    """

    cr: float
    local_cr: dict[Any, float]
    ac: float
    as_: float
    brier: float
    log_loss: float


def measure(
    memberships: ArrayLike,
    y: ArrayLike,
    assigned: ArrayLike | None = None,
    *,
    classes: ArrayLike | None = None,
) -> Measures:
    """Measure memberships against the true classes.

    Parameters
    ----------
    memberships : array or DataFrame of shape (rows, classes)
        Probabilities. An array's columns follow the sorted labels; a DataFrame's go by name.
    y : array of shape (rows,)
        The true classes.
    assigned : array of shape (rows,), optional
        The classes assigned. For scaled memberships pass the assignment made *before* scaling.
        By default it is the class with the largest membership, the first column on a tie.
    classes : array, optional
        The class of each column of an array, needed when some class is not among the labels.

    Returns
    -------
    Measures
        The fields ``cr``, ``local_cr``, ``ac``, ``as_``, ``brier`` and ``log_loss``.

    Examples
    --------
    >>> measure([[0.9, 0.1], [0.4, 0.6], [0.7, 0.3], [0.2, 0.8]], ["a", "b", "b", "b"]).cr
    0.75
    """
    values = on_simplex(memberships)
    rows, width = values.shape
    labels = [as_labels(y, rows, "y")]
    if assigned is not None:
        labels.append(as_labels(assigned, rows, "assigned"))
    names = find_classes(memberships, width, classes, *labels)
    truth = positions(labels[0], names)
    chosen = values.argmax(axis=1) if assigned is None else positions(labels[1], names)

    local = local_rates(truth, chosen, width)
    cr, *others = by_row(values, truth, chosen).mean(axis=1).tolist()
    return Measures(cr, dict(zip(names.tolist(), local.tolist(), strict=True)), *others)


def local_rates(truth: np.ndarray, assigned: np.ndarray, classes: int) -> np.ndarray:
    sizes = np.bincount(assigned, minlength=classes)
    return np.bincount(assigned, assigned == truth, classes) / np.where(sizes > 0, sizes, np.nan)


def by_row(memberships: np.ndarray, truth: np.ndarray, assigned: np.ndarray) -> np.ndarray:
    """Return the measures of single rows: a row for each of `NAMES`, a column per data row."""
    rows = {name: of_rows(name, memberships, truth, assigned) for name in NAMES if name != "Ac"}
    rows["Ac"] = _closeness(rows["Brier"], memberships.shape[1])
    return np.array([rows[name] for name in NAMES])


def of_rows(
    name: str, memberships: np.ndarray, truth: np.ndarray, assigned: np.ndarray
) -> np.ndarray:
    """Return one of the measures in `NAMES` for each single row."""
    rows, width = memberships.shape
    if name == "CR":
        return assigned == truth
    if name == "log_loss":
        return 0 - np.log(memberships[np.arange(rows), truth].clip(LOG_LOSS_CLIP))
    distance = squared_distance(memberships, assigned if name == "AS" else truth)
    return distance if name == "Brier" else _closeness(distance, width)


def _closeness(squared: np.ndarray, classes: int) -> np.ndarray:
    return 1 - np.sqrt(classes / (classes - 1)) * np.sqrt(squared)


def squared_distance(memberships: np.ndarray, corner: np.ndarray) -> np.ndarray:
    """Return each row's squared distance to the simplex corner of its class in ``corner``."""
    gaps = memberships.T.copy()  # numpy is slow to sum along a short last axis
    gaps.ravel()[corner.astype(int) * len(corner) + np.arange(len(corner))] -= 1
    return np.square(gaps, out=gaps).sum(axis=0)
