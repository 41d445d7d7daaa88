"""Find the statistic of one column that best shows each harmful fault, and its alarm.

Every statistic but the median is the share of some cells. So with the fault in all rows of a
column, and in none, its value follows for any share of the rows. No model is called.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import asin, ceil, floor, log10, sqrt
from typing import Any, cast

import numpy as np
import pandas as pd

from spdoe.commands.stress.limits import Alarm, Kind, Limits, Statistic
from spdoe.commands.stress.runs import Readings
from spdoe.commands.stress.scan import Passes
from spdoe.commands.stress.study import Probe
from spdoe.evaluation.evaluate import is_models_error
from spdoe.evaluation.faults import with_faults
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.sources import Tabular
from spdoe.inputs import readings as table_readings
from spdoe.robustness.columns import traits_of
from spdoe.simulate.streams import Streams

#: A batch is taken to have as many rows as were tested, up to this number. The faults are applied
#: to at most twice as many.
_MOST_BATCH_ROWS = 5000
#: An alarm lies so many standard errors from the clean value, or further. Chance then raises it in
#: about one clean batch of 5,000.
_STANDARD_ERRORS = 3.5
#: A value is named only if so many rows have it, and a range leaves out so many at each end before
#: it is widened.
_FEWEST_ROWS = 10
#: The rows of a clean batch that may lie outside a range which no test row comes near.
_STRAY_ROWS = 3
#: If rows belong together, a category that is in fewer independent parts of them counts as rare.
_FEWEST_PARTS = 3
#: The shares of the values that are cut off at each end, to see a shift or a change of spread.
_TAILS = (0.02, 0.1, 0.4)


def find_limits(readings: Readings, passes: Passes) -> Limits:
    """Return the alarms for the scanned faults that reach a limit or raise an error."""
    probes, shares = readings.study.probes, _tolerated(readings)
    batch = min(int(readings.study.rows.every), _MOST_BATCH_ROWS)
    source = cast(Tabular, passes.clean.source)
    column = cache(lambda j: _Column(source, cast(Classifier, passes.clean.rule), j, batch))
    # In a swap, a check of the column that does not matter would alarm on harmless faults.
    weak = {c[0] for i in shares if len(c := passes.scanned[i].columns or ()) == 1}
    alarms = {}
    for i, changed in _faulty_columns(passes, shares):
        sightings = [
            sighting
            for j in sorted(weak.intersection(changed) or changed)
            for sighting in column(j).sightings(probes[i], shares[i], *changed[j])
        ]
        if sightings:
            alarms[i] = max(sightings, key=lambda sighting: sighting[0])[1]
    return Limits(batch, alarms)


def _tolerated(readings: Readings) -> dict[int, float]:
    """Return the low end of each harmful fault's tolerated share, which is 0 for an error."""
    probes = readings.study.probes
    failures = {i: readings.failure(probe.key) for i, probe in enumerate(probes)}
    shares = {i: 0.0 for i, failure in failures.items() if failure and is_models_error(failure)}
    for i, harm in readings.ranked().items():
        if harm.severity >= 1 and harm.tolerated and harm.tolerated.low > 0:
            shares[i] = harm.tolerated.low
    return {i: share for i, share in shares.items() if not probes[i].named}


def _faulty_columns(
    passes: Passes, probes: Mapping[int, float]
) -> Iterator[tuple[int, dict[int, tuple[np.ndarray, np.ndarray]]]]:
    """Yield each probe with its columns' numbers or codes, before and after a fault in all rows."""
    if not probes:
        return
    streams = Streams(passes.clean.seed, 1)
    clean = replace(passes.clean.source.split({}, (), streams), table=None, edited={})
    if (rows := len(clean.y_test)) > (most := 2 * _MOST_BATCH_ROWS):
        clean = clean.sample(np.sort(streams("rows for limits").choice(rows, most, replace=False)))
    # All faults write to one copy of the rows, whose columns are then put back.
    copy = with_faults(clean, (), {}, streams).writable("test")
    for i in probes:
        scanned = passes.scanned[i]
        level = 1.0 if scanned.probe.unit == "share" else scanned.probe.level
        X = scanned.fault.apply(copy, passes.trial({i: level}).values, streams).X_test
        changed = {j: (clean.X_test[:, j].copy(), X[:, j].copy()) for j in scanned.columns or ()}
        for j, (before, _) in changed.items():
            copy.X_test[:, j] = before
        yield i, changed


