"""The report's figures, and the choice of what each shows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from spdoe.analysis.doubts import overshoot
from spdoe.analysis.effects import ResponseModel
from spdoe.commands.screen.analysis import Screening, drawable
from spdoe.commands.screen.plan import spans_a_plane
from spdoe.commands.screen.report.heat_map import largest_terms
from spdoe.commands.screen.study import REFERENCE
from spdoe.design.terms import is_square
from spdoe.plots import effects, means, simplex, surface
from spdoe.report.blocks import Block, Paragraph, Picture, batches, paged
from spdoe.report.words import listed, number

_MOST_TERMS = 14


def _pictures(
    draw: Callable[..., Figure], panels: Mapping[str, Any], title: str, caption: str, *args: Any
) -> Iterator[Picture]:
    """Yield a figure for every nine classifiers, so that each fits on a page."""

    def drawing(labels: Sequence[str]) -> Figure:
        return draw({label: panels[label] for label in labels}, *args)

    return paged(drawing, batches(list(panels), 9), title, caption)


def intervals(result: Screening) -> Iterator[Block]:
    study, terms = result.study, largest_terms(result, _MOST_TERMS)
    models = {
        label: {r: model for r in study.responses if (model := result.models[label, r])}
        for label in result.leading()
    }
    caption = "Panels of the same measures share one scale."
    caption += (
        f" These are the {len(terms)} largest terms." if len(terms) < len(study.terms) else ""
    )
    # The user's own measures may be in any units, so each is drawn separately.
    apart = study.has_own_measures and len(study.responses) > 1
    for shown in batches(study.responses, 1) if apart and len(models) > 1 else [study.responses]:
        panels = {
            c: {r: m for r, m in by_response.items() if r in shown}
            for c, by_response in models.items()
        }
        if apart and len(models) == 1:
            panels = {r: {r: m} for by_response in models.values() for r, m in by_response.items()}
        title = f"Effects on {shown[0]}" if len(shown) < len(study.responses) else "Effects"
        yield from _pictures(effects.intervals, panels, title, caption, shown, terms, study.spell)


def ranking(result: Screening) -> Iterator[Block]:
    study, models = result.study, result.leading()
    single = {label: model for label, model in models.items() if model.method == "lenth"}
    others = {label: model for label, model in models.items() if label not in single}
    caption = (
        "A factor's effect is that of going from its low level to its high. All panels share one "
        "scale."
    )
    caption += (
        f" It shows the {effects.MOST_RANKED} largest effects."
        if len(study.terms) > effects.MOST_RANKED
        else ""
    )
    yield from _pictures(
        effects.pareto,
        others,
        "Pareto charts",
        caption,
        study.responses[0],
        study.spell,
        study.lead.sign,
    )
    caption = "Effects that are only noise follow the dashed line; real ones lie above it."
    yield from _pictures(
        effects.half_normal, single, "Half-normal plots", caption, study.responses[0], study.spell
    )


def main_effects(result: Screening) -> Iterator[Block]:
    study = result.study
    curved = {
        f"{label}: {factor.name}" if len(study.classifiers) > 1 else factor.name: (model, i)
        for label, model in result.leading().items()
        for i, factor in enumerate(study.plan.factors)
        if factor.numeric and (i,) in model.effects and len(np.unique(model.coded[:, i])) > 2
    }
    caption = (
        "The mean at each level that was run, adjusted for the other factors, and the response "
        "model's curve. Where the two disagree, trust the means. Each panel has its own scale."
    )
    yield from _pictures(
        means.along_levels,
        curved,
        "Level by level",
        caption,
        study.responses[0],
        study.plan.factors,
    )
    if curved and len(curved) == len(result.leading()) * len(study.plan.factors):
        return
    caption = (
        "The fitted response from each factor's low level to its high, averaged over the settings "
        "of the others. All panels share one scale."
    )
    yield from _pictures(
        means.main_effects,
        {label: model for label, model in result.leading().items() if overshoot(model) is None},
        "Main effects",
        caption,
        study.responses[0],
        study.plan.factors,
    )


def _pairs_by_interest(model: ResponseModel) -> list[tuple[int, int]]:
    """Order the pairs of factors: significant interactions first, then those of large effects."""

    def interest(pair: tuple[int, int]) -> tuple[float, int, float]:
        joint = model.effects.get(pair)
        mains = [model.effects[i,] for i in pair if (i,) in model.effects]
        return (
            abs(joint.value) if joint and joint.significant else 0,
            sum(effect.significant for effect in mains),
            sum(abs(effect.value) for effect in mains),
        )

    return sorted(combinations(range(model.coded.shape[1]), 2), key=interest, reverse=True)


def interactions(result: Screening) -> Iterator[Block]:
    study, factors, chosen = result.study, result.study.plan.factors, {}
    for label, model in result.leading().items():
        whole = (p for p in _pairs_by_interest(model) if not any(factors[i].parent for i in p))
        pair = next((p for p in whole if means.corner_runs(model, p)), None)
        if pair:
            chosen[label] = model, pair
    aliases = study.aliases
    confounded = dict.fromkeys(
        f"{study.spell(pair)} from {study.spell(term)}"
        for _, pair in chosen.values()
        for term, others in aliases.items()
        if abs(others.get(pair, 0)) == 1
    )
    caption = (
        "Observed means" + (", with 95% intervals over replicates," if study.replicates > 1 else "")
        + " for each classifier's largest significant interaction or else its two largest factors. "
        "Lines that are not parallel suggest an interaction. Each panel has its own scale."
        + (f" This plan cannot tell {listed(confounded)}." if confounded else "")
    )  # fmt: skip
    yield from _pictures(
        means.interactions, chosen, "Interactions", caption, study.responses[0], study.plan.factors
    )


def contours(result: Screening) -> Iterator[Block]:
    """Yield contour plots over the study's pairs of factors, or else the most influential pair."""
    study, models = result.study, drawable(result, result.study.lead.name)
    pairs = study.contours
    if not pairs and any(map(is_square, study.terms)):
        ranks = [_pairs_by_interest(model) for model in models.values()]
        varied = (
            pair
            for ranked_pairs in ranks[:1]
            for pair in ranked_pairs
            if spans_a_plane(study.core, pair)
        )
        pairs = tuple(
            sorted(
                varied, key=lambda pair: sum(ranked_pairs.index(pair) for ranked_pairs in ranks)
            )[:1]
        )
    if not (pairs and models):
        return
    misses = {c: abs(m.observed.mean(axis=1) - m.predict(m.coded)).max() for c, m in models.items()}
    worst = max(misses, key=lambda label: misses[label])
    caption = (
        f"Fitted {study.responses[0]} within the region that the plan covers; darker is lower, and "
        "dots are the runs. All panels have the same scale."
        + (" The other factors are at their centre." if len(study.plan.factors) > 2 else "")
        + " The model only approximates the truth: it misses a run's mean by up to "
        f"{number(misses[worst], 4)} ({worst})."
    )
    for pair in pairs:
        held, factors = np.zeros(len(study.plan.factors)), study.plan.factors
        draw = partial(surface.contours, models, study.core.coded(), pair, held, factors)
        yield from paged(draw, batches(list(models), 9), "Response contours", caption)


