"""From data to measures: split, apply faults, fit, predict, decide and measure."""

import json
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from time import perf_counter
from typing import Any, cast

import numpy as np

from spdoe.errors import FitError
from spdoe.estimators.outputs import Classified
from spdoe.evaluation.bags import first_rows
from spdoe.evaluation.faults import TEST, Fault
from spdoe.evaluation.faults.own import FAULT_FAILED
from spdoe.evaluation.learner import Classifier, Learner, without_test_labels
from spdoe.evaluation.measures.measure import Measure, Predictions
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.fitting import learnt_from
from spdoe.evaluation.models.inputs import Inputs
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.populations.own import OwnPopulation
from spdoe.evaluation.remedies import Remedy
from spdoe.evaluation.scoring import Scoring, recorded
from spdoe.evaluation.settings import Values
from spdoe.evaluation.sources import Source
from spdoe.evaluation.split import Split
from spdoe.execution.jobs import Arrays, Job, Origin, Output, cache_key_of
from spdoe.simulate.streams import Streams

#: A per-process cache of recent runs' splits and inputs, which the other classifiers of the same
#: run reuse.
_recent: dict[str, tuple[Split, dict[str, Inputs]]] = {}
_MAX_CACHED_SPLITS, _MAX_CACHED_CELLS = 32, 10_000_000
#: Predictions that take less time than this for each byte are cheap to make again.
_CHEAP_SECONDS_PER_BYTE = 5e-6


@dataclass(frozen=True)
class BayesRule:
    """The Bayes rule of a population, evaluated in place of a classifier."""

    identity: str = "bayes"
    load = None


@dataclass(frozen=True)
class Trial:
    """Everything but the replicate that a classifier's measures depend on."""

    seed: int
    source: Source
    rule: Classifier | BayesRule
    scoring: Scoring = field(default_factory=Scoring)
    #: The run's settings, and the faults that they switch on. Without any the data are clean.
    values: Values = field(default_factory=dict)
    faults: tuple[Fault, ...] = ()
    #: The index that the random streams use for the first replicate.
    first: int = 1
    remedy: Remedy | None = None

    @cached_property
    def training_key(self) -> str | None:
        """Trials with the same key train the same classifier, and so share one fit."""
        if isinstance(self.rule, BayesRule):
            return None
        trained_under = {k: v for k, v in self.values.items() if not self._only_tests(k)}
        identity = [self.seed, self.source.token, self.first, self.rule.identity, trained_under]
        return cache_key_of([*identity, self.rule.inputs.key])

    def streams(self, replicate: int) -> Streams:
        return Streams(self.seed, replicate - 1 + self.first)

    def _only_tests(self, setting: str) -> bool:
        fault = self.source.known_faults.of(setting)
        return fault is not None and fault.stages == TEST

    @property
    def all_built_in(self) -> bool:
        """Whether the predictions come from neither the user's rows nor the user's code."""
        return not (
            self.source.table is not None
            or isinstance(getattr(self.source, "population", None), OwnPopulation)
            or not (isinstance(self.rule, BayesRule) or getattr(self.rule, "built_in", None))
            or self._own_code()
        )

    def _own_code(self) -> list[str]:
        """Name the faults and the remedy under which some code of the user's runs."""
        # The user's own code may read a file or a service that matters only under one fault.
        is_own = self.rule.load or (isinstance(self.rule, FittedModel) and self.rule.is_a_function)
        code = [f.name for f in self.faults if f.own or is_own]
        code += [self.remedy.name] if self.remedy and isinstance(self.remedy.version, str) else []
        return code

    def on_clean_rows(self) -> "Trial | None":
        """Return the same fit without the faults of the test rows alone, or None if it has none."""
        known = self.source.known_faults
        if not any(fault.stages == TEST for fault in known.acting(self.values)):
            return None
        off = {k: known.settings[k].default for k in self.values if self._only_tests(k)}
        faults = tuple(fault for fault in self.faults if fault.stages != TEST)
        return replace(self, values={**self.values, **off}, faults=faults)

    def job(self, fit_key: str, record: "Callable[[Evaluation], Output]", *, keep: bool) -> Job:
        """Return the job that makes this trial's fits. ``record`` decides what is stored of each.

        ``fit_key`` identifies the predictions, which do not depend on the scoring. With ``keep``
        the store saves them, so that a job with another scoring needs no new fit, unless they are
        `all_built_in` and cheap to make again.
        """
        job = self.job_doing(fit_key, partial(_work, self, record, keep))
        return replace(job, fit_key=fit_key) if keep else job

    def job_doing(self, key: str, work: Callable[..., tuple[Any, ...]]) -> Job:
        """Return a job for any work on this trial. ``key`` covers all but the scoring."""
        scored = self.scoring.identity
        origin = Origin.of(self.rule, self.rule.identity, self._own_code())
        if self.remedy and self.remedy.needs == "imbalanced-learn":
            libraries = (*origin.libraries, self.remedy.needs)
            origin = replace(origin, key=cache_key_of([origin.key, libraries]), libraries=libraries)
        return Job(
            cache_key_of([key, scored]) if scored else key,
            work,
            self.rule.load,
            self.training_key if isinstance(self.rule, Model) else None,
            None,
            "the Bayes rule" if isinstance(self.rule, BayesRule) else self.rule.describe(),
            origin,
        )


