"""Run one study on each of several tables, and put the results together."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from spdoe.errors import InputError
from spdoe.execution.ownership import locked
from spdoe.execution.pace import Progress
from spdoe.execution.store import open_store
from spdoe.inputs.document import Document, as_yaml
from spdoe.result import Result
from spdoe.several.result import SeveralResult
from spdoe.studies.setup import Setup, subfolder, title_of
from spdoe.studies.stored import SEVERAL, SeveralStudy


def on_each_table(
    command: str,
    document: Document,
    documents: Mapping[str, Document],
    prepare: Callable[[Document], tuple[Any, Setup[Any]]],
    run: Callable[[Any, Setup[Any], Progress | None], Result],
    folder: Path | None,
    progress: Progress | None,
) -> Result:
    """Prepare, and so check, the study of every table, and then run each."""
    ready, setups = {}, {}
    for name, own in documents.items():
        ready[name], setups[name] = prepare(own)
    # If a class is rare in one table, the measures that were chosen for it judge all tables.
    for judging in [p.study.judging for p in ready.values() if p.study.judging.rare][:1]:
        names = [measure.name for measure in judging.measures]
        for name in [n for n, p in ready.items() if p.study.lead.name != names[0]]:
            ready[name], setups[name] = prepare(documents[name].overridden({("measures",): names}))
    _require_one_measure(ready, document)
    study = SeveralStudy(command, title_of(document), tuple(documents), text=as_yaml(document.data))

    def record_finished(done: Iterable[str]) -> None:
        with open_store(folder, write=True) as store:
            store.describe(SEVERAL, replace(study, finished=tuple(done)).to_json())

    record_finished(())
    results, fits = {}, [prepared.fits for prepared in ready.values()]
    for number, (name, prepared) in enumerate(ready.items()):
        table_progress = progress and partial(_overall_progress, progress, fits, number)
        with locked(setups[name].out):
            results[name] = run(prepared, setups[name], table_progress)
        record_finished(results)
    return SeveralResult(study, results)


def _overall_progress(
    progress: Progress, fits: list[int], table: int, done: int, total: int
) -> None:
    """Report one table's progress as part of all, and correct its number of ``fits``."""
    fits[table] = total
    progress(sum(fits[:table]) + done, sum(fits))


def _require_one_measure(ready: Mapping[str, Any], document: Document) -> None:
    table_by_measure = {prepared.study.lead.name: name for name, prepared in ready.items()}
    if len(table_by_measure) > 1:
        listed = " and ".join(f"{name} by {measure}" for measure, name in table_by_measure.items())
        raise document.error(
            ["measures"], f"would judge {listed}. Name measures that suit all tables."
        )


def load_several(load: Callable[[Path], Result], text: str, folder: Path) -> Result:
    study = SeveralStudy.from_json(text)
    if not study.finished:
        raise InputError(f"{folder}: no table is finished yet. Run the study again to go on.")
    return SeveralResult(study, {name: load(subfolder(folder, name)) for name in study.finished})
