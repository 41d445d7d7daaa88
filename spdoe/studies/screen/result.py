"""Read a screening study's fits from the store, and fit its response models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.effects import ResponseModel, fit_response
from spdoe.design.terms import Term
from spdoe.execution.store import Environment, Store
from spdoe.studies.screen.spec import MEASURES, RATIOS
from spdoe.studies.screen.study import REFERENCE, Study

_RAW = tuple(f"raw_{name}" for name in MEASURES[1:])
#: The columns of results.csv that are not factors.
RESULT_COLUMNS = ("run", "replicate", "classifier", "status", "message", *MEASURES, *RATIOS, *_RAW)
_EFFECT_COLUMNS = (
    "classifier", "response", "term", "effect", "se", "ci_low", "ci_high", "p", "p_adjusted",
    "aliases", "df", "significant", "runs", "replicates",
)  # fmt: skip


@dataclass(frozen=True)
class Screening:
    study: Study
    results: pd.DataFrame
    #: By classifier and response; None where every fit failed.
    models: dict[tuple[str, str], ResponseModel | None]
    #: By classifier and run position, some scaled test rows of the first replicate.
    drawn: dict[tuple[str, int], dict[str, Any]]
    environments: list[Environment]

    def values(self, classifier: str, response: str) -> np.ndarray:
        """Return a row per run and a column per replicate, NaN where a fit failed or is missing."""
        return _values(self.study, self.results, classifier, response)

    def model(self, classifier: str, response: str) -> ResponseModel | None:
        """Return the model of any column of the results, a response of the study or not."""
        if (classifier, response) in self.models:
            return self.models[classifier, response]
        return _fit(self.study, self.results, classifier, response)

    def leading(self) -> dict[str, ResponseModel]:
        """Return each classifier's model of the first response, where it has a main effect."""
        models = {c: self.models[c, self.study.responses[0]] for c in self.study.classifiers}
        return {label: model for label, model in models.items() if model and model.mains}

    def effects(self) -> pd.DataFrame:
        """Return effects.csv. What the finished runs cannot estimate has a row of blanks."""
        rows = []
        for (classifier, response), model in self.models.items():
            for term in (None, *self.study.terms):
                row: dict[str, Any] = {
                    "classifier": classifier,
                    "response": response,
                    "aliases": "",
                }
                row |= {
                    "term": self.study.spell(term) if term else "Baseline",
                    "significant": False,
                }
                row["runs"], row["replicates"] = model.observed.shape if model else (0, 0)
                found = model and (model.effects.get(term) if term else model.baseline)
                if found:
                    row |= {"effect": found.value, "se": found.se, "df": found.df}
                    row |= {"ci_low": found.low, "ci_high": found.high}
                if model and term and (effect := model.effects.get(term)):
                    row |= {"p": effect.p, "p_adjusted": effect.p_adjusted}
                    row |= {
                        "significant": effect.significant,
                        "aliases": self._list(effect.aliases),
                    }
                rows.append(row)
        return pd.DataFrame(rows, columns=_EFFECT_COLUMNS)

    def _list(self, aliases: dict[Term, float]) -> str:
        return "; ".join(f"{self.study.spell(t)} ({weight:+.3g})" for t, weight in aliases.items())


def collect(study: Study, store: Store) -> Screening:
    local = [f"local_CR_{name}" for name in study.classes]
    rows, drawn, used = [], {}, set()
    for order, (label, recipes) in enumerate(study.recipes.items()):
        for run, recipe in enumerate(recipes):
            for record in store.records(recipe, study.replicates):
                found = record.measures
                numbers = [found.get(name, np.nan) for name in (*MEASURES, *_RAW)]
                numbers += found.get("local_CR", [np.nan] * len(local))
                head = (run + 1, record.replicate, order, label, record.status, record.message)
                rows.append((*head, *numbers))
                used.add(record.environment)
                if record.details:
                    drawn[label, run] = record.details
    rows.sort(key=lambda row: row[:3])
    about = ["classifier", "status", "message"]
    table = pd.DataFrame(rows, columns=["run", "replicate", "", *about, *MEASURES, *_RAW, *local])
    table = table.astype({"run": int, "replicate": int} | dict.fromkeys(MEASURES, float))

    ratios = RATIOS if study.reference else ()
    for ratio in ratios:
        best = _values(study, table, REFERENCE, ratio[1:])[table.run - 1, table.replicate - 1]
        # A ratio to something that is not positive would turn better and worse around.
        table[ratio] = table[ratio[1:]] / np.where(best > 0, best, np.nan)
    table = table.merge(study.plan.table(), on="run", how="left")
    table = table[
        ["run", "replicate", *study.plan.names, *about, *MEASURES, *ratios, *_RAW, *local]
    ]

    models = {(c, r): _fit(study, table, c, r) for c in study.classifiers for r in study.responses}
    environments = [found for id_, found in store.environments().items() if id_ in used]
    return Screening(study, table, models, drawn, environments)


def _values(study: Study, results: pd.DataFrame, classifier: str, response: str) -> np.ndarray:
    rows = results.loc[results["classifier"] == classifier, ["run", "replicate", response]]
    values = np.full((len(study.plan.runs), study.replicates), np.nan)
    values[rows["run"] - 1, rows["replicate"] - 1] = rows[response]
    return values


def _fit(
    study: Study, results: pd.DataFrame, classifier: str, response: str
) -> ResponseModel | None:
    values = _values(study, results, classifier, response)
    return fit_response(study.plan.coded(), study.terms, values, study.errors)