@dataclass(frozen=True)
class Evaluation:
    trial: Trial
    replicate: int
    #: The predictions, with classes assigned by the study's decision rule.
    predictions: Predictions
    #: The predictions as arrays, which the store can save so that the fit need not be repeated.
    arrays: Arrays
    #: The kind of ``output``, the number of ``train_rows``, and the parameters that the classifier
    #: ``chose``.
    facts: dict[str, Any]

    @property
    def rows(self) -> np.ndarray:
        """The test rows' positions in the table."""
        return self.arrays["rows"]

    def measured(self, others: Iterable[Measure] = ()) -> dict[str, Any]:
        """Return the study's measures and these others by name.

        For a table, the result also holds the influence of each part of the rows on each measure.
        """
        scoring, parts = self.trial.scoring, self.trial.source.parts
        named = {measure.name: measure for measure in (*others, *scoring.measures)}
        if parts is None:
            tested = len(self.predictions.truth)
            return {k: m.score(self.predictions) if tested else np.nan for k, m in named.items()}
        return recorded(scoring.draws(self.predictions, self.rows, parts, named))


def evaluate(trial: Trial, replicate: int, stored: Arrays | None = None) -> Evaluation:
    """Make one replicate's predictions, unless they are ``stored``, and apply the decision rule."""
    streams = trial.streams(replicate)
    clean = trial.on_clean_rows() if trial.scoring.needs_before else None
    # A new fit may differ from the stored one, so both sets of decisions come from the new one.
    arrays = stored if stored and clean is None else _predict(trial, streams)
    predictions = _decided(trial, arrays)
    if clean is not None:
        predictions = replace(predictions, before=_before(clean, streams, arrays.get("rows")))
    return Evaluation(trial, replicate, predictions, arrays, json.loads(str(arrays["facts"])))


def _decided(trial: Trial, arrays: Arrays) -> Predictions:
    truth, assigned = (arrays[name].astype(int) for name in ("truth", "assigned"))
    predictions = Predictions(
        arrays["probabilities"],
        truth,
        assigned,
        trial.source.labels,
        json.loads(str(arrays["facts"]))["output"],
        arrays.get("scores"),
        rejection_costs=arrays.get("rejection_costs"),
        jackknife=arrays.get("jackknife"),
    )
    return trial.scoring.decide(predictions, arrays.get("rows"))


def _before(clean: Trial, streams: Streams, rows: np.ndarray | None) -> np.ndarray:
    """Return the classes that a clean trial assigns to some rows. It predicts once for each fit."""
    shared = clean.training_key
    cache = learnt_from((shared, streams.replicate)) if shared else {}
    if (name := ("clean rows", repr(clean.remedy and clean.remedy.identity))) not in cache:
        # A warning would be recorded only with whichever run came first.
        with warnings.catch_warnings(record=True):
            cache[name] = _predict(clean, streams)
    arrays = cache[name]
    assigned = _decided(clean, arrays).assigned
    if rows is None:
        return assigned
    by_position = np.full(max(rows.max(), arrays["rows"].max()) + 1, -1)
    by_position[arrays["rows"]] = assigned
    if (before := by_position[rows]).min() < 0:
        raise FitError("Two faults drop test rows, so flipped has no clean decision for some rows.")
    return before


