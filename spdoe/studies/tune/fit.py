"""One fit of a tuning study: a point on a fold, or on the rows that the search never sees."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from spdoe.errors import InputError
from spdoe.estimators.distances import MOST_BYTES
from spdoe.estimators.machine import trainer
from spdoe.estimators.outputs import as_given
from spdoe.estimators.svm import SVM
from spdoe.execution.jobs import Job, Output, cache_key_of
from spdoe.simulate.settings import Faults
from spdoe.simulate.splits import Split, fold_numbers
from spdoe.simulate.streams import Streams
from spdoe.studies.fitting import classifier_inputs, fit_and_classify
from spdoe.studies.model import Model
from spdoe.studies.sources import Source

#: Raise this when the rows or the measure change, and stored fits are made again.
_VERSION = 1

#: In each process, the encoded folds of the study last seen there.
_encoded: dict[tuple[str, int, bool, bool], list[Any]] = {}


@dataclass(frozen=True)
class Rows:
    """The search has the split's training rows, in folds. Its test rows are for the final fits."""

    seed: int
    source: Source
    split: Split
    folds: np.ndarray
    test_groups: np.ndarray | None
    digest: str

    def job(self, model: Model) -> Job:
        """Return the fits whose replicates are the folds."""
        identity = {"rows": self.digest, "rule": model.identity}
        return Job(cache_key_of(identity), partial(self._on_fold, model), model.load)

    def final_job(self, model: Model) -> Job:
        identity = {"rows": self.digest, "rule": model.identity, "final": True}
        return Job(cache_key_of(identity), partial(self._on_test_rows, model), model.load)

    def _on_fold(self, model: Model, replicate: int) -> Output:
        y, held = self.split.y_train, self.folds == replicate - 1
        present = np.unique(y[~held], return_inverse=True)
        if model.maker == "svm" and len(present[0]) > 1:
            # The same machine as SVM's, less the input checks, which take a fifth of a small fit.
            svm = SVM(**model.params)
            svm._check_parameters()
            train, test = self._inputs(replicate, raw=False, standardized=svm.standardize)
            machine = trainer(train, present[1], keep=True)(svm.C, svm.sigma2)
            wrong = present[0][machine.margins(test).argmax(axis=1)] != y[held]
        else:
            # A classifier may change its input in place.
            inputs = [part.copy() for part in self._inputs(replicate, model.raw)]
            wrong = self._wrong(model, inputs, y[~held], y[held], replicate)
        return {"error": float(wrong.mean())}, None

    def _inputs(self, fold: int, raw: bool, standardized: bool = False) -> list[Any]:
        key = self.digest, fold, raw, standardized
        if key in _encoded:
            return _encoded[key]
        X, y, held = self.split.X_train, self.split.y_train, self.folds == fold - 1
        inputs = classifier_inputs(Split(X[~held], y[~held], X[held], y[held]), self.source, raw)
        if standardized:
            inputs = list(map(StandardScaler().fit(inputs[0]).transform, inputs))
        if any(other[0] != self.digest for other in _encoded):
            _encoded.clear()
        if 8 * sum(part.size for part in inputs) * (self.folds.max() + 1) < MOST_BYTES:
            _encoded[key] = inputs
        return inputs

    def _on_test_rows(self, model: Model, replicate: int) -> Output:
        inputs = classifier_inputs(self.split, self.source, model.raw)
        wrong = self._wrong(model, inputs, self.split.y_train, self.split.y_test, 0)
        groups = None if self.test_groups is None else self.test_groups.tolist()
        details = {"wrong": np.flatnonzero(wrong).tolist(), "groups": groups}
        return {"error": float(wrong.mean())}, details

    def _wrong(
        self, model: Model, inputs: list[Any], y_train: np.ndarray, y_test: np.ndarray, fold: int
    ) -> np.ndarray:
        labels, seed = as_given(self.source.classes), Streams(self.seed, fold).integer("classifier")
        return (
            fit_and_classify(model, inputs[0], labels[y_train], inputs[1], labels, seed)[1]
            != y_test
        )


def draw_rows(source: Source, settings: Faults, seed: int, folds: int) -> Rows:
    streams = Streams(seed, 1)
    split, (groups, test_groups) = source.split(settings, streams), source.groups_of(streams)
    units = len(split.y_train) if groups is None else len(set(groups))
    if units < folds:
        raise InputError(
            f"{folds:,} folds need as many {'rows' if groups is None else 'groups'}, and the "
            f"search has {units:,}. Set fewer folds."
        )
    identity = {
        "version": _VERSION,
        "seed": seed,
        "data": source.identity(),
        "settings": settings.model_dump(exclude_defaults=True),
        "folds": folds,
    }
    numbers = fold_numbers(split.y_train, groups, folds, streams("folds"))
    return Rows(seed, source, split, numbers, test_groups, cache_key_of(identity))
