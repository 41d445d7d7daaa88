"""How each kind of fault is fitted to a batch.

A fit looks at one column's values alone, and proposes the levels that could have turned those of
the reference into those of the batch. `diagnose` then replays each guess to judge it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spdoe.evaluation.faults.traits import Traits

#: An excess of one value counts from this many standard errors on. So many values are followed up.
_CLEAR_EXCESS, _MOST_VALUES = 3.5, 3
#: The number of points at which two distribution functions are compared.
_POINTS = 100
#: Distribution functions whose scaled squared distance is below this do not differ.
_ALIKE = 0.6
#: The standard error of a level that is read from two medians, as a share of that level.
_ROUGH = 0.1
#: A swap is proposed only if it leaves less than this share of that distance.
_LEFT_BY_A_SWAP = 0.25


@dataclass(frozen=True)
class Guess:
    #: The level at which the fault is applied to the rows that it hits.
    level: Any = 1.0
    #: A level about one standard error away, if the level is estimated.
    doubt: float | None = None
    #: The value of a stuck column or the values of a distorted one, and the other column of a swap.
    value: Any = None
    other: int | None = None
    #: Whether it rests on values that no change of population would bring about.
    evident: bool = False
    #: Whether it is a rarer incident than others that look like it.
    rare: bool = False

    @property
    def is_rough(self) -> bool:
        return self.doubt is not None and not np.isclose(self.doubt, self.level)

    @property
    def handicap(self) -> float:
        """The deviance by which it must beat a simpler guess."""
        return 0 if self.evident else 5 * (1 + (self.doubt is not None) + 2 * self.rare)


@dataclass(frozen=True, eq=False)
class Evidence:
    """One predictor's numbers or codes in the reference and in a batch."""

    traits: Traits
    before: np.ndarray
    after: np.ndarray
    #: The texts of the codes: those of the reference, and then the new ones.
    categories: tuple[str, ...] = ()
    #: The evidence of each predictor that this one could change places with.
    partners: Callable[[], Sequence[tuple[int, "Evidence"]]] = list

    @cached_property
    def known(self) -> tuple[np.ndarray, np.ndarray]:
        """The finite values of each side, sorted."""
        before, after = (np.sort(x[np.isfinite(x)]) for x in (self.before, self.after))
        return before, after

    @cached_property
    def gaps(self) -> tuple[float, float]:
        return float(np.isnan(self.before).mean()), float(np.isnan(self.after).mean())

    @cached_property
    def excess(self) -> list[float]:
        """The values that are clearly commoner in the batch, the clearest first."""
        (before, after), n, m = self.known, len(self.before), len(self.after)
        values, now = np.unique(after, return_counts=True)
        then = np.searchsorted(before, values, "right") - np.searchsorted(before, values)
        pooled = (now + then) / (n + m)
        z = (now / m - then / n) / np.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m) + 1e-12)
        best = np.argsort(-z)[:_MOST_VALUES]
        return values[best[(z[best] > _CLEAR_EXCESS) & (now[best] > 4)]].tolist()

    @cached_property
    def new_texts(self) -> pd.Series:
        """The number of the batch's rows with each category that the reference lacks."""
        new = self.known[1][~np.isin(self.known[1], self.known[0])].astype(int)
        counts = pd.Series(new).value_counts()
        return counts.set_axis(pd.Index([self.categories[code] for code in counts.index], object))

    @cached_property
    def spellings(self) -> set[str]:
        """The reference's categories, without their letter case and surrounding spaces."""
        return {plain(self.categories[int(code)]) for code in np.unique(self.known[0])}

    def held(self, value: float) -> Any:
        """Return a number or a code as a fault's level gives it."""
        if self.traits.coded:
            return self.categories[int(value)]
        return int(value) if value.is_integer() and abs(value) < 1e15 else value

    def is_ordinary(self, value: float) -> bool:
        """Tell whether the reference has a category, or values on both sides of a number."""
        before = self.known[0]
        if self.traits.coded:
            return value in before
        return len(before) > 0 and before[0] <= value <= before[-1] and (value != 0 or 0 in before)

    @cached_property
    def points(self) -> np.ndarray:
        """Points between the values of both sides, spread evenly over their rows."""
        both = np.unique(np.concatenate(self.known))
        at = np.concatenate([x[:: -(-2 * len(x) // _POINTS)] for x in self.known])
        at = np.searchsorted(both, at).clip(max=len(both) - 2)
        return (both[at] + both[at + 1]) / 2

    def below(self, points: np.ndarray, side: int = 0) -> np.ndarray:
        """Return the distribution function of the reference, or with ``side`` 1 of the batch."""
        return np.searchsorted(self.known[side], points, "right") / len(self.known[side])

    def distances(self, faulty: np.ndarray) -> np.ndarray:
        """Return how far the batch is from the best mixture of the reference and a faulty one.

        Each row of ``faulty`` is a distribution function at the `points`. The distances are scaled
        like Cramér and von Mises' statistic, which chance keeps near 1/6.
        """
        start, (n, m) = self.below(self.points), map(len, self.known)
        gap, moves = self.below(self.points, 1) - start, faulty - start
        shares = (moves @ gap / np.square(moves).sum(axis=-1).clip(1e-12)).clip(0, 1)
        return np.square(gap - shares[..., None] * moves).mean(axis=-1) * n * m / (n + m)

    @cached_property
    def beyond(self) -> tuple[np.ndarray, np.ndarray]:
        """The batch's values that are below the reference's range, and those above it."""
        before, after = self.known
        return after[after < before[0]], after[after > before[-1]]

    @cached_property
    def has_moved(self) -> bool:
        """Whether the column holds numbers whose distribution has changed."""
        if self.traits.coded or min(map(len, self.known)) < 20 or np.ptp(self.known[0]) == 0:
            return False
        expected = 2 * len(self.known[1]) / len(self.known[0])
        distance = float(self.distances(self.below(self.points)))
        return sum(map(len, self.beyond)) > 8 + 5 * expected or distance > _ALIKE


def plain(text: str) -> str:
    return text.strip().casefold()


def always(evidence: Evidence) -> Iterator[Guess]:
    """Fit a kind that has no level but its share, and need not change the distribution."""
    if evidence.traits.sort not in ("date", "id"):
        yield Guess()


def blank(evidence: Evidence) -> Iterator[Guess]:
    if evidence.gaps[1] > evidence.gaps[0]:
        yield Guess(evident=True)


def fill(evidence: Evidence) -> Iterator[Guess]:
    for value in evidence.excess if evidence.gaps[1] < evidence.gaps[0] else ():
        yield Guess(evidence.held(value), evident=not evidence.is_ordinary(value))


def sentinel(evidence: Evidence) -> Iterator[Guess]:
    for value in () if evidence.traits.coded else evidence.excess:
        if value == 0 or not evidence.is_ordinary(value):
            # Rescaled whole numbers are new values too, but none of them stands alone.
            alone = len(evidence.excess) == 1 or not evidence.traits.possible.whole
            yield Guess(evidence.held(value), evident=alone and not evidence.is_ordinary(value))


def stuck(evidence: Evidence) -> Iterator[Guess]:
    for value in evidence.excess if evidence.traits.sort != "date" else ():
        if evidence.is_ordinary(value) and (value != 0 or evidence.traits.coded):
            yield Guess(value=evidence.held(value))


def respell(evidence: Evidence) -> Iterator[Guess]:
    if (new := evidence.new_texts).empty:
        return
    if texts := [text for text in new.index if plain(text) in evidence.spellings]:
        way = "upper" if texts[0].isupper() else "lower" if texts[0].islower() else "case"
        yield Guess("space" if texts[0] != texts[0].strip() else way, evident=True)


def new_category(evidence: Evidence) -> Iterator[Guess]:
    if evidence.traits.sort == "text" and len(evidence.new_texts):
        yield Guess(evident=True)


def swap_columns(evidence: Evidence) -> Iterator[Guess]:
    """Propose the column whose values have best taken the place of this one's."""
    found = {}
    if evidence.has_moved:
        start = evidence.distances(evidence.below(evidence.points))
        for j, other in (pair for pair in evidence.partners() if pair[1].has_moved):
            found[j] = float(
                _LEFT_BY_A_SWAP * start - evidence.distances(other.below(evidence.points))
            )
    elif evidence.traits.sort == "text" and len(new := evidence.new_texts):
        for j, other in evidence.partners():
            found[j] = float(new[[plain(text) in other.spellings for text in new.index]].sum())
    if max(found.values(), default=0) > 0:
        yield Guess(other=max(found, key=found.__getitem__))


def outliers(evidence: Evidence) -> Iterator[Guess]:
    if evidence.has_moved:
        yield Guess()


def scale(evidence: Evidence) -> Iterator[Guess]:
    if evidence.traits.ends[0] < 0 < evidence.traits.ends[1]:
        yield Guess(-1.0, rare=True)  # a symmetric distribution would not show it
    for sign in (1, -1) if evidence.has_moved else ():

        def faulty(logs: np.ndarray, sign: int = sign) -> np.ndarray:
            below = evidence.below(evidence.points / (sign * np.exp(logs)[:, None]))
            return below if sign > 0 else 1 - below

        def between(then: np.ndarray, now: np.ndarray, sign: int = sign) -> np.ndarray:
            with np.errstate(all="ignore"):
                return np.log(sign * now / then)

        if sign > 0 or (evidence.known[1] < 0).mean() != (evidence.known[0] < 0).mean():
            for best, doubt, play in _search(evidence, faulty, between, np.linspace(-14, 14, 281)):
                level = _rounded(sign * np.exp(best), np.exp(best) * play)
                yield Guess(level, float(level * np.exp(doubt)))


def shift(evidence: Evidence) -> Iterator[Guess]:
    if evidence.has_moved:
        spread = evidence.known[0].std(ddof=1)

        def faulty(steps: np.ndarray) -> np.ndarray:
            return evidence.below(evidence.points - spread * np.sinh(steps)[:, None])

        def between(then: np.ndarray, now: np.ndarray) -> np.ndarray:
            return np.arcsinh((now - then) / spread)

        for best, doubt, play in _search(evidence, faulty, between, np.linspace(-9, 9, 181)):
            step, far, near = spread * np.sinh([best, best + doubt, best + play])
            yield Guess(float(_rounded(step, near - step) / spread), float(far / spread))


def shift_dates(evidence: Evidence) -> Iterator[Guess]:
    """Propose the shift that best matches the hours of the day, which are the values here."""
    if all(map(len, evidence.known)):
        before, after = (np.bincount(x.astype(int), minlength=24) / len(x) for x in evidence.known)
        hours = min(
            range(-11, 13), key=lambda h: -np.roll(before, h) @ (after - before) if h else 0
        )
        yield from [Guess(float(hours))] if hours else ()


def noise(evidence: Evidence) -> Iterator[Guess]:
    """Propose sizes of noise. Slight noise hardly shows in the distribution, and only in ties."""
    if all(len(side) > 20 for side in evidence.known) and (spread := evidence.known[0].std()):
        added = np.sqrt(max(evidence.known[1].var() / spread**2 - 1, 0))
        # The variance tells only the share times the squared size.
        for share in (1, 0.5, 0.2) if added > 0.2 else ():
            level = float(f"{added / np.sqrt(share):.2g}")
            yield Guess(level, 1.1 * level, rare=True)


def distort(evidence: Evidence) -> Iterator[Guess]:
    """Propose that some or all values became the batch's: in order, in reverse or at random."""
    if evidence.has_moved and evidence.traits.sort in ("number", "flag"):
        after, outside = evidence.known[1], np.concatenate(evidence.beyond)
        partly = 0.02 < len(outside) / len(after) < 0.9
        for values in (after, outside) if partly else (after,):
            yield from (Guess(value=values), Guess(value=values[::-1]))
        if partly:
            yield Guess(value=np.random.default_rng(0).permutation(outside))


def _search(
    evidence: Evidence,
    faulty: Callable[[np.ndarray], np.ndarray],
    between: Callable[[np.ndarray, np.ndarray], np.ndarray],
    grid: np.ndarray,
) -> Iterator[tuple[float, float, float]]:
    """Yield the parameter that fits best, about its standard error, and how far it may be rounded.

    ``between`` gives the parameter that turns one value into another. A real change of population
    can mislead the fit, so the parameter that gives the values beyond the range is yielded too.
    """
    before, after = evidence.known
    # The grid could step over the narrow minimum of a column that varies little.
    middles = [np.median(x) for x in (after, *evidence.beyond) if len(x) > len(after) / 50]
    starts = between(np.median(before), np.array(middles))
    step, best, doubt, grid = grid[1] - grid[0], 0.0, 0.0, np.r_[grid, starts[np.isfinite(starts)]]
    for _ in range(3):
        distances = evidence.distances(faulty(grid))
        best, least = float(grid[distances.argmin()]), distances.min()
        near = grid[(distances < least + _ALIKE / 4) & (abs(grid - best) <= 20 * step)]
        doubt = max(doubt, float(np.ptp(near)) / 2)
        grid, step = best + np.linspace(-step, step, 41), step / 20
    doubt = play = max(doubt, 20 * step)
    # Where values recur, a new one is the exact image of a common old one.
    old = _commonest(before)[:, None]
    exact = between(old, np.setdiff1d(evidence.excess, before)).ravel()
    if len(exact := exact[np.isfinite(exact)]):
        distances = evidence.distances(faulty(exact))
        if (alike := distances < least + _ALIKE / 4).any():
            # The true parameter links many old and new values, and one that fits by chance few.
            pairs = between(old, _commonest(after[~np.isin(after, before)])).ravel()
            links = np.array([np.sum(abs(pairs - x) < 1e-7) for x in exact[alike]])
            alike[alike] = links >= links.max() * 0.75
            best, play = float(exact[alike][distances[alike].argmin()]), 1e-9
            doubt = max(float(np.ptp(exact[alike])) / 2, play)
    yield best, doubt, play
    for start in starts[1:][np.isfinite(starts[1:])].tolist():
        if abs(start - best) > _ROUGH:
            yield start, _ROUGH, _ROUGH


def _commonest(values: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[np.argsort(-counts)[:_POINTS]]


def _rounded(value: float, doubt: float) -> float:
    """Return the roundest number, or reciprocal of one, well within an estimate's ``doubt``."""
    for digits in range(1, 10) if value else ():
        direct, inverse = (float(f"{x:.{digits}g}") for x in (value, 1 / value))
        for near in (direct, 1 / inverse) if abs(value) < 1 else (direct,):
            if abs(near - value) <= doubt / 2:
                return near
    return float(value)
