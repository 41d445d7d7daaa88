"""Multiple-instance data, in which a bag of rows has one label and is classified as a whole."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from spdoe.estimators.indicators import NumberScaler, indicator_columns
from spdoe.estimators.outputs import Classified
from spdoe.evaluation.cells import TypedTable
from spdoe.evaluation.faults import Fault, with_faults
from spdoe.evaluation.models.inputs import Encoded, Inputs
from spdoe.evaluation.settings import Values
from spdoe.evaluation.split import SIDES, Split
from spdoe.inputs.dataset import Dataset
from spdoe.simulate.splits import ranks_within
from spdoe.simulate.streams import Streams

_MAX_PROTOTYPES, _BAGS_PER_PROTOTYPE = 50, 5


def split_of_bags(
    clean: Split,
    data: Dataset,
    faults: Iterable[Fault],
    values: Values,
    streams: Streams,
    table: TypedTable | None,
) -> Split:
    """Turn a split with a row for each bag into one with the bags' own rows, and apply the faults.

    Faults that drop rows or change labels come first, while each bag is still a single row.
    """
    assert data.bags is not None
    order, sizes, faults = (
        np.argsort(data.bags, kind="stable"),
        np.bincount(data.bags),
        list(faults),
    )
    starts = np.cumsum(sizes) - sizes
    # A bag is numbered by its place in the split, since a bootstrap can draw it twice.
    numbered: dict[str, Any] = {}
    for name in SIDES:
        bags = np.asarray(clean.rows(name))
        numbered |= {f"{name}_rows": order[starts[bags]], f"{name}_bags": np.arange(len(bags))}
    by_bag = with_faults(
        replace(clean, **numbered), (f for f in faults if f.whole_rows), values, streams
    )
    expanded: dict[str, Any] = {}
    for side in SIDES:
        bags = data.bags[by_bag.rows(side)]
        owner = np.repeat(np.arange(len(bags)), sizes[bags])
        rows = order[starts[bags][owner] + ranks_within(owner, np.arange(len(owner)))]
        expanded |= {f"X_{side}": data.by_row.X[rows], f"y_{side}": by_bag.y(side)[owner]}
        expanded |= {f"{side}_rows": rows, f"{side}_bags": np.asarray(by_bag.bags(side))[owner]}
    expanded["table_X"] = data.by_row.X
    split = Split(names=clean.names, categories=clean.categories, **expanded).with_table(table)
    return with_faults(split, (f for f in faults if not f.whole_rows), values, streams)


def first_rows(bags: np.ndarray) -> np.ndarray:
    return np.unique(bags, return_index=True)[1]


def pooled(result: Classified, bags: np.ndarray, pooling: str) -> Classified:
    """Give every row its bag's memberships: the mean or maximum over the bag, scaled to sum 1."""
    values = pd.DataFrame(result.probabilities).groupby(bags).transform(pooling).to_numpy()
    values = values / values.sum(axis=1, keepdims=True)
    return Classified(values, values.argmax(axis=1))


@dataclass(frozen=True)
class BagDistances:
    """An input form that describes each bag by its distances to prototype training bags.

    The distance from one bag to another is the mean distance of its rows to their nearest row in
    the other bag. The two directions are averaged (Cheplygina, Tax and Loog, 2015).
    """

    prototypes: int | None = None
    metric: str = "euclidean"

    table = None

    @property
    def key(self) -> str:
        return repr(self)

    def __call__(self, split: Split) -> Inputs:
        assert split.train_bags is not None
        assert split.test_bags is not None
        encoded, first = Encoded()(split), first_rows(split.train_bags)
        with indicator_columns(encoded.indicators):
            scaler = NumberScaler().set_output(transform="default").fit(encoded.train)
        train, test = map(scaler.transform, (encoded.train, encoded.test))
        y, keys = split.y_train[first], np.random.default_rng(0).random(len(first))
        default_count = max(min(len(y) // _BAGS_PER_PROTOTYPE, _MAX_PROTOTYPES), len(np.unique(y)))
        count = self.prototypes or default_count
        chosen = first[np.lexsort((keys, ranks_within(y, keys)))[:count]]
        prototypes = [train[split.train_bags == bag] for bag in split.train_bags[chosen]]
        test_bags = np.unique(split.test_bags, return_inverse=True)[1]
        return Inputs(
            self._distances(train, split.train_bags, prototypes),
            self._distances(test, test_bags, prototypes)[test_bags],
            learnt=first,
        )

    def _distances(self, X: np.ndarray, bags: np.ndarray, prototypes: list[Any]) -> np.ndarray:
        order, sizes = np.argsort(bags, kind="stable"), np.unique(bags, return_counts=True)[1]
        X, starts, columns = X[order], np.cumsum(sizes) - sizes, []
        for prototype in prototypes:
            between = np.nan_to_num(cdist(X, prototype, self.metric), nan=1.0)
            to_prototype = np.add.reduceat(between.min(axis=1), starts) / sizes
            columns.append((to_prototype + np.minimum.reduceat(between, starts).mean(axis=1)) / 2)
        return np.column_stack(columns)
