"""A user's table as a series of states in time order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spdoe.design.factors import Factor
from spdoe.errors import InputError
from spdoe.inputs.dataset import Dataset, dataset_of, locate, read_groups
from spdoe.inputs.keys import SeriesBlock
from spdoe.inputs.labels import labelled_rows
from spdoe.inputs.sheet import level_of
from spdoe.inputs.table import Table, read_table
from spdoe.inputs.table.cells import truncate_list
from spdoe.inputs.times import read_times
from spdoe.sequence.states import FEWEST_UNITS, States

SORTED = "The rows were out of time order"


@dataclass(frozen=True)
class Series:
    """A series whose rows are sorted by sequence, and then by time."""

    data: Dataset
    states: States
    #: Each row's number, time and sequence, as written in the table.
    rows: Sequence[Any]
    times: Sequence[str] | None
    sequences: Sequence[str] | None


def checked_states(
    y: np.ndarray,
    labels: Sequence[Any],
    cycle: Sequence[Any] | None,
    sequences: np.ndarray | None,
    rows: Sequence[Any] | None,
) -> States:
    """Return the states, refusing any that break the cycle. ``rows`` names rows in messages."""
    labels, rows = list(labels), range(len(y)) if rows is None else rows
    if cycle is None:
        return States.of(y, len(labels), None, sequences)
    cycle = list(cycle)
    if len(set(cycle)) < max(len(cycle), 2):
        raise InputError("a cycle needs two or more states, each listed once.")
    if outside_cycle := [i for i, label in enumerate(labels) if label not in cycle]:
        at = int(np.isin(y, outside_cycle).argmax())
        raise InputError(
            f"row {rows[at]} has the state {labels[y[at]]!r}, which is not in the cycle "
            f"({truncate_list(map(repr, cycle), 12)}). Correct the row or the cycle."
        )
    if unseen := [state for state in cycle if state not in labels]:
        raise InputError(
            f"the cycle's state {unseen[0]!r} is never seen, so nothing can be learnt of it. Take "
            "it out of the cycle, or give a longer series."
        )
    states = States.of(y, len(labels), [labels.index(state) for state in cycle], sequences)
    if (at := states.first_breach()) is not None:  # type: ignore[assignment]
        last = labels[states.before[at]]
        raise InputError(
            f"row {rows[at]} breaks the cycle: {labels[y[at]]!r} follows {last!r}, which can only "
            f"stay or move to {cycle[(cycle.index(last) + 1) % len(cycle)]!r}. Correct the row, "
            "the order of the rows or the cycle; name any separate sequences; or leave the cycle "
            "out to allow every move."
        )
    return states


def require_units(states: States, blocks: int) -> list[range]:
    units = states.units(blocks)
    if len(units) >= FEWEST_UNITS:
        return units
    if states.cycle is None:
        raise InputError(f"{len(states.y)} rows are too few to hold out three stretches of them.")
    raise InputError(
        f"the series has {len(units)} complete cycle{'s' if len(units) != 1 else ''}, and three "
        "are needed to test on one and choose among the others. A cycle runs from the first "
        "state listed to the last. Give a longer series, or begin the cycle at another state."
    )


def load_series(block: SeriesBlock, folder: Path, cycle: Sequence[str] | None) -> Series:
    assert block.target is not None
    source = block.frame if block.file is None else block.file
    table = read_table(locate(source, folder), block, [block.target])
    target, warnings, notes = table.find(block.target), list[str](), list[str]()
    table = labelled_rows(table, target, warnings)
    warnings = [f"{text} Their neighbours count as consecutive." for text in warnings]
    named = {"time": block.time, "sequence": block.sequence}
    columns = {role: table.find(name) for role, name in named.items() if name is not None}
    if len({target, *columns.values()}) <= len(columns):
        raise InputError("target, time and sequence must be different columns. Name each once.")

    ids = np.zeros(len(table.rows), dtype=int)
    if block.sequence:
        read_groups([table], block.sequence)
        ids = pd.factorize(table.text(columns["sequence"]), sort=True)[0]
    times = read_times(table, columns["time"], ids) if block.time else np.arange(len(ids))
    order = np.lexsort([times, ids])
    if (np.diff(order) < 0)[np.diff(ids[order]) == 0].any():
        notes.append(f"{SORTED}, and are sorted by '{columns['time']}'.")
    table, ids, times = table.take(order), ids[order], times[order]
    if block.time:
        warnings += _check_steps(table, columns["time"], times, ids)
    else:
        notes.append("No time column is named, so the rows are taken to be in time order.")
    if cycle:
        table = _spelled_as(table, target, cycle)

    data = dataset_of([table], block, {name: role for role, name in columns.items()}, warnings)
    dates = [column.name for column in data.facts.columns if column.role == "dropped as a date"]
    if dates and not block.time:
        raise InputError(f"'{dates[0]}' holds dates. Name it under time, or list it under drop.")
    data = replace(data, facts=replace(data.facts, notes=(*notes, *data.facts.notes)))
    try:
        states = checked_states(data.y, data.classes, cycle, ids, table.rows.tolist())
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
    texts = {role: table.text(name).tolist() for role, name in columns.items()}
    return Series(data, states, table.rows.tolist(), texts.get("time"), texts.get("sequence"))


def _spelled_as(table: Table, target: str, cycle: Sequence[str]) -> Table:
    """Respell the table's states as the cycle spells them, ignoring letter case."""
    texts, known = table.text(target), Factor(target, tuple(cycle))
    spelled = {text: level_of(known, text) or text for text in set(texts)}
    if all(text == state for text, state in spelled.items()):
        return table
    states = np.array([spelled[text] for text in texts], dtype=object)
    return replace(table, columns={**table.columns, target: states})


def _check_steps(table: Table, column: str, times: np.ndarray, ids: np.ndarray) -> list[str]:
    within = np.flatnonzero(np.diff(ids) == 0)
    steps = np.diff(times)[within]
    if (steps == 0).any():
        at = within[(steps == 0).argmax()]
        raise table.error(
            at + 1,
            column,
            f"the time '{table.text(column)[at + 1]:.40}' is also in row {table.rows[at]}. Correct "
            "or delete one; if the table holds several series, name their column under sequence.",
        )
    if not len(steps):
        return []
    # A long step that recurs is due to the calendar (a weekend, a night, a new year), not a gap.
    _, kind, counts = np.unique(
        (steps / np.median(steps)).round(1), return_inverse=True, return_counts=True
    )
    if not (long := (steps > 2.5 * np.median(steps)) & (counts[kind] < 3)).any():
        return []
    longest = np.where(long, steps, 0).argmax()
    return [
        f"'{column}' has {long.sum():,} gap{'s' if long.sum() > 1 else ''}, the longest before row "
        f"{table.rows[within[longest] + 1]}, of {steps[longest] / np.median(steps):.3g} usual "
        "steps. Each row still counts as one step; to part the series there, add a sequence column."
    ]
