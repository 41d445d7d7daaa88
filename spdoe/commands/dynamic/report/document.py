"""The report of a dynamic study: page one, and the sections in order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from operator import itemgetter

import numpy as np

from spdoe.analysis.rates import Bounded
from spdoe.commands.dynamic.analysis import Dynamics, Gain, Outcome, Rule
from spdoe.commands.dynamic.report import drawing
from spdoe.commands.dynamic.report.summary import (
    Summary,
    best_sentence,
    chosen,
    past_sentence,
    rule_name,
)
from spdoe.commands.dynamic.study import FREQUENCIES, DynamicStudy, key_of
from spdoe.plots.chart import Chart, Row, Tone
from spdoe.report.blocks import Block, Cell, Paragraph, Picture, Report, Table
from spdoe.report.page_one import colour_key, page_one
from spdoe.report.prose import prose
from spdoe.report.sections import THESIS, provenance, table_facts
from spdoe.report.tables import Column, table
from spdoe.report.words import bounds, figures, listed, sentence_case
from spdoe.sequence.decoders import DECODERS
from spdoe.sequence.states import rows_of

_MOST_CLASSIFIERS, _MOST_STEPS, _MOST_STATES, _MOST_PREDICTORS = 10, 300, 10, 20
_TONES: dict[str, Tone] = {"helped": "better", "hurt": "worse"}
_DECODERS = {
    "static": "without the past",
    "et": "same or next state",
    "wet": "the same, weighted",
    "sop": "sum over paths",
    "mpp": "likeliest path",
}
_SCALINGS = {"none": "unscaled", FREQUENCIES: "by frequency"}


def front(summary: Summary) -> list[Block]:
    result, study = summary.result, summary.result.study
    conclusion = past_sentence(result), best_sentence(result, plain=True)
    setting = prose("dynamic.setting", study=study, states=[study.classes[i] for i in study.order])
    gains = result.gains[:_MOST_CLASSIFIERS]
    evidence = _gains(gains) if gains else _against_guessing(result)
    return page_one(conclusion, setting, evidence, summary.caveats)


def build(summary: Summary) -> Report:
    result, study = summary.result, summary.result.study
    credit = f"The decoders, the scalings and CRAKE follow {THESIS}, chapter 7."
    sections = {
        "Error by classifier, scaling and decoder": _errors(result) if result.ranked else (),
        "The states over time": (_timeline(result, outcome) for outcome in result.scored),
        "Transitions": _transitions(study),
        "The hidden-Markov assumption": _correlations(result),
        "What was chosen": _choices(result),
        "The data": table_facts(study.table),
        "Repeating this study": provenance(study, summary.command, result.environments, credit),
    }
    return Report.of(study.title, front(summary), sections)


def _gains(gains: list[Gain]) -> Iterator[Block]:
    def in_points(gain: Gain) -> Bounded:
        ends = np.clip([gain.change.low, gain.change.high], -1, 1)
        return Bounded(100 * gain.change.value, *(100 * ends).tolist())

    def error(rule: Rule) -> Cell:
        return Cell(f"{rule.error:.1%}", _SCALINGS.get(rule.scaling, rule.scaling))

    rows = [Row(in_points(gain), _TONES.get(gain.verdict, "unclear")) for gain in gains]
    labels = [gain.sop.label for gain in gains]
    chart = Chart(labels, rows, "Change in the error, in percentage points", bars=True, sign=-1)
    caption = f"With 95% intervals. {colour_key(rows)}"
    yield Picture(chart.draw, "What using the past changes", caption, height=chart.height)
    yield from table(
        gains,
        Column.name("Classifier", "sop.label"),
        Column.text("The past", "verdict").bold(lambda gain: gain.verdict != "unclear"),
        Column.of(Cell("Error without it", "decoder static"), "static", error),
        Column.of(Cell("Error with it", "decoder sop"), "sop", error),
        Column.change("Change, in points", lambda gain: 100 * gain.change.value, 1),
        Column.of("95% interval", in_points, partial(bounds, signed=True, digits=1)),
        Column.p(),
        caption=prose("dynamic.gains_table"),
        style="",
    )


def _against_guessing(result: Dynamics) -> Iterator[Block]:
    """Chart each classifier's error, for a study in which no rule ignores the past."""
    if rules := result.ranked[:_MOST_CLASSIFIERS]:
        rows = [Row(Bounded(100 * rule.error, np.nan, np.nan)) for rule in rules]
        marks = {"without any predictor": 100 * result.blind_error}
        chart = Chart([rule.label for rule in rules], rows, "Error, in per cent", marks=marks)
        yield Picture(chart.draw, "The errors", "Lower is better.", height=chart.height)
        yield from table(
            rules, Column.name("Classifier", "label"), Column.share("Error", "error", 1)
        )


def _compared(result: Dynamics, outcome: Outcome) -> list[Rule]:
    """Return a classifier's best static rule and its best sop rule. CRAKE has only the latter."""
    pairs = ([gain.static, gain.sop] for gain in result.gains if gain.sop.outcome is outcome)
    return next(pairs, [Rule(outcome, "none", "sop")])


