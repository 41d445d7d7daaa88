"""Box-Behnken, central-composite, definitive screening and mixture plans, and Latin hypercubes."""

from collections.abc import Sequence
from itertools import product
from math import comb, prod

import numpy as np
import pandas as pd
import pydoe

from spdoe.design.fractions import fractional_factorial
from spdoe.design.plans import Factors, as_plan, check_size, factor_names, full_factorial
from spdoe.design.space import Space
from spdoe.design.terms import position
from spdoe.errors import InputError, unknown

#: A hypercube with more runs is not optimised, since the time grows with the square of the runs.
_MOST_IMPROVED = 1000


def box_behnken(factors: Factors, *, center: int = 1) -> pd.DataFrame:
    """Return Box and Behnken's three-level plan, which fits a quadratic and avoids the corners.

    Parameters
    ----------
    factors : int or list of str
        The number of factors, or their names. At least three are needed.
    center : int
        The number of centre runs, which come last.

    Returns
    -------
    DataFrame
        The coded plan, with a row per run and a column per factor.

    Examples
    --------
    >>> box_behnken(3, center=3).shape
    (15, 3)
    """
    names = factor_names(factors)
    if len(names) < 3:
        raise InputError(
            "a Box-Behnken plan needs three or more numeric factors. Use a central-composite plan."
        )
    if center < 1:
        raise InputError("without a centre run the squares cannot be estimated. Add one.")
    check_size(2 * len(names) * (len(names) - 1) + center)
    return as_plan(pydoe.bbdesign(len(names), center=center), names)


