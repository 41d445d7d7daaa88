"""Where the model is worse or better than the one that it is compared with."""

from collections.abc import Iterator

import pandas as pd

from spdoe.analysis.inference import LEVEL
from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.report.findings import nouns
from spdoe.commands.stress.report.tolerance import errors, percent
from spdoe.commands.stress.study import Probe
from spdoe.report.words import count, listed, to_scale


def condition(probe: Probe) -> str:
    """Word a fault at its level as a clause, such as "temp is missing in 20% of the rows"."""
    partly = probe.unit == "share" and probe.level != 1 and not probe.named
    return probe.clause + (f" in {percent(probe.level)} of the rows" if partly else "")


def compared(result: Stressed) -> pd.DataFrame:
    """Return the differences in the deciding measures, the least favourable first.

    ``gain`` is the model's advantage as a multiple of the limit, or 0 if it is not significant.
    """
    deciders, rows = {m.name: m for m in result.study.deciders}, result.differences
    rows = rows[rows.measure.isin(deciders)]
    scales = rows.measure.map(lambda name: deciders[name].sign / result.sizes[name])
    return rows.assign(
        gain=(rows.difference * scales).where(rows.p_adjusted < LEVEL, 0),
        spoken=rows.measure.map(lambda name: deciders[name].spoken),
    ).sort_values("gain", kind="stable")


def sentences(result: Stressed) -> Iterator[str]:
    study, other = result.study, result.study.against
    if other is None or (rows := compared(result)).difference.isna().all():
        return
    clean, faulty = rows[rows.index < 0], rows[rows.index >= 0]

    def sides(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        both = {"worse": rows[rows.gain < 0], "better": rows[rows.gain > 0][::-1]}
        return {side: part for side, part in both.items() if len(part)}

    def sizes(rows: pd.DataFrame) -> str:
        return listed(
            f"{name} ({to_scale(difference, result.sizes[measure], signed=True)})"
            for name, measure, difference in rows[["spoken", "measure", "difference"]].to_numpy()
        )

    if study.labelled:
        how = ", and ".join(f"{side} in {sizes(part)}" for side, part in sides(clean).items())
        yield f"Against {other}, on clean data it is {how or 'not clearly worse or better'}."
        # A loss whose own interval excludes 0 must not hide behind the number of tests.
        signs = clean.measure.map(lambda name: study.measure(name).sign)
        is_loss = (signs * clean.ci_low < 0) & (signs * clean.ci_high < 0)
        if len(doubtful := clean[is_loss & (clean.gain == 0)]):
            yield f"Tested alone, it would count as worse there in {sizes(doubtful)}."
    how = ", and ".join(
        f"{side} under {count(part.index.nunique(), 'fault')}"
        + f", most of all in {sizes(part[:1])} if {condition(study.probes[part.index[0]])}"
        * (side == "worse")
        for side, part in sides(faulty).items()
    )
    subject = "It" if study.labelled else f"Against {other}, the model"
    yield f"{subject} is {how or 'not clearly worse or better under any fault'}."
    for label, probes in fails_alone(result).items():
        if probes and label == study.label and len(probes) == len(errors(result)):
            yield f"Wherever {label} gives no answer, {other} gives one."
        elif probes:
            yield f"Only {label} fails on {nouns(probes)}."


def fails_alone(result: Stressed) -> dict[str, list[Probe]]:
    """Return, for each of the two models, the faults under which only it gives no answer."""
    study, own = result.study, errors(result).message
    rows = result.differences[result.differences.measure == study.lead.name]
    mine, theirs = list[Probe](), list[Probe]()
    for i, message in rows.message.drop(-1).sort_index().items():
        if i in own.index:
            mine += [study.probes[i]] * (message == f"{study.label} fails: {own[i]}")
        elif message.startswith(f"{study.against} fails: "):
            theirs.append(study.probes[i])
    return {study.label: mine, str(study.against): theirs}