def checks(result: Screening) -> Iterator[Block]:
    response = result.study.responses[0]
    models = {label: m for label, m in result.leading().items() if m.observed.size > m.fit.rank}
    if not models:
        yield Paragraph("The model has as many terms as there are fits, so there are no residuals.")
        return
    caption = "A run whose mean lies off the line shows a term that the model lacks."
    if all(len(model.runs) == model.fit.rank for model in models.values()):
        caption = "The model has a term for every run, so lack of fit cannot show here."
    if any(model.method == "replicates" for model in models.values()):
        caption += " Unequal spread between runs does no harm to intervals taken across replicates."
    yield from _pictures(effects.against_fitted, models, "Residuals", caption, response)

    across, within = {}, {}
    for label, model in models.items():
        if model.method != "replicates":
            errors = (model.observed - model.predict(model.coded)[:, None]).ravel()
            if errors.std() > 1e-12:
                within[label] = errors / errors.std()
        elif model.observed.shape[1] >= 5:
            each = [model.replication.own(effect.draws) for effect in model.effects.values()]
            each = [draws for draws in each if draws.std() > 1e-12]
            if each:
                across[label] = np.concatenate([(x - x.mean()) / x.std() for x in each])
    caption = (
        "The intervals assume that each effect has a normal distribution across replicates. Here "
        "are the "
        "replicates' effects, standardised within each term; they should follow the line."
    )
    yield from _pictures(
        effects.normal_quantiles, across, "Normal plots", caption, "Standardised effect"
    )
    caption = (
        "The intervals assume normal residuals with equal spread. Such residuals follow the line."
    )
    yield from _pictures(
        effects.normal_quantiles, within, "Normal plots", caption, "Standardised residual"
    )


def simplexes(result: Screening) -> Iterator[Block]:
    study, clouds = result.study, []
    for label in study.cache_keys:
        for which, (run, kept) in zip(("best", "worst"), result.drawn[label], strict=False):
            rows = {name: np.array(column) for name, column in kept.items()}
            values = {name: result.values(label, name)[run, 0] for name in ("CR", "Ac", "AS")}
            note = f"{which} run, no. {run + 1}\n"
            note += "  ".join(f"{name} {number(value, 2)}" for name, value in values.items())
            title = "Bayes rule" if label == REFERENCE else label
            clouds.append(
                simplex.Cloud(
                    title,
                    note,
                    tuple(kept.get("classes", study.classes)),
                    rows["scaled"],
                    rows["truth"],
                    rows["assigned"],
                )
            )
    if clouds:
        caption = (
            f"{len(clouds[0].truth)} test rows of the first replicate, in each classifier's best "
            f"and worst run by mean {study.ranks_runs.name}; the measures are of all that "
            "replicate's test rows. " + simplex.meaning(len(study.classes))
        )
        if study.judging.decision.threshold is not None:
            caption += (
                " The picture shows the classifier's own assignments; only CR uses the threshold."
            )
        parts = batches(clouds, 4 * simplex.rows_on_a_page(len(study.classes)), 4)
        yield from paged(partial(simplex.gallery, columns=4), parts, "Scaled memberships", caption)
