"""Read a screening study's fits from the store, and fit its response models."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.effects import ResponseModel, fit_response
from spdoe.analysis.inference import ROUNDING, Estimate, Replication
from spdoe.execution.store import Environment, Store
from spdoe.studies.screen.spec import MEASURES, RATIOS
from spdoe.studies.screen.study import REFERENCE, Study

_RAW = tuple(f"raw_{name}" for name in MEASURES[1:])
LOCAL_CR = "local_CR_"
#: The columns of results.csv that are not factors or local rates.
RESULT_COLUMNS = (
    "run", "replicate", "classifier", "status", "message", *MEASURES, *RATIOS, *_RAW, "train_rows",
)  # fmt: skip


@dataclass(frozen=True)
class Screening:
    study: Study
    results: pd.DataFrame
    #: By classifier, each measure on the parts of a test file: measure, run, replicate, part.
    parts: dict[str, np.ndarray]
    #: By classifier, its best and its worst run's position, with scaled rows of the first
    #: replicate.
    drawn: dict[str, list[tuple[int, dict[str, Any]]]]
    environments: list[Environment]

    @cached_property
    def models(self) -> dict[tuple[str, str], ResponseModel | None]:
        """By classifier and response; None where every fit failed."""
        study = self.study
        return {(c, r): self._fit(c, r) for c in study.classifiers for r in study.responses}

    def values(self, classifier: str, response: str) -> np.ndarray:
        """Return a row per run and a column per replicate, NaN where a fit failed or is missing."""
        if (classifier, response) not in self._values:
            self._values[classifier, response] = _grid(
                self.study, self.results, classifier, response
            )
        return self._values[classifier, response]

    def model(self, classifier: str, response: str) -> ResponseModel | None:
        """Return the model of any column of the results, a response of the study or not."""
        if (classifier, response) in self.models:
            return self.models[classifier, response]
        return self._fit(classifier, response)

    def leading(self) -> dict[str, ResponseModel]:
        """Return each classifier's model of the first response, where it has a main effect."""
        models = {c: self.models[c, self.study.responses[0]] for c in self.study.classifiers}
        return {label: model for label, model in models.items() if model and model.mains}

    def contrast(self, response: str, weights: Mapping[str, np.ndarray]) -> Estimate | None:
        """Estimate a sum of runs, weighted for each classifier, in the replicates that have all."""
        own, shared = (
            np.zeros(self.study.replicates),
            np.zeros((self.study.replicates, self.study.parts)),
        )
        for label, weight in weights.items():
            used = np.flatnonzero(weight)
            own += weight[used] @ self.values(label, response)[used]
            if (parts := self._parts(label, response)) is not None:
                shared += np.tensordot(weight[used], parts[used], 1)
        complete = ~np.isnan(own)
        if not complete.any():
            return None
        draws = np.r_[own[complete], shared[complete].mean(axis=0)]
        return self._replication(response).estimate(np.where(abs(draws) < ROUNDING, 0, draws))

    @cached_property
    def _values(self) -> dict[tuple[str, str], np.ndarray]:
        return {}

    def _parts(self, classifier: str, response: str) -> np.ndarray | None:
        return self.parts[classifier][MEASURES.index(response)] if self.parts else None

    def _replication(self, response: str) -> Replication:
        study = self.study
        # What rounding each run's rate to whole test rows adds to an effect.
        counted = response in ("CR", "rCR") and study.test_rows > 0
        least = 1 / (study.test_rows * np.sqrt(3 * len(study.core.runs))) if counted else 0.0
        return Replication(
            study.overlap, study.parts, least, study.groups - 1 if study.groups else np.inf
        )

    def _fit(self, classifier: str, response: str) -> ResponseModel | None:
        study, size = self.study, len(self.study.core.runs)
        # Another classifier's parameter is no factor here, so nothing can be credited to it.
        coded = study.core.coded() * [
            study.applies((i,), classifier) for i in range(len(study.settings))
        ]
        terms = [term for term in study.terms if study.applies(term, classifier)]
        values, parts = self.values(classifier, response)[:size], self._parts(classifier, response)
        return fit_response(coded, terms, values, study.errors, self._replication(response), parts)


def collect(study: Study, store: Store) -> Screening:
    local = [f"{LOCAL_CR}{name}" for name in study.classes]
    shape = len(MEASURES), len(study.plan.runs), study.replicates, study.parts
    parts = {label: np.full(shape, np.nan) for label in study.cache_keys if study.parts}
    rows, used = [], set()
    for order, (label, cache_keys) in enumerate(study.cache_keys.items()):
        for run, cache_key in enumerate(cache_keys):
            for record in store.records(cache_key, study.replicates, details=False):
                found = record.measures
                numbers = [found.get(name, np.nan) for name in (*MEASURES, *_RAW, "train_rows")]
                numbers += found.get("local_CR", [np.nan] * len(local))
                head = (run + 1, record.replicate, order, label, record.status, record.message)
                rows.append((*head, *numbers))
                used.add(record.environment)
                if "parts" in found:
                    parts[label][:, run, record.replicate - 1] = [
                        found["parts"][m] for m in MEASURES
                    ]
    rows.sort(key=lambda row: row[:3])
    about = ["classifier", "status", "message"]
    names = ["run", "replicate", "", *about, *MEASURES, *_RAW, "train_rows", *local]
    kinds = {"run": int, "replicate": int, "train_rows": "Int64"} | dict.fromkeys(MEASURES, float)
    table = pd.DataFrame(rows, columns=names).astype(kinds)

    ratios = RATIOS if study.reference else ()
    for ratio in ratios:
        best = _grid(study, table, REFERENCE, ratio[1:])[table.run - 1, table.replicate - 1]
        # A ratio to something that is not positive would turn better and worse around.
        table[ratio] = table[ratio[1:]] / np.where(best > 0, best, np.nan)
    table = table.merge(study.plan.table(), on="run", how="left")
    shown = ["run", "replicate", *study.plan.names, *about, *MEASURES, *ratios, *_RAW, *local]
    environments = store.environments(used)
    drawn = {label: _best_and_worst(study, table, label, store) for label in study.cache_keys}
    return Screening(study, table[[*shown, "train_rows"]], parts, drawn, environments)


def _best_and_worst(
    study: Study, results: pd.DataFrame, label: str, store: Store
) -> list[tuple[int, dict[str, Any]]]:
    rates = _grid(study, results, label, "CR")
    runs = np.flatnonzero(~np.isnan(rates[:, 0]))
    means = np.nanmean(rates[runs], axis=1)
    chosen = runs[[means.argmax(), means.argmin()]].tolist() if len(runs) else []
    return [
        (run, next(store.records(study.cache_keys[label][run], 1)).details or {}) for run in chosen
    ]


def _grid(study: Study, results: pd.DataFrame, classifier: str, response: str) -> np.ndarray:
    rows = results.loc[results["classifier"] == classifier, ["run", "replicate", response]]
    values = np.full((len(study.plan.runs), study.replicates), np.nan)
    values[rows["run"] - 1, rows["replicate"] - 1] = rows[response]
    return values
