"""Remedies that leave the fit alone, and change its inputs or its outputs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import make_pipeline

from spdoe.estimators.encoding import Encoder
from spdoe.estimators.indicators import NumberScaler, indicator_columns
from spdoe.estimators.outputs import Classified
from spdoe.evaluation.bags import pooled
from spdoe.evaluation.learner import Learner
from spdoe.evaluation.split import Split
from spdoe.membership.scalings import dirichlet

_MOST_STEPS, _TOLERANCE = 500, 1e-7
#: The detector of novel rows learns from at most so many rows, and looks at so many neighbours.
_MOST_KNOWN, _NEIGHBOURS = 5000, 20


def recalibrate(learner: Learner) -> Classified:
    def learn() -> Callable[[np.ndarray], np.ndarray]:
        return dirichlet(learner.cross_validated().probabilities, learner.split.y_train)

    probabilities = learner.remember("calibration", learn)(learner.classify().probabilities)
    return Classified(probabilities, probabilities.argmax(axis=1))


def clip(learner: Learner) -> Classified:
    return _by_column(learner, lambda values, known: values.clip(known.min(), known.max()))


def align(learner: Learner) -> Classified:
    return _by_column(learner, _aligned)


def _aligned(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    # Equal values need not have a spread of exactly 0.
    stretch = known.std() / values.std() if np.ptp(values) else 0
    moved = known.mean() + (values - values.mean()) * stretch
    # Whole numbers stay whole, since a model may take them for codes.
    return moved if (known % 1).any() else moved.round()


def _by_column(
    learner: Learner, repair: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> Classified:
    """``repair`` gets a numeric column's test values and its normal values, both without gaps."""
    X = learner.split.X_test.copy()
    for tested, reference in learner.references():
        for j in np.flatnonzero(reference.numeric):
            known, rows = reference.X_train[:, j], tested & np.isfinite(X[:, j])
            if rows.any() and len(known := known[np.isfinite(known)]):
                X[rows, j] = repair(X[rows, j], known)
    return learner.classify(replace(learner.split, X_test=X))


def adjust_prior(learner: Learner) -> Classified:
    probabilities = learner.classify().probabilities.copy()
    for tested, reference in learner.references():
        before = learner.remember(_name("prior", reference), partial(_prior, learner, reference))
        probabilities[tested] = with_estimated_prior(probabilities[tested], before)
    return Classified(probabilities, probabilities.argmax(axis=1))


def _name(what: str, reference: Split) -> tuple[str, int]:
    """Tell the two halves of a fitted model's rows apart."""
    return what, -1 if reference.train_rows is None else int(reference.train_rows[0])


def _prior(learner: Learner, reference: Split) -> np.ndarray:
    """Unlike the shares of the labels, the mean probabilities hold for a weighted model too."""
    return learner.on_training_rows(reference).probabilities.mean(axis=0)


def with_estimated_prior(probabilities: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Return the posteriors under the EM estimate of the class shares (Saerens et al., 2002)."""
    ratios, prior = probabilities / before.clip(1e-12), before.clip(1e-12)
    for _ in range(_MOST_STEPS):
        adjusted = ratios * prior
        adjusted /= adjusted.sum(axis=1, keepdims=True)
        prior, last = adjusted.mean(axis=0).clip(1e-12), prior
        if abs(prior - last).max() < _TOLERANCE:
            break
    return adjusted


def reject_novel(learner: Learner, cost: float, share: float) -> Classified:
    """``share`` is about how many of the normal rows are rejected."""
    split, novel = learner.split, np.zeros(len(learner.split.y_test), bool)
    for tested, reference in learner.references():
        learn = partial(_detector, reference, share, learner.streams("novelty"))
        with config_context(transform_output="default"):
            detector = learner.remember((share, *_name("novelty", reference)), learn)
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
