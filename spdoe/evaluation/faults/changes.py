"""How each kind of fault changes one side of a split."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from spdoe.evaluation.faults.aim import Draws
from spdoe.evaluation.faults.traits import Possible, Traits
from spdoe.evaluation.split import Side, Split

#: Distance of an outlier from its column's range, in multiples of the width of that range.
_RANGES_OUTSIDE = 3
_RESPELLINGS: dict[str, Callable[[str], str]] = {
    "upper": str.upper,
    "lower": str.lower,
    "space": "{} ".format,
}
_TRUTHS = {"0": "false", "false": "false", "1": "true", "true": "true"}


def blank(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit = draws.hit(level)
    for j in draws.aim.columns:
        split = split.with_cells(side, j, hit, np.nan)
    return split


def stuck(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit, given = draws.hit(level), draws.aim.value
    for j in draws.aim.columns:
        if given is not None:
            split = _with_value(split, side, j, hit, given[j])
        elif not (profile := split.profile(j)).count:
            split = split.with_cells(side, j, hit, np.nan)
        else:
            usual = profile.commonest if j in split.categories else profile.median
            split = split.with_cells(side, j, hit, usual)
    return split


def sentinel(split: Split, side: Side, level: Any, draws: Draws) -> Split:
    hit = draws.hit()
    for j in draws.aim.columns:
        split = _with_value(split, side, j, hit, _as_held(level, split, j, draws.aim.traits[j]))
    return split


def fill(split: Split, side: Side, level: Any, draws: Draws) -> Split:
    hit = draws.hit()
    for j in draws.aim.columns:
        gaps = hit & np.isnan(split.X(side)[:, j])
        split = _with_value(split, side, j, gaps, _as_held(level, split, j, draws.aim.traits[j]))
    return split


def _as_held(level: Any, split: Split, j: int, traits: Traits) -> Any:
    """Return a code as a column holds it. Among true and false, 0 is false and 1 is true."""
    if not traits.coded:
        return level
    if traits.sort == "flag" and (word := _TRUTHS.get(str(level).casefold())):
        return _truth(word, split.categories[j])
    return str(level)


def _truth(word: str, known: tuple[str, ...]) -> str:
    """Spell "true" or "false" as a column does, even if that has only the other."""
    like = word.upper() if known[0].isupper() else word if known[0].islower() else word.title()
    return next((text for text in known if text.casefold() == word), like)


def _with_value(split: Split, side: Side, j: int, hit: np.ndarray, value: Any) -> Split:
    """Set the marked cells to one number, or to one category that may be new."""
    if j in split.categories:
        split, (value,) = split.with_codes_for(j, [value])
    return split.with_cells(side, j, hit, value)


def _with_texts(
    split: Split, side: Side, j: int, hit: np.ndarray, keys: np.ndarray, text: Callable[[int], str]
) -> Split:
    """Set each marked cell of a text column to the text of its key. A key of NaN makes a gap."""
    known = hit & ~np.isnan(keys)
    present, places = np.unique(keys[known].astype(int), return_inverse=True)
    split, codes = split.with_codes_for(j, map(text, present.tolist()))
    new = np.full(len(keys), np.nan)
    new[known] = np.take(codes, places)
    return split.with_cells(side, j, hit, new)


def _rewritten(
    split: Split, side: Side, j: int, hit: np.ndarray, change: Callable[[str], str]
) -> Split:
    names = split.categories[j]
    return _with_texts(split, side, j, hit, split.X(side)[:, j], lambda code: change(names[code]))


def respell(split: Split, side: Side, level: str, draws: Draws) -> Split:
    hit = draws.hit()
    for j, traits in draws.aim.traits.items():
        split = _rewritten(split, side, j, hit, _RESPELLINGS[traits.respelling(level)])
    return split


def shuffle(split: Split, side: Side, level: float, draws: Draws) -> Split:
    return split.with_others_cells(side, draws.aim.columns, draws.hit(level), draws.other_rows())


def stale(split: Split, side: Side, level: int, draws: Draws) -> Split:
    assert draws.aim.history is not None
    donors = draws.aim.history.earlier(split.rows(side), level)
    return split.with_table_cells(side, draws.aim.columns, draws.hit(), donors)


def swap_columns(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit, pair = draws.hit(level), draws.aim.columns
    before = {j: split.X(side)[:, j].copy() for j in pair}
    for j, k in (pair, pair[::-1]):
        if j in split.categories:
            texts = split.categories[k]
            if (traits := draws.aim.traits[j]).sort == "flag":
                texts = tuple(_as_held(text, split, j, traits) for text in texts)
            split = _with_texts(split, side, j, hit, before[k], texts.__getitem__)
        else:
            split = split.with_cells(side, j, hit, before[k])
    return split


def scale(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit = draws.hit()
    for j in draws.aim.columns:
        split = split.with_cells(side, j, hit, split.X(side)[:, j] * level)
    return split


def shift(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit = draws.hit()
    for n, j in enumerate(draws.aim.columns):
        moved = _moved(split.X(side)[:, j], level * split.profile(j).spread, draws, j, n)
        split = split.with_cells(side, j, hit, moved)
    return split


def noise(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit = draws.hit()
    for n, j in enumerate(j for j in draws.aim.columns if split.profile(j).count):
        steps = level * split.profile(j).spread * draws.normal(f"noise {n}")
        split = split.with_cells(side, j, hit, _moved(split.X(side)[:, j], steps, draws, j, n))
    return split


def _moved(values: np.ndarray, steps: Any, draws: Draws, j: int, n: int) -> np.ndarray:
    """Add steps to the values of predictor ``j``, the aim's ``n``-th, and keep them possible.

    In whole numbers, a step of 0.3 is a step of 1 in 30% of the rows, so rounding adds no bias.
    """
    possible = draws.aim.traits[j].possible
    if possible.whole:
        steps = np.floor(steps + draws.uniform(f"rounding {n}"))
    return np.where(np.isinf(values), values, (values + steps).clip(possible.low, possible.high))


def distort(split: Split, side: Side, level: float, draws: Draws) -> Split:
    """Replace each value by the one of the same rank among the aim's values."""
    assert draws.aim.value is not None
    hit = draws.hit(level)
    for j, values in draws.aim.value.items():
        known, column = np.sort(split.profile(j).known), split.X(side)[:, j]
        ranks = (np.searchsorted(known, column) + np.searchsorted(known, column, "right")) / 2
        at = (ranks * len(values) / len(known)).astype(int).clip(max=len(values) - 1)
        split = split.with_cells(side, j, hit & ~np.isnan(column), values[at])
    return split


