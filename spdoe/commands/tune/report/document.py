"""The sections of a tuning report, in order."""

from collections.abc import Iterator

import numpy as np

from spdoe.commands.tune.analysis import Landscape, Quadratic, Tuning
from spdoe.commands.tune.report import pictures
from spdoe.commands.tune.report.findings import (
    TRUSTED_R2,
    matters_sentence,
    may_be_guessing,
    near_span,
    per_cent,
    settings,
    shown,
    stages_sentence,
    starting_plan,
    value,
)
from spdoe.commands.tune.report.front import MOST_PARAMETERS, best_point, front
from spdoe.commands.tune.report.summary import Summary
from spdoe.commands.tune.study import TuneStudy
from spdoe.report.blocks import Block, Cell, Paragraph, Report, Table
from spdoe.report.sections import THESIS, provenance, table_facts
from spdoe.report.words import BLANK, count, direction, interval, is_p, listed, number

_MOST_ROWS, _MOST_COLUMNS = 120, 8
_SHAPES = {
    "minimum": "It is a bowl, with one minimum.",
    "maximum": "It is a dome, so it is lowest on the edge of the box.",
    "saddle": "It is a saddle: it rises along one axis and falls along another.",
    "ridge": "It is a ridge or trough: along at least one axis it bends by less than noise.",
    "plane": "It bends by less than noise along every axis.",
}


def build(summary: Summary) -> Report:
    result, surface, study = summary.result, summary.surface, summary.result.study
    credit = f"Tuning by central-composite design follows {THESIS}, section 3.5.2."
    overview = pictures.overview(result, surface)
    sections = {
        "The best parameters": best_point(summary)[1:]
        if len(study.parameters) > MOST_PARAMETERS
        else [],
        "How the search went": [*_guide(result), *overview],
        "Which parameter matters": list(_matters(surface)) if surface else [],
        "The quadratic and its canonical analysis": (
            list(_quadratic(surface)) if surface and not result.heats else []
        ),
        "Every evaluation": list(_evaluations(result)),
        "The data": list(table_facts(study.table)),
        "Repeating this study": list(
            provenance(study, summary.command, result.environments, credit)
        ),
    }
    return Report.of(study.title, front(summary), sections)


def _guide(result: Tuning) -> Iterator[Block]:
    study, name = result.study, result.study.lead.name
    if result.heats:
        text = (
            f"{stages_sentence(study)} The first stage starts from {starting_plan(result)}. "
            "Each later stage starts from the most promising points of the one before it. "
            "Every other point is where a surface through all the results so "
            "far expects the largest improvement. The number of rows is one more factor of that "
            "surface, since the optimum moves as rows are added."
        )
    elif study.planned == study.space.size:
        text = f"All {study.planned} combinations fit in the budget, so each is run."
    elif study.strategy == "one-shot":
        text = (
            f"A central-composite plan of {count(study.planned, 'point')} is run, a quadratic is "
            "fitted to their results, and its optimum on the box is run too unless the plan has it."
        )
    else:
        text = (
            f"The search starts from {starting_plan(result)}. "
            "Each further point is the one where a surface through all the results so far expects "
            "the largest improvement. That surface is kriging, which can follow cliffs and narrow "
            "valleys where a quadratic cannot."
        )
    yield Paragraph(
        f"{text} The best point is the first {'finalist ' if result.heats else ''}with the best "
        f"observed {name}.",
        "The search.",
    )
    if result.best is not None:
        yield Paragraph(
            f"The best {name} has a standard error of {number(result.noise)}. That is the larger "
            "of two estimates: one from the spread across its folds, and one from sampling its "
            f"{study.search_rows:,} rows. A point "
            f"is within noise of the best if its {name} is at most that much worse, "
            f"{shown(result, result.threshold)}. This is a rule of thumb and not a test: a point "
            "beyond it need not be worse.",
            "Noise.",
        )
    method = "The intervals are Wilson's, and Bonett and Price's for the paired difference"
    if study.judging.measures:
        method = (
            "The intervals come from each row's influence on the measure, which for AUC is "
            "DeLong's method. Those of shares are Wilson's"
        )
    text = (
        "The tuned and the untuned classifier are each fitted to all the search's rows and tested "
        f"once. {method}, widened if the rows come in groups or periods. They hold for these two "
        "fitted classifiers, and leave out what other training rows would change."
    )
    if study.tuning:
        text += f" {study.tuning.difference}"
    yield Paragraph(text, "The unseen rows.")


