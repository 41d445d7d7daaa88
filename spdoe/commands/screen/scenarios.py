"""Each run's mean for every classifier, remedy and measure, with its Monte Carlo standard error."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from spdoe.analysis.monte_carlo import Mean
from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.study import Study

_COLUMNS = "classifier", "remedy", "measure", "mean", "mcse", "replicates", "failures"


@dataclass(frozen=True)
class Scenario:
    #: The run's position in the plan.
    run: int
    classifier: str
    #: "" for the plain classifier.
    remedy: str
    measure: str
    mean: Mean
    #: The finished replicates that have no value, because the fit failed or left it undefined.
    failures: int


def scenarios_of(study: Study, result: Screening, measures: Sequence[str]) -> Iterator[Scenario]:
    """Yield the scenarios in the order of the table. ``result`` must come from `with_remedies`."""
    judged_by = {remedy.name: {m.name for m in remedy.responses} for remedy in study.remedies}
    methods = []
    for label in study.cache_keys:
        methods.append((label, "", label))
        methods += [(label, k.remedy, k.label) for k in study.remedy_keys if k.classifier == label]
    for run in range(len(study.plan.runs)):
        for classifier, remedy, label in methods:
            finished = len(result.errors.get((label, run), ()))
            for measure in (m for m in measures if not remedy or m in judged_by[remedy]):
                mean = Mean.of(result.values(label, measure)[run], study.cycle)
                yield Scenario(run, classifier, remedy, measure, mean, finished - mean.count)


def scenarios_table(study: Study, scenarios: Sequence[Scenario]) -> pd.DataFrame:
    plain = "" if any(remedy.name == "none" for remedy in study.remedies) else "none"
    rows = [
        (
            s.run + 1,
            s.classifier,
            s.remedy or plain,
            s.measure,
            m.value,
            m.mcse,
            m.count,
            s.failures,
        )
        for s in scenarios
        for m in [s.mean]
    ]
    plan = study.plan.table().rename(columns={name: f"{name} (factor)" for name in _COLUMNS})
    return plan.merge(pd.DataFrame(rows, columns=["run", *_COLUMNS]), on="run")
