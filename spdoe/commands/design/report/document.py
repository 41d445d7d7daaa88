"""The report on a plan."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from spdoe.commands.design.report import drawing
from spdoe.commands.design.report.summary import TARGET_POWER, Summary, chance
from spdoe.experiments.words import MOST_ROWS, factor_table
from spdoe.report.blocks import Block, Paragraph, Picture, Report, Table
from spdoe.report.page_one import page_one
from spdoe.report.prose import prose
from spdoe.report.sections import provenance
from spdoe.report.tables import Column, table
from spdoe.report.words import alias_chain, figures, level

_MOST_CORRELATED, _FACTORS_IN_FRONT = 300, 8


def front(summary: Summary) -> list[Block]:
    plan, model, *power = summary.own_lines()
    enough = all(summary.terms[term].power >= TARGET_POWER for term in summary.weakest.values())
    verdict = f"The plan {'meets' if enough else 'misses'} the usual aim of {TARGET_POWER:.0%}."
    conclusion = [plan, *power, verdict if power else "Its power is unknown."]
    evidence: list[Block] = [_power_curves(summary) if power else _precision(summary)]
    evidence += _factors(summary) if len(summary.coding.factors) <= _FACTORS_IN_FRONT else []
    setting = f"{model.replace('It', 'The plan', 1)} {prose('design.running', summary=summary)}"
    return page_one(conclusion, setting, evidence, summary.caveats, heading="Before you run it")


def build(summary: Summary) -> Report:
    crowded = len(summary.coding.factors) > _FACTORS_IN_FRONT
    sections: dict[str, list[Block]] = {
        "The factors": [*_factors(summary)] if crowded else [],
        "Power and precision": list(_terms(summary)),
        "What the plan cannot tell apart": list(_aliases(summary)),
        "Repeating this plan": list(provenance(summary.sheet, summary.command, [], "")),
    }
    return Report.of(summary.title, front(summary), sections)


def _factors(summary: Summary) -> list[Table]:
    plan = summary.sheet.plan
    beyond = np.abs(plan.coded()).max() > 1 + 1e-6
    note = "Some runs lie beyond the levels. Check that those settings are safe." if beyond else ""
    return factor_table(summary.coding, plan.runs, summary.sheet.plots, note)


def _power_curves(summary: Summary) -> Picture:
    quality, aim = summary.quality, summary.aim
    sizes = [summary.terms[term].detectable for term in summary.weakest.values()]
    effects = np.linspace(0, max(1.4 * max(sizes), 1.1 * aim.effect), 61)
    curves = {
        kind: np.array([quality.power(term, effect / aim.noise, aim.level) for effect in effects])
        for kind, term in summary.weakest.items()
    }
    unit = "the response's unit" if summary.sheet.power else "standard deviations of the noise"
    draw = partial(drawing.power, effects, curves, aim.effect, f"Size of the effect, in {unit}")
    caption = "Each curve is for the effect of that kind that is hardest to find."
    caption += (
        f" Grey lines mark a chance of {TARGET_POWER:.0%} and an effect of {level(aim.effect)}."
    )
    return Picture(draw, "The chance of finding an effect", caption, height=2.1)


def _precision(summary: Summary) -> Picture:
    draw = partial(drawing.precision, summary.quality.errors_in_the_box)
    caption = "The share of the region in which a predicted mean is at least this precise."
    return Picture(draw, "Precision", caption, height=2.1)


def _terms(summary: Summary) -> Iterator[Block]:
    quality, terms, unit = summary.quality, summary.terms, "" if summary.sheet.power else " × noise"
    strata = [
        Column.text(
            "Varies between", lambda t: "whole plots" if quality.in_whole_plots(t) else "runs"
        ),
        Column.of("Error df", lambda t: f"{round(terms[t].error_df, 1):g}"),
    ]
    power = [
        Column.of(f"Power for {level(summary.aim.effect)}{unit}", lambda t: chance(terms[t].power)),
        Column.of(
            f"Effect for {TARGET_POWER:.0%}{unit}", lambda t: figures(terms[t].detectable, 3)
        ),
    ]
    categories = any(not f.numeric and len(f.levels) > 2 for f in summary.coding.factors)
    yield from table(
        terms,
        Column.text("Term", summary.coding.spell),
        *(strata if quality.strata else []),
        Column.number("Variance inflation", lambda t: terms[t].vif, 2),
        *(power if summary.weakest else []),
        caption=prose("design.terms", summary=summary, categories=categories),
        most=MOST_ROWS,
        rest_in="summary.json",
    )
    efficiency = np.isfinite(quality.d_efficiency) and f"{quality.d_efficiency:.1%}"
    yield Paragraph(prose("design.precision", summary=summary, efficiency=efficiency))
    if summary.weakest:
        yield _precision(summary)


def _aliases(summary: Summary) -> Iterator[Block]:
    coding, terms, name = summary.coding, summary.sheet.terms, summary.coding.spell_column
    if coding.components:  # the columns of a mixture always overlap
        return
    aliased = [term for term, others in summary.aliases.items() if others]
    yield from table(
        aliased,
        Column.text("Term", name),
        Column.text(
            "Its estimate also includes", lambda t: alias_chain(summary.aliases[t], name, 8)
        ),
        most=MOST_ROWS,
        rest_in="summary.json",
    )
    fitted = [*terms, *coding.block_terms]
    shown = [*fitted, *(term for term in coding.named("interactions") if term not in terms)]
    labels, size = (
        list(map(name, coding.split(shown)))[:_MOST_CORRELATED],
        len(coding.split(fitted)),
    )
    if len(labels) > 1:
        columns = coding.matrix(summary.quality.coded, shown[: len(labels)])[:, 1 : 1 + len(labels)]
        cut, omitted = len(shown) > len(labels), size < len(labels)
        caption = prose("design.correlations", aliased=aliased, omitted=omitted, cut=cut)
        draw = partial(drawing.correlations, columns, labels, size)
        yield Picture(draw, "Correlations between terms", caption)
