"""A model that the user has already fitted, and that is only ever asked to predict."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context, get_config

from spdoe.errors import InputError
from spdoe.estimators.outputs import copy_of
from spdoe.evaluation.models.fitting import Fit, seeded, seeded_states
from spdoe.evaluation.models.formats import Predictor, adapted
from spdoe.evaluation.models.inputs import AsTable
from spdoe.evaluation.models.inspection import classes_of, is_a
from spdoe.evaluation.models.libraries import Relabelled, private_copy
from spdoe.evaluation.models.model import OUTPUTS, config_identity, require_classifier
from spdoe.evaluation.models.outputs import interpreted, output_table
from spdoe.inputs.labels import class_position
from spdoe.inputs.table.cells import as_cell, as_text, truncate_list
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
        labels = np.array([]) if self.labels is None else self.labels
        estimator = Relabelled(self.estimator, labels) if self.classes else self.estimator
        fit = Fit(estimator, np.unique(labels), self.config, seeded_states(seed))
        return fit.for_one_use() or fit

    def describe(self) -> str:
        return f"{self.name}, already fitted"

    @cached_property
    def identity(self) -> dict[str, Any]:
        identity = {"fitted": self.digest, "classes": self.classes, "raw": self.inputs.key}
        identity |= {"pooling": self.pooling} if self.pooling else {}
        return identity | config_identity(self.config)
