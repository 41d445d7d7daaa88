"""The data checks of a stress study in words, for page one and for their own section."""

from collections.abc import Iterator

from spdoe.commands.stress.limits import Alarm, Statistic
from spdoe.commands.stress.report.findings import Findings, nouns
from spdoe.commands.stress.report.tolerance import State, percent
from spdoe.inputs.names import set_off
from spdoe.report.blocks import Block, Paragraph
from spdoe.report.prose import prose
from spdoe.report.tables import Column, table
from spdoe.report.words import level, quoted

_MOST_SHOWN, _MOST_KINDS = 10, 8


def condition(alarm: Alarm) -> str:
    """Word an alarm, as in "the share of missing values passes 25% in temp (now 10%)"."""
    statistic = alarm.statistic
    usual = f" (now {_amount(statistic, alarm.clean)})"
    usual *= bool(alarm.clean) or statistic.kind == "median"
    return (
        f"the {_noun(statistic)} {'passes' if alarm.is_high else 'falls below'} "
        f"{_amount(statistic, alarm.at)} in {set_off(statistic.column)}{usual}"
    )


def _noun(statistic: Statistic) -> str:
    match statistic.kind:
        case "median":
            return "median"
        case "missing":
            return "share of missing values"
        case "unknown category":
            return "share of unknown categories"
        case "outside a range":
            return f"share outside {' to '.join(map(_value, statistic.values))}"
    return f"share {statistic.kind} {_value(statistic.value)}"


def _value(value: object) -> str:
    return quoted(value, 30) if isinstance(value, str) else level(value).replace("-", "−")


def _amount(statistic: Statistic, amount: float) -> str:
    return _value(amount) if statistic.kind == "median" else percent(amount)


def section(found: Findings) -> Iterator[Block]:
    """Yield the first checks, and the harmful faults that no check sees."""
    study = found.result.study
    faults = [i for i, verdict in found.verdicts.items() if verdict.state <= State.HARMS]
    if (limits := study.limits) is None or not faults:
        return
    unseen = [study.probes[i] for i in faults if i not in limits.alarms]
    yield Paragraph(
        prose(
            "stress.checks",
            limits=limits,
            unseen=nouns([probe for probe in unseen if not probe.named], _MOST_KINDS),
            named=any(probe.named for probe in unseen),
        )
    )
    names = {probe.name: probe.noun for probe in study.probes}

    tightest = list(limits.tightest().values())

    def alarm_column(head: str, side: str) -> Column | None:
        if not any(getattr(limit, side) for limit in tightest[:_MOST_SHOWN]):
            return None

        def cell(alarm: Alarm) -> str:
            return _amount(alarm.statistic, alarm.at)

        return Column.of(head, side, cell).noted(
            lambda limit: names[alarm.fault] if (alarm := getattr(limit, side)) else ""
        )

    yield from table(
        tightest,
        Column.text("Column", "statistic.column"),
        Column.text("Check", lambda limit: _noun(limit.statistic)),
        Column.of("Clean", lambda limit: _amount(limit.statistic, limit.clean)),
        alarm_column("Alarm below", "low"),
        alarm_column("Alarm above", "high"),
        caption="Below each alarm is the fault that sets it.",
        most=_MOST_SHOWN,
        rest_in="limits.csv",
    )
