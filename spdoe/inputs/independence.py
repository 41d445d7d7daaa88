"""Find the rows of a table that are not independent: repeated subjects, copies, and a series.

A random split would put such rows on both sides, and a classifier would then seem to know more
than it does.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import betainc

from spdoe.errors import InputError
from spdoe.inputs.dataset import Dataset
from spdoe.inputs.predictors import named_like_a_case, named_like_a_subject, words_of
from spdoe.inputs.table import Table
from spdoe.inputs.table.cells import as_number
from spdoe.inputs.times import read_times

#: Dependence counts if it lies this many standard deviations above that of shuffled labels.
_DEVIATIONS, _SHUFFLES = 4.0, 60
#: The fewest subjects if a column's name says that it holds them, and the fewest otherwise.
_FEWEST_NAMED, _FEWEST_SUBJECTS = 8, 20
#: In a column of any name, no subject has more than this share of the rows.
_LARGEST_SUBJECT = 0.2
#: The agreement of labels beyond chance (kappa) that shows subjects in a column of any name, that
#: which shows them if the predictors are alike too, and the least that matters at all.
_STRONG_AGREEMENT, _FAIR_AGREEMENT, _WEAK_AGREEMENT = 0.8, 0.2, 0.05
#: The share of a predictor's variance that must lie between subjects for it to give them away.
_ALIKE = 0.5
_FEW_VALUES, _RARE_CHANCE = 10, 1e-5
#: The share of a class's rows that must be copies, and how many times as many distinct rows must
#: have a copy as differ from another in only one column.
_MANY_COPIES, _TIMES_AS_MANY = 0.02, 3
_FEWEST_TIMES, _SMOOTH_PREDICTOR, _RESTATED = 20, 0.3, 0.02
_TIME_NAME = re.compile(r"(.* )?(date|datum|day|time|timestamp|week|month|quarter|year|period)")
_MOST_EXAMINED = 20_000


@dataclass(frozen=True)
class Subjects:
    column: str
    #: Each row's subject, from 0.
    groups: np.ndarray
    #: Whether more than the labels speaks for subjects: the column's name, or a panel's layout.
    is_evident: bool
    #: The number of rows that name no subject.
    blanks: int


def repeated_subjects(data: Dataset) -> Subjects | None:
    """Return the column whose values name subjects that have several like rows."""
    found = []
    # A model's decisions agree within the values of any column on which they depend.
    for subjects in (c for c in _candidates(data) if data.labelled or c.is_evident):
        groups = subjects.groups
        agreement = _agreement(groups, data.y)
        if named_like_a_case(subjects.column) and _has_own_levels(data, subjects):
            found.append((True, agreement, subjects))
            continue
        if agreement < _WEAK_AGREEMENT or not (
            subjects.is_evident
            or agreement > _STRONG_AGREEMENT
            or (agreement > _FAIR_AGREEMENT and _is_recognisable(data, subjects))
        ):
            continue
        rng = np.random.default_rng(0)
        by_chance = [_agreement(groups, rng.permutation(data.y)) for _ in range(_SHUFFLES)]
        if agreement > np.mean(by_chance) + _DEVIATIONS * np.std(by_chance):
            found.append((subjects.is_evident, agreement, subjects))
    if not found:
        return None
    # Of subjects within subjects, such as visits of patients, the larger ones keep both together.
    best = max(found, key=lambda entry: entry[:2])[2]
    for is_evident, _, other in found:
        if is_evident and joined(best.groups, other.groups).max() == other.groups.max():
            best = other
    return best


def _candidates(data: Dataset) -> Iterator[Subjects]:
    """Yield the columns that may name subjects."""
    assert data.block is not None
    main, rows = data.tables[0], len(data.y)
    asked = set(map(main.find, (*data.block.numeric, *data.block.categorical)))
    for column in data.facts.columns:
        name, is_subject = column.name, named_like_a_subject(column.name)
        is_named, is_predictor = named_like_a_case(name), name in data.names and name not in asked
        if not (is_predictor or column.role == "dropped as ID-like" or (
            is_named and column.role in ("dropped as asked", "the index")
        )):  # fmt: skip
            continue
        if name in data.names:
            values = data.X[:, data.names.index(name)]
            if np.isinf(values).any() or (values % 1 > 0).any():
                continue  # a measurement, even if it is named like the height of a `child`
        else:
            values = pd.Series(data.text(name)).replace("", None).to_numpy()
        codes, distinct = pd.factorize(values)
        groups = np.where(codes < 0, len(distinct) + np.cumsum(codes < 0) - 1, codes)
        if is_named and codes[0] >= 0 and len(distinct) == (codes >= 0).sum():
            groups = np.maximum.accumulate(codes)  # each name may stand only in its first row
        is_id = is_subject or column.role == "dropped as ID-like"
        fewest = _FEWEST_NAMED if is_id else _FEWEST_SUBJECTS
        if len(distinct) < fewest or groups.max() >= 0.95 * rows:
            continue
        sizes = np.bincount(groups)
        has_usual_value = sizes.max() > _LARGEST_SUBJECT * rows
        is_panel = sizes.min() == sizes.max() < len(sizes)
        is_panel &= not _TIME_NAME.fullmatch(words_of(name))
        if is_named or not (has_usual_value or _is_measured(data, name, distinct, codes)):
            yield Subjects(name, groups, bool(is_named or is_panel), int((codes < 0).sum()))
        elif not has_usual_value and _numbers_its_rows(distinct, codes):
            yield Subjects(name, groups, False, 0)


def _numbers_its_rows(distinct: np.ndarray, codes: np.ndarray) -> bool:
    """Tell whether a column counts 1, 2, 3 down the table, as of subjects in the order of class."""
    return bool((np.diff(codes) >= 0).all() and (np.diff(distinct) == 1).all() and distinct[0] < 2)


def _is_measured(data: Dataset, name: str, distinct: np.ndarray, codes: np.ndarray) -> bool:
    """Tell whether a column of numbers is a measurement, in which near values have like classes."""
    if name not in data.names or data.names.index(name) in data.categories:
        return False
    first_rows = np.unique(codes, return_index=True)[1][-len(distinct) :]
    return _agreement_of_neighbours(data.y[first_rows[np.argsort(distinct)]]) > 0.5


def _other_ranks(X: np.ndarray, names: Sequence[str], column: str) -> pd.DataFrame:
    others = np.delete(X, [j for j, name in enumerate(names) if name == column], axis=1)
    return pd.DataFrame(others).rank(pct=True).fillna(0.5)


def _has_own_levels(data: Dataset, subjects: Subjects) -> bool:
    """Tell whether some predictor differs between the subjects far beyond chance."""
    ranks, count = _other_ranks(data.X, data.names, subjects.column), subjects.groups.max() + 1
    left = (ranks - ranks.groupby(subjects.groups).transform("mean")).pow(2).sum()
    total, df = (ranks - ranks.mean()).pow(2).sum(), len(ranks) - count
    # A predictor with few values can differ so by the chance of a single pair of rows.
    left = (left / total)[ranks.nunique() > _FEW_VALUES]
    by_chance = betainc(df / 2, (count - 1) / 2, left.clip(upper=1)) * len(left)
    return bool(((by_chance < _RARE_CHANCE) & (left * len(ranks) / df < 1 - _WEAK_AGREEMENT)).any())


def _is_recognisable(data: Dataset, subjects: Subjects) -> bool:
    """Tell whether a third of the other predictors, and at least two, give the subject away.

    Their variance between subjects is taken from the steps from one to the next, so that a trend
    along a measurement, as of height with age, does not count.
    """
    ranks, order = _other_ranks(data.X, data.names, subjects.column), subjects.groups
    if subjects.column in data.names:
        order = data.X[:, data.names.index(subjects.column)]
    repeated = np.bincount(subjects.groups)[subjects.groups] > 1
    by_subject = ranks[repeated].groupby(order[repeated])
    steps = by_subject.mean().diff().pow(2).mean() / 2
    between = steps - by_subject.var().div(by_subject.size(), axis=0).mean()
    return bool((between > _ALIKE * ranks.var()).sum() >= max(2, ranks.shape[1] / 3))


def _agreement(groups: np.ndarray, y: np.ndarray) -> float:
    """Return Cohen's kappa for the labels of a row and of another row of its group."""
    sizes = np.bincount(groups)[groups]
    cells = np.unique(groups * (y.max() + 1) + y, return_inverse=True, return_counts=True)
    paired = sizes > 1
    observed = np.mean((cells[2][cells[1]] - 1)[paired] / (sizes[paired] - 1))
    return _kappa(observed, y[paired])


