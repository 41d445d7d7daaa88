"""A stress study's conclusions for the terminal and summary.json, and what `--dry-run` prints."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from textwrap import shorten
from typing import Any

from spdoe.analysis.group_screening import ALL_PAIRS
from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.report import against
from spdoe.commands.stress.report.advice import recommendations
from spdoe.commands.stress.report.caveats import CHECKS
from spdoe.commands.stress.report.findings import Findings, either, kind_noun, places
from spdoe.commands.stress.report.tolerance import percent, worst_share
from spdoe.commands.stress.rows import WHOLE
from spdoe.commands.stress.study import Probe, StressStudy
from spdoe.execution.forecast import Forecast
from spdoe.inputs.document import as_yaml, from_yaml
from spdoe.report.blocks import Cell, Table
from spdoe.report.checks import run_checks
from spdoe.report.measures import choice_lines, decision_rule
from spdoe.report.preview import data_lines, time_lines
from spdoe.report.prose import prose
from spdoe.report.sections import software
from spdoe.report.tables import Column, aligned, table, terminal
from spdoe.report.words import count, level, listed, sentence_case
from spdoe.robustness.report.remedies import RemedyReport
from spdoe.robustness.report.summary import FaultSummary
from spdoe.studies.stored import relative

STUDY_FILE = "repeat.yaml"
#: Number of faults in the terminal's table, and of characters in a list below a fault's name.
_MOST_PRINTED, _LONGEST_NOTE = 8, 40
#: The kinds of caveat that the methods paragraph repeats.
_OF_THE_METHOD = ("random", "batch", "part-of-rows")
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
    found: Findings
    opening: list[str]
    recommendations: list[str]

    @property
    def command(self) -> str:
        return self.result.study.repeated_by("stress")

    def further(self) -> list[str]:
        """Return the findings that the opening leaves out, the least important last."""
        return [t for t in (self.found.pair(), self.hurt_more()) if t and t not in self.opening]

    def faults_table(self, most: int) -> list[Table]:
        """Return the table of the worst fault of each kind, and of what follows from it."""
        result, found, chief = self.result, self.found, self.found.chief(most)
        probes, changes = result.study.probes, {i: found.changes(i) for i in chief}

        def of_change(head: str, name: str) -> Column | None:
            is_known = any(name in each for each in changes.values())
            return Column.of(head, lambda i: changes[i].get(name), " → ".join) if is_known else None

        def also(i: int) -> str:
            if probes[i].named:
                return shorten(probes[i].clause, 20 + _LONGEST_NOTE, placeholder="…")
            others = {p.column: p for p in chief[i] if p.column != probes[i].column}
            if len(where := places(others.values(), 3)) > _LONGEST_NOTE:
                where = count(len(others), "more column")
            return f"and like faults in {where}" if others else ""

        curves = any(result.ranked[i].tolerated for i in chief)
        measure = of_change("Measure", "measure")
        tolerated = Column.of("Tolerated", lambda i: found.verdicts[i].text).styled("strong")
        return table(
            chief,
            Column.text("Fault", lambda i: sentence_case(probes[i].noun)).noted(also),
            tolerated.noted(lambda i: found.verdicts[i].interval) if curves else None,
            Column.of(
                "Worst at" if curves else "Tested at", lambda i: worst_share(result, i), percent
            ),
            measure and measure.noted(lambda i: result.ranked[i].measure.spoken),
            of_change("Flipped", "flipped"),
            of_change("Positive rate", "rate"),
            of_change("Cost per row", "cost"),
            caption=prose(
                "stress.faults", curves=curves, named=any(probes[i].named for i in chief)
            ),
        )

    def study_file(self, folder: Path) -> str | None:
        """Return the study file for ``folder``, or None if the study has Python objects."""
        if (study := self.result.study).folder is None:
            return None
        keys = from_yaml(study.text) | {"paths_from": relative(Path(study.folder), folder)}
        return _ABOUT + as_yaml(keys)

    def own_lines(self) -> list[str]:
        worst = terminal(map(_with_notes, self.faults_table(_MOST_PRINTED)))
        advice = (f"Recommended: {text}" for text in self.recommendations)
        return [*self.opening, *worst, *self.further(), *advice, *self.closing_lines()]

    def own_keys(self) -> dict[str, Any]:
        result, study = self.result, self.result.study
        return {
            "classifier": study.label,
            "measure": study.lead.name,
            "matters_if": result.limit,
            "deciding": {measure.name: result.sizes[measure.name] for measure in study.deciders},
            "nature": study.nature,
            "rows": sum(study.class_rows),
            "passes": {"all": study.passes, "scan": len(study.probes), "pairs": study.pair_runs},
            "clean": {name: asdict(value) for name, value in result.clean.items()},
            "findings": [*self.opening, *self.further()],
            "recommendations": self.recommendations,
            "worst": [study.probes[i].name for i in study.worst],
        }

    def limits(self) -> str:
        """Word the deciding measures' limits, as in "0.02 in AUC or 0.01 in recall"."""
        sizes, deciders = self.result.sizes, self.result.study.deciders
        return either(f"{level(sizes[m.name])} in {m.spoken}" for m in deciders)

    def methods(self) -> str:
        study = self.result.study
        return prose(
            "stress.methods",
            study=study,
            limits=self.limits(),
            faults=_kinds(study.probes),
            notes=[c.as_dict()["text"] for c in self.caveats if c.kind in _OF_THE_METHOD],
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
    points, found = list(result.breaking.values()), Findings(result)
    opening = [*found.opening(), *against.sentences(result)]
    shared = caveats, remedies, result.outcomes, points, result.segments
    return Summary(result, *shared, found, opening, recommendations(found, remedies))


def _with_notes(worst: Table) -> Table:
    """Move the notes of the numbers into their cells, since the terminal has no second line."""
    rows = [
        [fault, *(f"{c.text} ({c.note})" if c.note else c.text for c in map(Cell.of, numbers))]
        for fault, *numbers in worst.rows
    ]
    return replace(worst, rows=rows)


def _kinds(probes: Iterable[Probe]) -> list[str]:
    """Name each kind of fault with its levels, as in "rescaled values (10 and 0.1)"."""
    levels = defaultdict[str, dict[str, None]](dict)
    for probe in probes:
        levels[probe.noun if probe.named else kind_noun(probe.fault)][level(probe.level)] = None
    return [f"{kind} (level {listed(each)})" for kind, each in levels.items()]


def preview(study: StressStudy, passes: Mapping[str, int], forecast: Forecast) -> Iterator[str]:
    yield from data_lines(study.data, study.table)
    yield from choice_lines(study.judging, study.classes)
    yield f"\nMeasures: {listed(m.name for m in study.judging.measures)}."
    yield f"A fault is judged by its loss in {listed(m.name for m in study.deciders)}."
    if study.against:
        yield f"{study.against} is tested under the same faults."
    faults = Counter((probe.fault, level(probe.level)) for probe in study.probes)
    yield "Faults:"
    yield from aligned(
        [("fault", "level", "tests"), *((*k, f"{n:,}") for k, n in faults.items())], len(faults)
    )
    stages = listed(f"{n:,} for {stage}" for stage, n in passes.items() if n)
    rows = sum(study.class_rows)
    yield f"\nPasses over the {rows:,} test rows: about {forecast.fits:,} ({stages})."
    if rows > WHOLE:
        yield "A pass stops after part of the rows if its verdict is clear."
    yield from time_lines(forecast, "passes")
