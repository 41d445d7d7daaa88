"""A user's table as classifiers need it: predictors, classes, groups and bags."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import InputError, warn_the_caller
from spdoe.inputs.keys import TableBlock
from spdoe.inputs.labels import as_given, check_classes, in_order, labelled_rows, require_distinct
from spdoe.inputs.predictors import Column, Typed, read_predictors
from spdoe.inputs.readings import Readings
from spdoe.inputs.table import Sample, Table, bundled, read_table
from spdoe.inputs.table.cells import (
    column_of,
    is_listed,
    joined_text,
    plain_spelling,
    truncate_list,
    unused_na_values,
)

#: A sample that leaves a class with fewer rows than this gives a warning.
FEW_OF_A_CLASS = 20


@dataclass(frozen=True)
class TableFacts:
    """How a user's table was read."""

    columns: tuple[Column, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def warn(self) -> None:
        for text in self.warnings:
            warn_the_caller(text)

    def shown(self, most: int) -> list[Column]:
        """Return at most ``most`` columns in table order, omitting ordinary numeric ones first."""
        kept = sorted(self.columns, key=lambda c: c.role == "number")[:most]
        return [column for column in self.columns if column in kept]


@dataclass(frozen=True)
class Dataset:
    #: A column per predictor. NaN is missing, and a text value is coded by its position in the
    #: column's categories.
    X: np.ndarray
    #: Each row's position in ``classes``, and each row's group number. If the table is not
    #: `labelled`, the classes are a fitted model's, and ``y`` has its decisions on the clean rows.
    y: np.ndarray
    groups: np.ndarray | None
    #: Number of rows, at the end, that come from a test file.
    test_rows: int
    names: tuple[str, ...]
    categories: dict[int, tuple[str, ...]]
    classes: tuple[str, ...]
    #: The file's name, and the target's as the table spells it, or "" if it has none.
    name: str
    target: str
    facts: TableFacts
    #: The tables that the dataset was read from. They are not sent to workers.
    tables: tuple[Table, ...] = ()
    #: The keys that they were read with.
    block: TableBlock | None = None
    #: The positions of the predictors whose text is no set of categories, such as dates and IDs.
    opaque: frozenset[int] = frozenset()
    #: Whether the labels must stay text, though they look like numbers or like true and false.
    text_labels: bool = False
    #: If each row here stands for a bag: the dataset of the individual rows, and each row's bag.
    instances: "Dataset | None" = None
    bags: np.ndarray | None = None
    #: The positions of rows that are not trained on, since the test file has them too.
    untrained: np.ndarray | None = None
    #: The column of the rows' times and that of their groups or subjects, given or found.
    time: str | None = None
    group: str | None = None

    sent_once = True

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"tables": (), "block": None}

    @property
    def labelled(self) -> bool:
        return bool(self.target)

    @property
    def by_row(self) -> "Dataset":
        """The rows that models get and that faults change."""
        return self.instances or self

    @property
    def units(self) -> str:
        """The word for the units that are split, classified and counted."""
        return "rows" if self.bags is None else "bags"

    @cached_property
    def labels(self) -> np.ndarray:
        """The classes as the user's own code knows them."""
        return np.array(self.classes) if self.text_labels else as_given(self.classes)

    def with_classes(self, others: Iterable[str]) -> "Dataset":
        """Add classes that no row has."""
        classes = in_order([*self.classes, *others])
        return replace(self, classes=classes, y=pd.Index(classes).get_indexer(self.classes)[self.y])

    def text(self, column: str) -> np.ndarray:
        """Return any column of the table and its test file, as text."""
        return joined_text(self.tables, column)

    @property
    def numeric(self) -> np.ndarray:
        return np.array([j not in self.categories for j in range(len(self.names))])

    @cached_property
    def digest(self) -> str:
        """A digest of the content, which is the same however the file was saved."""
        metadata = [self.names, self.categories, self.classes, self.test_rows, self.groups is None]
        metadata += [] if self.labelled else ["no labels"]
        metadata += ["text labels"] if self.text_labels else []
        metadata += [self.by_row.digest, self.bags.tolist()] if self.bags is not None else []
        digest = hashlib.sha256(json.dumps(metadata).encode())
        for values in (self.X, self.y, self.y if self.groups is None else self.groups):
            digest.update(np.ascontiguousarray(values, dtype=float).data)
        return digest.hexdigest()


def load_dataset(
    block: TableBlock, folder: Path, taken: Mapping[str, str] | None = None
) -> Dataset:
    """Read a table for classifiers that need numbers."""
    warnings: list[str] = []
    return dataset_of(read_tables(block, folder, warnings), block, taken or {}, warnings)