def definitive_screening(
    factors: Factors, *, runs: int | None = None, categorical: Sequence[str] = ()
) -> pd.DataFrame:
    """Return a three-level screening plan whose main effects are free of all second-order terms.

    Parameters
    ----------
    factors : int or list of str
        The number of factors, or their names.
    runs : int, optional
        The minimum number of runs. Extra runs give an estimate of the noise.
    categorical : list of str
        The factors that stay at two levels.

    Returns
    -------
    DataFrame
        The coded plan, with a row per run and a column per factor.

    Examples
    --------
    >>> definitive_screening(6).shape, definitive_screening(6, runs=17).shape
    ((13, 6), (17, 6))
    """
    names = factor_names(factors)
    two = sorted({position(name, names) for name in categorical})
    three = [i for i in range(len(names)) if i not in two]
    if not three:
        raise InputError("a definitive screening plan needs a numeric factor. Use plackett-burman.")
    check_size(max(runs or 0, 2 * len(names) + 1))
    spare = max((runs or 0) // 2 - len(names) - 8, 0)
    while True:
        made = pydoe.definitive_screening_design(
            len(three), len(two), method="orth", n_fake_factors=spare
        )
        if len(made) >= (runs or 0):
            return as_plan(made[:, np.argsort([*three, *two])], names)
        spare += 1


def latin_hypercube(factors: Factors, *, runs: int | None = None, seed: int = 0) -> pd.DataFrame:
    """Return a space-filling Latin hypercube.

    Each factor's range is cut into ``runs`` equal intervals, and each midpoint is used once.

    Parameters
    ----------
    factors : int or list of str
        The number of factors, or their names.
    runs : int, optional
        The number of runs; by default ten for each factor.
    seed : int
        The seed of the random permutations.

    Returns
    -------
    DataFrame
        The coded plan, with a row per run and a column per factor.
    """
    from scipy.stats import qmc

    names = factor_names(factors)
    runs = runs or 10 * len(names)
    check_size(runs)
    improve = "random-cd" if runs <= _MOST_IMPROVED and runs * len(names) <= 20_000 else None
    sampler = qmc.LatinHypercube(len(names), scramble=False, optimization=improve, rng=seed)
    return as_plan(2 * sampler.random(runs) - 1, names)


ALPHAS = ("rotatable", "face-centred", "inscribed", "orthogonal-blocks", "uncorrelated-squares")
#: Other spellings in common use.
ALPHA_SPELLINGS = dict.fromkeys(("face", "faced", "face-centered"), "face-centred")


def central_composite(
    factors: Factors,
    *,
    alpha: str | float = "rotatable",
    center: int | Sequence[int] = 1,
    runs: int | None = None,
    resolution: int | None = None,
    generators: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Return a central-composite plan, which can estimate a quadratic model.

    Parameters
    ----------
    factors : int or list of str
        The number of factors, or their names.
    alpha : str or float
        The distance of the axial runs from the centre, or a rule for it.

        - ``"rotatable"``: predictions are equally precise in every direction.
        - ``"face-centred"``: the distance is 1, so three levels suffice.
        - ``"inscribed"``: the rotatable plan, shrunk so that no run lies beyond ±1.
        - ``"orthogonal-blocks"``: the cube and the star can be run as separate blocks.
        - ``"uncorrelated-squares"``: the estimates of the squares are uncorrelated.
    center : int or pair of int
        The number of centre runs; a pair gives those of the cube's block and of the star's.
    runs, resolution, generators : optional
        One of these makes the cube a fraction, as for `fractional_factorial`.

    Returns
    -------
    DataFrame
        The coded plan: the cube, then the axial runs, then the centre runs.

    Examples
    --------
    >>> plan = central_composite(2)
    >>> len(plan), round(float(plan["A"].max()), 3)
    (9, 1.414)
    """
    names = factor_names(factors)
    centres = np.ravel(center).tolist()
    if len(centres) not in (1, 2) or any(type(n) is not int or n < 0 for n in centres):
        raise InputError("center must be a number of runs, 0 or more, or a pair of them.")
    if (runs, resolution, generators) == (None, None, None):
        cube = full_factorial(names)
    else:
        cube = fractional_factorial(names, runs=runs, resolution=resolution, generators=generators)
    k, total = len(names), sum(centres)
    check_size(len(cube) + 2 * k + total)
    distance = axial_distance(alpha, k, len(cube), centres)
    coded = np.vstack([cube.to_numpy(), distance * pydoe.star(k)[0], np.zeros((total, k))])
    return as_plan(coded / distance if alpha == "inscribed" else coded, names)


def block_centres(centres: Sequence[int]) -> list[int]:
    """Return the centre runs of the cube's block and of the star's."""
    return list(centres) if len(centres) == 2 else [centres[0] - centres[0] // 2, centres[0] // 2]


def axial_distance(alpha: str | float, k: int, corners: int, centres: Sequence[int]) -> float:
    """Return alpha for k factors and a cube with ``corners`` runs."""
    total = sum(centres)
    rule = ALPHA_SPELLINGS.get(alpha, alpha) if isinstance(alpha, str) else None
    if rule is None:
        distance = float(alpha)
        if not 0 < distance < np.inf:
            raise InputError(f"alpha must be a positive number or one of {', '.join(ALPHAS)}.")
    elif rule in ("rotatable", "inscribed"):
        distance = corners**0.25
    elif rule == "face-centred":
        distance = 1.0
    elif rule == "orthogonal-blocks":
        in_cube, in_star = block_centres(centres)
        distance = np.sqrt(k * (1 + in_star / (2 * k)) / (1 + in_cube / corners))
    elif rule == "uncorrelated-squares":
        distance = np.sqrt((np.sqrt((corners + 2 * k + total) * corners) - corners) / 2)
    else:
        raise InputError(unknown("alpha", alpha, ALPHAS))
    if total == 0 and np.isclose(distance**2, k):
        raise InputError(
            "with every run equally far from the centre, the squares cannot be estimated. "
            "Add a centre run."
        )
    return float(distance)


def simplex_lattice(space: Space | None, degree: int = 2) -> np.ndarray:
    """Return every blend of the region's corners in multiples of 1 / ``degree``."""
    space, count = _of_a_simplex(space)
    check_size(comb(count + degree - 1, degree))
    return _crossed(space, pydoe.simplex_lattice_design(count, degree))


def simplex_centroid(space: Space | None) -> np.ndarray:
    """Return the even blend of every subset of the region's corners."""
    space, count = _of_a_simplex(space)
    return _crossed(space, pydoe.simplex_centroid_design(count))


def _of_a_simplex(space: Space | None) -> tuple[Space, int]:
    if space is None or space.mixture is None:
        raise InputError(
            "this plan is for a mixture, in `spdoe design`. Name the components under `mixture`."
        )
    if space.tied != space.components or len(space.region.vertices) != len(space.components):
        raise InputError(
            "the upper bounds or the constraints cut the simplex, so this plan does not fit into "
            "the region. Use type: optimal."
        )
    return space, len(space.components)


def _crossed(space: Space, weights: np.ndarray) -> np.ndarray:
    """Repeat the blends at every combination of the other factors' levels."""
    blends = space.widened(weights @ space.region.vertices[::-1])
    others = [[0.0] if i in space.tied else f.codes for i, f in enumerate(space.factors)]
    check_size(len(blends) * prod(map(len, others)))
    return np.vstack([blends + settings for settings in product(*others)])
