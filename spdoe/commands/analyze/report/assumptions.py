"""What an analysis assumes, what spdoe chose to fit, and the limits of each kind of model."""

from collections.abc import Iterator

import numpy as np

from spdoe.analysis.counts import Counts
from spdoe.analysis.split_plot import BETWEEN, SplitPlot
from spdoe.commands.analyze.analysis import Analysis
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report import findings
from spdoe.experiments.study import Choice
from spdoe.inputs.document import as_yaml
from spdoe.report.checks import Caveat
from spdoe.report.words import count, figures, is_p, listed, rows_named

#: With fewer events per coefficient than this, the large-sample tests are unreliable.
_MIN_EVENTS_PER_COEFFICIENT = 5


def independence(analysis: Analysis) -> str:
    if analysis.experiment.plots:
        return (
            "A whole plot is a batch of runs that share one setting of the hard-to-change "
            "factors. The analysis allows for the variation between these batches."
        )
    return (
        "The analysis assumes that the runs are independent, and that every factor was set again "
        "for each run."
    )


def choices(analysis: Analysis) -> list[Choice]:
    """Return a line for each thing that is fitted although the plan file does not ask for it."""
    return [*analysis.experiment.choices, *_mixture(analysis), *_optimism(analysis)]


def _mixture(analysis: Analysis) -> Iterator[Choice]:
    if analysis.space and (mixture := analysis.space.mixture) and not mixture.declared:
        names = [analysis.factors[i].name for i in mixture.components]
        total = int(mixture.total) if mixture.total.is_integer() else mixture.total
        key = f"mixture: {{components: {as_yaml({'x': names})[3:].strip()}, total: {total}}}"
        yield Choice(
            "mixture",
            f"{listed(names)} sum to {total:g} in every run, so they are analysed as a mixture. To "
            f"state that, or another total, add “{' '.join(key.split())}”.",
        )


def _optimism(analysis: Analysis) -> Iterator[Choice]:
    for fit in analysis.aims if (best := analysis.optimum) else ():
        assert best is not None
        raw, fair = fit.predict(best.coded[None])[0], analysis.predict(fit, best.coded)
        if not np.isclose(raw[0], fair[0], rtol=1e-9, atol=0):
            yield Choice(
                "optimism",
                f"The model gives {fit.name} {findings.predicted(raw)[0]} at the best settings, "
                "but their choice takes advantage of noise, so the prediction is corrected to "
                f"{findings.predicted(fair)[0]}. “optimism: ignore” under analysis keeps the "
                "model's value.",
            )


def of_counts(fit: Fitted, analysis: Analysis) -> Iterator[Caveat]:
    if not isinstance(model := fit.model, Counts):
        return
    family = "binomial" if model.trials is not None else "Poisson"
    if model.separated.any():
        rows = [fit.rows[i] for i in np.flatnonzero(model.separated)]
        ends = "only failures or only successes" if model.trials is not None else "no events"
        yield Caveat(
            "separation",
            f"The model of {fit.name} has separation, so the size of some effects is unknown.",
            f"It can match {rows_named(rows)} exactly, which have {ends}, and the "
            "maximum-likelihood coefficients are then infinite. Firth's finite ones are given, "
            "with intervals that "
            "can be far too wide. "
            "The tests are approximate. Fit fewer terms, or add runs.",
        )
    if model.overdispersed and (pearson := model.pearson):
        remark = "Tests and intervals are widened to allow for it."
        if not model.quasi:
            remark = "“dispersion: fixed” ignores that, so tests and intervals are too confident."
        yield Caveat(
            "overdispersion",
            f"{fit.name} is overdispersed. {remark}",
            f"Its variance about the model is {figures(pearson.ms, 2)} times that of a {family} "
            f"count ({is_p(pearson.p)}). A missing term would look the same.",
        )
    totals = model.y.sum()
    if model.trials is not None:
        totals = min(model.y @ model.trials, (1 - model.y) @ model.trials)
    if totals < _MIN_EVENTS_PER_COEFFICIENT * model.fit.rank:
        what = "events" if model.trials is None else "cases of the rarer outcome"
        yield Caveat(
            "few-events",
            f"The tests of {fit.name} are rough.",
            f"They hold for large counts, and there are {totals:.0f} {what} for "
            f"{count(model.fit.rank, 'coefficient')}.",
        )


def of_whole_plots(fit: Fitted, analysis: Analysis) -> Iterator[Caveat]:
    if not isinstance(model := fit.model, SplitPlot):
        return
    for name, source in model.sources.items():
        df, error = model.error_lines[f"{name} error"].df, f"{name.lower()} error of {fit.name}"
        whole = name == BETWEEN
        terms = [t for t in model.terms if model.plan.in_whole_plots(t) == whole]
        names = listed(map(model.coding.spell, terms), 5) or "the mean"
        more = "whole plots" if whole else "runs in each whole plot"
        if source == "none":
            text = f"So there is no test of {names}. Fit fewer terms, or add {more}."
            yield Caveat("no-errors", f"Nothing measures the {error}.", text)
        elif source == "lenth":
            text = (
                "Lenth's method is used instead, and holds only if most of those effects are zero."
            )
            yield Caveat("lenth", f"No run is left to measure the {error}.", text)
        elif df < 4:
            text = (
                f"Its estimate has only {count(df, 'degree')} of freedom, so a large effect of "
                f"{names} can be missed. More {more} would help."
            )
            yield Caveat("few-residuals", f"The {error} is barely measured.", text)
    if model.by_reml and not model.ratio:
        yield Caveat(
            "zero-variance",
            f"The variance of {fit.name} between whole plots is estimated as 0.",
            "With few whole plots that happens often, even if the true variance is not 0. Each "
            "test and interval is therefore the more cautious of two: that with the two errors "
            "pooled, and that with them kept apart.",
        )
