"""One response's section of the report."""

from collections.abc import Iterator

import numpy as np

from spdoe.analysis.checks import POWERS
from spdoe.analysis.counts import Counts
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.means import MOST_COMPARED
from spdoe.analysis.selection import ALIASED
from spdoe.analysis.split_plot import SplitPlot
from spdoe.commands.analyze.analysis import Analysis, in_units, natural_terms
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report import findings, pictures, variance
from spdoe.commands.analyze.report.caveats import transform_key
from spdoe.commands.analyze.report.findings import as_key, span, value_of
from spdoe.commands.analyze.report.surface import axes_table, component_table, path_table
from spdoe.commands.analyze.report.variance import p_cell
from spdoe.design.terms import Term
from spdoe.report.blocks import Block, Cell, Code, Heading, Paragraph, Table
from spdoe.report.words import (
    BLANK,
    alias_chain,
    count,
    is_p,
    listed,
    model_name,
    number,
    rows_named,
    to_scale,
)

_MOST_ROWS = 70
_ORIGINS = {
    "default": "No model is stated, so the default for these runs is fitted",
    "listed": "The model is the one listed",
}


def section(analysis: Analysis, fit: Fitted) -> Iterator[Block]:
    yield from _model(fit)
    yield from pictures.ranking(fit)
    yield from variance.section(fit)
    yield from _other_models(fit)
    yield from _categories(analysis, fit)
    if checks := list(_checks(fit)) if fit.model.errors == "residuals" else []:
        yield from [Heading("Checks"), *checks]
    if fit.model.terms:
        yield Heading("The fitted surface")
        yield from component_table(analysis, fit)
        yield from pictures.blends(analysis, fit)
        yield from pictures.means(analysis, fit)
        yield from pictures.contours(analysis, fit)
        yield from axes_table(analysis, fit)
        yield from path_table(analysis, fit)


def _method(fit: Fitted) -> str:
    model = fit.model
    if isinstance(model, Counts):
        kind = "Poisson" if model.trials is None else "logistic"
        return f", by {'Firth’s ' if model.separated.any() else ''}{kind} regression"
    if isinstance(model, SplitPlot):
        return ", with a random error for each whole plot" + (", by REML" if model.by_reml else "")
    return ""


def _model(fit: Fitted) -> Iterator[Block]:
    model, response, name = fit.model, fit.response, fit.model.coding.spell_column
    origin = _ORIGINS.get(response.model, f"The stated model is “{response.model}”")
    text = f"{origin}: {model_name(fit.whole.terms, model.coding.components)}"
    text += ", with a shift for each block" if model.coding.block else ""
    text += ", a drift over the runs" if response.drifts else ""
    text += ", and a term for the centre runs" if model.coding.curvature else ""
    text += (
        f". It is fitted to {response.fitted_name} in {count(len(model.y), 'run')}{_method(fit)}."
    )
    if dropped := [term for term in fit.whole.terms if term not in model.terms]:
        text += f" Reduction dropped {listed(map(model.coding.spell, dropped), 12)}."
    yield Paragraph(text)
    aliased = any(fit.aliases.values())

    def chain(others: dict[Term, float]) -> str:
        if len(others) > 6 and max(map(abs, others.values())) < ALIASED:
            return f"parts of {len(others):,} terms"
        return alias_chain(others, name, 3)

    rows: list[list[str | Cell]] = [
        [
            name(term),
            *([chain(fit.aliases.get(term, {}))] if aliased else []),
            value_of(e, signed=False),
            to_scale(e.se, e.se),
            span(e.low, e.high, e.se),
            number(e.value / e.se if e.se else np.nan, 2),
            p_cell(e.p),
        ]
        for term, e in list(fit.coefficients.items())[:_MOST_ROWS]
    ]
    head = [
        "Term",
        *(["Also takes in"] if aliased else []),
        "Coefficient",
        "Standard error",
        "95% interval",
    ]
    caption = (
        "Coded units: a factor's first level is −1 and its last +1. A term's effect is twice "
        "its coefficient; a square's is the coefficient itself. Each p is for that test alone."
    )
    if model.coding.components:
        caption = (
            "These are Scheffé's coefficients, in proportions of the total. A component's own is "
            "the prediction for it alone, even if that lies outside the region, so its test says "
            "little."
        )
        if len(model.coding.components) < len(model.coding.factors):
            caption += " Other factors are coded from −1 to +1."
    if response.drifts:
        caption += " The drift runs from −1 in the first run to +1 in the last."
    if model.coding.curvature:
        caption += " Curvature is 1 in a centre run, and otherwise 0."
    if any(len(span_) > 1 for span_ in model.coding.spans):
        caption += " A level in brackets is set against the mean of all; the last makes the sum 0."
    if (block := model.coding.block) and len(block.levels) == 2:
        caption += (
            f" {block.name} is +1 in block {block.levels[1]} and −1 in block {block.levels[0]}."
        )
    caption += " coefficients.csv has the rest." if len(rows) < len(fit.coefficients) else ""
    width = None if model.errors != "none" else 2 + aliased
    yield Table(
        [*head, "z" if model.noise[1] == np.inf else "t", "p"][:width],
        [r[:width] for r in rows],
        caption,
        1 + aliased,
        "dense",
    )
    yield from _equation(fit)


