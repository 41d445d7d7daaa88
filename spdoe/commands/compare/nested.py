"""Nested cross-validation of the whole procedure of comparing classifiers and keeping the best.

The best of several scores is optimistic, because chance helped to make it the best. So in each
outer split the winner is picked from the training rows alone, and only then scored on the test
rows.
"""

from collections.abc import Mapping

import numpy as np

from spdoe.commands.compare.fit import fit_key
from spdoe.commands.compare.schemes import Scheme
from spdoe.comparison.nested import INNER_FOLDS
from spdoe.errors import InputError
from spdoe.evaluation.evaluate import Evaluation, Trial
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.scoring import Scoring, row_estimate
from spdoe.evaluation.splitting import Listed, forward_folds
from spdoe.execution.jobs import Job, Output
from spdoe.simulate.splits import fold_numbers
from spdoe.simulate.streams import Streams


def nested_scheme(outer: Scheme, models: Mapping[str, Classifier], *, asked: bool) -> Scheme | None:
    """Return a scheme that lists each outer split followed by its inner folds."""
    if len(models) < 2 or any(isinstance(model, FittedModel) for model in models.values()):
        if asked:
            raise InputError("needs two or more classifiers, none of them already fitted.")
        return None
    source, data, splits = outer.source, outer.source.data, []
    # Rows that the outer splits keep together must stay together in the inner folds too.
    units = getattr(source.splitting.splitter, "units", data.groups)
    for number in range(1, outer.count + 1):
        splits.append((train := source.positions(number)[0], source.positions(number)[1]))
        if source.splitting.facts.kind == "time":
            splits += forward_folds(data, source.splitting.facts.column, train, INNER_FOLDS).splits
            continue
        groups = None if units is None else units[train]
        if len(np.unique(train if groups is None else groups)) < INNER_FOLDS:
            if asked:
                raise InputError(f"needs {INNER_FOLDS} groups or rows to train on in every split.")
            return None
        folds = fold_numbers(
            data.y[train], groups, INNER_FOLDS, Streams(outer.seed, number)("inner")
        )
        splits += [(train[folds != k], train[folds == k]) for k in range(INNER_FOLDS)]
    identity = outer.identity | {"nested": INNER_FOLDS}
    return Scheme(
        "nested", outer.seed, source.split_by(Listed(tuple(splits))), identity, len(splits)
    )


def nested_job(scheme: Scheme, model: Classifier, scoring: Scoring) -> Job:
    lead = Scoring(scoring.measures[:1], scoring.decision, always=())
    trial = Trial(scheme.seed, scheme.source, model, lead)
    return trial.job(fit_key(scheme, rule=model.identity), _record_leading_measure, keep=True)


def _record_leading_measure(evaluation: Evaluation) -> Output:
    source, (measure,) = evaluation.trial.source, evaluation.trial.scoring.measures
    clusters = getattr(source, "clusters", None)
    units = None if clusters is None else clusters[evaluation.rows]
    if (evaluation.replicate - 1) % (1 + INNER_FOLDS):
        return {"value": measure.score(evaluation.predictions)}, None
    return row_estimate(measure, evaluation.predictions, units), None
