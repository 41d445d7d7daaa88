"""Requirements in words, in a table and as JUnit XML."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from textwrap import shorten
from typing import Any

from spdoe.report.blocks import Block, Heading
from spdoe.report.tables import Column, table
from spdoe.report.words import count, listed, sentence_case, to_scale
from spdoe.robustness.report.junit import Case, junit_xml
from spdoe.robustness.requirements import (
    ANY,
    FAILED,
    PASSED,
    STATUSES,
    UNDECIDED,
    UNMEASURED,
    Outcome,
)

XML_FILE = "requirements.xml"
_SHADES = {PASSED: "#d9ebf7", FAILED: "#f2b68c", UNDECIDED: "#fbe3d2", UNMEASURED: "#f2b68c"}


def wording(outcome: Outcome) -> str:
    requirement = outcome.requirement
    verb = {"at_least": "is at least", "at_most": "is at most", "loses_at_most": "loses at most"}
    when = "under any one fault" if requirement.under == ANY else f"under “{requirement.under}”"
    when = "on clean data" if requirement.under is None else when
    if requirement.rival:
        when = f"against {requirement.rival}" + (f" {when}" if requirement.under else "")
    return f"{outcome.measure.spoken} {verb[requirement.kind]} {requirement.limit:g} {when}"


def evidence(outcome: Outcome) -> str:
    return f"{_measured(outcome)} {outcome.requirement.remark}".strip()


def _measured(outcome: Outcome) -> str:
    reading, shown = outcome.reading, outcome.shown
    who = reading.classifier if len(outcome.requirement.classifiers) > 1 else ""
    case = " with ".join(filter(None, [who, reading.condition if outcome.readings > 1 else ""]))
    opening = f"The worst case is {case}. " if case else ""
    if outcome.status == UNMEASURED:
        why = shorten(reading.lacking or "the rows do not determine it", 160, placeholder="…”")
        return f"{opening}There is no value: {why}."
    width = (shown.high - shown.low) / 2
    scale = min(width, 0.01) if 0 < width < 0.1 else width if width > 0 else 0.01
    value, low, high = (to_scale(x, scale) for x in (shown.value, shown.low, shown.high))
    what = "The loss" if outcome.requirement.kind == "loses_at_most" else "The value"
    if not shown.low <= shown.high:
        return f"{opening}{what} is {value}, but one test gives no interval."
    doubt = " It could lie on either side of the limit." if outcome.status == UNDECIDED else ""
    if doubt and not shown.low <= outcome.requirement.limit <= shown.high:
        doubt = f" As the worst of {outcome.readings:,} cases, it may miss the limit by chance."
    return f"{opening}{what} is {value} (95% interval: {low} to {high}).{doubt}"


def requirement_lines(outcomes: Sequence[Outcome]) -> list[str]:
    return [f"Requirement {o.status}: {wording(o)}. {evidence(o)}" for o in outcomes]


def requirement_dicts(outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    return [
        {"requirement": wording(o), "status": o.status, "measure": o.measure.name}
        | {"classifier": o.reading.classifier, "limit": o.requirement.limit}
        | asdict(o.shown)
        | {"text": line}
        for o, line in zip(outcomes, requirement_lines(outcomes), strict=True)
    ]


def tally(outcomes: Sequence[Outcome]) -> str:
    statuses = Counter(outcome.status for outcome in outcomes)
    return listed(f"{statuses[status]} {status}" for status in STATUSES if statuses[status])


def requirements_verdict(outcomes: Sequence[Outcome]) -> str:
    """Return the sentence that ends the conclusion of a study with requirements."""
    if unmet := [outcome.status for outcome in outcomes if outcome.status != PASSED]:
        how = "not met" if set(unmet) == {FAILED} else "not shown to be met"
        return f"{count(len(unmet), 'requirement')} {'is' if len(unmet) == 1 else 'are'} {how}."
    return "Every requirement is met." if outcomes else ""


def requirement_blocks(outcomes: Sequence[Outcome], most: int | None = None) -> Iterator[Block]:
    """Yield the table of requirements.

    If ``most`` is given, add a heading and show at most that many, with the worst outcomes first.
    """
    if outcomes and most:
        yield Heading(f"Requirements: {tally(outcomes)}")
        if len(outcomes) > most:
            outcomes = sorted(outcomes, key=lambda outcome: STATUSES.index(outcome.status))
    status = Column.text("Result", lambda o: o.status.capitalize())
    yield from table(
        outcomes,
        status.styled("strong").shaded(lambda o: _SHADES[o.status]),
        Column.text("Requirement", lambda o: sentence_case(wording(o))),
        Column.text("Evidence", evidence),
        caption="A requirement passes only if its whole interval, unadjusted, meets it.",
        style="requirements",
        most=most,
        rest_in="“All requirements”",
    )


def junit(outcomes: Sequence[Outcome], title: str) -> str:
    """Return JUnit XML. A requirement that did not pass is a failure, typed by its status."""
    cases = [
        Case(
            ", ".join(outcome.requirement.classifiers),
            f"{number}. {wording(outcome)}",
            outcome.status,
            evidence(outcome),
        )
        for number, outcome in enumerate(outcomes, 1)
    ]
    return junit_xml(cases, title)
