"""Plackett-Burman plans, full factorials and fold-overs, and the terms that a plan aliases."""

from collections.abc import Sequence
from math import prod
from numbers import Integral
from string import ascii_uppercase

import numpy as np
import pandas as pd
import pydoe
from numpy.typing import ArrayLike

from spdoe.design.terms import (
    Term,
    columns,
    is_square,
    model_matrix,
    model_terms,
    new_directions,
    position,
    read_model,
    spell,
)
from spdoe.errors import InputError

MAX_RUNS = 65_536

Factors = int | Sequence[str]


def factor_names(factors: Factors) -> list[str]:
    """Return the names given, or A to Z for up to 26 factors and X1, X2, … for more."""
    if not isinstance(factors, Integral | int):
        names = list(factors)
    elif factors <= len(ascii_uppercase):
        names = list(ascii_uppercase[: max(factors, 0)])
    else:
        check_size(int(factors) + 1)
        names = [f"X{i + 1}" for i in range(factors)]
    if not names or len(set(names)) < len(names):
        raise InputError("a plan needs at least one factor, and a different name for each.")
    return names


def check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        size = f"{runs:,}" if runs < 10**15 else "over 10^15"
        raise InputError(
            f"the plan would have {size} runs; the limit is {MAX_RUNS:,}. "
            "Use fewer factors or levels, or a fraction."
        )


def as_plan(plan: ArrayLike, names: Sequence[str] | None = None) -> pd.DataFrame:
    if isinstance(plan, pd.DataFrame):
        return plan
    coded = np.asarray(plan, dtype=float) + 0.0
    if coded.ndim != 2:
        raise InputError("a plan needs a row per run and a column per factor.")
    return pd.DataFrame(coded, columns=names or factor_names(coded.shape[1]))


