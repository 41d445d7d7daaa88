"""Find a sheet's blocks, whole plots and repeated readings, whether or not they are declared."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from spdoe.analysis.checks import kind_of_count, sticky_factors, within_cells
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.regression import Regression, Source, indicators, residual_of
from spdoe.commands.analyze.fit import Runs, final_model, first_model, model_of
from spdoe.design.factors import Plan
from spdoe.errors import InputError
from spdoe.experiments.spec import NONE
from spdoe.experiments.study import Choice, Plots, informative
from spdoe.inputs.sheet import one_spelling
from spdoe.inputs.table.cells import loose, truncate_list

MOST_WHOLE_PLOTS = 2000
_PLOT, _BATCH, _BLOCK = "(whole|main)plot", "plot|batch|lot", "blo?c?k"
#: The names of columns that record how the runs were grouped, the likeliest whole plots first.
#: Another column may hold a result, and allowing for a result would hide effects.
_GROUPS = (
    _PLOT,
    _BATCH,
    _BLOCK,
    "day|date|week|shift|session|operator|machine|plate|site|field|subject|rep|replicat(e|ion)",
)
#: Within a whole plot, a numeric factor may move this far in coded units and count as constant.
_WOBBLE = 0.2


def _is_named(column: str, pattern: str) -> bool:
    word = re.sub(r"[\W_]", "", loose(column))
    return bool(re.fullmatch(f"({pattern})(e?s|id|no|nr|number)?", word))


def _numbers(labels: Sequence[str] | np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def _nested(labels: Sequence[str], outer: Sequence[str] | None) -> Sequence[str]:
    """Tell apart the equal labels of different outer groups."""
    if outer is None or len(set(zip(outer, labels, strict=True))) == len(set(labels)):
        return labels
    return [f"{label} in {group}" for label, group in zip(labels, outer, strict=True)]


@dataclass(frozen=True)
class Grouping(Runs):
    """The runs as they are grouped so far, with a line for each choice that was made."""

    choices: tuple[Choice, ...] = ()

    def saying(self, kind: str, text: str) -> "Grouping":
        return replace(self, choices=(*self.choices, Choice(kind, text)))

    @property
    def used(self) -> np.ndarray:
        return informative(self.sheet)

    @property
    def coded(self) -> np.ndarray:
        return Plan("", self.file.factors, self.sheet.runs).coded()

    @property
    def columns(self) -> dict[str, list[str]]:
        """The unused columns that put the runs into groups, with their labels."""
        others, used = self.sheet.others, self.used
        named = {n: one_spelling(others[n]) for p in _GROUPS for n in others if _is_named(n, p)}
        return {
            name: labels
            for name, labels in named.items()
            if "" not in (seen := {labels[i] for i in used})
            and 1 < len(seen) <= (len(used) - 1 if _is_named(name, _PLOT) else len(used) / 2)
        }

    @property
    def certain_groups(self) -> Sequence[Sequence[str]]:
        """The labels of the columns that are stated or named as blocks or whole plots."""
        stated = loose(self.file.spec.plot_column)
        return [self.sheet.blocks or [""] * len(self.sheet.runs)] + [
            one_spelling(labels)
            for name, labels in self.sheet.others.items()
            if _is_named(name, f"{_BLOCK}|{_PLOT}") or loose(name) == stated
        ]

    def moved(self, labels: Sequence[str]) -> np.ndarray:
        """Mark each used run's settings that differ from those of the first run of its group."""
        numbers, coded = _numbers(np.array(labels)[self.used]), self.coded[self.used]
        first = np.unique(numbers, return_index=True)[1][numbers]
        return np.abs(coded - coded[first]) > [_WOBBLE * f.numeric for f in self.file.factors]

    def held(self, labels: Sequence[str]) -> list[int]:
        """Return the factors that keep one setting within each group."""
        return np.flatnonzero(~self.moved(labels).any(axis=0)).tolist()

    def stretches(self, labels: Sequence[str]) -> list[str]:
        """Number the stretches of equal labels in run order, or else in the sheet's order."""
        blocks = self.sheet.blocks or [""] * len(labels)
        order = np.lexsort([np.array(self.sheet.order or range(len(labels))), _numbers(blocks)])
        changes = np.diff(_numbers(_nested(labels, blocks))[order], prepend=-1) != 0
        return np.cumsum(changes)[np.argsort(order)].astype(str).tolist()

    def in_blocks(self, column: str, reason: str = "") -> "Grouping":
        labels = self.columns[column]
        return replace(self, sheet=replace(self.sheet, blocks=tuple(labels)), block=column).saying(
            "blocks",
            f"The column '{column}' is fitted as {len({labels[i] for i in self.used}):,} "
            f"blocks{reason}. “block: none” leaves it out.",
        )

    @property
    def possible_blocks(self) -> list[str]:
        """The columns that could be fitted as blocks without hiding a factor."""
        if self.sheet.blocks or self.file.spec.block == NONE:
            return []
        plots = self.plots
        return [
            name
            for name, labels in self.columns.items()
            if not self.held(labels)
            and (not plots or len(set(_nested(plots.labels, labels))) == len(set(plots.labels)))
        ]

    def in_plots(self, column: str, labels: Sequence[str]) -> "Grouping":
        hard = self.file.hard or self.held(labels)
        return replace(self, plots=Plots(column, tuple(labels), tuple(hard)))


