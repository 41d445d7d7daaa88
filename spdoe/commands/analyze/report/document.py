"""The report on an analysed experiment: page one, and then a section for each response."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from spdoe.analysis.checks import ALIASED
from spdoe.analysis.counts import Counts
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.shape import Means, trace
from spdoe.analysis.split_plot import SplitPlot
from spdoe.commands.analyze.analysis import (
    Analysis,
    in_sequence,
    in_units,
    natural_terms,
    sources,
    trial_points,
)
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report import drawing, findings
from spdoe.commands.analyze.report.findings import interval_of, predicted, span, value_of
from spdoe.commands.analyze.report.summary import Summary
from spdoe.design.terms import Term
from spdoe.experiments.words import MOST_ROWS, factor_table
from spdoe.report.blocks import Block, Code, Heading, Paragraph, Picture, Report, Table
from spdoe.report.page_one import page_one
from spdoe.report.prose import prose
from spdoe.report.sections import provenance
from spdoe.report.tables import Column, table
from spdoe.report.words import (
    BLANK,
    alias_chain,
    direction,
    figures,
    level,
    listed,
    to_scale,
    with_unit,
)

#: The most responses in the conclusion, and the most factors in the table of a path.
_MOST_RESPONSES, _MOST_COLUMNS = 2, 7


def front(summary: Summary) -> list[Block]:
    analysis, fits = summary.analysis, summary.leading[:_MOST_RESPONSES]
    conclusion = list(findings.optimum(analysis, intervals=False))
    conclusion += [sentence for fit in fits for sentence in findings.effects(analysis, fit)]
    higher = any(len(term) > 1 for fit in fits for term in fit.model.terms)
    setting = prose("analyze.setting", summary=summary, shown=len(fits), higher=higher)
    evidence: list[Block] = [*drawing.overview(analysis, fits[0]), *_optimum(analysis)]
    evidence += _components(analysis, fits[0])
    return page_one(conclusion, setting, evidence, summary.caveats)


def build(summary: Summary) -> Report:
    analysis, experiment, opening = summary.analysis, summary.analysis.experiment, front(summary)
    drawn = {block.title for block in opening if isinstance(block, Picture)}
    sections: dict[str, list[Block]] = {}
    for n, fit in enumerate(summary.leading):
        effects = findings.effects(analysis, fit) if n >= _MOST_RESPONSES else ()
        blocks = _response(analysis, fit, " ".join(effects))
        new = [
            b for b in blocks if not (b.title in drawn if isinstance(b, Picture) else b in opening)
        ]
        # Page one may have all that belongs under the last heading.
        sections[f"The model of {fit.name}"] = new[:-1] if isinstance(new[-1], Heading) else new
    notes = f"In {experiment.sheet.name}, {'; '.join(experiment.sheet.notes)}."
    notes = notes if experiment.sheet.notes else ""
    sections |= {
        "Confirmation runs": [*_confirmations(analysis)],
        "The factors": [*factor_table(analysis.coding, analysis.runs, experiment.plots, notes)],
        "Repeating this analysis": [*provenance(experiment, summary.command, [], "", seeded=False)],
    }
    return Report.of(summary.title, opening, sections)


def _p(source: Callable[[Any], float]) -> Column:
    """Return a column of p values, bold where they are significant."""
    return Column.p(source).bold(lambda row: source(row) < LEVEL)


def _estimate(head: str, *, signed: bool = True) -> tuple[Column, Column]:
    """Return the columns for the value and interval of rows that end with an `Estimate`."""
    return (
        Column.of(head, lambda row: value_of(row[-1], signed=signed)),
        Column.of("95% interval", lambda row: interval_of(row[-1], signed=signed)),
    )


def _prediction() -> list[Column]:
    """Return the columns for a row's ``prediction``, as `Fitted.predict` gives it."""
    return [
        Column.of("Predicted", "prediction", lambda x: predicted(x)[0]).styled("strong"),
        Column.of("95% for the mean", "prediction", lambda x: predicted(x)[1]),
        Column.of("95% for one run", "prediction", lambda x: predicted(x)[2]),
    ]


