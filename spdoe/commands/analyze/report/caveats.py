"""The caveats of an analysed experiment."""

from collections.abc import Iterator

import numpy as np

from spdoe.analysis.inference import LEVEL
from spdoe.analysis.regression import Regression
from spdoe.analysis.selection import ALIASED
from spdoe.commands.analyze.analysis import Analysis, trial_points
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report import findings
from spdoe.commands.analyze.report.assumptions import of_counts, of_whole_plots
from spdoe.commands.analyze.report.findings import as_key
from spdoe.commands.analyze.report.optimum import optimum_caveats
from spdoe.design.terms import is_square
from spdoe.experiments.plan_file import INFLATED
from spdoe.experiments.spec import TRANSFORMS
from spdoe.report.checks import Caveat
from spdoe.report.words import count, figures, is_p, level, listed, number, rows_named

#: The model search is reported if models with a second-order term have at least this posterior
#: probability.
_MIN_POSTERIOR = 0.8


def caveats(analysis: Analysis) -> list[Caveat]:
    collected = [Caveat("data", "Check the sheet.", text) for text in analysis.experiment.warnings]
    collected += _confirmations(analysis)
    for check in (
        of_counts,
        of_whole_plots,
        _errors,
        _inflation,
        _aliases,
        _search,
        _misfit,
        _unusual_runs,
        _transformation,
        _gaps,
    ):
        collected += (caveat for fit in analysis.fits for caveat in check(fit, analysis))
    if analysis.experiment.reduce and any(f.model is not f.whole for f in analysis.fits):
        text = (
            "The same runs chose the terms and test them, so the p values are too small and the "
            "intervals too narrow."
        )
        collected.append(Caveat("reduced", "The model was reduced.", text))
    return [*collected, *optimum_caveats(analysis)]


def _errors(fit: Fitted, analysis: Analysis) -> Iterator[Caveat]:
    model = fit.model
    if type(model) is not Regression:
        return
    if model.errors == "none":
        cause = (
            "It fits every run exactly, as measured data seldom do."
            if model.residual.df
            else "It has a coefficient for every run. Fit fewer terms, or add runs."
        )
        yield Caveat("no-errors", f"The model of {fit.name} has no tests or intervals.", cause)
    elif model.errors == "lenth":
        text = "Lenth's method is used instead, and holds only if most effects are zero."
        yield Caveat("lenth", f"No run is left to measure the noise of {fit.name}.", text)
    elif model.residual.df < 3:
        text = (
            f"Its estimate has only {count(model.residual.df, 'degree')} of freedom, so the tests "
            "can miss large effects."
        )
        yield Caveat("few-residuals", f"The noise of {fit.name} is barely measured.", text)


def _inflation(fit: Fitted, analysis: Analysis) -> Iterator[Caveat]:
    model = fit.model
    inflated = {t: v for t, v in model.plan.vif.items() if v > INFLATED}
    if inflated and not model.coding.components:
        yield Caveat(
            "inflation",
            f"Terms in the model of {fit.name} are hard to tell apart.",
            f"The variance inflation of {listed(map(model.coding.spell, inflated), 4)} is up to "
            f"{figures(max(inflated.values()), 2)}.",
        )


def _aliases(fit: Fitted, analysis: Analysis) -> Iterator[Caveat]:
    coding, name = fit.model.coding, fit.model.coding.spell_column
    effects = findings.significant(fit) if fit.model.errors != "none" else findings.ranked(fit)[:3]
    parts = coding.split([effect.term for effect in effects])
    active = {term[0] for term in parts if len(term) == 1}
    aliases = {t: [o for o, w in fit.aliases[t].items() if abs(w) > ALIASED] for t in parts}
    # The likeliest rival is the one with most active factors.
    chains = [
        f"{name(t)} from "
        f"{listed(map(name, sorted(others, key=lambda o: -len(active & set(o)))), 3)}"
        for t, others in aliases.items()
        if others
    ]
    if chains:
        yield Caveat(
            "aliased",
            f"Effects on {fit.name} may belong to other terms.",
            f"The runs cannot tell {'; '.join(chains[:3])}"
            + (f"; the same holds for {len(chains) - 3} more" if len(chains) > 3 else "")
            + ". More runs would separate them; the key augment plans such runs.",
        )


def _search(fit: Fitted, analysis: Analysis) -> Iterator[Caveat]:
    model, search = fit.model, fit.search
    mains = model.coding.split([term for term in model.terms if len(term) == 1])
    weights = [abs(w) for term in mains for w in fit.aliases[term].values() if abs(w) < ALIASED]
    lead = ""
    if search and search.second_order >= _MIN_POSTERIOR:
        terms, _ = search.models[0]
        if any(len(term) > 1 and term not in model.terms for term in terms):
            lead = f"A search of small models prefers “{as_key(fit, terms)}”, with R² "
            lead += (
                f"{number(model.with_terms(terms).r2, 2)}. Test that with new runs before you "
                "rely on it."
            )
    may_be_aliased = search or len(model.y) < model.coding.size(model.coding.named("interactions"))
    if may_be_aliased and max(weights, default=0) >= 0.1:
        yield Caveat(
            "partly-aliased",
            f"Interactions could distort the main effects on {fit.name}.",
            f"Each main effect includes up to {max(weights):.2f} of omitted terms, which also "
            "inflate the "
            "noise. "
            + (lead or ("A search of small models suggests no other model." if search else "")),
        )
    elif lead:
        yield Caveat("search", f"The model of {fit.name} may lack second-order terms.", lead)


