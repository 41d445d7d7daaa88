"""A comparison as the store keeps it: all that its analysis and its report need."""

from dataclasses import dataclass, field
from typing import Annotated

from spdoe.analysis.inference import Replication
from spdoe.inputs.dataset import TableFacts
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

    @property
    def single(self) -> bool:
        """Whether all rests on one fit of each classifier."""
        return self.resampling == "holdout" and self.repeats == 1

    @property
    def replication(self) -> Replication:
        overlap = 0 if self.single else self.test_rows / (self.rows - self.test_rows)
        return Replication(overlap, most_df=self.groups - 1 if self.groups else float("inf"))
