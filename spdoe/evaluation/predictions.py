"""A classifier's outputs for some test rows, with everything else that a measure needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spdoe.estimators.outputs import OutputKind
from spdoe.membership.arrays import on_simplex
from spdoe.membership.beta import BetaScaler
from spdoe.membership.measures import by_row


@dataclass(frozen=True)
class Predictions:
    #: A row per test row and a column per class, as the classifier gave them.
    probabilities: np.ndarray
    #: Each row's true and assigned class, as positions in ``labels``.
    truth: np.ndarray
    assigned: np.ndarray
    #: The classes, as the user's own code knows them.
    labels: np.ndarray
    output: OutputKind = "probabilities"
    #: If the probabilities are the softmax of known scores, those scores.
    scores: np.ndarray | None = None
    #: The positive class of recall and similar measures. With None they are averaged over the
    #: classes.
    positive: int | None = None
    #: The cost of each assignment: a row per true class and a column per assigned class.
    costs: np.ndarray | None = None
    #: The classifier's own assignments, if a threshold has replaced them.
    overruled: np.ndarray | None = None
    #: If rows may be rejected: the cost for each rejected row, and NaN for each classified row.
    rejection_costs: np.ndarray | None = None

    def with_rejections(self, losses: np.ndarray) -> np.ndarray:
        """Replace the loss of each rejected row by the cost of rejecting it."""
        costs = self.rejection_costs
        return losses if costs is None else np.where(np.isnan(costs), losses, costs)

    @property
    def own(self) -> np.ndarray:
        """The classifier's own assignments, which AS uses whatever the study's threshold."""
        return self.assigned if self.overruled is None else self.overruled

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            probabilities=self.probabilities[rows],
            scores=None if self.scores is None else self.scores[rows],
            truth=self.truth[rows],
            assigned=self.assigned[rows],
            overruled=self.own[rows],
            rejection_costs=None if self.rejection_costs is None else self.rejection_costs[rows],
        )

    def evidence(self, label: int) -> np.ndarray:
        """Return numbers that rank the rows by their probability of one class."""
        if self.output != "scores":
            return self.probabilities[:, label]
        # Softmax rounds large scores to 0 and 1, but their log odds still tell them apart.
        scores = np.log(self.probabilities.clip(1e-320)) if self.scores is None else self.scores
        return scores[:, label] - np.logaddexp.reduce(np.delete(scores, label, axis=1), axis=1)

    def ranks(self, label: int) -> np.ndarray:
        """Return each row's dense rank by `evidence`, from 0 for the highest."""
        return np.unique(-self.evidence(label), return_inverse=True)[1]

    @cached_property
    def counts(self) -> np.ndarray:
        """Count, for each class, the correct rows, the true rows and the assigned rows.

        The result has these three rows and a column per class.
        """
        hits = self.truth[self.truth == self.assigned]
        class_vectors = (hits, self.truth, self.assigned)
        return np.array(
            [np.bincount(rows, minlength=len(self.labels)) for rows in class_vectors], float
        )

    @cached_property
    def scaled(self) -> np.ndarray:
        """The memberships after a beta scaling that is fitted to these same rows."""
        scaler = BetaScaler(np.arange(len(self.labels)))
        return scaler.fit_transform(self.probabilities, self.truth)

    @cached_property
    def raw_by_row(self) -> np.ndarray:
        """Each row's contribution to each measure of Garczarek (2002), before scaling."""
        return by_row(on_simplex(self.probabilities), self.truth, self.own)

    @cached_property
    def scaled_by_row(self) -> np.ndarray:
        return by_row(on_simplex(self.scaled), self.truth, self.own)

    @cached_property
    def scaling_influence(self) -> np.ndarray:
        """Each row's influence on the scaled measures through its effect on the fitted scaling.

        Scaling makes the mean membership of the rows assigned to a class equal to the share of
        those rows that are correct. A row shifts that mean in proportion to the difference between
        its outcome (1 if correct, otherwise 0) and its membership.
        """
        scaled, rows = on_simplex(self.scaled), np.arange(len(self.truth))
        region = self.probabilities.argmax(axis=1)
        membership = scaled[rows, region]
        # A small step on the logit scale leaves memberships of 0 and 1 where they are.
        moved = scaled.copy()
        moved[rows, region] *= 1.001
        moved /= moved.sum(axis=1, keepdims=True)
        steps = np.bincount(region, moved[rows, region] - membership)
        changes = by_row(moved, self.truth, self.own) - self.scaled_by_row
        slopes = np.array([np.bincount(region, change) for change in changes])
        return (slopes / np.where(steps > 1e-12, steps, np.inf))[:, region] * (
            (region == self.truth) - membership
        )