def _agreement_of_neighbours(y: np.ndarray) -> float:
    return _kappa(np.mean(y[1:] == y[:-1]), y)


def _kappa(observed: float, y: np.ndarray) -> float:
    expected = np.square(np.bincount(y) / len(y)).sum()
    return float((observed - expected) / (1 - expected)) if expected < 1 else 0.0


def copies(data: Dataset) -> np.ndarray | None:
    """Number the distinct rows, if more rows are copies than chance and coarse columns explain."""
    hashes = [
        pd.util.hash_array(column) * np.uint64(2 * j + 1) for j, column in enumerate(data.X.T)
    ]
    keys = np.sum(hashes, axis=0)
    numbers = pd.factorize(keys)[0]
    copied = np.bincount(data.y, pd.Series(numbers).duplicated())
    if (copied < np.maximum(_MANY_COPIES * np.bincount(data.y), 3)).all():
        return None
    count = copied.sum()
    agree = np.array([np.square(np.bincount(pd.factorize(h)[0]) / len(keys)).sum() for h in hashes])
    if len(keys) * np.prod(agree) > count / len(keys) / 10:
        return None
    # Dependent columns make rows coincide too, but then many also coincide in all but one column.
    near = max(numbers.max() + 1 - len(pd.unique(keys - hashes[j])) for j in np.argsort(agree)[:10])
    return numbers if (np.bincount(numbers) > 1).sum() >= _TIMES_AS_MANY * near else None


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the groups in which rows are together if they are so in either of two groupings."""
    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, second + first.max() + 1)), (size, size))
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]


def time_of_a_series(data: Dataset) -> str | None:
    """Return the column of times in whose order neighbours are alike, in class and beyond."""
    dated = {
        c.name: c.is_date or (None if c.role == "the index" else False) for c in data.facts.columns
    }
    found = find_series(
        data.tables[0], dated, data.y if data.labelled else None, data.X, data.names
    )
    return found[0] if found else None


def find_series(
    table: Table,
    dated: Mapping[str, bool | None],
    y: np.ndarray | None,
    X: np.ndarray,
    names: Sequence[str] = (),
) -> tuple[str, np.ndarray] | None:
    """Return the name and the times of a column in whose order ``y`` and ``X`` are a series.

    ``dated`` says of each column whether it holds dates, or has None if that is not known. Without
    ``y``, the predictors alone decide.
    """
    for name, times in _time_columns(table, dated):
        rng = np.random.default_rng(0)
        # Rows of one time come in a random order, since a file may be sorted by class.
        order = np.lexsort((rng.random(len(times)), times))
        middle = order[max(len(order) - _MOST_EXAMINED, 0) // 2 :][:_MOST_EXAMINED]
        if y is not None and not _labels_follow_each_other(y[middle], rng):
            continue
        ranks = _other_ranks(X[middle], names, name).to_numpy()
        # A predictor that only restates the date, as an age does a birth date, shows nothing.
        rest = _without_trend(ranks)
        rest = rest[:, rest.var(axis=0) > _RESTATED * ranks.var(axis=0)]
        if any(_memory(x[:, None]) > _SMOOTH_PREDICTOR for x in rest.T):
            return name, times
    return None


def _labels_follow_each_other(y: np.ndarray, rng: np.random.Generator) -> bool:
    labels = _without_trend(pd.get_dummies(y.clip(max=20)).to_numpy(float))
    shuffled = [_memory(rng.permutation(labels)) for _ in range(_SHUFFLES)]
    return bool(_memory(labels) >= max(_WEAK_AGREEMENT, _DEVIATIONS * np.std(shuffled)))


def _time_columns(
    table: Table, dated: Mapping[str, bool | None]
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the columns of dates, and those of numbers that are named as times and are in order."""
    for name, is_date in dated.items():
        if is_date is None:
            is_date = as_number(table.text(name)[0]) == np.inf
        if not ((named := _TIME_NAME.fullmatch(words_of(name))) or is_date):
            continue
        with suppress(InputError):
            times = read_times(table, name, np.zeros(len(table.rows), dtype=int))
            in_order = (np.diff(times) >= 0).all() or (np.diff(times) <= 0).all()
            if len(np.unique(times)) >= _FEWEST_TIMES and (is_date or (named and in_order)):
                yield name, times


def _without_trend(values: np.ndarray) -> np.ndarray:
    """Remove what a date may measure, such as an age, and leave what only neighbours share."""
    curves = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(values)), 3)
    return values - curves @ np.linalg.lstsq(curves, values)[0]


def _memory(values: np.ndarray) -> float:
    """Return the correlation of each row with the next, for centred columns together."""
    total = np.square(values).sum()
    return float((values[1:] * values[:-1]).sum() / total) if total > 1e-9 else 0.0
