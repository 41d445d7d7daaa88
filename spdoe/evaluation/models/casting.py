"""Cast a table to a model's schema, and list the other readings that the schema leaves open."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import InputError
from spdoe.evaluation.models.inputs import Form
from spdoe.evaluation.models.inspection import first_step, is_a, params_of, parts_of
from spdoe.evaluation.models.libraries import takes_categories
from spdoe.evaluation.models.schema import ColumnType, schema_of
from spdoe.inputs.dataset import readings_of
from spdoe.inputs.keys import TableBlock
from spdoe.inputs.predictors import looks_like_an_id
from spdoe.inputs.readings import (
    Readings,
    as_category,
    as_numbers,
    as_texts,
    in_plain_spelling,
    is_text,
)
from spdoe.inputs.table import Table
from spdoe.inputs.table.cells import loose, truncate_list

#: The other ways to read a file's column, in the words of the report.
NUMBERS, TIMES, WRITTEN, TRIMMED, CATEGORIES, KNOWN = (
    "as numbers", "as dates or durations", "as text", "in its plain spelling", "as categories",
    "as the categories that the model knows",
)  # fmt: skip
TYPED_REMEDY = "Save the table as Parquet, or pass a DataFrame, with the types used in training."


@dataclass
class Offer:
    """One way to give a table to a model, and the alternatives in case the model refuses it."""

    readings: Readings
    #: The columns by name, and the forms in which to hand them over, the likeliest first.
    columns: dict[str, pd.Series]
    forms: list[Form] = field(default_factory=list)
    #: The columns that the model reads, as far as it says.
    read: list[str] = field(default_factory=list)
    #: By way and name, the other readings of the columns.
    others: dict[tuple[str, str], pd.Series] = field(default_factory=dict)
    #: Those of the other readings that the model may prefer, even if it accepts the first.
    rivals: list[tuple[str, str]] = field(default_factory=list)
    #: The columns of whole numbers, which a model that knows them as text may silently ignore.
    inert: list[str] = field(default_factory=list)
    #: The way in which each column is read, unless that is pandas' own.
    ways: dict[str, str] = field(default_factory=dict)
    #: The columns that the model takes as categories, and those whose categories it cannot list.
    coded: set[str] = field(default_factory=set)
    hashed: list[str] = field(default_factory=list)
    #: Whether the first form leaves out IDs, which the model may turn out to need.
    without_ids: bool = False

    def frame(self) -> pd.DataFrame:
        return self.readings.frame(self.columns)


def offers(model: Any, tables: Sequence[Table], block: TableBlock, fitted: bool) -> list[Offer]:
    """Return the ways to give these tables to a model. Refuse a table that cannot be cast."""
    usual = _Caster(model, readings_of(tables, block), block, fitted).offer()
    if any(t.polars is None for t in tables) or any(f.categories for f in usual.forms):
        return [usual]
    if not fitted and takes_categories(first_step(model)):
        return [usual]
    own = _Caster(model, readings_of(tables, block, arrow=True), block, fitted).offer()
    types = {
        own.readings.labels[n]: t
        for n, t in zip(tables[0].header, tables[0].polars.dtypes, strict=True)
        if n in own.columns
    }
    own.forms = [
        replace(f, container="polars", polars_types=types)
        for f in own.forms
        if f.container == "pandas"
    ]
    return [offer for offer in (own, usual) if offer.forms]


class _Caster:
    def __init__(self, model: Any, readings: Readings, block: TableBlock, fitted: bool) -> None:
        self.model, self.readings, self.block, self.fitted = model, readings, block, fitted
        main = readings.main
        self.categorical, self.numeric, self.new_values = (
            set(main.find_all(names))
            for names in (block.categorical, block.numeric, block.new_values)
        )
        self.group = block.group and main.find(block.group)
        self.asked = {*self.categorical, *self.numeric, *map(main.find, block.predictors)}
        self.columns = {
            name: readings.usual(name)
            for name in readings.labels
            if name not in main.index_columns or name in self.asked
        }
        self.schema = schema_of(model, readings.frame(self.columns))
        later = self.schema.later
        self.later_keys = self._found(later.columns if later and later.columns else ())

    def offer(self) -> Offer:
        keys = self._matched()
        offer = self._cast_columns(keys)
        form = self._usual_form(keys, offer.read)
        offer.forms = [form, *self._other_forms(form)]
        if not form.fixed and (ids := self._unasked_ids(offer.read)):
            names = {label: name for label, name in form.names.items() if label not in ids}
            if names:
                offer.forms.insert(0, replace(form, names=names))
                offer.without_ids = True
        return offer

    def _cast_columns(self, keys: dict[str, Hashable]) -> Offer:
        """Cast each column. One that cannot be cast is an error only if the model reads it."""
        readings, schema = self.readings, self.schema
        self.columns |= {name: readings.usual(name) for name in keys if name not in self.columns}
        offer, errors = Offer(readings, self.columns), {}
        for name, key in keys.items():
            try:
                if key not in schema.unread or not schema.keys:
                    self._cast(offer, name, key)
            except InputError as error:
                errors[name] = error
        # A pipeline that is still to be fitted may select its columns by the types they now have.
        unread = schema.unread if schema.keys else schema_of(self.model, offer.frame()).unread
        offer.read = [name for name in keys if keys[name] not in unread]
        for name in offer.read:
            if name in errors:
                raise errors[name]
        offer.others = {key: other for key, other in offer.others.items() if key[1] in offer.read}
        offer.inert = [name for name in offer.inert if name in offer.read]
        offer.rivals = [key for key in offer.rivals if key in offer.others]
        return offer

    def _usual_form(self, keys: dict[str, Hashable], read: list[str]) -> Form:
        readings, schema, labels = self.readings, self.schema, self.readings.labels
        wrapped = {
            labels[name]: column.dtype
            for name, column in self.columns.items()
            if column.dtype == "category"
            and (schema.types.get(keys.get(name)) == "category" or not readings.typed)
        }
        numbers = (name for name in read if schema.types.get(keys[name]) == "number")
        return Form(
            {labels[name]: self._spelled(name, key) for name, key in keys.items()},
            "array" if schema.count else "pandas",
            fixed=self.fitted or bool(schema.keys),
            categories=wrapped,
            numbers=frozenset(labels[name] for name in numbers),
        )

    def _unasked_ids(self, read: list[str]) -> set[Any]:
        """Return the columns of numbers that look like IDs, unless user or model names them."""
        named, readings = _named_in_parameters(self.model), self.readings
        if _selects_by_position(self.model, named):
            return set()
        return {
            readings.labels[name]
            for name in read
            if named.isdisjoint({name, readings.labels[name]})
            and (numbers := as_numbers(self.columns[name])) is not None
            and looks_like_an_id(readings.main, name, numbers, self.asked)
        }

    def _matched(self) -> dict[str, Hashable]:
        """Return the columns that the model gets, in its order, with the schema's key of each."""
        schema, readings, main = self.schema, self.readings, self.readings.main
        usual = [name for name in self.columns if name != self.group]
        if schema.count:
            listed = map(main.find, self.block.predictors)
            usual = [name for name in listed if name in usual] or usual
            if len(usual) != schema.count:
                raise InputError(
                    f"the model was fitted on {schema.count} columns without names, and the table "
                    f"gives it {len(usual)}: {truncate_list(usual, 12)}. List the others under "
                    "drop, or the model's own in their order under predictors."
                )
            return {name: j for j, name in enumerate(usual)}
        if schema.columns is None:
            order = self.later_keys
            ordered = iter([name for name in order if name in usual])
            usual = [next(ordered) if name in order else name for name in usual]
            return {name: readings.labels[name] for name in usual}
        keys = self._found(schema.columns)
        covered = {*keys.values(), *schema.unread}
        if lacking := [repr(str(key)) for key in schema.columns if key not in covered]:
            raise InputError(
                f"the model was fitted on the column {truncate_list(lacking)}, which "
                "it cannot get from this table. Add it, and do not drop it."
            )
        return keys

    def _found(self, wanted: Sequence[Hashable]) -> dict[str, Hashable]:
        """Find a model's columns in the table. Letter case counts only if two names need it."""
        header, found = self.readings.main.header, dict[Hashable, str]()
        for spell in (str, _underscored, lambda name: _underscored(loose(name))):
            spelled: dict[str, set[str]] = {}
            for name in self.readings.labels.keys() - found.values():
                for text in (name, header[name].label):
                    spelled.setdefault(spell(text), set()).add(name)
            for key in (key for key in wanted if key not in found):
                if len(alike := spelled.pop(spell(key), set())) == 1:
                    found[key] = alike.pop()
        return {found[key]: key for key in wanted if key in found}

    def _spelled(self, name: str, key: Hashable) -> Hashable:
        label = self.readings.labels[name]
        return label if self.schema.count or key in (str(label), _underscored(label)) else key

    def _other_forms(self, form: Form) -> Iterator[Form]:
        """Yield the other names, sets of columns and containers that the schema allows."""
        schema, labels = self.schema, self.readings.labels
        if schema.later and schema.columns is None and not schema.count:
            needed = {labels[name]: key for name, key in self.later_keys.items()}
            fewer = {label: needed[label] for label in form.names if label in needed}
            if fewer and fewer != form.names:
                yield replace(form, names=form.names | fewer)
                yield replace(form, names=fewer)
        if "category" in schema.types.values():
            return
        if not schema.keys:
            header = self.readings.main.header
            as_written = {labels[name]: header[name].label for name in self.columns}
            for spell in (as_written.get, loose):
                if (names := {label: spell(label) for label in form.names}) != form.names:
                    yield replace(form, names=names)
            if self.group in self.columns:
                with_group = (n for n in self.columns if labels[n] in form.names or n == self.group)
                yield replace(form, names={labels[name]: labels[name] for name in with_group})
        if not schema.columns:
            yield replace(form, container="pandas" if schema.count else "array")
        if find_spec("polars") and find_spec("pyarrow"):
            yield replace(form, container="polars")

    def _cast(self, offer: Offer, name: str, key: Hashable) -> None:
        readings, schema, usual = self.readings, self.schema, self.columns[name]
        kind, known = schema.types.get(key), schema.categories.get(key)
        if readings.main.frame is None:
            readings.main.require_saved(name, readings.main.columns[name])
        column = self._typed(name, kind, known, key in schema.by_code)
        if known is not None and name not in self.new_values:
            _require_known(name, column, known)
        if known is not None and not np.array_equal(as_texts(column), as_texts(usual)):
            offer.ways[name] = KNOWN
        if kind == "category" and column.dtype != "category":
            column = as_category(column, known or ())
        if (
            kind in (None, "code")
            and known is None
            and not (readings.typed or name in self.numeric)
        ):
            column = self._open(offer, name, kind)
        if kind is None and (later := self._as_a_later_part_knows(name)) is not None:
            offer.others[KNOWN, name] = later
        offer.columns[name] = column
        offer.coded |= {name} if kind in ("code", "category", "text") else set()
        offer.hashed += [name] if key in schema.hashed and name not in self.new_values else []

    def _typed(
        self, name: str, kind: ColumnType | None, known: Sequence[Any] | None, by_code: bool
    ) -> pd.Series:
        """Return a column in the type that the schema asks for."""
        readings, column = self.readings, self.columns[name]
        if by_code and column.dtype != "category":
            raise InputError(
                f"the model needs the categories of '{name}', such as {example_of(column)}, in the "
                f"order that they had in training, and it has not stored that order. {TYPED_REMEDY}"
            )
        if known is not None and kind != "number":
            return readings.as_known(name, known)
        if name in self.numeric and kind in (None, "number"):
            return readings.numbers(name, required=True)
        if kind == "number" and is_text(column):
            if not readings.typed:
                return readings.numbers(name, required=True)
            if (wrong := pd.to_numeric(column, errors="coerce").isna() & column.notna()).any():
                raise InputError(
                    f"the model takes numbers in '{name}', but that holds text, such as "
                    f"{example_of(column[wrong])}. Convert the column as it was for training."
                )
        if kind == "text" and not readings.typed:
            return readings.written(name)
        if not is_text(column) and (problem := readings.ambiguity(name)) is not None:
            raise problem
        return column

    def _open(self, offer: Offer, name: str, kind: ColumnType | None) -> pd.Series:
        """Return a file's column whose type the model does not say, and note its other readings."""
        readings, usual = self.readings, self.columns[name]
        numbers = readings.numbers(name) if is_text(usual) else None
        fractions = usual.dtype.kind == "f" and np.nansum(np.nan_to_num(usual.to_numpy()) % 1) > 0
        if (
            (fractions and name not in self.categorical)
            or usual.dtype.kind in "mM"
            or usual.isna().all()
        ):
            return usual
        written = readings.written(name)
        differs = not np.array_equal(as_texts(written), as_texts(usual))
        if name in self.categorical and kind is None:
            return self._declared_categorical(offer, name, written)
        others = {
            NUMBERS: numbers,
            TIMES: readings.times(name),
            WRITTEN: written if differs or not is_text(usual) else None,
            TRIMMED: _trimmed(usual),
            CATEGORIES: as_category(usual) if numbers is None else None,
        }
        if numbers is not None and not (self.fitted or _has_own_code(self.model)):
            # A pipeline that picks its columns by type would take such numbers for categories.
            others[NUMBERS], others[WRITTEN], others[TRIMMED], usual = None, usual, None, numbers
            offer.ways[name], differs = NUMBERS, True
        offer.others |= {(way, name): other for way, other in others.items() if other is not None}
        offer.inert += [] if is_text(usual) or numbers is not None else [name]
        offer.rivals += [(WRITTEN, name)] if differs else []
        offer.rivals += [(TRIMMED, name)] if others[TRIMMED] is not None else []
        return usual

    def _declared_categorical(self, offer: Offer, name: str, written: pd.Series) -> pd.Series:
        """Return a file's column that the study lists under categorical. Leading zeros are kept."""
        usual = self.columns[name]
        has_zeros = usual.dtype.kind in "if" and written.str.match(r"0\d").any()
        column = written if has_zeros else usual
        if _selects_text_only(self.model):
            return column
        offer.others[CATEGORIES, name] = as_category(written)
        offer.others[WRITTEN, name] = written
        offer.inert.append(name)
        return as_category(column.convert_dtypes() if column.dtype.kind == "f" else column)

    def _as_a_later_part_knows(self, name: str) -> pd.Series | None:
        later = self.schema.later
        if later is None or (key := self.later_keys.get(name)) not in later.categories:
            return None
        column = self.readings.as_known(name, later.categories[key])
        wrapped = later.types.get(key) == "category" and column.dtype != "category"
        return as_category(column, later.categories[key]) if wrapped else column


