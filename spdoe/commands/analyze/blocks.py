"""Fit as blocks the grouping columns between whose groups the results differ."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from spdoe.analysis.inference import LEVEL
from spdoe.analysis.regression import Regression, Source, indicators, residual_of
from spdoe.commands.analyze.grouping import Grouping
from spdoe.commands.analyze.responses import first_model, model_of, with_likely_blocks
from spdoe.errors import InputError

_Trials = dict[str, np.ndarray | None]
#: Blocks that combine two columns must leave this many degrees of freedom for the error.
_ERROR_DF = 3


def with_every_block(found: Grouping, trials: _Trials) -> Grouping:
    """Allow for each grouping column that matters beside the others, or refuse the sheet."""
    found = with_likely_blocks(found, trials)
    if not found.sheet.blocks:
        # Two columns can hide each other, since each swells the error in the other's test.
        reason = ", because the results differ between them"
        starts = {name: found.in_blocks(name, reason) for name in found.possible_blocks}
        pairs = [(p, a) for a, start in starts.items() for p, _ in _evidence(start, trials)]
        hidden = [a for p, a in sorted(pairs) if p < LEVEL / len(pairs)]
        if len(set(hidden)) < 2:
            return found
        found = starts[hidden[0]]
    while (tests := list(_evidence(found, trials))) and min(tests)[0] < LEVEL / len(tests):
        found = _combined(found, min(tests)[1], trials)
    return found


def _models(found: Grouping, trials: _Trials) -> dict[str, Regression]:
    """Return each response's first model, or none if the runs cannot estimate them."""
    try:
        return {name: model_of(found, first_model(found, name, n)) for name, n in trials.items()}
    except InputError:
        return {}


def _evidence(found: Grouping, trials: _Trials) -> Iterator[tuple[float, str]]:
    """Yield the p value of each further grouping column, given the blocks and the model."""
    taken = found.block, found.plots and found.plots.column
    columns = {n: x for n, x in found.columns.items() if n not in taken and not found.held(x)}
    for name, model in _models(found, trials).items() if columns else ():
        used = np.flatnonzero(~np.isnan(found.sheet.values(name)))
        plots = indicators(found.plots.numbers(used)) if found.plots else None
        for column, labels in columns.items():
            rows, groups, y = model.plan.matrix, indicators(np.array(labels)[used]), model.y
            if plots is not None and np.count_nonzero(plots.T @ groups) > plots.shape[1]:
                rows = np.column_stack([rows, plots])
            elif plots is not None:
                rows, groups, y = ((plots / plots.sum(axis=0)).T @ x for x in (rows, groups, y))
            without, rest = residual_of(rows, y), residual_of(np.column_stack([rows, groups]), y)
            if 0 < rest.df < without.df and without.ss > len(y) * (100 * model.rounding) ** 2:
                error = max(rest.ms, model.rounding**2)
                gain = Source(max(without.ss - rest.ss, 0), without.df - rest.df, error, rest.df)
                yield gain.p, column


def _combined(found: Grouping, column: str, trials: _Trials) -> Grouping:
    """Make a block of each combination of the blocks and a column, if the runs can afford that."""

    def count(labels: Sequence[object]) -> int:
        return len({labels[i] for i in found.used})

    labels = [
        f"{a} × {b}" for a, b in zip(found.sheet.blocks or (), found.columns[column], strict=True)
    ]
    both = replace(
        found,
        sheet=replace(found.sheet, blocks=tuple(labels)),
        block=f"{found.block} × {column}",
        choices=tuple(choice for choice in found.choices if choice.kind != "blocks"),
    )
    plots = found.plots.labels if found.plots else range(len(labels))
    divides = count(list(zip(plots, labels, strict=True))) > count(plots)
    before, after = _models(found, trials), {} if divides else _models(both, trials)
    if not after or not all(
        len(model.terms) >= len(before[name].terms) and model.plan.error_df >= _ERROR_DF
        for name, model in after.items()
    ):
        raise InputError(
            f"{found.sheet.name}: the runs are grouped by both '{found.block}' and '{column}', "
            f"and the results differ between the groups of '{column}', but the runs cannot "
            f"support a block for each combination. To allow for both, list '{column}' under "
            "factors with type: categorical. To leave it out, rename it in the sheet."
        )
    return both.saying(
        "blocks",
        f"The {count(labels):,} combinations of '{found.block}' and '{column}' are fitted as "
        "blocks, because the results differ between them. “block: none” leaves both out. To leave "
        "out one, rename it in the sheet.",
    )
