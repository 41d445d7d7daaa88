"""Make one run of the rows that are repeated readings of it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from spdoe.analysis.checks import within_cells
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.notices import kind_of_count
from spdoe.analysis.regression import Source, indicators, residual_of
from spdoe.commands.analyze.grouping import Grouping
from spdoe.commands.analyze.responses import final_model, first_model, model_of
from spdoe.errors import InputError

#: Where the rows lie as replicates in standard order do, only evidence at this level counts.
_STRICT = 0.001
#: Elsewhere this level is enough: needless means cost a little power, and missed ones the level.
_LENIENT = 0.25
#: Without a run order, this share of the stretches of equal settings must have several rows.
_REPEATED = 0.8
_SEPARATE = "If every row is a run of its own, add readings: separate under analysis."


def with_mean_readings(found: Grouping) -> Grouping:
    """Average the rows that are readings of one run, or refuse them if they may be runs."""
    if found.file.spec.analysis.readings == "separate":
        return found
    return _by_scatter(found) if found.sheet.order is None else _by_run_order(found)


def _by_run_order(found: Grouping) -> Grouping:
    sheet, used, wanted = found.sheet, found.used, found.file.spec.analysis.readings
    certain = [sheet.order, *found.certain_groups]
    wide, places = _labels(certain), _labels([*certain, *found.columns.values()])

    def repeats(labels: np.ndarray) -> bool:
        return len(set(labels[used])) < len(used)

    def stretches(labels: np.ndarray) -> int:
        return 1 + int((labels[used][1:] != labels[used][:-1]).sum())

    def adjacent(labels: np.ndarray) -> bool:
        return stretches(labels) == len(set(labels[used]))

    # A column such as `rep` may number the readings, or the replicates in which the order restarts.
    numbered = not repeats(places)
    if numbered and (wanted or adjacent(wide)):
        places = wide
    if not repeats(places):
        return found
    steady = not found.moved(places.tolist()).any()
    if not steady:
        places = _labels([places, sheet.runs])
        if not wanted and stretches(places) > len(used) / 2:
            return found
    clear = not numbered and steady and adjacent(places)
    return _averaged(found, places, "share their run_order and settings", clear=clear)


def _by_scatter(found: Grouping) -> Grouping:
    """Find neighbouring rows that agree better than separate runs do."""
    sheet, used = found.sheet, found.used
    settings = _labels([sheet.runs]).astype(int)
    kinds = _labels([settings, *found.certain_groups]).astype(int)
    stretch = np.cumsum(np.diff(kinds, prepend=-1) != 0) - 1
    lengths = np.bincount(stretch)[np.unique(stretch[used])]
    if np.mean(lengths > 1) < _REPEATED:
        return found
    # A stretch may hold several runs, so it is also cut into equal parts of every possible size.
    common, place = np.gcd.reduce(lengths), np.arange(len(kinds)) - stretch.searchsorted(stretch)
    sizes = [size for size in range(2, min(common, 30)) if common % size == 0]
    sizes.append(common if 1 < common == lengths.min() else len(kinds))
    names = [name for name in sheet.responses if _measured(found, name)]
    apart, signs = len(lengths) > len(set(kinds[used])), []
    for name, size in product(names, sizes):
        runs = np.cumsum(place % size == 0)
        test = _between(found, name, runs, settings)
        # Equal runs that lie apart are no standard order, so weaker evidence will do for them.
        likely = apart and size >= common
        if test.p < (_LENIENT if likely else _STRICT) / len(names):
            signs.append((test.f, likely, size))
    sign = "lie together with the same settings"
    if signs:
        _, likely, size = max(signs)
        runs = np.cumsum(place % size == 0)
        numbered = len(set(_labels([runs, *found.columns.values()]))) > runs[-1]
        sign += " and agree better than separate runs"
        return _averaged(found, runs, sign, clear=likely and not numbered)
    if found.file.spec.analysis.readings:
        return _averaged(found, stretch, sign, clear=True)
    if not apart and any(_all_differ(found, name, stretch) for name in names):
        sign += " and agree better than different settings do"
        return _averaged(found, stretch, sign, clear=False)
    return found


def _between(
    found: Grouping, name: str, runs: np.ndarray, cells: np.ndarray, *columns: np.ndarray
) -> Source:
    """Test the runs' means against the scatter within runs.

    The test allows for a mean in each of the ``cells``, the ``columns`` and the sheet's groups.
    """
    y = found.sheet.values(name)
    known = np.flatnonzero(~np.isnan(y))
    _, first, run, n = np.unique(runs[known], True, True, True)
    means, first = np.bincount(run, y[known]) / n, known[first]
    groups = [*found.certain_groups, *found.columns.values()]
    parts = [*(x[first] for x in columns), *(indicators(np.array(x)[first]) for x in groups)]
    rest, df = within_cells(cells[first, None], np.column_stack([means, *parts]))
    between = residual_of(rest[:, 1:], rest[:, 0])
    within = Source(float(np.square(y[known] - means[run]).sum()), len(known) - len(n))
    error = max(within.ms, (1e-9 * np.ptp(y[known])) ** 2) * np.mean(1 / n)
    return Source(between.ss, between.df - len(n) + df, error, within.df)


def _all_differ(found: Grouping, name: str, runs: np.ndarray) -> bool:
    """Tell whether the model misses the runs' means, and most of its interactions look real.

    Noise between the runs does both, and a missing term only the first. Either will do for a full
    factorial that is not sorted, since its rows then lie in the order of running.
    """
    model = model_of(found, first_model(found, name, None))
    rows = np.zeros((len(runs), model.plan.matrix.shape[1]))
    rows[~np.isnan(found.sheet.values(name))] = model.plan.matrix
    misfit, count = _between(found, name, runs, 0 * runs, rows), len(set(runs[found.used]))
    pure, df = misfit.error * len(model.y) / count, misfit.error_df
    tests = [model.tests[term] for term in model.terms if len(set(term)) > 1]
    real = [Source(test.ss, test.df, pure, df).p < LEVEL for test in tests]
    most, columns = 2 * sum(real) > len(real), found.coded[found.used].T
    in_order = any(np.count_nonzero(np.diff(x)) < len(set(x)) for x in columns)
    if not (in_order or found.columns) and count == math.prod(len(set(x)) for x in columns):
        return most or misfit.p < LEVEL
    return most and misfit.p < _STRICT


def _averaged(found: Grouping, places: np.ndarray, sign: str, *, clear: bool) -> Grouping:
    """Replace the rows of each place by their mean, if they are clearly readings or said to be."""
    sheet, used, wanted = found.sheet, found.used, found.file.spec.analysis.readings
    runs: dict[Any, list[int]] = {}
    for i in used:
        runs.setdefault(places[i], []).append(i)
    read = {
        name: [y[~np.isnan(y)] for y in map(sheet.values(name).take, runs.values())]
        for name in sheet.responses
    }
    filled = [name for name in read if any(map(len, read[name]))]
    units = [name for name in filled if not _measured(found, name)]
    measured = [name for name in filled if name not in units and max(map(len, read[name])) > 1]
    if not measured:
        return found
    a, b, *_ = next(rows for rows in runs.values() if len(rows) > 1)
    pair = f"{sheet.name}: rows {sheet.rows[a]} and {sheet.rows[b]} {sign}"
    if units:
        raise InputError(
            f"{pair}, so '{measured[0]}' needs one mean for each run, but '{units[0]}' is counted "
            f"row by row. Analyse the two with separate plan files. {_SEPARATE}"
        )
    if not wanted and not clear:
        raise InputError(
            f"{pair}. They may be readings of one run, or separate runs. If they are readings, add "
            f"readings: mean under analysis. {_SEPARATE}"
        )
    for name in () if wanted else measured:
        if kind_of_count(np.concatenate(read[name])) == "count":
            final_model(found, first_model(found, name, None))  # the means would hide a count
    means = {
        name: tuple(float(y.mean()) if len(y) else None for y in values)
        for name, values in read.items()
    }
    first = sheet.take(np.array([rows[0] for rows in runs.values()]))
    return replace(found, sheet=replace(first, responses=means)).saying(
        "readings",
        f"Rows that {sign} are readings of one run, so the {len(used):,} rows are fitted as the "
        f"means of {len(runs):,} runs. If every row is a run of its own, add “readings: separate” "
        "under analysis.",
    )


def _labels(columns: Sequence[Any]) -> np.ndarray:
    """Give each combination of the columns' values a label."""
    seen: dict[Any, int] = {}
    return np.array([str(seen.setdefault(row, len(seen))) for row in zip(*columns, strict=True)])


def _measured(found: Grouping, name: str) -> bool:
    """Tell whether a response has results to average. A count, or 0 or 1, is fitted row by row."""
    spec, y = found.file.spec, found.sheet.values(name)
    response, y = spec.responses[name], y[~np.isnan(y)]
    stated = response.family or response.transform != 1 or spec.analysis.readings
    return len(y) > 0 and not (response.counted if stated else kind_of_count(y) == "binary")
