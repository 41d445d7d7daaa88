"""The tables of an analysis."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.blends import without_intercept
from spdoe.analysis.counts import Counts
from spdoe.analysis.inference import Estimate, holm
from spdoe.analysis.regression import Regression, Source
from spdoe.analysis.shape import in_natural_units
from spdoe.commands.analyze.analysis import Analysis
from spdoe.commands.analyze.fitted import Fitted
from spdoe.design.factors import Plan
from spdoe.design.terms import Term, spell
from spdoe.experiments.study import Trial

PREDICTED = ("predicted", "ci_low", "ci_high", "pi_low", "pi_high")


def coefficients(analysis: Analysis) -> pd.DataFrame:
    rows = []
    for fit in analysis.fits:
        model, name = fit.model, fit.model.coding.spell_column
        extra = model.coding.split(model.coding.block_terms)
        tested = [term for term in fit.coefficients if term and term not in extra]
        adjusted = dict(
            zip(tested, holm(np.array([fit.coefficients[t].p for t in tested])), strict=True)
        )
        inflation = {} if model.coding.components else _inflation(model)
        for term, e in fit.coefficients.items():
            mixed = fit.aliases.get(term, {})
            rows.append(
                {
                    "response": fit.name,
                    "term": name(term),
                    "coefficient": e.value,
                    "se": e.se,
                    "t": e.value / e.se if e.se else np.nan,
                    "p": e.p,
                    "ci_low": e.low,
                    "ci_high": e.high,
                    "p_adjusted": adjusted.get(term, np.nan),
                    "df": e.df,
                    "vif": inflation.get(term, np.nan),
                    "errors": model.errors,
                    "scale": fit.response.fitted_name,
                    "aliases": "; ".join(f"{name(t)} ({w:+.3g})" for t, w in mixed.items()),
                }
            )
    return pd.DataFrame(rows)


def _inflation(model: Regression) -> dict[Term, float]:
    """Return each column's variance inflation factor, ignoring any whole-plot structure."""
    rows = model.plan.matrix
    factors = len(rows) * rows.var(axis=0) * np.diag(replace(model.plan, plots=None).covariance)
    return dict(zip(model.fit.terms, factors[1:].tolist(), strict=True))


def natural_terms(fit: Fitted) -> dict[str, float]:
    """Return the model's coefficients in natural units, by their terms."""
    coding, natural = fit.model.coding, in_natural_units(fit.model)
    labels = list(coding.column_labels)
    for factor, span in zip(coding.factors, coding.spans, strict=False):
        if factor.log:
            labels[span.start] = f"ln({labels[span.start]})"
    if coding.space and coding.space.mixture:
        folded = without_intercept(fit.model, natural, coding.space.mixture.total)
        return {spell(term, labels): estimate.value for term, estimate in folded.items()}
    names = ["Intercept", *(spell(term, labels) for term in natural.terms)]
    return dict(zip(names, natural.coefficients[:, 0].tolist(), strict=True))


def natural(analysis: Analysis) -> pd.DataFrame:
    rows = [
        (fit.name, term, value, fit.response.fitted_name)
        for fit in analysis.fits
        for term, value in natural_terms(fit).items()
    ]
    return pd.DataFrame(rows, columns=["response", "term", "coefficient", "scale"])


def sources(fit: Fitted) -> Iterator[tuple[str, int, Source]]:
    """Yield the rows of the ANOVA table, each with its name and its level of indentation."""
    model = fit.model
    if model.every_term and model.overall:
        yield "Model", 0, model.overall
    *upper, last = model.error_lines.items()
    whole = [term for term in model.tests if model.plan.in_whole_plots(term)]
    yield from ((model.coding.spell(term), 1, model.tests[term]) for term in whole)
    yield from ((name, 0, line) for name, line in upper)
    yield from (
        (model.coding.spell(t), 1, test) for t, test in model.tests.items() if t not in whole
    )
    yield last[0], 0, last[1]
    if fit.lack_of_fit:
        yield "Lack of fit", 1, fit.lack_of_fit
    if fit.curvature and not model.coding.curvature:
        yield "Curvature", 2 if fit.lack_of_fit else 1, fit.curvature.test
    if fit.pure_error.df:
        yield "Pure error", 1, fit.pure_error
    yield "Total", 0, model.total


def anova(analysis: Analysis) -> pd.DataFrame:
    """For a binomial or Poisson response, ``ss`` is a deviance."""
    rows = [
        (fit.name, name, line.df, line.ss, line.ms, line.f, line.p, line.error_df or np.nan,
         sequence.get(name, np.nan) if depth else np.nan)
        for fit, sequence in zip(analysis.fits, map(in_sequence, analysis.fits), strict=True)
        for name, depth, line in sources(fit)
    ]  # fmt: skip
    head = ["response", "source", "df", "ss", "ms", "F", "p", "error_df", "sequential_deviance"]
    table = pd.DataFrame(rows, columns=head)
    return table if any(fit.response.counted for fit in analysis.fits) else table[head[:-1]]


