"""The report on a plan."""

from collections.abc import Iterator
from functools import partial
from itertools import compress

import numpy as np

from spdoe.commands.design.report import drawing
from spdoe.commands.design.report.summary import TARGET_POWER, Summary, chance
from spdoe.design.factors import Factor
from spdoe.design.terms import is_square
from spdoe.report.blocks import Block, Cell, Paragraph, Picture, Report, Table, batches
from spdoe.report.page_one import page_one
from spdoe.report.sections import provenance
from spdoe.report.words import (
    alias_chain,
    count,
    figures,
    level,
    listed,
    model_name,
    number,
    sentence_case,
    with_unit,
)

_MOST_ROWS, _MOST_COLUMNS, _MOST_TERMS, _MOST_CORRELATED, _FACTORS_IN_FRONT = 300, 9, 70, 300, 8


def build(summary: Summary) -> Report:
    crowded = len(summary.sheet.plan.factors) > _FACTORS_IN_FRONT
    sections: dict[str, list[Block]] = {
        "The factors": [_factors(summary)] if crowded else [],
        "Power and precision": list(_power(summary)),
        "What the plan cannot tell apart": list(_aliases(summary)),
        "The run sheet": list(_runs(summary)),
        "Repeating this plan": list(provenance(summary.sheet, summary.command, [], "")),
    }
    return Report.of(summary.sheet.title, front(summary), sections)


def front(summary: Summary) -> list[Block]:
    sheet = summary.sheet
    conclusion = [
        f"The plan has {count(len(sheet.plan.runs), 'run')} of "
        f"{count(len(sheet.plan.factors), 'factor')}, "
        f"and can estimate {model_name(sheet.terms, summary.coding.components)}.",
        summary.power_sentence()
        or "It leaves no runs to measure the noise, so its power is unknown.",
    ]
    if summary.weakest:
        enough = min(summary.terms[t].power for t in summary.weakest.values()) >= TARGET_POWER
        verdict = "meets" if enough else "falls short of"
        conclusion.append(f"The plan {verdict} the usual aim of {TARGET_POWER:.0%}.")
    meanings = ["A main effect is the difference that one factor makes to the response."]
    if any(len(set(term)) > 1 for term in sheet.terms):
        meanings.append("An interaction is how much that depends on another factor.")
    if any(map(is_square, sheet.terms)):
        meanings.append("A square measures curvature.")
    setting = (
        f"{' '.join(meanings)} The noise is how much the response varies between runs with the "
        "same settings. Effects and noise are in the response's unit. The section “The run "
        "sheet” has the runs."
    )
    evidence: list[Block] = [
        _precision(summary, power=bool(summary.weakest)),
        *_power_table(summary),
    ]
    evidence += [_factors(summary)] if len(sheet.plan.factors) <= _FACTORS_IN_FRONT else []
    evidence += _region(summary)
    return page_one(conclusion, setting, evidence, summary.caveats, heading="Before you run it")


def _power_table(summary: Summary) -> Iterator[Table]:
    unit = "" if summary.sheet.power else " × noise"
    rows = [
        [
            sentence_case(kind),
            chance(summary.terms[t].power),
            figures(summary.terms[t].detectable, 3) + unit,
        ]
        for kind, t in summary.weakest.items()
    ]
    head = [
        "Kind of effect",
        f"Chance of finding an effect of {level(summary.aim.effect)}{unit}",
        f"Size that is found with a chance of {TARGET_POWER:.0%}",
    ]
    if rows:
        yield Table(head, rows)


def _region(summary: Summary) -> Iterator[Block]:
    space = summary.sheet.space
    if space and space.mixture:
        names = listed((space.factors[i].name for i in space.components), 12)
        yield Paragraph(f"In every run, {names} sum to {level(space.mixture.total)}.", "Mixture.")
    if space and space.constraints:
        stated = dict.fromkeys(constraint.text for constraint in space.constraints)
        yield Paragraph(f"Every run meets {listed(stated, 20)}.", "Constraints.")


