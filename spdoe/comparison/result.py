"""The result of `compare` and `score`, and its output tables."""

from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.inference import Estimate
from spdoe.analysis.rates import Bootstrap, Bounded, after_rejection, rate, rate_from
from spdoe.comparison.analysis import Comparison, Judged, Pair, among_the_five, collect
from spdoe.comparison.fit import THRESHOLD_COLUMNS, pooled
from spdoe.comparison.report.caveats import caveats
from spdoe.comparison.report.summary import Summary
from spdoe.comparison.study import ESTIMATES, CompareStudy
from spdoe.evaluation.measures import RATIOS
from spdoe.evaluation.scoring import in_segment
from spdoe.execution.store import Record, Store
from spdoe.membership.crossfit import RAW, SCALINGS
from spdoe.membership.measures import NAMES, local_rates
from spdoe.result import Result

#: The shares of rejected rows at which a rejection curve has its points.
REJECTED = np.linspace(0, 0.5, 26).round(2)


class CompareResult(Result):
    """The result of `compare` or `score`.

    Printing it gives the findings, and a notebook shows the first page of the report. Each
    output table is a DataFrame named after its CSV file.

    Attributes
    ----------
    measures : DataFrame
        Each classifier's measures with their 95% intervals, for each scaling of its memberships.
    pairs : DataFrame
        The difference between each pair of classifiers in each measure, with its test.
    classes : DataFrame
        Each classifier's recall and precision for each class.
    thresholds : DataFrame
        The recall, false positive rate, precision and cost at each threshold.
    curves : DataFrame
        The points of the error curves, such as learning and rejection curves.
    influence : DataFrame
        How each classifier's memberships vary with each numeric predictor.
    segments : DataFrame
        The results by segment of the rows. It exists only if the study names segments.
    estimates, repeats, parameters : DataFrame
        From `compare` only: the estimates of the error, the measures in each repeat, and the
        parameter values that were chosen on each split.
    scaled : DataFrame
        From `score` only: each row's beta-scaled memberships.
    summary, figures, methods
        As for every `Result`.
    """

    measures: pd.DataFrame
    pairs: pd.DataFrame
    classes: pd.DataFrame
    thresholds: pd.DataFrame
    segments: pd.DataFrame
    parameters: pd.DataFrame
    curves: pd.DataFrame
    influence: pd.DataFrame
    estimates: pd.DataFrame
    repeats: pd.DataFrame
    scaled: pd.DataFrame

    _kind = "compare"

    def __init__(self, comparison: Comparison) -> None:
        self._tables = output_tables(comparison)
        vars(self).update(self._tables)
        self._summary = Summary(comparison, self._tables, caveats(comparison))
        self.summary = self._summary.as_dict()

    @property
    def _command(self) -> str:
        return self._summary.result.study.kind


def load(description: str, store: Store, folder: Path) -> CompareResult:
    return CompareResult(collect(CompareStudy.from_json(description), store))


def output_tables(result: Comparison) -> dict[str, pd.DataFrame]:
    """Return the output tables, by the name of their CSV file without its suffix."""
    by_stem = {
        "measures": measures(result),
        "pairs": pairs(result),
        "classes": classes(result),
        "thresholds": thresholds(result),
        "curves": curves(result),
        "influence": influence(result),
    }
    if result.study.kind == "compare":
        by_stem |= {"estimates": estimates(result), "repeats": repeats(result)}
        by_stem["parameters"] = parameters(result)
    else:
        by_stem["scaled"] = scaled(result)
    if result.study.judging.segments:
        by_stem["segments"] = segments(result)
    return by_stem


def measures(result: Comparison) -> pd.DataFrame:
    """Return a row per classifier and scaling, with each measure and its interval.

    A measure that does not depend on the scaling is repeated in each of a classifier's rows.
    """
    rows: list[dict[str, Any]] = []
    added = [measure.name for measure in result.study.added]
    for rank, judged in enumerate(result.ranked, 1):
        about = {"classifier": judged.label, "rank": rank, "status": "ok", "message": ""}
        for name in added:
            about |= _with_ends(name, judged.bounded(name))
        for scaling in SCALINGS:
            rows.append(about | {"scaling": scaling} | result.ratios(judged, scaling))
            for name in NAMES:
                rows[-1] |= _with_ends(name, judged.bounded(name, scaling))
    rows += [
        {"classifier": label, "scaling": scaling, "status": "failed", "message": message}
        for label, message in result.failures.items()
        for scaling in SCALINGS
    ]
    ends = [f"{name}_{end}" for name in NAMES for end in ("low", "high")]
    columns = ["classifier", "scaling", *NAMES, *ends, "rank", "status", "message"]
    columns += [name + end for name in added for end in ("", "_low", "_high")]
    columns += RATIOS if result.reference else ()
    return pd.DataFrame(rows, columns=columns).astype({"rank": "Int64"})


