"""A classifier with one replicate's rows, which can be fitted to them or to a changed copy."""

import warnings
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from spdoe.estimators.outputs import Classified
from spdoe.evaluation.bags import first_rows, pooled
from spdoe.evaluation.faults import Fault
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.fitting import Fit, learnt_from, output_of
from spdoe.evaluation.models.inputs import AsTable, Inputs
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.models.schema import columns_read
from spdoe.evaluation.settings import Values
from spdoe.evaluation.sources import Source, Tabular
from spdoe.evaluation.split import Split
from spdoe.simulate.streams import Streams

Classifier = Model | FittedModel
Learnt = TypeVar("Learnt")


def read_by(model: Classifier, frame: pd.DataFrame) -> set[Any]:
    """Return the columns that a model reads, of some rows of its table."""
    assert isinstance(model.inputs, AsTable)
    names = model.inputs.form.names_in(frame, model.inputs.table.frame)
    given = frame[list(names)].set_axis(list(names.values()), axis=1)
    estimator = model.original if isinstance(model, FittedModel) else model.check()
    read = set(columns_read(estimator, given))
    return {label for label, name in names.items() if name in read}


def without_test_labels(split: Split) -> Split:
    return replace(split, y_test=np.zeros_like(split.y_test))


@dataclass(frozen=True)
class Learner:
    """The only argument that a remedy gets besides its options. Its split has no test labels."""

    rule: Classifier
    source: Source
    split: Split
    #: The split in the form that the classifier takes.
    inputs: Inputs
    values: Values
    faults: tuple[Fault, ...]
    streams: Streams
    #: Learners with the same key have the same classifier and the same training rows. With None,
    #: no fit is shared.
    key: Hashable
    #: Facts about the last fit: its kind of ``output``, its number of ``train_rows``, and the
    #: parameters that it ``chose``.
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def seed(self) -> int:
        return self.streams.integer("classifier")

    def classify(self, split: Split | None = None, name: Hashable = "") -> Classified:
        """Fit the classifier to a split's training rows, and classify its test rows.

        The fit is cached under ``name`` for later runs. The name must be "" for the unchanged
        training rows, and None for a fit that must not be cached.
        """
        learner = (
            self if split is None else replace(self, split=split, inputs=self.rule.inputs(split))
        )
        return self.outputs(learner.fit(name), learner.split, learner.inputs)

    def fit(self, name: Hashable = "") -> Fit:
        rule, split, inputs = self.rule, self.split, self.inputs
        if isinstance(rule, FittedModel):
            return rule.as_fit(self.seed)
        key = None if name is None or self.key is None else (self.key, name)
        fit = rule.fit(
            inputs, self.source.labels[split.y_train], self.groups(split), self.seed, key
        )
        units = split.y_train if split.train_bags is None else first_rows(split.train_bags)
        self.facts.update(train_rows=len(units), chose=inputs.chosen | fit.chosen)
        return fit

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
        """Call ``learn`` once for all the runs that share these training rows, and cache it."""
        if (key := ("remedy", name)) not in (cache := learnt_from(self.key)):
            # A warning would be recorded only with whichever run came first.
            with warnings.catch_warnings(action="ignore"):
                cache[key] = learn()
        return cache[key]

    def references(self, *, halves: bool = True) -> Iterator[tuple[np.ndarray, Split]]:
        """Yield masks of test rows, each with a split whose training rows are their reference.

        An already fitted model has no training rows. The reference for each half of the test rows
        is then the clean rows of the other half, so that no row is used to repair itself.
        Without ``halves``, it is all the clean rows.
        """
        split, source = self.split, self.source
        if len(split.y_train) or not isinstance(source, Tabular):
            yield np.ones(len(split.y_test), bool), split
            return
        clean = without_test_labels(source.split({}, (), self.streams, split.table))
        if not halves:
            yield np.ones(len(split.y_test), bool), clean.with_rows("train", (clean, "test"))
            return
        for half in (0, 1):
            other_half = clean.take("test", source.row_parts[clean.test_rows] % 2 != half)
            if (in_half := source.row_parts[split.test_rows] % 2 == half).any():
                yield in_half, clean.with_rows("train", (other_half, "test"))

    def left_out(self) -> Split | None:
        """Return a split whose training rows are those that ``train_size`` left out.

        They have the same training faults as the rows that were kept.
        """
        faults = (fault for fault in self.faults if "train" in fault.stages)
        rest = self.source.left_out(self.values, faults, self.streams, self.split.table)
        if rest and rest.train_bags is not None and (own_bags := self.split.train_bags) is not None:
            # Renumber the bags, so that they are distinct from the learner's own.
            rest = replace(rest, train_bags=rest.train_bags + own_bags.max() + 1)
        return rest and without_test_labels(rest)
