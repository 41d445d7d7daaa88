"""A screening study's plan, made or read from a file, and the terms of its response models."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import product
from math import prod
from pathlib import Path

import numpy as np

from spdoe.commands.screen.spec import ScreenDesign, ScreenSpec
from spdoe.design.coding import Coding
from spdoe.design.factors import Factor, Plan
from spdoe.design.plans import named_model, require_estimable
from spdoe.design.terms import MODELS, Term, parse, position
from spdoe.errors import InputError
from spdoe.inputs.dataset import locate
from spdoe.inputs.document import Document
from spdoe.inputs.keys import Layout
from spdoe.inputs.schema import normalize_key
from spdoe.inputs.sheet import read_sheet
from spdoe.studies.design_block import DESIGN_TYPES, make_plan, stated_terms, with_added_runs
from spdoe.studies.setup import Setup

FROM_A_FILE = "plan from a file"
#: How far the extreme settings in a plan file may be from a factor's levels, in coded units.
_LEVEL_TOLERANCE = 0.25
#: The largest full factorial that spdoe prefers to a fraction without being asked.
MOST_CHEAP_RUNS = 256


def core_plan(setup: Setup[ScreenSpec], factors: tuple[Factor, ...], *, one_fit: bool) -> Plan:
    """Return the runs to which the response models are fitted, in `Plan.by_category` form.

    If all runs share ``one_fit``, they are cheap, and `auto` makes the full factorial.
    """
    spec, document = setup.spec, setup.document
    if spec.design.file is not None:
        with document.at("design", "file"):
            factors, coded = _read_plan_file(spec.design, factors, setup.folder)
            _require_the_levels(factors, coded)
        return with_added_runs(FROM_A_FILE, coded, spec.design, factors, document).by_category()
    block, aim = spec.design, None
    affordable = prod(len(f.levels) for f in factors) <= (block.max_runs or MOST_CHEAP_RUNS)
    if one_fit and affordable and block.type == "auto" and not (block.fold_over or block.add_runs):
        block = block.model_copy(update={"type": "full", "max_runs": None})
    if spec.design.type == "optimal" and spec.analysis.model:
        with document.at("analysis", "model"):
            aim = stated_terms(spec.analysis.model, Coding(factors))
    return make_plan(block, factors, document, seed=spec.seed, terms=aim).by_category()


def _read_plan_file(
    block: ScreenDesign, factors: tuple[Factor, ...], folder: Path
) -> tuple[tuple[Factor, ...], np.ndarray]:
    """Return the factors as the file uses them, and its runs in coded units."""

    def runs(wanted: list[Factor]) -> tuple[tuple[float | str, ...], ...]:
        source = locate(block.file, folder)
        return read_sheet(source, Layout(), wanted, (), None, block_needed=False).runs

    if block.coded is not False:
        with nullcontext() if block.coded else suppress(InputError):
            coded = np.array(runs([Factor(f.name, (-1, 1)) for f in factors]), float)
            if block.coded:
                return factors, _checked_codes(coded, factors)
            signs = all({-1, 1} <= set(column) for column in coded.T)
            factors = () if signs and any(f.levels != (-1, 1) for f in factors) else factors
    if not factors:
        raise InputError(
            "every column holds −1 and 1, so the plan may be in coded units. Add coded: true if "
            "they stand for the low and high levels, or coded: false if they are the settings."
        )
    columns = list(zip(*runs(list(factors)), strict=True))
    for factor, column in zip(factors, columns, strict=True):
        if len(set(column)) < 2 or (not factor.numeric and len(set(column)) < len(factor.levels)):
            raise InputError(
                f"{factor.name} takes only {', '.join(sorted(set(map(str, column))))} in this "
                "plan. Add runs with its other levels, or move it to `fixed`."
            )
    coded = Plan("", factors, tuple(zip(*columns, strict=True))).coded()
    whole = (all(type(x) is int for x in column) for column in columns)
    used = (replace(f, integer=f.integer and w) for f, w in zip(factors, whole, strict=True))
    return tuple(used), coded


def _require_the_levels(factors: tuple[Factor, ...], coded: np.ndarray) -> None:
    """Refuse a plan that neither includes a factor's two levels nor ends near them.

    An effect is defined as the change between those levels.
    """
    for factor, column in zip(factors, coded.T, strict=True):
        ends = np.array([column.min(), column.max()])
        if not ({-1, 1} <= set(column) or np.allclose(ends, [-1, 1], atol=_LEVEL_TOLERANCE)):
            low, high = map(factor.setting, ends)
            raise InputError(
                f"{factor.name} has the levels {factor.levels[0]} and {factor.levels[-1]}, but "
                f"this plan would run it from {low} to {high}. Give the levels that the plan uses, "
                "and check whether its cells are coded."
            )


def _checked_codes(coded: np.ndarray, factors: tuple[Factor, ...]) -> np.ndarray:
    for factor, column in zip(factors, coded.T, strict=True):
        if not (factor.numeric or np.isin(column, factor.codes).all()):
            raise InputError(
                f"{factor.name} has categories, whose codes are {factor.codes.tolist()}. Write "
                "the settings themselves, and remove coded."
            )
    return coded


def with_singles(plan: Plan, spec: ScreenSpec) -> Plan:
    """Add the clean run and each factor alone, where they are wanted and the plan lacks them."""
    usual = spec.design.type == "auto" and spec.design.file is None
    if not (spec.remedies or (usual if spec.design.singles is None else spec.design.singles)):
        return plan
    return replace(plan, runs=(*plan.runs, *(r for r in plan.singles() if r not in plan.runs)))


def terms_of(spec: ScreenSpec, plan: Plan, document: Document) -> list[Term]:
    model, coded = spec.analysis.model, plan.coded()

    def named(name: str) -> list[Term]:
        return named_model(coded, name, plan.names, plan.origins)

    with document.at("analysis", "model"):
        if isinstance(model, list):
            terms: list[Term] = []
            for text in model:
                is_model = normalize_key(text) in MODELS and text not in plan.names
                terms += named(normalize_key(text)) if is_model else _terms_named(text, plan)
            terms = list(dict.fromkeys(terms))
            require_estimable(coded, terms, plan.names)
            return terms
        if model is not None:
            return named(model)
        for name in (choices := _usual_models(spec.design, plan))[:-1]:
            with suppress(InputError):
                return named(name)
        return named(choices[-1])


def _usual_models(design: ScreenDesign, plan: Plan) -> list[str]:
    """Return the default models, richest first.

    An automatic plan or one from a file may have too few runs for the first, and so gets fallbacks.
    """
    curved = design.file is not None or any(len(f.levels) > 2 for f in plan.factors)
    usual = "quadratic" if curved else DESIGN_TYPES[design.type].model
    if usual == "quadratic" and not any(factor.numeric for factor in plan.factors):
        usual = "interactions"
    fewer = ["interactions", "linear"] if design.file is not None else ["linear"]
    return [usual, *(fewer if design.type == "auto" else ())]


def _terms_named(text: str, plan: Plan) -> list[Term]:
    """Return the terms that one entry of a listed model stands for.

    A factor with three or more categories gives one term for each category but the first.
    """
    with suppress(InputError):
        return [parse(text, plan.names)]
    term = parse(text, plan.whole().names)
    return list(
        product(*([j for j, origin in enumerate(plan.origins) if origin == i] for i in term))
    )


def contour_axes(plan: Plan, names: list[str]) -> tuple[int, int]:
    """Return the positions of two factors over which a response can be drawn."""
    whole = plan.whole()
    x, y = (plan.origins.index(position(name, whole.names)) for name in names)
    for factor in (plan.factors[i] for i in (x, y) if not plan.factors[i].numeric):
        raise InputError(
            f"{factor.parent or factor.name} has no settings between its levels. Name factors "
            "whose levels are numbers of one kind."
        )
    if not spans_a_plane(plan, (x, y)):
        raise InputError("needs two different factors that the plan varies apart from each other.")
    return x, y


def spans_a_plane(plan: Plan, pair: tuple[int, int]) -> bool:
    numeric = all(plan.factors[i].numeric for i in pair)
    return numeric and np.linalg.matrix_rank(np.diff(plan.coded()[:, pair], axis=0)) == 2
