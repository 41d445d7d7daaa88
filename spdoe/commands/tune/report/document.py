"""The report of a tuning study: page one, and the sections in order."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from spdoe.analysis.rates import Bounded
from spdoe.commands.tune.analysis import TUNED, UNTUNED, Landscape, Profile, Tuning
from spdoe.commands.tune.report import drawing, findings
from spdoe.commands.tune.report.findings import HeldOut, measure_name, span, value
from spdoe.commands.tune.report.summary import Summary
from spdoe.commands.tune.study import ERROR
from spdoe.plots.chart import Chart, Row
from spdoe.report.blocks import Block, Cell, Code, Heading, Paragraph, Picture, Report, Table
from spdoe.report.measures import decision_rule, definition
from spdoe.report.page_one import page_one
from spdoe.report.prose import prose
from spdoe.report.sections import THESIS, provenance, table_facts
from spdoe.report.tables import Column, table
from spdoe.report.words import bounds, count, direction, interval, is_p, number

#: With more parameters than this, their table follows page one.
_MOST_PARAMETERS = 5
_MOST_POINTS, _MOST_COLUMNS, _MOST_IN_PAIRS = 6, 8, 4
_SHAPES = {"minimum": "bowl", "maximum": "dome"}


def front(summary: Summary) -> list[Block]:
    result, study, held = summary.result, summary.result.study, summary.held_out[0]
    setting = (
        f"The search tuned “{study.classifier}” on {study.data}.",
        findings.stages_sentence(study)
        or f"It tried {count(len(result.losses), 'point')} (combinations of values) in "
        f"{study.folds} folds of {study.search_rows:,} rows.",
        study.splitting,
        "" if study.lead is ERROR else definition(study.lead),
        decision_rule(study.judging, list(study.shares)),
    )
    evidence: list[Block] = [_outcome(result, held), *_unseen(summary)] if held.values else []
    evidence += map(Paragraph, filter(None, [findings.reference_sentence(result)]))
    if len(study.parameters) <= _MOST_PARAMETERS and (best := list(_best_point(result))):
        evidence += [Heading("The best parameters"), *best]
    conclusion = held.sentence(), findings.best_sentence(result)
    return page_one(conclusion, " ".join(filter(None, setting)), evidence, summary.caveats)


def build(summary: Summary) -> Report:
    result, surface, study = summary.result, summary.result.surface, summary.result.study
    credit = f"Tuning by central-composite design follows {THESIS}, section 3.5.2."
    many = len(study.parameters) > _MOST_PARAMETERS
    sections = {
        "The best parameters": _best_point(result) if many else (),
        "How the search went": _search(result) if surface else (),
        "Which parameter matters": _matters(surface) if surface else (),
        "The quadratic and its canonical analysis": _quadratic(surface) if surface else (),
        "The data": table_facts(study.table),
        "Repeating this study": provenance(study, summary.command, result.environments, credit),
    }
    return Report.of(study.title, front(summary), sections)


def _outcome(result: Tuning, held: HeldOut) -> Picture:
    """Return the chart of page one. A race's surface is left out, since it rests on few rows."""
    rows = [
        Row(estimate, held.verdict if name == TUNED else "neutral", number(estimate.value))
        for name, estimate in held.values.items()
    ]
    lead = held.measure
    axis = (
        f"{measure_name(lead)} on unseen rows, {'higher' if lead.sign > 0 else 'lower'} is better"
    )
    chart = Chart(list(held.values), rows, axis)
    draw, height = chart.draw, chart.height
    caption = "The 95% intervals can overlap although the change on the same rows is clear."
    if result.surface and not result.heats:
        caption += " Right, a smooth surface through the points tried."
        draw = partial(drawing.outcome, chart, result.surface, _pairs(result.surface))
        height = 2.2
    return Picture(draw, "What tuning gained", caption, height=height)


def _unseen(summary: Summary) -> list[Table]:
    result, best = summary.result, summary.result.best

    def cell(estimate: Bounded, *, signed: bool = False) -> Cell:
        return Cell(number(estimate.value, signed=signed), bounds(estimate, signed=signed))

    def in_search(held: HeldOut) -> float | None:
        return None if best is None else result.mean(held.measure.name)[best]

    return table(
        summary.held_out,
        Column.name("On unseen rows", lambda held: measure_name(held.measure)),
        Column.of("Tuned", lambda held: held.values.get(TUNED), cell).styled("strong"),
        Column.of("Untuned", lambda held: held.values.get(UNTUNED), cell),
        Column.of(Cell("Change", "bold if clear"), "change", partial(cell, signed=True)).bold(),
        Column.number("Best in the search", in_search),
        caption=prose("tune.unseen_table", study=result.study),
        style="ranking",
    )


