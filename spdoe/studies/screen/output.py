"""The tables plan.csv and effects.csv."""

from typing import Any

import pandas as pd

from spdoe.analysis.effects import Effect, ResponseModel
from spdoe.analysis.verdicts import (
    INCONCLUSIVE,
    NEGLIGIBLE,
    detailed_verdict,
    replicates_to_settle,
    verdict,
)
from spdoe.studies.screen.contrasts import alone, failing_factors
from spdoe.studies.screen.result import Screening
from spdoe.studies.screen.study import Study

_EFFECT_COLUMNS = (
    "classifier", "response", "term", "effect", "se", "ci_low", "ci_high", "p", "p_adjusted",
    "aliases", "df", "significant", "runs", "replicates", "verdict", "replicates_needed",
    "alone", "alone_ci_low", "alone_ci_high", "detailed_verdict",
)  # fmt: skip
NOT_REACHED, FAILS = "not reached", "fails"
_NIL = {"effect": 0.0, "se": 0.0, "ci_low": 0.0, "ci_high": 0.0, "p": 1.0, "p_adjusted": 1.0}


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
    """What the finished runs cannot estimate has a row of blanks."""
    study, rows = result.study, []
    for (classifier, response), model in result.models.items():
        single, failing = alone(result, classifier, response), failing_factors(result, classifier)
        for term in ((), *study.terms):
            row: dict[str, Any] = {"classifier": classifier, "response": response, "aliases": ""}
            row |= {"term": study.spell(term) or "Baseline", "significant": False, "verdict": ""}
            row["detailed_verdict"] = ""
            row["runs"], row["replicates"] = model.observed.shape if model else (0, 0)
            if found := model and (model.effects.get(term) if term else model.baseline):
                row |= {"effect": found.value, "se": found.se, "df": found.df}
                row |= {"ci_low": found.low, "ci_high": found.high}
            if model and term in model.effects:
                row |= _tested(study, model, effect := model.effects[term], response)
                row["detailed_verdict"] = judged_in_detail(study, classifier, effect, response)
            elif model and not study.applies(term, classifier):
                nil = NEGLIGIBLE if study.size_that_matters(response) else ""
                row |= _NIL | {"verdict": nil, "detailed_verdict": nil}
            if len(term) == 1 and (one := single.get(term[0])):
                row |= {"alone": one.value, "alone_ci_low": one.low, "alone_ci_high": one.high}
            if len(term) == 1 and term[0] in failing:
                row["detailed_verdict"] = FAILS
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
    if (size := study.size_that_matters(response)) and row["verdict"] == INCONCLUSIVE:
        row["replicates_needed"] = replicates_to_settle(model, effect, size)
    return row
