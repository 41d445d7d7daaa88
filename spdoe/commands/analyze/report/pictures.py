"""The figures of an analysis, and the choice of what each shows."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from spdoe.analysis.counts import Counts
from spdoe.analysis.means import MOST_COMPARED
from spdoe.analysis.split_plot import SplitPlot
from spdoe.commands.analyze.analysis import Analysis
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report import draw_categories as categories_drawing
from spdoe.commands.analyze.report import drawing, findings
from spdoe.commands.analyze.report import drawing as mixture
from spdoe.design.terms import is_square
from spdoe.report.blocks import Picture


def _factors_by_influence(fit: Fitted) -> list[int]:
    """Return the model's factors other than mixture components, the most influential first."""
    coding = fit.model.coding
    involved = coding.involved([effect.term for effect in findings.ranked(fit)])
    return [i for i in involved if i not in coding.components]


def _pairs(analysis: Analysis, fit: Fitted) -> list[tuple[int, int]]:
    numeric = [i for i in _factors_by_influence(fit) if analysis.factors[i].numeric][:3]
    pairs = [(min(pair), max(pair)) for pair in combinations(numeric, 2)]
    return [p for p in pairs if np.linalg.matrix_rank(np.diff(analysis.meant[:, p], axis=0)) == 2]


def _held(analysis: Analysis) -> tuple[np.ndarray, str]:
    """Return the coded settings for factors that a figure does not vary, and a sentence on them."""
    if analysis.optimum:
        return analysis.optimum.coded, "The other factors are at the best settings."
    first = ", and categories at their first level" if not analysis.covered.numeric.all() else ""
    return analysis.held, f"The other factors are at their centre{first}."


def overview(analysis: Analysis) -> Iterator[Picture]:
    """Yield the first response's main figure or, for several with goals, their contours."""
    first = analysis.fits[0]
    if analysis.coding.components:
        yield from blends(analysis, first)
    elif len(analysis.factors) == 1 and (comparisons := list(categories(analysis, first))):
        yield from comparisons
    elif len(analysis.aims) > 1 and all(
        pairs := [_pairs(analysis, fit) for fit in analysis.aims[:3]]
    ):
        chosen = [(f, p[0]) for f, p in zip(analysis.aims, pairs, strict=False)]
        yield from _contours(analysis, chosen, "Contours of the responses")
    else:
        yield from ranking(first)


def ranking(fit: Fitted) -> Iterator[Picture]:
    model = fit.model
    caption = (
        "A longer bar is a larger effect, in either direction, and A:B is the interaction of A "
        "and B."
    )
    caption += " The black lines are 95% intervals." if model.errors != "none" else ""
    caption += (
        f" These are the {drawing.MOST_BARS} largest."
        if len(model.terms) > drawing.MOST_BARS
        else ""
    )
    if fit.response.counted:
        caption += f" They are on the scale of {fit.response.fitted_name}."
    if model.lenths:
        which = "all the plan's contrasts" if model.lenth else "the contrasts of each error apart"
        caption += (
            f" Right, {which}: noise follows the dashed line, and filled points pass Lenth's "
            "margin."
        )
    if model.terms and not model.coding.components:
        height = 0.45 + max(
            0.5 + 0.13 * min(len(model.terms), drawing.MOST_BARS), 1.9 if model.lenths else 0
        )
        yield Picture(
            partial(drawing.ranking, fit), f"Effects on {fit.name}", caption, height=height
        )


