"""What a study of several tables concludes, for the terminal, summary.json and the report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spdoe.analysis.inference import LEVEL
from spdoe.comparison.analysis import Nested, nested
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.report.checks import Caveat, Check, run_checks, unfinished
from spdoe.report.prose import prose
from spdoe.report.summary import BaseSummary
from spdoe.report.words import change, count, is_p, listed, number, with_interval
from spdoe.robustness.remedies import Remedied
from spdoe.robustness.report.requirements import requirement_dicts, requirement_lines
from spdoe.robustness.requirements import Outcome
from spdoe.several import analysis as several
from spdoe.several.analysis import ALL_RUNS, Estimates, Pooled, Quantity, Ranking
from spdoe.studies.stored import SeveralStudy

TUNING = "tuned less untuned"
_FEW_TABLES, _MOST_CAVEATS = 5, 5
#: The kinds of caveat on a single table that also affect the means. Other kinds appear only in that
#: table's section.
_SERIOUS_KINDS = (
    "unfinished", "failed", "data", "worse", "guessing", "unreached",
    "miscalibrated", "plasmode", "alias", "resolution", "not-probabilities", "unconfirmed",
)  # fmt: skip


@dataclass(frozen=True)
class Summary(BaseSummary):
    study: SeveralStudy
    #: The command's usual summary for each table. In an unfinished study, some tables are missing.
    each: Mapping[str, Any]

    @property
    def title(self) -> str:
        return self.study.title

    @property
    def first(self) -> Any:
        """The first table's summary, for what all tables have in common."""
        return next(iter(self.each.values()))

    @property
    def command(self) -> str:
        return self.first.command

    @property
    def lead(self) -> MeasureInfo:
        return self.first.result.study.lead

    @cached_property
    def means(self) -> dict[Quantity, Pooled]:
        return several.pooled(
            {name: self._estimates(summary) for name, summary in self.each.items()}
        )

    def _estimates(self, summary: Any) -> Estimates:
        if self.study.command == "screen":
            return several.of_screening(summary.result, summary.remedies.found)
        if self.study.command == "compare":
            return several.of_comparison(summary.result)
        label = summary.result.study.built_in or "classifier"
        return {
            Quantity(label, held.measure.name, TUNING): several.from_interval(
                held.change, held.measure, change=True
            )
            for held in summary.held_out
            if held.change
        }

    @cached_property
    def ranking(self) -> Ranking | None:
        results = {name: summary.result for name, summary in self.each.items()}
        return Ranking.of(results, self.lead) if self.study.command == "compare" else None

    @cached_property
    def nested(self) -> dict[str, Nested]:
        each = self.each.items() if self.study.command == "compare" else ()
        return {name: estimate for name, summary in each if (estimate := nested(summary.result))}

    @cached_property
    def leading(self) -> dict[str, dict[str, Pooled]]:
        """By classifier and factor, the main effects on the leading measure, or tuning's gain."""
        effects: dict[str, dict[str, Pooled]] = defaultdict(dict)
        wanted = [TUNING]
        if self.study.command == "screen":
            wanted = self.first.result.study.plan.names
        for (label, response, term, remedy), mean in self.means.items():
            if response == self.lead.name and term in wanted and not remedy:
                effects[label][term] = mean
        return dict(effects)

    @property
    def titles(self) -> Mapping[str, str]:
        """The words for each factor whose name is a code."""
        return self.first.result.study.titles if self.study.command == "screen" else {}

    def findings(self) -> list[str]:
        if self.study.command == "compare":
            return list(_ranked(self))
        sentences = [_largest(self, label, effects) for label, effects in self.leading.items()]
        return [*sentences, *_remedies(self)] or ["Too few tables have results to give a mean."]

    @cached_property
    def caveats(self) -> list[Caveat]:
        return run_checks(self, CHECKS)

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """The outcome of each requirement on each table, since it must be met on all of them."""
        outcomes = []
        for name, summary in self.each.items():
            for outcome in getattr(summary, "outcomes", ()):
                remark = f"The table is {name}. {outcome.requirement.remark}"
                requirement = replace(outcome.requirement, remark=remark)
                outcomes.append(replace(outcome, requirement=requirement))
        return outcomes

    def own_lines(self) -> list[str]:
        each = [
            line
            for name, summary in self.each.items()
            for line in (f"The table {name}:", *summary.lines(), "")
        ]
        outcomes = requirement_lines(self.outcomes)
        return [*each, "Across the tables:", *self.findings(), *outcomes]

    def methods(self) -> str:
        example = self.first.methods()
        return prose("several.methods", tables=self.each, ranked=self.ranking, example=example)

    def own_keys(self) -> dict[str, Any]:
        each, ranking = {name: item.as_dict() for name, item in self.each.items()}, self.ranking
        content: dict[str, Any] = {
            "measure": self.lead.name,
            "findings": self.findings(),
            "requirements": requirement_dicts(self.outcomes),
        }
        if ranking:
            content["friedman"] = {
                "statistic": ranking.test.statistic,
                "p": ranking.test.p,
                "p_chi_squared": ranking.test.p_chi_squared,
                "critical_difference": ranking.test.critical_difference,
                "mean_ranks": dict(
                    zip(ranking.labels, ranking.test.mean_ranks.tolist(), strict=True)
                ),
                "different": list(ranking.different()),
            }
            content["nested"] = {
                "chosen_on_other_tables": float(ranking.picked_elsewhere().mean()),
                "chosen_on_each_table": {
                    name: item.value.value for name, item in self.nested.items()
                },
            }
        return content | {"tables": each}


