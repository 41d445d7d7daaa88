"""A stress study as the store keeps it: the runs that each of its stages has planned."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spdoe.analysis.breaking import Span
from spdoe.estimators.outputs import OutputKind
from spdoe.evaluation.faults.kinds import Unit
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.robustness.requirements import TestRows
from spdoe.robustness.study import FaultStudy

#: The most faults of one column that count among the worst.
MOST_OF_A_COLUMN = 3


@dataclass(frozen=True)
class Probe:
    """One fault at the level at which it is scanned."""

    #: A name such as "blank temp", or the name of the study's factor.
    name: str
    #: The name of the kind of fault, or of the study's factor.
    fault: str
    column: str
    level: Any
    #: Wording for the report: a noun phrase such as "missing values in temp", and the start of a
    #: clause that ends with the level.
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
        """Whether this is an intermediate level of a factor, which later stages leave out."""
        return self.named and self.name != self.fault


@dataclass(frozen=True)
class Joint:
    """A run with several probes, given by their positions."""

    probes: tuple[int, ...]
    key: str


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
    #: The cache key of the run on clean data.
    clean: str
    probes: tuple[Probe, ...]
    #: For each segment, the measures for which it has enough rows to be tested.
    testable: tuple[tuple[str, ...], ...] = ()

    #: The probes used in the search for pairs, one per column, and the number of runs in that
    #: search.
    paired: tuple[int, ...] = ()
    pair_runs: int = 0
    candidates: tuple[Joint, ...] = ()
    worst: tuple[int, ...] = ()
    crossed: tuple[Joint, ...] = ()
    crossed_plan: str = ""
    #: By probe, each level tried for its breaking point, with the cache key of that run.
    curves: dict[int, tuple[tuple[float, str], ...]] = field(default_factory=dict)
    #: The cache keys of the runs that are measured by segment, by probe. The clean run is under -1.
    by_segment: dict[int, str] = field(default_factory=dict)
    #: By remedy and probe, the cache keys of the runs without and with the remedy. The clean run is
    #: under -1.
    remedied: dict[str, dict[int, tuple[str, str]]] = field(default_factory=dict)
    #: If the rows are grouped, the fewest groups that hold a class.
    class_groups: int | None = None
    #: The number of distinct runs made so far.
    passes: int = 0
    finished: bool = False

    @property
    def lead(self) -> MeasureInfo:
        return self.judging.measures[0]

    @property
    def rows(self) -> TestRows:
        rarest, groups = min(filter(None, self.class_rows)), self.class_groups or np.inf
        return TestRows(sum(self.class_rows), rarest, len(self.classes), groups, self.class_worth)
