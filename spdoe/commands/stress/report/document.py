"""A stress report: page one, for a reader who knows no statistics, and then the sections."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.inference import LEVEL
from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.report import against, monitoring
from spdoe.commands.stress.report.drawing import draw_map, map_height
from spdoe.commands.stress.report.findings import kind_noun
from spdoe.commands.stress.report.summary import STUDY_FILE, Summary
from spdoe.commands.stress.report.tolerance import MARKS, State, Tolerance, kinds_in, percent
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.report.blocks import Block, Cell, Heading, Paragraph, Picture, Report
from spdoe.report.measures import decision_rule, definition
from spdoe.report.page_one import LINES, lines_of, page_one
from spdoe.report.prose import prose
from spdoe.report.sections import provenance, table_facts
from spdoe.report.tables import Column, table
from spdoe.report.words import level, listed, quoted, sentence_case, to_scale
from spdoe.robustness.report.document import shared_front, shared_sections
from spdoe.robustness.report.requirements import requirements_verdict

#: The layouts of page one, the fullest first: the rows of its map and of its table of faults, the
#: number of further findings, and whether it has the remedies.
_LAYOUTS = (
    (14, 5, 2, True), (12, 4, 2, True), (10, 4, 1, True), (8, 4, 1, True), (8, 3, 1, True),
    (6, 3, 1, True), (4, 3, 1, True), (6, 3, 0, False), (4, 3, 0, False), (7, 0, 0, False),
    (5, 0, 0, False), (3, 0, 0, False), (0, 0, 0, False),
)  # fmt: skip
#: Number of the data's columns in the full map, and of rows in the tables of worst cases.
_MOST_COLUMNS, _MOST_CASES, _MOST_DIFFERENCES = 200, 4, 8
_VERDICTS = {-1: "worse", 0: "not clear", 1: "better"}
_FULL_MAP = "Every column under every fault"


def front(summary: Summary) -> list[Block]:
    """Return page one, cutting the least important parts until it fits. Later pages have them."""
    study = summary.result.study
    conclusion = [*summary.opening, requirements_verdict(summary.outcomes)]
    rule = decision_rule(study.judging, study.classes)
    told = [] if (i := summary.found.told) is None else [summary.result.ranked[i].measure]
    measures = dict.fromkeys([study.lead, *told])
    setting = prose(
        "stress.setting",
        study=study,
        measures=measures,
        limits=summary.limits(),
        flips=percent(summary.result.limit),
        rule=rule,
    )
    advice: list[Block] = [Heading("What to do")] if summary.recommendations else []
    advice += [Paragraph(text, f"{n}.") for n, text in enumerate(summary.recommendations, 1)]
    shared, remedies = shared_front(summary), summary.remedies.front()
    for columns, faults, findings, has_remedies in _LAYOUTS:
        evidence: list[Block] = [
            *_map(summary, columns),
            *summary.faults_table(faults),
            *map(Paragraph, summary.further()[:findings]),
            *(block for block in shared if has_remedies or block not in remedies),
        ]
        page = page_one(conclusion, setting, [*evidence, *advice], summary.caveats)
        # Caveats shrink to their leads to make room. That may befall all but the first two.
        first = (caveat.as_block() for caveat in summary.caveats if not caveat.minor)
        if lines_of(page) <= LINES and (columns <= 6 or all(c in page for c in islice(first, 2))):
            break
    return [*(block for block in page if block not in advice), *advice]


def build(summary: Summary) -> Report:
    result, study = summary.result, summary.result.study
    extend = f"To add faults or requirements, edit a copy of the output folder's {STUDY_FILE}."
    page, every = front(summary), summary.faults_table(len(study.probes))
    sections: dict[str, Iterable[Block]] = {
        "The study's own factors": _own_factors(result),
        _FULL_MAP: _full_map(summary),
        "The worst fault of each kind": (block for block in every if block not in page),
        "Faults on which the model fails": _failures(result),
        "Checks for incoming data": monitoring.section(summary.found),
        f"Compared with {study.against}": _differences(result),
        "What helps": (block for block in summary.remedies.front()[1:] if block not in page),
        **shared_sections(summary),
        "Columns that fail together": _pairs(result),
        "Several faults at once": _crossed(result),
        "Every measure": _measures(result),
        "The data": table_facts(study.table),
        "Repeating or extending this study": provenance(
            study, summary.command, result.environments, "" if study.folder is None else extend
        ),
    }
    return Report.of(study.title, page, sections)


def _map(summary: Summary, most: int) -> Iterator[Block]:
    every = summary.found.map
    if cells := dict(islice(every.items(), most)):
        more, kinds = len(every) - len(cells), kinds_in(cells)
        caption = prose(
            "stress.map", study=summary.result.study, more=more, kinds=kinds, section=_FULL_MAP
        )
        description = f"A map of columns by kinds of fault. It begins with {listed([*cells][:3])}."
        title = "How much of each fault the model tolerates"
        yield Picture(partial(draw_map, cells), title, caption, description, map_height(len(cells)))


def _change(result: Stressed, head: str, source: str) -> Column:
    """Return a column of changes, each rounded to the size that matters in its row's measure."""
    return Column.of(
        head, lambda row: to_scale(getattr(row, source), result.sizes[row.measure], signed=True)
    )


