"""A process that makes fits. If it dies, only the fit in progress is lost."""

import atexit
import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from subprocess import Popen
from time import perf_counter, sleep
from typing import Any
from uuid import uuid4

from spdoe.errors import SpdoeError
from spdoe.execution.child import FIT, LOAD, OUTDATED, TAKE, Forked, kill_tree, may_fork, spawned
from spdoe.execution.jobs import Job
from spdoe.execution.pace import alarm
from spdoe.execution.store import PATIENCE, Kept, Record
from spdoe.usercode.objects import Packer

#: The positions of some jobs, each with its stored predictions, if there are any.
Fits = Sequence[tuple[int, Kept | None]]
#: These signals mean that a worker was killed from outside. Its fit then gets up to ``_MAX_TRIES``
#: attempts.
_EXTERNAL_SIGNALS, _MAX_TRIES = ("SIGKILL", "SIGTERM", "SIGHUP"), 4
#: How the message of a fit begins that was stopped.
TOO_LONG = "The fit passed the time limit"


@dataclass
class JobBundle:
    """All the jobs of a run, packed once."""

    content: tuple[bytes, bytes]
    #: The study's name, and its large objects, which travel only once to each worker.
    study: str
    parts: Sequence[bytes]
    cache_keys: list[str]
    loads: list[bool]
    names: list[str]
    time_limit: float | None
    #: The parent's working folder and import path, for workers on its machine.
    place: tuple[str, list[str]] | None
    name: str = field(default_factory=lambda: f"spdoe-{uuid4().hex}")
    abandoned: bool = False

    @classmethod
    def of(
        cls, jobs: Sequence[Job], packer: Packer, time_limit: float | None, *, local: bool
    ) -> "JobBundle":
        cache_keys, loads = [job.cache_key for job in jobs], [job.load is not None for job in jobs]
        place, names = (os.getcwd(), sys.path[:]) if local else None, [job.name for job in jobs]
        content = packer.pack(list(jobs))
        return cls(content, packer.name, packer.parts, cache_keys, loads, names, time_limit, place)


class _Died(Exception):
    pass


