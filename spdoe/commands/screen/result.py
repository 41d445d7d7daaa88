"""The result of `screen`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spdoe.analysis.doubts import lack_of_fit, overshoot
from spdoe.analysis.effects import Effect, ResponseModel
from spdoe.analysis.hull import within_hull
from spdoe.analysis.rates import clipped
from spdoe.analysis.verdicts import (
    INCONCLUSIVE,
    NEGLIGIBLE,
    detailed_verdict,
    replicates_to_settle,
    verdict,
)
from spdoe.commands.screen.analysis import (
    Screening,
    alone,
    collect,
    failing_factors,
    misses_outside,
)
from spdoe.commands.screen.plan import contour_axes
from spdoe.commands.screen.report.follow_up import NEXT_FILE
from spdoe.commands.screen.report.summary import summarize
from spdoe.commands.screen.runs import each_alone, fits_table, remedied, with_remedies
from spdoe.commands.screen.study import Study
from spdoe.design.factors import Plan
from spdoe.design.terms import position
from spdoe.errors import InputError
from spdoe.execution.store import Store
from spdoe.inputs.schema import choose
from spdoe.inputs.sheet import setting_of
from spdoe.inputs.shell import command_line
from spdoe.robustness.remedies import Remedied
from spdoe.robustness.result import GatedResult
from spdoe.robustness.runs import breaking_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ScreenResult(GatedResult):
    """The result of `screen`.

    Printing it gives the findings, and a notebook shows the first page of the report. Each
    output table is a DataFrame named after its CSV file.

    Attributes
    ----------
    plan : DataFrame
        The setting of each factor in each run.
    results : DataFrame
        The measures of each classifier in each run and replicate.
    effects : DataFrame
        The estimated effect of each term on each classifier's responses.
    segments : DataFrame
        The results by segment of the rows; empty if the study names no segments.
    breaking : DataFrame
        The level at which each fault becomes serious; empty unless the study asks for breaking
        points.
    remedies, remedy_results : DataFrame
        How much each remedy helps, and the fits behind that; empty unless the study has remedies.
    requirements : DataFrame
        A row for each requirement, with its ``status``.
    passed : bool
        Whether every requirement has passed. True if the study has none.
    summary : dict
        The content of ``summary.json``.
    figures : mapping
        Each figure of the report as a matplotlib figure, by the name of its exported file.
    methods : str
        A paragraph that describes the study, for the methods section of a paper.
    """

    _kind = "screen"

    def __init__(self, study: Study, store: Store, folder: Path | None) -> None:
        screening = collect(study, store)
        remedy_fits = with_remedies(study, store) if study.remedies else None
        remedy_gains = remedied(remedy_fits) if remedy_fits else Remedied()
        self._summary, self._store = (
            summarize(screening, each_alone(study, store), remedy_gains),
            folder,
        )
        self._outcomes = self._summary.outcomes
        self.plan: pd.DataFrame = plan_table(screening.study)
        self.results: pd.DataFrame = screening.results.copy()
        self.effects: pd.DataFrame = effects_table(screening)
        self.summary: dict[str, Any] = self._summary.as_dict()
        self._tables = {"plan": self.plan, "results": self.results, "effects": self.effects}
        self.segments: pd.DataFrame = self._summary.segments
        if screening.study.judging.segments:
            self._tables["segments"] = self.segments
        self.breaking: pd.DataFrame = breaking_table(self._summary.breaking)
        if study.breaking_points:
            self._tables["breaking"] = self.breaking
        self.remedies: pd.DataFrame = remedy_gains.table()
        self.remedy_results: pd.DataFrame = (
            fits_table(remedy_fits) if remedy_fits else pd.DataFrame()
        )
        if remedy_fits:
            self._tables |= {"remedies": self.remedies, "remedy_results": self.remedy_results}

    def predict(self, settings: Mapping[str, Any] | pd.DataFrame) -> pd.DataFrame:
        """Predict every response of every classifier from the fitted response models.

        Parameters
        ----------
        settings : dict or DataFrame
            A setting of each factor, in natural units. A DataFrame has a row for each point.

        Returns
        -------
        DataFrame
            A row for each point, classifier and response, with the ``predicted`` mean, its 95%
            interval (``ci_low``, ``ci_high``), and whether the point is ``extrapolated`` beyond
            the runs. If the model clearly misses some run, the interval is widened by that miss.
        """
        result = self._summary.result
        return predictions(result, points_of(result.study.plan, settings))

    def contour(
        self, x: str, y: str, response: str | None = None, at: Mapping[str, Any] | None = None
    ) -> "Figure":
        """Draw each classifier's fitted response over two factors, on one scale.

        Parameters
        ----------
        x, y : str
            The names of two numeric factors.
        response : str, optional
            The response to draw. By default it is the study's first.
        at : dict, optional
            Settings of other factors. The rest are at their centre, or averaged over their
            categories.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from spdoe.plots.style import finished
        from spdoe.plots.surface import contours

        result, plan = self._summary.result, self._summary.result.study.core
        response = choose("response", response or result.study.lead.name, result.study.responses)
        pair, held = contour_axes(plan, [x, y]), held_at(plan, at or {})
        if not (models := drawable(result, response)):
            raise InputError(
                f"no model of {response} can be trusted between the levels. See the report's notes."
            )

        def draw() -> "Figure":
            figure = contours(models, plan.coded(), pair, held, plan.factors, list(models))
            figure.suptitle(f"Fitted {response}")
            return figure

        return finished(draw)

    def _next_step(self, folder: Path, written: Sequence[Path]) -> str:
        if folder / NEXT_FILE not in written:
            return ""
        next_folder = f"{folder if folder.name not in ('', '..') else folder.resolve()}-next"
        command = command_line(["spdoe", "screen", folder / NEXT_FILE, "--out", next_folder])
        return f"To follow up with {self.summary['follow_up']}: {command}"

    def _extra_files(self, folder: Path) -> dict[str, str | None]:
        follow_up = self._summary.follow_up
        text = follow_up.file(folder, self._store or folder) if follow_up.has_file else None
        return super()._extra_files(folder) | {NEXT_FILE: text}