def grouped(found: Grouping) -> Grouping:
    file, sheet, spec = found.file, found.sheet, found.file.spec
    stated = {"block": spec.block, "whole_plot": spec.whole_plot or spec.is_split}
    for key, pattern in ("block", _BLOCK), ("whole_plot", _PLOT):
        for name, labels in sheet.others.items():
            seen = {labels[i] for i in found.used}
            if not stated[key] and _is_named(name, pattern) and "" in seen and len(seen) > 2:
                row = next(sheet.rows[i] for i in found.used if not labels[i])
                raise InputError(
                    f"{sheet.name}: row {row}, column '{name}': the label is missing. Fill it in, "
                    f"or add {key}: none."
                )
    if blocks := [name for name in found.possible_blocks if _is_named(name, _BLOCK)]:
        found = found.in_blocks(blocks[0])
    if spec.is_split:
        return _declared(found)
    if spec.whole_plot == NONE or not (split := next(_undeclared(found), None)):
        return found
    assert split.plots is not None
    names = truncate_list(repr(file.factors[i].name) for i in split.plots.hard)
    size = f"{split.plots.numbers(split.used).max() + 1:,}"
    where = (
        f"for each of {size} stretches of the run order, more regularly than chance allows"
        if split.plots.column not in sheet.others
        else f"in each of the {size} groups of the column '{split.plots.column}'"
    )
    sign = f"The setting of {names} stays the same {where}" if names else f"Runs repeat {where}"
    if counted := [name for name, response in spec.responses.items() if response.counted]:
        raise InputError(
            f"{sheet.name}: this looks like a split plot, in which the family of '{counted[0]}' "
            f"is not supported. {sign}. If every factor was set again for each run, add "
            "whole_plot: none. Otherwise use family: normal."
        )
    return split.saying(
        "split-plot",
        f"{sign}, so these are fitted as the whole plots of a split plot. If every factor was set "
        "again for each run, add “whole_plot: none”.",
    )


def _undeclared(found: Grouping) -> Iterator[Grouping]:
    """Yield the whole plots that a column or the run order shows, the most direct first."""
    sheet, used = found.sheet, found.used
    for column, labels in found.columns.items():
        if column == found.block and sheet.blocks:
            continue
        labels = list(_nested(labels, sheet.blocks))
        if _is_named(column, f"{_PLOT}|{_BATCH}") and (split := _restarting(found, column, labels)):
            yield split
        elif _are_plots(found, labels):
            yield found.in_plots(column, labels)
    if sheet.order is None or len(set(sheet.order)) < len(used) / 2:
        return
    order = np.argsort(sheet.order, kind="stable")
    meant = found.file.coding.nominal(found.coded)
    blocks = np.array(sheet.blocks or [""] * len(order))
    if sticky := sticky_factors(meant[order], blocks[order]):
        labels = found.stretches(list(map(str, meant[:, sticky].tolist())))
        if _are_plots(found, labels):
            yield found.in_plots("whole plot", labels)


def _are_plots(found: Grouping, labels: Sequence[str]) -> bool:
    held, count = found.held(labels), len({labels[i] for i in found.used})
    fits = 1 < count <= min(len(found.used) - 1, MOST_WHOLE_PLOTS)
    return fits and bool(held) and set(found.file.hard) <= set(held)


