"""The design types that a study file can name, and the plan that its ``design`` block describes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, cycle, islice, product
from math import prod
from typing import Any

import numpy as np

from spdoe import design
from spdoe.design.coding import BLENDING, Coding
from spdoe.design.exchange import WholePlots, optimal_runs
from spdoe.design.factors import Factor, Plan
from spdoe.design.fractions import smallest_plan
from spdoe.design.plans import as_plan, check_size
from spdoe.design.space import Space
from spdoe.design.surfaces import simplex_centroid, simplex_lattice
from spdoe.design.terms import MODELS, Term, is_square, parse
from spdoe.errors import InputError
from spdoe.inputs.document import Document
from spdoe.inputs.schema import normalize_key
from spdoe.studies.spec import DesignBlock


@dataclass(frozen=True)
class Request:
    factors: tuple[Factor, ...]
    #: The model for which an optimal plan is optimised.
    terms: Sequence[Term]
    seed: int
    space: Space | None = None
    split: WholePlots | None = None

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]


@dataclass(frozen=True)
class DesignType:
    title: str
    #: Takes a `Request` and the block's keys, and returns the coded plan. If `title` is empty, it
    #: returns a title and the coded plan.
    make: Callable[..., Any]
    #: The keys of the block that this type accepts, besides `DesignBlock.common`.
    keys: tuple[str, ...] = ()
    #: Whether it sets factors between or beyond their two levels.
    in_between: bool = False
    #: The model fitted unless the study names one.
    model: str = "linear"
    #: Whether the plan is made for the numeric factors only, centre runs included, and then
    #: repeated for each combination of the categorical factors' levels.
    crossed: bool = False
    #: Whether a factor may list more than two levels.
    many_levels: bool = False


def _by_names(make: Callable[..., Any]) -> Callable[..., Any]:
    return lambda request, **options: make(request.names, **options)


def _full(request: Request) -> np.ndarray:
    counts = [len(factor.levels) for factor in request.factors]
    even = design.full_factorial(request.names, levels=counts).to_numpy()
    steps = np.rint((even + 1) * (np.array(counts) - 1) / 2).astype(int)
    # `full_factorial` spaces the levels evenly, but the user's levels may be spaced unevenly.
    return np.column_stack([f.codes[at] for f, at in zip(request.factors, steps.T, strict=True)])


def _box_behnken(request: Request, center: Sequence[int] = (1,)) -> Any:
    return design.box_behnken(request.names, center=sum(center))


def _definitive(request: Request, runs: int | None = None) -> Any:
    categorical = [factor.name for factor in request.factors if not factor.numeric]
    return design.definitive_screening(request.names, runs=runs, categorical=categorical)


def _optimal(request: Request, runs: int | None = None, criterion: str = "D") -> np.ndarray:
    coding = Coding(request.factors, space=request.space)
    return optimal_runs(coding, request.terms, runs, criterion, request.seed, split=request.split)


def _latin_hypercube(request: Request, runs: int | None = None) -> np.ndarray:
    coded = design.latin_hypercube(request.names, runs=runs, seed=request.seed).to_numpy(copy=True)
    for i, factor in enumerate(request.factors):
        if not factor.numeric or len(factor.levels) > 2:
            coded[:, i] = factor.codes[((coded[:, i] + 1) / 2 * len(factor.levels)).astype(int)]
    return coded


_FRACTION = ("runs", "resolution", "generators")
DESIGN_TYPES = {
    "auto": DesignType(
        "", _by_names(smallest_plan), ("max_runs", "fold_over"), model="interactions"
    ),
    "plackett-burman": DesignType(
        "Plackett-Burman plan",
        _by_names(design.plackett_burman),
        ("runs", "generator", "fold_over"),
    ),
    "fractional": DesignType(
        "fractional factorial", _by_names(design.fractional_factorial), (*_FRACTION, "fold_over")
    ),
    "full": DesignType("full factorial", _full, model="interactions", many_levels=True),
    "central-composite": DesignType(
        "central-composite plan",
        _by_names(design.central_composite),
        ("alpha", *_FRACTION),
        in_between=True,
        model="quadratic",
        crossed=True,
    ),
    "box-behnken": DesignType(
        "Box-Behnken plan", _box_behnken, in_between=True, model="quadratic", crossed=True
    ),
    "definitive": DesignType("definitive screening plan", _definitive, ("runs",), in_between=True),
    "optimal": DesignType(
        "optimal plan",
        _optimal,
        ("runs", "criterion"),
        in_between=True,
        model="quadratic",
        many_levels=True,
    ),
    "latin-hypercube": DesignType(
        "Latin hypercube", _latin_hypercube, ("runs",), in_between=True, many_levels=True
    ),
    "simplex-lattice": DesignType(
        "simplex-lattice plan",
        lambda request, **options: simplex_lattice(request.space, **options),
        ("degree",),
        many_levels=True,
    ),
    "simplex-centroid": DesignType(
        "simplex-centroid plan", lambda request: simplex_centroid(request.space), many_levels=True
    ),
}


def numeric_only(factors: Sequence[Factor]) -> tuple[Factor, ...]:
    if not (numeric := tuple(factor for factor in factors if factor.numeric)):
        raise InputError("centre and axial runs need a numeric factor. Use a factorial plan.")
    return numeric


def crossed(factors: Sequence[Factor], coded: np.ndarray) -> np.ndarray:
    """Repeat runs in the numeric factors for each combination of the categories."""
    check_size(len(coded) * prod(len(f.levels) for f in factors if not f.numeric))
    plan = np.repeat(_at_the_centre(factors, None), len(coded), axis=0)
    plan[:, [factor.numeric for factor in factors]] = np.tile(coded, (len(plan) // len(coded), 1))
    return plan


def centre_runs(factors: Sequence[Factor], count: int, space: Space | None = None) -> np.ndarray:
    """Return runs with each numeric factor at its centre, cycling through the categories."""
    numeric_only(factors)
    check_size(count)
    return _at_the_centre(factors, count) + (space.centre if space else 0)


def _at_the_centre(factors: Sequence[Factor], count: int | None) -> np.ndarray:
    combinations = product(*([0.0] if factor.numeric else factor.codes for factor in factors))
    chosen = combinations if count is None else islice(cycle(combinations), count)
    return np.reshape(list(chosen), (-1, len(factors)))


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
