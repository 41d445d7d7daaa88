"""How a study judges predictions: its decision rule, its measures and its segments."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal

import numpy as np
import pandas as pd

from spdoe.analysis.rates import RowEstimate, auc_trials, groups_of_rarest, rows_of_rarest
from spdoe.evaluation.measures.measure import MOST_LEFT_OUT, Measure, MeasureInfo, Predictions

LEAST_COST = "least-cost"
#: The key, among a fit's measures, that holds the influence of each part of the rows on each
#: measure.
INFLUENCE = "\tinfluence"
_FEWEST_FOR_PRECISION = 20


@dataclass(frozen=True)
class Decision:
    """How probabilities become assignments, and what a wrong assignment costs."""

    #: With two classes, the position of the positive one.
    positive: int | None = None
    #: With None, the classifier decides.
    threshold: float | Literal["least-cost"] | None = None
    #: A row per true class and a column per assigned class. Text names a column of the table.
    costs: tuple[tuple[float | str, ...], ...] | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the table that hold costs."""
        cells = (cost for row in self.costs or () for cost in row)
        return tuple(dict.fromkeys(cost for cost in cells if isinstance(cost, str)))

    def matrix(self, values: Iterable[float] = ()) -> np.ndarray:
        """Return the costs as numbers, given a value for each of the `columns`."""
        named: dict[float | str, float] = dict(zip(self.columns, values, strict=True))
        return np.array([[named.get(cost, cost) for cost in row] for row in self.costs or ()])

    def apply(self, predictions: Predictions, row_costs: np.ndarray | None = None) -> Predictions:
        """Assign the classes. ``row_costs`` has these rows' values in the `columns`, if any."""
        given: dict[str, Any] = {"positive": self.positive, "costs": None}
        if self.costs is not None:
            given["costs"] = self.matrix([0.0] * len(self.columns))
        if self.costs is not None and (columns := self.columns):
            assert row_costs is not None, "Call Scoring.decide, which has the columns' values."
            positions = [[columns.index(c) if c in columns else -1 for c in r] for r in self.costs]
            given |= {"row_costs": row_costs, "cost_columns": np.array(positions)}
        decided = replace(predictions, overruled=predictions.own, **given)
        if self.threshold == LEAST_COST:
            return replace(decided, assigned=decided.expected_costs().argmin(axis=1))
        if self.threshold is None or self.positive is None:
            return decided
        flagged = predictions.probabilities[:, self.positive] >= self.threshold
        return replace(decided, assigned=np.where(flagged, self.positive, 1 - self.positive))

    @property
    def cutoff(self) -> float | None:
        """The probability at or above which the positive class is assigned, if there is one."""
        if isinstance(self.threshold, float):
            return self.threshold
        if self.threshold is None or self.costs is None or self.positive is None or self.columns:
            return None
        costs, yes, no = self.matrix(), self.positive, 1 - self.positive
        false_alarm = costs[no, yes] - costs[no, no]
        return float(false_alarm / (false_alarm + costs[yes, no] - costs[yes, yes]))


@dataclass(frozen=True, eq=False)
class CostColumns:
    """The clean values of a decision's columns of costs, with a row for each row of the table."""

    values: np.ndarray

    @cached_property
    def digest(self) -> str:
        return sha256(np.ascontiguousarray(self.values, float).data).hexdigest()


@dataclass(frozen=True)
class Segment:
    """The rows that have one value of one column."""

    column: str
    value: str
    rows: int


@dataclass(frozen=True)
class Judging:
    """What a stored study keeps of its `Scoring`."""

    #: The measures that the study names, the leading one first. Empty if it names none.
    measures: tuple[MeasureInfo, ...] = ()
    decision: Decision = Decision()
    segments: tuple[Segment, ...] = ()
    #: Why the decision's positive class is that one. It is empty if nothing decides between the
    #: classes, in which case no measure depends on it.
    positive_reason: str = ""
    #: If the measures were chosen for a rare class, that class and its share of the rows.
    rare: tuple[str, float] | None = None
    #: If some costs come from columns, the digest of their values.
    cost_digest: str = ""


