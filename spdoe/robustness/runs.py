"""What `screen` and `stress` both compute from their runs: breaking points and segments.

The two differ in how they get an interval: `screen` from its replicates, and `stress` from the
parts of its test rows. `Runs` hides that difference.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from spdoe.analysis.breaking import REACHED, Curve, Span
from spdoe.analysis.inference import Estimate, holm
from spdoe.evaluation.faults.kinds import Unit
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.scoring import Judging, in_segment

#: Whatever identifies a run to its `Runs`.
Run = Any
#: Each term is a weight, a run and a measure.
Terms = Iterable[tuple[float, Run, str]]
_BREAKING = (
    "classifier", "factor", "measure", "level", "level_low", "level_high", "limit", "status",
    "tested_to", "monotone",
)  # fmt: skip
_SEGMENTS = (
    "classifier", "column", "value", "rows", "factor", "measure", "change", "ci_low", "ci_high",
    "p_adjusted", "change_elsewhere", "clean",
)  # fmt: skip
_NONE = Estimate(np.nan, np.nan, 0)


@dataclass(frozen=True)
class CleanValue:
    """A measure on clean data, with what a later study needs to use it as a baseline."""

    value: float
    se: float
    df: float
    #: The draws from which the estimate is computed. Two values with the same ``layout`` can be
    #: subtracted draw by draw. That is valid for unrelated rows, and far more precise for the same
    #: rows.
    draws: tuple[float, ...]
    layout: str
    #: A fingerprint of the predictions, such as the Brier score. If it is equal in two studies,
    #: their predictions are taken to be identical.
    trace: float

    def since(self, earlier: "CleanValue", estimate: Callable[[np.ndarray], Estimate]) -> Estimate:
        if self.layout == earlier.layout and len(self.draws) == len(earlier.draws):
            return estimate(np.subtract(self.draws, earlier.draws))
        spread = float(np.hypot(self.se, earlier.se))
        return Estimate(self.value - earlier.value, spread, min(self.df, earlier.df))


class Runs(Protocol):
    """One classifier's stored runs.

    ``factor`` is the position of the only factor whose effect a sum of runs measures, if any.
    """

    label: str
    clean: Run
    replicates: int

    def estimate(self, terms: Terms, factor: int | None = None) -> Estimate | None:
        """Estimate a weighted sum of runs, or return None if a fit that it needs is lacking."""

    def value(self, run: Run, measure: str) -> float:
        """Return a measure's mean in one run, or NaN if a fit is lacking."""

    def errors(self, run: Run) -> Mapping[int, str]:
        """Return the error of each finished replicate, which is "" if its fit succeeded."""

    def predict_alike(self, run: Run, other: Run) -> bool:
        """Tell whether the predictions of two runs are identical."""

    def clean_value(self, measure: str) -> CleanValue | None:
        """Return a measure on clean data, as a baseline holds it."""

    def from_draws(self, measure: str, draws: np.ndarray) -> Estimate:
        """Make an estimate from draws like those of `clean_value`."""

    def level(self, run: Run, measure: str) -> Estimate | None:
        return self.estimate([(1, run, measure)])

    def change(
        self, run: Run, measure: str, since: Run = None, factor: int | None = None
    ) -> Estimate | None:
        """Return the change from another run, by default from the clean one."""
        return self.estimate([(1, run, measure), (-1, since or self.clean, measure)], factor)

    def gain(
        self, pairs: Sequence[tuple[Run, Run]], measure: str, factor: int | None = None
    ) -> Estimate | None:
        """Return the mean change from the first run of each pair to the second."""
        terms = [
            (sign / len(pairs), run, measure)
            for pair in pairs
            for sign, run in zip((-1, 1), pair, strict=True)
        ]
        return self.estimate(terms, factor) if terms else None

    def failure(self, run: Run) -> str:
        """Return the error of a run's first failed fit, or "" if none has failed."""
        return next(filter(None, self.errors(run).values()), "")

    def curve(
        self,
        measure: MeasureInfo,
        span: Span,
        limit: float,
        by_level: Mapping[float, Run],
        factor: int | None = None,
    ) -> Curve:
        """Return the loss in a measure at each level of one fault."""

        def loss(first: float, second: float) -> Estimate | None:
            change = self.change(by_level[second], measure.name, by_level[first], factor)
            return change and change.times(-measure.sign)

        return Curve.of(span, limit, by_level, loss)


def with_ends(estimate: Estimate | None) -> tuple[float, float, float]:
    """Return an estimate's value and interval as the cells of a table."""
    return (estimate.value, estimate.low, estimate.high) if estimate else (np.nan,) * 3


@dataclass(frozen=True)
class Breaking:
    """How one classifier's measure gets worse as the level of one fault rises."""

    classifier: str
    factor: str
    measure: MeasureInfo
    #: The measure's value at the first level of the curve.
    start: float
    curve: Curve
    unit: Unit = "other"
    #: The fault's name in the report.
    title: str = ""


def breaking_table(found: Iterable[Breaking]) -> pd.DataFrame:
    rows = []
    for breaking in found:
        curve, span = breaking.curve, breaking.curve.span
        ends = curve.ends if curve.status == REACHED else (np.nan, np.nan)
        low, high = ends if span.start < span.end else ends[::-1]
        about = breaking.classifier, breaking.factor, breaking.measure.name
        rows.append(
            (*about, curve.point, low, high, curve.limit, curve.status, span.end, curve.monotone)
        )
    return pd.DataFrame(rows, columns=_BREAKING)


class FaultEffect(NamedTuple):
    """A fault's effect as a weighted sum of runs. The weights are the same in every segment."""

    name: str
    weights: Mapping[Run, float]
    factor: int | None = None
    #: Whether the whole effect may be that of its aliases.
    unconfirmed: bool = False


def segment_rows(
    runs: Runs,
    judging: Judging,
    effects: Callable[[str], Sequence[FaultEffect]],
    clean: Run,
    testable: Sequence[Collection[str]] = (),
) -> Iterator[tuple[Any, ...]]:
    """Yield a row of segments.csv for each measure, segment and one of that measure's ``effects``.

    ``testable``, if given, has the measures for which each segment has enough rows for a test.
    """
    for measure in (m.name for m in judging.measures if m.reads != "scaled"):
        for (number, segment), effect in product(enumerate(judging.segments), effects(measure)):
            here, there = (in_segment(measure, number, inside=x) for x in (True, False))
            weights = effect.weights.items()
            estimates = [
                runs.estimate(
                    [(sign * w, run, side) for side, sign in sides.items() for run, w in weights],
                    effect.factor,
                )
                for sides in ({here: 1}, {there: 1}, {here: 1, there: -1})
            ]
            if effect.unconfirmed:
                estimates = [e and replace(e, bias=abs(e.value)) for e in estimates]
            change, elsewhere, gap = (estimate or _NONE for estimate in estimates)
            if testable and measure not in testable[number]:
                change, gap = replace(_NONE, value=change.value), _NONE
            about = runs.label, segment.column, segment.value, segment.rows, effect.name, measure
            start = runs.level(clean, here) or _NONE
            yield *about, *with_ends(change), gap.p, elsewhere.value, start.value


def segments_frame(rows: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    """Make segments.csv from its rows, and adjust the p values.

    Each p value tests whether the change in a segment differs from that in all other rows. Holm's
    adjustment is applied within each classifier and measure.
    """
    table = pd.DataFrame(list(rows), columns=_SEGMENTS)
    table["p_adjusted"] = table.groupby(["classifier", "measure"]).p_adjusted.transform(holm)
    return table