def shift_dates(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit = draws.hit()
    for j, traits in draws.aim.traits.items():
        if traits.dates:
            split = _rewritten(split, side, j, hit, partial(traits.dates.shifted, hours=level))
        elif not traits.coded:  # a spreadsheet's numbers for days
            days = split.X(side)[:, j] + level / 24
            split = split.with_cells(
                side, j, hit, np.floor(days) if traits.possible.whole else days
            )
    return split


def outliers(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit = draws.hit(level)
    for n, j in enumerate(j for j in draws.aim.columns if split.profile(j).count):
        low, high = extremes(split.profile(j).ends, draws.aim.traits[j].possible)
        ends = np.where(draws.uniform(f"end {n}") < 0.5, low, high)
        split = split.with_cells(side, j, hit & ~np.isnan(split.X(side)[:, j]), ends)
    return split


def extremes(ends: tuple[float, float], possible: Possible) -> tuple[float, float]:
    """Return the two values that outliers take.

    If only one of them is possible, it serves as both. If neither is, the bounds do.
    """
    beyond = _RANGES_OUTSIDE * (ends[1] - ends[0] or 1)
    able = list(filter(possible.holds, (ends[0] - beyond, ends[1] + beyond)))
    return (able[0], able[-1]) if able else (possible.low, possible.high)


def new_category(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit = draws.hit(level)
    for j, traits in draws.aim.traits.items():
        if not (split.for_training and j in split.categories):
            split = _with_value(split, side, j, hit, traits.unseen)
        # A classifier must not learn the very value that is to be unseen. To one that gets numbers,
        # every unseen value looks like a gap.
        elif split.table is None:
            split = split.with_cells(side, j, hit, np.nan)
        else:
            other = str(int(traits.unseen) + 1) if traits.digits else f"other {traits.unseen}"
            split = _with_value(split, side, j, hit, other)
    return split


def swap_categories(split: Split, side: Side, level: float, draws: Draws) -> Split:
    hit = draws.hit(level)
    for j, traits in draws.aim.traits.items():
        column, values = split.X(side)[:, j], draws.aim.categories.get(j, ())
        if not traits.coded:
            others = np.where(np.isin(column, (0, 1)), 1 - column, column)
        elif traits.sort == "flag" and len(values) == 1:
            other = _truth("false" if values[0].casefold() == "true" else "true", values)
            split, (code,) = split.with_codes_for(j, [other])
            others = np.where(column == 0, code, column)
        else:
            steps = draws.uniform(f"other {j}") * (len(values) - 1)
            others = (column + 1 + np.floor(steps)) % len(values)
        split = split.with_cells(side, j, hit, others)
    return split


def mislabel(split: Split, side: Side, level: float, draws: Draws) -> Split:
    y, (source, target) = split.y(side), draws.aim.classes
    return split.with_labels(side, np.where(draws.hit(level, y == source), target, y))


def new_class(split: Split, side: Side, level: float, draws: Draws) -> Split:
    return _keep(split, side, ~draws.hit(level, split.y(side) == draws.aim.classes[0]))


def prior(split: Split, side: Side, level: float, draws: Draws) -> Split:
    """Give a class the share ``level`` by dropping rows. Repeated rows would be dependent."""
    inside = split.y(side) == draws.aim.classes[0]
    if inside.all() or not inside.any():
        return split
    # The odds of the class have to change by this factor.
    ratio = level / (1 - level) * (~inside).sum() / inside.sum()
    surplus = inside if ratio < 1 else ~inside
    dropped = min(1 - min(ratio, 1 / ratio), 1 - 1 / surplus.sum())
    return _keep(split, side, ~draws.hit(dropped, surplus))


def _keep(split: Split, side: Side, kept: np.ndarray) -> Split:
    return split.keep(kept) if side == "train" else split.take(side, kept)