@dataclass(frozen=True, eq=False)
class Scoring:
    measures: tuple[Measure, ...] = ()
    decision: Decision = Decision()
    #: For each segment, whether each row of the table is in it.
    segments: tuple[tuple[Segment, np.ndarray], ...] = ()
    #: The measures that leave the cache key as it is, since the command records them in any case.
    always: tuple[str, ...] = ("CR", "Ac", "AS")
    cost_columns: CostColumns | None = None

    def decide(self, predictions: Predictions, rows: np.ndarray | None) -> Predictions:
        """Apply the decision rule and the costs. ``rows`` has each row's position in the table."""
        if self.cost_columns is None:
            return self.decision.apply(predictions)
        assert rows is not None
        return self.decision.apply(predictions, self.cost_columns.values[rows])

    def only(self, *measures: Measure) -> "Scoring":
        """Return the same decision rule with these measures alone, and without segments."""
        return replace(self, measures=measures, segments=(), always=())

    @property
    def mean_costs(self) -> np.ndarray:
        """The matrix of costs, with each column of the table at its mean."""
        columns = self.cost_columns
        return self.decision.matrix(() if columns is None else columns.values.mean(axis=0))

    @property
    def needs_before(self) -> bool:
        return any(measure.needs_before for measure in self.measures)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What the measures depend on besides the fit. Empty if the study uses the defaults."""
        added = {
            m.name: m.identity or m.alias_of for m in self.measures if m.name not in self.always
        }
        if not (added or self.segments or self.cost_columns or self.decision.threshold is not None):
            return {}
        identity: dict[str, Any] = {"measures": added, "decision": vars(self.decision)}
        identity |= {"cost columns": self.cost_columns.digest} if self.cost_columns else {}
        if self.segments:
            masks = b"".join(np.packbits(mask).tobytes() for _, mask in self.segments)
            identity["segments"] = {sha256(masks).hexdigest(): [m.name for m in self.measures]}
        return identity

    def draws(
        self,
        predictions: Predictions,
        rows: np.ndarray,
        parts: np.ndarray,
        measures: Mapping[str, Measure] | None = None,
    ) -> dict[str, np.ndarray]:
        """Return each measure's value and then each part's influence, overall and by segment.

        ``rows`` has the predictions' positions in the table, and ``parts`` the part of each row of
        the table. ``measures`` replaces the study's own in the overall figures.
        """
        draws = self._draws(predictions, rows, parts, measures)
        if predictions.jackknife is None:
            return draws
        # The rows also act through the correction that they gave. Each group's effect on that is
        # added to the first of its parts.
        others, plain = [], replace(predictions, scores=None, overruled=None, jackknife=None)
        for answers in predictions.jackknife.swapaxes(0, 1):
            other = replace(
                plain, probabilities=answers[:, :-1], assigned=answers[:, -1].astype(int)
            )
            others.append(self._draws(self.decide(other, rows), rows, parts, measures))
        for name, own in draws.items():
            values, added = np.array([other[name][0] for other in others]), np.zeros(len(own))
            added[1 : 1 + len(values)] = (values.mean() - values) * np.sqrt(1 - 1 / len(values))
            draws[name] = own + np.where(abs(added) > 1e-12, added, 0)
        return draws

    def _draws(
        self,
        predictions: Predictions,
        rows: np.ndarray,
        parts: np.ndarray,
        measures: Mapping[str, Measure] | None,
    ) -> dict[str, np.ndarray]:
        named, count, parts = (
            measures or {m.name: m for m in self.measures},
            parts.max() + 1,
            parts[rows],
        )
        # A measure may be wanted under several names.
        distinct = {(m.score, m.per_row): m for m in named.values()}
        found = {key: m.with_influence(predictions, parts, count) for key, m in distinct.items()}
        draws = {name: found[m.score, m.per_row] for name, m in named.items()}
        for name, measure, inside in self.subsets(rows):
            draws[name] = measure.with_influence(predictions.take(inside), parts[inside], count)
        return draws

    def subsets(
        self, rows: np.ndarray, *, outside: bool = True
    ) -> Iterator[tuple[str, Measure, np.ndarray]]:
        """Yield the name, the measure and the rows of each measure within or outside a segment."""
        for number, (_, mask) in enumerate(self.segments):
            for measure in self.measures:
                if measure.reads != "scaled":
                    yield in_segment(measure.name, number), measure, mask[rows]
                    if outside:
                        yield in_segment(measure.name, number, inside=False), measure, ~mask[rows]


def is_defined(scoring: Scoring, truth: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether the leading measure is defined on rows with these true classes."""
    lead = scoring.measures[0]
    # Some measures need a correct row, and others need classes that overlap.
    guesses = np.random.default_rng(0).dirichlet(np.ones(len(labels)), len(truth))
    tried = (Predictions(p, truth, truth, labels) for p in (np.eye(len(labels))[truth], guesses))
    decided = (scoring.decide(p, np.zeros_like(truth)) for p in tried)  # any row's costs will do
    return bool(lead.identity) or not all(np.isnan(lead.score(p)) for p in decided)


