"""What a stress study records of each pass over the rows."""

from typing import Any

import numpy as np

from spdoe.evaluation.evaluate import Evaluation, Trial
from spdoe.evaluation.scoring import INFLUENCE, packed
from spdoe.execution.jobs import Job, Output, cache_key_of

#: Raise this when the faults or the records change, and stored runs are made again.
_VERSION = 1
#: The leading measure on the half of the rows that proposes pairs, and on the half that confirms.
SEARCH, CONFIRM = "\tsearch", "\tconfirm"
#: A number that is the same for the same predictions, and hardly ever otherwise.
TRACE = "\ttrace"


def job(trial: Trial) -> Job:
    identity = {
        "stress": _VERSION,
        "seed": trial.seed,
        "data": trial.source.identity(),
        "settings": trial.values,
        "rule": trial.rule.identity,
        "measures": [measure.name for measure in trial.scoring.measures],
    }
    identity |= {"remedy": trial.remedy.identity} if trial.remedy else {}
    return trial.job(cache_key_of(identity), _record, keep=False)


def _record(evaluation: Evaluation) -> Output:
    measures: dict[str, Any] = evaluation.measured()
    predictions, lead = evaluation.predictions, evaluation.trial.scoring.measures[0]
    every = evaluation.trial.source.parts
    assert every is not None
    parts, halves = every[evaluation.rows], {}
    for name, marked in ((SEARCH, parts % 2 == 0), (CONFIRM, parts % 2 == 1)):
        halves[name] = predictions.take(np.flatnonzero(marked))
        measures[name] = lead.score(halves[name]) if marked.any() else np.nan
    if not np.isnan(measures[CONFIRM]):
        added = lead.influence(halves[CONFIRM], parts[parts % 2 == 1] // 2, (every.max() + 1) // 2)
        measures[INFLUENCE][CONFIRM] = packed(added)
    squares = np.square(predictions.probabilities).sum()
    return measures | {TRACE: float(squares + predictions.assigned.sum())}, None