def in_sequence(fit: Fitted) -> dict[str, float]:
    """Return each term's sequential deviance by its name, for a model that has deviances."""
    deviances = fit.model.in_sequence if isinstance(fit.model, Counts) else {}
    return {fit.model.coding.spell(term): deviance for term, deviance in deviances.items()}


def means(analysis: Analysis) -> pd.DataFrame:
    """Return each category's adjusted mean in the response's units."""
    rows = [
        (
            fit.name,
            analysis.factors[factor_means.factor].name,
            level,
            *in_units(fit, e),
            e.se,
            e.df,
            fit.response.fitted_name,
        )
        for fit in analysis.fits
        for factor_means in analysis.means[fit.name]
        for level, e in zip(
            analysis.factors[factor_means.factor].levels, factor_means.means, strict=True
        )
    ]
    head = ["response", "factor", "level", "mean", "ci_low", "ci_high", "se", "df", "scale"]
    return pd.DataFrame(rows, columns=head)


def in_units(fit: Fitted, estimate: Estimate) -> list[float]:
    """Return a mean on the fitted scale, and its interval, in the response's units."""
    ends = np.array([estimate.value, estimate.low, estimate.high])
    return list(fit.response.original(fit.model.unlinked(ends)).tolist())


def contrasts(analysis: Analysis) -> pd.DataFrame:
    """Return Tukey's comparisons on the fitted scale."""
    rows = [
        (fit.name, factor.name, factor.levels[c.first], factor.levels[c.second], c.difference,
         c.difference - c.margin, c.difference + c.margin, c.p, fit.response.fitted_name)
        for fit in analysis.fits
        for factor_means in analysis.means[fit.name]
        for factor in [analysis.factors[factor_means.factor]]
        for c in factor_means.comparisons
    ]  # fmt: skip
    head = ["response", "factor", "first", "second", "difference", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=[*head, "p_adjusted", "scale"])


def residuals(analysis: Analysis) -> pd.DataFrame:
    return pd.concat(
        (
            pd.DataFrame(
                {
                    "response": fit.name,
                    "row": fit.rows,
                    "observed": fit.model.y,
                    "fitted": fit.model.fitted,
                    "residual": fit.model.residuals,
                    "studentized": fit.influence.studentized,
                    "leverage": fit.model.leverage,
                    "cook": fit.influence.cook,
                }
            )
            for fit in analysis.fits
        ),
        ignore_index=True,
    )


def predictions(
    analysis: Analysis, settings: Plan, fits: list[Fitted], *, flat: bool = False, **lead: Any
) -> pd.DataFrame:
    """Return a row per response and point; the factors' columns come last, named as they are."""
    coded = settings.coded()
    parts = [
        pd.DataFrame({**lead, "response": [fit.name] * len(coded)})
        .join(pd.DataFrame(fit.predict(coded, flat=flat), columns=PREDICTED))
        .assign(extrapolated=analysis.outside(coded, [fit]))
        for fit in fits
    ]
    table = pd.concat(parts, ignore_index=True)
    names = [f"{name} (factor)" if name in table else name for name in settings.names]
    return table.join(pd.DataFrame(list(settings.runs) * len(fits), columns=names))


def trial_points(analysis: Analysis) -> list[tuple[Trial, np.ndarray]]:
    """Return each confirmation run with its coded settings."""
    trials = analysis.experiment.trials
    return [(trial, Plan("", analysis.factors, (trial.settings,)).coded()[0]) for trial in trials]


def all_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    def runs_at(coded: np.ndarray) -> Plan:
        return Plan.from_coded("", analysis.factors, coded)

    best, trials = analysis.optimum, analysis.experiment.trials
    first = runs_at((best.coded if best else analysis.held)[None])
    points = replace(first, runs=(*first.runs, *(trial.settings for trial in trials)))
    names = ["optimum" if best else "centre", *(f"confirm {n + 1}" for n in range(len(trials)))]
    chosen = predictions(analysis, points, analysis.fits, point=names)
    chosen[list(PREDICTED)] = np.array(
        [analysis.predict(fit, point) for fit in analysis.fits for point in points.coded()]
    )
    steps = [
        predictions(analysis, runs_at(path.points), [fit], flat=True, radius=path.radii)
        for fit in analysis.fits
        if (path := analysis.paths.get(fit.name))
    ]
    empty = chosen.iloc[:0].set_axis(["radius", *chosen.columns[1:]], axis=1)
    return {
        "coefficients": coefficients(analysis),
        "natural": natural(analysis),
        "anova": anova(analysis),
        "residuals": residuals(analysis),
        "predictions": chosen,
        "path": pd.concat(steps, ignore_index=True) if steps else empty,
        "means": means(analysis),
        "contrasts": contrasts(analysis),
    }
