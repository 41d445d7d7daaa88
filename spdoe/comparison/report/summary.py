"""A comparison's conclusions, computed once for the terminal, summary.json and the report."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from spdoe.comparison import tables
from spdoe.comparison.analysis import Comparison
from spdoe.comparison.nested import nested
from spdoe.comparison.report import findings
from spdoe.comparison.report.caveats import caveats
from spdoe.membership.crossfit import SCALINGS
from spdoe.membership.measures import NAMES
from spdoe.report.checks import Caveat, notes
from spdoe.report.measures import choice_lines, positive_label
from spdoe.report.sections import table_lines
from spdoe.report.words import bounds, number

#: The measures that the terminal shows beside the leading one, unless the study names its own.
_USUAL = {"Ac": "Ac scaled", "AS": "AS scaled", "Brier": "Brier", "log_loss": "log loss"}


@dataclass(frozen=True)
class Summary:
    result: Comparison
    #: The result tables, by the name of their CSV file without its suffix.
    tables: dict[str, pd.DataFrame]
    caveats: list[Caveat]

    def lines(self) -> list[str]:
        result = self.result
        width = max((len(judged.label) for judged in result.ranked), default=0)
        lines = table_lines(result.study.table)
        lead, shown = result.study.lead.name, _USUAL
        if result.study.added:
            shown = {measure.name: measure.name for measure in result.study.judging.measures[1:]}
        size, sizes = max(len(lead) + 2, 7), [max(len(title) + 2, 11) for title in shown.values()]
        if result.ranked:
            head = "".join(map(str.rjust, shown.values(), sizes))
            lines.append(f"{'':{width}}  {lead:{size}}{'95% interval':16}{head}")
        for judged in result.ranked:
            value = judged.bounded(lead)
            rest = "".join(map(str.rjust, (number(judged.value(name)) for name in shown), sizes))
            start = f"{judged.label:{width}}  {number(value.value):{size}}"
            lines.append(f"{start}{bounds(value):16}{rest}")
        lines += findings.sentences(result)
        lines += choice_lines(result.study.judging, result.study.candidates[0].classes)
        return [*lines, *notes(self.caveats)]

    def as_dict(self) -> dict[str, Any]:
        result, study = self.result, self.result.study
        ranking = [
            {
                "classifier": judged.label,
                "description": judged.candidate.description,
                **{s: {m: asdict(judged.bounded(m, s)) for m in NAMES} for s in SCALINGS},
                "measures": {
                    m.name: asdict(judged.bounded(m.name)) for m in study.judging.measures
                },
            }
            for judged in result.ranked
        ]
        return {
            "title": study.title,
            "command": study.command,
            "seed": study.seed,
            "resampling": {
                "kind": study.resampling,
                "folds": study.folds,
                "repeats": study.repeats,
            },
            "rows": study.rows,
            "positive": positive_label(study.judging, study.candidates[0].classes),
            "finding": findings.headline(result),
            "ranking": ranking,
            **({"nested": asdict(picked)} if (picked := nested(result)) else {}),
            "pairs": self.tables["pairs"].to_dict("records"),
            "failed": result.failures,
            "limits": [caveat.as_dict() for caveat in self.caveats],
            "data": study.table and asdict(study.table),
            "environments": [asdict(environment) for environment in result.environments],
        }


def summarize(result: Comparison) -> Summary:
    by_stem = {
        "measures": tables.measures(result),
        "pairs": tables.pairs(result),
        "classes": tables.classes(result),
        "thresholds": tables.thresholds(result),
        "curves": tables.curves(result),
        "influence": tables.influence(result),
    }
    if result.study.kind == "compare":
        by_stem |= {"estimates": tables.estimates(result), "repeats": tables.repeats(result)}
        by_stem["parameters"] = tables.parameters(result)
    else:
        by_stem["scaled"] = tables.scaled(result)
    if result.study.judging.segments:
        by_stem["segments"] = tables.segments(result)
    return Summary(result, by_stem, caveats(result))
