"""Find by bisection the level of a fault at which a measure has lost a given amount.

Nothing is assumed about the shape of the loss curve. The interval for the breaking point starts at
the last measured level before the loss's upper confidence bound reaches the limit, and ends at the
first level where the lower bound does. If the loss grows with the level, this interval misses the
true point only if the confidence interval of the loss misses at that point.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from operator import attrgetter

import numpy as np

from spdoe.analysis.inference import LEVEL, Estimate
from spdoe.analysis.rates import Bounded

#: The levels measured first, as fractions of the distance from the start to the end.
_FIRST_FRACTIONS = (0.1, 0.25, 0.5, 0.75, 1.0)
MOST_ROUNDS = 9
#: Bisection stops once a gap is within this fraction of the interval's width, or this fraction of
#: the distance from the start.
_WIDTH_TOLERANCE, _DISTANCE_TOLERANCE = 0.15, 0.02
#: A recovery by less than this share of the limit does not count against a monotone curve.
_IGNORED_RECOVERY = 0.1

REACHED, MAY_BE_REACHED, NOT_REACHED = "reached", "may be reached", "not reached"


@dataclass(frozen=True)
class Span:
    """The levels from a harmless ``start`` to an ``end``, which may be the lower of the two."""

    start: float
    end: float
    log: bool = False
    integer: bool = False

    def share(self, level: float) -> float:
        """Return a level's position in the span, from 0 at the start to 1 at the end."""
        start, end, at = (np.log if self.log else np.array)([self.start, self.end, level])
        return float((at - start) / (end - start))

    def level(self, share: float) -> float:
        if share == 1:
            return self.end
        start, end = self.start, self.end
        exact = start * (end / start) ** share if self.log else start + share * (end - start)
        if self.integer:
            return round(exact)
        # Round the level to three significant digits, or round its distance from the start if that
        # distance is smaller than the level.
        origin = start if abs(exact - start) < abs(exact) else 0
        return float(f"{origin + float(f'{exact - origin:.3g}'):.12g}")

    def first_levels(self, given: Iterable[float] = ()) -> list[float]:
        levels = {*given, *map(self.level, _FIRST_FRACTIONS)} - {self.start}
        return sorted((x for x in levels if 0 < self.share(x) <= 1), key=self.share)


@dataclass(frozen=True)
class Curve:
    span: Span
    limit: float
    #: The measured levels, from the start on, and the loss at each.
    levels: tuple[float, ...]
    losses: tuple[Estimate, ...]
    #: False if some level does significantly less harm than a milder one.
    monotone: bool
    #: The levels at which the measure could not be computed.
    lacking: tuple[float, ...]
    #: The breaking point and its interval, if the whole curve is known and so gives them exactly.
    located: Bounded | None = None

    @classmethod
    def of(
        cls,
        span: Span,
        limit: float,
        tried: Iterable[float],
        loss: Callable[[float, float], Estimate | None],
    ) -> "Curve":
        """Build the curve from ``loss(a, b)``, which estimates the loss from level a to level b."""
        tried = sorted({x for x in tried if 0 < span.share(x) <= 1}, key=span.share)
        known: Mapping[float, Estimate] = {span.start: Estimate(0.0, 0.0, np.inf)} | {
            level: lost for level in tried if (lost := loss(span.start, level))
        }
        pairs = list(combinations(known, 2))
        recoveries = (
            loss(a, b)
            for a, b in pairs
            if known[a].value - known[b].value > _IGNORED_RECOVERY * limit
        )
        monotone = not any(r and r.p < LEVEL / len(pairs) for r in recoveries)
        lacking = tuple(level for level in tried if level not in known)
        return cls(span, limit, tuple(known), tuple(known.values()), monotone, lacking)

    def _crossing(self, end: str) -> int | None:
        """Return the first position where the loss's "low", "value" or "high" reaches the limit."""
        ends = map(attrgetter(end), self.losses)
        return next((i for i, value in enumerate(ends) if value >= self.limit), None)

    @property
    def status(self) -> str:
        if not np.isnan(self.point):
            return REACHED
        if self.located:
            return NOT_REACHED if np.isnan(self.located.low) else MAY_BE_REACHED
        unsure = len(self.levels) == 1 or any(not e.high < self.limit for e in self.losses)
        return MAY_BE_REACHED if unsure or self.lacking else NOT_REACHED

    @property
    def point(self) -> float:
        """The first level at which the limit is reached, or NaN."""
        if self.located:
            return self.located.value
        if not (i := self._crossing("value")):
            return np.nan
        (a, b), (before, after) = self.levels[i - 1 : i + 1], self.losses[i - 1 : i + 1]
        if self.span.integer and abs(b - a) == 1:
            return b
        part = (self.limit - before.value) / (after.value - before.value)
        level = self.span.level((1 - part) * self.span.share(a) + part * self.span.share(b))
        return float(np.clip(level, min(a, b), max(a, b)))

    @property
    def ends(self) -> tuple[float, float]:
        """The milder and the stronger end of the interval. An end beyond the span is NaN."""
        if self.located:
            return self.located.low, self.located.high
        near, far = self._crossing("high"), self._crossing("low")
        return self.levels[near - 1] if near else np.nan, self.levels[far] if far else np.nan

    def next_levels(self) -> list[float]:
        """Return the midpoints of the gaps that are too wide to locate the point or an end."""
        shares = list(map(self.span.share, self.levels))
        near, middle, far = map(self._crossing, ("high", "value", "low"))
        if not middle:
            return []
        width = shares[far or -1] - shares[(near or middle) - 1]
        wanted = {
            self.span.level((shares[i - 1] + shares[i]) / 2)
            for i in filter(None, (near, middle, far))
            if shares[i] - shares[i - 1]
            > max(_WIDTH_TOLERANCE * width, _DISTANCE_TOLERANCE * shares[i])
        }
        return sorted(wanted - {*self.levels, *self.lacking}, key=self.span.share)
