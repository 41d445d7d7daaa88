"""The tables plan.csv and effects.csv."""

from typing import Any

import pandas as pd

from spdoe.analysis.effects import Effect, ResponseModel
from spdoe.analysis.verdicts import INCONCLUSIVE, NEGLIGIBLE, replicates_to_settle, verdict
from spdoe.studies.screen.contrasts import alone
from spdoe.studies.screen.result import Screening
from spdoe.studies.screen.spec import LOSSES
from spdoe.studies.screen.study import Study

_EFFECT_COLUMNS = (
    "classifier", "response", "term", "effect", "se", "ci_low", "ci_high", "p", "p_adjusted",
    "aliases", "df", "significant", "runs", "replicates", "verdict", "replicates_needed",
    "alone", "alone_ci_low", "alone_ci_high",
)  # fmt: skip
_NIL = {"effect": 0.0, "se": 0.0, "ci_low": 0.0, "ci_high": 0.0, "p": 1.0, "p_adjusted": 1.0}


def plan_table(study: Study) -> pd.DataFrame:
    table = study.plan.table()
    if study.extra_runs:
        clean = tuple(factor.levels[0] for factor in study.plan.factors)
        extra = study.plan.runs[len(study.core.runs) :]
        roles = ["clean" if run == clean else "alone" for run in extra]
        table["role"] = ["plan"] * len(study.core.runs) + roles
    return table


def judged(study: Study, effect: Effect, response: str) -> str:
    """Return an effect's verdict, or nothing if the study does not say what size matters."""
    return verdict(effect, study.matters_if, loss=response in LOSSES) if study.matters_if else ""


def effects_table(result: Screening) -> pd.DataFrame:
    """What the finished runs cannot estimate has a row of blanks."""
    study, rows = result.study, []
    for (classifier, response), model in result.models.items():
        single = alone(result, classifier, response)
        for term in ((), *study.terms):
            row: dict[str, Any] = {"classifier": classifier, "response": response, "aliases": ""}
            row |= {"term": study.spell(term) or "Baseline", "significant": False, "verdict": ""}
            row["runs"], row["replicates"] = model.observed.shape if model else (0, 0)
            if found := model and (model.effects.get(term) if term else model.baseline):
                row |= {"effect": found.value, "se": found.se, "df": found.df}
                row |= {"ci_low": found.low, "ci_high": found.high}
            if model and term in model.effects:
                row |= _tested(study, model, model.effects[term], response)
            elif model and not study.applies(term, classifier):
                row |= _NIL | {"verdict": NEGLIGIBLE if study.matters_if else ""}
            if len(term) == 1 and (one := single.get(term[0])):
                row |= {"alone": one.value, "alone_ci_low": one.low, "alone_ci_high": one.high}
            rows.append(row)
    return pd.DataFrame(rows, columns=_EFFECT_COLUMNS).astype({"replicates_needed": "Int64"})


def _tested(study: Study, model: ResponseModel, effect: Effect, response: str) -> dict[str, Any]:
    aliases = "; ".join(f"{study.spell(t)} ({weight:+.3g})" for t, weight in effect.aliases.items())
    row: dict[str, Any] = {
        "p": effect.p,
        "p_adjusted": effect.p_adjusted,
        "significant": effect.significant,
    }
    row |= {"aliases": aliases, "verdict": judged(study, effect, response)}
    if study.matters_if and row["verdict"] == INCONCLUSIVE:
        row["replicates_needed"] = replicates_to_settle(model, effect, study.matters_if)
    return row
