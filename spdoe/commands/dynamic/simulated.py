"""The series of a study that simulates one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spdoe.commands.dynamic.spec import SimulateBlock
from spdoe.errors import InputError
from spdoe.inputs.dataset import Dataset, TableFacts
from spdoe.inputs.labels import in_order
from spdoe.inputs.memory import memory_limit
from spdoe.inputs.schema import match_keys
from spdoe.inputs.series import Series
from spdoe.sequence.states import States
from spdoe.simulate.series import Process, fitted, symmetric_root
from spdoe.simulate.streams import Streams


def simulated(block: SimulateBlock, cycle: list[str], table: Series | None, seed: int) -> Series:
    if table is None:
        classes = in_order(cycle)
        process = _process_from_means(block, cycle, classes)
        names = tuple(f"x{j + 1}" for j in range(len(process.origin)))
        name, facts = "a simulated series", TableFacts((), (), ())
    else:
        data, classes, names, facts = (
            table.data,
            table.data.classes,
            table.data.names,
            table.data.facts,
        )
        if data.categories or np.isnan(data.X).any():
            raise InputError("needs numeric predictors without gaps. List those under predictors.")
        process = fitted(str(block.model), data.X, table.states)
        name = f"a series drawn from the {str(block.model).upper()} model of {data.name}"
    rows = block.sequences * (1 + block.cycles * process.mean_length())
    if rows * (400 + 60 * (len(names) + len(classes))) > (memory := memory_limit()):
        raise InputError(
            f"about {rows:,.0f} rows would pass the limit of this machine's memory, "
            f"{memory / 1e9:.0f} GB. Use fewer cycles, or a lower stay."
        )
    # As in the thesis, one seed gives the same states whichever model draws the predictors.
    of_states, of_noise = map(Streams(seed, 1), ("states", "predictors"))
    sequences = [process.states(block.cycles, of_states) for _ in range(block.sequences)]
    X = np.vstack([process.predictors(y, of_noise) for y in sequences])
    y, ids = (
        np.concatenate(sequences),
        np.repeat(np.arange(len(sequences)), list(map(len, sequences))),
    )
    return Series(
        Dataset(X, y, None, 0, names, {}, classes, name, "state", facts),
        States.of(y, len(classes), process.cycle, ids),
        range(1, len(y) + 1),
        [str(t) for states in sequences for t in range(len(states))],
        [str(i + 1) for i in ids] if len(sequences) > 1 else None,
    )


def _process_from_means(
    block: SimulateBlock, cycle: list[str], classes: tuple[str, ...]
) -> Process:
    def by_state(key: str, values: Any) -> list[Any]:
        if not isinstance(values, Mapping):
            return [values] * len(classes)
        matched = match_keys("state", values, classes)
        if lacking := [state for state in classes if state not in matched]:
            raise InputError(f"{key} lacks the state '{lacking[0]}'. Add it.")
        return [matched[state] for state in classes]

    rows = by_state("means", block.means)
    if len(set(map(len, rows))) > 1:
        raise InputError("means needs as many numbers for every state, with points in decimals.")
    means, order = np.array(rows), tuple(map(classes.index, cycle))
    shape = block.correlation + (1 - block.correlation) * np.eye(means.shape[1])
    root = block.sd * np.sqrt(1 - block.memory**2) * symmetric_root(shape)
    return Process(
        order,
        np.array(by_state("stay", block.stay), dtype=float),
        (1 - block.memory) * means,
        np.full(means.shape, block.memory),
        np.array([root] * len(classes)),
        means[order[-1]],
    )
