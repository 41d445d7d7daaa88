"""Which classifier does best under each condition."""

from collections import defaultdict
from collections.abc import Iterator

from spdoe.commands.screen.analysis import Contest
from spdoe.commands.screen.study import Study
from spdoe.report.blocks import Block, Cell, Table
from spdoe.report.words import BLANK, change, interval, level, listed, number

_NO_WINNER = "no clear winner"


def condition(study: Study, contest: Contest) -> str:
    if contest.factor is None:
        return "every factor low"
    factor = study.plan.factors[contest.factor]
    others = " alone" if contest.alone else ", averaged over the others"
    return (
        f"{factor.name} = {level(factor.levels[-1])}{others if len(study.plan.factors) > 1 else ''}"
    )


def by_factor(contests: list[Contest]) -> dict[int, Contest]:
    """Return one contest per factor, preferring the one with that factor alone."""
    ordered = sorted(contests, key=lambda contest: contest.alone)
    return {contest.factor: contest for contest in ordered if contest.factor is not None}


def scope(study: Study, contests: list[Contest]) -> str:
    """Say what the other factors do in the contests that `by_factor` chooses."""
    if len(study.plan.whole().factors) == 1:
        return ""
    if not any(contest.alone for contest in contests):
        return ", averaged over the levels of the other factors"
    return (
        ", when no other fault is present" if study.low_is_clean else ", with the other factors low"
    )


def _at_last_level(study: Study, i: int) -> str:
    """Name a factor, and also its last level unless that is simply where the fault is present."""
    factor = study.plan.factors[i]
    reverse = factor.name in study.fault_first or i in study.owners
    return f"{factor.name} = {level(factor.levels[-1])}" if reverse else factor.name


def best_line(study: Study, contests: list[Contest]) -> str:
    """Name the best classifier under each factor alone or, failing that, on average."""
    chosen, unrivalled = by_factor(contests), defaultdict(list)
    for factor, contest in chosen.items():
        if not contest.runner_up:
            unrivalled[contest.leader].append(_at_last_level(study, factor))
    rivalled = [contest for contest in chosen.values() if contest.runner_up]
    sentences = [_winners(study, rivalled)] if rivalled else []
    averaged = [contest for contest in contests if not contest.alone]
    if not any(c.winner for c in rivalled) and any(c.winner for c in averaged):
        sentences = [_winners(study, averaged), "None is clearly the best under a factor alone."]
    sentences += [f"Only {c} has results under {listed(names)}." for c, names in unrivalled.items()]
    return " ".join(sentences)


def _winners(study: Study, contests: list[Contest]) -> str:
    won = defaultdict(list)
    for factor, contest in by_factor(contests).items():
        if contest.winner:
            won[contest.winner].append(_at_last_level(study, factor))
    among = " of those that could be fitted" if any(c.failed for c in contests) else ""
    best = f"clearly the best classifier{among}"
    if not won:
        return f"No classifier{among} is clearly the best under any factor{scope(study, contests)}."
    parts = [
        f"{winner} is {best if n == 0 else 'best'} under "
        + (
            "every factor"
            if len(names) == len(study.plan.factors) > 1 and study.low_is_clean
            else listed(names)
        )
        for n, (winner, names) in enumerate(won.items())
    ]
    rest = "" if all(c.winner for c in contests) else " Under the remaining factors none is."
    return f"{', and '.join(parts)}{scope(study, contests)}.{rest}"


def best_cell(contest: Contest | None) -> Cell:
    if contest is None or contest.runner_up is None:
        return Cell(BLANK)
    if contest.winner is None:
        return Cell(_NO_WINNER, style="faint wraps")
    return Cell(contest.winner + ("‡" if contest.failed else ""), style="strong wraps")


def best_table(study: Study, contests: list[Contest]) -> Iterator[Block]:
    def row(contest: Contest) -> list[str | Cell]:
        lead, rivals = contest.lead, [contest.leader, *contest.tied]
        verdict = Cell(contest.leader, style="strong")
        if contest.runner_up is None:
            verdict = Cell("No rival", style="faint")
        elif contest.tied:
            verdict = Cell(_NO_WINNER.capitalize(), f"among {listed(rivals, 5)}", "faint")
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
    head = [
        "Condition",
        "Best",
        "First and second",
        f"{response} of the first",
        "Its lead",
        "95% interval",
    ]
    caption = (
        "A classifier is named only if it beats every other significantly, in paired comparisons "
        "on the same rows."
    )
    if len(study.plan.factors) > 1:
        caption += " The average is over the plan's runs with that factor high."
        caption += " “Alone” has every other factor low." if any(c.alone for c in contests) else ""
    if contests:
        yield Table(head, list(map(row, contests)), caption, 3, "dense")