def _underscored(name: Hashable) -> str:
    """LightGBM writes a space in a column's name as _."""
    return str(name).replace(" ", "_")


def _trimmed(column: pd.Series) -> pd.Series | None:
    plain = in_plain_spelling(column) if is_text(column) else column
    return None if plain is column else plain


def example_of(column: pd.Series) -> str:
    """Return a column's commonest value, for a message."""
    counts = pd.Series(as_texts(column)).value_counts()
    if counts.empty:
        return "an empty cell"
    text = f"{counts.index[0]:.40}"
    return text if as_numbers(column) is not None else repr(text)


def _require_known(name: str, column: pd.Series, known: Sequence[Any]) -> None:
    filled = column.dropna().astype(object)
    if len(filled) and (unknown := ~filled.isin(list(known))).mean() > 0.5:
        examples = truncate_list((repr(value) for value in known if not pd.isna(value)), 3)
        raise unknown_values(name, filled[unknown], unknown.mean(), f" It knows {examples}.")


def unknown_values(name: str, values: pd.Series, share: float, known: str = "") -> InputError:
    return InputError(
        f"the model does not know {share:.0%} of the values in '{name}', such as "
        f"{example_of(values)}.{known} Give the column the spelling and the type that it had in "
        "training or, if the values really are new, list it under new_values (--new-values)."
    )


