"""What a screening study records of each fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from spdoe.evaluation.evaluate import Evaluation, Trial
from spdoe.evaluation.measures import MEASURES, SCALED_SCORES, SKILL, THESIS
from spdoe.evaluation.settings import changed
from spdoe.evaluation.sources import Simulated
from spdoe.execution.jobs import Job, Output, cache_key_of
from spdoe.membership.measures import local_rates
from spdoe.robustness.remedies import Planned

#: Raise this when the data, the scaling or the measures change, so that stored fits are recomputed.
_VERSION = 1
#: The number of the first replicate's test rows that are kept for the figures.
_ROWS_DRAWN = 300
#: With more classes than this, only each row's membership in its assigned class is kept.
MOST_CLASSES_DRAWN = 8
#: The key under which a simulated run records its classes, which may be a subset of the study's.
CLASSES = "\tclasses"


def job(trial: Trial) -> Job:
    return trial.job(cache_key_of(_identity(trial)), _record, keep=True)


def remedied_job(trial: Trial, planned: Planned) -> Job:
    """Return the job of a fit with a remedy.

    It records only the remedy's responses, which saves the time of scaling the memberships.
    """
    key = cache_key_of(_identity(trial) | {"remedy": planned.remedy.identity})
    remedied = replace(trial, remedy=planned.remedy, scoring=planned.scoring)
    return remedied.job(key, _responses, keep=True)


def _responses(evaluation: Evaluation) -> Output:
    return evaluation.measured(), None


def _identity(trial: Trial) -> dict[str, Any]:
    return {
        "version": _VERSION,
        "seed": trial.seed,
        "data": trial.source.identity(),
        "settings": changed(trial.values, trial.source.settings),
        "rule": trial.rule.identity,
    }


def _record(evaluation: Evaluation) -> Output:
    predictions, on_a_table = evaluation.predictions, evaluation.trial.source.table is not None
    always = [MEASURES[name] for name in (*THESIS, *SCALED_SCORES)]
    always += [SKILL] if on_a_table else []
    measures: dict[str, Any] = evaluation.measured(always)
    truth, assigned, width = predictions.truth, predictions.assigned, len(predictions.labels)
    measures["local_CR"] = local_rates(truth, assigned, width).tolist()
    source = evaluation.trial.source
    if isinstance(source, Simulated):
        measures[CLASSES] = list(source.classes)
    if "train_rows" in evaluation.facts:
        measures["train_rows"] = evaluation.facts["train_rows"]
    if evaluation.replicate > 1:
        return measures, None
    # Take evenly spaced rows, not the first ones, since a table may be sorted by class.
    drawn, scaled = np.linspace(0, len(truth) - 1, min(len(truth), _ROWS_DRAWN)), predictions.scaled
    if width > MOST_CLASSES_DRAWN:
        scaled = np.take_along_axis(scaled, predictions.own[:, None], axis=1)
    rows = {"scaled": scaled.round(3), "truth": truth, "assigned": predictions.own}
    details = {name: values[drawn.astype(int)].tolist() for name, values in rows.items()}
    return measures, details | {"classes": list(source.classes)}
