"""An analysis in sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from spdoe.analysis.counts import Counts
from spdoe.analysis.effects import Effect
from spdoe.analysis.inference import LEVEL, Estimate
from spdoe.analysis.split_plot import SplitPlot
from spdoe.commands.analyze.analysis import Analysis
from spdoe.commands.analyze.fit import Fitted
from spdoe.design.factors import Factor
from spdoe.design.terms import Term
from spdoe.inputs.document import as_yaml
from spdoe.report.words import BLANK, figures, level, listed, number, to_scale

#: The best settings name at most this many factors.
_MOST_SETTINGS = 12


def ranked(fit: Fitted) -> list[Effect]:
    return sorted(fit.model.effects.values(), key=lambda effect: -abs(effect.value))


def significant(fit: Fitted) -> list[Effect]:
    """Return the effects that are significant without adjustment, the largest first."""
    return [effect for effect in ranked(fit) if fit.model.tests[effect.term].p < LEVEL]


def value_of(estimate: Estimate, *, signed: bool = True) -> str:
    return to_scale(estimate.value, estimate.se, signed=signed)


def span(low: float, high: float, scale: float, *, signed: bool = False) -> str:
    ends = (to_scale(x, scale, signed=signed) if x < np.inf else "∞" for x in (low, high))
    return BLANK if np.isnan(low) else " to ".join(ends)


def interval_of(estimate: Estimate, *, signed: bool = True) -> str:
    return span(estimate.low, estimate.high, estimate.se, signed=signed)


def predicted(row: np.ndarray) -> tuple[str, str, str]:
    """Format a prediction, the interval for its mean, and the interval for one run."""
    scale = float(row[0]) - float(row[1])
    mean = "∞" if row[0] == np.inf else to_scale(row[0], scale)
    return mean, span(row[1], row[2], scale), span(row[3], row[4], scale)


def verdict(seen: float | None, row: np.ndarray) -> str:
    """Say whether a confirmation run's result is inside, below or above its prediction interval."""
    if seen is None or np.isnan(row[3]):
        return ""
    return "inside" if row[3] <= seen <= row[4] else "below" if seen < row[3] else "above"


def setting(factor: Factor, coded: float) -> str:
    """Format a setting to about a thousandth of the factor's range."""
    value = factor.setting(coded)
    if not isinstance(value, float) or value in factor.levels or factor.step:
        return level(value).replace("-", "−") if factor.numeric else value
    reach = abs(factor.natural(coded + 0.05) - factor.natural(coded - 0.05)) / 2
    text = to_scale(value, reach)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def settings(factors: Sequence[Factor], coded: np.ndarray, only: set[int] | None = None) -> str:
    """Format the settings of all factors, or ``only`` of those at some positions."""
    shown = [(f, coded[i]) for i, f in enumerate(factors) if only is None or i in only]
    each = (f"{f.name} = {setting(f, x)} {f.unit}".strip() for f, x in shown)
    return listed(each, _MOST_SETTINGS)


def as_key(fit: Fitted, terms: Sequence[Term]) -> str:
    """Format a model as the ``model`` key of a plan file, in quotation marks."""
    return f"“{as_yaml({'model': list(map(fit.model.coding.spell, terms))}).strip()}”"


def scale_of(fit: Fitted) -> str:
    """Name the quantity that `_size_of` is a change of."""
    return fit.name if fit.response.counted else fit.response.fitted_name


def _size_of(fit: Fitted, effect: Estimate, *, signed: bool = True) -> str:
    """Word an effect: as a difference or, for a count, as a multiple of its mean or its odds."""
    if not fit.response.counted:
        return value_of(effect, signed=signed)
    multiple = figures(np.exp(np.clip(effect.value, -700, 700)), 3)
    return f"odds ×{multiple}" if fit.response.trials else f"×{multiple}"


