"""A tuning study as the store keeps it: all that its analysis and its report need."""

from ast import literal_eval
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from spdoe.design.factors import Factor
from spdoe.estimators.outputs import OutputKind
from spdoe.estimators.registry import BUILT_IN, TuningDefaults
from spdoe.estimators.search.space import Dimension, Space, listed, ranging
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.studies.record import Record

#: The measure that is optimised if the study names none.
ERROR = MeasureInfo(
    name="error", description="the share of wrong rows", greater_is_better=False, is_accuracy=True
)


@dataclass(frozen=True)
class Unrestorable:
    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Parameter:
    """A factor with the two ends of a range or, if it is ``listed``, with all its values."""

    factor: Factor
    listed: bool = False
    #: The values that are held as their repr, such as a list or an estimator.
    spelled: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.factor.name

    def original(self, value: Any) -> Any:
        """Return the value that a stored text stands for.

        If the text is not a Python literal, return a placeholder that has the text as its repr.
        """
        if value not in self.spelled:
            return value
        try:
            return literal_eval(value)
        except (ValueError, SyntaxError):
            return Unrestorable(value)

    def dimension(self) -> Dimension:
        return listed(self.name, self.factor.levels) if self.listed else ranging(self.factor)


@dataclass(frozen=True)
class Heat:
    """A stage of a race before the last. Each of its points is fitted once, on a single fold."""

    points: int
    train_rows: int
    test_rows: int


@dataclass(frozen=True, kw_only=True)
class TuneStudy(Record):
    #: Phrases that describe the data and the classifier.
    data: str
    classifier: str
    #: The classifier's name if it is built in, and the values of its parameters that are not
    #: searched.
    built_in: str | None
    params: dict[str, Any]
    parameters: tuple[Parameter, ...]
    strategy: str
    #: The most points to evaluate, and how many of those belong to the initial plan.
    budget: int
    planned: int
    #: The number of evaluations that the study asks for, if it gives one.
    evaluations: int | None
    folds: int
    search_rows: int
    test_rows: int
    #: The commonest class's share of the search's rows.
    majority: float
    #: A phrase that describes the untuned classifier's parameters.
    default: str
    classes: int = 0
    #: The preprocessing steps applied before the estimator gets the rows, such as "imputing".
    preparation: tuple[str, ...] = ()
    #: The points begun so far, in coded units, and their cache keys in the store.
    points: tuple[tuple[float, ...], ...] = ()
    cache_keys: tuple[str, ...] = ()
    #: Once the search has ended, the cache keys of the final fits: tuned, untuned and any Bayes
    #: rule.
    final: dict[str, str] | None = None
    #: A sentence on how the rows are split, or "" if they are split at random.
    splitting: str = ""
    #: The classes, with their shares of the search's rows.
    shares: dict[str, float] = field(default_factory=dict)
    #: The number of each class's rows in the final test.
    test_counts: dict[str, int] = field(default_factory=dict)
    #: What the classifier gives instead of probabilities, if it gives none.
    output: OutputKind = "probabilities"
    #: In a race, the stages before the final. Their points come first among the ``points``.
    heats: tuple[Heat, ...] = ()
    #: The mean number of training rows in a fold. Only a race records it.
    fold_rows: int = 0

    @property
    def early(self) -> int:
        """The number of evaluations in a race's earlier stages, which use only part of the data."""
        return sum(heat.points for heat in self.heats)

    @property
    def lead(self) -> MeasureInfo:
        """The measure that the search optimises."""
        return self.judging.measures[0] if self.judging.measures else ERROR

    def as_loss(self, value: Any) -> Any:
        """Turn the leading measure into a loss to minimise, such as 1 minus an AUC."""
        return (self.lead.bounds[1] or 0) - value if self.lead.greater_is_better else value

    def as_value(self, loss: Any) -> Any:
        return self.as_loss(loss)  # `as_loss` is its own inverse

    @property
    def tuning(self) -> TuningDefaults | None:
        return BUILT_IN[self.built_in].tuning if self.built_in else None

    @cached_property
    def space(self) -> Space:
        return Space([parameter.dimension() for parameter in self.parameters])
