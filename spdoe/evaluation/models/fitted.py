"""A model that the user has already fitted, and that is only ever asked to predict.

The output of a `Predictor` is matched to the table's classes here, and it then has scikit-learn's
interface.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context, get_config

from spdoe.errors import FitError, InputError
from spdoe.estimators.outputs import copy_of
from spdoe.evaluation.models.fitting import Fit, seeded, seeded_states
from spdoe.evaluation.models.formats import Predictor, adapted
from spdoe.evaluation.models.inputs import AsTable
from spdoe.evaluation.models.inspection import classes_of, is_a
from spdoe.evaluation.models.libraries import Relabelled, private_copy
from spdoe.evaluation.models.model import OUTPUTS, config_identity, require_classifier
from spdoe.inputs.labels import class_position, positive_class, usual_positive
from spdoe.inputs.memberships import match_columns
from spdoe.inputs.table.cells import as_cell, as_text, truncate_list
from spdoe.inputs.table.frame import as_pandas
from spdoe.membership.arrays import are_probabilities
from spdoe.usercode.code import Code


@dataclass(frozen=True)
class FittedModel:
    #: A copy of the user's model, or a `Predictor` until its output has been matched to classes.
    estimator: Any
    name: str
    #: A digest of its content, of the user's code behind it, and of its output in the first check.
    digest: str
    config: Mapping[str, Any]
    #: Its classes, spelled as a table would spell them. Empty if it does not list them.
    classes: tuple[str, ...]
    #: If a library saved it in another version, a phrase that names both.
    versions: str = ""
    #: If its classes follow from a rule and not from the model, a clause that says how.
    assumed: str = ""
    inputs: AsTable = field(default_factory=AsTable)
    #: The table's label for each of its classes.
    labels: np.ndarray | None = None
    #: In a table of bags, how the memberships of a bag's rows are combined.
    pooling: str = ""

    raw = True
    sent_once = True

    @property
    def is_a_function(self) -> bool:
        return type(getattr(self.estimator, "predictor", self.estimator)) is Predictor

    @classmethod
    def of(
        cls, model: Any, name: str, digest: str, classes: Sequence[str], versions: str = ""
    ) -> "FittedModel":
        """Wrap anything that predicts. ``classes`` renames the entries of its ``classes_``."""
        while is_a(model, "FrozenEstimator"):
            model = model.estimator
        if not isinstance(model := adapted(model), Predictor):
            require_classifier(model)
        model_classes = np.asarray(classes_of(model, classes)).tolist()
        if classes and not len(model_classes) == len(classes) == len(set(classes)):
            raise InputError(
                f"classes needs a different label for each of the model's: {model_classes}."
            )
        spelled = tuple(classes) or tuple(as_text(as_cell(label)) for label in model_classes)
        return cls(private_copy(model), name, digest, get_config(), spelled, versions)

    @property
    def original(self) -> Any:
        """The model that has a schema: the estimator, or the one behind a predictor."""
        model = getattr(self.estimator, "predictor", self.estimator)
        if isinstance(model, Predictor) and not hasattr(model, "schema"):
            return getattr(model.model, "__self__", model.model)
        return model

    @property
    def load(self) -> Callable[[], Any] | None:
        """The function that loads the code named in the study file, or None if there is none."""
        return self.original.load if isinstance(self.original, Code) else None

    def ask(self, rows: Any, positions: np.ndarray) -> Any:
        """Return the model's output for some rows, as the first check needs it."""
        model = (fit := self.as_fit(0)).estimator
        model = model.inner if isinstance(model, Relabelled) else model
        with seeded(0), config_context(**fit.config):
            if isinstance(model, Predictor):
                return output_table(model, copy_of(rows))
            return next(getattr(model, m) for m in OUTPUTS if hasattr(model, m))(copy_of(rows))

    def having_given(
        self, output: Any, classes: Sequence[str], labels: np.ndarray, y: np.ndarray, positive: Any
    ) -> "FittedModel":
        """Return the model once the first check has shown its ``output`` on a table's rows.

        The digest then covers what no file shows, such as the service that a function calls.
        """
        table = pd.DataFrame(output if isinstance(output, pd.DataFrame) else np.asarray(output))
        trace = pd.util.hash_pandas_object(table.round(7), index=False).to_numpy().tobytes()
        model = replace(self, digest=hashlib.sha256(self.digest.encode() + trace).hexdigest())
        if not isinstance(self.estimator, Predictor):
            return model
        read = interpreted(self.estimator, output, self.classes, classes, labels, y, positive)
        return replace(model, estimator=read.estimator, classes=read.classes, assumed=read.assumed)

    def unmatched(self, classes: Sequence[str]) -> tuple[list[str], list[str]]:
        """Return the classes that only the model has, and those that only the table has."""
        matched = {}
        for label in self.classes:
            try:
                matched[label] = classes[class_position(label, classes)]
            except InputError:
                continue
        extra = [label for label in self.classes if label not in matched]
        unknown = [label for label in classes if self.classes and label not in matched.values()]
        if extra and unknown:
            raise InputError(
                f"the model's classes are {truncate_list(self.classes)}, but the table's are "
                f"{truncate_list(classes)}. If the labels were recoded for training, add `classes` "
                "with the table's label for each of the model's, in the model's order."
            )
        return extra, unknown

    def with_labels(self, classes: Sequence[str], labels: np.ndarray) -> "FittedModel":
        """Return the model with its classes matched to those of the data."""
        own = labels[[class_position(c, classes) for c in self.classes]]
        return replace(self, labels=own if self.classes else labels)

    def as_fit(self, seed: int) -> Fit:
        if seed not in (fits := self._fits):
            labels = np.array([]) if self.labels is None else self.labels
            estimator = Relabelled(self.estimator, labels) if self.classes else self.estimator
            fits.clear()
            fits[seed] = Fit(estimator, np.unique(labels), self.config, seeded_states(seed))
        return fits[seed].for_one_use(seed) or fits[seed]

    @cached_property
    def _fits(self) -> dict[int, Fit]:
        """The fit for the latest seed, since finding out whether it needs copying is slow."""
        return {}

    def describe(self) -> str:
        return f"{self.name}, already fitted"

    @cached_property
    def identity(self) -> dict[str, Any]:
        identity = {"fitted": self.digest, "classes": self.classes, "raw": self.inputs.key}
        identity |= {"pooling": self.pooling} if self.pooling else {}
        return identity | config_identity(self.config)


