"""The result of `screen`, with its tables of the plan, the effects and predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spdoe.analysis.doubts import lack_of_fit
from spdoe.analysis.effects import INCONCLUSIVE, NEGLIGIBLE, replicates_to_settle
from spdoe.analysis.rates import clipped
from spdoe.analysis.surface import within_hull
from spdoe.commands.screen.analysis import (
    Screening,
    alone,
    collect,
    drawable,
    failing_factors,
    judged,
    judged_in_detail,
    misses_outside,
)
from spdoe.commands.screen.plan import contour_axes
from spdoe.commands.screen.report.follow_up import NEXT_FILE
from spdoe.commands.screen.report.summary import summarize
from spdoe.commands.screen.runs import each_alone, remedy_results, with_remedies
from spdoe.commands.screen.scenarios import scenarios_of, scenarios_table
from spdoe.commands.screen.study import Study
from spdoe.design.factors import Plan
from spdoe.design.terms import position
from spdoe.errors import InputError
from spdoe.execution.store import Store
from spdoe.inputs.schema import choose
from spdoe.inputs.sheet import points_in, setting_of
from spdoe.inputs.shell import command_line
from spdoe.robustness.result import GatedResult
from spdoe.robustness.runs import breaking_table, with_ends
from spdoe.robustness.shipping import Shipping

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EFFECTS = (
    "classifier", "response", "term", "effect", "se", "ci_low", "ci_high", "p", "p_adjusted",
    "aliases", "df", "significant", "runs", "replicates", "verdict", "replicates_needed",
    "alone", "alone_ci_low", "alone_ci_high",
)  # fmt: skip
_NO_EFFECT = {"effect": 0.0, "se": 0.0, "ci_low": 0.0, "ci_high": 0.0, "p": 1.0, "p_adjusted": 1.0}
_PREDICTED = ("point", "classifier", "response", "predicted", "ci_low", "ci_high", "extrapolated")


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
    scenarios : DataFrame
        The mean of each measure in each run, by classifier and remedy, with its Monte Carlo
        standard error and the number of failures.
    segments : DataFrame
        The results by segment of the rows; empty if the study names no segments.
    breaking : DataFrame
        The level at which each fault becomes serious; empty unless the study asks for breaking
        points.
    remedies, remedy_results : DataFrame
        How much each remedy helps, and the fits behind that; empty unless the study has remedies.
    requirements, passed, model
        As for every `GatedResult`.
    summary, figures, methods
        As for every `Result`.
    """

    plan: pd.DataFrame
    results: pd.DataFrame
    effects: pd.DataFrame
    scenarios: pd.DataFrame
    segments: pd.DataFrame
    breaking: pd.DataFrame
    remedies: pd.DataFrame
    remedy_results: pd.DataFrame

    _kind = "screen"

    def __init__(
        self, study: Study, store: Store, folder: Path | None, shipping: Shipping | None = None
    ) -> None:
        screening, self._shipping = collect(study, store), shipping
        every_fit = with_remedies(study, store) if study.remedies else screening
        gains, remedy_fits = remedy_results(study, every_fit)
        scenarios = list(scenarios_of(study, every_fit, study.responses))
        self._summary = summarize(screening, each_alone(study, store), gains, scenarios)
        self._store, self._outcomes = folder, self._summary.outcomes
        self.summary: dict[str, Any] = self._summary.as_dict()
        self._hold(plan=plan_table(study), results=screening.results.copy())
        self._hold(effects=effects_table(screening), scenarios=scenarios_table(study, scenarios))
        self._hold(study.judging.segments, segments=self._summary.segments)
        self._hold(study.breaking_points, breaking=breaking_table(self._summary.breaking))
        self._hold(study.remedies, remedies=gains.table(), remedy_results=remedy_fits)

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
        saved = super()._next_step(folder, written)
        if folder / NEXT_FILE not in written:
            return saved
        next_folder = f"{folder if folder.name not in ('', '..') else folder.resolve()}-next"
        command = command_line(["spdoe", "screen", folder / NEXT_FILE, "--out", next_folder])
        return f"{saved}\nTo follow up with {self.summary['follow_up']}: {command}".lstrip()

    def _extra_files(self, folder: Path) -> dict[str, str | None]:
        follow_up = self._summary.follow_up
        text = follow_up.file(folder, self._store or folder) if follow_up.has_file else None
        return super()._extra_files(folder) | {NEXT_FILE: text}


