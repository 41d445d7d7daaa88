"""A comparison as the store keeps it: all that its analysis and its report need."""

from dataclasses import dataclass, field

from spdoe.analysis.replication import Replication
from spdoe.estimators.outputs import OutputKind
from spdoe.evaluation.measures import SKILL, known_measure
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.splitting import SplitFacts
from spdoe.membership.measures import NAMES
from spdoe.studies.record import Record

#: The estimates of the error rate in output order, each with the resampling scheme that it needs.
ESTIMATES = {
    **{name: name for name in ("apparent", "holdout", "kfold", "loo")},
    **dict.fromkeys(("bias-corrected", ".632", "out-of-bag"), "bootstrap"),
}


@dataclass(frozen=True)
class Fits:
    cache_key: str
    count: int


@dataclass(frozen=True)
class Curve:
    kind: str
    #: The name of the quantity on the x axis, and the fits at each of its values.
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
    #: The fits for each further estimate of the error rate, by the estimate's name.
    estimates: dict[str, Fits] = field(default_factory=dict)
    curves: tuple[Curve, ...] = ()
    reference: bool = False
    #: What the classifier outputs, from which its memberships are derived.
    output: OutputKind = "probabilities"
    #: The cache key of the assessment of all test rows pooled. It is set only if there are several
    #: holdouts and no two share a test row.
    pooled: str | None = None
    #: Its fits on the splits of `nested_scheme`.
    nested: Fits | None = None

    @property
    def all_assessments(self) -> tuple[str, ...]:
        return (*self.assessments, *filter(None, [self.pooled]))


@dataclass(frozen=True, kw_only=True)
class CompareStudy(Record):
    #: compare or score.
    kind: str
    #: A phrase that describes the data and how they are split for testing.
    data: str
    target: str
    candidates: tuple[Candidate, ...]
    #: kfold or holdout. A file of memberships counts as one holdout.
    resampling: str
    repeats: int
    folds: int
    #: The number of rows that are tested in any split, the number of their groups (0 if there are
    #: none), and the mean number of rows in one test set.
    rows: int
    groups: int
    test_rows: int
    #: The numeric predictors, and those whose influence is asked for.
    predictors: tuple[str, ...]
    influence: tuple[str, ...]
    command: str
    curves: tuple[str, ...] = ()
    distances: Fits | None = None
    #: How the table is split. It is None for `score`.
    splits: SplitFacts | None = None

    @property
    def lead(self) -> MeasureInfo:
        """The measure by which the classifiers are ranked."""
        return self.measure(self.judging.measures[0].name if self.judging.measures else "CR")

    @property
    def added(self) -> list[MeasureInfo]:
        """The study's measures other than the five standard ones that every comparison reports."""
        return [measure for measure in self.judging.measures if measure.name not in NAMES]

    @property
    def outputs(self) -> dict[str, OutputKind]:
        return {candidate.label: candidate.output for candidate in self.candidates}

    def is_stand_in(self, label: str, measure: str) -> bool:
        """Tell whether a measure has to use a substitute for output that the classifier lacks.

        For example, the Brier score of a classifier that gives only scores uses their softmax.
        """
        reads, output = self.measure(measure).reads, self.outputs[label]
        if reads == "ranks":
            return output == "labels"
        return reads == "probabilities" and output != "probabilities"

    def measure(self, name: str) -> MeasureInfo:
        return SKILL if name == SKILL.name else known_measure(name, self.judging.measures)

    @property
    def single(self) -> bool:
        """Whether there is just one holdout, and so one fit of each classifier."""
        return self.resampling == "holdout" and self.repeats == 1

    @property
    def replication(self) -> Replication:
        overlap = 0 if self.single else self.test_rows / (self.rows - self.test_rows)
        return Replication(overlap, most_df=self.groups - 1 if self.groups else float("inf"))
