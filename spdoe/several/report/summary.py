"""What a study of several tables concludes, for the terminal, summary.json and the report."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from spdoe.comparison.nested import Nested, nested
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.report.checks import Caveat, run_checks
from spdoe.report.prose import prose
from spdoe.report.summary import BaseSummary, methods_of
from spdoe.robustness.report.requirements import requirement_dicts, requirement_lines
from spdoe.robustness.requirements import Outcome
from spdoe.several import analysis as several
from spdoe.several.analysis import Estimates, Pooled, Quantity, Ranking
from spdoe.several.report.caveats import CHECKS
from spdoe.several.report.findings import TUNING, findings
from spdoe.studies.stored import SeveralStudy


@dataclass(frozen=True)
class Summary(BaseSummary):
    study: SeveralStudy
    #: The command's usual summary for each table. In an unfinished study, some tables are missing.
    each: Mapping[str, Any]

    @property
    def title(self) -> str:
        return self.study.title

    @property
    def command(self) -> str:
        return next(iter(self.each.values())).as_dict()["command"]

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
        return findings(self)

    @cached_property
    def caveats(self) -> list[Caveat]:
        return run_checks(self, CHECKS)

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

    def own_lines(self) -> list[str]:
        each = [
            line
            for name, summary in self.each.items()
            for line in (f"The table {name}:", *summary.lines(), "")
        ]
        outcomes = requirement_lines(self.outcomes)
        return [*each, "Across the tables:", *self.findings(), *outcomes]

    def methods(self) -> str:
        example = methods_of(next(iter(self.each.values())))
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
