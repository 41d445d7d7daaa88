"""The tables of an analysis."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.inference import holm
from spdoe.analysis.regression import Source
from spdoe.analysis.shape import in_natural_units
from spdoe.design.factors import Plan
from spdoe.design.terms import spell
from spdoe.studies.experiments.result import Analysis, Fitted
from spdoe.studies.experiments.study import Trial

PREDICTED = ("predicted", "ci_low", "ci_high", "pi_low", "pi_high")


def coefficients(analysis: Analysis) -> pd.DataFrame:
    rows = []
    for fit in analysis.fits:
        model, name = fit.model, fit.model.coding.spell_column
        own = model.coding.split(model.terms)
        adjusted = dict(
            zip(own, holm(np.array([model.coefficients[t].p for t in own])), strict=True)
        )
        centred = len(model.y) * model.plan.matrix.var(axis=0) * np.diag(model.fit.covariance)
        for (term, e), vif in zip(model.coefficients.items(), centred, strict=True):
            mixed = fit.aliases.get(term, {})
            rows.append(
                {
                    "response": fit.name,
                    "term": name(term),
                    "coefficient": e.value,
                    "se": e.se,
                    "t": e.value / e.se,
                    "p": e.p,
                    "ci_low": e.low,
                    "ci_high": e.high,
                    "p_adjusted": adjusted.get(term, np.nan),
                    "df": e.df,
                    "vif": vif if term else np.nan,
                    "errors": model.errors,
                    "scale": fit.response.fitted_name,
                    "aliases": "; ".join(f"{name(t)} ({w:+.3g})" for t, w in mixed.items()),
                }
            )
    return pd.DataFrame(rows)


def natural_terms(fit: Fitted) -> dict[str, float]:
    """Return the model's coefficients in natural units, by their terms."""
    coding, natural = fit.model.coding, in_natural_units(fit.model)
    labels = list(coding.column_labels)
    for factor, span in zip(coding.factors, coding.spans, strict=False):
        if factor.log:
            labels[span.start] = f"ln({labels[span.start]})"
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
    """Yield the lines of the analysis of variance, each with its depth below a heading line."""
    model = fit.model
    sigma, df = model.noise
    explained = max(model.total.ss - model.residual.ss, 0.0)
    if model.every_term:
        error = (sigma**2, df) if model.errors == "residuals" else ()
        yield "Model", 0, Source(explained, model.fit.rank - 1, *error)
    for term, test in model.tests.items():
        yield model.coding.spell(term), 1, test
    yield "Residual", 0, model.residual
    if fit.lack_of_fit:
        yield "Lack of fit", 1, fit.lack_of_fit
    if fit.curvature:
        yield "Curvature", 1 + bool(fit.lack_of_fit), fit.curvature.test
    if fit.pure_error.df:
        yield "Pure error", 1, fit.pure_error
    yield "Total", 0, model.total


def anova(analysis: Analysis) -> pd.DataFrame:
    rows = [
        (fit.name, name, line.df, line.ss, line.ms, line.f, line.p)
        for fit in analysis.fits
        for name, _, line in sources(fit)
    ]
    return pd.DataFrame(rows, columns=["response", "source", "df", "ss", "ms", "F", "p"])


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
    analysis: Analysis, settings: Plan, fits: list[Fitted], **lead: Any
) -> pd.DataFrame:
    """Return a row per response and point; the factors' columns come last, named as they are."""
    coded = settings.coded()
    parts = [
        pd.DataFrame({**lead, "response": [fit.name] * len(coded)})
        .join(pd.DataFrame(fit.predict(coded), columns=PREDICTED))
        .assign(extrapolated=analysis.outside(coded))
        for fit in fits
    ]
    table = pd.concat(parts, ignore_index=True)
    names = [f"{name} (factor)" if name in table else name for name in settings.names]
    return table.join(pd.DataFrame(list(settings.runs) * len(fits), columns=names))


def trial_points(analysis: Analysis) -> list[tuple[Trial, np.ndarray]]:
    """Return each run to confirm with its coded settings."""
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
    steps = [
        predictions(analysis, runs_at(path.points), [fit], radius=path.radii)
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
    }
