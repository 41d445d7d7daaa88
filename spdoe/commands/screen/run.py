"""Run `screen`, forecast its time, and open its folder."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from spdoe.analysis.breaking import MOST_ROUNDS
from spdoe.analysis.monte_carlo import next_replicates
from spdoe.commands.screen import fit
from spdoe.commands.screen.prepare import Prepared, Trials, prepare
from spdoe.commands.screen.report.summary import preview
from spdoe.commands.screen.result import ScreenResult
from spdoe.commands.screen.runs import (
    Levels,
    Replicates,
    first_runs,
    next_runs,
    with_further_runs,
    with_remedies,
)
from spdoe.commands.screen.scenarios import scenarios_of
from spdoe.commands.screen.spec import ScreenSpec
from spdoe.commands.screen.study import FurtherRun, Study
from spdoe.errors import SpdoeWarning
from spdoe.execution.forecast import Portion, forecast
from spdoe.execution.jobs import Job
from spdoe.execution.ownership import is_follow_up
from spdoe.execution.runner import Rounds
from spdoe.execution.store import FILE_NAME, Store, open_store
from spdoe.robustness.requirements import CleanValues
from spdoe.robustness.runs import CleanValue
from spdoe.robustness.shipping import Shipping
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup


def run(prepared: Prepared, session: Session) -> ScreenResult:
    """Run the plan, and then in rounds the further runs of breaking points and requirements."""
    store, out = session.store, session.out
    study, jobs = _keep_follow_up(prepared, out), prepared.jobs
    if study.mcse is not None:
        study = _replicated(study, study.mcse, prepared, session)
    rounds = Rounds(study.replicates, store, session.workers, session.progress)
    for number in range(1 + MOST_ROUNDS):
        if number:
            planner = first_runs if number == 1 else partial(next_runs, store=store)
            study, jobs = _with_further(study, prepared.trials, planner)
        if jobs:
            store.describe("screen", study.kept_in(out).to_json())
            _reuse_fits(store, prepared.reuse, out, jobs)
            rounds.run(jobs)
        elif number > 1:
            break
    return ScreenResult(study, store, out, prepared.shipping)


def _replicated(study: Study, aim: float, prepared: Prepared, session: Session) -> Study:
    """Add replicates in rounds, until the first measure's Monte Carlo errors are within ``aim``.

    A round reads no later replicate that the store may hold, so a study that is run again makes
    the same rounds and stops at the same number.
    """
    store, out, expected = session.store, session.out, 0
    each = len({job.cache_key for job in prepared.jobs})

    def progress(done: int, total: int) -> None:
        if session.progress and done < total:  # the end of a round is not that of the study
            session.progress(done, max(total, expected * each))

    _reuse_fits(store, prepared.reuse, out, prepared.jobs)
    while True:
        store.describe("screen", study.kept_in(out).to_json())
        made, most = study.replicates, study.most_replicates
        Rounds(made, store, session.workers, progress).run(prepared.jobs)
        found = scenarios_of(study, with_remedies(study, store), study.aimed_at)
        means = [scenario.mean for scenario in found]
        if (more := next_replicates(means, made, aim, most, study.cycle)) == made:
            return study
        ratio = min(max((mean.mcse for mean in means if mean.mcse > 0), default=0) / aim, most)
        study, expected = replace(study, replicates=more), min(round(made * ratio**2), most)


def _with_further(
    study: Study, trials: Trials, planner: Callable[[Study, str], list[Levels]]
) -> tuple[Study, list[Job]]:
    """Add the new runs that ``planner`` wants for each classifier, and return their jobs too."""
    further, jobs = dict(study.further), list[Job]()
    for label in study.classifiers:
        made = {*study.plan.runs, *(run.settings for run in further.get(label, ()))}
        if new := tuple(run for run in dict.fromkeys(planner(study, label)) if run not in made):
            by_label = trials.of(replace(study.plan, runs=new), [label])
            rows = [list(map(fit.job, row)) for row in by_label.values()]
            keys = ([job.cache_key for job in row] for row in rows)
            further[label] = (*further.get(label, ()), *map(FurtherRun, new, *keys))
            jobs += chain(*rows)
    return replace(study, further=further), jobs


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


def dry_run(prepared: Prepared, setup: Setup[ScreenSpec]) -> Iterable[str]:
    study, folders = prepared.study, [setup.out, prepared.reuse]
    return preview(study, forecast(portions(study, prepared.jobs), folders, setup.workers.count))


def portions(study: Study, work: list[Job]) -> list[Portion]:
    """Return the jobs of each classifier and remedy, with the few that a dry run times."""
    by_key, runs, found = {job.cache_key: job for job in work}, _balanced_runs(study), []
    keys = study.cache_keys | {f"{k.classifier} with {k.remedy}": k.keys for k in study.remedy_keys}
    for label, run_keys in keys.items():
        jobs = [by_key[key] for key in run_keys]
        # The jobs of a family share work, and so are timed together.
        families = [job.family or job.cache_key for job in jobs]
        timed = [[j for i, j in enumerate(jobs) if families[i] == families[run]] for run in runs]
        found.append(Portion(label, jobs, study.replicates, timed))
    return found


def _balanced_runs(study: Study) -> list[int]:
    """Choose four runs in which each factor is about as often high as it is in the whole plan."""
    centred = study.plan.coded() - study.plan.coded().mean(axis=0)
    chosen = [0]
    while len(chosen) < min(4, len(centred)):
        imbalance = np.square(centred[chosen].sum(axis=0) + centred).sum(axis=1)
        imbalance[chosen] = np.inf
        chosen.append(int(imbalance.argmin()))
    return chosen


def load(description: str, store: Store, folder: Path) -> ScreenResult:
    return ScreenResult(Study.from_json(description).found_in(folder), store, folder)


def shipping_of(study: Study, setup: Setup[ScreenSpec]) -> Shipping | None:
    """Return the models of a stored study, unless they would now be trained otherwise."""
    now = (prepared := prepare(setup)).study
    same = (now.cache_keys, now.remedy_keys) == (study.cache_keys, study.remedy_keys)
    return prepared.shipping if same else None


def clean_values(description: str, store: Store) -> CleanValues:
    """Return what a later study needs to take this one as its baseline."""
    study = Study.from_json(description)

    def value(label: str, measure: str) -> CleanValue | None:
        return Replicates(with_further_runs(study, label, store), label).clean_value(measure)

    values: dict[str, Any] = {label: partial(value, label) for label in study.classifiers}
    return CleanValues(study, list(map(study.measure, study.responses)), values)


STEPS = Steps(prepare, run, load, dry_run)