def _factors(summary: Summary) -> Table:
    plan, plots = summary.sheet.plan, summary.sheet.plots

    def settings(factor: Factor, values: tuple[object, ...]) -> str:
        used = sorted(set(values), key=factor.code)
        if factor.numeric and len(used) > 7:
            return f"{len(used):,} from {level(used[0])} to {level(used[-1])}"
        return listed(map(level, used))

    rows: list[list[str | Cell]] = [
        [
            Cell(with_unit(f.name, f.unit), style="name"),
            (
                "component"
                if i in summary.coding.components
                else "integer"
                if f.integer
                else "numeric"
                if f.numeric
                else "categorical"
            )
            + (", log scale" if f.log else "")
            + (", hard to change" if plots and i in plots.hard else ""),
            (
                f"{level(f.levels[0])}, {level(f.levels[-1])}"
                if f.numeric or len(f.levels) == 2
                else ""
            ),
            settings(f, values),
        ]
        for i, (f, values) in enumerate(
            zip(plan.factors, zip(*plan.runs, strict=True), strict=True)
        )
    ]
    return Table(
        [
            "Factor",
            "Kind",
            "Bounds" if summary.coding.components else "Low and high level",
            "Settings in the runs",
        ],
        rows,
        "Some runs lie beyond the low and high levels. Check that those settings are safe."
        if np.abs(plan.coded()).max() > 1 + 1e-6
        else "",
        text_columns=4,
    )


def _region_name(summary: Summary) -> str:
    return "allowed region" if summary.sheet.space else "box between the levels"


def _precision(summary: Summary, *, power: bool) -> Picture:
    """Draw the chance of finding an effect, or else how precisely the plan predicts."""
    quality, aim = summary.quality, summary.aim
    if not power:
        caption = (
            f"The share of the {_region_name(summary)} in which a predicted mean is at least this "
            "precise."
        )
        return Picture(
            partial(drawing.precision, quality.errors_in_the_box), "Precision", caption, height=2.1
        )
    sizes = [summary.terms[term].detectable for term in summary.weakest.values()]
    effects = np.linspace(0, max(1.4 * max(sizes), 1.1 * aim.effect), 61)
    curves = {
        kind: np.array([quality.power(term, effect / aim.noise, aim.level) for effect in effects])
        for kind, term in summary.weakest.items()
    }
    axis = "Size of the effect" + (
        "" if summary.sheet.power else ", in standard deviations of the noise"
    )
    caption = (
        "Each curve is for the effect of that kind that is hardest to find. The grey lines mark a "
        f"chance of {TARGET_POWER:.0%} and an effect of {level(aim.effect)}."
    )
    draw = partial(drawing.power, effects, curves, aim.effect, axis)
    return Picture(draw, "The chance of finding an effect", caption, summary.power_sentence(), 2.1)


def _power(summary: Summary) -> Iterator[Block]:
    quality, aim, stated = summary.quality, summary.aim, summary.sheet.power
    yield Paragraph(summary.model_sentence())
    yield Paragraph(
        "An effect is the difference that a term makes between the levels: from low to high for a "
        "main effect, twice the coded coefficient for an interaction, and from the centre to "
        "either end for a square. With three or more categories it is the gap between two, with "
        "the others midway. Power is for each term's own F test, with independent normal noise."
        + (
            " In a mixture, the effect of blending is the change over one component's range, and "
            "that of a product of components is how far their even blend departs from linear "
            "blending."
            if summary.coding.components
            else ""
        )
        + (
            " The runs of a whole plot also share an error, so whole-plot terms have less power."
            if quality.strata
            else ""
        )
        + (
            " Add power: {effect: …, noise: …} to the plan to have it in your units."
            if not stated
            else ""
        )
    )
    if quality.strata and aim.whole_plot_noise is None:
        yield Paragraph(
            "The key whole_plot_noise, under power, states the noise between whole plots."
        )
    rows = [
        [
            summary.coding.spell(term),
            "whole plots" if quality.in_whole_plots(term) else "runs",
            f"{round(t.error_df, 1):g}",
            number(t.vif, 2),
            chance(t.power),
            figures(t.detectable, 3),
        ]
        for term, t in list(summary.terms.items())[:_MOST_TERMS]
    ]
    head = [
        "Term",
        "Varies between",
        "Error df",
        "Variance inflation",
        f"Power for {level(aim.effect)}" + (" × noise" if not stated else ""),
        f"Effect with a power of {TARGET_POWER:.0%}" + (" (× noise)" if not stated else ""),
    ]
    caption = "Inflation is 1 for a term that is orthogonal to the others and to the blocks."
    caption += " summary.json has the other terms." if len(rows) < len(summary.terms) else ""
    split_plot, has_power = bool(quality.strata), bool(summary.weakest)
    shown = [True, split_plot, split_plot, True, has_power, has_power]
    cells = [list(compress(row, shown)) for row in rows]
    yield Table(list(compress(head, shown)), cells, caption, 2 if split_plot else 1, "dense")
    errors = quality.errors_in_the_box
    if np.isfinite(quality.d_efficiency):
        yield Paragraph(
            f"It is {quality.d_efficiency:.1%}, as det(X’X/n)^(1/p) in coded units. An orthogonal "
            "two-level plan has 100%. A model with squares cannot reach that within the levels, so "
            "compare plans only for one model and one range.",
            "D-efficiency.",
        )
    yield Paragraph(
        f"Over the {_region_name(summary)}, the variance of a predicted mean averages "
        f"{figures(quality.mean_variance, 3)} of the noise's. Its standard error is at most "
        f"{figures(np.quantile(errors, 0.5), 2)} of the noise in half of it, and at most "
        f"{figures(np.quantile(errors, 0.95), 2)} in 95% of it.",
        "Prediction.",
    )
    if summary.weakest:
        yield _precision(summary, power=False)


