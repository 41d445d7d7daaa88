"""Run fits here, in worker processes or on a cluster, committing each as it finishes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from signal import SIGINT
from threading import Event
from time import perf_counter
from typing import TYPE_CHECKING, Any

from joblib import cpu_count

from spdoe.errors import InputError, SpdoeError
from spdoe.execution import worker
from spdoe.execution.jobs import Job, attempt
from spdoe.execution.pace import Pace, Progress, name_long_fits, watching
from spdoe.execution.reuse import Sample, discard_outdated
from spdoe.execution.stops import raise_if_interrupted, stopped_by
from spdoe.execution.store import Record, Store
from spdoe.usercode.libraries import installed
from spdoe.usercode.objects import Packer

if TYPE_CHECKING:
    from spdoe.execution.cluster import Cluster

#: Some jobs of one family, and the replicate to run them for.
Task = tuple[worker.Fits, int]
_MAX_FITS_PER_TASK = 16


@dataclass(frozen=True)
class Workers:
    """Where and how the fits of one command are made."""

    #: The number of processes on this machine.
    count: int
    #: The seconds that one fit may take.
    time_limit: float | None = None
    #: Whether fits that failed in an earlier run are tried again.
    retry_failed: bool = False
    #: The address of a Dask scheduler.
    scheduler: str | None = None
    pace: Pace = field(default_factory=Pace)
    #: These two are set by `connected`.
    cluster: "Cluster | None" = None
    packer: Packer | None = None

    @classmethod
    def of(
        cls,
        jobs: int | None = None,
        time_limit: float | None = None,
        retry_failed: bool = False,
        scheduler: str | None = None,
    ) -> "Workers":
        """Validate the options. For ``jobs``, None and -1 mean all cores."""
        if jobs is not None and jobs < 1 and jobs != -1:
            raise InputError(f"jobs must be 1 or more, or -1 for all cores, not {jobs}.")
        if time_limit is not None and not 0 < time_limit < 1e9:
            raise InputError(f"the time limit must be seconds above 0, not {time_limit}.")
        count = 1 if scheduler else cpu_count() if jobs in (None, -1) else jobs
        return cls(count, time_limit, retry_failed, scheduler)

    def warm_up(self, *modules: str) -> None:
        worker.warm_up(min(self.count, cpu_count()) if self.count > 1 else 0, modules)

    @contextmanager
    def connected(self) -> Iterator["Workers"]:
        """Yield workers that keep a study's table from one round of its fits to the next."""
        if self.scheduler is None:
            yield replace(self, packer=Packer())
            return
        from spdoe.execution.cluster import connected

        with connected(self.scheduler) as cluster:
            yield replace(self, cluster=cluster, packer=Packer())


def run(
    jobs: Iterable[Job], replicates: int, store: Store, workers: Workers, progress: Progress | None
) -> None:
    """Make the fits that the store lacks.

    Replicates are run in order, so that an interrupted study has complete replicates to report.
    """
    distinct = list({job.cache_key: job for job in jobs}.values())
    check_stored(distinct, replicates, store, workers)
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
    work, names = [job for job, _ in pending], {job.cache_key: job.name for job, _ in pending}
    to_fit = Counter[str]()
    for job, flags in pending:
        to_fit[job.name] += flags.count(1)
    workers.pace.begin_round(to_fit - Counter(names[cache_key] for cache_key, _ in to_measure))
    tasks = _tasks(
        work, replicates, lambda index, replicate: pending[index][1][replicate - 1], store
    )

    def keep(records: list[Record]) -> None:
        nonlocal done
        store.add(*records)
        made = [r for r in records if (r.cache_key, r.replicate) not in to_measure]
        for record in made:
            workers.pace.note(names[record.cache_key], record.seconds)
        if made:
            report(done := done + len(made), total)

    with stopped_by(SIGINT):
        raise_if_interrupted()
        if work:
            _execute(work, tasks, workers, keep)


def check_stored(jobs: Sequence[Job], replicates: int, store: Store, workers: Workers) -> None:
    """Leave only those stored fits of these jobs that may be reused."""

    def make(samples: Sequence[Sample], afresh: bool) -> list[Record]:
        if afresh:  # a process that has just made this fit would reuse it
            worker.dismiss()
        makers = Workers(2, workers.time_limit) if afresh else replace(workers, pace=Pace())
        records: list[Record] = []
        tasks = (([(i, None)], sample.replicate) for i, sample in enumerate(samples))
        with stopped_by(SIGINT):
            _execute([s.job for s in samples], tasks, makers, records.extend)
        made = {(record.cache_key, record.replicate): record for record in records}
        return [made[sample.job.cache_key, sample.replicate] for sample in samples]

    store.forget_failures(workers.time_limit, every=workers.retry_failed)
    discard_outdated(jobs, replicates, store, make)


