"""The classifier that `result.model` returns, and how a study's trial is trained to become one."""

from copy import copy
from dataclasses import replace
from importlib.metadata import version
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from spdoe.errors import FitError, warn_the_caller
from spdoe.evaluation.evaluate import Trial
from spdoe.evaluation.learner import Classifier, Learner
from spdoe.evaluation.measures.measure import Predictions
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.remedies import NO_REMEDY
from spdoe.evaluation.remedies.inner import StudyClassifier, rows_of
from spdoe.evaluation.scoring import Decision
from spdoe.evaluation.settings import defaults
from spdoe.evaluation.shipping.columns import Columns
from spdoe.evaluation.shipping.sketch import Sketch
from spdoe.evaluation.sources import Tabular
from spdoe.inputs.dataset import Dataset
from spdoe.inputs.readings import Readings, as_numbers, as_texts
from spdoe.inputs.table.cells import truncate_list
from spdoe.membership.arrays import positions
from spdoe.remedies import MissingIndicators
from spdoe.remedies.base import Wrapper, probabilities_of
from spdoe.remedies.predicting import FEWEST_IN_A_BATCH, ByBatch


class TableClassifier(Wrapper):
    """A study's classifier, which reads a DataFrame and decides as the study did.

    Attributes
    ----------
    estimator_ : classifier
        The fitted remedy, from `spdoe.remedies`, or else the classifier alone.
    classes_ : array
        The table's labels as pandas reads them, sorted.
    feature_names_in_ : array
        The columns that it needs. They may come in any order, and others are ignored.
    """

    def __init__(
        self,
        estimator: Any,
        columns: Columns,
        decision: Decision,
        labels: np.ndarray,
        shown: np.ndarray,
    ) -> None:
        self.estimator, self.columns = estimator, columns
        # ``labels`` are the classes as the study has them, and ``shown`` as the user has them.
        self.decision, self.labels, self.shown = decision, labels, shown

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        layers, part = [], self.estimator
        while not isinstance(part, StudyClassifier):
            layers += [] if isinstance(part, FrozenEstimator) else [f"{type(part).__name__}("]
            part = part.estimator
        return f"TableClassifier({''.join(layers)}{part!r}{')' * len(layers)})"

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train again, on rows that have the columns and the classes of the study's table."""
        if isinstance(self.estimator, FrozenEstimator):
            raise FitError("Only its study can train this model. Run that on the new rows.")
        rows, y = self.columns(X), self.labels[positions(np.ravel(y), self.shown)]
        groups = None if groups is None else pd.factorize(np.asarray(groups))[0]
        return self.holding(clone(self.estimator).fit(rows, y, groups), rows)

    def holding(self, fitted: Any, rows: Any) -> Self:
        known = self.shown[positions(np.asarray(fitted.classes_), self.labels)]
        self.estimator_, self.classes_, self._order = fitted, np.sort(known), np.argsort(known)
        self.feature_names_in_ = np.array(self.columns.labels, object)
        self.n_features_in_, self.schema = len(self.feature_names_in_), self.columns.schema
        self._version, self._trained_on = version("spdoe"), None
        if not isinstance(_innermost(fitted).rule, FittedModel):
            self._trained_on = Sketch.of(self._read_of(rows))
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if (saved_by := state.get("_version")) not in (None, version("spdoe")):
            warn_the_caller(
                f"This model was saved by spdoe {saved_by}, and may predict otherwise in "
                f"{version('spdoe')}. Install that version, or save the model again."
            )

    @property
    def changes_decisions(self) -> bool:  # type: ignore[override]
        return self.decision.threshold is not None

    def share_trained_on(self, X: Any) -> float:
        """Estimate the share of these rows that it has learnt from, unless that is near 0."""
        sketch = self._trained_on
        return 0.0 if sketch is None else sketch.share_among(self._read_of(self.columns(X)))

    def _read_of(self, rows: Any) -> pd.DataFrame:
        return rows[self.columns.labels] if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows)

    def _handed_on(self, X: Any) -> Any:
        return self.columns(X)

    def _ask(self, method: str, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if method == "predict" and self.changes_decisions:
            probabilities = probabilities_of(self.estimator_, self.columns(X), self.labels)
            own = probabilities.argmax(axis=1)
            decided = self.decision.apply(Predictions(probabilities, own, own, self.labels))
            return self.shown[decided.assigned]
        answers = np.asarray(super()._ask(method, X))
        if method == "predict":
            return self.shown[positions(answers.ravel(), self.labels)]
        # With two classes, one score may stand for the second.
        return answers[:, self._order] if answers.ndim > 1 else answers * np.diff(self._order)


def _innermost(estimator: Any) -> StudyClassifier:
    return estimator if isinstance(estimator, StudyClassifier) else _innermost(estimator.estimator)


def trained(trial: Trial) -> TableClassifier:
    """Fit a trial's classifier and remedy to all the rows of its table, without any fault.

    The rows of a test file stay unseen.
    """
    rule, tested = cast(Classifier, trial.rule), cast(Tabular, trial.source)
    data, streams, values = tested.data, trial.streams(1), defaults(tested.settings)
    rows = tested.positions(1)[0] if data.test_rows else np.arange(len(data.y))
    source = tested.only(rows, rows[:FEWEST_IN_A_BATCH])
    source.known_faults, source.settings = tested.known_faults, tested.settings
    split = source.split(values, (), streams, rule.inputs.table)
    learner = Learner(rule, source, split, rule.inputs(split), values, (), streams, None)
    fitted = (trial.remedy or NO_REMEDY).fit(learner, split).estimator
    if isinstance(fitted, ByBatch):
        fitted.set_params(fewest_rows=min(FEWEST_IN_A_BATCH, tested.test_rows))
    if isinstance(fitted, MissingIndicators) and not fitted.marked_:
        warn_the_caller("The table has no gaps, so missing-indicators leaves this model as it is.")

    columns, decision = (
        Columns.of(data, rule, _innermost(fitted).categories),
        trial.scoring.decision,
    )
    decision = replace(decision, costs=None) if decision.columns else decision
    model = TableClassifier(clone(copy(fitted)), columns, decision, source.labels, _as_read(data))
    given = rows_of(rule, split, "train")
    readings = Readings(data.tables)
    usual = readings.frame({column.name: readings.usual(column.name) for column in columns.columns})
    _warn_of_misreadings(columns, columns.frame(usual.iloc[rows]), pd.DataFrame(given))
    return model.holding(fitted, given)


def _as_read(data: Dataset) -> np.ndarray:
    """Return the classes as pandas reads them, which makes numbers of 1.0, +1 and 01."""
    if data.text_labels or data.labels.dtype.kind != "U":
        return data.labels
    numbers = pd.to_numeric(data.labels, errors="coerce")
    are_labels = (numbers % 1 == 0).all() and len(set(numbers)) == len(numbers)
    return numbers if are_labels else data.labels


def _warn_of_misreadings(columns: Columns, read: pd.DataFrame, given: pd.DataFrame) -> None:
    """Warn if pandas' reading of the table has lost something that the model has learnt from."""

    def differ(first: pd.Series, second: pd.Series) -> bool:
        a, b = as_numbers(first), as_numbers(second)
        if a is None or b is None:
            return not np.array_equal(as_texts(first), as_texts(second))
        return not np.allclose(a, b, 1e-9, 0, equal_nan=True)

    pairs = zip(read.items(), given.items(), strict=True)
    if lost := [k for (k, a), (_, b) in pairs if k not in columns.unread and differ(a, b)]:
        warn_the_caller(
            f"By default pandas loses values of {truncate_list(map(repr, lost))} that the model "
            "has learnt from, as when it takes None for a gap or 01 for 1. Read the file with "
            f"dtype={{{lost[0]!r}: str}}, keep_default_na=False and na_values=['']."
        )
