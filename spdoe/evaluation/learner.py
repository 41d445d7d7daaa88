"""A classifier with one replicate's rows, which can be fitted to them or to a changed copy."""

import warnings
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from spdoe.estimators.outputs import Classified
from spdoe.evaluation.bags import first_rows, pooled
from spdoe.evaluation.faults import Fault
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.fitting import Fit, learnt_from, output_of
from spdoe.evaluation.models.inputs import Inputs
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.settings import Values
from spdoe.evaluation.sources import Source, Tabular
from spdoe.evaluation.split import Split
from spdoe.simulate.splits import fold_numbers
from spdoe.simulate.streams import Streams

Classifier = Model | FittedModel
Learnt = TypeVar("Learnt")
_FOLDS = 5


def without_test_labels(split: Split) -> Split:
    return replace(split, y_test=np.zeros_like(split.y_test))


@dataclass(frozen=True)
class Learner:
    """It is all that a remedy gets, and its split has no test labels."""

    rule: Classifier
    source: Source
    split: Split
    #: The split in the form that the classifier takes.
    inputs: Inputs
    values: Values
    faults: tuple[Fault, ...]
    streams: Streams
    #: Learners with the same key have the same classifier and the same training rows.
    key: Hashable
    #: What is known of the last fit: its ``output``, its ``train_rows`` and what it ``chose``.
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def seed(self) -> int:
        return self.streams.integer("classifier")

    def classify(
        self, split: Split | None = None, name: Hashable = "", origins: np.ndarray | None = None
    ) -> Classified:
        """Fit the classifier to a split's training rows, and classify its test rows.

        A fit is shared with later runs under its ``name``. That must be "" for the unchanged
        training rows, and None for a fit that is not to be shared. If the rows include copies,
        ``origins`` has each one's position in the learner's own split.
        """
        rule, inputs = self.rule, self.inputs if split is None else self.rule.inputs(split)
        split = self.split if split is None else split
        if isinstance(rule, FittedModel):
            return self.outputs(rule.as_fit(self.seed), split, inputs)
        groups = self.groups(split)
        groups = origins if groups is None else groups
        key = None if name is None else (self.key, name)
        fit = rule.fit(inputs, self.source.labels[split.y_train], groups, self.seed, key)
        units = split.y_train if split.train_bags is None else first_rows(split.train_bags)
        self.facts.update(train_rows=len(units), chose=inputs.chosen | fit.chosen)
        return self.outputs(fit, split, inputs)

    def outputs(self, fit: Fit, split: Split, inputs: Inputs) -> Classified:
        result = fit.classify(inputs.test, self.source.labels)
        self.facts["output"] = output_of(fit.estimator)
        # A classifier of bag distances has given all the rows of a bag the same output already.
        if split.test_bags is None or inputs.learnt is not None:
            return result
        return pooled(result, split.test_bags, self.rule.pooling)

    def groups(self, split: Split) -> np.ndarray | None:
        return None if self.source.groups is None else self.source.groups[split.train_rows]

    def remember(self, name: Hashable, learn: Callable[[], Learnt]) -> Learnt:
        """Learn something from the training rows, once for all the runs that share them."""
        if (key := ("remedy", name)) not in (known := learnt_from(self.key)):
            # A warning would be recorded only with whichever run came first.
            with warnings.catch_warnings(action="ignore"):
                known[key] = learn()
        return known[key]

    def on_training_rows(self, split: Split) -> Classified:
        """Let the plain fit classify the training rows of a split."""
        return self.classify(without_test_labels(self.split.with_rows("test", (split, "train"))))

    def cross_validated(self) -> Classified:
        """Classify each training row with a fit that has not learnt from it."""
        if isinstance(self.rule, FittedModel):
            return self.on_training_rows(self.split)
        return self.remember("cross-validated", self._cross_validate)

    def _cross_validate(self) -> Classified:
        split, rng = self.split, self.streams("remedy folds")
        folds = fold_numbers(split.y_train, self.groups(split), _FOLDS, rng)
        probabilities = np.empty((len(folds), len(self.source.labels)))
        assigned = np.empty(len(folds), int)
        for tested in (folds == fold for fold in np.unique(folds)):
            inner = split.keep(~tested).with_rows("test", (split.keep(tested), "train"))
            result = self.classify(inner, None)
            probabilities[tested], assigned[tested] = result.probabilities, result.assigned
        return Classified(probabilities, assigned)

    def references(self) -> Iterator[tuple[np.ndarray, Split]]:
        """Yield a mask of test rows, and a split whose training rows show what is normal for them.

        A model that came fitted has no training rows. Each half of the test rows is then set
        against the clean rows of the other half, so that no row is repaired from itself.
        """
        split, source = self.split, self.source
        if len(split.y_train) or not isinstance(source, Tabular):
            yield np.ones(len(split.y_test), bool), split
            return
        parts = source.parts if source.data.bags is None else source.parts[source.data.bags]
        clean = without_test_labels(source.split({}, (), self.streams))
        for half in (0, 1):
            others = clean.take("test", parts[clean.test_rows] % 2 != half)
            if (own := parts[split.test_rows] % 2 == half).any():
                yield own, clean.with_rows("train", (others, "test"))

    def left_out(self) -> Split | None:
        """Return, as training rows, those that ``train_size`` left out, with the same faults."""
        faults = (fault for fault in self.faults if "train" in fault.stages)
        rest = self.source.left_out(self.values, faults, self.streams)
        if rest and rest.train_bags is not None and (own := self.split.train_bags) is not None:
            rest = replace(rest, train_bags=rest.train_bags + own.max() + 1)  # other bags
        return rest and without_test_labels(rest)