def _restarting(found: Grouping, column: str, labels: Sequence[str]) -> Grouping | None:
    """Return the whole plots if their labels start again, as on each day.

    Labels that could be right as they stand only count as starting again if they come back in the
    order of the runs, each time in a new group of another column.
    """
    sound, unbroken = _are_plots(found, labels), found.stretches(labels)
    recurs = len(set(unbroken)) > len(set(labels))
    if sound and found.file.spec.block == NONE:
        return None
    readings = {
        f"in each '{name}'": (name, _nested(labels, outer))
        for name, outer in found.columns.items()
        if name != column
    }
    if not sound and (found.sheet.order or found.file.hard):
        readings["as the runs go on"] = "", unbroken
    for where, (name, apart) in readings.items():
        count = len(set(apart))
        evident = not sound or (recurs and count == len(set(found.stretches(apart))))
        if evident and len(set(labels)) < count <= len(apart) / 2 and _are_plots(found, apart):
            split = found.in_plots(column, apart).saying(
                "whole-plots",
                f"The labels in '{column}' start again {where}, so they are read as {count:,} "
                "whole plots. "
                + (
                    "“block: none” reads them as they stand."
                    if sound
                    else "For other whole plots, name their column under “whole_plot”."
                ),
            )
            return split.in_blocks(name) if name in split.possible_blocks else split
    return None


def _declared(found: Grouping) -> Grouping:
    file, sheet, used, column = found.file, found.sheet, found.used, found.file.spec.plot_column
    alike = [
        n for n in sheet.others if loose(n).replace(" ", "_") == loose(column).replace(" ", "_")
    ]
    if not alike:
        raise InputError(
            f"{sheet.name}: a split plot needs the column '{column}', with one label for the runs "
            "that were made without resetting the hard-to-change factors. Add it, or name yours "
            "under whole_plot. The unused columns are: "
            f"{truncate_list(map(repr, sheet.others)) or 'none'}."
        )
    column = column if column in alike else alike[0]
    written = one_spelling(sheet.others[column])
    if lacking := [i for i in used if not written[i]]:
        raise InputError(
            f"{sheet.name}: row {sheet.rows[lacking[0]]}, column '{column}': the whole plot is "
            "missing. Fill it in."
        )
    labels = _nested(written, sheet.blocks)
    if split := _restarting(found, column, labels):
        return split
    if not 1 < (count := len({labels[i] for i in used})) <= min(len(used) - 1, MOST_WHOLE_PLOTS):
        raise InputError(
            f"{sheet.name}: the column '{column}' gives {count:,} whole plots for {len(used):,} "
            f"runs. A split plot needs from 2 to {MOST_WHOLE_PLOTS:,}, and several runs in some. "
            "If every factor was reset for each run, remove whole_plot and hard_to_change."
        )
    for i in sorted(set(file.hard) - set(found.held(labels))):
        b = used[found.moved(labels)[:, i].argmax()]
        a = next(a for a in used if labels[a] == labels[b])
        raise InputError(
            f"{sheet.name}: rows {sheet.rows[a]} and {sheet.rows[b]} are both in whole plot "
            f"{labels[a]}, but the hard-to-change '{file.factors[i].name}' is {sheet.runs[a][i]} "
            f"in one and {sheet.runs[b][i]} in the other. Give every whole plot a label of its own."
        )
    if not found.held(labels):
        raise InputError(
            f"{sheet.name}: no factor keeps one setting within the whole plots of '{column}'. If "
            "its labels start again, give every whole plot a label of its own, or mark the factor "
            f"with hard_to_change: true. If they are blocks, write block: {column} instead."
        )
    return found.in_plots(column, labels)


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


_Trials = dict[str, np.ndarray | None]
#: Blocks that combine two columns must leave this many degrees of freedom for the error.
_ERROR_DF = 3


