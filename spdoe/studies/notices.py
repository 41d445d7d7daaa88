"""Warnings and remarks about the user's models, found before the study's fits are made."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from spdoe.errors import InputError
from spdoe.estimators.outputs import OutputKind
from spdoe.evaluation.evaluate import Trial, evaluate
from spdoe.evaluation.learner import Classifier, read_by
from spdoe.evaluation.measures import SKILL
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.fitting import output_of
from spdoe.evaluation.models.inputs import AsTable, selection_doubts
from spdoe.evaluation.models.inspection import is_fitted
from spdoe.evaluation.models.libraries import weights_the_last_class
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.scoring import as_estimate, row_estimate
from spdoe.evaluation.shipping.classifier import TableClassifier
from spdoe.evaluation.sources import Source, Tabular
from spdoe.execution.runner import once
from spdoe.inputs.dataset import Dataset, TableFacts
from spdoe.inputs.labels import class_position
from spdoe.inputs.predictors import Column
from spdoe.inputs.table.cells import joined_text, loose, truncate_list
from spdoe.simulate.streams import Streams
from spdoe.studies.classifier_block import place_of
from spdoe.studies.setup import Setup
from spdoe.studies.spec import EvaluationSpec

#: The most rows on which the assumed order of a model's classes is checked.
_TRIED_ROWS = 5000


def estimator_of(model: Classifier) -> object:
    return model.estimator if isinstance(model, FittedModel) else model.check()


def output_kind(model: Classifier) -> OutputKind:
    return output_of(estimator_of(model))


def outputs_of(models: Mapping[str, Classifier]) -> dict[str, OutputKind]:
    """Return, for each model that gives no probabilities, what it gives instead."""
    kinds = {label: output_kind(model) for label, model in models.items()}
    return {label: kind for label, kind in kinds.items() if kind != "probabilities"}


def model_notices(
    setup: Setup[EvaluationSpec], models: Mapping[str, Classifier], source: Source
) -> list[Notice]:
    """Return the notices about the models and the data, and issue the serious ones as warnings."""
    seed, time_limit, doubts = setup.spec.seed, setup.workers.time_limit, list[Notice]()
    given = []
    for label, model in models.items():
        with setup.document.at(*place_of(label)):
            doubts += _model_warnings(label, model, source, seed, time_limit)
            doubts += _weighted_class(label, model, source)
            doubts += (seen := list(_tested_on_training_rows(label, model, source, setup.spec)))
        if not seen and (isinstance(model, FittedModel) or "frozen" in model.context):
            given.append(label)
    doubts += source.warnings
    for doubt in doubts:
        doubt.warn()
    doubts += source.remarks
    if given and isinstance(source, Tabular):
        text = (
            f"spdoe cannot know which rows the fitted model {truncate_list(map(repr, given))} was "
            "trained on. If any of them are tested here, its results are optimistic."
        )
        doubts.append(Notice("fitted", "The test rows are assumed to be unseen.", text))
    return doubts


def _tested_on_training_rows(
    label: str, model: Classifier, source: Source, spec: EvaluationSpec
) -> Iterator[Notice]:
    """Only a model that a study has shipped can tell which rows it has learnt from."""
    if not (isinstance(model, FittedModel) and isinstance(source, Tabular)):
        return
    if isinstance(model.original, TableClassifier) and model.inputs.table.frame is not None:
        tested = (
            source.positions(1)[1]
            if source.data.bags is None
            else np.arange(len(source.data.by_row.y))
        )
        rows = model.inputs.form(model.inputs.table.rows(tested))
        if share := model.original.share_trained_on(rows):
            lead = f"{label} was trained on about {share:.0%} of the rows that it is tested on."
            if getattr(spec, "require", ()):
                raise InputError(f"{lead} No requirement can be judged on those. Use new rows.")
            yield Notice("trained-on", lead, "Its results here are too good. Test it on new rows.")


def _model_warnings(
    label: str, model: Classifier, source: Source, seed: int, time_limit: float | None
) -> Iterator[Notice]:
    estimator = estimator_of(model)
    if isinstance(model, Model) and (idle := _idle_steps(model, estimator)):
        yield Notice(
            "no-columns",
            f"The step {truncate_list(map(repr, idle))} of {label} selects no column.",
            "If it picks columns by their type, check the types: a file's text has the type "
            "category only if the study lists it under categorical.",
        )
    if isinstance(model, FittedModel):
        if model.versions:
            yield Notice(
                "version",
                f"{label} was saved by {model.versions}.",
                "It may predict otherwise here than where it runs. Install that version.",
            )
        if unknown := model.unmatched(source.classes)[1]:
            lead = f"{label} does not know the class {truncate_list(map(repr, unknown))}."
            yield Notice("unknown-class", lead, "It always misses those rows.")
        if isinstance(source, Tabular) and not source.data.labelled:
            yield from _forgotten_target(model, source.data)
        elif model.assumed and isinstance(source, Tabular):
            _require_right_order(model, source, seed, time_limit)
    elif "frozen" not in model.context and (
        "loaded" in model.context or is_fitted(model.maker.source)
    ):
        yield Notice(
            "refitted",
            f"{label} is already fitted, but is trained again here.",
            "It is cloned and refitted on each training set, so only its parameters count. To test "
            "it as it is, name it under fitted.",
        )


def _forgotten_target(model: FittedModel, data: Dataset) -> Iterator[Notice]:
    """Name the columns that the model does not read, and that hold exactly its classes."""

    def holds_the_classes(column: str) -> bool:
        values = set(joined_text(data.tables[:1], column, gaps=True)) - {""}
        try:
            return len({class_position(value, data.classes) for value in values}) == len(
                data.classes
            )
        except InputError:
            return False

    names = [column.name for column in data.facts.columns if column.role != "dropped as asked"]
    unread = _unread_columns(model, names)
    if found := [repr(name) for name in names if name in unread and holds_the_classes(name)]:
        yield Notice(
            "forgotten-target",
            f"No target is named, but {truncate_list(found)} holds the model's classes.",
            "If these are the true classes, name the column with --target, to see how many "
            "decisions go wrong and not only how many change.",
        )


def _idle_steps(model: Model, estimator: object) -> list[str]:
    if not isinstance(model.inputs, AsTable) or (frame := model.inputs.table.frame) is None:
        return []
    return selection_doubts(estimator, replace(model.inputs.form, container="pandas")(frame[:0]))


def _weighted_class(label: str, model: Classifier, source: Source) -> Iterator[Notice]:
    if not (isinstance(model, Model) and isinstance(source, Tabular) and len(source.classes) == 2):
        return
    last, sizes = int(np.argsort(source.labels)[-1]), np.bincount(source.data.y, minlength=2)
    if sizes[last] > sizes[1 - last] and weights_the_last_class(estimator_of(model)):
        yield Notice(
            "weighted-class",
            f"scale_pos_weight in {label} favours the commoner class, '{source.classes[last]}'.",
            "It applies to the label that sorts last. To favour the other, give class_weight "
            f"with a weight for '{source.classes[1 - last]}' instead.",
        )


def _require_right_order(
    model: FittedModel, source: Tabular, seed: int, time_limit: float | None
) -> None:
    """Refuse an assumed order of a model's classes if another clearly suits the labels better."""
    rows = np.sort(Streams(seed, 0)("tried rows").permutation(source.positions(1)[1])[:_TRIED_ROWS])
    trial = Trial(seed, source.only(rows[:0], rows), model)
    predictions = once(lambda: evaluate(trial, 1).predictions, model.name, model.load, time_limit)
    if len(np.unique(predictions.truth)) < 2:
        return
    skill = as_estimate(row_estimate(SKILL, predictions, None)).estimate
    width = len(predictions.labels)
    ranks = pd.DataFrame(predictions.probabilities).rank(pct=True)
    by_class = ranks.groupby(predictions.truth).mean().reindex(range(width), fill_value=0.5)
    order = linear_sum_assignment(by_class.to_numpy(), maximize=True)[1]
    other = replace(predictions, probabilities=predictions.probabilities[:, order])
    if (best := as_estimate(row_estimate(SKILL, other, None)).estimate).low > skill.high:
        raise InputError(
            f"the model does not say what its classes are. If {model.assumed}, its AUC is "
            f"{skill.value:.2f}, but in another order it is {best.value:.2f}. Add `classes` "
            "(--classes) with the table's label for each of the model's classes, in their order. "
            "With one column of output, the class whose probability it is comes last."
        )