def _optimum(analysis: Analysis) -> list[Table]:
    if (best := analysis.optimum) is None:
        return []
    met = Column.number("Desirability", lambda row: analysis.desirability(row.fit), 2)
    trials = {
        f.model.usual_trials
        for f in analysis.fits
        if isinstance(f.model, Counts) and f.response.trials
    }
    idle = [analysis.factors[i].name for i in best.idle]
    return table(
        (SimpleNamespace(fit=f, prediction=analysis.predict(f, best.coded)) for f in analysis.fits),
        Column.name("At these settings", lambda r: with_unit(r.fit.name, r.fit.response.unit)),
        Column.text("Goal", lambda row: findings.goal_in_words(row.fit)),
        *_prediction(),
        met if len(analysis.aims) > 1 else None,
        caption=prose("analyze.optimum", analysis=analysis, trials=sorted(trials), idle=idle),
        style="",
    )


def _confirmations(analysis: Analysis) -> list[Table]:
    rows = [
        SimpleNamespace(
            where=findings.settings(analysis.factors, point)
            + " (outside the runs)" * bool(analysis.outside(point[None])[0]),
            fit=fit,
            prediction=analysis.predict(fit, point),
            seen=trial.seen.get(fit.name),
        )
        for trial, point in trial_points(analysis)
        for fit in analysis.fits
    ]
    return table(
        rows,
        Column.text("Settings", "where"),
        Column.text("Response", "fit.name"),
        *_prediction(),
        Column.of("Observed", "seen", level).noted(
            lambda r: findings.verdict(r.seen, r.prediction)
        ),
        caption="These runs are not part of the fit.",
        grouped=True,
    )


def _response(analysis: Analysis, fit: Fitted, effects: str) -> Iterator[Block]:
    model = fit.model
    dropped = [model.coding.spell(term) for term in fit.whole.terms if term not in model.terms]
    smaller = fit.reduced.terms and findings.as_key(fit, fit.reduced.terms)
    text = prose(
        "analyze.model",
        fit=fit,
        dropped=dropped,
        quality=findings.fit_sentence(fit),
        smaller=smaller,
    )
    yield Paragraph(f"{effects} {text}".strip())
    yield from drawing.effects(fit)
    yield from _coefficients(fit)
    yield from _equation(fit)
    yield from _variance(fit)
    yield from _search(fit)
    yield from _categories(analysis, fit)
    yield from _checks(fit)
    if model.terms:
        yield Heading("The fitted surface")
        yield from _components(analysis, fit)
        yield from drawing.surface(analysis, fit)
        yield from _axes(analysis, fit)
        yield from _path(analysis, fit)


def _coefficients(fit: Fitted) -> list[Table]:
    coding, tested = fit.model.coding, fit.model.errors != "none"

    def aliases(term: Term) -> str:
        others = fit.aliases.get(term, {})
        if len(others) > 6 and max(map(abs, others.values())) < ALIASED:
            return f"parts of {len(others):,} terms"
        return alias_chain(others, coding.spell_column, 3)

    value, interval = _estimate("Coefficient", signed=False)
    error = Column.of("Standard error", lambda row: to_scale(row[1].se, row[1].se))
    categories = any(len(columns) > 1 for columns in coding.spans)
    return table(
        fit.coefficients.items(),
        Column.text("Term", lambda row: coding.spell_column(row[0])),
        Column.text("Also includes", lambda r: aliases(r[0]))
        if any(fit.aliases.values())
        else None,
        value,
        *([error, interval, _p(lambda row: row[1].p)] if tested else []),
        caption=prose("analyze.coefficients", fit=fit, coding=coding, categories=categories),
        most=MOST_ROWS,
        rest_in="coefficients.csv",
    )


