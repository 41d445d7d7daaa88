"""What a worker does with one batch, and what is recorded of it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from spdoe.commands.diagnose.arrival import Arrival
from spdoe.commands.diagnose.batch import Batch
from spdoe.commands.diagnose.diagnosis import Diagnosis
from spdoe.commands.diagnose.replay import diagnose
from spdoe.commands.diagnose.tallies import Tally, tally
from spdoe.evaluation.evaluate import Trial, predictions_for
from spdoe.evaluation.measures.measure import Predictions
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.sources import Tabular
from spdoe.evaluation.split import Split
from spdoe.execution.jobs import Job, Output, cache_key_of
from spdoe.simulate.streams import Streams
from spdoe.studies.stored import Stored

#: Raise this when the diagnosis or its record changes, so that stored ones are made again.
_VERSION = 1
#: The key under which a record holds its `Outcome`.
OUTCOME = "outcome"
_MOST_TALLIES = 8


@dataclass(frozen=True)
class Outcome(Stored):
    diagnosis: Diagnosis
    #: By name, how the values of the columns in question are distributed.
    tallies: dict[str, Tally]

    def to_json(self) -> str:
        """Keep NaN, which marks an unknown interval and which pydantic would not write."""
        return json.dumps(asdict(self), default=lambda number: number.item())


@dataclass(frozen=True)
class Task:
    #: The model on the clean reference.
    trial: Trial
    arrival: Arrival
    limits: Mapping[str, float]
    #: The positions of the predictors in which faults are sought.
    read: tuple[int, ...]

    def jobs(self) -> tuple[Job, Job]:
        """Return the diagnosis, and the job in which the model only classifies the batch."""
        trial, arrival = self.trial, self.arrival
        costs = arrival.cost_columns and arrival.cost_columns.digest
        batch = [arrival.table.key, arrival.form.key, arrival.y.tolist(), costs]
        shared = ["diagnose", _VERSION, trial.seed, trial.source.identity(), trial.rule.identity]
        measures = [measure.name for measure in trial.scoring.measures]
        key = cache_key_of([*shared, batch, measures, self.limits, self.read])
        return (
            trial.job_doing(key, partial(_diagnose, self)),
            trial.job_doing(cache_key_of([key, "pass"]), partial(_only_classify, self)),
        )

    def classify(self) -> Predictions:
        """Have the model classify all the batch's rows, as they arrived."""
        trial, arrival = self.trial, self.arrival
        X, y, rows = arrival.X, np.maximum(arrival.y, 0), np.arange(len(arrival.y))
        split = Split(X[:0], y[:0], X, y, trial.source.names, arrival.categories, rows[:0], rows)
        model = cast(FittedModel, trial.rule)
        on_batch = replace(
            trial,
            rule=replace(model, inputs=replace(model.inputs, form=arrival.form)),
            scoring=replace(trial.scoring, cost_columns=arrival.cost_columns),
        )
        return predictions_for(on_batch, split.with_table(arrival.table), Streams(trial.seed, 1))


def _only_classify(task: Task, replicate: int) -> Output:
    task.classify()
    return {}, None


def _diagnose(task: Task, replicate: int) -> Output:
    arrival, source = task.arrival, cast(Tabular, task.trial.source)
    batch = Batch(arrival.X, arrival.categories, arrival.labelled, task.classify)
    if arrival.labelled and len(kept := np.flatnonzero(arrival.y >= 0)) < len(arrival.y):
        batch = replace(batch, X=arrival.X[kept], classify=lambda: task.classify().take(kept))
    found = diagnose(task.trial, batch, task.limits, task.read)
    names = [name for cause in found.causes for name in cause.columns]
    names += [oddity.column for oddity in found.oddities]
    names = [*[each.column for each in arrival.mismatches if not each.minor][:2], *names]
    columns = [source.names.index(name) for name in dict.fromkeys(names) if name in source.names]
    tallies = {
        source.names[j]: tally(source.data.X[:, j], arrival.X[:, j], arrival.categories.get(j))
        for j in columns[:_MOST_TALLIES]
    }
    return {OUTCOME: Outcome(found, tallies).to_json()}, None