def _matters(surface: Landscape) -> Iterator[Block]:
    r2 = surface.left_out_r2
    if np.isnan(r2):
        return
    trust = (
        f"When each evaluation is left out in turn, the surface predicts it with an R² of "
        f"{number(r2, 2)}, "
        "on its log scale."
    )
    trust += (
        " What follows cannot be relied on."
        if r2 < TRUSTED_R2 or may_be_guessing(surface.result)
        else ""
    )
    yield Paragraph(
        f"{matters_sentence(surface)} {trust} By that surface, {per_cent(surface.good_share)} of "
        "the box is within noise of the best."
    )
    rows, study = [], surface.result.study
    for profile in surface.profiles:
        dimension = surface.space.dimensions[profile.position]
        if dimension.ordered:
            good = " to ".join(dict.fromkeys(value(dimension.value(x)) for x in profile.good))
        else:
            near = profile.coded[profile.losses <= surface.threshold]
            good = listed((value(dimension.value(x)) for x in near), 4)
        cost = max(profile.losses.max() - surface.floor, 0)
        name = Cell(dimension.name, style="name")
        rows.append(
            [
                name,
                Cell(near_span(surface.result, profile.position)),
                Cell(good),
                Cell(number(-study.lead.sign * cost, signed=True)),
                Cell(f"{profile.share:.0%}"),
            ]
        )
    yield Table(
        [
            "Parameter",
            "Range of the points that did as well",
            "Range by the surface, if it alone moves",
            "Change at its worst value",
            "Share of the variation",
        ],
        rows,
        "Both ranges are of values that are within noise of the best, and they answer different "
        "questions. The first spans the points that were run. Those points also differ in the "
        "other parameters, so not every combination of these ranges is good. The second is an "
        "estimate, which can reach beyond the points: it moves one parameter along the surface and "
        "holds the others at the best point, where the surface is at "
        f"{shown(surface.result, surface.floor)}. The change at the worst value is found in the "
        "same way. The last "
        "column is Sobol's total index over the whole box: interactions count for each of their "
        "parameters, so the shares can add up to over 100%. All depend on the ranges searched.",
        text_columns=3,
    )
    if study.heats:
        yield from pictures.search(
            surface, f"The first stage, on {study.heats[0].train_rows:,} rows"
        )
    yield from pictures.profiles(surface)


def _quadratic(surface: Landscape) -> Iterator[Block]:
    quadratic, result = surface.quadratic, surface.result
    if quadratic is None:
        if surface.space.curved:
            size = len(surface.space.terms()) + 1
            yield Paragraph(
                f"The evaluations do not determine the {size} coefficients of a quadratic."
            )
        return
    used, ran = len(quadratic.used), int(np.sum(~np.isnan(result.losses)))
    which = f"the plan's {used} evaluations" if used < ran else f"all {used} evaluations"
    which += " that succeeded" if ran < len(result.losses) else ""
    lead = result.study.lead
    text = f"A quadratic in coded units is fitted to {which}."
    if lead.greater_is_better:
        text += (
            f" It is fitted to the negative of the {lead.name}, so its minimum is the best point."
        )
    text += f" Its R² is {number(quadratic.r2, 2)}." if np.isfinite(quadratic.r2) else ""
    text += (
        " Parameters without three ordered values only shift it."
        if len(surface.space.curved) < len(surface.best)
        else ""
    )
    yield Paragraph(text)
    yield Paragraph(_lack_of_fit(quadratic), "Lack of fit.")
    shape = quadratic.canonical
    yield Paragraph(_shape(surface, quadratic), "Shape.")
    names = [surface.space.dimensions[i].name for i in surface.space.curved]
    rows = [
        [str(n), direction(axis, names), number(c.value, signed=True), interval(c, 3)]
        for n, (c, axis) in enumerate(zip(shape.curvatures, shape.axes.T, strict=True), 1)
    ]
    caption = (
        "The curvature is what bending adds to the quadratic over a step of half the box's width. "
        "Its interval comes from the folds, widened for their shared training rows."
    )
    yield Table(
        ["Axis", "Direction, in coded units", "Curvature", "95% interval"], rows, caption, 2
    )
    yield from pictures.quadratic(surface)


