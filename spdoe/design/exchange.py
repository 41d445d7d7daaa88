"""Find D- and I-optimal plans, and assign a plan's runs to blocks, by exchanging runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from math import prod
from operator import xor

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import orth
from threadpoolctl import threadpool_limits

from spdoe.design.coding import Coding
from spdoe.design.factors import Factor
from spdoe.design.plans import Factors, as_plan, factor_names
from spdoe.design.terms import Term, read_model
from spdoe.errors import InputError, unknown

CRITERIA = ("D", "I")
MOST_RUNS, MOST_COEFFICIENTS = 1000, 150
#: By default a plan has this many more runs than the model has coefficients.
SPARE_RUNS = 4
#: On a grid up to this size a run may move anywhere; on a larger one, along one factor.
_SMALL_GRID = 250
#: A ridge that keeps the information matrix invertible while a run is removed.
_RIDGE = 1e-4
#: The number of random points used to integrate over a region that is not a box.
_POINTS = 8192


@dataclass(frozen=True)
class WholePlots:
    count: int
    #: The factors that keep one setting in a whole plot.
    hard: list[int]
    #: The variance between whole plots, divided by that within them.
    ratio: float = 1.0

    def of(self, runs: int) -> np.ndarray:
        """Number each run's whole plot. Their sizes are as equal as they can be."""
        return np.arange(runs) * self.count // runs


