"""The remedies that are no classifier: they label further rows, or refuse to classify some."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline

from spdoe.estimators.encoding import Encoder
from spdoe.estimators.indicators import NumberScaler, indicator_columns
from spdoe.estimators.outputs import Classified
from spdoe.evaluation.bags import pooled
from spdoe.evaluation.learner import Learner, without_test_labels
from spdoe.evaluation.split import Split
from spdoe.simulate.splits import ranks_within

#: Number of rounds in which self-training and active learning add rows.
_ROUNDS = 5
#: Active learning begins with this share of its rows, which are drawn at random.
_START = 0.25
#: The novelty detector's maximum number of training rows, and its number of neighbours.
_MOST_KNOWN, _NEIGHBOURS = 5000, 20


def _with_left_out(learner: Learner) -> Split | None:
    """Return a split whose training rows are the learner's, and then those that were left out."""
    split, rest = learner.split, learner.left_out()
    return rest and split.with_rows("train", (split, "train"), (rest, "train"))


def _classify_among(
    learner: Learner, pool: Split, known: np.ndarray, asked: np.ndarray
) -> np.ndarray:
    """Learn from some of a pool's training rows, and return the probabilities of others."""
    inner = pool.take("train", known).with_rows("test", (pool.take("train", asked), "train"))
    return learner.classify(without_test_labels(inner), None).probabilities


def _on_chosen_rows(learner: Learner, name: str, choose: Callable[[Split], Split]) -> Classified:
    def learn() -> Split | None:
        pool = _with_left_out(learner)
        return pool and choose(pool)

    if (chosen := learner.remember(name, learn)) is None:
        return learner.classify()
    return learner.classify(learner.split.with_rows("train", (chosen, "train")), name)


def train_on_own_labels(learner: Learner) -> Classified:
    from sklearn.semi_supervised import SelfTrainingClassifier

    def choose(pool: Split) -> Split:
        def labelled(rows: np.ndarray, labels: np.ndarray) -> Split:
            y = np.zeros_like(pool.y_train)
            y[rows] = labels
            return replace(pool, y_train=y)

        def probabilities(known: np.ndarray, labels: np.ndarray, asked: np.ndarray) -> np.ndarray:
            return _classify_among(learner, labelled(known, labels), known, asked)

        y = np.full(len(pool.y_train), -1)
        y[: len(learner.split.y_train)] = learner.split.y_train
        self_training = SelfTrainingClassifier(
            _ByPosition(probabilities, len(learner.source.labels)), max_iter=_ROUNDS
        )
        y = self_training.fit(np.arange(len(y))[:, None], y).transduction_
        return replace(pool, y_train=y).take("train", y >= 0)

    return _on_chosen_rows(learner, "self-trained", choose)


class _ByPosition(ClassifierMixin, BaseEstimator):
    """Adapts a classifier to scikit-learn, with each row's position as the only feature."""

    def __init__(self, probabilities: Callable[..., np.ndarray], classes: int) -> None:
        self.probabilities, self.classes = probabilities, classes

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self._learnt, self.classes_ = (X.ravel(), y), np.arange(self.classes)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.probabilities(*self._learnt, X.ravel())


def choose_rows_to_label(learner: Learner) -> Classified:
    """Choose as many rows as the learner has, reading a label only once its row is chosen."""
    y = learner.split.y_train

    def choose(pool: Split) -> Split:
        ranks = ranks_within(y, learner.streams("first labels").random(len(y)))
        known = np.flatnonzero(ranks < np.maximum(_START * np.bincount(y), 5)[y])
        for size in np.linspace(len(known), len(y), _ROUNDS + 1).round().astype(int)[1:]:
            asked = learner.streams("ties").permutation(
                np.setdiff1d(range(len(pool.y_train)), known)
            )
            if size > len(known):
                ranked = np.sort(_classify_among(learner, pool, known, asked), axis=1)
                least_sure = np.argsort(ranked[:, -1] - ranked[:, -2], kind="stable")
                known = np.union1d(known, asked[least_sure[: size - len(known)]])
        return pool.take("train", known)

    return _on_chosen_rows(learner, "actively learnt", choose)


def reject_novel(learner: Learner, cost: float, share: float) -> Classified:
    """Reject novel test rows. ``share`` is roughly the share of normal rows that are rejected."""
    split, novel = learner.split, np.zeros(len(learner.split.y_test), bool)
    for half, (tested, reference) in enumerate(learner.references()):
        learn = partial(_detector, reference, share, learner.streams("novelty"))
        with config_context(transform_output="default"):
            detector = learner.remember(("novelty", share, half), learn)
            novel[tested] = detector.predict(split.X_test[tested]) < 0
    if split.test_bags is not None:
        votes = Classified(np.eye(2)[novel.astype(int)], novel)
        novel = pooled(votes, split.test_bags, "mean").assigned == 1
    return replace(learner.classify(), rejection_costs=np.where(novel, cost, np.nan))


def _detector(reference: Split, share: float, rng: np.random.Generator) -> Any:
    from sklearn.neighbors import LocalOutlierFactor

    encoder = Encoder(list(reference.categories)).fit(reference.X_train)
    # Many copies of one row would make its neighbourhood infinitely dense.
    rows = rng.permutation(np.unique(encoder.transform(reference.X_train), axis=0))[:_MOST_KNOWN]
    detector = LocalOutlierFactor(
        min(_NEIGHBOURS, len(rows) - 1), algorithm="brute", novelty=True, contamination=share
    )
    with indicator_columns(encoder.indicators()):
        return make_pipeline(encoder, make_pipeline(NumberScaler(), detector).fit(rows))
