"""Run fits here, in worker processes or on a cluster, committing each as it finishes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from signal import SIGINT
from threading import Event
from time import perf_counter
from typing import Any

from joblib import cpu_count

from spdoe.errors import InputError, SpdoeError
from spdoe.execution import worker
from spdoe.execution.jobs import Job, attempt, watched
from spdoe.execution.stops import raise_if_interrupted, stopped_by
from spdoe.execution.store import Record, Store

#: Called with the fits finished so far, earlier runs included, and the fits in all.
Progress = Callable[[int, int], None]
#: Some jobs of one family, and a replicate.
Task = tuple[worker.Fits, int]
_LARGEST_TASK = 16
#: The seconds that a dry run spends on trial fits.
TRIAL_SECONDS = 20.0


@dataclass(frozen=True)
class Workers:
    count: int
    #: The seconds that one fit may take.
    time_limit: float | None = None
    #: A Dask client.
    client: Any = None
    #: Whether fits that failed in an earlier run are tried again.
    retry_failed: bool = field(default=False, compare=False)

    @classmethod
    def of(
        cls, jobs: int | None, time_limit: float | None = None, retry_failed: bool = False
    ) -> "Workers":
        """For ``jobs``, None and -1 mean all cores."""
        if jobs is not None and jobs < 1 and jobs != -1:
            raise InputError(f"jobs must be 1 or more, or -1 for all cores, not {jobs}.")
        if time_limit is not None and not 0 < time_limit < 1e9:
            raise InputError(f"the time limit must be seconds above 0, not {time_limit}.")
        return cls(
            cpu_count() if jobs in (None, -1) else jobs, time_limit, retry_failed=retry_failed
        )

    def warm_up(self, module: str) -> None:
        worker.warm_up(min(self.count, cpu_count()) if self.count > 1 else 0, module)

    @contextmanager
    def on(self, scheduler: str | None) -> Iterator["Workers"]:
        if scheduler is None:
            yield self
            return
        from spdoe.execution.cluster import connected

        with connected(scheduler) as client:
            yield replace(self, client=client)


def run(
    jobs: Iterable[Job], replicates: int, store: Store, workers: Workers, progress: Progress | None
) -> None:
    """Make the fits that the store lacks.

    Replicates go one after the other, so that an interrupted study has whole ones to report.
    """
    store.forget_failures(workers.time_limit, every=workers.retry_failed)
    distinct = {job.cache_key: job for job in jobs}.values()
    store.warn_of_old_failures(job.cache_key for job in distinct)
    store.wants_predictions(job.fit_key for job in distinct if job.fit_key)
    total = len(distinct) * replicates
    pending = [(job, flags) for job in distinct if any(flags := _lacking(store, job, replicates))]
    # A fit whose predictions are kept only needs to be measured, and so counts as done.
    kept = store.kept_predictions() if pending else set()
    to_measure = {
        (job.cache_key, replicate)
        for job, flags in pending
        for replicate, lacking in enumerate(flags if kept else b"", 1)
        if lacking and (job.fit_key, replicate) in kept
    }
    done = total - sum(flags.count(1) for _, flags in pending) + len(to_measure)
    report = progress or (lambda done, total: None)
    report(done, total)
    work = [job for job, _ in pending]
    tasks = _tasks(
        work, replicates, lambda index, replicate: pending[index][1][replicate - 1], store
    )

    def keep(records: list[Record]) -> None:
        nonlocal done
        store.add(*records)
        if made := sum((r.cache_key, r.replicate) not in to_measure for r in records):
            report(done := done + made, total)

    with stopped_by(SIGINT):
        raise_if_interrupted()
        if work:
            _execute(work, tasks, workers, keep)


@dataclass
class Rounds:
    """It runs a study whose later jobs depend on its earlier results, and counts them as one."""

    replicates: int
    store: Store
    workers: Workers
    progress: Progress | None
    #: The cache keys of the rounds so far.
    made: set[str] = field(default_factory=set)

    def run(self, jobs: Iterable[Job], expected: int = 0) -> None:
        """If more rounds follow, ``expected`` is a guess at the number of fits in all."""
        new = {job.cache_key: job for job in jobs if job.cache_key not in self.made}
        before = len(self.made) * self.replicates

        def report(done: int, total: int) -> None:
            if self.progress:
                self.progress(before + done, max(expected, before + total + bool(expected)))

        run(new.values(), self.replicates, self.store, self.workers, report)
        self.made |= new.keys()


def _lacking(store: Store, job: Job, replicates: int) -> bytes:
    """Return a flag for each replicate, in a byte, since there may be millions."""
    finished = store.finished(job.cache_key)
    return bytes(replicate not in finished for replicate in range(1, replicates + 1))


def _tasks(
    jobs: Sequence[Job], replicates: int, wanted: Callable[[int, int], int], store: Store | None
) -> Iterator[Task]:
    families: dict[str, list[int]] = {}
    for index, job in enumerate(jobs):
        families.setdefault(job.family or job.cache_key, []).append(index)
    for replicate in range(1, replicates + 1):
        for family in families.values():
            open_ = [index for index in family if wanted(index, replicate)]
            for start in range(0, len(open_), _LARGEST_TASK):
                keys = {i: jobs[i].fit_key for i in open_[start : start + _LARGEST_TASK]}
                yield (
                    [
                        (index, store.predictions(key, replicate) if store and key else None)
                        for index, key in keys.items()
                    ],
                    replicate,
                )


def trial(jobs: Sequence[Job], patience: float) -> dict[str, Record]:
    """Time a fit of each job, by cache key, giving up on those left after about so many seconds."""
    records: dict[str, Record] = {}

    def keep(found: list[Record]) -> None:
        records.update({record.cache_key: record for record in found})

    # Each is made twice, since a first fit may spend most of its time on imports.
    tasks = _tasks(jobs, 2, lambda index, replicate: True, None)
    with suppress(TimeoutError):
        _execute(jobs, tasks, Workers(2), keep, perf_counter() + patience)
    return records


def _execute(
    jobs: Sequence[Job],
    tasks: Iterator[Task],
    workers: Workers,
    keep: Callable[[list[Record]], None],
    deadline: float = float("inf"),
) -> None:
    if workers == Workers(1) and not any(job.load for job in jobs):
        for fits, replicate in tasks:
            for index, kept in fits:
                with watched(jobs[index].name):
                    record = attempt(jobs[index], replicate, kept)
                raise_if_interrupted()  # an interrupted fit is no result
                keep([record])
        return
    # Other threads add to these; only this one takes away, and only what the store has.
    unkept: list[Record] = []
    running: set[Future[None]] = set()
    news = Event()

    def deliver(record: Record) -> None:
        unkept.append(record)
        news.set()

    def keep_all() -> None:
        if records := unkept[:]:
            keep(records)
            del unkept[: len(records)]

    try:
        with _started(jobs, workers, deliver) as (submit, width):
            while True:
                # Only a few wait at a time, so that a study's size costs no memory here.
                for task in islice(tasks, max(4 * width() - len(running), 0)):
                    running.add(future := submit(*task))
                    future.add_done_callback(lambda _: news.set())
                if not running:
                    return
                if perf_counter() > deadline:
                    raise TimeoutError
                news.wait(0.5)
                news.clear()
                raise_if_interrupted()
                ended = [future for future in running if future.done()]
                keep_all()
                for future in ended:
                    running.remove(future)
                    future.result()
    except (KeyboardInterrupt, SpdoeError):
        keep_all()
        raise


@contextmanager
def _started(
    jobs: Sequence[Job], workers: Workers, deliver: Callable[[Record], None]
) -> Iterator[Any]:
    """Yield a function that submits a task, and one that says how many can run at once."""
    bundle = worker.JobBundle.of(jobs, workers.time_limit, local=workers.client is None)
    if workers.client is not None:
        from spdoe.execution.cluster import on_cluster

        with on_cluster(workers.client, bundle, deliver) as both:
            yield both
        return
    threads = ThreadPoolExecutor(workers.count)
    try:
        make = partial(worker.make, bundle, deliver)
        yield lambda *task: threads.submit(make, *task), lambda: workers.count
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        worker.abandon(bundle)
