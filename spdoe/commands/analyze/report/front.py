"""Page one: what moves each response, the best settings, and their caveats."""

import math
from collections.abc import Iterator

from spdoe.analysis.counts import Counts
from spdoe.analysis.inference import LEVEL
from spdoe.commands.analyze.analysis import Analysis
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report import findings, pictures
from spdoe.commands.analyze.report.assumptions import independence
from spdoe.commands.analyze.report.summary import Summary
from spdoe.design.terms import Term, is_square
from spdoe.report.blocks import Block, Cell, Paragraph, Table
from spdoe.report.page_one import page_one
from spdoe.report.words import BLANK, count, level, listed, number, p_value, with_unit

_MOST_RESPONSES, _MOST_NAMED, _MOST_ROWS = 2, 3, 6


def front(summary: Summary) -> list[Block]:
    analysis = summary.analysis
    # The responses with a goal come first, since the best settings are for them.
    fits = [*analysis.aims, *(fit for fit in analysis.fits if fit not in analysis.aims)]
    conclusion = [
        _what_moves(analysis, fit, sized=len(fits) == 1) for fit in fits[:_MOST_RESPONSES]
    ]
    evidence: list[Block] = [*pictures.overview(analysis)]
    if analysis.optimum:
        compromise = " That is a compromise between the goals." if _compromises(analysis) else ""
        conclusion.insert(0, findings.optimum_sentence(analysis, brief=True) + compromise)
        evidence += _optimum(analysis)
        evidence += map(Paragraph, filter(None, [findings.as_good_sentence(analysis)]))
    if len(analysis.aims) < 2:
        evidence += _effects(analysis, analysis.fits[0])
    setting = " ".join([_setting(analysis), *(choice.text for choice in summary.choices)])
    return page_one(conclusion, setting, evidence, summary.caveats)


def _compromises(analysis: Analysis) -> bool:
    best = analysis.optimum
    return best is not None and len(analysis.aims) > 1 and 0 < best.desirability < 1


def _setting(analysis: Analysis) -> str:
    sheet, plots = analysis.experiment.sheet, analysis.experiment.plots
    text = f"The experiment in {sheet.name} has {count(len(analysis.runs), 'run')} of "
    text += count(len(analysis.factors), "factor")
    if (blocks := len(set(sheet.blocks or ()))) > 1:
        text += f" in {blocks} blocks"
    if plots:
        text += f" in {len(set(plots.numbers(analysis.with_results))):,} whole plots"
    more = (
        " “What the runs show” has every response." if len(analysis.fits) > _MOST_RESPONSES else ""
    )
    return f"{text}. {independence(analysis)}{more}"


def _what_moves(analysis: Analysis, fit: Fitted, *, sized: bool) -> str:
    """Name a response's clear effects in words, and if ``sized`` give the size of the largest."""
    model = fit.model
    if model.coding.components:
        effects = analysis.component_effects[fit.name]
        top = max(effects, key=lambda i: abs(effects[i].value))
        name, size = analysis.factors[top].name, findings.size_of(fit, effects[top])
        if not effects[top].p < LEVEL:
            return f"The largest effect on {fit.name}, that of the share of {name}, is not clear."
        return (
            f"The largest effect on {fit.name} is that of the share of {name}: from its least to "
            f"its greatest share, {findings.scale_of(fit)} changes by {size}."
        )
    if not (clear := [effect for effect in findings.significant(fit) if effect.significant]):
        return findings.effects_sentence(fit)
    text = f"{fit.name} clearly depends on {_dependence(fit, [effect.term for effect in clear])}."
    mains = [e for e in clear if len(e.term) == 1 and len(model.plan.places[e.term]) == 1]
    if sized and mains and (top_effect := mains[0]).term[0] < len(analysis.factors):
        factor = analysis.factors[top_effect.term[0]]
        first, last = level(factor.levels[0]), level(factor.levels[-1])
        step = f"{factor.name} from {first} to {last} {factor.unit}".strip()
        text += (
            f" Changing {step} changes {findings.scale_of(fit)} by "
            f"{findings.size_of(fit, top_effect)}"
        )
        text += " on average." if len(analysis.factors) > 1 else "."
    return text


def _dependence(fit: Fitted, terms: list[Term]) -> str:
    """Name the factors with effects of their own, and then the curvatures and interactions."""
    spell = fit.model.coding.spell
    alone = dict.fromkeys(findings.term_words(fit, t[:1]) for t in terms if len(set(t)) == 1)
    curved = [spell(term[:1]) for term in terms if is_square(term)]
    joint = [" with ".join(spell((i,)) for i in term) for term in terms if len(set(term)) > 1]
    parts = [listed(alone, 5)] if alone else []
    if curved:
        parts[0] += f" (with curvature in {listed(curved, _MOST_NAMED)})"
    if joint:
        parts.append(f"the interaction of {listed(joint, _MOST_NAMED)}")
    return ", and on ".join(parts)