def _use_of_past(rule: Rule, *, code: bool = True) -> str:
    words = "without the past" if rule.decoder == "static" else "with the past"
    return f"{words} ({rule.decoder})" if code else words


def _errors(result: Dynamics) -> Iterator[Block]:
    study, lowest = result.study, round(100 * result.ranked[0].error, 10)
    errors: dict[tuple[str, str], dict[str, float]] = {}
    for rule in result.rules:
        names = rule.label, _SCALINGS.get(rule.scaling, rule.scaling)
        errors.setdefault(names, {})[rule.decoder] = round(100 * rule.error, 10)

    def column(decoder: str) -> Column:
        shown = Column.number(
            Cell(decoder, _DECODERS[decoder]), lambda names: errors[names].get(decoder), 1
        )
        return shown.bold(lambda names: errors[names].get(decoder) == lowest)

    decoders = "; ".join(f"{name}, {DECODERS[name]}" for name in study.scheme.decoders)
    yield from table(
        errors,
        Column.name("Classifier", itemgetter(0)),
        Column.text("Scaling", itemgetter(1)),
        *map(column, study.scheme.decoders),
        caption=prose("dynamic.errors_table", study=study, decoders=decoders),
        grouped=True,
    )
    rates = {
        outcome.entry.label: {_use_of_past(r): r.rates for r in _compared(result, outcome)}
        for outcome in result.scored[:12]
    }
    caption = "Each classifier's best rules of these two kinds. cycles.csv has the others."
    yield Picture(partial(drawing.by_unit, rates, study.unit), "Errors", caption)


def _label(study: DynamicStudy, row: int) -> str:
    time = study.times[row].removesuffix(" 00:00:00") if study.times else f"row {study.rows[row]}"
    return f"{study.sequences[row]}: {time}" if study.sequences else time


def _timeline(result: Dynamics, outcome: Outcome) -> Picture:
    study, rows = result.study, rows_of(outcome.units)[:_MOST_STEPS]
    place, tracks = np.argsort(study.order), {}
    for rule in _compared(result, outcome):
        predicted, shades = outcome.found[key_of(rule.scaling, rule.decoder)], None
        if rule.decoder == "sop":
            shades = outcome.found[key_of(rule.scaling, "p")][: len(rows), study.order]
        title = f"{sentence_case(_use_of_past(rule, code=False))}: {rule_name(rule)}"
        tracks[title] = place[predicted[: len(rows)]], shades
    starts = np.cumsum([0, *map(len, outcome.units)])
    labels = {int(start): _label(study, rows[start]) for start in starts if start < len(rows)}
    states = [study.classes[i] for i in study.order]
    draw = partial(drawing.timeline, states, place[study.states.y[rows]], tracks, labels)
    caption = f"The tested rows, up to {_MOST_STEPS}. Dotted lines separate the {study.unit}s."
    return Picture(draw, outcome.entry.label, caption)


def _transitions(study: DynamicStudy) -> list[Table]:
    chances, moves = study.states.transitions, study.states.moves
    sizes = np.bincount(study.states.y, minlength=study.states.count)

    def to(b: int) -> Column:
        return Column.number(f"to {study.classes[b]}", lambda a: chances[a, b] or None)

    stays = Column.number("Stays", lambda a: chances[a, a])
    return table(
        study.order,
        Column.name("From", lambda a: study.classes[a]),
        *(map(to, study.order) if len(study.order) <= _MOST_STATES else [stays]),
        Column.count("Rows", sizes.item),
        Column.number("Rows per visit", lambda a: sizes[a] / (sizes[a] - moves[a, a]), 1),
        caption="Probabilities per step, from the whole series. transitions.csv has the counts.",
        most=60,
    )


def _correlations(result: Dynamics) -> Sequence[Block]:
    return table(
        result.correlations,
        Column.text("Predictor", "predictor"),
        Column.number("Correlation with its last value", "r", 2).bold("notable"),
        Column.p(head="Adjusted p"),
        caption=prose("dynamic.correlations_table"),
        most=_MOST_PREDICTORS,
        rest_in="summary.json",
    ) or [Paragraph("It cannot be checked: no numeric predictor has eight steps in one state.")]


def _choices(result: Dynamics) -> list[Table]:
    def describe(outcome: Outcome) -> str:
        choices, parts = chosen(result, outcome), []
        if kappas := choices["kappa"].get("sop"):
            span = dict.fromkeys(figures(kappa, 2) for kappa in (min(kappas), max(kappas)))
            parts.append(f"Softmax weight {' to '.join(span)}.")
        if sets := choices["predictors"].get("sop"):
            common = Counter(map(listed, sets)).most_common(3)
            parts.append(f"Predictors {'; '.join(f'{names} ({n})' for names, n in common)}.")
        return " ".join(parts)

    return table(
        filter(describe, result.scored),
        Column.name("Classifier", "entry.label"),
        Column.text("Chosen for the sum over paths (sop), over the folds", describe),
    )