class Worker:
    def __init__(self, process: Forked | None = None) -> None:
        self._process: Popen[bytes] | Forked | None = process
        self._holds, self._loaded, self._stopped = "", set[int](), False
        self._guard = threading.Lock()
        #: The study whose parts the process holds, and how many of them.
        self._parts = "", 0
        #: During a fit, the fit's name and start time.
        self.busy_with: tuple[str, float] | None = None

    def fit(self, bundle: JobBundle, index: int, replicate: int, kept: Kept | None) -> Record:
        for tries in range(1, _MAX_TRIES + 1):
            timed_out, start = threading.Event(), None
            try:
                self._prepare(bundle, index)
                self.busy_with = bundle.names[index], (start := perf_counter())
                with alarm(bundle.time_limit, partial(self._expire, timed_out)):
                    record = self._ask(FIT, index, replicate, kept)
                if timed_out.is_set():
                    self._reap()
                return record
            except _Died:
                cause = self._reap()
            finally:
                self.busy_with = None
            if timed_out.is_set():
                message = f"{TOO_LONG} of {bundle.time_limit:g} s."
                measures = {PATIENCE: bundle.time_limit}
            elif cause in _EXTERNAL_SIGNALS and tries < _MAX_TRIES:
                continue
            elif start is None:
                raise SpdoeError(f"A worker process ended ({cause}) before it could begin a fit.")
            elif cause in _EXTERNAL_SIGNALS:
                message = f"Its process was killed {tries} times ({cause}), perhaps for its memory."
                measures = {PATIENCE: 0}
            else:
                message, measures = f"The fit crashed its process ({cause}).", {}
            break
        seconds = perf_counter() - (start or 0)
        return Record(
            bundle.cache_keys[index], replicate, "failed", message, measures, None, seconds
        )

    def stop(self) -> None:
        """Stop the worker permanently. Any thread may call this."""
        with self._guard:
            self._stopped = True
        self._kill()

    def close(self) -> None:
        """Stop the worker and wait for its process to end. The worker must be idle."""
        self.stop()
        if self._process is not None:
            self._reap()

    def _prepare(self, bundle: JobBundle, index: int) -> None:
        """Start the process and load the job, so that neither counts towards the fit's time."""
        with self._guard:
            if self._stopped:
                raise SpdoeError("The workers were stopped.")
            if self._process is not None and self._process.poll() is not None:
                self._reap()
            self._process = self._process or spawned()
        if self._holds != bundle.name:
            held = self._parts[1] if self._parts[0] == bundle.study else 0
            self._parts, new = ("", 0), bundle.parts[held:]
            if self._ask(TAKE, *bundle.content, held, new, bundle.place) is OUTDATED:
                self._kill()
                self._reap()
                return self._prepare(bundle, index)
            self._holds, self._loaded = bundle.name, set()
            self._parts = bundle.study, held + len(new)
        if bundle.loads[index] and index not in self._loaded:
            self._ask(LOAD, index)
            self._loaded.add(index)
        return None

    def _ask(self, *request: Any) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout  # noqa: PT018
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise _Died from None
        if isinstance(answer, str):
            self._holds = ""
            raise SpdoeError(
                f"A worker cannot load the study: {answer}. It needs the same packages as this "
                "process. The finished fits are kept."
            )
        return answer

    def _expire(self, timed_out: threading.Event) -> None:
        timed_out.set()
        self._kill()

    def _kill(self) -> None:
        if (process := self._process) and process.poll() is None:
            kill_tree(process.pid)

    def _reap(self) -> str:
        """Wait for the process to end, clean up, and return its signal or exit status."""
        process = self._process
        assert process is not None
        # A process that has closed its pipe should be about to end.
        deadline = perf_counter() + 5
        while (code := process.poll()) is None:
            sleep(0.005)
            if perf_counter() > deadline:
                self._kill()
        for pipe in filter(None, (process.stdin, process.stdout)):
            with suppress(OSError):
                pipe.close()
        self._process, self._holds, self._parts = None, "", ("", 0)
        names = {-number.value: number.name for number in signal.Signals}
        return names.get(code, f"exit status {code}")


#: Workers stay for the next run, since starting one takes a second or two.
_idle: list[Worker] = []
_busy: dict[Worker, str] = {}


def make(bundle: JobBundle, deliver: Callable[[Record], None], fits: Fits, replicate: int) -> None:
    """Make some fits in one worker. Concurrent calls get different workers."""
    try:
        worker = _idle.pop()
    except IndexError:
        worker = Worker()
    _busy[worker] = bundle.name
    try:
        for index, kept in fits:
            if not bundle.abandoned:
                deliver(worker.fit(bundle, index, replicate, kept))
    finally:
        if _busy.pop(worker, None):
            _idle.append(worker)


def warm_up(count: int, modules: Sequence[str]) -> None:
    """If forking is safe, import ``modules`` and fork ``count`` workers to save start-up time."""
    if may_fork():
        gc.disable()  # garbage collection would only slow the imports down
        for module in modules:
            import_module(module)
        gc.freeze()
        gc.enable()
        _idle.extend([Worker(Forked()) for _ in range(count)])


def waiting() -> int:
    return len(_idle)


def under_way() -> list[tuple[str, float]]:
    """Return the name of each fit that a local worker is making, and its seconds so far."""
    fits = filter(None, [worker.busy_with for worker in list(_busy)])
    return [(name, perf_counter() - start) for name, start in fits]


def abandon(bundle: JobBundle) -> None:
    """Stop the workers that are busy with this bundle."""
    bundle.abandoned = True
    for worker, name in list(_busy.items()):
        if name == bundle.name and _busy.pop(worker, "") == name:
            worker.stop()


@atexit.register
def dismiss() -> None:
    """Stop the idle workers."""
    with suppress(IndexError):
        while True:
            _idle.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