def _equation(fit: Fitted) -> Iterator[Block]:
    """Yield the model in natural units, unless those are the coded ones."""
    terms, coding = natural_terms(fit), fit.model.coding
    total = coding.space and coding.space.mixture and coding.space.mixture.total
    shares = coding.components if total == 1 else []
    scaled = (
        f.numeric and f.levels != (-1, 1) and i not in shares for i, f in enumerate(coding.factors)
    )
    if len(terms) <= MOST_ROWS and any(scaled):
        parts = (f"{value:+.7g}\u00a0{name.replace(':', '·')}" for name, value in terms.items())
        text = " ".join(parts).replace("\u00a0Intercept", "", 1).removeprefix("+")
        yield Paragraph("In natural units, with any other terms coded as above:", style="opening")
        yield Code(f"{fit.response.fitted_name} = {text}")


def _variance(fit: Fitted) -> Iterator[Block]:
    """Yield the analysis of variance or of deviance, and any margins by Lenth's method."""
    model, counted, sequence = fit.model, fit.response.counted, in_sequence(fit)
    split = isinstance(model, SplitPlot)
    hidden = set(map(model.coding.spell, model.tests)) if len(model.tests) > MOST_ROWS else set()
    rows = [
        SimpleNamespace(name=name, depth=depth, line=line, tested=np.isfinite(line.f))
        for name, depth, line in sources(fit)
        if not (depth and name in hidden)
    ]
    yield Heading(f"Analysis of {'deviance' if counted else 'variance'}")
    yield from table(
        rows,
        Column.text("Source", lambda r: "\u2003" * r.depth + r.name).styled(
            "name", lambda r: not r.depth
        ),
        Column.count("df", "line.df"),
        Column.of("Deviance" if counted else "Sum of squares", "line.ss", figures),
        Column.of("In sequence", lambda r: sequence.get(r.name), figures)
        if counted
        else Column.of("Mean square", lambda r: None if r is rows[-1] else r.line.ms, figures),
        Column.number("F", "line.f", 2) if model.noise[1] != np.inf else None,
        Column.number("Error df", lambda r: r.line.error_df if r.tested else None, 1)
        if split
        else None,
        _p(lambda row: row.line.p if row.tested else np.nan),
        caption=prose("analyze.deviance" if counted else "analyze.variance", fit=fit, split=split),
    )
    for name, lenth in model.lenths.items():
        margins = lenth.margin, lenth.simultaneous_margin
        beyond = [list(map(model.coding.spell, lenth.beyond(margin))) for margin in margins]
        yield Paragraph(prose("analyze.lenth", name=name, lenth=lenth, beyond=beyond))


def _search(fit: Fitted) -> Iterator[Block]:
    model, coding = fit.model, fit.model.coding
    if search := fit.search:
        yield Heading("A search for interactions")
        yield from table(
            search.models,
            Column.text("Terms", lambda row: ", ".join(map(coding.spell, row[0])) or "none"),
            Column.number(
                "R²",
                lambda r: None if coding.fault(model.coded, r[0]) else model.with_terms(r[0]).r2,
                2,
            ),
            Column.share("Probability", lambda row: row[1]),
            caption=prose("analyze.search", percent=round(100 * search.second_order)),
        )


def _categories(analysis: Analysis, fit: Fitted) -> Iterator[Block]:
    """Compare the adjusted means of each factor that has three or more categories."""

    def row(means: Means, j: int) -> SimpleNamespace:
        factor, (mean, low, high) = analysis.factors[means.factor], in_units(fit, means.means[j])
        own = {c.first + c.second - j: c.p for c in means.comparisons if j in (c.first, c.second)}
        alike = listed((factor.levels[k] for k in sorted(own) if own[k] >= LEVEL), 6)
        return SimpleNamespace(
            factor=factor.name,
            level=factor.levels[j],
            alike=alike or (BLANK if np.isnan(list(own.values())).all() else "none"),
            mean=to_scale(mean, mean - low),
            interval=span(low, high, mean - low),
        )

    if compared := [means for means in analysis.means[fit.name] if len(means.means) > 2]:
        factors = {means.factor for means in compared}
        joint = [
            e.term for e in findings.significant(fit) if len(e.term) > 1 and factors & set(e.term)
        ]
        yield Heading("The categories compared")
        yield from table(
            (row(means, j) for means in compared for j in range(len(means.means))),
            Column.name("Factor", "factor"),
            Column.text("Category", "level"),
            Column.text("Not significantly different from", "alike"),
            Column.of("Adjusted mean", "mean"),
            Column.of("95% interval", "interval"),
            caption=prose("analyze.categories", joint=list(map(fit.model.coding.spell, joint))),
            grouped=True,
            most=MOST_ROWS,
            rest_in="means.csv",
        )


