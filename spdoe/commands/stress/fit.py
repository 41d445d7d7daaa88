"""What a stress study records of each pass over the rows."""

from typing import Any

import numpy as np

from spdoe.evaluation.evaluate import Evaluation, Trial
from spdoe.evaluation.scoring import INFLUENCE, packed
from spdoe.execution.jobs import Job, Output, cache_key_of

#: Raise this when the faults or the records change, so that stored runs are recomputed.
_VERSION = 1
#: The keys of the leading measure on two halves of the rows: the half used to search for harmful
#: pairs of faults, and the half used to confirm them.
SEARCH, CONFIRM = "\tsearch", "\tconfirm"
#: The key of a checksum of the predictions, which shows whether two runs predicted the same.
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
    all_parts = evaluation.trial.source.parts
    assert all_parts is not None
    parts, halves = all_parts[evaluation.rows], {}
    for name, marked in ((SEARCH, parts % 2 == 0), (CONFIRM, parts % 2 == 1)):
        halves[name] = predictions.take(np.flatnonzero(marked))
        measures[name] = lead.score(halves[name]) if marked.any() else np.nan
    if not np.isnan(measures[CONFIRM]):
        added = lead.influence(
            halves[CONFIRM], parts[parts % 2 == 1] // 2, (all_parts.max() + 1) // 2
        )
        measures[INFLUENCE][CONFIRM] = packed(added)
    squares = np.square(predictions.probabilities).sum()
    return measures | {TRACE: float(squares + predictions.assigned.sum())}, None
