"""The design types that a study file can name, each for factors of any kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice, product
from math import prod
from typing import Any

import numpy as np

from spdoe import design
from spdoe.design.coding import Coding
from spdoe.design.exchange import WholePlots, optimal_runs
from spdoe.design.factors import Factor
from spdoe.design.fractions import smallest_plan
from spdoe.design.plans import check_size
from spdoe.design.space import Space
from spdoe.design.surfaces import simplex_centroid, simplex_lattice
from spdoe.design.terms import Term
from spdoe.errors import InputError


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
