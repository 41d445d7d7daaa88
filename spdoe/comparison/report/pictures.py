"""The figures of a comparison's report, with their captions."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import pandas as pd
from matplotlib.figure import Figure

from spdoe.comparison.analysis import TESTED, Comparison, Judged
from spdoe.comparison.report import drawing as comparison
from spdoe.comparison.report import drawing as curves_of
from spdoe.membership.crossfit import BETA, RAW
from spdoe.membership.measures import NAMES
from spdoe.plots import simplex
from spdoe.plots.memberships import MOST_LANES
from spdoe.plots.style import MOST_SERIES
from spdoe.report.blocks import Picture, batches, paged
from spdoe.report.words import listed, number

_MOST_CLASSIFIERS, _MOST_PREDICTORS, _MOST_DRAWN = 24, 6, 40


def _groups_by_classes(result: Comparison) -> Iterator[list[Judged]]:
    """Yield groups of consecutive classifiers with the same classes, which can share a legend."""
    for _, group in groupby(
        result.ranked[:_MOST_CLASSIFIERS], lambda judged: judged.candidate.classes
    ):
        yield list(group)


def rows_shown(result: Comparison) -> str:
    """Return a sentence for a caption that says which test rows a figure shows."""
    study, rows = result.study, f"{len(result.ranked[0].right):,} rows"
    if study.resampling == "kfold":
        return (
            f"All {rows}, each while held out"
            + (" in the first repeat" if study.repeats > 1 else "")
            + "."
        )
    if result.ranked[0].candidate.pooled:
        return f"The {rows} of all test sets together."
    return "" if study.single else f"The {rows} of the first holdout."


def measures(result: Comparison) -> Iterator[Picture]:
    if len(result.ranked) > 1:
        shown = result.study.judging.measures if result.study.added else ()
        names = [measure.name for measure in shown][:4] or list(TESTED)
        losses = [name for name in names if not result.study.measure(name).greater_is_better]
        caption = "Each measure has its own scale."
        caption += f" Lower is better for {listed(losses)}." if losses else ""
        draw = partial(comparison.ranking, result.ranked[:_MOST_DRAWN], names)
        yield Picture(draw, "The measures with 95% intervals", caption)


def simplexes(result: Comparison) -> Iterator[Picture]:
    for group in _groups_by_classes(result):
        classes = len(group[0].candidate.classes)
        columns = 4 if classes <= 4 and len(group) > (4 if classes == 2 else 2) else 2
        caption = (
            f"{rows_shown(result)} {simplex.meaning(classes)} "
            + ("The bar in a lane is" if classes > 4 else "The CR at a class is")
            + " the share of correct predictions among the rows assigned to it, and scaling brings "
            "their mean membership towards that."
            + (
                f" About {simplex.MOST_MARKS:,} rows are drawn at random; the measures use all "
                "rows."
                if len(group[0].right) > simplex.MOST_MARKS
                else ""
            )
        )
        if result.study.judging.decision.threshold is not None:
            caption += " The assignments here are the classifier's own, without the threshold."
        clouds = [_cloud(judged, scaling) for judged in group for scaling in (RAW, BETA)]
        draw, size = partial(simplex.gallery, columns=columns), simplex.rows_on_a_page(classes)
        yield from paged(
            draw, batches(clouds, columns * size, columns), "Before and after scaling", caption
        )


def _cloud(judged: Judged, scaling: str) -> simplex.Cloud:
    rows, raw = judged.rows, scaling == RAW
    values = dict(zip(NAMES, judged.records[0].measures[scaling]["values"], strict=True))
    note = "raw" if raw else f"scaled, {rows['moved'].sum():,} moved"
    note += "\n" + "  ".join(f"{name} {number(values[name], 2)}" for name in ("Ac", "AS"))
    return simplex.Cloud(
        judged.label, note, judged.candidate.classes,
        rows["raw" if raw else "scaled"], rows["truth"], rows.get("own", rows["assigned"]), True,
        None if raw else rows["moved"],
    )  # fmt: skip


def thresholds(result: Comparison, table: pd.DataFrame) -> Iterator[Picture]:
    labels = [judged.label for judged in result.ranked[:MOST_SERIES]]
    table, shown = table[table.classifier.isin(labels)], rows_shown(result)
    if table.empty:
        return
    if len(labels) < len(result.ranked):
        shown += f" These are the first {len(labels)} in rank."
    names, decision = list(table["class"].unique()), result.study.judging.decision
    dotted = "A dotted line is what guessing gives."
    if table.cost.isna().all():
        caption = f"{shown} Each class is set against all others. {dotted}".strip()
        yield from paged(
            partial(curves_of.by_class, table),
            batches(names, 8),
            "ROC and precision-recall curves",
            caption,
        )
        return
    noun = "cost per row" if decision.costs else "share of wrong rows"
    cheapest = table.loc[table[table.classifier == table.classifier.iloc[0]].cost.idxmin()]
    caption = (
        f"{shown} The class sought is '{names[0]}'. {dotted} The dashed line is the threshold "
        f"{'of this study' if decision.cutoff is not None else 'of 0.5'}. The {noun} of "
        f"{cheapest.classifier} is lowest, {number(cheapest.cost)}, at a threshold of "
        f"{cheapest.threshold:.2f}; a threshold that is picked on these rows will do a little "
        "worse on others."
    )
    cutoff = 0.5 if decision.cutoff is None else decision.cutoff
    draw = partial(curves_of.positive_class, table, cutoff, noun.capitalize())
    yield Picture(draw, "ROC, precision-recall and cost curves", caption.strip())


def reliability(result: Comparison) -> Iterator[Picture]:
    caption = (
        f"{rows_shown(result)} Rows are grouped by their membership in steps of 0.1, and groups "
        "are joined until each has ten rows. On the diagonal, the membership equals the share "
        "that is correct. The bars are Wilson's 95% "
        "intervals for independent rows, so a long bar means few rows."
    )
    for group in _groups_by_classes(result):
        yield from paged(comparison.reliability, batches(group, 16), "Reliability", caption)


def confusion(result: Comparison) -> Iterator[Picture]:
    caption = f"{rows_shown(result)} A darker cell holds a larger share of its true class."
    for group in _groups_by_classes(result):
        columns = comparison.confusion_columns(len(group[0].candidate.classes))
        yield from paged(
            comparison.confusion, batches(group, columns**2, columns), "Confusion matrices", caption
        )


def influence(judged: Judged) -> Iterator[Picture]:
    study, classes = judged.study, len(judged.candidate.classes)
    asked = [study.predictors.index(name) for name in study.influence]
    chosen = asked or [predictor.position for predictor in judged.influences[:_MOST_PREDICTORS]]
    known = pd.notna(judged.rows["X"]).any(axis=0)
    caption = (
        "Each band is the scaled membership in one class, from 0 at its foot to 1 at its top, "
        "against the predictor's rank. The line is the mean in bins of the ranks, and the marks "
        "are up to 300 of the rows. The last band is the predictor's own value."
        + (f" These are the {MOST_LANES} classes that vary most." if classes > MOST_LANES else "")
    )
    parts = batches([j for j in chosen if known[j]], 6, 3)
    title = f"Influence plots of {judged.label}"
    yield from paged(partial(comparison.influence, judged), parts, title, caption)


def curves(rows: pd.DataFrame, title: str, caption: str) -> Iterator[Picture]:
    """Draw the rows of curves.csv that are of one kind, or of rejection."""
    figure = (
        comparison.rejection if rows.curve.iloc[0].startswith("rejection") else comparison.curves
    )

    def draw(labels: Sequence[str]) -> Figure:
        return figure(rows[rows.classifier.isin(labels)])

    labels = list(rows.dropna(subset="error").classifier.unique())
    yield from paged(draw, batches(labels[:_MOST_CLASSIFIERS], 16), title, caption)
