"""An analysis, described for the methods section of a paper."""

from spdoe.analysis.counts import Counts
from spdoe.analysis.split_plot import SplitPlot
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report.summary import Summary
from spdoe.experiments.words import factors_sentence
from spdoe.report.sections import software
from spdoe.report.words import count, listed, model_name


def methods(summary: Summary) -> str:
    analysis, experiment = summary.analysis, summary.analysis.experiment
    sheet = experiment.sheet
    size = f"The experiment had {count(len(sheet.runs), 'run')}"
    if (blocks := len(set(experiment.sheet.blocks or ()))) > 1:
        size += f" in {blocks} blocks, which were fitted as fixed effects"
    if experiment.plots:
        hard = listed(analysis.factors[i].name for i in experiment.plots.hard)
        plots = len(set(experiment.plots.numbers(analysis.with_results)))
        size += (
            f". It was a split plot, with {hard} held constant within each of {plots:,} whole plots"
        )
    best = ""
    if analysis.optimum:
        aims = listed(fit.name for fit in analysis.aims)
        aim = f"best meet the goal for {aims}"
        if len(analysis.aims) > 1:
            aim = f"maximise the geometric mean of the desirabilities of {aims}"
        best = f"The best settings are those that {aim}, by the fitted models."
        if experiment.optimism != "ignore":
            best += (
                " The prediction there and its intervals allow for that choice, by a parametric "
                "bootstrap."
            )
    sentences = [
        factors_sentence(analysis.factors, [sheet.runs[i] for i in analysis.with_results]),
        f"{size}.",
        *(
            f"{count(lost, 'run')} of the sheet had no result for {fit.name}, and could not be "
            "used."
            for fit in analysis.fits
            if (lost := len(sheet.runs) - len(fit.used))
        ),
        *map(_model, analysis.fits),
        "The models were reduced by dropping terms that were not significant, and the p values "
        "do not allow for that."
        if any(fit.model is not fit.whole for fit in analysis.fits) and experiment.reduce
        else "",
        "Categories were compared by Tukey's test."
        if any(not f.numeric and len(f.levels) > 2 for f in analysis.factors)
        else "",
        "All intervals are at 95%.",
        best,
        software(None, []),
    ]
    return " ".join(filter(None, sentences))


def _model(fit: Fitted) -> str:
    model = fit.model
    terms = model_name(model.terms, model.coding.components)
    terms += " in Scheffé's form" if model.coding.components else ""
    terms += ", plus a linear drift in run order" if fit.response.drifts else ""
    if isinstance(model, Counts):
        family = (
            "binomial model with a logit link"
            if fit.response.trials
            else "Poisson model with a log link"
        )
        dispersed = ", allowing for overdispersion" if model.quasi else ""
        tests = ""
        if model.few_events and not model.quasi:
            tests = " A term had to pass both the likelihood-ratio test and the score test."
        return f"For {fit.name} we fitted a {family} and {terms}{dispersed}.{tests}"
    text = f"For {fit.response.fitted_name} we fitted a linear model with {terms}"
    if model.errors == "lenth":
        return f"{text}, and judged the effects by Lenth's method."
    if model.errors == "none":
        return f"{text}, which leaves no estimate of the error."
    if isinstance(model, SplitPlot):
        return (
            f"{text} and a random effect for each whole plot, by restricted maximum likelihood. "
            "The tests use Satterthwaite's degrees of freedom."
        )
    return f"{text} by least squares, and tested each term by an F test."
