"""The forms in which a classifier gets its rows, and which form and columns a model needs."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from hashlib import sha256
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from spdoe.errors import InputError
from spdoe.estimators.encoding import Encoder, forward_order
from spdoe.estimators.indicators import Indicators
from spdoe.evaluation.cells import TypedTable
from spdoe.evaluation.models.inspection import first_step, from_library, is_a, parts_of
from spdoe.evaluation.models.libraries import asks_for_categories, takes_categories
from spdoe.evaluation.models.schema import schema_of, selections
from spdoe.evaluation.shared_rows import once_for_shared_rows
from spdoe.evaluation.split import Split
from spdoe.inputs.readings import as_category, as_numbers
from spdoe.inputs.table.cells import truncate_list


@dataclass(frozen=True)
class Inputs:
    train: Any
    test: Any
    #: Choices made from the training rows while preparing the inputs, such as selected columns.
    chosen: dict[str, Any] = field(default_factory=dict)
    indicators: Indicators = ()
    #: If ``train`` has a row for each bag, the split's training row that stands for each.
    learnt: np.ndarray | None = None

    def for_each_row(self, values: np.ndarray) -> np.ndarray:
        """Given a value per training row of the split, return a value per row of ``train``."""
        return values if self.learnt is None else values[self.learnt]


class InputForm(Protocol):
    @property
    def key(self) -> str:
        """Forms with the same key make the same inputs."""

    @property
    def table(self) -> TypedTable | None:
        """The table whose rows the split must carry, if the form needs more than numbers."""

    def __call__(self, split: Split) -> Inputs: ...


@once_for_shared_rows
def _encoded(train: np.ndarray, text: tuple[int, ...]) -> tuple[Encoder, np.ndarray]:
    encoder = Encoder(list(text)).fit(train)
    return encoder, encoder.transform(train)


@dataclass(frozen=True)
class Encoded:
    """A numeric matrix without missing values, from an `Encoder` fitted to the training rows."""

    #: For a curve, how to reduce the data to ``size`` columns: by forward selection, or to
    #: principal components.
    reduction: Literal["features", "components"] | None = None
    size: int = 0

    table = None

    @property
    def key(self) -> str:
        return repr(self)

    def __call__(self, split: Split) -> Inputs:
        encoder, train = _encoded(split.X_train, tuple(split.categories))
        both = [train, encoder.transform(split.X_test)]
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
class Form:
    """How the rows of a table are handed to one model."""

    #: The columns that the model gets, in its order, with its name for each. Empty for all.
    names: dict[Any, Any] = field(default_factory=dict)
    container: Literal["pandas", "array", "polars"] = "pandas"
    #: Whether the model takes no further columns, such as those that a fault adds.
    fixed: bool = False
    #: The columns that must have the type category, with their clean type.
    categories: Mapping[Any, Any] = field(default_factory=dict)
    #: The columns that must have a numeric type, which booleans with gaps and decimals do not.
    numbers: frozenset[Any] = frozenset()
    #: If the user gave a frame of polars, its types.
    polars_types: Mapping[Any, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        names = list(self.names.items())
        needs = (sorted(map(repr, labels)) for labels in (self.categories, self.numbers))
        return repr((names, self.container, self.fixed, *needs, self.polars_types))

    def names_in(self, frame: pd.DataFrame, clean: pd.DataFrame | None) -> dict[Any, Any]:
        """Return the columns that the model gets of some rows, to which faults may have added."""
        if not self.names:
            return dict(zip(frame.columns, frame.columns, strict=True))
        added = () if self.fixed or clean is None else frame.columns[clean.shape[1] :]
        return {**self.names, **{label: label for label in added}}

    def __call__(self, frame: pd.DataFrame, clean: pd.DataFrame | None = None) -> Any:
        names = self.names_in(frame, clean)
        every = list(names) == frame.columns.tolist()
        table = (frame if every else frame[list(names)]).copy(deep=False)
        for label, kind in table.dtypes.items() if self.categories or self.numbers else ():
            if label in self.categories and kind != "category":
                known = self.categories[label]
                table[label] = as_category(table[label], known.categories, known.ordered)
            elif label in self.numbers and kind.kind == "O" and kind != "category":
                with suppress(ValueError, TypeError):  # a user's fault may have put text there
                    table[label] = table[label].to_numpy(float, na_value=np.nan)
        if self.container == "array":
            numeric = all(kind.kind in "biuf" for kind in table.dtypes)
            plain = not numeric or (table.iloc[:0].to_numpy().dtype != object)
            return table.to_numpy() if plain else table.to_numpy(float, na_value=np.nan)
        if self.container == "polars":
            return _as_polars(table, self.polars_types).rename(
                {str(k): str(v) for k, v in names.items()}
            )
        return (
            table
            if list(names) == list(names.values())
            else table.set_axis(list(names.values()), axis=1)
        )


def _as_polars(table: pd.DataFrame, types: Mapping[Any, Any]) -> Any:
    """Convert to polars. Arrow's types stand for all of polars' but its two kinds of categories."""
    import polars

    frame = polars.from_pandas(table, nan_to_null=not types)
    for name, kind in types.items():
        if name in frame.columns and isinstance(kind, polars.Enum):
            values = frame[name].cast(polars.String)
            known = [*kind.categories, *values.drop_nulls().unique(maintain_order=True)]
            frame = frame.with_columns(values.cast(polars.Enum(list(dict.fromkeys(known)))))
        elif name in frame.columns and isinstance(kind, polars.Categorical):
            frame = frame.with_columns(frame[name].cast(polars.String).cast(kind))
    return frame


@dataclass(frozen=True, eq=False)
class AsTable:
    """The user's own rows, in which only the cells that a fault changed differ."""

    table: TypedTable = field(default_factory=TypedTable)
    form: Form = field(default_factory=Form)
    #: By name, the way in which a column is read, unless pandas would read it so.
    ways: Mapping[str, str] = field(default_factory=dict)

    @property
    def notes(self) -> tuple[str, ...]:
        """Phrases that name the columns which are read in each of the `ways`."""
        return tuple(
            f"{truncate_list(repr(name) for name in self.ways if self.ways[name] == way)} {way}"
            for way in dict.fromkeys(self.ways.values())
        )

    @cached_property
    def key(self) -> str:
        return sha256((self.table.key + self.form.key).encode()).hexdigest()

    def __call__(self, split: Split) -> Inputs:
        # A model that is already fitted has no training rows.
        train = self.form(split.frame("train"), self.table.frame) if len(split.y_train) else None
        return Inputs(train, self.form(split.frame("test"), self.table.frame))


