"""Make the plan that the ``design`` block of a study file describes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from math import prod
from typing import Any

import numpy as np

from spdoe import design
from spdoe.design.coding import BLENDING, Coding
from spdoe.design.exchange import WholePlots
from spdoe.design.factors import Factor, Plan
from spdoe.design.plans import as_plan, check_size
from spdoe.design.space import Space
from spdoe.design.terms import MODELS, Term, is_square, parse
from spdoe.errors import InputError
from spdoe.inputs.document import Document
from spdoe.inputs.schema import normalize_key
from spdoe.studies.design_keys import DesignBlock
from spdoe.studies.design_types import DESIGN_TYPES, Request, centre_runs, crossed, numeric_only


def stated_terms(model: str | list[str], coding: Coding) -> list[Term]:
    """Return every term that a model's name, or a list of names and terms, stands for."""
    labels, terms = coding.labels[: len(coding.factors)], list[Term]()
    for text in [model] if isinstance(model, str) else model:
        if normalize_key(text) in MODELS and (text not in labels or isinstance(model, str)):
            terms += coding.named(normalize_key(text))
        elif text not in ("Intercept", "1", *coding.labels[len(labels) :]):
            terms.append(_parse_term(text, coding))
            if is_square(terms[-1]) and not coding.factors[terms[-1][0]].numeric:
                raise InputError(f"a categorical factor has no square. Remove {text}.")
    terms = list(dict.fromkeys([*((i,) for i in coding.components[:1]), *terms]))
    for term in filter(coding.blended, terms):
        for part in map(coding.usual, combinations(term, len(term) - 1)):
            if part and part not in terms:
                raise InputError(
                    f"in a mixture, {coding.spell(term)} needs {coding.spell(part)} too. Add it."
                )
    return terms


def _parse_term(text: str, coding: Coding) -> Term:
    labels = coding.labels[: len(coding.factors)]
    if not coding.components:
        return parse(text, labels)
    parts = parse(text, labels if BLENDING in labels else [*labels, BLENDING])
    term = tuple(sorted(coding.components[0] if i == len(labels) else i for i in parts))
    if is_square(term) and coding.blended(term):
        raise InputError(
            f"a component of a mixture has no square, since its products with the others say the "
            f"same. Remove {text}."
        )
    return coding.usual(term)


def make_plan(
    block: DesignBlock,
    factors: tuple[Factor, ...],
    document: Document,
    *,
    seed: int = 0,
    terms: Sequence[Term] | None = None,
    categories: bool = False,
    space: Space | None = None,
    split: WholePlots | None = None,
) -> Plan:
    """Make the plan that a ``design`` block describes.

    ``terms`` is the model for which an optimal plan is optimised. ``categories`` allows categorical
    factors in a central-composite or Box-Behnken plan.
    """
    name, counts = block.type, [len(factor.levels) for factor in factors]
    options = block.model_dump(exclude={*block.common, "fold_over"}, exclude_defaults=True)
    if name == "auto" and max(counts) > 2:
        if prod(counts) > options.pop("max_runs", np.inf):
            raise document.error(
                ["design", "max_runs"],
                f"more than two levels need the full factorial of {prod(counts):,} runs. Raise "
                "max_runs, give every factor two levels, or set type: optimal.",
            )
        name = "full"
    kind = DESIGN_TYPES[name]
    for factor in factors:
        with document.at("factors", factor.name):
            check_levels(factor, name, categories)
    if kind.crossed and block.center:
        options["center"] = block.center
    if terms is None and name == "optimal":
        terms = Coding(factors).named(kind.model)
    request = Request(factors, terms or (), seed, space, split)

    only_key = list(options) if len(options) == 1 else []
    with document.at("design", *only_key):
        if kind.crossed:
            made = kind.make(replace(request, factors=numeric_only(factors)), **options)
            made = crossed(factors, made.to_numpy())
        else:
            made = kind.make(request, **options)
    title, coded = (kind.title, made) if kind.title else made
    title = f"{block.criterion}-{title}" if name == "optimal" else title
    return with_added_runs(title, coded, block, factors, document, space)


def with_added_runs(
    title: str,
    coded: Any,
    block: DesignBlock,
    factors: tuple[Factor, ...],
    document: Document,
    space: Space | None = None,
) -> Plan:
    """Add the fold-over, the centre runs and the ``add_runs`` that a block asks for."""
    if block.fold_over:
        with document.at("design", "fold_over"):
            mirrored = None if block.fold_over is True else block.fold_over
            coded = design.fold_over(as_plan(coded, [f.name for f in factors]), mirrored)
        title += " with its fold-over"
    if block.center and block.center[0] and not DESIGN_TYPES[block.type].crossed:
        with document.at("design", "center"):
            coded = np.vstack([coded, centre_runs(factors, block.center[0], space)])
            check_size(len(coded))
        title += f" {'and' if 'with' in title else 'with'} centre runs"
    if block.add_runs:
        with document.at("design", "add_runs"):
            coded = np.vstack([coded, *(_parse_signs(run, len(factors)) for run in block.add_runs)])
            check_size(len(coded))
        title += f" {'and' if 'with' in title else 'with'} added runs"
    return Plan.from_coded(title, factors, coded)


def _parse_signs(run: str, factors: int) -> list[int]:
    signs = "".join(run.replace("−", "-").split())
    if len(signs) != factors or set(signs) - set("+-"):
        raise InputError(
            f"a run needs a + or - for each of the {factors} factors, not '{run:.60}'."
        )
    return [1 if sign == "+" else -1 for sign in signs]


def check_levels(factor: Factor, design_type: str, categories: bool) -> None:
    levels, kind = list(factor.levels), DESIGN_TYPES[design_type]
    if len(levels) > 2 and not (kind.many_levels or (kind.crossed and not factor.numeric)):
        raise InputError(
            f"{design_type} takes two levels, low and high, but these are {len(levels)}: "
            f"{levels!s:.200}. Use type: full or optimal for more, and write decimals with a point."
        )
    ordered = factor.numeric and levels in (sorted(levels), sorted(levels, reverse=True))
    if len(levels) > 2 and factor.numeric and not ordered:
        raise InputError(
            "three or more levels must be numbers, rising or falling. Reorder them, or set type: "
            "categorical."
        )
    if kind.crossed and not (factor.numeric or categories):
        raise InputError(
            f"{design_type} needs numeric levels, to set a factor between them. "
            "Move this setting to `fixed`, or use a two-level or an optimal plan."
        )
    if factor.log and not (factor.numeric and min(levels) > 0):
        raise InputError("scale: log needs levels above 0. Remove it or change the levels.")