def predictions_for(trial: Trial, split: Split, streams: Streams) -> Predictions:
    """Classify the test rows of a split that has its faults already, by the decision rule."""
    result, facts = _classify(trial, split, cast(Classifier, trial.rule).inputs(split), streams)
    predictions = Predictions(
        result.probabilities, split.y_test, result.assigned, trial.source.labels, facts["output"],
        result.scores, rejection_costs=result.rejection_costs, jackknife=result.jackknife,
    )  # fmt: skip
    return trial.scoring.decide(predictions, split.test_rows)


def _classify(
    trial: Trial, split: Split, inputs: Inputs, streams: Streams
) -> tuple[Classified, dict[str, Any]]:
    learner = Learner(
        cast(Classifier, trial.rule), trial.source, without_test_labels(split), inputs,
        trial.values, trial.faults, streams, (trial.training_key, streams.replicate),
    )  # fmt: skip
    return trial.remedy.apply(learner) if trial.remedy else learner.classify(), learner.facts


def is_models_error(message: str) -> bool:
    """Tell whether the model raised an error or hung, and not a fault's code or the machine."""
    return not message.startswith((FAULT_FAILED, "Its process was killed", "MemoryError"))


def _work(
    trial: Trial,
    record: Callable[[Evaluation], Output],
    keep: bool,
    replicate: int,
    stored: Arrays | None = None,
) -> tuple[Any, ...]:
    start = perf_counter()
    evaluation = evaluate(trial, replicate, stored)
    keep = keep and stored is None and _worth_keeping(evaluation, perf_counter() - start)
    return *record(evaluation), evaluation.arrays if keep else None


def _worth_keeping(evaluation: Evaluation, seconds: float) -> bool:
    if not (trial := evaluation.trial).all_built_in:
        return True
    if trial.training_key:
        # Only the first of the trials that share a fit waits for it, but each would need it again.
        shared = learnt_from((trial.training_key, trial.streams(evaluation.replicate).replicate))
        seconds = shared[_worth_keeping] = max(seconds, shared.get(_worth_keeping, 0))
    return seconds > _CHEAP_SECONDS_PER_BYTE * sum(a.nbytes for a in evaluation.arrays.values())


def _predict(trial: Trial, streams: Streams) -> Arrays:
    rule, source, facts = trial.rule, trial.source, dict[str, Any](output="probabilities")
    if isinstance(rule, BayesRule):
        split, posteriors = source.posteriors(rule.identity, trial.values, streams)
        result = Classified(posteriors, posteriors.argmax(axis=1))
    else:
        split, inputs = _data(trial, rule, streams)
        result, facts = _classify(trial, split, inputs, streams)
    # The numbers of simulated rows only serve to match them with the clean ones.
    rows = split.test_rows if source.parts is not None or trial.scoring.needs_before else None
    by_row = {
        "rows": None if rows is None else rows.astype(np.int32),
        "scores": result.scores,
        "rejection_costs": result.rejection_costs,
        "jackknife": result.jackknife,
        "probabilities": result.probabilities,
        "truth": split.y_test.astype(np.int16),
        "assigned": result.assigned.astype(np.int16),
    }
    arrays = {name: values for name, values in by_row.items() if values is not None}
    if split.test_bags is not None:
        arrays = {name: values[first_rows(split.test_bags)] for name, values in arrays.items()}
        arrays["rows"] = cast(Any, source).data.bags[arrays["rows"]]
    return arrays | {"facts": np.array(json.dumps(facts))}


def _data(trial: Trial, rule: Classifier, streams: Streams) -> tuple[Split, Inputs]:
    table = rule.inputs.table
    key = repr((trial.source.token, trial.values, streams, table and table.key))
    if (entry := _recent.pop(key, None)) is None:
        entry = trial.source.split(trial.values, trial.faults, streams, table), {}
    split, forms = entry
    if rule.inputs.key not in forms:
        forms[rule.inputs.key] = rule.inputs(split)
    if (cells := (split.X_train.size + split.X_test.size) * len(forms)) < _MAX_CACHED_CELLS:
        _recent[key] = entry
        for old in list(_recent)[: -min(_MAX_CACHED_CELLS // cells, _MAX_CACHED_SPLITS)]:
            _recent.pop(old, None)
    return split, forms[rule.inputs.key]