def _aliases(summary: Summary) -> Iterator[Block]:
    coding, terms = summary.coding, summary.sheet.terms
    name = coding.spell_column
    if coding.components:  # the columns of a mixture always overlap
        return
    rows = [
        [name(t), alias_chain(others, name, 8)] for t, others in summary.aliases.items() if others
    ]
    if rows:
        caption = "Each estimate is its own term plus these omitted ones, up to two factors."
        caption += (
            " summary.json has the rest." if len(rows) > _MOST_TERMS or "more" in rows[0][1] else ""
        )
        yield Table(["Term", "Its estimate also includes"], rows[:_MOST_TERMS], caption, 2, "dense")
    else:
        yield Paragraph(
            "No term of the model is aliased with a main effect or a two-factor interaction that "
            "is left "
            "out. Interactions of three or more factors are assumed to be zero."
        )
    fitted = [*terms, *coding.block_terms]
    shown = [*fitted, *(term for term in coding.named("interactions") if term not in terms)]
    labels = [name(term) for term in coding.split(shown)][:_MOST_CORRELATED]
    if len(labels) < 2:
        return
    columns = coding.matrix(summary.quality.coded, shown[:_MOST_CORRELATED])[:, 1 : 1 + len(labels)]
    columns = columns - columns.mean(axis=0)
    columns /= np.linalg.norm(columns, axis=0).clip(1e-12)
    model_columns = len(coding.split(fitted))
    caption = "White is orthogonal, and the darkest blue a complete alias."
    caption += (
        " The lines separate the model's terms from the omitted interactions."
        if model_columns < len(labels)
        else ""
    )
    caption += f" These are the first {len(labels)} terms." if len(shown) > len(labels) else ""
    draw = partial(drawing.correlations, columns.T @ columns, labels, model_columns)
    yield Picture(draw, "Correlations between terms", caption)


def _runs(summary: Summary) -> Iterator[Block]:
    sheet = summary.sheet
    table = sheet.table().iloc[sheet.made : sheet.made + _MOST_ROWS]
    yield Paragraph(summary.plan_sentence())
    resetting = "every factor again for each run"
    if sheet.plots:
        resetting = (
            "the hard-to-change factors again for each whole plot, even if their settings stay "
            "the same. Set the others again for each run"
        )
    yield Paragraph(
        f"Make the runs in this order, and set {resetting}. In runs.csv or "
        "runs.xlsx, enter the results, correct any setting that missed its target, and leave a "
        "failed run's result empty. “spdoe analyze” then takes the plan file and the sheet."
        + (f" The {sheet.made:,} runs already made are in those files too." if sheet.made else ""),
        style="opening",
    )
    lead = [table.columns[0], *([sheet.block] if sheet.blocks else [])]
    lead += [sheet.plots.column] if sheet.plots else []
    names = [*sheet.plan.names, *sheet.responses, *sheet.trials]
    if len(names) > 3 * _MOST_COLUMNS:
        return
    for batch in batches(names, _MOST_COLUMNS):
        part = [*lead, *batch]
        rows = [
            ["" if value != value else level(value) for value in row]
            for row in table[part].astype(object).to_numpy().tolist()
        ]
        cut = len(table) < len(sheet.plan.runs) - sheet.made
        yield Table(["Run", *part[1:]], rows, "The files have the rest." if cut else "", 0, "dense")
