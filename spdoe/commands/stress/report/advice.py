"""What to do about a stress study's findings."""

from collections.abc import Iterator
from itertools import islice, takewhile

import numpy as np

from spdoe.commands.stress.report.findings import Findings, nouns, places
from spdoe.commands.stress.report.tolerance import State, percent
from spdoe.inputs.names import set_off
from spdoe.report.words import listed, with_interval
from spdoe.robustness.report.remedies import RemedyReport

_MOST = 3


def recommendations(found: Findings, remedies: RemedyReport) -> list[str]:
    """Return at most three things to do, the most urgent first."""
    return [] if found.is_inverted else list(islice(_every(found, remedies), _MOST))


def _every(found: Findings, remedies: RemedyReport) -> Iterator[str]:
    study, harmful, verdicts = found.result.study, found.harmful, found.verdicts
    if fatal := found.having(State.ERROR):
        yield f"Handle {nouns(fatal.values())} before the model, since it raises an error."
    if harmful and (best := remedies.found.best(study.label, remedies.lead)) and best.change:
        yield (
            f"Use the remedy {best.remedy}. Averaged over {remedies.overall}, it changes "
            f"{remedies.lead.spoken} by {with_interval(best.change)}."
        )
    # A fault whose interval reaches beyond all rows may be harmless, and calls for more rows.
    unsure = {i for i in harmful if verdicts[i].interval and np.isnan(verdicts[i].high)}
    sure = {i: probe for i, probe in harmful.items() if i not in unsure}
    if caught := [probe for probe in sure.values() if probe.out_of_range]:
        worst = len(list(takewhile(caught.__contains__, harmful.values())))
        yield (
            f"Reject values outside the observed range in {places(caught, 5)}. That would catch "
            f"{len(caught):,} of the {len(harmful):,} harmful faults"
            + (f", including the {worst:,} worst." if 1 < worst < len(caught) else ".")
        )
    left = {i: probe for i, probe in sure.items() if not probe.out_of_range}
    blanks = (i for i, probe in left.items() if probe.fault == "blank" and not probe.named)
    if gaps := [i for i in blanks if verdicts[i].interval]:
        alarms = []
        for i in gaps[:_MOST]:
            now = study.missing.get(column := left[i].column, 0)
            usual = f" (now {percent(now)})" if now else ""
            alarms.append(
                f"{percent(now + (1 - now) * verdicts[i].low)} in {set_off(column)}{usual}"
            )
        yield f"Raise an alarm when the share of missing values passes {listed(alarms)}."
    for i in [i for i in left if i not in gaps][:1]:
        when = f", and stop the fault before it reaches {found.rows(i, verdicts[i].low)}"
        yield f"Watch for {left[i].noun}{when if verdicts[i].interval else ''}."
    if unsure:
        doubtful = nouns(probe for i, probe in harmful.items() if i in unsure)
        yield f"Test more rows, to decide on {doubtful}."
