"""A screening study as the store keeps it: all that its analysis and its report need."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from spdoe.design.factors import Plan
from spdoe.design.terms import Term, spell
from spdoe.inputs.dataset import TableFacts
from spdoe.studies.stored import Stored, relative, renamed

#: The reference's label in the results.
REFERENCE = "bayes"


@dataclass(frozen=True)
class Study(Stored):
    title: str
    seed: int
    replicates: int
    #: The data in a phrase, and their classes.
    data: str
    classes: tuple[str, ...]
    plan: Plan
    #: Whether the plan has been added to already.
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
    #: For each classifier and the reference, each run's cache key in the store.
    cache_keys: Annotated[dict[str, tuple[str, ...]], renamed("cache_keys", "recipes")]
    #: The study file with its defaults filled in, and where it was read from.
    text: str
    path: str | None
    #: The plan's last so many runs, the clean one and single factors, are left out of the models.
    extra_runs: int = 0
    #: By position, the factors that set a parameter, and whose it is.
    owners: dict[int, str] = field(default_factory=dict)
    matters_if: float | None = None
    test_rows: int = 0
    #: See `Replication`.
    overlap: float = 0.0
    parts: int = 0
    table: TableFacts | None = None
    #: Where its paths start; in the store, relative to the store. None if it holds Python objects.
    folder: str | None = None
    #: The commonest class's share of the test rows, and the number of groups that are split.
    majority: float = 0.0
    groups: int = 0
    #: The factors whose first level is the faultier one.
    fault_first: tuple[str, ...] = ()

    @cached_property
    def core(self) -> Plan:
        """The runs that the response models rest on."""
        return replace(self.plan, runs=self.plan.runs[: len(self.plan.runs) - self.extra_runs])

    def applies(self, term: Term, classifier: str) -> bool:
        """Tell whether a term can act on a classifier: not if it sets another's parameter."""
        return all(self.owners.get(i, classifier) == classifier for i in term)

    @property
    def fits(self) -> int:
        return len(self.plan.runs) * self.replicates * len(self.cache_keys)

    def spell(self, term: Term) -> str:
        return spell(term, self.plan.names)

    def kept_in(self, store: Path | None) -> Self:
        """Make its folder relative, so that a study and its output can be moved together."""
        return replace(
            self, folder=relative(Path(self.folder), store) if self.folder and store else None
        )

    def found_in(self, store: Path) -> Self:
        return replace(self, folder=self.folder and str((store / self.folder).resolve()))
