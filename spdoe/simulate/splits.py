"""Stratified splits of a table, and stratified subsets of its training rows."""

import numpy as np

from spdoe.errors import InputError


def row_count(size: int | float | str, available: int) -> int:
    """Return the number of rows that a count, a share or "all" stands for."""
    if isinstance(size, str):
        return available
    return size if isinstance(size, int) else round(size * available)


def holdout(
    y: np.ndarray, groups: np.ndarray | None, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw a mask of test rows: a ``share`` of each class, without splitting any group.

    A group belongs to its commonest class. A class with at least two rows, or groups, has one on
    each side of the split. A class with only one keeps it for training.
    """
    strata = y if groups is None else commonest_class(y, groups)
    sizes = np.bincount(strata)
    quotas = np.where(sizes > 1, np.rint(share * sizes).clip(1, np.maximum(sizes - 1, 1)), 0)
    held = ranks_within(strata, rng.random(len(strata))) < quotas[strata]
    return held if groups is None else held[groups]


def fold_numbers(
    y: np.ndarray, groups: np.ndarray | None, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Assign the rows, or their groups, to stratified folds numbered from 0."""
    units = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    strata = y if groups is None else commonest_class(y, units)
    dealt = np.lexsort((rng.random(len(strata)), strata)).argsort() % folds
    return dealt[units]


def commonest_class(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    width = y.max() + 1
    pairs, counts = np.unique(groups * width + y, return_counts=True)
    owners = pairs // width
    return (pairs % width)[ranks_within(owners, -counts) == 0]


def ranks_within(strata: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return each item's rank by its key, from 0, among the items of its stratum."""
    # This is lexsort's order. But a stable sort is slow, unless it is of small integers.
    order, sizes = np.argsort(keys), np.bincount(strata)
    if not ((ordered := keys[order])[1:] > ordered[:-1]).all():
        order = np.argsort(keys, kind="stable")
    order = order[np.argsort(strata[order].astype(np.min_scalar_type(len(sizes))), kind="stable")]
    ranks = np.empty(len(order), dtype=int)
    ranks[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def class_quotas(sizes: np.ndarray, train_size: float | str, imbalance: float | str) -> np.ndarray:
    """Return how many training rows each class keeps under ``train_size`` and ``imbalance``.

    With an ``imbalance``, the quotas fall geometrically from the largest class to the smallest. If
    some class has too few rows for that, the total is reduced below ``train_size``.
    """
    present = np.flatnonzero(sizes)
    total = min(row_count(train_size, int(sizes.sum())), sizes.sum())
    if total < len(present):
        raise InputError(
            f"train_size leaves {total} rows for {len(present)} classes. Keep more rows."
        )
    weights = sizes / sizes.sum()
    if not isinstance(imbalance, str):
        largest_first = present[np.argsort(-sizes[present], kind="stable")]
        weights[largest_first] = imbalance ** -np.linspace(0, 1, len(present))
        weights /= weights.sum()
        total = min(total, int((sizes[present] / weights[present]).min() + 1e-6))
        if total * weights[present].min() < 0.75:
            raise InputError(
                f"an imbalance of {imbalance:g} in {total:,} training rows leaves the "
                "smallest class no row. Lower imbalance, or keep more rows."
            )
    exact = total * weights
    quotas = np.where(sizes > 0, np.floor(exact + 1e-6).clip(1), 0).astype(int)
    while quotas.sum() < total:
        quotas[np.where(quotas < sizes, exact - quotas, -np.inf).argmax()] += 1
    while quotas.sum() > total:
        quotas[np.where(quotas > 1, quotas - exact, -np.inf).argmax()] -= 1
    return quotas