def output_table(predictor: Predictor, rows: Any) -> pd.DataFrame:
    """Call a predictor, and return its output with a row for each of ``rows``."""
    index, count = getattr(rows, "index", None), len(rows)
    output = predictor(rows)
    output = output if isinstance(output, np.ndarray) else as_pandas(output)
    try:
        table = pd.DataFrame(output)
    except ValueError:
        table = pd.DataFrame()
    if len(table) != count or not table.shape[1]:
        raise FitError(
            f"The model must return probabilities for each of its {count:,} rows, but it returned "
            f"{output!r:.60}."
        )
    # A function may have sorted the rows. An index that counts from 0 is no sign of that.
    if (
        isinstance(index, pd.Index)
        and index.is_unique
        and not table.index.equals(pd.RangeIndex(count))
    ):
        table = table.loc[index] if table.index.sort_values().equals(index.sort_values()) else table
    return table


@dataclass(frozen=True)
class ByProbabilities:
    predictor: Predictor
    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        values = output_table(self.predictor, X).to_numpy(float, na_value=np.nan)
        return np.hstack([1 - values, values]) if values.shape[1] == 1 else values


@dataclass(frozen=True)
class ByLabels:
    predictor: Predictor
    classes_: np.ndarray
    #: The text that the predictor returns for each class.
    spelled: tuple[str, ...]

    def predict(self, X: Any) -> np.ndarray:
        codes, distinct = pd.factorize(output_table(self.predictor, X).iloc[:, 0], False, False)
        return np.array([class_position(label, self.spelled) for label in distinct.tolist()])[codes]


@dataclass(frozen=True)
class Interpreted:
    estimator: Any
    #: The table's label for each of the estimator's classes, which are numbered from 0.
    classes: tuple[str, ...]
    #: If the classes follow from a rule and not from the model, a sentence that says how.
    assumed: str = ""