def _with_sizes(fit: Fitted, effects: Sequence[Effect]) -> str:
    """List terms with their effects, and with a factor's levels unless these are rising numbers."""

    def size(effect: Effect) -> str:
        if len(fit.model.plan.places[effect.term]) > 1:
            return f"up to {_size_of(fit, effect, signed=False)}"
        factor = fit.model.coding.factors[effect.term[0]]
        first, last = factor.levels[0], factor.levels[-1]
        plain = len(effect.term) > 1 or (factor.numeric and first < last)
        return _size_of(fit, effect) + ("" if plain else f" from {level(first)} to {level(last)}")

    return listed((f"{fit.model.coding.spell(e.term)} ({size(e)})" for e in effects), 6)


def effects(analysis: Analysis, fit: Fitted) -> Iterator[str]:
    """Yield sentences on what moves a response, from the clearest effects to the untested."""
    model, name, other = fit.model, scale_of(fit), "other " * bool(fit.model.coding.components)
    if model.coding.components:
        yield from _blending(analysis, fit)
    every = [effect for effect in ranked(fit) if not model.coding.blended(effect.term)]
    tested = [effect for effect in every if not np.isnan(model.tests[effect.term].p)]
    found = [effect for effect in tested if model.tests[effect.term].p < LEVEL]
    if clear := [effect for effect in found if effect.significant]:
        yield f"{name} {'also ' * bool(other)}depends on {_with_sizes(fit, clear)}."
    elif tested or not model.terms:
        yield f"No {other}effect on {name} is clear."
    if weak := [effect for effect in found if not effect.significant]:
        doubt = f"significant alone, but not among {len(model.terms)} tests"
        yield f"There is weak evidence for {_with_sizes(fit, weak)}: {doubt}."
    if tested and not found:
        bound = max(abs(effect.value) + effect.margin for effect in tested)
        largest = _size_of(fit, Estimate(bound, bound, 1), signed=False)
        yield f"An effect as large as {largest} is not ruled out."
    if untested := [effect for effect in every if np.isnan(model.tests[effect.term].p)]:
        yield f"For {name}, there is no test of {_with_sizes(fit, untested)}."


def _blending(analysis: Analysis, fit: Fitted) -> Iterator[str]:
    """Say what a mixture's components do, and which of them do not blend in a straight line."""
    coding, names = fit.model.coding, [factor.name for factor in analysis.factors]
    each = sorted(analysis.component_effects[fit.name].items(), key=lambda x: -abs(x[1].value))
    sizes = (
        f"{names[i]} ({_size_of(fit, e)}{', not significant' * bool(e.p >= LEVEL)})"
        for i, e in each
    )
    yield f"{scale_of(fit)} changes with the share of {listed(sizes)}, from least to greatest."
    joint = [e for e in significant(fit) if len(e.term) > 1 and coding.blended(e.term)]
    blends = [e for e in joint if len(coding.blended(e.term)) == len(e.term)]
    for word, sign in (("more", 1), ("less", -1)):
        pairs = [e.term for e in blends if len(e.term) == 2 and e.value * sign > 0]
        if text := listed((f"{names[a]} with {names[b]}" for a, b in pairs), 5):
            yield f"Blending {text} gives {word} than the average of the parts."
    for e in [e for e in blends if len(e.term) > 2][:3]:
        word = "more" if e.value > 0 else "less"
        yield f"A blend of {listed(names[i] for i in e.term)} gives {word} than its pairs suggest."
    others = (names[i] for e in joint for i in e.term if i not in coding.components)
    if process := listed(dict.fromkeys(others)):
        yield f"The blend changes the effect of {process}."


