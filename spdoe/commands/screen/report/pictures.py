"""The figures of a screening report, and the choice of what each shows."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from spdoe.analysis.doubts import overshoot
from spdoe.analysis.effects import ResponseModel
from spdoe.commands.screen.analysis import Screening, drawable, failing_factors
from spdoe.commands.screen.plan import spans_a_plane
from spdoe.commands.screen.report.findings import factor_name, factor_words, levels_of
from spdoe.commands.screen.report.tables import largest_terms
from spdoe.commands.screen.study import REFERENCE, Study
from spdoe.design.terms import is_square
from spdoe.plots import effects, means, simplex, surface
from spdoe.plots.chart import Row, Tone
from spdoe.report.blocks import Picture, batches, paged
from spdoe.report.page_one import colour_key
from spdoe.report.prose import prose
from spdoe.report.words import digits_for, listed, number

_MOST_TERMS, _MOST_BARS = 14, 16


def bars(result: Screening, factors: list[int]) -> Picture:
    """Return the chart of page one, on which harm points to the right."""
    study, several = result.study, len(result.study.classifiers) > 1
    every = {i: {c: _bar(result, c, i) for c in study.classifiers} for i in factors}
    every = {i: {c: b for c, b in row.items() if b.estimate or b.note} for i, row in every.items()}
    kept = _largest(every)
    groups = [
        effects.Group(_chart_label(study, i), [(c if several else "", bar) for c, bar in row])
        for i, row in kept.items()
    ]
    chart = effects.Harms(groups, effects.harm_axis(study.lead), study.matters_if)
    caption = prose(
        "screen.chart",
        study=study,
        colours=colour_key(bar for group in groups for _, bar in group.bars),
        some=sum(map(len, kept.values())) < sum(map(len, every.values())),
        cut=len(factors) < len(study.plan.factors),
        broken=chart.cut_at is not None,
    )
    description = f"A bar chart of the effects on {study.lead.spoken}, which the tables also give."
    return Picture(chart.draw, "The effect of each factor", caption, description, chart.height)


def _largest(every: Mapping[int, Mapping[str, Row]]) -> dict[int, list[tuple[str, Row]]]:
    """Keep each factor's two largest bars, and then the largest of all, with unknown ones first."""

    def size(bar: Row) -> float:
        return abs(bar.estimate.value) if bar.estimate else np.inf

    ranked = {i: sorted(row.items(), key=lambda pair: -size(pair[1])) for i, row in every.items()}
    places = [(n > 1, -size(bar), i) for i, row in ranked.items() for n, (_, bar) in enumerate(row)]
    counts = Counter(i for _, _, i in sorted(places)[:_MOST_BARS])
    return {i: row[: counts[i]] for i, row in ranked.items()}


def _bar(result: Screening, label: str, i: int) -> Row:
    study, model = result.study, result.models[label, result.study.lead.name]
    if i in failing_factors(result, label):
        return Row(None, note="fails")
    if (effect := model.effects.get((i,)) if model else None) is None:
        return Row(None, note="unknown" if model and study.applies((i,), label) else "")
    harm = effect.times(effects.to_harm(study.lead))
    tone: Tone = "unclear" if not effect.significant else "worse" if harm.value > 0 else "better"
    return Row(harm, tone, number(harm.value, digits_for(harm)))


def _chart_label(study: Study, i: int) -> str:
    """Return a factor's name and levels on two lines. A long name gives way to the words."""
    if len(name := factor_name(study, i)) > effects.LONGEST_LABEL:
        name = study.say((i,)) if i in study.nouns else factor_words(study, i)
    return f"{name}\n{levels_of(study, i)}"


def _pictures(
    draw: Callable[..., Figure], panels: Mapping[str, Any], title: str, caption: str, *args: Any
) -> Iterator[Picture]:
    """Yield a figure for every nine classifiers, so that each fits on a page."""

    def drawing(labels: Sequence[str]) -> Figure:
        return draw({label: panels[label] for label in labels}, *args)

    return paged(drawing, batches(list(panels), 9), title, caption)


def intervals(result: Screening) -> Iterator[Picture]:
    study, terms = result.study, largest_terms(result, _MOST_TERMS)
    responses = [
        r for n, r in enumerate(study.responses) if not (n and study.measure(r).distance_of)
    ]
    models = {
        label: {r: model for r in responses if (model := result.models[label, r])}
        for label in result.leading()
    }
    caption = f"The {len(terms)} largest terms." if len(terms) < len(study.terms) else "All terms."
    caption += " Each panel has its own scale." if len(models) > 1 else ""
    # The user's own measures may be in any units, so each is drawn separately.
    apart = study.has_own_measures and len(responses) > 1
    for shown in batches(responses, 1) if apart and len(models) > 1 else [responses]:
        panels = {c: {r: m for r, m in each.items() if r in shown} for c, each in models.items()}
        if apart and len(models) == 1:
            each = next(iter(models.values()))
            panels = {study.measure(r).spoken: {r: m} for r, m in each.items()}
        title = f"Effects on {shown[0]}" if len(shown) < len(responses) else "Effects"
        about = list(map(study.measure, shown)), terms, study.say
        yield from _pictures(effects.intervals, panels, title, caption, *about)


