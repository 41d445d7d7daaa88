"""The faults that a stress study tries, and the passes over the rows that test them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, cast

import numpy as np

from spdoe.analysis.breaking import Span
from spdoe.commands.stress.fit import Nature, Pass
from spdoe.commands.stress.rows import Looks
from spdoe.commands.stress.spec import StressSpec
from spdoe.commands.stress.study import Probe
from spdoe.errors import InputError
from spdoe.evaluation.evaluate import Trial
from spdoe.evaluation.faults import TEST, Fault
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.fitting import is_of_libraries
from spdoe.evaluation.scoring import Scoring
from spdoe.evaluation.sources import Tabular
from spdoe.execution.jobs import Job
from spdoe.inputs.document import is_plain
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.columns import chosen_columns, suitable
from spdoe.robustness.faults import aimed, define_fault, reaches
from spdoe.robustness.incidents import Incident, incidents
from spdoe.robustness.remedies import Planned
from spdoe.studies.setup import Setup

MOST_COLUMNS = 2000
#: For faults measured in standard deviations, a breaking point is sought up to this level, or up to
#: the scanned level if that is higher.
_MOST_DEVIATIONS = 3.0


@dataclass(frozen=True)
class Scanned:
    probe: Probe
    fault: Fault
    #: The predictors that it changes, unless it is a factor, which may change anything.
    columns: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Passes:
    """Makes the jobs in which one model classifies the test rows under some of the faults."""

    clean: Trial
    looks: Looks
    scanned: Sequence[Scanned]
    nature: Nature = "row"

    def curve(self, i: int, **options: Any) -> Job:
        """Return the job that tests one probe at every share of the rows."""
        probe = self.scanned[i].probe
        level = probe.level if probe.part == 1 else probe.reach
        return self.job({i: level}, curve=True, **options)

    def job(self, levels: Mapping[int, Any], **options: Any) -> Job:
        """``levels`` has each active probe's level by position. ``options`` are those of `Pass`."""
        each = [self.scanned[i].columns for i in levels]
        columns = None if None in each else tuple(chain(*filter(None, each)))
        return Pass(
            self.trial(levels), self.looks, self.nature, self._is_plain, columns, **options
        ).job()

    def by_segment(self, levels: Mapping[int, Any]) -> Job:
        return self._whole(replace(self.trial(levels), scoring=self.clean.scoring))

    def pair(self, levels: Mapping[int, Any], planned: Planned) -> tuple[Job, Job]:
        """Return the jobs without and with a remedy."""
        trial = replace(self.trial(levels), scoring=planned.scoring)
        return self._whole(trial), self._whole(replace(trial, remedy=planned.remedy))

    def trial(self, levels: Mapping[int, Any]) -> Trial:
        faults = {self.scanned[i].fault: level for i, level in levels.items()}
        acting = [f for f, level in faults.items() if level != f.switches[0].default]
        return replace(
            self.clean,
            values={fault.name: faults[fault] for fault in acting},
            faults=tuple(sorted(acting, key=lambda fault: (fault.order, fault.name))),
            scoring=self._overall,
        )

    @cached_property
    def _is_plain(self) -> bool:
        rule = cast(Classifier, self.clean.rule)
        return is_of_libraries(rule.original if isinstance(rule, FittedModel) else rule.check())

    @cached_property
    def _overall(self) -> Scoring:
        return replace(self.clean.scoring, segments=())

    def _whole(self, trial: Trial) -> Job:
        return Pass(trial, self.looks, self.nature).job()


def scan_of(
    setup: Setup[StressSpec], source: Tabular, model: Classifier, read: set[int]
) -> tuple[list[Scanned], dict[str, list[int]]]:
    """Return the study's factors and the faults of the ``read`` columns.

    With them come, by kind of fault, the ``read`` columns that it suits but that were not chosen.
    """
    spec = setup.spec
    found = [entry for name in spec.factors for entry in _of_factor(setup, name, source, model)]
    words = ([t] if t in source.names else map(str.strip, t.split(",")) for t in spec.columns)
    with setup.document.at("columns"):
        columns = [j for j in chosen_columns(tuple(chain(*words)), None, source) if j in read]
        if spec.columns and not columns:
            raise InputError("the model reads none of these columns. Name others.")
        if spec.faults and len(columns) > MOST_COLUMNS:
            raise InputError(
                f"{len(columns):,} columns pass the limit of {MOST_COLUMNS:,}. Name some of them."
            )
    for incident in incidents(source, columns, spec.faults):
        fault, is_given = (
            aimed(incident.kind, incident.aim, source).fault,
            spec.faults[incident.kind.name],
        )
        found.append(Scanned(_probe_of(incident, bool(is_given)), fault, incident.aim.columns))
    if not found:
        message = "none of these faults applies to a column that the model reads. Name others."
        raise setup.document.error(["faults"], message)
    left_out = read - set(columns)
    return found, {k: sorted(left_out & set(suitable(KINDS[k], source))) for k in spec.faults}


def _probe_of(incident: Incident, is_given: bool) -> Probe:
    """A share that the study gives is the largest that is tested. By default that is all rows."""
    kind, level, span = incident.kind, incident.level, None
    if kind.unit == "times":
        span = Span(1.0, float(f"{level**2:.12g}"), log=True) if level > 0 else Span(1.0, level)
    elif kind.unit == "deviations":
        span = Span(0.0, float(np.sign(level)) * max(abs(level), _MOST_DEVIATIONS))
    share = level if kind.unit == "share" else 1.0
    reach, part = (share, 1.0) if is_given else (1.0, share)
    return Probe(
        incident.name, incident.family, kind.name, incident.column, level, incident.noun,
        incident.condition, kind.unit, span, False, reach, part,
    )  # fmt: skip


def _of_factor(
    setup: Setup[StressSpec], name: str, source: Tabular, model: Classifier
) -> Iterator[Scanned]:
    block, document, at = setup.spec.factors[name], setup.document, ("factors", name)
    if block.fault is None:
        message = "needs a fault, as in {fault: blank, columns: [a, b], levels: [0, 1]}. Add one."
        raise document.error(at, message)
    defined = define_fault(setup, name, source)
    fault, kind = defined.fault, defined.kind
    if fault.stages != TEST:
        raise document.error(
            at,
            "this fault changes the training rows, and stress tests a single fit. Give it stage: "
            "test, or use `spdoe screen`.",
        )
    with document.at(*at, "levels"):
        levels = [defined.setting.check(level) for level in block.levels]
        start, level = levels[0] if kind.neutral is None else kind.neutral, levels[-1]
        if level == start or not is_plain(level):
            raise InputError("should go from the harmless level to the one to test, as in [0, 1].")
    span = None
    if {type(start), type(level)} <= {int, float}:
        log = min(start, level) > 0 and (block.scale == "log" or kind.unit == "times")
        span = Span(start, level, log, type(start) is type(level) is int)
    columns = truncate_list((source.names[j] for j in defined.aim.columns if block.columns), 4)
    for x in [*dict.fromkeys(x for x in levels if is_plain(x) and x not in (start, level)), level]:
        reached = reaches(model, source, [{}, {fault.name: x}], setup.spec.seed)
        probe = Probe(
            name if x == level else f"{name} at {x}", name, name, columns, x, f"“{name}”",
            defined.condition(x), kind.unit, span, True, x if kind.unit == "share" else 1.0,
        )  # fmt: skip
        yield Scanned(replace(probe, reaches=reached, definition=fault.name), fault)
