"""Check memberships and match their columns to class labels."""

import numpy as np
from numpy.typing import ArrayLike

from spdoe.errors import InputError

#: Rows may miss a sum of 1 by this much, as memberships printed to three decimals do.
SUM_TOLERANCE = 5e-3


def are_probabilities(values: np.ndarray) -> np.ndarray:
    """Tell which rows are probabilities with a sum of 1, as far as rounding lets them be."""
    missed = np.abs(values.sum(axis=1) - 1)
    return (values >= -1e-12).all(axis=1) & (missed <= SUM_TOLERANCE + 1e-6)


def on_simplex(memberships: ArrayLike) -> np.ndarray:
    """Return the memberships as floats, refusing anything that is not a table of probabilities."""
    try:
        values = np.array(memberships, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"Memberships must be numbers: {error}") from None
    if values.ndim != 2 or values.shape[0] < 1 or values.shape[1] < 2:
        raise InputError(
            "Memberships need a row per object and a column for each of at least two classes; "
            f"these have shape {values.shape}."
        )
    # Most tables are exact already, and these checks are far quicker than the ones by row.
    if values.min() >= 0 and np.abs(values @ np.ones(values.shape[1]) - 1).max() < 1e-13:
        return values if values.max() <= 1 else values.clip(0, 1, out=values)
    sound = are_probabilities(values)
    if not sound.all():
        row = int(np.argmin(sound))
        raise InputError(
            f"The memberships in row {row} (counted from 0) are not probabilities that sum to 1: "
            f"{np.array2string(values[row], precision=4, threshold=8)}. "
            "Pass raw scores through softmax first."
        )
    # Dividing rows that are already exact would only move their last bit, and with it a tie.
    totals = values.sum(axis=1)
    rounded = np.abs(totals - 1) > 1e-12
    values[rounded] /= totals[rounded, None]
    return values.clip(0, 1, out=values)


def column_names(memberships: object) -> np.ndarray | None:
    """Return a DataFrame's column names, or None for an array."""
    columns = getattr(memberships, "columns", None)
    return None if columns is None else np.asarray(list(columns))


def find_classes(
    memberships: object, width: int, classes: ArrayLike | None, *labels: np.ndarray
) -> np.ndarray:
    """Name each column's class: as given, else by column name, else as the sorted labels."""
    names = column_names(memberships)
    if names is None:
        names = np.unique(np.concatenate(labels)) if classes is None else np.asarray(classes)
    elif classes is not None:
        raise InputError("A DataFrame's column names are its classes; leave `classes` out.")
    if len(names) != width:
        raise InputError(
            f"There are {width} membership columns but {len(names)} classes "
            f"({_listed(names)}). Name the class of each column, with `classes=` or a DataFrame."
        )
    if len({str(name) for name in names}) != width:
        raise InputError(f"Two membership columns name the same class: {_listed(names)}.")
    return names


def as_labels(labels: ArrayLike, rows: int, name: str) -> np.ndarray:
    """Return one label per row."""
    values = np.asarray(labels)
    if values.shape != (rows,):
        raise InputError(
            f"`{name}` needs one label for each of the {rows} rows, but has shape {values.shape}."
        )
    # NaN is the one label that differs from itself.
    if values.dtype.kind in "fO" and any(v is None or str(v) == "<NA>" or v != v for v in values):
        raise InputError(f"`{name}` has missing labels. Drop those rows first.")
    return values


def positions(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's position among the classes. The label 1 matches a column named "1"."""
    if labels.dtype.kind == classes.dtype.kind == "i" and len(labels):
        in_range = labels.min() >= 0 and labels.max() < len(classes)
        if in_range and np.array_equal(classes, np.arange(len(classes))):
            return labels.astype(int)
    by_value = {name: i for i, name in enumerate(classes.tolist())}
    by_text = {str(name): i for name, i in by_value.items()}
    distinct, inverse = np.unique(labels, return_inverse=True)
    indices = [by_value.get(name, by_text.get(str(name), -1)) for name in distinct.tolist()]
    if -1 in indices:
        raise InputError(
            f"The class '{distinct[indices.index(-1)]}' is not among the membership columns "
            f"({_listed(classes)}). Name each column after its class."
        )
    return np.asarray(indices)[inverse]


def _listed(names: np.ndarray) -> str:
    return ", ".join(map(str, names[:12])) + (", …" if len(names) > 12 else "")
