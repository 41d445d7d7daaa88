"""What a screening study records of each fit."""

from typing import Any

import numpy as np

from spdoe.evaluation.evaluate import Evaluation, Trial
from spdoe.evaluation.measures import MEASURES, SKILL, THESIS
from spdoe.evaluation.settings import changed
from spdoe.execution.jobs import Job, Output, cache_key_of
from spdoe.membership.measures import local_rates

#: Raise this when the data, the scaling or the measures change, and stored fits are made again.
_VERSION = 1
#: The number of the first replicate's test rows that are kept for the figures.
_ROWS_DRAWN = 300
#: With more classes than this, only each row's membership in its assigned class is kept.
MOST_CLASSES_DRAWN = 8
#: The entry with each class's recall. No user's measure can have this name.
RECALLS = "\trecalls"


def job(trial: Trial) -> Job:
    identity = {
        "version": _VERSION,
        "seed": trial.seed,
        "data": trial.source.identity(),
        "settings": changed(trial.values, trial.source.settings),
        "rule": trial.rule.identity,
    }
    return trial.job(cache_key_of(identity), _record, keep=True)


def _record(evaluation: Evaluation) -> Output:
    predictions, on_a_table = evaluation.predictions, evaluation.trial.source.table is not None
    always = [MEASURES[name] for name in THESIS] + ([SKILL] if on_a_table else [])
    measures: dict[str, Any] = evaluation.measured(always)
    truth, assigned, width = predictions.truth, predictions.assigned, len(predictions.labels)
    measures["local_CR"] = local_rates(truth, assigned, width).tolist()
    if on_a_table:
        measures[RECALLS] = local_rates(assigned, truth, width).tolist()
    if "train_rows" in evaluation.facts:
        measures["train_rows"] = evaluation.facts["train_rows"]
    if evaluation.replicate > 1:
        return measures, None
    # A table may be sorted by class, so its first rows would not do.
    drawn, scaled = np.linspace(0, len(truth) - 1, min(len(truth), _ROWS_DRAWN)), predictions.scaled
    if width > MOST_CLASSES_DRAWN:
        scaled = np.take_along_axis(scaled, predictions.own[:, None], axis=1)
    rows = {"scaled": scaled.round(3), "truth": truth, "assigned": predictions.own}
    return measures, {name: values[drawn.astype(int)].tolist() for name, values in rows.items()}
