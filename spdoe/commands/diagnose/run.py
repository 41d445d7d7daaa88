"""Read a diagnosis from the command's arguments, run it, and open its folder."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from spdoe.commands.diagnose.analysis import collect
from spdoe.commands.diagnose.prepare import Prepared, prepare
from spdoe.commands.diagnose.result import DiagnoseResult
from spdoe.commands.diagnose.spec import DiagnoseSpec
from spdoe.commands.diagnose.study import DiagnoseStudy
from spdoe.errors import InputError
from spdoe.execution.forecast import Portion, forecast
from spdoe.execution.runner import Rounds
from spdoe.execution.store import Store
from spdoe.inputs.document import Document
from spdoe.report.preview import data_lines, time_lines
from spdoe.report.words import listed
from spdoe.robustness.models import classifiers_block, require_model_first
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup, is_study, study_of


def read(model: Any, reference: Any, batch: Any, target: Any, classes: Any) -> Document:
    if is_study(model) or is_study(reference):
        raise InputError(
            "diagnose takes no study file, but a model and two tables, as in `spdoe diagnose "
            "prod.pkl holdout.csv batch.csv --target late`."
        )
    require_model_first(reference)
    document = study_of(reference, target)
    return replace(
        document, data=document.data | {"classifiers": classifiers_block(model, classes)}
    )


def run(prepared: Prepared, session: Session) -> DiagnoseResult:
    store = session.store
    store.describe("diagnose", prepared.study.to_json())
    rounds = Rounds(1, store, session.workers, session.progress)
    rounds.run(job for job, _ in prepared.jobs)
    # A crash or a hang is the batch's doing only if it recurs without the replay.
    records = ((store.record(job.cache_key, 1), alone) for job, alone in prepared.jobs)
    if doubtful := [alone for record, alone in records if record and record.status != "ok"]:
        rounds.run(doubtful)
    return DiagnoseResult(collect(prepared.study, store))


def dry_run(prepared: Prepared, setup: Setup[DiagnoseSpec]) -> Iterable[str]:
    study, jobs = prepared.study, [job for job, _ in prepared.jobs]
    work = forecast([Portion(study.label, jobs, 1, [jobs[:1]])], [setup.out], setup.workers.count)
    sizes = (
        f"{entry.name} ({entry.rows:,} rows{'' if entry.key else ', too few'})"
        for entry in study.batches
    )
    return [
        *data_lines(f"{study.reference} ({sum(study.class_rows):,} rows)", study.table),
        f"\n{f'Batches {study.division}'.strip()}: {listed(sizes, 40)}.",
        *time_lines(work, "diagnoses"),
    ]


def load(description: str, store: Store, folder: Path) -> DiagnoseResult:
    return DiagnoseResult(collect(DiagnoseStudy.from_json(description), store))


STEPS = Steps(prepare, run, load, dry_run, read)