def plackett_burman(
    factors: Factors, *, runs: int | None = None, generator: str | None = None
) -> pd.DataFrame:
    """Return an orthogonal two-level screening plan.

    Parameters
    ----------
    factors : int or list of str
        The number of factors, or their names.
    runs : int, optional
        A multiple of 4 above the number of factors. The default is the smallest available size.
        Every multiple of 4 up to 112 is available.
    generator : str, optional
        A row of ``+`` and ``-``. The plan is one constant run that balances the columns, then the
        generator and its cyclic shifts to the right. Columns beyond the factors are dropped.

    Returns
    -------
    DataFrame
        The coded plan, with a row per run and a column per factor.

    Examples
    --------
    >>> plackett_burman(7).shape, plackett_burman(7, runs=12).shape
    ((8, 7), (12, 7))
    """
    names = factor_names(factors)
    if generator is not None:
        coded = _cyclic(generator)
        if runs not in (None, len(coded)):
            raise InputError(f"the generator makes {len(coded)} runs, not {runs}. Leave out runs.")
        if coded.shape[1] < len(names):
            raise InputError(
                f"the generator has {coded.shape[1]} signs, too few for {len(names)} factors. "
                "Give a longer one, or leave it out."
            )
        return as_plan(coded[:, : len(names)], names)

    smallest = 4 * (len(names) // 4 + 1)
    if runs is not None and (runs % 4 or runs < smallest):
        raise InputError(
            f"a Plackett-Burman plan for {len(names)} factors needs a multiple of 4 runs, "
            f"at least {smallest}; {runs} will not do."
        )
    size = runs or smallest
    while True:
        check_size(size)
        try:
            return as_plan(pydoe.pbdesign(size - 1)[:, : len(names)], names)
        except ValueError:
            if runs:
                raise InputError(
                    f"no Plackett-Burman plan of {runs} runs is available. Try {runs + 4}."
                ) from None
            size += 4


def _cyclic(generator: str) -> np.ndarray:
    signs = "".join(generator.replace("−", "-").replace(",", " ").split())
    if not signs or set(signs) - set("+-"):
        raise InputError('a generator is a row of + and -, such as "--+-+++".')
    check_size(len(signs) + 1)
    row = np.array([1.0 if sign == "+" else -1.0 for sign in signs])
    # Columns are orthogonal when the row's cyclic autocorrelation is -1 at every lag.
    autocorrelation = np.fft.ifft(np.abs(np.fft.fft(row)) ** 2).real
    if not np.allclose(autocorrelation[1:], -1):
        raise InputError(
            f"the generator '{signs:.60}' does not give orthogonal columns. "
            "Check its signs, or leave it out to get a standard plan."
        )
    shifts = [np.roll(row, shift) for shift in range(len(row))]
    return np.vstack([np.full(len(row), -np.sign(row.sum())), *shifts])


def full_factorial(factors: Factors, *, levels: int | Sequence[int] = 2) -> pd.DataFrame:
    """Return every combination of levels in standard order, the first factor changing fastest.

    Parameters
    ----------
    factors : int or list of str
        The number of factors, or their names.
    levels : int or list of int
        The number of levels, for all factors or for each, evenly spaced from -1 to 1.

    Returns
    -------
    DataFrame
        The coded plan, with a row per run and a column per factor.
    """
    names = factor_names(factors)
    counts = np.ravel(levels).tolist() * (len(names) if np.ndim(levels) == 0 else 1)
    if len(counts) != len(names) or min(counts) < 2:
        raise InputError(f"give each of the {len(names)} factors two or more levels.")
    check_size(prod(counts))
    return as_plan(2 * pydoe.fullfact(counts) / (np.array(counts) - 1) - 1, names)


def fold_over(plan: ArrayLike, factors: Sequence[str] | None = None) -> pd.DataFrame:
    """Return the plan followed by its mirror image.

    Parameters
    ----------
    plan : DataFrame or array
        A plan in coded units.
    factors : list of str, optional
        The factors whose signs are reversed. By default all are, which frees every main effect from
        the two-factor interactions. Reversing one factor frees the interactions that involve it.

    Returns
    -------
    DataFrame
        The coded plan, with twice as many runs.
    """
    table = as_plan(plan)
    check_size(2 * len(table))
    names = [str(name) for name in table.columns]
    signs = np.ones(len(names))
    signs[slice(None) if factors is None else [position(name, names) for name in factors]] = -1
    coded = table.to_numpy(float)
    return as_plan(np.vstack([coded, coded * signs]), list(table.columns))


def alias_matrix(
    plan: ArrayLike,
    model: str | Sequence[str] = "linear",
    against: str | Sequence[str] = "interactions",
) -> pd.DataFrame:
    """Return how much of each omitted term the estimate of each fitted term picks up.

    This is ``(X1'X1)^-1 X1'X2``: an entry of ±1 is a complete alias, a fraction a partial one.

    Parameters
    ----------
    plan : DataFrame or array
        Any plan in coded units.
    model, against : {"linear", "interactions", "quadratic"} or list of terms
        The terms that are fitted, and the terms that may also be active. Terms are spelled ``A``,
        ``A:B`` and ``A^2``.

    Returns
    -------
    DataFrame
        A row for ``Intercept`` and for each term of ``model``, and a column for each term of
        ``against`` that is not in ``model``.

    Examples
    --------
    >>> from spdoe.design import fractional_factorial
    >>> float(alias_matrix(fractional_factorial(3, generators=["C = -A:B"])).loc["C", "A:B"])
    -1.0
    """
    table = as_plan(plan)
    names, coded = [str(name) for name in table.columns], table.to_numpy(float)
    fitted, possible = read_model(model, names), read_model(against, names)
    require_estimable(coded, fitted, names)
    omitted = [term for term in possible if term not in fitted]
    return pd.DataFrame(
        alias_weights(coded, fitted, omitted),
        index=["Intercept", *(spell(term, names) for term in fitted)],
        columns=[spell(term, names) for term in omitted],
    )


def alias_weights(coded: np.ndarray, fitted: Sequence[Term], omitted: Sequence[Term]) -> np.ndarray:
    """Return the alias matrix, with the intercept's row first and rounding noise removed."""
    weights = np.linalg.pinv(model_matrix(coded, fitted), rtol=1e-9) @ columns(coded, omitted)
    return weights.round(10) + 0.0


def aliases(
    coded: np.ndarray, fitted: Sequence[Term], origins: Sequence[int] = ()
) -> dict[Term, dict[Term, float]]:
    """Return each fitted term's aliases among omitted main effects and two-factor interactions."""
    omitted = [t for t in model_terms("interactions", coded.shape[1], origins) if t not in fitted]
    weights = alias_weights(coded, fitted, omitted)[1:]
    return {
        term: {omitted[j]: float(row[j]) for j in np.flatnonzero(row)}
        for term, row in zip(fitted, weights, strict=True)
    }


def separable(coded: np.ndarray, terms: Sequence[Term]) -> list[Term]:
    """Return the terms that are linearly independent of the intercept and the earlier terms."""
    return [term for term, _ in new_directions(coded, iter(terms))]


def require_estimable(coded: np.ndarray, terms: Sequence[Term], names: Sequence[str]) -> None:
    """Refuse a model whose terms the plan cannot all estimate, naming the first that fails."""
    kept = separable(coded, terms)
    if len(kept) == len(terms):
        return
    lost = next(term for i, term in enumerate(terms) if term not in kept or term in terms[:i])
    weights = alias_weights(coded, kept, [lost])[1:, 0]
    partners = [spell(kept[j], names) for j in np.flatnonzero(weights)]
    cause = f"it cannot be told apart from {', '.join(partners[:6]) or 'the intercept'}"
    if is_square(lost):
        remedy = "A square needs three or more levels: use a central-composite plan"
    else:
        remedy = "Use a fold-over, a fraction of higher resolution or a full factorial"
    raise InputError(
        f"the plan's {len(coded)} runs cannot estimate {spell(lost, names)}: {cause}. "
        f"{remedy}, or fit fewer terms."
    )


def named_model(
    coded: np.ndarray, model: str, names: Sequence[str], origins: Sequence[int] = ()
) -> list[Term]:
    """Return the terms of a named model that this plan supports.

    An interaction is left out if it is a complete alias of an earlier term. Only factors run at
    three or more levels get a square. Raise `InputError` if an ``interactions`` model is left with
    no interaction, a ``quadratic`` one with no square, or the remaining terms cannot be estimated
    together.
    """
    wanted = model_terms(model, len(names), origins)
    seen, terms = set(), []
    for term in wanted:
        column = columns(coded, [term])[:, 0]
        leading = column[np.argmax(column != 0)]
        pattern = ((column * np.sign(leading)).round(9) + 0.0).tobytes()
        if is_square(term):
            keep = len(np.unique(coded[:, term[0]])) > 2
        else:
            keep = len(term) == 1 or pattern not in seen
        seen.add(pattern)
        if keep:
            terms.append(term)
    kinds = {(len(term), is_square(term)) for term in terms}
    complete = all((len(term), is_square(term)) in kinds for term in wanted)
    if not complete and model == "quadratic" and (2, True) not in kinds:
        terms.append((0, 0))
    require_estimable(coded, terms if complete or model == "quadratic" else wanted, names)
    return terms


def settling_fold(coded: np.ndarray, pairs: Sequence[tuple[Term, Term]]) -> list[int] | None:
    """Return the factors to mirror so that each pair of terms becomes orthogonal.

    All factors together are tried first, then each alone. The fold-over returned separates the
    first pair and as many others as possible. Return None if none separates the first pair.
    """
    k = coded.shape[1]
    first, second = (columns(coded, terms) for terms in zip(*pairs, strict=True))
    overlap = (first * second).sum(axis=0)

    def parted(mirrored: list[int]) -> tuple[bool, int]:
        flips = np.array([sum(i in mirrored for i in a + b) % 2 for a, b in pairs], dtype=bool)
        apart = flips | np.isclose(overlap, 0)
        return bool(apart[0]), int(apart.sum())

    best = max([list(range(k)), *([i] for i in range(k))], key=parted)
    return best if parted(best)[0] else None
