"""An analysis's conclusions, computed once for the terminal, summary.json and the report."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from spdoe.analysis.counts import Counts
from spdoe.analysis.regression import Lenth, Source
from spdoe.analysis.split_plot import SplitPlot
from spdoe.commands.analyze.analysis import PREDICTED, Analysis, natural_terms, trial_points
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report import findings
from spdoe.commands.analyze.report.caveats import CHECKS
from spdoe.design.terms import is_square
from spdoe.experiments.study import Choice
from spdoe.experiments.words import factors_sentence, region_sentence, size_of_experiment
from spdoe.inputs.document import as_yaml
from spdoe.inputs.shell import command_line
from spdoe.report.checks import Caveat, run_checks
from spdoe.report.prose import prose
from spdoe.report.sections import software
from spdoe.report.summary import BaseSummary
from spdoe.report.words import listed


class Summary(BaseSummary):
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.experiment = analysis, analysis.experiment
        #: What is fitted although the plan file does not ask for it.
        self.choices = [*self.experiment.choices, *_choices(analysis)]
        #: The responses, those with a goal first.
        self.leading = sorted(analysis.fits, key=lambda fit: not fit.response.goal)

    @cached_property
    def caveats(self) -> list[Caveat]:
        return run_checks(self.analysis, CHECKS)

    @property
    def title(self) -> str:
        return self.experiment.title

    @property
    def command(self) -> str:
        files = self.experiment.path or "study.yaml", self.experiment.source or "results.csv"
        return command_line(["spdoe", "analyze", *files, *self.experiment.options])

    @property
    def size(self) -> str:
        plots = self.experiment.plots
        count = len(set(plots.numbers(self.analysis.with_results))) if plots else 0
        return size_of_experiment(self.analysis.runs, self.experiment.sheet.blocks, count)

    def own_lines(self) -> Iterator[str]:
        analysis, sheet = self.analysis, self.experiment.sheet
        if sheet.notes:
            yield f"Data: In {sheet.name}, {'; '.join(sheet.notes)}."
        yield from (f"Model: {choice.text}" for choice in self.choices)
        for fit in analysis.fits:
            parts = [*findings.effects(analysis, fit), findings.fit_sentence(fit)]
            if fit.model.errors == "none" or any(
                is_square(e.term) for e in findings.significant(fit)
            ):
                parts.append(findings.shape_sentence(analysis, fit))
            yield " ".join(filter(None, parts))
        if analysis.optimum:
            yield " ".join(findings.optimum(analysis, intervals=True))
        for n, run in enumerate(self._confirmations(), 1):
            verdicts = ((name, values["verdict"]) for name, values in run["responses"].items())
            if text := listed(
                f"{name} is {x} its prediction interval" for name, x in verdicts if x
            ):
                yield f"In confirmation run {n}, {text}."

    def methods(self) -> str:
        analysis, plots = self.analysis, self.experiment.plots
        models: dict[str, list[str]] = {}
        for fit in analysis.fits:
            models.setdefault(prose("analyze.fitted", fit=fit), []).append(findings.scale_of(fit))
        return prose(
            "analyze.methods",
            analysis=analysis,
            factors=factors_sentence(analysis.factors, analysis.runs),
            region=region_sentence(analysis.coding),
            size=self.size,
            hard=plots and [analysis.factors[i].name for i in plots.hard],
            models=models,
            software=software(None, []),
        )

    def own_keys(self) -> dict[str, Any]:
        return {
            "runs": len(self.analysis.runs),
            "responses": {fit.name: self._response(fit) for fit in self.analysis.fits},
            "optimum": self._optimum(),
            "confirmations": list(self._confirmations()),
            "choices": [vars(choice) for choice in self.choices],
        }

    def _point(self, coded: np.ndarray) -> dict[str, Any]:
        with np.errstate(over="ignore"):
            pairs = list(zip(self.analysis.factors, coded.tolist(), strict=True))
            point = {f.name: float(f.natural(x)) if f.numeric else f.setting(x) for f, x in pairs}
        return {
            "point": {
                name: float(f"{x:.12g}") if type(x) is float else x for name, x in point.items()
            },
            "coded": {f.name: x for f, x in pairs if f.numeric or len(f.levels) == 2},
            "inside": not self.analysis.outside(coded[None])[0],
        }

    def _predictions(self, coded: np.ndarray) -> dict[str, dict[str, Any]]:
        return {
            fit.name: dict(zip(PREDICTED, self.analysis.predict(fit, coded).tolist(), strict=True))
            for fit in self.analysis.fits
        }

    def _optimum(self) -> dict[str, Any] | None:
        if (best := self.analysis.optimum) is None:
            return None
        each, factors = self._predictions(best.coded), self.analysis.factors
        for fit in self.analysis.aims:
            each[fit.name]["desirability"] = self.analysis.desirability(fit)
        return self._point(best.coded) | {
            "desirability": best.desirability,
            "on_edge": best.on_edge,
            "responses": each,
            "as_good": {
                factors[i].name: [factors[i].levels[j] for j in others]
                for i, others in self.analysis.as_good.items()
            },
        }

    def _confirmations(self) -> Iterator[dict[str, Any]]:
        for trial, point in trial_points(self.analysis):
            each = self._predictions(point)
            for name, values in each.items():
                seen, row = trial.seen.get(name), np.array(list(values.values()))
                values |= {"observed": seen, "verdict": findings.verdict(seen, row) or None}
            yield self._point(point) | {"responses": each}

    def _response(self, fit: Fitted) -> dict[str, Any]:
        model, spell, box = fit.model, fit.model.coding.spell, fit.box_cox
        entry = {
            "runs": len(model.y),
            "scale": fit.response.fitted_name,
            "terms": [spell(term) for term in model.terms],
            "errors": model.errors,
            "r2": model.r2,
            "r2_adjusted": model.r2_adjusted,
            "r2_predicted": model.r2_predicted,
            "sigma": np.nan if fit.response.counted else model.noise[0],
            "residual_df": model.residual.df,
            "effects": {spell(term): effect.value for term, effect in model.effects.items()},
            "significant": [spell(effect.term) for effect in findings.significant(fit)],
            "natural": natural_terms(fit),
            "reduced_terms": [spell(term) for term in fit.reduced.terms],
        }
        where_they_apply = {
            "lack_of_fit": fit.lack_of_fit and _test(fit.lack_of_fit),
            "pure_error": fit.pure_error.df and {"ss": fit.pure_error.ss, "df": fit.pure_error.df},
            "curvature": fit.curvature and _test(fit.curvature.test) | {"gap": fit.curvature.gap},
            "lenth": model.lenth and _lenth(fit, model.lenth),
            "split_plot": isinstance(model, SplitPlot) and _split_plot(fit, model),
            "counts": isinstance(model, Counts) and _counts(fit, model),
            "component_effects": model.coding.components and self._components(fit),
            "box_cox": box and {"lambda": box.best, "low": box.low, "high": box.high},
            "stationary": self._stationary(fit),
            "search": fit.search
            and [{"terms": list(map(spell, t)), "share": s} for t, s in fit.search.models],
        }
        return entry | {key: value for key, value in where_they_apply.items() if value}

    def _components(self, fit: Fitted) -> dict[str, Any]:
        names = [factor.name for factor in self.analysis.factors]
        return {
            names[i]: {"effect": e.value, "ci_low": e.low, "ci_high": e.high, "p": e.p}
            for i, e in self.analysis.component_effects[fit.name].items()
        }

    def _stationary(self, fit: Fitted) -> dict[str, Any] | None:
        if (axes := self.analysis.axes.get(fit.name)) is None:
            return None
        point, falling = axes.stationary, axes.shape.curvatures[::-1]
        entry = {
            "kind": "ridge" if point is None else axes.shape.kind(),
            "settled": fit.model.errors != "none" and not findings.unsettled(self.analysis, fit),
            "eigenvalues": [curvature.value for curvature in falling],
            "eigenvalue_intervals": [(c.low, c.high) for c in falling],
        }
        if point is None:
            return entry | {"point": None}
        there = self._point(point) | {"predicted": float(fit.predict(point[None])[0, 0])}
        if not axes.straight:
            return entry | there
        names = [self.analysis.factors[i].name for i in axes.straight]
        across = {"kind": entry["kind"], **there}
        return entry | {"kind": "ridge", "point": None, "straight": names, "across": across}


def _choices(analysis: Analysis) -> Iterator[Choice]:
    """Report a mixture that was not declared, and a corrected prediction at the best settings."""
    if analysis.space and (mixture := analysis.space.mixture) and not mixture.declared:
        names = [analysis.factors[i].name for i in mixture.components]
        total = int(mixture.total) if mixture.total.is_integer() else mixture.total
        components = " ".join(as_yaml({"x": names})[3:].split())
        yield Choice(
            "mixture",
            f"{listed(names)} sum to {total:g} in every run, so they are analysed as a mixture, "
            f"as with “mixture: {{components: {components}, total: {total}}}”.",
        )
    if (best := analysis.optimum) is None:
        return
    for fit in analysis.aims:
        raw, fair = fit.predict(best.coded[None])[0], analysis.predict(fit, best.coded)
        if not np.isclose(raw[0], fair[0], rtol=1e-9, atol=0):
            yield Choice(
                "optimism",
                f"Picking the best settings takes advantage of noise, so {fit.name} there is "
                f"corrected from {findings.predicted(raw)[0]} to {findings.predicted(fair)[0]}. "
                "“optimism: ignore” under analysis turns that off.",
            )


def _test(source: Source) -> dict[str, float]:
    return {"ss": source.ss, "df": source.df, "F": source.f, "p": source.p}


def _split_plot(fit: Fitted, model: SplitPlot) -> dict[str, Any]:
    entry: dict[str, Any] = {"whole_plots": len(model.strata.sizes)}
    parts = zip(model.sources.items(), model.variances, model.strata.df, strict=True)
    for key, ((name, source), variance, df) in zip(("subplot", "whole_plot"), parts, strict=True):
        entry[key] = {"variance": variance, "df": df, "errors": source}
        if name in model.lenths:
            entry[key]["lenth"] = _lenth(fit, model.lenths[name])
    return entry


def _counts(fit: Fitted, model: Counts) -> dict[str, Any]:
    return {
        "family": fit.response.family,
        "deviance": model.residual.ss,
        "null_deviance": model.total.ss,
        "dispersion": model.pearson and model.pearson.ms,
        "dispersion_p": model.pearson and model.pearson.p,
        "dispersion_used": model.noise[0] ** 2,
        "separated_rows": [fit.rows[i] for i in np.flatnonzero(model.separated)],
    }


def _lenth(fit: Fitted, lenth: Lenth) -> dict[str, Any]:
    margins = {"me": lenth.margin, "sme": lenth.simultaneous_margin}
    beyond = {
        f"beyond_{name}": [fit.model.coding.spell(term) for term in lenth.beyond(margin)]
        for name, margin in margins.items()
    }
    return {"pse": lenth.pse, "df": lenth.df, **margins, **beyond}
