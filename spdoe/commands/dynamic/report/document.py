"""The report on a dynamic study."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from spdoe.commands.dynamic.analysis import Outcome
from spdoe.commands.dynamic.report import drawing
from spdoe.commands.dynamic.report.front import front
from spdoe.commands.dynamic.report.summary import Summary, rule_name
from spdoe.commands.dynamic.study import FREQUENCIES, DynamicStudy, key_of
from spdoe.report.blocks import Block, Cell, Paragraph, Picture, Report, Table
from spdoe.report.sections import THESIS, provenance, table_facts
from spdoe.report.words import BLANK, count, figures, listed, number, p_value
from spdoe.sequence.decoders import DECODERS
from spdoe.sequence.states import rows_of

_MOST_STEPS, _MOST_UNITS, _MOST_STATES, _MOST_PREDICTORS = 300, 12, 10, 20


def build(summary: Summary) -> Report:
    study, result = summary.study, summary.result
    credit = f"The decoders, the scalings and CRAKE follow {THESIS}, chapter 7."
    sections: dict[str, list[Block]] = {
        "Error by classifier, scaling and decoder": [
            Paragraph(summary.best_sentence()),
            *([_errors(summary)] if summary.ranked else []),
        ],
        "Errors " + f"{study.unit} by {study.unit}": list(_by_unit(summary)),
        "The states over time": [b for o in result.scored for b in _timeline(summary, o)],
        "Transitions": list(_transitions(study)),
        "The hidden-Markov assumption": list(_hidden_markov_check(summary)),
        "How the rules were made": list(_method(summary)),
        "The data": list(table_facts(study.table)),
        "Repeating this study": list(
            provenance(study, summary.command, result.environments, credit)
        ),
    }
    return Report.of(study.title, front(summary), sections)


def _errors(summary: Summary) -> Table:
    scheme, (winner, *won) = summary.study.scheme, summary.ranked[0]
    rows: list[list[str | Cell]] = []
    for outcome in summary.result.scored:
        for scaling in ("none",) if outcome.entry.crake else (*scheme.scalings, FREQUENCIES):
            row: list[str | Cell] = [
                Cell(outcome.entry.label, style="name"),
                "none, by frequency" if scaling == FREQUENCIES else scaling,
            ]
            for decoder in scheme.decoders:
                error = outcome.error(key_of(scaling, decoder))
                best = round(error - winner.error(key_of(*won)), 12) == 0
                text = number(100 * error, 1) if np.isfinite(error) else ""
                row.append(
                    Cell(
                        text,
                        style="strong" if best else "",
                        background="#cfe6f5" if best else "",
                    )
                )
            rows.append(row)
    meanings = "; ".join(f"{name}, {DECODERS[name]}" for name in scheme.decoders)
    caption = f"The errors are in per cent. The decoders: {meanings}."
    caption += (
        " “By frequency” weights the states as in the training rows."
        if summary.result.gains
        else ""
    )
    caption += (
        " Without a cycle, et is static."
        if not summary.study.cycle and "et" in scheme.decoders
        else ""
    )
    return Table(["Classifier", "Scaling", *scheme.decoders], rows, caption, 2, grouped=True)


def _compared_rules(summary: Summary, outcome: Outcome) -> list[tuple[str, str]]:
    """Return the scaling and decoder of the best rule without the past, and of the best with it.

    A classifier without such a comparison has only its unscaled rule with the past.
    """
    gain = next((gain for gain in summary.result.gains if gain.outcome is outcome), None)
    if gain is None:
        return [("none", "sop")]
    return [(gain.static.split()[0], "static"), (gain.scaling, "sop")]


def _label(study: DynamicStudy, row: int) -> str:
    time = study.times[row].removesuffix(" 00:00:00") if study.times else f"row {study.rows[row]}"
    return f"{study.sequences[row]}: {time}" if study.sequences else time


def _by_unit(summary: Summary) -> Iterator[Block]:
    study, scored = summary.study, summary.result.scored
    rates = {
        o.entry.label: {d: o.rates[key_of(s, d)] for s, d in _compared_rules(summary, o)}
        for o in scored
    }
    if not scored:
        return
    caption = "Each classifier's best static rule and best sop. cycles.csv has the others."
    yield Picture(
        partial(drawing.by_unit, dict(list(rates.items())[:12]), study.unit), "Errors", caption
    )
    units = [range(*ends) for ends in study.scheme.units]
    if len(units) > _MOST_UNITS:
        return
    rows: list[list[str | Cell]] = [["Rows", *(f"{len(unit):,}" for unit in units), ""]]
    for outcome in scored:
        for scaling, decoder in _compared_rules(summary, outcome):
            rate_by_unit = dict(
                zip(outcome.units, outcome.rates[key_of(scaling, decoder)], strict=True)
            )
            mean = Cell(number(100 * outcome.error(key_of(scaling, decoder)), 1), style="strong")
            each = (number(100 * rate_by_unit.get(unit, np.nan), 0) for unit in units)
            rows.append([rule_name(outcome, scaling, decoder), *each, mean])
    head = [
        Cell(str(n), _label(study, u[0]) if len(units) <= 8 else "") for n, u in enumerate(units, 1)
    ]
    yield Table(
        [study.unit.capitalize(), *head, "Mean"], rows, "The errors are in per cent.", style="dense"
    )


def _timeline(summary: Summary, outcome: Outcome) -> Iterator[Block]:
    study, everything = summary.study, rows_of(outcome.units)
    rows, place = everything[:_MOST_STEPS], np.argsort(study.order)
    tracks = {
        rule_name(outcome, scaling, decoder): (
            place[outcome.found[key_of(scaling, decoder)][: len(rows)]],
            outcome.found[key_of(scaling, "p")][: len(rows), study.order]
            if decoder == "sop"
            else None,
        )
        for scaling, decoder in _compared_rules(summary, outcome)
    }
    starts = [int(s) for s in np.cumsum([0, *map(len, outcome.units)]) if s < len(rows)]
    which = (
        f"first {len(rows)} of the {len(everything):,}"
        if len(rows) < len(everything)
        else f"{len(rows)}"
    )
    caption = (
        f"The {which} tested rows. Dotted lines separate the {study.unit}s, and decoding starts "
        "again at each."
    )
    draw = partial(
        drawing.timeline, [study.classes[i] for i in study.order], place[study.states.y[rows]],
        tracks, starts, [_label(study, rows[start]) for start in starts],
    )  # fmt: skip
    yield Picture(draw, outcome.entry.label, caption)


def _transitions(study: DynamicStudy) -> Iterator[Block]:
    states, order = study.states, study.order
    chances, moves, sizes = (
        states.transitions,
        states.moves,
        np.bincount(states.y, minlength=states.count),
    )
    wide = len(order) <= _MOST_STATES
    rows: list[list[str | Cell]] = [
        [
            Cell(study.classes[a], style="name"),
            *(
                Cell(number(chances[a, b], 3), f"{moves[a, b]:,}") if chances[a, b] else BLANK
                for b in (order if wide else [a])
            ),
            f"{sizes[a]:,}",
            figures(sizes[a] / (sizes[a] - moves[a, a]), 3),
        ]
        for a in order[:60]
    ]
    head = [f"to {study.classes[b]}" for b in order] if wide else ["Stays"]
    caption = (
        "Probabilities per step, with the counts below, from the whole series; each rule used only "
        "its training rows. One is added to the count of every move that is allowed."
        + (" transitions.csv has all the moves." if not wide else "")
    )
    yield Table(["From", *head, "Rows", "Rows per visit"], rows, caption)


def _hidden_markov_check(summary: Summary) -> Iterator[Block]:
    correlations, flagged = summary.autocorrelations, summary.autocorrelated
    if not correlations:
        outcome = "It cannot be checked: no numeric predictor has eight steps within one state."
    elif flagged:
        outcome = (
            f"That fails for {len(flagged)} of the {count(len(correlations), 'predictor')} checked."
        )
    else:
        outcome = "No predictor is both significantly and notably correlated with its last value."
    yield Paragraph(
        "The decoders assume that each row is independent of the rows before it, once its state is "
        f"given. {outcome}",
        style="opening",
    )
    rows: list[list[str | Cell]] = [
        [
            Cell(row[0], style="strong" if row in flagged else ""),
            number(row[1], 2),
            p_value(row[2]),
        ]
        for row in correlations[:_MOST_PREDICTORS]
    ]
    caption = (
        "The correlation is between consecutive rows in the same state. The states are combined "
        "as a root mean square, with the sign of their mean. A bold value is at least 0.2, and "
        "significant after Holm's adjustment."
        + (" summary.json has the rest." if len(correlations) > len(rows) else "")
    )
    if rows:
        yield Table(
            ["Predictor", "Correlation with its last value", "Adjusted p"],
            rows,
            caption,
            style="dense",
        )


def _method(summary: Summary) -> Iterator[Block]:
    study, scheme, unit = summary.study, summary.study.scheme, summary.study.unit
    tested = sum(stop - start for start, stop in scheme.units)
    choices = listed(
        (["scalings"] if scheme.scalings != ("none",) else [])
        + (["predictors"] if scheme.best else [])
    )
    if scheme.validating:
        text = (
            f"Classifiers and transitions are learnt on the first {scheme.validating[0][0]:,} "
            f"rows. The next {count(len(scheme.validating), unit)} "
            f"{f'choose the {choices}' if choices else 'are not used'}. Intervals are t intervals "
            "over the tested ones, and hold for these fitted rules."
        )
    else:
        grouped = (
            f" in {scheme.folds} groups of neighbours" if scheme.folds < len(scheme.units) else ""
        )
        text = (
            f"The {unit}s are left out in turn{grouped}, and later rows help to learn the rules "
            "for earlier ones. "
            + (f"An inner loop of the same kind chooses the {choices}. " if choices else "")
            + "Intervals are t intervals, widened because the folds share training rows."
        )
        rest = len(study.y) - tested
        text += (
            f" Outside complete cycles, and only trained on: {count(rest, 'row')}." if rest else ""
        )
    yield Paragraph(text, "Design.")
    text = (
        "are divided by each classifier's prior, as in the thesis"
        if scheme.priors == "equal"
        else "keep each classifier's prior"
    )
    yield Paragraph(
        f"The memberships {text}. The best static rule is the best of the scalings, or the one "
        "that weights the states by their frequencies, so the past gets no credit for those.",
        "Priors.",
    )
    rows = []
    for outcome in summary.result.outcomes:
        chosen = summary.chosen(outcome) if outcome.units else {"kappa": {}, "predictors": {}}
        parts = []
        if kappas := chosen["kappa"].get("sop"):
            span = dict.fromkeys(figures(k, 2) for k in (min(kappas), max(kappas)))
            parts.append(f"Softmax weight {' to '.join(span)}.")
        if sets := chosen["predictors"].get("sop"):
            common = Counter(map(listed, sets)).most_common(3)
            parts.append(f"Predictors {'; '.join(f'{names} ({n})' for names, n in common)}.")
        rows.append([outcome.entry.label, outcome.entry.description, " ".join(parts)])
    width = 3 if any(row[2] for row in rows) else 2
    head = ["Classifier", "What it is", "Chosen for sop, over the folds"][:width]
    yield Table(head, [row[:width] for row in rows], text_columns=3, style="dense")