def ranking(result: Screening) -> Iterator[Picture]:
    study, models, lead = result.study, result.leading(), result.study.lead
    single = {label: model for label, model in models.items() if model.method == "lenth"}
    others = {label: model for label, model in models.items() if label not in single}
    caption, about = "The largest effects, on one scale.", (lead.spoken, study.say)
    yield from _pictures(effects.pareto, others, "Pareto charts", caption, *about, lead.sign)
    caption = "Effects that are only noise follow the dashed line; real ones lie above it."
    yield from _pictures(effects.half_normal, single, "Half-normal plots", caption, *about)


def main_effects(result: Screening) -> Iterator[Picture]:
    study, models, factors = result.study, result.leading(), result.study.named.factors
    curved = {
        f"{label}: {factor.name}" if len(study.classifiers) > 1 else factor.name: (model, i)
        for label, model in models.items()
        for i, factor in enumerate(factors)
        if factor.numeric and (i,) in model.effects and len(np.unique(model.coded[:, i])) > 2
    }
    caption = "The means are adjusted for the other factors. Trust them where the curve disagrees."
    about = study.lead.spoken, factors
    yield from _pictures(means.along_levels, curved, "Level by level", caption, *about)
    if len(curved) < len(models) * len(factors):
        sound = {label: model for label, model in models.items() if overshoot(model) is None}
        caption = "The fitted response from each factor's low level to its high."
        yield from _pictures(means.main_effects, sound, "Main effects", caption, *about)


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


def interactions(result: Screening) -> Iterator[Picture]:
    study, factors, chosen = result.study, result.study.named.factors, {}
    for label, model in result.leading().items():
        whole = (p for p in _pairs_by_interest(model) if not any(factors[i].parent for i in p))
        if pair := next((p for p in whole if means.corner_runs(model, p)), None):
            chosen[label] = model, pair
    confounded = dict.fromkeys(
        f"{study.say(pair)} from {study.say(term)}"
        for _, pair in chosen.values()
        for term, others in study.aliases.items()
        if abs(others.get(pair, 0)) == 1
    )
    caption = "Observed means for the largest significant interaction, or the two largest factors."
    caption += f" This plan cannot tell {listed(confounded)}." if confounded else ""
    return _pictures(
        means.interactions, chosen, "Interactions", caption, study.lead.spoken, factors
    )


def contours(result: Screening) -> Iterator[Picture]:
    """Yield contour plots over the study's pairs of factors, or else the most influential pair."""
    study, pairs, factors = result.study, list(result.study.contours), result.study.named.factors
    if not (models := drawable(result, study.lead.name)):
        return
    if not pairs and any(map(is_square, study.terms)):
        ranks = [_pairs_by_interest(model) for model in models.values()]
        varied = (pair for pair in ranks[0] if spans_a_plane(study.core, pair))
        pairs = sorted(varied, key=lambda pair: sum(ranked.index(pair) for ranked in ranks))[:1]
    miss = max(abs(m.observed.mean(axis=1) - m.predict(m.coded)).max() for m in models.values())
    caption = prose("screen.contours", study=study, miss=miss)
    for pair in pairs:
        draw = partial(
            surface.contours, models, study.core.coded(), pair, np.zeros(len(factors)), factors
        )
        yield from paged(draw, batches(list(models), 9), "Response contours", caption)


def residuals(result: Screening) -> Iterator[Picture]:
    models = {label: m for label, m in result.leading().items() if m.observed.size > m.fit.rank}
    caption = "A run whose mean lies off the line shows a term that the model lacks."
    if all(len(model.runs) == model.fit.rank for model in models.values()):
        caption = "The model has a term for every run, so lack of fit cannot show here."
    yield from _pictures(
        effects.against_fitted, models, "Residuals", caption, result.study.lead.spoken
    )
    samples = {label: np.concatenate(x) for label, m in models.items() if (x := _standardised(m))}
    across = all(models[label].method == "replicates" for label in samples)
    caption = "The intervals assume that these values are normal, and so follow the line."
    axis = "Standardised effect in a replicate" if across else "Standardised value"
    yield from _pictures(effects.normal_quantiles, samples, "Normal plots", caption, axis)


def _standardised(model: ResponseModel) -> list[np.ndarray]:
    """Return what the intervals take to be normal: each effect's replicates, or the residuals."""
    if model.method != "replicates":
        samples = [(model.observed - model.predict(model.coded)[:, None]).ravel()]
    else:
        enough = model.effects.values() if model.observed.shape[1] >= 5 else ()
        samples = [model.replication.own(effect.draws) for effect in enough]
    return [(x - x.mean()) / x.std() for x in samples if x.std() > 1e-12]


def simplexes(result: Screening) -> Iterator[Picture]:
    study, clouds = result.study, []
    for label in study.cache_keys:
        for which, (run, kept) in zip(("best", "worst"), result.drawn[label], strict=False):
            each = (f"{m} {number(result.values(label, m)[run, 0], 2)}" for m in ("CR", "Ac", "AS"))
            note = f"{which} run, no. {run + 1}\n{'  '.join(each)}"
            title = "Bayes rule" if label == REFERENCE else label
            scaled, truth, assigned = (np.array(kept[k]) for k in ("scaled", "truth", "assigned"))
            classes = tuple(kept.get("classes", study.classes))
            clouds.append(simplex.Cloud(title, note, classes, scaled, truth, assigned))
    caption = prose("screen.simplexes", study=study, meaning=simplex.meaning(len(study.classes)))
    parts = batches(clouds, 4 * simplex.rows_on_a_page(len(study.classes)), 4)
    return paged(partial(simplex.gallery, columns=4), parts, "Scaled memberships", caption)
