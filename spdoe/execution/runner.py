"""Run fits in parallel, committing each as it finishes."""

import hashlib
import json
import signal
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing import TimeoutError as ProcessTimeoutError
from time import perf_counter
from typing import Any

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import ThreadpoolController

from spdoe.errors import InputError, SpdoeError
from spdoe.execution.store import Record, Store

#: Called with the fits finished so far, earlier runs included, and the fits in all.
Progress = Callable[[int, int], None]
#: A fit's measures, and any bulkier output.
Output = tuple[dict[str, Any], dict[str, Any] | None]


@dataclass(frozen=True)
class Job:
    """The fits of one recipe: a pure function of the replicate, which counts from 1."""

    recipe: str
    work: Callable[[int], Output]


def recipe_of(identity: dict[str, Any]) -> str:
    """Digest what a fit depends on, given as plain data."""
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]


def worker_count(jobs: int | None) -> int:
    """Return the number of processes for ``jobs``; None and -1 mean all cores."""
    if jobs is None or jobs == -1:
        return cpu_count()
    if jobs < 1:
        raise InputError(f"jobs must be 1 or more, or -1 for all cores, not {jobs}.")
    return jobs


def run(
    jobs: Iterable[Job], replicates: int, store: Store, workers: int, progress: Progress | None
) -> None:
    """Make the fits that the store lacks.

    Replicates go one after the other, so that an interrupted study has whole ones to report.
    """
    distinct = {job.recipe: job for job in jobs}.values()
    pending = [(job, store.finished(job.recipe)) for job in distinct]
    total = len(pending) * replicates
    before = sum(r <= replicates for _, finished in pending for r in finished)
    report = progress or (lambda done, total: None)
    report(before, total)
    if before == total:
        return
    tasks = (
        delayed(attempt)(job, replicate)
        for replicate in range(1, replicates + 1)
        for job, finished in pending
        if replicate not in finished
    )
    parallel = Parallel(
        n_jobs=min(workers, total - before),
        return_as="generator_unordered",
        batch_size=1,
        initializer=_leave_interrupts_to_the_parent,
    )
    records = parallel(tasks)
    try:
        for done, record in enumerate(records, before + 1):
            store.add(record)
            report(done, total)
    except BrokenExecutor:
        raise SpdoeError(
            "A worker process died, perhaps for lack of memory. The finished fits are kept: "
            "run again, with fewer jobs if it recurs."
        ) from None
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib's note of cancelled tasks
            records.close()


def trial(jobs: Sequence[Job], patience: float) -> dict[str, Record]:
    """Time a fit of each job, by recipe, giving up on those left after about so many seconds."""
    # Only a second process can be stopped in the middle of a fit.
    parallel = Parallel(
        n_jobs=2,
        return_as="generator_unordered",
        batch_size=1,
        timeout=patience,
        initializer=_leave_interrupts_to_the_parent,
    )
    records, deadline = {}, perf_counter() + patience
    with (
        warnings.catch_warnings(action="ignore"),
        suppress(TimeoutError, ProcessTimeoutError, BrokenExecutor),
        closing(parallel(delayed(_warmed_up)(job) for job in jobs)) as finished,
    ):
        for record in finished:
            records[record.recipe] = record
            if perf_counter() > deadline:
                break
    return records


def _warmed_up(job: Job) -> Record:
    """A first fit may spend most of its time on imports."""
    first = attempt(job, 1)
    return attempt(job, 2) if first.seconds < 1 else first


def attempt(job: Job, replicate: int) -> Record:
    """Make one fit. Whatever it raises becomes the record of a failure."""
    start = perf_counter()
    # One thread, since sums depend on how threads split them and results must not depend on jobs.
    with _thread_pools().limit(limits=1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            measures, details = job.work(replicate)
        except (Exception, SystemExit) as error:
            message = _in_words(error)
            return Record(job.recipe, replicate, "failed", message, seconds=perf_counter() - start)
    notes = (w.message for w in caught if issubclass(w.category, UserWarning | RuntimeWarning))
    message = next(map(_in_words, notes), "")
    return Record(job.recipe, replicate, "ok", message, measures, details, perf_counter() - start)


def _in_words(error: BaseException | str) -> str:
    text = " ".join(str(error).split())[:500]
    return text if isinstance(error, SpdoeError) else f"{type(error).__name__}: {text}"


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _leave_interrupts_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