def with_every_block(found: Grouping, trials: _Trials) -> Grouping:
    """Allow for each grouping column that matters beside the others, or refuse the sheet."""
    found = _with_likely_blocks(found, trials)
    if not found.sheet.blocks:
        # Two columns can hide each other, since each swells the error in the other's test.
        reason = ", because the results differ between them"
        starts = {name: found.in_blocks(name, reason) for name in found.possible_blocks}
        pairs = [(p, a) for a, start in starts.items() for p, _ in _evidence(start, trials)]
        hidden = [a for p, a in sorted(pairs) if p < LEVEL / len(pairs)]
        if len(set(hidden)) < 2:
            return found
        found = starts[hidden[0]]
    while (tests := list(_evidence(found, trials))) and min(tests)[0] < LEVEL / len(tests):
        found = _combined(found, min(tests)[1], trials)
    return found


def _with_likely_blocks(found: Grouping, trials: _Trials) -> Grouping:
    """Fit a column such as the day as blocks, if some response differs between its groups."""

    def evidence(column: str) -> Iterator[float]:
        for model in _models(found.in_blocks(column), trials).values():
            if model.coding.block and model.errors == "residuals":
                yield float(np.nan_to_num(model.tests[model.coding.block_terms[0]].p, nan=1))

    tests = [(p, column) for column in found.possible_blocks for p in evidence(column)]
    if tests and min(tests)[0] < LEVEL / len(tests):
        return found.in_blocks(min(tests)[1], ", because the results differ between them")
    return found


def _models(found: Grouping, trials: _Trials) -> dict[str, Regression]:
    """Return each response's first model, or none if the runs cannot estimate them."""
    try:
        return {name: model_of(found, first_model(found, name, n)) for name, n in trials.items()}
    except InputError:
        return {}


def _evidence(found: Grouping, trials: _Trials) -> Iterator[tuple[float, str]]:
    """Yield the p value of each further grouping column, given the blocks and the model."""
    taken = found.block, found.plots and found.plots.column
    columns = {n: x for n, x in found.columns.items() if n not in taken and not found.held(x)}
    for name, model in _models(found, trials).items() if columns else ():
        used = np.flatnonzero(~np.isnan(found.sheet.values(name)))
        plots = indicators(found.plots.numbers(used)) if found.plots else None
        for column, labels in columns.items():
            rows, groups, y = model.plan.matrix, indicators(np.array(labels)[used]), model.y
            if plots is not None and np.count_nonzero(plots.T @ groups) > plots.shape[1]:
                rows = np.column_stack([rows, plots])
            elif plots is not None:
                rows, groups, y = ((plots / plots.sum(axis=0)).T @ x for x in (rows, groups, y))
            without, rest = residual_of(rows, y), residual_of(np.column_stack([rows, groups]), y)
            if 0 < rest.df < without.df and without.ss > len(y) * (100 * model.rounding) ** 2:
                error = max(rest.ms, model.rounding**2)
                gain = Source(max(without.ss - rest.ss, 0), without.df - rest.df, error, rest.df)
                yield gain.p, column


def _combined(found: Grouping, column: str, trials: _Trials) -> Grouping:
    """Make a block of each combination of the blocks and a column, if the runs can afford that."""

    def count(labels: Sequence[object]) -> int:
        return len({labels[i] for i in found.used})

    labels = [
        f"{a} × {b}" for a, b in zip(found.sheet.blocks or (), found.columns[column], strict=True)
    ]
    both = replace(
        found,
        sheet=replace(found.sheet, blocks=tuple(labels)),
        block=f"{found.block} × {column}",
        choices=tuple(choice for choice in found.choices if choice.kind != "blocks"),
    )
    plots = found.plots.labels if found.plots else range(len(labels))
    divides = count(list(zip(plots, labels, strict=True))) > count(plots)
    before, after = _models(found, trials), {} if divides else _models(both, trials)
    if not after or not all(
        len(model.terms) >= len(before[name].terms) and model.plan.error_df >= _ERROR_DF
        for name, model in after.items()
    ):
        raise InputError(
            f"{found.sheet.name}: the runs are grouped by both '{found.block}' and '{column}', "
            f"and the results differ between the groups of '{column}', but the runs cannot "
            f"support a block for each combination. To allow for both, list '{column}' under "
            "factors with type: categorical. To leave it out, rename it in the sheet."
        )
    return both.saying(
        "blocks",
        f"The {count(labels):,} combinations of '{found.block}' and '{column}' are fitted as "
        "blocks, because the results differ between them. “block: none” leaves both out. To leave "
        "out one, rename it in the sheet.",
    )
