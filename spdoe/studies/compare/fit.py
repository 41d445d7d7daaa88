"""One fit of a comparison: a classifier on one split."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spdoe.estimators.outputs import as_given
from spdoe.execution.jobs import Job, Output, cache_key_of
from spdoe.simulate.streams import Streams
from spdoe.studies.compare.rows import Scheme
from spdoe.studies.fitting import classifier_inputs, fit_and_classify
from spdoe.studies.model import Model

#: Raise this when the splits or what a fit records change, and stored fits are made again.
_VERSION = 1


def job(scheme: Scheme, work: Callable[[int], Output], model: Model | None, **identity: Any) -> Job:
    cache_key = cache_key_of({"version": _VERSION} | scheme.identity | identity)
    return Job(cache_key, work, model.load if model else None)


@dataclass(frozen=True)
class Fitting:
    scheme: Scheme
    #: None stands for the true Bayes rule.
    model: Model | None

    def job(self, *, keep: bool) -> Job:
        """Return the fits, which ``keep`` the memberships or else only count the errors."""
        rule = self.model.identity if self.model else "bayes"
        return job(
            self.scheme, self._kept if keep else self._counted, self.model, rule=rule, keep=keep
        )

    def classified(
        self, inputs: list[Any], y_train: np.ndarray, replicate: int
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = self.scheme.rows
        labels, seed = (
            as_given(rows.data.classes),
            Streams(rows.seed, replicate).integer("classifier"),
        )
        assert self.model is not None
        return fit_and_classify(self.model, inputs[0], labels[y_train], inputs[1], labels, seed)

    def _tested(self, replicate: int) -> tuple[np.ndarray, ...]:
        rows, (train, test) = self.scheme.rows, self.scheme.positions(replicate)
        if self.model is None:
            assert rows.bayes is not None
            return train, test, rows.bayes, rows.bayes.argmax(axis=1)
        inputs = classifier_inputs(rows.split(train, test), rows.data, self.model.raw)
        return train, test, *self.classified(inputs, rows.data.y[train], replicate)

    def _kept(self, replicate: int) -> Output:
        _, test, memberships, assigned = self._tested(replicate)
        return {}, {"rows": test, "memberships": memberships, "assigned": assigned}

    def _counted(self, replicate: int) -> Output:
        train, test, memberships, assigned = self._tested(replicate)
        truth = self.scheme.rows.data.y[test]
        wrong = assigned != truth
        found: dict[str, Any] = {"wrong": int(wrong.sum()), "rows": len(test)}
        if self.scheme.name == "apparent":
            true, given = (
                np.bincount(c, minlength=memberships.shape[1]) for c in (truth, assigned)
            )
            found["no_information"] = float(1 - true @ given / len(test) ** 2)
        if self.scheme.name == "bootstrap":
            unseen = np.delete(wrong, train)
            optimism = float(wrong.mean() - wrong[train].mean())
            found = {"wrong": int(unseen.sum()), "rows": len(unseen), "optimism": optimism}
        return found, None
