"""A screening study as the store keeps it: all that its analysis and its report need."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np

from spdoe.design.aliasing import aliases
from spdoe.design.factors import Plan
from spdoe.design.terms import Term, spell
from spdoe.estimators.outputs import OutputKind
from spdoe.evaluation.faults.kinds import Unit
from spdoe.evaluation.measures import RATIOS, SKILL, known_measure
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.scoring import Judging
from spdoe.evaluation.splitting import SplitFacts
from spdoe.inputs.dataset import TableFacts
from spdoe.membership.measures import NAMES
from spdoe.studies.remedies import RemedyInfo
from spdoe.studies.requirements import Requirement
from spdoe.studies.stored import Located, renamed

#: The reference's label in the results.
REFERENCE = "bayes"


@dataclass(frozen=True)
class FurtherRun:
    """A run outside the plan, with the cache keys of one classifier and of the reference."""

    settings: tuple[Any, ...]
    key: str
    reference: str = ""


@dataclass(frozen=True)
class RemedyKeys:
    classifier: str
    remedy: str
    #: The cache key of each run.
    keys: tuple[str, ...]


@dataclass(frozen=True)
class Study(Located):
    title: str
    seed: int
    replicates: int
    #: The data in a phrase, and their classes.
    data: str
    classes: tuple[str, ...]
    #: It is by category, and so are the positions of factors in all that follows.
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
    owners: dict[int, str | tuple[str, ...]] = field(default_factory=dict)
    #: The size that matters for the first response.
    matters_if: float | None = None
    test_rows: int = 0
    #: See `Replication`.
    overlap: float = 0.0
    parts: int = 0
    table: TableFacts | None = None
    #: Where its paths start; in the store, relative to the store. None if it holds Python objects
    #: or is of one of several tables, so that no follow-up file can repeat it.
    folder: str | None = None
    #: The commonest class's share of the test rows, and the number of groups that are split.
    majority: float = 0.0
    groups: int = 0
    #: The factors whose first level is the faultier one.
    fault_first: tuple[str, ...] = ()
    judging: Judging = field(default_factory=Judging)
    #: By response, the size that matters, if the study gives each its own.
    sizes: dict[str, float] = field(default_factory=dict)
    #: How a table is split, and each class's share of its test rows. Format 1 has neither.
    splits: SplitFacts | None = None
    shares: tuple[float, ...] = ()
    #: By classifier: what it gives if not probabilities, and the factors that cannot reach it.
    outputs: dict[str, OutputKind] = field(default_factory=dict)
    unreached: dict[str, tuple[int, ...]] = field(default_factory=dict)
    #: The factors whose fault is drawn anew in each replicate.
    drawn: tuple[int, ...] = ()
    #: Those of them that have one draw for all the test rows.
    skewed: tuple[int, ...] = ()
    #: The factors whose fault changes only the test rows, so that both levels have the same fit.
    test_only: tuple[int, ...] = ()
    #: The classifiers that take the raw table.
    raw: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = ()
    #: The options that replaced keys of the study file, as words of a command.
    options: tuple[str, ...] = ()
    #: By factor, for the faults that the study defines: what each brings about, and its unit.
    nouns: dict[int, str] = field(default_factory=dict)
    units: dict[int, Unit] = field(default_factory=dict)
    #: The factors whose first level is a fault already.
    faulty_when_low: tuple[str, ...] = ()
    #: It tells whether a later study has the same data.
    data_digest: str = ""
    breaking_points: bool = False
    requirements: tuple[Requirement, ...] = ()
    #: By classifier, the runs that those two need beside the plan's.
    further: dict[str, tuple[FurtherRun, ...]] = field(default_factory=dict)
    #: The pairs of factors over which the study asks for contours.
    contours: tuple[tuple[int, int], ...] = ()
    #: Whether a table's labels are drawn anew in each replicate.
    simulated_labels: bool = False
    remedies: tuple[RemedyInfo, ...] = ()
    remedy_keys: tuple[RemedyKeys, ...] = ()

    def measure(self, name: str) -> MeasureInfo:
        return SKILL if name == SKILL.name else known_measure(name, self.judging.measures)

    @property
    def lead(self) -> MeasureInfo:
        """The response that the findings are about."""
        return self.measure(self.responses[0])

    @property
    def ranks_runs(self) -> MeasureInfo:
        """The measure that makes a run the best or the worst: CR, unless the study has its own."""
        return self.measure("CR") if self.responses[0] in (*NAMES, *RATIOS) else self.lead

    @property
    def low_is_clean(self) -> bool:
        """Whether the run with every factor low is one on clean data."""
        return not (self.fault_first or self.faulty_when_low)

    @property
    def has_own_measures(self) -> bool:
        """Whether it asks for any measure beyond the thesis's."""
        return not set(self.responses) <= {*NAMES, *RATIOS}

    @property
    def rarest(self) -> int:
        """The position of the rarest class that has test rows."""
        return min((i for i, share in enumerate(self.shares) if share), key=self.shares.__getitem__)

    def size_that_matters(self, response: str) -> float | None:
        return self.sizes.get(response) if self.sizes else self.matters_if

    @property
    def replicate_noun(self) -> str:
        """A replicate is called a split where each has its own."""
        own = self.splits is None or self.splits.count in (0, self.replicates)
        return "split" if self.overlap and own else "replicate"

    @cached_property
    def core(self) -> Plan:
        """The runs that the response models rest on."""
        return replace(self.plan, runs=self.plan.runs[: len(self.plan.runs) - self.extra_runs])

    def applies(self, term: Term, classifier: str) -> bool:
        """Tell whether a term can act on a classifier: not if it sets another's parameter."""
        owners = (self.owners.get(i, classifier) for i in term)
        return all(classifier in ((own,) if isinstance(own, str) else own) for own in owners)

    def coded_for(self, classifier: str, plan: Plan) -> np.ndarray:
        """Another classifier's parameter is no factor here, so nothing can be credited to it."""
        return plan.coded() * [self.applies((i,), classifier) for i in range(len(self.settings))]

    @cached_property
    def aliases(self) -> dict[Term, dict[Term, float]]:
        return aliases(self.core.coded(), self.terms, self.plan.origins)

    @property
    def shares_rows(self) -> bool:
        """Whether the replicates all draw on the rows and labels of one table."""
        return self.table is not None and not self.simulated_labels

    @property
    def fits(self) -> int:
        return len(self.plan.runs) * self.replicates * len(self.cache_keys)

    def spell(self, term: Term) -> str:
        return spell(term, self.plan.names)
