"""A screening study as the store keeps it: all that its analysis and its report need."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import TypeAdapter

from spdoe.design.factors import Plan
from spdoe.design.terms import Term, spell

#: The reference's label in the results.
REFERENCE = "bayes"


@dataclass(frozen=True)
class Study:
    """This is stored as JSON, so a field added later needs a default."""

    title: str
    seed: int
    replicates: int
    #: The data in a phrase, and their classes.
    data: str
    classes: tuple[str, ...]
    plan: Plan
    folded: bool
    #: For each factor, the setting that it varies and what that means.
    settings: tuple[str, ...]
    meanings: tuple[str, ...]
    fixed: dict[str, Any]
    #: What each classifier is, by label.
    classifiers: dict[str, str]
    reference: str | None
    terms: tuple[Term, ...]
    errors: Literal["replicates", "pooled"]
    #: The first is the one that the findings are about.
    responses: tuple[str, ...]
    #: For each classifier and the reference, each run's recipe in the store.
    recipes: dict[str, tuple[str, ...]]
    #: The study file with its defaults filled in, and where it was read from.
    text: str
    path: str | None

    @property
    def fits(self) -> int:
        return len(self.plan.runs) * self.replicates * len(self.recipes)

    def spell(self, term: Term) -> str:
        return spell(term, self.plan.names)

    def to_json(self) -> str:
        return TypeAdapter(Study).dump_json(self).decode()

    @staticmethod
    def from_json(text: str) -> "Study":
        return TypeAdapter(Study).validate_json(text)