def _with_ends(name: str, interval: Bounded) -> dict[str, float]:
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def repeats(result: Comparison) -> pd.DataFrame:
    study = result.study
    names = [*NAMES, *(measure.name for measure in study.added)]
    rows = [
        (judged.label, scaling, repeat, *values)
        for judged in result.ranked
        for scaling in SCALINGS
        for repeat, values in enumerate(
            zip(*(judged.by_repeat(name, scaling) for name in names), strict=True), 1
        )
    ]
    table = pd.DataFrame(rows, columns=["classifier", "scaling", "repeat", *names])
    if study.splits and study.splits.values:
        table["left_out"] = [study.splits.values[repeat - 1] for repeat in table.repeat]
    return table


def pairs(result: Comparison) -> pd.DataFrame:
    rows = [
        (p.first, p.second, p.measure, (among_the_five(result.study, p.measure, None) or [RAW])[-1],
         *astuple(p.difference), p.test, p.p, p.p_adjusted, p.significant, _note(result, p))
        for p in result.pairs
    ]  # fmt: skip
    columns = "first second measure scaling difference ci_low ci_high test p p_adjusted significant"
    return pd.DataFrame(rows, columns=[*columns.split(), "note"])


def _note(result: Comparison, pair: Pair) -> str:
    notes = {
        "scores": "gives scores, not probabilities, and is measured on their softmax",
        "labels": "gives only a class, not probabilities",
    }
    return "; ".join(
        f"{label} {notes[result.study.outputs[label]]}"
        for label in (pair.first, pair.second)
        if result.study.is_stand_in(label, pair.measure)
    )


def classes(result: Comparison) -> pd.DataFrame:
    """Return each class's recall and precision, on the test rows that the figures show."""
    rows = []
    for judged in result.ranked:
        truth, groups = judged.rows["truth"], judged.rows.get("groups")
        precision = local_rates(truth, judged.rows["assigned"], len(judged.candidate.classes))
        for label in np.unique(truth):
            in_class = truth == label
            recall = rate(judged.right[in_class], None if groups is None else groups[in_class])
            name = judged.candidate.classes[label]
            rows.append((judged.label, name, in_class.sum(), *astuple(recall), precision[label]))
    columns = ["classifier", "class", "rows", "recall", "ci_low", "ci_high", "precision"]
    return pd.DataFrame(rows, columns=columns)


def thresholds(result: Comparison) -> pd.DataFrame:
    rows = [
        (judged.label, judged.candidate.classes[int(label)], *rest)
        for judged in result.ranked
        for label, *rest in judged.rows["thresholds"].tolist()
    ]
    return pd.DataFrame(rows, columns=["classifier", *THRESHOLD_COLUMNS])


def parameters(result: Comparison) -> pd.DataFrame:
    """Return what each classifier that tunes itself chose on each split."""
    rows = [
        (judged.label, record.replicate, name, value)
        for judged in result.ranked
        if judged.candidate.fits
        for record in result.of(judged.candidate.fits)
        for name, value in record.measures.get("chose", {}).items()
    ]
    return pd.DataFrame(rows, columns=["classifier", "split", "parameter", "value"], dtype=object)


def segments(result: Comparison) -> pd.DataFrame:
    judging = result.study.judging
    rows = [
        (judged.label, *astuple(segment), measure.name, *astuple(judged.bounded(name)))
        for judged in result.ranked
        for number, segment in enumerate(judging.segments)
        for measure in judging.measures
        if judged.has(name := in_segment(measure.name, number))
    ]
    columns = "classifier column value rows measure estimate ci_low ci_high"
    return pd.DataFrame(rows, columns=columns.split())


