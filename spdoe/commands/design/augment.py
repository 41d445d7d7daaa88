"""Add a block of runs to an experiment that has been run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from spdoe.commands.design.layout import Layout
from spdoe.design.coding import Coding
from spdoe.design.composite import axial_distance
from spdoe.design.exchange import optimal_runs
from spdoe.design.factors import Plan
from spdoe.design.plans import check_size
from spdoe.design.terms import Term, position
from spdoe.errors import InputError
from spdoe.experiments.plan_file import PlanFile
from spdoe.experiments.spec import AugmentBlock
from spdoe.experiments.study import code_runs, informative
from spdoe.inputs.dataset import locate
from spdoe.inputs.sheet import STD_ORDER, Sheet, read_sheet
from spdoe.inputs.table.cells import as_number
from spdoe.studies.design_block import centre_runs, crossed, numeric_only


@dataclass(frozen=True)
class _EarlierRuns:
    """The runs made so far.

    ``meant`` holds their nominal coded settings, followed by a column for the block if there are
    blocks. ``with_results`` holds the positions of the runs that have a result.
    """

    coding: Coding
    meant: np.ndarray
    with_results: np.ndarray

    @property
    def settings(self) -> np.ndarray:
        return self.meant[:, : len(self.coding.factors)]

    @property
    def centre(self) -> np.ndarray:
        numeric = [factor.numeric for factor in self.coding.factors]
        return np.logical_and(~self.settings[:, numeric].any(axis=1), any(numeric))


def augmented(file: PlanFile, terms: list[Term] | None) -> Layout:
    spec, block = file.spec, file.spec.augment
    assert block is not None
    if spec.is_split:
        raise file.document.error(
            ["augment"],
            "adding runs to a split plot is not supported. Make a second plan, and join the "
            "sheets as two blocks.",
        )
    if file.space and block.add != "optimal":
        raise file.document.error(
            ["augment", "add"],
            f"{block.add} is not supported with a mixture or constraints. Use add: optimal.",
        )
    with file.document.at("augment", "file"):
        sheet = read_sheet(
            locate(block.file, file.document.folder), block, file.factors, list(spec.responses),
            spec.block_column, block_needed=False,
        )  # fmt: skip
        if not sheet.runs:
            raise InputError("the sheet has no run with all of its settings. Fill them in.")
    sheet = sheet.take(np.argsort(sheet.order or range(len(sheet.runs)), kind="stable"))
    labels = sheet.blocks or ("1",) * len(sheet.runs)
    coding, coded = code_runs(file.factors, sheet.runs, spec.block_column, labels, file.space)
    made = _EarlierRuns(coding, coding.nominal(coded), informative(sheet))
    title, add = _ADDITIONS[block.add]
    with file.document.at("augment"):
        added = add(made, block, terms, spec.seed)
        check_size(len(coded) + len(added))
        new = Plan.from_coded("", file.factors, added).runs
    label = next(str(n) for n in count(len(set(labels)) + 1) if str(n) not in labels)
    numbers = _standard_numbers(sheet)
    return Layout(
        Plan(f"plan with {title}", file.factors, (*sheet.runs, *new)),
        [*labels, *[label] * len(new)],
        [*numbers, *range(max(numbers) + 1, max(numbers) + 1 + len(new))],
        sheet,
    )


def _standard_numbers(sheet: Sheet) -> list[int]:
    numbers = np.array([as_number(text) for text in sheet.others.get(STD_ORDER, [""])])
    known = (np.abs(numbers) < 1e9).all()
    return numbers.astype(int).tolist() if known else list(range(1, len(sheet.runs) + 1))


def _with_centre(made: _EarlierRuns, runs: np.ndarray, centres: int) -> np.ndarray:
    return (
        np.vstack([runs, centre_runs(made.coding.factors, centres, made.coding.space)])
        if centres
        else runs
    )


def _fold_over(made: _EarlierRuns, block: AugmentBlock, terms: object, seed: int) -> np.ndarray:
    factors = made.coding.factors
    names = [factor.name for factor in factors]
    mirrored = [position(name, names) for name in block.factors or names]
    if many := [names[i] for i in mirrored if len(factors[i].levels) > 2]:
        raise InputError(f"{many[0]} has more than two levels to mirror. List the other factors.")
    runs = made.settings[~made.centre]
    mirror = runs * [-1 if i in mirrored else 1 for i in range(len(names))]
    if set(map(tuple, mirror)) <= set(map(tuple, runs)):
        raise InputError(
            "the mirror image is the plan itself, and would separate nothing. Mirror one factor, "
            "as "
            f"in factors: [{names[0]}], or use add: optimal."
        )
    return _with_centre(made, mirror, made.centre.sum() if block.center is None else block.center)


def _axial(made: _EarlierRuns, block: AugmentBlock, terms: object, seed: int) -> np.ndarray:
    k = len(numeric_only(made.coding.factors))
    if block.alpha == "inscribed":
        raise InputError("the cube has been run and cannot shrink. Use alpha: face-centred.")
    copies = len(crossed(made.coding.factors, np.zeros((1, k))))
    centres = 3 if block.center is None else block.center
    corners, in_cube = np.sum(~made.centre) / copies, made.centre.sum() / copies
    alpha = axial_distance(block.alpha, k, corners, [in_cube, centres])
    star = np.kron(np.eye(k), [[-alpha], [alpha]])
    check_size(centres)
    return crossed(made.coding.factors, np.vstack([star, np.zeros((centres, k))]))


def _optimal(
    made: _EarlierRuns, block: AugmentBlock, terms: list[Term] | None, seed: int
) -> np.ndarray:
    if terms is None:
        raise InputError("optimal runs need a model to be optimal for. Add analysis: {model: ...}.")
    runs = made.meant[made.with_results]
    rows, blocks = (
        made.coding.matrix(runs, terms),
        made.coding.matrix(runs, made.coding.block_terms),
    )
    # Remove the block means from the old runs. The new runs form a block of their own, so the old
    # ones carry no information about its mean.
    rows -= blocks @ np.linalg.lstsq(blocks, rows)[0]
    coding = replace(made.coding, block=None)
    added = optimal_runs(coding, terms, block.runs, block.criterion, seed, rows)
    return _with_centre(made, added, block.center or 0)


_ADDITIONS: dict[str, tuple[str, Callable[..., np.ndarray]]] = {
    "fold-over": ("its fold-over", _fold_over),
    "axial": ("axial runs", _axial),
    "optimal": ("optimal extra runs", _optimal),
}
