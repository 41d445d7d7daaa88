"""An analysis in sentences."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spdoe.analysis.counts import Counts
from spdoe.analysis.effects import Effect
from spdoe.analysis.inference import LEVEL, Estimate
from spdoe.analysis.split_plot import SplitPlot
from spdoe.commands.analyze.analysis import Analysis
from spdoe.commands.analyze.fit import Fitted
from spdoe.design.factors import Factor
from spdoe.design.terms import Term, is_square
from spdoe.inputs.document import as_yaml
from spdoe.report.words import BLANK, count, figures, is_p, level, listed, number, to_scale

_SHAPES = {
    "maximum": "has a maximum",
    "minimum": "has a minimum",
    "saddle": "is a saddle, neither a peak nor a pit, with its flat point",
}


def ranked(fit: Fitted) -> list[Effect]:
    return sorted(fit.model.effects.values(), key=lambda effect: -abs(effect.value))


def significant(fit: Fitted) -> list[Effect]:
    """Return the effects that are significant without adjustment, the largest first."""
    return [effect for effect in ranked(fit) if fit.model.tests[effect.term].p < LEVEL]


def value_of(estimate: Estimate, *, signed: bool = True) -> str:
    return to_scale(estimate.value, estimate.se, signed=signed)


def span(low: float, high: float, scale: float, *, signed: bool = False) -> str:
    if np.isnan(low):
        return BLANK
    return " to ".join(
        to_scale(x, scale, signed=signed) if x < np.inf else "∞" for x in (low, high)
    )


def predicted(row: np.ndarray) -> tuple[str, str, str]:
    """Format a prediction, the interval for its mean, and the interval for one run."""
    scale = float(row[0]) - float(row[1])
    return (
        "∞" if row[0] == np.inf else to_scale(row[0], scale),
        span(row[1], row[2], scale),
        span(row[3], row[4], scale),
    )


def setting(factor: Factor, coded: float) -> str:
    """Format a setting to about a thousandth of the factor's range."""
    value = factor.setting(coded)
    if not isinstance(value, float) or value in factor.levels or factor.step:
        return level(value).replace("-", "−") if factor.numeric else value
    reach = abs(factor.natural(coded + 0.05) - factor.natural(coded - 0.05)) / 2
    text = to_scale(value, reach)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def settings(factors: Sequence[Factor], coded: np.ndarray, skip: Sequence[int] = ()) -> str:
    pairs = enumerate(zip(factors, coded, strict=True))
    each = (f"{f.name} = {setting(f, x)} {f.unit}".strip() for i, (f, x) in pairs if i not in skip)
    return listed(each, 12)


def as_key(fit: Fitted, terms: Sequence[Term]) -> str:
    """Format a model as the ``model`` key of a plan file."""
    return as_yaml({"model": [fit.model.coding.spell(term) for term in terms]}).strip()


def term_words(fit: Fitted, term: Term) -> str:
    """Name a term as a sentence would, and not by its code."""
    names = [fit.model.coding.spell((i,)) for i in term]
    if is_square(term):
        return f"the curvature in {names[0]}"
    if len(term) == 1:
        return "the curvature that the centre runs show" if names[0] == "Curvature" else names[0]
    return f"the interaction of {' with '.join(names)}"


def scale_of(fit: Fitted) -> str:
    """Name the quantity that `size_of` is a change of."""
    return fit.name if fit.response.counted else fit.response.fitted_name


def effects_sentence(fit: Fitted) -> str:
    model, name = fit.model, scale_of(fit)

    def worded(effects: Sequence[Effect]) -> str:
        def size(e: Effect) -> str:
            single = len(model.plan.places[e.term]) == 1
            if not single:
                return f"up to {size_of(fit, e, signed=False)}"
            factor = model.coding.factors[e.term[0]]
            first, last = factor.levels[0], factor.levels[-1]
            plain = len(e.term) > 1 or (factor.numeric and first < last)
            return size_of(fit, e) + (f" from {level(first)} to {level(last)}" if not plain else "")

        return listed((f"{model.coding.spell(e.term)} ({size(e)})" for e in effects), 6)

    every = [effect for effect in ranked(fit) if not model.coding.blended(effect.term)]
    tested = [effect for effect in every if not np.isnan(model.tests[effect.term].p)]
    detected = [effect for effect in significant(fit) if not model.coding.blended(effect.term)]
    if model.coding.components and not detected:
        names = listed(model.coding.spell(e.term) for e in tested)
        return f"No effect of {names} is significant." if tested else ""
    if every and not tested:
        return f"The largest effects on {name}, untested, are {worded(every[:4])}."
    untested = [effect for effect in every if np.isnan(model.tests[effect.term].p)]
    rest = f" There is no test of {worded(untested)}." if untested else ""
    clear, weak = ([e for e in detected if e.significant is which] for which in (True, False))
    if not detected:
        hidden = max((abs(e.value) + e.margin for e in tested), default=0)
        largest = (
            size_of(fit, Estimate(hidden, hidden, 1), signed=False)
            if fit.response.counted
            else figures(hidden, 2)
        )
        bound = f" An effect as large as {largest} is not ruled out." if hidden else ""
        subject = "No tested term" if rest else "No term"
        return f"{subject} has a significant effect on {name}.{bound}{rest}"
    also, other = ("also ", "other ") if model.coding.components else ("", "")
    text = (
        f"{name} {also}depends on {worded(clear)}."
        if clear
        else f"No {other}effect on {name} is clear."
    )
    if weak:
        text += (
            f" {'The evidence is weaker' if clear else 'There is some evidence'} for "
            f"{worded(weak)}: significant alone, but not among {count(len(model.terms), 'test')}."
        )
    return text + rest


