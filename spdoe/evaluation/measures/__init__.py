"""The built-in measures. Every command and report takes a measure that is added to `MEASURES`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spdoe.errors import InputError, unknown
from spdoe.evaluation.measures import counting, ranking
from spdoe.evaluation.measures.measure import Measure, MeasureInfo
from spdoe.evaluation.predictions import Predictions
from spdoe.inputs.labels import class_position
from spdoe.inputs.schema import normalize_key
from spdoe.membership.measures import NAMES

#: The proper scoring rules.
SCORES = ("Brier", "log_loss")


def mean_of(per_row: Callable[[Predictions], np.ndarray], **about: Any) -> Measure:
    """Define a measure as the mean of a number for each row."""
    return Measure(score=partial(_mean, per_row), per_row=per_row, **about)


def _mean(per_row: Callable[[Predictions], np.ndarray], predictions: Predictions) -> float:
    return float(per_row(predictions).mean())


def _correct(predictions: Predictions) -> np.ndarray:
    return 1.0 - predictions.with_rejections(predictions.truth != predictions.assigned)


def _all_rows(predictions: Predictions) -> float:
    return len(predictions.truth)


def _raw_rows(name: str, predictions: Predictions) -> np.ndarray:
    return predictions.raw_by_row[NAMES.index(name)]


def _scaled_rows(name: str, predictions: Predictions) -> np.ndarray:
    return predictions.scaled_by_row[NAMES.index(name)]


def _scaled_influence(name: str, predictions: Predictions) -> np.ndarray:
    return _scaled_rows(name, predictions) + predictions.scaling_influence[NAMES.index(name)]


def _scaled_and_raw(
    name: str, description: str, title: str = "", **about: Any
) -> tuple[Measure, Measure, Measure]:
    """Return a measure under its bare name, and its scaled and raw versions.

    The bare name of a score stands for the raw version, and any other for the scaled one.
    """
    scaled = Measure(
        name=f"scaled_{name}",
        description=description.format("scaled memberships"),
        reads="scaled",
        score=partial(_mean, partial(_scaled_rows, name)),
        per_row=partial(_scaled_influence, name),
        **about,
    )
    about |= {"name": f"raw_{name}", "description": description.format("probabilities")}
    raw = mean_of(partial(_raw_rows, name), reads="probabilities", title=title, **about)
    if name in SCORES:
        # As an alias it has other cache keys than when this name meant the scaled version.
        return replace(raw, name=name, alias_of=raw.name), scaled, raw
    return replace(scaled, name=name), replace(scaled, alias_of=name), raw


def _counted(formula: counting.Formula, description: str, **about: Any) -> Measure:
    return Measure(
        name=formula.__name__,
        description=description,
        score=partial(counting.value, formula),
        per_row=partial(counting.jackknife, formula),
        **about,
    )


def _against_the_rest(of_class: ranking.OfClass, description: str, **about: Any) -> Measure:
    return Measure(
        name=of_class.__name__,
        description=description,
        score=partial(ranking.value, of_class),
        per_row=partial(ranking.influence, of_class),
        by_class=True,
        **about,
    )


_CR = mean_of(
    _correct,
    name="CR",
    title="accuracy",
    description="the share of test rows classified correctly",
    share_of=_all_rows,
    is_accuracy=True,
)
_LOSS: dict[str, Any] = {"greater_is_better": False}
#: In the description of a measure with ``by_class``, {} stands for the class.
_DEFINITIONS = (
    _CR,
    *_scaled_and_raw("Ac", "how close the {} come to the true class", bounds=(-1, 1)),
    *_scaled_and_raw("AS", "how close the {} come to the assigned class", bounds=(-1, 1)),
    *_scaled_and_raw(
        "Brier",
        "the squared error of the {}, summed over all classes",
        "Brier score",
        bounds=(0, 2),
        **_LOSS,
    ),
    *_scaled_and_raw("log_loss", "the log loss of the {}", "log loss", bounds=(0, None), **_LOSS),
    _CR.renamed("accuracy"),
    _counted(
        counting.balanced_accuracy,
        "the share of each class's rows that are classified correctly, averaged over the classes",
        title="balanced accuracy",
    ),
    _against_the_rest(
        ranking.roc_auc,
        "the chance that a row of {} gets a higher score than a row of another class: 0.5 for "
        "guessing and 1 at best",
        title="AUC",
        share_of=ranking.rows_behind_auc,
        symmetric=True,
        reads="ranks",
    ),
    _against_the_rest(
        ranking.average_precision,
        "the precision for {}, averaged over all thresholds",
        title="average precision",
        reads="ranks",
    ),
    _counted(
        counting.recall,
        "the share of the rows of {} that are found",
        by_class=True,
        share_of=counting.positive_rows,
    ),
    _counted(
        counting.precision,
        "the share of the rows assigned to {} that belong to it",
        by_class=True,
        share_of=counting.flagged_rows,
        zero_unless_assigned=True,
    ),
    _counted(
        counting.f1,
        "the harmonic mean of recall and precision for {}",
        title="F1 score",
        by_class=True,
        zero_unless_assigned=True,
    ),
    _counted(
        counting.mcc,
        "the correlation of the true and assigned classes",
        title="Matthews correlation",
        bounds=(-1, 1),
    ),
    mean_of(
        counting.costs,
        name="cost",
        description="the mean cost per row",
        bounds=(None, None),
        needs_costs=True,
        **_LOSS,
    ),
    _against_the_rest(
        ranking.calibration_error,
        "the mean gap between the probability of {} and its observed share, in ten bins, which "
        "chance alone keeps above 0",
        title="calibration error",
        symmetric=True,
        reads="probabilities",
        excess=partial(ranking.value, ranking.chance_calibration_error),
        **_LOSS,
    ),
)
MEASURES = {measure.name: measure for measure in _DEFINITIONS}

#: The measures that every screening records, scaled and raw, whatever else it is asked for.
THESIS = (*NAMES, *(f"raw_{name}" for name in NAMES[1:]))
SCALED_SCORES = tuple(f"scaled_{name}" for name in SCORES)
#: Every study of a table records the AUC, to tell whether a classifier has learnt anything. No
#: user's measure can have this name.
SKILL = MEASURES["roc_auc"].renamed("\tAUC")
RATIOS = {
    f"r{name}": replace(
        MEASURES[name].info,
        name=f"r{name}",
        description=f"{MEASURES[name].description}, divided by the Bayes rule's on the same rows",
        ratio_of=name,
        bounds=(None, None),
    )
    for name in NAMES[:3]
}


def find_measure(name: object, classes: Sequence[str], positive: int | None) -> Measure:
    """Return the built-in measure of this name, such as ``roc_auc`` or ``recall_<class>``."""
    wanted = normalize_key(name)
    for measure in MEASURES.values():
        if wanted == normalize_key(measure.name):
            return _described(measure, None if positive is None else classes[positive])
    for measure in MEASURES.values():
        if measure.by_class and wanted.startswith(f"{normalize_key(measure.name)}-"):
            at = class_position(str(name).strip()[len(measure.name) + 1 :], classes)
            return _described(measure, classes[at]).of_class(at, classes[at])
    form, _, rest = wanted.partition("-")
    if form in ("raw", "scaled") and rest:
        measure = find_measure(str(name).strip()[len(form) + 1 :], classes, positive)
        if measure.reads not in ("probabilities", "ranks"):
            raise InputError(f"{form}_ does not apply to {measure.name}. Remove it.")
        if form == "scaled":
            return measure.scaled()
        return measure.renamed(f"raw_{measure.name}")
    # If the input is one word of a name (auc in roc_auc), suggest that name rather than the one
    # with the closest spelling.
    containing = [known for known in MEASURES if wanted in normalize_key(known).split("-")]
    raise InputError(unknown("measure", name, MEASURES, containing[0] if containing else None))


def _described(measure: Measure, label: str | None) -> Measure:
    if not measure.by_class:
        return measure
    if label is None:
        text = measure.description.format("a class") + ", averaged over the classes"
        return replace(measure, description=text)
    return replace(measure, description=measure.description.format(f"the class '{label}'"))


def unscaled(measure: MeasureInfo, others: Iterable[MeasureInfo]) -> MeasureInfo:
    """Return the measure or, if it is scaled on the test labels, the score that judges for it.

    The score is taken from ``others`` if it is among them, under whatever name.
    """
    if measure.reads != "scaled":
        return measure
    score = MEASURES["log_loss" if "log_loss" in (measure.alias_of or measure.name) else "Brier"]
    return next((m for m in others if (m.alias_of or m.name) == score.alias_of), score.info)


def known_measure(name: str, stored: Sequence[MeasureInfo]) -> MeasureInfo:
    """Return a measure's stored information, or else the built-in measure of that name."""
    return next((m for m in stored if m.name == name), None) or (MEASURES | RATIOS)[name]
