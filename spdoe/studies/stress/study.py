"""A stress study as the store keeps it: the runs that each of its stages has planned."""

from dataclasses import dataclass, field
from typing import Any

from spdoe.analysis.breaking import Span
from spdoe.estimators.outputs import OutputKind
from spdoe.evaluation.faults.kinds import Unit
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.scoring import Judging
from spdoe.inputs.dataset import TableFacts
from spdoe.studies.remedies import RemedyInfo
from spdoe.studies.requirements import Requirement, TestRows
from spdoe.studies.stored import Located


@dataclass(frozen=True)
class Probe:
    """One fault at the level at which it is scanned."""

    #: As in "blank temp", or the name of the study's factor.
    name: str
    #: The name of its kind, or of that factor.
    fault: str
    column: str
    level: Any
    #: What it brings about, and a clause that its level completes.
    noun: str
    clause: str
    unit: Unit
    #: The levels among which its breaking point is sought, if they are numbers.
    span: Span | None
    #: Whether it is one of the study's factors.
    named: bool
    key: str = ""
    #: Whether it changes anything that the model reads.
    reaches: bool = True

    @property
    def is_middle(self) -> bool:
        """Whether it is a factor's level other than the last, which is only scanned."""
        return self.named and self.name != self.fault


@dataclass(frozen=True)
class Joint:
    """A run with several probes, given by their positions."""

    probes: tuple[int, ...]
    key: str


@dataclass(frozen=True)
class StressStudy(Located):
    title: str
    seed: int
    #: The model's label, what it is, and whether it came fitted.
    label: str
    model: str
    fitted: bool
    output: OutputKind
    #: The table's name, and that of its column of classes.
    source: str
    target: str
    #: The data in a phrase, their classes, and the test rows of each.
    data: str
    classes: tuple[str, ...]
    class_rows: tuple[int, ...]
    #: The number of independent parts that the test rows are dealt into.
    parts: int
    table: TableFacts | None
    judging: Judging
    #: By measure, the size that matters, where the study gives one.
    sizes: dict[str, float]
    requirements: tuple[Requirement, ...]
    notices: tuple[Notice, ...]
    #: The predictors that the model does not read, and the columns that it may read but that no
    #: fault changes.
    unread: tuple[str, ...]
    untested: tuple[str, ...]
    #: The study file with its defaults, where it was read from, and where its paths start.
    text: str
    path: str | None
    folder: str | None
    #: It tells whether a later study has the same data.
    data_digest: str
    #: The cache key of the run on clean data.
    clean: str
    probes: tuple[Probe, ...]
    #: The measures that each segment has enough rows for.
    testable: tuple[tuple[str, ...], ...]

    #: The probes that stood for their columns in the search for pairs, and the runs that it took.
    paired: tuple[int, ...] = ()
    pair_runs: int = 0
    candidates: tuple[Joint, ...] = ()
    worst: tuple[int, ...] = ()
    crossed: tuple[Joint, ...] = ()
    crossed_plan: str = ""
    #: By probe, the cache key of each level of its curve.
    curves: dict[int, tuple[tuple[float, str], ...]] = field(default_factory=dict)
    #: The cache keys of runs that are measured by segment: by probe, and under -1 the clean one.
    by_segment: dict[int, str] = field(default_factory=dict)
    remedies: tuple[RemedyInfo, ...] = ()
    #: By remedy and probe, the cache keys of the runs without and with it. The clean run is -1.
    remedied: dict[str, dict[int, tuple[str, str]]] = field(default_factory=dict)
    #: The number of different runs so far.
    passes: int = 0
    finished: bool = False

    @property
    def lead(self) -> MeasureInfo:
        return self.judging.measures[0]

    @property
    def rows(self) -> TestRows:
        return TestRows(sum(self.class_rows), min(filter(None, self.class_rows)))
