"""Read a plan file's factors, region and model, for `design` or for `analyze`."""

from dataclasses import dataclass

import numpy as np

from spdoe.analysis.checks import ALIASED, bending_runs, supported
from spdoe.analysis.regression import FEWEST_CONTRASTS
from spdoe.design.coding import CURVATURE, Coding
from spdoe.design.factors import Factor
from spdoe.design.quality import Quality
from spdoe.design.space import MOST_TIED, Constraint, Mixture, Space
from spdoe.design.terms import Term, is_square, position
from spdoe.errors import InputError
from spdoe.experiments.spec import FactorBlock, MixtureBlock, PlanSpec, printable
from spdoe.inputs.constraints import read_constraint
from spdoe.inputs.document import Document, as_yaml
from spdoe.inputs.table.cells import as_number, as_text, loose
from spdoe.studies.design_block import check_levels, stated_terms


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


MOST_COEFFICIENTS, _MOST_CELLS = 1000, 50_000_000
#: Above this variance inflation factor, a term can hardly be separated from the others.
INFLATED = 10


def check_extent(coding: Coding, runs: int) -> None:
    """Refuse an experiment whose two-factor interactions would not fit in memory."""
    if runs * (width := coding.spans[-1].stop) ** 2 / 2 > _MOST_CELLS:
        raise InputError(
            f"{runs:,} runs of {width:,} columns are past the limit of {_MOST_CELLS:,} for runs "
            "times two-factor interactions. Use fewer factors, categories or blocks."
        )


def means_curvature(text: str, coding: Coding) -> bool:
    """Tell whether an entry of a listed model names the curvature term of the centre runs."""
    names = [factor.name.casefold() for factor in coding.factors]
    return text.casefold() == CURVATURE.casefold() and text.casefold() not in names


def terms_of(model: str | list[str], coding: Coding) -> list[Term]:
    if isinstance(model, list):
        model = [text for text in model if not means_curvature(text, coding)]
    terms = stated_terms(model, coding)
    if (size := coding.size(terms)) > MOST_COEFFICIENTS:
        raise InputError(
            f"the model has {size:,} coefficients; the limit is {MOST_COEFFICIENTS:,}. "
            "Fit fewer terms."
        )
    return terms


def _why_inestimable(coding: Coding, coded: np.ndarray, terms: list[Term]) -> str | None:
    """Say why the nominal or the actual settings cannot estimate the terms, or return None."""
    return coding.fault(coding.nominal(coded), terms) or coding.fault(coded, terms)


def default_terms(spec: PlanSpec, coding: Coding, coded: np.ndarray) -> list[Term]:
    """Return the richest named model that the runs estimate well and whose terms can be tested."""
    linear, meant = coding.named("linear"), coding.nominal(coded)
    if coding.is_confined(coded):
        # A mixture's model may be saturated, since a simplex lattice is designed for that.
        most = len(coded) if coding.components else len(coded) - 1
        richer = (supported(coding, coded, name) for name in ("quadratic", "interactions"))
        able = (
            t for t in richer if coding.size(t) <= most and not _why_inestimable(coding, coded, t)
        )
        return next(able, linear)
    screening = spec.design.type in ("plackett-burman", "definitive") and not spec.augment
    if screening or 2 * len(linear) > len(coded) or len(linear) > 30 or coding.fault(meant, linear):
        return linear
    mixed = coding.aliases(meant, linear)
    if any(abs(w) > ALIASED for term in coding.split(linear) for w in mixed[term].values()):
        return linear
    two_levels = bool((np.abs(meant[:, : len(linear)]) == 1).all())
    for name in ("quadratic", "interactions"):
        terms = supported(coding, coded, name)
        terms = [t for t in terms if not is_square(t) or bending_runs(coding, meant, t[0]) > 1]
        for_lenth = two_levels and len(terms) >= FEWEST_CONTRASTS
        saturated = coding.size(terms) == len(coded) and not for_lenth
        if (
            saturated
            or coding.size(terms) > MOST_COEFFICIENTS
            or _why_inestimable(coding, coded, terms)
        ):
            continue
        if max(Quality(coding, meant, terms).vif.values()) <= INFLATED:
            return terms
    return linear


def fitted_terms(
    model: str | list[str], coding: Coding, coded: np.ndarray, *, split: bool
) -> list[Term]:
    """Return the terms to fit to runs already made, or refuse the model."""
    terms = terms_of(model, coding)
    if isinstance(model, str):
        able = supported(coding, coded, model)
        if any(map(is_square, able)) or not any(map(is_square, terms)):
            terms = able
    if (
        fault := _why_inestimable(coding, coded, terms)
        if isinstance(model, str)
        else coding.fault(coded, terms)
    ):
        remedy = "axial" if any(map(is_square, terms)) and not coding.tied else "optimal"
        more = f"get more runs from `spdoe design` with augment: {{add: {remedy}}}"
        raise InputError(
            f"the {len(coded):,} runs with a result cannot estimate the model: {fault}. Fit fewer "
            f"terms, or {'run more whole plots' if split else more}."
        )
    return terms
