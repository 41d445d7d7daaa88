"""Each table's estimates, and their means across the tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from spdoe.analysis.inference import CHANGE, LEVEL, Estimate, holm
from spdoe.analysis.rates import Bounded
from spdoe.analysis.replication import (
    Across,
    Friedman,
    across,
    friedman,
    picked_without_each,
    ranks_of,
)
from spdoe.commands.screen.analysis import Screening
from spdoe.comparison.analysis import Comparison
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.robustness.remedies import OVERALL, Remedied

#: The term that stands for a measure's value, as opposed to an effect. It is not tested against 0.
VALUE = "value"
_COLUMNS = (
    "classifier", "response", "term", "remedy", "mean", "se", "ci_low", "ci_high", "p",
    "p_adjusted", "tables", "between_sd", "new_table_low", "new_table_high",
)  # fmt: skip


class Quantity(NamedTuple):
    classifier: str
    response: str
    term: str
    #: The remedy's name, if the quantity is that remedy's gain under the factor ``term``.
    remedy: str = ""


Estimates = dict[Quantity, Estimate]


@dataclass(frozen=True)
class Pooled:
    by_table: dict[str, Estimate]
    mean: Across
    p_adjusted: float

    @property
    def significant(self) -> bool:
        return self.p_adjusted < LEVEL


def pooled(tables: Mapping[str, Estimates]) -> dict[Quantity, Pooled]:
    """Average each quantity across the tables, and apply Holm's adjustment.

    Effects are adjusted within each classifier and response. The gains of remedies and the
    differences between classifiers are adjusted within each response, across classifiers.
    """
    by_quantity: dict[Quantity, dict[str, Estimate]] = defaultdict(dict)
    for name, estimates in tables.items():
        for quantity, estimate in estimates.items():
            by_quantity[quantity] |= {name: estimate} if np.isfinite(estimate.value) else {}
    families: dict[object, dict[Quantity, Across]] = defaultdict(dict)
    for quantity, by_table in by_quantity.items():
        if mean := across([e.value for e in by_table.values()], [e.se for e in by_table.values()]):
            # An alias misleads alike on every table, so its bias does not average out.
            bias = np.mean([np.sign(e.value) * e.bias for e in by_table.values()])
            mean = replace(mean, bias=abs(float(bias))).within(next(iter(by_table.values())).limits)
            shared = bool(quantity.remedy) or quantity.term.startswith(_DIFFERENCE_PREFIX)
            families[quantity.response, shared or quantity.classifier][quantity] = mean
    results: dict[Quantity, Pooled] = {}
    for family in families.values():
        p = holm(np.array([np.nan if q.term == VALUE else mean.p for q, mean in family.items()]))
        results |= {
            q: Pooled(by_quantity[q], family[q], float(p_value))
            for q, p_value in zip(family, p, strict=True)
        }
    return {quantity: results[quantity] for quantity in by_quantity if quantity in results}


def across_table(means: Mapping[Quantity, Pooled]) -> pd.DataFrame:
    rows = [
        (
            *quantity, m.value, m.se, m.low, m.high, np.nan if quantity.term == VALUE else m.p,
            summary.p_adjusted, m.tables, m.between, m.for_a_new_table.low, m.for_a_new_table.high,
        )
        for quantity, summary in means.items()
        for m in [summary.mean]
    ]  # fmt: skip
    return pd.DataFrame(rows, columns=_COLUMNS)


def of_screening(result: Screening, remedies: Remedied) -> Estimates:
    estimates: Estimates = {
        Quantity(label, response, result.study.spell(term)): effect
        for (label, response), model in result.models.items()
        for term, effect in (model.effects.items() if model else ())
    }
    return estimates | {
        Quantity(g.classifier, g.measure.name, g.condition.lstrip("\t"), g.remedy): g.change
        for g in remedies.gains
        if g.change
    }


ALL_RUNS = OVERALL.lstrip("\t")
_DIFFERENCE_PREFIX = "less "


def from_interval(found: Bounded, measure: MeasureInfo, *, change: bool) -> Estimate:
    estimate = Estimate(found.value, (found.high - found.low) / 2 / ndtri(1 - LEVEL / 2), np.inf)
    return estimate.within(measure.limits, CHANGE if change else 1)


def of_comparison(result: Comparison) -> Estimates:
    """Return a comparison's measures, and the differences between its classifiers.

    Each pair is named in the study file's order, so that it has the same name on every table.
    """
    order = [c.label for c in result.study.candidates if not c.reference]
    estimates = {
        Quantity(judged.label, measure, VALUE): from_interval(
            judged.bounded(measure), result.study.measure(measure), change=False
        )
        for measure in result.tested
        for judged in result.ranked
        if judged.label in order
    }
    for pair in (pair for pair in result.pairs if {pair.first, pair.second} <= set(order)):
        first, second = sorted((pair.first, pair.second), key=order.index)
        gap = from_interval(pair.difference, result.study.measure(pair.measure), change=True)
        gap = gap.times(1 if first == pair.first else -1)
        estimates[Quantity(first, pair.measure, _DIFFERENCE_PREFIX + second)] = gap
    return estimates


@dataclass(frozen=True)
class Ranking:
    """The classifiers that have a value on every table, the best mean rank first."""

    measure: MeasureInfo
    #: A row per table and a column per classifier.
    values: pd.DataFrame
    test: Friedman

    @classmethod
    def of(cls, results: Mapping[str, Comparison], measure: MeasureInfo) -> "Ranking | None":
        rows = {
            name: {
                j.label: j.value(measure.name) for j in result.ranked if not j.candidate.reference
            }
            for name, result in results.items()
        }
        values = pd.DataFrame.from_dict(rows, orient="index").reindex(list(rows)).dropna(axis=1)
        if min(values.shape) < 2:
            return None
        ranks = ranks_of(measure.sign * values.to_numpy()).mean(axis=0)
        values = values.iloc[:, np.lexsort((-measure.sign * values.mean(), ranks))]
        return cls(measure, values, friedman(measure.sign * values.to_numpy()))

    @property
    def labels(self) -> list[str]:
        return list(self.values.columns)

    def different(self) -> Iterator[tuple[str, str]]:
        pairs = combinations(range(len(self.labels)), 2)
        return ((self.labels[a], self.labels[b]) for a, b in pairs if self.test.differ(a, b))

    def picked_elsewhere(self) -> pd.Series:
        """Return, by table, the value of the classifier that the other tables would choose."""
        # The columns are ordered by rank over all tables, including the one left out. Sort them by
        # name so that this order cannot break a tie.
        values = self.values.sort_index(axis=1).to_numpy()
        picks = picked_without_each(self.measure.sign * values)
        return pd.Series(values[np.arange(len(values)), picks], self.values.index)

    def table(self) -> pd.DataFrame:
        beaten = {second for first, second in self.different() if first == self.labels[0]}
        return pd.DataFrame(
            {
                "classifier": self.labels,
                "mean_rank": self.test.mean_ranks,
                "measure": self.measure.name,
                "mean": self.values.mean().to_numpy(),
                "worse_than_best": [label in beaten for label in self.labels],
            }
        )


def joined(tables: Mapping[str, Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Concatenate each kind of output across the data tables, naming those in a first column."""
    stems: Iterable[str] = dict.fromkeys(stem for outputs in tables.values() for stem in outputs)
    combined = {}
    for stem in stems:
        parts = {name: outputs[stem] for name, outputs in tables.items() if stem in outputs}
        parts = {name: part for name, part in parts.items() if len(part)} or parts
        column = "data_table" if any("table" in part for part in parts.values()) else "table"
        combined[stem] = pd.concat(parts, names=[column]).reset_index(0).reset_index(drop=True)
    return combined
