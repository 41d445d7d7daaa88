"""Page one of a dynamic study: whether using the past helped."""

from collections.abc import Iterator

import numpy as np

from spdoe.analysis.rates import Bounded
from spdoe.commands.dynamic.analysis import Gain
from spdoe.commands.dynamic.report.summary import Summary, per_cent, points, verdict
from spdoe.commands.dynamic.study import FREQUENCIES, key_of
from spdoe.plots import chart as charts
from spdoe.report.blocks import Block, Cell, Picture, Table
from spdoe.report.page_one import colour_key, page_one
from spdoe.report.words import BLANK, count, p_value

_MOST_CLASSIFIERS = 10
_TONES: dict[str, charts.Tone] = {"helped": "better", "hurt": "worse"}


def front(summary: Summary) -> list[Block]:
    gains = summary.result.gains[:_MOST_CLASSIFIERS]
    conclusion = [summary.past_sentence(), summary.best_sentence(plain=True)]
    evidence: list[Block] = (
        [_changes(summary, gains), _gains(summary, gains)] if gains else list(_errors(summary))
    )
    return page_one(conclusion, _setting(summary), evidence, summary.caveats)


def _setting(summary: Summary) -> str:
    study, order = summary.study, [summary.study.classes[i] for i in summary.study.order]
    cyclic = study.cycle and len(order) <= 8
    states = f"the cycle {' → '.join(order)}" if cyclic else count(len(order), "state")
    units = count(len(study.scheme.units), study.unit)
    return (
        f"The study is of {study.data}, with {count(len(study.y), 'row')}, {states} and "
        f"{count(len(study.predictors), 'predictor')}. "
        f"Each of {'the last ' if study.scheme.validating else ''}{units} is predicted by rules "
        f"that were learnt on other rows. A prediction looks only backwards in time, and the state "
        f"before each {study.unit} is {'known' if study.scheme.known_start else 'unknown'}. The "
        f"error is the share of wrong rows in a {study.unit}, averaged over the {study.unit}s."
    )


def _with_and_without(gain: Gain) -> tuple[str, str]:
    errors = gain.outcome.error(key_of(gain.scaling, "sop")), gain.outcome.error(gain.static)
    return per_cent(errors[0]), per_cent(errors[1])


def _in_points(gain: Gain) -> Bounded:
    ends = np.clip([gain.change.low, gain.change.high], -1, 1)
    return Bounded(100 * gain.change.value, *(100 * ends).tolist())


def _changes(summary: Summary, gains: list[Gain]) -> Picture:
    labels = [gain.outcome.entry.label for gain in gains]
    rows = [
        charts.Row(
            _in_points(g),
            _TONES.get(verdict(g), "unclear"),
            "from {1} to {0}".format(*_with_and_without(g)),
        )
        for g in gains
    ]
    chart = charts.Chart(labels, rows, "Change in the error, in percentage points", bars=True)
    caption = f"The black line is the 95% interval. {colour_key(rows)}"
    return Picture(
        chart.draw,
        "What using the past changes",
        caption,
        summary.past_sentence(),
        chart.height,
    )


def _errors(summary: Summary) -> Iterator[Block]:
    """Chart each classifier's error against guessing, if no rule ignores the past."""
    if scored := summary.result.scored[:_MOST_CLASSIFIERS]:
        labels = [outcome.entry.label for outcome in scored]
        errors = [outcome.error(key_of("none", "sop")) for outcome in scored]
        rows = [charts.Row(Bounded(100 * e, np.nan, np.nan), note=per_cent(e)) for e in errors]
        marks = {"without any predictor": 100 * min(summary.yardsticks)}
        chart = charts.Chart(labels, rows, "Error, in per cent", marks=marks)
        caption = "The dotted line is the best that can be done without the predictors."
        yield Picture(chart.draw, "The errors", caption, summary.best_sentence(), chart.height)
        yield Table(
            ["Classifier", "Error"], [[c, row.note] for c, row in zip(labels, rows, strict=True)]
        )


def _gains(summary: Summary, gains: list[Gain]) -> Table:
    rows: list[list[str | Cell]] = []
    for gain in gains:
        word, (with_past, without), change = (
            verdict(gain),
            _with_and_without(gain),
            _in_points(gain),
        )
        ends = (points(end / 100) for end in (change.low, change.high))
        rows.append(
            [
                Cell(gain.outcome.entry.label, style="name"),
                Cell(word, style="strong" if word != "unclear" else ""),
                Cell(without, _scaled(gain.static.split()[0])),
                Cell(with_past, _scaled(gain.scaling)),
                points(gain.change.value),
                BLANK if np.isnan(change.low) else " to ".join(ends),
                p_value(gain.p_adjusted),
            ]
        )
    head = [
        "Classifier",
        "The past",
        "Error without it",
        "Error with it",
        "Change, in points",
        "95% interval",
        "p",
    ]
    caption = (
        "Without the past, each row is classified by itself (the decoder “static”). With it, the "
        "evidence of all earlier rows is added (“sop”). Each has its best calibration of the "
        "probabilities (“scaling”), named below the "
        "error. The p values allow for trying every classifier and scaling; the intervals do not."
    )
    return Table(head, rows, caption, 2)


def _scaled(scaling: str) -> str:
    return {"none": "unscaled", FREQUENCIES: "by frequency"}.get(scaling, scaling)
