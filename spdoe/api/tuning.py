"""Run a tuning study."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from spdoe.api.result import Folder, Result
from spdoe.execution.runner import Progress, worker_count
from spdoe.execution.store import Store, open_store
from spdoe.inputs.document import Source
from spdoe.report.folder import write_folder
from spdoe.report.tune.summary import summarize
from spdoe.studies.tune.prepare import prepare
from spdoe.studies.tune.result import Tuning, collect
from spdoe.studies.tune.search import run_search
from spdoe.studies.tune.study import TuneStudy

if TYPE_CHECKING:
    from spdoe.report.blocks import Block, Report


class TuneResult(Result):
    """What `tune` returns. It prints its findings, and shows them in a notebook.

    Attributes
    ----------
    evaluations : DataFrame
        The table of ``evaluations.csv``.
    best_params : dict or None
        The first point of lowest error; None if every point failed.
    summary : dict
        The content of ``summary.json``.
    """

    def __init__(self, tuning: Tuning) -> None:
        self._summary = summarize(tuning)
        self.evaluations: pd.DataFrame = tuning.table()
        self.best_params = None if tuning.best is None else tuning.values(tuning.best)
        self.summary: dict[str, Any] = self._summary.as_dict()

    def _front(self) -> "list[Block]":
        from spdoe.report.tune.front import front

        return front(self._summary)

    def _report(self) -> "Report":
        from spdoe.report.tune.document import build

        return build(self._summary)

    def _write(self, folder: Path, report: bool, pdf: bool) -> list[Path]:
        tables = {"evaluations": self.evaluations}
        return write_folder(folder, tables, self.summary, self._report if report else None, pdf)


def tune(
    study: Source,
    *,
    out: Folder | None = None,
    seed: int | None = None,
    evaluations: int | None = None,
    jobs: int | None = None,
    report: bool = True,
    pdf: bool = True,
) -> TuneResult:
    """Tune a classifier's parameters by central-composite design, and test it on unseen rows.

    ``seed`` and ``evaluations`` override the study's. The other arguments are those of `screen`.

    Raises
    ------
    InputError
        For a mistake in the study, before any work starts.
    """
    folder = None if out is None else Path(out)
    return run_tune(study, folder, seed, evaluations, jobs, None)._written(folder, report, pdf)


def run_tune(
    source: Source,
    folder: Path | None,
    seed: int | None,
    evaluations: int | None,
    jobs: int | None,
    progress: Progress | None,
) -> TuneResult:
    workers = worker_count(jobs)
    prepared = prepare(source, seed=seed, evaluations=evaluations, workers=workers)
    with open_store(folder, write=True) as store:
        return TuneResult(collect(run_search(prepared, store, workers, progress), store))


def load_tune(description: str, store: Store, folder: Path) -> TuneResult:
    return TuneResult(collect(TuneStudy.from_json(description), store))