def _unread_columns(model: Classifier, names: list[str]) -> set[str]:
    """Return those of a table's columns that a model is not given, or is known not to read."""
    if model.inputs.table is None or (frame := model.inputs.table.frame) is None:
        return set()
    read = set(map(loose, read_by(model, frame)))
    return {name for name in names if loose(name) not in read}


def _readings(models: Mapping[str, Classifier]) -> Iterator[str]:
    for label, model in models.items():
        if isinstance(model.inputs, AsTable) and model.inputs.notes:
            yield f"Unlike pandas, spdoe gives {label} {'; '.join(model.inputs.notes)}."
        if isinstance(model, FittedModel) and model.assumed:
            yield f"{label} does not name its classes, so {model.assumed}; `classes` changes that."


def table_facts(source: Source, models: Mapping[str, Classifier]) -> TableFacts | None:
    """Return how the table was read, and issue the warnings from reading it.

    Date and ID columns are dropped only for models that get encoded numbers, so a note says if the
    raw table still has them. Nothing is said of the values in a column that no model reads.
    """
    if (facts := source.table) is None:
        return None
    names = [column.name for column in facts.columns]
    unread_by = {label: _unread_columns(model, names) for label, model in models.items()}
    unread = set.intersection(*unread_by.values()) if models else set()
    raw = [label for label, model in models.items() if model.raw]
    dropped = (c.name for c in facts.columns if c.role.startswith("dropped as"))
    notes = list(_readings(models))
    if given := [name for name in dropped if any(name not in unread_by[label] for label in raw)]:
        notes.append(
            f"The raw table that {truncate_list(raw)} gets still has "
            f"{truncate_list(map(repr, given))}."
        )
    assert isinstance(source, Tabular)
    unread &= set(source.names)
    openings = tuple(opening for name in unread for opening in (f"'{name}' ", f"In '{name}', "))
    facts = TableFacts(
        tuple(Column(c.name, "not read") if c.name in unread else c for c in facts.columns),
        (*facts.notes, *notes),
        tuple(warning for warning in facts.warnings if not warning.startswith(openings)),
    )
    facts.warn()
    return facts