def interpreted(
    predictor: Predictor,
    output: pd.DataFrame,
    given: Sequence[str],
    classes: Sequence[str],
    labels: np.ndarray,
    y: np.ndarray,
    positive: Any,
) -> Interpreted:
    """Match a predictor's ``output`` for some rows to the table's ``classes``.

    ``given`` is the key ``classes``. ``labels`` has the classes as the user's code knows them, and
    ``y`` each row's position among them.
    """
    classes, y = [classes[i] for i in np.argsort(labels)], np.argsort(np.argsort(labels))[y]
    width, numbers = output.shape[1], np.arange(len(given or classes))
    if width == 1 and output.dtypes.iloc[0].kind != "f":
        return _of_labels(predictor, output.iloc[:, 0], given, classes, y, positive)
    values = output.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if not ((values >= 0) & (values <= 1 + 1e-6)).all():
        wrong = output.to_numpy()[~((values >= 0) & (values <= 1 + 1e-6))][0]
        raise InputError(f"the model must return probabilities, and it returns {wrong!s:.40}.")
    if width > 1 and not are_probabilities(values).all():
        raise InputError(
            f"the model returns the columns {truncate_list(output.columns)}, which do not add up "
            "to 1. Name a function that returns only the probabilities, as file.py:name."
        )
    named = () if given else _named(output, classes)
    if max(width, 2) != len(named or numbers):
        raise InputError(
            f"the model returns {width} column{'s' if width > 1 else ''} of probabilities, but "
            f"there are {len(numbers)} classes: {truncate_list(given or classes)}. Add `classes` "
            "with the table's label for each of the model's classes, in the model's order."
        )
    estimator = ByProbabilities(predictor, np.arange(max(width, 2)))
    if given or named:
        return Interpreted(estimator, tuple(given or named))
    if width == 1:
        order = _negative_and_positive(predictor, classes, y, positive)
        return Interpreted(estimator, order, f"its output is the probability of '{order[1]}'")
    order = tuple(classes)
    about = f"its columns of output are the classes {truncate_list(map(repr, order))}"
    return Interpreted(estimator, order, about)


def _named(output: pd.DataFrame, classes: Sequence[str]) -> tuple[str, ...]:
    """Return the class that each column of output is named after, if they are named so."""
    if isinstance(output.columns, pd.RangeIndex):
        return ()
    names = [as_text(as_cell(name)) for name in output.columns]
    with suppress(InputError):
        match = match_columns(classes, names, None)[0]
        label_of = {column: label for label, column in (match.others | match.columns).items()}
        if len(names) == 1:
            return *(label for label in classes if label != label_of[names[0]]), label_of[names[0]]
        return tuple(label_of[name] for name in names) if len(label_of) == len(names) else ()
    return ()


def _negative_and_positive(
    predictor: Predictor, classes: Sequence[str], y: np.ndarray, positive: Any
) -> tuple[str, ...]:
    """Return two classes, with the one last whose probability a single column of output is."""
    # A model that numbers its classes was trained with 1 for the class that its label marks.
    marked = predictor.numbered and usual_positive(classes) is not None
    chosen = positive_class(classes, y, None if marked else positive)
    at = chosen.needed_for("the meaning of the model's output")
    return classes[1 - at], classes[at]


def _of_labels(
    predictor: Predictor,
    labels: pd.Series,
    given: Sequence[str],
    classes: Sequence[str],
    y: np.ndarray,
    positive: Any,
) -> Interpreted:
    """Interpret an output that names a class, by the table's label or by its number."""
    order, numbers = tuple(given or classes), np.arange(len(given or classes))
    numbered = ("False", "True") if labels.dtype.kind == "b" else tuple(map(str, numbers))
    for spelled in (numbered, order) if given else (order, numbered):
        with suppress(InputError):
            for label in labels.unique().tolist():
                class_position(label, spelled)
            if spelled is order or given:
                return Interpreted(ByLabels(predictor, numbers, spelled), order)
            order = tuple(classes)
            if len(order) == 2:
                order = _negative_and_positive(predictor, classes, y, positive)
            about = f"its output counts the classes {truncate_list(map(repr, order))} from 0"
            return Interpreted(ByLabels(predictor, numbers, spelled), order, about)
    raise InputError(
        f"the model must return probabilities or the table's labels, {truncate_list(classes)}, but "
        f"it returns {truncate_list(labels.unique())}."
    )