def plan_table(study: Study) -> pd.DataFrame:
    table = study.plan.table()
    if study.extra_runs:
        clean = study.plan.alone()
        extra = study.plan.runs[len(study.core.runs) :]
        roles = ["clean" if run == clean else "alone" for run in extra]
        table["role"] = ["plan"] * len(study.core.runs) + roles
    return table


def effects_table(result: Screening) -> pd.DataFrame:
    """Return effects.csv. An effect that the finished runs cannot estimate gets a row of blanks."""
    study, rows = result.study, []
    for (classifier, response), model in result.models.items():
        single, failing = alone(result, classifier, response), failing_factors(result, classifier)
        size = study.size_that_matters(response)
        for term in ((), *study.terms):
            row: dict[str, Any] = {"classifier": classifier, "response": response, "aliases": ""}
            row |= {"term": study.spell(term) or "Baseline", "significant": False, "verdict": ""}
            row["runs"], row["replicates"] = model.observed.shape if model else (0, 0)
            if estimate := model and (model.effects.get(term) if term else model.baseline):
                row |= {"effect": estimate.value, "se": estimate.se, "df": estimate.df}
                ends = estimate if term else clipped(estimate, estimate.limits)
                row |= {"ci_low": ends.low, "ci_high": ends.high}
            if model and (effect := model.effects.get(term)):
                aliases = (f"{study.spell(t)} ({x:+.3g})" for t, x in effect.aliases.items())
                row |= {"p": effect.p, "p_adjusted": effect.p_adjusted}
                row |= {"significant": effect.significant, "aliases": "; ".join(aliases)}
                row["verdict"] = judged_in_detail(study, classifier, effect, response)
                if size and judged(study, effect, response) == INCONCLUSIVE:
                    row["replicates_needed"] = replicates_to_settle(model, effect, size)
            elif model and not study.applies(term, classifier):
                row |= _NO_EFFECT
                row["verdict"] = NEGLIGIBLE if size else ""
            if len(term) == 1:
                row.update(zip(_EFFECTS[-3:], with_ends(single.get(term[0])), strict=True))
            if len(term) == 1 and term[0] in failing:
                row["verdict"] = "fails"
            rows.append(row)
    return pd.DataFrame(rows, columns=_EFFECTS).astype({"replicates_needed": "Int64"})


def points_of(plan: Plan, settings: Mapping[str, Any] | pd.DataFrame) -> Plan:
    """Return the user's settings as runs, in the same `Plan.by_category` form as ``plan``."""
    rows = points_in(settings)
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
        limits = result.limits(label, response)
        for point, fitted in enumerate(model.at(coded) if model else [None] * len(coded), 1):
            numbers = with_ends(fitted and replace(fitted, bias=miss).fitted_within(limits))
            outside = model is None or not within_hull(model.coded, coded[point - 1])
            rows.append((point, label, response, *numbers, outside))
    table = pd.DataFrame(rows, columns=_PREDICTED)
    return points.table().rename(columns={"run": "point"}).merge(table, on="point")


def held_at(plan: Plan, settings: Mapping[str, Any]) -> np.ndarray:
    """Return the coded point with these settings, and with all other factors at their centre."""
    whole = plan.whole()
    given = {position(name, whole.names): value for name, value in settings.items()}
    chosen = {i: setting_of(whole.factors[i], {whole.names[i]: v}) for i, v in given.items()}
    pairs = zip(plan.factors, plan.origins, strict=True)
    return np.array([factor.code(chosen[i]) if i in chosen else 0.0 for factor, i in pairs])
