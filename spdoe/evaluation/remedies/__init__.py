"""The built-in remedies. A study file can name any remedy that is added to `REMEDIES`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from spdoe.estimators.outputs import Classified
from spdoe.evaluation.learner import Learner
from spdoe.evaluation.models.fitting import Fit, output_of, shared_fit
from spdoe.evaluation.remedies import procedures, wrapping
from spdoe.evaluation.remedies.inner import inner, rows_of
from spdoe.evaluation.sources import Tabular
from spdoe.evaluation.split import Split
from spdoe.remedies.rows import Rows

#: The number of groups of test rows in a jackknife.
_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Remedy:
    name: str
    #: Completes the sentence "This remedy ...".
    description: str
    #: Takes a `Learner` and the options, and returns a classifier that is still to be fitted. If
    #: the remedy is `unshippable`, it classifies the test rows itself.
    function: Callable[..., Any]
    #: Whether the remedy refits the classifier, which an already fitted model does not allow.
    refits: bool = True
    #: What a study must have for the remedy to have any effect.
    needs: Literal["", "labelled rows", "test faults", "left-out rows", "imbalanced-learn"] = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    #: Increase this when the remedy's results change. For a user's remedy it is a digest of the
    #: code.
    version: int | str = 2
    #: If no classifier can do what the remedy does, the reason.
    unshippable: str = ""
    #: Whether it estimates a correction from the test rows.
    by_batch: bool = False

    def with_options(self, **options: Any) -> Self:
        return replace(self, options={**self.options, **options})

    def fit(self, learner: Learner, reference: Split, name: object = None) -> Fit:
        """Fit the remedy to a split's training rows. With a ``name``, runs share the fit."""
        rule, y = learner.rule, learner.source.labels[reference.y_train]

        def train() -> Any:
            model = self.function(learner, **self.options)
            return model.fit(rows_of(rule, reference, "train"), y, groups=learner.groups(reference))

        # The code of a category that a copy adds depends on those that the run's faults have added.
        categories = learner.split.categories if self.needs == "test faults" else None
        key = None if name is None else (learner.key, repr((self.identity, name, categories)))
        return shared_fit(key, train, y, rule.config, learner.seed)

    def apply(self, learner: Learner) -> Classified:
        if self.unshippable:
            return self.function(learner, **self.options)
        rows, results = rows_of(learner.rule, learner.split, "test"), []
        # One correction serves a whole batch, since one for each half would reorder the rows.
        masks, references = zip(*learner.references(halves=not self.by_batch), strict=True)
        for reference in references:
            first = -1 if reference.train_rows is None else int(reference.train_rows[0])
            fit = self.fit(learner, reference, first)
            learner.facts["output"] = output_of(fit.estimator)
            results.append(fit.classify(rows, learner.source.labels))
        if self.by_batch:
            return replace(results[0], jackknife=_jackknife(fit, rows, learner))
        return results[0] if len(results) == 1 else _by_half(results, masks[1])

    @property
    def identity(self) -> list[Any]:
        return [self.name, self.version, dict(self.options)]

    @property
    def rejects(self) -> bool:
        """Whether the remedy may reject rows. Its option ``cost`` is the cost of a rejection."""
        return "cost" in self.options


def _jackknife(fit: Fit, rows: Rows, learner: Learner) -> np.ndarray | None:
    """Repeat a batch's correction without each group of its rows, if no other split will."""
    if not (isinstance(source := learner.source, Tabular) and source.splitting.facts.count == 1):
        return None
    groups, answers = source.row_parts[learner.split.test_rows] % _GROUPS, []
    for group in range(groups.max() + 1 if np.ptp(groups) else 0):
        rest = replace(fit, estimator=fit.estimator.counting(groups != group))
        result = rest.classify(rows, source.labels)
        answers.append(np.column_stack([result.probabilities, result.assigned]))
    return np.stack(answers, axis=1) if answers else None


def _by_half(halves: list[Classified], in_second: np.ndarray) -> Classified:
    rows = np.arange(len(in_second)) + len(in_second) * in_second
    first, second = map(vars, halves)
    both = {k: np.concatenate([v, second[k]])[rows] for k, v in first.items() if v is not None}
    return Classified(**first | both)


def _resampling(method: str, how: str) -> Remedy:
    description = f"{how}, until all classes have equally many in training"
    return Remedy(method, description, partial(wrapping.resample, method), needs="imbalanced-learn")


_NO_ROWS_LEFT = (
    "it draws on the rows that train_size leaves out, and a model that is trained on all rows has "
    "none"
)
_DEFINITIONS = (
    Remedy(
        "class-weights",
        "gives every class the same total weight in training",
        wrapping.weight_classes,
    ),
    _resampling("undersample", "drops random rows of the larger classes"),
    _resampling("oversample", "repeats random rows of the smaller classes"),
    _resampling("smote", "adds rows between neighbours in the smaller classes"),
    Remedy(
        "recalibrate",
        "rescales the probabilities so that they match the labels of cross-validated training rows",
        wrapping.recalibrate,
        version=3,
        refits=False,
        needs="labelled rows",
    ),
    Remedy(
        "augment",
        "trains also on a copy of the training rows for each fault of the test rows",
        wrapping.augment,
        needs="test faults",
    ),
    Remedy(
        "missing-indicators",
        "adds a column that marks the gaps of each column that has gaps in training",
        wrapping.indicate_gaps,
    ),
    Remedy(
        "clip",
        "moves test values that lie outside the training range to its nearest end",
        wrapping.clip,
        refits=False,
    ),
    Remedy(
        "filter-labels",
        "drops the training rows whose cross-validated prediction contradicts their label",
        wrapping.filter_labels,
    ),
    Remedy(
        "adjust-prior",
        "estimates the class shares from the unlabelled test rows, and adjusts the probabilities",
        wrapping.adjust_prior,
        version=3,
        by_batch=True,
        refits=False,
    ),
    Remedy(
        "align",
        "gives each numeric column of the test rows the mean and spread that it has in training",
        wrapping.align,
        version=3,
        by_batch=True,
        refits=False,
    ),
    Remedy(
        "self-training",
        "labels the rows that train_size left out with its own confident predictions, and learns "
        "from those too",
        procedures.train_on_own_labels,
        version=1,
        unshippable=_NO_ROWS_LEFT,
        needs="left-out rows",
    ),
    Remedy(
        "active-learning",
        "chooses which train_size rows to label, taking those that the model is least sure of",
        procedures.choose_rows_to_label,
        version=1,
        unshippable=_NO_ROWS_LEFT,
        needs="left-out rows",
    ),
    Remedy(
        "reject-novel",
        "rejects the test rows that are unlike the training rows",
        procedures.reject_novel,
        version=1,
        unshippable="it leaves some rows unclassified, and a classifier has no answer for that",
        refits=False,
        options={"cost": 0.5, "share": 0.02},
    ),
)
REMEDIES = {remedy.name: remedy for remedy in _DEFINITIONS}
NO_REMEDY = Remedy("none", "leaves the classifier as it is", inner)
