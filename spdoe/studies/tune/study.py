"""A tuning study as the store keeps it: all that its analysis and its report need."""

from ast import literal_eval
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from spdoe.design.factors import Factor
from spdoe.estimators.search.space import Dimension, Space, listed, ranging
from spdoe.inputs.dataset import TableFacts
from spdoe.studies.stored import Stored, renamed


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
        """Return what a value stands for or, if that was no literal, something with its repr."""
        if value not in self.spelled:
            return value
        try:
            return literal_eval(value)
        except (ValueError, SyntaxError):
            return Unrestorable(value)

    def dimension(self) -> Dimension:
        return listed(self.name, self.factor.levels) if self.listed else ranging(self.factor)


@dataclass(frozen=True)
class TuneStudy(Stored):
    title: str
    seed: int
    #: The data and the classifier, each in a phrase.
    data: str
    classifier: str
    #: The built-in's name if it is one, and the values it has for parameters not searched.
    built_in: str | None
    params: dict[str, Any]
    parameters: tuple[Parameter, ...]
    strategy: str
    #: The most points to run, and how many of them are the plan.
    budget: int
    planned: int
    #: The evaluations asked for, if the study says.
    evaluations: int | None
    folds: int
    search_rows: int
    test_rows: int
    #: The commonest class's share of the search's rows.
    majority: float
    #: What the untuned classifier is, in a phrase.
    default: str
    #: The study file with its defaults filled in, and where it was read from.
    text: str
    path: str | None
    table: TableFacts | None = None
    classes: int = 0
    #: What is done to the rows before the estimator gets them, in phrases.
    preparation: tuple[str, ...] = ()
    #: The points begun so far, in coded units, and their cache keys in the store.
    points: tuple[tuple[float, ...], ...] = ()
    cache_keys: Annotated[tuple[str, ...], renamed("cache_keys", "recipes")] = ()
    #: Once the search has ended, the cache keys of the tuned and the untuned fit to all its rows.
    final: dict[str, str] | None = None

    @cached_property
    def space(self) -> Space:
        return Space([parameter.dimension() for parameter in self.parameters])
