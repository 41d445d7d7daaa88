"""Run one study on each of several tables, and put the results together."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from spdoe.errors import InputError
from spdoe.execution.ownership import locked
from spdoe.execution.runner import Progress
from spdoe.execution.store import Store, open_store
from spdoe.inputs.document import Document
from spdoe.result import Result
from spdoe.robustness.result import GatedResult
from spdoe.several.analysis import across_table, joined
from spdoe.several.report.summary import Summary
from spdoe.studies.by_table import (
    SEVERAL,
    SeveralStudy,
    documents_by_table,
    subfolder,
    title_of,
)


class SeveralResult(GatedResult):
    """The result of `screen`, `tune` or `compare` on several tables.

    Each output table of the command's usual result is an attribute here too, with the rows of all
    data tables and a first column ``table``.

    Attributes
    ----------
    by_table : dict
        The command's usual result for each data table, by the table's name.
    across : DataFrame
        The means across the tables, as in ``across.csv``.
    ranks : DataFrame
        From `compare` only: each classifier's mean rank, as in ``ranks.csv``.
    requirements : DataFrame
        A row for each requirement, with its ``status``.
    passed : bool
        Whether every requirement has passed. True if the study has none.
    summary : dict
        The content of ``summary.json``.
    figures : mapping
        Each figure of the report as a matplotlib figure, by the name of its exported file.
    methods : str
        A paragraph that describes the study, for the methods section of a paper.
    """

    across: pd.DataFrame
    ranks: pd.DataFrame

    _kind = "several"

    def __init__(self, study: SeveralStudy, results: Mapping[str, Result]) -> None:
        self.by_table = dict(results)
        self._summary = Summary(study, {name: result._summary for name, result in results.items()})
        self.summary, self._outcomes = self._summary.as_dict(), self._summary.outcomes
        tables = joined({name: result._tables for name, result in results.items()})
        tables["across"] = across_table(self._summary.means)
        if ranking := self._summary.ranking:
            tables["ranks"] = ranking.table()
        self._tables = tables
        vars(self).update(tables)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"A result of several tables has no {name!r}. See its by_table.")

    @property
    def _command(self) -> str:
        return self._summary.study.command


def on_each_table(
    command: str,
    document: Document,
    prepare: Callable[[Document, Path | None], Any],
    run: Callable[[Any, Path | None, Progress | None], Result],
    folder: Path | None,
    progress: Progress | None,
) -> Result:
    """Prepare and run a study, whether it has one table or several.

    Every table is prepared, and so checked, before any is run.
    """
    if not (documents := documents_by_table(document)):
        return run(prepare(document, folder), folder, progress)
    folders = {name: folder and subfolder(folder, name) for name in documents}
    ready = {
        name: prepare(table_document, folders[name]) for name, table_document in documents.items()
    }
    # If a class is rare in one table, the measures that were chosen for it judge all tables.
    for judging in [p.study.judging for p in ready.values() if p.study.judging.rare][:1]:
        names = [measure.name for measure in judging.measures]
        for name in [n for n, p in ready.items() if p.study.lead.name != names[0]]:
            ready[name] = prepare(
                documents[name].overridden({"measures": names}, ()), folders[name]
            )
    _require_one_measure(ready, document)
    study = SeveralStudy(command, title_of(document), tuple(documents))

    def record_finished(done: Iterable[str]) -> None:
        with open_store(folder, write=True) as store:
            store.describe(SEVERAL, replace(study, finished=tuple(done)).to_json())

    record_finished(())
    results, fits = {}, [prepared.fits for prepared in ready.values()]
    for number, (name, prepared) in enumerate(ready.items()):
        table_progress = progress and partial(
            _overall_progress, progress, sum(fits[:number]), sum(fits[number + 1 :])
        )
        with locked(folders[name]):
            results[name] = run(prepared, folders[name], table_progress)
        record_finished(results)
    return SeveralResult(study, results)


def preview_each_table(
    document: Document, folder: Path, preview: Callable[[Document, Path], Iterable[str]]
) -> list[str]:
    """Return the lines of a dry run, whether the study has one table or several."""
    previews = (
        [f"The table {name}:", *preview(table_document, subfolder(folder, name)), ""]
        for name, table_document in documents_by_table(document).items()
    )
    return [line for lines in previews for line in lines] or list(preview(document, folder))


def _overall_progress(progress: Progress, before: int, after: int, done: int, total: int) -> None:
    """Report one table's progress as part of all, with the fits of the tables before and after."""
    progress(before + done, before + total + after)


def _require_one_measure(ready: Mapping[str, Any], document: Document) -> None:
    table_by_measure = {prepared.study.lead.name: name for name, prepared in ready.items()}
    if len(table_by_measure) > 1:
        listed = " and ".join(f"{name} by {measure}" for measure, name in table_by_measure.items())
        raise document.error(
            ["measures"], f"would judge {listed}. Name measures that suit all tables."
        )


def load_several(load: Callable[[Path], Result], text: str, store: Store, folder: Path) -> Result:
    study = SeveralStudy.from_json(text)
    if not study.finished:
        raise InputError(f"{folder}: no table is finished yet. Run the study again to go on.")
    return SeveralResult(study, {name: load(subfolder(folder, name)) for name in study.finished})