@dataclass
class Rounds:
    """Runs a study whose later jobs depend on earlier results, with one overall progress count."""

    replicates: int
    store: Store
    workers: Workers
    progress: Progress | None
    #: The cache keys of the rounds so far.
    made: set[str] = field(default_factory=set)

    def run(self, jobs: Iterable[Job], expected: int = 0) -> None:
        """Run one round. If more follow, ``expected`` estimates the total number of fits."""
        new = {job.cache_key: job for job in jobs if job.cache_key not in self.made}
        before = len(self.made) * self.replicates

        def report(done: int, total: int) -> None:
            if self.progress:
                # While more rounds follow, the count must not reach the total.
                at_least = before + total + (1 if expected else 0)
                self.progress(before + done, max(expected, at_least))

        run(new.values(), self.replicates, self.store, self.workers, report)
        self.made |= new.keys()


def _lacking(store: Store, job: Job, replicates: int) -> bytes:
    """Flag each replicate that lacks a fit. The flags are bytes, since there may be millions."""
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
            pending = [index for index in family if wanted(index, replicate)]
            for start in range(0, len(pending), _MAX_FITS_PER_TASK):
                keys = {i: jobs[i].fit_key for i in pending[start : start + _MAX_FITS_PER_TASK]}
                yield (
                    [
                        (index, store.predictions(key, replicate) if store and key else None)
                        for index, key in keys.items()
                    ],
                    replicate,
                )


def trial(jobs: Sequence[Job], times: int, workers: Workers, patience: float) -> dict[str, Record]:
    """Run each job ``times`` times without storing, and return the last record per cache key.

    The fits that are left after about ``patience`` seconds are given up.
    """
    records: dict[str, Record] = {}

    def keep(finished: list[Record]) -> None:
        records.update({record.cache_key: record for record in finished})

    tasks = _tasks(jobs, times, lambda index, replicate: True, None)
    with suppress(TimeoutError):
        _execute(jobs, tasks, replace(workers, pace=Pace()), keep, perf_counter() + patience)
    return records


def once(
    work: Callable[[], Any],
    name: str,
    load: Callable[[], object] | None,
    time_limit: float | None,
    *,
    apart: bool = False,
) -> Any:
    """Call code of the user's before a study begins, as a fit would, and return its result.

    With ``apart``, it runs in a worker even if nothing else requires that.
    """
    job = Job("once", lambda replicate: ({"result": work()}, None), load, name=name)
    record = trial([job], 1, Workers(1 + apart, time_limit), float("inf"))[job.cache_key]
    if record.message.startswith(worker.TOO_LONG):
        raise InputError(
            f"the model gave no answer for the clean rows within the time limit of "
            f"{time_limit:g} s. Check that it works outside spdoe, or raise the limit."
        )
    if record.status != "ok":
        cause = record.message.rstrip(".")
        raise InputError(f"the model cannot classify the table's rows: {cause}.")
    return record.measures["result"]


def _execute(
    jobs: Sequence[Job],
    tasks: Iterator[Task],
    workers: Workers,
    keep: Callable[[list[Record]], None],
    deadline: float = float("inf"),
) -> None:
    in_process = workers.count == 1 and not (workers.time_limit or workers.cluster)
    if in_process and not any(job.load for job in jobs):
        with watching() as begin:
            for fits, replicate in tasks:
                for index, kept in fits:
                    begin(jobs[index].name)
                    record = attempt(jobs[index], replicate, kept)
                    raise_if_interrupted()  # an interrupted fit must not be stored
                    keep([record])
                    workers.pace.check(1)
        return
    # Other threads append to ``unstored``. Only this thread removes records, and only after storing
    # them.
    unstored: list[Record] = []
    running: set[Future[None]] = set()
    wake_up = Event()

    def deliver(record: Record) -> None:
        unstored.append(record)
        wake_up.set()

    def keep_all() -> None:
        if records := unstored[:]:
            keep(records)
            del unstored[: len(records)]

    try:
        with _started(jobs, workers, deliver) as (submit, capacity):
            while True:
                # Queue only a few tasks at a time, so that memory use does not grow with the study.
                for task in islice(tasks, max(4 * capacity() - len(running), 0)):
                    running.add(future := submit(*task))
                    future.add_done_callback(lambda _: wake_up.set())
                if not running:
                    return
                if perf_counter() > deadline:
                    raise TimeoutError
                wake_up.wait(0.5)
                wake_up.clear()
                raise_if_interrupted()
                ended = [future for future in running if future.done()]
                keep_all()
                workers.pace.check(capacity(), under_way := worker.under_way())
                name_long_fits(() if workers.time_limit else under_way)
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
    cluster, packer = workers.cluster, workers.packer or Packer()
    bundle = worker.JobBundle.of(jobs, packer, workers.time_limit, local=cluster is None)
    if cluster is not None:
        libraries = {name for job in jobs if job.origin for name in job.origin.libraries}
        with cluster.running(bundle, installed(libraries), deliver) as submit:
            yield submit, cluster.threads
        return
    threads = ThreadPoolExecutor(workers.count)
    try:
        make = partial(worker.make, bundle, deliver)
        yield lambda *task: threads.submit(make, *task), lambda: workers.count
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        worker.abandon(bundle)