@dataclass(frozen=True)
class _Cells:
    """The cells that a statistic counts. ``values`` are its own, with codes for categories."""

    kind: Kind
    values: tuple[Any, ...] = ()

    def among(self, column: np.ndarray) -> np.ndarray:
        match self.kind:
            case "missing":
                return np.isnan(column)
            case "equal to":
                return column == self.values[0]
            case "unknown category":
                return ~np.isin(column, self.values) & ~np.isnan(column)
            case "below":
                return column < self.values[0]
            case "above":
                return column > self.values[0]
        return (column < self.values[0]) | (column > self.values[1])

    def eligible(self, column: np.ndarray) -> np.ndarray:
        """Mark the cells that the share is of. Great Expectations leaves out missing ones too."""
        return ~np.isnan(column) | (self.kind == "missing")

    def shares(self, column: np.ndarray) -> np.ndarray:
        """Return the shares of all the rows that are counted, and that are eligible."""
        marked = self.among(column), self.eligible(column)
        return np.array([np.count_nonzero(each) / len(column) for each in marked])


class _Column:
    """One predictor's clean test rows, and the statistics that can be taken of it."""

    def __init__(self, source: Tabular, model: Classifier, j: int, batch_rows: int) -> None:
        tested, self._batch_rows = source.positions(1)[1], batch_rows
        self._name, self._traits = source.names[j], traits_of(source)[j]
        self._label, own = _users_column(source, model, j)
        self._values, self._own = source.data.X[tested, j], own.iloc[tested]
        self._parts = None if source.clusters is None else source.parts[tested]
        self._sorted = np.sort(self._values[np.isfinite(self._values)])
        self._clean: dict[_Cells, tuple[np.ndarray, float]] = {}
        # A check would not see the gaps that spdoe sees, if the user's cells spell them otherwise.
        self._is_faithful = np.array_equal(self._own.isna(), np.isnan(self._values))
        # Dates and IDs move on, and a duration or a number such as 5% is no number in the table.
        is_plain = self._traits.sort not in ("date", "id") and len(self._sorted) > 2 * _FEWEST_ROWS
        self._has_categories = is_plain and self._traits.coded
        self._has_numbers = is_plain and not self._traits.coded and own.dtype.kind in "biuf"

    def sightings(
        self, probe: Probe, share: float, before: np.ndarray, after: np.ndarray
    ) -> Iterator[tuple[float, Alarm]]:
        """Yield the clearest alarm for a fault in a share of the rows, if any is clear enough.

        It comes with its distance from the clean value, in standard errors.
        """
        new = after[(before != after) & ~(np.isnan(before) & np.isnan(after))]
        found = []
        for cells in (*self._frequent(probe, new), *self._fixed) if self._is_faithful else ():
            clean, faulty = self._on_clean_rows(cells)[0], cells.shares(after)
            counted, eligible = (1 - share) * clean + share * faulty
            if not (eligible and clean[1]):
                continue
            at, usual = counted / eligible, clean[0] / clean[1]
            is_new = not usual and len(new) and cells.among(new).all()
            # What few groups lack need not be foreign, unless the model fails on it.
            is_thin = share and self._is_thin(cells, at)
            is_sure = is_new and self._is_foreign(cells, at) and not is_thin
            distance = np.inf if is_sure else self._distance(cells, at)
            # Great Expectations cannot ask for a least share of the values outside a set or range.
            is_possible = at >= usual or cells.kind not in ("unknown category", "outside a range")
            if distance >= _STANDARD_ERRORS and is_possible:
                found.append((distance, cells, float(usual), float(at)))
        if found:
            distance, cells, usual, at = max(found, key=lambda each: each[0])
            median = cells.kind in ("below", "above") and self._of_median(probe, share, after)
            yield distance, median or Alarm(self._public(cells), usual, at, at >= usual, probe.name)

    def _of_median(self, probe: Probe, share: float, after: np.ndarray) -> Alarm | None:
        """Return the alarm for the median if it is clear, since it is in the column's own units."""
        step = 1 + len(self._sorted) // _MOST_BATCH_ROWS  # evenly spaced ranks stand for all
        parts = [self._sorted[step // 2 :: step], after[np.isfinite(after)]]
        weights = (1 - share) * step / len(self._values), share / len(after)
        moved = np.quantile(
            np.concatenate(parts),
            0.5,
            weights=np.repeat(weights, list(map(len, parts))),
            method="inverted_cdf",
        )
        clean = float(self._sorted[len(self._sorted) // 2])
        # The alarm is the last round number that the median passes.
        is_high, steps = bool(moved > clean), round(moved / self._step, 6)
        at = _times(ceil(steps) - 1 if is_high else floor(steps) + 1, self._step)
        beyond = _Cells("above" if is_high else "below", (at,))
        counted, eligible = self._on_clean_rows(beyond)[0]
        if counted > eligible / 2 or self._distance(beyond, 0.5) < _STANDARD_ERRORS:
            return None
        statistic = Statistic(self._name, self._label, "median")
        return Alarm(statistic, self._rounded(clean), at, is_high, probe.name)

    def _on_clean_rows(self, cells: _Cells) -> tuple[np.ndarray, float]:
        """Return the cells' `shares`, and by what factor rows in groups raise their variance."""
        if cells not in self._clean:
            (counted, eligible), factor = (shares := cells.shares(self._values)), self._effect
            if 0 < counted < eligible:
                left = cells.among(self._values) - counted / eligible * cells.eligible(self._values)
                factor = max(self._design_effect(left), factor)
            self._clean[cells] = shares, factor
        return self._clean[cells]

    def _design_effect(self, centred: np.ndarray) -> float:
        if self._parts is None or not centred.any():
            return 1.0
        sums = np.bincount(self._parts, centred)
        return max(float(sums @ sums / (centred @ centred)), 1.0)

    @cached_property
    def _effect(self) -> float:
        """The design effect of the column's ranks. Rare cells are too few to show their own."""
        if self._parts is None:
            return 1.0
        ranks = pd.Series(self._values).rank()
        return self._design_effect((ranks - ranks.mean()).fillna(0).to_numpy())

    def _is_thin(self, cells: _Cells, at: float) -> bool:
        """Tell whether a few groups of a clean batch could make up this share of its rows."""
        if cells.kind == "equal to" and self._has_numbers and self._inner[0] < self._inner[1]:
            low, high = self._range()
            if not low <= cells.values[0] <= high:
                return False
        return self._effect > 2 and at * self._batch_rows < _STRAY_ROWS * self._effect

    def _distance(self, cells: _Cells, at: float) -> float:
        """Return by how many standard errors a batch's share would differ from the clean one.

        The error is that of both the batch and the test rows. The arcsine, and half a row more,
        keep it valid for small counts.
        """
        (counted, eligible), factor = self._on_clean_rows(cells)
        rows, batch = (eligible * n / factor for n in (len(self._values), self._batch_rows))
        sign = 1 if at >= counted / eligible else -1
        usual = min(max(counted / eligible + sign * 0.5 / rows, 0), 1)
        return sign * 2 * (asin(sqrt(min(at, 1))) - asin(sqrt(usual))) / sqrt(1 / rows + 1 / batch)

    def _is_foreign(self, cells: _Cells, at: float) -> bool:
        """Tell whether cells that no clean row has can be taken not to raise an alarm by chance."""
        least, most = self._sorted[[0, -1]] if len(self._sorted) else (0, 0)
        if cells.kind == "equal to":
            return not least <= cells.values[0] <= most
        if cells.kind == "outside a range":  # no clean value comes even halfway to its ends
            low, high = np.add(self._inner, cells.values) / 2
            is_far = (low <= least or cells.values[0] == 0) and (
                most <= high or cells.values[1] == 0
            )
            return is_far and at * self._batch_rows >= _STRAY_ROWS
        return cells.kind in ("missing", "unknown category")

    @cached_property
    def _fixed(self) -> list[_Cells]:
        """The statistics that do not depend on the fault."""
        found, values = [_Cells("missing")], self._sorted
        if self._has_categories and self._categories:
            found.append(_Cells("unknown category", tuple(self._categories)))
        if self._has_numbers and self._inner[0] < self._inner[1]:
            found.append(_Cells("outside a range", self._range()))
            for tail in _TAILS if self._traits.sort != "flag" else ():
                if (rows := int(tail * len(values))) >= _FEWEST_ROWS:
                    found.append(_Cells("below", (self._rounded(values[rows]),)))
                    found.append(_Cells("above", (self._rounded(values[-1 - rows]),)))
        return found

    def _frequent(self, probe: Probe, new: np.ndarray) -> Iterator[_Cells]:
        """Yield the value that a fault gives most often, unless it would point at a few rows."""
        values, counts = np.unique(new[np.isfinite(new)], return_counts=True)
        if not len(values):
            return
        value = float(values[counts.argmax()])
        if self._has_categories and value in self._categories:
            yield _Cells("equal to", (value,))
        elif self._has_numbers:
            is_code = probe.unit == "other" and value == probe.level
            if is_code or np.count_nonzero(self._values == value) >= _FEWEST_ROWS:
                yield _Cells("equal to", (value,))

    @cached_property
    def _categories(self) -> dict[float, Any]:
        """By code, the user's own value of each category that is common and has one spelling."""
        parts = np.arange(len(self._values)) if self._parts is None else self._parts
        cells = pd.DataFrame({"own": self._own.to_numpy(object), "part": parts}).groupby(
            self._values
        )
        is_common = (cells.size() >= _FEWEST_ROWS) & (cells.part.nunique() >= _FEWEST_PARTS)
        common = cells.own.first()[is_common & (cells.own.nunique() == 1)]
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in common.items()}
        return {k: v for k, v in plain.items() if isinstance(v, str | int) or _is_finite(v)}

    @property
    def _inner(self) -> tuple[float, float]:
        return float(self._sorted[_FEWEST_ROWS]), float(self._sorted[-1 - _FEWEST_ROWS])

    def _range(self) -> tuple[float, float]:
        """Return round ends that few clean values pass. A column of one sign keeps it."""
        (low, high), (least, most) = self._inner, self._sorted[[0, -1]]
        margin = (high - low) / 2
        low = max(low - margin, 0) if least >= 0 else low - margin
        high = min(high + margin, 0) if most <= 0 else high + margin
        step = _power_below(margin / 2)
        return _times(floor(low / step), step), _times(ceil(high / step), step)

    @cached_property
    def _step(self) -> float:
        """The unit to which values from the middle of the column are rounded."""
        (low, high), tenth = self._inner, max(len(self._sorted) // 10, _FEWEST_ROWS)
        return _power_below((self._sorted[-1 - tenth] - self._sorted[tenth] or high - low) / 20)

    def _rounded(self, value: float) -> float:
        return _times(round(value / self._step), self._step)

    def _public(self, cells: _Cells) -> Statistic:
        """Return a statistic with its values as the user's table has them."""
        if self._has_categories:
            values = [self._categories[code] for code in cells.values]
        elif self._own.dtype.kind == "b":
            values = list(map(bool, cells.values))
        else:
            values = [int(x) if x.is_integer() and abs(x) < 1e15 else x for x in cells.values]
        return Statistic(self._name, self._label, cells.kind, tuple(values))


def _users_column(source: Tabular, model: Classifier, j: int) -> tuple[str, pd.Series]:
    """Return a predictor's label and cells as the model gets them, or else as pandas reads them."""
    table, name = model.inputs.table, source.names[j]
    if table is not None and table.frame is not None and j in table.labels:
        label = table.labels[j]
        return label if isinstance(label, str) else name, table.frame[label]
    own = table_readings.Readings(source.data.tables)
    return str(own.labels[name]), own.usual(name)


def _is_finite(value: Any) -> bool:
    return isinstance(value, float) and bool(np.isfinite(value))


def _power_below(size: float) -> float:
    return 10.0 ** floor(log10(size))


def _times(count: int, step: float) -> float:
    """Multiply without the error of binary fractions."""
    return float(f"{count * step:.15g}")
