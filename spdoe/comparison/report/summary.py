"""A comparison's conclusions, computed once for the terminal, summary.json and the report."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from operator import methodcaller
from typing import Any

import pandas as pd

from spdoe.comparison.analysis import Comparison, nested
from spdoe.comparison.report import findings
from spdoe.membership.crossfit import SCALINGS
from spdoe.membership.measures import NAMES
from spdoe.report.checks import Caveat
from spdoe.report.measures import choice_lines, decision_rule, positive_label
from spdoe.report.prose import prose
from spdoe.report.sections import software
from spdoe.report.summary import StudySummary
from spdoe.report.tables import Column, table, terminal
from spdoe.report.words import bounds, listed

#: The measures that the terminal shows beside the leading one, unless the study names its own.
_USUAL = {"Ac": "Ac scaled", "AS": "AS scaled", "Brier": "Brier", "log_loss": "log loss"}


@dataclass(frozen=True)
class Summary(StudySummary):
    result: Comparison
    #: The result tables, by the name of their CSV file without its suffix.
    tables: dict[str, pd.DataFrame]
    caveats: list[Caveat]

    @property
    def command(self) -> str:
        return self.result.study.command

    def own_lines(self) -> Iterator[str]:
        study = self.result.study
        lead, others = study.lead.name, _USUAL
        if study.added:
            others = {measure.name: measure.name for measure in study.judging.measures[1:]}
        ranking = table(
            self.result.ranked,
            Column.text("", "label"),
            Column.number(lead, lambda judged: judged.bounded(lead).value),
            Column.of("95% interval", methodcaller("bounded", lead), bounds),
            *(Column.number(head, methodcaller("value", name)) for name, head in others.items()),
        )
        yield from terminal(ranking)
        marked = [j.label for j in self.result.ranked if study.is_stand_in(j.label, "Brier")]
        if (labels := listed(marked)) and not study.added:
            yield f"Brier and log loss say little about {labels}, for lack of probabilities."
        sentences = findings.headline, findings.nested_sentence, findings.reference_sentence
        yield from filter(None, (sentence(self.result) for sentence in sentences))
        yield from choice_lines(study.judging, study.candidates[0].classes)

    def methods(self) -> str:
        result, study = self.result, self.result.study
        tests = (pair.test for pair in result.pairs if pair.measure == study.lead.name)
        return prose(
            "compare.methods",
            study=study,
            entered=[f"{c.label} ({c.description})" for c in study.candidates if not c.reference],
            others=[study.measure(measure.name) for measure in study.judging.measures[1:]],
            rule=decision_rule(study.judging, study.candidates[0].classes),
            tests=[findings.TEST_NAMES[test] for test in dict.fromkeys(tests)],
            failures=result.failures,
            software=software(study.seed, result.environments),
        )

    def own_keys(self) -> dict[str, Any]:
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
        }
