"""What could change a decision that rests on a stress study."""

from collections.abc import Iterator

import numpy as np

from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.fit import REPEATS
from spdoe.commands.stress.report.findings import against_chance, places
from spdoe.commands.stress.report.tolerance import errors
from spdoe.commands.stress.stages import FOLLOW_UP_ROWS
from spdoe.inputs.names import set_off
from spdoe.report import checks
from spdoe.report.checks import Caveat, Check
from spdoe.report.words import count, listed, quoted


def _gaps(result: Stressed) -> Iterator[Caveat]:
    study, rows, raised = result.study, result.leading, errors(result)
    if not study.finished:
        yield checks.unfinished(None, effect="Worse faults may be missing.")
    if len(raised):
        text = f"With {study.probes[raised.index[0]].noun}: {quoted(raised.message.iloc[0], 150)}"
        yield Caveat(
            "failed", f"The model gave no answer under {count(len(raised), 'fault')}.", text
        )
    lost = rows[(rows.status == "failed") & ~rows.index.isin(raised.index)]
    messages = dict(zip(lost.factor, lost.message, strict=True))
    yield from checks.failed(messages, "the model could not be tested there")
    if len(blank := rows[(rows.status == "ok") & rows.change.isna()]):
        lead = f"{study.lead.name} has no value under {listed(blank.factor, 3)}."
        yield Caveat("undefined", lead, "The rows that are left do not determine it.")
    yield from checks.warned({"The model": result.warning} if result.warning else {})


def _guessing(result: Stressed) -> Iterator[Caveat]:
    if (judged := against_chance(result)) and all(value.low <= chance for value, chance in judged):
        yield checks.guessing(
            ["The model"],
            "With little to lose, it looks robust. Check that the columns are the right ones, and "
            "that `classes` has the labels in the model's order.",
        )


def _coarse_measures(result: Stressed) -> Iterator[Caveat]:
    if not result.study.labelled:
        lead = "A flipped decision need not be a wrong one."
        yield Caveat(
            "no-labels", lead, "Without labels, spdoe cannot tell which of the two is right."
        )
        return
    study, rarest = result.study, int(result.study.rows.rarest)
    label = study.classes[study.class_rows.index(rarest)]
    yield from checks.few_rare_rows(label, rarest, [study.lead])
    yield from checks.few_rare_groups(study.rows.groups, rarest, [study.lead])
    outputs = {study.label: study.output}
    yield from checks.not_probabilities(outputs, study.judging.measures, study.judging.decision)


def _method(result: Stressed) -> Iterator[Caveat]:
    study, used = result.study, result.leading.rows[result.leading.status == "ok"]
    if study.nature == "random":
        text = f"Each pass was made {REPEATS} times, and its noise is in the intervals."
        yield Caveat("random", "The model's answers are random.", text)
    elif study.nature == "batch":
        text = "It got the whole table at each share, and smaller batches may fare differently."
        yield Caveat("batch", "The model's answers depend on the batch.", text)
    if len(partly := used[used < study.rows.every]):
        yield Caveat(
            "part-of-rows",
            f"{count(len(partly), 'clear fault')} needed only part of the rows.",
            f"Each had at least {partly.min():,}, and the worst had all. Pairs, crossed faults and "
            f"bisections use about {FOLLOW_UP_ROWS:,} at most.",
        )


def _undecided(result: Stressed) -> Iterator[Caveat]:
    probes, ranked = result.study.probes, result.ranked
    shares = {i: harm.tolerated for i, harm in ranked.items() if i not in result.twins}
    if once := [probes[i] for i, share in shares.items() if not share]:
        lead = f"{count(len(once), 'fault')} had a test at only one share of the rows."
        again = "" if result.study.deciding else " Run the study again to test every share."
        yield Caveat("one-share", lead, f"Another share may do more harm.{again}")
    if unsure := [probes[i] for i, s in shares.items() if s and s.low >= 0 and np.isnan(s.high)]:
        lead = f"{count(len(unsure), 'fault')} may or may not reach the limit."
        yield Caveat("undecided", lead, f"More test rows would decide that for {places(unsure)}.")


def _untested(result: Stressed) -> Iterator[Caveat]:
    study = result.study
    if unreached := [p.noun for p in study.probes if not (p.reaches or p.is_middle)]:
        lead = f"{listed(unreached, 4)} changes nothing that the model reads."
        yield Caveat("unreached", lead, "A loss of 0 then says nothing of the model's robustness.")
    if study.untested:
        lead = f"No fault was tried in {listed(map(set_off, study.untested), 4)}."
        yield Caveat("untested", lead, "The harm of a fault there is unknown.")
    if not study.fitted:
        lead = "The model was trained once, on the rows that are not tested."
        yield Caveat("one-fit", lead, "Another training set could give other weak points.")


CHECKS: tuple[Check[Stressed], ...] = (
    _gaps,
    checks.check_input,
    _guessing,
    _coarse_measures,
    _method,
    _undecided,
    _untested,
)
