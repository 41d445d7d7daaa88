"""The two forms in which a classifier gets its rows: as numbers without gaps, or as the table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from spdoe.estimators.encoding import Encoder
from spdoe.estimators.indicators import Indicators
from spdoe.estimators.selection import forward_order
from spdoe.evaluation.split import Split
from spdoe.inputs.frames import as_strings


@dataclass(frozen=True)
class Inputs:
    train: Any
    test: Any
    #: What was chosen on the way, from the training rows.
    chosen: dict[str, Any] = field(default_factory=dict)
    indicators: Indicators = ()


@dataclass(frozen=True)
class Encoded:
    """Numbers without gaps, as an `Encoder` learns to make them from the training rows."""

    #: For a curve, only so many columns: chosen by forward selection, or principal components.
    reduction: Literal["features", "components"] | None = None
    size: int = 0

    @property
    def key(self) -> str:
        return repr(self)

    def __call__(self, split: Split) -> Inputs:
        encoder = Encoder(list(split.categories)).fit(split.X_train)
        both = [encoder.transform(X) for X in (split.X_train, split.X_test)]
        size, chosen, indicators = min(self.size, both[0].shape[1]), {}, encoder.indicators()
        if self.reduction == "components":
            with config_context(transform_output="default"):
                both = list(map(StandardScaler().fit(both[0]).transform, both))
                axes = PCA(min(size, len(split.y_train) - 1), random_state=0).fit(both[0])
                both, indicators = list(map(axes.transform, both)), []
        elif self.reduction == "features":
            order, sources = forward_order(both[0], split.y_train, size), encoder.sources()
            both = [X[:, np.sort(order)] for X in both]
            chosen = {"columns": [split.names[sources[j]] for j in order]}
            indicators = encoder.indicators(sorted(order))
        return Inputs(both[0], both[1], chosen, indicators)


@dataclass(frozen=True, eq=False)
class AsTable:
    """A DataFrame of the user's own rows, in which only the cells that a fault changed differ."""

    #: All rows of the table. Simulated rows have none, and become a DataFrame of floats.
    frame: pd.DataFrame | None = None
    #: The predictors before any fault, and by position the frame's column for each that it has.
    clean: np.ndarray | None = None
    columns: Mapping[int, Any] = field(default_factory=dict)
    #: A fitted model takes the columns that it was fitted on and no others, perhaps as an array.
    fixed: tuple[Any, ...] | None = None
    as_array: bool = False
    #: Whether true and false with gaps must become numbers, since the model takes no objects.
    no_objects: bool = False

    @cached_property
    def key(self) -> str:
        if self.frame is None:
            return repr((self.fixed, self.as_array))
        kinds = [
            [name, str(kind), list(map(repr, getattr(kind, "categories", ())))]
            for name, kind in self.frame.dtypes.items()
        ]
        text = self.frame.loc[:, [kind == np.dtype(object) for kind in self.frame.dtypes]].map(repr)
        digest = sha256(repr((kinds, self.fixed, self.as_array, self.no_objects)).encode())
        for part in (self.frame.drop(columns=text.columns), text):
            digest.update(pd.util.hash_pandas_object(part).to_numpy().tobytes())
        return digest.hexdigest()

    def __call__(self, split: Split) -> Inputs:
        return Inputs(
            self._rows(split, split.X_train, split.train_rows),
            self._rows(split, split.X_test, split.test_rows),
        )

    def _rows(self, split: Split, X: np.ndarray, rows: np.ndarray | None) -> Any:
        if self.frame is None or self.clean is None:
            table = as_frame(X, split.names, split.categories)
        else:
            table, width = self.frame.iloc[rows], self.clean.shape[1]
            faulty, clean = X[:, :width], self.clean[rows]
            differs = (faulty != clean) & ~(np.isnan(faulty) & np.isnan(clean))
            table = table.copy()
            for j, name in self.columns.items():
                if differs[:, j].any():
                    table[name] = self._column(split, j, table[name], faulty[:, j], differs[:, j])
            if X.shape[1] > width:
                added = pd.DataFrame(X[:, width:], table.index, split.names[width:])
                named = all(isinstance(name, str) for name in table.columns)
                added.columns = (
                    added.columns if named else len(table.columns) + np.arange(added.shape[1])
                )
                table = pd.concat([table, added], axis=1)
        table = table if self.fixed is None else table[list(self.fixed)]
        return table.to_numpy() if self.as_array else table

    def _column(
        self, split: Split, j: int, before: pd.Series, values: np.ndarray, differs: np.ndarray
    ) -> Any:
        """Return a column with a fault's values, in its old type if that can hold them."""
        assert self.frame is not None
        assert self.clean is not None
        if np.isnan(values[differs]).all():
            after = before.mask(differs)
            return (
                after.astype(float).array
                if self.no_objects and after.dtype == object
                else after.array
            )
        if j in split.categories:
            codes, examples = np.unique(self.clean[:, j], return_index=True)
            taken = examples[np.searchsorted(codes, values).clip(max=len(codes) - 1)]
            return self.frame[before.name].iloc[taken].mask(np.isnan(values)).array
        fits = before.dtype.kind == "f" or (before.dtype.kind == "i" and not (values % 1).any())
        return pd.Series(values).astype(before.dtype if fits else float).array


InputForm = Encoded | AsTable


def as_frame(
    X: np.ndarray, names: Sequence[str], categories: Mapping[int, Sequence[str]]
) -> pd.DataFrame:
    frame = pd.DataFrame(X, columns=names)
    for j, values in categories.items():
        frame[names[j]] = as_strings(frame[names[j]].map(dict(enumerate(values))))
    return frame
