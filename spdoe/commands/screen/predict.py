"""Predict from a screening study's response models at settings that the user chooses."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.doubts import lack_of_fit, overshoot
from spdoe.analysis.effects import ResponseModel
from spdoe.analysis.surface import within_hull
from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.contrasts import misses_outside
from spdoe.design.factors import Plan
from spdoe.design.terms import position
from spdoe.errors import InputError
from spdoe.inputs.sheet import setting_of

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
