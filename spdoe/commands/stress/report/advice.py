"""What to do about a stress study's findings."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from spdoe.commands.stress.limits import Limits
from spdoe.commands.stress.report.findings import Findings, nouns
from spdoe.commands.stress.report.monitoring import condition
from spdoe.commands.stress.report.tolerance import State
from spdoe.report.words import with_interval
from spdoe.robustness.report.remedies import RemedyReport

#: The number of recommendations, and of the alarms that one of them spells out.
_MOST, _MOST_ALARMS = 3, 2


def recommendations(found: Findings, remedies: RemedyReport) -> list[str]:
    """Return at most three things to do, the most urgent first."""
    return [] if found.is_inverted else list(islice(_every(found, remedies), _MOST))


def _every(found: Findings, remedies: RemedyReport) -> Iterator[str]:
    study, harmful, verdicts = found.result.study, found.harmful, found.verdicts
    if fatal := found.having(State.ERROR):
        yield f"Handle {nouns(fatal.values())} before the model, since it raises an error."
    # Aligning rescales every row, so its gain with all rows affected does not hold for a part.
    is_partial = any(verdicts[i].share < 0.5 and not harmful[i].named for i in harmful)
    best = remedies.found.best(study.label, remedies.lead, ["align"] * is_partial)
    if harmful and best and best.change:
        yield (
            f"Use the remedy {best.remedy}. Averaged over {remedies.overall}, it changes "
            f"{remedies.lead.spoken} by {with_interval(best.change)}."
        )
    # A fault whose interval reaches beyond all rows may be harmless, and calls for more rows.
    unsure = {i for i in harmful if verdicts[i].interval and np.isnan(verdicts[i].high)}
    alarms = study.limits.alarms if study.limits else {}
    if study.limits and alarms:
        yield _checks(found, study.limits)
    left = {i: probe for i, probe in harmful.items() if i not in unsure and i not in alarms}
    for i in islice(left, 1):
        when = f", and stop the fault before it reaches {found.rows(i, verdicts[i].low)}"
        yield f"Watch for {left[i].noun}{when if verdicts[i].interval and verdicts[i].low else ''}."
    if unsure:
        doubtful = nouns(probe for i, probe in harmful.items() if i in unsure)
        yield f"Test more rows, to decide on {doubtful}."


def _checks(found: Findings, limits: Limits) -> str:
    """Spell out the alarms for the conclusion's fault and for missing values, and count all."""
    probes, every = found.result.study.probes, limits.tightest()
    first = sorted(limits.alarms, key=lambda i: (i != found.told, probes[i].fault != "blank"))
    # Another fault may have set a tighter alarm on the same statistic.
    sides = ((every[a.statistic], a.is_high) for a in map(limits.alarms.__getitem__, first))
    tightest = dict.fromkeys(limit.high if is_high else limit.low for limit, is_high in sides)
    shown = list(islice(filter(None, tightest), _MOST_ALARMS))
    text = f"Raise an alarm when {', or when '.join(map(condition, shown))}."
    if len(tightest) == len(shown):
        return text
    faults = [*found.having(State.ERROR), *found.harmful]
    return (
        f"{text} The {len(every):,} checks in limits.csv would show "
        f"{sum(i in limits.alarms for i in faults):,} of the {len(faults):,} harmful faults."
    )