def _effects(analysis: Analysis, fit: Fitted) -> Iterator[Table]:
    """Yield the largest effects: of the components of a mixture, or else of the model's terms."""
    if fit.model.coding.components:
        component_effects = analysis.component_effects[fit.name].items()
        each = [
            (analysis.factors[i].name, e, e.p, True)
            for i, e in sorted(component_effects, key=lambda x: -abs(x[1].value))
        ]
        meaning = "A component's effect is the change from its least share to its greatest."
    else:
        each = [
            (
                findings.term_words(fit, e.term),
                e,
                fit.model.tests[e.term].p,
                len(fit.model.plan.places[e.term]) == 1,
            )
            for e in findings.ranked(fit)
        ]
        meaning = "A factor's effect is the change from its first level to its last."
        if not all(signed for *_, signed in each):
            meaning += (
                " With three or more categories, it is the gap between the highest and the "
                "lowest, with a simultaneous interval."
            )
    rows: list[list[str | Cell]] = [
        [
            name,
            Cell(findings.value_of(e, signed=signed), style="strong" if p < LEVEL else ""),
            findings.span(e.low, e.high, e.se, signed=signed),
            BLANK if math.isnan(p) else p_value(p),
        ]
        for name, e, p, signed in each[:_MOST_ROWS]
    ]
    caption = f"{meaning} A bold effect is significant, without adjustment for the number of tests."
    caption += (
        f" These are the {len(rows)} largest of {len(each)}." if len(rows) < len(each) else ""
    )
    if rows:
        yield Table(
            ["Term", f"Effect on {fit.response.fitted_name}", "95% interval", "p"], rows, caption
        )


def _optimum(analysis: Analysis) -> list[Block]:
    best = analysis.optimum
    assert best is not None
    several_goals = len(analysis.aims) > 1
    rows: list[list[str | Cell]] = []
    for fit in analysis.fits:
        row, goal = analysis.predict(fit, best.coded), fit.response.goal
        mean, interval, one_run = findings.predicted(row)
        name = Cell(with_unit(fit.name, fit.response.unit), style="name")
        value = fit.predict(best.coded[None])[0, 0]
        met = [number(float(goal.desirability(value)), 2) if goal else ""] if several_goals else []
        rows.append(
            [name, findings.goal_in_words(fit), Cell(mean, style="strong"), interval, one_run, *met]
        )
    head = [
        "Response",
        "Goal",
        "Predicted",
        "95% interval for the mean",
        "95% interval for one run",
    ]
    caption = (
        "Make a confirmation run at these settings, and compare it with the interval for one run. "
        "The intervals assume that the model is right, and "
        f"{'ignore' if analysis.experiment.optimism == 'ignore' else 'allow for'} these settings "
        "being picked as the best."
    )
    if any(fit.model.coding.block for fit in analysis.fits):
        caption += " They are for the mean of the blocks; a new block may shift the level."
    if any(fit.model.coding.block and fit.response.counted for fit in analysis.fits):
        caption += (
            " For a count or a share, the interval for one run holds in any of the blocks that "
            "were run."
        )
    if any(fit.response.power != 1 for fit in analysis.fits):
        caption += " For a transformed response, read median for mean."
    if any(fit.response.trials for fit in analysis.fits):
        sizes = {
            fit.model.usual_trials
            for fit in analysis.fits
            if isinstance(fit.model, Counts) and fit.response.trials
        }
        caption += (
            " A binomial response is a share, and one run has "
            f"{' or '.join(count(n, 'trial') for n in sorted(sizes))}."
        )
    if analysis.experiment.plots:
        caption += " The interval for one run includes the variation between whole plots."
    irrelevant = [analysis.factors[i].name for i in best.idle]
    text = (
        " Desirability is how well a goal is met, from 0 to 1. Overall it is "
        f"{number(best.desirability, 2)}."
        if several_goals
        else ""
    )
    text += (
        f" No goal depends on {listed(irrelevant)}, so any setting of that will do."
        if irrelevant
        else ""
    )
    head[0] = "At the best settings" if best.desirability else "At the nearest settings"
    return [Table([*head, *(["Desirability"] if several_goals else [])], rows, caption + text, 2)]
