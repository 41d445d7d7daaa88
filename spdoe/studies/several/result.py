"""Each table's estimates, and their means across the tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from spdoe.analysis.across import Across, Friedman, across, friedman, picked_without_each, ranks_of
from spdoe.analysis.inference import LEVEL, Estimate, holm
from spdoe.analysis.rates import Bounded
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.studies.compare.result import Comparison
from spdoe.studies.remedies import OVERALL, Remedied
from spdoe.studies.screen.result import Screening

#: The term of a measure's own value, which is not tested against 0.
VALUE = "value"
_COLUMNS = (
    "classifier", "response", "term", "remedy", "mean", "se", "ci_low", "ci_high", "p",
    "p_adjusted", "tables", "between_sd", "new_table_low", "new_table_high",
)  # fmt: skip


class Quantity(NamedTuple):
    classifier: str
    response: str
    term: str
    #: If it is the gain of a remedy under the factor ``term``, that remedy.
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
    """The p values are adjusted within a classifier and a response, and the remedies' apart."""
    each: dict[Quantity, dict[str, Estimate]] = defaultdict(dict)
    for name, estimates in tables.items():
        for quantity, estimate in estimates.items():
            each[quantity] |= {name: estimate} if np.isfinite(estimate.value) else {}
    families: dict[object, dict[Quantity, Across]] = defaultdict(dict)
    for quantity, own in each.items():
        if mean := across([e.value for e in own.values()], [e.se for e in own.values()]):
            shared = bool(quantity.remedy) or quantity.term.startswith(_LESS)
            families[quantity.response, shared or quantity.classifier][quantity] = mean
    found: dict[Quantity, Pooled] = {}
    for family in families.values():
        p = holm(np.array([np.nan if q.term == VALUE else mean.p for q, mean in family.items()]))
        found |= {
            q: Pooled(each[q], family[q], float(own)) for q, own in zip(family, p, strict=True)
        }
    return {quantity: found[quantity] for quantity in each if quantity in found}


def across_table(
    means: Mapping[Quantity, Pooled], measure: Callable[[str], MeasureInfo]
) -> pd.DataFrame:
    rows = [
        (
            *quantity, m.value, m.se, m.low, m.high, np.nan if quantity.term == VALUE else m.p,
            own.p_adjusted, m.tables, m.between, m.for_a_new_table.low, m.for_a_new_table.high,
        )
        for quantity, own in means.items()
        for m in [own.mean]
    ]  # fmt: skip
    table, ends = (
        pd.DataFrame(rows, columns=_COLUMNS),
        [c for c in _COLUMNS if c.endswith(("low", "high"))],
    )
    for name, own in table[table.term == VALUE].groupby("response"):
        table.loc[own.index, ends] = own[ends].clip(*measure(str(name)).limits)
    return table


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
_LESS = "less "


def from_interval(found: Bounded) -> Estimate:
    return Estimate(found.value, (found.high - found.low) / 2 / ndtri(1 - LEVEL / 2), np.inf)


def of_comparison(result: Comparison) -> Estimates:
    """A pair is named in the study's order, so that every table names it alike."""
    order = [c.label for c in result.study.candidates if not c.reference]
    estimates = {
        Quantity(judged.label, measure, VALUE): from_interval(judged.bounded(measure))
        for measure in result.tested
        for judged in result.ranked
        if judged.label in order
    }
    for pair in (pair for pair in result.pairs if {pair.first, pair.second} <= set(order)):
        first, second = sorted((pair.first, pair.second), key=order.index)
        gap = from_interval(pair.difference).times(1 if first == pair.first else -1)
        estimates[Quantity(first, pair.measure, _LESS + second)] = gap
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
        # The columns are in the order of all the tables' ranks, which must not break a tie.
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
    """Put each kind of output table together, with the name of the table in a first column."""
    stems: Iterable[str] = dict.fromkeys(stem for own in tables.values() for stem in own)
    found = {}
    for stem in stems:
        parts = {name: own[stem] for name, own in tables.items() if stem in own}
        parts = {name: part for name, part in parts.items() if len(part)} or parts
        column = "data_table" if any("table" in part for part in parts.values()) else "table"
        found[stem] = pd.concat(parts, names=[column]).reset_index(0).reset_index(drop=True)
    return found
