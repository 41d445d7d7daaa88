"""The caveats of an analysed experiment."""

from collections.abc import Callable, Iterator

import numpy as np

from spdoe.analysis.counts import Counts
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.regression import Regression
from spdoe.analysis.split_plot import BETWEEN, SplitPlot
from spdoe.commands.analyze.analysis import Analysis, trial_points
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report import findings
from spdoe.design.terms import is_square
from spdoe.experiments.spec import TRANSFORMS
from spdoe.experiments.words import full_aliases, inflation, partial_aliases
from spdoe.report.checks import Caveat, Check
from spdoe.report.words import count, figures, is_p, level, listed, number, rows_named

#: The model search is reported if models with a second-order term are at least this probable.
_MIN_POSTERIOR = 0.8
#: With fewer events per coefficient than this, the large-sample tests are unreliable.
_MIN_EVENTS = 5


def _each(check: Callable[[Fitted], Iterator[Caveat]]) -> Check[Analysis]:
    """Apply a check of one response to them all."""
    return lambda analysis: (caveat for fit in analysis.fits for caveat in check(fit))


def _sheet(analysis: Analysis) -> Iterator[Caveat]:
    yield from (Caveat("data", "Check the sheet.", text) for text in analysis.experiment.warnings)
    for n, (trial, point) in enumerate(trial_points(analysis), 1):
        for fit in analysis.fits:
            row, seen = analysis.predict(fit, point), trial.seen.get(fit.name)
            if (side := findings.verdict(seen, row)) in ("below", "above"):
                text = f"{level(seen)} is {side} its interval, {findings.predicted(row)[2]}."
                yield Caveat("unconfirmed", f"Confirmation run {n} misses on {fit.name}.", text)


def _counts(fit: Fitted) -> Iterator[Caveat]:
    if not isinstance(model := fit.model, Counts):
        return
    if rows := [fit.rows[i] for i in np.flatnonzero(model.separated)]:
        yield Caveat(
            "separation",
            f"The model of {fit.name} has separation, so the size of some effects is unknown.",
            f"It matches {rows_named(rows)} only with infinite coefficients. Firth's are given "
            "instead, with approximate tests and wide intervals. Fit fewer terms, or add runs.",
        )
    if model.overdispersed and (pearson := model.pearson):
        effect = "widened" if model.quasi else "too confident with “dispersion: fixed”"
        yield Caveat(
            "overdispersion",
            f"{fit.name} is overdispersed. Tests and intervals are {effect}.",
            f"Its variance is {figures(pearson.ms, 2)} times what the model implies "
            f"({is_p(pearson.p)}). A missing term would look the same.",
        )
    y, trials = model.y, model.trials
    events = y.sum() if trials is None else min(y @ trials, (1 - y) @ trials)
    if events < _MIN_EVENTS * model.fit.rank:
        what = "events" if trials is None else "cases of the rarer outcome"
        text = f"There are only {events:.0f} {what} for {count(model.fit.rank, 'coefficient')}."
        yield Caveat("few-events", f"The tests of {fit.name} are rough.", text)


def _noise(fit: Fitted) -> Iterator[Caveat]:
    """Warn of each error term that is measured poorly or not at all."""
    model = fit.model
    if type(model) is Regression:
        df = model.residual.df
        yield from _error(f"noise of {fit.name}", model.errors, df, 3, "any term", "runs")
    if not isinstance(model, SplitPlot):
        return
    for name, source in model.sources.items():
        terms = [t for t in model.terms if model.plan.in_whole_plots(t) == (name == BETWEEN)]
        names = listed(map(model.coding.spell, terms), 5) or "the mean"
        more = "whole plots" if name == BETWEEN else "runs in each whole plot"
        df = model.error_lines[f"{name} error"].df
        yield from _error(f"{name.lower()} error of {fit.name}", source, df, 4, names, more)
    if model.by_reml and not model.ratio:
        lead = f"The variance of {fit.name} between whole plots is estimated as 0."
        text = "It may not be, so each test is the more cautious of those with and without it."
        yield Caveat("zero-variance", lead, text)


def _error(name: str, source: str, df: int, enough: int, terms: str, more: str) -> Iterator[Caveat]:
    if source == "none":
        cause = (
            "The model fits exactly, as measured data seldom do."
            if df
            else f"Fit fewer terms, or add {more}."
        )
        yield Caveat(
            "no-errors", f"Nothing measures the {name}.", f"So there is no test of {terms}. {cause}"
        )
    elif source == "lenth":
        text = "Lenth's method is used instead, and holds only if most effects are zero."
        yield Caveat("lenth", f"No run is left to measure the {name}.", text)
    elif df < enough:
        text = f"With {count(df, 'degree')} of freedom, a large effect of {terms} can be missed."
        yield Caveat("few-residuals", f"The {name} is barely measured.", f"{text} Add {more}.")


