"""The tables plan.csv and effects.csv."""

from typing import Any

import pandas as pd

from spdoe.analysis.effects import (
    INCONCLUSIVE,
    NEGLIGIBLE,
    Effect,
    ResponseModel,
    detailed_verdict,
    replicates_to_settle,
    verdict,
)
from spdoe.analysis.rates import clipped
from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.contrasts import alone, failing_factors
from spdoe.commands.screen.study import Study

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
