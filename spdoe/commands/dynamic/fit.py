"""One fit of a dynamic study: a classifier on one fold, with every scaling and decoder."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.preprocessing import FunctionTransformer

from spdoe.commands.dynamic.study import BY_FREQUENCY, Scheme, key_of
from spdoe.estimators.dynamic.emitters import Emitter, emitter_of, rake_emitter
from spdoe.estimators.dynamic.training import Columns, Rule, Trainer, part_of
from spdoe.estimators.encoding import Encoder
from spdoe.estimators.indicators import indicator_columns
from spdoe.estimators.outputs import copy_of
from spdoe.evaluation.models.fitting import seeded
from spdoe.evaluation.models.inputs import AsTable
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.split import frame_of
from spdoe.execution.jobs import Job, Origin, Output, cache_key_of
from spdoe.inputs.dataset import Dataset
from spdoe.sequence.memory import with_lags
from spdoe.sequence.states import UNKNOWN, States, rows_of, without
from spdoe.simulate.streams import Streams

#: Raise this when the folds, the decoders or what a fit records change.
_VERSION = 1


@dataclass(frozen=True)
class Fitting:
    data: Dataset
    states: States
    scheme: Scheme
    seed: int

    @cached_property
    def _digest(self) -> str:
        before = hashlib.sha256(self.states.before.astype(np.int64).tobytes()).hexdigest()
        about = {"data": self.data.digest, "before": before, "cycle": self.states.cycle}
        return cache_key_of(about | vars(self.scheme) | {"seed": self.seed, "version": _VERSION})

    def job(self, model: Model | None) -> Job:
        """Return a job with one replicate per fold. A ``model`` of None stands for CRAKE."""
        identity = {"series": self._digest, "rule": model.identity if model else "crake"}
        return Job(
            cache_key_of(identity),
            partial(self._on_fold, model),
            model.load if model else None,
            name=model.describe() if model else "CRAKE",
            origin=Origin.of(model, identity["rule"]),
        )

    def _on_fold(self, model: Model | None, replicate: int) -> Output:
        scheme, X = self.scheme, self.data.X
        seed = Streams(self.seed, replicate).integer("classifier")
        if model is None:
            X = with_lags(np.where(self.data.numeric, X, np.nan), self.states.before != UNKNOWN)
        elif isinstance(model.inputs, AsTable):
            X = self._predictors(model.inputs)
        units = scheme.tested(replicate - 1)
        test, measures, details = part_of(X, rows_of(units), None), {}, {}
        with seeded(seed), config_context(**model.config if model else {}):
            trainer = self._trainer(partial(self._fit, model, seed), X, units)
            logs_of = cache(lambda decoder: trainer.rule("none", decoder).logs(test))
            for scaling, decoder in scheme.combinations(crake=model is None):
                rule, key = trainer.rule(scaling, decoder), key_of(scaling, decoder)
                decoded = self._decoded(rule, logs_of(decoder if scheme.best else "sop"), units)
                details[key] = decoded.argmax(axis=1).astype(np.int16)
                if decoder == "sop":
                    details[key_of(scaling, "p")] = softmax(decoded, axis=1)
                measures[key] = {"kappa": rule.kappa, "predictors": rule.columns}
            if model is not None:
                rule = trainer.rule("none", "static")
                logs = logs_of("static" if scheme.best else "sop")
                weighted = logs + np.log(rule.chain.frequencies / rule.emitter.prior)
                details[BY_FREQUENCY] = weighted.argmax(axis=1).astype(np.int16)
        return measures, details

    def _predictors(self, inputs: AsTable) -> Any:
        """Return the predictors as a DataFrame, with the types that they have in the table."""
        data, table = self.data, inputs.table
        if table.frame is None:
            return frame_of(data.X, data.names, data.categories)
        names = {label: label for label in table.labels.values()}
        return replace(inputs.form, names=names)(table.frame)

    def _trainer(self, fit: Any, X: Any, units: list[range]) -> Trainer:
        scheme = self.scheme
        options: dict[str, Any] = {
            "equal": scheme.priors == "equal",
            "known_start": scheme.known_start,
            "best": scheme.best,
        }
        if scheme.validating:
            learn, checked = scheme.learning(len(X)), scheme.validated()
            return Trainer(fit, X, self.states, folds=[(learn, checked)], learn=learn, **options)
        train = without(units, len(X))
        return Trainer(fit, part_of(X, train, None), self.states.take(train), **options)

    def _decoded(self, rule: Rule, logs: np.ndarray, units: list[range]) -> np.ndarray:
        parts = np.split(rule.scores(logs), np.cumsum(list(map(len, units)))[:-1])
        starts = [self.scheme.start_of(unit, self.states) for unit in units]
        return np.vstack([rule.filter(s).run(x) for s, x in zip(starts, parts, strict=True)])

    def _fit(
        self, model: Model | None, seed: int, X: Any, y: np.ndarray, columns: Columns
    ) -> Emitter:
        labels = self.data.labels
        if model is None:
            return rake_emitter(X, y, labels)
        kept = range(X.shape[1]) if columns is None else columns
        text = {i: self.data.categories[j] for i, j in enumerate(kept) if j in self.data.categories}
        reader = FunctionTransformer(copy_of) if model.raw else Encoder(list(text))
        rows = reader.fit_transform(X)
        if model.built_in:
            usual = model.built_in.in_sequences.items()
            model = model.with_params({k: of(rows.shape[1]) for k, (_, of) in usual} | model.params)
        estimator = model.build(seed)
        with indicator_columns(() if model.raw else reader.indicators()):
            estimator.fit(rows, labels[y])
        return emitter_of(estimator, y, labels, reader.transform)
