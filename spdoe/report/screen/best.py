"""Which classifier does best under each condition."""

from collections import defaultdict
from collections.abc import Iterator

from spdoe.report.blocks import Block, Cell, Table
from spdoe.report.words import BLANK, change, interval, level, listed, number
from spdoe.studies.screen.contrasts import Contest
from spdoe.studies.screen.study import Study

CANNOT_TELL = "cannot tell"


def condition(study: Study, contest: Contest) -> str:
    if contest.factor is None:
        return "every factor low"
    factor = study.plan.factors[contest.factor]
    company = (" alone" if contest.alone else " in company") * (len(study.plan.factors) > 1)
    return f"{factor.name} = {level(factor.levels[-1])}{company}"


def by_factor(contests: list[Contest]) -> dict[int, Contest]:
    """Return a contest for each factor: the one in company, where there are both."""
    return {contest.factor: contest for contest in contests if contest.factor is not None}


def best_line(study: Study, contests: list[Contest]) -> str:
    won, chosen = defaultdict(list), by_factor(contests)
    for factor, contest in chosen.items():
        unopposed = contest.runner_up is None
        name = f"only {contest.leader} has results" if unopposed else contest.winner
        won[name].append(study.plan.names[factor])
    parts = [
        f"under {'each factor' if len(names) == len(study.plan.factors) > 1 else listed(names)}, "
        + (CANNOT_TELL if winner is None else winner)
        for winner, names in sorted(won.items(), key=lambda pair: pair[0] is None)
    ]
    company = (
        ", in company" if len(study.plan.factors) > 1 and any(c.alone for c in contests) else ""
    )
    among = ", among those that could be fitted" if any(c.failed for c in chosen.values()) else ""
    return f"Best {study.responses[0]}{company}{among}: {'; '.join(parts)}." if parts else ""


def best_cell(contest: Contest | None) -> Cell:
    if contest is None or contest.runner_up is None:
        return Cell(BLANK)
    if contest.winner is None:
        return Cell(CANNOT_TELL, style="faint wraps")
    return Cell(contest.winner + ("‡" if contest.failed else ""), style="strong wraps")


def best_table(study: Study, contests: list[Contest]) -> Iterator[Block]:
    def row(contest: Contest) -> list[str | Cell]:
        lead, rivals = contest.lead, [contest.leader, *contest.tied]
        verdict = Cell(contest.leader, style="strong")
        if contest.runner_up is None:
            verdict = Cell("No rival", style="faint")
        elif contest.tied:
            verdict = Cell(CANNOT_TELL.capitalize(), f"between {listed(rivals, 5)}", "faint")
        failed = f"no result for {listed(contest.failed, 3)}" if contest.failed else ""
        return [
            Cell(condition(study, contest), failed),
            verdict,
            f"{contest.leader} over {contest.runner_up}" if contest.runner_up else contest.leader,
            number(contest.value),
            change(lead) if lead else BLANK,
            interval(lead) if lead else BLANK,
        ]

    response = study.responses[0]
    head = ["Under", "Best", "First and second", f"First's {response}", "Lead", "95% interval"]
    caption = (
        "A classifier is named only if it beats every other significantly, in paired comparisons "
        "on the same rows."
    )
    if len(study.plan.factors) > 1:
        caption += " “In company” is the mean of the plan's runs with that factor high."
        caption += " “Alone” has every other factor low." if any(c.alone for c in contests) else ""
    if contests:
        yield Table(head, list(map(row, contests)), caption, 3, "dense")
