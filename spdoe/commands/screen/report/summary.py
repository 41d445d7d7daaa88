"""A screening study's conclusions, computed once for the terminal, summary.json and the report."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from spdoe.analysis.replication import ENOUGH_DRAWS, FEW_DRAWS
from spdoe.commands.screen.analysis import Contest, Screening, contests
from spdoe.commands.screen.report.alias_warnings import AliasWarning, alias_warnings
from spdoe.commands.screen.report.best import best_line, condition
from spdoe.commands.screen.report.caveats import caveats
from spdoe.commands.screen.report.clean import (
    Clean,
    clean_condition,
    clean_dict,
    clean_lines,
    clean_values,
)
from spdoe.commands.screen.report.findings import Finding, findings
from spdoe.commands.screen.report.follow_up import FollowUp, follow_up
from spdoe.commands.screen.report.verdicts import verdict_lines
from spdoe.commands.screen.runs import breaking_points, outcomes, segments_table
from spdoe.commands.screen.study import Study
from spdoe.inputs.document import from_yaml
from spdoe.inputs.shell import command_line
from spdoe.report.checks import Caveat, notes
from spdoe.report.measures import choice_lines, positive_label
from spdoe.report.sections import table_lines
from spdoe.report.words import count, listed
from spdoe.robustness.remedies import Remedied
from spdoe.robustness.report.breaking import breaking_sentence
from spdoe.robustness.report.remedies import RemedyReport
from spdoe.robustness.report.requirements import requirement_dicts, requirement_lines
from spdoe.robustness.report.segments import segment_sentence
from spdoe.robustness.requirements import Outcome
from spdoe.robustness.runs import Breaking


@dataclass(frozen=True)
class Summary:
    result: Screening
    findings: list[Finding]
    warnings: list[AliasWarning]
    caveats: list[Caveat]
    contests: list[Contest]
    follow_up: FollowUp
    clean: Clean
    segments: pd.DataFrame
    breaking: list[Breaking]
    outcomes: list[Outcome]
    remedies: RemedyReport

    @property
    def command(self) -> str:
        study = self.result.study
        options = ["--seed", str(study.seed), "--replicates", str(study.replicates)]
        return command_line(
            ["spdoe", "screen", study.path or "study.yaml", *options, *study.options]
        )

    def lines(self) -> list[str]:
        lines = table_lines(self.result.study.table)
        lines += _plan_lines(self.result.study)
        lines += clean_lines(self.result, self.clean)
        lines += [finding.sentence() for finding in self.findings]
        lines += verdict_lines(self.result)
        lines += filter(None, [segment_sentence(self.segments, self.result.study.judging.measures)])
        lines += map(breaking_sentence, self.breaking)
        lines += filter(None, [best_line(self.result.study, self.contests)])
        lines += self.remedies.sentences()
        lines += choice_lines(self.result.study.judging, self.result.study.classes)
        return lines + requirement_lines(self.outcomes) + notes(self.caveats)

    def as_dict(self) -> dict[str, Any]:
        result, study = self.result, self.result.study
        failed = int((result.results["status"] == "failed").sum())
        r2: dict[str, Any] = {label: {} for label in study.classifiers}
        for (label, response), model in result.models.items():
            r2[label][response] = model and {
                "errors": model.method,
                "r2": float(model.r2),
                "r2_significant": float(model.r2_significant),
            }
        return {
            "title": study.title,
            "command": self.command,
            "seed": study.seed,
            "replicates": study.replicates,
            "runs": len(study.plan.runs),
            "reference": study.reference,
            "positive": positive_label(study.judging, study.classes),
            "fits": {"planned": study.fits, "ok": len(result.results) - failed, "failed": failed},
            "findings": [_finding(finding) for finding in self.findings],
            "limits": [caveat.as_dict() for caveat in self.caveats],
            "requirements": requirement_dicts(self.outcomes),
            "alias_warnings": [
                {
                    "term": study.spell(w.term),
                    "alias": study.spell(w.rival),
                    "classifiers": w.classifiers,
                }
                for w in self.warnings
            ],
            "best": [
                {
                    "condition": condition(study, contest),
                    "factor": None if contest.factor is None else study.plan.names[contest.factor],
                    "alone": contest.alone,
                    "winner": contest.winner,
                    "leader": contest.leader,
                    "tied": contest.tied,
                    "failed": contest.failed,
                }
                for contest in self.contests
            ],
            **({"remedies": self.remedies.as_dict()} if study.remedies else {}),
            "clean": clean_dict(self.clean),
            "split": study.splits and study.splits.phrase,
            "matters_if": study.matters_if,
            "follow_up": self.follow_up.steps or None,
            "data": study.table and asdict(study.table),
            "models": r2,
            "environments": [asdict(environment) for environment in result.environments],
        }


def summarize(result: Screening, alone: Mapping[str, Screening], tried: Remedied) -> Summary:
    """Draw the conclusions from a screening.

    ``alone`` has each classifier's further runs for breaking points and requirements, and ``tried``
    has the results of the remedies.
    """
    all_findings, warnings = findings(result), alias_warnings(result)
    follow = follow_up(result, warnings)
    study = result.study
    clean = clean_condition(result)
    overall = f"the plan's {count(len(study.core.runs), 'run')}"
    remedies = RemedyReport(tried, study.lead, overall, study.matters_if, clean=clean)
    all_caveats = [*remedies.caveats(), *caveats(result, all_findings, warnings, follow)]
    return Summary(
        result,
        all_findings,
        warnings,
        all_caveats,
        contests(result),
        follow,
        clean_values(result),
        segments_table(result),
        [point for screening in alone.values() for point in breaking_points(screening)],
        outcomes(result.study, alone),
        remedies,
    )


def _plan_lines(study: Study) -> Iterator[str]:
    """Say what spdoe has chosen about the plan, and which key overrides it."""
    if drifts := listed(study.plan.names[i] for i in study.skewed):
        if 1 < study.replicates <= FEW_DRAWS and study.errors == "replicates":
            yield (
                f"The interval of {drifts} is widened, because {study.replicates} replicates draw "
                f"too few of its directions. Set replicates to {ENOUGH_DRAWS} to narrow it."
            )
        elif study.splits and 1 < study.splits.count < study.replicates:
            yield (
                f"The {study.splits.count} splits are repeated to draw {study.replicates} "
                f"directions of {drifts}. The key replicates sets that number."
            )
    two_level = len(study.core.runs) == 2 ** len(study.plan.whole().factors) > 16
    if (
        two_level
        and study.plan.description == "full factorial"
        and from_yaml(study.text)["design"]["type"] == "auto"
    ):
        yield (
            f"All runs share one fit, so the plan is the full factorial of {len(study.core.runs)} "
            "runs. For a smaller one, set max_runs under design."
        )


def _finding(finding: Finding) -> dict[str, Any]:
    harm, worst = finding.harm, finding.worst_alone
    return {
        "classifier": finding.classifier,
        "response": finding.measure.name,
        "factor": finding.factor or None,
        "worse": finding.worse,
        "better": finding.better,
        "change": harm and harm.value,
        "ci_low": harm and harm.low,
        "ci_high": harm and harm.high,
        "significant": finding.clear,
        "worst_alone": worst
        and {
            "factor": worst.factor,
            "change": worst.change.value,
            "ci_low": worst.change.low,
            "ci_high": worst.change.high,
            "significant": worst.change.significant,
        },
        "fails_on": list(finding.fails_on),
        "text": finding.sentence(),
    }
