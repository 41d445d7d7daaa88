"""The result of `stress`."""

from pathlib import Path

import pandas as pd

from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.limits import SUITE_FILE, Limits
from spdoe.commands.stress.report.summary import STUDY_FILE, summarize
from spdoe.robustness.result import GatedResult
from spdoe.robustness.runs import breaking_table
from spdoe.robustness.shipping import Shipping


class StressResult(GatedResult):
    """The result of `stress`.

    Printing it gives the findings, and a notebook shows the first page of the report. Each
    output table is a DataFrame named after its CSV file.

    Attributes
    ----------
    scan : DataFrame
        Each fault's tolerated share and its change in each measure, the most harmful first.
    differences : DataFrame
        The model less the one named as ``against``, under each fault; empty without one.
    limits : DataFrame
        The data checks that would show the harmful faults, each with its alarms.
    pairs : DataFrame
        The confirmed pairs of faults, with their ``excess`` over the sum of the two alone.
    crossed, interactions : DataFrame
        The result of each combination of the crossed faults, and the interaction of each two.
    breaking : DataFrame
        The level at which each of the worst faults becomes serious.
    segments : DataFrame
        The effect of the worst faults in each segment of the rows.
    remedies : DataFrame
        How much each remedy helps; empty unless the study has remedies.
    requirements, passed, model
        As for every `GatedResult`.
    summary, figures, methods
        As for every `Result`.
    """

    scan: pd.DataFrame
    differences: pd.DataFrame
    limits: pd.DataFrame
    pairs: pd.DataFrame
    crossed: pd.DataFrame
    interactions: pd.DataFrame
    breaking: pd.DataFrame
    segments: pd.DataFrame
    remedies: pd.DataFrame

    _kind = "stress"

    def __init__(self, result: Stressed, shipping: Shipping | None = None) -> None:
        self._shipping = shipping
        self._summary, self._outcomes = summarize(result), result.outcomes
        self.summary = self._summary.as_dict()
        tables = {
            "scan": result.scan,
            "pairs": result.pairs[result.pairs.confirmed].drop(columns="confirmed"),
            "crossed": result.crossed,
            "interactions": result.interactions,
            "breaking": breaking_table(result.breaking.values()),
            "segments": result.segments,
        }
        self._hold(**{name: table.reset_index(drop=True) for name, table in tables.items()})
        self._hold(result.study.against, differences=result.differences.reset_index(drop=True))
        self._hold(result.study.remedies, remedies=result.remedies.table())
        self._hold(result.study.limits, limits=(result.study.limits or Limits(0)).table())

    def _extra_files(self, folder: Path) -> dict[str, str | None]:
        study = self._summary.result.study
        return super()._extra_files(folder) | {
            STUDY_FILE: self._summary.study_file(folder),
            SUITE_FILE: study.limits.suite(f"spdoe {study.label}") if study.limits else None,
            "limits.csv": None,  # so that an earlier run's is removed if this one has none
        }
