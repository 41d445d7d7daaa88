"""A stress study as the store keeps it: the runs that each of its stages has planned."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spdoe.analysis.breaking import Span
from spdoe.commands.stress.fit import Nature
from spdoe.commands.stress.limits import Limits
from spdoe.estimators.outputs import OutputKind
from spdoe.evaluation.faults.kinds import Unit
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.robustness.requirements import TestRows
from spdoe.robustness.study import FaultStudy

#: The most faults of one column that count among the worst.
MOST_OF_A_COLUMN = 3
#: The names under which every run holds the share of flipped decisions and the positive rate.
FLIPPED, POSITIVE_RATE = "\tflipped", "\tpositive rate"


@dataclass(frozen=True)
class Probe:
    """One fault at the level at which it is scanned."""

    #: A name such as "blank temp" or "scale temp at 0.1", or the name of the study's factor.
    name: str
    #: The name without the level.
    family: str
    #: The name of the kind of fault, or of the study's factor.
    fault: str
    column: str
    level: Any
    #: Wording for the report: a noun phrase such as "missing values in temp", and a clause such as
    #: "temp is missing". For a scanned fault, neither gives the share of the rows.
    noun: str
    clause: str
    unit: Unit
    #: The levels among which its breaking point is sought by bisection, if it is.
    span: Span | None
    #: Whether it is one of the study's factors.
    named: bool
    #: The share of the rows that its pass hits, and the part of those that ``level`` stands for.
    reach: float = 1.0
    part: float = 1.0
    key: str = ""
    #: Whether it changes anything that the model reads.
    reaches: bool = True
    #: For a factor, a digest of what it does, by which it is matched with a baseline's.
    definition: str = ""

    @property
    def identity(self) -> tuple[Any, ...]:
        """What two studies' probes share if they are the same fault."""
        return self.name, self.column, self.level, self.reach, self.definition

    @property
    def is_middle(self) -> bool:
        """Whether this is an intermediate level of a factor, which later stages leave out."""
        return self.named and self.name != self.fault


@dataclass(frozen=True)
class Joint:
    """A run with several probes, given by their positions."""

    probes: tuple[int, ...]
    key: str
    #: For a pair, the runs of its two probes on the same rows.
    alone: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rival:
    """The runs of another model, or of a baseline, under the same faults."""

    clean: str
    #: The cache key of each probe's run, by the probe's name.
    keys: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class StressStudy(FaultStudy):
    #: The model's label, its description, and whether it was already fitted.
    label: str
    model: str
    fitted: bool
    output: OutputKind
    #: The table's name, and the name of its target column.
    source: str
    target: str
    #: The number of test rows in each class.
    class_rows: tuple[int, ...] = ()
    #: The number of independent parts into which the test rows are divided for standard errors.
    parts: int = 0
    #: The predictors that the model does not read, and the columns that it may read but that no
    #: fault changes.
    unread: tuple[str, ...]
    untested: tuple[str, ...]
    #: By kind of fault, the columns that the model reads and that it was not tried in, though it
    #: might suit them.
    skipped: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: The cache key of the run on clean data.
    clean: str
    probes: tuple[Probe, ...]
    #: The measures whose loss makes a fault serious. Without any, it is the leading one.
    deciding: tuple[str, ...] = ()
    #: The default size of a change that matters, for the measures in which it depends on the table.
    usual_sizes: dict[str, float] = field(default_factory=dict)
    #: Whether the table has labels. If not, the classes are the model's decisions on clean data.
    labelled: bool = True
    #: What the model's answer for a row depends on, and the cache key of the run that found it.
    nature: Nature = "row"
    nature_key: str = ""
    #: The label of the model that this one is compared with. Its runs are in ``rivals`` under that
    #: label, and those of a baseline under its folder.
    against: str | None = None
    rivals: dict[str, Rival] = field(default_factory=dict)
    #: For each segment, the measures for which it has enough rows to be tested.
    testable: tuple[tuple[str, ...], ...] = ()

    #: For each probe that predicted as an earlier one of its column, that one.
    twins: dict[int, int] = field(default_factory=dict)
    #: The probes used in the search for pairs, one per column, and the number of runs in that
    #: search.
    paired: tuple[int, ...] = ()
    pair_runs: int = 0
    candidates: tuple[Joint, ...] = ()
    #: The name under which the candidates' runs hold the leading measure, if it is another.
    confirmed_by: str = ""
    worst: tuple[int, ...] = ()
    crossed: tuple[Joint, ...] = ()
    crossed_plan: str = ""
    #: Whether the worst faults get breaking points.
    breaking_points: bool = True
    #: By probe, each level tried for its breaking point, with the cache key of that run.
    curves: dict[int, tuple[tuple[float, str], ...]] = field(default_factory=dict)
    #: The cache keys of the runs that are measured by segment, by probe. The clean run is under -1.
    by_segment: dict[int, str] = field(default_factory=dict)
    #: By remedy and probe, the cache keys of the runs without and with the remedy. The clean run is
    #: under -1.
    remedied: dict[str, dict[int, tuple[str, str]]] = field(default_factory=dict)
    #: If the rows are grouped, the fewest groups that hold a class.
    class_groups: int | None = None
    #: The data checks that the scan implies. An unfinished or older study has none.
    limits: Limits | None = None
    #: The number of distinct runs made so far.
    passes: int = 0
    finished: bool = False

    @property
    def lead(self) -> MeasureInfo:
        return self.judging.measures[0]

    @property
    def deciders(self) -> list[MeasureInfo]:
        return [m for m in self.judging.measures if m.name in self.deciding] or [self.lead]

    @property
    def rows(self) -> TestRows:
        rarest, groups = min(filter(None, self.class_rows)), self.class_groups or np.inf
        return TestRows(sum(self.class_rows), rarest, len(self.classes), groups, self.class_worth)
