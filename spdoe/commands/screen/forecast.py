"""The fits of a screening that a dry run times."""

import numpy as np

from spdoe.commands.screen.study import Study
from spdoe.execution.forecast import Portion
from spdoe.execution.jobs import Job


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