def read_tables(
    block: TableBlock, folder: Path, warnings: list[str], sample: int | None = None, seed: int = 0
) -> list[Table]:
    """Read the table, and its test file if it has one. With a target, keep the labelled rows.

    Paths are relative to ``folder``. If a table has more than ``sample`` rows, that many are drawn
    at random.
    """
    wanted = block.label_column
    drawn = None if sample is None else Sample(sample, seed, wanted, block.group)

    def read(source: Any) -> Table:
        return read_table(locate(source, folder), block, [wanted] if wanted else [], drawn)

    if block.dataset:
        tables = [drawn.of(bundled(block.dataset)) if drawn else bundled(block.dataset)]
    else:
        tables = [read(block.frame if block.file is None else block.file)]
    tables += [] if block.test_file is None else [read(block.test_file)]
    if wanted is None:
        return tables
    for table in tables:
        warnings += _thinned_classes(table, table.find(wanted))
    as_written = tables[0].find(wanted) in map(tables[0].find, block.categorical)
    return [labelled_rows(t, t.find(wanted), warnings, as_written=as_written) for t in tables]


def _thinned_classes(table: Table, target: str) -> list[str]:
    """Return a warning if a sample has left a class with very few rows."""
    if table.drawn_from is None:
        return []
    kept = Counter(map(plain_spelling, table.text(target)))
    thinned = sorted(
        (count, label, total)
        for label, total in table.drawn_from.items()
        if (count := kept[plain_spelling(label)]) < min(total, FEW_OF_A_CLASS)
        and label
        and not is_listed([label], table.layout.na_values)[0]
    )
    each = truncate_list((f"{n} of the {total:,} rows of '{c}'" for n, c, total in thinned), 3)
    return [f"The sample has only {each}. Raise or remove `sample`."] if thinned else []


def readings_of(tables: Sequence[Table], block: TableBlock, *, arrow: bool = False) -> Readings:
    """Return the columns that a model may get: all but the target and those that are dropped."""
    main = tables[0]
    withheld = set(map(main.find, filter(None, [block.label_column, *block.drop])))
    if block.predictors:
        withheld |= main.columns.keys() - set(map(main.find, block.predictors))
    return Readings(tables, withheld, arrow=arrow)


def dataset_of(
    tables: list[Table],
    block: TableBlock,
    taken: Mapping[str, str],
    warnings: list[str],
    typed: Typed | None = None,
) -> Dataset:
    """``taken`` gives the role of any further column that is not a predictor.

    A table without a target has no classes yet, and ``y`` is 0 in every row.
    """
    notes = [f"In {Path(t.name).name}, {'; '.join(t.notes)}." for t in tables if t.notes]
    warnings += unused_na_values(tables)
    main, target = tables[0], tables[0].find(block.label_column) if block.label_column else ""
    if target in (taken := {main.find(name): role for name, role in taken.items()}):
        raise InputError(f"'{target}' is the target, so the rows cannot be split by it.")
    classes, y = _classes(tables, block, target, warnings)
    roles = ({target: f"target, {len(classes):,} classes"} if target else {}) | taken

    groups, typed = None, typed or Typed()
    if block.group is not None:
        groups = read_groups(tables, block.group)
        if main.find(block.group) == target:
            raise InputError(f"'{target}' is both the target and the group. Name two columns.")
        roles[main.find(block.group)] = f"group, {groups.max() + 1:,} groups"
    for name in map(main.find, block.drop):
        if name == target:
            raise InputError(
                f"'{target}' is the target and cannot be dropped. Remove it from drop."
            )
        roles.setdefault(name, "dropped as asked")
    if block.predictors:
        chosen = {main.find(name) for name in block.predictors}
        roles = dict.fromkeys(main.columns.keys() - chosen, "dropped as asked") | roles
    listed = set(map(main.find, (*block.predictors, *block.categorical, *block.numeric)))
    for name in set(main.index_columns) - listed - typed.columns.keys():
        roles.setdefault(name, "the index")
    for name in main.columns.keys() - typed.columns.keys() if typed.only else ():
        roles.setdefault(name, "not in the test file")

    predictors = read_predictors(tables, roles, block.categorical, block.numeric, listed, y, typed)
    tested = len(y) - len(main.rows)
    sizes = truncate_list(
        (f"{c:.30} ({n:,})" for c, n in zip(classes, np.bincount(y), strict=bool(target))), 6
    )
    columns = tuple(
        replace(c, content=sizes) if c.name == target else c for c in predictors.columns
    )
    facts = TableFacts(columns, (*notes, *predictors.notes), (*warnings, *predictors.warnings))
    name = ("a random sample of " if main.drawn_from else "") + Path(main.name).name
    return Dataset(
        predictors.X, y, groups, tested, predictors.names, predictors.categories, classes,
        name, target, facts, tuple(tables), block, predictors.opaque,
        bool(target) and _labels_are_text(main, target) and as_given(classes).dtype.kind != "U",
        group=block.group and main.find(block.group),
    )  # fmt: skip


