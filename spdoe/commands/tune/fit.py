"""A tuning study's fits: each point on each fold, and the final fits on the held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from spdoe.errors import InputError
from spdoe.estimators.search.racing import share_of
from spdoe.evaluation.evaluate import BayesRule, Evaluation, Trial
from spdoe.evaluation.measures import SKILL
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.scoring import Scoring, as_estimate, row_estimate
from spdoe.evaluation.settings import Values, changed
from spdoe.evaluation.sources import Source, Tabular
from spdoe.evaluation.splitting import Listed, forward_folds
from spdoe.execution.jobs import Job, Origin, Output, cache_key_of
from spdoe.simulate.splits import fold_numbers
from spdoe.simulate.streams import Streams

#: Raise this when the rows or the measure change, so that stored fits are recomputed.
_VERSION = 1


@dataclass(frozen=True)
class Rows:
    """The rows of a tuning study, which all come from one split of the data.

    The search cross-validates on that split's training rows. Its test rows are used only to test
    the final fits.
    """

    seed: int
    in_folds: Tabular
    final: Tabular
    folds: int
    #: A sentence on how the test rows and the folds are chosen, or "" if both are random.
    phrase: str
    digest: str
    remarks: tuple[Notice, ...]

    def job(self, model: Model, scoring: Scoring) -> Job:
        """Return a job with one replicate per fold."""
        key = cache_key_of({"rows": self.digest, "rule": model.identity})
        job = Trial(self.seed, self.in_folds, model, scoring).job(key, _on_fold, keep=True)
        # All points count as one classifier, so that one fit checks the whole stored search.
        return replace(job, origin=Origin.of(model, model.maker.identity))

    @property
    def fold_rows(self) -> list[int]:
        """The number of training rows in each fold."""
        return [len(self.in_folds.positions(fold + 1)[0]) for fold in range(self.folds)]

    def part(self, fold: int, share: float, tested: float = 1.0) -> "Rows":
        """Return one fold with a share of its training rows, and a share of its test rows."""
        y, rng = self.in_folds.data.y, Streams(self.seed, fold + 1)("racing")
        sides = zip(self.in_folds.positions(fold + 1), (share, tested), strict=True)
        table = self.in_folds.only(
            *(share_of(rows, y[rows], side_share, rng) for rows, side_share in sides)
        )
        digest = cache_key_of([self.digest, fold, share, tested])
        return replace(self, in_folds=table, folds=1, digest=digest)

    def final_job(self, model: Model | BayesRule, scoring: Scoring) -> Job:
        key = cache_key_of({"rows": self.digest, "rule": model.identity, "final": 2})
        trial = Trial(self.seed, self.final, model, scoring, first=0)
        return trial.job(key, _on_test_rows, keep=True)


def _on_fold(evaluation: Evaluation) -> Output:
    predictions, measures = evaluation.predictions, evaluation.trial.scoring.measures
    record: dict[str, float] = {"error": float(np.mean(predictions.truth != predictions.assigned))}
    for measure in measures:
        estimate = as_estimate(row_estimate(measure, predictions, None)).estimate
        record |= {measure.name: estimate.value, variance_of(measure.name): estimate.se**2}
    return record, None


def variance_of(measure: str) -> str:
    """Return the name under which a fold records a measure's sampling variance over its rows."""
    return f"{measure}\tvariance"


def _on_test_rows(evaluation: Evaluation) -> Output:
    predictions, source = evaluation.predictions, evaluation.trial.source
    assert isinstance(source, Tabular)
    wrong = predictions.truth != predictions.assigned
    units = None if source.clusters is None else source.clusters[evaluation.rows]
    details = {
        "wrong": np.flatnonzero(wrong).tolist(),
        "groups": None if units is None else units.tolist(),
        "measures": {
            measure.name: row_estimate(measure, predictions, units)
            for measure in (SKILL, *evaluation.trial.scoring.measures)
        },
    }
    return {"error": float(wrong.mean())}, details


def draw_rows(source: Source, values: Values, seed: int, folds: int) -> Rows:
    identity = {
        "version": _VERSION,
        "seed": seed,
        "data": source.identity(),
        "settings": changed(values, source.settings),
        "folds": folds,
    }
    table = source.as_table(values, seed)
    facts = table.splitting.facts
    train, test = table.positions(max(facts.count, 1))
    if facts.kind == "time":
        inner = forward_folds(table.data, facts.column, train, folds)
        phrase = f"Each fold learns the past and tests the future. At the end, {facts.phrase}."
    elif facts.count > 1:
        inner = _other_splits(table, test)
        last = (
            f"The rows with {facts.column} {facts.values[-1]}"
            if facts.values
            else "The last test set"
        )
        phrase = f"{last} serve the final test, and the other splits are the folds."
        phrase = phrase if facts.values else phrase.replace(" serve ", " serves ")
    else:
        inner, phrase = _random_folds(table, train, folds, seed), ""
    return Rows(
        seed, table.split_by(inner), table.only(train, test), len(inner.splits), phrase,
        cache_key_of(identity), table.remarks,
    )  # fmt: skip


def _random_folds(table: Tabular, rows: np.ndarray, folds: int, seed: int) -> Listed:
    groups = None if table.data.groups is None else table.data.groups[rows]
    if (units := len(rows) if groups is None else len(set(groups))) < folds:
        raise InputError(
            f"{folds:,} folds need as many {'rows' if groups is None else 'groups'}, and the "
            f"search has {units:,}. Set fewer folds."
        )
    numbers = fold_numbers(table.data.y[rows], groups, folds, Streams(seed, 1)("folds"))
    return Listed(tuple((rows[numbers != k], rows[numbers == k]) for k in range(folds)))


def _other_splits(table: Tabular, final_test: np.ndarray) -> Listed:
    """Return all splits but the last, without the rows that the last one tests."""
    splits = (table.positions(r) for r in range(1, table.splitting.facts.count))
    rest = [tuple(side[~np.isin(side, final_test)] for side in split) for split in splits]
    usable = tuple((train, test) for train, test in rest if len(train) and len(test))
    if len(usable) < 2:
        raise InputError(
            "the last split is kept for the final test, and the search needs two more. Choose a "
            "split with at least three."
        )
    return Listed(usable)
