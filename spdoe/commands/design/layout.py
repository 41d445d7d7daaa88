"""Replicate a plan, and assign its runs to blocks."""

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
from spdoe.experiments.models import check_extent
from spdoe.experiments.spec import BenchDesign
from spdoe.experiments.study import code_runs
from spdoe.inputs.sheet import Sheet
from spdoe.studies.design_block import DESIGN_TYPES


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