def _equation(fit: Fitted) -> Iterator[Block]:
    terms, coding, factors = natural_terms(fit), fit.model.coding, fit.model.coding.factors
    total = coding.space and coding.space.mixture and coding.space.mixture.total
    plain = [
        not f.numeric or f.levels == (-1, 1) or (i in coding.components and total == 1)
        for i, f in enumerate(factors)
    ]
    if len(terms) > _MOST_ROWS or all(plain):
        return
    parts = [
        f"{'−' if value < 0 else '+'}\u00a0{abs(value):.7g}\u00a0{name.replace(':', '·')}"
        for name, value in terms.items()
    ]
    parts[0] = (
        parts[0]
        .removesuffix("\u00a0Intercept")
        .replace("\u00a0", "", 1)
        .lstrip("+")
        .replace("−", "-")
    )
    coded = (
        " Categories and blocks stay coded."
        if bool(fit.model.coding.block) or not all(f.numeric for f in factors)
        else ""
    )
    coded += " The drift is 0 in the middle of the experiment." if fit.response.drifts else ""
    yield Paragraph(
        f"In natural units, for calculating and not for comparing terms.{coded}", style="opening"
    )
    yield Code(" ".join([f"{fit.response.fitted_name} =", *parts]))


def _categories(analysis: Analysis, fit: Fitted) -> Iterator[Block]:
    rows: list[list[str | Cell]] = []
    for factor_means in (x for x in analysis.means[fit.name] if len(x.means) > 2):
        factor = analysis.factors[factor_means.factor]
        for j, estimate in enumerate(factor_means.means):
            mean, low, high = in_units(fit, estimate)
            alike = [
                c.first + c.second - j
                for c in factor_means.comparisons
                if j in (c.first, c.second) and c.p >= LEVEL
            ]
            known = any(not np.isnan(c.p) for c in factor_means.comparisons)
            rows.append(
                [
                    Cell(factor.name if j == 0 else "", style="name"),
                    factor.levels[j],
                    listed((factor.levels[k] for k in sorted(alike)), 6)
                    or ("none" if known else BLANK),
                    to_scale(mean, mean - low),
                    span(low, high, mean - low),
                ]
            )
    if not rows:
        return
    caption = (
        "An adjusted mean is the model's prediction with numeric factors at their centre, averaged "
        "over the other factors' categories. Differences are judged by Tukey's test at 5%, for "
        f"factors of up to {MOST_COMPARED} categories. means.csv and contrasts.csv have the "
        "figures."
    )
    interactions = [e.term for e in findings.significant(fit) if len(set(e.term)) > 1]
    if interactions := [
        t for t in interactions if any(len(analysis.coding.spans[i]) > 1 for i in t)
    ]:
        caption += (
            f" Since {listed(map(fit.model.coding.spell, interactions), 3)} is significant, the "
            "differences depend on the other factors' settings."
        )
    yield Heading("The categories compared")
    head = [
        "Factor",
        "Category",
        "Not significantly different from",
        "Adjusted mean",
        "95% interval",
    ]
    yield Table(head, rows[:_MOST_ROWS], caption, 3, "dense")
    yield from pictures.categories(analysis, fit)


def _other_models(fit: Fitted) -> Iterator[Block]:
    model, small = fit.model, fit.reduced
    if len(small.terms) < len(model.terms):
        left = f"“{as_key(fit, small.terms)}”" if small.terms else "no term"
        change = [number(x.r2_predicted) for x in (model, small)]
        better = (
            f" R² for runs left out would go from {change[0]} to {change[1]}."
            if np.isfinite(model.r2_predicted)
            else ""
        )
        yield Paragraph(
            "Dropping the terms that are not significant, but none that a remaining one contains, "
            f"leaves {left}.{better} “reduce: true” under analysis fits that model.",
            "A smaller model.",
        )
    if search := fit.search:
        rows = [
            [
                ", ".join(map(model.coding.spell, terms)) or "none",
                number(model.with_terms(terms).r2, 2)
                if not model.coding.fault(model.coded, terms)
                else "–",
                f"{share:.0%}",
            ]
            for terms, share in search.models
        ]
        caption = (
            "The runs cannot estimate all interactions together, so small models were searched, "
            "each second-order term with a main effect of one of its factors. The shares are "
            "posterior probabilities, under a prior that few terms are active. Models with a "
            f"second-order term have {search.second_order:.0%} in all. Some fit well by chance."
        )
        yield Heading("A search for interactions")
        yield Table(["Terms", "R²", "Share"], rows, caption, style="dense")


def _checks(fit: Fitted) -> Iterator[Block]:
    influence, text = fit.influence, ""
    if not np.isnan(influence.studentized).all():
        at = int(np.nanargmin(-np.abs(influence.studentized)))
        judged = "an outlier" if influence.p[at] < LEVEL else "not remarkable"
        size = (
            number(influence.studentized[at], 2)
            if abs(influence.studentized[at]) < 1e3
            else "over 1,000"
        )
        text = (
            f"The largest studentised residual is {size}, in row {fit.rows[at]}, which among "
            f"{len(fit.rows):,} is {judged}. "
        )
    if influential := [fit.rows[i] for i in np.flatnonzero(influence.cook > 1)]:
        text += (
            f"The model depends heavily on {rows_named(influential)}: Cook's distance is over 1. "
        )
    if fit.drift:
        text += f"A linear drift over the runs has {is_p(fit.drift.p)}."
    if text:
        yield Paragraph(text, "Single runs.")
    if box := fit.box_cox:
        text = (
            f"Of the powers from −3 to 3, the model fits {number(box.best, 2)} best; the 95% "
            f"interval is {number(box.low, 2)} to {number(box.high, 2)}. "
        )
        if box.high - box.low == np.ptp(POWERS):
            text = "No power of the response from −3 to 3 fits clearly better than another."
        elif box.low <= fit.response.power <= box.high:
            text += "That includes the scale in use."
        elif box.advice is not None:
            text += f"Try “{transform_key(box.advice)}”."
        yield Paragraph(text, "Box-Cox.")
    yield from pictures.diagnostics(fit)
