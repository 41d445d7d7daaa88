"""What a study of several tables concludes, for the terminal, summary.json and the report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spdoe.analysis.inference import LEVEL
from spdoe.comparison.nested import Nested, nested
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.report.checks import Caveat, notes
from spdoe.report.words import change, count, interval, is_p, listed, number
from spdoe.robustness.remedies import Remedied
from spdoe.robustness.report.requirements import requirement_dicts, requirement_lines
from spdoe.robustness.requirements import Outcome
from spdoe.several import analysis as several
from spdoe.several.analysis import ALL_RUNS, Estimates, Pooled, Quantity, Ranking
from spdoe.studies.by_table import SeveralStudy

TUNING = "tuned less untuned"
_FEW_TABLES, _MOST_CAVEATS = 5, 5
#: The kinds of caveat on a single table that also affect the means. Other kinds appear only in that
#: table's section.
_SERIOUS_KINDS = (
    "unfinished", "failed", "data", "worse", "guessing", "unreached",
    "miscalibrated", "plasmode", "alias", "resolution", "not-probabilities", "unconfirmed",
)  # fmt: skip


@dataclass(frozen=True)
class Summary:
    study: SeveralStudy
    #: The command's usual summary for each table. In an unfinished study, some tables are missing.
    each: Mapping[str, Any]

    @property
    def lead(self) -> MeasureInfo:
        return next(iter(self.each.values())).result.study.lead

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
            wanted = next(iter(self.each.values())).result.study.plan.names
        for quantity, mean in self.means.items():
            if (
                quantity.response == self.lead.name
                and quantity.term in wanted
                and not quantity.remedy
            ):
                effects[quantity.classifier][quantity.term] = mean
        return dict(effects)

    def findings(self) -> list[str]:
        if self.study.command == "compare":
            return list(self._ranked())
        sentences = [self._largest(label, effects) for label, effects in self.leading.items()]
        return [*sentences, *self._remedies()] or ["Too few tables have results to give a mean."]

    def _largest(self, label: str, effects: Mapping[str, Pooled]) -> str:
        ranked = sorted(effects, key=lambda t: effects[t].mean.bias - abs(effects[t].mean.value))
        clear, top = next((term for term in ranked if effects[term].significant), None), ranked[0]
        if top == TUNING:
            doubt = "" if clear else " These tables do not show that it helps or hurts."
            return f"Tuning changes the {self._size(effects[top])}.{doubt}"
        if clear is None:
            return (
                f"For {label}, no effect is clear across the tables. The largest is that of {top}, "
                f"which changes {self._size(effects[top])}."
            )
        text = (
            f"For {label}, the largest clear effect is that of {clear}. It changes "
            f"{self._size(effects[clear])}."
        )
        if top != clear:
            text += (
                f" The mean effect of {top} is larger, {change(effects[top].mean)}, but less sure: "
                f"it is {_range(effects[top])} on the single tables."
            )
        return text

    def _size(self, pooled: Pooled) -> str:
        return (
            f"{self.lead.spoken} by {change(pooled.mean)} on average (95% interval: "
            f"{interval(pooled.mean)}), and by {_range(pooled)} on the {len(pooled.by_table)} "
            "single tables"
        )

    def _remedies(self) -> Iterator[str]:
        gains: dict[str, dict[str, Pooled]] = defaultdict(dict)
        tried = getattr(next(iter(self.each.values())).result.study, "remedies", ())
        repairs = {remedy.name for remedy in tried if remedy.rejection_cost is None}
        judge = Remedied(tuple(tried)).judge(self.lead)
        for quantity, pooled in self.means.items():
            if quantity.remedy in repairs and (quantity.response, quantity.term) == (
                judge.name,
                ALL_RUNS,
            ):
                gains[quantity.classifier][quantity.remedy] = pooled
        for label, each in gains.items():
            helpful = {
                r: b
                for r, g in each.items()
                if g.significant and (b := judge.sign * g.mean.value) > 0
            }
            if best := max(helpful, key=helpful.__getitem__, default=None):
                yield (
                    f"For {label}, the best remedy across the tables is {best}, which changes "
                    f"{judge.spoken} by {change(each[best].mean)} (95% interval: "
                    f"{interval(each[best].mean)}), averaged over the plan's runs."
                )
            else:
                yield f"For {label}, no remedy is clearly better than none across the tables."

    def _ranked(self) -> Iterator[str]:
        if (ranking := self.ranking) is None:
            yield "Fewer than two classifiers have a result on every table, so there is no ranking."
            return
        test, (best, *others), name = ranking.test, ranking.labels, self.lead.spoken
        tied = [
            c
            for c, r in zip(ranking.labels, test.mean_ranks, strict=True)
            if r == test.mean_ranks[0]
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
        mean, elsewhere = (
            number(x.mean()) for x in (ranking.values[best], ranking.picked_elsewhere())
        )
        text = f"The mean {name} of {best} is {mean}."
        if elsewhere != mean:
            text += (
                f" For a new table, {elsewhere} is a fairer figure: that is the mean if the "
                "winner is picked on all tables but one, and tested on that one."
            )
        yield text
        if picks := list(self.nested.values()):
            scope = "" if len(picks) == len(self.each) else f" on {count(len(picks), 'table')}"
            yield (
                f"Choosing separately for each table, from its training rows alone, gives "
                f"{number(np.mean([p.value.value for p in picks]).item())}{scope} (the nested "
                "estimate). Taking each table's best with hindsight would claim "
                f"{number(np.mean([p.hindsight for p in picks]).item())}."
            )

    @cached_property
    def caveats(self) -> list[Caveat]:
        collected, planned = [], len(self.study.tables)
        if len(self.each) < planned:
            lead = f"The study is unfinished: {len(self.each)} of {planned} tables are done."
            collected.append(Caveat("unfinished", lead, "Run the study again to finish it."))
        by_kind: dict[str, dict[str, Caveat]] = defaultdict(dict)
        for name, summary in self.each.items():
            for caveat in summary.caveats:
                by_kind[caveat.kind].setdefault(name, caveat)
        for kind in [kind for kind in _SERIOUS_KINDS if kind in by_kind][:_MOST_CAVEATS]:
            (name, first), *others = by_kind[kind].items()
            more = f" The same applies to {listed((n for n, _ in others), 4)}." if others else ""
            collected.append(
                Caveat(kind, f"On {name}: {first.lead}", first.text + more, first.minor)
            )
        if self.ranking:
            entered = {
                c.label
                for s in self.each.values()
                for c in s.result.study.candidates
                if not c.reference
            }
            if lacking := sorted(entered - set(self.ranking.labels)):
                lead = f"{listed(lacking)} lacks a result on some table, and is not ranked."
                collected.append(Caveat("unranked", lead, "The section of each table says why."))
        text = "The means hold for similar tables, unless these were picked for their results."
        if len(self.each) < _FEW_TABLES:
            lead = f"With only {count(len(self.each), 'table')}, little can be shown across them."
            return [
                *collected,
                Caveat("few-tables", lead, f"More rows do not help; more tables do. {text}"),
            ]
        return [*collected, Caveat("tables", "The tables are treated as a random sample.", text)]

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """The outcome of each requirement on each table, since it must be met on all of them."""
        return [
            replace(
                o,
                requirement=replace(
                    o.requirement, remark=f"The table is {name}. {o.requirement.remark}"
                ),
            )
            for name, summary in self.each.items()
            for o in getattr(summary, "outcomes", ())
        ]

    def lines(self) -> list[str]:
        each = [
            line
            for name, summary in self.each.items()
            for line in (f"The table {name}:", *summary.lines(), "")
        ]
        outcomes = requirement_lines(self.outcomes)
        return [*each, "Across the tables:", *self.findings(), *outcomes, *notes(self.caveats)]

    def as_dict(self) -> dict[str, Any]:
        each, ranking = {name: item.as_dict() for name, item in self.each.items()}, self.ranking
        content = {
            "title": self.study.title,
            "command": next(iter(each.values()))["command"],
            "measure": self.lead.name,
            "findings": self.findings(),
            "limits": [caveat.as_dict() for caveat in self.caveats],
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


def _range(pooled: Pooled) -> str:
    values = [estimate.value for estimate in pooled.by_table.values()]
    return " to ".join(number(end(values), signed=True) for end in (min, max))
