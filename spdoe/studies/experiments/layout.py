"""Repeat a plan, and deal its runs into blocks and whole plots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import gcd, prod

import numpy as np

from spdoe.design.blocking import deal
from spdoe.design.coding import Coding
from spdoe.design.composite import block_centres
from spdoe.design.factors import Plan
from spdoe.design.plans import check_size
from spdoe.design.space import Space
from spdoe.design.terms import Term
from spdoe.errors import InputError
from spdoe.inputs.sheet import Sheet
from spdoe.studies.design_types import DESIGN_TYPES
from spdoe.studies.experiments.models import check_extent
from spdoe.studies.experiments.spec import BenchDesign
from spdoe.studies.experiments.study import code_runs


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
    """Blocks hold whole replicates as far as the two numbers allow, and split them for the rest."""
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
    """Mark a composite plan's second block. Its runs go: cube, axial runs, centre runs."""
    copies = prod(len(factor.levels) for factor in plan.factors if not factor.numeric)
    axial = 2 * sum(factor.numeric for factor in plan.factors)
    in_cube, in_star = block_centres(design.center or [1])
    cube = len(plan.runs) // copies - axial - in_cube - in_star
    return np.tile(np.repeat([False, True, False, True], [cube, axial, in_cube, in_star]), copies)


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
        plots[runs] += _divided(coding, coded[runs], easy, int(parts[group]))
    return replace(layout, plots=plots.tolist())


def _divided(coding: Coding, coded: np.ndarray, easy: list[int], parts: int) -> np.ndarray:
    """Deal one whole plot's runs into several, which disturb the other factors' terms least."""
    varying = [i for i in easy if np.ptp(coded[:, i])]
    if not varying or np.count_nonzero(coded[:, varying].any(axis=1)) < parts:
        return np.arange(len(coded)) % parts
    own = Coding(tuple(coding.factors[i] for i in varying))
    terms = own.named("interactions")
    if (
        coding.tied
        or own.fault(coded[:, varying], terms)
        or own.size(terms) + parts > len(coded) + 1
    ):
        terms = own.named("linear")
    return deal(own, coded[:, varying], terms, parts)
