"""A stress study's conclusions for the terminal and summary.json, and what `--dry-run` prints."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from spdoe.analysis.group_screening import ALL_PAIRS
from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.report import findings
from spdoe.commands.stress.report.caveats import CHECKS
from spdoe.commands.stress.study import Probe, StressStudy
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.execution.forecast import Forecast
from spdoe.inputs.document import as_yaml, from_yaml
from spdoe.report.checks import run_checks
from spdoe.report.measures import choice_lines, decision_rule
from spdoe.report.preview import data_lines, time_lines
from spdoe.report.prose import prose
from spdoe.report.sections import software
from spdoe.report.tables import aligned
from spdoe.report.words import level, listed, to_scale
from spdoe.robustness.report.remedies import RemedyReport
from spdoe.robustness.report.summary import FaultSummary, amount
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
class Summary(FaultSummary):
    result: Stressed
    opening: list[str]

    @property
    def command(self) -> str:
        return self.result.study.repeated_by("stress")

    def further(self) -> list[str]:
        """Return the findings that the opening leaves out, the least important last."""
        result = self.result
        texts = [findings.pair(result), self.hurt_more(), findings.other_measures(result)]
        return [t for t in (*texts, findings.combination(result)) if t and t not in self.opening]

    def study_file(self, folder: Path) -> str | None:
        """Return the study file for ``folder``, or None if the study has Python objects."""
        if (study := self.result.study).folder is None:
            return None
        keys = from_yaml(study.text) | {"paths_from": relative(Path(study.folder), folder)}
        return _ABOUT + as_yaml(keys)

    def own_lines(self) -> list[str]:
        result, study, rows = self.result, self.result.study, []
        for i, loss in findings.charted(result).items():
            value, *ends = (to_scale(x, result.limit) for x in (loss.value, loss.low, loss.high))
            rows.append((findings.condition(study.probes[i]), value, " to ".join(ends)))
        head = "fault", f"loss in {study.lead.spoken}", "95% interval, adjusted"
        worst = aligned([head, *rows], len(rows)) if rows else ()
        return [*self.opening, *worst, *self.further(), *self.closing_lines()]

    def own_keys(self) -> dict[str, Any]:
        result, study = self.result, self.result.study
        return {
            "classifier": study.label,
            "measure": study.lead.name,
            "matters_if": result.limit,
            "rows": sum(study.class_rows),
            "passes": {"all": study.passes, "scan": len(study.probes), "pairs": study.pair_runs},
            "clean": {name: asdict(value) for name, value in result.clean.items()},
            "findings": [*self.opening, *self.further()],
            "worst": [study.probes[i].name for i in study.worst],
        }

    def methods(self) -> str:
        study = self.result.study
        return prose(
            "stress.methods",
            study=study,
            limit=self.result.limit,
            faults=dict.fromkeys(map(_kind, study.probes)),
            grouped=len(study.paired) > ALL_PAIRS,
            rule=decision_rule(study.judging, study.classes),
            software=software(study.seed, self.result.environments),
        )


def summarize(result: Stressed) -> Summary:
    study, worst = result.study, len(result.study.worst)
    overall = f"the {worst} worst faults" if worst > 1 else "the worst fault"
    nouns = {probe.name: probe.noun for probe in study.probes}
    remedies = RemedyReport(result.remedies, study.lead, overall, result.limit, nouns)
    caveats = [*run_checks(result, CHECKS), *remedies.caveats()]
    points, opening = list(result.breaking.values()), findings.opening(result)
    return Summary(result, caveats, remedies, result.outcomes, points, result.segments, opening)


def _kind(probe: Probe) -> str:
    """Return, for example, "missing values (100% of rows)"."""
    size = amount(probe.level, probe.unit) if probe.span else level(probe.level)
    kind = probe.noun if probe.named else KINDS[probe.fault].noun.removesuffix(" in {}")
    return f"{kind.replace('{}', 'a column')} ({size}{' of rows' * (probe.unit == 'share')})"


def preview(study: StressStudy, passes: Mapping[str, int], forecast: Forecast) -> Iterator[str]:
    yield from data_lines(study.data, study.table)
    yield from choice_lines(study.judging, study.classes)
    yield (
        f"\nMeasures: {listed(m.name for m in study.judging.measures)}. The first is the main one."
    )
    faults = Counter((probe.fault, level(probe.level)) for probe in study.probes)
    yield "Faults:"
    yield from aligned(
        [("fault", "level", "tests"), *((*k, f"{n:,}") for k, n in faults.items())], len(faults)
    )
    stages = listed(f"{n:,} for {stage}" for stage, n in passes.items() if n)
    rows = sum(study.class_rows)
    yield f"\nPasses over the {rows:,} test rows: about {forecast.fits:,} ({stages})."
    yield from time_lines(forecast, "passes")