def _aliases(fit: Fitted) -> Iterator[Caveat]:
    model, coding, search = fit.model, fit.model.coding, fit.search
    yield from inflation(coding, model.plan.vif, f"Terms in the model of {fit.name}")
    found = findings.significant(fit) if model.errors != "none" else findings.ranked(fit)[:3]
    lead = f"Effects on {fit.name} may belong to other terms."
    yield from full_aliases(coding, fit.aliases, [effect.term for effect in found], lead)
    advice = ""
    if search and search.second_order >= _MIN_POSTERIOR:
        terms, _ = search.models[0]
        if any(len(term) > 1 and term not in model.terms for term in terms):
            advice = f"A search prefers {findings.as_key(fit, terms)}. Test that with new runs."
    subject = f"the main effects on {fit.name}"
    partly = list(partial_aliases(coding, fit.aliases, model.terms, subject, advice))
    if partly and (search or len(model.y) < coding.size(coding.named("interactions"))):
        yield from partly
    elif advice:
        yield Caveat("search", f"The model of {fit.name} may lack second-order terms.", advice)


def _misfit(fit: Fitted) -> Iterator[Caveat]:
    model, lack, bend, its = fit.model, fit.lack_of_fit, fit.curvature, f"The model of {fit.name}"
    if fit.omitted and not (bend and is_square(fit.omitted[0])):
        text = (
            f"{listed(map(model.coding.spell, fit.omitted), 5)}, or an alias, stands out. Add it."
        )
        yield Caveat("omitted", f"{its} lacks a term.", text)
    if bend and bend.test.p < LEVEL:
        effect = "The tests hold, but predictions are only safe at the corners and the centre."
        if not model.coding.curvature:
            effect = "Predictions are unsafe. For sound tests, add Curvature to the listed model."
        # The tables test the same gap against all residuals, and so have another p.
        is_pure = fit.pure_error.df and type(model) is Regression
        against = " against repeated runs" if is_pure else ""
        yield Caveat(
            "curvature",
            f"{fit.name} curves, and the runs cannot tell in which factor.",
            f"At the centre, {fit.response.fitted_name} lies {figures(abs(bend.gap), 3)} "
            f"{'above' if bend.gap > 0 else 'below'} the plane of the other runs "
            f"({is_p(bend.test.p)}{against}). {effect} Add axial runs with “augment”, and fit a "
            "quadratic.",
        )
    explained = bend and bend.test.p < LEVEL and not model.coding.curvature
    if lack and lack.p < LEVEL and not explained:
        text = f"It misses by more than repeated runs differ ({is_p(lack.p)})."
        yield Caveat("lack-of-fit", f"{its} does not fit, so predictions are unsafe.", text)
    elif lack and not fit.pure_error.ss and lack.ss:
        text = "Lack of fit cannot be tested. If they are copies and not new runs, delete them."
        yield Caveat("copies", f"Repeated runs have the very same {fit.name}.", text)
    r2, left_out = model.r2, model.r2_predicted
    if model.terms and model.errors == "residuals" and left_out < min(r2 - 0.3, 0.5):
        advice = " Try reduce: true." if 0 < len(fit.reduced.terms) < len(model.terms) else ""
        text = f"R² falls from {number(r2, 2)} to {number(left_out, 2)} for runs left out.{advice}"
        yield Caveat("overfit", f"{its} predicts poorly.", text)


def _unusual_runs(fit: Fitted) -> Iterator[Caveat]:
    p, sizes = fit.influence.p, np.abs(fit.influence.studentized)
    if (p < LEVEL).any():
        worst = int(np.nanargmin(p))
        tied = np.flatnonzero(np.isclose(sizes, sizes[worst]))
        yield Caveat(
            "outlier",
            f"Row {' or '.join(str(fit.rows[i]) for i in tied[:3])} is an outlier in {fit.name}.",
            f"Row {fit.rows[worst]} has {level(fit.observed[worst].item())}, too far from the "
            f"model for chance ({is_p(p[worst])}). It is kept: check its record.",
        )
    alone = [fit.rows[i] for i in np.flatnonzero(fit.model.leverage > 1 - 1e-9)]
    if alone and fit.model.errors == "residuals" and fit.model.residual.df:
        lead = f"The model of {fit.name} fits {rows_named(alone)} exactly, whatever the result."
        yield Caveat("leverage", lead, "A wrong result there would leave no trace.")