_EFFECT_COLUMNS = (
    "classifier", "response", "term", "effect", "se", "ci_low", "ci_high", "p", "p_adjusted",
    "aliases", "df", "significant", "runs", "replicates", "verdict", "replicates_needed",
    "alone", "alone_ci_low", "alone_ci_high",
)  # fmt: skip
NOT_REACHED, FAILS = "not reached", "fails"
_NO_EFFECT = {"effect": 0.0, "se": 0.0, "ci_low": 0.0, "ci_high": 0.0, "p": 1.0, "p_adjusted": 1.0}


def plan_table(study: Study) -> pd.DataFrame:
    table = study.plan.table()
    if study.extra_runs:
        clean = study.plan.alone()
        extra = study.plan.runs[len(study.core.runs) :]
        roles = ["clean" if run == clean else "alone" for run in extra]
        table["role"] = ["plan"] * len(study.core.runs) + roles
    return table


def judged(study: Study, effect: Effect, response: str) -> str:
    """Return an effect's verdict, or nothing if the study does not say what size matters."""
    size, loss = study.size_that_matters(response), study.measure(response).sign < 0
    return verdict(effect, size, loss=loss) if size else ""


def judged_in_detail(study: Study, classifier: str, effect: Effect, response: str) -> str:
    if set(effect.term) & set(study.unreached.get(classifier, ())):
        return NOT_REACHED
    size, loss = study.size_that_matters(response), study.measure(response).sign < 0
    return detailed_verdict(effect, size, loss=loss) if size else ""


