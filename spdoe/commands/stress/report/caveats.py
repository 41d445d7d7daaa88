"""What could change a decision that rests on a stress study."""

from collections.abc import Iterator

from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.report.findings import against_chance, errors, losses, places
from spdoe.inputs.names import set_off
from spdoe.report.checks import (
    Caveat,
    few_rare_groups,
    few_rare_rows,
    not_probabilities,
    notice_caveats,
    table_caveats,
)
from spdoe.report.words import count, listed, quoted


def caveats(result: Stressed) -> list[Caveat]:
    """Return the caveats, the most serious first."""
    study = result.study
    outputs = {} if study.output == "probabilities" else {study.label: study.output}
    return [
        *_gaps(result),
        *table_caveats(study.table),
        *_guessing(result),
        *_rare(result),
        *_undecided(result),
        *not_probabilities(outputs, study.judging.measures, study.judging.decision),
        *_untested(result),
        *notice_caveats(study.notices),
    ]


def _gaps(result: Stressed) -> Iterator[Caveat]:
    study, rows, raised = result.study, result.leading, errors(result)
    if not study.finished:
        lead = "The study is unfinished."
        yield Caveat(
            "unfinished", lead, "Worse faults may be missing. Run the study again to finish it."
        )
    if len(raised):
        lead = f"The model gave no answer under {count(len(raised), 'fault')}."
        text = f"With {study.probes[raised.index[0]].noun}: {quoted(raised.message.iloc[0], 150)}"
        yield Caveat("failed", lead, text)
    if len(lost := rows[(rows.status == "failed") & ~rows.index.isin(raised.index)]):
        lead = (
            f"{count(len(lost), 'fault')} could not be tried, for a reason that is not the model."
        )
        yield Caveat("failed", lead, f"{lost.factor.iloc[0]}: {quoted(lost.message.iloc[0], 200)}")
    if len(blank := rows[(rows.status == "ok") & rows.change.isna()]):
        lead = f"{study.lead.name} has no value under {listed(blank.factor, 3)}."
        yield Caveat("undefined", lead, "The rows that are left do not determine it.")
    if result.warning:
        yield Caveat("warned", "The model gave a warning.", quoted(result.warning, 150))


def _guessing(result: Stressed) -> Iterator[Caveat]:
    if (judged := against_chance(result)) and all(value.low <= chance for value, chance in judged):
        yield Caveat(
            "guessing",
            "The model is not clearly better than guessing, even on clean data.",
            "A model that has little to lose looks robust. Check that the columns are the right "
            "ones, and that `classes` has the labels in the model's order.",
        )


def _rare(result: Stressed) -> Iterator[Caveat]:
    study, rows = result.study, result.study.rows
    label = study.classes[study.class_rows.index(int(rows.rarest))]
    yield from few_rare_rows(label, int(rows.rarest), [study.lead])
    yield from few_rare_groups(rows.groups, int(rows.rarest), [study.lead])


def _undecided(result: Stressed) -> Iterator[Caveat]:
    all_losses = losses(result)
    if undecided := [
        i
        for i, loss in all_losses.items()
        if not (loss.low >= result.limit or loss.high < result.limit)
    ]:
        yield Caveat(
            "undecided",
            f"{count(len(undecided), 'fault')} may or may not exceed the limit.",
            "More test rows would decide that. This concerns "
            f"{places(result.study.probes[i] for i in undecided)}.",
        )


def _untested(result: Stressed) -> Iterator[Caveat]:
    study = result.study
    if unreached := [
        probe.noun for probe in study.probes if not (probe.reaches or probe.is_middle)
    ]:
        lead = f"{listed(unreached, 4)} changes nothing that the model reads."
        yield Caveat("unreached", lead, "A loss of 0 then says nothing of the model's robustness.")
    if study.untested:
        yield Caveat(
            "untested",
            f"No fault was tried in {listed(map(set_off, study.untested), 4)}.",
            "The scan says nothing about what happens if such a column goes wrong.",
        )
    if not study.fitted:
        yield Caveat(
            "one-fit",
            "The model was trained once, on the rows that are not tested.",
            "The results are about that fit. Another training set could give other weak points.",
        )