#: The packages whose steps encode a DataFrame.
_ENCODERS = ("category_encoders", "feature_engine", "skrub")


def wants_the_table(estimator: Any, has_categories: bool) -> bool:
    """Tell whether a model does its own encoding, so that it gets the raw table by default."""
    parts = parts_of(estimator).values()
    if any(is_a(part, "ColumnTransformer") or from_library(part, *_ENCODERS) for part in parts):
        return True
    frozen = bool(schema_of(estimator).keys)
    return (
        frozen or asks_for_categories(estimator) or (has_categories and takes_categories(estimator))
    )


def for_a_booster(frame: pd.DataFrame, form: Form, predictors: Collection[Any]) -> Form:
    """Hand text predictors over as categories, and leave out other text and dates."""
    names, numbers, categories = {}, set(), dict(form.categories)
    for label, name in form.names.items():
        column = frame[label]
        if column.dtype == "category":
            categories[label] = column.dtype
        elif as_numbers(column) is not None or pd.api.types.infer_dtype(column) == "boolean":
            numbers.add(label)
        elif label in predictors:
            categories[label] = as_category(column).dtype
        else:
            continue
        names[label] = name
    return replace(form, names=names, numbers=frozenset(numbers), categories=categories)


def _unfitted_selection(estimator: Any) -> Any:
    """Return the ColumnTransformer that gets the table itself, if it is still to be fitted."""
    step = first_step(estimator)
    return step if is_a(step, "ColumnTransformer") and not hasattr(step, "transformers_") else None


def select_by_clean_types(estimator: Any, clean: pd.DataFrame) -> None:
    """Let a pipeline that picks columns by their type pick the same ones under every fault.

    Missing values turn integer columns into floats and boolean columns into objects. A selector
    would then drop the column, and that loss would be mistaken for the effect of the missing
    values.
    """
    if (selection := _unfitted_selection(estimator)) is not None:
        empty = clean.iloc[:0].copy()
        selection.transformers = [
            (
                name,
                step,
                partial(_as_if_clean, chosen, empty)
                if hasattr(chosen, "dtype_include")
                else chosen,
            )
            for name, step, chosen in selection.transformers
        ]


def _as_if_clean(selector: Callable[[Any], Any], clean: pd.DataFrame, X: pd.DataFrame) -> Any:
    return selector(pd.concat([clean, X.iloc[:0].drop(columns=clean.columns)], axis=1))


def selection_doubts(estimator: Any, frame: pd.DataFrame) -> list[str]:
    """Return the pipeline steps that select no column. Refuse a step that names an absent one."""
    if (selection := _unfitted_selection(estimator)) is None:
        return []
    try:
        steps = list(selections(selection.transformers, frame))
    except IndexError:
        return []  # the positions may be of columns that a fault adds
    named = (name for _, _, names in steps for name in names)
    if lacking := [n for n in named if n not in frame and not str(n).startswith("noise feature")]:
        raise InputError(
            f"the pipeline names the column {truncate_list(map(repr, lacking))}, which it is not "
            f"given. It gets {truncate_list(frame.columns, 20)}: every column but the target, the "
            "group and those under drop."
        )
    return [name for name, step, names in steps if not names and step != "drop"]
