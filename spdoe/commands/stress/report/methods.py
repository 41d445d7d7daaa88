"""A stress test, described for the methods section of a paper."""

from spdoe.analysis.group_screening import ALL_PAIRS
from spdoe.commands.stress.report.summary import Summary
from spdoe.commands.stress.study import Probe
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.report.measures import decision_rule, with_code
from spdoe.report.sections import software
from spdoe.report.words import count, level, listed
from spdoe.robustness.report.breaking import amount


def methods(summary: Summary) -> str:
    result, study = summary.result, summary.result.study
    faults = dict.fromkeys(map(_fault, study.probes))
    search = "by group screening" if len(study.paired) > ALL_PAIRS else "by trying every pair"
    sentences = [
        f"We tested the model {study.label} ({study.model}) on {sum(study.class_rows):,} rows of "
        f"{study.source}, as they were and under {count(len(study.probes), 'fault')}, one at a "
        "time.",
        f"The kinds of fault were {listed(faults, 20)}.",
        f"We measured {listed(map(with_code, study.judging.measures))}, and counted a loss of "
        f"{result.limit:g} in {study.lead.spoken} as serious.",
        decision_rule(study.judging, study.classes),
        "All faults were applied to the same rows with the same random numbers. The 95% intervals "
        f"of the changes come from the contributions of {study.parts:,} independent parts of the "
        "rows, and hold for this fitted model. For the number of faults tried, the p values were "
        "adjusted by Holm's method, and the intervals in the chart by Bonferroni's.",
        f"Pairs of columns that fail together were sought {search} on half of the rows, "
        "and confirmed on the other half."
        if study.paired
        else "",
        "The level at which each of the worst faults reaches that loss was found by bisection."
        if study.curves
        else "",
        f"We also tried {listed(remedy.name for remedy in study.remedies)} against those faults."
        if study.remedies
        else "",
        software(study.seed, result.environments),
    ]
    return " ".join(filter(None, sentences))


def _fault(probe: Probe) -> str:
    """Return, for example, "missing values in a column (100% of the rows)"."""
    size = amount(probe.level, probe.unit) if probe.span else level(probe.level)
    size += " of the rows" if probe.unit == "share" else ""
    kind = probe.noun if probe.named else KINDS[probe.fault].noun.replace("{}", "a column")
    return f"{kind} ({size})"