def size_of(fit: Fitted, effect: Estimate, *, signed: bool = True) -> str:
    """Word an effect: as a difference or, for a count, as a multiple of its mean or its odds."""
    if not fit.response.counted:
        return value_of(effect, signed=signed)
    multiple = figures(np.exp(np.clip(effect.value, -700, 700)), 3)
    return f"odds ×{multiple}" if fit.response.trials else f"×{multiple}"


def blends_sentence(analysis: Analysis, fit: Fitted) -> str:
    """Say what a mixture's components do, and which of them do not blend in a straight line."""
    model, names = fit.model, [factor.name for factor in analysis.factors]
    if not model.coding.components:
        return ""
    each = sorted(analysis.component_effects[fit.name].items(), key=lambda x: -abs(x[1].value))
    sizes = (
        f"{names[i]} {size_of(fit, e)}{' (not significant)' if e.p >= LEVEL else ''}"
        for i, e in each
    )
    text = (
        "If one component goes from its least share to its greatest, and the others keep their "
        f"proportions, {scale_of(fit)} changes as follows: {listed(sizes)}."
    )
    interactions = [e for e in significant(fit) if len(e.term) > 1 and model.coding.blended(e.term)]
    blends = [e for e in interactions if len(model.coding.blended(e.term)) == len(e.term)]
    pairs = [e for e in blends if len(e.term) == 2]
    for word, sign in (("more", 1), ("less", -1)):
        if sets := [" with ".join(names[i] for i in e.term) for e in pairs if e.value * sign > 0]:
            text += f" Blending {listed(sets, 5)} gives {word} than the average of the parts would."
    for e in [e for e in blends if len(e.term) > 2][:3]:
        text += (
            f" A blend of {listed(names[i] for i in e.term)} gives "
            f"{'more' if e.value > 0 else 'less'} than its pairs suggest."
        )
    others = (names[i] for e in interactions for i in e.term if i not in model.coding.components)
    if process := list(dict.fromkeys(others)):
        text += f" The blend changes the effect of {listed(process)}."
    return text


def fit_sentence(fit: Fitted) -> str:
    model = fit.model
    if isinstance(model, Counts):
        return _of_counts(model)
    if isinstance(model, SplitPlot):
        places = zip(("within whole plots", "between them"), np.sqrt(model.variances), strict=True)
        known = [f"{figures(sd, 3)} {where}" for where, sd in places if np.isfinite(sd)]
        if not np.isfinite(model.noise[0]):
            return ""
        return f"The noise has a standard deviation of {listed(known)}."
    if model.errors == "lenth":
        return (
            "No run is left to measure the noise, so it is Lenth's estimate, "
            f"{figures(model.noise[0], 3)}."
        )
    if model.errors == "none":
        return ""
    text = f"R² is {number(model.r2)}"
    if np.isfinite(model.r2_predicted):
        text += f", or {number(model.r2_predicted)} for runs left out"
    text += f"; the residual standard deviation is {figures(model.noise[0], 3)}."
    lack, curvature = fit.lack_of_fit, fit.curvature
    if lack and lack.p >= LEVEL and not (curvature and curvature.test.p < LEVEL):
        text += f" No lack of fit is seen ({is_p(lack.p)})."
    return text


def _of_counts(model: Counts) -> str:
    text = f"The model explains {model.r2:.0%} of the deviance."
    if model.pearson and not model.overdispersed:
        text += f" No overdispersion is seen ({is_p(model.pearson.p)})."
    return text