def _shape(surface: Landscape, quadratic: Quadratic) -> str:
    shape = quadratic.canonical
    kind, axes = shape.kind(surface.result.noise), len(shape.axes)
    text = _SHAPES[kind]
    if kind not in ("ridge", "plane"):
        inside = surface.stationary
        where = settings(inside) if inside else "outside the box"
        text += f" Its stationary point is {where}."
    if unsettled := sum(not c.low * c.high > 0 for c in shape.curvatures):
        text = (
            "The shape is uncertain: the folds do not determine the sign of the curvature on "
            f"{unsettled} of {axes} {'axes' if axes > 1 else 'axis'}. As fitted, i{text[1:]}"
        )
    return text


def _lack_of_fit(quadratic: Quadratic) -> str:
    lack = quadratic.lack_of_fit
    if lack is None:
        return "It cannot be tested: the quadratic has a coefficient for every point."
    verdict = (
        "The quadratic misses by more than noise, so its shape need not be the true one."
        if quadratic.misfits
        else "No lack of fit is seen."
    )
    ratio = f"F = {lack.missed / lack.pure:.2f}, " if lack.pure else ""
    return (
        f"{verdict} The test compares its residuals with how the points vary from fold to fold "
        f"({ratio}"
        f"{lack.df} and {lack.pure_df} degrees of freedom, {is_p(lack.p)}). The test is "
        "approximate, because neighbouring points make errors on the same rows."
    )


def _evaluations(result: Tuning) -> Iterator[Block]:
    study, name = result.study, result.study.lead.name
    names = [parameter.name for parameter in study.parameters][:_MOST_COLUMNS]
    rows: list[list[str | Cell]] = []
    for stage, title in zip(result.stages, _stage_titles(study), strict=True):
        rows += [[title]] if title and len(stage.losses) else []
        kept = np.sort(np.argsort(stage.losses, kind="stable")[:_MOST_ROWS])
        rows += [_evaluation(stage, i, names, final=stage is result) for i in kept]
    caption = "Bold values are within noise of the best."
    if result.heats:
        caption += " Values can be compared only within a stage, and only the final's are bold."
    if len(result.stages[0].losses) > _MOST_ROWS or len(names) < len(study.parameters):
        caption += " evaluations.csv has the rest."
    if rows:
        head = ["No.", "Phase", *names, "Error" if name == "error" else name, "Over the folds"]
        yield Table(head, rows, caption, 2, "dense")
    messages = {s.first + i + 1: m for s in result.stages for i, m in enumerate(s.messages) if m}
    for message in list(dict.fromkeys(messages.values()))[:6]:
        where = [n for n, other in messages.items() if other == message]
        yield Paragraph(
            message, f"Evaluation{'s' if len(where) > 1 else ''} {listed(where)}:", "limit"
        )


def _stage_titles(study: TuneStudy) -> list[str]:
    heats = [
        f"Stage {n}: one fold, with {heat.train_rows:,} training rows and {heat.test_rows:,} test "
        "rows"
        for n, heat in enumerate(study.heats, 1)
    ]
    return [
        *heats,
        f"Final: all {study.folds} folds of {study.search_rows:,} rows" if heats else "",
    ]


def _evaluation(stage: Tuning, i: int, names: list[str], *, final: bool) -> list[str | Cell]:
    params, loss, best = stage.params(i), stage.losses[i], final and i == stage.best
    ends = np.sort(stage.measured[stage.study.lead.name][i])[[0, -1]]
    phase = "plan" if stage.in_plan[i] else "follow-up"
    return [
        str(stage.first + i + 1),
        Cell(f"{phase}, best", style="strong") if best else phase,
        *(value(params[key]) for key in names),
        Cell(
            "failed" if np.isnan(loss) else shown(stage, loss, 4),
            style="strong" if final and stage.near[i] else "",
        ),
        " to ".join(map(number, ends)) if final and not np.isnan(loss) else BLANK,
    ]
