"""Read a plan file, for `design` or for `analyze`."""

from dataclasses import dataclass

import numpy as np

from spdoe.design.coding import Coding
from spdoe.design.factors import Factor
from spdoe.design.space import MOST_TIED, Constraint, Mixture, Space
from spdoe.design.terms import position
from spdoe.errors import InputError
from spdoe.experiments.spec import FactorBlock, MixtureBlock, PlanSpec, printable
from spdoe.inputs.constraints import read_constraint
from spdoe.inputs.document import Document, as_yaml
from spdoe.inputs.table.cells import as_number, as_text, loose
from spdoe.studies.design_block import check_levels


@dataclass(frozen=True)
class PlanFile:
    spec: PlanSpec
    document: Document
    factors: tuple[Factor, ...]
    space: Space | None

    @property
    def coding(self) -> Coding:
        return Coding(self.factors, space=self.space)

    @property
    def hard(self) -> list[int]:
        """The positions of the factors that are hard to change."""
        return [i for i, block in enumerate(self.spec.factors.values()) if block.hard_to_change]

    @property
    def title(self) -> str:
        return self.spec.title or self.document.stem("Experiment")

    @property
    def text(self) -> str:
        return as_yaml(self.document.data)


def read_plan_file(spec: PlanSpec, document: Document) -> PlanFile:
    factors = []
    for name, block in spec.factors.items():
        with document.at("factors", name):
            factors.append(_factor(block, name))
            check_levels(factors[-1], "full", categories=True)
    return PlanFile(spec, document, tuple(factors), _space(spec, document, tuple(factors)))


def _factor(block: FactorBlock, name: str) -> Factor:
    levels = [x.item() if isinstance(x, np.generic) else x for x in block.levels]
    if not all(isinstance(x, str | int | float) for x in levels):
        raise InputError("each level should be a number or a word. Put null in quotes.")
    numbers = [type(x) in (int, float) for x in levels]
    integer = block.integer or block.type == "integer"
    if block.type == "categorical" or not any(numbers):
        texts = [str(x).lower() if type(x) is bool else printable(as_text(x)) for x in levels]
        if block.type != "categorical" and (
            block.type or integer or np.isfinite([as_number(x) for x in texts]).all()
        ):
            raise InputError(
                "write numbers without quotes and with a decimal point, as in [0.5, 1.5], or "
                "set type: categorical."
            )
        if integer or block.step:
            raise InputError("categories have no step and are not integers. Remove the key.")
        levels = list(texts)
    elif not all(numbers):
        raise InputError("the levels mix numbers and text. Correct them, or set type: categorical.")
    elif not all(abs(x) < 1e100 for x in levels):
        raise InputError("the levels must be finite, and below 1e100. Correct them.")
    elif integer and any(x % 1 for x in levels):
        raise InputError("an integer factor needs whole numbers as its levels.")
    elif block.step and block.step > max(levels) - min(levels):
        raise InputError("the step is wider than the levels are apart. Make it smaller.")
    if len(set(map(loose, levels))) < len(levels) or len(set(levels)) < len(levels):
        raise InputError(
            f"the levels {levels!s:.200} repeat a value. Give different ones, with a point in "
            "decimals."
        )
    return Factor(name, tuple(levels), block.scale == "log", integer, block.step, block.unit)


def _space(spec: PlanSpec, document: Document, factors: tuple[Factor, ...]) -> Space | None:
    mixture, constraints = None, list[Constraint]()
    if spec.mixture:
        with document.at("mixture"):
            mixture = _mixture(spec.mixture, factors)
    for number, text in enumerate(spec.constraints):
        with document.at("constraints", number):
            constraints += read_constraint(text, factors)
    if not (mixture or constraints):
        return None
    space = Space(factors, tuple(constraints), mixture)
    with document.at("constraints" if constraints else "mixture"):
        if len(space.tied) > MOST_TIED:
            raise InputError(
                f"the mixture and the constraints tie {len(space.tied)} factors together; the "
                f"limit is {MOST_TIED}."
            )
        if space.region.inner_point is None:
            raise InputError(
                "the constraints leave no room between the factors' levels. Loosen them, and "
                "write a fixed sum as a `mixture`."
            )
    return space


def _mixture(block: MixtureBlock, factors: tuple[Factor, ...]) -> Mixture:
    names = [factor.name for factor in factors]
    components = sorted({position(name, names) for name in block.components})
    if len(components) < len(block.components):
        raise InputError("a component is named twice. Keep one.")
    for factor in (factors[i] for i in components):
        if not factor.numeric or len(factor.levels) > 2 or min(factor.levels) < 0:
            raise InputError(
                f"the component '{factor.name}' needs its lower and upper bound as its two "
                "levels, from 0 on."
            )
        if factor.log or factor.step or factor.integer:
            raise InputError(
                f"a log scale, a step and whole numbers are not supported for the component "
                f"'{factor.name}'. Remove the key, and enter the amounts that were really used."
            )
    low, high = (sum(end(factors[i].levels) for i in components) for end in (min, max))
    if not low * (1 + 1e-6) < block.total < high * (1 - 1e-6):
        raise InputError(
            f"the components' bounds allow sums from {low:g} to {high:g}, which leaves no room "
            f"for a total of {block.total:g}. Correct the bounds or the total."
        )
    return Mixture(tuple(components), block.total)