def estimates(result: Comparison) -> pd.DataFrame:
    rows = []
    for judged in result.ranked:
        fits = {name: result.of(fits) for name, fits in judged.candidate.estimates.items()}
        errors = {name: _error(records) for name, records in fits.items()}
        errors[result.study.resampling], doubtful = 1 - judged.value("CR"), {"apparent"}
        if fits.get("bootstrap") and fits["apparent"]:
            optimism = float(np.mean([record.measures["optimism"] for record in fits["bootstrap"]]))
            guess = fits["apparent"][0].measures["no_information"]
            b = Bootstrap(errors["apparent"], optimism, errors["bootstrap"], guess)
            errors |= {"bias-corrected": b.corrected, ".632": b.weighted}
            errors["out-of-bag"] = b.out_of_bag
            tested = errors[result.study.resampling]
            doubtful |= {n for n in ("bias-corrected", ".632") if b.optimistic(errors[n], tested)}
        rows += [
            (judged.label, name, errors.get(name, np.nan), name in doubtful)
            for name, needed in ESTIMATES.items()
            if needed in errors
        ]
    return pd.DataFrame(rows, columns=["classifier", "estimate", "error", "optimistic"])


def _error(records: list[Record]) -> float:
    wrong, rows = (sum(record.measures[key] for record in records) for key in ("wrong", "rows"))
    return wrong / rows if rows else np.nan


def curves(result: Comparison) -> pd.DataFrame:
    rows = [row for judged in result.ranked for row in _curves(result, judged)]
    columns = ["classifier", "curve", "along", "x", "error", "ci_low", "ci_high", "apparent"]
    return pd.DataFrame(rows, columns=columns)


def _curves(result: Comparison, judged: Judged) -> Iterator[tuple[Any, ...]]:
    study, blank = result.study, (np.nan,) * 3
    for curve in judged.candidate.curves:
        for x, fits in curve.points:
            cells: tuple[float, ...] = (np.nan, *blank)
            if records := result.of(fits):
                spread = study.replication.estimate(np.array([_error([r]) for r in records]))
                error = Estimate(_error(records), spread.se, spread.df)
                apparent = float(np.mean([record.measures["apparent"] for record in records]))
                interval = rate_from(error, study.rows, study.groups, study.test_rows)
                cells = *astuple(interval), apparent
            yield judged.label, curve.kind, curve.along, x, *cells
    doubts = {"ambiguity": judged.rows["doubt"]} if "rejection" in study.curves else {}
    if study.distances and (records := result.of(study.distances)):
        doubts["distance"] = pooled(records)["distance"]
    for name, doubt in doubts.items():
        for x, error_ in zip(
            REJECTED, after_rejection(~judged.right, doubt, REJECTED), strict=True
        ):
            yield judged.label, f"rejection by {name}", "share rejected", x, error_, *blank


def influence(result: Comparison) -> pd.DataFrame:
    rows = [
        (judged.label, result.study.predictors[effect.position], effect.share, effect.p_adjusted,
         effect.telling,
         *(favoured(judged.candidate.classes, effect.rises) if effect.telling else ("", "")))
        for judged in result.ranked
        for effect in judged.influences
    ]  # fmt: skip
    columns = ["classifier", "predictor", "share", "p_adjusted", "telling", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


def favoured(classes: tuple[str, ...], rises: np.ndarray) -> tuple[str, str]:
    """Return the classes whose memberships are most raised by low and by high values."""
    return (classes[rises.argmin()], classes[rises.argmax()]) if rises.any() else ("", "")


def scaled(result: Comparison) -> pd.DataFrame:
    """Return every row's beta-scaled memberships, the files in the order given."""
    study, frames = result.study, []
    order = [candidate.label for candidate in study.candidates]
    reserved = {study.target, "assigned", "classifier", "row"}
    clash = any(reserved.intersection(candidate.classes) for candidate in study.candidates)
    target = study.target if len(reserved) == 4 else "class"
    for judged in sorted(result.ranked, key=lambda judged: order.index(judged.label)):
        rows, classes = judged.rows, list(judged.candidate.classes)
        frame = pd.DataFrame(
            rows["scaled"], columns=[("p_" if clash else "") + c for c in classes], copy=False
        )
        for name, key in ((target, "truth"), ("assigned", "assigned")):
            frame[name] = pd.Categorical.from_codes(rows[key], classes)
        label = pd.Categorical.from_codes(np.full(len(frame), order.index(judged.label)), order)
        frames.append(frame.assign(classifier=label, row=rows["rows"]))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