def _checks(fit: Fitted) -> Iterator[Block]:
    if fit.model.errors != "residuals":
        return
    heavy = [fit.rows[i] for i in np.flatnonzero(fit.influence.cook > 1)]
    text = prose("analyze.checks", fit=fit, heavy=heavy)
    blocks: list[Block] = [*map(Paragraph, filter(None, [text])), *drawing.diagnostics(fit)]
    if blocks:
        yield Heading("Checks")
        yield from blocks


def _components(analysis: Analysis, fit: Fitted) -> list[Table]:
    return table(
        analysis.component_effects[fit.name].items() if analysis.coding.components else (),
        Column.name("Component", lambda row: analysis.factors[row[0]].name),
        Column.text("From least to greatest", lambda row: _range_of(analysis, fit, row[0])),
        *_estimate(f"Change in {fit.response.fitted_name}"),
        _p(lambda row: row[1].p),
        caption="The changes are along the lines of the trace plot (Cox's direction).",
    )


def _range_of(analysis: Analysis, fit: Fitted, component: int) -> str:
    ends = trace(fit.model, component, analysis.held, 2)[:, component]
    return " to ".join(findings.setting(analysis.factors[component], x) for x in ends)


def _holding(analysis: Analysis, fit: Fitted, free: list[int]) -> str:
    """State the settings of the model's factors that are not ``free``."""
    fixed = {i for term in fit.model.terms for i in term} - set(free)
    held = findings.settings(analysis.factors, analysis.held, fixed)
    return f" Held: {held}." if held else ""


def _axes(analysis: Analysis, fit: Fitted) -> Iterator[Block]:
    if axes := analysis.axes.get(fit.name):
        names = [analysis.factors[i].name for i in axes.part.free]
        text = findings.shape_sentence(analysis, fit) + _holding(analysis, fit, axes.part.free)
        yield Paragraph(text, "Canonical analysis.", "opening")
        yield from table(
            list(zip(axes.shape.axes.T, axes.shape.curvatures, strict=True))[::-1],
            Column.text("Axis, in coded units", lambda row: direction(row[0], names)),
            *_estimate("Eigenvalue"),
        )


def _path(analysis: Analysis, fit: Fitted) -> Iterator[Block]:
    """Yield the path of steepest ascent or descent, up to where the prediction turns."""
    if (path := analysis.paths.get(fit.name)) is None:
        return
    reach = np.ptp(path.points, axis=0)
    moving = sorted(np.flatnonzero(reach).tolist(), key=lambda i: -reach[i])
    rows, beyond = fit.predict(path.points, flat=True), analysis.outside(path.points, [fit])
    gains = np.diff(rows[:, 0].clip(max=1e300)) * (1 if path.rising else -1)
    steps = next((i + 2 for i, gain in enumerate(gains) if gain < 0), len(rows))

    def factor(i: int) -> Column:
        own = analysis.factors[i]
        return Column.of(own.name, lambda step: findings.setting(own, path.points[step, i]))

    columns = [
        Column.of("Distance", lambda step: f"{path.radii[step]:g}"),
        *map(factor, sorted(moving[:_MOST_COLUMNS])),
        Column.of("Predicted", lambda step: predicted(rows[step])[0]),
        Column.of("95% interval", lambda step: predicted(rows[step])[1]),
    ]
    end = "highest" if path.rising else "lowest"
    text = f"The {end} prediction at each coded distance from the centre."
    lead = f"Steepest {'ascent' if path.rising else 'descent'}."
    yield Paragraph(text + _holding(analysis, fit, moving), lead, "opening")
    yield from table(
        range(steps),
        *(column.styled("faint", lambda step: beyond[step]) for column in columns),
        caption=prose(
            "analyze.path", fit=fit, beyond=beyond[:steps].any(), cut=moving[_MOST_COLUMNS:]
        ),
    )
