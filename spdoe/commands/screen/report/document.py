"""The sections of a screening report, in order."""

from collections.abc import Iterator, Sequence

from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.report import pictures, tables, verdicts
from spdoe.commands.screen.report.best import best_table
from spdoe.commands.screen.report.clean import clean_table
from spdoe.commands.screen.report.follow_up import NEXT_FILE
from spdoe.commands.screen.report.front import ALL_EFFECTS, MOST_REQUIREMENTS, by_classifier, front
from spdoe.commands.screen.report.guide import guide
from spdoe.commands.screen.report.heat_map import heat_map
from spdoe.commands.screen.report.summary import Summary
from spdoe.design.factors import Plan
from spdoe.report.blocks import Block, Cell, Heading, Paragraph, Report, Table, batches
from spdoe.report.sections import THESIS, provenance, table_facts
from spdoe.report.words import alias_chain, level
from spdoe.robustness.report import remedies
from spdoe.robustness.report.breaking import curve_pictures, points_table
from spdoe.robustness.report.requirements import requirement_blocks
from spdoe.robustness.report.segments import segment_blocks


def build(summary: Summary) -> Report:
    result = summary.result
    messages = tables.messages_table(result)
    first_page = front(summary)
    sections = {
        ALL_EFFECTS: [
            *(table for table in by_classifier(summary) if table not in first_page),
            *([heat_map(summary)] if result.leading() else []),
        ],
        remedies.TITLE: list(summary.remedies.section()),
        "How to read this report": list(guide(result)),
        verdicts.title(result.study): list(verdicts.verdicts(result)),
        "Breaking points": list(_breaking(summary)),
        "All requirements": list(
            requirement_blocks(
                summary.outcomes if len(summary.outcomes) > MOST_REQUIREMENTS else []
            )
        ),
        "Segments": list(
            segment_blocks(
                summary.segments,
                result.study.judging.measures,
                "Main effects on",
                "Rows in the table",
            )
        ),
        "Effects with their intervals": list(_effects(result)),
        "The best classifier": list(best_table(result.study, summary.contests)),
    }
    if result.leading():
        sections |= {
            "The response functions": list(tables.response_functions(result)),
            "Effects ranked by size": list(pictures.ranking(result)),
            "Main effects and interactions": [
                *pictures.main_effects(result),
                *pictures.interactions(result),
            ],
            "Response surfaces": list(pictures.contours(result)),
            "Residual checks": list(pictures.checks(result)),
        }
    sections |= {
        "The measures themselves": [
            *clean_table(result, summary.clean),
            *tables.measures_table(result),
            *tables.runs_table(result),
        ],
        "The memberships in the simplex": list(pictures.simplexes(result)),
        "Failed fits and warnings": [messages] if messages else [],
        "The data": list(table_facts(result.study.table)),
        "The plan": list(_plan(summary)),
        "What to run next": list(_next(summary)),
        "Repeating this study": list(_provenance(summary)),
    }
    return Report.of(result.study.title, first_page, sections)


def _breaking(summary: Summary) -> Iterator[Block]:
    if points := summary.breaking:
        yield Paragraph(
            f"A breaking point is the level at which {points[0].measure.name} has lost "
            f"{points[0].curve.limit:g}, while every other factor is low."
        )
        yield points_table(points, "")
        yield from curve_pictures(points)


def _effects(result: Screening) -> Iterator[Block]:
    if result.leading():
        yield from pictures.intervals(result)
        yield from tables.effects_table(result)


def _runs(plan: Plan, shown: Sequence[int], first: int, caption: str) -> Iterator[Table]:
    def cell(value: object, i: int) -> Cell:
        return Cell(level(value), style="strong" if value == plan.factors[i].levels[-1] else "")

    for part in batches(range(len(plan.factors)), 9 if max(map(len, plan.names)) < 12 else 5):
        rows = [[Cell(str(first + n)), *(cell(plan.runs[n][i], i) for i in part)] for n in shown]
        yield Table(["Run", *(plan.names[i] for i in part)], rows, caption, style="dense")


def _plan(summary: Summary) -> Iterator[Block]:
    study = summary.result.study
    size = len(study.core.runs)
    caption = f"The {size} runs of the {study.plan.description}"
    caption += (
        (
            f", and from run {size + 1} on, extra runs that test each factor by itself. The "
            f"response models use only the first {size}"
        )
        if study.extra_runs
        else ""
    )
    shown, which = tables.runs_shown(summary.result, "plan.csv")
    yield from _runs(study.plan.whole(), shown, 1, f"{caption}. High levels are bold.{which}")

    yield Heading("Aliases")
    aliased = {term: others for term, others in study.aliases.items() if others}
    if not aliased:
        yield Paragraph(
            "No term of the model is confounded with a two-factor interaction left out of it."
        )
    rows = [
        [study.spell(term), alias_chain(others, study.spell)]
        for term, others in list(aliased.items())[: tables.MOST_TERMS]
    ]
    if rows:
        yield Table(
            ["Term", "Its estimate also includes"],
            rows,
            "effects.csv lists every alias.",
            2,
            "dense",
        )
    for warning in summary.warnings[:8]:
        yield Paragraph(warning.text, warning.lead, "limit")


def _next(summary: Summary) -> Iterator[Block]:
    follow = summary.follow_up
    if not follow.steps:
        return
    how = (
        f"The output folder's {NEXT_FILE} is that study: “spdoe screen” runs it, and"
        if follow.has_file
        else "Run into the same output folder, it"
    )
    yield Paragraph(
        f"To answer the questions that are still open, run the same study with {follow.steps}. "
        f"{how} reuses every "
        "finished fit."
    )
    if added := follow.runs.runs:
        shown = range(min(len(added.runs), tables.MOST_RUNS))
        caption = (
            f"The {f'first {len(shown)} ' if len(shown) < len(added.runs) else ''}runs to add."
        )
        yield from _runs(added, shown, len(follow.study.core.runs) + 1, caption)


def _provenance(summary: Summary) -> Iterator[Block]:
    study = summary.result.study
    credit = (
        "The measures, the scaling and the population garczarek follow "
        f"{THESIS}. “The response functions” has the form of its Table 6.3."
    )
    return provenance(study, summary.command, summary.result.environments, credit)
