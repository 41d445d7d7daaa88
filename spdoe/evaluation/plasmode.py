"""A real table's predictors, with labels that are drawn from a model fitted to that table."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from spdoe.errors import InputError
from spdoe.evaluation.evaluate import Trial, evaluate
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.measures.measure import Predictions
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.settings import Values, changed
from spdoe.evaluation.sources import Tabular, drawn_once
from spdoe.evaluation.splitting import at_random
from spdoe.execution.jobs import in_words, on_one_thread
from spdoe.simulate.streams import Streams

#: A teacher counts as having memorised the table if its accuracy on rows that it was fitted to
#: exceeds its held-out accuracy by at least this much.
_MEMORISATION_GAP = 0.05


class Plasmode(Tabular):
    """A table whose split and labels are drawn again in each replicate.

    The labels come from the probabilities of a fitted teacher model, which is thus the Bayes rule.
    """

    def __init__(self, table: Tabular, teacher: Classifier, seed: int) -> None:
        super().__init__(table.data, table.splitting)
        all_rows, self._teacher = np.arange(len(table.data.y)), teacher.identity
        taught = _predictions(table.only(all_rows, all_rows), teacher, seed)
        if taught.output != "probabilities":
            raise InputError(
                "labels are drawn from the teacher's probabilities, and this one gives none. "
                "Choose one that does, such as logistic or random-forest."
            )
        self.bayes = taught.probabilities / taught.probabilities.sum(axis=1, keepdims=True)
        self.name = f"the predictors of {table.name}, with simulated labels"
        self.remarks = (
            Notice(
                "plasmode",
                "The labels are simulated, which favours models like the teacher.",
                f"The teacher ({teacher.describe()}) is fitted to the table and draws the labels, "
                "so it is the Bayes rule. The intervals hold for these rows and this teacher, and "
                "not for the real labels." + _memory(table, taught, teacher, seed),
            ),
        )

    def _labels(self, streams: Streams) -> np.ndarray:
        assert self.bayes is not None
        uniform = streams("labels").random((len(self.bayes), 1))
        return (self.bayes.cumsum(axis=1)[:, :-1] <= uniform).sum(axis=1)

    def as_table(self, values: Values, seed: int) -> Tabular:
        if changed(values, self.settings):
            return drawn_once(self, values, seed)
        data = replace(self.data, y=self._labels(Streams(seed, 1)), name=self.name)
        table = Tabular(data, at_random(data, seed, self.splitting.share))
        table.bayes, table.remarks = self.bayes, self.remarks
        return table

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"teacher": self._teacher}


def _predictions(table: Tabular, teacher: Classifier, seed: int) -> Predictions:
    with on_one_thread(), warnings.catch_warnings(action="ignore"):
        try:
            return evaluate(Trial(seed, table, teacher), 1).predictions
        except Exception as error:
            cause = in_words(error).rstrip(".")
            raise InputError(f"the teacher cannot be fitted to the table: {cause}.") from None


def _memory(table: Tabular, taught: Predictions, teacher: Classifier, seed: int) -> str:
    """Return a remark if the teacher has memorised single rows, which no classifier can learn."""
    if not isinstance(teacher, Model):
        return ""
    held_out, tested = _predictions(table, teacher, seed), table.positions(1)[1]
    right_if_seen = taught.assigned[tested] == held_out.truth
    right_if_unseen = held_out.assigned == held_out.truth
    gains = right_if_seen.astype(float) - right_if_unseen
    if gains.mean() < max(_MEMORISATION_GAP, 2 * gains.std() / np.sqrt(len(gains))):
        return ""
    seen, unseen = right_if_seen.mean(), right_if_unseen.mean()
    return (
        f" This teacher has partly memorised the table: it is right on {seen:.0%} of the rows that "
        f"it learnt, and on {unseen:.0%} of others. No classifier can learn that part, so all fall "
        "well short of it. A smoother teacher, such as a forest with larger leaves, avoids that."
    )
