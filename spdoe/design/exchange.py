"""D- and I-optimal plans, by exchanging one run at a time."""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from spdoe.design.coding import Coding
from spdoe.design.factors import Factor
from spdoe.design.plans import Factors, as_plan, factor_names
from spdoe.design.terms import Term, read_model
from spdoe.errors import InputError, unknown

CRITERIA = ("D", "I")
MOST_RUNS, MOST_COEFFICIENTS = 1000, 150
#: Runs beyond the coefficients, unless a number is given.
SPARE_RUNS = 4
#: On a grid up to this size a run may move anywhere; on a larger one, along one factor.
_SMALL_GRID = 250
#: It keeps the information invertible while a run is taken out.
_RIDGE = 1e-4


def optimal(
    factors: Factors,
    *,
    runs: int | None = None,
    model: str | Sequence[str] = "quadratic",
    criterion: str = "D",
    augment: ArrayLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Return the best plan found for a model. Runs may repeat.

    Parameters
    ----------
    factors : int or list of names
    runs : int, optional
        By default four more than the model has coefficients.
    model : {"linear", "interactions", "quadratic"} or list of terms
    criterion : {"D", "I"}
        D makes the coefficients most precise, and I the predictions over the box.
    augment : DataFrame or array, optional
        Runs already made, in coded units. The result is those and then ``runs`` more.
    seed : int

    Examples
    --------
    >>> optimal(1, runs=9)["A"].tolist()
    [-1.0, -1.0, -1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0]
    """
    names = factor_names(factors)
    coding = Coding(tuple(Factor(name, (-1, 1)) for name in names))
    terms = list(dict.fromkeys(read_model(model, names)))
    made = np.empty((0, len(names))) if augment is None else as_plan(augment).to_numpy(float)
    if made.shape[1] != len(names):
        raise InputError(f"the runs to augment need a column for each of {len(names)} factors.")
    added = optimal_runs(coding, terms, runs, criterion, seed, coding.matrix(made, terms))
    return as_plan(np.vstack([made, added]), names)


def optimal_runs(
    coding: Coding,
    terms: Sequence[Term],
    runs: int | None,
    criterion: str,
    seed: int,
    made: np.ndarray | None = None,
) -> np.ndarray:
    """Return coded runs. ``made`` holds the model's rows for runs already made."""
    if criterion.upper() not in CRITERIA:
        raise InputError(unknown("criterion", criterion, CRITERIA))
    size = coding.size(terms)
    if size > MOST_COEFFICIENTS or (runs or 0) > MOST_RUNS:
        raise InputError(
            f"the limits of an optimal plan are {MOST_RUNS:,} runs and {MOST_COEFFICIENTS} "
            f"coefficients; the model has {size:,}. Use fewer, or a standard plan."
        )
    made = np.empty((0, size)) if made is None else made
    fewest = size - (np.linalg.matrix_rank(made, rtol=1e-3) if len(made) else 0)
    runs = fewest + SPARE_RUNS if runs is None else runs
    if runs < max(fewest, 1):
        raise InputError(
            f"{runs} runs cannot estimate the model. The smallest plan that can has "
            f"{max(fewest, 1)}{' more' if len(made) else ''} runs, which leave none for the noise."
        )
    average = criterion.upper() == "I"
    levels = [
        _levels(factor, (i, i) in terms, 5 if average else 3)
        for i, factor in enumerate(coding.factors)
    ]
    search = _Search(
        [_parts(coding, terms, i, values) for i, values in enumerate(levels)],
        made.T @ made + _RIDGE * np.eye(size),
        moments(coding, terms) if average else None,
    )
    rng, starts = np.random.default_rng(seed), np.clip(100_000 // (runs * (size + 25)), 2, 100)
    with threadpool_limits(1):
        found = [search.improved(search.random(runs, rng)) for _ in range(starts)]
    best = min(found, key=lambda plan: round(search.loss(plan), 9))
    best = best[np.lexsort(best.T)]
    return np.column_stack([values[column] for values, column in zip(levels, best.T, strict=True)])


def moments(coding: Coding, terms: Sequence[Term]) -> np.ndarray:
    """Return the mean of x x' over the box, for the model's row x."""
    nodes, weights = np.polynomial.legendre.leggauss(3)
    total = np.ones((1, 1))
    for i, factor in enumerate(coding.factors):
        parts = _parts(coding, terms, i, nodes if factor.numeric else factor.codes)
        shares = weights / 2 if factor.numeric else np.full(len(parts), 1 / len(parts))
        total = total * (parts.T * shares @ parts)
    return total


def _levels(factor: Factor, curved: bool, count: int) -> np.ndarray:
    if not factor.numeric or len(factor.levels) > 2 or not curved:
        return factor.codes
    return np.unique([factor.reachable(x) for x in np.linspace(-1, 1, count)])


def _parts(coding: Coding, terms: Sequence[Term], i: int, values: np.ndarray) -> np.ndarray:
    """Return factor i's part of each of the model's columns; a row is the product of the parts."""
    coded = np.zeros((len(values), len(coding.factors)))
    coded[:, i] = values
    wide, span = coding.expand(coded), coding.spans[i]
    own = [[c for c in term if c in span] for term in [(), *coding.split(terms)]]
    return np.column_stack([wide[:, columns].prod(axis=1) for columns in own])


class _Search:
    """Plans are rows of positions in each factor's levels."""

    def __init__(self, parts: list[np.ndarray], known: np.ndarray, box: np.ndarray | None) -> None:
        self.parts, self.known, self.box = parts, known, box
        self.counts = [len(part) for part in parts]
        self.moves = np.array([(i, j) for i, n in enumerate(self.counts) for j in range(n)])
        self.grid = None
        if prod(self.counts) <= _SMALL_GRID:
            points = np.array(list(product(*map(range, self.counts))))
            self.grid = points, self.rows(points)

    def rows(self, plan: np.ndarray) -> np.ndarray:
        return prod(part[column] for part, column in zip(self.parts, plan.T, strict=True))  # type: ignore[return-value]

    def random(self, runs: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.counts, size=(runs, len(self.counts)))

    def loss(self, plan: np.ndarray) -> float:
        rows = self.rows(plan)
        information = self.known + rows.T @ rows
        if self.box is None:
            return -float(np.linalg.slogdet(information)[1])
        return float(np.log(np.trace(np.linalg.solve(information, self.box))))

    def improved(self, plan: np.ndarray) -> np.ndarray:
        """Replace each run by the best in its place, until a round gains nothing."""
        rows, before = self.rows(plan), np.inf
        while (loss := self.loss(plan)) < before - 1e-7:
            before, inverse = loss, np.linalg.inv(self.known + rows.T @ rows)
            for i in range(len(plan)):
                pull = inverse @ rows[i]
                inverse += np.outer(pull, pull) / (1 - rows[i] @ pull)
                points, candidates = self.grid or self._around(plan[i])
                pulls = candidates @ inverse
                gain = spread = np.einsum("ij,ij->i", pulls, candidates)
                if self.box is not None:
                    gain = np.einsum("ij,ij->i", pulls @ self.box, pulls) / (1 + spread)
                best = int((gain >= gain.max() * (1 - 1e-10)).argmax())
                plan[i], rows[i] = points[best], candidates[best]
                inverse -= np.outer(pulls[best], pulls[best]) / (1 + spread[best])
        return plan

    def _around(self, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = np.tile(run, (len(self.moves), 1))
        points[np.arange(len(points)), self.moves[:, 0]] = self.moves[:, 1]
        return points, self.rows(points)
