"""Turn the stored diagnoses into a verdict on each batch, and into tables."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from spdoe.analysis.rates import Bounded
from spdoe.commands.diagnose.diagnosis import POPULATION, UNEXPLAINED, Cause, Diagnosis
from spdoe.commands.diagnose.fit import OUTCOME, Outcome
from spdoe.commands.diagnose.study import DiagnoseStudy, Entry
from spdoe.commands.diagnose.tallies import Tally
from spdoe.execution.store import Environment, Store
from spdoe.robustness.report.junit import SKIPPED
from spdoe.robustness.requirements import PASSED

#: The statuses of a batch that does not pass, besides `UNEXPLAINED`: the model fails on it, its
#: faults cost more than a limit, or its diagnosis has failed or has not been made yet.
ERROR, HARMED, UNJUDGED = "error", "harmed", "unjudged"
UNKNOWN = Bounded(np.nan, np.nan, np.nan)
_CAUSE_COLUMNS = "batch", "column", "fault", "level", "share", "measure", "change"
_VALUES = "clean", "expected", "observed", "cost"


@dataclass(frozen=True)
class Judged:
    study: DiagnoseStudy
    entry: Entry
    diagnosis: Diagnosis | None = None
    tallies: Mapping[str, Tally] = field(default_factory=dict)
    #: The model's error on the batch, which may be a crash or a time limit.
    error: str = ""
    #: Why the diagnosis has failed, if it has and the model does classify the batch.
    failure: str = ""
    warning: str = ""

    @property
    def status(self) -> str:
        if not self.entry.key:
            return SKIPPED
        if self.error or self.diagnosis is None:
            return ERROR if self.error else UNJUDGED
        return HARMED if self.exceeded else UNEXPLAINED if self.diagnosis.unexplained else PASSED

    @property
    def passed(self) -> bool:
        return self.status in (PASSED, SKIPPED)

    @property
    def explained(self) -> bool:
        return not (self.diagnosis is None or self.diagnosis.unexplained or self.error)

    def loss(self, changes: Mapping[str, Bounded], name: str) -> float:
        return -self.study.measure(name).sign * changes.get(name, UNKNOWN).value

    def over_limit(self, changes: Mapping[str, Bounded], part: float = 1) -> list[str]:
        """Return the deciding measures in which some changes lose over this part of the limit."""
        limits = self.study.limits.items()
        return [name for name, limit in limits if self.loss(changes, name) > part * limit]

    @property
    def exceeded(self) -> list[str]:
        return self.over_limit(self.values("cost"))

    def values(self, kind: str) -> dict[str, Bounded]:
        """Return the clean, expected or observed values, or the cost, by measure."""
        is_void = self.diagnosis is None or (self.error and kind != "clean")
        return {} if is_void else getattr(self.diagnosis, kind)

    @cached_property
    def causes(self) -> list[Cause]:
        """The replay's causes and the mismatches. These come first if the model fails."""
        causes, added = list(self.diagnosis.causes if self.diagnosis else ()), []
        mismatches = [each for each in self.entry.mismatches if not each.minor]
        if self.error and not mismatches and not any(cause.error for cause in causes):
            named = {(cause.fault, *cause.columns) for cause in causes}
            mismatches = [m for m in self.entry.mismatches if (m.fault, m.column) not in named]
        for mismatch in mismatches:
            share = replace(UNKNOWN, value=mismatch.share)
            cause = Cause(mismatch.fault, (mismatch.column,), {}, None, share, mismatch.clause)
            # The replay has seen the same thing as gaps.
            twins = (c for c in causes if (c.fault, c.columns) == ("blank", cause.columns))
            if mismatch.blanks and (twin := next(twins, None)):
                if not self.error:
                    causes[causes.index(twin)] = replace(
                        twin, fault=cause.fault, clause=cause.clause
                    )
                    continue
                causes.remove(twin)
            added.append(cause)
        at = 0 if self.error else sum(map(is_fault, causes))
        return [*causes[:at], *added, *causes[at:]]

    @property
    def faults(self) -> list[Cause]:
        return list(filter(is_fault, self.causes))

    def cause(self, fault: str) -> Cause | None:
        return next((cause for cause in self.causes if cause.fault == fault), None)


def is_fault(cause: Cause) -> bool:
    return cause.fault not in (POPULATION, UNEXPLAINED)


@dataclass(frozen=True)
class Diagnosed:
    study: DiagnoseStudy
    batches: list[Judged]
    environments: list[Environment]

    @property
    def judged(self) -> list[Judged]:
        """The batches that are large enough to be judged."""
        return [batch for batch in self.batches if batch.status != SKIPPED]

    def causes(self) -> pd.DataFrame:
        columns = [*_CAUSE_COLUMNS, "ci_low", "ci_high", "flipped", "description"]
        return pd.DataFrame(self._cause_rows(), columns=columns)

    def _cause_rows(self) -> Iterator[tuple[object, ...]]:
        for batch in self.batches:
            for cause in batch.causes:
                share = (cause.share or UNKNOWN).value
                column = (" and " if is_fault(cause) else ", ").join(cause.columns)
                about = batch.entry.name, column, cause.fault, cause.level, share
                flipped = np.nan if cause.flipped is None else cause.flipped
                for name in (measure.name for measure in self.study.judging.measures):
                    change = astuple(cause.changes.get(name, UNKNOWN))
                    yield *about, name, *change, flipped, cause.clause

    def table(self) -> pd.DataFrame:
        """Return a row for each batch and measure."""
        ends = "", "_low", "_high"
        rows = [
            {"batch": batch.entry.name, "rows": batch.entry.rows, "status": batch.status}
            | {"explained": batch.explained, "measure": measure.name}
            | {"limit": self.study.limits.get(measure.name, np.nan)}
            | {
                kind + end: number
                for kind in _VALUES
                for end, number in zip(
                    ends, astuple(batch.values(kind).get(measure.name, UNKNOWN)), strict=True
                )
            }
            for batch in self.batches
            for measure in self.study.judging.measures
        ]
        return pd.DataFrame(rows)


def collect(study: DiagnoseStudy, store: Store) -> Diagnosed:
    batches, used = [], set[int]()
    for entry in study.batches:
        batch = Judged(study, entry)
        if (record := store.record(entry.key, 1)) is not None:
            used.add(record.environment)
            if record.status == "ok":
                found = Outcome.from_json(record.measures[OUTCOME])
                batch = Judged(study, entry, found.diagnosis, found.tallies, found.diagnosis.error)
                batch = replace(batch, warning=record.message)
            elif (alone := store.record(entry.pass_key, 1)) and alone.status != "ok":
                batch = replace(batch, error=alone.message)
            else:
                batch = replace(batch, failure=record.message)
        batches.append(batch)
    return Diagnosed(study, batches, store.environments(used))