def _interval(result: Stressed) -> Column:
    def ends(row: Any) -> str | None:
        each = (
            to_scale(x, result.sizes[row.measure], signed=True) for x in (row.ci_low, row.ci_high)
        )
        return None if np.isnan(row.ci_low) else " to ".join(each)

    return Column.of("95% interval", ends)


def _significant(row: Any) -> bool:
    return bool(row.p_adjusted < LEVEL)


def _outcome(result: Stressed, head: str) -> Column:
    """Return the column of a run's change, which says if the model raised an error instead."""
    change = _change(result, head, "change")
    return Column(head, lambda row: Cell("fails") if row.message else change.cell(row))


def _nouns(result: Stressed) -> dict[str, str]:
    """Return the words for each fault, by the name that the output tables give it."""
    return {probe.name: probe.noun for probe in result.study.probes}


def _faults_table(result: Stressed, rows: pd.DataFrame, caption: str) -> Iterator[Block]:
    yield from table(
        rows.assign(message=rows.message.where(rows.status == "failed", "")),
        Column.text("Measure", lambda row: sentence_case(result.study.measure(row.measure).spoken)),
        Column.text("Fault", lambda row: _nouns(result)[row.factor]),
        Column.of("Level", "level", level),
        _outcome(result, "Change").bold(_significant),
        _interval(result),
        caption=f"{caption} Bold changes are significant.",
        grouped=True,
    )


def _own_factors(result: Stressed) -> Iterator[Block]:
    named = [i for i, probe in enumerate(result.study.probes) if probe.named]
    rows = result.scan[result.scan.index.isin(named)]
    return _faults_table(result, rows, "Each factor is tried alone.")


def _full_map(summary: Summary) -> Iterator[Block]:
    """Yield the map of all columns, with the intervals, and what its faults mean."""
    study, cells = summary.result.study, summary.found.map

    def cell(found: Tolerance | None) -> Cell:
        if found is None:
            return Cell(MARKS[None][0])
        ends = found.interval.replace("%", "").replace(" to ", "–").replace(" or more", "+")
        return Cell(found.text, ends, "fatal" * (found.state == State.ERROR), found.colour)

    def under(kind: str) -> Column:
        return Column(KINDS[kind].title, lambda column: cell(cells[column].get(kind)))

    yield from table(
        cells,
        Column.text("Column", str),
        *map(under, kinds := kinds_in(cells)),
        caption=prose("stress.full_map", study=study),
        style="heat scan",
        most=_MOST_COLUMNS,
        rest_in="scan.csv",
    )
    levels = summary.result.leading.groupby("fault")["level"]
    yield from table(
        [KINDS[kind] for kind in kinds],
        Column.text("Fault", "title"),
        Column.text("Name in a study", "name"),
        Column.text(
            "Levels", lambda k: listed(dict.fromkeys(map(level, levels.get_group(k.name))))
        ),
        Column.text("What the level means", "meaning"),
    )


