"""A comparison as the store keeps it: all that its analysis and its report need."""

from dataclasses import dataclass, field, replace
from typing import Annotated

from spdoe.analysis.replication import Replication
from spdoe.estimators.outputs import OutputKind
from spdoe.evaluation.measures import MEASURES, SKILL, known_measure
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.scoring import Judging
from spdoe.evaluation.splitting import SplitFacts
from spdoe.inputs.dataset import TableFacts
from spdoe.membership.measures import NAMES
from spdoe.studies.stored import Stored, renamed


@dataclass(frozen=True)
class Fits:
    cache_key: Annotated[str, renamed("cache_key", "recipe")]
    count: int


@dataclass(frozen=True)
class Curve:
    kind: str
    #: What changes along it, and for each of its values the fits.
    along: str
    points: tuple[tuple[float, Fits], ...]


@dataclass(frozen=True)
class Candidate:
    """A classifier, or a file of memberships."""

    label: str
    description: str
    classes: tuple[str, ...]
    #: The cache key of its assessment in each repeat.
    assessments: tuple[str, ...]
    fits: Fits | None = None
    #: The fits of each further estimate of its error.
    estimates: dict[str, Fits] = field(default_factory=dict)
    curves: tuple[Curve, ...] = ()
    reference: bool = False
    #: What its memberships are made from.
    output: OutputKind = "probabilities"
    #: If its holdouts share no test row, the cache key of the assessment of all their rows at once.
    pooled: str | None = None
    #: Its fits on the splits of `nested.nested_scheme`.
    nested: Fits | None = None

    @property
    def all_assessments(self) -> tuple[str, ...]:
        return (*self.assessments, *filter(None, [self.pooled]))


@dataclass(frozen=True)
class CompareStudy(Stored):
    #: compare or score.
    kind: str
    title: str
    seed: int
    #: The rows and how they are tested, in a phrase.
    data: str
    target: str
    candidates: Annotated[tuple[Candidate, ...], renamed("candidates", "entrants")]
    #: kfold or holdout. A file of memberships counts as one holdout.
    resampling: str
    repeats: int
    folds: int
    #: The rows that are tested at some time, their groups if any, and the rows in a typical test.
    rows: int
    groups: int
    test_rows: int
    #: The numeric predictors, and those whose influence is asked for.
    predictors: tuple[str, ...]
    influence: tuple[str, ...]
    command: str
    #: The study file with its defaults filled in, and where it was read from.
    text: str = ""
    path: str | None = None
    table: TableFacts | None = None
    curves: tuple[str, ...] = ()
    distances: Fits | None = None
    judging: Judging = field(default_factory=Judging)
    #: How a table is split, if the study says. Format 1 does not have it.
    splits: SplitFacts | None = None
    notices: tuple[Notice, ...] = ()

    @property
    def lead(self) -> MeasureInfo:
        """The measure that ranks."""
        return self.measure(self.judging.measures[0].name if self.judging.measures else "CR")

    @property
    def added(self) -> list[MeasureInfo]:
        """The study's measures that are not among the five which every comparison has."""
        return [measure for measure in self.judging.measures if measure.name not in NAMES]

    @property
    def outputs(self) -> dict[str, OutputKind]:
        return {candidate.label: candidate.output for candidate in self.candidates}

    def is_stand_in(self, label: str, measure: str) -> bool:
        """Tell whether a measure takes as probabilities what a classifier does not give as such."""
        reads, output = self.measure(measure).reads, self.outputs[label]
        if reads == "ranks":
            return output == "labels"
        return reads == "probabilities" and output != "probabilities"

    def measure(self, name: str) -> MeasureInfo:
        if name in ("Brier", "log_loss"):  # a comparison ranks and tests them before scaling
            return replace(MEASURES[f"raw_{name}"].info, name=name)
        return SKILL if name == SKILL.name else known_measure(name, self.judging.measures)

    @property
    def single(self) -> bool:
        """Whether all rests on one fit of each classifier."""
        return self.resampling == "holdout" and self.repeats == 1

    @property
    def replication(self) -> Replication:
        overlap = 0 if self.single else self.test_rows / (self.rows - self.test_rows)
        return Replication(overlap, most_df=self.groups - 1 if self.groups else float("inf"))
