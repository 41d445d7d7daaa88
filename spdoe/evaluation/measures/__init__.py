"""The built-in measures. Every command and report takes a measure that is added to `MEASURES`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spdoe.analysis.rates import auc_trials
from spdoe.errors import InputError, unknown
from spdoe.evaluation.measures.calibration import calibration_intercept, calibration_slope
from spdoe.evaluation.measures.measure import Measure, MeasureInfo, Predictions
from spdoe.inputs.labels import class_position
from spdoe.inputs.schema import normalize_key
from spdoe.membership.measures import NAMES, of_rows

#: A measure of the assigned classes. It takes three counts with the classes along the last axis:
#: correct rows (``hits``), rows that belong to the class (``true``) and rows assigned to it
#: (``given``). ``at`` is the positive class, if any. Averages over the classes are unweighted, and
#: include the same classes as in scikit-learn.
Formula = Callable[[np.ndarray, np.ndarray, np.ndarray, int | None], np.ndarray]
_CELLS_AT_ONCE = 1_000_000


def _ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)


def _over_classes(values: np.ndarray, counted: np.ndarray, positive: int | None) -> np.ndarray:
    if positive is not None:
        return values[..., positive]
    return _ratio((values * counted).sum(axis=-1), counted.sum(axis=-1), np.nan)


def recall(hits: np.ndarray, true: np.ndarray, given: np.ndarray, at: int | None) -> np.ndarray:
    return _over_classes(_ratio(hits, true, 0 if at is None else np.nan), true + given > 0, at)


def precision(hits: np.ndarray, true: np.ndarray, given: np.ndarray, at: int | None) -> np.ndarray:
    return _over_classes(_ratio(hits, given), true + given > 0, at)


def f1(hits: np.ndarray, true: np.ndarray, given: np.ndarray, at: int | None) -> np.ndarray:
    return _over_classes(_ratio(2 * hits, true + given), true + given > 0, at)


def balanced_accuracy(
    hits: np.ndarray, true: np.ndarray, given: np.ndarray, at: int | None
) -> np.ndarray:
    return _over_classes(_ratio(hits, true), true > 0, None)


def mcc(hits: np.ndarray, true: np.ndarray, given: np.ndarray, at: int | None) -> np.ndarray:
    rows = true.sum(axis=-1)
    covariance = hits.sum(axis=-1) * rows - (true * given).sum(axis=-1)
    spreads = [rows**2 - np.square(counts).sum(axis=-1) for counts in (true, given)]
    return _ratio(covariance, np.sqrt(spreads[0] * spreads[1]))


def _of_counts(formula: Formula, predictions: Predictions) -> float:
    hits, true, given = predictions.counts
    return float(formula(hits, true, given, predictions.positive))


def _jackknife(formula: Formula, predictions: Predictions) -> tuple[float, np.ndarray]:
    """Return the value, and each row's jackknife influence, computed once per confusion cell."""
    width, value = len(predictions.labels), _of_counts(formula, predictions)
    cell_of_row = predictions.truth * width + predictions.assigned
    sizes = np.bincount(cell_of_row, predictions.weights)
    cells, influence = np.flatnonzero(sizes), np.zeros(len(sizes))
    hits, true, given = predictions.counts
    for batch in np.array_split(cells, 1 + len(cells) * width // _CELLS_AT_ONCE):
        # One row is left out, or the whole cell if it weighs less than that.
        step = np.minimum(sizes[batch], 1)
        is_true, is_given = (side[:, None] == np.arange(width) for side in np.divmod(batch, width))
        gone = step[:, None] * np.array([is_true & is_given, is_true, is_given])
        without = formula(hits - gone[0], true - gone[1], given - gone[2], predictions.positive)
        change = np.where(np.isnan(without), 0, value - without)
        influence[batch] = (predictions.total - step) / step * change
    return value, influence[cell_of_row]


def positive_rows(predictions: Predictions) -> float:
    at = predictions.positive
    return np.nan if at is None else float(predictions.counts[1, at])


def flagged_rows(predictions: Predictions) -> float:
    at = predictions.positive
    return np.nan if at is None else float(predictions.counts[2, at])


def costs(predictions: Predictions) -> np.ndarray:
    return predictions.with_rejections(predictions.cost_of(predictions.assigned))


def flips(predictions: Predictions) -> np.ndarray:
    before = predictions.assigned if predictions.before is None else predictions.before
    return (predictions.assigned != before).astype(float)


def flags(predictions: Predictions) -> np.ndarray:
    if predictions.positive is None:
        return np.full(len(predictions.assigned), np.nan)
    return (predictions.assigned == predictions.positive).astype(float)


#: A measure of one class's probabilities against the rest. It returns its value and each row's
#: influence on it.
OfClass = Callable[[Predictions, int], tuple[float, np.ndarray]]
_BINS = 10


def tally(predictions: Predictions, label: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's rank by evidence, from 0 for the highest, and two counts for each rank.

    The counts are the rows of that rank that belong to the class, and those that do not.
    """
    levels = predictions.ranks(label)
    both = np.bincount(
        _places(predictions, label, levels), predictions.weights, 2 * levels.max() + 2
    )
    others, members = both.reshape(-1, 2).T.astype(float, order="C")
    return levels, members, others


def _places(predictions: Predictions, label: int, levels: np.ndarray) -> np.ndarray:
    """Return each row's place in a table with a line per rank: first the others, then the class."""
    return 2 * levels + (predictions.truth == label)


def roc_auc(predictions: Predictions, label: int) -> tuple[float, np.ndarray]:
    """Return the AUC, and influence values from DeLong's placements that give his variance."""
    levels, members, others = tally(predictions, label)
    inside, outside = members.sum(), others.sum()
    below = 1 - (np.cumsum(others) - others / 2) / outside
    above = (np.cumsum(members) - members / 2) / inside
    area = float(members @ below / inside)
    scales = [predictions.total / np.sqrt(n * max(n - 1, min(n, 1))) for n in (inside, outside)]
    table = np.column_stack([(above - area) * scales[1], (below - area) * scales[0]])
    return area, table.ravel()[_places(predictions, label, levels)]


def rows_behind_auc(predictions: Predictions) -> float:
    sizes = np.bincount(predictions.truth, predictions.weights)
    return auc_trials(sizes.min(), len(sizes))


def average_precision(predictions: Predictions, label: int) -> tuple[float, np.ndarray]:
    levels, members, others = tally(predictions, label)
    flagged, inside = np.cumsum(members + others), members.sum()
    precision = _ratio(np.cumsum(members), flagged)
    mean = float(members @ precision / inside)
    # A row counts in the precision at its own level and at every lower one.
    gain, loss = (np.cumsum((_ratio(members, flagged) * x)[::-1])[::-1] for x in (1, precision))
    is_member = predictions.truth == label
    influence = is_member * (precision - mean + gain)[levels] - loss[levels]
    return mean, influence * predictions.total / inside


def calibration_error(predictions: Predictions, label: int) -> tuple[float, np.ndarray]:
    claimed = predictions.probabilities[:, label]
    bins = _bins(claimed)
    misses = (predictions.truth == label) - claimed
    signed = np.sign(np.bincount(bins, predictions.weighted(misses)))[bins] * misses
    return predictions.mean(signed), signed


def chance_calibration_error(predictions: Predictions, label: int) -> tuple[float, np.ndarray]:
    """Return the expected calibration error of perfectly calibrated probabilities on these rows."""
    claimed = predictions.probabilities[:, label]
    variances = predictions.weighted(claimed * (1 - claimed))
    spreads = np.sqrt(np.bincount(_bins(claimed), variances).clip(0))
    return float(np.sqrt(2 / np.pi) * spreads.sum() / predictions.total), np.zeros(len(claimed))


def _bins(probabilities: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], probabilities)


def _mean_over_classes(of_class: OfClass, predictions: Predictions) -> tuple[float, np.ndarray]:
    """Average over the classes that some of the rows have and others do not."""
    sizes = predictions.sizes
    wanted = range(len(sizes)) if predictions.positive is None else [predictions.positive]
    labels = [label for label in wanted if 0 < sizes[label] < sizes.sum()]
    if len(labels) == 1:
        return of_class(predictions, labels[0])
    mean, influence = (0.0 if labels else np.nan), np.zeros(len(predictions.truth))
    for label in labels:
        class_value, class_influence = of_class(predictions, label)
        mean += class_value / len(labels)
        influence += class_influence / len(labels)
    return mean, influence


def _mean_value(of_class: OfClass, predictions: Predictions) -> float:
    return _mean_over_classes(of_class, predictions)[0]


#: The proper scoring rules.
SCORES = ("Brier", "log_loss")


def mean_of(per_row: Callable[[Predictions], np.ndarray], **about: Any) -> Measure:
    """Define a measure as the mean of a number for each row."""
    return Measure(
        score=partial(_mean, per_row), per_row=partial(_with_mean, per_row), degree=1, **about
    )


def _mean(per_row: Callable[[Predictions], np.ndarray], predictions: Predictions) -> float:
    return predictions.mean(per_row(predictions))


def _with_mean(
    per_row: Callable[[Predictions], np.ndarray], predictions: Predictions
) -> tuple[float, np.ndarray]:
    values = per_row(predictions)
    return predictions.mean(values), values


def _correct(predictions: Predictions) -> np.ndarray:
    return 1.0 - predictions.with_rejections(predictions.truth != predictions.assigned)


def _all_rows(predictions: Predictions) -> float:
    return predictions.total


def _raw_rows(name: str, predictions: Predictions) -> np.ndarray:
    return of_rows(name, predictions.memberships, predictions.truth, predictions.own)


def _scaled_rows(name: str, predictions: Predictions) -> np.ndarray:
    return predictions.scaled_by_row[NAMES.index(name)]


def _scaled_influence(name: str, predictions: Predictions) -> tuple[float, np.ndarray]:
    values = _scaled_rows(name, predictions)
    return predictions.mean(values), values + predictions.scaling_influence[NAMES.index(name)]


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
        weighs=False,
        **about,
    )
    about |= {"name": f"raw_{name}", "description": description.format("probabilities")}
    raw = mean_of(partial(_raw_rows, name), reads="probabilities", title=title, **about)
    if name in SCORES:
        # As an alias it has other cache keys than when this name meant the scaled version.
        return replace(raw, name=name, alias_of=raw.name), scaled, raw
    return replace(scaled, name=name), replace(scaled, alias_of=name), raw


