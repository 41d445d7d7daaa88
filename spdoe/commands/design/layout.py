"""Lay out a plan's runs: in replicates, blocks and whole plots, or after those already made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from math import gcd, prod

import numpy as np

from spdoe.design.coding import Coding
from spdoe.design.exchange import WholePlots, deal, optimal_runs
from spdoe.design.factors import Plan
from spdoe.design.plans import check_size
from spdoe.design.space import Space
from spdoe.design.surfaces import axial_distance, block_centres
from spdoe.design.terms import Term, position
from spdoe.errors import InputError
from spdoe.experiments.plan_file import PlanFile, check_extent
from spdoe.experiments.spec import AugmentBlock, BenchDesign
from spdoe.experiments.study import Plots, Power, code_runs, informative
from spdoe.inputs.dataset import locate
from spdoe.inputs.sheet import STD_ORDER, Sheet, read_sheet
from spdoe.inputs.table.cells import as_number
from spdoe.studies.design_block import DESIGN_TYPES, centre_runs, crossed, numeric_only


@dataclass(frozen=True)
class Layout:
    """Runs in standard order, each with its block and its number in that order."""

    plan: Plan
    blocks: Sequence[str]
    numbers: Sequence[int]
    earlier: Sheet | None = None
    #: In a split plot, a number for each run's whole plot.
    plots: Sequence[int] | None = None

    def coded(self, space: Space | None) -> tuple[Coding, np.ndarray]:
        return code_runs(self.plan.factors, self.plan.runs, "", self.blocks, space)


def laid_out(
    plan: Plan,
    coding: Coding,
    design: BenchDesign,
    terms: list[Term] | None,
    blocks: int,
    replicates: int,
) -> Layout:
    """Replicate a plan and divide it into blocks.

    The replicates are first divided into gcd(blocks, replicates) equal groups. If more blocks are
    wanted, the runs of each group are split further.
    """
    check_size(count := len(plan.runs) * replicates)
    groups = gcd(blocks, replicates)
    check_extent(coding, count)
    parts, copies = blocks // groups, replicates // groups
    coded = np.tile(plan.coded(), (copies, 1))
    model = DESIGN_TYPES[design.type].model
    terms = terms or coding.named("quadratic" if model == "quadratic" else "linear")
    if design.type == "central-composite" and parts > 1 and not design.add_runs:
        star = np.tile(_in_star(plan, design), copies)
        dealt = np.full(len(coded), parts - 1)
        flat = [term for term in terms if len(set(term)) == len(term)]
        dealt[~star] = deal(coding, coded[~star], flat, parts - 1)
    else:
        dealt = deal(coding, coded, terms, parts)
    labels = [str(group * parts + part + 1) for group in range(groups) for part in dealt]
    return Layout(replace(plan, runs=plan.runs * replicates), labels, range(1, count + 1))


def _in_star(plan: Plan, design: BenchDesign) -> np.ndarray:
    """Mark the runs that belong to the axial block of a central-composite plan.

    The plan lists the cube, the axial runs, the cube's centre runs and then the axial block's.
    """
    copies = prod(len(factor.levels) for factor in plan.factors if not factor.numeric)
    axial = 2 * sum(factor.numeric for factor in plan.factors)
    in_cube, in_star = block_centres(design.center or [1])
    cube = len(plan.runs) // copies - axial - in_cube - in_star
    return np.tile(np.repeat([False, True, False, True], [cube, axial, in_cube, in_star]), copies)


#: The degrees of freedom that an optimal split plot leaves for each of its two error terms, unless
#: the plan file gives `whole_plots` or `runs`.
_ERROR_DF = 3


def optimal_split(
    file: PlanFile, design: BenchDesign, terms: list[Term], runs: int
) -> tuple[WholePlots, int]:
    """Return the whole plots and the number of runs of an optimal split plot.

    By default they leave some degrees of freedom for both the whole-plot and the subplot error.
    """
    coding, spec = file.coding, file.spec
    if spec.replicates % spec.blocks:
        raise InputError(
            "an optimal split plot is not supported in blocks that divide a replicate. Use one "
            "block per replicate, or none."
        )
    if len({i in file.hard for i in coding.tied}) > 1:
        raise InputError(
            "a mixture or a constraint that ties a hard-to-change factor to an easy one is not "
            "supported in an optimal plan. Make all of those factors hard to change, or none."
        )
    fewest = coding.size([term for term in terms if set(term) <= set(file.hard)])
    count = design.whole_plots or min(fewest + _ERROR_DF, max((design.runs or 10**6) // 2, fewest))
    needed = count + coding.size(terms) - fewest
    if not design.runs:
        runs = count * max(-(-(needed + _ERROR_DF) // count), 2)
    if count < fewest or runs < max(needed, count + 1):
        raise InputError(
            f"the model needs at least {fewest} whole plots, and with {max(count, fewest)} of "
            f"them {needed + max(fewest - count, 0)} runs. The plan has {count} and {runs}. Raise "
            "whole_plots or runs."
        )
    ratio = Power(**spec.power.model_dump()).ratio if spec.power else 1.0
    return WholePlots(count, file.hard, ratio), runs


def require_hard_and_easy(file: PlanFile) -> None:
    if file.spec.is_split and not 0 < len(file.hard) < len(file.factors):
        raise file.document.error(
            ["factors"],
            "a split plot needs a factor with hard_to_change: true, and one without it.",
        )


def numbered_plots(file: PlanFile, layout: Layout, order: list[int]) -> Plots | None:
    """Number the whole plots in run order."""
    if layout.plots is None:
        return None
    numbers: dict[int, int] = {}
    labels = [str(numbers.setdefault(layout.plots[i], len(numbers) + 1)) for i in order]
    return Plots(file.spec.plot_column, tuple(labels), tuple(file.hard))


def in_whole_plots(
    layout: Layout, coding: Coding, hard: list[int], within: np.ndarray, count: int | None
) -> Layout:
    """Group the runs that share a block, a label in ``within`` and their hard-to-change settings.

    If that gives fewer than ``count`` whole plots, the largest are divided.
    """
    coded = layout.plan.coded()
    keys = np.column_stack([list(map(int, layout.blocks)), within, coded[:, hard]])
    groups = np.unique(keys, axis=0, return_inverse=True)[1]
    sizes = np.bincount(groups)
    if len(sizes) == len(coded):
        raise InputError(
            "every run of this plan has hard-to-change settings of its own, so there is nothing to "
            "split. Use a larger plan or type: optimal, or remove hard_to_change."
        )
    if count and not len(sizes) <= count <= (most := int((sizes // 2).clip(1).sum())):
        raise InputError(
            f"this plan can have from {len(sizes):,} to {most:,} whole plots, but not {count:,}. "
            "Change whole_plots or replicates, or use type: optimal."
        )
    parts = np.ones(len(sizes), dtype=int)
    for _ in range((count or len(sizes)) - len(sizes)):
        parts[np.argmax(sizes / (parts + 1))] += 1
    plots, easy = (
        np.r_[0, np.cumsum(parts)][groups],
        [i for i in range(coded.shape[1]) if i not in hard],
    )
    for group in np.flatnonzero(parts > 1):
        runs = groups == group
        plots[runs] += _divide_whole_plot(coding, coded[runs], easy, int(parts[group]))
    return replace(layout, plots=plots.tolist())


def _divide_whole_plot(
    coding: Coding, coded: np.ndarray, easy: list[int], parts: int
) -> np.ndarray:
    """Divide one whole plot into ``parts``, confounding the easy factors' terms the least."""
    varying = [i for i in easy if np.ptp(coded[:, i])]
    if not varying or np.count_nonzero(coded[:, varying].any(axis=1)) < parts:
        return np.arange(len(coded)) % parts
    easy_coding = Coding(tuple(coding.factors[i] for i in varying))
    terms = easy_coding.named("interactions")
    if (
        coding.tied
        or easy_coding.fault(coded[:, varying], terms)
        or easy_coding.size(terms) + parts > len(coded) + 1
    ):
        terms = easy_coding.named("linear")
    return deal(easy_coding, coded[:, varying], terms, parts)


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
