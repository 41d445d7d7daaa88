"""A stress study's conclusions, computed once for the terminal, summary.json and the report."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.report.caveats import caveats
from spdoe.commands.stress.report.findings import charted, condition, further, opening
from spdoe.inputs.document import as_yaml, from_yaml
from spdoe.inputs.shell import command_line
from spdoe.report.checks import Caveat, notes
from spdoe.report.measures import choice_lines, positive_label
from spdoe.report.sections import table_lines
from spdoe.report.tables import aligned
from spdoe.report.words import to_scale
from spdoe.robustness.report.remedies import RemedyReport
from spdoe.robustness.report.requirements import requirement_dicts, requirement_lines
from spdoe.studies.stored import relative

STUDY_FILE = "repeat.yaml"
_ABOUT = """\
# The study that spdoe stress ran. spdoe overwrites this file with each report, so edit a copy.
# To extend it, change the levels under faults, or add faults of your own and requirements:
#   factors:
#     outage: {fault: blank, columns: [a, b], levels: [0, 1]}
#   require:
#     - {measure: roc_auc, under: outage, loses_at_most: 0.03}
"""


@dataclass(frozen=True)
class Summary:
    result: Stressed
    opening: list[str]
    further: list[tuple[str, str]]
    caveats: list[Caveat]
    remedies: RemedyReport

    @property
    def command(self) -> str:
        return command_line(["spdoe", "stress", self.result.study.path or "study.yaml"])

    def study_file(self, folder: Path) -> str | None:
        """Return the study file for ``folder``, or None if the study has Python objects."""
        if (study := self.result.study).folder is None:
            return None
        keys = from_yaml(study.text) | {"paths_from": relative(Path(study.folder), folder)}
        return _ABOUT + as_yaml(keys)

    def lines(self) -> list[str]:
        result, study, rows = self.result, self.result.study, []
        for i, loss in charted(result).items():
            value, low, high = (
                to_scale(x, result.limit) for x in (loss.value, loss.low, loss.high)
            )
            rows.append((condition(study.probes[i]), value, f"{low} to {high}"))
        head = "fault", f"loss in {study.lead.spoken}", "95% interval, adjusted"
        return [
            *table_lines(study.table),
            *self.opening,
            *(aligned([head, *rows], len(rows)) if rows else ()),
            *(text for _, text in self.further),
            *self.remedies.sentences(),
            *choice_lines(study.judging, study.classes),
            *requirement_lines(result.outcomes),
            *notes(self.caveats),
        ]

    def as_dict(self) -> dict[str, Any]:
        result, study = self.result, self.result.study
        return {
            "title": study.title,
            "command": self.command,
            "seed": study.seed,
            "classifier": study.label,
            "measure": study.lead.name,
            "positive": positive_label(study.judging, study.classes),
            "matters_if": result.limit,
            "rows": sum(study.class_rows),
            "passes": {"all": study.passes, "scan": len(study.probes), "pairs": study.pair_runs},
            "clean": {name: asdict(value) for name, value in result.clean.items()},
            "findings": [*self.opening, *(text for _, text in self.further)],
            "worst": [study.probes[i].name for i in study.worst],
            **({"remedies": self.remedies.as_dict()} if study.remedies else {}),
            "limits": [caveat.as_dict() for caveat in self.caveats],
            "requirements": requirement_dicts(result.outcomes),
            "data": study.table and asdict(study.table),
            "environments": [asdict(environment) for environment in result.environments],
        }


def summarize(result: Stressed) -> Summary:
    study, worst = result.study, [result.study.probes[i] for i in result.study.worst]
    overall = f"the {len(worst)} worst faults" if len(worst) > 1 else "the worst fault"
    nouns = {probe.name: probe.noun for probe in study.probes}
    remedies = RemedyReport(result.remedies, study.lead, overall, result.limit, nouns)
    all_caveats = [*caveats(result), *remedies.caveats()]
    return Summary(result, opening(result), list(further(result)), all_caveats, remedies)
