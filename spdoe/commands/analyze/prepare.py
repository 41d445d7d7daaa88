"""Join a plan file to its sheet of results, finding every mistake before any analysis."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from spdoe.analysis.checks import ROUNDED, constant_sum
from spdoe.commands.analyze.fit import final_model, first_model
from spdoe.commands.analyze.grouping import Grouping, grouped, with_every_block, with_mean_readings
from spdoe.design.factors import Factor, Plan
from spdoe.design.space import MOST_TIED, Mixture, Space
from spdoe.design.terms import position
from spdoe.errors import InputError, SpdoeWarning
from spdoe.experiments.plan_file import PlanFile, read_plan_file
from spdoe.experiments.spec import NONE, PlanSpec
from spdoe.experiments.study import Experiment, Trial, informative
from spdoe.inputs.sheet import Sheet, checked_number, read_sheet, setting_of
from spdoe.inputs.table.cells import truncate_list
from spdoe.studies.setup import Setup


def prepare_experiment(setup: Setup[PlanSpec]) -> Experiment:
    spec, results = setup.spec, setup.arguments["results"]
    file = read_plan_file(spec, setup.document)
    blocked = spec.block != NONE and (spec.block or spec.blocks > 1 or spec.augment)
    sheet = read_sheet(
        results, spec.data, file.factors, [*spec.responses, *spec.trials_columns],
        spec.block_column if blocked else None, block_needed=bool(spec.named_block),
    )  # fmt: skip
    sheet = without_copies(sheet)
    filled = [name for name in spec.responses if not np.isnan(sheet.values(name)).all()]
    if not filled:
        raise InputError(
            f"{sheet.name}: there are no results yet in "
            f"{truncate_list(map(repr, spec.responses))}. Fill them in and save the sheet; "
            "formulas need their values saved with them."
        )
    counted = [name for name in filled if spec.responses[name].counted]
    counts = {name: counts_of(file, sheet, name) for name in counted}
    values = {name: sheet.responses[name] for name in spec.responses}
    values |= {
        name: tuple(None if x != x else x for x in y.tolist()) for name, (y, _) in counts.items()
    }
    sheet, space = with_space(file, replace(sheet, responses=values))
    file = replace(file, space=space)
    trials = {name: counts[name][1] if name in counts else None for name in filled}
    found = with_mean_readings(Grouping(file, sheet, spec.block_column))
    found = with_every_block(grouped(found), trials)
    if blocked and spec.blocks > 1 and not found.sheet.blocks:
        raise InputError(
            f"{sheet.name}: the plan has blocks, but the sheet has no column "
            f"'{spec.block_column}'. Add it, or name yours under block. If the runs were not made "
            "in blocks, add block: none."
        )
    doubts = tuple(_sheet_warnings(file, found.sheet, filled, bool(blocked)))
    chosen = [final_model(found, first_model(found, *each)) for each in trials.items()]
    for text in doubts:
        warnings.warn(text, SpdoeWarning, stacklevel=4)
    return Experiment(
        title=file.title,
        seed=spec.seed,
        text=file.text,
        path=setup.path,
        source=str(results) if isinstance(results, str | PathLike) else None,
        factors=file.factors,
        block=found.block,
        sheet=replace(found.sheet, others={}),
        responses=tuple(response for response, _ in chosen),
        reduce=spec.analysis.reduce,
        region=spec.analysis.region,
        trials=tuple(_confirmation_runs(file)),
        warnings=doubts,
        options=setup.flags(),
        space=space,
        plots=found.plots,
        choices=(*found.choices, *(choice for _, choices in chosen for choice in choices)),
        optimism=spec.analysis.optimism,
    )


def _sheet_warnings(
    file: PlanFile, sheet: Sheet, filled: list[str], blocked: bool
) -> Iterator[str]:
    if empty := [name for name in sheet.responses if name not in filled]:
        yield f"No run has a result for {truncate_list(map(repr, empty))}, so it is left out."
    if blocked and sheet.blocks is None:
        yield f"The plan has blocks, but the sheet has no column '{file.spec.block_column}'."
    numeric = sum(factor.numeric for factor in file.factors)
    alphas: list[Any] = [file.spec.design.alpha, file.spec.augment and file.spec.augment.alpha]
    far = 0.3 + max(
        2, numeric**0.5, 2 ** min(numeric / 4, 2), *(a for a in alphas if type(a) in (int, float))
    )
    coded = Plan("", file.factors, sheet.runs).coded()
    if file.space and len(rows := np.flatnonzero(file.space.slack(coded) < -0.05)):
        yield (
            f"Row {sheet.rows[rows[0]]} breaks a constraint"
            + (f", as do {len(rows) - 1:,} more" if len(rows) > 1 else "")
            + ". Every run is fitted, but the best settings are sought within the constraints."
        )
    for i, factor in enumerate(file.factors):
        if len(rows := np.flatnonzero(np.abs(coded[:, i]) > far)):
            yield (
                f"Row {sheet.rows[rows[0]]} has {factor.name} = {sheet.runs[rows[0]][i]:g}, far "
                f"from its levels {factor.levels[0]:g} and {factor.levels[-1]:g}"
                + (f", as have {len(rows) - 1:,} more" if len(rows) > 1 else "")
                + ". It is fitted as it stands: check the value and its unit."
            )


def _confirmation_runs(file: PlanFile) -> Iterator[Trial]:
    names = [*file.spec.factors, *file.spec.responses]
    for number, given in enumerate(file.spec.confirm):
        with file.document.at("confirm", number):
            values = {names[position(name, names)]: value for name, value in given.items()}
            seen = {n: checked_number(n, values[n]) for n in file.spec.responses if n in values}
            for name, value in seen.items():
                if file.spec.responses[name].family == "binomial" and not 0 <= value <= 1:
                    raise InputError(f"give '{name}' as a share of its trials, from 0 to 1.")
            yield Trial(settings_of(file.factors, file.space, values), seen)


def settings_of(
    factors: Sequence[Factor], space: Space | None, values: Mapping[str, Any]
) -> tuple[Any, ...]:
    """Pick each factor's setting out of ``values``, and rescale a mixture to its total."""
    run = tuple(setting_of(factor, values) for factor in factors)
    return blend_of(run, space.mixture) if space and space.mixture else run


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
