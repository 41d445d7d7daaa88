"""How many fits a study still needs, and how long a few of them suggest that will take."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from spdoe.execution.jobs import Job
from spdoe.execution.runner import TRIAL_SECONDS, trial
from spdoe.execution.store import Store
from spdoe.studies.screen.study import Study


@dataclass(frozen=True)
class Forecast:
    fits: int
    stored: int
    workers: int
    #: By classifier, the seconds that its missing fits would take in one process.
    seconds: dict[str, float]
    #: The classifiers of which no trial fit finished in time, and those of which one failed.
    untimed: list[str]
    failures: dict[str, str]


def forecast(
    study: Study,
    work: list[Job],
    store: Store,
    workers: int,
    kept: Container[tuple[str | None, int]],
) -> Forecast:
    """A fit whose predictions are ``kept`` only has to be measured, and counts as stored."""
    jobs = {job.cache_key: job for job in work}
    replicates = set(range(1, study.replicates + 1))
    lacking = {
        key: sum((job.fit_key, r) not in kept for r in replicates - store.finished(key))
        for key, job in jobs.items()
    }
    keys = study.cache_keys | {f"{k.classifier} with {k.remedy}": k.keys for k in study.remedy_keys}
    open_ = {label: sum(lacking[key] for key in set(own)) for label, own in keys.items()}
    labels, runs = [label for label, fits in open_.items() if fits], _spread_out(study)
    kin = {label: _kin([jobs[r] for r in keys[label]], runs) for label in labels}
    chosen = dict.fromkeys(
        r for families in zip(*kin.values(), strict=True) for f in families for r in f
    )
    records = trial([jobs[cache_key] for cache_key in chosen], TRIAL_SECONDS) if chosen else {}
    seconds, failures = {}, dict[str, str]()
    for label in labels:
        own = [records[r] for family in kin[label] for r in family if r in records]
        if own:
            seconds[label] = open_[label] * float(np.mean([record.seconds for record in own]))
        if failed := [record.message for record in own if record.status == "failed"]:
            failures[label] = failed[0]
    fits, untimed = len(jobs) * study.replicates, [c for c in labels if c not in seconds]
    return Forecast(fits, fits - sum(lacking.values()), workers, seconds, untimed, failures)


def _kin(jobs: list[Job], runs: list[int]) -> list[list[str]]:
    """Return the cache keys that share work with each of these runs, and so are timed together."""
    families = [job.family or job.cache_key for job in jobs]
    return [
        [job.cache_key for job, own in zip(jobs, families, strict=True) if own == families[run]]
        for run in runs
    ]


def _spread_out(study: Study) -> list[int]:
    """Choose four runs in which each factor is about as often high as it is in the whole plan."""
    centred = study.plan.coded() - study.plan.coded().mean(axis=0)
    chosen = [0]
    while len(chosen) < min(4, len(centred)):
        tilt = np.square(centred[chosen].sum(axis=0) + centred).sum(axis=1)
        tilt[chosen] = np.inf
        chosen.append(int(tilt.argmin()))
    return chosen
