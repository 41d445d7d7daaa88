"""The tables of the remedies' gains, for the reports of `screen` and `stress`."""

from collections.abc import Callable
from math import isnan

from spdoe.evaluation.measures import judged_as
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.report.blocks import Cell, Table
from spdoe.report.tables import Column, heat, table
from spdoe.report.words import BLANK, change, interval, number
from spdoe.robustness.remedies import (
    CLEAN,
    HELPS,
    HURTS,
    OVERALL,
    RESCUES,
    UNCHANGED,
    Gain,
    Remedied,
)

#: Number of columns of gains in one table, and of rows in the overview.
MOST_COLUMNS, _MOST_ROWS = 6, 12
#: A table has the clean data above the faults, and the mean below them.
_ORDER = {CLEAN: -1, OVERALL: 1}


def from_to(gain: Gain) -> str:
    """Give the mean of a measure that has a target, without the remedy and with it.

    Return "" for any other measure, and if failed fits leave either mean unknown.
    """
    if gain.measure.target is None or not gain.change or isnan(gain.before + gain.value):
        return ""
    before, after = (number(round(x, 2), 2) for x in (gain.before, gain.value))
    return f"from {before} to {after}"


def overview(found: Remedied, overall: str) -> list[Table]:
    """Return each remedy's mean change in every measure, if there are several but few."""
    means = {
        (g.classifier, g.remedy, g.measure.name): g
        for g in found.where(condition=OVERALL)
        if g.change and g.measure.reads != "scaled"
    }
    every = dict.fromkeys(gain.measure for gain in means.values())
    measures = [measure for measure in every if not measure.distance_of]

    def cell(row: tuple[str, str], measure: MeasureInfo) -> Cell:
        if not ((gain := means.get((*row, measure.name))) and gain.change):
            return Cell(BLANK)
        verdict = means.get((*row, judged_as(measure, every).name), gain).verdict
        text = from_to(gain) or change(gain.change)
        if verdict not in (HELPS, HURTS):
            return Cell(text, style="faint")
        return Cell(f"{verdict}: {text}", "", "strong", heat(0.4 if verdict == HELPS else -0.4))

    def column(measure: MeasureInfo) -> Column:
        note = "lower is better" if measure.sign < 0 else ""
        note = note if measure.target is None else f"best at {measure.target:g}"
        head = Cell(measure.spoken, note and f"({note})")
        return Column(head, lambda row: cell(row, measure))

    rows, several = (
        list(dict.fromkeys(key[:2] for key in means)),
        len({key[0] for key in means}) > 1,
    )
    return table(
        rows if 1 < len(measures) <= MOST_COLUMNS and len(rows) <= _MOST_ROWS else (),
        Column.text("Classifier", lambda row: row[0]) if several else None,
        Column.name("Remedy", lambda row: row[1]),
        *map(column, measures),
        caption=f"The change that each remedy makes, averaged over {overall}.",
        grouped=several,
    )


def heat_map(label: str, gains: list[Gain], where: Callable[[Gain], str]) -> Table:
    """Return a row for each measure and condition, and a column for each remedy."""
    remedies = list(dict.fromkeys(gain.remedy for gain in gains))
    rows: list[list[str | Cell]] = []
    for measure in dict.fromkeys(gain.measure for gain in gains):
        own = {(g.condition, g.remedy): g for g in gains if g.measure == measure}
        clear = (abs(g.benefit) for g in own.values() if g.verdict in (HELPS, HURTS))
        strongest, firsts = max(clear, default=1), {g.condition: g for g in own.values()}
        name = measure.spoken + (" (lower is better)" if measure.sign < 0 else "")
        name += "" if measure.target is None else f" (best at {measure.target:g})"
        for gain in sorted(firsts.values(), key=lambda gain: _ORDER.get(gain.condition, 0)):
            cells = (_cell(own.get((gain.condition, r)), strongest) for r in remedies)
            harm = change(gain.harm) if gain.harm else ""
            rows.append([Cell(where(gain), name), harm, *cells])
    return Table([label, "The fault's own effect", *remedies], rows, style="heat remedies")


def _cell(gain: Gain | None, strongest: float) -> Cell:
    if gain and gain.verdict == RESCUES:
        return Cell("no error", f"it reaches {number(gain.value)}", "strong", heat(1))
    if gain is None or gain.change is None:
        return Cell(BLANK)
    if gain.verdict == UNCHANGED:
        return Cell("no change", style="faint")
    if gain.verdict in (HELPS, HURTS):
        shade = heat(gain.benefit / strongest)
        return Cell(change(gain.change), interval(gain.change), "strong", shade)
    if from_to(gain):
        return Cell(change(gain.change, 3), from_to(gain))
    return Cell(change(gain.change), interval(gain.change), "faint")
