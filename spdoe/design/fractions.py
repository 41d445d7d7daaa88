"""Regular two-level fractions, and the choice of a screening plan and of runs to add to it."""

import re
from collections.abc import Sequence
from functools import cache
from string import ascii_lowercase

import numpy as np
import pandas as pd

from spdoe.design.plans import (
    MAX_RUNS,
    Factors,
    as_plan,
    check_size,
    factor_names,
    fold_over,
    full_factorial,
    plackett_burman,
)
from spdoe.design.terms import Term, columns, model_matrix, position
from spdoe.errors import InputError

#: Words longer than this do not take part in the comparison of fractions.
_LONGEST_WORD = 8
#: The search keeps this many partial plans, divided by the number of runs.
_BEAM_CELLS = 12_800


def fractional_factorial(
    factors: Factors,
    *,
    runs: int | None = None,
    resolution: int | None = None,
    generators: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Return a regular two-level fraction.

    Give exactly one of ``runs``, ``resolution`` and ``generators``.

    Parameters
    ----------
    factors : int or list of str
        The number of factors, or their names.
    runs : int
        A power of 2. The fraction is the one of least aberration that a beam search finds.
    resolution : int
        3 keeps main effects apart, 4 also frees them from two-factor interactions, and 5 keeps
        the interactions apart too. The smallest such fraction found is returned.
    generators : list of str, or str
        One equation per added factor, as in ``["D = A:B", "E = -A:C"]``; or one word per factor,
        with letters for the first factors, as in ``"a b c ab -ac"``.

    Returns
    -------
    DataFrame
        The coded plan, with a row per run and a column per factor.

    Examples
    --------
    >>> len(fractional_factorial(7, resolution=3)), len(fractional_factorial(5, resolution=5))
    (8, 16)
    """
    names = factor_names(factors)
    if sum(option is not None for option in (runs, resolution, generators)) != 1:
        raise InputError("a fraction needs exactly one of runs, resolution and generators.")
    if generators is not None:
        return _from_generators(names, generators)
    fewest = len(names).bit_length()
    if runs is not None:
        base = int(runs).bit_length() - 1
        if runs < 2 or runs != 2**base or not fewest <= base <= len(names):
            raise InputError(
                f"a fraction for {len(names)} factors needs a power of 2 runs, from {2**fewest} "
                f"to 2^{len(names)}; {runs} will not do."
            )
        return _from_masks(names, base, _least_aberration(len(names), base, 3))
    assert resolution is not None
    if resolution < 3:
        raise InputError("the resolution must be at least 3, or main effects are confounded.")
    base = fewest if resolution <= len(names) else len(names)
    while not (masks := _least_aberration(len(names), base, resolution)):
        base += 1
    return _from_masks(names, base, masks)


def _from_masks(names: list[str], base: int, masks: tuple[int, ...]) -> pd.DataFrame:
    words = [tuple(i for i in range(base) if mask >> i & 1) for mask in masks]
    return as_plan(columns(full_factorial(base).to_numpy(), words), names)


@cache
def _least_aberration(factors: int, base: int, resolution: int) -> tuple[int, ...]:
    """Return each column as a bit mask of base factors, or nothing if the resolution is not met.

    Columns are added one at a time. For partial plan i, ``ways[i, j, x]`` counts the sets of j
    columns whose product is x, which is the number of words of length j + 1 that column x adds.
    """
    size = 2**base
    check_size(size)
    every = np.arange(size)

    def extended(ways: np.ndarray, masks: np.ndarray) -> np.ndarray:
        grown = ways.copy()
        grown[:, 1:] += np.take_along_axis(ways[:, :-1], (every ^ masks[:, None])[:, None], axis=2)
        return grown

    ways = np.zeros((1, min(max(_LONGEST_WORD, resolution), factors) + 1, size))
    ways[0, 0, 0] = 1
    plans = 1 << np.arange(base)[None]
    for mask in plans.T:
        ways = extended(ways, mask)
    mixer = np.random.default_rng(0).integers(2**63, size=ways.shape[1] - 1, dtype=np.uint64) | 1
    if resolution <= 4 and factors > 5 * size // 16 and factors <= size // 2:
        # With this many factors, resolution IV requires every column to be an odd product.
        allowed = np.bitwise_count(every) % 2 == 1
    else:
        allowed = every > 0

    for _ in range(factors - base):
        patterns = np.hstack(list(ways[:, 1:, :1] + ways[:, :-1]))
        fit = np.flatnonzero(np.tile(allowed, len(ways)) & ~patterns[: resolution - 1].any(axis=0))
        if not len(fit):
            return ()
        # Plans with one word-length pattern mostly differ only in their labels: keep the first.
        bits = np.ascontiguousarray(patterns[:, fit]).view(np.uint64)
        fit = fit[~pd.Index(mixer @ (bits ^ bits >> 32)).duplicated()]
        best = fit[np.lexsort(patterns[::-1, fit])][: max(4, _BEAM_CELLS // size)]
        parents, masks = np.divmod(best, size)
        plans, ways = np.column_stack([plans[parents], masks]), extended(ways[parents], masks)
    return tuple(plans[0].tolist())


def _from_generators(names: list[str], generators: str | Sequence[str]) -> pd.DataFrame:
    lines = re.split(r"[,;]", generators) if isinstance(generators, str) else list(generators)
    if not any("=" in line for line in lines):
        words = " ".join(lines).split()
        if len(words) != len(names):
            raise InputError(
                f"give one word for each of the {len(names)} factors, as in 'a b c ab', or one "
                "equation for each added factor, as in 'D = A:B'."
            )
        equations = [(i, _product(word, [])) for i, word in enumerate(words)]
        equations = [(i, product) for i, product in equations if product != (1, [i])]
    else:
        sides = [line.partition("=") for line in lines]
        equations = [
            (_product(left, names)[1][0], _product(right, names)) for left, _, right in sides
        ]

    added = dict(equations)
    base = [i for i in range(len(names)) if i not in added]
    used = {i for _, product in added.values() for i in product}
    if len(added) < len(equations) or not used <= set(base) or max(added, default=0) >= len(names):
        raise InputError(
            "define each added factor once, as a product of factors that are not defined "
            "themselves."
        )
    coded = np.zeros((2 ** min(len(base), 16), len(names)))
    coded[:, base] = full_factorial(len(base)).to_numpy()
    for i, (sign, product) in added.items():
        coded[:, i] = sign * coded[:, product].prod(axis=1)
    alike = np.argwhere(np.abs(np.triu(coded.T @ coded, 1)) > 0)
    if len(alike) or coded.sum(axis=0).any():
        which = " and ".join(names[i] for i in alike[0]) if len(alike) else "a factor and the mean"
        raise InputError(f"these generators confound {which}. Give each factor its own product.")
    return as_plan(coded, names)


def _product(text: str, names: list[str]) -> tuple[int, list[int]]:
    """Read ``-A:B`` as a sign and factor positions. In ``-AB``, B may mean the second factor."""
    text = text.strip().replace("−", "-")
    sign, word = -1 if text.startswith("-") else 1, text.lstrip("+- ")
    parts = re.split(r"\s*[:*]\s*", word)
    folded = [name.casefold() for name in names]
    if len(parts) > 1 or word.casefold() in folded or not re.fullmatch("[a-zA-Z]+", word):
        return sign, [position(part, names) for part in parts]
    if set(word.casefold()) <= set(folded):
        return sign, [position(letter, names) for letter in word]
    if names and not all(ascii_lowercase.index(c) < len(names) for c in word.lower()):
        position(word, names)
    return sign, [ascii_lowercase.index(letter) for letter in word.lower()]


_MOST_CANDIDATES = 4096


def smallest_plan(factors: Factors, *, max_runs: int | None = None) -> tuple[str, pd.DataFrame]:
    """Return the smallest regular plan that keeps two-factor interactions apart, and its name.

    If that plan exceeds ``max_runs``, return one that does not: of resolution IV if possible, and
    otherwise of resolution III.
    """
    names = factor_names(factors)
    k, budget = len(names), min(max_runs or MAX_RUNS, MAX_RUNS)
    if budget >= 1 + k * (k + 1) // 2:
        plan = fractional_factorial(names, resolution=5)
        if len(plan) == 2**k <= budget:
            return "full factorial", plan
        if len(plan) <= budget:
            return "fraction of resolution V or more", plan
    runs = 2 ** (budget.bit_length() - 1)
    if runs >= 2 * k:
        return "fraction of resolution IV", fractional_factorial(names, runs=runs)
    screening = plackett_burman(names)
    if 2 * len(screening) <= budget:
        return "Plackett-Burman plan with its fold-over", fold_over(screening)
    if runs > k:
        return "fraction of resolution III", fractional_factorial(names, runs=runs)
    if len(screening) <= budget:
        return "Plackett-Burman plan", screening
    raise InputError(
        f"{k} factors need at least {min(len(screening), 2**k)} runs, not {max_runs}. Raise "
        "max_runs, or use fewer factors."
    )


def runs_to_add(coded: np.ndarray, terms: Sequence[Term]) -> np.ndarray:
    """Return corner runs with which a plan can estimate all the terms.

    Each added run is the corner with the largest prediction variance so far. Runs are added until
    no term's variance is more than twice what it would be in an orthogonal plan of the original
    size.
    """
    k = coded.shape[1]
    if 2**k <= _MOST_CANDIDATES:
        corners = full_factorial(k).to_numpy()
    else:
        corners = np.random.default_rng(0).choice([-1.0, 1.0], (_MOST_CANDIDATES, k))
    rows, made = model_matrix(corners, terms), model_matrix(coded, terms)
    information = made.T @ made + 1e-6 * np.eye(1 + len(terms))
    chosen: list[int] = []
    while len(chosen) < min(len(corners), len(coded) + len(terms)):
        covariance = np.linalg.inv(information)
        if np.diag(covariance)[1:].max() <= 2 / len(coded):
            break
        log_variance = np.log(np.einsum("ij,ij->i", rows @ covariance, rows)).round(6)
        # Exclude the corners already run, since a repeat would give the same results.
        log_variance[chosen] = log_variance[(corners @ coded.T == k).any(axis=1)] = -np.inf
        if not np.isfinite(log_variance.max()):
            break
        chosen.append(int(log_variance.argmax()))
        information += np.outer(rows[chosen[-1]], rows[chosen[-1]])
    return corners[chosen]
