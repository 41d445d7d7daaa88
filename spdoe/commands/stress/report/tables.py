"""The tables on the later pages of a stress report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.inference import LEVEL
from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.report.findings import condition
from spdoe.evaluation.evaluate import is_models_error
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.report.blocks import Block, Cell, Paragraph, Table
from spdoe.report.words import BLANK, count, level, listed, p_value, quoted, sentence_case, to_scale
from spdoe.robustness.report.shading import heat

#: Number of the data's columns in the heat map of the leading measure, and of any other measure.
_MOST_COLUMNS, _FEW_COLUMNS = 40, 6
Row = list[str | Cell]


def _change(result: Stressed, row: Any, column: str = "change") -> str:
    return to_scale(getattr(row, column), result.sizes[row.measure], signed=True)


def _range(result: Stressed, row: Any) -> str:
    ends = (_change(result, row, end) for end in ("ci_low", "ci_high"))
    return BLANK if np.isnan(row.ci_low) else " to ".join(ends)


def _strong(text: str, significant: bool) -> Cell:
    return Cell(text, style="strong" if significant else "")


def scan(result: Stressed) -> Iterator[Block]:
    study = result.study
    named = [i for i, probe in enumerate(study.probes) if probe.named]
    is_named = result.scan.index.isin(named)
    rows: list[Row] = [
        [
            row.factor,
            level(row.level),
            row.measure,
            _cell(result, row, None),
            _range(result, row),
            p_value(row.p_adjusted),
        ]
        for row in result.scan[is_named].sort_index(kind="stable").itertuples()
    ]
    if rows:
        head = ["Factor", "Level", "Measure", "Change", "95% interval", "Adjusted p"]
        yield Table(head, rows, "The study's own factors.", 3, "dense", grouped=True)
    for measure in study.judging.measures if not is_named.all() else ():
        yield _heat_map(
            result, result.scan[~is_named & (result.scan.measure == measure.name)], measure
        )


def _cell(result: Stressed, row: Any, depth: float | None) -> Cell:
    if row.status == "failed" and is_models_error(row.message):
        return Cell("fails", style="strong", background=heat(-1))
    if np.isnan(row.change):
        return Cell("not run" if row.status != "ok" else "no value", style="faint")
    if not row.p_adjusted < LEVEL:
        return Cell(_change(result, row), style="faint")
    return Cell(_change(result, row), "", "strong", heat(depth) if depth else "")


def _heat_map(result: Stressed, scanned: pd.DataFrame, measure: MeasureInfo) -> Table:
    leads = measure is result.study.lead
    levels = dict(zip(scanned.fault, scanned.level, strict=True))
    faults = [name for name in reversed(KINDS) if name in levels]
    harm = (measure.sign * scanned.change).mask(leads & (scanned.status == "failed"), -np.inf)
    order = scanned.column.iloc[np.argsort(harm.to_numpy(), kind="stable")].unique()
    shown, scale = (
        order[: _MOST_COLUMNS if leads else _FEW_COLUMNS],
        max(scanned.change.abs().max(), result.sizes[measure.name]),
    )
    cells = {
        (row.column, row.fault): _cell(result, row, measure.sign * row.change / scale)
        for row in scanned.itertuples()
    }
    rows: list[Row] = [[column, *(cells.get((column, f), "") for f in faults)] for column in shown]
    head: Row = [f"Change in {measure.spoken}", *(Cell(f, level(levels[f])) for f in faults)]
    caption = (
        (
            "Each cell is the measure with that fault in that column, minus the measure on clean "
            "data. Bold changes are significant and shaded by size, orange for worse and blue for "
            "better. A cell is empty where the fault does not suit the column. “The method” "
            "explains the faults and their levels."
        )
        if leads
        else ""
    )
    if len(order) > len(shown):
        caption += (
            f" These are the {len(shown)} worst of {len(order):,} columns; scan.csv has every "
            "column."
        )
    return Table(head, rows, caption.strip(), style="heat scan")


def failures(result: Stressed) -> Iterator[Block]:
    failed = result.leading[result.leading.status == "failed"]
    rows: list[Row] = [
        [str(fault), listed(fault_rows.column, 12), quoted(fault_rows.message.iloc[0], 300)]
        for fault, fault_rows in failed.groupby("fault", sort=False)
    ]
    if rows:
        caption = "scan.csv has the message for each column."
        yield Table(["Fault", "Columns", "The first error"], rows, caption, 3, "dense")


def pairs(result: Stressed) -> Iterator[Block]:
    study, proposed = result.study, result.pairs
    if not study.paired:
        return
    ways = " or ".join(dict.fromkeys(study.probes[i].fault for i in study.paired))
    yield Paragraph(
        "Two columns that back each other up look harmless one at a time. A pair counts if losing "
        f"both costs at least {result.limit:g}, and more than twice the sum of losing each. A "
        f"column was lost by the fault {ways}. The search among {len(study.paired):,} columns "
        f"took {count(study.pair_runs, 'further run')} and proposed "
        f"{count(len(proposed), 'pair') if len(proposed) else 'no pair'}"
        + (
            f", of which the other half of the rows confirmed {proposed.confirmed.sum() or 'none'}."
            if len(proposed)
            else "."
        )
    )
    rows: list[Row] = [
        [
            row.first,
            row.second,
            *(_change(result, row, column) for column in ("first_alone", "second_alone")),
            "fails" if row.message else _change(result, row),
            _strong(_change(result, row, "excess"), row.confirmed),
            _range(result, row),
            _strong("yes" if row.confirmed else "no", row.confirmed),
        ]
        for row in proposed.itertuples()
    ]
    if rows:
        head = [
            "First",
            "Second",
            "First alone",
            "Second alone",
            "Both",
            "Excess",
            "95% interval",
            "Counts as a pair",
        ]
        caption = (
            f"Changes in {study.lead.spoken}. The excess is what both add to the sum of the two "
            "alone."
        )
        yield Table(head, rows, caption, 2, "dense")


def crossed(result: Stressed) -> Iterator[Block]:
    study = result.study
    if result.crossed.empty:
        return
    faults = max((run.probes for run in study.crossed), key=len)
    yield Paragraph(
        f"The worst fault of each of {len(faults)} columns or factors was crossed with the "
        f"others, in a {study.crossed_plan}: {listed(condition(study.probes[i]) for i in faults)}."
    )
    rows: list[Row] = [
        [
            row.faults,
            "fails" if row.message else to_scale(row.value, result.limit),
            _change(result, row),
            _range(result, row),
        ]
        for row in result.crossed.head(8).itertuples()
    ]
    caption = (
        "The worst combinations. The intervals allow for the number tried; crossed.csv has every "
        "combination."
    )
    yield Table(
        ["Faults", sentence_case(study.lead.spoken), "Change", "95% interval"],
        rows,
        caption,
        style="dense",
    )
    rows = [
        [
            row.first,
            row.second,
            _strong(_change(result, row, "interaction"), row.p_adjusted < LEVEL),
            _range(result, row),
            p_value(row.p_adjusted),
            ""
            if not row.p_adjusted < LEVEL
            else "worse together"
            if study.lead.sign * row.interaction < 0
            else "the harms overlap",
        ]
        for row in result.interactions.itertuples()
    ]
    if rows:
        caption = (
            "An interaction is what two faults add to the sum of their separate changes, averaged "
            "over the other faults being on and off. Bold ones are significant."
        )
        head = ["First", "Second", "Interaction", "95% interval", "Adjusted p", "Meaning"]
        yield Table(head, rows, caption, 2, "dense")


def kinds(result: Stressed) -> Iterator[Block]:
    first = {probe.fault: probe for probe in reversed(result.study.probes) if not probe.named}
    rows: list[Row] = [
        [name, level(first[name].level), KINDS[name].meaning]
        for name in reversed(KINDS)
        if name in first
    ]
    if rows:
        yield Table(["Fault", "Level", "What the level means"], rows, "", 3, "dense")
