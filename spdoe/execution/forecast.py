"""How many fits a study still needs, and how long a few trial fits suggest that will take."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from spdoe.execution.jobs import Job
from spdoe.execution.reuse import changed_library
from spdoe.execution.runner import Workers, trial
from spdoe.execution.store import FILE_NAME, open_store

#: Number of seconds that a dry run spends on trial fits.
TRIAL_SECONDS = 20.0


@dataclass(frozen=True)
class Portion:
    """Some of a study's fits, which take about equally long."""

    #: The classifier. Several portions may have the same one.
    label: str
    jobs: Sequence[Job]
    replicates: int
    #: The jobs that are timed, in groups that share work.
    samples: Sequence[Sequence[Job]]
    #: The number of further fits whose jobs depend on the results.
    later: int = 0


@dataclass(frozen=True)
class Forecast:
    fits: int
    stored: int
    workers: int
    #: By classifier, the seconds that its missing fits would take with those workers.
    seconds: dict[str, float]
    #: The classifiers with no trial fit that finished in time, and the error of each classifier
    #: with a failed trial fit.
    untimed: list[str]
    failures: dict[str, str]


def stored_fits(jobs: Iterable[Job], folders: Iterable[Path | None]) -> set[tuple[str, int]]:
    """Return the (cache key, replicate) pairs with a fit or predictions stored in these folders."""
    by_key, stored = {job.cache_key: job for job in jobs}, set[tuple[str, int]]()
    for folder in (folder for folder in folders if folder and (folder / FILE_NAME).is_file()):
        with open_store(folder, write=False) as store:
            predicted: dict[str | None, set[int]] = {}
            for fit_key, replicate in store.kept_predictions():
                predicted.setdefault(fit_key, set()).add(replicate)
            for key, job in by_key.items():
                held = store.finished(key).union(predicted.get(job.fit_key, ()))
                earlier = store.earlier(key, job.fit_key, max(held)) if held else ()
                if not any(changed_library(job, store, made) for _, made, _ in earlier):
                    stored |= {(key, replicate) for replicate in held}
    return stored


def forecast(portions: Sequence[Portion], folders: Iterable[Path | None], workers: int) -> Forecast:
    """Estimate the remaining time from trial fits. Fits stored in ``folders`` take no time."""
    counts = {job.cache_key: p.replicates for p in portions for job in p.jobs}
    known = stored_fits((job for portion in portions for job in portion.jobs), folders)
    stored = Counter(key for key, replicate in known if replicate <= counts[key])
    lacking = [
        p.later + sum(counts[key] - stored[key] for key in {job.cache_key for job in p.jobs})
        for p in portions
    ]
    unfinished = [(portion, fits) for portion, fits in zip(portions, lacking, strict=True) if fits]
    turns = zip_longest(*(portion.samples for portion, _ in unfinished), fillvalue=())
    chosen = {job.cache_key: job for turn in turns for group in turn for job in group}
    # Each job is run twice, since a first fit may spend most of its time on imports.
    records = trial(list(chosen.values()), 2, Workers(2), TRIAL_SECONDS) if chosen else {}
    seconds, untimed, failures = dict[str, float](), list[str](), dict[str, str]()
    for portion, fits in unfinished:
        keys = (job.cache_key for group in portion.samples for job in group)
        if timed := [records[key] for key in keys if key in records]:
            time = fits * float(np.mean([record.seconds for record in timed])) / workers
            seconds[portion.label] = seconds.get(portion.label, 0) + time
        elif portion.label not in untimed:
            untimed.append(portion.label)
        if failed := [record.message for record in timed if record.status == "failed"]:
            failures[portion.label] = failed[0]
    fits = sum(counts.values()) + sum(portion.later for portion in portions)
    return Forecast(fits, stored.total(), workers, seconds, untimed, failures)
