"""The figures of a comparison's report, with their captions."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import pandas as pd
from matplotlib.figure import Figure

from spdoe.comparison.analysis import TESTED, Comparison, Judged
from spdoe.comparison.report import drawing
from spdoe.membership.crossfit import BETA, RAW
from spdoe.membership.measures import NAMES
from spdoe.plots import simplex
from spdoe.plots.memberships import MOST_LANES
from spdoe.plots.style import MOST_SERIES
from spdoe.report.blocks import Picture, batches, paged
from spdoe.report.prose import prose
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
        draw = partial(drawing.ranking, result.ranked[:_MOST_DRAWN], names)
        yield Picture(draw, "The measures with 95% intervals", caption)


def simplexes(result: Comparison) -> Iterator[Picture]:
    for group in _groups_by_classes(result):
        classes = len(group[0].candidate.classes)
        columns = 4 if classes <= 4 and len(group) > (4 if classes == 2 else 2) else 2
        drawn = simplex.MOST_MARKS if len(group[0].right) > simplex.MOST_MARKS else None
        guide = prose("compare.simplex", study=result.study, classes=classes, drawn=drawn)
        caption = f"{rows_shown(result)} {simplex.meaning(classes)} {guide}"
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
        rows["raw" if raw else "scaled"], rows["truth"], rows["own"], True,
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
            partial(drawing.by_class, table),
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
    draw = partial(drawing.positive_class, table, cutoff, noun.capitalize())
    yield Picture(draw, "ROC, precision-recall and cost curves", caption.strip())


def reliability(result: Comparison) -> Iterator[Picture]:
    caption = f"{rows_shown(result)} {prose('compare.reliability')}"
    for group in _groups_by_classes(result):
        yield from paged(drawing.reliability, batches(group, 16), "Reliability", caption)


def confusion(result: Comparison) -> Iterator[Picture]:
    caption = f"{rows_shown(result)} A darker cell holds a larger share of its true class."
    for group in _groups_by_classes(result):
        columns = drawing.confusion_columns(len(group[0].candidate.classes))
        yield from paged(
            drawing.confusion, batches(group, columns**2, columns), "Confusion matrices", caption
        )


def influence(judged: Judged) -> Iterator[Picture]:
    study, classes = judged.study, len(judged.candidate.classes)
    asked = [study.predictors.index(name) for name in study.influence]
    chosen = asked or [predictor.position for predictor in judged.influences[:_MOST_PREDICTORS]]
    known = pd.notna(judged.rows["X"]).any(axis=0)
    caption = prose("compare.influence_plots", classes=classes, lanes=MOST_LANES)
    parts = batches([j for j in chosen if known[j]], 6, 3)
    title = f"Influence plots of {judged.label}"
    yield from paged(partial(drawing.influence, judged), parts, title, caption)


def curves(rows: pd.DataFrame, title: str, caption: str) -> Iterator[Picture]:
    """Draw the rows of curves.csv that are of one kind, or of rejection."""
    figure = drawing.rejection if rows.curve.iloc[0].startswith("rejection") else drawing.curves

    def draw(labels: Sequence[str]) -> Figure:
        return figure(rows[rows.classifier.isin(labels)])

    labels = list(rows.dropna(subset="error").classifier.unique())
    yield from paged(draw, batches(labels[:_MOST_CLASSIFIERS], 16), title, caption)