def fit_sentence(fit: Fitted) -> str:
    """Say how much the model explains, and how large the noise is."""
    model, noise = fit.model, figures(fit.model.noise[0], 3)
    if isinstance(model, Counts):
        return f"The model explains {model.r2:.0%} of the deviance."
    if model.errors == "none" or not np.isfinite(model.noise[0]):
        return ""
    if isinstance(model, SplitPlot):
        places = zip(("within whole plots", "between them"), np.sqrt(model.variances), strict=True)
        noise = listed(f"{figures(sd, 3)} {where}" for where, sd in places if np.isfinite(sd))
    text = f"The noise has a standard deviation of {noise}."
    if isinstance(model, SplitPlot) or model.errors == "lenth":
        return text
    left_out = f", or {number(model.r2_predicted)} for runs left out"
    return f"{text} R² is {number(model.r2)}{left_out if np.isfinite(model.r2_predicted) else ''}."


def unsettled(analysis: Analysis, fit: Fitted) -> bool:
    """Tell whether the sign of the curvature is uncertain on some canonical axis."""
    return any(c.low * c.high <= 0 for c in analysis.axes[fit.name].shape.curvatures)


def shape_sentence(analysis: Analysis, fit: Fitted) -> str:
    """Say whether the surface has a maximum, a minimum or a saddle, and where."""
    if (axes := analysis.axes.get(fit.name)) is None:
        return ""
    point, kind = axes.stationary, axes.shape.kind()
    if point is None or kind not in ("maximum", "minimum", "saddle"):
        return "The fitted surface is straight along one axis, and has no single stationary point."
    text = "The fitted surface"
    if straight := listed(analysis.factors[i].name for i in axes.straight):
        text += f" is straight along {straight}. In the other factors it"
    # Rounding one factor to its step would change the best settings of the others.
    unrounded = [replace(factor, integer=False, step=None) for factor in analysis.factors]
    curved = {i for term in fit.model.terms for i in term} - set(axes.straight)
    where = "outside the runs, where the model says little"
    if not analysis.outside(point[None], [fit])[0]:
        value = predicted(fit.predict(point[None])[0])[0]
        where = f"of {value} at {settings(unrounded, point, curved)}"
    doubt = " The sign of a curvature is uncertain, so the true shape may differ."
    return f"{text} has a {kind} {where}.{doubt * unsettled(analysis, fit)}"


def goal_in_words(fit: Fitted) -> str:
    if (goal := fit.response.goal) is None:
        return ""
    text = (
        goal.direction.replace("ize", "ise")
        if goal.target is None
        else f"target {level(goal.target)}"
    )
    limits = f", limits {level(goal.low)} and {level(goal.high)}"
    return text if fit.response.open_limits else text + limits


def optimum(analysis: Analysis, *, intervals: bool) -> Iterator[str]:
    """Yield sentences on the best settings, the prediction there, and equally good categories."""
    if (best := analysis.optimum) is None:
        return
    terms = [effect.term for fit in analysis.aims for effect in significant(fit) + ranked(fit)]
    leading = list(dict.fromkeys([*analysis.coding.involved(terms), *analysis.coding.tied]))
    where = settings(analysis.factors, best.coded, set(leading[:_MOST_SETTINGS]))
    if (rest := len(leading) - _MOST_SETTINGS) > 0:
        where += f" (predictions.csv has {rest} more)"
    yield f"The {'best settings are' if best.desirability else 'nearest to the goals is'} {where}."
    outcomes = []
    for fit in analysis.aims:
        mean, of_mean, one_run = predicted(analysis.predict(fit, best.coded))
        text, run = f"{fit.name} {mean}", " for one run"
        if fit.model.coding.block:
            text += " on average over the blocks" * intervals
            run += " in any of them" if fit.response.counted else " in an average block"
        ends, run = (of_mean, "") if fit.response.trials else (one_run, run)
        outcomes.append(text + f" (95% interval{run}: {ends})" * (intervals and ends != BLANK))
    yield f"The prediction there is {listed(outcomes)}."
    for i, others in analysis.as_good.items():
        names = " or ".join(analysis.factors[i].levels[j] for j in others[:8])
        names += " or others" * (len(others) > 8)
        yield f"At those settings, {analysis.factors[i].name} = {names} may be as good."