def shape_sentence(analysis: Analysis, fit: Fitted) -> str:
    if (axes := analysis.axes.get(fit.name)) is None:
        return ""
    if (point := axes.stationary) is None or axes.shape.kind() not in _SHAPES:
        return "The fitted surface is straight along one axis, and has no single stationary point."
    names = [factor.name for factor in analysis.factors]
    text = "The fitted surface"
    if axes.straight:
        text += (
            f" is straight along {listed(names[i] for i in axes.straight)}, and so has no "
            f"stationary point. In {listed(names[i] for i in axes.part.free)} alone it"
        )
    text += f" {_SHAPES[axes.shape.kind()]} "
    if analysis.outside(point[None], [fit])[0]:
        text += "outside the region of the runs, where the model says little."
    else:
        text += f"at {stationary_settings(analysis, fit)}."
    if uncertain_axes := unsettled(analysis, fit):
        total = len(axes.shape.curvatures)
        where = f" on {uncertain_axes} of {total} axes" if total > 1 else ""
        text += f" The sign of the curvature is uncertain{where}, so the true shape may differ."
    return text


def stationary_settings(analysis: Analysis, fit: Fitted) -> str:
    """Format the stationary point without rounding it to whole numbers or steps.

    Rounding one factor would change the best settings of the others.
    """
    axes = analysis.axes[fit.name]
    assert axes.stationary is not None
    inside = {i for term in fit.model.terms for i in term} - set(axes.straight)
    free = [replace(factor, integer=False, step=None) for factor in analysis.factors]
    return settings(free, axes.stationary, [i for i in range(len(free)) if i not in inside])


def unsettled(analysis: Analysis, fit: Fitted) -> int:
    """Count the canonical axes on which the sign of the curvature is uncertain."""
    return sum(bool(c.low * c.high <= 0) for c in analysis.axes[fit.name].shape.curvatures)


def goal_in_words(fit: Fitted) -> str:
    if (goal := fit.response.goal) is None:
        return ""
    text = f"target {level(goal.target)}" if goal.target is not None else goal.direction
    text = text.replace("ize", "ise")
    if fit.response.open_limits:
        return text
    low, high = level(goal.low), level(goal.high)
    if goal.target is not None:
        return f"{text}, within {low} to {high}"
    worst, ideal = (low, high) if goal.direction == "maximize" else (high, low)
    return f"{text}: {worst} is too poor, {ideal} is ideal"


def best_settings(analysis: Analysis) -> str:
    """Format the best settings. Of very many factors, name those with the largest effects."""
    assert analysis.optimum is not None
    effects = [effect for fit in analysis.aims for effect in significant(fit) + ranked(fit)]
    involved = analysis.coding.involved([effect.term for effect in effects])
    leading = list(dict.fromkeys([*involved, *analysis.coding.tied]))
    skip = [i for i in range(len(analysis.factors)) if i not in leading[:12]]
    rest = f" (predictions.csv has {len(leading) - 12} more)" if len(leading) > 12 else ""
    return settings(analysis.factors, analysis.optimum.coded, skip) + rest


def optimum_sentence(analysis: Analysis, *, brief: bool = False) -> str:
    """State the best settings. If ``brief``, omit the intervals and the equally good settings."""
    if (best := analysis.optimum) is None:
        return ""
    where = best_settings(analysis)
    outcomes = []
    for fit in analysis.aims:
        mean, of_mean, one_run = predicted(analysis.predict(fit, best.coded))
        over, run = "", "one run"
        if fit.model.coding.block:
            over = " on average over the blocks"
            run += " in any of them" if fit.response.counted else " in an average block"
        interval = f" (95% interval for {run}: {one_run})" if one_run != BLANK else ""
        interval = f" (95% interval: {of_mean})" if fit.response.trials else interval
        outcomes.append(f"{fit.name} {mean}{over}" + ("" if brief else interval))
    opening = "The best settings are" if best.desirability else "The nearest to the goals is"
    text = f"{opening} {where}. The prediction there is {listed(outcomes)}."
    return text if brief else f"{text} {as_good_sentence(analysis)}".strip()


def as_good_sentence(analysis: Analysis) -> str:
    parts = []
    for i, others in analysis.as_good.items():
        factor = analysis.factors[i]
        names = [factor.levels[j] for j in others[:8]] + (["others"] if len(others) > 8 else [])
        parts.append(
            f"{factor.name} = {' or '.join(filter(None, [', '.join(names[:-1]), names[-1]]))}"
        )
    if not parts:
        return ""
    there = " at these settings of the other factors" if len(analysis.factors) > 1 else ""
    also = f" The same holds for {listed(parts[1:])}." if parts[1:] else ""
    return (
        f"The setting {parts[0]} may be as good, since the runs do not show it to be "
        f"worse{there}.{also}"
    )


def verdict(seen: Any, row: np.ndarray) -> str:
    """Say whether a confirmation run's result is inside, below or above its prediction interval."""
    if seen is None or np.isnan(row[3]):
        return ""
    return "inside" if row[3] <= seen <= row[4] else "below" if seen < row[3] else "above"
