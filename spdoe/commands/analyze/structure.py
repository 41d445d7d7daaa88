"""What a sheet holds beyond settings and results: copied rows, blends and counts."""

from dataclasses import replace
from typing import Any

import numpy as np

from spdoe.analysis.notices import ROUNDED, constant_sum
from spdoe.design.factors import Plan
from spdoe.design.space import MOST_TIED, Mixture, Space
from spdoe.errors import InputError
from spdoe.experiments.plan_file import PlanFile
from spdoe.experiments.study import informative
from spdoe.inputs.sheet import Sheet
from spdoe.inputs.table.cells import truncate_list


def without_copies(sheet: Sheet) -> Sheet:
    """Count a run once if its whole row, with its place in the run order, is there again."""
    if sheet.order is None:
        return sheet
    places = list(zip(sheet.order, sheet.blocks or sheet.order, strict=True))
    rows = zip(places, sheet.runs, *sheet.responses.values(), *sheet.others.values(), strict=True)
    first: dict[Any, int] = {}
    copies = [i for i, row in enumerate(rows) if first.setdefault(row, i) != i]
    if not copies or len(first) > len(set(places)):
        return sheet
    named = truncate_list(str(sheet.rows[i]) for i in copies)
    note = (
        f"a row that copies an earlier one is left out (row {named}); "
        "if it is a new run, give it a run_order of its own"
    )
    return replace(sheet.take(np.array([*first.values()])), notes=(*sheet.notes, note))


def with_space(file: PlanFile, sheet: Sheet) -> tuple[Sheet, Space | None]:
    """Return the sheet with its mixtures rescaled to their total, and the region its runs cover.

    A mixture that the plan file does not declare is recognised by its constant sum.
    """
    space, used = file.space or Space(file.factors), informative(sheet)
    if not space.mixture and (
        detected := constant_sum(file.factors, [sheet.runs[i] for i in used])
    ):
        blended = replace(space, mixture=detected)
        space = blended if len(blended.tied) <= MOST_TIED else space
    if not space.tied:
        return sheet, None
    if space.mixture:
        sheet = _with_exact_sums(sheet, space.mixture, set(used.tolist()))
    coded = Plan("", file.factors, tuple(sheet.runs[i] for i in used)).coded()
    box = np.array([coded.min(axis=0), coded.max(axis=0)])
    if space.mixture and space.mixture.declared:
        box[:, space.components] = box[:, space.components].clip(-1, 1)
    space = replace(space, box=(tuple(box[0].tolist()), tuple(box[1].tolist())))
    if space.region.inner_point is None:
        names = truncate_list(repr(file.factors[i].name) for i in space.tied)
        raise InputError(
            f"{sheet.name}: the settings of {names} cover no part of the region that the plan "
            "allows. Check that each of them varies, and that the sheet and the plan use one unit."
        )
    return sheet, space


def blend_of(run: tuple[Any, ...], mixture: Mixture) -> tuple[Any, ...]:
    """Rescale a run's components to their total, or refuse it if they are far from that."""
    total = sum(run[i] for i in mixture.components)
    if (
        not abs(total - mixture.total)
        <= (ROUNDED if mixture.declared else 2 * ROUNDED) * mixture.total
    ):
        raise InputError(
            f"the components sum to {total:g}, and not to the mixture's total of "
            f"{mixture.total:g}. Correct them, or the total."
        )
    if abs(total - mixture.total) < 1e-13 * total:
        return run
    return tuple(
        x * mixture.total / total if i in mixture.components else x for i, x in enumerate(run)
    )


def _with_exact_sums(sheet: Sheet, mixture: Mixture, used: set[int]) -> Sheet:
    runs, rounded = list(sheet.runs), 0
    for at in sorted(used):
        try:
            runs[at] = blend_of(sheet.runs[at], mixture)
        except InputError as error:
            raise InputError(f"{sheet.name}: row {sheet.rows[at]}: {error}") from None
        rounded += (
            abs(sum(sheet.runs[at][i] for i in mixture.components) / mixture.total - 1) > 1e-9
        )
    note = f"the components are rescaled to sum to {mixture.total:g} in {rounded:,} of the runs"
    notes = (*sheet.notes, note) if rounded else tuple(sheet.notes)
    return replace(sheet, runs=tuple(runs), notes=notes)


def counts_of(file: PlanFile, sheet: Sheet, name: str) -> tuple[np.ndarray, np.ndarray | None]:
    """Return a binomial or Poisson response's counts, and its numbers of trials if it is binomial.

    The sheet may give a binomial response as a share of its trials.
    """
    block, y = file.spec.responses[name], sheet.values(name)
    known = ~np.isnan(y)

    def refuse(wrong: np.ndarray, column: str, problem: str) -> None:
        if (wrong := wrong & known).any():
            raise InputError(
                f"{sheet.name}: row {sheet.rows[wrong.argmax()]}, column '{column}': {problem}"
            )

    refuse(~((y >= 0) & (y <= 1e12)), name, "a count must lie between 0 and 1e12. Correct it.")
    if block.family == "poisson":
        refuse(y % 1 != 0, name, "family: poisson needs whole counts, and not rates or means.")
        return y, None
    if block.trials is None:
        remedy = "Add trials to the response, with a column of the sheet or a number."
        refuse(~np.isin(y, (0, 1)), name, f"without trials, a result must be 0 or 1. {remedy}")
        return y, np.ones(len(y))
    trials = (
        sheet.values(block.trials)
        if isinstance(block.trials, str)
        else np.full(len(y), block.trials)
    )
    whole = (trials >= 1) & (trials <= 1e12) & (trials % 1 == 0)
    refuse(~whole, str(block.trials), "the trials must be a whole number from 1 on. Correct them.")
    if (y[known] % 1).any() and np.nanmax(y) <= 1:
        counts = (y * trials).round()
        problem = "this share is no whole number of its trials. Enter the count of successes."
        refuse(np.abs(counts / trials - y) > 0.00501, name, problem)
        return counts, trials
    refuse(y % 1 != 0, name, "the successes must be whole numbers, or shares from 0 to 1.")
    refuse(y > trials, name, "there are more successes than trials. Correct one of them.")
    return y, trials
