"""Find a sheet's blocks and whole plots, whether or not the plan file declares them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spdoe.analysis.notices import sticky_factors
from spdoe.design.factors import Plan
from spdoe.errors import InputError
from spdoe.experiments.plan_file import PlanFile
from spdoe.experiments.spec import NONE
from spdoe.experiments.study import Choice, Plots, informative
from spdoe.inputs.sheet import Sheet, one_spelling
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
class Grouping:
    """A sheet with its blocks and whole plots, and a line for each choice that was made."""

    file: PlanFile
    sheet: Sheet
    block: str
    plots: Plots | None = None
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