def _counted(formula: Formula, description: str, **about: Any) -> Measure:
    return Measure(
        name=formula.__name__,
        description=description,
        score=partial(_of_counts, formula),
        per_row=partial(_jackknife, formula),
        **about,
    )


def _against_the_rest(of_class: OfClass, description: str, **about: Any) -> Measure:
    return Measure(
        name=of_class.__name__,
        description=description,
        score=partial(_mean_value, of_class),
        per_row=partial(_mean_over_classes, of_class),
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
_CALIBRATION: dict[str, Any] = {
    "reads": "probabilities",
    "bounds": (None, None),
    "directed": False,
}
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
        balanced_accuracy,
        "the share of each class's rows that are classified correctly, averaged over the classes",
        title="balanced accuracy",
        degree=1,
    ),
    _against_the_rest(
        roc_auc,
        "the chance that a row of {} gets a higher score than a row of another class: 0.5 for "
        "guessing and 1 at best",
        title="AUC",
        share_of=rows_behind_auc,
        degree=2,
        symmetric=True,
        reads="ranks",
    ),
    _against_the_rest(
        average_precision,
        "the precision for {}, averaged over all thresholds",
        title="average precision",
        reads="ranks",
    ),
    _counted(
        recall,
        "the share of the rows of {} that are found",
        by_class=True,
        share_of=positive_rows,
        degree=1,
    ),
    _counted(
        precision,
        "the share of the rows assigned to {} that belong to it",
        by_class=True,
        share_of=flagged_rows,
        zero_unless_assigned=True,
    ),
    _counted(
        f1,
        "the harmonic mean of recall and precision for {}",
        title="F1 score",
        by_class=True,
        zero_unless_assigned=True,
    ),
    _counted(
        mcc,
        "the correlation of the true and assigned classes",
        title="Matthews correlation",
        bounds=(-1, 1),
    ),
    mean_of(
        costs,
        name="cost",
        description="the mean cost per row",
        bounds=(None, None),
        needs_costs=True,
        **_LOSS,
    ),
    _against_the_rest(
        calibration_error,
        "the mean gap between the probability of {} and its observed share, in ten bins, which "
        "chance alone keeps above 0",
        title="calibration error",
        symmetric=True,
        reads="probabilities",
        excess=partial(_mean_value, chance_calibration_error),
        **_LOSS,
    ),
    _against_the_rest(
        calibration_intercept,
        "what would have to be added to the log odds of {} to predict its true share: 0 at best, "
        "and below 0 if the probabilities are too high",
        title="calibration intercept",
        target=0,
        **_CALIBRATION,
    ),
    _against_the_rest(
        calibration_slope,
        "the slope of the true log odds of {} on the predicted ones: 1 at best, and below 1 if the "
        "probabilities are too extreme",
        title="calibration slope",
        symmetric=True,
        target=1,
        **_CALIBRATION,
    ),
    mean_of(
        flips,
        name="flipped",
        description="the share of the decisions that differ from the same fit's on clean rows",
        title="share of flipped decisions",
        needs_before=True,
        needs_labels=False,
        **_LOSS,
    ),
    mean_of(
        flags,
        name="positive_rate",
        description="the share of the rows that are assigned to {}",
        title="positive rate",
        by_class=True,
        share_of=_all_rows,
        needs_labels=False,
        directed=False,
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
        # A class without rows enters the mean recall as soon as any row is assigned to it.
        degree = None if measure.reads == "assignments" else measure.degree
        return replace(measure, description=text, degree=degree)
    return replace(measure, description=measure.description.format(f"the class '{label}'"))


def unscaled(measure: MeasureInfo, others: Iterable[MeasureInfo]) -> MeasureInfo:
    """Return the measure or, if it is scaled on the test labels, the score that judges for it.

    The score is taken from ``others`` if it is among them, under whatever name.
    """
    if measure.reads != "scaled":
        return measure
    score = MEASURES["log_loss" if "log_loss" in (measure.alias_of or measure.name) else "Brier"]
    return next((m for m in others if (m.alias_of or m.name) == score.alias_of), score.info)


def judged_as(measure: MeasureInfo, others: Iterable[MeasureInfo]) -> MeasureInfo:
    """Return the measure or, if it has a target, its distance from that, among ``others``."""
    return next((other for other in others if other.distance_of == measure.name), measure)


def known_measure(name: str, stored: Sequence[MeasureInfo]) -> MeasureInfo:
    """Return a measure's stored information, or else the built-in measure of that name."""
    return next((m for m in stored if m.name == name), None) or (MEASURES | RATIOS)[name]
