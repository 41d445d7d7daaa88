"""Join a plan file to its sheet of results, finding every mistake before any analysis."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from spdoe.commands.analyze.blocks import with_every_block
from spdoe.commands.analyze.grouping import Grouping, grouped
from spdoe.commands.analyze.readings import with_mean_readings
from spdoe.commands.analyze.responses import final_model, first_model
from spdoe.commands.analyze.structure import blend_of, counts_of, with_space, without_copies
from spdoe.design.factors import Factor, Plan
from spdoe.design.space import Space
from spdoe.design.terms import position
from spdoe.errors import InputError, SpdoeWarning
from spdoe.experiments.plan_file import PlanFile, read_plan_file
from spdoe.experiments.spec import NONE, PlanSpec
from spdoe.experiments.study import Experiment, Trial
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
