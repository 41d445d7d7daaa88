"""An analysis's conclusions, computed once for the terminal, summary.json and the report."""

from typing import Any

import numpy as np

from spdoe.analysis.counts import Counts
from spdoe.analysis.regression import Source
from spdoe.analysis.split_plot import SplitPlot
from spdoe.analysis.unreplicated import Lenth
from spdoe.commands.analyze.analysis import PREDICTED, Analysis, natural_terms, trial_points
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report import findings
from spdoe.commands.analyze.report.assumptions import choices
from spdoe.commands.analyze.report.caveats import caveats
from spdoe.design.terms import is_square
from spdoe.inputs.shell import command_line
from spdoe.report.checks import notes
from spdoe.report.words import listed


class Summary:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.choices, self.caveats = analysis, choices(analysis), caveats(analysis)

    @property
    def command(self) -> str:
        experiment = self.analysis.experiment
        files = experiment.path or "study.yaml", experiment.source or "results.csv"
        return command_line(["spdoe", "analyze", *files, *experiment.options])

    def sentences(self, fit: Fitted) -> str:
        parts = (
            findings.blends_sentence(self.analysis, fit),
            findings.effects_sentence(fit),
            findings.fit_sentence(fit),
        )
        squares = [effect for effect in findings.significant(fit) if is_square(effect.term)]
        shape = ""
        if squares or fit.model.errors == "none":
            shape = findings.shape_sentence(self.analysis, fit)
        return " ".join(filter(None, [*parts, shape]))

    def lines(self) -> list[str]:
        analysis, sheet = self.analysis, self.analysis.experiment.sheet
        lines = [f"Data: In {sheet.name}, {'; '.join(sheet.notes)}."] if sheet.notes else []
        lines += [f"Model: {choice.text}" for choice in self.choices]
        lines += [*map(self.sentences, analysis.fits), findings.optimum_sentence(analysis)]
        for name, confirmation in self._confirmations().items():
            verdicts = [
                f"{response} is {values['verdict']} its prediction interval"
                for response, values in confirmation["responses"].items()
                if values["verdict"]
            ]
            if verdicts:
                lines.append(f"In {name}, {listed(verdicts)}.")
        return [*filter(None, lines), *notes(self.caveats)]

    def as_dict(self) -> dict[str, Any]:
        analysis, experiment = self.analysis, self.analysis.experiment
        return {
            "title": experiment.title,
            "command": self.command,
            "runs": len(analysis.runs),
            "responses": {fit.name: self._response(fit) for fit in analysis.fits},
            "optimum": self._optimum(),
            "confirmations": list(self._confirmations().values()),
            "limits": [caveat.as_dict() for caveat in self.caveats],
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
        each = self._predictions(best.coded)
        for fit in self.analysis.fits:
            if goal := fit.response.goal:
                value = fit.predict(best.coded[None])[0, 0]
                each[fit.name]["desirability"] = float(goal.desirability(value))
        entry: dict[str, Any] = {
            "desirability": best.desirability,
            "on_edge": best.on_edge,
            "responses": each,
        }
        factors = self.analysis.factors
        entry["as_good"] = {
            factors[i].name: [factors[i].levels[j] for j in others]
            for i, others in self.analysis.as_good.items()
        }
        return self._point(best.coded) | entry

    def _confirmations(self) -> dict[str, dict[str, Any]]:
        by_run = {}
        for n, (trial, point) in enumerate(trial_points(self.analysis)):
            each = self._predictions(point)
            for name, values in each.items():
                seen, row = trial.seen.get(name), np.array(list(values.values()))
                values |= {"observed": seen, "verdict": findings.verdict(seen, row) or None}
            by_run[f"confirmation run {n + 1}"] = self._point(point) | {"responses": each}
        return by_run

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
        return {
            self.analysis.factors[i].name: {
                "effect": e.value,
                "ci_low": e.low,
                "ci_high": e.high,
                "p": e.p,
            }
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


def _test(source: Source) -> dict[str, float]:
    return {"ss": source.ss, "df": source.df, "F": source.f, "p": source.p}


def _split_plot(fit: Fitted, model: SplitPlot) -> dict[str, Any]:
    entry: dict[str, Any] = {"whole_plots": len(model.strata.sizes)}
    parts = zip(
        ("subplot", "whole_plot"),
        model.sources.items(),
        model.variances,
        model.strata.df,
        strict=True,
    )
    for key, (name, source), variance, df in parts:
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