def optimal(
    factors: Factors,
    *,
    runs: int | None = None,
    model: str | Sequence[str] = "quadratic",
    criterion: str = "D",
    augment: ArrayLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Return the best D- or I-optimal plan found for a model. Runs may repeat.

    Parameters
    ----------
    factors : int or list of str
        The number of factors, or their names.
    runs : int, optional
        The number of runs. By default, four more than the fewest that can estimate the model.
    model : {"linear", "interactions", "quadratic"} or list of terms
        The model to estimate. Terms are spelled ``A``, ``A:B`` and ``A^2``.
    criterion : {"D", "I"}
        D makes the coefficients most precise, and I the predictions over the box.
    augment : DataFrame or array, optional
        Runs already made, in coded units. The plan adds ``runs`` more to them.
    seed : int
        The seed of the search's random starts.

    Returns
    -------
    DataFrame
        The coded plan, beginning with the runs of ``augment``.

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
    split: WholePlots | None = None,
) -> np.ndarray:
    """Return coded runs. ``made`` holds the model's rows for runs already made.

    With ``split``, the runs are ordered by whole plot, as `WholePlots.of` numbers them.
    """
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
    groups, levels = _choices(coding, terms, 5 if average else 3)
    parts = [_parts(coding, terms, *pair) for pair in zip(groups, levels, strict=True)]
    known, box = made.T @ made + _RIDGE * np.eye(size), moments(coding, terms) if average else None
    rng, starts = np.random.default_rng(seed), np.clip(100_000 // (runs * (size + 25)), 2, 100)
    if split is None:
        search = _Search(parts, known, box)
    else:
        hard = np.array([group[0] in split.hard for group in groups])
        search = _SplitSearch(parts, known, box, split.of(runs), hard, split.ratio)
        starts = max(starts // 3, 2)
    with threadpool_limits(1):
        plans = [search.improved(search.random(runs, rng)) for _ in range(starts)]
    best = min(plans, key=lambda plan: round(search.loss(plan), 9))
    best = best[np.lexsort([*best.T, *([split.of(runs)] if split else [])])]
    coded = np.empty((runs, len(coding.factors)))
    for group, values, column in zip(groups, levels, best.T, strict=True):
        coded[:, group] = values[column]
    return coded


def _choices(
    coding: Coding, terms: Sequence[Term], count: int
) -> tuple[list[list[int]], list[np.ndarray]]:
    """Return the groups of factors that are set together, and each group's possible settings."""
    free = [i for i in range(len(coding.factors)) if i not in coding.tied]
    levels = [_levels(coding.factors[i], (i, i) in terms, count)[:, None] for i in free]
    if coding.space is None:
        return [[i] for i in free], levels
    return [*([i] for i in free), coding.tied], [*levels, coding.space.candidates(5)]


def moments(coding: Coding, terms: Sequence[Term]) -> np.ndarray:
    """Return the mean of x x' over the region, for the model's row x."""
    nodes, weights = np.polynomial.legendre.leggauss(3)
    total = np.ones((1, 1))
    for i, factor in enumerate(coding.factors):
        if i not in coding.tied:
            values = nodes if factor.numeric else factor.codes
            parts = _parts(coding, terms, [i], values[:, None])
            shares = weights / 2 if factor.numeric else np.full(len(parts), 1 / len(parts))
            total = total * (parts.T * shares @ parts)
    if coding.space:
        points = coding.space.region.sample(_POINTS, np.random.default_rng(0))
        parts = _parts(coding, terms, coding.tied, points)
        total = total * (parts.T @ parts / _POINTS)
    return total


def _levels(factor: Factor, curved: bool, count: int) -> np.ndarray:
    if not factor.numeric or len(factor.levels) > 2 or not curved:
        return factor.codes
    return np.unique([factor.reachable(x) for x in np.linspace(-1, 1, count)])


def _parts(
    coding: Coding, terms: Sequence[Term], group: list[int], values: np.ndarray
) -> np.ndarray:
    """Return a group's contribution to each model column. Their product over groups is a row."""
    coded = np.zeros((len(values), len(coding.factors)))
    coded[:, group] = values
    wide, span = coding.expand(coded), {c for i in group for c in coding.spans[i]}
    in_group = [[c for c in term if c in span] for term in [(), *coding.split(terms)]]
    return np.column_stack([wide[:, columns].prod(axis=1) for columns in in_group])


class _Search:
    """An exchange search. A plan is an array of indices into each group's possible settings."""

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
        return self._loss(self.information(self.rows(plan)))

    def information(self, rows: np.ndarray) -> np.ndarray:
        return self.known + rows.T @ rows

    def _loss(self, information: np.ndarray) -> float:
        if self.box is None:
            return -float(np.linalg.slogdet(information)[1])
        return float(np.log(np.trace(np.linalg.solve(information, self.box))))

    def improved(self, plan: np.ndarray) -> np.ndarray:
        """Replace each run by its best candidate, until a whole pass brings no improvement."""
        before = np.inf
        while (loss := self.loss(plan)) < before - 1e-7:
            before = loss
            self._round(plan)
        return plan

    def _round(self, plan: np.ndarray) -> None:
        rows = self.rows(plan)
        inverse = np.linalg.inv(self.information(rows))
        for i in range(len(plan)):
            removed = self._update_vectors(rows[i], rows, i)
            pull = inverse @ removed
            inverse += np.outer(pull, pull) / (1 - removed @ pull)
            points, candidates = self.grid or self._around(plan[i])
            updates = self._update_vectors(candidates, rows, i)
            pulls = updates @ inverse
            gain = spread = np.einsum("ij,ij->i", pulls, updates)
            if self.box is not None:
                gain = np.einsum("ij,ij->i", pulls @ self.box, pulls) / (1 + spread)
            best = int((gain >= gain.max() - 1e-10 * abs(gain.max())).argmax())
            plan[i], rows[i] = points[best], candidates[best]
            inverse -= np.outer(pulls[best], pulls[best]) / (1 + spread[best])

    def _update_vectors(self, candidates: np.ndarray, rows: np.ndarray, i: int) -> np.ndarray:
        """Return the vector whose outer product each candidate run i adds to the information."""
        return candidates

    def _around(self, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = np.tile(run, (len(self.moves), 1))
        points[np.arange(len(points)), self.moves[:, 0]] = self.moves[:, 1]
        return points, self.rows(points)


class _SplitSearch(_Search):
    """The runs of a whole plot share an error, and the settings of the ``hard`` groups."""

    def __init__(
        self,
        parts: list[np.ndarray],
        known: np.ndarray,
        box: np.ndarray | None,
        plots: np.ndarray,
        hard: np.ndarray,
        ratio: float,
    ) -> None:
        super().__init__(parts, known, box)
        self.plots, self.hard, self.ratio = plots, hard, ratio
        self.moves, self.grid = self.moves[~hard[self.moves[:, 0]]], None
        self.members = [np.flatnonzero(plots == plot) for plot in range(plots.max() + 1)]

    def random(self, runs: int, rng: np.random.Generator) -> np.ndarray:
        plan = super().random(runs, rng)
        return np.where(self.hard, plan[self.plots], plan)

    def information(self, rows: np.ndarray) -> np.ndarray:
        return sum((self._plot_information(rows[runs]) for runs in self.members), self.known)

    def _plot_information(self, rows: np.ndarray) -> np.ndarray:
        total = rows.sum(axis=0)
        return rows.T @ rows - np.outer(total, total) * self.ratio / (1 + len(rows) * self.ratio)

    def _update_vectors(self, candidates: np.ndarray, rows: np.ndarray, i: int) -> np.ndarray:
        runs = self.members[self.plots[i]]
        share = self.ratio / (1 + (len(runs) - 1) * self.ratio)
        return (candidates - share * (rows[runs].sum(axis=0) - rows[i])) / np.sqrt(1 + share)

    def _round(self, plan: np.ndarray) -> None:
        information = self.information(self.rows(plan))
        for runs, group in product(self.members, np.flatnonzero(self.hard)):
            rest, tried = information - self._plot_information(self.rows(plan[runs])), []
            for level in range(self.counts[group]):
                plan[runs, group] = level
                tried.append(
                    round(self._loss(rest + self._plot_information(self.rows(plan[runs]))), 9)
                )
            plan[runs, group] = np.argmin(tried)
            information = rest + self._plot_information(self.rows(plan[runs]))
        super()._round(plan)


_MOST_SWAPPED, _BEAM = 1000, 40


def deal(coding: Coding, coded: np.ndarray, terms: Sequence[Term], blocks: int) -> np.ndarray:
    """Return each run's block, from 0. Centre runs go to the blocks in turn."""
    if blocks == 1:
        return np.zeros(len(coded), dtype=int)
    numeric = [factor.numeric for factor in coding.factors]
    meant = coding.nominal(coded)
    centre = ~meant[:, numeric].any(axis=1) & any(numeric)
    if 2 * blocks > len(coded) or blocks > np.sum(~centre):
        raise InputError(
            f"{len(coded)} runs are too few for {blocks} blocks. Use fewer blocks, or replicates."
        )
    dealt = np.empty(len(coded), dtype=int)
    regular = _by_contrasts(meant[~centre], terms, blocks)
    if regular is None:
        return _by_swaps(coding, coded, terms, blocks)
    dealt[~centre], dealt[centre] = regular, np.arange(centre.sum()) % blocks
    return dealt


def _by_contrasts(coded: np.ndarray, terms: Sequence[Term], blocks: int) -> np.ndarray | None:
    """Block a regular two-level plan by confounding its highest-order interactions.

    Return None if the plan is not regular, the number of blocks is not a power of 2, or a main
    effect would be confounded.
    """
    regular = _as_masks(coded)
    if regular is None or blocks & (blocks - 1) or blocks >= len(coded):
        return None
    cells, masks = regular
    every = np.arange(len(coded))
    ways = np.zeros((7, len(coded)))  # how many terms of each order share a contrast
    ways[0, 0] = 1
    for mask in masks:
        ways[1:] += ways[:-1, every ^ mask].copy()
    cost = 30.0 ** np.arange(5, -1, -1) @ ways[1:]
    cost[[reduce(xor, (masks[i] for i in term)) for term in terms]] += 1e10
    cost[[0, *masks]] = np.inf

    beam: list[tuple[float, list[int], np.ndarray]] = [(0.0, [], np.zeros(1, dtype=int))]
    for _ in range(blocks.bit_length() - 1):
        grown = {}
        for spent, words, span in beam:
            added = cost[every ^ span[:, None]].sum(axis=0)
            for word in np.argsort(added, kind="stable")[:_BEAM].tolist():
                wider = np.sort(np.r_[span, span ^ word])
                grown[wider.tobytes()] = spent + added[word], [*words, word], wider
        beam = sorted(grown.values(), key=lambda state: state[0])[:_BEAM]
    if not np.isfinite(beam[0][0]):
        return None
    signs = [np.bitwise_count(cells & word).astype(int) % 2 for word in beam[0][1]]
    return np.sum([sign << bit for bit, sign in enumerate(signs)], axis=0)


def _as_masks(coded: np.ndarray) -> tuple[np.ndarray, list[int]] | None:
    """Return each run's number and each column's bit mask in terms of the base factors.

    Return None if the plan is not a regular two-level plan.
    """
    if (np.abs(coded) != 1).any():
        return None
    flips, cells, base = (coded != coded[0]).astype(int), np.zeros(len(coded), dtype=int), 0
    for column in flips.T:
        if len(np.unique(cells | column << base)) == 2 << base:
            cells, base = cells | column << base, base + 1
    if len(coded) != 1 << base:
        return None
    alone = np.argsort(cells)[1 << np.arange(base)]
    masks = (1 << np.arange(base)) @ flips[alone]
    if not np.array_equal(np.bitwise_count(cells[:, None] & masks) % 2, flips):
        return None
    return cells, masks.tolist()


def _by_swaps(coding: Coding, coded: np.ndarray, terms: Sequence[Term], blocks: int) -> np.ndarray:
    """Swap runs between blocks until the model's columns are as balanced as swaps can make them."""
    if len(coded) > _MOST_SWAPPED:
        raise InputError(
            f"a plan of this kind is put into blocks up to a limit of {_MOST_SWAPPED:,} runs. "
            "Use whole replicates as blocks."
        )
    similarity = np.zeros((len(coded), len(coded)))
    for weight, balanced_terms in ((1, terms), (4, coding.named("linear"))):
        columns = coding.matrix(coded, balanced_terms)[:, 1:]
        basis = orth(columns - columns.mean(axis=0))
        similarity += weight * basis @ basis.T
    distances = np.diag(similarity)[:, None] + np.diag(similarity) - 2 * similarity
    rng, best = np.random.default_rng(0), (np.inf, np.empty(0, dtype=int))
    for _ in range(int(np.clip(400_000 // len(coded) ** 2, 1, 200))):
        dealt = rng.permutation(np.arange(len(coded)) % blocks)
        while True:
            block_sums = similarity @ np.eye(blocks)[dealt]
            moved = block_sums[:, dealt] - block_sums[np.arange(len(coded)), dealt][:, None]
            change = np.where(dealt[:, None] == dealt, 0, moved + moved.T + distances).round(10)
            i, j = np.unravel_index(change.argmin(), change.shape)
            if change[i, j] >= 0:
                break
            dealt[[i, j]] = dealt[[j, i]]
        loss = round(float(block_sums[np.arange(len(coded)), dealt].sum()), 9)
        best = min(best, (loss, dealt), key=lambda pair: pair[0])
        if loss <= 0:
            break
    first_seen = np.unique(best[1], return_index=True)[1]
    return np.argsort(np.argsort(first_seen))[best[1]]