def with_roles_as_predictors(data: Dataset, typed: Typed) -> Dataset:
    """Append the columns that faults may hit although they have a role, such as the group."""
    columns = {column.name: column for column in data.facts.columns}
    if not (names := set(typed.aimed_at) - set(data.names)):
        return data
    assert data.block is not None
    others = dict.fromkeys(columns.keys() - names, "")
    block, count = data.block, len(data.names)
    added = read_predictors(
        data.tables, others, block.categorical, block.numeric, (), data.y, typed
    )
    for column in (column for column in added.columns if column.name in names):
        is_id = not column.is_date and column.name != data.time
        columns[column.name] = replace(column, role=columns[column.name].role, is_id=is_id)
    return replace(
        data,
        X=np.hstack([data.X, added.X]),
        names=(*data.names, *added.names),
        categories=data.categories | {count + j: texts for j, texts in added.categories.items()},
        opaque=data.opaque | {count + j for j in added.categories},
        facts=replace(data.facts, columns=tuple(columns.values())),
    )


def _classes(
    tables: list[Table], block: TableBlock, target: str, warnings: list[str]
) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the classes, and each row's position among them."""
    if not target:
        return (), np.zeros(sum(len(table.rows) for table in tables), int)
    main, labels = tables[0], _by_table(tables, target)
    classes = in_order(np.concatenate(labels))
    warnings += check_classes(main, target, labels)
    if target not in map(main.find, block.categorical):
        require_distinct(main, target, classes)
    return classes, pd.Index(classes).get_indexer(np.concatenate(labels))


def _by_table(tables: list[Table], column: str) -> list[np.ndarray]:
    return np.split(
        joined_text(tables, column), np.cumsum([len(t.rows) for t in tables[:-1]], dtype=int)
    )


def _labels_are_text(table: Table, target: str) -> bool:
    if table.frame is None:
        return False
    return isinstance(column_of(table.frame, table.header[target]).iloc[0], str)


def locate(source: Any, folder: Path) -> Any:
    return folder / Path(source).expanduser() if isinstance(source, str) else source


def read_groups(tables: list[Table], name: str, key: str = "group") -> np.ndarray:
    texts = _by_table(tables, name)
    for table, text in zip(tables, texts, strict=True):
        if (text == "").any():
            at = int((text == "").argmax())
            raise table.error(at, table.find(name), f"the {key} is missing. Fill it in.")
    if shared := set(texts[0]).intersection(*texts[1:]) if len(texts) > 1 else None:
        raise InputError(
            f"{len(shared):,} of the {key}s, such as '{min(shared)}', are in both {tables[0].name} "
            f"and {tables[1].name}. Move each to one file, or remove `{key}`."
        )
    return pd.factorize(np.concatenate(texts))[0]


def in_bags(rows: Dataset, column: str) -> Dataset:
    """Return a row per bag: the means of numeric columns, and otherwise the bag's first row."""
    bags = read_groups(list(rows.tables), column, "bag")
    first = np.unique(bags, return_index=True)[1]
    for what, values in (("class", rows.y), ("group", rows.groups)):
        if values is not None and (mixed := values != values[first][bags]).any():
            hint = " To classify single rows, name the column under group."
            raise InputError(
                f"the bag '{rows.text(column)[mixed.argmax()]:.40}' has rows of more than one "
                f"{what}. Give every row its bag's {what}." + (hint if what == "class" else "")
            )
    X = np.where(rows.numeric, pd.DataFrame(rows.X).groupby(bags).mean(), rows.X[first])
    ends = np.cumsum([len(table.rows) for table in rows.tables])
    marks = np.split(np.isin(np.arange(len(bags)), first), ends[:-1])
    note = (
        f"The {len(bags):,} rows form {len(first):,} bags, which are split, classified and scored "
        "whole. Every count of training or test rows is a count of bags."
    )
    return replace(
        rows,
        X=X,
        y=rows.y[first],
        groups=None if rows.groups is None else rows.groups[first],
        test_rows=int((first >= ends[0]).sum()),
        facts=replace(rows.facts, notes=(*rows.facts.notes, note)),
        tables=tuple(table.take(mark) for table, mark in zip(rows.tables, marks, strict=True)),
        instances=rows,
        bags=bags,
    )