def effects_table(result: Screening) -> pd.DataFrame:
    """Return effects.csv. An effect that the finished runs cannot estimate gets a row of blanks."""
    study, rows = result.study, []
    for (classifier, response), model in result.models.items():
        single, failing = alone(result, classifier, response), failing_factors(result, classifier)
        for term in ((), *study.terms):
            row: dict[str, Any] = {"classifier": classifier, "response": response, "aliases": ""}
            row |= {"term": study.spell(term) or "Baseline", "significant": False, "verdict": ""}
            row["runs"], row["replicates"] = model.observed.shape if model else (0, 0)
            if estimate := model and (model.effects.get(term) if term else model.baseline):
                row |= {"effect": estimate.value, "se": estimate.se, "df": estimate.df}
                ends = estimate if term else clipped(estimate, estimate.limits)
                row |= {"ci_low": ends.low, "ci_high": ends.high}
            if model and term in model.effects:
                row |= _test_columns(study, model, effect := model.effects[term], response)
                row["verdict"] = judged_in_detail(study, classifier, effect, response)
            elif model and not study.applies(term, classifier):
                row |= _NO_EFFECT
                row["verdict"] = NEGLIGIBLE if study.size_that_matters(response) else ""
            if len(term) == 1 and (effect_alone := single.get(term[0])):
                row |= {
                    "alone": effect_alone.value,
                    "alone_ci_low": effect_alone.low,
                    "alone_ci_high": effect_alone.high,
                }
            if len(term) == 1 and term[0] in failing:
                row["verdict"] = FAILS
            rows.append(row)
    return pd.DataFrame(rows, columns=_EFFECT_COLUMNS).astype({"replicates_needed": "Int64"})


def _test_columns(
    study: Study, model: ResponseModel, effect: Effect, response: str
) -> dict[str, Any]:
    aliases = "; ".join(f"{study.spell(t)} ({weight:+.3g})" for t, weight in effect.aliases.items())
    row: dict[str, Any] = {
        "p": effect.p,
        "p_adjusted": effect.p_adjusted,
        "significant": effect.significant,
        "aliases": aliases,
    }
    size = study.size_that_matters(response)
    if size and judged(study, effect, response) == INCONCLUSIVE:
        row["replicates_needed"] = replicates_to_settle(model, effect, size)
    return row


_COLUMNS = ("classifier", "response", "predicted", "ci_low", "ci_high", "extrapolated")


def points_of(plan: Plan, settings: Mapping[str, Any] | pd.DataFrame) -> Plan:
    """Return the user's settings as runs, in the same `Plan.by_category` form as ``plan``."""
    rows = settings.to_dict("records") if isinstance(settings, pd.DataFrame) else [settings]
    if not rows:
        raise InputError("there are no settings to predict at. Give at least one row.")
    factors = plan.whole().factors
    runs = tuple(tuple(setting_of(factor, row) for factor in factors) for row in rows)
    return Plan("", factors, runs).by_category()


def predictions(result: Screening, points: Plan) -> pd.DataFrame:
    """Return the predictions at ``points``, with NaN where the finished fits determine none.

    If a model clearly misses some run, each of its intervals is widened by that miss.
    """
    study, rows = result.study, []
    for (label, response), model in result.models.items():
        coded = study.coded_for(label, points)
        miss = lack_of_fit(model, misses_outside(result, label, response, model)) if model else 0
        for point, fitted in enumerate(model.at(coded) if model else [None] * len(coded), 1):
            estimate = fitted and replace(fitted, bias=miss).fitted_within(
                result.limits(label, response)
            )
            numbers = (estimate.value, estimate.low, estimate.high) if estimate else (np.nan,) * 3
            outside = model is None or not within_hull(model.coded, coded[point - 1])
            rows.append((point, label, response, *numbers, outside))
    table = pd.DataFrame(rows, columns=["point", *_COLUMNS])
    return points.table().rename(columns={"run": "point"}).merge(table, on="point")


def drawable(result: Screening, response: str) -> dict[str, ResponseModel]:
    """Return the models that have all their terms, and that can be trusted between the levels."""
    study = result.study
    return {
        label: model
        for label in study.classifiers
        if (model := result.models[label, response])
        and len(model.effects) == sum(study.applies(term, label) for term in study.terms)
        and overshoot(model) is None
    }


def held_at(plan: Plan, settings: Mapping[str, Any]) -> np.ndarray:
    """Return the coded point with these settings, and with all other factors at their centre."""
    whole = plan.whole()
    given = {position(name, whole.names): value for name, value in settings.items()}
    chosen = {i: setting_of(whole.factors[i], {whole.names[i]: v}) for i, v in given.items()}
    pairs = zip(plan.factors, plan.origins, strict=True)
    return np.array([factor.code(chosen[i]) if i in chosen else 0.0 for factor, i in pairs])
