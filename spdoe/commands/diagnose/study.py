"""A diagnosis of some batches as the store keeps it."""

from dataclasses import dataclass

from spdoe.estimators.outputs import OutputKind
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.studies.record import Record

#: A batch needs this many rows to be judged, and a study has at most this many batches.
FEWEST_ROWS, MOST_BATCHES = 200, 100
#: The ways in which a batch's column can differ in form from the reference's.
ABSENT, RENAMED, RETYPED = "absent", "renamed", "retyped"


@dataclass(frozen=True)
class Mismatch:
    """A difference in a column's name or type, which shows as soon as the batch is read."""

    fault: str
    column: str
    #: A clause such as "income holds text instead of numbers", which leaves out the share.
    clause: str
    share: float = 1.0
    #: Whether those cells are NaN in the batch's numbers, so that the replay takes them for gaps.
    blanks: bool = False
    #: Whether it is named only if the model fails and nothing else accounts for that.
    minor: bool = False


@dataclass(frozen=True)
class Entry:
    """One batch."""

    name: str
    rows: int
    #: The cache key of its diagnosis. It is empty if the batch is too small to be judged.
    key: str = ""
    #: The cache key of the model's pass over the batch alone, which is made if the diagnosis fails.
    pass_key: str = ""
    mismatches: tuple[Mismatch, ...] = ()
    labelled: bool = False
    #: The number of rows that have one of the reference's classes as their label.
    labels: int = 0
    #: Sentences on how it was read.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class DiagnoseStudy(Record):
    #: The model's label and description.
    label: str
    model: str
    output: OutputKind
    #: The reference's name, its number of rows of each class, and the classes.
    reference: str
    class_rows: tuple[int, ...]
    classes: tuple[str, ...]
    #: By deciding measure, the loss that matters.
    limits: dict[str, float]
    batches: tuple[Entry, ...]
    #: A phrase such as "by month of date", if a column divides the rows into batches.
    division: str = ""
    #: The command line that repeats the study.
    command: str

    @property
    def lead(self) -> MeasureInfo:
        return self.judging.measures[0]