def in_segment(measure: str, segment: int, *, inside: bool = True) -> str:
    """Return the name under which a fit records a measure of one segment, or of the other rows."""
    return f"{measure}\t{'in' if inside else 'outside'} segment {segment}"


def row_estimate(
    measure: Measure,
    predictions: Predictions,
    groups: np.ndarray | None,
    folds: np.ndarray | None = None,
) -> dict[str, Any]:
    """Measure one set of test rows, for `as_estimate` to read back.

    Without ``groups``, all rows are independent. With ``folds``, each of those has its own fit, and
    the influence is that of the folds.
    """
    units = groups if folds is None else folds
    rows = len(predictions.truth)
    if np.isnan(value := measure.score(predictions) if rows else np.nan):
        return {"value": value, "influence": "", "df": 0, "trials": np.nan}
    if folds is not None and (by_fold := _ranked_by_fold(measure, predictions, folds)):
        value = float(np.mean(by_fold))
        influence = (np.array(by_fold) - value) / len(by_fold)
    else:
        unit_of_row = np.arange(rows) if units is None else np.unique(units, return_inverse=True)[1]
        influence = measure.influence(predictions, unit_of_row, unit_of_row.max() + 1)
        influence = influence if measure.per_row else influence[:MOST_LEFT_OUT]
    # DeLong's interval uses the normal distribution, and the AUC's influence values already include
    # the correction for degrees of freedom.
    df = np.inf if units is None and measure.reads == "ranks" else len(influence) - 1
    if measure.rests_on_classes:
        df = min(df, groups_of_rarest(predictions.truth, units) - 1)
    trials = measure.share_of(predictions) if measure.share_of else np.nan
    if measure.share_of and measure.reads == "ranks" and groups is not None:
        worth = rows_of_rarest(predictions.truth, groups, predictions.ranks(0)[:, None])
        trials = np.fmin(trials, auc_trials(worth, len(predictions.labels)))
    return {
        "value": value,
        "influence": packed(influence),
        "df": df,
        "trials": trials,
        "grouped": units is not None,
        "excess": measure.excess(predictions) if measure.excess else 0.0,
    }


def _ranked_by_fold(measure: Measure, predictions: Predictions, folds: np.ndarray) -> list[float]:
    """Return a measure of the ranking in each fold, if each has enough rows of every class.

    The fits' scores need not share a scale, and ranking them together would then understate them.
    """
    if measure.reads != "ranks":
        return []
    # The AUC is unbiased on any number of rows, but the average precision is too high on few.
    fewest = 1 if measure.share_of else _FEWEST_FOR_PRECISION
    if pd.crosstab(folds, predictions.truth).to_numpy().min() < fewest:
        return []
    return [measure.score(predictions.take(folds == fold)) for fold in np.unique(folds)]


def as_estimate(stored: dict[str, Any]) -> RowEstimate:
    return replace(RowEstimate(**stored), influence=unpacked(stored["influence"]).astype(float))


def recorded(draws: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Return the result of `Scoring.draws` as a record holds it."""
    influence = {name: packed(each[1:]) for name, each in draws.items() if not np.isnan(each[0])}
    return {name: float(each[0]) for name, each in draws.items()} | {INFLUENCE: influence}


def packed(influence: np.ndarray) -> str:
    """Encode an array as base64 float32, which takes a quarter of the space of JSON numbers."""
    return b64encode(influence.astype("<f4").tobytes()).decode()


def unpacked(text: str) -> np.ndarray:
    return np.frombuffer(b64decode(text), "<f4")
