"""A real table's predictors, with labels that are drawn from a model fitted to that table."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from spdoe.errors import InputError
from spdoe.evaluation.evaluate import Trial, evaluate
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.predictions import Predictions
from spdoe.evaluation.settings import Values, changed
from spdoe.evaluation.sources import Tabular, drawn_once
from spdoe.evaluation.splitting import at_random
from spdoe.execution.jobs import in_words, on_one_thread
from spdoe.simulate.streams import Streams

#: A teacher is said to have memorised rows if it errs so much less on them than on others.
_MEMORISED = 0.05


class Plasmode(Tabular):
    """Each replicate splits the rows and draws their labels anew. The teacher is the Bayes rule."""

    def __init__(self, table: Tabular, teacher: Classifier, seed: int) -> None:
        super().__init__(table.data, table.splitting)
        every, self._teacher = np.arange(len(table.data.y)), teacher.identity
        taught = _predictions(table.only(every, every), teacher, seed)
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
        chance = streams("labels").random((len(self.bayes), 1))
        return (self.bayes.cumsum(axis=1)[:, :-1] <= chance).sum(axis=1)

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
    """Say so if much of the teacher's rule is memory of single rows, which nobody can learn."""
    if not isinstance(teacher, Model):
        return ""
    held, tested = _predictions(table, teacher, seed), table.positions(1)[1]
    gains = (taught.assigned[tested] == held.truth) * 1.0 - (held.assigned == held.truth)
    if gains.mean() < max(_MEMORISED, 2 * gains.std() / np.sqrt(len(gains))):
        return ""
    seen, unseen = (np.mean(own == held.truth) for own in (taught.assigned[tested], held.assigned))
    return (
        f" This teacher has partly memorised the table: it is right on {seen:.0%} of the rows that "
        f"it learnt, and on {unseen:.0%} of others. No classifier can learn that part, so all fall "
        "well short of it. A smoother teacher, such as a forest with larger leaves, avoids that."
    )