def _largest(summary: Summary, label: str, effects: Mapping[str, Pooled]) -> str:
    ranked = sorted(effects, key=lambda t: effects[t].mean.bias - abs(effects[t].mean.value))
    clear, top = next((term for term in ranked if effects[term].significant), None), ranked[0]
    size = f"{summary.lead.spoken} by {with_interval(effects[clear or top].mean)} on average"
    if top == TUNING:
        doubt = "" if clear else " These tables do not show that it helps or hurts."
        return f"Tuning changes the {size}.{doubt}"
    largest = summary.titles.get(top, top)
    if clear is None:
        return f"For {label}, no effect is clear. The largest, {largest}, changes {size}."
    name = summary.titles.get(clear, clear)
    text = f"For {label}, the largest clear effect is that of {name}, which changes {size}."
    if top != clear:
        text += f" That of {largest} is larger, {change(effects[top].mean)}, but less sure."
    return text


def _remedies(summary: Summary) -> Iterator[str]:
    gains: dict[str, dict[str, Pooled]] = defaultdict(dict)
    tried = getattr(summary.first.result.study, "remedies", ())
    repairs = {remedy.name for remedy in tried if remedy.rejection_cost is None}
    judge = Remedied(tuple(tried)).judge(summary.lead)
    for (label, response, term, remedy), pooled in summary.means.items():
        if remedy in repairs and response == judge.name and term == ALL_RUNS:
            gains[label][remedy] = pooled
    for label, each in gains.items():
        helpful = {
            r: b for r, g in each.items() if g.significant and (b := judge.sign * g.mean.value) > 0
        }
        if best := max(helpful, key=helpful.__getitem__, default=None):
            text = (
                f"For {label}, the best remedy across the tables is {best}, which changes "
                f"{judge.spoken} by {with_interval(each[best].mean)} on average."
            )
        else:
            text = (
                f"For {label}, no remedy is clearly better than none across the tables, in "
                f"{judge.spoken}."
            )
        names = dict.fromkeys(filter(None, [best, *(remedy.name for remedy in tried)]))
        yield " ".join(filter(None, [text, *(_harm(summary, label, name) for name in names)]))


def _harm(summary: Summary, label: str, remedy: str) -> str:
    """Name each measure that a remedy clearly harms on some table, or across the tables.

    A mean of few tables is seldom significant, even if the harm is clear on each of them.
    """
    reports = [single.remedies for single in summary.each.values()]
    tables = Counter(g.measure for report in reports for g in report.harms(label, remedy))
    harmed = dict(tables)
    for gain in (g for r in reports for g in r.found.where(classifier=label, remedy=remedy)):
        about = Quantity(label, gain.measure.name, gain.condition.lstrip("\t"), remedy)
        pooled = summary.means.get(about) if gain.verdict else None
        if pooled and pooled.significant and gain.measure.sign * pooled.mean.value < 0:
            harmed.setdefault(gain.measure, 0)
    each = []
    for measure, clear in harmed.items():
        where = f"on {clear} of {len(reports)} tables" if clear else "across the tables"
        mean = summary.means.get(Quantity(label, measure.name, ALL_RUNS, remedy))
        size = "under some conditions"
        if mean and measure.sign * mean.mean.value < 0:
            size = f"changing it on average by {with_interval(mean.mean)}"
        each.append(f"{measure.spoken} {where}, {size}")
    return f"{remedy} does clear harm to {'; and to '.join(each)}." if each else ""