def _misfit(fit: Fitted, analysis: Analysis) -> Iterator[Caveat]:
    model, lack, curvature = fit.model, fit.lack_of_fit, fit.curvature
    if fit.omitted:
        terms = listed(map(model.coding.spell, fit.omitted), 5)
        text = f"{terms}, or an alias, stands out among the terms left out. Add it to the model."
        if not (curvature and is_square(fit.omitted[0])):
            yield Caveat("omitted", f"The model of {fit.name} lacks a term.", text)
    if curvature and curvature.test.p < LEVEL:
        lead = f"{fit.name} curves, and the runs cannot tell in which factor."
        text = (
            "That gap has a term of its own, so the tests hold. But predictions are only safe at "
            "the corners and the centre."
        )
        if not model.coding.curvature:
            lead = f"{fit.name} curves, and the model does not."
            text = (
                "That gap inflates the noise and can hide effects, unless you add Curvature to the "
                "listed model. Do not trust the predictions, path or optimum."
            )
        yield Caveat(
            "curvature",
            lead,
            f"At the centre, {fit.response.fitted_name} lies {figures(abs(curvature.gap), 3)} "
            f"{'above' if curvature.gap > 0 else 'below'} the plane of the other runs "
            f"({is_p(curvature.test.p)}). {text} Add axial runs with augment, and fit a quadratic.",
        )
    explained = curvature and curvature.test.p < LEVEL and not model.coding.curvature
    if lack and lack.p < LEVEL and not explained:
        text = (
            "Its residuals are larger than the differences between repeated runs "
            f"({is_p(lack.p)}), so predictions are "
            f"unsafe."
        )
        yield Caveat("lack-of-fit", f"The model of {fit.name} does not fit.", text)
    elif lack and not fit.pure_error.ss and lack.ss:
        text = "Lack of fit cannot be tested. If they are copies and not new runs, delete them."
        yield Caveat("copies", f"Repeated runs have the very same {fit.name}.", text)
    if (
        model.terms
        and model.errors == "residuals"
        and model.r2_predicted < min(model.r2 - 0.3, 0.5)
    ):
        advice = " Try reduce: true." if 0 < len(fit.reduced.terms) < len(model.terms) else ""
        text = (
            f"R² falls from {number(model.r2, 2)} to {number(model.r2_predicted, 2)} for runs "
            f"left out.{advice}"
        )
        yield Caveat("overfit", f"The model of {fit.name} predicts poorly.", text)


def _unusual_runs(fit: Fitted, analysis: Analysis) -> Iterator[Caveat]:
    influence = fit.influence
    if (influence.p < LEVEL).any():
        worst = int(np.nanargmin(influence.p))
        tied = np.flatnonzero(
            np.isclose(np.abs(influence.studentized), abs(influence.studentized[worst]))
        )
        yield Caveat(
            "outlier",
            f"Row {' or '.join(str(fit.rows[i]) for i in tied[:3])} is an outlier in {fit.name}.",
            f"Row {fit.rows[worst]} has {level(fit.observed[worst].item())}, farther from the "
            f"other runs' model than chance allows among {len(fit.rows):,} "
            f"({is_p(influence.p[worst])}). It is kept: check its record.",
        )
    alone = [fit.rows[i] for i in np.flatnonzero(fit.model.leverage > 1 - 1e-9)]
    if alone and fit.model.errors == "residuals" and fit.model.residual.df:
        text = (
            "A wrong result there would change a coefficient and leave no trace in the residuals."
        )
        yield Caveat(
            "leverage",
            f"The model of {fit.name} fits {rows_named(alone)} exactly, whatever the result.",
            text,
        )


def transform_key(power: float) -> str:
    return f"transform: {next((k for k, v in TRANSFORMS.items() if v == power), f'{power:g}')}"


def _transformation(fit: Fitted, analysis: Analysis) -> Iterator[Caveat]:
    box = fit.box_cox
    if box and box.advice is not None and not box.low <= fit.response.power <= box.high:
        yield Caveat(
            "box-cox",
            f"{fit.name} fits better on another scale.",
            f"Box and Cox's power is {number(box.best, 2)} (95% interval {number(box.low, 2)} to "
            f"{number(box.high, 2)}). Try “{transform_key(box.advice)}” for this response.",
        )


def _gaps(fit: Fitted, analysis: Analysis) -> Iterator[Caveat]:
    sheet, coding = analysis.experiment.sheet, fit.model.coding
    if missing := [
        row for row, y in zip(sheet.rows, sheet.responses[fit.name], strict=True) if y is None
    ]:
        yield Caveat(
            "missing",
            f"{fit.name} is missing in {count(len(missing), 'run')}.",
            f"Row{'s' if len(missing) > 1 else ''} {listed(missing)} of the sheet "
            f"{'are' if len(missing) > 1 else 'is'} left out. That biases the analysis if a "
            "result is missing because it would have been extreme.",
        )
    if fit.response.model in ("interactions", "quadratic"):
        lost = [t for t in coding.named(fit.response.model) if t not in fit.whole.terms]
        if lost:
            text = (
                f"The runs cannot estimate {listed(map(coding.spell, lost), 5)} apart from the "
                f"rest."
            )
            yield Caveat("dropped", f"The model of {fit.name} has fewer terms than stated.", text)


def _confirmations(analysis: Analysis) -> Iterator[Caveat]:
    for n, (trial, point) in enumerate(trial_points(analysis), 1):
        for fit in analysis.fits:
            row, seen = analysis.predict(fit, point), trial.seen.get(fit.name)
            if (side := findings.verdict(seen, row)) in ("below", "above"):
                text = f"{level(seen)} is {side} its interval, {findings.predicted(row)[2]}."
                yield Caveat("unconfirmed", f"Confirmation run {n} misses on {fit.name}.", text)
