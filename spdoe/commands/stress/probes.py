"""The faults that a stress study scans: each kind in each column, and the study's own factors."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from spdoe.analysis.breaking import Span
from spdoe.commands.stress.spec import StressSpec
from spdoe.commands.stress.study import Probe
from spdoe.errors import InputError
from spdoe.evaluation.faults import TEST, Fault
from spdoe.evaluation.faults.kinds import KINDS, Aim, Kind
from spdoe.evaluation.sources import Tabular
from spdoe.inputs.document import Document, is_plain
from spdoe.inputs.names import set_off
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.fault_block import Defined, aimed, chosen_columns, define_fault, suitable

MOST_COLUMNS = 2000
#: For faults measured in standard deviations, a breaking point is sought up to this level, or up to
#: the scanned level if that is higher.
_MOST_DEVIATIONS = 3.0
#: A fault, and its probe, which has no cache key yet.
Planned = tuple[Fault, Probe]


def of_columns(
    spec: StressSpec, source: Tabular, read: set[int], document: Document
) -> Iterator[Planned]:
    """Yield each kind of fault for each chosen column that suits it and that the model reads.

    ``read`` holds the positions of the columns that the model reads.
    """
    words = (word for text in spec.columns for word in _column_patterns(text, source))
    with document.at("columns"):
        columns = [j for j in chosen_columns(tuple(words), None, source) if j in read]
        if spec.columns and not columns:
            raise InputError("the model reads none of these columns. Name others.")
        if spec.faults and len(columns) > MOST_COLUMNS:
            raise InputError(
                f"{len(columns):,} columns pass the limit of {MOST_COLUMNS:,}. Name some of them."
            )
    able = {name: set(suitable(KINDS[name], source)) for name in spec.faults}
    for j in columns:
        aim = Aim((j,), {j: source.categories[j]} if j in source.categories else {})
        for name in (name for name in spec.faults if j in able[name]):
            yield _of_column(aimed(KINDS[name], aim, source), source.names[j], spec.faults[name])


def _column_patterns(text: str, source: Tabular) -> list[str]:
    return [text] if text in source.names else [word.strip() for word in text.split(",")]


def _of_column(defined: Defined, column: str, level: float) -> Planned:
    kind = defined.kind
    words = defined.fault.noun, kind.clause.replace("{}", set_off(column))
    about = f"{kind.name} {column}", kind.name, column, level, *words, kind.unit, _span(kind, level)
    return defined.fault, Probe(*about, named=False)


def _span(kind: Kind, level: float) -> Span:
    if kind.unit == "times":
        return Span(1.0, float(f"{level**2:.12g}"), log=True) if level > 0 else Span(1.0, level)
    farthest = float(np.sign(level)) * max(abs(level), _MOST_DEVIATIONS)
    return Span(0.0, farthest if kind.unit == "deviations" else 1.0)


def of_factor(
    name: str, spec: StressSpec, source: Tabular, document: Document, folder: Path
) -> Iterator[Planned]:
    block, at = spec.factors[name], ("factors", name)
    if block.fault is None:
        message = "needs a fault, as in {fault: blank, columns: [a, b], levels: [0, 1]}. Add one."
        raise document.error(at, message)
    defined = define_fault(block, source, spec.data.positive, document, folder, *at)
    if defined.fault.stages != TEST:
        raise document.error(
            at,
            "this fault changes the training rows, and stress tests a single fit. Give it stage: "
            "test, or use `spdoe screen`.",
        )
    with document.at(*at, "levels"):
        levels = [defined.setting.check(level) for level in block.levels]
        start, level = (
            levels[0] if defined.kind.neutral is None else defined.kind.neutral,
            levels[-1],
        )
        if level == start or not is_plain(level):
            raise InputError("should go from the harmless level to the one to test, as in [0, 1].")
    span = None
    if {type(start), type(level)} <= {int, float}:
        log = min(start, level) > 0 and (block.scale == "log" or defined.kind.unit == "times")
        span = Span(start, level, log, type(start) is type(level) is int)
    columns = (
        truncate_list((source.names[j] for j in defined.aim.columns), 4) if block.columns else ""
    )
    words = f"“{name}”", f"“{name}” is at"
    last = Probe(name, name, columns, level, *words, defined.kind.unit, span, named=True)
    for middle in (x for x in levels if is_plain(x) and x not in (start, level)):
        yield defined.fault, replace(last, name=f"{name} at {middle}", level=middle)
    yield defined.fault, last