def _ranked(summary: Summary) -> Iterator[str]:
    if (ranking := summary.ranking) is None:
        yield "Fewer than two classifiers have a result on every table, so there is no ranking."
        return
    test, (best, *others), name = ranking.test, ranking.labels, summary.lead.spoken
    tied = [
        c for c, r in zip(ranking.labels, test.mean_ranks, strict=True) if r == test.mean_ranks[0]
    ]
    text = (
        f"{listed(tied)} {'has' if len(tied) == 1 else 'share'} the best mean rank in {name}, "
        f"{test.mean_ranks[0]:.2f}, on the {count(len(ranking.values), 'table')}. "
    )
    beaten = [second for first, second in ranking.different() if first == best]
    if test.p >= LEVEL:
        text = f"No classifier is clearly the best. {text}"
        text += f"By Friedman's test, that may be chance ({is_p(test.p)})."
    else:
        not_beaten = [label for label in others if label not in beaten]
        parts = [f"ranks better than {listed(beaten)}"] if beaten else []
        parts += [f"cannot be told apart from {listed(not_beaten)}"] if not_beaten else []
        text += (
            f"By Friedman's test the classifiers differ ({is_p(test.p)}), and by Nemenyi's "
            f"{best} {', and '.join(parts)}."
        )
    yield text
    mean, elsewhere = (number(x.mean()) for x in (ranking.values[best], ranking.picked_elsewhere()))
    text = f"The mean {name} of {best} is {mean}."
    if elsewhere != mean:
        text += f" As it was picked on these tables, expect {elsewhere} on a new one."
    yield text
    if picks := list(summary.nested.values()):
        scope = "" if len(picks) == len(summary.each) else f" on {count(len(picks), 'table')}"
        picked, hindsight = map(number, np.mean([(p.value.value, p.hindsight) for p in picks], 0))
        yield (
            f"Picking a winner for each table from its training rows gives {picked}{scope} (the "
            f"nested estimate), against {hindsight} with hindsight."
        )


def _unfinished(summary: Summary) -> Iterator[Caveat]:
    if len(summary.each) < len(summary.study.tables):
        yield unfinished((len(summary.each), len(summary.study.tables)), "tables")


def _on_single_tables(summary: Summary) -> Iterator[Caveat]:
    by_kind: dict[str, dict[str, Caveat]] = defaultdict(dict)
    for name, single in summary.each.items():
        for caveat in single.caveats:
            by_kind[caveat.kind].setdefault(name, caveat)
    for kind in [kind for kind in _SERIOUS_KINDS if kind in by_kind][:_MOST_CAVEATS]:
        (name, first), *others = by_kind[kind].items()
        more = f" See also the caveats on {listed((n for n, _ in others), 4)}." if others else ""
        yield Caveat(kind, f"On {name}: {first.lead}", first.text + more, first.minor)


def _unranked(summary: Summary) -> Iterator[Caveat]:
    if summary.ranking is None:
        return
    studies = (single.result.study for single in summary.each.values())
    entered = {c.label for study in studies for c in study.candidates if not c.reference}
    if lacking := sorted(entered - set(summary.ranking.labels)):
        lead = f"{listed(lacking)} lacks a result on some table, and is not ranked."
        yield Caveat("unranked", lead, "The section of each table says why.")


def _sample_of_tables(summary: Summary) -> Iterator[Caveat]:
    text = "The means hold for similar tables, unless these were picked for their results."
    if len(summary.each) < _FEW_TABLES:
        lead = f"With only {count(len(summary.each), 'table')}, little can be shown across them."
        yield Caveat("few-tables", lead, f"More rows do not help; more tables do. {text}")
    else:
        yield Caveat("tables", "The tables are treated as a random sample.", text)


CHECKS: tuple[Check[Summary], ...] = _unfinished, _on_single_tables, _unranked, _sample_of_tables
