"""A comparison's conclusions, computed once for the terminal, summary.json and the report."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from spdoe.membership.crossfit import BETA, RAW, SCALINGS
from spdoe.membership.measures import NAMES
from spdoe.report.caveat import Caveat, notes
from spdoe.report.compare import findings
from spdoe.report.compare.caveats import caveats
from spdoe.report.table_facts import table_lines
from spdoe.report.words import bounds, number
from spdoe.studies.compare import tables
from spdoe.studies.compare.result import Comparison

#: The measures that the terminal shows beside CR.
SHOWN = {"Ac": BETA, "AS": BETA, "Brier": RAW, "log_loss": RAW}


@dataclass(frozen=True)
class Summary:
    result: Comparison
    #: By the stem of its file.
    tables: dict[str, pd.DataFrame]
    caveats: list[Caveat]

    def lines(self) -> list[str]:
        result = self.result
        width = max((len(judged.label) for judged in result.ranked), default=0)
        lines = table_lines(result.study.table)
        if result.ranked:
            head = "".join(
                f"{name:>11}" for name in ("Ac scaled", "AS scaled", "Brier", "log loss")
            )
            lines.append(f"{'':{width}}  {'CR':7}{'95% interval':16}{head}")
        for judged in result.ranked:
            rate = judged.bounded("CR")
            rest = "".join(f"{number(judged.value(*pair)):>11}" for pair in SHOWN.items())
            lines.append(f"{judged.label:{width}}  {number(rate.value):7}{bounds(rate):16}{rest}")
        lines += findings.sentences(result)
        return [*lines, *notes(self.caveats)]

    def as_dict(self) -> dict[str, Any]:
        result, study = self.result, self.result.study
        ranking = [
            {
                "classifier": judged.label,
                "description": judged.candidate.description,
                **{s: {m: asdict(judged.bounded(m, s)) for m in NAMES} for s in SCALINGS},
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
            "finding": findings.headline(result),
            "ranking": ranking,
            "pairs": self.tables["pairs"].to_dict("records"),
            "failed": result.failures,
            "limits": [caveat.as_dict() for caveat in self.caveats],
            "data": study.table and asdict(study.table),
            "environments": [asdict(environment) for environment in result.environments],
        }


def summarize(result: Comparison) -> Summary:
    estimates = tables.estimates(result)
    found = {
        "measures": tables.measures(result),
        "pairs": tables.pairs(result),
        "curves": tables.curves(result),
        "influence": tables.influence(result),
    }
    if result.study.kind == "compare":
        found |= {"estimates": estimates, "repeats": tables.repeats(result)}
    else:
        found["scaled"] = tables.scaled(result)
    return Summary(result, found, caveats(result, estimates))
