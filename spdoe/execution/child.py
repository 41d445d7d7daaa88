"""A worker's process: how it starts, and the loop in which it answers pickled requests.

It starts as a new interpreter or, where that is safe, as a fork of this one.
"""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from importlib.machinery import PathFinder, SourceFileLoader
from typing import Any

import psutil

#: The kinds of request: take a bundle of jobs, load a job's code, or make a fit. A request is a
#: tuple of its kind and its arguments.
TAKE, LOAD, FIT = range(3)
#: The answer of a worker that has imported a module which was since edited or replaced.
OUTDATED = True
_IDLE_SECONDS = 300
_START = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "from spdoe.execution.child import serve; serve({})"
)
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def serve(parent: int) -> None:
    # Move the pipes to new descriptors, so that a classifier's printing or reading cannot disturb
    # them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(devnull := os.open(os.devnull, os.O_RDWR), 0)
    os.dup2(2, 1)
    # Processes that a fit forks must not hold the pipe open, or the parent would not notice that
    # this process has died.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=partial(os.dup2, devnull, answers.fileno()))
    first_use = None
    idle_since = [time.monotonic()]
    threading.Thread(target=_watch, args=[parent, idle_since], daemon=True).start()
    from spdoe.execution.jobs import attempt, in_words

    jobs: Any = []
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            kind, *arguments = pickle.load(requests)
            answer: Any = None
            idle_since[0] = float("inf")
            try:
                if kind == TAKE and first_use and _outdated(first_use, arguments[-1]):
                    answer = OUTDATED
                elif kind == TAKE:
                    jobs, first_use = None, first_use or time.time()
                    jobs = _load_jobs(*arguments)
                elif kind == LOAD:
                    jobs[arguments[0]].load()
                else:
                    answer = attempt(jobs[arguments[0]], *arguments[1:])
            except (Exception, SystemExit) as error:
                answer = in_words(error)
            del arguments
            sys.stdout.flush()
            pickle.dump(answer, answers)
            answers.flush()
            idle_since[0] = time.monotonic()
    os._exit(0)


def _outdated(since: float, place: tuple[str, list[str]] | None) -> bool:
    from spdoe.usercode.modules import own_file

    path = [os.path.join(place[0], entry) for entry in place[1]] if place else None
    PathFinder.invalidate_caches()
    for name, module in list(sys.modules.items()):
        if file := own_file(module):
            if max((status := file.stat()).st_mtime, status.st_ctime) > since:
                return True
            imported = "." not in name and isinstance(module.__loader__, SourceFileLoader)
            spec = PathFinder.find_spec(name, path) if imported else None
            if spec and spec.origin and not file.samefile(spec.origin):
                return True
    return False


def _load_jobs(
    jobs: bytes, settings: bytes, held: int, parts: list[bytes], place: tuple[str, list[str]] | None
) -> Any:
    """Load the jobs. The new ``parts`` are appended to the first ``held`` parts already here."""
    from spdoe.usercode.modules import adopt
    from spdoe.usercode.objects import received_parts

    if place:
        os.chdir(place[0])
        sys.path[:] = place[1]
    adopt(pickle.loads(settings))
    del received_parts[held:]
    for part in parts:
        received_parts.append(pickle.loads(part))
    return pickle.loads(jobs)


def _watch(parent: int, idle_since: list[float]) -> None:
    """End this process once its parent is gone, or once it has been idle for too long.

    On Windows, ``os.getppid`` goes on naming a parent that has ended, or names a launcher.
    """
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() - idle_since[0] > _IDLE_SECONDS:
                break
            time.sleep(1)
    kill_tree(os.getpid())


def kill_tree(pid: int) -> None:
    """Kill a process and all that it has started."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        descendants = root.children(recursive=True)
        for member in (*descendants, root) if pid == os.getpid() else (root, *descendants):
            with suppress(psutil.Error):
                member.kill()


def spawned() -> "subprocess.Popen[bytes]":
    paths = {"PYTHONPATH": os.pathsep.join(path or os.getcwd() for path in sys.path)}
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _START.format(os.getpid())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | _ONE_THREAD | paths,
    )


def may_fork() -> bool:
    """Tell whether forking is safe. Once scikit-learn is imported, native threads may exist."""
    return (
        sys.platform == "linux" and threading.active_count() == 1 and "sklearn" not in sys.modules
    )


class Forked:
    """A forked worker, which need not import anything again, with the interface of a Popen."""

    def __init__(self) -> None:
        (requests, to_child), (from_child, answers) = os.pipe(), os.pipe()
        sys.stdout.flush()
        parent, self.pid = os.getpid(), os.fork()
        if self.pid == 0:
            try:
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                faulthandler.disable()
                os.dup2(requests, 0)
                os.dup2(answers, 1)
                os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # including the output folder's lock
                serve(parent)
            finally:
                os._exit(1)
        os.close(requests)
        os.close(answers)
        self.stdin, self.stdout = os.fdopen(to_child, "wb"), os.fdopen(from_child, "rb")
        self._code: int | None = None
        self._guard = threading.Lock()

    def poll(self) -> int | None:
        with self._guard:
            if self._code is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
                self._code = os.waitstatus_to_exitcode(ended[1])
            return self._code