def _differences(result: Stressed) -> Iterator[Block]:
    """Yield the clean data's differences, and the largest significant ones on either side."""
    study = result.study
    if study.against is None:
        return
    rows = against.compared(result)
    faulty = rows[(rows.index >= 0) & (rows.gain != 0)]
    worse, better = faulty[faulty.gain < 0], faulty[faulty.gain > 0][::-1]
    parts = (part[~part.index.duplicated()][:_MOST_DIFFERENCES] for part in (worse, better))
    shown = pd.concat([rows[(rows.index < 0) & study.labelled], *parts])
    cases = ["clean data" if i < 0 else against.condition(study.probes[i]) for i in shown.index]
    yield from map(Paragraph, [" ".join(against.sentences(result))])
    yield from table(
        shown.assign(case=cases, side=np.sign(shown.gain).map(_VERDICTS)),
        Column.text("Case", "case"),
        Column.text("Measure", "spoken"),
        Column.text("Verdict", "side"),
        _change(result, "Difference", "difference").bold(_significant),
        _interval(result),
        caption=prose("stress.differences", study=study),
    )


def _failures(result: Stressed) -> Iterator[Block]:
    failed = result.leading[result.leading.status == "failed"]

    def noun(rows: pd.DataFrame) -> str:
        probe = result.study.probes[rows.index[0]]
        return probe.noun if probe.named else kind_noun(probe.fault)

    yield from table(
        [rows for _, rows in failed.groupby("fault", sort=False)],
        Column.text("Fault", noun),
        Column.text("Columns", lambda rows: listed(rows.column.unique(), 12)),
        Column.text("The first error", lambda rows: quoted(rows.message.iloc[0], 300)),
        caption="scan.csv has the message for each column.",
    )


def _pairs(result: Stressed) -> Iterator[Block]:
    study, pairs = result.study, result.pairs
    if ways := dict.fromkeys(KINDS[study.probes[i].fault].title for i in study.paired):
        yield Paragraph(
            prose("stress.pairs", study=study, pairs=pairs, ways=ways, limit=result.limit)
        )
        yield from table(
            pairs[pairs.confirmed],
            Column.text("First", "first"),
            Column.text("Second", "second"),
            _change(result, "First alone", "first_alone"),
            _change(result, "Second alone", "second_alone"),
            _outcome(result, "Both"),
            _change(result, "Excess", "excess"),
            _interval(result),
            caption=f"Changes in {study.lead.spoken}. The excess is what both add to their sum.",
        )


def _crossed(result: Stressed) -> Iterator[Block]:
    study, interactions = result.study, result.interactions
    if result.crossed.empty:
        return
    nouns = _nouns(result)
    runs = (study.crossed[i].probes for i in result.crossed.index)
    faults = [" + ".join(study.probes[i].noun for i in run) for run in runs]
    yield from table(
        result.crossed.assign(faults=faults),
        Column.text("Faults", "faults"),
        Column.of(sentence_case(study.lead.spoken), "value", lambda x: to_scale(x, result.limit)),
        _outcome(result, "Change"),
        _interval(result),
        caption=f"The worst faults, crossed in a {study.crossed_plan}. The intervals allow for the "
        "number of combinations.",
        most=_MOST_CASES,
        rest_in="crossed.csv",
    )
    clear = interactions[interactions.p_adjusted < LEVEL]
    yield from table(
        clear.assign(worse=study.lead.sign * clear.interaction < 0),
        Column.text("Faults", lambda row: f"{nouns[row.first]} + {nouns[row.second]}"),
        Column.text("Together", lambda row: "worse" if row.worse else "the harms overlap"),
        _change(result, "Interaction", "interaction"),
        _interval(result),
        caption="The significant interactions: what two faults add to the sum of their changes.",
        most=_MOST_CASES,
        rest_in="interactions.csv",
    )


def _measures(result: Stressed) -> Iterator[Block]:
    study, clean = result.study, result.clean
    sizes = listed(f"{n:,} of '{c}'" for c, n in zip(study.classes, study.class_rows, strict=True))
    yield from table(
        [measure for measure in study.judging.measures if measure.name in clean],
        Column.text("Measure", definition),
        Column.number("On clean data", lambda m: clean[m.name].value),
        Column.interval(lambda m: clean[m.name].low, lambda m: clean[m.name].high),
        Column.of("Limit", lambda m: result.sizes[m.name] if m in study.deciders else None, level),
        caption=prose("stress.measures_table", study=study, sizes=sizes),
    )
    for measure in (m for m in study.judging.measures if m.directed and m not in study.deciders):
        rows = result.scan[result.scan.measure == measure.name].dropna(subset="change")
        worst = rows.sort_values("change", ascending=measure.sign > 0, kind="stable")
        caption = f"The worst faults for {measure.spoken}, which does not decide the ranking."
        yield from _faults_table(result, worst[:_MOST_CASES], caption)