def means(analysis: Analysis, fit: Fitted) -> Iterator[Picture]:
    (at, others), shown = _held(analysis), sorted(_factors_by_influence(fit)[:8])
    if shown:
        caption = (
            "The prediction"
            + (", with its 95% interval" if fit.model.errors != "none" else "")
            + "."
        )
        caption += f" {others}" if len(analysis.factors) > 1 else ""
        caption += " Dashes mark the best settings." if analysis.optimum else ""
        caption += " The term for the centre runs is left out." if fit.response.curved else ""
        draw = partial(drawing.profiles, analysis, fit, shown, at)
        yield Picture(draw, "One factor at a time", caption)
    pairs = [e.term for e in findings.significant(fit) if len(set(e.term)) == len(e.term) == 2]
    pairs = [pair for pair in pairs if not fit.model.coding.blended(pair)]
    curved = any(map(is_square, fit.model.terms))  # contours then show two numeric factors better
    if pairs := [p for p in pairs if not (curved and analysis.covered.numeric[list(p)].all())]:
        caption = (
            f"Fitted means with 95% intervals, for the {'three largest ' if len(pairs) > 3 else ''}"
            "significant interactions. Any other factors are at their centre, or averaged over "
            "their categories."
        )
        many = any(
            len(analysis.factors[i].levels) > drawing.MOST_LINES for p in pairs[:3] for i in p
        )
        caption += f" At most {drawing.MOST_LINES} lines are drawn." if many else ""
        yield Picture(partial(drawing.interactions, fit, pairs[:3]), "Interactions", caption)


def contours(analysis: Analysis, fit: Fitted) -> Iterator[Picture]:
    yield from _contours(analysis, [(fit, pair) for pair in _pairs(analysis, fit)], "Contours")


def _contours(
    analysis: Analysis, chosen: list[tuple[Fitted, tuple[int, int]]], title: str
) -> Iterator[Picture]:
    at, others = _held(analysis)
    caption = "The prediction within the outline of the runs; darker is lower."
    caption += f" {others}" if len(analysis.factors) > 2 else ""
    if analysis.space and analysis.space.constraints:
        caption += " The grey area breaks a constraint."
    if any(fit.response.curved for fit, _ in chosen):
        caption += " The term for the centre runs is left out."
    if chosen:
        yield Picture(partial(drawing.contours, analysis, chosen, at), title, caption)


def blends(analysis: Analysis, fit: Fitted) -> Iterator[Picture]:
    """Yield a mixture's trace plot and, from three components on, its ternary contours."""
    components, (at, others) = analysis.coding.components, _held(analysis)
    if not components:
        return
    effects = analysis.component_effects[fit.name]
    shown = sorted(sorted(components, key=lambda i: -abs(effects[i].value))[:3])
    caption = (
        "Each line of the trace plot starts from the centre blend and changes one component, while "
        "the others keep their proportions."
    )
    if len(components) > 2:
        caption += (
            " The contours cover the allowed blends; darker is lower. A component is greatest at "
            "its own corner, and least along the opposite side."
        )
        caption += f" {others}" if len(analysis.factors) > 3 else ""
        if len(components) > 3 and not mixture.has_room(analysis, shown, at):
            at = analysis.held
            caption = caption.replace(others, "The other components are at the centre blend.")
    yield Picture(
        partial(mixture.blends, analysis, fit, shown, at), f"Blends and {fit.name}", caption
    )


def categories(analysis: Analysis, fit: Fitted) -> Iterator[Picture]:
    for factor_means in [x for x in analysis.means[fit.name] if 2 < len(x.means) <= MOST_COMPARED][
        :6
    ]:
        name = analysis.factors[factor_means.factor].name
        caption = (
            "Left, the adjusted means with 95% intervals. Right, their differences with Tukey's "
            "intervals, which all hold together at 95%; a filled point is a significant one."
        )
        if len(factor_means.comparisons) > categories_drawing.MOST_PAIRS:
            caption += (
                " Only the differences from the best or highest mean are drawn; contrasts.csv "
                "has all."
            )
        if fit.model.errors != "none":
            draw = partial(categories_drawing.comparisons, fit, factor_means)
            yield Picture(draw, f"{fit.name} by {name}", caption)


def diagnostics(fit: Fitted) -> Iterator[Picture]:
    caption = "The residuals should show no pattern, and follow the line of the normal plot."
    caption += (
        " The band is the 95% interval of the power; dashes mark the one used."
        if fit.box_cox
        else ""
    )
    caption += " They are deviance residuals." if fit.response.counted else ""
    caption += " They are those within whole plots." if isinstance(fit.model, SplitPlot) else ""
    binary = isinstance(fit.model, Counts) and fit.model.binary
    if fit.model.errors == "residuals" and np.isfinite(fit.influence.cook).any() and not binary:
        yield Picture(partial(drawing.diagnostics, fit), "Checks", caption)
