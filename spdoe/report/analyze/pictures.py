"""The figures of an analysis, and the choice of what each shows."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from spdoe.design.terms import is_square
from spdoe.plots import experiment as drawing
from spdoe.report.analyze import findings
from spdoe.report.blocks import Picture
from spdoe.studies.experiments.result import Analysis, Fitted


def _by_weight(fit: Fitted) -> list[int]:
    """Return the factors in the model, the most influential first."""
    return list(dict.fromkeys(i for effect in findings.ranked(fit) for i in effect.term))


def _pairs(analysis: Analysis, fit: Fitted) -> list[tuple[int, int]]:
    numeric = [i for i in _by_weight(fit) if analysis.factors[i].numeric][:3]
    pairs = [(min(pair), max(pair)) for pair in combinations(numeric, 2)]
    return [p for p in pairs if np.linalg.matrix_rank(np.diff(analysis.meant[:, p], axis=0)) == 2]


def _held(analysis: Analysis) -> tuple[np.ndarray, str]:
    if analysis.optimum:
        return analysis.optimum.coded, "The other factors are at the best settings."
    first = ", and categories at their first level" if not analysis.covered.numeric.all() else ""
    return analysis.held, f"The other factors are at their centre{first}."


def overview(analysis: Analysis) -> Iterator[Picture]:
    """Yield the first response's Pareto chart or, for several with goals, their contours."""
    first = analysis.fits[0]
    if len(analysis.aims) > 1 and all(
        pairs := [_pairs(analysis, fit) for fit in analysis.aims[:3]]
    ):
        yield from _contours(
            analysis, [(f, p[0]) for f, p in zip(analysis.aims, pairs, strict=False)]
        )
    else:
        yield from ranking(first)


def ranking(fit: Fitted) -> Iterator[Picture]:
    model = fit.model
    caption = (
        "Effects in coded units" + (", with 95% intervals" if model.errors != "none" else "") + "."
    )
    caption += (
        f" These are the {drawing.MOST_BARS} largest."
        if len(model.terms) > drawing.MOST_BARS
        else ""
    )
    if model.lenth:
        caption += (
            " Right, all the plan's contrasts: noise follows the dashed line, and filled points "
            "pass Lenth's margin."
        )
    if model.terms:
        yield Picture(partial(drawing.ranking, fit), f"Effects on {fit.name}", caption)


def means(analysis: Analysis, fit: Fitted) -> Iterator[Picture]:
    (at, others), shown = _held(analysis), sorted(_by_weight(fit)[:8])
    if shown:
        caption = (
            "The prediction"
            + (", with its 95% interval" if fit.model.errors != "none" else "")
            + "."
        )
        caption += f" {others}" if len(analysis.factors) > 1 else ""
        caption += " Dashes mark the best settings." if analysis.optimum else ""
        draw = partial(drawing.profiles, analysis, fit, shown, at)
        yield Picture(draw, "One factor at a time", caption)
    pairs = [e.term for e in findings.significant(fit) if len(set(e.term)) == len(e.term) == 2]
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
    yield from _contours(analysis, [(fit, pair) for pair in _pairs(analysis, fit)])


def _contours(
    analysis: Analysis, chosen: list[tuple[Fitted, tuple[int, int]]]
) -> Iterator[Picture]:
    at, others = _held(analysis)
    caption = "The prediction within the outline of the runs; darker is lower."
    caption += f" {others}" if len(analysis.factors) > 2 else ""
    if chosen:
        yield Picture(partial(drawing.contours, analysis, chosen, at), "Contours", caption)


def diagnostics(fit: Fitted) -> Iterator[Picture]:
    caption = "The residuals should show no pattern, and follow the line of the normal plot."
    caption += (
        " The band is the 95% interval of the power; dashes mark the one used."
        if fit.box_cox
        else ""
    )
    if fit.model.errors == "residuals":
        yield Picture(partial(drawing.diagnostics, fit), "Checks", caption)