def _scale(fit: Fitted) -> Iterator[Caveat]:
    box = fit.box_cox
    if box and box.advice is not None and not box.low <= fit.response.power <= box.high:
        name = next((k for k, v in TRANSFORMS.items() if v == box.advice), f"{box.advice:g}")
        text = f"Box and Cox's method suggests “transform: {name}” for this response."
        yield Caveat("box-cox", f"{fit.name} fits better on another scale.", text)


def _left_out(analysis: Analysis) -> Iterator[Caveat]:
    """Warn of missing results, and of the terms that were not fitted."""
    for fit in analysis.fits:
        coding, stated = fit.model.coding, fit.response.model
        if rows := sorted(set(analysis.experiment.sheet.rows) - set(fit.rows)):
            text = f"Leaving out {rows_named(rows)} biases the fit if the result would be extreme."
            yield Caveat("missing", f"{fit.name} is missing in {count(len(rows), 'run')}.", text)
        wanted = coding.named(stated) if stated in ("interactions", "quadratic") else []
        if lost := listed((coding.spell(t) for t in wanted if t not in fit.whole.terms), 5):
            text = f"The runs cannot estimate {lost} apart from the rest."
            yield Caveat("dropped", f"The model of {fit.name} has fewer terms than stated.", text)
    if analysis.reduced:
        text = "The same runs chose and test its terms, so p values and intervals are too small."
        yield Caveat("reduced", "The model was reduced.", text)


def _extrapolation(analysis: Analysis) -> Iterator[Caveat]:
    best, run = analysis.optimum, analysis.best_run
    if not best or not analysis.outside(best.coded[None], analysis.aims)[0]:
        return
    text = "Confirm them with a new run."
    if run is not None:
        if (np.delete(np.abs(run - best.coded), best.idle) < 1e-6).all():
            return
        each = (f"{f.name} {findings.predicted(f.predict(run[None])[0])[0]}" for f in analysis.aims)
        where = findings.settings(analysis.factors, run)
        text += f" The best of the settings that were run is {where}, predicting {listed(each)}."
    yield Caveat("extrapolated", "The best settings are an extrapolation beyond the runs.", text)


def _goals(analysis: Analysis) -> Iterator[Caveat]:
    if (best := analysis.optimum) is None:
        return
    if not best.desirability:
        text = "The settings given are those whose worst response falls least short."
        yield Caveat("unmet", "No settings in the region meet all the limits.", text)
    elif best.desirability > 1 - 1e-6 and all(goal.capped for goal in analysis.goals):
        text = "Others may too. These are the nearest to the centre that the search found."
        yield Caveat("met", "These settings meet every goal in full.", text)
    elif best.on_edge:
        how = (
            "if the bounds can be moved"
            if analysis.space
            else "and path.csv suggests where to try, one step at a time"
        )
        lead = "The best settings are on the edge of the region that was studied."
        yield Caveat("edge", lead, f"Better ones may lie beyond, {how}.")
    names = listed(fit.name for fit in analysis.aims if fit.response.open_limits)
    if names and len(analysis.aims) > 1:
        text = f"For {names} they come from the range of the results. State low and high."
        yield Caveat("open-limits", "The trade-off rests on limits that you did not set.", text)


def _predictions(analysis: Analysis) -> Iterator[Caveat]:
    if (best := analysis.optimum) is None:
        return
    for fit, goal in zip(analysis.aims, analysis.goals, strict=True):
        model, row = fit.model, fit.predict(best.coded[None])[0]
        if np.isinf(row).any() or (fit.response.power not in (0, 1) and row[0] == 0):
            lead = f"The prediction of {fit.name} at the best settings is unsound."
            yield Caveat("transform", lead, "No result transforms to it. Try transform: log.")
        if (
            len(analysis.aims) == 1
            and goal.target is not None
            and goal.desirability(row[0]) < 0.999
        ):
            text = f"The nearest prediction in the region is {findings.predicted(row)[0]}."
            yield Caveat("target", f"The target of {fit.name} is not reached.", text)
        at_centre = model.coding.curvature and not best.coded[analysis.covered.numeric].any()
        found = any(model.tests[term].p < LEVEL for term in model.terms)
        if model.errors != "none" and not (at_centre or found):
            text = f"No term is significant for {fit.name}, so other settings may do as well."
            yield Caveat("optimum-noise", "The best settings rest on noise.", text)


CHECKS: tuple[Check[Analysis], ...] = (
    _sheet,
    *map(_each, (_counts, _noise, _aliases, _misfit, _unusual_runs, _scale)),
    _left_out,
    _extrapolation,
    _goals,
    _predictions,
)
