"""A screening study as the store keeps it: all that its analysis and its report need."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from spdoe.design.factors import Plan
from spdoe.design.plans import aliases
from spdoe.design.terms import Term, is_square, spell
from spdoe.estimators.outputs import OutputKind
from spdoe.evaluation.faults.kinds import Unit
from spdoe.evaluation.measures import RATIOS
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.splitting import SplitFacts
from spdoe.membership.measures import NAMES
from spdoe.robustness.study import FaultStudy

#: The reference's label in the results.
REFERENCE = "bayes"
#: What a report calls a setting, where that is not the setting's name with spaces.
_TITLES = {
    "train_size": "training rows",
    "missing": "missing values",
    "test_offset": "drift",
    "deflected_rows": "shifted rows",
    "deflected_variables": "shifted predictors",
    "deflection": "shift direction",
    "deflection_amount": "shift size",
}
#: A name in capitals with at most this many characters is a code.
_LONGEST_CODE = 2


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

    @property
    def label(self) -> str:
        """The name under which these fits are collected, as if they were another classifier's."""
        return f"{self.classifier}\t{self.remedy}"


@dataclass(frozen=True, kw_only=True)
class Study(FaultStudy):
    replicates: int
    #: The plan in `Plan.by_category` form. All factor positions below refer to its factors.
    plan: Plan
    #: Whether the plan already has a fold-over or added runs.
    folded: bool
    #: For each factor, the name of the setting that it varies, and that setting's description.
    settings: tuple[str, ...] = ()
    meanings: tuple[str, ...] = ()
    fixed: dict[str, Any]
    #: A description of each classifier, by label.
    classifiers: dict[str, str] = field(default_factory=dict)
    reference: str | None
    terms: tuple[Term, ...]
    errors: Literal["replicates", "pooled"]
    #: The report's findings are about the first response.
    responses: tuple[str, ...]
    #: For each classifier and the reference, each run's cache key in the store.
    cache_keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: The number of runs at the end of the plan that the response models leave out. They are the
    #: clean run and the runs with one factor alone.
    extra_runs: int = 0
    #: For each factor that sets a parameter, the label or labels of the classifiers that have it.
    owners: dict[int, str | tuple[str, ...]] = field(default_factory=dict)
    #: The smallest change in the first response that matters.
    matters_if: float | None = None
    test_rows: int = 0
    #: See `Replication`.
    overlap: float = 0.0
    parts: int = 0
    #: The commonest class's share of the test rows.
    majority: float = 0.0
    #: If the splits divide groups, the fewest that hold a class, and otherwise 0.
    groups: int = 0
    #: The factors whose first level is the faultier one.
    fault_first: tuple[str, ...] = ()
    #: How a table is split, and each class's share of the test rows.
    splits: SplitFacts | None = None
    shares: tuple[float, ...] = ()
    #: By classifier: its kind of output if that is not probabilities, and the factors that change
    #: only columns which it does not read.
    outputs: dict[str, OutputKind] = field(default_factory=dict)
    unreached: dict[str, tuple[int, ...]] = field(default_factory=dict)
    #: The factors whose fault is drawn again in each replicate.
    drawn: tuple[int, ...] = ()
    #: The factors whose fault has a single random draw for all test rows, which skews the effect.
    skewed: tuple[int, ...] = ()
    #: The factors whose fault changes only the test rows, so that both levels have the same fit.
    test_only: tuple[int, ...] = ()
    #: The classifiers that take the raw table.
    raw: tuple[str, ...] = ()
    #: For each factor whose fault the study defines, a phrase such as "missing values in temp", and
    #: the unit of its levels.
    nouns: dict[int, str] = field(default_factory=dict)
    units: dict[int, Unit] = field(default_factory=dict)
    #: For the factors whose levels say little by themselves, the last level as a clause.
    conditions: dict[int, str] = field(default_factory=dict)
    #: The factors whose fault already acts at the first level.
    faulty_when_low: tuple[str, ...] = ()
    breaking_points: bool = False
    #: By classifier, the runs outside the plan that breaking points and requirements need.
    further: dict[str, tuple[FurtherRun, ...]] = field(default_factory=dict)
    #: The pairs of factors over which the study asks for contours.
    contours: tuple[tuple[int, int], ...] = ()
    #: Whether a table's labels are drawn again in each replicate.
    simulated_labels: bool = False
    remedy_keys: tuple[RemedyKeys, ...] = ()
    #: If the study adds replicates until the first response has this Monte Carlo standard error,
    #: that error and the most replicates allowed. ``replicates`` is then the number begun so far.
    mcse: float | None = None
    most_replicates: int = 0

    @property
    def lead(self) -> MeasureInfo:
        """The response that the findings are about."""
        return self.measure(self.responses[0])

    @property
    def aimed_at(self) -> tuple[str, ...]:
        """The responses whose Monte Carlo standard errors must be within ``mcse``.

        A first measure that has a target counts both with its sign and as a distance.
        """
        return (*filter(None, [self.lead.distance_of]), self.lead.name)

    @property
    def ranks_runs(self) -> MeasureInfo:
        """The measure that picks the best and the worst run.

        It is CR if the first response is one of the thesis's measures or their ratios, and
        otherwise the first response.
        """
        return self.measure("CR") if self.responses[0] in (*NAMES[:3], *RATIOS) else self.lead

    @property
    def low_is_clean(self) -> bool:
        """Whether the run with every factor low is one on clean data."""
        return not (self.fault_first or self.faulty_when_low)

    @property
    def judged(self) -> tuple[str, ...]:
        """The responses that get a verdict. Ac and AS get none by default."""
        if self.responses == (*NAMES[:3], "Brier"):
            return "CR", "Brier"
        return self.responses if self.has_own_measures else self.responses[:1]

    @property
    def has_own_measures(self) -> bool:
        """Whether the study has a response other than the thesis's measures and their ratios."""
        return not set(self.responses) <= {*NAMES[:3], *RATIOS}

    @property
    def rarest(self) -> int:
        """The position of the rarest class that has test rows."""
        return min((i for i, share in enumerate(self.shares) if share), key=self.shares.__getitem__)

    def size_that_matters(self, response: str) -> float | None:
        if not self.measure(response).directed:
            return None
        return self.sizes.get(response) if self.sizes else self.matters_if

    @property
    def cycle(self) -> int:
        """The number of fixed splits that the replicates run through in turn, and otherwise 1."""
        return max(self.splits.count, 1) if self.splits else 1

    @property
    def replicate_noun(self) -> str:
        """The report's word for a replicate: "split" if each is a different split of a table."""
        distinct = self.splits is None or self.splits.count in (0, self.replicates)
        return "split" if self.overlap and distinct else "replicate"

    @cached_property
    def core(self) -> Plan:
        """The runs to which the response models are fitted."""
        return replace(self.plan, runs=self.plan.runs[: len(self.plan.runs) - self.extra_runs])

    def position(self, run: tuple[Any, ...]) -> int | None:
        """Return the position of the first run with these levels, if the plan has one."""
        return self.plan.runs.index(run) if run in self.plan.runs else None

    def applies(self, term: Term, classifier: str) -> bool:
        """Tell whether a term can affect a classifier. Another classifier's parameter cannot."""
        owners = (self.owners.get(i, classifier) for i in term)
        return all(
            classifier in ((owner,) if isinstance(owner, str) else owner) for owner in owners
        )

    def coded_for(self, classifier: str, plan: Plan) -> np.ndarray:
        """Return the coded plan, with zeros for factors that set other classifiers' parameters.

        No effect on this classifier can then be attributed to those factors.
        """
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

    def repeated_by(self, command: str) -> str:
        """State the aim in place of the replicates, whose number may differ between tables."""
        line, aim = super().repeated_by(command), f"mcse={self.mcse},max={self.most_replicates}"
        made = f" --replicates {self.replicates}"
        return line if self.mcse is None else line.replace(made, f" --replicates {aim}", 1)

    def spell(self, term: Term) -> str:
        """Write a term as the study file and the CSV files do."""
        return spell(term, self.plan.names)

    @cached_property
    def named(self) -> Plan:
        """The plan as a report shows it, with words for the factors whose names are codes."""
        wholes = [factor.parent or factor.name for factor in self.plan.factors]
        words = {name: self._in_words(i, name) for i, name in enumerate(wholes)}
        taken, factors = [*words.values(), *(n for n in words if words[n] != n)], []
        for name, factor in zip(wholes, self.plan.factors, strict=True):
            title = words[name] if taken.count(words[name]) == 1 else name
            renamed = title + factor.name.removeprefix(name)
            factors.append(replace(factor, name=renamed, parent=factor.parent and title))
        return replace(self.plan, factors=tuple(factors))

    def _in_words(self, i: int, name: str) -> str:
        if not (len(name) <= _LONGEST_CODE and name.isupper() and self.settings):
            return name
        setting = self.settings[i]
        if i in self.nouns or i in self.owners:
            words = self.nouns.get(i, setting)
            return name if len(words) > 40 or words.endswith(f".{name}") else words
        return _TITLES.get(setting, setting.replace("_", " "))

    @cached_property
    def titles(self) -> dict[str, str]:
        """The words for each factor whose name is a code, by that name."""
        pairs = zip(self.plan.names, self.named.names, strict=True)
        return {name: title for name, title in pairs if name != title}

    def say(self, term: Term) -> str:
        """Write a term for a reader."""
        if not self.titles or is_square(term):
            return spell(term, self.named.names)
        return " × ".join(self.named.factors[i].name for i in term)