def _named_in_parameters(estimator: Any) -> set[str | int]:
    """Return all the names and integers in an estimator's parameters that may stand for columns."""
    named: set[str | int] = set()
    for part in parts_of(estimator).values():
        selected = (step[2] for step in getattr(part, "transformers", ()))
        for value in (*params_of(part).values(), *selected):
            if isinstance(value, str):
                named.add(value)
            elif isinstance(value, list | tuple | pd.Index | np.ndarray):
                named.update(item for item in value if isinstance(item, str | int))
    return named


def _selects_by_position(estimator: Any, named: set[str | int]) -> bool:
    """Tell whether leaving out a column could shift the columns that an estimator selects."""
    return any(type(item) is int for item in named) and any(
        is_a(part, "ColumnTransformer") or "cat_features" in params_of(part)
        for part in parts_of(estimator).values()
    )


def _has_own_code(estimator: Any) -> bool:
    """Tell whether a pipeline has a step that may parse text in its own way."""
    return any(
        is_a(part, "FunctionTransformer")
        or (hasattr(part, "transform") and type(part).__module__.partition(".")[0] != "sklearn")
        for part in parts_of(estimator).values()
    )


def _selects_text_only(estimator: Any) -> bool:
    """Tell whether a pipeline selects text columns by type, and would miss categorical ones."""
    return any(
        "category" not in (kinds := repr(selector.dtype_include).casefold())
        and any(kind in kinds for kind in ("object", "str", "'o'"))
        for part in parts_of(estimator).values()
        if is_a(part, "ColumnTransformer")
        for _, _, selector in part.transformers
        if hasattr(selector, "dtype_include")
    )