def _best_point(result: Tuning) -> Iterator[Block]:
    if result.surface is None or result.best is None:
        return
    study, best, near = result.study, result.params(result.best), result.points[result.near]
    converted = findings.conversions(result)
    as_good = Column.text(
        "Range of the points that did as well",
        lambda i: span(study.space.dimensions[i], near[:, i]),
    )
    yield from table(
        range(len(study.parameters)),
        Column.name("Parameter", lambda i: study.parameters[i].name),
        Column.text("Best", lambda i: value(best[study.parameters[i].name])).styled("strong"),
        Column.text("Searched", lambda i: findings.searched(study.parameters[i])),
        None if result.heats else as_good,  # two finalists span no meaningful range
        caption=f"That is the same as {findings.settings(converted)}." if converted else "",
        style="",
    )
    yield Paragraph(findings.matters_sentence(result.surface))
    yield Code("\n".join(findings.paste(result, labelled=True)))


def _search(result: Tuning) -> Iterator[Block]:
    study = result.study
    caption = "The evaluations in their order."
    if result.heats:
        caption += " The stages use different rows, so their values cannot be compared."
    title = "The race" if result.heats else "The search"
    yield Picture(partial(drawing.progress, result), title, caption)

    def setting(name: str) -> Column:
        return Column.of(name, lambda i: value(result.params(i)[name]))

    ranked = np.argsort(result.losses, kind="stable")[: np.isfinite(result.losses).sum()]
    values = Column.number(measure_name(study.lead), result.mean(study.lead.name).item, 4)
    yield from table(
        ranked,
        Column.count("Evaluation", lambda i: result.first + i + 1),
        *(setting(parameter.name) for parameter in study.parameters[:_MOST_COLUMNS]),
        values.bold(result.near.item),
        caption=prose("tune.points_table", study=study, noise=result.noise),
        most=_MOST_POINTS,
        rest_in="evaluations.csv",
    )
    if study.tuning and study.classes > 2:
        yield Paragraph(study.tuning.difference)


def _pairs(surface: Landscape) -> list[tuple[int, int]]:
    """Return pairs of the numeric parameters that matter most, the foremost pair first."""
    ranked = [p.position for p in surface.profiles if p.position in surface.space.curved]
    return [(min(pair), max(pair)) for pair in combinations(ranked[:_MOST_IN_PAIRS], 2)]


def _matters(surface: Landscape) -> Iterator[Block]:
    study, r2 = surface.result.study, surface.left_out_r2
    if np.isnan(r2):
        return

    def good(profile: Profile) -> str:
        dimension = surface.space.dimensions[profile.position]
        near = profile.coded[profile.losses <= surface.threshold]
        return span(dimension, profile.good if dimension.ordered else near)

    yield from table(
        surface.profiles,
        Column.name("Parameter", lambda profile: study.parameters[profile.position].name),
        Column.text("Within noise, if it alone moves", good),
        Column.change(
            "Change at its worst",
            lambda profile: -study.lead.sign * max(profile.losses.max() - surface.floor, 0),
        ),
        Column.share("Share of the variation", "share"),
        caption=prose(
            "tune.matters_table", study=study, r2=r2, trusted=findings.is_trusted(surface)
        ),
    )
    # Page one has the first of these panels, except in a race.
    shown, pairs = 0 if study.heats else 1, _pairs(surface)
    caption = "The surface, with any other parameters at their best. All points are drawn."
    if len(surface.profiles) > shown:
        yield Picture(partial(drawing.profiles, surface), "One parameter at a time", caption)
    if len(pairs) > shown:
        yield Picture(partial(drawing.pairs, surface, pairs), "Two at a time", caption)


def _quadratic(surface: Landscape) -> Iterator[Block]:
    if (quadratic := surface.quadratic) is None:
        return
    shape, kind = quadratic.canonical, quadratic.canonical.kind(surface.result.noise)
    inside = kind not in ("ridge", "plane") and surface.stationary
    yield Paragraph(
        prose(
            "tune.quadratic",
            study=surface.result.study,
            quadratic=quadratic,
            p=quadratic.lack_of_fit and is_p(quadratic.lack_of_fit.p),
            shape=f"a {_SHAPES.get(kind, kind)}",
            stationary=inside and findings.settings(inside),
            settled=all(c.low * c.high > 0 for c in shape.curvatures),
        )
    )
    names = [surface.space.dimensions[i].name for i in surface.space.curved]
    yield from table(
        range(len(shape.curvatures)),
        Column.text("Axis, in coded units", lambda i: direction(list(shape.axes.T[i]), names)),
        Column.change("Curvature", lambda i: shape.curvatures[i].value),
        Column.of("95% interval", lambda i: shape.curvatures[i], partial(interval, digits=3)),
        caption="A curvature is what bending adds over half the width of the ranges.",
    )
