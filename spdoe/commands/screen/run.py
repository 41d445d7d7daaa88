"""Run `screen`, and open its folder."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from spdoe.commands.screen.prepare import Prepared, prepare
from spdoe.commands.screen.report.preview import preview
from spdoe.commands.screen.result import ScreenResult
from spdoe.commands.screen.runs import (
    clean_value,
    make_further_runs,
    with_further_runs,
)
from spdoe.commands.screen.spec import ScreenSpec
from spdoe.commands.screen.study import Study
from spdoe.errors import SpdoeWarning
from spdoe.execution.forecast import Portion, forecast
from spdoe.execution.jobs import Job
from spdoe.execution.ownership import is_follow_up
from spdoe.execution.runner import Rounds
from spdoe.execution.store import FILE_NAME, Store, open_store
from spdoe.robustness.requirements import CleanValue, CleanValues
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup


def run(prepared: Prepared, session: Session) -> ScreenResult:
    store, out = session.store, session.out
    rounds = Rounds(prepared.study.replicates, store, session.workers, session.progress)

    def run_jobs(planned: Study, jobs: list[Job]) -> None:
        store.describe("screen", planned.kept_in(out).to_json())
        _reuse_fits(store, prepared.reuse, out, jobs)
        rounds.run(jobs)

    run_jobs(study := _keep_follow_up(prepared, out), prepared.jobs)
    return ScreenResult(make_further_runs(study, store, prepared.jobs_of, run_jobs), store, out)


def dry_run(prepared: Prepared, setup: Setup[ScreenSpec]) -> Iterable[str]:
    study, folders = prepared.study, [setup.out, prepared.reuse]
    return preview(study, forecast(portions(study, prepared.jobs), folders, setup.workers.count))


def _keep_follow_up(prepared: Prepared, folder: Path | None) -> Study:
    """If the study file is the output folder's ``next.yaml``, copy it to ``followed.yaml``.

    This run may write a new ``next.yaml`` over it. The returned study refers to the copy.
    """
    study, file = prepared.study, prepared.file
    if not (file and folder and is_follow_up(file, folder)):
        return study
    content = file.read_bytes()
    names = (folder / (f"followed-{n}.yaml" if n > 1 else "followed.yaml") for n in count(1))
    kept = next(path for path in names if not path.exists() or path.read_bytes() == content)
    kept.write_bytes(content)
    return replace(study, path=study.path and str(kept))


def _reuse_fits(store: Store, other: Path | None, out: Path | None, work: list[Job]) -> None:
    """Copy into ``store`` the fits of these jobs that the folder ``other`` already has."""
    if other is None or (out and other.resolve() == out.resolve()):
        return
    if not (other / FILE_NAME).is_file():
        message = f"{other} has no {FILE_NAME} to reuse, so its fits are made again."
        warnings.warn(message, SpdoeWarning, stacklevel=4)
        return
    with open_store(other, write=False) as earlier:
        fit_keys = {job.fit_key for job in work if job.fit_key}
        store.adopt(earlier, {job.cache_key for job in work}, fit_keys)


def load(description: str, store: Store, folder: Path) -> ScreenResult:
    return ScreenResult(Study.from_json(description).found_in(folder), store, folder)


def clean_values(description: str, store: Store) -> CleanValues:
    """Return what a later study needs to take this one as its baseline."""
    study = Study.from_json(description)

    def value(label: str, measure: str) -> CleanValue | None:
        return clean_value(with_further_runs(study, label, store), measure)

    measures = list(map(study.measure, study.responses))
    return CleanValues(
        study, measures, {label: partial(value, label) for label in study.classifiers}
    )


STEPS = Steps(prepare, run, load, dry_run)


def portions(study: Study, work: list[Job]) -> list[Portion]:
    jobs, runs = {job.cache_key: job for job in work}, _balanced_runs(study)
    keys = study.cache_keys | {f"{k.classifier} with {k.remedy}": k.keys for k in study.remedy_keys}
    jobs_by_label = {label: [jobs[key] for key in run_keys] for label, run_keys in keys.items()}
    return [
        Portion(label, label_jobs, study.replicates, _job_families(label_jobs, runs))
        for label, label_jobs in jobs_by_label.items()
    ]


def _job_families(jobs: list[Job], runs: list[int]) -> list[list[Job]]:
    """Return the jobs that share work with each of these runs, and so are timed together."""
    families = [job.family or job.cache_key for job in jobs]
    return [
        [job for job, family in zip(jobs, families, strict=True) if family == families[run]]
        for run in runs
    ]


def _balanced_runs(study: Study) -> list[int]:
    """Choose four runs in which each factor is about as often high as it is in the whole plan."""
    centred = study.plan.coded() - study.plan.coded().mean(axis=0)
    chosen = [0]
    while len(chosen) < min(4, len(centred)):
        imbalance = np.square(centred[chosen].sum(axis=0) + centred).sum(axis=1)
        imbalance[chosen] = np.inf
        chosen.append(int(imbalance.argmin()))
    return chosen
