"""Give each model that takes the user's table the reading of it that the model accepts."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import InputError, SpdoeError
from spdoe.evaluation.cells import TypedTable
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.models.casting import NUMBERS, TIMES, offers
from spdoe.evaluation.models.first_check import Taken, first_check
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.inputs import AsTable, Form, InputForm, for_a_booster
from spdoe.evaluation.models.inspection import first_step
from spdoe.evaluation.models.libraries import takes_categories
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.sources import Source, Tabular
from spdoe.evaluation.split import SIDES
from spdoe.execution.runner import once
from spdoe.inputs.dataset import Dataset
from spdoe.inputs.edits import stacked_frames
from spdoe.inputs.keys import TableBlock
from spdoe.inputs.labels import as_given, in_order
from spdoe.inputs.predictors import Typed, text_with_gaps
from spdoe.inputs.readings import as_numbers, as_strings, is_text
from spdoe.inputs.table import Table
from spdoe.inputs.table.cells import joined_text

#: The rows of each class that a trial fit gets at least, if the class has as many.
_ROWS_OF_A_CLASS = 10


@dataclass(frozen=True)
class Reader:
    """Reads a study's tables for one model after another."""

    tables: Sequence[Table]
    block: TableBlock
    time_limit: float | None = None

    def taken_by(self, model: Classifier) -> Taken | None:
        """Return the table as a model takes it, or None if the model gets numbers."""
        run = partial(once, name=model.describe(), load=model.load, time_limit=self.time_limit)
        if isinstance(model, FittedModel):
            try:
                ways = offers(model.original, self.tables, self.block, fitted=True)
                return first_check(ways, model.ask, run, np.array([], int))
            except InputError as error:
                hints = [f"The model was saved by {model.versions}."] if model.versions else []
                if self.block.label_column is None and "under drop" in str(error):
                    hints.append("If a column holds the true classes, name it with --target.")
                if not hints:
                    raise
                raise InputError(" ".join([str(error), *hints])) from None
        try:
            estimator = None if model.built_in else model.check()
        except InputError:
            return None  # a factor may set a parameter that is still missing
        declared = bool(self.block.categorical or self.tables[0].categorical)
        if estimator is None or not model.takes_the_table(estimator, declared):
            return None
        first, *others = ways = offers(estimator, self.tables, self.block, fitted=False)
        converted = any(way in (NUMBERS, TIMES) for way, _ in first.others)
        in_doubt = others or first.rivals or first.without_ids or converted
        if in_doubt and not takes_categories(first_step(estimator)):
            texts = joined_text(self.tables, str(self.block.label_column))
            classes = in_order(texts)
            y = as_given(classes)[pd.Index(classes).get_indexer(texts)]
            needed = np.flatnonzero(pd.Series(y).groupby(y).cumcount() < _ROWS_OF_A_CLASS)
            # If no reading works, the fits themselves will say why.
            with suppress(SpdoeError):
                ways = [replace(way, rivals=[], hashed=[], inert=[]) for way in ways]
                return first_check(
                    ways, partial(model.tried_on, y), partial(run, apart=True), needed
                )
        return Taken(ways[-1], ways[-1].forms[0])


def typed_columns(
    taken: Sequence[Taken | None], every_column: bool, aimed_at: Collection[str] = ()
) -> Typed:
    """Return the columns whose types these models have settled. None is a model of numbers.

    If a model needs numbers, the table's cells must be numbers or text as always, and only those
    that another model takes as categories are settled. With ``every_column``, dates and IDs that a
    model reads are predictors too. So is any column in ``aimed_at`` that a model reads.
    """
    given = [part.offer for part in taken if part is not None]
    text = {name for offer in given for name in offer.coded}
    columns: dict[str, pd.Series] = {}
    # A column that one model takes as text must not get the faults of numbers.
    for offer in given:
        for name, column in offer.columns.items():
            if name not in columns or (name in offer.read and as_numbers(column) is None):
                columns[name] = column
    if not taken or len(given) < len(taken):
        read = {name for offer in given for name in offer.read}
        as_text = (name for name in read if as_numbers(columns[name]) is None)
        differing = (name for name in as_text if given[0].readings.numbers(name) is not None)
        return Typed({name: columns[name] for name in {*differing, *text}}, text)
    kept: set[str] = set()
    for part in filter(None, taken):
        labels = part.offer.readings.labels
        kept.update(name for name in part.offer.read if labels[name] in part.form.names)
    commas, hit = given[0].readings.decimal_commas, kept.intersection(aimed_at)
    return Typed(columns, text, kept if every_column else (), commas, only=True, aimed_at=hit)


def bound(model: Classifier, taken: Taken, data: Dataset, positive: Any = None) -> Classifier:
    """Return a model with its table, whose predictors are those of ``data``."""
    if isinstance(model, Model):
        return replace(model, inputs=_as_table(taken, data, model.check()))
    model = model.having_given(taken.output, data.classes, data.labels, data.y, positive)
    return replace(model, inputs=_as_table(taken, data))


def usual_table(data: Dataset | None, estimator: Any = None) -> AsTable:
    """Return a table as it is read without a first check, for a model to train or for a fault."""
    if data is None or (block := data.by_row.block) is None:
        return AsTable()
    offer = offers(estimator, data.by_row.tables, block, fitted=False)[-1]
    if estimator is None and not offer.readings.typed:
        # A fault of the user's sees text as the classifiers of numbers have it.
        for name in (name for name, column in offer.columns.items() if is_text(column)):
            offer.columns[name] = as_strings(pd.Series(text_with_gaps(data.by_row.tables, name)))
    return _as_table(Taken(offer, offer.forms[0]), data, estimator)


def _as_table(taken: Taken, data: Dataset, to_train: Any = None) -> AsTable:
    offer, form, rows = taken.offer, taken.form, data.by_row
    frame, labels = offer.frame(), offer.readings.labels
    predictors = {j: labels[name] for j, name in enumerate(rows.names) if name in offer.columns}
    if takes_categories(first_step(to_train)):
        categories = (label for j, label in predictors.items() if j not in rows.opaque)
        form = for_a_booster(frame, form, set(categories))
    made = (name for name, column in offer.columns.items() if column.dtype == "category")
    wrapped = [labels[name] for name in made if offer.readings.usual(name).dtype != "category"]
    types = {labels[n]: offer.readings.own_types(n, column) for n, column in offer.columns.items()}
    differing = {label: kinds for label, kinds in types.items() if kinds[0] != kinds[-1]}
    test_start = len(rows.y) - rows.test_rows
    table = TypedTable(frame, predictors, rows.X, frozenset(wrapped), test_start, differing)
    return AsTable(table, form, offer.ways)


def on_drawn_rows(inputs: InputForm, source: Source) -> AsTable:
    """Return how a model gets rows that are not a table's: a population's, or a plasmode's."""
    form = inputs.form if isinstance(inputs, AsTable) else Form()
    draw = source.draw if isinstance(source, Tabular) else None
    if draw is None or (table := inputs.table) is None or table.frame is None:
        return AsTable(form=form if form.fixed else Form())
    split = draw(table)
    frame = stacked_frames([split.frame(side) for side in SIDES])
    labels = {
        j: label for j in range(len(split.names)) if (label := table.label(j, frame)) in frame
    }
    drawn = replace(table, frame=frame, labels=labels, X=np.vstack([split.X_train, split.X_test]))
    return AsTable(drawn, replace(form, names=form.names_in(frame, table.frame)))
