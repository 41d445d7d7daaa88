"""A user's table with the types that one model takes, and rows of it that faults have edited."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from spdoe.execution.jobs import cache_key_of
from spdoe.inputs.edits import with_values
from spdoe.inputs.readings import as_strings, as_texts


@dataclass(frozen=True, eq=False)
class TypedTable:
    """All rows of a table, with the types that one model takes."""

    #: None for simulated rows, which are numbers and text.
    frame: pd.DataFrame | None = None
    #: The frame's column for each predictor that it has, by the predictor's position.
    labels: Mapping[int, Any] = field(default_factory=dict)
    #: The predictors of these rows as numbers and codes.
    X: np.ndarray | None = None
    #: The columns that have the type category only because the model needs it.
    wrapped: frozenset[Any] = frozenset()
    #: With a test file: the position of its first row, and the types that some columns have in the
    #: table alone and in the test file alone.
    test_start: int = 0
    own_types: Mapping[Any, Sequence[Any]] = field(default_factory=dict)

    sent_once = True

    @cached_property
    def key(self) -> str:
        """A digest of the content and the types."""
        if self.frame is None:
            return ""
        hashes = [_hashed(self.frame.index.to_series())]
        hashes += [_hashed(column) for _, column in self.frame.items()]
        return cache_key_of([list(map(repr, self.frame.columns)), hashes, repr(self.own_types)])

    def rows(self, positions: np.ndarray) -> pd.DataFrame:
        assert self.frame is not None
        every = np.array_equal(positions, np.arange(len(self.frame)))
        rows = self.frame if every else self.frame.iloc[positions]
        if len(files := np.unique(positions >= self.test_start)) == 1 and self.own_types:
            return rows.astype({label: t[int(files[0])] for label, t in self.own_types.items()})
        return rows

    def label(self, j: int, frame: pd.DataFrame) -> Any:
        """Return a predictor's column in some rows of the frame, or None if it has none."""
        if self.frame is None or self.X is None:
            return frame.columns[j]
        added = j - self.X.shape[1]
        return self.labels.get(j) if added < 0 else frame.columns[self.frame.shape[1] + added]

    def values_of(self, j: int, codes: np.ndarray, names: tuple[str, ...]) -> pd.Series:
        """Return the values that some codes of a text column stand for."""
        if self.frame is None or self.X is None:
            return as_strings(pd.Series(np.array(names, object)[codes]))
        if j not in self._values:
            known, first_rows = np.unique(self.X[:, j], return_index=True)
            self._values[j] = self.frame[self.labels[j]].iloc[first_rows[~np.isnan(known)]]
        values = self._values[j]
        if not (is_new := codes >= len(values)).any():
            return values.take(codes)
        new, places = np.unique(codes[is_new], return_inverse=True)
        example = values.iloc[0] if len(values) else ""
        added = pd.Series([_like(names[code], example) for code in new]).take(places)
        if is_new.all():
            return added
        return with_values(values.take(np.where(is_new, 0, codes)), is_new, added)

    @cached_property
    def _values(self) -> dict[int, pd.Series]:
        """The value of each code, for the text columns that have been asked for."""
        return {}


@dataclass(frozen=True, eq=False)
class Edited:
    """Some rows of a table, with the columns that faults have changed. Those are put in last."""

    before: pd.DataFrame
    changed: Mapping[Any, pd.Series] = field(default_factory=dict)

    def column(self, label: Any) -> pd.Series:
        return self.changed[label] if label in self.changed else self.before[label]

    def with_column(self, label: Any, column: pd.Series) -> "Edited":
        if column.index is not self.before.index:
            column = column.set_axis(self.before.index)
        return Edited(self.before, {**self.changed, label: column})

    @cached_property
    def frame(self) -> pd.DataFrame:
        if not self.changed:
            return self.before
        frame = self.before.copy(deep=False)  # the other columns are shared, not copied
        for label, column in self.changed.items():
            frame.isetitem(frame.columns.get_loc(label), column)
        return frame


def _hashed(column: pd.Series) -> list[Any]:
    kind = column.dtype
    about = [
        str(kind),
        getattr(kind, "ordered", None),
        list(map(repr, getattr(kind, "categories", ()))),
    ]
    about += sorted(map(str, set(map(type, column)))) if kind == np.dtype(object) else []
    values = column if kind.kind in "biufmM" else pd.Series(as_texts(column), dtype=object)
    hashes = pd.util.hash_pandas_object(values, index=False).to_numpy()
    return [about, sha256(hashes.tobytes()).hexdigest()]


def _like(text: str, example: Any) -> Any:
    """Return the value that a text spells, in the type of an example if it can have that."""
    with suppress(ValueError, TypeError, ArithmeticError):
        if isinstance(example, bool | np.bool_):
            return bool(("false", "true").index(text.casefold()))
        if isinstance(example, int | float | np.number):
            return pd.to_numeric(text)
        if isinstance(example, datetime):
            return pd.Timestamp(text, tz=example.tzinfo)
        if isinstance(example, date):
            return date.fromisoformat(text)
        if isinstance(example, Decimal | pd.Timedelta):
            return type(example)(text)
    return text
