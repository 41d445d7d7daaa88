"""What a comparison records of each fit: its memberships, or only a count of its errors."""

from functools import partial
from typing import Any

import numpy as np

from spdoe.commands.compare.schemes import Scheme
from spdoe.evaluation.evaluate import BayesRule, Evaluation, Trial
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.scoring import Decision, Scoring
from spdoe.execution.jobs import Job, Output, cache_key_of

#: Raise this when the splits or what a fit records change, so that stored fits are recomputed.
_VERSION = 1


def fit_key(scheme: Scheme, **identity: Any) -> str:
    return cache_key_of({"version": _VERSION} | scheme.identity | identity)


def memberships_job(scheme: Scheme, rule: Classifier | BayesRule) -> Job:
    """Return the job whose records hold the predictions themselves, for the assessments to read."""
    key = fit_key(scheme, rule=rule.identity, keep=True)
    return Trial(scheme.seed, scheme.source, rule).job(key, _memberships, keep=False)


def errors_job(scheme: Scheme, model: Classifier, decision: Decision) -> Job:
    key = fit_key(scheme, rule=model.identity, keep=False)
    trial = Trial(scheme.seed, scheme.source, model, Scoring(decision=decision))
    return trial.job(key, partial(_count_errors, scheme.name), keep=True)


def _memberships(evaluation: Evaluation) -> Output:
    predictions = evaluation.predictions
    details = {"memberships": predictions.probabilities, "assigned": predictions.assigned}
    details |= {} if predictions.scores is None else {"scores": predictions.scores}
    return {"chose": evaluation.facts.get("chose", {})}, {"rows": evaluation.rows} | details


def _count_errors(scheme: str, evaluation: Evaluation) -> Output:
    predictions = evaluation.predictions
    wrong = predictions.assigned != predictions.truth
    counts: dict[str, Any] = {"wrong": int(wrong.sum()), "rows": len(wrong)}
    if scheme == "apparent":
        _, true, given = predictions.counts
        counts["no_information"] = float(1 - true @ given / len(wrong) ** 2)
    if scheme == "bootstrap":
        source: Any = evaluation.trial.source
        train = source.positions(evaluation.replicate)[0]
        unseen, optimism = np.delete(wrong, train), float(wrong.mean() - wrong[train].mean())
        counts = {"wrong": int(unseen.sum()), "rows": len(unseen), "optimism": optimism}
    return counts, None
