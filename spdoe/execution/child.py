"""The loop of a worker process: it reads pickled requests, and writes an answer to each."""

import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

#: A request is one of these, and its arguments.
TAKE, LOAD, FIT = range(3)
_IDLE_SECONDS = 300


def serve() -> None:
    # The pipes move aside, so that what a classifier prints or reads cannot disturb them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    idle_since = [time.monotonic()]
    threading.Thread(target=_watch, args=[os.getppid(), idle_since], daemon=True).start()
    from spdoe.execution.jobs import attempt, in_words

    jobs: Any = []
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            kind, *arguments = pickle.load(requests)
            answer: Any = None
            idle_since[0] = float("inf")
            try:
                if kind == TAKE:
                    jobs = None
                    jobs = _taken(*arguments)
                elif kind == LOAD:
                    jobs[arguments[0]].load()
                else:
                    answer = attempt(jobs[arguments[0]], arguments[1])
            except (Exception, SystemExit) as error:
                answer = in_words(error)
            del arguments
            sys.stdout.flush()
            pickle.dump(answer, answers)
            answers.flush()
            idle_since[0] = time.monotonic()
    os._exit(0)


def _taken(content: bytes, place: tuple[str, list[str]] | None) -> Any:
    if place:
        os.chdir(place[0])
        sys.path[:] = place[1]
    return pickle.loads(content)


def _watch(parent: int, idle_since: list[float]) -> None:
    """End this process once its parent is gone, or has long had no use for it."""
    while os.getppid() == parent and time.monotonic() - idle_since[0] < _IDLE_SECONDS:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)
